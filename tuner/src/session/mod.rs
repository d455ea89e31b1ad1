//! Tunes a list of problems on one or more devices, and commits each as soon as it is decided.

mod order;
mod report;
mod station;

pub use report::{NOISY_SPREAD, Progress, Report, Status, Winner};
pub use station::Station;

pub(crate) use report::warnings_of;

use crate::choosing::{Chooser, Choosing, with_pipelines};
use crate::compiler::{Compile, every_core, lock};
use crate::failure::{Failure, Result};
use crate::search::{Allowance, Outcome, TimedSearch};
use crate::stop::Stop;
use crate::worker::{Fault, FaultKind};
use fftune::internal::methods::DatabaseInternals;
use fftune::internal::recipes::PlanOptions;
use fftune::internal::search::{Effort, SearchSpace, choose};
use fftune::internal::stored::{self, Origin, Store, winners_of};
use fftune::{Database, DatabaseBuilder, Problem, Source};
use order::InOrder;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};
use std::vec;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The first is written. With none, the environment decides.
    pub files: Vec<PathBuf>,
    /// Those files, and whatever else advises the planner.
    pub database: DatabaseBuilder<'static>,
    pub choosing: Choosing,
    pub budget: Option<Duration>,
    pub retune: bool,
    /// Replaces the mode's limits on kernels and seconds.
    pub kernels: Option<usize>,
    pub cores: usize,
}

impl Default for Settings {
    fn default() -> Self {
        let (files, database, choosing, budget, retune, kernels) = Default::default();
        Self { files, database, choosing, budget, retune, kernels, cores: every_core() }
    }
}

pub struct Session<'a> {
    settings: &'a Settings,
    pub stations: Vec<Station>,
    /// The file that is written.
    pub path: PathBuf,
    store: Mutex<Store>,
    deadline: Option<Instant>,
    stop: Stop,
}

/// What a searching thread sends to the calling one, with the index of its problem.
enum Message {
    Tried(Value),
    Finished(Result<Box<Report>>),
}

/// The file that tuning writes: the first of these, or else the environment's.
pub fn target(files: &[PathBuf]) -> Result<PathBuf> {
    let path = files.first().cloned().or_else(Database::default_target);
    path.ok_or_else(|| Failure::bad_input("there is no home directory to write in: give --db"))
}

impl<'a> Session<'a> {
    /// Fails at once if there is nowhere to store the results.
    pub fn open(settings: &'a Settings, stations: Vec<Station>, stop: Stop) -> Result<Self> {
        let deadline = settings.budget.and_then(|budget| Instant::now().checked_add(budget));
        let path = target(&settings.files)?;
        let watched = stop.clone();
        let store = Mutex::new(Store::create_cancellable(&path, move || watched.was_asked())?);
        Ok(Self { settings, stations, path, store, deadline, stop })
    }

    /// Stores how often an application ran each problem, by its key, for the report.
    pub fn store_calls(&self, calls: &BTreeMap<String, u64>) -> Result {
        let store = lock(&self.store);
        let mut origins = self.stations.iter().map(|station| station.identity.origin(&store));
        origins.try_for_each(|origin| Ok(store.replace_calls(&origin?, calls)?))
    }

    /// Ends early if the file fails, a device is gone, or `on_progress` fails.
    pub fn run(
        &self,
        problems: &[Problem],
        mut on_progress: impl FnMut(Progress) -> Result,
    ) -> Result<Vec<Report>> {
        let mut order = InOrder::new(problems);
        let queue = &Mutex::new(order.to_search().into_iter());
        let receive = |(index, message)| match message {
            Message::Tried(trace) => {
                let (time_us, trace) = (trace["time_us"].as_f64(), &trace.to_string());
                on_progress(Progress::Tried { index, time_us, trace })
            }
            Message::Finished(report) => {
                order.add(index, *report?);
                while let Some((index, report)) = order.advance() {
                    on_progress(Progress::Finished { index, report })?;
                }
                Ok(())
            }
        };
        std::thread::scope(|scope| {
            let (sender, messages) = mpsc::channel();
            for station in &self.stations {
                for _ in 0..station.searches_at_once() {
                    let sender = sender.clone();
                    scope.spawn(move || self.work(station, problems, queue, sender));
                }
            }
            drop(sender);
            messages.into_iter().try_for_each(receive).inspect_err(|_| self.stop.ask())
        })?;
        Ok(order.reports)
    }

    /// Tunes the problems whose indices it takes from the queue, as long as anyone listens.
    fn work(
        &self,
        station: &Station,
        problems: &[Problem],
        queue: &Mutex<vec::IntoIter<usize>>,
        sender: mpsc::Sender<(usize, Message)>,
    ) -> Option<()> {
        loop {
            let index = lock(queue).next()?;
            let send =
                |message| sender.send((index, message)).inspect_err(|_| self.stop.ask()).ok();
            let trace = |line| _ = send(Message::Tried(line));
            let report = self.tune(station, &problems[index], problems.len() - index, &trace);
            send(Message::Finished(report.map(Box::new)))?;
        }
    }

