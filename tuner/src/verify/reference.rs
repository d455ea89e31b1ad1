//! What goes into a transform under test, and what must come out.

use super::array::StridedArray;
use super::axiswise::ItemGains;
use super::crop::Crop;
use super::expressions;
use super::signal::{Cascade, Noise, compensated_dft, roots};
use crate::operands::Given;
use fftune::{Direction, Error, Kind, Problem, Result, Storage};
use fftune_kernels::leaf::HostReal;
use num_complex::Complex64;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use rustfft::FftDirection;

/// The most terms that a dense reference may take to sum.
const DENSE_TERMS: u64 = 1 << 19;
/// The longest axis that is transformed by the definition.
const SUMMED_LENGTH: u64 = 2048;
/// The most points of a dense reference, which overlapping input needs at any size.
const DENSE_POINTS: u64 = 1 << 28;
/// Up to this many, either way, an f16 input holds coarse noise exactly.
const MOST_DOUBLINGS: f64 = 12.0;

/// One factor of a separable array.
pub enum Axis {
    Table(Vec<Complex64>),
    Points(Cascade),
    /// With `junk` added to the imaginary parts that c2r ignores.
    Frequencies {
        cascade: Cascade,
        junk: f64,
    },
}

impl Axis {
    pub fn at(&self, index: u64) -> Complex64 {
        match self {
            Self::Table(table) => table[index as usize],
            Self::Points(cascade) => cascade.point(index),
            Self::Frequencies { cascade, junk } => {
                with_junk(cascade.frequency(index), index, cascade.length, *junk)
            }
        }
    }
}

fn with_junk(frequency: Complex64, index: u64, length: u64, junk: f64) -> Complex64 {
    let is_own_mirror = index == 0 || 2 * index == length;
    frequency + Complex64::new(0.0, if is_own_mirror { junk } else { 0.0 })
}

pub enum Values {
    /// Every element, with the first axis fastest and the batch slowest.
    Dense(Vec<Complex64>),
    /// The product of one factor for each axis, and noise for each item of the batch; of a real
    /// array, its real part.
    /// Random products span all arrays, so a wrong linear map gets them wrong.
    Separable { axes: Vec<Axis>, items: Noise, gains: Option<ItemGains> },
}

pub struct Reference {
    pub input: Values,
    pub output: Values,
    /// The factor on `output`, before the problem's own scale.
    pub gain: f64,
    /// Of the whole output, where the problem keeps only some of it; of a convolution, the most
    /// that its filters could give.
    pub uncropped: Option<Uncropped>,
    /// For each of a dense output, what makes its error comparable to the bound, or 0 if any result
    /// is right. With these, the output has the scale in it already.
    pub weights: Option<Vec<f64>>,
    pub operands: Vec<Given>,
}

#[derive(Clone, Copy)]
pub struct Uncropped {
    pub squared_norm: f64,
    /// Its elements over those that are kept.
    pub growth: f64,
}

impl Uncropped {
    pub fn of(crops: &[Crop], squared_norm: impl FnOnce() -> f64) -> Option<Self> {
        let growth: f64 = crops.iter().map(|it| it.length as f64 / it.extent as f64).product();
        (growth > 1.0).then(|| Self { squared_norm: squared_norm(), growth })
    }
}

pub fn squared_norm(points: &[Complex64]) -> f64 {
    points.iter().map(Complex64::norm_sqr).sum()
}

/// A power of two for the size of the input, which keeps an f16 output within that type's range.
fn amplitude(problem: &Problem) -> f64 {
    let stored: u64 = problem.input_lengths().iter().product();
    let growth = (stored as f64).sqrt() * problem.scale().abs();
    let doublings = (-growth.log2().round()).clamp(-MOST_DOUBLINGS, MOST_DOUBLINGS);
    if problem.output().storage() == Storage::F16 { doublings.exp2() } else { 1.0 }
}

