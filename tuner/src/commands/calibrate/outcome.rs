//! What a calibration tells its user, and the file that they can send to the project.

use crate::db::files::counted;
use crate::failure::{Failure, Result};
use crate::output::{self, note, printable};
use crate::output_file;
use fftune::Problem;
use fftune::internal::devices::DeviceDescription;
use fftune::internal::model::{FEWEST_PROBLEMS, Rates};
use fftune::internal::stored::{Calibration, Contents, Store};
use fftune_tuner::calibration::Report;
use fftune_tuner::calibration::fit::is_of;
use serde_json::{Value, json};
use std::collections::HashSet;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

/// The first line of a file to send.
const HEADING: &str = "# From tune calibrate";

pub struct Outcome<'a> {
    pub device: &'a DeviceDescription,
    /// The tuning file.
    pub file: &'a Path,
    pub report: &'a Report,
    pub failure: Option<&'a Failure>,
    pub took: Duration,
}

/// Better now than after two minutes. Of tuning files, only an earlier one of these is replaced.
pub fn check_can_send(path: &Path) -> Result {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    if path.is_dir() || folder.is_some_and(|folder| !folder.is_dir()) {
        return Err(
            Failure::bad_input("it is not a file in a folder that exists").about(path.display())
        );
    }
    let mut start = [0; HEADING.len()];
    let is_earlier = path.is_file()
        && crate::input::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == HEADING.as_bytes();
    if is_earlier { Ok(()) } else { output_file::refuse_tuning_file(path) }
}

impl Outcome<'_> {
    fn json(&self) -> Value {
        let mut object = json!(self.report);
        object["status"] = json!(match (self.failure, self.report.gain) {
            (Some(_), _) => "failed",
            (None, None) => "unfinished",
            (None, Some(_)) => "calibrated",
        });
        object["failure"] = json!(self.failure.map(Failure::to_string));
        object["arch"] = json!(self.device.arch);
        object["model"] = json!(self.device.model);
        object["seconds"] = json!(self.took.as_secs_f64());
        object
    }

    fn lines(&self) -> Vec<String> {
        let report @ Report { problems, held_out, .. } = self.report;
        let rates = report.rates.map(|Rates { memory, cache, f32, f64 }| {
            format!(
                "memory {memory} GB/s, cache {cache} GB/s; \
                 {f32} billion multiply-adds a second in f32, and {f64} in f64"
            )
        });
        let pipelines = report.pipelines.as_deref().map(|verdict| match verdict {
            Calibration::PASSED => "pipelines passed, and are offered for every problem".into(),
            Calibration::FAILED => {
                "pipelines failed, and are not used; --recheck tries them again".into()
            }
            _ => "pipelines could not all be tried, so nothing changes for them".into(),
        });
        let mut lines = Vec::from_iter(rates.into_iter().chain(pipelines));
        let (Some(gain), Some(correction_gain)) = (report.gain, report.correction_gain) else {
            lines.extend(self.failure.is_none().then(|| match *problems < FEWEST_PROBLEMS {
                true => format!(
                    "unfinished: a fit needs {FEWEST_PROBLEMS} problems, and has {problems}; the same command resumes"
                ),
                false => "unfinished: no problem of the trial could be timed, so no correction is stored".into(),
            }));
            return lines;
        };
        let plans = counted(report.measurements, "plan");
        lines.push(format!(
            "learnt from {plans} of {problems} problems, {} of them new",
            report.new_problems
        ));
        lines.push(format!(
            "on {} that it did not learn from, plans are {gain:.3} times as fast as without calibration",
            counted(*held_out, "problem")
        ));
        lines.push(match report.stored {
            true => format!("the correction is stored in {}", self.file.display()),
            false => format!(
                "the new correction's plans had {correction_gain:.3} times the speed of those in use, so it is not stored"
            ),
        });
        lines
    }

    pub fn print(&self, as_json: bool) -> Result {
        self.report.warnings.iter().for_each(|text| note(printable(&format!("warning: {text}"))));
        if as_json {
            return output::json(&self.json());
        }
        self.lines().iter().try_for_each(output::line)
    }

    /// A tuning file's text form, under comments with the outcome. It has only what calibrating
    /// stored, since the user's other problems are their own business.
    pub fn send(&self, path: &Path, problems: &[Problem]) -> Result {
        let Contents { mut measurements, corrections, calibrations, .. } =
            Store::open(self.file)?.contents()?;
        let keys: HashSet<_> = problems.iter().map(Problem::key).collect();
        measurements.retain(|(_, row)| row.is_candidate() && keys.contains(&row.problem));
        let mut rows = Contents { measurements, corrections, calibrations, ..Contents::default() };
        rows.retain_timed(|origin| is_of(self.device, origin));
        let (version, device) = (env!("CARGO_PKG_VERSION"), json!(self.device));
        let text =
            format!("{HEADING} {version}\n# {}\n# {device}\n{}", self.json(), rows.to_text());
        output_file::write_rows(path, &text)?;
        note(format_args!("please send {} to the project; it holds only text", path.display()));
        Ok(())
    }
}
