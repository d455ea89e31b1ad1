//! Shares Y between two kernels: X with one of its factors, then the other with Z, if there is one.
//!
//! A volume whose planes fit in no tile so takes two passes instead of three.

use super::chain::{Chain, either_way};
use super::real_odd::{FEWEST_ROWS, pairing_axis};
use super::{Choices, Definition, Scheme, Subproblem, split_of, splits};
use crate::problem::Kind;

/// The second tile holds about this many bits' worth of columns side by side.
const WIDTH_BITS: f64 = 3.0;

/// Splits that make the two tiles equally large come first.
pub(super) fn choices(subproblem: &Subproblem, rank: usize) -> Vec<Choices> {
    let pairs_rows = pairing_axis(subproblem).is_some_and(|axis| axis == subproblem.axes[1]);
    let fits_a_plane = subproblem.kind == Kind::C2c || subproblem.is_even_real() || pairs_rows;
    if subproblem.axes.len() != rank || !fits_a_plane {
        return Vec::new();
    }
    let lengths = subproblem.complex_lengths();
    let bits = |axis: &usize| (lengths[*axis] as f64).log2();
    let ideal = (subproblem.axes[1..].iter().map(bits).sum::<f64>() + WIDTH_BITS
        - bits(&subproblem.axes[0]))
        / 2.0;
    let mut choices = splits(subproblem.length(1), |split_bits| (split_bits - ideal).abs());
    let has_pairs = |split: u64| split >= FEWEST_ROWS && split.is_multiple_of(2);
    choices.retain(|choices| !pairs_rows || has_pairs(split_of(choices)));
    choices
}

fn steps(subproblem: &Subproblem, choices: &Choices) -> Vec<Subproblem> {
    either_way(subproblem, |subproblem| {
        let (subproblem, rest, twiddle) = subproblem.split(subproblem.axes[1], split_of(choices));
        let (first_axes, second_axes) =
            (&subproblem.axes[..2], [&[rest], &subproblem.axes[2..]].concat());
        Chain::new(&subproblem)
            .transform(first_axes, subproblem.like_result(&[first_axes, &second_axes].concat()))
            .only(Scheme::PlaneSingle)
            .reading(|end| end.mapped(twiddle))
            .transform(&second_axes, subproblem.store.clone())
            .only(if second_axes.len() == 1 { Scheme::Line } else { Scheme::PlaneSingle })
            .steps()
    })
}

pub(super) const PLANE: Definition =
    Definition { choices: |subproblem| choices(subproblem, 2), steps, has_pitch: false };
pub(super) const VOLUME: Definition =
    Definition { choices: |subproblem| choices(subproblem, 3), steps, has_pitch: false };
