//! Gives one launch of a candidate other settings, and keeps the rest.

use super::finish::{Candidate, Finisher};
use crate::model::{Model, Piping, Profile, settle_blocks};
use fftune_kernels::spec::Settings;
use std::collections::HashSet;

/// The settings of a launch's passes, and its lag.
#[derive(Clone, Default, PartialEq)]
pub struct Tuning {
    pub settings: Vec<Settings>,
    pub lag: Option<u32>,
}

impl Tuning {
    pub fn of(candidate: &Candidate, launch: usize) -> Self {
        let Candidate { recipe, schedule, .. } = candidate;
        let lag = recipe.0.at(&schedule.leaves[launch][0]).and_then(|first| first.choices.lag);
        Self { settings: schedule.launches[launch].settings(), lag: lag.filter(|lag| *lag > 0) }
    }

    /// With whatever was changed between `from` and `to` changed here too.
    pub fn changed_like(mut self, from: &Self, to: &Self) -> Self {
        if from.lag != to.lag {
            self.lag = to.lag;
        }
        for ((from, to), own) in from.settings.iter().zip(&to.settings).zip(&mut self.settings) {
            macro_rules! repeat_changes {
                ($($($field:ident)&+;)*) => {
                    // This does not compile if the list lacks a setting.
                    let Settings { $($($field: _,)+)* } = own;
                    $(if $(from.$field != to.$field)||+ {
                        $(own.$field.clone_from(&to.$field);)+
                    })*
                };
            }
            repeat_changes! {
                // The shape of a block only makes sense as a whole.
                radices & threads & width & cluster;
                resident_blocks; padding; exchange_in_parts; twiddle_products;
                staged_load; staged_store; mirror_butterflies; skips;
                streaming; keeps_result; admits_next; ushers_next; prefetch; diagonal; wide;
            }
        }
        self
    }
}

pub(super) struct Retuner<'a> {
    pub finisher: &'a Finisher<'a>,
    base: &'a Candidate,
    launch: usize,
    pub profiles: Vec<Profile>,
    /// As `base` has it.
    pub current: Tuning,
}

impl<'a> Retuner<'a> {
    /// `None` if there is no such launch.
    pub fn new(finisher: &'a Finisher<'a>, base: &'a Candidate, launch: usize) -> Option<Self> {
        let profiles = finisher.picker.profiles(&base.schedule.launches.get(launch)?.group());
        Some(Self { finisher, base, launch, profiles, current: Tuning::of(base, launch) })
    }

    pub fn is_last(&self) -> bool {
        self.launch + 1 == self.base.schedule.launches.len()
    }

    pub fn model(&self) -> Model<'a> {
        self.finisher.picker.model
    }

    /// With the current lag, and as many resident blocks as these settings leave room for.
    pub fn settled(&self, mut settings: Vec<Settings>) -> Tuning {
        settle_blocks(&self.profiles, &mut settings, self.model().device);
        Tuning { settings, lag: self.current.lag }
    }

    pub fn estimate(&self, tuning: &Tuning) -> Option<f64> {
        let picker = &self.finisher.picker;
        let Some((lag, first_lag)) = tuning.lag.zip(self.current.lag).filter(|(a, b)| a != b)
        else {
            return picker.estimate(&self.profiles, &tuning.settings);
        };
        let scaled = |piping: Piping| Piping {
            lag_bytes: (piping.lag_bytes as f64 * f64::from(lag) / f64::from(first_lag)) as u64,
            ..piping
        };
        let with_lag =
            |profile: &Profile| Profile { piping: profile.piping.map(scaled), ..profile.clone() };
        picker.estimate(&self.profiles.iter().map(with_lag).collect::<Vec<_>>(), &tuning.settings)
    }

    /// The legal ones among some tunings, without repeats and without the current one.
    pub fn candidates(
        &self,
        tunings: impl IntoIterator<Item = Tuning>,
    ) -> impl Iterator<Item = Candidate> {
        let spec = |candidate: &Candidate| candidate.schedule.launches[self.launch].spec.clone();
        let mut seen = HashSet::from([spec(self.base)]);
        let legal = tunings.into_iter().filter_map(|tuning| self.candidate(tuning));
        legal.filter(move |candidate| seen.insert(spec(candidate)))
    }

    /// `None` if the tuning is not legal.
    pub fn candidate(&self, tuning: Tuning) -> Option<Candidate> {
        let (mut root, leaves) =
            (self.base.recipe.0.clone(), &self.base.schedule.leaves[self.launch]);
        for (path, settings) in leaves.iter().zip(tuning.settings) {
            root.at_mut(path)?.kernel = Some(settings);
        }
        root.at_mut(&leaves[0])?.choices.lag = tuning.lag;
        self.finisher.lower(root).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tuning(settings: Settings) -> Tuning {
        Tuning { settings: vec![settings], lag: None }
    }

    #[test]
    fn a_change_is_repeated_beside_another() {
        let from = Settings { threads: 64, width: 2, ..Settings::default() };
        let to = Settings { mirror_butterflies: true, ..from.clone() };
        let newer = Settings { threads: 128, prefetch: true, ..from.clone() };
        let both = Settings { mirror_butterflies: true, ..newer.clone() };
        assert!(tuning(newer).changed_like(&tuning(from), &tuning(to)) == tuning(both));
    }

    #[test]
    fn the_shape_of_a_block_is_repeated_whole() {
        let from = Settings { threads: 64, width: 2, ..Settings::default() };
        let to = Settings { width: 4, ..from.clone() };
        let newer = Settings { threads: 128, ..from.clone() };
        assert!(tuning(newer).changed_like(&tuning(from), &tuning(to.clone())) == tuning(to));
    }
}
