//! `tune run`: transforms a NumPy file.

mod filters;
mod input;
mod operands;
mod shapes;

use super::Subjects;
use crate::arguments::{Common, path};
use crate::choosing::Chooser;
use crate::failure::{Failure, Result};
use crate::npy::{Array, Loaded};
use crate::output;
use fftune::internal::methods::{DeviceInternals, PlanInternals};
use fftune::{ArrayType, Buffer, Placement, Plan, Planner, Pointers, Stream};
use fftune_tuner::operands::{Given, Operands};
use serde_json::json;
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The input buffer, flat or in the problem's shape; without lengths, its shape and type give the problem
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
    let mut loaded = Loaded::read(&arguments.input)?;
    let mut problems = arguments.subjects.problems.clone();
    let about_input = |failure: Failure| failure.about(arguments.input.display());
    if problems.is_empty() {
        loaded = Loaded::Floats(input::infer(&mut problems, loaded).map_err(about_input)?);
    }
    let files = operands::read(&mut problems)?;
    let problem = &problems.only_problem()?;
    let input = input::checked(problem, loaded).map_err(about_input)?;
    let loops = shapes::loop_shape(problem, &problems, &input.shape);
    let filters = filters::read(problem, &loops, arguments.filter.as_deref())?;
    let mut given = Vec::from_iter(filters.map(|array| Given::Array(array.bytes)));
    given.extend(operands::checked(problem, files)?);

    let (device, database) = (common.open_device()?, common.database());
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
        bytes: transform(&plan, &input, given)?,
    };
    let elements = result.elements();
    let fits = |shape: &Vec<u64>| shape.iter().product::<u64>() == elements;
    let shape = match problem.has_expressions() {
        true => shapes::shapes_after_expressions(problem, &problems, &input.shape).find(fits),
        false => shapes::shape_by_axes(problem, &problems).filter(fits),
    };
    result.shape = shape.unwrap_or_else(|| shapes::output_shape(problem, &input.shape, elements));
    result.write(&arguments.output)?;
    if common.json {
        output::json(&json!({"problem": problem, "recipe": plan.recipe(), "shape": result.shape}))?;
    }
    Ok(())
}

/// Returns the output buffer, with its planes interleaved.
fn transform(plan: &Plan, input: &Array, given: Vec<Given>) -> Result<Vec<u8>> {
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
    let operands = Operands::upload(device, given)?;
    // SAFETY: the sizes of the input, the filters and the operands were checked, the other buffers were sized for
    // the plan, and all outlive the wait for the stream.
    unsafe { plan.enqueue_part(None, &pointers, operands.arguments(), &stream)? };
    stream.synchronize()?;

    let first = outputs[0].to_vec()?;
    let Some(second) = outputs.get(1).map(Buffer::to_vec).transpose()? else { return Ok(first) };
    let real_bytes = problem.output().storage().real_bytes(problem.precision()) as usize;
    let pairs = first.chunks(real_bytes).zip(second.chunks(real_bytes));
    Ok(pairs.flat_map(|(real, imaginary)| [real, imaginary]).flatten().copied().collect())
}
