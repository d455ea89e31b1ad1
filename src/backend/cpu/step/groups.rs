//! Moves the reals of several lines between memory and a tile that has a lane for each.
//!
//! Reals that are neighbours in a line move as a *group*, of up to as many as there are lanes. The
//! groups of all lanes fill some vectors, which shuffles turn into one cell for each real.

use super::strips::convert;
use super::transfer::Strip;
use crate::backend::cpu::lanes::{Lanes, MOST_LANES, Real, unrolled};
use fftune_kernels::pass::Storage;
use std::slice;

/// The processor's own prefetching follows shorter lines, but not the many runs of longer ones.
const FEWEST_PREFETCHED_REALS: usize = 64;
/// So many vectors are asked for before they are needed, to cover the latency of memory.
const LEAD: usize = 96;

/// One real of each line.
#[derive(Clone, Copy)]
struct Move<T> {
    address: i64,
    slot: u32,
    /// Where its cell starts in the slot.
    part: u32,
    gains: [T; 2],
}

impl<T> Move<T> {
    #[inline(always)]
    fn place(&self, pitch: usize) -> usize {
        self.slot as usize * pitch + self.part as usize
    }
}

/// For each power of two, the moves of the groups of that size. Groups may overlap.
pub(super) struct Groups<T> {
    by_size: [Vec<Move<T>>; MOST_LANES.ilog2() as usize + 1],
    last_slot: usize,
}

/// Some neighbouring vectors of a tile, and where their lines are in memory.
pub(super) struct Access<'a, T> {
    /// Of the first vector's lines.
    pub starts: &'a [*mut T; MOST_LANES],
    /// From each line to the next, if that is the same for all. Several vectors have one.
    pub step: Option<i64>,
    pub vectors: usize,
    /// If the lines are beyond a core's caches: how much further on the next ones are likely to be.
    pub onwards: Option<i64>,
    /// From the first vector's first slot on.
    pub reals: &'a mut [T],
    /// From one slot to the next.
    pub pitch: usize,
    pub is_inverse: bool,
    pub scale: T,
}

impl<T: Real> Groups<T> {
    pub fn new(strips: &[Strip], lanes: usize) -> Self {
        let mut moves = Vec::with_capacity(strips.iter().map(|it| it.count as usize).sum());
        for &Strip { address, step, cells, count } in strips {
            let gains = cells.gain.by_direction.map(T::rounded);
            let cell = |at| u32::try_from(cells.at(at)).expect("tiles are small");
            moves.extend((0..count).map(|at| Move {
                address: address + at * step,
                slot: cell(at) / 2,
                part: cell(at) % 2 * lanes as u32,
                gains,
            }));
        }
        moves.sort_by_key(|it| it.address);
        // Reals that are read again would part the neighbours of the first reading.
        let mut again = Vec::new();
        moves.dedup_by(|later, first| {
            again.extend((later.address == first.address).then_some(*later));
            later.address == first.address
        });
        moves.append(&mut again);
        let last_slot = moves.iter().map(|it| it.slot as usize).max().unwrap_or(0);
        let mut groups = Self { by_size: Default::default(), last_slot };
        for neighbours in moves.chunk_by(|a, b| a.address + 1 == b.address) {
            let size = lanes.min(1 << neighbours.len().ilog2());
            let (whole, rest) = neighbours.split_at(neighbours.len() / size * size);
            groups.by_size[size.ilog2() as usize].extend(whole);
            if !rest.is_empty() {
                let size = rest.len().next_power_of_two();
                groups.by_size[size.ilog2() as usize]
                    .extend(&neighbours[neighbours.len() - size..]);
            }
        }
        groups
    }

    /// # Safety
    /// Each line must have the reals, in full storage. So for every function here.
    #[inline(always)]
    pub unsafe fn carry<L: Lanes<T>, const WRITES: bool>(&self, lanes: L, mut access: Access<T>) {
        assert!(self.last_slot * access.pitch + access.vectors * L::SLOT <= access.reals.len());
        // SAFETY: see above, and the tile has every cell.
        unsafe {
            if access.step == Some(0) && !WRITES {
                for moves in &self.by_size {
                    access.broadcast(lanes, moves);
                }
                return;
            }
            access.carry::<L, WRITES, 1>(lanes, &self.by_size[0]);
            access.carry::<L, WRITES, 2>(lanes, &self.by_size[1]);
            access.carry::<L, WRITES, 4>(lanes, &self.by_size[2]);
            access.carry::<L, WRITES, 8>(lanes, &self.by_size[3]);
            access.carry::<L, WRITES, 16>(lanes, &self.by_size[4]);
        }
    }

