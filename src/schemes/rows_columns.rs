//! Some axes, then the others where they lie.
//!
//! Each step does the padding, cropping and centring of its own axes. So the first skips the lines
//! that are all zero, and the second those that nobody keeps.

use super::chain::{Chain, either_way};
use super::{Choices, Definition, End, MOST_AXES, Subproblem, plainly};
use crate::problem::Kind;
use fftune_kernels::pass::Crop;

/// Even real data has schemes of its own.
fn choices(subproblem: &Subproblem, rank: usize) -> Vec<Choices> {
    plainly(subproblem.axes.len() == rank && !subproblem.is_even_real())
}

pub(super) fn take_crops(end: &mut End, axes: &[usize]) -> Vec<(usize, Crop)> {
    axes.iter().filter_map(|axis| Some((*axis, end.take_crop(*axis)?))).collect()
}

/// Lets a step loop over only the lines that some crops hold.
pub(super) fn shorten(step: &mut Subproblem, crops: &[(usize, Crop)]) {
    crops.iter().for_each(|(axis, crop)| step.lengths[*axis] = crop.extent)
}

/// The data between the steps, whose lengths `between` has: laid out like the result where that
/// has room for it along the `late` axes.
fn layout_between(between: &Subproblem, late: &[usize]) -> End {
    let mut result = between.store.clone();
    let is_late = |crop: &mut Crop| late.iter().any(|axis| crop.axis.spans(*axis));
    let late_crops: Vec<_> = result.edge.view.crops.extract_if(.., is_late).collect();
    let has_room = |crop: &Crop| {
        let holds_axis = |axis: &usize| {
            crop.axis.position == between.coordinate(*axis) && crop.extent >= between.lengths[*axis]
        };
        late.iter().any(holds_axis)
    };
    let lookalike = result.lookalike().filter(|_| late_crops.iter().all(has_room));
    lookalike.unwrap_or_else(|| between.temporary_in_kind(&between.axes_and_near_loops()))
}

/// The first step has as many axes as `split` says, or else all but the last.
pub(super) fn steps(subproblem: &Subproblem, choices: &Choices) -> Vec<Subproblem> {
    either_way(subproblem, |whole| {
        let count = choices.split.map_or(whole.axes.len() - 1, |count| count as usize);
        let (early, late) = whole.axes.split_at(count);
        let mut subproblem = whole.clone();
        let postponed = take_crops(&mut subproblem.load, late);
        let advanced = take_crops(&mut subproblem.store, early);
        let mut between =
            Subproblem { kind: Kind::C2c, lengths: whole.complex_lengths(), ..subproblem.clone() };
        shorten(&mut between, &postponed);
        shorten(&mut between, &advanced);
        let between = layout_between(&between, late);
        Chain::new(&subproblem)
            .transform(early, between.clone().through(&advanced))
            .adjust(|step| shorten(step, &postponed))
            .reading(|_| between.through(&postponed))
            .transform(late, subproblem.store.clone())
            .adjust(|step| shorten(step, &advanced))
            .steps()
    })
}

pub(super) const PLANE: Definition =
    Definition { choices: |subproblem| choices(subproblem, 2), steps, has_pitch: false };
pub(super) const VOLUME: Definition =
    Definition { choices: |subproblem| choices(subproblem, 3), steps, has_pitch: false };

pub(super) const GROUPS: Definition = Definition {
    choices: |subproblem| {
        let counts = (1..=MOST_AXES as u64).rev().filter(|_| subproblem.axes.len() > MOST_AXES);
        counts.map(|count| Choices { split: Some(count), ..Choices::default() }).collect()
    },
    steps,
    has_pitch: false,
};
