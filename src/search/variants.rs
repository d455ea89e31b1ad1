//! Very different kernel settings for one launch of a candidate, for the tuner to measure.

use super::effort::Effort;
use super::finish::Candidate;
use super::ranking::{Ranking, rankings};
use super::retune::{Retuner, Tuning};
use fftune_kernels::spec::Settings;
use std::collections::HashMap;

/// What a variant loses in rank for each earlier one with the same radices, width, threads or cluster.
const SAMENESS_PENALTY: f64 = 0.012;
/// Variants are drawn from this many times their number of the model's favourites.
const POOL_FACTOR: usize = 24;

/// Takes the best that is left, again and again, and counts it against an entry to be like one taken.
fn spread(mut pool: Vec<(f64, Vec<Settings>)>, count: usize) -> Vec<Vec<Settings>> {
    let traits = |all: &[Settings]| -> Vec<(usize, u8, Vec<u32>)> {
        let of_pass = |(pass, settings): (usize, &Settings)| {
            let mut radices = settings.radices.concat();
            radices.sort_unstable();
            let per_line = settings.threads * 4 / settings.width;
            [
                (pass, 0, radices),
                (pass, 1, vec![settings.width]),
                (pass, 2, vec![per_line]),
                (pass, 3, vec![settings.cluster]),
            ]
        };
        all.iter().enumerate().flat_map(of_pass).collect()
    };
    pool.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut pool: Vec<_> = pool
        .into_iter()
        .take(count.saturating_mul(POOL_FACTOR))
        .map(|(time, settings)| (time, traits(&settings), settings))
        .collect();
    let mut seen: HashMap<_, f64> = HashMap::new();
    let mut taken = Vec::new();
    while taken.len() < count {
        let score = |(time, traits, settings): &(f64, Vec<_>, Vec<Settings>)| {
            time * (1.0
                + SAMENESS_PENALTY * traits.iter().filter_map(|each| seen.get(each)).sum::<f64>()
                    / settings.len() as f64)
        };
        let scores = pool.iter().map(score).enumerate();
        let Some((best, _)) = scores.min_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        let (_, traits, settings) = pool.swap_remove(best);
        traits.into_iter().for_each(|each| *seen.entry(each).or_default() += 1.0);
        taken.push(settings);
    }
    taken
}

/// Up to `count` of the model's favourites, spread over radices, tiles and threads.
pub(super) fn variants(launch: &Retuner, effort: Effort, count: usize) -> Vec<Candidate> {
    let Retuner { profiles, current, .. } = launch;
    let open = vec![Settings::default(); profiles.len()];
    let mut pool = Vec::new();
    for rankings in rankings(profiles, &open, launch.model(), Some(effort), usize::MAX) {
        // The passes of a pipeline vary together, so that each measurement tells something of all.
        let spread_out = |ranking: Ranking| match profiles.len() {
            1 => ranking.into_iter().map(|(_, settings)| settings).collect(),
            _ => spread(ranking.into_iter().map(|(time, one)| (time, vec![one])).collect(), count)
                .concat(),
        };
        let lists: Vec<Vec<Settings>> = rankings.into_iter().map(spread_out).collect();
        for place in 0..lists.iter().map(Vec::len).min().unwrap_or(0) {
            let tuning = launch.settled(lists.iter().map(|list| list[place].clone()).collect());
            pool.extend(launch.estimate(&tuning).map(|time| (time, tuning.settings)));
        }
    }
    // The switches that won so far are likely to suit other shapes too.
    let keep_switches = |mut settings: Vec<Settings>| {
        for (new, old) in settings.iter_mut().zip(&current.settings) {
            (new.streaming, new.diagonal, new.prefetch) =
                (old.streaming, old.diagonal, old.prefetch);
            (new.keeps_result, new.admits_next, new.ushers_next) =
                (old.keeps_result, old.admits_next, old.ushers_next);
        }
        Tuning { settings, lag: current.lag }
    };
    let tunings = spread(pool, count.saturating_add(1)).into_iter().map(keep_switches);
    launch.candidates(tunings).take(count).collect()
}
