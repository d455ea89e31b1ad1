//! The steps that do a little arithmetic on each of some slots.

use super::{Around, Cells, Tile};
use crate::backend::cpu::lanes::{Lanes, Many, One, Real, Slot, Width};
use fearless_simd::dispatch;
use num_complex::Complex;
use std::sync::Arc;

/// Neighbouring cells of one lane are added in groups of this many, which the compiler vectorises.
const GROUP: usize = 16;

/// Clears cells, copies them or adds two lists of them. A term may be the target itself.
pub struct Sum {
    pub to: Cells,
    pub terms: [Option<Cells>; 2],
    pub count: i64,
}

impl Sum {
    #[inline(always)]
    pub(super) fn run<T: Real, L: Lanes<T>>(&self, lanes: L, tile: &mut Tile<T>) {
        match self.terms {
            [None, None] => self.add(lanes, [], tile),
            [Some(only), None] | [None, Some(only)] => self.add(lanes, [only], tile),
            [Some(first), Some(second)] => self.add(lanes, [first, second], tile),
        }
    }

    #[inline(always)]
    fn add<T: Real, L: Lanes<T>, const N: usize>(
        &self,
        lanes: L,
        terms: [Cells; N],
        tile: &mut Tile<T>,
    ) {
        let mut gains = [T::zero(); N];
        for (gain, term) in gains.iter_mut().zip(&terms) {
            *gain = (term.gain * self.to.gain).in_launch(tile.arguments);
        }
        let (to, pitch) = (self.to, lanes.pitch(tile.vectors));
        let (reals, mut done) = (&mut *tile.reals, 0);
        let is_dense = L::COUNT == 1 && to.step == 1 && terms.iter().all(|term| term.step == 1);
        while is_dense && done + GROUP as i64 <= self.count {
            let mut sums = [T::zero(); GROUP];
            for (which, (term, gain)) in terms.iter().zip(gains).enumerate() {
                for (sum, real) in sums.iter_mut().zip(&reals[term.at(done) as usize..][..GROUP]) {
                    *sum = if which == 0 { *real * gain } else { *sum + *real * gain };
                }
            }
            reals[to.at(done) as usize..][..GROUP].copy_from_slice(&sums);
            done += GROUP as i64;
        }
        // Cells that are two apart are evenly spaced in any tile.
        let is_uneven = L::COUNT > 1 && terms.iter().chain([&to]).any(|it| it.step % 2 != 0);
        let phases = 1 + i64::from(is_uneven);
        for first in done..self.count.min(done + phases) {
            let walk = |cells: Cells| Walk {
                start: lanes.place(cells.at(first) as usize, pitch) as isize,
                steps: [(cells.step * phases) as isize * pitch as isize / 2, L::SLOT as isize],
            };
            let (mut to, mut from) = (walk(to), [Walk::default(); N]);
            from.iter_mut().zip(terms).for_each(|(from, term)| *from = walk(term));
            let count = ((self.count - first) as usize).div_ceil(phases as usize);
            let mut counts = [count, pitch / L::SLOT];
            if counts[0] < counts[1] {
                counts.reverse();
                from.iter_mut().chain([&mut to]).for_each(|it| it.steps.reverse());
            }
            for outer in 0..counts[1] {
                for inner in 0..counts[0] {
                    let mut sum = lanes.splat(T::zero());
                    for which in 0..N {
                        let cell = lanes.load(&reals[from[which].at(inner, outer)..]);
                        let term = cell * lanes.splat(gains[which]);
                        sum = if which == 0 { term } else { sum + term };
                    }
                    lanes.store(sum, &mut reals[to.at(inner, outer)..]);
                }
            }
        }
    }
}

/// The reals at which some cells start, in two loops.
#[derive(Clone, Copy, Default)]
struct Walk {
    start: isize,
    steps: [isize; 2],
}

impl Walk {
    #[inline(always)]
    fn at(self, inner: usize, outer: usize) -> usize {
        (self.start + inner as isize * self.steps[0] + outer as isize * self.steps[1]) as usize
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
