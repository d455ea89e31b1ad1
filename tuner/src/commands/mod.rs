//! One file for each command that works on problems or devices.

pub mod bench;
pub mod calibrate;
pub mod compile;
pub mod devices;
pub mod exec;
pub mod explain;
pub mod fastest_length;
mod jobs;
pub mod run;
pub mod tuning;
pub mod verify;

use crate::arguments::{Choosing, Common, ProblemArguments};
use crate::failure::{Failure, Result};
use crate::list::Entry;
use crate::output::Column;
use crate::worker::Worker;
use fftune::Selection;
use fftune_tuner::stop::Stop;

/// What every command on plans takes.
#[derive(Debug, Default, clap::Args)]
pub struct Subjects {
    #[command(flatten)]
    problems: ProblemArguments,
    #[command(flatten)]
    choosing: Choosing,
}

/// Starts this program again, to run kernels on a device.
fn start_worker(selection: &Selection, common: &Common, seed: u64, stop: &Stop) -> Result<Worker> {
    let program = std::env::current_exe().map_err(Failure::failed)?;
    Worker::start(&program, selection, common.units, seed, stop)
        .map_err(|it| common.with_advice(it))
}

/// A first column that is wide enough for all but unusually long problems.
fn problem_column(entries: &[Entry]) -> Column {
    let widths = entries.iter().take(10_000).map(|entry| entry.problem.to_string().len());
    Column::Left("problem", widths.max().unwrap_or(0).min(72))
}
