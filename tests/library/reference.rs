//! Transforms by their definition, with compensated sums. Shares no code with the library.

use fftune::{Direction, Kind, Layout, Problem, Transform};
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

/// The lengths of a side before any padding or cropping.
fn whole_lengths(problem: &Problem, is_hermitian: bool) -> Vec<u64> {
    let mut lengths = problem.lengths().to_vec();
    lengths[0] = if is_hermitian { lengths[0] / 2 + 1 } else { lengths[0] };
    lengths
}

/// For each element of a side in packed order, its place among all the points of that side.
fn points_held(
    problem: &Problem,
    side: &Layout,
    extents: &[u64],
    is_hermitian: bool,
) -> Vec<usize> {
    let lengths = whole_lengths(problem, is_hermitian);
    let (mut points, mut stride) = (vec![0], 1);
    let axes = extents
        .iter()
        .zip(&lengths)
        .chain([(&problem.batch(), &problem.batch())])
        .map(|(a, b)| (*a, *b))
        .collect::<Vec<_>>();
    for (axis, (extent, length)) in axes.into_iter().enumerate() {
        let is_shifted = side.is_shifted() && axis < lengths.len() && !(is_hermitian && axis == 0);
        let point =
            |index: u64| (index + length - if is_shifted { extent / 2 } else { 0 }) % length;
        let moved =
            |index| points.iter().map(move |faster| faster + (point(index) * stride) as usize);
        points = (0..extent).flat_map(moved).collect();
        stride *= length;
    }
    points
}

fn points_kept(problem: &Problem) -> Vec<usize> {
    points_held(
        problem,
        problem.output(),
        &problem.output_lengths(),
        problem.transform() == Transform::R2c,
    )
}

/// The whole input, from the elements that are stored.
pub fn padded(problem: &Problem, stored: &[Complex64]) -> Vec<Complex64> {
    let is_hermitian = problem.kind() == Kind::C2r;
    let points = whole_lengths(problem, is_hermitian).iter().product::<u64>() * problem.batch();
    let mut whole = vec![Complex64::ZERO; points as usize];
    let held = points_held(problem, problem.input(), &problem.input_lengths(), is_hermitian);
    held.into_iter().zip(stored).for_each(|(point, value)| whole[point] = *value);
    whole
}

/// The elements of the whole output that are stored.
pub fn cropped(problem: &Problem, whole: &[Complex64]) -> Vec<Complex64> {
    points_kept(problem).into_iter().map(|point| whole[point]).collect()
}

/// The stored elements of an r2c result that must be exactly real: bin 0, and in 1D the middle one.
pub fn real_bins(problem: &Problem) -> impl Iterator<Item = usize> {
    let points = whole_lengths(problem, true).iter().product::<u64>();
    let is_line = problem.points() == problem.lengths()[0];
    let is_real = move |bin: u64| bin == 0 || (is_line && 2 * bin == problem.points());
    let kept = points_kept(problem).into_iter().enumerate();
    kept.filter(move |(_, point)| is_real(*point as u64 % points)).map(|(element, _)| element)
}

/// The factor of input `j` in output `k` of a cosine or sine transform, from SciPy's manual.
fn cosine_factor(problem: &Problem, n: usize, j: usize, k: usize) -> f64 {
    use Transform::*;
    let transform = problem.transform();
    // The angle, in turns.
    let (numerator, denominator) = match transform {
        Dct1 => (j * k, 2 * (n - 1)),
        Dct2 => ((2 * j + 1) * k, 4 * n),
        Dct3 => (j * (2 * k + 1), 4 * n),
        Dst1 => ((j + 1) * (k + 1), 2 * (n + 1)),
        Dst2 => ((2 * j + 1) * (k + 1), 4 * n),
        Dst3 => ((j + 1) * (2 * k + 1), 4 * n),
        _ => ((2 * j + 1) * (2 * k + 1), 8 * n),
    };
    let root = root(numerator % denominator, denominator);
    let wave = if matches!(transform, Dct1 | Dct2 | Dct3 | Dct4) { root.re } else { -root.im };
    let (input_is_end, output_is_end) = match transform {
        Dct1 => (j == 0 || j == n - 1, k == 0 || k == n - 1),
        Dct2 => (false, k == 0),
        Dct3 => (j == 0, false),
        Dst2 => (false, k == n - 1),
        Dst3 => (j == n - 1, false),
        _ => (false, false),
    };
    let root_two = if problem.is_orthogonalized() { std::f64::consts::SQRT_2 } else { 1.0 };
    wave * if input_is_end { root_two } else { 2.0 } / if output_is_end { root_two } else { 1.0 }
}

