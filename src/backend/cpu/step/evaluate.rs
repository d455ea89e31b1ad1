//! Takes cells through an expression's routine, a batch at a time.

use super::Tile;
use super::routine::{BATCH, Evaluator};
use crate::backend::cpu::lanes::{Real, Width};
use fearless_simd::dispatch;
use fftune_kernels::ir::Value;
use std::sync::Arc;

pub enum Input {
    /// Neighbouring cells, from this one on, which starts a slot.
    Cells(usize),
    /// A part of one of the caller's numbers.
    Number { slot: usize, part: usize },
}

pub struct Evaluation<T> {
    pub evaluator: Arc<Evaluator<T>>,
    pub inputs: Vec<(Value, Input)>,
    /// Each with its first cell, which may be that of an input.
    pub results: Vec<(Value, usize)>,
    pub count: usize,
}

impl<T: Real> Evaluation<T> {
    pub(super) fn run(&self, width: Width, tile: &mut Tile<T>) {
        dispatch!(width.level, _ => self.run_inline(width.lanes * tile.vectors, tile))
    }

    #[inline(always)]
    fn run_inline(&self, lanes: usize, Tile { reals, registers, arguments, .. }: &mut Tile<T>) {
        self.evaluator.prepare(registers);
        for (value, input) in &self.inputs {
            if let Input::Number { slot, part } = *input {
                let number = T::rounded(f64::from_bits(arguments.operands[slot][part]));
                registers[value.0 as usize].of_mut().fill(number);
            }
        }
        // Only whole slots are in one piece.
        let length = self.count.next_multiple_of(2) * lanes;
        for first in (0..length).step_by(BATCH) {
            let count = BATCH.min(length - first);
            for (value, input) in &self.inputs {
                if let Input::Cells(start) = input {
                    let register = registers[value.0 as usize].of_mut();
                    copy(&reals[start * lanes + first..], register, count);
                }
            }
            self.evaluator.run(registers);
            for (value, start) in &self.results {
                copy(registers[value.0 as usize].of(), &mut reals[start * lanes + first..], count);
            }
        }
    }
}

/// A whole batch has a constant size, and so takes no call.
#[inline(always)]
fn copy<T: Copy>(from: &[T], to: &mut [T], count: usize) {
    match count {
        BATCH => to[..BATCH].copy_from_slice(&from[..BATCH]),
        _ => to[..count].copy_from_slice(&from[..count]),
    }
}
