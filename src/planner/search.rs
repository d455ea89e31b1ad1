//! What one round of planning remembers, and how it picks the settings of a launch.

use super::cost::{CACHE_SPEEDUP, LAUNCH_US};
use super::occupancy::settle_blocks;
use super::profile::Profile;
use super::settings::{Breadth, estimate_us, is_complete, ranked};
use super::{KernelKey, Regime, SearchSpace};
use crate::description::Family;
use crate::error::{Error, Result};
use crate::schedule::Group;
use fftune_kernels::spec::{KernelSpec, Settings, TunedPass};
use std::cell::RefCell;
use std::collections::HashMap;

/// Settings for each pass of a launch, and what they are expected to take.
#[derive(Clone, Debug)]
pub(super) struct Pick {
    pub settings: Vec<Settings>,
    pub time_us: f64,
    pub measured: bool,
    /// The lag that was measured with these settings.
    pub lag: Option<u32>,
}

type Question = (Vec<Profile>, Vec<Settings>);

pub(super) struct Search<'a> {
    pub space: SearchSpace<'a>,
    pub regime: Regime,
    pub outer_count: u64,
    picks: RefCell<HashMap<Question, Option<Pick>>>,
}

pub(super) fn kernel_key(profiles: &[Profile], regime: Regime) -> (KernelKey, u64) {
    let shapes: Vec<_> = profiles.iter().map(Profile::shape).collect();
    (
        KernelKey { shape: shapes.join(" + "), regime },
        profiles.iter().map(Profile::bytes).sum::<f64>() as u64,
    )
}

pub(super) fn profiles_of(group: &Group, outer_count: u64, regime: Regime) -> Vec<Profile> {
    let items = group.pipeline.as_ref().map(|_| group.items());
    group
        .passes
        .iter()
        .map(|pass| Profile::of(pass, outer_count, items, regime.fits_cache || items.is_some()))
        .collect()
}

impl<'a> Search<'a> {
    pub fn new(space: SearchSpace<'a>, outer_count: u64) -> Self {
        Self {
            space,
            regime: Regime::of(space.problem, space.device),
            outer_count,
            picks: RefCell::default(),
        }
    }

    pub fn profiles(&self, group: &Group) -> Vec<Profile> {
        profiles_of(group, self.outer_count, self.regime)
    }

    /// The least that a pass over this many bytes can take.
    pub fn floor_us(&self, bytes: f64) -> f64 {
        let device = self.space.device;
        let speedup = if self.regime.fits_cache { CACHE_SPEEDUP } else { 1.0 };
        if device.family == Family::Cpu {
            0.0
        } else {
            LAUNCH_US + bytes / (device.memory_bandwidth * 1e3 * speedup)
        }
    }

    /// A launch's time from that of its passes.
    pub fn launch_us(&self, profiles: &[Profile], passes_us: f64) -> f64 {
        let [first, _, ..] = profiles else { return LAUNCH_US + passes_us };
        // The passes were timed as if cached, which holds while a few items fit. Counters take a launch to clear.
        let in_flight = first.bytes() / first.repeats as f64 * (profiles.len() - 1) as f64;
        let missing = (2.3 * in_flight / self.space.device.cache_bytes as f64).min(1.0);
        let useless = self.regime.fits_cache || first.repeats < 3;
        2.0 * LAUNCH_US + passes_us * if useless { CACHE_SPEEDUP } else { 1.0 + 0.43 * missing }
    }

    /// For each thread count that the passes could share, each pass's settings, fastest first.
    pub fn rankings(
        &self,
        profiles: &[Profile],
        given: &[Settings],
        breadth: Breadth,
    ) -> Vec<Vec<Vec<(f64, Settings)>>> {
        let device = self.space.device;
        let rank = |threads: Option<u32>| -> Vec<_> {
            let each = |(profile, given): (&Profile, &Settings)| {
                ranked(
                    profile,
                    &Settings { threads: threads.unwrap_or(given.threads), ..given.clone() },
                    device,
                    breadth,
                )
            };
            profiles.iter().zip(given).map(each).collect()
        };
        if profiles.len() == 1 {
            return vec![rank(None)];
        }
        let mut counts: Vec<_> = given
            .iter()
            .map(|settings| settings.threads)
            .filter(|threads| *threads > 0)
            .take(1)
            .collect();
        if counts.is_empty() {
            let favourites = breadth.map_or(1, |_| 4);
            counts.extend(
                rank(None)
                    .iter()
                    .flat_map(|ranking| ranking.iter().take(favourites))
                    .map(|(_, settings)| settings.threads),
            );
            counts.extend(
                [128, 256, 512]
                    .map(|count| device.block_threads.min(count))
                    .into_iter()
                    .filter(|_| breadth.is_some()),
            );
            counts.sort_unstable();
            counts.dedup();
        }
        counts.into_iter().map(|threads| rank(Some(threads))).collect()
    }

