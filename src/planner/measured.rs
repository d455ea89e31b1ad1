//! Carries the timing of a launch over to another problem that needs one like it.

use super::profile::Profile;
use super::search::{Pick, Search};
use super::{KernelKey, Regime};
use crate::schedule::Group;
use fftune_kernels::spec::Settings;
use std::ops::RangeInclusive;

/// Settings that were measured give way only to a far better estimate.
const LEAST_GAIN_ON_MEASURED: f64 = 0.88;
const SIMILAR_SIZES: RangeInclusive<f64> = 0.5..=2.0;
/// Up to here, the size of a pipeline's items makes no difference.
const SMALL_ITEM_BYTES: f64 = (1 << 19) as f64;

/// With the bytes that the launch moves.
pub(super) fn kernel_key(profiles: &[Profile], regime: Regime) -> (KernelKey, u64) {
    let mut shape = profiles.iter().map(Profile::shape).collect::<Vec<_>>().join(" + ");
    if let [first @ Profile { piping: Some(piping), .. }, ..] = profiles {
        let bits = first.item_bytes().max(SMALL_ITEM_BYTES).log2().ceil();
        shape += &format!(" items<=2^{bits}{}", if piping.has_ring { " ring" } else { "" });
    }
    // Within a strided problem, a launch that meets no gaps runs as it would in a packed one.
    let unit_stride = regime.unit_stride || profiles.iter().all(Profile::is_dense);
    let bytes = profiles.iter().map(Profile::bytes).sum::<f64>() as u64;
    (KernelKey { shape, regime: Regime { unit_stride, ..regime } }, bytes)
}

impl Search<'_> {
    pub fn measured_or_modelled(
        &self,
        group: &Group,
        profiles: &[Profile],
        given: &[Settings],
    ) -> Option<Pick> {
        let modelled = || self.modelled(group, profiles, given);
        let Some(measured) = self.measured(group, profiles, given) else { return modelled() };
        // In the cache, the best tile depends on how many there are to share among the compute units.
        let may_not_suit = self.regime.fits_cache
            && measured.growth.is_some_and(|growth| !SIMILAR_SIZES.contains(&growth));
        let is_better =
            |modelled: &Pick| modelled.time_us < self.time_to_beat_us(profiles, &measured);
        may_not_suit.then(modelled).flatten().filter(is_better).or(Some(measured))
    }

    /// What other settings must be estimated at, to replace those that were measured.
    pub fn time_to_beat_us(&self, profiles: &[Profile], measured: &Pick) -> f64 {
        let estimate_us = self.estimate(profiles, &measured.settings).unwrap_or(f64::INFINITY);
        LEAST_GAIN_ON_MEASURED * estimate_us.min(measured.time_us)
    }

    /// The fastest stored settings, if they agree with those given.
    pub fn measured(
        &self,
        group: &Group,
        profiles: &[Profile],
        given: &[Settings],
    ) -> Option<Pick> {
        let found = self.measured_as(profiles, group, profiles, given);
        // Settings are picked before it is known whether a pipeline gets a ring.
        found.or_else(|| {
            let has_ring = profiles.first()?.piping?.has_ring;
            let other: Vec<_> =
                profiles.iter().map(|profile| profile.with_ring(!has_ring)).collect();
            self.measured_as(&other, group, profiles, given)
        })
    }

    fn measured_as(
        &self,
        timed: &[Profile],
        group: &Group,
        profiles: &[Profile],
        given: &[Settings],
    ) -> Option<Pick> {
        let (key, bytes) = kernel_key(timed, self.regime);
        let kernel = self
            .space
            .advice
            .measured(&key)
            .filter(|kernel| kernel.leaves.len() == profiles.len())?;
        let settings: Vec<_> =
            kernel.leaves.iter().map(|leaf| leaf.kernel.clone()).collect::<Option<_>>()?;
        let disagrees = |(given, measured): (&Settings, &Settings)| {
            *given != Settings::default() && given != measured
        };
        if given.iter().zip(&settings).any(disagrees) {
            return None;
        }
        self.check(group, &settings).ok()?;
        // Time is not in proportion to bytes where latency or a last wave of blocks counts.
        let growth = kernel.bytes as f64 / bytes.max(1) as f64;
        let timed: Vec<_> = timed.iter().map(|profile| profile.grown(growth)).collect();
        let ratio = self.estimate(profiles, &settings)? / self.estimate(&timed, &settings)?;
        let lag = kernel.leaves[0].choices.lag;
        Some(Pick { settings, time_us: kernel.time_us * ratio, growth: Some(growth), lag })
    }
}
