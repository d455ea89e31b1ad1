//! One item of the batch, from its input to its terms of the output.

use super::data::{MadeUp, Sort};
use super::inexact::{Arithmetic, Inexact, size};
use crate::operands;
use crate::verify::array::StridedArray;
use crate::verify::axiswise::cosine_map;
use crate::verify::crop::Crop;
use crate::verify::reference::{LineMap, along_lines, fast_line_transform, line_transform};
use fftune::internal::expressions::expressions_of;
use fftune::{Direction, Kind, Problem, Transform};
use fftune_kernels::expression::Step;
use num_complex::Complex64;
use rayon::prelude::*;
use std::f64::consts::SQRT_2;

/// Up to so many terms in all, transforms are summed by their definition.
const SUMMED_TERMS: u64 = 1 << 22;
/// A spectrum with a peak, as that of positive data is, has its errors in a few bins too. This part
/// of the peak's rounding is allowed in every bin, so that those few do not count as wrong outputs.
const PEAK_SHARE: f64 = 1.0 / 32.0;
/// The fewest points that are worth another thread.
const POINTS_A_TASK: usize = 1 << 12;

/// The address of each element of one item, from its first, in packed order.
pub fn addresses(lengths: &[u64], strides: &[u64]) -> Vec<u64> {
    lengths.iter().zip(strides).fold(vec![0], |faster, (length, stride)| {
        (0..*length).flat_map(|at| faster.iter().map(move |it| it + at * stride)).collect()
    })
}

/// The address of an item's first element.
pub fn start(problem: &Problem, mut item: u64, distances: &[u64]) -> u64 {
    let along = |(length, distance): (&u64, &u64)| {
        let coordinate = item % length;
        item /= length;
        coordinate * distance
    };
    problem.loops().iter().zip(distances).map(along).sum()
}

/// An array as the items see it.
struct Walk {
    data: MadeUp,
    addresses: Vec<u64>,
    distances: Vec<u64>,
}

/// An expression, with the operands that it names.
struct Work<'a> {
    steps: Vec<(Step<'a>, bool)>,
    names: &'a [String],
    operands: Vec<Walk>,
}

pub struct Items<'a> {
    problem: &'a Problem,
    arithmetic: Arithmetic,
    /// The relative error that one transform may have.
    bound: f64,
    crops: [Vec<Crop>; 2],
    /// The lengths of what a forward transform gives.
    spectrum: Vec<u64>,
    /// For each axis: the cosine or sine transform, or else the forward Fourier transform.
    lines: Vec<LineMap>,
    input: Walk,
    filters: Option<Walk>,
    /// On the load, in the spectrum and on the store.
    work: [Option<Work<'a>>; 3],
}

impl<'a> Items<'a> {
    pub fn new(problem: &'a Problem, input: &StridedArray, sort: Sort) -> fftune::Result<Self> {
        let (lengths, precision, slots) =
            (problem.lengths(), problem.precision(), operands::slots(problem));
        let mut spectrum = lengths.to_vec();
        if problem.kind() != Kind::C2c {
            spectrum[0] = lengths[0] / 2 + 1;
        }
        let walk = |data, lengths: &[u64], strides: &[u64], distances: &[u64]| Walk {
            data,
            addresses: addresses(lengths, strides),
            distances: distances.into(),
        };
        let made_up = |slot: usize| sort.operand(slot, &slots[slot], precision);
        let operand = |name: &String, lengths: &[u64]| {
            let at =
                problem.operands().iter().position(|it| it.0 == *name).expect("it is declared");
            let slot = at + usize::from(problem.filters().is_some());
            let (strides, distances) = slots[slot].steps().split_at(lengths.len());
            walk(made_up(slot), lengths, strides, distances)
        };
        let arrays = [problem.input_lengths(), spectrum.clone(), problem.output_lengths()];
        let work = [0, 1, 2].map(|place| {
            let expression = expressions_of(problem)[place]?;
            let names = expression.names();
            let operands = names.iter().map(|name| operand(name, &arrays[place])).collect();
            Some(Work { steps: expression.steps().collect(), names, operands })
        });

        let terms = (problem.points() * problem.batch()).saturating_mul(lengths.iter().sum());
        let fourier = if terms <= SUMMED_TERMS { line_transform } else { fast_line_transform };
        let line = |length: &u64| match is_cosine(problem.transform()) {
            true => cosine_map(problem, *length, fourier),
            false => fourier(*length),
        };
        // A convolution's bound is for two transforms.
        let one = if is_cosine(problem.transform()) { Transform::Dct2 } else { Transform::C2c };
        let (layout, data) = (problem.input(), sort.input(input.encoding, input.is_real()));
        Ok(Self {
            problem,
            arithmetic: Arithmetic::of(precision),
            bound: Problem::of_lengths(one, lengths).precision(precision).build()?.error_bound(),
            crops: Crop::of(problem),
            lines: lengths.iter().map(line).collect(),
            input: walk(data, &arrays[0], layout.strides(), layout.distances()),
            filters: (problem.filters())
                .map(|it| walk(made_up(0), it.lengths(), it.strides(), it.item_steps())),
            spectrum,
            work,
        })
    }

