//! `tune compile`: each kernel's source and code object, and all that it takes to run them.

mod store;

use super::Subjects;
use super::explain::{describe, home_name};
use super::jobs::{Job, Jobs};
use crate::arguments::{Common, path};
use crate::choosing::Chooser;
use crate::compiler::{Built, Compiler};
use crate::failure::{Failure, Result};
use crate::list::Entry;
use crate::output;
use fftune::internal::code::{KernelSource, compiler_version};
use fftune::internal::devices::{DeviceDescription, Family};
use fftune::internal::recipes::{Launch, Named, Portion};
use fftune::{Database, Direction, Kind, Layout, Operand, Problem};
use fftune_kernels::ir::Parameter;
use fftune_kernels::numbers::scramble;
use fftune_kernels::pass::Side;
use fftune_kernels::print::ENTRY_NAME;
use fftune_kernels::table::Table;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// Of what a file's name shows of a problem with expressions.
const LONGEST_STEM: usize = 80;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The directory to write into, which is made if need be [default: the code goes into the first --db]
    #[arg(long, value_name = "DIR", value_parser = path())]
    out: Option<PathBuf>,
    /// Every tree that `candidates` lists; those with the same launches once
    #[arg(long)]
    all_candidates: bool,
    #[command(flatten)]
    subjects: Subjects,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result {
    let entries = &arguments.subjects.problems.entries()?;
    let (device, database) = (&common.description()?, &common.database());
    if device.family == Family::Cpu {
        return Err(Failure::Unavailable("cpu has no compiler: name a GPU with --arch".into()));
    }
    if arguments.out.is_none() && device.family != Family::Hip {
        return Err(Failure::bad_input(
            "give --out: only AMD's code can be stored ahead, since NVIDIA's driver makes its own",
        ));
    }
    compiler_version(device.family)?;
    let Some(directory) = &arguments.out else {
        return store::run(entries, device, arguments, common);
    };
    std::fs::create_dir_all(directory)
        .map_err(|error| Failure::bad_input(error).about(directory.display()))?;
    let jobs = Jobs {
        entries,
        chooser: Chooser { options: &arguments.subjects.choosing, database, device },
        all_candidates: arguments.all_candidates,
        compiler: Some(Compiler::new(device, Database::empty(), common.jobs())),
    };
    jobs.run(|entry, job, outcome| {
        let (Some(job), Ok(())) = (job, &outcome) else { return outcome };
        let files = Files::new(directory, entry, job);
        let plan = write_plan(&files, device, entry, job)?;
        let name = files.write("json", format!("{plan:#}\n").as_bytes())?;
        if common.json {
            return output::json(&plan);
        }
        let codes = || job.built.iter().map(|built| &built.code);
        output::line(format_args!(
            "{}: {} kernels, at most {} registers and {} bytes spilled",
            directory.join(name).display(),
            job.built.len(),
            codes().map(|code| code.registers).max().unwrap_or(0),
            codes().map(|code| code.spill_bytes).max().unwrap_or(0),
        ))
    })
}

/// The files of one plan, whose names start alike.
struct Files<'a> {
    directory: &'a Path,
    stem: String,
}

impl<'a> Files<'a> {
    fn new(directory: &'a Path, entry: &Entry, job: &Job) -> Self {
        let text = entry.problem.to_string();
        let mut problem = text.replace([':', '/'], "_").replace('=', "");
        // An expression may be long, and has signs that a shell would take for its own.
        if entry.problem.has_expressions() {
            let plain = problem.split(|sign: char| !sign.is_ascii_alphanumeric() && sign != '_');
            let start = String::from_iter(plain.flat_map(str::chars).take(LONGEST_STEM));
            let hash = text.bytes().fold(0, |hash, byte| scramble(hash ^ u64::from(byte)));
            problem = format!("{start}_{hash:016x}");
        }
        let tree = job.number.map(|number| format!("_tree{number}")).unwrap_or_default();
        Self { directory, stem: problem + &tree }
    }

    /// Returns the file's name.
    fn write(&self, ending: &str, bytes: &[u8]) -> Result<String> {
        let name = format!("{}.{ending}", self.stem);
        let path = self.directory.join(&name);
        std::fs::write(&path, bytes)
            .map_err(|error| Failure::failed(error).about(path.display()))?;
        Ok(name)
    }
}

