//! The steps that do a little arithmetic on each of some slots.

use super::walk::{Walk, in_vectors, legs};
use super::{Around, Cells, Gain, Tile};
use crate::backend::cpu::lanes::{Lanes, Many, One, Real, Slot, Width};
use fearless_simd::dispatch;
use num_complex::Complex;
use std::ops::Range;
use std::sync::Arc;

/// Clears cells, copies them or adds two lists of them. A term may be the target itself.
#[derive(PartialEq)]
pub struct Sum {
    pub to: Cells,
    pub terms: [Option<Cells>; 2],
    pub count: i64,
    /// Whether it takes the product of the terms instead.
    pub multiplies: bool,
}

impl Sum {
    pub(super) fn run<T: Real>(&self, width: Width, tile: &mut Tile<T>) {
        let count = self.count as usize * width.lanes * tile.vectors;
        dispatch!(width.level, simd => match width.lanes {
            1 => self.run_with::<T, _, true>(Many(simd), count, tile),
            _ => self.run_with::<T, _, false>(Many(simd), count, tile),
        })
    }

    #[inline(always)]
    fn run_with<T: Real, L: Lanes<T>, const ALONG: bool>(
        &self,
        lanes: L,
        count: usize,
        tile: &mut Tile<T>,
    ) {
        let whole = in_vectors::<T, L, ALONG>(self.terms.iter().flatten().chain([&self.to]), count);
        self.add_any::<T, L, ALONG>(lanes, 0..whole, tile);
        if ALONG {
            self.add_any::<T, One, ALONG>(One, whole..count, tile);
        }
    }

    #[inline(always)]
    fn add_any<T: Real, L: Lanes<T>, const ALONG: bool>(
        &self,
        lanes: L,
        reals: Range<usize>,
        tile: &mut Tile<T>,
    ) {
        match self.terms {
            _ if reals.is_empty() => {}
            [None, None] => self.add::<T, L, ALONG, 0>(lanes, [], reals, tile),
            [Some(only), None] | [None, Some(only)] => {
                self.add::<T, L, ALONG, 1>(lanes, [only], reals, tile)
            }
            [Some(a), Some(b)] => self.add::<T, L, ALONG, 2>(lanes, [a, b], reals, tile),
        }
    }

    #[inline(always)]
    fn add<T: Real, L: Lanes<T>, const ALONG: bool, const N: usize>(
        &self,
        lanes: L,
        terms: [Cells; N],
        reals: Range<usize>,
        tile: &mut Tile<T>,
    ) {
        let (vectors, own_gain) = (tile.vectors, self.to.gain.in_launch::<f64>(tile.arguments));
        let mut gains = [lanes.splat(T::zero()); N];
        for which in 0..N {
            let own = if self.multiplies && which > 0 { 1.0 } else { own_gain };
            gains[which] =
                lanes.splat(T::rounded(own * terms[which].gain.in_launch::<f64>(tile.arguments)));
        }
        let (cells, multiplies) = (&mut *tile.reals, self.multiplies);
        for leg in legs::<T, L, ALONG>(terms.iter().chain([&self.to]), reals, vectors) {
            let mut to = Walk::<ALONG>::new(lanes, self.to, leg, vectors);
            let mut from = [to; N];
            for which in 0..N {
                from[which] = Walk::new(lanes, terms[which], leg, vectors);
            }
            for _ in 0..leg.count {
                let mut result = lanes.splat(T::zero());
                for which in 0..N {
                    let term = from[which].load(lanes, cells) * gains[which];
                    result = match which {
                        0 => term,
                        _ if multiplies => result * term,
                        _ => result + term,
                    };
                }
                to.store(lanes, result, cells);
            }
        }
    }
}

/// Multiplies neighbouring slots of a lone line by neighbouring reals. A [`Sum`] for each part would
/// take the slots apart, twice over.
pub struct Weighting {
    /// The first cells of the results, of the points, which may be the same, and of the weights.
    pub starts: [usize; 3],
    pub count: usize,
    /// For each part.
    pub gains: [Gain; 2],
}

impl Weighting {
    pub(super) fn run<T: Real>(&self, width: Width, tile: &mut Tile<T>) {
        dispatch!(width.level, simd => {
            let done = self.weigh(Many(simd), 0, tile);
            self.weigh(One, done, tile);
        })
    }

