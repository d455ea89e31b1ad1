//! `tune db fit`.

use super::files::{self, counted};
use crate::arguments::Common;
use crate::failure::{Failure, Result};
use crate::output;
use fftune::Database;
use fftune::internal::devices::{DeviceDescription, Family};
use fftune::internal::methods::DatabaseInternals;
use fftune::internal::model::{Correction, Examples, FEWEST_PROBLEMS, Fit, Score, fit_correction};
use fftune::internal::search::Advice;
use fftune::internal::stored::{Contents, FittedCorrection, Measurement, Origin, Store};
use fftune_kernels::GENERATOR_VERSION;
use fftune_tuner::calibration::fit::{examples, is_of, rates, row};
use serde_json::json;
use std::collections::BTreeSet;
use std::path::Path;

type Row = (Origin, Measurement);

/// A fit to the measurements that some rows have for one device.
pub struct Fitted {
    model: String,
    problems: Vec<Examples>,
    fit: Fit,
    /// Of the newest measurement.
    origin: Origin,
}

/// The examples that these rows have for a device, and the origin of the newest. There are enough.
pub fn lessons(rows: &[Row], device: &DeviceDescription) -> Result<(Vec<Examples>, Origin)> {
    let usable = rows.iter().filter(|(origin, row)| is_of(device, origin) && row.is_candidate());
    let problems = examples(&Vec::from_iter(usable.clone().map(|(_, row)| row.clone())), device);
    match usable.map(|(origin, _)| origin).max_by_key(|origin| &origin.date) {
        Some(newest) if problems.len() >= FEWEST_PROBLEMS => Ok((problems, newest.clone())),
        _ => Err(too_few(problems.len(), rows, device)),
    }
}

fn too_few(found: usize, rows: &[Row], device: &DeviceDescription) -> Failure {
    let others: BTreeSet<_> = rows
        .iter()
        .filter_map(|(Origin { model, generator, .. }, _)| match model == &device.model {
            false => Some(model.clone()),
            true => (*generator != i64::from(GENERATOR_VERSION))
                .then(|| format!("kernel generator {generator}")),
        })
        .collect();
    let mut reason = format!(
        "a fit needs {FEWEST_PROBLEMS} problems searched on {}, and the files have {found}",
        device.model
    );
    if !others.is_empty() {
        reason += &format!("; others are from {}", Vec::from_iter(others).join(", "));
    }
    Failure::bad_input(output::printable(&reason))
}

impl Fitted {
    /// Improves on `known`, or on the plain model.
    pub fn new(
        rows: &Contents,
        device: &DeviceDescription,
        known: Option<&Correction>,
    ) -> Result<Self> {
        let (problems, origin) = lessons(&rows.measurements, device)?;
        let calibration = rows.calibrations.iter().find(|(origin, _)| is_of(device, origin));
        let fit = fit_correction(&problems, device, known, calibration.map(|(_, row)| rates(row)));
        Ok(Self {
            model: device.model.clone(),
            problems,
            fit: fit.expect("they are enough"),
            origin,
        })
    }

    /// `None` if it did no better.
    pub fn row(&self) -> Option<(Origin, FittedCorrection)> {
        let (correction, problems) =
            (self.fit.correction.as_ref()?, Vec::from_iter(&self.problems));
        Some((self.origin.clone(), row(correction, &problems, self.fit.after.error)))
    }

    pub fn print(&self, target: &Path, as_json: bool) -> Result {
        let Self { model, problems, .. } = self;
        let &Fit { held_out, before, constants_alone, after, ref correction } = &self.fit;
        let measurements: usize = problems.iter().map(Examples::count).sum();
        if as_json {
            let score = |Score { error, slowdown }| json!({ "error": error, "slowdown": slowdown });
            return output::json(&json!({
                "model": model, "problems": problems.len(), "measurements": measurements,
                "held_out": held_out, "before": score(before), "constants_alone": score(constants_alone),
                "after": score(after),
                "stored": correction.is_some(),
            }));
        }
        let (problems, measurements) =
            (counted(problems.len(), "problem"), counted(measurements, "measurement"));
        output::line(format_args!("{model}: {measurements} of {problems}"))?;
        for (name, Score { error, slowdown }) in
            [("before", before), ("constants", constants_alone), ("after", after)]
        {
            output::line(format_args!(
                "{name:>9}: on {held_out} problems held out, estimates are {:.1}% off, \
                 and their favourite is {:.1}% slower than the fastest",
                100.0 * error,
                100.0 * slowdown
            ))?;
        }
        output::line(match correction {
            Some(_) => format!("the correction is stored in {}", target.display()),
            None => "that is no better, so nothing is stored".into(),
        })
    }
}

pub fn run(common: &Common) -> Result {
    let device = common.description()?;
    if device.family == Family::Cpu {
        let reason =
            "only a GPU's cost model can be fitted: name one with --arch, or run this beside it";
        return Err(Failure::bad_input(reason));
    }
    let target = files::target(common)?;
    // Not the file's own correction, which has seen the problems that are to be held out.
    let defaults = if common.no_defaults { Database::empty() } else { Database::embedded() };
    let fitted =
        Fitted::new(&files::merged(common)?, &device, defaults.advice(&device).correction())?;
    let store = Store::create(&target)?;
    fitted.row().map(|(origin, row)| store.replace(&origin, row)).transpose()?;
    fitted.print(&target, common.json)
}
