//! Real data of even length as half as many complex numbers, and a step that tells the halves apart.

use super::chain::{Chain, either_way};
use super::{Definition, End, Task, plainly, rotations, rows_columns, transposed};
use crate::problem::Kind;
use crate::recipe::{Choices, OtherAxes, Rotation, Scheme};
use fftune_kernels::pass::Operation;

/// The step after r2c, on one end of a task whose first axis is already halved.
pub(super) fn split_pairs(half: &Task, end: &End) -> Operation {
    Operation::SplitPairs { axis: half.mirror_axis(half.axes[0], end) }
}

/// The step before c2r, for a task whose first axis is already halved.
pub(super) fn join_pairs(half: &Task) -> Operation {
    Operation::JoinPairs {
        axes: half.axes.iter().map(|axis| half.mirror_axis(*axis, &half.load)).collect(),
    }
}

fn line_steps(task: &Task, _: &Choices) -> Vec<Task> {
    let axis = task.axes[0];
    let mut half = Task { kind: Kind::C2c, ..task.clone() };
    half.lengths[axis] /= 2;
    if task.kind == Kind::R2c {
        half.load = half.load.paired(axis);
        let between = half.temporary_in_kind(&[axis]);
        let step = split_pairs(&half, &between);
        Chain::new(&half)
            .transform(&[axis], between)
            .loading_with(step)
            .carry(Scheme::RealStep, half.store.clone())
            .adjust(|step| step.lengths[axis] += 1)
            .steps()
    } else {
        half.store = half.store.paired(axis);
        Chain::new(&half)
            .loading_with(join_pairs(&half))
            .carry(Scheme::RealStep, half.like_result(&[axis]))
            .transform(&[axis], half.store.clone())
            .steps()
    }
}

fn choices(task: &Task, rank: usize) -> Vec<Choices> {
    let with = |axes| Choices { axes: Some(axes), ..Choices::default() };
    if task.axes.len() == rank && task.is_even_real() {
        vec![with(OtherAxes::Columns), with(OtherAxes::Rows)]
    } else {
        Vec::new()
    }
}

fn steps(task: &Task, choices: &Choices) -> Vec<Task> {
    match (choices.axes, task.axes.len()) {
        (Some(OtherAxes::Rows), 2) => either_way(task, |task| transposed::steps(task, choices)),
        (Some(OtherAxes::Rows), _) => either_way(task, |task| {
            rotations::rows_and_turns(task, Rotation::FirstToBack, choices.pitch)
        }),
        _ => rows_columns::steps(task, choices),
    }
}

pub(super) const LINE: Definition = Definition {
    scheme: Scheme::RealEven,
    choices: |task| plainly(task.axes.len() == 1 && task.is_even_real()),
    steps: line_steps,
    has_pitch: false,
};
pub(super) const PLANE: Definition = Definition {
    scheme: Scheme::RealPlaneEven,
    choices: |task| choices(task, 2),
    steps,
    has_pitch: true,
};
pub(super) const VOLUME: Definition = Definition {
    scheme: Scheme::RealVolumeEven,
    choices: |task| choices(task, 3),
    steps,
    has_pitch: true,
};
