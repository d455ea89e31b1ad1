//! A long 1D transform as two shorter ones. The schemes differ in where the data is transposed.

use super::chain::Chain;
use super::{Choices, Definition, End, Scheme, Subproblem, split_of, splits};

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

fn choices(subproblem: &Subproblem) -> Vec<Choices> {
    if subproblem.is_complex(1) { even_splits(subproblem.length(0)) } else { Vec::new() }
}

/// Columns with the large twiddle, stored as `between` says, and then the second transforms.
fn two_steps(
    subproblem: &Subproblem,
    choices: &Choices,
    between: fn(&Subproblem, usize, usize) -> End,
) -> Vec<Subproblem> {
    let first = subproblem.axes[0];
    let (subproblem, second, twiddle) = subproblem.split(first, split_of(choices));
    Chain::new(&subproblem)
        .transform(&[first], between(&subproblem, first, second).mapped(twiddle))
        .only(Scheme::Line)
        .transform(&[second], subproblem.store.clone())
        .steps()
}

pub(super) const COLUMNS_THEN_ROWS: Definition = Definition {
    choices,
    has_pitch: false,
    steps: |subproblem, choices| {
        two_steps(subproblem, choices, |subproblem, first, second| {
            subproblem.temporary_in_kind(&[second, first])
        })
    },
};

/// The second step works in place, so out of place this needs no work buffer.
pub(super) const COLUMNS_THEN_COLUMNS: Definition = Definition {
    choices,
    has_pitch: false,
    steps: |subproblem, choices| {
        two_steps(subproblem, choices, |subproblem, first, second| {
            subproblem.like_result(&[first, second])
        })
    },
};

pub(super) const COLUMNS_ROWS_TRANSPOSE: Definition = Definition {
    choices,
    has_pitch: true,
    steps: |subproblem, choices| {
        let first = subproblem.axes[0];
        let (subproblem, second, twiddle) = subproblem.split(first, split_of(choices));
        let rows = subproblem.temporary(&[second, first], choices.pitch);
        Chain::new(&subproblem)
            .transform(&[first], rows.clone().mapped(twiddle))
            .only(Scheme::Line)
            .transform(&[second], rows)
            .transpose(subproblem.store.clone())
            .steps()
    },
};

pub(super) const THREE_TRANSPOSES: Definition = Definition {
    choices,
    has_pitch: true,
    steps: |subproblem, choices| {
        let first = subproblem.axes[0];
        let (subproblem, second, twiddle) = subproblem.split(first, split_of(choices));
        let [first_rows, second_rows] = [[first, second], [second, first]]
            .map(|order| subproblem.temporary(&order, choices.pitch));
        Chain::new(&subproblem)
            .transpose(first_rows.clone())
            .transform(&[first], first_rows)
            .transpose(second_rows.clone().mapped(twiddle))
            .transform(&[second], second_rows)
            .transpose(subproblem.store.clone())
            .steps()
    },
};
