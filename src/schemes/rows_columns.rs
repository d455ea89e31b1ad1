//! All axes but the last, then the last where it lies.

use super::chain::{Chain, either_way};
use super::{Definition, Task, plainly};
use crate::recipe::{Choices, Scheme};

/// Even real data has schemes of its own.
fn choices(task: &Task, rank: usize) -> Vec<Choices> {
    plainly(task.axes.len() == rank && !task.is_even_real())
}

pub(super) fn steps(task: &Task, _: &Choices) -> Vec<Task> {
    either_way(task, |task| {
        let (faster, last) = task.axes.split_at(task.axes.len() - 1);
        Chain::new(task)
            .transform(faster, task.like_result(&task.axes))
            .transform(last, task.store.clone())
            .steps()
    })
}

pub(super) const PLANE: Definition = Definition {
    scheme: Scheme::PlaneRowsColumns,
    choices: |task| choices(task, 2),
    steps,
    has_pitch: false,
};
pub(super) const VOLUME: Definition = Definition {
    scheme: Scheme::VolumeRowsColumns,
    choices: |task| choices(task, 3),
    steps,
    has_pitch: false,
};
