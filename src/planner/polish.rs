//! Improves the kernel settings of an untuned plan, by estimates alone.
//!
//! Trees are compared with a few usual settings each. A corrected model can also judge the order of
//! radices, the switches and the lag, which is too much to try for any but the best tree.

use super::model::Model;
use super::profile::{Piping, Profile};
use super::search::Search;
use super::settings::{SHORTLIST, radix_choices, ranked, thread_choices};
use super::variants::Tuning;
use super::{Candidate, Effort, cost::stages, launch_group};
use fftune_kernels::spec::Settings;

/// Among many estimates the least is often an error, so a small gain is not believed.
const LEAST_GAIN: f64 = 0.99;
/// How much slower the uncorrected model may take a tuning to be. Beyond that, the correction is
/// more often wrong than the model.
const MOST_DISSENT: f64 = 1.12;

/// The best tuning of one launch so far.
struct Climb<'a> {
    search: &'a Search<'a>,
    profiles: Vec<Profile>,
    /// The lag that `profiles` have.
    first_lag: Option<u32>,
    /// By the uncorrected model.
    limit_us: f64,
    best: Tuning,
    best_us: f64,
}

impl Search<'_> {
    /// Settings that a rule gave are left alone.
    pub fn polish(&self, mut candidate: Candidate) -> Candidate {
        if self.model.correction.is_none() || candidate.used_rules {
            return candidate;
        }
        for launch in 0..candidate.schedule.launches.len() {
            let polished = self
                .better_tuning(&candidate, launch)
                .and_then(|tuning| self.retuned(&candidate, launch, tuning))
                .filter(|polished| polished.estimated_us < candidate.estimated_us);
            candidate = polished.unwrap_or(candidate);
        }
        candidate
    }

    fn better_tuning(&self, candidate: &Candidate, launch: usize) -> Option<Tuning> {
        let (first, profiles) = self.tuning_of(candidate, launch)?;
        let first_us = self.estimate(&profiles, &first.settings)?;
        let group = launch_group(&candidate.schedule.launches[launch]);
        let bar_us = match self.measured(&group, &profiles, &first.settings) {
            Some(measured) => self.time_to_beat_us(&profiles, &measured),
            None => first_us,
        };
        let plain = Model::uncorrected(self.space.device);
        let limit_us = MOST_DISSENT * plain.launch_us(&profiles, &first.settings, self.regime)?;
        let mut climb = Climb {
            search: self,
            profiles,
            limit_us,
            first_lag: first.lag,
            best: first,
            best_us: first_us,
        };
        climb.try_radices();
        climb.try_tiles();
        climb.try_switches();
        (climb.best_us < bar_us).then_some(climb.best)
    }
}

