//! Sets the switches by which one launch helps the next. They depend on a launch's place in its plan,
//! which is not known while its other settings are picked.

use super::finish::{Candidate, Finisher};
use crate::description::Family;
use crate::model::Profile;
use crate::schedule::Launch;
use fftune_kernels::spec::{Settings, TunedPass};

/// Cache hints gain where a launch moves more than the first of these times the cache's size, and
/// stores less than the second. Less stays there anyway, and of more, too small a share does.
const HINTED_CACHES: (f64, f64) = (0.6, 1.5);

/// Launches that take less than this many empty ones gain from ushering: a sixth of the time, after
/// another library's kernel. Longer ones lose about as often as they gain.
const BRIEF_LAUNCH: f64 = 2.15;

/// The settings of each launch, if any of them changes. What the measurements behind this do not
/// cover is left alone: other vendors, and rules.
fn handed_over(finisher: &Finisher, candidate: &Candidate) -> Option<Vec<Vec<Settings>>> {
    let (device, launches) = (finisher.picker.model.device, &candidate.schedule.launches);
    if device.family != Family::Cuda || candidate.used_rules {
        return None;
    }
    let feeds_next = |launch: &Launch| {
        is_worth_keeping(&finisher.picker.profiles(&launch.group()), device.cache_bytes)
    };
    let has_hints = launches[..launches.len() - 1].iter().any(feeds_next);
    let launch_us = candidate.estimated_us / launches.len() as f64;
    let are_brief = launch_us < BRIEF_LAUNCH * finisher.picker.model.least_us(0.0, false);
    let of_launch = |(at, launch): (usize, &Launch)| {
        let is_last = at + 1 == launches.len();
        let can_admit = device.overlaps_launches && launch.spec.pipeline.is_none();
        let of_pass = |TunedPass { pass, settings }: &TunedPass| {
            // Input that is broadcast is needed again, and so are partial sums.
            let is_hinted = has_hints && pass.formulas() == [None; 3] && !pass.traits().sums;
            Settings {
                keeps_result: is_hinted && !is_last,
                streaming: settings.streaming || (is_hinted && is_last),
                admits_next: settings.admits_next || (is_hinted && !is_last && can_admit),
                ushers_next: are_brief && !is_last && can_admit,
                ..settings.clone()
            }
        };
        launch.spec.passes.iter().map(of_pass).collect()
    };
    let settings: Vec<_> = launches.iter().enumerate().map(of_launch).collect();
    let changes = launches.iter().zip(&settings).any(|(launch, new)| launch.settings() != *new);
    changes.then_some(settings)
}

/// What a candidate would be estimated at with those switches, without the cost of lowering it again.
pub(super) fn estimate_with_handovers(finisher: &Finisher, candidate: &Candidate) -> f64 {
    handed_over(finisher, candidate)
        .map_or(candidate.estimated_us, |settings| estimate_with(finisher, candidate, &settings))
}

fn estimate_with(finisher: &Finisher, candidate: &Candidate, settings: &[Vec<Settings>]) -> f64 {
    let picker = &finisher.picker;
    let change_us = |(launch, settings): (&Launch, &Vec<Settings>)| {
        let before = Some(launch.settings()).filter(|before| before != settings)?;
        let profiles = picker.profiles(&launch.group());
        Some(picker.estimate(&profiles, settings)? - picker.estimate(&profiles, &before)?)
    };
    let launches = candidate.schedule.launches.iter().zip(settings);
    candidate.estimated_us + launches.filter_map(change_us).sum::<f64>()
}

pub(super) fn with_handovers(finisher: &Finisher, candidate: Candidate) -> Candidate {
    let Some(settings) = handed_over(finisher, &candidate) else { return candidate };
    let estimated_us = estimate_with(finisher, &candidate, &settings);
    let mut root = candidate.recipe.0.clone();
    for (path, settings) in candidate.schedule.leaves.iter().flatten().zip(settings.concat()) {
        if let Some(leaf) = root.at_mut(path) {
            leaf.kernel = Some(settings);
        }
    }
    match finisher.lower(root) {
        Ok(Candidate { recipe, schedule, .. }) => {
            Candidate { recipe, schedule, estimated_us, ..candidate }
        }
        Err(_) => candidate,
    }
}

fn is_worth_keeping(passes: &[Profile], cache_bytes: u64) -> bool {
    let (first, last) = (&passes[0], &passes[passes.len() - 1]);
    let caches = |pass: &Profile, share: f64| {
        pass.points() * pass.precision.complex_bytes() as f64 * share / cache_bytes as f64
    };
    let (loaded, stored) = (caches(first, first.load.share()), caches(last, last.store.share()));
    loaded + stored > HINTED_CACHES.0 && stored < HINTED_CACHES.1
}
