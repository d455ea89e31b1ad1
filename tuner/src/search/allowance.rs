//! How much a search may spend.

use fftune::internal::Effort;
use std::time::Instant;

/// The cores for which the allowances of time are meant.
const REFERENCE_CORES: f64 = 16.0;

/// However slow they are, a round tries this many kernels.
const FEWEST_KERNELS: f64 = 32.0;

/// A round of a search ends with its kernels or with its seconds, whichever run out first.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub effort: Effort,
    pub kernels: usize,
    pub seconds: f64,
    /// The end of this problem's share of the budget, in an exhaustive search.
    pub share_end: Option<Instant>,
    /// The end of the whole budget.
    pub deadline: Option<Instant>,
}

impl Allowance {
    /// `cores` compile for this search. The host compiles nothing, and has `None`.
    pub fn of(effort: Effort, cores: Option<f64>) -> Self {
        let (kernels, seconds) = if effort == Effort::Rapid { (96, 1.25) } else { (400, 5.8) };
        let slowness = cores.map_or(1.0, |cores| (REFERENCE_CORES / cores).max(1.0));
        Self { effort, kernels, seconds: seconds * slowness, share_end: None, deadline: None }
    }

    /// The rounds that these kernels and seconds amount to.
    pub fn rounds(&self, kernels: usize, seconds: f64) -> f64 {
        let by_time = (seconds / self.seconds).min(kernels as f64 / FEWEST_KERNELS);
        by_time.max(kernels as f64 / self.kernels as f64)
    }

    /// What a search is worth that the budget has ended after so many rounds, if anything.
    pub fn effort_achieved(&self, rounds: f64) -> Option<Effort> {
        match self.effort {
            Effort::Exhaustive if rounds > 1.0 => Some(Effort::Exhaustive),
            // The budget is the usual end of an exhaustive search.
            Effort::Exhaustive => Some(Effort::Rapid),
            // By then it has been through all the phases.
            _ if rounds >= 0.7 => Some(Effort::Rapid),
            _ => None,
        }
    }
}
