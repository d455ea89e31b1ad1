//! A volume turned three times, so that each axis takes its turn as the fastest.

use super::chain::Chain;
use super::{Definition, End, Task, plainly};
use crate::recipe::{Choices, Rotation, Scheme};

/// The fastest axis and the layout after some turns. The third turn arrives at the task's result.
fn turned(task: &Task, rotation: Rotation, turns: usize, pitch: Option<u64>) -> (usize, End) {
    let mut order = task.axes.clone();
    match rotation {
        Rotation::LastToFront => order.rotate_right(turns),
        Rotation::FirstToBack => order.rotate_left(turns),
    }
    (order[0], if turns == 3 { task.store.clone() } else { task.temporary(&order, pitch) })
}

/// Three times: rows, then a turn.
pub(super) fn rows_and_turns(task: &Task, rotation: Rotation, pitch: Option<u64>) -> Vec<Task> {
    let turn = |chain: _, turns| {
        let ((axis, rows), (_, next)) =
            (turned(task, rotation, turns, pitch), turned(task, rotation, turns + 1, pitch));
        Chain::transform(chain, &[axis], rows).transpose(next.rotated(rotation))
    };
    (0..3).fold(Chain::new(task), turn).steps()
}

pub(super) const ROWS: Definition = Definition {
    scheme: Scheme::VolumeRotateRows,
    has_pitch: true,
    choices: |task| {
        let with = |rotation| Choices { rotation: Some(rotation), ..Choices::default() };
        if task.is_complex(3) {
            vec![with(Rotation::FirstToBack), with(Rotation::LastToFront)]
        } else {
            Vec::new()
        }
    },
    steps: |task, choices| {
        rows_and_turns(task, choices.rotation.unwrap_or(Rotation::FirstToBack), choices.pitch)
    },
};

pub(super) const COLUMNS: Definition = Definition {
    scheme: Scheme::VolumeRotateColumns,
    has_pitch: true,
    choices: |task| plainly(task.is_complex(3)),
    steps: |task, choices| {
        let turn = |chain: _, turns| {
            let (axis, rows) = turned(task, Rotation::LastToFront, turns, choices.pitch);
            Chain::transform(chain, &[axis], rows)
        };
        (1..=3).fold(Chain::new(task), turn).steps()
    },
};

pub(super) const TRANSPOSE_FIRST: Definition = Definition {
    scheme: Scheme::VolumeTransposeFirst,
    has_pitch: true,
    choices: |task| plainly(task.is_complex(3)),
    steps: |task, choices| {
        let turn = |chain: _, turns| {
            let (axis, result) = turned(task, Rotation::FirstToBack, turns, choices.pitch);
            let rows =
                if turns == 3 { task.temporary(&task.axes, choices.pitch) } else { result.clone() };
            Chain::transpose(chain, rows.rotated(Rotation::FirstToBack)).transform(&[axis], result)
        };
        (1..=3).fold(Chain::new(task), turn).steps()
    },
};
