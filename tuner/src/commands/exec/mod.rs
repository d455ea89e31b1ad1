//! `tune exec`: runs a program on the C library, says what it used, and can tune that.

mod child;
mod preload;
mod ranks;
mod summary;

use super::tuning;
use crate::arguments::{Common, duration, path};
use crate::failure::{Failure, Result};
use crate::list::Entry;
use crate::output::note;
use fftune::internal::process::problem_log::{self, Line};
use fftune_tuner::session;
use ranks::Logs;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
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
    if arguments.learn {
        // Better now than after hours of the program.
        session::target(&common.db)?;
    }
    let scratch = preload::scratch_folder()?;
    let logs = Logs::start(arguments.log_dir.as_deref(), scratch.path())?;
    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]).env(problem_log::VARIABLE, logs.own());
    command.env("LD_PRELOAD", preload::prepare(scratch.path())?);
    if let Some(backend) = common.backend {
        command.env("FFTUNE_BACKEND", backend.to_string());
    }
    if !common.db.is_empty() {
        command.env("FFTUNE_DB", tuning_files(&common.db, arguments.learn)?);
    }

    let ending = child::run(&mut command);
    // The log that the user has asked for, if any, was displaced by ours.
    logs.finish().iter().for_each(problem_log::append);
    let lines =
        (ending.was_started() && logs.is_first_rank()).then(|| logs.gather(ending.is_success()));
    // Now, so that nothing is left behind if a signal ends the tuning.
    drop(scratch);
    if let Some(lines) = lines {
        report(&lines, arguments, common, ending.is_success());
    }
    ending.pass_on()
}

fn report(lines: &[Line], arguments: &Arguments, common: &Common, is_success: bool) {
    let summary = Summary::of(lines);
    summary.print(common.json);
    if !arguments.learn || summary.problems().next().is_none() {
        return;
    }
    if !is_success {
        // Under MPI, the other ranks would be kept waiting for the end of this one.
        return note("tune exec: nothing is tuned, because the program failed");
    }
    let entries: Vec<_> =
        summary.problems().map(|problem| Entry { problem, group: None }).collect();
    let arch = common.arch.clone().or(summary.arch());
    // SAFETY: this only redirects our own output. Standard output is the program's alone.
    unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) };
    // The exit status stays the program's, whose results are good either way.
    if let Err(failure) =
        tuning::within(arguments.budget, &entries, &Common { arch, ..common.clone() })
    {
        note(format_args!("tune exec: tuning failed: {failure}"));
    }
}

/// The value of `FFTUNE_DB`. The program may change its folder, so the paths are absolute.
fn tuning_files(files: &[PathBuf], will_make_first: bool) -> Result<OsString> {
    let files = &files[usize::from(will_make_first && !files[0].exists())..];
    let files: Vec<_> = files.iter().map(|file| absolute(file)).collect::<Result<_>>()?;
    std::env::join_paths(files).map_err(|error| Failure::bad_input(error).about("--db"))
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|error| Failure::bad_input(error).about(path.display()))
}
