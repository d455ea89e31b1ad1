//! A block's checked accesses to shared and global memory.

use super::block::Block;
use super::cluster::Member;
use super::memory::{GlobalMemory, Storage};
use super::ordering::{Clock, Route, Shadow};
use super::program::{Program, Step};
use super::{Argument, Fault, FaultKind};
use crate::ir::{Access, Address, Element, Memory, Statement, Value};
use std::collections::HashMap;

/// What the blocks of a launch have in common.
pub(super) struct Grid<'a> {
    memory: &'a mut GlobalMemory,
    /// For each parameter that points into an allocation: its start, and the bytes from there.
    pointers: Vec<Option<(u64, u64)>>,
    /// By allocation, for those that the kernel stores to. No other can have a race.
    shadows: HashMap<u64, Shadow>,
    /// The allocations that the kernel accesses by halves. Their *cells*, which accesses are
    /// For each allocation, the size of its smallest access, up to a word.
    cell_bytes: HashMap<u64, usize>,
    /// By allocation and word: each value that a fenced increment gave it, and what that published.
    releases: HashMap<(u64, usize), Vec<(u32, Clock)>>,
    /// Those that are running, by their place in the grid.
    pub clusters: HashMap<u32, Vec<Member>>,
}

impl<'a> Grid<'a> {
    pub fn new(program: &Program, memory: &'a mut GlobalMemory) -> Self {
        let pointers: Vec<_> = (program.arguments.iter())
            .map(|argument| match argument {
                Argument::Pointer(address) => memory.locate(*address, 0).ok(),
                _ => None,
            })
            .map(|located| located.map(|(base, range)| (base, range.start as u64)))
            .collect();
        let mut shadows = HashMap::new();
        for step in &program.steps {
            if let Step::Simple(Statement::Store { address, .. }) = step
                && let Memory::Global(place) = address.memory
                && let Some((base, _)) = pointers[place]
            {
                shadows.entry(base).or_default();
            }
        }
        let mut cell_bytes = HashMap::new();
        for step in &program.steps {
            if let Step::Simple(Statement::Load { address, .. } | Statement::Store { address, .. }) =
                step
                && let Memory::Global(place) = address.memory
                && let Some((base, _)) = pointers[place]
            {
                let least: &mut usize = cell_bytes.entry(base).or_insert(4);
                *least =
                    (*least).min(address.element.unit_bytes(program.kernel.precision) as usize);
            }
        }
        Self {
            memory,
            pointers,
            shadows,
            cell_bytes,
            releases: HashMap::new(),
            clusters: HashMap::new(),
        }
    }

    fn allocation(&mut self, base: u64) -> (&mut Storage, Option<&mut Shadow>) {
        (self.memory.allocations.get_mut(&base).expect("located"), self.shadows.get_mut(&base))
    }
}

/// Where one statement goes, once every address is known to be valid.
pub(super) struct Targets {
    /// `None` for shared memory, and when no thread takes part.
    allocation: Option<u64>,
    cell_bytes: usize,
    /// Cells in each value.
    part_cells: usize,
    /// Each thread that takes part, and its first cell.
    pub cells: Vec<(u32, usize)>,
}

fn at_byte(fault: Fault, thread: u32, byte: usize) -> Fault {
    fault.within(format_args!("thread {thread}, byte {byte}"))
}

/// The word that holds a cell, the cell's first bit there, and a mask of its size.
fn place_of(cell: usize, cell_bytes: usize) -> (usize, usize, u32) {
    let byte = cell * cell_bytes;
    (byte / 4, 8 * (byte % 4), u32::MAX >> (32 - 8 * cell_bytes))
}

pub(super) fn written_word(storage: &Storage, word: usize, thread: u32) -> Result<u32, Fault> {
    if storage.written[word] {
        return Ok(storage.words[word]);
    }
    Err(at_byte(Fault::new(FaultKind::Unwritten, "a read of unwritten memory"), thread, 4 * word))
}

