//! `tune run`: transforms a NumPy file.

use super::Subjects;
use crate::arguments::{Common, ProblemArguments, path};
use crate::choosing::Chooser;
use crate::failure::{Failure, Result};
use crate::list::numbers;
use crate::npy::{Array, type_name};
use crate::output;
use fftune::internal::methods::{DeviceInternals, PlanInternals};
use fftune::internal::recipes::Named;
use fftune::{
    ArrayType, Buffer, Device, Kind, Placement, Plan, Planner, Pointers, Problem, Storage, Stream,
    Transform,
};
use serde_json::json;
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The input buffer, in any shape; without lengths, its shape and type give the problem
    #[arg(long, value_name = "A.npy", value_parser = path())]
    input: PathBuf,
    /// For conv and rconv: the filters' spectra, each in the shape that the forward transform gives
    #[arg(long, value_name = "H.npy", value_parser = path())]
    filter: Option<PathBuf>,
    /// Where the output buffer is written
    #[arg(long, value_name = "B.npy", value_parser = path())]
    output: PathBuf,
    #[command(flatten)]
    subjects: Subjects,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result {
    crate::output_file::refuse_tuning_file(&arguments.output)?;
    let mut input = Array::read(&arguments.input)?;
    let mut problems = arguments.subjects.problems.clone();
    let about_input = |failure: Failure| failure.about(arguments.input.display());
    if problems.is_empty() {
        infer(&mut problems, &mut input).map_err(about_input)?;
    }
    let [entry] = problems.entries()?.try_into().map_err(|entries: Vec<_>| {
        Failure::BadInput(format!("run takes one problem, not {}", entries.len()))
    })?;
    let problem = &entry.problem;
    if problem.input().array_type() != ArrayType::Real {
        input.pair_halves();
    }
    check_input(problem, &input).map_err(about_input)?;
    note_if_reshaped(problem, &input.shape);
    let filters = read_filters(problem, arguments.filter.as_deref())?;

    let (device, database) = (Device::open(&common.selection()?)?, common.database());
    let options = &arguments.subjects.choosing;
    let candidate =
        Chooser { options, database: &database, device: device.description() }.plan(problem)?;
    let planner = Planner::new(&device).database(database);
    // Given as a recipe, an unvouched pipeline is refused, even that of a stored winner.
    let plan = match options.scheme.is_some() || !options.recipe.is_empty() {
        false => planner.plan(problem),
        true if options.pipelines => Plan::from_candidate(&device, problem, &candidate),
        true => planner.recipe(candidate.recipe).plan(problem),
    }?;
    let mut result = Array {
        precision: problem.precision(),
        storage: problem.output().storage(),
        is_complex: problem.output().array_type() != ArrayType::Real,
        shape: Vec::new(),
        bytes: transform(&plan, &input, filters.as_ref())?,
    };
    let elements = result.elements();
    result.shape = shape_by_axes(problem, &problems)
        .filter(|shape| shape.iter().product::<u64>() == elements)
        .unwrap_or_else(|| output_shape(problem, &input.shape, elements));
    result.write(&arguments.output)?;
    if common.json {
        output::json(&json!({"problem": problem, "recipe": plan.recipe(), "shape": result.shape}))?;
    }
    Ok(())
}

/// The places in a shape of the axes that `--axes` names, if it is given and they are in range.
fn named_axes(problems: &ProblemArguments, rank: usize) -> Option<Vec<usize>> {
    let place = |axis: i32| usize::try_from(if axis < 0 { axis + rank as i32 } else { axis }).ok();
    let axes = numbers::axes(problems.axes.as_ref()?).ok()?;
    axes.into_iter().map(|axis| place(axis).filter(|place| *place < rank)).collect()
}

