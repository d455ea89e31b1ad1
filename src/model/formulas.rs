//! What expressions and sums add to a tile. Their work lies in single stages, where few threads may
//! be left to do it, and their operands are loaded only there.

use super::memory::LOCAL_FILTER_BYTES;
use super::profile::Profile;
use super::stage::Stage;
use crate::description::DeviceDescription;
use fftune_kernels::MOST_SUM_REGISTERS;
use fftune_kernels::phases::Phase;
use fftune_kernels::traffic::FormulaTraffic;

/// For so many points a thread has operands under way at once.
const MOST_OPERANDS_IN_FLIGHT: u64 = 16;
/// The wait for an operand on a busy device: from the first-level cache, the last, and memory.
const OPERAND_LATENCIES_US: [f64; 3] = [0.05, 0.3, 0.6];
/// A formula is a chain in which each instruction waits for the last, unlike a butterfly.
const INSTRUCTION_LATENCY_US: f64 = 0.002;
/// How much longer that takes among the other blocks of a compute unit.
const CROWDED_SLOWDOWN: f64 = 2.0;
/// What a pipeline's lag leaves over, beyond the life of a plain tile.
const SPARE_LAG_US: f64 = 2.0;

/// The formulas that a stage computes, with their places: the load, the spectrum and the store.
fn formulas_in<'a>(
    profile: &'a Profile,
    stages: &[Stage],
    at: usize,
) -> impl Iterator<Item = (usize, &'a FormulaTraffic)> + use<'a> {
    let turns = matches!(
        stages[at].facts.phase,
        Phase::Turn(_) | Phase::MirrorTurn(_) | Phase::Product | Phase::BetweenChirps(_)
    );
    let is_here = [at == 0, turns && !stages[at].facts.is_in_rader, at + 1 == stages.len()];
    let all = profile.formulas.iter().flat_map(|formulas| formulas.iter().enumerate());
    all.filter(move |(place, _)| is_here[*place])
}

/// Those that a thread's sums need. Beyond [`MOST_SUM_REGISTERS`], they are kept in memory.
pub(super) fn sum_registers(profile: &Profile, thread_points: u64) -> u64 {
    let bytes = profile.store.share() * (thread_points * profile.precision.complex_bytes()) as f64;
    if profile.traits.sums && profile.rounds > 1 { (bytes / 4.0).ceil() as u64 } else { 0 }
}

/// What a stage holds beyond so many points, of all that a thread has in a tile.
pub(super) fn registers(
    (profile, stages, at): (&Profile, &[Stage], usize),
    points: u64,
    thread_points: u64,
) -> u64 {
    let of_place = |(place, formula): (usize, &FormulaTraffic)| {
        // A turn has room for a filter's entry already.
        let each = formula.operands.iter().map(|operand| operand.registers).sum::<u64>();
        each.saturating_sub(if place == 1 { 2 } else { 0 }) * points.min(MOST_OPERANDS_IN_FLIGHT)
    };
    formulas_in(profile, stages, at).map(of_place).max().unwrap_or(0)
        + sum_registers(profile, thread_points).min(MOST_SUM_REGISTERS)
}

/// What formulas add to the life of a block that has its compute unit to itself.
pub(super) fn latency_us(
    (profile, stages): (&Profile, &[Stage]),
    (tile_points, threads, width): (u64, u64, u64),
    device: &DeviceDescription,
) -> f64 {
    if profile.formulas.is_none() {
        return 0.0;
    }
    let of_stage = |at: usize| {
        let (items, item_points) = stages[at].items(tile_points, width);
        let rounds = items.div_ceil(threads);
        let of_formula = |(place, formula): (usize, &FormulaTraffic)| {
            let level = |bytes: u64| {
                usize::from(bytes > LOCAL_FILTER_BYTES)
                    + usize::from(bytes > device.cache_bytes / 2)
            };
            let furthest = formula.operands.iter().map(|operand| level(operand.bytes)).max();
            // Those of the load are asked for together with the data.
            let wait_us = furthest.filter(|_| place > 0).map_or(0.0, |it| OPERAND_LATENCIES_US[it]);
            wait_us * item_points.div_ceil(MOST_OPERANDS_IN_FLIGHT) as f64
                + INSTRUCTION_LATENCY_US * (item_points * u64::from(formula.instructions)) as f64
        };
        rounds as f64 * formulas_in(profile, stages, at).map(of_formula).sum::<f64>()
    };
    (0..stages.len()).map(of_stage).sum()
}

/// A tile that outlives a pipeline's lag holds up the next pass, once for each lag's worth of items.
pub(super) fn stalls_us(profile: &Profile, latency_us: f64) -> f64 {
    let feeding = profile.piping.filter(|piping| piping.place + 1 < piping.passes);
    feeding.map_or(0.0, |piping| {
        let lags = profile.repeats as f64 * profile.item_bytes() / piping.lag_bytes.max(1) as f64;
        (CROWDED_SLOWDOWN * latency_us - SPARE_LAG_US).max(0.0) * lags
    })
}