impl Reference {
    pub fn new(problem: &Problem, input: &StridedArray, output: &StridedArray) -> Result<Self> {
        if expressions::is_checked_on_the_host(problem) {
            return expressions::reference(problem, input, output);
        }
        let points = problem.points().saturating_mul(problem.batch());
        let is_plain = Crop::of(problem).iter().flatten().all(Crop::is_plain)
            && [input.encoding.storage, output.encoding.storage] == [Storage::Full; 2];
        let too_many = |what: &str| {
            Err(Error::Unsupported(format!("checking over {DENSE_POINTS} points {what}")))
        };
        let is_fourier = problem.transform().is_fourier();
        let dense = if is_fourier { Self::dense } else { Self::axiswise_dense };
        if points.saturating_mul(problem.lengths().iter().sum()) <= DENSE_TERMS {
            Ok(dense(problem, input, output))
        } else if input.overlaps_itself() {
            match points <= DENSE_POINTS {
                true => Ok(dense(problem, input, output)),
                false => too_many("whose input overlaps itself"),
            }
        } else if is_plain && is_fourier {
            Ok(Self::separable(problem))
        } else if problem.lengths().iter().all(|length| *length <= DENSE_POINTS) {
            Ok(if is_fourier {
                Self::tabulated(problem)
            } else {
                Self::axiswise_separable(problem)
            })
        } else {
            too_many("on an axis, but for a plain Fourier transform")
        }
    }

    /// The factors that take `output` to what is expected, and an error to the units that it is judged in.
    pub fn scale_and_error_unit(&self, problem: &Problem) -> [f64; 2] {
        let scale = if self.weights.is_some() { 1.0 } else { problem.scale() };
        [scale, Some(scale.recip()).filter(|unit| unit.is_finite()).unwrap_or(1.0)]
    }

    pub(super) fn separable(problem: &Problem) -> Self {
        let mut random = StdRng::seed_from_u64(problem.points());
        let is_real = problem.kind() != Kind::C2c;
        let signal = |(axis, &length): (usize, &u64)| {
            let has_junk = problem.kind() == Kind::C2r && axis == 0;
            let junk = if has_junk { 0.25 * (length as f64).sqrt() } else { 0.0 };
            if length > SUMMED_LENGTH {
                let cascade = Cascade::new(length, is_real, &mut random);
                return (Axis::Points(cascade.clone()), Axis::Frequencies { cascade, junk });
            }
            let points: Vec<_> =
                (0..length).map(|_| Noise::new(is_real).at(random.random())).collect();
            let spectrum = compensated_dft(&points, &roots(points.len())).into_iter().zip(0..);
            let spectrum =
                spectrum.map(|(frequency, index)| with_junk(frequency, index, length, junk));
            (Axis::Table(points), Axis::Table(spectrum.collect()))
        };
        let (points, spectra) = problem.lengths().iter().enumerate().map(signal).unzip();
        let [points, spectra] = [points, spectra].map(|axes| Values::Separable {
            axes,
            items: Noise::new(is_real),
            gains: None,
        });
        match problem.direction() {
            Direction::Forward => Self {
                input: points,
                output: spectra,
                gain: 1.0,
                uncropped: None,
                weights: None,
                operands: Vec::new(),
            },
            Direction::Inverse => Self {
                input: spectra,
                output: points,
                gain: problem.points() as f64,
                uncropped: None,
                weights: None,
                operands: Vec::new(),
            },
        }
    }

    /// Separable too, but from a table of stored inputs for each axis, and so for any problem.
    fn tabulated(problem: &Problem) -> Self {
        let (kind, (tables, items)) = (problem.kind(), separable_input(problem));
        let [from, to] = Crop::of(problem);
        let (mut inputs, mut outputs, mut squared) = (Vec::new(), Vec::new(), 1.0);
        for (axis, (&length, stored)) in problem.lengths().iter().zip(tables).enumerate() {
            let mut line = from[axis].pad(&stored, 1);
            if kind == Kind::C2r && axis == 0 {
                // A mirror image adds as much again to the real part of the result.
                line[1..].iter_mut().take((length as usize - 1) / 2).for_each(|it| *it *= 2.0);
                line.resize(length as usize, Complex64::ZERO);
            }
            let line = line.into_iter().map(|point| oriented(problem, point)).collect();
            let whole = line_transform(length)(line).into_iter().take(to[axis].length);
            let whole: Vec<_> = whole.map(|point| oriented(problem, point)).collect();
            squared *= squared_norm(&whole);
            inputs.push(Axis::Table(stored));
            outputs.push(Axis::Table(to[axis].cut(&whole, 1)));
        }
        let uncropped = Uncropped::of(&to, || {
            let in_real_parts = if kind == Kind::C2r { 0.5 } else { 1.0 };
            let of_items: f64 = (0..problem.batch()).map(|item| items.at(item).norm_sqr()).sum();
            squared * of_items * in_real_parts
        });
        let [input, output] =
            [inputs, outputs].map(|axes| Values::Separable { axes, items, gains: None });
        Self { input, output, gain: 1.0, uncropped, weights: None, operands: Vec::new() }
    }

