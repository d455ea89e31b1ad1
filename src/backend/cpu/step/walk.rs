//! Goes through evenly spaced cells of a tile, a vector at a time.

use super::Cells;
use crate::backend::cpu::lanes::{Lanes, Real, Slot};
use std::ops::Range;

/// Some vectors that are evenly spaced in the tile.
#[derive(Clone, Copy)]
pub(super) struct Leg {
    /// Of the first one: its cell among those of the walk, and its place among that cell's vectors.
    cell: usize,
    vector: usize,
    pub count: usize,
}

/// The legs that walks through any of these cells take over a range of their reals. A walk that goes
/// `ALONG` a tile with one lane has several cells in a vector. Any other takes each cell's own
/// vectors in turn, and needs cells that are whole slots apart.
#[inline(always)]
pub(super) fn legs<'a, T: Real, L: Lanes<T>, const ALONG: bool>(
    all: impl IntoIterator<Item = &'a Cells>,
    reals: Range<usize>,
    vectors: usize,
) -> impl Iterator<Item = Leg> {
    let is_even = ALONG || vectors == 1 || all.into_iter().all(|cells| cells.step == 2);
    let (first, mut left) = (reals.start / L::COUNT, reals.len() / L::COUNT);
    let (mut cell, mut vector) =
        if ALONG || first == 0 { (reals.start, 0) } else { (first / vectors, first % vectors) };
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let leg = Leg {
                cell,
                vector,
                count: if is_even { left } else { left.min(vectors - vector) },
            };
            (cell, vector, left) = (cell + 1, 0, left - leg.count);
            (leg.count > 0).then_some(leg)
        },
    )
}

/// How many of `count` reals a walk through all of these can take in vectors. The rest, which only a
/// lone line has, go one at a time.
#[inline(always)]
pub(super) fn in_vectors<'a, T: Real, L: Lanes<T>, const ALONG: bool>(
    all: impl IntoIterator<Item = &'a Cells>,
    count: usize,
) -> usize {
    let are_near = !ALONG || all.into_iter().all(|cells| matches!(cells.step, 1 | 2 | -2));
    if are_near { count - count % L::COUNT } else { 0 }
}

/// One leg through some cells. Distances count reals.
#[derive(Clone, Copy)]
pub(super) struct Walk<const ALONG: bool> {
    place: usize,
    /// From a cell to the next along a line, or else from a vector to the next.
    step: isize,
}

impl<const ALONG: bool> Walk<ALONG> {
    #[inline(always)]
    pub fn new<T: Real, L: Lanes<T>>(lanes: L, cells: Cells, leg: Leg, vectors: usize) -> Self {
        let (cell, step) = (cells.at(leg.cell as i64) as usize, cells.step as isize);
        match ALONG {
            true => Self { place: cell, step },
            false => Self {
                place: lanes.place(cell, lanes.pitch(vectors)) + leg.vector * L::SLOT,
                step: L::COUNT as isize * if vectors == 1 { step } else { 2 },
            },
        }
    }

    /// Gives the place that it leaves.
    #[inline(always)]
    fn advance(&mut self, lanes: usize) -> usize {
        let next =
            self.place.wrapping_add_signed(self.step * if ALONG { lanes as isize } else { 1 });
        std::mem::replace(&mut self.place, next)
    }

    /// With a step of 2 it reaches one real past the last cell, into the gap that ends any array.
    #[inline(always)]
    pub fn load<T: Real, L: Lanes<T>>(&mut self, lanes: L, reals: &[T]) -> L::Cell {
        let place = self.advance(L::COUNT);
        match self.step {
            step if !ALONG || L::COUNT == 1 || step == 1 => lanes.load(&reals[place..]),
            2 => lanes.load_points(reals, place).re,
            _ => lanes.reversed(lanes.load_points(reals, place + 2 - L::SLOT).re),
        }
    }

    #[inline(always)]
    pub fn store<T: Real, L: Lanes<T>>(&mut self, lanes: L, cell: L::Cell, reals: &mut [T]) {
        let place = self.advance(L::COUNT);
        let (place, re) = match self.step {
            step if !ALONG || L::COUNT == 1 || step == 1 => {
                return lanes.store(cell, &mut reals[place..]);
            }
            2 => (place, cell),
            _ => (place + 2 - L::SLOT, lanes.reversed(cell)),
        };
        let points = Slot { re, ..lanes.load_points(reals, place) };
        lanes.store_points(points, reals, place)
    }
}
