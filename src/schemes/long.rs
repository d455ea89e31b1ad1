//! A long 1D transform as two shorter ones. The schemes differ in where the data is transposed.

use super::chain::Chain;
use super::{Definition, End, Task, split_of, splits};
use crate::recipe::{Choices, Scheme};

/// Past about this many bits of length, a tile of columns is too narrow to run at copy speed.
const COLUMN_BITS: f64 = 10.0;

/// Splits into equal factors come first, as many factors as keep each near a column's length.
pub(super) fn even_splits(length: u64) -> Vec<Choices> {
    let bits = (length as f64).log2();
    splits(length, |split_bits| {
        let distance = |factors: f64| {
            let too_long = (bits / factors - COLUMN_BITS).max(0.0);
            let needless =
                if factors > 2.0 { (COLUMN_BITS - bits / (factors - 1.0)).max(0.0) } else { 0.0 };
            (split_bits - bits / factors).abs() + too_long + 2.0 * needless
        };
        [2.0, 3.0, 4.0].map(distance).into_iter().fold(f64::INFINITY, f64::min)
    })
}

fn choices(task: &Task) -> Vec<Choices> {
    if task.is_complex(1) { even_splits(task.length(0)) } else { Vec::new() }
}

/// Columns with the large twiddle, stored as `between` says, and then the second transforms.
fn two_steps(task: &Task, choices: &Choices, between: fn(&Task, usize, usize) -> End) -> Vec<Task> {
    let first = task.axes[0];
    let (task, second, twiddle) = task.split(first, split_of(choices));
    Chain::new(&task)
        .transform(&[first], between(&task, first, second).then([twiddle]))
        .only(Scheme::Line)
        .transform(&[second], task.store.clone())
        .steps()
}

pub(super) const COLUMNS_THEN_ROWS: Definition = Definition {
    scheme: Scheme::ColumnsThenRows,
    choices,
    has_pitch: false,
    steps: |task, choices| {
        two_steps(task, choices, |task, first, second| task.temporary_in_kind(&[second, first]))
    },
};

/// The second step works in place, so out of place this needs no work buffer.
pub(super) const COLUMNS_THEN_COLUMNS: Definition = Definition {
    scheme: Scheme::ColumnsThenColumns,
    choices,
    has_pitch: false,
    steps: |task, choices| {
        two_steps(task, choices, |task, first, second| task.like_result(&[first, second]))
    },
};

pub(super) const COLUMNS_ROWS_TRANSPOSE: Definition = Definition {
    scheme: Scheme::ColumnsRowsTranspose,
    choices,
    has_pitch: true,
    steps: |task, choices| {
        let first = task.axes[0];
        let (task, second, twiddle) = task.split(first, split_of(choices));
        let rows = task.temporary(&[second, first], choices.pitch);
        Chain::new(&task)
            .transform(&[first], rows.clone().then([twiddle]))
            .only(Scheme::Line)
            .transform(&[second], rows)
            .transpose(task.store.clone())
            .steps()
    },
};

pub(super) const THREE_TRANSPOSES: Definition = Definition {
    scheme: Scheme::ThreeTransposes,
    choices,
    has_pitch: true,
    steps: |task, choices| {
        let first = task.axes[0];
        let (task, second, twiddle) = task.split(first, split_of(choices));
        let [first_rows, second_rows] =
            [[first, second], [second, first]].map(|order| task.temporary(&order, choices.pitch));
        Chain::new(&task)
            .transpose(first_rows.clone())
            .transform(&[first], first_rows)
            .transpose(second_rows.clone().then([twiddle]))
            .transform(&[second], second_rows)
            .transpose(task.store.clone())
            .steps()
    },
};
