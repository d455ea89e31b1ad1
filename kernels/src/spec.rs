//! Everything that determines a kernel's code.

use crate::pass::Pass;

/// The largest butterfly held in registers. A larger radix is a prime, done by Rader's algorithm.
pub const MAX_DIRECT_RADIX: u32 = 32;

/// The tunable side of a pass. No setting changes what it computes, beyond rounding.
///
/// In a partial recipe, empty `radices` and zero `threads` or `width` are left to the planner.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    /// For each transformed dimension, its radices in the order of the stages.
    pub radices: Vec<Vec<u32>>,
    /// Threads in a block: `threads / width` work on one transform.
    pub threads: u32,
    /// Lines in a tile; the side of the tile for a transpose.
    pub width: u32,
    /// Blocks that the compiler must fit on a compute unit; 0 leaves it free.
    pub resident_blocks: u32,
    /// Blocks that share a tile, each with a part of it in its shared memory. 0 is 1, unless
    /// the planner has other settings to choose: then it chooses this too.
    pub cluster: u32,
    /// Pads shared memory against bank conflicts, or rotates its rows where padding has no room.
    pub padding: bool,
    /// Exchanges real and imaginary parts in turn, in half the shared memory.
    pub exchange_in_parts: bool,
    /// Reads only power-of-two twiddles from the table, and multiplies out the rest.
    pub twiddle_products: bool,
    /// Copies the tile to shared memory before the first stage, for lines too short to coalesce.
    pub staged_load: bool,
    /// Likewise after the last stage. The step after r2c goes through shared memory anyway: there,
    /// each thread computes one result and not its mirror image too, so that stores are in memory's order.
    pub staged_store: bool,
    /// Does the real step in registers, in the stage beside it. A thread takes each butterfly
    /// together with the one that has its mirror images. Recipes call this `paired`.
    pub mirror_butterflies: bool,
    /// Leaves out the butterflies of padding, of cropped points, and of the mirror images in
    /// symmetric data. Recipes call this `skip`.
    pub skips: bool,
    /// Marks global accesses as not needed again.
    pub streaming: bool,
    /// Marks only the loads so, which leaves the cache to the result, for the next launch.
    pub keeps_result: bool,
    /// Lets the next kernel take its place on the device as the last phase begins, where launches overlap.
    pub admits_next: bool,
    /// Likewise, but already as the first phase begins, whatever `admits_next` says.
    pub ushers_next: bool,
    /// Asks the cache for the tile that this compute unit is likely to get next.
    pub prefetch: bool,
    /// Visits the tiles diagonally.
    pub diagonal: bool,
    /// Gives a thread neighbouring butterflies in the first and last phase, if it has two or more
    /// there. AMD's compiler then moves two points in one access.
    pub wide: bool,
}

impl Settings {
    pub fn cluster_blocks(&self) -> u32 {
        self.cluster.max(1)
    }

    /// Whether the next kernel may start before this one's blocks exit.
    pub fn overlaps_next(&self) -> bool {
        self.admits_next || self.ushers_next
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TunedPass {
    pub pass: Pass,
    pub settings: Settings,
}

/// Several passes in one launch, each a few items behind the one before, so that what one
/// writes is still in the cache when the next reads it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pipeline {
    /// The last loops of every pass, this many, are common to all. With the outer index they name an item.
    pub item_loops: usize,
    /// Items by which each pass trails the one before.
    pub lag: u32,
    /// Holds the first pass back by part of an item, for lags that are no whole number. 0 if `lag` is.
    pub delay_sixteenths: u32,
    /// When set, the data between two passes is a ring in which item `i` has slot `i % slots`.
    pub ring: Option<Ring>,
}

impl Pipeline {
    /// How far the second pass trails the first, in sixteenths of an item.
    pub fn lag_sixteenths(&self) -> u32 {
        16 * self.lag - self.delay_sixteenths
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ring {
    pub slots: u32,
    /// In the units of the edges' strides.
    pub slot_stride: u64,
}

/// What the generator needs to know of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    /// The most that one block may have.
    pub shared_bytes: u32,
    /// The most that one compute unit has.
    pub unit_shared_bytes: u32,
    /// What the driver keeps for each block.
    pub reserved_shared_bytes: u32,
    /// A block's shared memory is rounded up to a multiple of this.
    pub shared_granule_bytes: u32,
    pub threads: u32,
    pub compute_units: u32,
    /// The most blocks in a cluster; 0 without clusters.
    pub cluster_blocks: u32,
    /// Whether a kernel can start before the one ahead of it has ended.
    pub overlaps_launches: bool,
    /// Whether launches are so small that their lines can be counted in 32 bits.
    /// Only [`KernelSpec::narrowed_for`] turns it on.
    pub has_short_counts: bool,
}

impl Limits {
    /// How many blocks a compute unit's shared memory holds, if each asks for so many bytes.
    pub fn blocks_by_shared_memory(self, bytes: u64) -> u64 {
        let taken = bytes + u64::from(self.reserved_shared_bytes);
        let taken = taken.next_multiple_of(self.shared_granule_bytes.into());
        u64::from(self.unit_shared_bytes).checked_div(taken).unwrap_or(u64::MAX)
    }

    /// The most shared memory that each of so many blocks on a compute unit can ask for.
    pub(crate) fn shared_bytes_for(self, blocks: u64) -> u64 {
        let granule = u64::from(self.shared_granule_bytes);
        let share = u64::from(self.unit_shared_bytes) / blocks / granule * granule;
        share.saturating_sub(self.reserved_shared_bytes.into())
    }
}

/// One kernel: a single pass, or a pipeline of passes with equal thread counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KernelSpec {
    pub passes: Vec<TunedPass>,
    pub pipeline: Option<Pipeline>,
    pub limits: Limits,
}

/// Why a specification has no kernel.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unfit(pub String);
