//! References for convolutions and for cosine and sine transforms, which work on one axis at a time.
//!
//! A convolution does so because its filters are chosen as a product of one random factor for each
//! axis and one for each filter. Such products span all filters.

use super::array::StridedArray;
use super::crop::Crop;
use super::reference::{
    Axis, LineMap, Reference, Uncropped, Values, along_lines, dense_input, line_transform,
    separable_input, squared_norm,
};
use super::signal::Noise;
use crate::operands::Given;
use fftune::{Filters, Kind, Precision, Problem, Storage, Transform};
use fftune_kernels::numbers::unit_root;
use num_complex::Complex64;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use std::f64::consts::SQRT_2;

/// What each item of the batch is multiplied by, because of the filter that it takes.
#[derive(Clone)]
pub struct ItemGains {
    pub of_filters: Vec<Complex64>,
    /// As [`Filters::item_steps`].
    pub item_steps: Vec<u64>,
}

impl ItemGains {
    /// For the item with these coordinates along the loops.
    pub fn at(&self, coordinates: impl Iterator<Item = u64>) -> Complex64 {
        let item: u64 = coordinates.zip(&self.item_steps).map(|(at, step)| at * step).sum();
        self.of_filters[item as usize % self.of_filters.len()]
    }
}

/// The filters under test.
struct SeparableFilters<'a> {
    shape: &'a Filters,
    factors: Vec<Vec<Complex64>>,
    gains: Vec<Complex64>,
}

impl<'a> SeparableFilters<'a> {
    fn of(problem: &'a Problem) -> Option<Self> {
        let (shape, mut random) = (problem.filters()?, StdRng::seed_from_u64(!problem.points()));
        let noise = Noise::new(shape.is_real());
        let mut draw = |count: u64| Vec::from_iter((0..count).map(|_| noise.at(random.random())));
        let factors = shape.lengths().iter().map(|length| draw(*length)).collect();
        // Small filters keep an f16 output within that type's range.
        let is_narrow = problem.output().storage() == Storage::F16;
        let size = if is_narrow { (problem.points() as f64).sqrt().recip() } else { 1.0 };
        Some(Self {
            shape,
            factors,
            gains: draw(shape.count()).iter().map(|it| it * size).collect(),
        })
    }

    /// As the plan takes them.
    fn given(&self, precision: Precision) -> Given {
        let (entries, real_bytes) =
            (self.shape.elements() / self.shape.count(), precision.real_bytes());
        let entry_bytes = real_bytes << u8::from(!self.shape.is_real());
        let mut bytes = vec![0; self.shape.bytes(precision) as usize];
        bytes.par_chunks_mut(entry_bytes as usize).enumerate().for_each(|(at, bytes)| {
            let (filter, index) = (at / entries as usize, at % entries as usize);
            let factors = self.factors.iter().zip(self.shape.strides());
            let entry = factors.fold(self.gains[filter], |product, (factor, stride)| {
                product * factor[index.checked_div(*stride as usize).unwrap_or(0) % factor.len()]
            });
            for (bytes, part) in bytes.chunks_mut(real_bytes as usize).zip([entry.re, entry.im]) {
                match precision {
                    Precision::F32 => bytes.copy_from_slice(&(part as f32).to_ne_bytes()),
                    Precision::F64 => bytes.copy_from_slice(&part.to_ne_bytes()),
                }
            }
        });
        Given::Array(bytes)
    }

    fn as_used(&self, entries: &[Complex64]) -> Vec<Complex64> {
        entries.iter().map(|it| if self.shape.correlates() { it.conj() } else { *it }).collect()
    }

    fn item_gains(&self) -> ItemGains {
        ItemGains {
            of_filters: self.as_used(&self.gains),
            item_steps: self.shape.item_steps().into(),
        }
    }

    /// The convolution along one axis. Of real data, only the real part of the final result counts.
    fn line_map(&self, problem: &Problem, axis: usize) -> LineMap {
        let (length, mut factor) = (problem.lengths()[axis], self.as_used(&self.factors[axis]));
        if problem.kind() != Kind::C2c && axis == 0 {
            // A mirror image adds as much again to that real part.
            factor[1..].iter_mut().take((length as usize - 1) / 2).for_each(|it| *it *= 2.0);
            factor.resize(length as usize, Complex64::ZERO);
        }
        let forward = line_transform(length);
        Box::new(move |line| {
            let product = forward(line).into_iter().zip(&factor).map(|(a, b)| (a * b).conj());
            forward(product.collect()).iter().map(Complex64::conj).collect()
        })
    }

    /// What the error is judged against, for an input of this squared norm.
    fn yardstick(&self, problem: &Problem, input_norm: f64) -> Uncropped {
        let largest =
            |entries: &Vec<Complex64>| entries.iter().map(Complex64::norm_sqr).fold(0.0, f64::max);
        let gain: f64 = self.factors.iter().chain([&self.gains]).map(largest).product();
        let (points, kept) =
            (problem.points() as f64, problem.output_lengths().iter().product::<u64>());
        Uncropped {
            squared_norm: input_norm * gain * points * points,
            growth: points / kept as f64,
        }
    }
}

