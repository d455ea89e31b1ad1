//! Moves the reals of several lines between memory and a tile that has a lane for each.
//!
//! One group of each line fills some vectors, which shuffles turn into one cell for each real.

use super::groups::{Groups, Move, Span};
use super::strips::convert;
use crate::backend::cpu::lanes::{Lanes, MOST_LANES, Real, unrolled};
use fftune_kernels::pass::Storage;
use std::slice;

/// Lines that start this close together are moved point by point across all vectors, which is the
/// order of memory. Others are moved a vector at a time.
const NEAR_REALS: u64 = 32;
/// The processor's own prefetching follows shorter lines, but not the many runs of longer ones.
const FEWEST_PREFETCHED_REALS: usize = 64;
/// So many vectors are asked for before they are needed, to cover the latency of memory.
const LEAD: usize = 96;

/// Some neighbouring vectors of a tile, and where their lines are in memory.
pub(super) struct Access<'a, T> {
    /// Of the first vector's lines.
    pub starts: &'a [*mut T; MOST_LANES],
    /// From each line to the next, if that is the same for all. Several vectors have one.
    pub step: Option<i64>,
    pub vectors: usize,
    /// From one line to the next, along the fastest loop.
    pub usual_step: i64,
    /// Whether the lines are beyond a core's caches.
    pub is_distant: bool,
    /// From the first vector's first slot on.
    pub reals: &'a mut [T],
    /// From one slot to the next.
    pub pitch: usize,
    pub is_inverse: bool,
    pub scale: T,
}