/// Without `--axes`, every axis is transformed, as by NumPy's `fftn`, but for a first one that
/// `--batch` claims.
fn infer(problems: &mut ProblemArguments, input: &mut Array) -> Result {
    if problems.iextent.is_some() {
        return Err(Failure::bad_input(
            "invalid iextent: the array is not padded, so give the padded shape too, with --shapes",
        ));
    }
    if problems.axes.is_some() && !problems.batch.is_empty() {
        return Err(Failure::bad_input(
            "invalid batch: with --axes, the array's other axes are the batch",
        ));
    }
    if problems.kind.is_empty() {
        problems.kind.push(if input.is_complex { "c2c" } else { "r2c" }.into());
    }
    if problems.kind[0].parse().map(Transform::kind) != Ok(Kind::R2c) {
        input.pair_halves();
    }
    if problems.precision.is_empty() {
        problems.precision.push(input.precision.name().into());
        problems.istorage.get_or_insert_with(|| input.storage.name().into());
    }
    let mut shape = input.shape.clone();
    if let Some(batch) = problems.batch.first() {
        match numbers::whole("batch", batch)? {
            batch if shape.len() > 1 && shape[0] == batch => drop(shape.remove(0)),
            1 => {}
            _ => return Err(Failure::bad_input("invalid batch: it is not the array's first axis")),
        }
    }
    let last = shape.len().saturating_sub(1);
    let halved = named_axes(problems, shape.len()).and_then(|mut axes| axes.pop()).unwrap_or(last);
    let Some(row) = shape.get_mut(halved) else {
        return Err(Failure::bad_input("invalid lengths: the array has no axes"));
    };
    let in_place = halved == last
        && problems.placement.first().is_some_and(|text| text.parse() == Ok(Placement::InPlace));
    let stored = *row;
    match problems.kind[0].parse() {
        Ok(Kind::C2r) => {
            *row = 2 * stored.saturating_sub(1);
            output::note(format_args!(
                "note: rows of {stored} complex numbers are taken to give {row} reals; \
                 for {}, name the problem",
                *row + 1
            ));
        }
        Ok(Kind::R2c) if in_place && stored % 2 == 1 => {
            return Err(Failure::bad_input(
                "invalid input: in place, a row of n reals must be padded to 2 * (n / 2 + 1)",
            ));
        }
        Ok(Kind::R2c) if in_place => {
            *row = stored.saturating_sub(2);
            output::note(format_args!(
                "note: in place, rows of {stored} reals are taken as {row} and 2 of padding; \
                 to transform all {stored}, leave out --placement"
            ));
        }
        _ => {}
    }
    problems.shapes.push(shape.iter().map(u64::to_string).collect::<Vec<_>>().join("x"));
    Ok(())
}

fn check_input(problem: &Problem, input: &Array) -> Result {
    let is_complex = problem.input().array_type() != ArrayType::Real;
    let expected = type_name(problem.precision(), problem.input().storage(), is_complex);
    let found = type_name(input.precision, input.storage, input.is_complex);
    if found != expected {
        return Err(Failure::BadInput(format!(
            "invalid input: its type is {found}, but {problem} takes {expected}; see --kind and --precision"
        )));
    }
    let (elements, needed) =
        (input.elements(), problem.input_elements(0).max(problem.input_elements(1)));
    if elements < needed {
        return Err(Failure::BadInput(format!(
            "invalid input: the buffer is too short: it has {elements} elements, and {problem} needs {needed}"
        )));
    }
    if elements > needed && problem.is_packed() {
        output::note(format_args!("note: only {needed} of the {elements} input elements are used"));
    }
    let output_bytes = problem.output().element_bytes(problem.precision()) as usize;
    if problem.placement() == Placement::InPlace && !input.bytes.len().is_multiple_of(output_bytes)
    {
        return Err(Failure::bad_input(
            "invalid input: in place, an odd count of its elements cannot be seen as the output's",
        ));
    }
    Ok(())
}

/// Filters of any other size or type were made for another problem.
fn read_filters(problem: &Problem, path: Option<&Path>) -> Result<Option<Array>> {
    let refuse = |reason: String| Err(Failure::BadInput(format!("invalid filter: {reason}")));
    let Some(filters) = problem.filters() else {
        return path.map_or(Ok(None), |_| refuse(format!("{problem} takes none; see --kind")));
    };
    let describe = |elements: u64, precision, storage, is_complex| {
        format!("{elements} elements of {}", type_name(precision, storage, is_complex))
    };
    let needed =
        describe(filters.elements(), problem.precision(), Storage::Full, !filters.is_real());
    let Some(path) = path else {
        return refuse(format!(
            "0 elements were given, and {problem} needs {needed}; see --filter"
        ));
    };
    let array = Array::read(path)?;
    let given = describe(array.elements(), array.precision, array.storage, array.is_complex);
    if given != needed {
        let path = path.display();
        return refuse(format!(
            "{path} has {given}, and {problem} needs {needed}; see --filters and --filter-type"
        ));
    }
    Ok(Some(array))
}

/// The array is used as a flat buffer, so lengths in NumPy's order would silently swap its axes.
fn note_if_reshaped(problem: &Problem, shape: &[u64]) {
    let long_axes = |shape: &[u64]| Vec::from_iter(shape.iter().copied().filter(|axis| *axis > 1));
    let (found, transformed) = (long_axes(shape), input_shape(problem));
    if problem.is_packed() && found.len() > 1 && !found.ends_with(&long_axes(&transformed)) {
        output::note(format_args!(
            "note: the array's shape is {shape:?}, but it is read as items of shape {transformed:?}; \
             lengths are fastest first, and --shapes takes NumPy's order"
        ));
    }
}

/// In place, the real rows of r2c and c2r are padded to the size of the complex ones.
fn stored_lengths(problem: &Problem, mut lengths: Vec<u64>, array_type: ArrayType) -> Vec<u64> {
    let is_in_place = problem.placement() == Placement::InPlace;
    if array_type == ArrayType::Real && is_in_place && problem.transform().is_fourier() {
        lengths[0] = 2 * (lengths[0] / 2 + 1);
    }
    lengths
}