/// Each type sums `x[j] exp(-2 pi i (j + a / 2) (k + b / 2) / period)`, and keeps a part of that.
/// So it is a padded Fourier transform between two twiddles, which is not how the library does it.
pub fn cosine_map(problem: &Problem, n: u64, fourier: fn(u64) -> LineMap) -> LineMap {
    use Transform::*;
    let transform = problem.transform();
    let (a, b, period, halved_inputs, shrunk_outputs) = match transform {
        Dct1 => (0, 0, 2 * (n - 1), vec![0, n - 1], vec![0, n - 1]),
        Dct2 => (1, 0, 2 * n, vec![], vec![0]),
        Dct3 => (0, 1, 2 * n, vec![0], vec![]),
        Dst1 => (2, 2, 2 * (n + 1), vec![], vec![]),
        Dst2 => (1, 2, 2 * n, vec![], vec![n - 1]),
        Dst3 => (2, 1, 2 * n, vec![n - 1], vec![]),
        _ => (1, 1, 2 * n, vec![], vec![]),
    };
    let is_cosine = matches!(transform, Dct1 | Dct2 | Dct3 | Dct4);
    let end_weight = if problem.is_orthogonalized() { SQRT_2 } else { 1.0 };
    let (forward, root) =
        (fourier(period), move |quarters: u64| unit_root(quarters.into(), 4 * period));
    Box::new(move |line| {
        let weighted = |(j, x): (u64, Complex64)| {
            x * root(2 * j * b) * if halved_inputs.contains(&j) { end_weight } else { 2.0 }
        };
        let mut padded: Vec<_> = (0..).zip(line).map(weighted).collect();
        padded.resize(period as usize, Complex64::ZERO);
        let result = |(k, sum): (u64, Complex64)| {
            let sum = sum * root(a * (2 * k + b));
            let part = if is_cosine { sum.re } else { -sum.im };
            Complex64::from(if shrunk_outputs.contains(&k) { part / end_weight } else { part })
        };
        (0..n).zip(forward(padded)).map(result).collect()
    })
}

fn line_map(problem: &Problem, filters: Option<&SeparableFilters>, axis: usize) -> LineMap {
    match filters {
        Some(filters) => filters.line_map(problem, axis),
        None => cosine_map(problem, problem.lengths()[axis], line_transform),
    }
}

impl Reference {
    pub(super) fn axiswise_separable(problem: &Problem) -> Self {
        let (filters, [from, to]) = (SeparableFilters::of(problem), Crop::of(problem));
        let (tables, items) = separable_input(problem);
        let whole = |(axis, stored): (usize, &Vec<_>)| {
            line_map(problem, filters.as_ref(), axis)(from[axis].pad(stored, 1))
        };
        let results: Vec<_> = tables.iter().enumerate().map(whole).collect();
        let norm = |tables: &[Vec<Complex64>]| {
            let of_items: f64 = (0..problem.batch()).map(|item| items.at(item).norm_sqr()).sum();
            of_items * tables.iter().map(|table| squared_norm(table)).product::<f64>()
        };
        let kept = results.iter().zip(&to).map(|(whole, crop)| Axis::Table(crop.cut(whole, 1)));
        let gains = filters.as_ref().map(SeparableFilters::item_gains);
        Self {
            output: Values::Separable { axes: kept.collect(), items, gains },
            uncropped: match &filters {
                Some(filters) => Some(filters.yardstick(problem, norm(&tables))),
                None => Uncropped::of(&to, || norm(&results)),
            },
            input: Values::Separable {
                axes: tables.into_iter().map(Axis::Table).collect(),
                items,
                gains: None,
            },
            gain: 1.0,
            weights: None,
            operands: Vec::from_iter(filters.map(|filters| filters.given(problem.precision()))),
        }
    }

    pub(super) fn axiswise_dense(
        problem: &Problem,
        input: &StridedArray,
        output: &StridedArray,
    ) -> Self {
        let (filters, [from, to]) = (SeparableFilters::of(problem), Crop::of(problem));
        let given = dense_input(problem, input);
        let (mut data, mut inner) = (Crop::pad_all(&from, given.clone()), 1);
        for (axis, crop) in from.iter().enumerate() {
            along_lines(&mut data, inner, crop.length, &line_map(problem, filters.as_ref(), axis));
            inner *= crop.length;
        }
        let uncropped = match &filters {
            Some(filters) => Some(filters.yardstick(problem, squared_norm(&given))),
            None => Uncropped::of(&to, || squared_norm(&data)),
        };
        let mut expected = Crop::cut_all(&to, data);
        if let Some(gains) = filters.as_ref().map(SeparableFilters::item_gains) {
            for (row, points) in (0..).zip(expected.chunks_mut(output.lengths[0] as usize)) {
                let gain = gains.at(output.loop_coordinates(row));
                for point in points {
                    *point =
                        if output.is_real() { (*point * gain).re.into() } else { *point * gain };
                }
            }
        }
        let operands = Vec::from_iter(filters.map(|filters| filters.given(problem.precision())));
        Self {
            input: Values::Dense(given),
            output: Values::Dense(expected),
            gain: 1.0,
            uncropped,
            weights: None,
            operands,
        }
    }
}
