//! The shapes that NumPy would give a problem's arrays, slowest axis first.

use crate::arguments::ProblemArguments;
use crate::list::{declarations, numbers};
use fftune::internal::expressions::dimensions_of;
use fftune::{ArrayType, Kind, Layout, Placement, Problem};
use std::collections::BTreeSet;

/// As Python writes it.
pub fn tuple(shape: &[u64]) -> String {
    let lengths = Vec::from_iter(shape.iter().map(u64::to_string)).join(", ");
    format!("({lengths}{})", if shape.len() == 1 { "," } else { "" })
}

/// Whether `shape` is `parts`, or that with some neighbouring axes made one. Axes of 1 do not count.
pub fn is_joined_from(shape: &[u64], parts: &[u64]) -> bool {
    let sizes = |shape: &[u64]| -> BTreeSet<u64> {
        (0..=shape.len()).map(|axis| shape[axis..].iter().product()).collect()
    };
    let (joined, parts) = (sizes(shape), sizes(parts));
    joined.last() == parts.last() && joined.is_subset(&parts)
}

/// The places in a shape of the axes that `--axes` names, if it is given and they are in range.
pub fn named_axes(problems: &ProblemArguments, rank: usize) -> Option<Vec<usize>> {
    let place = |axis: i32| usize::try_from(if axis < 0 { axis + rank as i32 } else { axis }).ok();
    let axes = numbers::axes("axes", problems.axes.as_ref()?).ok()?;
    axes.into_iter().map(|axis| place(axis).filter(|place| *place < rank)).collect()
}

/// In place, the real rows of r2c and c2r are padded to the size of the complex ones.
fn stored_lengths(problem: &Problem, mut lengths: Vec<u64>, array_type: ArrayType) -> Vec<u64> {
    let is_in_place = problem.placement() == Placement::InPlace;
    let [input, output] =
        [problem.input(), problem.output()].map(|it| it.array_type() == ArrayType::Real);
    let changes_rows =
        input != output && problem.transform().is_fourier() && problem.kind() != Kind::C2c;
    if array_type == ArrayType::Real && is_in_place && changes_rows {
        lengths[0] = 2 * (lengths[0] / 2 + 1);
    }
    lengths
}

/// Of one packed item, slowest first.
fn input_shape(problem: &Problem) -> Vec<u64> {
    let lengths = stored_lengths(problem, problem.input_lengths(), problem.input().array_type());
    lengths.into_iter().rev().collect()
}

/// Takes lengths with their strides. `None` if the array has gaps or overlaps; broadcasting is neither.
pub fn dense_shape(mut axes: Vec<(u64, u64)>) -> Option<Vec<u64>> {
    axes.retain(|(length, stride)| *length > 1 && *stride > 0);
    axes.sort_unstable_by_key(|(_, stride)| *stride);
    axes.iter().try_fold(1, |size, (length, stride)| (*stride == size).then(|| size * length))?;
    Some(axes.into_iter().rev().map(|(length, _)| length).collect())
}

fn dimensions(problem: &Problem, side: &Layout, lengths: Vec<u64>) -> Vec<(u64, u64)> {
    let steps = side.strides().iter().chain(side.distances());
    lengths.iter().chain(problem.loops()).copied().zip(steps.copied()).collect()
}

/// Of the whole input, if that has no offset, no gaps and no overlaps.
pub fn dense_input_shape(problem: &Problem) -> Option<Vec<u64>> {
    let input = problem.input();
    let dense = |lengths| dense_shape(dimensions(problem, input, lengths));
    let padded = stored_lengths(problem, problem.input_lengths(), input.array_type());
    let has_offset = input.offsets().iter().any(|offset| *offset > 0);
    dense(padded).or_else(|| dense(problem.input_lengths())).filter(|_| !has_offset)
}

/// The array's axes before those of an item, or else the batch as one axis.
fn batch_axes(problem: &Problem, array_shape: &[u64]) -> Vec<u64> {
    match array_shape.strip_suffix(&input_shape(problem)[..]) {
        Some(axes) if axes.iter().product::<u64>() == problem.batch() => axes.to_vec(),
        _ => Vec::from_iter(Some(problem.batch()).filter(|batch| *batch > 1)),
    }
}