fn cosine_transform(problem: &Problem, input: &[Complex64]) -> Vec<Complex64> {
    let (mut data, mut stride) = (input.to_vec(), 1);
    for n in problem.lengths().iter().map(|length| *length as usize) {
        let point = |at: usize| {
            let k = at / stride % n;
            let term = |j| data[at - k * stride + j * stride] * cosine_factor(problem, n, j, k);
            compensated_sum((0..n).map(term))
        };
        data = (0..data.len()).map(point).collect();
        stride *= n;
    }
    data
}

/// The place among the filters' entries of each point of the batch's spectra.
fn filter_entries(problem: &Problem) -> Vec<usize> {
    let filters = problem.filters().unwrap();
    let places = |lengths: &[u64], steps: &[u64]| {
        lengths.iter().zip(steps).fold(vec![0], |faster: Vec<u64>, (length, step)| {
            (0..*length).flat_map(|at| faster.iter().map(move |place| place + at * step)).collect()
        })
    };
    let entries = places(filters.lengths(), filters.strides());
    let starts = places(problem.loops(), filters.item_steps()).into_iter();
    let starts = starts.map(|item| item % filters.count() * entries.len() as u64);
    starts.flat_map(|start| entries.iter().map(move |entry| (start + entry) as usize)).collect()
}

/// Multiplies the batch's spectra by their filters.
pub fn filter(problem: &Problem, filters: &[Complex64], spectra: &mut [Complex64]) {
    let correlates = problem.filters().unwrap().correlates();
    for (point, entry) in spectra.iter_mut().zip(filter_entries(problem)) {
        *point *= if correlates { filters[entry].conj() } else { filters[entry] };
    }
}

/// The whole result for whole, packed input, batch slowest. Real numbers have no imaginary part.
/// A convolution gives `in_spectrum` the lengths of a spectrum, and all the spectra.
pub fn transform(
    problem: &Problem,
    input: &[Complex64],
    in_spectrum: impl FnOnce(&[u64], &mut [Complex64]),
) -> Vec<Complex64> {
    let result = match problem.transform() {
        transform if transform.is_fourier() => fourier_transform(problem, input),
        transform if transform.is_convolution() => {
            let plain = |kind| Problem::builder(kind, problem.lengths()).batch(problem.batch());
            let back = if problem.kind() == Kind::C2c { Kind::C2c } else { Kind::C2r };
            let mut spectra = fourier_transform(&plain(problem.kind()).build().unwrap(), input);
            in_spectrum(&whole_lengths(problem, back == Kind::C2r), &mut spectra);
            fourier_transform(&plain(back).inverse().build().unwrap(), &spectra)
        }
        _ => cosine_transform(problem, input),
    };
    result.iter().map(|value| value * problem.scale()).collect()
}

fn fourier_transform(problem: &Problem, input: &[Complex64]) -> Vec<Complex64> {
    let sizes = |lengths: &[u64]| lengths.iter().map(|length| *length as usize).collect::<Vec<_>>();
    let (lengths, inverse) = (sizes(problem.lengths()), problem.direction() == Direction::Inverse);
    let (full, half) = (lengths[0], lengths[0] / 2 + 1);
    let halved = sizes(&whole_lengths(problem, true));
    let other_axes = |data, lengths: &[usize]| {
        (1..lengths.len())
            .fold(data, |data: Vec<_>, axis| transform_axis(&data, lengths, axis, inverse))
    };
    match problem.kind() {
        Kind::C2c => other_axes(transform_axis(input, &lengths, 0, inverse), &lengths),
        Kind::R2c => {
            let rows = transform_axis(input, &lengths, 0, false);
            other_axes(rows.chunks(full).flat_map(|row| &row[..half]).copied().collect(), &halved)
        }
        Kind::C2r => {
            let columns = other_axes(input.to_vec(), &halved);
            let unfold = |row: &[Complex64]| {
                (0..full)
                    .map(|k| if k < half { row[k] } else { row[full - k].conj() })
                    .collect::<Vec<_>>()
            };
            let rows: Vec<_> = columns.chunks(half).flat_map(unfold).collect();
            transform_axis(&rows, &lengths, 0, true).iter().map(|value| value.re.into()).collect()
        }
    }
}
