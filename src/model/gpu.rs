//! How long a pass takes on a GPU with given settings, from the device's limits and speeds.
//!
//! A pass keeps memory, the two levels of cache and the arithmetic units busy. The busiest sets the
//! pace, and the more blocks a compute unit holds, the better the others hide behind it.

use super::cluster::{self, Meetings};
use super::constants::Constants;
use super::formulas;
use super::memory::{Memory, missing_share};
use super::occupancy::Occupancy;
use super::profile::Profile;
use super::stage::Stage;
use super::work::Work;
use crate::description::{DeviceDescription, Family};
use crate::problem::Precision;
use fftune_kernels::pass::Side;
use fftune_kernels::spec::Settings;
use fftune_kernels::touches::Touches;
use fftune_kernels::{MOST_SUM_REGISTERS, rounds_in_flight};

/// For shared memory and the first-level cache, which are one unit.
const LOCAL_BYTES_A_CYCLE: f64 = 128.0;
const LANES_A_UNIT: f64 = 128.0;
/// NVIDIA's first-level cache is what the blocks leave of shared memory, and about this much more.
const LEAST_FIRST_LEVEL_BYTES: u64 = 28 << 10;

/// An estimate and its parts. All but `total_us` are for one tile on one compute unit.
#[derive(Clone, Copy)]
pub(crate) struct Timing {
    /// Without the launch.
    pub total_us: f64,
    /// The time from one tile to the next.
    pub pace_us: f64,
    pub memory_us: f64,
    pub cache_us: f64,
    /// In shared memory and the first-level cache.
    pub local_us: f64,
    pub computing_us: f64,
    /// A block's life, if it had the unit to itself.
    pub alone_us: f64,
    /// Of the pass's bytes, those that miss the last-level cache.
    pub missing_share: f64,
    pub load: Touches,
    pub store: Touches,
}

/// A smooth maximum: resources nearly as busy as the busiest do get in its way.
fn overlapped<const COUNT: usize>(times: [f64; COUNT]) -> f64 {
    times.iter().map(|time| time.powi(4)).sum::<f64>().sqrt().sqrt()
}

fn cycles_a_us(device: &DeviceDescription) -> f64 {
    device.f32_rate * 1e3 / (f64::from(device.compute_units) * LANES_A_UNIT)
}

fn memory_us(bytes: f64, device: &DeviceDescription, constants: &Constants) -> f64 {
    bytes / (device.memory_bandwidth * 1e3 * constants.memory_speedup)
}

pub(super) fn cache_us(bytes: f64, device: &DeviceDescription, constants: &Constants) -> f64 {
    bytes / (constants.cache_bytes_a_cycle * cycles_a_us(device) * f64::from(device.compute_units))
}

/// The least that a launch takes which loads and stores so many bytes, about half of them each way.
pub(super) fn least_us(
    bytes: f64,
    fits_cache: bool,
    device: &DeviceDescription,
    constants: &Constants,
) -> f64 {
    let missing = if fits_cache { 0.0 } else { missing_share(bytes, device, constants) };
    let in_cache = cache_us(bytes * (1.0 + constants.cache_store_ratio) / 2.0, device, constants);
    constants.launch_us + overlapped([memory_us(missing * bytes, device, constants), in_cache])
}

/// What a launch of so many passes takes besides them.
pub(super) fn launch_us(passes: usize, constants: &Constants) -> f64 {
    constants.launch_us + if passes > 1 { constants.counters_us } else { 0.0 }
}

/// What the resident blocks leave for tables and for loads in flight.
fn first_level_bytes(occupancy: &Occupancy, device: &DeviceDescription) -> f64 {
    let taken = match device.family {
        Family::Cuda => occupancy.shared_bytes + u64::from(device.reserved_shared_bytes),
        _ => 0,
    };
    let left = u64::from(device.unit_shared_bytes).saturating_sub(taken * occupancy.blocks);
    (left + LEAST_FIRST_LEVEL_BYTES) as f64
}

/// The bytes that a block asks for before it waits for any of them.
fn batch_bytes(profile: &Profile, settings: &Settings, first: &Stage, tile_points: u64) -> f64 {
    let (items, _) = first.items(tile_points, settings.width.into());
    let at_once = u64::from(settings.threads) * rounds_in_flight(profile.precision, first.radix);
    (items.min(at_once) * first.radix * profile.precision.complex_bytes()) as f64
        * profile.load.share()
}

