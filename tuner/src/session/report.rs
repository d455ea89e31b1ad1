//! What tuning tells its caller.

use crate::choosing::Mode;
use crate::failure::Failure;
use crate::worker::{Fault, FaultKind};
use fftune::Recipe;

/// Twice the largest spread among the winners that are shipped for the H100, which was idle.
pub const NOISY_SPREAD: f64 = 0.05;
/// A copy below this part of the device's bandwidth is slow: one other busy process leaves it half.
const BUSY_SPEED: f64 = 0.6;

/// A step forward in tuning. `index` is the place of the problem in the caller's list.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// A candidate was tried. Two problems may be under way at once.
    #[non_exhaustive]
    Tried {
        /// Which problem.
        index: usize,
        /// Microseconds for one transform, from a few samples. `None` if the candidate failed.
        time_us: Option<f64>,
        /// The recipe and the other details, as the line of JSON that `tune --trace` writes.
        trace: &'a str,
    },
    /// A problem is done with, and its results are in the file. These come in the list's order.
    #[non_exhaustive]
    Finished {
        /// Which problem.
        index: usize,
        /// How it went.
        report: &'a Report,
    },
}

/// How tuning one problem ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// A winner was stored. It is the default plan if nothing beat that.
    Tuned,
    /// A file already had a winner for this device model.
    Kept,
    /// The budget ended, or tuning was cancelled, before there was a winner.
    Unfinished,
    /// No plan ran and gave the right result.
    Failed(Failure),
}

/// The fastest plan that was found for a problem.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Winner {
    /// How it computes the transform.
    pub recipe: Recipe,
    /// The median microseconds of one transform.
    pub time_us: f64,
    /// The same for the plan that the planner chose before, if that ran and was right.
    pub default_us: Option<f64>,
    /// The interquartile range of its samples, as a fraction of their median.
    pub spread: f64,
    /// How wide the search was. A budget can make it narrower than was asked for.
    pub mode: Mode,
}

/// What tuning did for one problem.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// How it ended.
    pub status: Status,
    /// There is one if the problem was tuned or kept.
    pub winner: Option<Winner>,
    /// How many plans were timed.
    pub candidates: usize,
    /// How many plans failed, or were left out as hopeless after compiling.
    pub skipped: usize,
    /// How long the search took.
    pub seconds: f64,
    /// What a person should be told, although tuning went on.
    pub warnings: Vec<String>,
}

impl Report {
    pub(super) fn new(status: Status, winner: Option<Winner>) -> Self {
        Self { status, winner, candidates: 0, skipped: 0, seconds: 0.0, warnings: Vec::new() }
    }

    /// For a later problem of the list that has the same key.
    pub(super) fn repeated(&self) -> Self {
        let status = if self.winner.is_some() { Status::Kept } else { self.status.clone() };
        Self::new(status, self.winner.clone())
    }
}

impl Winner {
    pub(super) fn of_row(row: &fftune::internal::stored::Winner) -> Option<Self> {
        let (recipe, mode) = (row.recipe.parse().ok()?, Mode::named(&row.effort)?);
        let (time_us, default_us, spread) = (row.time_us, row.default_us, row.spread);
        Some(Self { recipe, time_us, default_us, spread, mode })
    }
}

/// These faults are bugs, in fftune or beneath it, even though the search got round them.
pub fn warnings_of(faults: &[Fault]) -> Vec<String> {
    let warning = |kind: FaultKind| {
        let mut of_kind = faults.iter().filter(|fault| fault.kind == kind);
        let cause = of_kind.next()?.detail.lines().next().unwrap_or_default();
        let (count, name) = (1 + of_kind.count(), kind.name());
        Some(format!("{count} candidates were skipped and stored as `{name}`; the first: {cause}"))
    };
    let bugs = [FaultKind::Wrong, FaultKind::Crash, FaultKind::Hang, FaultKind::Compile];
    bugs.into_iter().filter_map(warning).collect()
}

/// Other work on the device hits some of a short plan's samples, which spreads them. It slows all
/// of a long plan's samples alike, which only a copy can show. Speeds are in GB/s.
pub fn doubt(spread: f64, copy_speed: Option<f64>, bandwidth: f64) -> Option<String> {
    let finding = match copy_speed.filter(|speed| *speed < BUSY_SPEED * bandwidth) {
        Some(speed) => format!(
            "the device is busy or throttled: a copy ran at {speed:.0} of {bandwidth:.0} GB/s"
        ),
        None if spread > NOISY_SPREAD => {
            format!("the device is noisy: times varied by {:.0}%", 100.0 * spread)
        }
        None => return None,
    };
    Some(format!(
        "{finding}; the winner is right but may not be the fastest, so retune when it is idle"
    ))
}

#[cfg(test)]
mod tests {
    use super::doubt;

    #[test]
    fn a_slow_copy_or_a_wide_spread_is_doubted() {
        assert_eq!([None, Some(2700.0)].map(|speed| doubt(0.02, speed, 3000.0)), [None, None]);
        assert!(doubt(0.001, Some(1450.0), 3000.0).unwrap().contains("1450 of 3000 GB/s"));
        assert!(doubt(0.4, None, 3000.0).unwrap().contains("noisy: times varied by 40%"));
    }
}
