//! The steps whose work depends on the position of each line.

use super::Tile;
use crate::backend::cpu::lanes::{Lanes, MOST_LANES, Real, Slot};
use crate::backend::cpu::lines::Slopes;
use crate::backend::cpu::roots::Roots;
use std::sync::Arc;

/// Each few powers that are looked up make this many times more by products.
const POWER_RADIX: usize = 8;

/// Clears one cell of a few lines.
pub struct Clearing {
    pub cell: usize,
    pub slopes: Slopes,
    /// What the slopes add up to in those lines.
    pub places: Vec<i64>,
}

impl Clearing {
    #[inline(always)]
    pub(super) fn run<T: Real, L: Lanes<T>>(&self, lanes: L, tile: &mut Tile<T>) {
        let (mut sums, pitch) = (tile.lines.sums(&self.slopes), lanes.pitch(tile.vectors));
        for start in (0..pitch).step_by(L::SLOT) {
            let own = sums.take(L::COUNT, sums.straight_vectors(L::COUNT, 1));
            let cell = &mut tile.reals[lanes.place(self.cell, pitch) + start..][..L::COUNT];
            for place in &self.places {
                for (real, sum) in cell.iter_mut().zip(own) {
                    *real = if sum == *place { T::zero() } else { *real };
                }
            }
        }
    }
}

/// Fills slots with roots of unity that differ from line to line.
pub struct Powers {
    pub first: usize,
    pub count: usize,
    pub roots: Arc<Roots>,
    /// The exponent is their product. Each has its value in the first slot of line 0, its step from
    /// slot to slot, which is zero for one of them, and its slopes.
    pub positions: [(i64, i64, Slopes); 2],
}

impl Powers {
    #[inline(always)]
    pub(super) fn run<T: Real, L: Lanes<T>>(&self, lanes: L, tile: &mut Tile<T>) {
        let [(a, a_step, a_slopes), (b, b_step, b_slopes)] = &self.positions;
        let mut all_sums = [tile.lines.sums(a_slopes), tile.lines.sums(b_slopes)];
        let pitch = lanes.pitch(tile.vectors);
        let slots = &mut tile.reals[self.first * pitch..][..self.count * pitch];
        for start in (0..pitch).step_by(L::SLOT) {
            let sums = [all_sums[0].take(L::COUNT, 0), all_sums[1].take(L::COUNT, 0)];
            let (mut firsts, mut steps) = ([0; MOST_LANES], [0; MOST_LANES]);
            for lane in 0..L::COUNT {
                let (a, b) = (a + sums[0][lane], b + sums[1][lane]);
                firsts[lane] = i128::from(a) * i128::from(b);
                steps[lane] = a * b_step + b * a_step;
            }
            lanes.store_slot(self.look_up(lanes, |lane| firsts[lane]), slots, start);
            let are_alike = steps[..L::COUNT].iter().all(|step| *step == steps[0]);
            let mut known = 1;
            while known < self.count {
                let (earlier, later) = slots.split_at_mut(known * pitch);
                for (digit, group) in (1..POWER_RADIX).zip(later.chunks_mut(known * pitch)) {
                    let distance = (digit * known) as i128;
                    let exponent = |lane: usize| i128::from(steps[lane]) * distance;
                    let factor = match are_alike {
                        true => lanes.splat_point(self.roots.power(exponent(0))),
                        false => self.look_up(lanes, exponent),
                    };
                    for (to, from) in group.chunks_exact_mut(pitch).zip(earlier.chunks_exact(pitch))
                    {
                        let power = lanes.product(lanes.load_slot(from, start), factor);
                        lanes.store_slot(power, to, start);
                    }
                }
                known *= POWER_RADIX;
            }
        }
    }

    #[inline(always)]
    fn look_up<T: Real, L: Lanes<T>>(
        &self,
        lanes: L,
        exponent: impl Fn(usize) -> i128,
    ) -> Slot<L::Cell> {
        let mut slot = [T::zero(); 2 * MOST_LANES];
        for lane in 0..L::COUNT {
            let root = self.roots.power(exponent(lane));
            (slot[lane], slot[L::COUNT + lane]) = (root.re, root.im);
        }
        lanes.load_slot(&slot, 0)
    }
}
