//! Which sectors and cache lines the threads of a wavefront touch with one access.

use super::phases::{Phase, PhaseFacts};
use super::traffic::{SECTOR_BYTES, Traffic};
use crate::pass::{Precision, Side};

/// What the first-level cache looks up at a time.
pub const LINE_BYTES: u64 = 128;
/// Threads whose accesses are merged. AMD's wider wavefronts merge theirs in parts.
const MERGED_THREADS: u64 = 32;

/// How one side of a tile is spread over memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Touches {
    /// The sectors that one access touches, over the fewest that could hold its bytes.
    pub sectors: f64,
    /// Likewise the cache lines.
    pub lines: f64,
    /// The neighbouring bytes that the tile as a whole covers.
    pub tile_run_bytes: u64,
    /// Whether those start or end within a sector, which the tile then shares with another.
    pub shares_sectors: bool,
}

/// The largest power of two that divides a number.
fn alignment(bytes: u64) -> u64 {
    1 << bytes.trailing_zeros().min(LINE_BYTES.ilog2())
}

impl Traffic {
    /// For the phase that moves this side's points, in a tile of `tile_points` that has so many
    /// `columns` side by side.
    pub fn touches(
        &self,
        (side, phase): (Side, &PhaseFacts),
        precision: Precision,
        columns: u64,
        tile_points: u64,
    ) -> Touches {
        let point_bytes = self.point_bytes(precision);
        let tile_run = self.run.min(if self.columns { columns.max(1) } else { tile_points });
        let phase_run = if side == Side::Load { phase.load_run } else { phase.store_run };
        // Along a row, the threads skip what the butterfly's other points take, and then go on.
        let is_real_step = matches!(phase.phase, Phase::MirrorButterflies(_) | Phase::SplitPairs);
        // The two rows of a pair take an access each, which skips the other's.
        let phase_run = if self.spaced { phase_run.min(phase.row_butterflies) } else { phase_run };
        let step_points = phase.radix << u8::from(is_real_step || self.spaced);
        let skips = !self.columns && step_points > 1 && phase_run < tile_run;
        let run_bytes = point_bytes * if skips { phase_run } else { tile_run };
        let period_bytes = skips.then(|| (run_bytes * step_points) as f64);
        // Mirror images run backwards from one past the end of a row.
        let start_alignment = match self.aligned && (self.columns || !is_real_step) {
            true => alignment(run_bytes),
            false => point_bytes,
        };
        let access_bytes = MERGED_THREADS * point_bytes;
        let runs = (access_bytes as f64 / run_bytes as f64).max(1.0);
        let touched = |unit_bytes: u64| {
            let overhang = unit_bytes.saturating_sub(start_alignment);
            let of_a_run = (run_bytes.min(access_bytes) + overhang).max(unit_bytes) as f64;
            let step = period_bytes.map_or(of_a_run, |period| period.min(of_a_run));
            (of_a_run + (runs - 1.0) * step) / access_bytes as f64
        };
        let tile_run_bytes = tile_run * point_bytes;
        Touches {
            sectors: touched(SECTOR_BYTES),
            lines: touched(LINE_BYTES),
            tile_run_bytes,
            shares_sectors: !self.aligned || !tile_run_bytes.is_multiple_of(SECTOR_BYTES),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pass::Storage;
    use crate::tile::Share;

    fn of_rows(radix: u64, run: u64) -> Touches {
        let traffic = Traffic {
            columns: false,
            run: u64::MAX,
            aligned: true,
            planar: false,
            spaced: false,
            storage: Storage::Full,
            shifted: false,
            reflected: false,
            alternates: false,
            unfolds: false,
            is_real: false,
            sixteenths: 16,
            held_sixteenths: 16,
            reuse: 1,
        };
        let phase = PhaseFacts {
            phase: Phase::Forward(0),
            radix,
            has_twiddles: false,
            is_in_rader: false,
            load_run: run,
            store_run: run,
            row_butterflies: run,
            spanned: Share::WHOLE,
            held: Share::WHOLE,
            live_points: [radix; 2],
        };
        traffic.touches((Side::Load, &phase), Precision::F32, 1, 1 << 12)
    }

    /// The mean over many wavefronts and every point of their butterflies.
    fn counted(radix: u64, run: u64, unit_bytes: u64) -> f64 {
        let units = |wavefront: u64, point: u64| {
            let address = |thread: u64| 8 * ((thread / run * radix + point) * run + thread % run);
            let threads = wavefront * MERGED_THREADS..(wavefront + 1) * MERGED_THREADS;
            let mut units: Vec<_> = threads.map(|thread| address(thread) / unit_bytes).collect();
            units.dedup();
            units.len() as u64
        };
        let all =
            (0..run).flat_map(|wavefront| (0..radix).map(move |point| units(wavefront, point)));
        (all.sum::<u64>() * unit_bytes) as f64 / (run * radix * MERGED_THREADS * 8) as f64
    }

    #[test]
    fn the_formula_agrees_with_counting_addresses() {
        for (radix, run) in [(20, 1), (3, 1), (19, 2), (5, 3), (8, 4), (11, 7), (16, 16), (4, 64)] {
            let Touches { sectors, lines, .. } = of_rows(radix, run);
            for (formula, unit_bytes) in [(sectors, SECTOR_BYTES), (lines, LINE_BYTES)] {
                let ratio = formula / counted(radix, run, unit_bytes);
                assert!((0.8..1.25).contains(&ratio), "{radix} {run} {unit_bytes}: {ratio}");
            }
        }
    }
}
