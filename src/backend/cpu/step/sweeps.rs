//! The steps that do a little arithmetic on each of some slots.

use super::walk::{Walk, in_vectors, legs};
use super::{Around, Cells, Tile};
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
    #[inline(always)]
    pub(super) fn run<L: Lanes<T>>(&self, lanes: L, tile: &mut Tile<T>) {
        let pitch = lanes.pitch(tile.vectors);
        let (start, length) = (self.first * pitch, self.count * pitch);
        let (slots, others) = Around::part(tile.reals, start..start + length);
        let sign = lanes.splat(if self.conjugates { -T::one() } else { T::one() });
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
        let Slot { re, im } = lanes.product(lanes.load_slot(slot, 0), factor);
        lanes.store_slot(Slot { re, im: im * sign }, slot, 0);
    }
}

/// The real step of pairs. With `a` a point and `b` the conjugate of its image, it gives
/// `(a + b) + i root (a - b)` to join, and `((a + b) - i root (a - b)) / 2` to split.
pub struct Combination<T> {
    /// The lowest slots of the results, the points, and the images, which run backwards.
    pub firsts: [usize; 3],
    pub count: usize,
    pub roots: Factors<T>,
    pub splits: bool,
}

impl<T: Real> Combination<T> {
    pub(super) fn run(&self, width: Width, tile: &mut Tile<T>) {
        dispatch!(width.level, simd => match width.lanes {
            1 => self.along_a_line(Many(simd), tile),
            _ => self.across_lines(Many(simd), tile),
        })
    }

    #[inline(always)]
    fn across_lines<L: Lanes<T>>(&self, lanes: L, tile: &mut Tile<T>) {
        let pitch = lanes.pitch(tile.vectors);
        let (results, [points, images, roots]) = self.parts(tile.reals, pitch);
        for at in 0..self.count {
            for vector in 0..pitch / L::SLOT {
                let start = |at: usize| at * pitch + vector * L::SLOT;
                let root = match &self.roots {
                    Factors::Table(table) => lanes.splat_point(table[at]),
                    Factors::Slots(_) => lanes.load_slot(roots, start(at)),
                };
                let image = lanes.load_slot(images, start(self.count - 1 - at));
                let result = self.combined(lanes, lanes.load_slot(points, start(at)), image, root);
                lanes.store_slot(result, results, start(at));
            }
        }
    }

    #[inline(always)]
    fn along_a_line<L: Lanes<T>>(&self, lanes: L, tile: &mut Tile<T>) {
        let Some(last) = self.count.checked_sub(L::COUNT) else {
            return self.across_lines(One, tile);
        };
        let (results, [points, images, roots]) = self.parts(tile.reals, 2);
        for vector in 0..self.count.div_ceil(L::COUNT) {
            // The last vector overlaps the one before.
            let at = last.min(vector * L::COUNT);
            let Slot { re, im } = lanes.load_points(images, 2 * (last - at));
            let image = Slot { re: lanes.reversed(re), im: lanes.reversed(im) };
            let (point, root) =
                (lanes.load_points(points, 2 * at), lanes.load_points(roots, 2 * at));
            lanes.store_points(self.combined(lanes, point, image, root), results, 2 * at);
        }
    }

    /// The results, and then the points, the images and the roots.
    #[inline(always)]
    fn parts<'a>(&'a self, reals: &'a mut [T], pitch: usize) -> (&'a mut [T], [&'a [T]; 3]) {
        let ([to, points, images], length) = (self.firsts, self.count * pitch);
        let (results, others) = Around::part(reals, to * pitch..to * pitch + length);
        let roots = match &self.roots {
            Factors::Table(table) => bytemuck::cast_slice(table),
            Factors::Slots(first) => others.get(first * pitch, length),
        };
        (results, [others.get(points * pitch, length), others.get(images * pitch, length), roots])
    }

    #[inline(always)]
    fn combined<L: Lanes<T>>(
        &self,
        lanes: L,
        point: Slot<L::Cell>,
        image: Slot<L::Cell>,
        root: Slot<L::Cell>,
    ) -> Slot<L::Cell> {
        let (a, b) = (point, image.conjugate());
        let turned = lanes.product(a - b, root).times_i();
        match self.splits {
            true => (a + b - turned).times(lanes.splat(T::rounded(0.5))),
            false => a + b + turned,
        }
    }
}