    /// Noise by address, transformed one axis at a time in the order that NumPy takes.
    fn dense(problem: &Problem, input: &StridedArray, output: &StridedArray) -> Self {
        let given = dense_input(problem, input);
        let orient = |point: Complex64| oriented(problem, point);
        let [from, to] = Crop::of(problem);

        let mut data = Crop::pad_all(&from, given.iter().copied().map(orient).collect());
        let mut stride = from[0].length;
        for &length in &problem.lengths()[1..] {
            along_lines(&mut data, stride, length as usize, &line_transform(length));
            stride *= length as usize;
        }
        let (length, transform) =
            (problem.lengths()[0] as usize, line_transform(problem.lengths()[0]));
        let row = |stored: &[Complex64]| {
            let unfolded = (0..length)
                .map(|k| stored.get(k).copied().unwrap_or_else(|| stored[length - k].conj()));
            let kept = transform(unfolded.collect()).into_iter().take(to[0].length);
            kept.map(|point| if output.is_real() { point.re.into() } else { orient(point) })
        };
        let whole: Vec<_> = data.par_chunks(from[0].length).flat_map_iter(row).collect();
        let uncropped = Uncropped::of(&to, || squared_norm(&whole));
        let [input, output] = [given, Crop::cut_all(&to, whole)].map(Values::Dense);
        Self { input, output, gain: 1.0, uncropped, weights: None, operands: Vec::new() }
    }
}

/// Noise by address, so that an input may overlap itself.
pub fn dense_input(problem: &Problem, input: &StridedArray) -> Vec<Complex64> {
    let (noise, size) = (Noise::new(input.is_real()), amplitude(problem));
    let addresses = (0..input.rows()).flat_map(|row| input.addresses(row));
    addresses.map(|address| input.rounded(noise.at(address) * size)).collect()
}

/// A table of stored inputs for each axis, and the noise for the items.
pub fn separable_input(problem: &Problem) -> (Vec<Vec<Complex64>>, Noise) {
    let mut random = StdRng::seed_from_u64(problem.points());
    let (kind, is_half) = (problem.kind(), problem.input().storage() != Storage::Full);
    let mut draw = || match (is_half, kind) {
        (false, _) => Noise::new(kind == Kind::R2c).at(random.random()),
        // Products of these with coarse noise are exact in 16 bits.
        (true, Kind::R2c) => Complex64::I.powu(2 * random.random_range(0..2)),
        (true, _) => Complex64::I.powu(random.random_range(0..4)),
    };
    let table = |(axis, extent): (usize, u64)| {
        let size = if axis == 0 { amplitude(problem) } else { 1.0 };
        (0..extent).map(|_| draw() * size).collect()
    };
    let tables = problem.input_lengths().into_iter().enumerate().map(table).collect();
    (tables, if is_half { Noise::coarse } else { Noise::new }(kind != Kind::C2c))
}

pub type LineMap = Box<dyn Fn(Vec<Complex64>) -> Vec<Complex64> + Sync>;

/// Replaces each line of `length` points that lie `stride` apart in a packed array.
pub fn along_lines(data: &mut [Complex64], stride: usize, length: usize, map: &LineMap) {
    data.par_chunks_mut(stride * length).for_each(|slab| {
        for column in 0..stride {
            let line = map(slab[column..].iter().step_by(stride).copied().collect());
            slab[column..].iter_mut().step_by(stride).zip(line).for_each(|(to, from)| *to = from);
        }
    });
}

/// An inverse transform is a forward one between two of these.
fn oriented(problem: &Problem, point: Complex64) -> Complex64 {
    if problem.direction() == Direction::Inverse { point.conj() } else { point }
}

/// A line that is too long to sum falls back on RustFFT in `f64`.
pub fn line_transform(length: u64) -> LineMap {
    if length * length <= DENSE_TERMS {
        let roots = roots(length as usize);
        return Box::new(move |line| compensated_dft(&line, &roots));
    }
    fast_line_transform(length)
}

pub fn fast_line_transform(length: u64) -> LineMap {
    let transform = f64::plan(length as usize, FftDirection::Forward);
    Box::new(move |mut line| {
        transform.process(&mut line);
        line
    })
}
