//! What one round of planning remembers, and how it picks the settings of a launch.

use super::cost::{CACHE_SPEEDUP, LAUNCH_US};
use super::measured::kernel_key;
use super::model::Model;
use super::occupancy::settle_blocks;
use super::profile::{Piping, Profile};
use super::settings::{Breadth, SHORTLIST, is_complete, ranked};
use super::{Regime, SearchSpace};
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
    /// If the settings were measured: the bytes of that launch over those of this one.
    pub growth: Option<f64>,
    /// The lag that was measured with these settings.
    pub lag: Option<u32>,
}

type Question = (Vec<Profile>, Vec<Settings>);

pub(super) struct Search<'a> {
    pub space: SearchSpace<'a>,
    pub model: Model<'a>,
    pub regime: Regime,
    pub outer_count: u64,
    picks: RefCell<HashMap<Question, Option<Pick>>>,
}

pub(super) fn profiles_of(group: &Group, outer_count: u64, regime: Regime) -> Vec<Profile> {
    let piping = |place: usize| {
        group.pipeline.as_ref().map(|pipeline| {
            let sixteenths = u64::from(pipeline.lag_sixteenths());
            Piping {
                passes: group.passes.len(),
                place,
                items: group.items(),
                lag_bytes: group.item_bytes().saturating_mul(sixteenths) / 16,
                has_ring: pipeline.ring.is_some(),
            }
        })
    };
    let passes = group.passes.iter().enumerate();
    passes
        .map(|(place, pass)| Profile::of(pass, outer_count, piping(place), regime.fits_cache))
        .collect()
}

impl<'a> Search<'a> {
    pub fn new(space: SearchSpace<'a>, outer_count: u64) -> Self {
        Self {
            space,
            model: Model { device: space.device, correction: space.advice.correction() },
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

    /// For each thread count that the passes could share, each pass's settings, fastest first.
    pub fn rankings(
        &self,
        profiles: &[Profile],
        given: &[Settings],
        breadth: Breadth,
        most: usize,
    ) -> Vec<Vec<Vec<(f64, Settings)>>> {
        let device = self.space.device;
        let rank = |threads: Option<u32>| -> Vec<_> {
            let each = |(profile, given): (&Profile, &Settings)| {
                ranked(
                    profile,
                    &Settings { threads: threads.unwrap_or(given.threads), ..given.clone() },
                    self.model,
                    breadth,
                    most,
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
            let pick = self.measured_or_modelled(group, profiles, given);
            self.picks.borrow_mut().insert(question.clone(), pick.clone());
            pick
        });
        pick.ok_or_else(|| self.explain_failure(group, &question.1))
    }

    pub fn check(&self, group: &Group, settings: &[Settings]) -> Result<()> {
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
        self.model.launch_us(profiles, settings, self.regime)
    }

    pub fn modelled(
        &self,
        group: &Group,
        profiles: &[Profile],
        given: &[Settings],
    ) -> Option<Pick> {
        let pick =
            |settings: Vec<Settings>, time_us| Pick { settings, time_us, growth: None, lag: None };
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
                .rankings(profiles, given, *breadth, SHORTLIST)
                .into_iter()
                .filter_map(firsts)
                .min_by(|a, b| a.time_us.total_cmp(&b.time_us))?;
            self.check(group, &best.settings).ok().map(|()| best)
        })
    }
}
