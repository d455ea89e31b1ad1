//! The forward transform of a line in each lane, by decimation in time.
//!
//! The first stage reads its points in the order of their reversed digits, and the others work in
//! place. A part of the result is finished before the next is begun, so it stays in the cache.

mod butterflies;
mod chirp;
mod stage;

use super::lanes::{Lanes, Real};
use super::roots::powers;
use fftune_kernels::numbers::prime_factors;
use stage::{Batch, Inputs, LARGEST_DIRECT_PRIME, Results, Stage};

/// A part this small goes through its stages one by one, within the first-level cache.
const CACHED_BYTES: usize = 16 << 10;

pub(super) struct LaneFft<T> {
    pub length: usize,
    /// In the order in which they run.
    stages: Vec<Stage<T>>,
    /// As [`Inputs::firsts`].
    firsts: Vec<usize>,
}

/// The first stage has no twiddles, so it gets the largest.
fn radices(length: u64) -> Vec<u64> {
    let factors = prime_factors(length);
    let count = |prime| factors.iter().filter(|it| **it == prime).count();
    let mut radices = Vec::from_iter(
        factors.iter().copied().filter(|it| (5..=LARGEST_DIRECT_PRIME).contains(it)),
    );
    let (eights, rest) = match count(2) {
        twos if twos % 3 == 1 && twos > 1 => (twos / 3 - 1, 16),
        twos => (twos / 3, 1 << (twos % 3)),
    };
    radices.extend([8].repeat(eights).into_iter().chain([9].repeat(count(3) / 2)));
    let large = factors.iter().filter(|it| **it > LARGEST_DIRECT_PRIME).product();
    radices.extend([rest, 3u64.pow(count(3) as u32 % 2), large]);
    radices.sort_unstable_by(|a, b| b.cmp(a));
    radices.truncate(radices.partition_point(|radix| *radix > 1).max(1));
    radices
}

impl<T: Real> LaneFft<T> {
    /// Real lines of odd length take about half of the work. The result is whole all the same.
    pub fn new(length: usize, is_real: bool) -> Self {
        let radices = radices(length as u64);
        let roots =
            if radices.len() > 1 { powers(length as u64, [0, 1], length) } else { Vec::new() };
        let (mut stages, mut firsts, mut span) = (Vec::new(), vec![0], 1);
        for radix in radices.into_iter().map(|radix| radix as usize) {
            if span > 1 {
                let (step, count) = (length / (span * radix), firsts.len());
                for at in count..radix * count {
                    firsts.push(firsts[at - count] + step);
                }
            }
            // Stages that make no use of the symmetry have the larger radices, so none gets a half.
            let results = match is_real && length % 2 == 1 {
                true if span * radix == length => Results::Hermitian,
                true => Results::HalfOfHermitian,
                false => Results::Complex,
            };
            stages.push(Stage::new(radix, span, &roots, results));
            span *= radix;
        }
        Self { length, stages, firsts }
    }

    /// Whether it reads no imaginary parts.
    pub fn takes_reals(&self) -> bool {
        self.stages[0].takes_reals()
    }

    pub fn scratch_slots(&self) -> usize {
        self.stages.iter().map(Stage::scratch_slots).max().unwrap_or(0)
    }

    /// Transforms all the lines that lie side by side, whose points are `pitch` reals apart.
    #[inline(never)]
    pub fn run<L: Lanes<T>>(
        &self,
        lanes: L,
        from: &[T],
        to: &mut [T],
        pitch: usize,
        scratch: &mut [T],
    ) {
        let inputs = Inputs { reals: from, firsts: &self.firsts, step: self.firsts.len() * pitch };
        let whole = Batch { inputs: Some(inputs), reals: to, count: 1, pitch };
        Self::finish(lanes, &self.stages, whole, scratch);
    }

    /// Takes a batch of the last stage's transforms through all of these stages.
    fn finish<L: Lanes<T>>(lanes: L, stages: &[Stage<T>], batch: Batch<T>, scratch: &mut [T]) {
        let (last, earlier) = stages.split_last().expect("there is a stage");
        let Batch { inputs, reals, count, pitch } = batch;
        if earlier.is_empty() {
            return last.run(lanes, Batch { inputs, reals, count, pitch }, scratch);
        }
        let (parts, leaves) = (count * last.radix, last.span / stages[0].radix);
        let together = (CACHED_BYTES / (last.span * pitch * size_of::<T>())).max(1);
        for first in (0..parts).step_by(together) {
            let count = together.min(parts - first);
            let inputs = inputs
                .map(|it| Inputs { firsts: &it.firsts[first * leaves..][..count * leaves], ..it });
            let reals = &mut reals[first * last.span * pitch..];
            Self::finish(lanes, earlier, Batch { inputs, reals, count, pitch }, scratch);
        }
        last.run(lanes, Batch { inputs: None, reals, count, pitch }, scratch);
    }
}
