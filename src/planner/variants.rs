//! Other kernel settings for one launch of a candidate, for the tuner to measure.

use super::cost::stages;
use super::occupancy::Occupancy;
use super::profile::Profile;
use super::search::Search;
use super::settings::{radix_choices, thread_choices, width_choices};
use super::{Candidate, Effort, launch_group, launch_settings};
use crate::description::Family;
use fftune_kernels::spec::Settings;
use std::collections::{HashMap, HashSet};

/// What a variant loses in rank for each earlier one with the same radices, width or threads.
const SAMENESS_PENALTY: f64 = 0.012;
/// Variants are drawn from this many times their number of the model's favourites.
const POOL_FACTOR: usize = 24;

/// The settings of a launch's passes, and its lag.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Tuning {
    pub settings: Vec<Settings>,
    pub lag: Option<u32>,
}

/// Takes the best that is left, again and again, and counts it against an entry to be like one taken.
fn spread(mut pool: Vec<(f64, Vec<Settings>)>, count: usize) -> Vec<Vec<Settings>> {
    let traits = |all: &[Settings]| -> Vec<(usize, u8, Vec<u32>)> {
        let of_pass = |(pass, settings): (usize, &Settings)| {
            let mut radices = settings.radices.concat();
            radices.sort_unstable();
            let per_line = settings.threads * 4 / settings.width;
            [(pass, 0, radices), (pass, 1, vec![settings.width]), (pass, 2, vec![per_line])]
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

/// The entries on either side of `current` in a sorted list, nearest first.
fn around(sorted: &[u32], current: u32, each_way: usize) -> Vec<u32> {
    let mut below = sorted.iter().rev().filter(|value| **value < current);
    let mut above = sorted.iter().filter(|value| **value > current);
    (0..each_way).flat_map(|_| [below.next(), above.next()]).flatten().copied().collect()
}

impl Search<'_> {
    pub fn tuning_of(&self, base: &Candidate, launch: usize) -> Option<(Tuning, Vec<Profile>)> {
        let found = base.schedule.launches.get(launch)?;
        let lag =
            base.recipe.0.at(&base.schedule.leaves[launch][0])?.choices.lag.filter(|lag| *lag > 0);
        Some((
            Tuning { settings: launch_settings(found), lag },
            self.profiles(&launch_group(found)),
        ))
    }

    /// `None` if the tuning is not legal.
    pub fn retuned(&self, base: &Candidate, launch: usize, tuning: Tuning) -> Option<Candidate> {
        let mut root = base.recipe.0.clone();
        for (path, settings) in base.schedule.leaves[launch].iter().zip(tuning.settings) {
            root.at_mut(path)?.kernel = Some(settings);
        }
        root.at_mut(&base.schedule.leaves[launch][0])?.choices.lag = tuning.lag;
        self.lower(root).ok()
    }

    /// The legal ones among some tunings, without repeats.
    fn candidates_with(
        &self,
        base: &Candidate,
        launch: usize,
        tunings: Vec<Tuning>,
    ) -> Vec<Candidate> {
        let mut seen = HashSet::from([base.schedule.launches[launch].spec.clone()]);
        tunings
            .into_iter()
            .filter_map(|tuning| self.retuned(base, launch, tuning))
            .filter(|candidate| seen.insert(candidate.schedule.launches[launch].spec.clone()))
            .collect()
    }

    pub fn variants(
        &self,
        base: &Candidate,
        launch: usize,
        effort: Effort,
        count: usize,
    ) -> Vec<Candidate> {
        let Some((current, profiles)) = self.tuning_of(base, launch) else { return Vec::new() };
        let mut pool = Vec::new();
        for rankings in self.rankings(
            &profiles,
            &vec![Settings::default(); profiles.len()],
            Some(effort),
            usize::MAX,
        ) {
            // The passes of a pipeline vary together, so that each measurement tells something of all.
            let spread_out = |ranking: &Vec<(f64, Settings)>| match profiles.len() {
                1 => ranking.iter().map(|(_, settings)| settings.clone()).collect(),
                _ => spread(
                    ranking
                        .iter()
                        .map(|(time, settings)| (*time, vec![settings.clone()]))
                        .collect(),
                    count,
                )
                .concat(),
            };
            let lists: Vec<Vec<Settings>> = rankings.iter().map(spread_out).collect();
            for place in 0..lists.iter().map(Vec::len).min().unwrap_or(0) {
                let mut settings: Vec<_> = lists.iter().map(|list| list[place].clone()).collect();
                self.settle(&profiles, &mut settings);
                pool.extend(self.estimate(&profiles, &settings).map(|time| (time, settings)));
            }
        }
        // The switches that won so far are likely to suit other shapes too.
        let keep_switches = |mut settings: Vec<Settings>| {
            for (new, old) in settings.iter_mut().zip(&current.settings) {
                (new.streaming, new.diagonal, new.prefetch) =
                    (old.streaming, old.diagonal, old.prefetch);
            }
            Tuning { settings, lag: current.lag }
        };
        let tunings =
            spread(pool, count.saturating_add(1)).into_iter().map(keep_switches).collect();
        let mut candidates = self.candidates_with(base, launch, tunings);
        candidates.truncate(count);
        candidates
    }

    pub fn neighbours(&self, base: &Candidate, launch: usize) -> Vec<Candidate> {
        let Some((current, profiles)) = self.tuning_of(base, launch) else { return Vec::new() };

        let mut tunings = Vec::new();
        if self.space.device.family != Family::Cpu {
            tunings.extend(self.launch_wide_changes(&current, &profiles));
        }
        let mut changes: Vec<_> = profiles
            .iter()
            .zip(&current.settings)
            .map(|(profile, settings)| self.pass_changes(profile, settings).into_iter())
            .collect();
        // In turns, so that a caller who takes only the first few still gets some for each pass.
        for turn in 0..changes.iter().map(|list| list.len()).max().unwrap_or(0) * changes.len() {
            let pass = turn % changes.len();
            tunings.extend(changes[pass].next().map(|changed| {
                let mut tuning = current.clone();
                let footprint = |settings: &Settings| {
                    (settings.radices.clone(), settings.width, settings.half_exchange)
                };
                let resizes = footprint(&changed) != footprint(&current.settings[pass]);
                tuning.settings[pass] = changed;
                if resizes {
                    self.settle(&profiles, &mut tuning.settings);
                }
                tuning
            }));
        }
        self.candidates_with(base, launch, tunings)
    }

    /// Changes to what the passes of a launch share.
    fn launch_wide_changes(&self, current: &Tuning, profiles: &[Profile]) -> Vec<Tuning> {
        let device = self.space.device;
        let first = &current.settings[0];
        let all = |change: &dyn Fn(&mut Settings)| {
            let mut tuning = current.clone();
            tuning.settings.iter_mut().for_each(change);
            tuning
        };
        let mut tunings = vec![all(&|settings| settings.streaming = !first.streaming)];
        let lags = current
            .lag
            .into_iter()
            .flat_map(|lag| [lag / 4 * 3, lag.saturating_add(lag / 3), lag / 2]);
        tunings.extend(lags.map(|lag| Tuning { lag: Some(lag.max(1)), ..current.clone() }));
        if !self.regime.fits_cache {
            let mut ahead = current.clone();
            ahead.settings[0].prefetch ^= true;
            tunings.push(ahead);
        }
        let room = |(profile, settings): (&Profile, &Settings)| {
            Occupancy::of(profile, settings, &stages(profile, settings), device)
                .map_or(1, |occupancy| occupancy.most_blocks as u32)
        };
        let most = profiles.iter().zip(&current.settings).map(room).min().unwrap_or(1);
        let (now, step) = (first.resident_blocks, first.resident_blocks.div_ceil(4).max(1));
        let counts = [now + step, now.saturating_sub(step), now + 2 * step]
            .map(|blocks| blocks.clamp(1, most));
        tunings.extend(counts.map(|blocks| all(&|settings| settings.resident_blocks = blocks)));
        let mut counts: Vec<_> = profiles
            .iter()
            .zip(&current.settings)
            .flat_map(|(profile, settings)| {
                thread_choices(
                    profile,
                    &stages(profile, settings),
                    settings.width,
                    device,
                    Some(Effort::Normal),
                )
            })
            .collect();
        counts.sort_unstable();
        counts.dedup();
        for threads in around(&counts, first.threads, 2) {
            let mut tuning = all(&|settings| settings.threads = threads);
            self.settle(profiles, &mut tuning.settings);
            tunings.push(tuning);
        }
        tunings
    }

    /// Changes to one pass, the likeliest gains first.
    fn pass_changes(&self, profile: &Profile, current: &Settings) -> Vec<Settings> {
        let device = self.space.device;
        let with = |change: &dyn Fn(&mut Settings)| {
            let mut settings = current.clone();
            change(&mut settings);
            settings
        };
        let mut widths = around(&width_choices(profile, Some(Effort::Rapid)), current.width, 1);
        widths.extend(around(&width_choices(profile, Some(Effort::Normal)), current.width, 1));
        if device.family == Family::Cpu {
            return widths
                .into_iter()
                .map(|width| with(&|settings| settings.width = width))
                .collect();
        }
        let staged = current.radices.iter().map(Vec::len).sum::<usize>() > 1;
        let mut changes = Vec::new();
        changes.extend(staged.then(|| with(&|settings| settings.twiddle_products ^= true)));
        for width in widths {
            let scaled =
                (u64::from(current.threads) * u64::from(width) / u64::from(current.width)) as u32;
            let threads = if profile.piping.is_some() || scaled > device.block_threads {
                current.threads
            } else {
                scaled
            };
            changes.push(with(&|settings| (settings.width, settings.threads) = (width, threads)));
        }
        let mut other_radices = Vec::new();
        for (axis, &length) in profile.axes.iter().enumerate() {
            for radices in radix_choices(length, !profile.convolution, Some(Effort::Normal))
                .into_iter()
                .filter(|radices| *radices != current.radices[axis])
            {
                let settings = with(&|settings| settings.radices[axis] = radices.clone());
                other_radices
                    .extend(self.model.pass_us(profile, &settings).map(|time| (time, settings)));
            }
        }
        other_radices.sort_by(|a, b| a.0.total_cmp(&b.0));
        changes.extend(
            other_radices
                .into_iter()
                .take(2 + 2 * profile.axes.len())
                .map(|(_, settings)| settings),
        );
        changes.extend(staged.then(|| with(&|settings| settings.half_exchange ^= true)));
        let ends_on_rows = [!profile.load.columns, !profile.store.columns && !profile.splits_pairs];
        changes.extend(ends_on_rows[0].then(|| with(&|settings| settings.staged_load ^= true)));
        changes.extend(ends_on_rows[1].then(|| with(&|settings| settings.staged_store ^= true)));
        changes.extend(
            (profile.load.columns != profile.store.columns || profile.cross.is_some())
                .then(|| with(&|settings| settings.diagonal ^= true)),
        );
        changes.extend(
            (staged || profile.cross.is_some()).then(|| with(&|settings| settings.padding ^= true)),
        );
        changes
    }
}
