//! What a pass asks of each level of memory. Amounts are in *copies*: one is a complex number for
//! each of the pass's points.

use super::constants::Constants;
use super::profile::Profile;
use crate::description::DeviceDescription;
use fftune_kernels::touches::Touches;
use fftune_kernels::traffic::SECTOR_BYTES;

/// Filters up to this size stay in a compute unit's own cache.
pub(super) const LOCAL_FILTER_BYTES: u64 = 1 << 16;
/// How suddenly data starts to miss the cache as it grows: the exponent of its size.
const MISS_STEEPNESS: i32 = 6;
/// With fewer items, the passes of a pipeline hardly overlap, and nothing stays in the cache.
const FEWEST_ITEMS: u64 = 3;

pub(super) struct Memory<'a> {
    pub profile: &'a Profile,
    pub load: Touches,
    pub store: Touches,
    /// Whether each round of a sum loads and stores it.
    pub sums_in_memory: bool,
    pub device: &'a DeviceDescription,
    pub constants: &'a Constants,
}

/// The share of a pass's bytes that come from memory and go to it, when it moves so many.
pub(super) fn missing_share(bytes: f64, device: &DeviceDescription, constants: &Constants) -> f64 {
    let caches = bytes / device.cache_bytes as f64 / constants.half_missing_caches;
    1.0 - 1.0 / (1.0 + caches.powi(MISS_STEEPNESS))
}

/// Of a tile's run, with at least one.
fn sectors(touches: Touches) -> f64 {
    touches.tile_run_bytes.max(SECTOR_BYTES) as f64 / SECTOR_BYTES as f64
}

/// What a run shorter than a sector is charged, over its bytes.
fn rounded_up(touches: Touches) -> f64 {
    (SECTOR_BYTES as f64 / touches.tile_run_bytes as f64).max(1.0)
}

/// So many bytes for each run that shares a sector, over the run's own.
fn overhang(touches: Touches, bytes: f64) -> f64 {
    f64::from(touches.shares_sectors) * bytes / touches.tile_run_bytes.max(SECTOR_BYTES) as f64
}

impl Memory<'_> {
    pub fn missing_share(&self) -> f64 {
        match self.profile.cached && self.profile.piping.is_none() {
            true => 0.0,
            false => missing_share(self.profile.bytes(), self.device, self.constants),
        }
    }

    /// The first-level cache looks up one line at a time, however little of it is wanted.
    pub fn first_level_copies(&self, has_mirror_butterflies: bool) -> f64 {
        let Self { profile, constants, .. } = self;
        let load = 1.0 + constants.load_line_ratio * (self.load.lines - 1.0);
        let store = 1.0 + constants.store_line_ratio * (self.store.lines - 1.0);
        let with_mirror_images =
            1.0 + f64::from(profile.traits.joins_pairs && !has_mirror_butterflies);
        profile.load.share() * load * with_mirror_images + profile.store.share() * store
    }

    /// The first level joins the loads of one sector, but hands on each store as it comes.
    pub fn last_level_copies(&self, width: u64) -> f64 {
        let Self { profile, constants, .. } = self;
        let load = rounded_up(self.load) + overhang(self.load, constants.unaligned_load_bytes);
        let store = self.store.sectors * constants.cache_store_ratio;
        let store = match self.sums_in_memory {
            true => store + self.store.sectors,
            false => store / profile.rounds as f64,
        };
        profile.load.share() * load
            + profile.store.share() * store
            + self.filter_copies(width, LOCAL_FILTER_BYTES)
            + self.operand_copies(LOCAL_FILTER_BYTES)
    }

    /// Where all of the data misses the cache.
    pub fn memory_copies(&self, width: u64, streams: bool) -> f64 {
        let Self { profile, constants, device, .. } = self;
        let load = profile.load.share()
            * rounded_up(self.load)
            * (1.0 + constants.lone_load_slowdown / sectors(self.load));
        let partial = f64::from(streams) * (self.store.sectors - 1.0).min(1.0);
        let store = profile.store.share()
            * (1.0 + overhang(self.store, constants.unaligned_store_bytes))
            * (1.0 + constants.lone_store_slowdown / sectors(self.store))
            * (1.0 + constants.partial_stream_slowdown * partial);
        let data = load / profile.load.reuse as f64 + store / profile.store.reuse as f64;
        let kept_bytes = device.cache_bytes / 2;
        self.with_pipelining(data)
            + self.filter_copies(width, kept_bytes)
            + self.operand_copies(kept_bytes)
    }

    /// The passes of a pipeline run at once, and share its one trip to memory between them.
    fn with_pipelining(&self, copies: f64) -> f64 {
        let Self { profile, constants, device, .. } = self;
        let Some(piping) = profile.piping else { return copies };
        let in_flight = profile.item_bytes() * (piping.passes - 1) as f64;
        let missing = (constants.item_pressure * in_flight / device.cache_bytes as f64).min(1.0);
        let trips = match profile.repeats {
            ..FEWEST_ITEMS => piping.passes as f64,
            _ => 1.0 + constants.missed_item_trips * missing,
        } + constants.ring_trips * f64::from(piping.has_ring);
        // What a crop in the first pass drops, or padding in the last adds, no other pass shares.
        let (load, store) = (profile.load.held_sixteenths, profile.store.held_sixteenths);
        let unshared = match piping.place {
            0 => load.saturating_sub(store),
            place if place + 1 == piping.passes => store.saturating_sub(load),
            _ => 0,
        };
        let share = 1.0 / piping.passes as f64;
        copies * trips * share + unshared as f64 / 16.0 * (1.0 - share)
    }

    /// As [`Memory::filter_copies`], for the arrays of formulas.
    fn operand_copies(&self, kept_bytes: u64) -> f64 {
        let supplied = self.profile.operands().filter(|operand| operand.bytes > kept_bytes);
        supplied.map(|operand| operand.point_bytes).sum::<u64>() as f64
            / self.profile.precision.complex_bytes() as f64
    }

    /// For the caller's filters, at a level that has to supply them if they have over `kept_bytes`.
    fn filter_copies(&self, width: u64, kept_bytes: u64) -> f64 {
        let profile = self.profile;
        let Some(filter) = profile.filter.filter(|filter| filter.bytes > kept_bytes) else {
            return 0.0;
        };
        let entry_bytes = profile.precision.real_bytes() << u8::from(!filter.is_real);
        let run_bytes = entry_bytes * width.div_ceil(1 + u64::from(profile.traits.mirrors_lines));
        // Columns of a filter seldom start on a sector, and so touch part of one more.
        let touched = match filter.columns {
            true => (run_bytes + SECTOR_BYTES / 2).max(SECTOR_BYTES) as f64 / run_bytes as f64,
            false => 1.0,
        };
        touched * entry_bytes as f64 / profile.precision.complex_bytes() as f64
    }
}
