//! All axes but the last, then the last as rows between two transposes.

use super::chain::Chain;
use super::{Definition, Task, plainly};
use crate::recipe::{Choices, Rotation, Scheme};

pub(super) fn steps(task: &Task, choices: &Choices) -> Vec<Task> {
    let (faster, last) = task.axes.split_at(task.axes.len() - 1);
    let rows = task.temporary(&[last, faster].concat(), choices.pitch);
    let (there, back) = match faster.len() {
        1 => (rows.clone(), task.store.clone()),
        _ => (
            rows.clone().rotated(Rotation::LastToFront),
            task.store.clone().rotated(Rotation::FirstToBack),
        ),
    };
    Chain::new(task)
        .transform(faster, task.temporary(&task.axes, choices.pitch))
        .transpose(there)
        .transform(last, rows)
        .transpose(back)
        .steps()
}

pub(super) const PLANE: Definition = Definition {
    scheme: Scheme::PlaneTransposed,
    choices: |task| plainly(task.is_complex(2)),
    steps,
    has_pitch: true,
};
pub(super) const VOLUME: Definition = Definition {
    scheme: Scheme::VolumeTransposed,
    choices: |task| plainly(task.is_complex(3)),
    steps,
    has_pitch: true,
};
