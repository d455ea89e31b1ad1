//! Any real transform as a complex one of the full length.

use super::chain::Chain;
use super::{Definition, Task, plainly};
use crate::problem::Kind;
use crate::recipe::{Choices, Scheme};
use fftune_kernels::pass::Operation;

fn steps(task: &Task, _: &Choices) -> Vec<Task> {
    let mut full = Task { kind: Kind::C2c, ..task.clone() };
    if task.kind == Kind::R2c {
        let half = Operation::Bound {
            limit: task.length(0) / 2 + 1,
            position: task.coordinate(task.axes[0]),
        };
        full.store = full.store.after([half]);
    } else {
        let axes = task.axes.iter().map(|axis| task.mirror_axis(*axis, &task.load)).collect();
        full.load = full.load.then([Operation::Unfold { axes }]);
    }
    let wide = full.temporary_in_kind(&task.axes);
    Chain::new(&full)
        .carry(Scheme::Copy, wide.clone())
        .transform(&task.axes, wide)
        .carry(Scheme::Copy, full.store.clone())
        .steps()
}

pub(super) const SCHEME: Definition = Definition {
    scheme: Scheme::RealUsingComplex,
    choices: |task| plainly(task.kind != Kind::C2c),
    steps,
    has_pitch: false,
};
