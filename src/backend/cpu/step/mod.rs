//! What the host does to a tile. Each step is a loop over many points, with nothing left to decide.

mod access;
mod combination;
mod evaluate;
mod evaluator;
mod fusion;
mod groups;
mod positions;
mod registers;
mod routine;
mod strips;
mod sweeps;
mod transfer;
mod transform;
mod walk;

pub(super) use combination::Combination;
pub(super) use evaluate::{Evaluation, Stretch};
pub(super) use evaluator::Evaluator;
pub(super) use positions::{Clearing, Powers};
pub(super) use registers::Register;
pub(super) use routine::{FlatRoutine, parts};
pub(super) use sweeps::{Factors, Product, Sum, Weighting};
pub(super) use transfer::{Cycle, Home, Source, Strip, Transfer};
pub(super) use transform::{Leaf, Transform};

use super::lanes::{Real, Width, with_lanes};
use super::lines::Lines;
use crate::backend::PassArguments;
use std::ops::{Mul, Range};

/// A real factor, which a launch settles.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Gain {
    /// In a forward launch, and in an inverse one.
    pub by_direction: [f64; 2],
    /// How often the launch's scale applies.
    pub scalings: i32,
}

impl Gain {
    pub const ONE: Self = Self::of(1.0);

    pub const fn of(factor: f64) -> Self {
        Self { by_direction: [factor; 2], scalings: 0 }
    }

    #[inline(always)]
    pub fn in_launch<T: Real>(self, arguments: &PassArguments) -> T {
        let [forward, inverse] = self.by_direction;
        let factor = if arguments.inverse { inverse } else { forward };
        T::rounded(match self.scalings {
            0 => factor,
            1 => factor * arguments.scale,
            several => factor * arguments.scale.powi(several),
        })
    }
}

impl Mul for Gain {
    type Output = Self;

    #[expect(clippy::suspicious_arithmetic_impl, reason = "the scalings are an exponent")]
    fn mul(self, other: Self) -> Self {
        let by_direction = [0, 1].map(|at| self.by_direction[at] * other.by_direction[at]);
        Self { by_direction, scalings: self.scalings + other.scalings }
    }
}

/// Evenly spaced cells of a tile. The gain applies to whatever is taken from them, or put there.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Cells {
    pub start: i64,
    pub step: i64,
    pub gain: Gain,
}

impl Cells {
    #[inline(always)]
    pub fn at(self, index: i64) -> i64 {
        self.start + index * self.step
    }

    pub fn times(self, gain: Gain) -> Self {
        Self { gain: self.gain * gain, ..self }
    }
}

pub(super) enum Step<T> {
    Transfer(Transfer<T>),
    Sum(Sum),
    Weighting(Weighting),
    Product(Product<T>),
    Combination(Combination<T>),
    Powers(Powers),
    Clearing(Clearing),
    Evaluation(Evaluation<T>),
    Transform(Transform<T>),
}

/// A tile, with what its steps need to know.
pub(super) struct Tile<'a, T> {
    pub reals: &'a mut [T],
    /// With one lane there is only one.
    pub vectors: usize,
    /// Whether the pass has more data than a core's caches hold.
    pub is_distant: bool,
    pub registers: &'a mut Vec<Register>,
    pub lines: Lines<'a>,
    pub arguments: &'a PassArguments,
}

impl<T: Real> Step<T> {
    /// # Safety
    /// The elements of the tile's lines must be live, and those that it writes used by nothing else.
    pub unsafe fn run(&self, width: Width, tile: &mut Tile<T>) {
        match self {
            // SAFETY: the caller vouches for the elements.
            Self::Transfer(transfer) => unsafe { transfer.run(width, tile) },
            Self::Sum(sum) => sum.run(width, tile),
            Self::Weighting(weighting) => weighting.run(width, tile),
            Self::Product(product) => product.run(width, tile),
            Self::Combination(combination) => combination.run(width, tile),
            Self::Powers(powers) => with_lanes!(width, lanes => powers.run(lanes, tile)),
            Self::Clearing(clearing) => with_lanes!(width, lanes => clearing.run(lanes, tile)),
            Self::Evaluation(evaluation) => evaluation.run(width, tile),
            Self::Transform(transform) => transform.run(width, tile),
        }
    }
}

/// What lies before and after the part of a slice that is being written.
struct Around<'a, E> {
    before: &'a [E],
    after: &'a [E],
    end: usize,
}

impl<'a, E> Around<'a, E> {
    #[inline(always)]
    fn part(whole: &'a mut [E], range: Range<usize>) -> (&'a mut [E], Self) {
        let (before, rest) = whole.split_at_mut(range.start);
        let (part, after) = rest.split_at_mut(range.len());
        (part, Self { before, after, end: range.end })
    }

    /// By its place in the whole slice.
    #[inline(always)]
    fn get(&self, start: usize, length: usize) -> &'a [E] {
        match start.checked_sub(self.end) {
            Some(start) => &self.after[start..start + length],
            None => &self.before[start..start + length],
        }
    }
}
