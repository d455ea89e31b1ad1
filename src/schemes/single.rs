//! The schemes that are one kernel, and the pass that each leaf of a tree becomes.

use super::real_even::{join_pairs, split_pairs};
use super::{Definition, Task, plainly};
use crate::problem::Kind;
use crate::recipe::{Choices, Scheme};
use crate::schedule::loops::reorder;
use fftune_kernels::pass::Pass;

const fn leaf(scheme: Scheme, choices: fn(&Task) -> Vec<Choices>) -> Definition {
    Definition { scheme, choices, steps: |_, _| Vec::new(), has_pitch: false }
}

fn whole(task: &Task, rank: usize) -> Vec<Choices> {
    plainly(task.is_complex(rank) || (task.axes.len() == rank && task.is_even_real()))
}

pub(super) const LINE: Definition = leaf(Scheme::Line, |task| plainly(task.is_complex(1)));
pub(super) const PLANE: Definition = leaf(Scheme::PlaneSingle, |task| whole(task, 2));
pub(super) const VOLUME: Definition = leaf(Scheme::VolumeSingle, |task| whole(task, 3));
pub(super) const CONVOLUTION: Definition =
    leaf(Scheme::ConvolutionSingle, |task| plainly(task.convolution.is_some()));

/// The pass that does a whole task, with its axes first and no loop of length 1.
pub(crate) fn pass_of(task: &Task) -> Pass {
    let mut task = task.clone();
    if task.kind != Kind::C2c {
        let first = task.axes[0];
        task.lengths[first] /= 2;
        if task.kind == Kind::R2c {
            let step = split_pairs(&task, &task.store);
            (task.load, task.store) = (task.load.paired(first), task.store.after([step]));
        } else {
            let step = join_pairs(&task);
            (task.load, task.store) = (task.load.then([step]), task.store.paired(first));
        }
    }
    let loops = (0..task.lengths.len())
        .filter(|dimension| !task.axes.contains(dimension) && task.lengths[*dimension] > 1);
    let order: Vec<_> = task.axes.iter().copied().chain(loops).collect();
    let mut pass = Pass {
        precision: task.precision,
        rank: task.axes.len(),
        lengths: task.lengths,
        load: task.load.edge,
        store: task.store.edge,
        convolution: task.convolution,
    };
    reorder(&mut pass, &order);
    pass
}
