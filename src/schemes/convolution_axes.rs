//! A convolution along several axes: the first ones, a convolution along the others, and back.
//!
//! The middle step does the padding and cropping of its own axes. So the first step skips the lines
//! that are all zero, and the last those that nobody keeps.

use super::chain::Chain;
use super::rows_columns::{shorten, take_crops};
use super::{Choices, Definition, MOST_AXES, Subproblem};
use crate::problem::Kind;
use fftune_kernels::pass::{Crop, Form};

fn choices(subproblem: &Subproblem) -> Vec<Choices> {
    let is_whole = matches!(subproblem.filter_form(), Some(Form::Whole | Form::Unfolded));
    let counts = (1..subproblem.axes.len().min(MOST_AXES + 1) as u64).rev().filter(|_| is_whole);
    counts.map(|count| Choices { split: Some(count), ..Choices::default() }).collect()
}

fn steps(whole: &Subproblem, choices: &Choices) -> Vec<Subproblem> {
    let (early, late) = whole.axes.split_at(super::split_of(choices) as usize);
    let mut subproblem = whole.clone();
    let padding = take_crops(&mut subproblem.load, late);
    let crop = take_crops(&mut subproblem.store, late);

    // One layout holds the data before and after the middle step, which can then work in place.
    let mut between =
        Subproblem { kind: Kind::C2c, lengths: whole.complex_lengths(), ..subproblem.clone() };
    let mut fits_result = true;
    for &axis in late {
        let extent = |crops: &[(usize, Crop)]| {
            let crop = crops.iter().find(|(at, _)| *at == axis);
            crop.map_or(whole.lengths[axis], |(_, crop)| crop.extent)
        };
        between.lengths[axis] = extent(&padding).max(extent(&crop));
        fits_result &= extent(&padding) <= extent(&crop);
    }
    let like_result = between.store.lookalike().filter(|_| fits_result);
    let between = like_result.unwrap_or_else(|| between.temporary_in_kind(&whole.axes));

    Chain::new(&subproblem)
        .transform(early, between.clone())
        .adjust(|step| shorten(step, &padding))
        .reading(|end| end.through(&padding))
        .transform(late, between.clone().through(&crop))
        .adjust(|step| step.convolution = whole.convolution.clone())
        .reading(|_| between)
        .transform_back(early, subproblem.store.clone())
        .adjust(|step| shorten(step, &crop))
        .steps()
}

pub(super) const SCHEME: Definition = Definition { choices, steps, has_pitch: false };
