//! Calibration: teaches the planner one GPU, so that problems which are never tuned get good plans.
//!
//! | Step | In | Stores |
//! |---|---|---|
//! | Verify the back end, measure its rates, try pipelines | `checks` | The calibration's row |
//! | Time a few plans each of as many problems as the budget allows | `measure` | Measurements |
//! | Fit a correction to all that is stored | `fit` | |
//! | Time the plans that it picks for other problems | `trial` | The correction, if they are no slower |
//!
//! Each step stores what it found, so a run that is stopped resumes, and a second one learns more.

mod checks;
pub mod fit;
mod measure;
mod plans;
mod trial;

use crate::failure::{Failure, Result};
use crate::session::{Settings, Station, target};
use crate::stop::Stop;
use fftune::internal::devices::DeviceDescription;
use fftune::internal::methods::DatabaseInternals;
use fftune::internal::model::{Examples, FEWEST_PROBLEMS, Rates, fitted};
use fftune::internal::search::Advice;
use fftune::internal::stored::{Calibration, Measurement, Origin, Store};
use fftune::{Database, Problem};
use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

/// One problem in this many is kept for the trial. It is prime, since lists take their sorts in turn.
const HOLD_OUT: usize = 7;
/// The share of the budget that is left for fitting and for the trial.
const CLOSING_SHARE: f64 = 0.14;

/// The steps, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Verifying,
    Rates,
    Pipelines,
    Measuring,
    Fitting,
    Trial,
}

/// What a run has found, as far as it got.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Report {
    /// Problems whose results this run checked. A run that resumes checks none.
    pub verified: usize,
    pub rates: Option<Rates>,
    /// As in a [`Calibration`].
    pub pipelines: Option<String>,
    /// Those that this run measured.
    pub new_problems: usize,
    /// Those that the correction was fitted to, and their plans.
    pub problems: usize,
    pub measurements: usize,
    /// The problems of the trial.
    pub held_out: usize,
    /// Speed-ups on those, in geometric mean: of the new correction's plans over those in use before it,
    pub correction_gain: Option<f64>,
    /// and of the plans that are now in use over those without any tuning file.
    pub gain: Option<f64>,
    /// Whether the new correction is in use.
    pub stored: bool,
    pub warnings: Vec<String>,
}

pub struct Calibrator<'a> {
    settings: &'a Settings,
    station: &'a Station,
    device: &'a DeviceDescription,
    store: Store,
    origin: Origin,
    stop: &'a Stop,
    start: Instant,
    /// Is told of each step as it starts, and after each of its problems, with their count.
    progress: &'a (dyn Fn(Step, usize) + Sync),
}

impl<'a> Calibrator<'a> {
    /// The budget runs from `start`. Fails at once if there is nowhere to store the results.
    pub fn open(
        settings: &'a Settings,
        station: &'a Station,
        (start, stop): (Instant, &'a Stop),
        progress: &'a (dyn Fn(Step, usize) + Sync),
    ) -> Result<Self> {
        if !station.identity.runs_compiled_code() {
            return Err(Failure::Unavailable(
                "only a GPU can be calibrated; `tune devices` lists them, and says why any is missing".into(),
            ));
        }
        let watched = stop.clone();
        let store =
            Store::create_cancellable(&target(&settings.files)?, move || watched.was_asked())?;
        let (device, origin) = (&station.identity.description, station.identity.origin(&store)?);
        Ok(Self { settings, station, device, store, origin, stop, start, progress })
    }

    /// The file that is written.
    pub fn path(&self) -> &Path {
        self.store.path()
    }

    /// Learns from these problems in their order. It has ended only if `report` then has a gain.
    pub fn run(&self, problems: &[Problem], report: &mut Report) -> Result {
        match self.calibrate(problems, report) {
            Err(_) if self.stop.was_asked() => Err(Failure::failed(
                "stopped by a signal; what was measured is stored, and the same command resumes",
            )),
            outcome => outcome,
        }
    }

    fn calibrate(&self, problems: &[Problem], report: &mut Report) -> Result {
        let (lessons, held_out) = split(problems)?;
        let calibration = self.check_device(report)?;
        let keys: HashSet<_> = self.measurements().into_iter().map(|it| it.problem).collect();
        let unmeasured = lessons.iter().filter(|problem| !keys.contains(&problem.key()));
        self.measure(&Vec::from_iter(unmeasured.cloned()), &calibration, report)?;

        (self.progress)(Step::Fitting, 0);
        let keys: HashSet<_> = held_out.iter().map(Problem::key).collect();
        let mut measurements = self.measurements();
        measurements.retain(|measurement| !keys.contains(&measurement.problem));
        let examples = fit::examples(&measurements, self.device);
        report.problems = examples.len();
        report.measurements = examples.iter().map(Examples::count).sum();
        if examples.len() < FEWEST_PROBLEMS {
            return Ok(());
        }
        // Not the files' own correction, which was fitted to some of the same measurements.
        let built_in = self.settings.database.with_only(&[]).open();
        let (advice, examples) = (built_in.advice(self.device), Vec::from_iter(&examples));
        let correction = fitted(&examples, self.device, advice.correction(), report.rates);

        let row = fit::row(&correction, &examples, 0.0);
        let Some(verdict) = self.trial(&held_out, row, &built_in, &calibration, report)? else {
            return Ok(());
        };
        if verdict.is_no_worse() {
            self.store.replace(&self.origin, fit::row(&correction, &examples, verdict.error))?;
            report.stored = true;
        }
        let gain = Some(verdict.gain());
        self.store.replace(&self.origin, Calibration { gain, ..calibration })?;
        (report.correction_gain, report.gain) = (Some(verdict.correction_gain), gain);
        Ok(())
    }

    /// The files as they are now.
    fn database(&self) -> Database {
        self.settings.database.clone().open()
    }

    /// The candidates that any of the files has for this device.
    fn measurements(&self) -> Vec<Measurement> {
        let files = self.settings.database.clone().defaults(false).open().contents();
        let rows = files.into_iter().flat_map(|(_, contents)| contents.measurements);
        let rows =
            rows.filter(|(origin, row)| fit::is_of(self.device, origin) && row.is_candidate());
        rows.map(|(_, row)| row).collect()
    }

    /// Whether this share of the budget is spent.
    fn has_spent(&self, share: f64) -> bool {
        let is_spent = |budget: Duration| self.start.elapsed() >= budget.mul_f64(share);
        self.settings.budget.is_some_and(is_spent)
    }
}

/// The problems to learn from and those for the trial, each once and as a tuning file has it.
fn split(problems: &[Problem]) -> Result<(Vec<Problem>, Vec<Problem>)> {
    let mut seen = HashSet::new();
    let keys = problems.iter().map(Problem::key).filter(|key| seen.insert(key.clone()));
    let (mut lessons, mut held_out) = (Vec::new(), Vec::new());
    for (place, key) in keys.enumerate() {
        if place % HOLD_OUT == 0 { &mut held_out } else { &mut lessons }.push(key.parse()?);
    }
    if lessons.len() < FEWEST_PROBLEMS {
        let (needed, found) =
            (FEWEST_PROBLEMS + FEWEST_PROBLEMS.div_ceil(HOLD_OUT - 1), seen.len());
        let reason =
            format!("calibrating needs {needed} different problems, and there are {found}");
        return Err(Failure::bad_input(reason));
    }
    Ok((lessons, held_out))
}
