//! The schemes that are one kernel, and the pass that each leaf of a tree becomes.

use super::real_odd::{in_row_pairs, pairing_axis};
use super::{Choices, Definition, MOST_AXES, Subproblem, plainly};
use crate::problem::Kind;
use fftune_kernels::pass::{Mirror, Pass};

pub(super) const fn leaf(choices: fn(&Subproblem) -> Vec<Choices>) -> Definition {
    Definition { choices, steps: |_, _| Vec::new(), has_pitch: false }
}

fn whole(subproblem: &Subproblem, rank: usize) -> Vec<Choices> {
    let has_pairs = || subproblem.is_even_real() || pairing_axis(subproblem).is_some();
    plainly(subproblem.is_complex(rank) || (subproblem.axes.len() == rank && has_pairs()))
}

pub(super) const LINE: Definition = leaf(|subproblem| plainly(subproblem.is_complex(1)));
pub(super) const PLANE: Definition = leaf(|subproblem| whole(subproblem, 2));
pub(super) const VOLUME: Definition = leaf(|subproblem| whole(subproblem, 3));
pub(super) const CONVOLUTION: Definition =
    leaf(|subproblem| plainly(subproblem.kind == Kind::C2c && subproblem.axes.len() <= MOST_AXES));

/// The pass that does a whole subproblem, with its axes first and no needless loop.
pub(crate) fn pass_of(subproblem: &Subproblem) -> Pass {
    let mut subproblem = match pairing_axis(subproblem) {
        Some(axis) => in_row_pairs(subproblem, axis),
        None => subproblem.clone(),
    };
    if subproblem.kind != Kind::C2c {
        let first = subproblem.axes[0];
        subproblem.lengths[first] /= 2;
        let mirror = Mirror::Pairs { axes: subproblem.whole_axes() };
        (subproblem.load, subproblem.store) = match subproblem.kind {
            Kind::R2c => (subproblem.load.paired(first), subproblem.store.mirrored(mirror)),
            _ => (subproblem.load.read_as_hermitian(mirror), subproblem.store.paired(first)),
        };
    }
    let mut pass = Pass {
        precision: subproblem.precision,
        rank: subproblem.axes.len(),
        lengths: subproblem.lengths,
        load: subproblem.load.edge,
        store: subproblem.store.edge,
        convolution: subproblem.convolution,
        mixing_side: subproblem.mixing_side,
    };
    let is_loop = |dimension: &usize| {
        !subproblem.axes.contains(dimension)
            && (pass.lengths[*dimension] > 1 || pass.has_axis_along(*dimension))
    };
    let loops = (0..pass.lengths.len()).filter(is_loop);
    pass.reorder(&Vec::from_iter(subproblem.axes.iter().copied().chain(loops)));
    pass
}
