//! Positions that are linear over many points, and decisions that hold for all of them at once.
//!
//! Lowering looks at a *stretch* of points along a line, in every line of a region. Where a
//! comparison does not come out the same for all of them, it asks for a [`Cut`] and starts again.

use crate::backend::cpu::lines::{Region, Slopes};
use fftune_kernels::pass::Axis;
use std::ops::{Add, Mul, Sub};

/// Where to part the points, so that a comparison gets nearer to having one answer.
#[derive(Clone, Copy, Debug)]
pub enum Cut {
    /// After so many points.
    Stretch(i64),
    /// A loop, and the coordinate at which its second part starts.
    Region(usize, i64),
}

pub type Lowered<X> = Result<X, Cut>;

/// `constant + along * (place in the stretch) + slopes . (coordinates of the line)`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Affine {
    pub constant: i64,
    pub along: i64,
    pub slopes: Slopes,
}

impl From<i64> for Affine {
    fn from(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }
}

impl Affine {
    /// The coordinate of a loop.
    pub fn of_loop(region: &Region, at: usize) -> Self {
        if let Some(range) = region.get(at).filter(|range| range.end == range.start + 1) {
            return range.start.into();
        }
        let mut coordinate = Self::default();
        coordinate.slopes[at] = 1;
        coordinate
    }

    pub fn is_same_in_all_lines(&self) -> bool {
        self.slopes == Slopes::default()
    }

    /// Changes each of its numbers.
    pub fn map(self, change: impl Fn(i64) -> i64) -> Self {
        Self {
            constant: change(self.constant),
            along: change(self.along),
            slopes: self.slopes.map(change),
        }
    }

    /// The strides of a dimension of length 1 can be anything, so this wraps.
    fn add_multiple(&mut self, other: &Self, factor: i64) {
        let add = |own: &mut i64, other: i64| *own = own.wrapping_add(other.wrapping_mul(factor));
        add(&mut self.constant, other.constant);
        add(&mut self.along, other.along);
        self.slopes.iter_mut().zip(&other.slopes).for_each(|(own, other)| add(own, *other));
    }

    /// The least and the greatest, at the first point of the stretch and the first outer index.
    pub fn range(&self, region: &Region) -> [i64; 2] {
        region.iter().zip(self.slopes).fold([self.constant; 2], |[low, high], (range, slope)| {
            let (first, last) = (slope * range.start, slope * (range.end - 1));
            [low + first.min(last), high + first.max(last)]
        })
    }

    /// For a stretch of `count` points.
    pub fn is_below(&self, limit: i64, (region, count): (&Region, i64)) -> Lowered<bool> {
        let ([low, high], reach) = (self.range(region), self.along * (count - 1));
        if high + reach.max(0) < limit || low + reach.min(0) >= limit {
            return Ok(low < limit && high + reach.max(0) < limit);
        }
        if reach != 0 {
            return Err(Cut::Stretch(first_change([low, high], self.along, count, limit)));
        }
        let reach = |at: usize| self.slopes[at] * (region[at].end - region[at].start - 1);
        let at = (0..region.len()).max_by_key(|at| reach(*at).abs()).expect("some loop moves it");
        let at_start = [low - reach(at).min(0), high - reach(at).max(0)];
        let count = region[at].end - region[at].start;
        Err(Cut::Region(
            at,
            region[at].start + first_change(at_start, self.slopes[at], count, limit),
        ))
    }
}

/// The first of `count` steps at which either value has crossed the limit, or else the middle one.
fn first_change(values: [i64; 2], step: i64, count: i64, limit: i64) -> i64 {
    let crossing = |value: i64| match step > 0 {
        true => (value < limit).then(|| (limit - value - 1) / step + 1),
        false => (value >= limit).then(|| (value - limit) / -step + 1),
    };
    values.into_iter().filter_map(crossing).filter(|at| *at < count).min().unwrap_or(count / 2)
}

impl<Other: Into<Affine>> Add<Other> for Affine {
    type Output = Self;

    fn add(mut self, other: Other) -> Self {
        self.add_multiple(&other.into(), 1);
        self
    }
}

impl<Other: Into<Affine>> Sub<Other> for Affine {
    type Output = Self;

    fn sub(mut self, other: Other) -> Self {
        self.add_multiple(&other.into(), -1);
        self
    }
}

impl Mul<i64> for Affine {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        self.map(|it| it.wrapping_mul(factor))
    }
}

/// The coordinates of a stretch along each dimension of the pass.
#[derive(Clone)]
pub struct Point(pub Vec<Affine>);

impl Point {
    pub fn position(&self, weights: &[u64]) -> Affine {
        let mut position = Affine::default();
        for (coordinate, weight) in self.0.iter().zip(weights).filter(|it| *it.1 > 0) {
            position.add_multiple(coordinate, *weight as i64);
        }
        position
    }

    pub fn along(&self, axis: &Axis) -> Affine {
        self.position(&axis.position)
    }

    /// Only the finest dimension moves, even beyond its length. That gives the right positions
    /// wherever the axis's dimensions run on from one to the next, as they do on an edge.
    pub fn moved(mut self, axis: &Axis, to: Affine) -> Self {
        let shift = to - self.along(axis);
        self.0[axis.finest_dimension()].add_multiple(&shift, 1);
        self
    }

    /// Without its first so many points.
    pub fn skipping(mut self, count: i64) -> Self {
        self.0.iter_mut().for_each(|it| it.constant += it.along * count);
        self
    }
}