/// Each unsafe function needs the lines to have the groups' reals. The private ones also need the
/// tile to have their cells.
impl<T: Real> Access<'_, T> {
    /// # Safety
    /// The reals must be in full storage.
    #[inline(always)]
    pub unsafe fn carry<L: Lanes<T>, const WRITES: bool>(mut self, lanes: L, groups: &Groups<T>) {
        assert!(groups.last_slot * self.pitch + self.vectors * L::SLOT <= self.reals.len());
        // SAFETY: see above, and the tile has every cell.
        unsafe {
            if self.step == Some(0) && !WRITES {
                return self.broadcast(lanes, groups);
            }
            self.carry_size::<L, WRITES, 1>(lanes, groups);
            self.carry_size::<L, WRITES, 2>(lanes, groups);
            self.carry_size::<L, WRITES, 4>(lanes, groups);
            self.carry_size::<L, WRITES, 8>(lanes, groups);
            self.carry_size::<L, WRITES, 16>(lanes, groups);
        }
    }

    /// # Safety
    /// The reals must be numbers of 8 or 16 bits. It takes one vector.
    #[inline(never)]
    pub unsafe fn convert<const WRITES: bool>(
        self,
        lanes: usize,
        storage: Storage,
        groups: &Groups<T>,
    ) {
        for (first, span) in groups.firsts() {
            let gain = self.gain(first);
            for (address, place) in first.repeats(span, self.pitch) {
                for (real, start) in self.reals[place..][..lanes].iter_mut().zip(self.starts) {
                    // SAFETY: the caller vouches for it.
                    unsafe { convert::<T, WRITES>((*start, storage), address, real, gain) }
                }
            }
        }
    }

    #[inline(always)]
    fn gain(&self, of: &Move<T>) -> T {
        of.gains[usize::from(self.is_inverse)] * self.scale
    }

    #[inline(always)]
    unsafe fn broadcast<L: Lanes<T>>(&mut self, lanes: L, groups: &Groups<T>) {
        for (first, span) in groups.firsts() {
            let gain = self.gain(first);
            for (address, place) in first.repeats(span, self.pitch) {
                // SAFETY: the line has it.
                let real = unsafe { self.starts[0].wrapping_offset(address as isize).read() };
                for vector in 0..self.vectors {
                    lanes.store(
                        lanes.splat(real * gain),
                        &mut self.reals[place + vector * L::SLOT..],
                    );
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn carry_size<L: Lanes<T>, const WRITES: bool, const SIZE: usize>(
        &mut self,
        lanes: L,
        groups: &Groups<T>,
    ) {
        if const { SIZE > L::PART } {
            return;
        }
        for (firsts, span) in groups.of_size::<SIZE>() {
            // SAFETY: a part is in one piece if it has one group, or those of lines with no gaps.
            unsafe {
                if const { SIZE == L::PART } || self.step == Some(SIZE as i64) {
                    self.carry_span::<L, WRITES, SIZE>(lanes, firsts, span, Order::Forwards)
                } else if const { SIZE <= 2 } && self.step == Some(-(SIZE as i64)) {
                    self.carry_span::<L, WRITES, SIZE>(lanes, firsts, span, Order::Backwards)
                } else {
                    self.carry_span::<L, WRITES, SIZE>(lanes, firsts, span, Order::Apart)
                }
            }
        }
    }

    /// Whatever the inner loop needs is a local, or it would be read again after each store.
    #[inline(always)]
    unsafe fn carry_span<L: Lanes<T>, const WRITES: bool, const SIZE: usize>(
        &mut self,
        lanes: L,
        firsts: &[Move<T>; SIZE],
        span: Span,
        order: Order,
    ) {
        let distance = self.step.unwrap_or(0).wrapping_mul(L::COUNT as i64);
        let mut along =
            Loop { count: span.count, address: span.step, places: [0; SIZE], groups: 1 };
        let across = Loop {
            count: self.vectors,
            address: distance,
            places: [L::SLOT as isize; SIZE],
            groups: 0,
        };
        let (mut gains, mut origins) = ([lanes.splat(T::zero()); SIZE], [0; SIZE]);
        unrolled!(at < SIZE => {
            (gains[at], origins[at]) = (lanes.splat(self.gain(&firsts[at])), firsts[at].place(self.pitch));
            along.places[at] = firsts[at].place_step(self.pitch)
        });
        let goes_across =
            self.vectors > 1 && (self.usual_step.unsigned_abs() <= NEAR_REALS || span.count == 1);
        let (outer, inner) = if goes_across { (along, across) } else { (across, along) };

        let is_long = order != Order::Apart && span.count * SIZE >= FEWEST_PREFETCHED_REALS;
        let together = if goes_across { self.vectors } else { 1 };
        let to_next_lines = self.usual_step.wrapping_mul((together * L::COUNT) as i64);
        let lookahead = (self.is_distant && is_long)
            .then(|| Lookahead::new(span, SIZE * together, to_next_lines));

        let (starts, tile) = (self.starts, self.reals.as_mut_ptr());
        for round in 0..outer.count {
            let (mut address, mut group) =
                (firsts[0].address + round as i64 * outer.address, round * outer.groups);
            let mut cells = [tile; SIZE];
            unrolled!(at < SIZE => {
                cells[at] = tile.wrapping_add(origins[at]).wrapping_offset(round as isize * outer.places[at])
            });
            for _ in 0..inner.count {
                if let Some(lookahead) = lookahead {
                    let address = address.wrapping_add(lookahead.distance_at(group));
                    Place::<T, SIZE> { starts, address, order }.prefetch::<L>();
                }
                // SAFETY: see above.
                unsafe {
                    Place { starts, address, order }.exchange::<L, WRITES>(lanes, cells, gains)
                };
                (address, group) = (address.wrapping_add(inner.address), group + inner.groups);
                unrolled!(at < SIZE => cells[at] = cells[at].wrapping_offset(inner.places[at]));
            }
        }
    }
}

/// Over the groups of a span or over vectors, with what each step adds.
#[derive(Clone, Copy)]
struct Loop<const SIZE: usize> {
    count: usize,
    address: i64,
    places: [isize; SIZE],
    groups: usize,
}

#[inline(always)]
fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has the instruction, and it takes any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast())
    }
}

/// With the same part of each seen as one array, takes a real from each half in turn.
#[inline(always)]
fn interleaved<T: Real, L: Lanes<T>, const N: usize>(
    lanes: L,
    cells: [L::Cell; N],
) -> [L::Cell; N] {
    let mut result = cells;
    unrolled!(at < N / 2 => {
        (result[2 * at], result[2 * at + 1]) = lanes.shuffled_parts::<true>(cells[at], cells[at + N / 2])
    });
    result
}

#[inline(always)]
fn deinterleaved<T: Real, L: Lanes<T>, const N: usize>(
    lanes: L,
    cells: [L::Cell; N],
) -> [L::Cell; N] {
    let mut result = cells;
    unrolled!(at < N / 2 => {
        (result[at], result[at + N / 2]) = lanes.shuffled_parts::<false>(cells[2 * at], cells[2 * at + 1])
    });
    result
}

/// How the groups that share a vector lie in memory.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    Forwards,
    Backwards,
    Apart,
}

impl Order {
    #[inline(always)]
    fn turned<T: Real, L: Lanes<T>>(self, lanes: L, cell: L::Cell) -> L::Cell {
        if self == Self::Backwards { lanes.reversed(cell) } else { cell }
    }
}

/// One group of each line.
struct Place<'a, T, const SIZE: usize> {
    starts: &'a [*mut T; MOST_LANES],
    address: i64,
    order: Order,
}

