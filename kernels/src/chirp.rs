//! The chirp of Bluestein's algorithm, and its spectrum.

use crate::numbers::{divisors, unit_root};
use num_complex::Complex64;
use rayon::prelude::*;
use rustfft::FftPlanner;

/// Below this many entries, a table takes less time than waking other threads is worth.
pub(crate) const PARALLEL_ENTRIES: u64 = 1 << 17;
/// Columns that are read together, so that each cache line is fetched once.
const COLUMNS_A_TASK: usize = 8;

/// `exp(-pi i index^2 / length)`.
pub fn chirp(index: u64, length: u64) -> Complex64 {
    unit_root(u128::from(index) * u128::from(index), 2 * length)
}

/// The transform of the conjugate chirp, wrapped around `padded` points and divided by `padded`.
pub fn chirp_spectrum(length: u64, padded: u64) -> Vec<Complex64> {
    let filter = |index: u64| match index.min(padded - index) {
        distance if distance < length => chirp(distance, length).conj() / padded as f64,
        _ => Complex64::default(),
    };
    if padded >= PARALLEL_ENTRIES {
        return transform_in_parallel(padded, filter);
    }
    let mut values: Vec<_> = (0..padded).map(filter).collect();
    FftPlanner::new().plan_fft_forward(values.len()).process(&mut values);
    values
}

/// As a nearly square matrix: short transforms, twiddles, and short transforms the other way.
fn transform_in_parallel(length: u64, input: impl Fn(u64) -> Complex64 + Sync) -> Vec<Complex64> {
    let rows = divisors(length).into_iter().rfind(|rows| *rows <= length / rows).unwrap_or(1);
    let (rows, columns) = (rows as usize, (length / rows) as usize);
    let mut planner = FftPlanner::new();
    let [along_row, along_column] = [columns, rows].map(|length| planner.plan_fft_forward(length));
    let mut matrix = vec![Complex64::default(); rows * columns];
    matrix.par_chunks_mut(columns).enumerate().for_each(|(row, values)| {
        for (column, value) in values.iter_mut().enumerate() {
            *value = input((row + rows * column) as u64);
        }
        along_row.process(values);
        for (column, value) in values.iter_mut().enumerate() {
            *value *= unit_root((row * column) as u128, length);
        }
    });
    let mut turned = vec![Complex64::default(); rows * columns];
    transpose(&matrix, &mut turned, rows);
    turned.par_chunks_mut(rows).for_each(|values| along_column.process(values));
    transpose(&turned, &mut matrix, columns);
    matrix
}

fn transpose(matrix: &[Complex64], turned: &mut [Complex64], rows: usize) {
    turned.par_chunks_mut(rows * COLUMNS_A_TASK).enumerate().for_each(|(task, turned)| {
        for (row, values) in matrix.chunks(matrix.len() / rows).enumerate() {
            let columns = turned.chunks_mut(rows).zip(&values[task * COLUMNS_A_TASK..]);
            columns.for_each(|(column, value)| column[row] = *value);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parallel_transform_matches_the_plain_one() {
        for length in [1, 31, 360, 2 * 3 * 5 * 7 * 11 * 13] {
            let input = |index| chirp(index, 1009);
            let mut expected: Vec<_> = (0..length).map(input).collect();
            FftPlanner::new().plan_fft_forward(expected.len()).process(&mut expected);
            let errors = transform_in_parallel(length, input).into_iter().zip(expected);
            let error = errors.map(|(a, b)| (a - b).norm_sqr()).sum::<f64>().sqrt() / length as f64;
            assert!(error < 1e-15, "{length}: {error}");
        }
    }
}