pub(super) fn timing(
    pass @ (profile, settings, stages): (&Profile, &Settings, &[Stage]),
    occupancy: &Occupancy,
    device: &DeviceDescription,
    constants: &Constants,
) -> Option<Timing> {
    let &Occupancy { tile_points, tiles_a_unit, blocks, register_need, .. } = occupancy;
    let (first, last) = (stages.first()?, stages.last()?);
    let (width, is_piped) = (u64::from(settings.width), f64::from(profile.piping.is_some()));
    let point_bytes = profile.precision.complex_bytes() as f64;
    let (tile_bytes, cycles_a_us) = (tile_points as f64 * point_bytes, cycles_a_us(device));
    let columns = width >> u8::from(profile.traits.mirrors_lines);
    let [load, store] = [(Side::Load, first), (Side::Store, last)].map(|(side, stage)| {
        let traffic = cluster::traffic_of_a_block(profile, side, occupancy.spread);
        traffic.touches((side, &stage.facts), profile.precision, columns, tile_points)
    });
    let meetings = Meetings::of(profile, settings, constants);
    let threads = u64::from(settings.threads);
    let sums_in_memory =
        formulas::sum_registers(profile, tile_points.div_ceil(threads)) > MOST_SUM_REGISTERS;
    let memory = Memory { profile, load, store, sums_in_memory, device, constants };
    let work = Work::of(pass, tile_points, device.wavefront.into(), constants);

    let doubles = f64::from(profile.precision == Precision::F64) * work.arithmetic;
    let issuing = (constants.instruction_ratio * work.instructions / device.f32_rate)
        .max(constants.f64_ratio * doubles / device.f64_rate);
    let spilling = 1.0 + constants.spill_slowdown * (register_need - 1.0).max(0.0);
    let computing_us = spilling * issuing * f64::from(device.compute_units) / 1e3;

    let local_points =
        constants.shared_ratio * work.shared_accesses + constants.table_ratio * work.table_reads;
    let local_bytes = local_points * point_bytes
        + memory.first_level_copies(settings.mirror_butterflies) * tile_bytes;
    let local_us = local_bytes / LOCAL_BYTES_A_CYCLE / cycles_a_us;

    // The whole device shares the last-level cache and memory, so what counts is one wave of tiles.
    let wave_bytes = profile.points() * point_bytes / tiles_a_unit as f64;
    let first_level_bytes = first_level_bytes(occupancy, device);
    let crowding = (profile.line_points() as f64 * point_bytes / first_level_bytes).min(2.0);
    let table_copies = work.table_reads / tile_points as f64
        * (constants.table_miss_share * crowding + constants.pipelined_table_miss_share * is_piped);
    let cache_us =
        cache_us(wave_bytes * (memory.last_level_copies(width) + table_copies), device, constants)
            + meetings.cycles_a_byte * tile_bytes / cycles_a_us;
    let missing_share = memory.missing_share();
    let missing_bytes =
        wave_bytes * missing_share * memory.memory_copies(width, settings.streaming);
    let memory_us = memory_us(missing_bytes, device, constants);
    let moving_us = overlapped([memory_us, cache_us]);

    let load_latency_us = missing_share * constants.memory_latency_us
        + (1.0 - missing_share) * constants.cache_latency_us;
    let formulas_us =
        formulas::latency_us((profile, stages), (tile_points, threads, width), device);
    let latency_us = load_latency_us
        + constants.ticket_latency_us * is_piped
        + meetings.latency_us
        + formulas_us
        + constants.serial_cycles * work.serial / cycles_a_us;
    let room_bytes = constants.in_flight_share * first_level_bytes / blocks as f64 / load.lines;
    let in_flight_bytes = batch_bytes(profile, settings, first, tile_points).min(room_bytes);
    let later_batches = (tile_bytes * profile.load.share() / in_flight_bytes - 1.0).max(0.0);
    let unprefetched = if settings.prefetch { constants.prefetched_share } else { 1.0 };
    let alone_us = latency_us
        + load_latency_us * later_batches * unprefetched
        + constants.exposed_moving * moving_us
        + constants.exposed_computing * (computing_us + local_us);

    let starting_us = constants.block_interval_us.max(constants.ticket_interval_us * is_piped)
        / profile.rounds as f64;
    // This limit costs nothing until it is reached.
    let admitting_us = constants.admitting_interval_us * f64::from(settings.overlaps_next())
        / profile.rounds as f64;
    let pace_us =
        overlapped([moving_us, computing_us, local_us, alone_us / blocks as f64, starting_us])
            .max(admitting_us);
    let share = if profile.piping.is_some() { constants.pipelined_share } else { 1.0 };
    // The last block goes through its rounds alone, unless it has them in flight together.
    let rounds = if profile.axes.is_empty() { 1 } else { profile.rounds };
    let total_us = share
        * (pace_us * (tiles_a_unit - rounds) as f64
            + alone_us.max(pace_us) * rounds as f64
            + latency_us)
        + formulas::stalls_us(profile, formulas_us);
    Some(Timing {
        total_us,
        pace_us,
        memory_us,
        cache_us,
        local_us,
        computing_us,
        alone_us,
        missing_share,
        load,
        store,
    })
}
