//! Picks the settings of one launch: those measured for a launch like it, or else the model's.

use super::advice::Advice;
use super::effort::{Breadth, Effort};
use super::ranking::{Ranking, SHORTLIST, rankings};
use super::settings::is_complete;
use crate::description::Family;
use crate::error::{Error, Result};
use crate::model::{KernelKey, Model, Profile, Regime, settle_blocks};
use crate::schedule::Group;
use fftune_kernels::pass::Pass;
use fftune_kernels::spec::{KernelSpec, Settings, TunedPass};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;

/// Settings that were measured give way only to a far better estimate.
const LEAST_GAIN_ON_MEASURED: f64 = 0.88;
/// In the cache, the best tile depends on how many there are to share among the compute units. So
/// there, settings that were measured on more or less data than this must defend themselves.
const SIMILAR_SIZES: RangeInclusive<f64> = 0.5..=2.0;

/// Settings for each pass of a launch, and what they are expected to take.
#[derive(Clone, Debug)]
pub(super) struct Pick {
    pub settings: Vec<Settings>,
    pub time_us: f64,
    /// If the settings were measured: the bytes of that launch over those of this one.
    pub growth: Option<f64>,
    /// The lag that was measured with these settings.
    pub lag: Option<u32>,
}

/// The passes of a launch, and what a recipe says of their settings.
type Question = (Vec<Profile>, Vec<Settings>);

pub(super) struct Picker<'a> {
    pub model: Model<'a>,
    pub regime: Regime,
    /// How often each launch repeats its passes: as a rule, the batch.
    pub outer_count: u64,
    advice: &'a dyn Advice,
    /// Trees share most of their launches.
    answers: RefCell<HashMap<Question, Option<Pick>>>,
}

impl<'a> Picker<'a> {
    pub fn new(model: Model<'a>, advice: &'a dyn Advice, regime: Regime, outer_count: u64) -> Self {
        Self { model, regime, outer_count, advice, answers: RefCell::default() }
    }

    pub fn profiles(&self, group: &Group) -> Vec<Profile> {
        Profile::of_group(group, self.outer_count, self.regime)
    }

    pub fn estimate(&self, profiles: &[Profile], settings: &[Settings]) -> Option<f64> {
        self.model.launch_us(profiles, settings)
    }

    /// The best settings that agree with those given. Every recipe comes through here to the model.
    pub fn pick(&self, group: &Group, given: Vec<Settings>) -> Result<Pick> {
        // The host ignores all other settings but the width, and its model takes any.
        if self.model.device.family != Family::Cpu {
            let limits = self.model.device.limits();
            group
                .passes
                .iter()
                .zip(&given)
                .try_for_each(|(pass, it)| it.check_for(pass, limits))?;
        } else if given.iter().any(|settings| settings.cluster > 1) {
            return Err(Error::illegal("the cpu back end has no clusters"));
        }
        let question = (self.profiles(group), given);
        let (profiles, given) = &question;
        let known = self.answers.borrow().get(&question).cloned();
        let pick = known.unwrap_or_else(|| {
            let pick = self.measured_or_modelled(group, profiles, given);
            self.answers.borrow_mut().insert(question.clone(), pick.clone());
            pick
        });
        pick.ok_or_else(|| {
            let refusal = self.are_complete(group, given).then(|| self.check(group, given).err());
            refusal.flatten().unwrap_or_else(|| {
                let (shape, arch) =
                    (KernelKey::of(profiles, self.regime).0.shape, &self.model.device.arch);
                Error::illegal(format!("no such settings make one kernel of {shape} on {arch}"))
            })
        })
    }

    fn are_complete(&self, group: &Group, given: &[Settings]) -> bool {
        let mut passes = group.passes.iter().zip(given);
        passes.all(|(pass, settings)| is_complete(settings, pass.rank, self.model.device))
    }

