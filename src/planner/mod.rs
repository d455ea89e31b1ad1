//! Chooses recipes: enumerates the legal ones, and ranks them by advice and by the cost model.

mod advice;
mod correction;
mod cost;
mod finish;
mod fit;
mod measured;
mod model;
mod moves;
mod occupancy;
mod polish;
mod profile;
mod pruning;
mod random;
mod search;
mod settings;
mod trees;
mod variants;

pub use advice::{Advice, KernelKey, MeasuredKernel, NoAdvice, NodeFacts, Regime};
pub use correction::{Correction, Examples, FEWEST_PROBLEMS, Fit, Score, fit_correction};

pub(crate) use fit::fit_speeds;
pub(crate) use profile::KINDS;

use crate::description::DeviceDescription;
use crate::error::{Error, Result};
use crate::problem::Problem;
use crate::recipe::{Node, Recipe, Scheme};
use crate::schedule::{Demands, Group, Launch, Schedule};
use crate::schemes::Task;
use fftune_kernels::spec::Settings;
use pruning::Reach;
use search::Search;
use std::collections::HashSet;

/// Pipelines and work memory show only once a tree is lowered, so a few trees get that far.
const TREES_TO_LOWER: usize = 6;
/// What an untuned plan may take beyond one array, if any plan can keep to that.
const SPARE_WORK_BYTES: u64 = 1 << 20;

/// How widely to search.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Rapid,
    Normal,
    Exhaustive,
}

/// A recipe without holes, which is legal for the problem and the device.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub recipe: Recipe,
    pub schedule: Schedule,
    /// The cost model's estimate.
    pub estimated_us: f64,
    /// Whether a rule decided any node.
    pub used_rules: bool,
    /// Whether every pass has settings that were measured.
    pub all_measured: bool,
}

/// The legal recipes of one problem on one device.
#[derive(Clone, Copy)]
pub struct SearchSpace<'a> {
    pub problem: &'a Problem,
    pub device: &'a DeviceDescription,
    pub demands: &'a Demands,
    pub advice: &'a dyn Advice,
}

/// The passes of a launch as the cost model takes them.
fn launch_group(launch: &Launch) -> Group {
    Group {
        first: 0,
        passes: launch.spec.passes.iter().map(|tuned| tuned.pass.clone()).collect(),
        pipeline: launch.spec.pipeline.clone(),
    }
}

fn launch_settings(launch: &Launch) -> Vec<Settings> {
    launch.spec.passes.iter().map(|tuned| tuned.settings.clone()).collect()
}

fn by_estimate(a: &Candidate, b: &Candidate) -> std::cmp::Ordering {
    a.estimated_us.total_cmp(&b.estimated_us)
}

impl<'a> SearchSpace<'a> {
    fn start(&self) -> (Search<'a>, Task) {
        let (task, outer_count) = Task::of(self.problem, self.demands);
        (Search::new(*self, outer_count), task)
    }

    /// Fills the holes of a recipe and checks it. What the recipe does say is kept, or is an error.
    pub fn complete(&self, partial: &Recipe) -> Result<Candidate> {
        let (search, task) = self.start();
        let one_array = task
            .complex_lengths()
            .iter()
            .product::<u64>()
            .saturating_mul(search.outer_count * self.problem.precision.complex_bytes());
        let is_frugal = |candidate: &Candidate| {
            candidate.schedule.work_bytes <= one_array.saturating_add(SPARE_WORK_BYTES)
        };
        let is_packed_complex = self.problem.kind == crate::Kind::C2c && self.problem.is_packed();
        let has_pipelines = partial.0.any(&|node| node.choices.lag.is_some_and(|lag| lag > 0));
        let narrow = Reach {
            breadth: None,
            keep: TREES_TO_LOWER,
            is_root: true,
            use_rules: true,
            has_pipelines,
        };
        let wide = Reach { breadth: Some(Effort::Rapid), keep: usize::MAX, ..narrow };
        let mut outcome = Err(Error::illegal("no plan was found"));
        // The wider searches are for a cap on the work memory that the favourites exceed.
        for reach in
            [narrow, Reach { use_rules: false, ..narrow }, Reach { use_rules: false, ..wide }]
        {
            let finished: Vec<_> = search
                .trees(&task, &partial.0, reach)?
                .iter()
                .map(|tree| search.finish(tree))
                .collect();
            let wasteful = |candidate: &Candidate| {
                let pads = candidate.recipe.0.any(&|node| node.scheme == Scheme::Bluestein);
                is_packed_complex && !pads && !is_frugal(candidate)
            };
            let best = finished
                .iter()
                .flatten()
                .flatten()
                .min_by(|a, b| wasteful(a).cmp(&wasteful(b)).then(by_estimate(a, b)));
            match best {
                Some(best) if partial.0.scheme != Scheme::Any => return Ok(best.clone()),
                Some(best) if !wasteful(best) => {
                    let polished = search.polish(best.clone());
                    return Ok(if wasteful(&polished) { best.clone() } else { polished });
                }
                Some(best) if outcome.is_err() => outcome = Ok(best.clone()),
                None if outcome.is_err() => {
                    outcome = finished.into_iter().find_map(Result::err).map_or(outcome, Err)
                }
                _ => {}
            }
        }
        outcome
    }

    /// The recipe to use without tuning.
    pub fn best(&self) -> Result<Candidate> {
        self.complete(&Recipe(Node::new(Scheme::Any)))
    }

    /// Plan trees with their default kernel settings, the most promising first.
    /// Fusions appear on and off, also where the launches come out the same.
    pub fn trees(&self, effort: Effort) -> Vec<Candidate> {
        let (search, task) = self.start();
        let reach = Reach {
            breadth: Some(effort),
            keep: usize::MAX,
            is_root: true,
            use_rules: false,
            has_pipelines: false,
        };
        let trees = search.trees(&task, &Node::new(Scheme::Any), reach).unwrap_or_default();
        let mut seen = HashSet::new();
        let finished = trees.iter().flat_map(|tree| search.finish(tree).unwrap_or_default());
        let mut candidates: Vec<_> =
            finished.filter(|candidate| seen.insert(candidate.recipe.clone())).collect();
        candidates.sort_by(by_estimate);
        candidates
    }

    /// Up to `count` recipes that differ from `base` only in the leaves of launch `launch`: the
    /// model's favourites, spread over radices, tiles and threads.
    pub fn variants(
        &self,
        base: &Candidate,
        launch: usize,
        effort: Effort,
        count: usize,
    ) -> Vec<Candidate> {
        self.start().0.variants(base, launch, effort, count)
    }

    /// The recipes that differ from `base` in one setting of launch `launch`, the likeliest gains first.
    pub fn neighbours(&self, base: &Candidate, launch: usize) -> Vec<Candidate> {
        self.start().0.neighbours(base, launch)
    }

    /// Any legal recipe, however slow. `pick(n)` returns a number below `n`.
    pub fn random(&self, pick: &mut dyn FnMut(usize) -> usize) -> Result<Candidate> {
        let (search, task) = self.start();
        search.random(&task, pick)
    }

    /// The key under which a launch's timing is shared between problems, and the bytes that it moves.
    pub fn kernel_key(&self, launch: &Launch) -> (KernelKey, u64) {
        let regime = Regime::of(self.problem, self.device);
        measured::kernel_key(
            &search::profiles_of(&launch_group(launch), launch.outer_count, regime),
            regime,
        )
    }
}
