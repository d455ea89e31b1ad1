//! The shapes that NumPy would give a problem's arrays, slowest axis first.

use crate::arguments::ProblemArguments;
use crate::list::numbers;
use fftune::{ArrayType, Kind, Placement, Problem};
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
    let axes = numbers::axes(problems.axes.as_ref()?).ok()?;
    axes.into_iter().map(|axis| place(axis).filter(|place| *place < rank)).collect()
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

/// Of the whole input, if that has no offset, no gaps and no overlaps.
pub fn dense_input_shape(problem: &Problem) -> Option<Vec<u64>> {
    let input = problem.input();
    let steps = input.strides().iter().chain(input.distances());
    let dense = |lengths: Vec<u64>| {
        let lengths = lengths.into_iter().chain(problem.loops().iter().copied());
        let mut axes: Vec<_> = steps.clone().zip(lengths).filter(|axis| axis.1 > 1).collect();
        axes.sort_unstable();
        let size =
            axes.iter().try_fold(1, |size, (step, length)| (**step == size).then(|| size * length));
        size.map(|_| axes.into_iter().rev().map(|(_, length)| length).collect())
    };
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