    /// # Safety
    /// Each line must have the reals, as numbers of 8 or 16 bits. It takes one vector.
    #[inline(never)]
    pub unsafe fn convert<const WRITES: bool>(
        &self,
        lanes: usize,
        storage: Storage,
        access: Access<T>,
    ) {
        for one in self.by_size.iter().flatten() {
            let gain = one.gains[usize::from(access.is_inverse)] * access.scale;
            let cell = &mut access.reals[one.place(access.pitch)..];
            for (real, start) in cell[..lanes].iter_mut().zip(access.starts) {
                // SAFETY: the caller vouches for it.
                unsafe { convert::<T, WRITES>((*start, storage), one.address, real, gain) }
            }
        }
    }
}

/// The unsafe functions need the tile to have the moves' cells, and the lines their reals.
impl<T: Real> Access<'_, T> {
    #[inline(always)]
    fn amplified<L: Lanes<T>>(&self, lanes: L, of: &Move<T>, cell: L::Cell) -> L::Cell {
        cell * (lanes.splat(of.gains[usize::from(self.is_inverse)]) * lanes.splat(self.scale))
    }

    #[inline(always)]
    unsafe fn cell<L: Lanes<T>>(&mut self, of: &Move<T>, vector: usize) -> &mut [T] {
        let place = of.place(self.pitch) + vector * L::SLOT;
        // SAFETY: see above. A check here would be a third of a column's instructions.
        unsafe { self.reals.get_unchecked_mut(place..place + L::COUNT) }
    }

    #[inline(always)]
    unsafe fn take<L: Lanes<T>>(&mut self, lanes: L, of: &Move<T>, vector: usize) -> L::Cell {
        // SAFETY: see above.
        let cell = lanes.load(unsafe { self.cell::<L>(of, vector) });
        self.amplified(lanes, of, cell)
    }

    #[inline(always)]
    unsafe fn put<L: Lanes<T>>(&mut self, lanes: L, of: &Move<T>, vector: usize, cell: L::Cell) {
        // SAFETY: see above.
        lanes.store(self.amplified(lanes, of, cell), unsafe { self.cell::<L>(of, vector) })
    }

    #[inline(always)]
    unsafe fn broadcast<L: Lanes<T>>(&mut self, lanes: L, moves: &[Move<T>]) {
        for one in moves {
            // SAFETY: the line has it.
            let real = unsafe { self.starts[0].wrapping_offset(one.address as isize).read() };
            for vector in 0..self.vectors {
                // SAFETY: the tile has it.
                unsafe { self.put(lanes, one, vector, lanes.splat(real)) };
            }
        }
    }

    #[inline(always)]
    unsafe fn carry<L: Lanes<T>, const WRITES: bool, const SIZE: usize>(
        &mut self,
        lanes: L,
        moves: &[Move<T>],
    ) {
        if const { SIZE > L::COUNT } || moves.is_empty() {
            return;
        }
        let groups = moves.as_chunks::<SIZE>().0;
        // SAFETY: a vector is in one piece if it has one group, or those of lines with no gaps.
        unsafe {
            if const { SIZE == L::COUNT } || self.step == Some(SIZE as i64) {
                self.shuffle::<L, WRITES, SIZE>(lanes, groups, Order::Forwards)
            } else if const { SIZE <= 2 } && self.step == Some(-(SIZE as i64)) {
                self.shuffle::<L, WRITES, SIZE>(lanes, groups, Order::Backwards)
            } else {
                self.shuffle::<L, WRITES, SIZE>(lanes, groups, Order::Apart)
            }
        }
    }

    #[inline(always)]
    unsafe fn shuffle<L: Lanes<T>, const WRITES: bool, const SIZE: usize>(
        &mut self,
        lanes: L,
        groups: &[[Move<T>; SIZE]],
        order: Order,
    ) {
        let mut cells = [lanes.splat(T::zero()); SIZE];
        let distance = self.step.unwrap_or(0).wrapping_mul(L::COUNT as i64);
        let is_long = order != Order::Apart && groups.len() * SIZE >= FEWEST_PREFETCHED_REALS;
        let onwards = self.onwards.filter(|_| is_long);
        let lead = onwards.map_or(0, |_| (LEAD / (SIZE * self.vectors)).clamp(1, groups.len()));
        for (number, group) in groups.iter().enumerate() {
            if let Some(onwards) = onwards {
                let address = match groups.get(number + lead) {
                    Some(later) => later[0].address,
                    None => groups[number + lead - groups.len()][0].address.wrapping_add(onwards),
                };
                for address in
                    (0..self.vectors as i64).map(|it| address.wrapping_add(it * distance))
                {
                    Place::<T, SIZE> { starts: self.starts, address, order }.prefetch::<L>();
                }
            }
            for vector in 0..self.vectors {
                let address = group[0].address + vector as i64 * distance;
                let place = Place::<T, SIZE> { starts: self.starts, address, order };
                // SAFETY: see above.
                unsafe {
                    if WRITES {
                        unrolled!(at < SIZE => {
                            cells[at] = order.turned(lanes, self.take(lanes, &group[at], vector))
                        });
                        unrolled!(_round < SIZE.ilog2() as usize => cells = interleaved(lanes, cells));
                        unrolled!(at < SIZE => place.write(lanes, at, cells[at]));
                    } else {
                        unrolled!(at < SIZE => cells[at] = place.read(lanes, at));
                        unrolled!(_round < SIZE.ilog2() as usize => cells = deinterleaved(lanes, cells));
                        unrolled!(at < SIZE => {
                            self.put(lanes, &group[at], vector, order.turned(lanes, cells[at]))
                        });
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has the instruction, and it takes any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast())
    }
}

/// Seen as one array, takes a real from each half in turn.
#[inline(always)]
fn interleaved<T: Real, L: Lanes<T>, const N: usize>(
    lanes: L,
    cells: [L::Cell; N],
) -> [L::Cell; N] {
    let mut result = cells;
    unrolled!(at < N / 2 => {
        (result[2 * at], result[2 * at + 1]) = lanes.interleaved(cells[at], cells[at + N / 2])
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
        (result[at], result[at + N / 2]) = lanes.deinterleaved(cells[2 * at], cells[2 * at + 1])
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
    /// Of the groups in one of the vectors.
    #[inline(always)]
    fn group<L: Lanes<T>>(&self, vector: usize, which: usize) -> *mut T {
        let lane = vector * (L::COUNT / SIZE) + which;
        let lane = if self.order == Order::Backwards { L::COUNT - 1 - lane } else { lane };
        self.starts[lane].wrapping_offset(self.address as isize)
    }

    #[inline(always)]
    fn prefetch<L: Lanes<T>>(&self) {
        unrolled!(vector < SIZE => prefetch(self.group::<L>(vector, 0)));
        if const { SIZE < L::COUNT } {
            prefetch(self.group::<L>(SIZE - 1, 0).wrapping_add(L::COUNT - 1));
        }
    }

    #[inline(always)]
    unsafe fn read<L: Lanes<T>>(&self, lanes: L, vector: usize) -> L::Cell {
        let mut reals = [T::zero(); MOST_LANES];
        // SAFETY: the caller vouches for the groups and their order.
        unsafe {
            if self.order != Order::Apart {
                return lanes.load(slice::from_raw_parts(self.group::<L>(vector, 0), L::COUNT));
            }
            unrolled!(lane < L::COUNT => {
                reals[lane] = self.group::<L>(vector, lane / SIZE).add(lane % SIZE).read()
            });
        }
        lanes.load(&reals)
    }

    #[inline(always)]
    unsafe fn write<L: Lanes<T>>(&self, lanes: L, vector: usize, cell: L::Cell) {
        let mut reals = [T::zero(); MOST_LANES];
        // SAFETY: likewise.
        unsafe {
            if self.order != Order::Apart {
                return lanes
                    .store(cell, slice::from_raw_parts_mut(self.group::<L>(vector, 0), L::COUNT));
            }
            lanes.store(cell, &mut reals);
            for (which, group) in reals[..L::COUNT].as_chunks::<SIZE>().0.iter().enumerate() {
                self.group::<L>(vector, which).cast::<[T; SIZE]>().write(*group);
            }
        }
    }
}