impl Block<'_> {
    pub fn resolve(
        &self,
        address: Address,
        guard: Option<Value>,
        grid: &Grid,
    ) -> Result<Targets, Fault> {
        let unit = address.element.unit_bytes(self.program.kernel.precision);
        let (size, parts) = match address.element {
            Element::Word | Element::Real | Element::Half | Element::Byte => (unit, 1),
            Element::Complex => (unit, 2),
            Element::RealPair => (2 * unit, 2),
            Element::HalfPair => (2 * unit, 1),
        };
        let threads = self.threads_where(guard);
        let (allocation, start, limit) = match address.memory {
            Memory::Global(place) if !threads.is_empty() => {
                let (base, start) = grid.pointers[place].ok_or_else(|| {
                    Fault::new(FaultKind::OutOfBounds, "the pointer is not in an allocation")
                })?;
                (Some(base), start, grid.memory.allocations[&base].bytes)
            }
            _ => (None, 0, self.shared.bytes),
        };
        if start % unit != 0 {
            let message = format!("the pointer is not aligned to {unit} bytes");
            return Err(Fault::new(FaultKind::Misaligned, message));
        }
        let indices = self.lanes(address.index);
        let cell_bytes = allocation.and_then(|base| grid.cell_bytes.get(&base)).map_or(4, |it| *it);
        let mut cells = Vec::with_capacity(threads.len());
        for thread in threads {
            let element = indices[thread as usize].wrapping_add_signed(address.offset);
            let byte = element.wrapping_mul(unit).wrapping_add(start);
            if byte.saturating_add(size) > limit {
                let message =
                    format!("thread {thread} is out of bounds, at byte {} of {limit}", byte as i64);
                return Err(Fault::new(FaultKind::OutOfBounds, message));
            }
            cells.push((thread, byte as usize / cell_bytes));
        }
        Ok(Targets {
            allocation,
            cell_bytes,
            part_cells: size as usize / parts / cell_bytes,
            cells,
        })
    }

    pub fn load(
        &mut self,
        values: &[Value],
        address: Address,
        access: Access,
        guard: Option<Value>,
        grid: &mut Grid,
    ) -> Result<(), Fault> {
        let Targets { allocation, cell_bytes, part_cells, cells } =
            self.resolve(address, guard, grid)?;
        let route = match access {
            Access::ReadOnly => Route::Constant,
            Access::Coherent => Route::Coherent,
            _ => Route::Cached,
        };
        let (storage, mut shadow) = match allocation {
            Some(base) => grid.allocation(base),
            None => (&mut self.shared, Some(&mut self.shared_shadow)),
        };
        for (part, value) in values.iter().enumerate() {
            let lanes = &mut self.registers[self.program.registers[value.0 as usize]];
            lanes.fill(0);
            for &(thread, first) in &cells {
                for within in 0..part_cells {
                    let cell = first + part * part_cells + within;
                    let (word, shift, mask) = place_of(cell, cell_bytes);
                    let bits = written_word(storage, word, thread)? >> shift & mask;
                    lanes[thread as usize] |= u64::from(bits) << (8 * cell_bytes * within);
                    if let Some(shadow) = &mut shadow {
                        let checked = shadow.read(cell, thread, route, &self.knowledge);
                        checked.map_err(|fault| at_byte(fault, thread, cell * cell_bytes))?;
                    }
                }
            }
        }
        Ok(())
    }

    pub fn store(
        &mut self,
        values: &[Value],
        address: Address,
        guard: Option<Value>,
        grid: &mut Grid,
    ) -> Result<(), Fault> {
        let Targets { allocation, cell_bytes, part_cells, cells } =
            self.resolve(address, guard, grid)?;
        let (storage, shadow) = match allocation {
            Some(base) => grid.allocation(base),
            None => (&mut self.shared, Some(&mut self.shared_shadow)),
        };
        let shadow = shadow.expect("whatever is stored to has a shadow");
        for (part, value) in values.iter().enumerate() {
            let lanes = &self.registers[self.program.registers[value.0 as usize]];
            for &(thread, first) in &cells {
                for within in 0..part_cells {
                    let cell = first + part * part_cells + within;
                    let checked = shadow.write(cell, thread, &self.knowledge);
                    checked.map_err(|fault| at_byte(fault, thread, cell * cell_bytes))?;
                    let (word, shift, mask) = place_of(cell, cell_bytes);
                    let bits = (lanes[thread as usize] >> (8 * cell_bytes * within)) as u32 & mask;
                    storage.words[word] = storage.words[word] & !(mask << shift) | bits << shift;
                    storage.written[word] = true;
                }
            }
        }
        Ok(())
    }

    pub fn increment(
        &mut self,
        previous: Value,
        address: Address,
        grid: &mut Grid,
    ) -> Result<(), Fault> {
        let targets = self.resolve(address, None, grid)?;
        let base = targets.allocation.expect("counters are global");
        for (thread, word) in targets.cells {
            let storage = grid.allocation(base).0;
            let before = written_word(storage, word, thread)?;
            let after = before.wrapping_add(1);
            storage.words[word] = after;
            self.lanes_mut(previous)[thread as usize] = before.into();
            if let Some(clock) = self.knowledge.released_by(thread) {
                grid.releases.entry((base, word)).or_default().push((after, clock.clone()));
            }
        }
        Ok(())
    }

    /// Whether every active thread's counter has reached its target.
    pub fn wait(
        &mut self,
        address: Address,
        target: Value,
        grid: &mut Grid,
    ) -> Result<bool, Fault> {
        let targets = self.resolve(address, None, grid)?;
        let base = targets.allocation.expect("counters are global");
        for (thread, word) in targets.cells {
            let target = self.lanes(target)[thread as usize] as u32;
            if written_word(grid.allocation(base).0, word, thread)? < target {
                return Ok(false);
            }
            // Later increments do not count: the spin could have ended before them.
            let releases = grid.releases.get(&(base, word)).into_iter().flatten();
            for (_, clock) in releases.take_while(|(value, _)| *value <= target) {
                self.knowledge.acquire(thread, clock);
            }
        }
        Ok(true)
    }
}
