//! Any real transform as a complex one of the full length.

use super::chain::Chain;
use super::{Choices, Definition, MOST_AXES, Scheme, Subproblem, plainly};
use crate::problem::Kind;
use fftune_kernels::pass::Mirror;

fn steps(subproblem: &Subproblem, _: &Choices) -> Vec<Subproblem> {
    let mut full = Subproblem { kind: Kind::C2c, ..subproblem.clone() };
    if subproblem.kind == Kind::R2c {
        let position = subproblem.coordinate(subproblem.axes[0]);
        full.store = full.store.bounded(subproblem.length(0) / 2 + 1, position);
    } else {
        full.load = full.load.read_as_hermitian(Mirror::Unfold { axes: subproblem.whole_axes() });
    }
    let wide = full.temporary_in_kind(&subproblem.axes);
    Chain::new(&full)
        .carry(Scheme::Copy, wide.clone())
        .transform(&subproblem.axes, wide)
        .carry(Scheme::Copy, full.store.clone())
        .steps()
}

pub(super) const SCHEME: Definition = Definition {
    choices: |subproblem| {
        plainly(subproblem.kind != Kind::C2c && subproblem.axes.len() <= MOST_AXES)
    },
    steps,
    has_pitch: false,
};
