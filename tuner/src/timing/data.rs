//! The random data that plans are timed on.

use crate::encoding::Encoding;
use crate::operands::{self, Given};
use fftune::{Placement, Precision, Problem, Storage};
use rand::prelude::*;
use std::ops::Range;

/// Reals in the random pattern that fills the buffers. The prime keeps its period off the lengths.
const PATTERN_REALS: usize = 4 * 65_539;

/// In place, data grows with each run. It starts this small, which is still far from subnormal, and
/// has this many powers of ten to grow in before it must be filled anew. For f32, and for f64.
const START_AND_DECADES: [(f64, f64); 2] = [(1e-10, 42.0), (1e-100, 380.0)];
/// The same with expressions, whose sines take a slow path for large arguments.
const START_AND_DECADES_OF_EXPRESSIONS: (f64, f64) = (1e-10, 12.0);

const SIGNED: Range<f64> = -1.0..1.0;
/// Operands may be divisors, or the arguments of roots and logarithms.
const OPERANDS: Range<f64> = 0.5..1.0;
/// Integers are this much larger, so that most of their bits vary.
const INTEGER_SIZE: f64 = 100.0;

pub struct Data {
    /// The patterns that fill the input, and the other buffers.
    pub input: Vec<u8>,
    pub others: Vec<u8>,
    pub operands: Vec<Given>,
    /// How often a transform can be applied to its own result before that is too large.
    pub safe_runs: u32,
}

impl Data {
    pub fn new(problem: &Problem, seed: u64) -> Self {
        let (precision, points) = (problem.precision(), problem.points() as f64);
        let keeps_input =
            problem.placement() == Placement::OutOfPlace && !problem.overwrite_input();
        let (start, decades) = match problem.has_expressions() {
            false => START_AND_DECADES[usize::from(precision == Precision::F64)],
            // The results are then of about 1, which any expression takes in its stride.
            true if keeps_input => (points.sqrt().recip(), START_AND_DECADES[0].1 - 10.0),
            true => START_AND_DECADES_OF_EXPRESSIONS,
        };
        let mut random = StdRng::seed_from_u64(seed);
        let mut pattern = |storage: Storage, range: Range<f64>, size: f64| {
            let size = match storage {
                Storage::Full => size,
                _ if storage.is_integer() => INTEGER_SIZE,
                // f16 has no room to start small.
                _ => 1.0,
            };
            let reals = (0..PATTERN_REALS).map(|_| size * random.random_range(range.clone()));
            Encoding { precision, storage }.encode(reals)
        };
        let given = |(slot, operand): (usize, fftune::Operand)| {
            let entries = match slot == 0 && problem.filters().is_some() {
                _ if operand.is_number() => return Given::Number(OPERANDS.start.into()),
                true => pattern(Storage::Full, SIGNED, points.sqrt().recip()),
                false => pattern(operand.stored_as(), OPERANDS, 1.0),
            };
            let bytes = operand.bytes(precision) as usize;
            let mut repeated = entries.repeat(bytes.div_ceil(entries.len()));
            repeated.truncate(bytes);
            Given::Array(repeated)
        };
        let operands = operands::slots(problem).into_iter().enumerate().map(given).collect();
        let storage = problem.input().storage();
        let input = pattern(storage, SIGNED, start);
        // As floating-point numbers, the bits of integers may be anything.
        let others = storage.is_integer().then(|| pattern(Storage::Full, SIGNED, 1.0));
        Self {
            others: others.unwrap_or_else(|| input.clone()),
            input,
            operands,
            safe_runs: ((decades / decades_a_run(problem)) as u32).max(1),
        }
    }
}

/// A transform multiplies random data by about the square root of its points, and so does a
/// convolution with our filters. A cosine transform can double it along each axis besides.
fn decades_a_run(problem: &Problem) -> f64 {
    let points = problem.points() as f64;
    let doublings = if problem.transform().is_fourier() { 0 } else { problem.lengths().len() };
    let of_spectrum = if problem.spectrum().is_some() { points.sqrt() } else { 1.0 };
    ((2.0 * points).sqrt() * 2f64.powi(doublings as i32) * of_spectrum).log10()
}
