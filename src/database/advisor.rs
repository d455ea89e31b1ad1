//! Answers the planner's questions about kernels, rules and the cost model from the layers.

use super::layer::Layer;
use super::rules::{Followed, Rules};
use super::stored::rows::{Calibration, FittedCorrection, KernelTiming, Origin, REGIME_WORDS};
use crate::cache::lock;
use crate::description::{DeviceDescription, Family};
use crate::error::Result;
use crate::model::{Correction, KINDS, KernelKey, MeasuredKernel, Regime, fit_speeds};
use crate::problem::Problem;
use crate::recipe::{Node, Recipe};
use crate::search::{Advice, Candidate, NodeFacts, SearchSpace};
use fftune_kernels::GENERATOR_VERSION;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

const MAX_CACHED_KERNELS: usize = 1 << 14;

/// What has been read so far for one device model.
#[derive(Default)]
pub(super) struct Knowledge {
    rules: OnceLock<Rules>,
    /// The layers that have any kernel timing for the architecture.
    timed_layers: OnceLock<Vec<usize>>,
    kernels: Mutex<HashMap<KernelKey, Option<MeasuredKernel>>>,
    /// With the device model that it was fitted on.
    correction: OnceLock<Option<(Correction, String)>>,
    /// Of this very model, in the order of the layers.
    calibrations: OnceLock<Vec<(Origin, Calibration)>>,
    fitted: OnceLock<DeviceDescription>,
}

/// A database's [`Advice`] for one device.
#[derive(Clone)]
pub struct Advisor<'a> {
    layers: &'a [Layer],
    device: &'a DeviceDescription,
    knowledge: Arc<Knowledge>,
    followed: Followed,
    /// Whether shipped rules decide even where they cost a pass.
    prefers_rules: bool,
}

/// As it is stored, such as `memory full unit`.
pub(super) fn regime_text(regime: Regime) -> String {
    let answers = [regime.fits_cache, regime.fills_device, regime.unit_stride];
    [0, 1, 2].map(|index| REGIME_WORDS[index][usize::from(answers[index])]).join(" ")
}

impl<'a> Advisor<'a> {
    pub(super) fn new(
        layers: &'a [Layer],
        device: &'a DeviceDescription,
        knowledge: Arc<Knowledge>,
        prefers_rules: bool,
    ) -> Self {
        Self { layers, device, knowledge, followed: Followed::All, prefers_rules }
    }

    /// The same timings, and no rules.
    pub fn without_rules(&self) -> Self {
        Self { followed: Followed::None, ..self.clone() }
    }

    /// What the rules make of a problem, whatever it costs. `None` if no rule applies.
    pub fn rule_choice(&self, problem: &Problem) -> Option<Candidate> {
        let advice = self.has_rules().then(|| Self { prefers_rules: true, ..self.clone() })?;
        SearchSpace::new(problem, self.device, &advice).best().ok().filter(|it| it.used_rules)
    }

    /// What this model's calibrations with today's kernels found, in the order of the layers.
    pub fn calibrations(&self) -> &[(Origin, Calibration)] {
        const OWN: &str = "WHERE arch = ? AND model = ? AND generator = ?";
        let own = (&self.device.arch, &self.device.model, GENERATOR_VERSION);
        let read = || self.layers.iter().flat_map(|layer| layer.select(OWN, own)).collect();
        self.knowledge.calibrations.get_or_init(read)
    }

    /// `None` if they were not tried. A failure in any layer counts, since a race shows only at times.
    pub fn pipelines_passed(&self) -> Option<bool> {
        let any = |verdict| self.calibrations().iter().any(|(_, row)| row.pipelines == verdict);
        let failed = any(Calibration::FAILED);
        (failed || any(Calibration::PASSED)).then_some(!failed)
    }

    /// Whether this is a GPU whose own measurements have taught the cost model nothing yet.
    pub fn lacks_calibration(&self) -> bool {
        self.device.family != Family::Cpu
            && self.corrected_model() != Some(&self.device.model)
            && self.calibrations().iter().all(|(_, row)| row.gain.is_none())
    }

    pub(crate) fn has_rules(&self) -> bool {
        !self.loaded_rules().is_empty()
    }

    pub(crate) fn has_timings(&self) -> bool {
        !self.timed_layers().is_empty()
    }

    /// The device, with its speeds fitted to a sample of this model's timings.
    pub fn fitted_device(&self) -> &DeviceDescription {
        // A few shapes of each kind, through the index, however many rows there are.
        const SHAPES: &str =
            "SELECT DISTINCT shape FROM kernels WHERE arch = ?1 AND shape BETWEEN ?2 AND ?2 || '~'
            AND regime = ?3 AND model = ?4 AND shape NOT LIKE '%+%' LIMIT 6";
        // Its own correction has been fitted to the speeds as they are.
        if self.corrected_model() == Some(&self.device.model) {
            return self.device;
        }
        self.knowledge.fitted.get_or_init(|| {
            let regime = Regime { fits_cache: false, fills_device: true, unit_stride: true };
            let prefixes = KINDS.iter().flat_map(|(kind, _)| {
                ["f32", "f64"].map(|precision| format!("{kind} {precision}"))
            });
            let mut shapes = BTreeSet::new();
            for (prefix, layer) in prefixes.flat_map(|prefix| {
                self.timed_layers().iter().map(move |index| (prefix.clone(), &self.layers[*index]))
            }) {
                let values = [&self.device.arch, &prefix, &regime_text(regime), &self.device.model];
                shapes.extend(layer.ask(|connection| {
                    connection
                        .prepare_cached(SHAPES)?
                        .query_map(values, |row| row.get(0))?
                        .collect::<rusqlite::Result<Vec<String>>>()
                }));
            }
            let keys = shapes.into_iter().map(|shape| KernelKey { shape, regime });
            let timings: Vec<_> =
                keys.filter_map(|key| self.measured(&key).map(|kernel| (key, kernel))).collect();
            fit_speeds(self.device, self.correction(), &timings)
        })
    }

