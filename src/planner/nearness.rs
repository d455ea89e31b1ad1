//! How well a recipe that was tuned for one problem carries over to another of the same transform.

use crate::description::{DeviceDescription, Family};
use crate::model::Regime;
use crate::problem::{Layout, Problem};
use crate::recipe::Recipe;
use crate::search::{Candidate, SearchSpace};

/// A batch within this factor of the tuned one suits the same plan.
const SIMILAR_BATCH: u64 = 2;
/// About the error of two estimates.
const TOLERATED_HANDICAP: f64 = 1.15;

/// How unlike two problems of one transform are, in doublings of the batch. `None` if only one has
/// unit stride, or if they differ in storage, extents or expressions, since the two then want different kernels.
pub(super) fn distance(asked: &Problem, tuned: &Problem, on_another_model: bool) -> Option<f64> {
    let differs = |side: fn(&Problem) -> &Layout| {
        let (asked, tuned) = (side(asked), side(tuned));
        asked.strides() != tuned.strides() || asked.array_type() != tuned.array_type()
    };
    let shifts = |problem: &Problem| [problem.input(), problem.output()].map(Layout::is_shifted);
    let contents = |problem: &Problem| {
        let storages = [problem.input(), problem.output()].map(Layout::storage);
        let extents = [problem.input_lengths(), problem.output_lengths()];
        let around =
            (problem.expressions.at.clone(), problem.summed_loops(), problem.adds_overlaps());
        (problem.has_unit_stride(), storages, extents, problem.changes_types(), around)
    };
    // Each difference counts as so many doublings: the more of a plan it changes, the more.
    let penalties = [
        (asked.overwrite_input() != tuned.overwrite_input(), 1.0),
        (asked.placement() != tuned.placement(), 2.0),
        (differs(Problem::input) || differs(Problem::output), 2.0),
        (asked.is_packed() != tuned.is_packed(), 1.0),
        (shifts(asked) != shifts(tuned), 1.0),
        (on_another_model, 2.5),
    ];
    let doublings = (asked.batch() as f64 / tuned.batch() as f64).log2().abs();
    let penalty: f64 = penalties.iter().filter(|(applies, _)| *applies).map(|(_, cost)| cost).sum();
    (contents(asked) == contents(tuned)).then_some(doublings + penalty)
}

/// Whether the other batch is known not to matter, which saves planning for a comparison.
pub(super) fn scales_safely(asked: &Problem, tuned: &Problem, device: &DeviceDescription) -> bool {
    let is_steady = !Regime::of(tuned, device).fits_cache;
    device.family == Family::Cpu
        || (tuned.batch() <= SIMILAR_BATCH * asked.batch()
            && (is_steady || asked.batch() <= SIMILAR_BATCH * tuned.batch()))
}

/// A recipe that spreads one transform over the device wastes time on a thousand, and the reverse.
/// The model underrates many winners, so what counts is how much more it dislikes this one here.
pub(super) fn is_outgrown(space: SearchSpace, recipe: &Recipe, tuned: &Problem) -> bool {
    let handicap = |problem| {
        let space = SearchSpace { problem, ..space };
        Some(space.complete(recipe).ok()?.estimated_us / space.best().ok()?.estimated_us)
    };
    handicap(space.problem).is_some_and(|here| {
        here > TOLERATED_HANDICAP
            && handicap(tuned).is_some_and(|there| here > TOLERATED_HANDICAP * there)
    })
}

/// The same for the winner of a problem's bare transforms, which is `inside` a recipe for the problem.
pub(super) fn loses_its_lead(
    [inside, usual]: [&Candidate; 2],
    bare: SearchSpace,
    winner: &Candidate,
) -> bool {
    let here = inside.estimated_us / usual.estimated_us;
    here > TOLERATED_HANDICAP
        && bare
            .best()
            .is_ok_and(|best| here > TOLERATED_HANDICAP * winner.estimated_us / best.estimated_us)
}
