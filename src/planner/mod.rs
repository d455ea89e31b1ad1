//! Chooses recipes: enumerates the legal ones, and ranks them by advice and by the cost model.

mod advice;

pub use advice::{Advice, KernelKey, MeasuredKernel, NoAdvice, NodeFacts, Regime};

use crate::description::DeviceDescription;
use crate::error::{Error, Result};
use crate::problem::Problem;
use crate::recipe::Recipe;
use crate::schedule::{Demands, Launch, Schedule};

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

impl SearchSpace<'_> {
    /// Fills the holes of a recipe and checks it. What the recipe does say is kept, or is an error.
    pub fn complete(&self, _partial: &Recipe) -> Result<Candidate> {
        Err(Error::illegal("the planner is not written yet"))
    }

    /// The recipe to use without tuning.
    pub fn best(&self) -> Result<Candidate> {
        Err(Error::illegal("the planner is not written yet"))
    }

    /// Plan trees with their default kernel settings, the most promising first.
    /// Fusions appear on and off, also where the launches come out the same.
    pub fn trees(&self, _effort: Effort) -> Vec<Candidate> {
        Vec::new()
    }

    /// Up to `count` recipes that differ from `base` only in the leaves of launch `launch`: the
    /// model's favourites, spread over radices, tiles, threads and switches.
    pub fn variants(
        &self,
        _base: &Candidate,
        _launch: usize,
        _effort: Effort,
        _count: usize,
    ) -> Vec<Candidate> {
        Vec::new()
    }

    /// The recipes that differ from `base` in one setting of launch `launch`, the likeliest gains first.
    pub fn neighbours(&self, _base: &Candidate, _launch: usize) -> Vec<Candidate> {
        Vec::new()
    }

    /// Any legal recipe, however slow. `pick(n)` returns a number below `n`.
    pub fn random(&self, _pick: &mut dyn FnMut(usize) -> usize) -> Result<Candidate> {
        Err(Error::illegal("the planner is not written yet"))
    }

    /// The key under which a launch's timing is shared between problems, and the bytes that it moves.
    pub fn kernel_key(&self, _launch: &Launch) -> (KernelKey, u64) {
        (KernelKey { shape: String::new(), regime: Regime::of(self.problem, self.device) }, 0)
    }
}
