//! `tune PROBLEMS`: searches, and commits each problem as soon as it is decided.

mod progress;

use super::Subjects;
use crate::arguments::{Choosing, Common, Shard, duration};
use crate::choosing::Chooser;
use crate::compiler::{Compile, Compiler, lock};
use crate::failure::{Failure, Result};
use crate::list::Entry;
use crate::output::note;
use crate::search::{Allowance, Search};
use crate::signals;
use crate::worker::{Fault, FaultKind, Identity, Worker};
use fftune::internal::{
    Effort, FEWEST_PROBLEMS, Origin, SearchSpace, Store, Winner, compiler_version,
};
use fftune::{Database, Problem};
use progress::{Progress, Report, Status};
use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

#[derive(Debug, clap::Args)]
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
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    subjects: Subjects,
}

/// One device. Two searches take turns on a GPU: one ends while the next starts compiling.
struct Station {
    identity: Identity,
    origin: Origin,
    compiler: Option<Compiler>,
    worker: Mutex<Worker>,
    /// Held by the search that is still proposing kernels.
    turn: Mutex<()>,
}

struct Tuner<'a> {
    arguments: &'a Arguments,
    common: &'a Common,
    entries: &'a [Entry],
    stations: Vec<Station>,
    store: Mutex<Store>,
    trace: Option<Mutex<File>>,
    deadline: Option<Instant>,
    next: AtomicUsize,
    /// The keys that this run has taken up.
    taken: Mutex<HashSet<String>>,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result {
    let deadline = arguments.budget.map(|budget| Instant::now() + budget);
    let entries = &entries(arguments)?;
    signals::catch()?;
    let start =
        |selection| Worker::start(selection, arguments.subjects.choosing.seed)?.fit_for_timing();
    let workers: Vec<_> = common.selections().iter().map(start).collect::<Result<_>>()?;
    let compiler_name = |worker: &Worker| match worker.identity.runs_compiled_code() {
        true => compiler_version(worker.identity.description.family),
        false => Ok(String::new()),
    };
    let compiler_names: Vec<_> =
        workers.iter().map(compiler_name).collect::<fftune::Result<_>>()?;
    let open_trace = |path: &PathBuf| {
        let file = File::options().append(true).create(true).open(path);
        file.map(Mutex::new).map_err(|error| Failure::bad_input(error).about(path.display()))
    };
    let trace = arguments.trace.as_ref().map(open_trace).transpose()?;
    let path = common.db.first().cloned().or_else(Database::default_target);
    let path = path
        .ok_or_else(|| Failure::bad_input("there is no home directory to write in: give --db"))?;
    let store = Store::create(&path)?;

    let cores = common.jobs().div_ceil(workers.len());
    let station = |(worker, compiler_name): (Worker, String)| {
        let identity = worker.identity.clone();
        let device = &identity.description;
        note(format_args!("tuning on {} ({}) into {}", device.model, device.arch, path.display()));
        Ok(Station {
            origin: store.origin(device, &identity.driver, &compiler_name)?,
            compiler: identity
                .runs_compiled_code()
                .then(|| Compiler::new(device, Database::empty(), cores)),
            worker: Mutex::new(worker),
            turn: Mutex::default(),
            identity,
        })
    };
    let stations = workers.into_iter().zip(compiler_names).map(station).collect::<Result<_>>()?;
    let (store, next, taken) = (Mutex::new(store), AtomicUsize::new(0), Mutex::default());
    Tuner { arguments, common, entries, stations, store, trace, deadline, next, taken }.run()
}

fn entries(arguments: &Arguments) -> Result<Vec<Entry>> {
    let Subjects { problems, choosing } = &arguments.subjects;
    let mut entries = problems.entries()?;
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
        entries = shard.take(entries);
    }
    if Effort::from(choosing.mode) == Effort::Exhaustive && arguments.budget.is_none() {
        note("note: without --budget, an exhaustive search can take hours for one problem");
    }
    Ok(entries)
}

