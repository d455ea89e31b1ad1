//! `tune PROBLEMS`: turns the options into a tuning session, and shows its progress.

mod table;

use super::{Subjects, start_worker};
use crate::arguments::{Choosing, Common, Shard, duration, path};
use crate::failure::{Failure, Result};
use crate::list::{Entry, calls_by_key, note_other_architectures};
use crate::output::note;
use crate::signals;
use fftune::internal::model::FEWEST_PROBLEMS;
use fftune_tuner::session::{Session, Settings, Station};
use fftune_tuner::{Mode, Progress, Status};
use std::fs::File;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;
use table::ProgressTable;

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Tuning")]
pub struct Arguments {
    /// Stops after about this long, such as 90s or 10m; the same command then resumes
    #[arg(long, value_name = "TIME", value_parser = duration)]
    budget: Option<Duration>,
    /// Searches again for problems that the file already holds
    #[arg(long)]
    retune: bool,
    /// Kernels to try for each problem, however long they take [default: by --mode]
    #[arg(long, value_name = "N")]
    kernels: Option<NonZeroUsize>,
    /// Appends a JSON line for each candidate: its times, compile seconds and registers
    #[arg(long, value_name = "FILE", value_parser = path())]
    trace: Option<PathBuf>,
    #[command(flatten)]
    subjects: Subjects,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result {
    tune(&entries(arguments)?, arguments, common)
}

impl Arguments {
    /// With no other option.
    pub fn of(choosing: Choosing, budget: Option<Duration>, kernels: Option<NonZeroUsize>) -> Self {
        let subjects = Subjects { choosing, ..Subjects::default() };
        Self { budget, kernels, subjects, ..Self::default() }
    }
}

/// Tunes these problems in their order.
pub fn tune(entries: &[Entry], arguments: &Arguments, common: &Common) -> Result {
    let (stop, selections) = (signals::catch()?, common.selections());
    let settings = Settings {
        files: common.db.clone(),
        database: common.database_builder(),
        choosing: arguments.subjects.choosing.clone(),
        budget: arguments.budget,
        retune: arguments.retune,
        kernels: arguments.kernels.map(usize::from),
        cores: common.jobs().div_ceil(selections.len()),
    };
    let station = |selection| {
        Station::of_worker(
            start_worker(selection, common, settings.choosing.seed, &stop)?,
            settings.cores,
        )
    };
    let stations = selections.iter().map(station).collect::<Result<_>>()?;
    let open_trace = |path: &PathBuf| {
        crate::output_file::refuse_tuning_file(path)?;
        let file = File::options().append(true).create(true).open(path);
        file.map_err(|error| Failure::bad_input(error).about(path.display()))
    };
    let mut trace_file = arguments.trace.as_ref().map(open_trace).transpose()?;
    let session = Session::open(&settings, stations, stop.clone())?;
    for Station { identity, .. } in &session.stations {
        let (device, path) = (&identity.description, session.path.display());
        note(format_args!("tuning on {} ({}) into {path}", device.model, device.arch));
    }

    note_other_architectures(entries, &session.stations[0].identity.description.arch);
    session.store_calls(&calls_by_key(entries))?;

    let mut table = ProgressTable::new(entries, common.json);
    let problems: Vec<_> = entries.iter().map(|entry| entry.problem.clone()).collect();
    let reports = session.run(&problems, |progress| match (progress, &mut trace_file) {
        (Progress::Finished { index, report, .. }, _) => table.add(&entries[index], report),
        // A trace that cannot be written is no reason to stop tuning.
        (Progress::Tried { trace, .. }, Some(file)) => {
            file.write_all(format!("{trace}\n").as_bytes()).or(Ok(()))
        }
        _ => Ok(()),
    })?;
    table.finish()?;
    let count = |status| reports.iter().filter(|report| report.status == status).count();
    if stop.was_asked() && count(Status::Unfinished) > 0 {
        return Err(Failure::failed("stopped by a signal; what was tuned so far is stored"));
    }
    if session.stations[0].identity.runs_compiled_code() && count(Status::Tuned) >= FEWEST_PROBLEMS
    {
        note("note: `tune db fit` can learn from these searches, for problems that are not tuned");
    }
    Ok(())
}

fn entries(arguments: &Arguments) -> Result<Vec<Entry>> {
    let Subjects { problems, choosing } = &arguments.subjects;
    let mut entries = problems.distinct_entries()?;
    if choosing.recipe.len() > 1 {
        return Err(Failure::bad_input("invalid recipe: tuning takes only one"));
    }
    if problems.shard.is_none()
        && let Some(shard) = Shard::of_slurm(|name| std::env::var(name).ok())?
    {
        note(format_args!(
            "note: taking shard {}/{} from Slurm's array variables",
            shard.number, shard.count
        ));
        entries = shard.take_searches(entries);
    }
    if choosing.mode == Mode::Exhaustive && arguments.budget.is_none() {
        note("note: without --budget, an exhaustive search can take hours for one problem");
    }
    Ok(entries)
}
