//! `tune exec`: runs a program on the C library, says what it used, and can tune that.

mod child;
mod folders;
mod launcher;
mod preload;
mod ranks;
mod summary;

use super::{calibrate, tuning};
use crate::arguments::{Common, duration, path};
use crate::failure::{Failure, Result};
use crate::output::note;
use fftune::internal::devices::{GivenDescription, survey};
use fftune::internal::methods::DatabaseInternals;
use fftune::internal::process::problem_log::{self, Line};
use fftune::{BackendKind, Database};
use fftune_tuner::session;
use ranks::Logs;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use summary::Summary;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Then tunes the problems that the program used, the costliest first
    #[arg(long)]
    learn: bool,
    /// Stops tuning after about this long, such as 90s or 5m
    #[arg(long, value_name = "TIME", value_parser = duration, requires = "learn")]
    budget: Option<Duration>,
    /// Keeps the problem logs here; if all ranks share it, the summary covers them all
    #[arg(long, value_name = "DIR", value_parser = path())]
    log_dir: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Returns only if the program was not started. Otherwise this process ends as the program did.
pub fn run(arguments: &Arguments, common: &Common) -> Result {
    if common.units.is_some() {
        return Err(Failure::bad_input("invalid units: the program chooses its own part of a GPU"));
    }
    if arguments.learn {
        // Better now than after hours of the program.
        session::target(&common.db)?;
    } else if common.device.is_some() {
        return Err(Failure::bad_input(
            "invalid device: the program chooses its own, so --device only says where --learn tunes",
        ));
    }
    let library = preload::find_library()?;
    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]).env("LD_PRELOAD", preload::variable(&library)?);
    command.envs(database_variables(common, arguments.learn)?);
    command.envs(GivenDescription::get()?.map(|given| (GivenDescription::VARIABLE, &given.path)));
    if let Some(backend) = backend(common)? {
        command.env("FFTUNE_BACKEND", backend.to_string());
    }
    let logs = Logs::start(arguments.log_dir.as_deref(), &library)?;
    if let Some(log) = logs.own() {
        command.envs(problem_log::summary_variables().map(|name| (name, &log)));
    }

    let ending = child::run(&mut command);
    let own = logs.finish();
    // This may itself run under `tune exec`, whose log was displaced by ours.
    own.iter().for_each(problem_log::append_for_summary);
    // The logs go now, so that nothing is left behind if a signal ends the tuning.
    let lines = Some(logs)
        .filter(|logs| ending.was_started() && logs.is_first_rank())
        .map(|logs| logs.gather(own, ending.is_success()));
    if let Some(lines) = lines {
        report(&lines, arguments, common, ending.is_success());
    }
    ending.pass_on()
}

fn report(lines: &[Line], arguments: &Arguments, common: &Common, is_success: bool) {
    let summary = Summary::of(lines);
    summary.print(common.json, launcher::find(&arguments.command));
    if is_success && !common.json {
        suggest_calibrating(&summary, common);
    }
    let entries = summary.entries();
    if !arguments.learn || entries.is_empty() {
        return;
    }
    if !is_success {
        // Under MPI, the other ranks would be kept waiting for the end of this one.
        return note("tune exec: nothing is tuned, because the program failed");
    }
    let arch = common.arch.clone().or(summary.arch());
    // SAFETY: this only redirects our own output. Standard output is the program's alone.
    unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) };
    // The exit status stays the program's, whose results are good either way.
    let options = tuning::Arguments::of(Default::default(), arguments.budget, None);
    if let Err(failure) = tuning::tune(&entries, &options, &Common { arch, ..common.clone() }) {
        note(format_args!("tune exec: tuning failed: {failure}"));
    }
}

fn suggest_calibrating(summary: &Summary, common: &Common) {
    // Asking the drivers takes time, which a program on the host need not lose.
    if summary.arch().is_some_and(|arch| arch == "cpu") || summary.entries().is_empty() {
        return;
    }
    let devices = survey().devices.into_iter().map(|found| found.description);
    let used = Vec::from_iter(devices.filter(|device| summary.has_untuned_plans_on(&device.arch)));
    // What the program read: the files of --db, and then the environment's.
    let mut files = common.db.clone();
    files.extend(Database::environment_files());
    files.retain(|file| file.exists());
    let database = common.database_builder().with_only(&files).open();
    calibrate::suggestion(&used, &database)
        .into_iter()
        .for_each(|text| note(format_args!("tune exec: {text}")));
}

/// With `--arch`, that of a device here which has it.
fn backend(common: &Common) -> Result<Option<BackendKind>> {
    match common.arch {
        None => Ok(common.backend),
        Some(_) => child::without_signals(|| common.backend_of_arch()).map(Some),
    }
}

fn database_variables(
    common: &Common,
    will_make_first: bool,
) -> Result<Vec<(&'static str, OsString)>> {
    let mut common = common.clone();
    let mut variables = Vec::new();
    // The program would warn that it is missing.
    if will_make_first && common.db.first().is_some_and(|first| !first.exists()) {
        common.db.remove(0);
        variables.push(("FFTUNE_DB", OsString::new()));
    }
    let stated = common.database_builder().variables();
    variables.extend(stated.map_err(|cause| Failure::BadInput(cause).about("--db"))?);
    Ok(variables)
}