impl Tuner<'_> {
    fn choosing(&self) -> &Choosing {
        &self.arguments.subjects.choosing
    }

    fn run(&self) -> Result {
        let mut progress = Progress::new(self.entries, self.common.json);
        let printed = std::thread::scope(|scope| {
            let (sender, reports) = mpsc::channel();
            for station in &self.stations {
                for _ in 0..if station.compiler.is_some() { 2 } else { 1 } {
                    let sender = sender.clone();
                    scope.spawn(move || {
                        std::iter::from_fn(|| self.take_next(station))
                            .try_for_each(|report| sender.send(report).ok())
                    });
                }
            }
            drop(sender);
            let printed =
                reports.iter().try_for_each(|(index, report)| progress.add(index, report?));
            printed.inspect_err(|_| signals::ask_to_stop())
        });
        let is_gpu = self.stations.iter().any(|station| station.compiler.is_some());
        let can_fit = is_gpu && progress.tuned() >= FEWEST_PROBLEMS;
        printed.and_then(|()| progress.finish())?;
        if can_fit {
            note(
                "note: `tune db fit` can learn from these searches, for problems that are not tuned",
            );
        }
        Ok(())
    }

    /// Fails only if the file does, or the device is gone, which ends the run.
    fn take_next(&self, station: &Station) -> Option<(usize, Result<Report>)> {
        let index = self.next.fetch_add(1, Ordering::Relaxed);
        // Plans do not depend on what the key leaves out.
        let problem = self.entries.get(index)?.problem.key().parse().map_err(Failure::from);
        Some((index, problem.and_then(|problem| self.tune(station, &problem, index))))
    }

    fn tune(&self, station: &Station, problem: &Problem, index: usize) -> Result<Report> {
        let start = Instant::now();
        if !lock(&self.taken).insert(problem.key()) {
            return Ok(Report::new(Status::Repeated, None));
        }
        // Opened anew, to see the kernel timings of the problems before this one.
        let database = self.common.database();
        let chooser = Chooser {
            options: self.choosing(),
            database: &database,
            device: &station.identity.description,
        };
        if let Some(winner) = self.stored_winner(&chooser, problem)? {
            return Ok(Report::new(Status::Kept, Some(winner)));
        }
        if self.must_stop() {
            return Ok(Report::new(Status::Unfinished, None));
        }
        let default = match chooser.plan(problem) {
            Ok(default) => default,
            Err(failure) => return Ok(Report::new(Status::Failed(failure), None)),
        };
        let is_search = self.choosing().recipe.is_empty();
        let list = |space: SearchSpace| Search::first_trees(space, self.choosing().mode.into());
        let trees = if is_search { chooser.with_space(problem, list) } else { Vec::new() };
        let planning = start.elapsed();

        let turn = lock(&station.turn);
        let start = Instant::now();
        if self.must_stop() {
            return Ok(Report::new(Status::Unfinished, None));
        }
        let outcome = chooser.with_space(problem, |space| {
            let search = Search {
                space,
                default,
                scheme: self.choosing().scheme,
                allowance: is_search.then(|| self.allowance(station, index)),
                seed: self.choosing().seed,
                instrument: &station.worker,
                compiler: station.compiler.as_ref().map(|compiler| compiler as &dyn Compile),
                trace: &|line| self.trace(line),
            };
            search.run(trees, || drop(turn))
        });
        if !outcome.tuned.measurements.is_empty() {
            lock(&self.store).commit(&station.origin, &outcome.tuned)?;
        }
        let is_gone =
            |fault: &&Fault| fault.kind == FaultKind::Unavailable && !signals::stop_was_asked();
        if let (Some(fault), None) = (outcome.faults.iter().find(is_gone), &outcome.tuned.winner) {
            return Err(fault.clone().into());
        }
        let status = match (&outcome.tuned.winner, outcome.faults.first()) {
            (Some(_), _) => Status::Tuned,
            (None, Some(fault)) if !outcome.was_cut_short => Status::Failed(fault.clone().into()),
            (None, _) => Status::Unfinished,
        };
        Ok(Report {
            candidates: outcome.candidates,
            seconds: (planning + start.elapsed()).as_secs_f64(),
            faults: outcome.faults,
            ..Report::new(status, outcome.tuned.winner)
        })
    }

    fn must_stop(&self) -> bool {
        signals::stop_was_asked()
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// A winner that no longer lowers does not count.
    fn stored_winner(&self, chooser: &Chooser, problem: &Problem) -> Result<Option<Winner>> {
        if self.arguments.retune {
            return Ok(None);
        }
        let stored = lock(&self.store).winner(problem, chooser.device)?.map(|(_, winner)| winner);
        Ok(stored.filter(|winner| {
            let lowers =
                |recipe| chooser.with_space(problem, |space| space.complete(&recipe).is_ok());
            winner.recipe.parse().is_ok_and(lowers)
        }))
    }

    fn allowance(&self, station: &Station, index: usize) -> Allowance {
        let cores = station.compiler.as_ref().map(|compiler| compiler.jobs() as f64);
        let mut allowance = Allowance {
            deadline: self.deadline,
            ..Allowance::of(self.choosing().mode.into(), cores)
        };
        if let Some(kernels) = self.arguments.kernels {
            (allowance.kernels, allowance.seconds) = (kernels.get(), f64::INFINITY);
        }
        if allowance.effort == Effort::Exhaustive {
            let turns_left = (self.entries.len() - index).div_ceil(self.stations.len()) as u32;
            let now = Instant::now();
            allowance.share_end =
                self.deadline.map(|end| now + end.saturating_duration_since(now) / turns_left);
        }
        allowance
    }

    /// A trace that cannot be written is no reason to stop tuning.
    fn trace(&self, line: serde_json::Value) {
        if let Some(file) = &self.trace {
            let _ = lock(file).write_all(format!("{line}\n").as_bytes());
        }
    }
}