impl Climb<'_> {
    fn estimate(&self, tuning: &Tuning) -> Option<f64> {
        let Some((lag, first_lag)) = tuning.lag.zip(self.first_lag) else {
            return self.search.estimate(&self.profiles, &tuning.settings);
        };
        let with_lag = |profile: &Profile| {
            let scaled = |piping: Piping| Piping {
                lag_bytes: (piping.lag_bytes as f64 * f64::from(lag) / f64::from(first_lag)) as u64,
                ..piping
            };
            Profile { piping: profile.piping.map(scaled), ..profile.clone() }
        };
        let profiles: Vec<_> = self.profiles.iter().map(with_lag).collect();
        self.search.estimate(&profiles, &tuning.settings)
    }

    fn take_best(&mut self, tunings: impl IntoIterator<Item = Tuning>) {
        let plain = Model::uncorrected(self.search.space.device);
        let is_credible = |tuning: &Tuning| {
            let plain_us = plain.launch_us(&self.profiles, &tuning.settings, self.search.regime);
            plain_us.is_some_and(|time_us| time_us <= self.limit_us)
        };
        let timed = tunings
            .into_iter()
            .filter(is_credible)
            .filter_map(|tuning| Some((self.estimate(&tuning)?, tuning)));
        let best = timed.min_by(|a, b| a.0.total_cmp(&b.0));
        if let Some(gain) = best.filter(|(time_us, _)| *time_us < LEAST_GAIN * self.best_us) {
            (self.best_us, self.best) = gain;
        }
    }

    fn changed(&self, change: impl FnOnce(&mut Tuning)) -> Tuning {
        let mut tuning = self.best.clone();
        change(&mut tuning);
        tuning
    }

    /// Only those that cost little where they do not help. The rest are for the tuner to time.
    fn try_switches(&mut self) {
        let toggle_streaming = |tuning: &mut Tuning| {
            tuning.settings.iter_mut().for_each(|settings| settings.streaming ^= true)
        };
        self.take_best([self.changed(toggle_streaming)]);
        for pass in 0..self.profiles.len() {
            if self.best.settings[pass].radices.iter().any(|axis| axis.len() > 1) {
                self.take_best([
                    self.changed(|tuning| tuning.settings[pass].twiddle_products ^= true)
                ]);
            }
        }
        if let Some(lag) = self.first_lag {
            let lags = [lag - lag / 4, lag.saturating_add(lag / 3)];
            self.take_best(lags.map(|lag| self.changed(|tuning| tuning.lag = Some(lag))));
        }
        // Rows wait for memory where a block is alone, or reads both ends of a row.
        let [profile] = &self.profiles[..] else { return };
        let waits = profile.joins_pairs || self.best.settings[0].resident_blocks == 1;
        if waits && !profile.load.columns && !profile.cached {
            self.take_best([self.changed(|tuning| tuning.settings[0].prefetch = true)]);
        }
    }

    /// The best settings for a pass with these radices. A zero leaves threads or width open.
    fn refit(
        &self,
        pass: usize,
        radices: Vec<Vec<u32>>,
        threads: u32,
        width: u32,
    ) -> Option<Settings> {
        let given = Settings { radices, threads, width, ..Settings::default() };
        let ranking =
            ranked(&self.profiles[pass], &given, self.search.model, Some(Effort::Rapid), SHORTLIST);
        Some(ranking.into_iter().next()?.1)
    }

    fn settled(&self, mut settings: Vec<Settings>) -> Tuning {
        self.search.settle(&self.profiles, &mut settings);
        Tuning { settings, lag: self.best.lag }
    }

    /// One axis at a time. Other radices need other threads, or in a pipeline another width.
    fn try_radices(&mut self) {
        let is_alone = self.profiles.len() == 1;
        for pass in 0..self.profiles.len() {
            for axis in 0..self.profiles[pass].axes.len() {
                let (profile, now) = (&self.profiles[pass], &self.best.settings[pass]);
                let (threads, width) = if is_alone { (0, now.width) } else { (now.threads, 0) };
                let with = |choice: Vec<u32>| {
                    let (mut radices, mut all) = (now.radices.clone(), self.best.settings.clone());
                    radices[axis] = choice;
                    all[pass] = self.refit(pass, radices, threads, width)?;
                    Some(self.settled(all))
                };
                let choices =
                    radix_choices(profile.axes[axis], !profile.convolution, Some(Effort::Rapid));
                self.take_best(choices.into_iter().filter_map(with).collect::<Vec<_>>());
            }
        }
    }

    /// Other threads, each with the widths that suit them.
    fn try_tiles(&mut self) {
        let device = self.search.space.device;
        let suitable = |(profile, settings): (&Profile, &Settings)| {
            let stages = stages(profile, settings);
            let widths = [settings.width.div_ceil(2), settings.width, 2 * settings.width];
            widths.map(|width| thread_choices(profile, &stages, width, device, None)).concat()
        };
        let mut counts = match self.profiles.len() {
            1 => vec![0],
            _ => self.profiles.iter().zip(&self.best.settings).flat_map(suitable).collect(),
        };
        counts.sort_unstable();
        counts.dedup();
        let with = |threads: u32| {
            let refit =
                |(pass, now): (usize, &Settings)| self.refit(pass, now.radices.clone(), threads, 0);
            Some(
                self.settled(
                    self.best.settings.iter().enumerate().map(refit).collect::<Option<_>>()?,
                ),
            )
        };
        self.take_best(counts.into_iter().filter_map(with).collect::<Vec<_>>());
    }
}