fn write_plan(
    files: &Files,
    device: &DeviceDescription,
    entry: &Entry,
    job: &Job,
) -> Result<Value> {
    let mut plan = describe(entry, &job.candidate);
    let (problem, mut tables) = (&entry.problem, Vec::new());
    let (source_ending, code_ending) =
        if device.family == Family::Hip { ("hip", "hsaco") } else { ("cu", "cubin") };
    let (schedule, mut enqueued) = (&job.candidate.schedule, Vec::new());
    let launches = schedule.launches.iter().zip(&job.built).enumerate();
    let each_launch = |portion| launches.clone().map(move |launch| (portion, launch));
    for (portion, (index, (launch, built))) in schedule.portions.iter().flat_map(each_launch) {
        let (launch, Built { code, seconds }) = (&portion.of(launch), built);
        let kernel = launch.spec.generate().map_err(Failure::failed)?;
        let source = KernelSource::of_kernel(&kernel, device)?;
        let argument =
            |parameter| describe_argument(parameter, (launch, portion), problem, &mut tables);
        let details = [
            (
                "source",
                json!(files.write(&format!("{index}.{source_ending}"), source.text().as_bytes())?),
            ),
            ("code", json!(files.write(&format!("{index}.{code_ending}"), &code.bytes)?)),
            ("entry", json!(ENTRY_NAME)),
            ("blocks", json!(launch.spec.blocks(launch.outer_count))),
            ("threads", json!(kernel.threads)),
            ("cluster_blocks", json!(kernel.cluster_blocks)),
            ("shared_bytes", json!(kernel.shared_bytes)),
            ("registers", json!(code.registers)),
            ("spill_bytes", json!(code.spill_bytes)),
            ("compile_seconds", json!(seconds)),
            ("arguments", kernel.parameters.iter().map(argument).collect()),
        ];
        let mut described = plan["launches"][index].clone();
        for (name, value) in details {
            described[name] = value;
        }
        enqueued.push(described);
    }
    plan["launches"] = enqueued.into();
    let write_table = |(index, table): (usize, &Table)| {
        let bytes = table.bytes(problem.precision());
        let file = files.write(&format!("table{index}.bin"), &bytes)?;
        Ok(json!({"contents": format!("{table:?}"), "bytes": bytes.len(), "file": file}))
    };
    plan["tables"] = tables.iter().enumerate().map(write_table).collect::<Result<_>>()?;
    plan["transform"] = json!({
        "kind": problem.transform().to_string(),
        "precision": problem.precision().name(),
        "direction": problem.direction().to_string(),
        "placement": problem.placement().to_string(),
        "lengths": problem.lengths(),
        "loops": problem.loops(),
        "scale": problem.scale(),
        "load": problem.load(),
        "spectrum": problem.spectrum(),
        "store": problem.store(),
        "error_bound": problem.error_bound(),
    });
    plan["buffers"] = json!({
        "input": describe_buffer(problem, Side::Load),
        "output": describe_buffer(problem, Side::Store),
    });
    if let Some(filters) = problem.filters() {
        plan["buffers"]["filters"] = json!({
            "count": filters.count(),
            "is_real": filters.is_real(),
            "lengths": filters.lengths(),
            "strides": filters.strides(),
            "bytes": filters.bytes(problem.precision()),
        });
    }
    let describe_operand = |(name, operand): &(String, Operand)| {
        json!({
            "name": name,
            "is_real": operand.is_real(),
            "is_number": operand.is_number(),
            "storage": operand.stored_as().name(),
            "steps": operand.steps(),
            "bytes": if operand.is_number() { 0 } else { operand.bytes(problem.precision()) },
        })
    };
    plan["buffers"]["operands"] = problem.operands().iter().map(describe_operand).collect();
    plan["arch"] = json!(device.arch);
    plan["compiler"] = json!(job.built.first().map(|built| &built.code.compiler));
    Ok(plan)
}

/// Where one side's elements are. Sizes in bytes come for each plane.
fn describe_buffer(problem: &Problem, side: Side) -> Value {
    let (layout, lengths, bytes): (&Layout, _, fn(&Problem, usize) -> u64) = match side {
        Side::Load => (problem.input(), problem.input_lengths(), Problem::input_bytes),
        Side::Store => (problem.output(), problem.output_lengths(), Problem::output_bytes),
    };
    let planes = 0..layout.array_type().planes();
    json!({
        "type": layout.array_type().to_string(),
        "storage": layout.storage().name(),
        "element_bytes": layout.element_bytes(problem.precision()),
        "origins": (0..lengths.len()).map(|axis| layout.origin(axis)).collect::<Vec<_>>(),
        "lengths": lengths,
        "strides": layout.strides(),
        "distances": layout.distances(),
        "offsets": layout.offsets(),
        "bytes": planes.map(|plane| bytes(problem, plane)).collect::<Vec<_>>(),
    })
}

fn describe_argument(
    parameter: &Parameter,
    (launch, portion): (&Launch, &Portion),
    problem: &Problem,
    tables: &mut Vec<Table>,
) -> Value {
    // An operand's place among the problem's, which the filters do not have.
    let place = |slot: &usize| slot - usize::from(problem.filters().is_some());
    match parameter {
        Parameter::Data { pass, side, plane } => {
            let route = launch.routes[*pass];
            let location = if *side == Side::Load { route.load } else { route.store };
            let (buffer, byte_offset) = (home_name(location.home), location.byte_offset);
            json!({"is": "data", "buffer": buffer, "plane": plane, "byte_offset": byte_offset})
        }
        Parameter::Table(table) => {
            if !tables.contains(table) {
                tables.push(table.clone());
            }
            json!({"is": "table", "table": tables.iter().position(|known| known == table)})
        }
        Parameter::Operand(slot) if *slot > 0 || problem.filters().is_none() => {
            json!({"is": "operand", "operand": place(slot), "byte_offset": portion.operand_bytes[*slot]})
        }
        Parameter::Operand(slot) => {
            json!({"is": "filters", "byte_offset": portion.operand_bytes[*slot]})
        }
        Parameter::Number { slot, part } => {
            json!({"is": "number", "operand": place(slot), "part": part})
        }
        Parameter::Counters => json!({"is": "counters", "zeroed_work_bytes": launch.counters}),
        Parameter::Callback { .. } => json!({"is": "callback_data"}),
        Parameter::OuterCount => json!({"is": "outer_count", "value": launch.outer_count}),
        Parameter::FirstBlock => json!({"is": "first_block"}),
        Parameter::Scale => json!({"is": "scale", "value": problem.scale()}),
        Parameter::Sign => {
            // c2r is inverse too, but its kernels know that themselves.
            let inverse = problem.kind() == Kind::C2c && problem.direction() == Direction::Inverse;
            json!({"is": "sign", "value": if inverse { -1 } else { 1 }})
        }
    }
}
