//! `tune calibrate`: turns the options into a calibration, and shows its progress and its outcome.

mod outcome;
mod progress;

use super::start_worker;
use crate::arguments::{Common, ProblemArguments, duration, path};
use crate::failure::Result;
use crate::list::{Entry, List};
use crate::output::{note, printable};
use crate::signals;
use fftune::Database;
use fftune::internal::devices::DeviceDescription;
use fftune::internal::methods::DatabaseInternals;
use fftune_tuner::calibration::{Calibrator, Report};
use fftune_tuner::session::{Settings, Station};
use outcome::Outcome;
use progress::Progress;
use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Problems of every sort, which take turns, so that a run of any length has seen them all.
const TRAINING: &[u8] = include_bytes!("training.csv");

#[derive(Debug, Default, clap::Args)]
pub struct Arguments {
    /// Ends after about this long; the same command then goes on to other problems
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "2m")]
    budget: Option<Duration>,
    /// Also writes what was measured to one file, to send to the project
    #[arg(long, value_name = "FILE.txt.gz", value_parser = path())]
    send: Option<PathBuf>,
    /// Learns from these lists in place of the built-in one
    #[arg(long, num_args = 1.., value_name = "FILE", value_parser = path())]
    problems: Vec<PathBuf>,
    /// Kernels to time for each problem [default: 16]
    #[arg(long, value_name = "N")]
    kernels: Option<NonZeroUsize>,
    /// Verifies, measures the rates and tries pipelines again, even with the same driver
    #[arg(long)]
    recheck: bool,
}

/// What to tell the owner of these devices, if calibrating would help any.
pub fn suggestion(devices: &[DeviceDescription], database: &Database) -> Option<String> {
    let lacking = devices.iter().filter(|device| database.advice(device).lacks_calibration());
    let models = Vec::from_iter(BTreeSet::from_iter(lacking.map(|device| device.model.as_str())));
    (!models.is_empty()).then(|| {
        let models = printable(&models.join(" and "));
        format!(
            "`tune calibrate` takes two minutes, and fits the plans of untuned problems to {models}"
        )
    })
}

pub fn run(arguments: &Arguments, common: &Common) -> Result {
    let entries = if arguments.problems.is_empty() {
        let no_options = Vec::new();
        let mut list = List::new(&no_options);
        list.add_bytes("the built-in list", TRAINING).map(|()| list.finish())?
    } else {
        ProblemArguments { problems: arguments.problems.clone(), ..Default::default() }.entries()?
    };
    calibrate(entries, arguments, common)
}

/// With no other option.
pub fn on(
    entries: Vec<Entry>,
    budget: Option<Duration>,
    kernels: usize,
    common: &Common,
) -> Result {
    let kernels = NonZeroUsize::new(kernels);
    calibrate(entries, &Arguments { budget, kernels, ..Arguments::default() }, common)
}

fn calibrate(entries: Vec<Entry>, arguments: &Arguments, common: &Common) -> Result {
    let (start, stop) = (Instant::now(), signals::catch()?);
    arguments.send.as_deref().map(outcome::check_can_send).transpose()?;
    let settings = Settings {
        files: common.db.clone(),
        database: common.database_builder(),
        budget: arguments.budget,
        retune: arguments.recheck,
        kernels: arguments.kernels.map(usize::from),
        cores: common.jobs(),
        ..Settings::default()
    };
    let worker = start_worker(&common.selection()?, common, settings.choosing.seed, &stop)?;
    let (station, progress) = (Station::of_worker(worker, settings.cores)?, Progress::new(start));
    let show = |step, done| progress.show(step, done);
    let calibrator = Calibrator::open(&settings, &station, (start, &stop), &show)?;
    let (device, file) = (&station.identity.description, calibrator.path());
    note(format_args!("calibrating {} ({}) into {}", device.model, device.arch, file.display()));

    let (problems, mut report) =
        (Vec::from_iter(entries.into_iter().map(|it| it.problem)), Report::default());
    let ended = calibrator.run(&problems, &mut report);
    progress.finish();
    let outcome = Outcome {
        device,
        file,
        report: &report,
        failure: ended.as_ref().err(),
        took: start.elapsed(),
    };
    // A failure is worth sending too.
    let sent = arguments.send.as_deref().map(|path| outcome.send(path, &problems)).transpose();
    let printed = outcome.print(common.json);
    ended.and(sent).and(printed)
}
