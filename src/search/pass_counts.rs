//! What can be counted of a plan, for a device on which estimates and rules have never been timed.

use super::finish::Candidate;
use crate::description::{DeviceDescription, Family};
use crate::model::{Occupancy, Profile, Regime, stages};
use crate::problem::Problem;
use crate::schedule::Launch;

/// Less is better, and the passes count first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PassCounts {
    passes: usize,
    /// How many of them [leave a block alone](Occupancy::is_alone_on_amd) on its compute unit.
    with_lone_blocks: usize,
}

impl PassCounts {
    pub const LEAST: Self = Self { passes: 1, with_lone_blocks: 0 };

    pub fn of(candidate: &Candidate, problem: &Problem, device: &DeviceDescription) -> Self {
        let regime = Regime::of(problem, device);
        let with_lone_blocks = |launch: &Launch| {
            let profiles = Profile::of_group(&launch.group(), launch.outer_count, regime);
            let is_alone_on_amd = |(profile, settings): &(Profile, _)| {
                Occupancy::is_alone_on_amd(profile, settings, &stages(profile, settings), device)
            };
            profiles.into_iter().zip(launch.settings()).filter(is_alone_on_amd).count()
        };
        let launches = &candidate.schedule.launches;
        Self {
            passes: launches.iter().map(|launch| launch.spec.passes.len()).sum(),
            with_lone_blocks: launches.iter().map(with_lone_blocks).sum(),
        }
    }
}

/// The first of these, unless another has fewer passes with lone blocks and no more passes in all.
pub(super) fn with_fewest_lone_blocks<'a>(
    ranked: &[&'a Candidate],
    problem: &Problem,
    device: &DeviceDescription,
) -> Option<&'a Candidate> {
    let first = *ranked.first()?;
    if device.family != Family::Hip {
        return Some(first);
    }
    let most_passes = PassCounts::of(first, problem, device).passes;
    let counted = ranked.iter().map(|plan| (PassCounts::of(plan, problem, device), *plan));
    let as_short = counted.filter(|(counts, _)| counts.passes <= most_passes);
    as_short.min_by_key(|(counts, _)| counts.with_lone_blocks).map(|(_, plan)| plan)
}