    /// `left` counts this problem and those after it.
    fn tune(
        &self,
        station: &Station,
        problem: &Problem,
        left: usize,
        trace: &dyn Fn(Value),
    ) -> Result<Report> {
        let start = Instant::now();
        let problem = &problem.key().parse()?;
        let (options, device) = (&self.settings.choosing, &station.identity.description);
        // Opened anew, to see the kernel timings of the problems before this one.
        let chooser = Chooser { options, database: &self.settings.database.clone().open(), device };
        let files = self.settings.database.clone().defaults(false).open();
        let stored = winners_of(&files, problem, device);
        if !self.settings.retune
            && let Some(winner) = winner_in_use(&stored, &chooser, problem)
        {
            return Ok(Report::new(Status::Kept, Some(winner)));
        }
        if self.must_stop() {
            return Ok(Report::new(Status::Unfinished, None));
        }
        let default = match chooser.plan(problem) {
            Ok(default) => default,
            Err(failure) => return Ok(Report::new(Status::Failed(failure), None)),
        };
        let is_search = options.recipe.is_empty();
        let list = |space: SearchSpace| TimedSearch::first_trees(space, options.mode.into());
        let trees = if is_search { chooser.with_space(problem, list) } else { Vec::new() };
        let rule_choice = is_search.then(|| chooser.rule_choice(problem)).flatten();
        let planning = start.elapsed();

        let turn = lock(&station.turn);
        let start = Instant::now();
        if self.must_stop() {
            return Ok(Report::new(Status::Unfinished, None));
        }
        let allowance =
            if is_search { self.allowance(station, left) } else { Allowance::nothing() };
        let mut outcome = chooser.with_space(problem, |space| {
            let search = TimedSearch {
                space,
                default,
                rule_choice,
                scheme: options.scheme,
                allowance,
                seed: options.seed,
                trusts_pipelines: chooser.database.calibrated(device).pipelining_verified,
                instrument: &*station.instrument,
                compiler: station.compiler.as_ref().map(|compiler| compiler as &dyn Compile),
                trace,
                stop: &self.stop,
            };
            search.run(trees, || drop(turn))
        });
        // Another tuner may have stored a winner since, or have held the file while it was read.
        outcome.tuned.yields_to_faster = !self.settings.retune && stored.is_empty();
        outcome.tuned.replaces = stored;
        let mut report = self.commit(station, outcome)?;
        report.warnings.extend(
            report.winner.as_ref().and_then(|it| station.doubt(problem, it, chooser.database)),
        );
        Ok(Report { seconds: (planning + start.elapsed()).as_secs_f64(), ..report })
    }

    fn commit(&self, station: &Station, outcome: Outcome) -> Result<Report> {
        let Outcome { tuned, was_cut_short, candidates, faults } = outcome;
        if let Some(fault) = faults.iter().find(|fault| fault.kind == FaultKind::Timer) {
            return Err(Failure::from(fault.clone()).about("this search is not stored"));
        }
        if !tuned.measurements.is_empty() {
            let store = lock(&self.store);
            store.commit(&station.identity.origin(&store)?, &tuned)?;
        }
        let winner = tuned.winner.as_ref().and_then(Winner::of_row);
        let is_gone =
            |fault: &&Fault| fault.kind == FaultKind::Unavailable && !self.stop.was_asked();
        let (status, warnings) = match (&winner, faults.iter().find(is_gone), faults.first()) {
            (Some(_), ..) => (Status::Tuned, report::warnings_of(&faults)),
            (None, Some(gone), _) => return Err(gone.clone().into()),
            (None, _, Some(fault)) if !was_cut_short => {
                (Status::Failed(fault.clone().into()), Vec::new())
            }
            _ => (Status::Unfinished, report::warnings_of(&faults)),
        };
        Ok(Report { candidates, skipped: faults.len(), warnings, ..Report::new(status, winner) })
    }

    fn must_stop(&self) -> bool {
        self.stop.was_asked() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn allowance(&self, station: &Station, problems_left: usize) -> Allowance {
        let cores = station.compiler.as_ref().map(|compiler| compiler.jobs() as f64);
        let mut allowance = Allowance::of(self.settings.choosing.mode.into(), cores);
        allowance.deadline = self.deadline;
        if let Some(kernels) = self.settings.kernels {
            (allowance.kernels, allowance.seconds) = (kernels, f64::INFINITY);
        }
        if allowance.effort == Effort::Exhaustive {
            let (now, turns_left) =
                (Instant::now(), problems_left.div_ceil(self.stations.len()) as u32);
            allowance.share_end =
                self.deadline.map(|end| now + end.saturating_duration_since(now) / turns_left);
        }
        allowance
    }
}

/// The first of the files' winners that is legal, if the planner takes it.
fn winner_in_use(
    stored: &[(Origin, stored::Winner)],
    chooser: &Chooser,
    problem: &Problem,
) -> Option<Winner> {
    let Chooser { database, device, .. } = chooser;
    let (trusted, advice) = (with_pipelines(device), database.advice(device));
    let is_legal = |winner: &Winner| {
        SearchSpace::new(problem, &trusted, &advice).complete(&winner.recipe).is_ok()
    };
    let winner = stored.iter().filter_map(|(_, row)| Winner::of_row(row)).find(is_legal)?;
    let (_, source) = choose(database, problem, device, &PlanOptions::NONE).ok()?;
    (source == Source::Measured).then_some(winner)
}