impl<T: Real, const SIZE: usize> Place<'_, T, SIZE> {
    /// The reals that move together if the groups are in order. Lone reals need no shuffle.
    #[inline(always)]
    const fn piece<L: Lanes<T>>() -> usize {
        if SIZE == 1 { L::COUNT } else { L::PART }
    }

    /// The real for a lane of one of the vectors. A part has groups of the lines that it is to get.
    #[inline(always)]
    fn real<L: Lanes<T>>(&self, vector: usize, lane: usize) -> *mut T {
        let line = lane / L::PART * L::PART + (vector * L::PART + lane % L::PART) / SIZE;
        let line = if self.order == Order::Backwards { L::COUNT - 1 - line } else { line };
        self.starts[line].wrapping_offset(self.address as isize).wrapping_add(lane % SIZE)
    }

    #[inline(always)]
    fn prefetch<L: Lanes<T>>(&self) {
        unrolled!(vector < SIZE => unrolled!(piece < L::COUNT / Self::piece::<L>() => {
            prefetch(self.real::<L>(vector, piece * Self::piece::<L>()))
        }));
        if const { SIZE < L::PART } {
            prefetch(self.real::<L>(SIZE - 1, L::COUNT - 1));
        }
    }

    /// With the cells that start at these reals of the tile.
    #[inline(always)]
    unsafe fn exchange<L: Lanes<T>, const WRITES: bool>(
        &self,
        lanes: L,
        cells: [*mut T; SIZE],
        gains: [L::Cell; SIZE],
    ) {
        let mut held = gains;
        // SAFETY: the caller vouches for the groups and the cells.
        unsafe {
            let cell = |at: usize| slice::from_raw_parts_mut(cells[at], L::COUNT);
            if WRITES {
                unrolled!(at < SIZE => held[at] = self.order.turned(lanes, lanes.load(cell(at)) * gains[at]));
                unrolled!(_round < SIZE.ilog2() as usize => held = interleaved(lanes, held));
                unrolled!(at < SIZE => self.write(lanes, at, held[at]));
            } else {
                unrolled!(at < SIZE => held[at] = self.read(lanes, at));
                unrolled!(_round < SIZE.ilog2() as usize => held = deinterleaved(lanes, held));
                unrolled!(at < SIZE => lanes.store(self.order.turned(lanes, held[at]) * gains[at], cell(at)));
            }
        }
    }

    #[inline(always)]
    unsafe fn read<L: Lanes<T>>(&self, lanes: L, vector: usize) -> L::Cell {
        let (mut reals, piece) = ([T::zero(); MOST_LANES], Self::piece::<L>());
        // SAFETY: the caller vouches for the groups and their order.
        unsafe {
            if self.order == Order::Apart {
                unrolled!(lane < L::COUNT => reals[lane] = self.real::<L>(vector, lane).read());
            } else {
                for (at, to) in reals[..L::COUNT].chunks_exact_mut(piece).enumerate() {
                    self.real::<L>(vector, at * piece)
                        .copy_to_nonoverlapping(to.as_mut_ptr(), piece);
                }
            }
        }
        lanes.load(&reals)
    }

    #[inline(always)]
    unsafe fn write<L: Lanes<T>>(&self, lanes: L, vector: usize, cell: L::Cell) {
        let mut reals = [T::zero(); MOST_LANES];
        lanes.store(cell, &mut reals);
        let piece = if self.order == Order::Apart { SIZE } else { Self::piece::<L>() };
        for (at, from) in reals[..L::COUNT].chunks_exact(piece).enumerate() {
            // SAFETY: likewise.
            unsafe {
                self.real::<L>(vector, at * piece).copy_from_nonoverlapping(from.as_ptr(), piece)
            }
        }
    }
}

/// How far ahead of a span's group memory is prefetched.
#[derive(Clone, Copy)]
struct Lookahead {
    /// From this group on, what lies ahead is the start of the next lines.
    first_wrapping: usize,
    /// Before that group, and from it on.
    distances: [i64; 2],
}

impl Lookahead {
    /// Each group moves so many vectors.
    #[inline(always)]
    fn new(span: Span, vectors: usize, to_next_lines: i64) -> Self {
        let groups = (LEAD / vectors).clamp(1, span.count);
        let first_wrapping = span.count - groups;
        let wrapped = to_next_lines.wrapping_sub(first_wrapping as i64 * span.step);
        Self { first_wrapping, distances: [groups as i64 * span.step, wrapped] }
    }

    #[inline(always)]
    fn distance_at(self, group: usize) -> i64 {
        if group < self.first_wrapping { self.distances[0] } else { self.distances[1] }
    }
}
