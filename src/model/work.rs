//! What the threads of one tile execute.

use super::constants::Constants;
use super::profile::Profile;
use super::stage::Stage;
use crate::problem::Storage;
use fftune_kernels::phases::Phase;
use fftune_kernels::spec::Settings;
use fftune_kernels::traffic::Traffic;

/// Instructions for each point: to load and store it, for a chirp, and to convert a half storage.
const EDGE_INSTRUCTIONS: f64 = 2.0;
const CHIRP_INSTRUCTIONS: f64 = 2.0;
const CONVERSION_INSTRUCTIONS: f64 = 2.0;
/// To load a partial sum, and add to it.
const SUM_INSTRUCTIONS: f64 = 3.0;

/// Counts over all of a tile's lanes, idle ones in a busy wavefront too.
#[derive(Default)]
pub(super) struct Work {
    pub instructions: f64,
    /// Those in the problem's precision.
    pub arithmetic: f64,
    /// The instructions of the busiest thread alone.
    pub serial: f64,
    /// Points that go to or come from shared memory.
    pub shared_accesses: f64,
    pub table_reads: f64,
}

fn edge_instructions(profile: &Profile, settings: &Settings, constants: &Constants) -> f64 {
    let sides = |has: [bool; 2]| has.map(f64::from).iter().sum::<f64>();
    let edges = [profile.load, profile.store];
    EDGE_INSTRUCTIONS
        + f64::from(profile.formula_instructions())
        + SUM_INSTRUCTIONS * f64::from(profile.traits.sums)
        + CONVERSION_INSTRUCTIONS * sides(edges.map(|edge| edge.storage != Storage::Full))
        + CHIRP_INSTRUCTIONS * f64::from(profile.traits.chirps)
        + constants.reflection_instructions * sides(edges.map(|edge| edge.reflected))
        + constants.twiddle_instructions * f64::from(profile.traits.twiddles)
        + constants.join_instructions
            * f64::from(profile.traits.joins_pairs && !settings.mirror_butterflies)
        + constants.twin_instructions * f64::from(settings.mirror_butterflies)
        + constants.ordered_split_instructions * f64::from(profile.splits_in_order(settings))
}

/// A thread whose points all have one place in their rows finds it only once.
fn copy_instructions(profile: &Profile, edge: Traffic, threads: u64, constants: &Constants) -> f64 {
    let Some(&row) = profile.axes.first() else { return 0.0 };
    let keeps_place = threads.is_multiple_of(row) || row.is_multiple_of(threads);
    f64::from(edge.has_gaps() && !keeps_place)
        * (constants.row_finding_instructions
            + constants.mirror_finding_instructions * f64::from(edge.sixteenths < 16))
}

impl Work {
    pub fn of(
        (profile, settings, stages): (&Profile, &Settings, &[Stage]),
        tile_points: u64,
        wavefront: u64,
        constants: &Constants,
    ) -> Self {
        let (threads, width) = (u64::from(settings.threads), u64::from(settings.width));
        let block_threads = threads.next_multiple_of(wavefront);
        let on_edges = edge_instructions(profile, settings, constants);
        let operand_bytes: u64 = profile.operands().map(|operand| operand.point_bytes).sum();
        let operand_reads = operand_bytes as f64 / profile.precision.complex_bytes() as f64;
        let mut work = Self {
            instructions: tile_points as f64 * on_edges,
            arithmetic: tile_points as f64 * on_edges,
            serial: tile_points.div_ceil(threads) as f64 * on_edges,
            table_reads: tile_points as f64 * (f64::from(profile.traits.chirps) + operand_reads),
            ..Self::default()
        };
        let parts = 1.0 + f64::from(settings.exchange_in_parts);
        for (at, stage) in stages.iter().enumerate() {
            let (is_first, is_last) = (at == 0, at + 1 == stages.len());
            let (items, item_points) = stage.items(tile_points, width);
            let lanes =
                items / threads * block_threads + (items % threads).next_multiple_of(wavefront);
            let occupied = (lanes * item_points) as f64;
            let [inputs, results] = stage.live_shares();
            let halved_sides = f64::from(inputs < 1.0 || is_first && profile.load.sixteenths < 16)
                + f64::from(results < 1.0 || is_last && profile.store.sixteenths < 16);
            let folded =
                constants.folded_instructions * halved_sides * f64::from(stage.radix.ilog2());
            let arithmetic = (stage.arithmetic - folded).max(stage.arithmetic / 2.0);
            let copying = match stage.facts.phase {
                Phase::Copy if is_first => {
                    copy_instructions(profile, profile.load, threads, constants)
                }
                Phase::Copy => copy_instructions(profile, profile.store, threads, constants),
                _ => 0.0,
            };
            let each = arithmetic
                + copying
                + constants.table_instructions * stage.table_reads
                + constants.rader_instructions * f64::from(stage.facts.is_in_rader)
                + stage.index_work
                + parts;
            work.instructions += occupied * each;
            work.arithmetic += occupied * arithmetic;
            work.serial += (items.div_ceil(threads) * item_points) as f64 * each
                + parts * constants.barrier_instructions;
            work.shared_accesses +=
                occupied * (inputs * f64::from(!is_first) + results * f64::from(!is_last));
            work.table_reads += occupied * stage.table_reads;
        }
        work
    }
}
