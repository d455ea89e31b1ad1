//! Times a few plans of each problem, for the cost model to learn from.

use super::checks::is_misbehaviour;
use super::plans::Work;
use super::{CLOSING_SHARE, Calibrator, Report, Step};
use crate::choosing::Chooser;
use crate::failure::{Failure, Result};
use crate::search::{Ledger, Trial, has_pipeline, sample_of_plans};
use crate::session::warnings_of;
use fftune::Problem;
use fftune::internal::stored::Calibration;
use std::rc::Rc;

/// For each problem. In fits to equally many of the H100's times, 12 to 20 did best: with more the
/// problems are too few, and with fewer their plans are too unlike to show what a setting does.
const KERNELS: usize = 16;
/// Each costs a new worker, and a hang its whole timeout.
const MOST_FAILURES: usize = 12;

impl Calibrator<'_> {
    pub(super) fn measure(
        &self,
        problems: &[Problem],
        calibration: &Calibration,
        report: &mut Report,
    ) -> Result {
        let is_enough = &|_| self.has_spent(1.0 - CLOSING_SHARE);
        if is_enough(0) {
            return Ok(());
        }
        let (database, options) = (&self.database(), &self.settings.choosing);
        let (chooser, kernels) = (
            Chooser { options, database, device: self.device },
            self.settings.kernels.unwrap_or(KERNELS),
        );
        let (instrument, stop) = (&*self.station.instrument, self.stop);
        let choose = &|problem: &Problem| {
            let default = chooser.plan(problem)?;
            Ok(chooser.with_space(problem, |space| {
                sample_of_plans(
                    space,
                    Ledger::new(space, instrument, stop),
                    default,
                    (kernels, options.seed),
                )
            }))
        };
        let (work, mut faults) =
            (Work { choose, kernels, is_enough, step: Step::Measuring }, Vec::new());
        let outcome = self.for_each(problems, work, |problem, ledger, plans| {
            let mut best: Option<Trial> = None;
            // A problem may have no plan within a small device's limits.
            for plan in plans.into_iter().flatten().map(Rc::new) {
                match ledger.evaluate(&plan, best.as_ref()) {
                    Ok(trial) => {
                        best = best.filter(|best| best.total_us < trial.total_us).or(Some(trial))
                    }
                    Err(fault) if is_misbehaviour(&fault) && has_pipeline(&plan) => {
                        return self.withdraw_pipelines(
                            calibration,
                            report,
                            problem,
                            &fault.detail,
                        );
                    }
                    Err(fault) => faults.push(fault),
                }
            }
            report.new_problems += usize::from(best.is_some() && !self.stop.was_asked());
            match faults.iter().filter(|fault| is_misbehaviour(fault)).count() {
                ..MOST_FAILURES => Ok(()),
                count => Err(Failure::Failed(format!("{count} plans failed on the device"))),
            }
        });
        report.warnings.extend(warnings_of(&faults));
        outcome
    }

    /// Ends the run, whose further plans were chosen with pipelines.
    pub(super) fn withdraw_pipelines(
        &self,
        calibration: &Calibration,
        report: &mut Report,
        problem: &Problem,
        cause: &str,
    ) -> Result {
        let pipelines = report.pipelines.insert(Calibration::FAILED.into()).clone();
        self.store.replace(&self.origin, Calibration { pipelines, ..calibration.clone() })?;
        Err(Failure::Failed(format!(
            "a pipeline for {problem} failed: {cause}. Pipelines are now off, and the same command resumes"
        )))
    }
}
