//! Transforms by their definition, with compensated sums. Shares no code with the library.

use fftune::{Direction, Kind, Problem};
use num_complex::Complex64;

/// `exp(-2 pi i numerator / denominator)`, from an angle within an eighth of a turn.
fn root(numerator: usize, denominator: usize) -> Complex64 {
    let quarters = (8 * numerator + denominator) / (2 * denominator);
    let rest = (4 * numerator) as f64 - (quarters * denominator) as f64;
    let near = Complex64::cis(-std::f64::consts::FRAC_PI_2 * (rest / denominator as f64));
    (0..quarters).fold(near, |root, _| Complex64::new(root.im, -root.re))
}

fn compensated_sum(terms: impl Iterator<Item = Complex64>) -> Complex64 {
    let (mut sum, mut lost) = (Complex64::default(), Complex64::default());
    for term in terms {
        let next = sum + term;
        let taken = next - sum;
        lost += (sum - (next - taken)) + (term - taken);
        sum = next;
    }
    sum + lost
}

fn transform_axis(
    data: &[Complex64],
    lengths: &[usize],
    axis: usize,
    inverse: bool,
) -> Vec<Complex64> {
    let (length, stride) = (lengths[axis], lengths[..axis].iter().product::<usize>());
    let roots: Vec<_> = (0..length)
        .map(|j| if inverse { root(j, length).conj() } else { root(j, length) })
        .collect();
    let point = |at: usize| {
        let k = at / stride % length;
        compensated_sum(
            (0..length).map(|j| data[at - k * stride + j * stride] * roots[j * k % length]),
        )
    };
    (0..data.len()).map(point).collect()
}

/// The result for packed input, batch slowest. Real numbers have no imaginary part.
pub fn transform(problem: &Problem, input: &[Complex64]) -> Vec<Complex64> {
    let sizes = |lengths: &[u64]| lengths.iter().map(|length| *length as usize).collect::<Vec<_>>();
    let (lengths, inverse) = (sizes(problem.lengths()), problem.direction() == Direction::Inverse);
    let (full, half) = (lengths[0], lengths[0] / 2 + 1);
    let other_axes = |data, lengths: &[usize]| {
        (1..lengths.len())
            .fold(data, |data: Vec<_>, axis| transform_axis(&data, lengths, axis, inverse))
    };
    let result = match problem.kind() {
        Kind::C2c => other_axes(transform_axis(input, &lengths, 0, inverse), &lengths),
        Kind::R2c => {
            let rows = transform_axis(input, &lengths, 0, false);
            other_axes(
                rows.chunks(full).flat_map(|row| &row[..half]).copied().collect(),
                &sizes(&problem.output_lengths()),
            )
        }
        Kind::C2r => {
            let columns = other_axes(input.to_vec(), &sizes(&problem.input_lengths()));
            let unfold = |row: &[Complex64]| {
                (0..full)
                    .map(|k| if k < half { row[k] } else { row[full - k].conj() })
                    .collect::<Vec<_>>()
            };
            let rows: Vec<_> = columns.chunks(half).flat_map(unfold).collect();
            transform_axis(&rows, &lengths, 0, true).iter().map(|value| value.re.into()).collect()
        }
    };
    result.iter().map(|value| value * problem.scale()).collect()
}