    /// In packed order, after the store's expression and before any sum.
    pub fn results(&self, item: u64) -> Vec<Inexact> {
        let (problem, [from, to]) = (self.problem, &self.crops);
        let first = start(problem, item, &self.input.distances);
        let stored = self.input.addresses.par_iter().with_min_len(POINTS_A_TASK);
        let mut data: Vec<_> =
            stored.map(|at| Inexact::exact(self.input.data.at(first + at))).collect();
        self.apply(0, item, &mut data);
        let mut data = Crop::pad_all(from, data);
        if problem.transform().is_convolution() {
            data = self.transformed(data, Direction::Forward);
            self.apply(1, item, &mut data);
            self.filter(item, &mut data);
            data = self.transformed(data, Direction::Inverse);
        } else {
            data = self.transformed(data, problem.direction());
        }
        let (mut data, scale) = (Crop::cut_all(to, data), problem.scale());
        for point in &mut data {
            *point = self.arithmetic.rounded(point.value * scale, point.doubt * scale.abs(), 0.0);
        }
        self.apply(2, item, &mut data);
        data
    }

    fn apply(&self, place: usize, item: u64, data: &mut [Inexact]) {
        let Some(Work { steps, names, operands }) = &self.work[place] else { return };
        let starts =
            Vec::from_iter(operands.iter().map(|it| start(self.problem, item, &it.distances)));
        let points = data.par_iter_mut().enumerate().with_min_len(POINTS_A_TASK);
        points.for_each_init(Vec::new, |scratch, (at, point)| {
            let operand = |name: &str| {
                let which = names.iter().position(|it| it == name).expect("it is among them");
                operands[which].data.at(starts[which] + operands[which].addresses[at])
            };
            *point = self.arithmetic.evaluate(steps, *point, operand, scratch);
        });
    }

    fn filter(&self, item: u64, spectrum: &mut [Inexact]) {
        let (Some(shape), Some(filters)) = (self.problem.filters(), &self.filters) else { return };
        let which = start(self.problem, item, &filters.distances) % shape.count();
        for (point, address) in spectrum.iter_mut().zip(&filters.addresses) {
            let entry = filters.data.at(which * filters.addresses.len() as u64 + address);
            let entry = if shape.correlates() { entry.conj() } else { entry };
            *point = self.arithmetic.product(*point, Inexact::exact(entry));
        }
    }

    /// A transform keeps norms, but for a factor. So it spreads the doubts of its input, and its own
    /// rounding, evenly over its output.
    fn transformed(&self, data: Vec<Inexact>, direction: Direction) -> Vec<Inexact> {
        let norm = |of: fn(&Inexact) -> f64| data.iter().map(of).sum::<f64>().sqrt();
        let (sizes, doubts) = (norm(|it| it.value.norm_sqr()), norm(|it| it.doubt * it.doubt));
        let values = data.into_iter().map(|point| point.value).collect();
        // Real data counts its points twice: as mirror images, or by reflecting them along each axis.
        let (values, doublings) = match (self.problem.transform(), self.problem.kind(), direction) {
            (transform, ..) if is_cosine(transform) => {
                (self.along_axes(values, self.problem.lengths(), 0), self.lines.len() as i32)
            }
            (_, Kind::C2c, Direction::Forward) => (self.along_axes(values, &self.spectrum, 0), 0),
            (_, _, Direction::Forward) => (self.forward_of_reals(values), 0),
            (_, kind, Direction::Inverse) => (self.inverse(values), i32::from(kind != Kind::C2c)),
        };
        let peak = values.iter().map(Complex64::norm_sqr).fold(0.0, f64::max).sqrt();
        let even = SQRT_2.powi(doublings) * (doubts + self.bound * sizes)
            + PEAK_SHARE * self.arithmetic.epsilon * peak;
        // Errors that are alike in all of the input, as those of a constant factor, gather in a peak.
        let relative = (self.bound + doubts / sizes).min(1.0);
        let point = |value: Complex64| {
            self.arithmetic.rounded(value, even.max(relative * size(value)), 0.0)
        };
        values.into_par_iter().with_min_len(POINTS_A_TASK).map(point).collect()
    }

    fn along_axes(
        &self,
        mut data: Vec<Complex64>,
        lengths: &[u64],
        first: usize,
    ) -> Vec<Complex64> {
        for (axis, line) in self.lines.iter().enumerate().skip(first) {
            let stride = lengths[..axis].iter().product::<u64>();
            along_lines(&mut data, stride as usize, lengths[axis] as usize, line);
        }
        data
    }

    fn forward_of_reals(&self, data: Vec<Complex64>) -> Vec<Complex64> {
        let half = |row: &[Complex64]| {
            self.lines[0](row.into()).into_iter().take(self.spectrum[0] as usize)
        };
        let rows = data.par_chunks(self.problem.lengths()[0] as usize).flat_map_iter(half);
        self.along_axes(rows.collect(), &self.spectrum, 1)
    }

    /// The forward transform between two conjugations. Real data has its rows last, as in NumPy.
    fn inverse(&self, data: Vec<Complex64>) -> Vec<Complex64> {
        let conjugates = |data: Vec<Complex64>| data.into_iter().map(|it| it.conj()).collect();
        if self.problem.kind() == Kind::C2c {
            return conjugates(self.along_axes(conjugates(data), &self.spectrum, 0));
        }
        let length = self.problem.lengths()[0] as usize;
        let row = |half: &[Complex64]| {
            let point = |k: usize| half.get(k).copied().unwrap_or_else(|| half[length - k].conj());
            self.lines[0]((0..length).map(point).collect()).into_iter().map(|it| it.re.into())
        };
        let columns = self.along_axes(conjugates(data), &self.spectrum, 1);
        columns.par_chunks(self.spectrum[0] as usize).flat_map_iter(row).collect()
    }
}

fn is_cosine(transform: Transform) -> bool {
    !transform.is_fourier() && !transform.is_convolution()
}
