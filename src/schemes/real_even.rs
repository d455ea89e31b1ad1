//! Real data of even length as half as many complex numbers, and a step that tells the halves apart.

use super::chain::{Chain, either_way};
use super::{
    Choices, Definition, OtherAxes, Rotation, Scheme, Subproblem, plainly, rotations, rows_columns,
    transposed,
};
use crate::problem::Kind;
use fftune_kernels::pass::Mirror;

fn line_steps(subproblem: &Subproblem, _: &Choices) -> Vec<Subproblem> {
    let axis = subproblem.axes[0];
    let mut paired = Subproblem { kind: Kind::C2c, ..subproblem.clone() };
    paired.lengths[axis] /= 2;
    if subproblem.kind == Kind::R2c {
        paired.load = paired.load.paired(axis);
        let between = paired.temporary_in_kind(&[axis]);
        Chain::new(&paired)
            .transform(&[axis], between)
            .reading(|end| end.mirrored(Mirror::Split { axis: paired.axis(axis) }))
            .carry(Scheme::RealStep, paired.store.clone())
            .adjust(|step| step.lengths[axis] += 1)
            .steps()
    } else {
        paired.store = paired.store.paired(axis);
        Chain::new(&paired)
            .reading(|end| end.read_as_hermitian(Mirror::Pairs { axes: paired.whole_axes() }))
            .carry(Scheme::RealStep, paired.like_result(&[axis]))
            .transform(&[axis], paired.store.clone())
            .steps()
    }
}

fn choices(subproblem: &Subproblem, rank: usize) -> Vec<Choices> {
    let with = |axes| Choices { axes: Some(axes), ..Choices::default() };
    if subproblem.axes.len() == rank && subproblem.is_even_real() {
        vec![with(OtherAxes::Columns), with(OtherAxes::Rows)]
    } else {
        Vec::new()
    }
}

fn steps(subproblem: &Subproblem, choices: &Choices) -> Vec<Subproblem> {
    match (choices.axes, subproblem.axes.len()) {
        (Some(OtherAxes::Rows), 2) => {
            either_way(subproblem, |subproblem| transposed::steps(subproblem, choices))
        }
        (Some(OtherAxes::Rows), _) => either_way(subproblem, |subproblem| {
            rotations::rows_and_turns(subproblem, Rotation::FirstToBack, choices.pitch)
        }),
        _ => rows_columns::steps(subproblem, choices),
    }
}

pub(super) const LINE: Definition = Definition {
    choices: |subproblem| plainly(subproblem.axes.len() == 1 && subproblem.has_real_pairs()),
    steps: line_steps,
    has_pitch: false,
};
pub(super) const PLANE: Definition =
    Definition { choices: |subproblem| choices(subproblem, 2), steps, has_pitch: true };
pub(super) const VOLUME: Definition =
    Definition { choices: |subproblem| choices(subproblem, 3), steps, has_pitch: true };
