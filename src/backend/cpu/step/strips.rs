//! Moves the reals of one line between memory and a tile that has one lane.

use super::transfer::Strip;
use super::{Cells, Gain, Tile};
use crate::backend::cpu::lanes::{Lanes, Real};
use fftune_kernels::pass::Storage;
use std::slice;

/// A strip, with any other that has the next real and the next cell of each of its own.
pub(super) struct Run {
    strip: Strip,
    second_gain: Option<Gain>,
}

pub(super) fn runs(strips: &[Strip]) -> Vec<Run> {
    let (mut runs, mut strips) = (Vec::<Run>::new(), strips.to_vec());
    let shape = |it: &Strip| (it.count, it.step, it.cells.step);
    strips.sort_by_key(|it| (shape(it), it.address));
    for strip in strips {
        match runs.last_mut() {
            Some(Run { strip: first, second_gain: gain @ None })
                if shape(first) == shape(&strip)
                    && (first.address + 1, first.cells.start + 1)
                        == (strip.address, strip.cells.start) =>
            {
                *gain = Some(strip.cells.gain)
            }
            _ => runs.push(Run { strip, second_gain: None }),
        }
    }
    runs
}

impl Run {
    /// # Safety
    /// The line that starts at `start` must have the run's reals.
    #[inline(always)]
    pub unsafe fn carry<T: Real, L: Lanes<T>, const WRITES: bool>(
        &self,
        lanes: L,
        (start, storage): (*mut T, Storage),
        Tile { reals, arguments, .. }: &mut Tile<T>,
    ) {
        let Strip { address, step, cells, count } = self.strip;
        let second_gain = self.second_gain.unwrap_or(cells.gain);
        let gains = [cells.gain.in_launch(arguments), second_gain.in_launch(arguments)];
        let parts = 1 + i64::from(self.second_gain.is_some());
        let is_in_tile = |at| cells.at(at) >= 0 && cells.at(at) + parts <= reals.len() as i64;
        assert!(is_in_tile(0) && is_in_tile(count - 1));
        let memory = (start.wrapping_offset(address as isize), step);
        let tile = (reals.as_mut_ptr().wrapping_offset(cells.start as isize), cells.step);
        let ((from, from_step), (to, to_step)) =
            if WRITES { (tile, memory) } else { (memory, tile) };
        // SAFETY: the caller vouches for the memory, and both ends of the cells were checked.
        unsafe {
            // The compiler vectorises a loop whose steps it knows.
            match (parts, from_step, to_step) {
                _ if storage != Storage::Full => {
                    self.converted::<T, WRITES>((start, storage), reals, gains)
                }
                (1, 1, 1) | (2, 2, 2) if parts * count >= L::COUNT as i64 => {
                    copy_neighbours(lanes, from, to, (parts * count) as usize, gains)
                }
                (1, 2, 1) => copy((from, 2), (to, 1), count, [gains[0]]),
                (1, ..) => copy((from, from_step), (to, to_step), count, [gains[0]]),
                _ => copy((from, from_step), (to, to_step), count, gains),
            }
        }
    }

    #[inline(never)]
    unsafe fn converted<T: Real, const WRITES: bool>(
        &self,
        line: (*mut T, Storage),
        reals: &mut [T],
        gains: [T; 2],
    ) {
        let Strip { address, step, cells, count } = self.strip;
        for (part, gain) in (0..=i64::from(self.second_gain.is_some())).zip(gains) {
            let cells = Cells { start: cells.start + part, ..cells };
            for at in 0..count {
                let real = &mut reals[cells.at(at) as usize];
                // SAFETY: the caller vouches for the memory.
                unsafe { convert::<T, WRITES>(line, address + part + at * step, real, gain) }
            }
        }
    }
}

/// At least a vector of reals, which take the two gains in turn.
#[inline(always)]
unsafe fn copy_neighbours<T: Real, L: Lanes<T>>(
    lanes: L,
    from: *const T,
    to: *mut T,
    count: usize,
    [even, odd]: [T; 2],
) {
    let gains = lanes.interleaved(lanes.splat(even), lanes.splat(odd)).0;
    for vector in 0..count.div_ceil(L::COUNT) {
        // The last vector overlaps the one before.
        let at = (vector * L::COUNT).min(count - L::COUNT);
        // SAFETY: the caller vouches for both sides.
        unsafe {
            let cell = lanes.load(slice::from_raw_parts(from.add(at), L::COUNT));
            lanes.store(cell * gains, slice::from_raw_parts_mut(to.add(at), L::COUNT));
        }
    }
}

/// So many groups of `N` neighbours, each side with its step.
#[inline(always)]
unsafe fn copy<T: Real, const N: usize>(
    from: (*mut T, i64),
    to: (*mut T, i64),
    count: i64,
    gains: [T; N],
) {
    for at in 0..count as isize {
        // SAFETY: the caller vouches for both sides.
        unsafe {
            let group = from.0.offset(at * from.1 as isize).cast::<[T; N]>().read();
            let group = std::array::from_fn(|part| group[part] * gains[part]);
            to.0.offset(at * to.1 as isize).cast::<[T; N]>().write(group);
        }
    }
}

/// Moves one number of 8 or 16 bits.
///
/// # Safety
/// The line that starts at `start` must have it.
#[inline(always)]
pub(super) unsafe fn convert<T: Real, const WRITES: bool>(
    (start, storage): (*mut T, Storage),
    address: i64,
    real: &mut T,
    gain: T,
) {
    let half = start.cast::<u16>().wrapping_offset(address as isize);
    // SAFETY: the caller vouches for it. Integers are never written.
    unsafe {
        if WRITES {
            return half.write(storage.round((*real * gain).to_f32().unwrap_or(f32::NAN)));
        }
        let bits = match matches!(storage, Storage::I8 | Storage::U8) {
            true => start.cast::<u8>().wrapping_offset(address as isize).read().into(),
            false => half.read(),
        };
        *real = T::rounded(storage.widen(bits).into()) * gain;
    }
}