    /// The best settings that agree with those given: measured ones if there are any, else the model's.
    pub fn pick(&self, group: &Group, given: Vec<Settings>) -> Result<Pick> {
        let question = (self.profiles(group), given);
        let known = self.picks.borrow().get(&question).cloned();
        let pick = known.unwrap_or_else(|| {
            let (profiles, given) = &question;
            let pick = self
                .measured(group, profiles, given)
                .or_else(|| self.modelled(group, profiles, given));
            self.picks.borrow_mut().insert(question.clone(), pick.clone());
            pick
        });
        pick.ok_or_else(|| self.explain_failure(group, &question.1))
    }

    fn check(&self, group: &Group, settings: &[Settings]) -> Result<()> {
        if self.space.device.family == Family::Cpu {
            let odd = |(pass, settings): (&fftune_kernels::pass::Pass, &Settings)| {
                pass.mirrored_loops() > 0 && settings.width % 2 == 1
            };
            return if group.passes.iter().zip(settings).any(odd) {
                Err(Error::illegal("mirrored lines need an even width"))
            } else {
                Ok(())
            };
        }
        let passes = group
            .passes
            .iter()
            .zip(settings)
            .map(|(pass, settings)| TunedPass { pass: pass.clone(), settings: settings.clone() });
        let spec = KernelSpec {
            passes: passes.collect(),
            pipeline: group.pipeline.clone(),
            limits: self.space.device.limits(),
        };
        spec.check().map_err(|unfit| Error::illegal(unfit.0))
    }

    fn explain_failure(&self, group: &Group, given: &[Settings]) -> Error {
        let complete = group
            .passes
            .iter()
            .zip(given)
            .all(|(pass, settings)| is_complete(settings, pass.rank, self.space.device));
        let refusal = if complete { self.check(group, given).err() } else { None };
        refusal.unwrap_or_else(|| {
            let shapes = kernel_key(&self.profiles(group), self.regime).0.shape;
            Error::illegal(format!(
                "no such settings make one kernel of {shapes} on {}",
                self.space.device.arch
            ))
        })
    }

    pub fn settle(&self, profiles: &[Profile], settings: &mut [Settings]) {
        if self.space.device.family != Family::Cpu {
            settle_blocks(profiles, settings, self.space.device);
        }
    }

    pub fn estimate(&self, profiles: &[Profile], settings: &[Settings]) -> Option<f64> {
        let passes = profiles
            .iter()
            .zip(settings)
            .map(|(profile, settings)| estimate_us(profile, settings, self.space.device));
        Some(self.launch_us(profiles, passes.sum::<Option<f64>>()?))
    }

    fn measured(&self, group: &Group, profiles: &[Profile], given: &[Settings]) -> Option<Pick> {
        let (key, bytes) = kernel_key(profiles, self.regime);
        let kernel = self
            .space
            .advice
            .measured(&key)
            .filter(|kernel| kernel.leaves.len() == profiles.len())?;
        let settings: Vec<_> =
            kernel.leaves.iter().map(|leaf| leaf.kernel.clone()).collect::<Option<_>>()?;
        if given
            .iter()
            .zip(&settings)
            .any(|(given, measured)| *given != Settings::default() && given != measured)
        {
            return None;
        }
        self.check(group, &settings).ok()?;
        self.estimate(profiles, &settings)?;
        let time_us = LAUNCH_US
            + (kernel.time_us - LAUNCH_US).max(0.0) * bytes as f64 / kernel.bytes.max(1) as f64;
        Some(Pick { settings, time_us, measured: true, lag: kernel.leaves[0].choices.lag })
    }

    fn modelled(&self, group: &Group, profiles: &[Profile], given: &[Settings]) -> Option<Pick> {
        let pick = |settings: Vec<Settings>, time_us| Pick {
            settings,
            time_us,
            measured: false,
            lag: None,
        };
        if profiles
            .iter()
            .zip(given)
            .all(|(profile, settings)| is_complete(settings, profile.axes.len(), self.space.device))
        {
            self.check(group, given).ok()?;
            return Some(pick(given.to_vec(), self.estimate(profiles, given)?));
        }
        // What is given may rule out all of the usual settings, and yet leave others.
        let breadths: &[Breadth] = if given.iter().all(|settings| *settings == Settings::default())
        {
            &[None]
        } else {
            &[None, Some(super::Effort::Normal)]
        };
        breadths.iter().find_map(|breadth| {
            let firsts = |rankings: Vec<Vec<(f64, Settings)>>| {
                let first = |ranking: Vec<(f64, Settings)>| Some(ranking.into_iter().next()?.1);
                let mut settings: Vec<_> =
                    rankings.into_iter().map(first).collect::<Option<_>>()?;
                if given.iter().all(|settings| settings.resident_blocks == 0) {
                    self.settle(profiles, &mut settings);
                }
                let time_us = self.estimate(profiles, &settings)?;
                Some(pick(settings, time_us))
            };
            let best = self
                .rankings(profiles, given, *breadth)
                .into_iter()
                .filter_map(firsts)
                .min_by(|a, b| a.time_us.total_cmp(&b.time_us))?;
            self.check(group, &best.settings).ok().map(|()| best)
        })
    }
}
