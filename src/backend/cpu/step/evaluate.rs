//! Takes cells through an expression's routine, a batch at a time.

use super::evaluator::Evaluator;
use super::registers::BATCH_BYTES;
use super::walk::{Walk, in_vectors, legs};
use super::{Cells, Tile};
use crate::backend::cpu::lanes::{Lanes, Many, One, Real, Width};
use fearless_simd::dispatch;
use fftune_kernels::ir::Value;
use std::ops::Range;
use std::sync::Arc;

/// Where the tile has the routine's values for some points.
pub struct Stretch {
    pub count: usize,
    /// One that has no cells is zero.
    pub inputs: Vec<(Value, Option<Cells>)>,
    /// They may take the place of their own point's inputs.
    pub results: Vec<(Value, Cells)>,
}

pub struct Evaluation<T> {
    pub evaluator: Arc<Evaluator<T>>,
    /// The inputs that are the caller's numbers, each with its slot and its part.
    pub numbers: Vec<(Value, usize, usize)>,
    pub stretches: Vec<Stretch>,
}

/// A stretch, and how many of its reals are done, counting every lane.
type Progress = (usize, usize);

impl<T: Real> Evaluation<T> {
    pub(super) fn run(&self, width: Width, tile: &mut Tile<T>) {
        dispatch!(width.level, _ => self.evaluator.prepare(tile.registers));
        for &(value, slot, part) in &self.numbers {
            let number = T::rounded(f64::from_bits(tile.arguments.operands[slot][part]));
            tile.registers[self.evaluator.routine.home(value).register].set_uniform(number);
        }
        let mut progress = (0, 0);
        while progress.0 < self.stretches.len() {
            let (next, count) = self.carry::<false>(width, progress, tile);
            self.evaluator.run(tile.registers, count);
            self.carry::<true>(width, progress, tile);
            progress = next;
        }
    }

    /// Fills the registers of a batch's inputs, or empties those of its results. Gives the start of
    /// the next batch, and the size of this one.
    fn carry<const RESULTS: bool>(
        &self,
        width: Width,
        start: Progress,
        tile: &mut Tile<T>,
    ) -> (Progress, usize) {
        let lines = width.lanes * tile.vectors;
        dispatch!(width.level, simd => match width.lanes {
            1 => self.carry_with::<_, true, RESULTS>(Many(simd), start, lines, tile),
            _ => self.carry_with::<_, false, RESULTS>(Many(simd), start, lines, tile),
        })
    }

    #[inline(always)]
    fn carry_with<L: Lanes<T>, const ALONG: bool, const RESULTS: bool>(
        &self,
        lanes: L,
        (mut at, mut done): Progress,
        lines: usize,
        tile: &mut Tile<T>,
    ) -> (Progress, usize) {
        let (batch, mut filled) = (BATCH_BYTES / size_of::<T>(), 0);
        while let Some(stretch) = self.stretches.get(at).filter(|_| filled < batch) {
            let count = (stretch.count * lines - done).min(batch - filled);
            let inputs = stretch.inputs.iter().filter_map(|it| it.1.as_ref());
            let all = inputs.chain(stretch.results.iter().map(|it| &it.1));
            let (whole, end) = (in_vectors::<T, L, ALONG>(all, count), filled + count);
            let (vectors, rest) = (filled..filled + whole, filled + whole..end);
            self.carry_part::<L, ALONG, RESULTS>(lanes, (stretch, done), vectors, tile);
            if ALONG && !rest.is_empty() {
                self.carry_part::<One, ALONG, RESULTS>(One, (stretch, done + whole), rest, tile);
            }
            (filled, done) = (end, done + count);
            if done == stretch.count * lines {
                (at, done) = (at + 1, 0);
            }
        }
        ((at, done), filled)
    }

    /// Between this `part` of the registers, and what follows the reals of a stretch that are done.
    #[inline(always)]
    fn carry_part<L: Lanes<T>, const ALONG: bool, const RESULTS: bool>(
        &self,
        lanes: L,
        (stretch, done): (&Stretch, usize),
        part: Range<usize>,
        &mut Tile { ref mut reals, ref mut registers, vectors, arguments, .. }: &mut Tile<T>,
    ) {
        let reals = &mut **reals;
        let legs = |cells| legs::<T, L, ALONG>([cells], done..done + part.len(), vectors);
        if RESULTS {
            for (value, cells) in &stretch.results {
                let own =
                    &registers[self.evaluator.routine.home(*value).register].of()[part.clone()];
                let mut own = own.chunks_exact(L::COUNT);
                let gain = lanes.splat(cells.gain.in_launch(arguments));
                for leg in legs(cells) {
                    let mut walk = Walk::<ALONG>::new(lanes, *cells, leg, vectors);
                    for vector in own.by_ref().take(leg.count) {
                        walk.store(lanes, lanes.load(vector) * gain, reals);
                    }
                }
            }
            return;
        }
        for (value, cells) in &stretch.inputs {
            let own =
                &mut registers[self.evaluator.routine.home(*value).register].of_mut()[part.clone()];
            let Some(cells) = cells else {
                own.fill(T::zero());
                continue;
            };
            let mut own = own.chunks_exact_mut(L::COUNT);
            let gain = lanes.splat(cells.gain.in_launch(arguments));
            for leg in legs(cells) {
                let mut walk = Walk::<ALONG>::new(lanes, *cells, leg, vectors);
                for vector in own.by_ref().take(leg.count) {
                    lanes.store(walk.load(lanes, reals) * gain, vector);
                }
            }
        }
    }
}