/// Of one packed item, slowest first.
fn input_shape(problem: &Problem) -> Vec<u64> {
    let lengths = stored_lengths(problem, problem.input_lengths(), problem.input().array_type());
    lengths.into_iter().rev().collect()
}

/// Returns the output buffer, with its planes interleaved.
fn transform(plan: &Plan, input: &Array, filters: Option<&Array>) -> Result<Vec<u8>> {
    let (device, problem) = (plan.device(), plan.problem());
    let real_bytes = input.real_bytes();
    let planes = problem.input().array_type().planes();
    let upload_plane = |plane: usize| match planes {
        1 => device.upload(&input.bytes),
        _ => device.upload(
            &input.bytes.chunks(real_bytes).skip(plane).step_by(2).collect::<Vec<_>>().concat(),
        ),
    };
    let inputs: Vec<Buffer<u8>> = (0..planes).map(upload_plane).collect::<fftune::Result<_>>()?;
    let output_bytes = problem.output_bytes(0).max(problem.output_bytes(1)) as usize;
    let separate: Vec<Buffer<u8>> = match problem.placement() {
        Placement::InPlace => Vec::new(),
        Placement::OutOfPlace => {
            let planes = 0..problem.output().array_type().planes();
            planes.map(|_| device.zeros(output_bytes)).collect::<fftune::Result<_>>()?
        }
    };
    let outputs = if separate.is_empty() { &inputs } else { &separate };

    let (work, stream) = (plan.work_buffer()?, Stream::new(device)?);
    let addresses =
        |planes: &[Buffer<u8>]| [0, 1].map(|plane| planes.get(plane).map_or(0, Buffer::pointer));
    let (input, output) = (addresses(&inputs), addresses(outputs));
    let pointers = Pointers { input, output, work: work.pointer(), ..Pointers::default() };
    let filters = filters.map(|array| device.upload(&array.bytes)).transpose()?;
    // SAFETY: the sizes of the input and the filters were checked, the other buffers were sized for
    // the plan, and all outlive the wait for the stream.
    unsafe { plan.enqueue_part(None, &pointers, filters.as_ref().map(Buffer::pointer), &stream)? };
    stream.synchronize()?;

    let first = outputs[0].to_vec()?;
    let Some(second) = outputs.get(1).map(Buffer::to_vec).transpose()? else { return Ok(first) };
    let real_bytes = problem.output().storage().real_bytes(problem.precision()) as usize;
    let pairs = first.chunks(real_bytes).zip(second.chunks(real_bytes));
    Ok(pairs.flat_map(|(real, imaginary)| [real, imaginary]).flatten().copied().collect())
}

/// The shape that was given with `--axes`, with the output's lengths along those.
fn shape_by_axes(problem: &Problem, given: &ProblemArguments) -> Option<Vec<u64>> {
    let mut shape =
        numbers::shape(&given.shapes.join(" ")).ok().filter(|_| given.ostride.is_none())?;
    let mut axes = named_axes(given, shape.len())?;
    // A problem lists the halved axis, and then the others from the fastest on.
    let halved = axes.last().copied().filter(|_| problem.kind() != Kind::C2c);
    axes.sort_by_key(|axis| (Some(*axis) != halved, std::cmp::Reverse(*axis)));
    let mut lengths = problem.output_lengths();
    if halved == Some(shape.len() - 1) {
        lengths = stored_lengths(problem, lengths, problem.output().array_type());
    }
    let whole: u64 = shape.iter().product();
    axes.into_iter().zip(lengths).for_each(|(axis, length)| shape[axis] = length);
    let arrays = problem.points() * problem.batch() / whole;
    Some(Some(arrays).filter(|arrays| *arrays > 1).into_iter().chain(shape).collect())
}

/// As NumPy would shape it if the output is packed, else flat.
fn output_shape(problem: &Problem, array_shape: &[u64], elements: u64) -> Vec<u64> {
    let output = problem.output();
    let lengths = stored_lengths(problem, problem.output_lengths(), output.array_type());
    let mut packed_stride = 1;
    let is_packed = lengths.iter().zip(output.strides()).all(|(length, stride)| {
        packed_stride *= length;
        *stride == packed_stride / length
    });
    if !is_packed
        || output.distances() != [packed_stride]
        || elements != packed_stride * problem.batch()
    {
        return vec![elements];
    }
    let batch_axes = match array_shape.strip_suffix(&input_shape(problem)[..]) {
        Some(axes) if axes.iter().product::<u64>() == problem.batch() => axes.to_vec(),
        _ => Vec::from_iter(Some(problem.batch()).filter(|batch| *batch > 1)),
    };
    batch_axes.into_iter().chain(lengths.into_iter().rev()).collect()
}