    /// This device model beats another, then an earlier layer a later one. A row without constants
    /// is for a cost model that is gone.
    fn loaded_correction(&self) -> Option<&(Correction, String)> {
        const BEST: &str = "WHERE arch = ? AND weights LIKE '%;%'
            ORDER BY model <> ?, measurements DESC, model LIMIT 1";
        let DeviceDescription { arch, model, .. } = self.device;
        let of_layer = |layer: &Layer| {
            let (origin, row): (Origin, FittedCorrection) =
                layer.select(BEST, [arch, model]).pop()?;
            let warn = |error| {
                layer.warn(format!("the correction for {} is not used: {error}", origin.model))
            };
            Some((row.weights.parse().map_err(warn).ok()?, origin.model))
        };
        let rank = |(_, fitted_on): &(Correction, String)| fitted_on != model;
        let best = || self.layers.iter().filter_map(of_layer).min_by_key(rank);
        self.knowledge.correction.get_or_init(best).as_ref()
    }

    fn corrected_model(&self) -> Option<&String> {
        self.loaded_correction().map(|(_, fitted_on)| fitted_on)
    }

    fn loaded_rules(&self) -> &Rules {
        self.knowledge.rules.get_or_init(|| Rules::load(self.layers, &self.device.arch))
    }

    fn timed_layers(&self) -> &[usize] {
        let is_timed = |index: &usize| {
            self.layers[*index].ask(|connection| {
                connection
                    .prepare("SELECT 1 FROM kernels WHERE arch = ?")?
                    .exists([&self.device.arch])
            })
        };
        self.knowledge
            .timed_layers
            .get_or_init(|| (0..self.layers.len()).filter(is_timed).collect())
    }

    /// This model beats another, then an earlier layer a later one, then the newer generator, then speed.
    /// With a correction, only its model lends timings. Those of a faster GPU would beat every estimate.
    fn look_up(&self, key: &KernelKey) -> Option<MeasuredKernel> {
        const BEST: &str = "WHERE arch = ?1 AND shape = ?2 AND regime = ?3
            AND (model = ?4 OR ?5 IS NULL OR model = ?5)
            ORDER BY model <> ?4, generator DESC, time_us / bytes, model, leaves LIMIT 1";
        let DeviceDescription { arch, model, .. } = self.device;
        let regime = regime_text(key.regime);
        let mut on_another_model = None;
        for layer in self.timed_layers().iter().map(|index| &self.layers[*index]) {
            let best: Vec<(Origin, KernelTiming)> =
                layer.select(BEST, (arch, &key.shape, &regime, model, self.corrected_model()));
            let Some((origin, timing)) = best.first() else { continue };
            match timing.measured() {
                Ok(kernel) if origin.model == *model => return Some(kernel),
                Ok(kernel) => on_another_model = on_another_model.or(Some(kernel)),
                Err(error) => {
                    layer.warn(format!("the timing of {} is not used: {error}", key.shape))
                }
            }
        }
        on_another_model
    }
}

impl KernelTiming {
    /// The row as the planner takes it.
    pub fn measured(&self) -> Result<MeasuredKernel> {
        let leaves = self.leaves.split('|').map(|leaf| leaf.parse().map(|Recipe(node)| node));
        Ok(MeasuredKernel {
            leaves: leaves.collect::<Result<_>>()?,
            time_us: self.time_us,
            bytes: self.bytes.max(1).unsigned_abs(),
        })
    }
}

impl Advice for Advisor<'_> {
    fn rules(&self, facts: &NodeFacts) -> Vec<Node> {
        self.loaded_rules().matching(self.followed, facts, self.device).cloned().collect()
    }

    fn without_yielding_rules(&self) -> Option<Box<dyn Advice + '_>> {
        let some_yield = self.followed == Followed::All
            && !self.prefers_rules
            && self.loaded_rules().any_are_shipped();
        some_yield.then(|| Box::new(Self { followed: Followed::Own, ..self.clone() }) as _)
    }

    fn correction(&self) -> Option<&Correction> {
        let stored = self.loaded_correction().map(|(correction, _)| correction);
        stored.or_else(|| Correction::general(self.device.family))
    }

    fn measured(&self, key: &KernelKey) -> Option<MeasuredKernel> {
        if !self.has_timings() {
            return None;
        }
        if let Some(known) = lock(&self.knowledge.kernels).get(key) {
            return known.clone();
        }
        let found = self.look_up(key);
        let mut kernels = lock(&self.knowledge.kernels);
        if kernels.len() == MAX_CACHED_KERNELS {
            kernels.clear();
        }
        kernels.insert(key.clone(), found.clone());
        found
    }
}