    fn check(&self, group: &Group, settings: &[Settings]) -> Result<()> {
        let mut passes = group.passes.iter().zip(settings);
        if self.model.device.family == Family::Cpu {
            return match passes.any(|(pass, tile)| pass.mirrored_loops() > 0 && tile.width % 2 == 1)
            {
                true => Err(Error::illegal("mirrored lines need an even width")),
                false => Ok(()),
            };
        }
        let tuned = |(pass, settings): (&Pass, &Settings)| TunedPass {
            pass: pass.clone(),
            settings: settings.clone(),
        };
        let (pipeline, limits) = (group.pipeline.clone(), self.model.device.limits());
        Ok(KernelSpec { passes: passes.map(tuned).collect(), pipeline, limits }.check()?)
    }

    fn measured_or_modelled(
        &self,
        group: &Group,
        profiles: &[Profile],
        given: &[Settings],
    ) -> Option<Pick> {
        let modelled = || self.modelled(group, profiles, given);
        let Some(measured) = self.measured(group, profiles, given) else { return modelled() };
        let is_other_size = measured.growth.is_some_and(|growth| !SIMILAR_SIZES.contains(&growth));
        // Operands need registers, which settings for the bare transforms may not leave.
        let may_not_suit = (self.regime.fits_cache && is_other_size)
            || profiles.iter().any(|it| it.formulas.is_some() || it.traits.sums);
        let is_better =
            |modelled: &Pick| modelled.time_us < self.time_to_beat_us(profiles, &measured);
        may_not_suit.then(modelled).flatten().filter(is_better).or(Some(measured))
    }

    fn modelled(&self, group: &Group, profiles: &[Profile], given: &[Settings]) -> Option<Pick> {
        let priced = |settings: Vec<Settings>| {
            let time_us = self.estimate(profiles, &settings)?;
            Some(Pick { settings, time_us, growth: None, lag: None })
        };
        if self.are_complete(group, given) {
            self.check(group, given).ok()?;
            return priced(given.to_vec());
        }
        let firsts = |rankings: Vec<Ranking>| {
            let first = |ranking: Ranking| Some(ranking.into_iter().next()?.1);
            let mut settings: Vec<_> = rankings.into_iter().map(first).collect::<Option<_>>()?;
            if given.iter().all(|settings| settings.resident_blocks == 0) {
                settle_blocks(profiles, &mut settings, self.model.device);
            }
            priced(settings)
        };
        let best = |breadth: Breadth| {
            let all = rankings(profiles, given, self.model, breadth, SHORTLIST).into_iter();
            let best = all.filter_map(firsts).min_by(|a, b| a.time_us.total_cmp(&b.time_us))?;
            self.check(group, &best.settings).ok().map(|()| best)
        };
        // What is given may rule out all of the usual settings, and yet leave others.
        let is_bound = given.iter().any(|settings| *settings != Settings::default());
        best(None).or_else(|| is_bound.then(|| best(Some(Effort::Normal)))?)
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
        // Settings are picked before it is known whether a pipeline gets a ring.
        let with_or_without_ring = |timed: &[Profile]| {
            self.measured_as(timed, group, profiles, given).or_else(|| {
                let has_ring = timed.first()?.piping?.has_ring;
                let other: Vec<_> =
                    timed.iter().map(|profile| profile.with_ring(!has_ring)).collect();
                self.measured_as(&other, group, profiles, given)
            })
        };
        // Until it is measured itself, a launch starts from the settings of its bare transforms.
        with_or_without_ring(profiles).or_else(|| {
            let bare: Vec<_> = profiles.iter().map(Profile::bare).collect();
            with_or_without_ring(Some(&bare).filter(|other| *other != profiles)?)
        })
    }

    fn measured_as(
        &self,
        timed: &[Profile],
        group: &Group,
        profiles: &[Profile],
        given: &[Settings],
    ) -> Option<Pick> {
        let (key, bytes) = KernelKey::of(timed, self.regime);
        let kernel =
            self.advice.measured(&key).filter(|kernel| kernel.leaves.len() == profiles.len())?;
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