    /// From one point on, while they fill vectors. Gives the first that is left.
    #[inline(always)]
    fn weigh<T: Real, L: Lanes<T>>(&self, lanes: L, mut at: usize, tile: &mut Tile<T>) -> usize {
        let ([to, from, weights], reals) = (self.starts, &mut *tile.reals);
        let [re, im] = self.gains.map(|gain| gain.in_launch(tile.arguments));
        let (re, im) = (lanes.splat(re), lanes.splat(im));
        while at + L::COUNT <= self.count {
            let weights = lanes.load(&reals[weights + at..]);
            let (first, second) = lanes.interleaved(weights * re, weights * im);
            let halves = lanes.load_slot(reals, from + 2 * at);
            let halves = Slot { re: halves.re * first, im: halves.im * second };
            lanes.store_slot(halves, reals, to + 2 * at);
            at += L::COUNT;
        }
        at
    }
}

/// One for each slot of a step.
#[derive(Clone)]
pub enum Factors<T> {
    /// The same for all lanes.
    Table(Arc<Vec<Complex<T>>>),
    /// From this slot on.
    Slots(usize),
}

/// Multiplies neighbouring slots where they lie.
pub struct Product<T> {
    pub first: usize,
    pub count: usize,
    pub factors: Factors<T>,
    pub conjugates: bool,
}

impl<T: Real> Product<T> {
    pub(super) fn run(&self, width: Width, tile: &mut Tile<T>) {
        dispatch!(width.level, simd => match width.lanes {
            1 => self.along_a_line(Many(simd), tile),
            _ => self.across_lines(Many(simd), tile),
        })
    }

    #[inline(always)]
    fn along_a_line<L: Lanes<T>>(&self, lanes: L, tile: &mut Tile<T>) {
        let (start, length) = (2 * self.first, 2 * self.count);
        let (points, others) = Around::part(tile.reals, start..start + length);
        let factors: &[T] = match &self.factors {
            Factors::Table(table) => bytemuck::cast_slice(&table[..self.count]),
            Factors::Slots(first) => others.get(2 * first, length),
        };
        let (points, last_points) = points.split_at_mut(length - length % L::SLOT);
        let (factors, last_factors) = factors.split_at(points.len());
        self.multiply_points(lanes, points, factors);
        self.multiply_points(One, last_points, last_factors);
    }

    #[inline(always)]
    fn multiply_points<L: Lanes<T>>(&self, lanes: L, points: &mut [T], factors: &[T]) {
        let sign = self.sign(lanes);
        for (points, factors) in points.chunks_exact_mut(L::SLOT).zip(factors.chunks_exact(L::SLOT))
        {
            let (point, factor) = (lanes.load_shuffled(points, 0), lanes.load_shuffled(factors, 0));
            lanes.store_shuffled(Self::product(lanes, point, factor, sign), points, 0);
        }
    }

    #[inline(always)]
    fn sign<L: Lanes<T>>(&self, lanes: L) -> L::Cell {
        lanes.splat(if self.conjugates { -T::one() } else { T::one() })
    }

    #[inline(always)]
    fn across_lines<L: Lanes<T>>(&self, lanes: L, tile: &mut Tile<T>) {
        let pitch = lanes.pitch(tile.vectors);
        let (start, length) = (self.first * pitch, self.count * pitch);
        let (slots, others) = Around::part(tile.reals, start..start + length);
        let sign = self.sign(lanes);
        match &self.factors {
            Factors::Table(table) => {
                for (slots, factor) in slots.chunks_exact_mut(pitch).zip(table.iter()) {
                    for slot in slots.chunks_exact_mut(L::SLOT) {
                        Self::multiply(lanes, slot, lanes.splat_point(*factor), sign);
                    }
                }
            }
            Factors::Slots(first) => {
                let factors = others.get(first * pitch, length).chunks_exact(L::SLOT);
                for (slot, factor) in slots.chunks_exact_mut(L::SLOT).zip(factors) {
                    Self::multiply(lanes, slot, lanes.load_slot(factor, 0), sign);
                }
            }
        }
    }

    #[inline(always)]
    fn multiply<L: Lanes<T>>(lanes: L, slot: &mut [T], factor: Slot<L::Cell>, sign: L::Cell) {
        lanes.store_slot(Self::product(lanes, lanes.load_slot(slot, 0), factor, sign), slot, 0);
    }

    #[inline(always)]
    fn product<L: Lanes<T>>(
        lanes: L,
        point: Slot<L::Cell>,
        factor: Slot<L::Cell>,
        sign: L::Cell,
    ) -> Slot<L::Cell> {
        let Slot { re, im } = lanes.product(point, factor);
        Slot { re, im: im * sign }
    }
}