/// The axes that are not transformed, as the user sees them.
pub fn loop_shape(problem: &Problem, given: &ProblemArguments, array_shape: &[u64]) -> Vec<u64> {
    let by_axes = || {
        let shape = numbers::shape(&given.shapes.join(" ")).ok()?;
        let axes = named_axes(given, shape.len())?;
        let others = (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]);
        let arrays = problem.batch() / others.clone().product::<u64>();
        Some([arrays].into_iter().chain(others).collect())
    };
    by_axes().unwrap_or_else(|| batch_axes(problem, array_shape))
}

/// The shape that was given with `--axes`, with the output's lengths along those.
pub fn shape_by_axes(problem: &Problem, given: &ProblemArguments) -> Option<Vec<u64>> {
    let whole: u64 = numbers::shape(&given.shapes.join(" ")).ok()?.iter().product();
    let arrays = Some(problem.points() * problem.batch() / whole).filter(|arrays| *arrays > 1);
    Some(arrays.into_iter().chain(one_array_by_axes(problem, given)?).collect())
}

fn one_array_by_axes(problem: &Problem, given: &ProblemArguments) -> Option<Vec<u64>> {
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
    axes.into_iter().zip(lengths).for_each(|(axis, length)| shape[axis] = length);
    Some(shape)
}

/// What the output may be, the likeliest first: as the options tell, and as its strides do.
pub fn shapes_after_expressions(
    problem: &Problem,
    given: &ProblemArguments,
    array_shape: &[u64],
) -> impl Iterator<Item = Vec<u64>> {
    let is_as_given = !given.is_complete() && given.ostride.is_none() && given.odist.is_none();
    let by_options = is_as_given.then(|| broadcast_and_summed(problem, given, array_shape));
    let mut axes = dimensions(problem, problem.output(), problem.output_lengths());
    axes.retain(|(length, stride)| *length > 1 && *stride > 0);
    axes.sort_unstable_by_key(|(_, stride)| *stride);
    // Rows that overlap are one long row.
    axes.dedup_by(|(count, hop), (length, stride)| {
        let overlaps = *hop < *length * *stride;
        *length += if overlaps { (*count - 1) * *hop / *stride } else { 0 };
        overlaps
    });
    by_options.flatten().into_iter().chain(dense_shape(axes))
}

/// The given shape, broadcast against the operands along its loops, without the summed axes.
fn broadcast_and_summed(
    problem: &Problem,
    given: &ProblemArguments,
    array_shape: &[u64],
) -> Option<Vec<u64>> {
    // Here all is fastest first, and the batch comes after the array.
    let (mut lengths, transformed) = match given.axes {
        None => {
            let lengths =
                stored_lengths(problem, problem.output_lengths(), problem.output().array_type());
            (lengths, Vec::from_iter(0..problem.lengths().len()))
        }
        Some(_) => {
            let shape = one_array_by_axes(problem, given)?;
            let axes = named_axes(given, shape.len())?.into_iter().map(|it| shape.len() - 1 - it);
            (shape.iter().rev().copied().collect(), axes.collect())
        }
    };
    let batch = given.batch.first().map_or(Ok(1), |it| numbers::count("batch", it)).ok()?;
    let (rank, has_batch_axis) = (lengths.len(), array_shape.len() > lengths.len());
    lengths.extend((batch > 1 || has_batch_axis && given.axes.is_none()).then_some(batch));
    let operands = given.operand.join(" ");
    for (_, operand) in declarations(&operands).unwrap_or_default() {
        let own = dimensions_of(&operand);
        lengths.resize(lengths.len().max(own.len()), 1);
        for at in (0..own.len()).filter(|at| !transformed.contains(at)) {
            lengths[at] = lengths[at].max(own[at].0);
        }
    }
    let numbered = match given.axes {
        None => lengths.len().max(rank + 1),
        Some(_) if batch > 1 => rank,
        Some(_) => lengths.len(),
    };
    let summed = given.sum.as_ref().map_or(Ok(Vec::new()), |it| numbers::axes("sum", it)).ok()?;
    let is_kept = |at: &usize| {
        !summed.iter().any(|axis| [-1 - axis, numbered as i32 - 1 - axis].contains(&(*at as i32)))
    };
    Some((0..lengths.len()).rev().filter(is_kept).map(|at| lengths[at]).collect())
}

/// As NumPy would shape it if the output is packed, else flat.
pub fn output_shape(problem: &Problem, array_shape: &[u64], elements: u64) -> Vec<u64> {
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
    batch_axes(problem, array_shape).into_iter().chain(lengths.into_iter().rev()).collect()
}
