//! Tuning from a program, on a device that the program has open.

use crate::choosing::Mode;
use crate::failure::Result;
use crate::session::{Progress, Report, Session, Settings, Station, Status};
use crate::stop::Stop;
use crate::worker::{Worker, find_tune_programs};
use fftune::internal::methods::DeviceInternals;
use fftune::{Database, Device, Problem};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// Times plans on a device, verifies the fastest, and stores it in a tuning file.
///
/// # Where candidates run
///
/// A search runs hundreds of kernels that nobody has run before, and a bug in one, or in the
/// driver, can fault or hang the GPU. So they run in a *worker*: a `tune` process, which is replaced
/// if that happens. The worker is the program named by [`Tuner::worker`]; else the first that works
/// of `FFTUNE_COMPILE_WITH`, a `tune` beside this program, and a `tune` on the `PATH`. The calling
/// program is never started again.
///
/// Without a worker, candidates run in this process. **Then a fault spoils the device's context for
/// the whole program, a hang never returns, and a compiler that crashes ends the program.** Fewer
/// kernels are tried, too, since the compilers work side by side only in separate processes.
///
/// Either way, leave the device idle meanwhile: other work on it distorts the times.
#[derive(Clone, Debug)]
#[must_use]
pub struct Tuner {
    device: Device,
    worker: WorkerChoice,
    cancelled: Arc<AtomicBool>,
    settings: Settings,
}

#[derive(Clone, Debug)]
enum WorkerChoice {
    Find,
    Named(PathBuf),
    InProcess,
}

impl Tuner {
    /// A tuner for this device, which stores where [`Database::default`] reads.
    pub fn new(device: &Device) -> Self {
        let (cancelled, settings) = Default::default();
        Self { device: device.clone(), worker: WorkerChoice::Find, cancelled, settings }
    }

    /// How widely to search. [`Mode::Normal`] unless changed.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.settings.choosing.mode = mode;
        self
    }

    /// Ends each call after about this long. What is left is [`Status::Unfinished`].
    pub fn budget(mut self, budget: Duration) -> Self {
        self.settings.budget = Some(budget);
        self
    }

    /// Adds a tuning file. The first is written, and made if need be. Later ones are only read.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        self.settings.files.push(path.as_ref().into());
        self.settings.database = Database::builder().files(&self.settings.files);
        self
    }

    /// Whether to search again for a problem that has a winner. Off unless changed.
    pub fn retune(mut self, retune: bool) -> Self {
        self.settings.retune = retune;
        self
    }

    /// Runs candidates in this `tune` program. Tuning fails unless it is of this library's version.
    pub fn worker(mut self, program: impl AsRef<Path>) -> Self {
        self.worker = WorkerChoice::Named(program.as_ref().into());
        self
    }

    /// Runs candidates in this process, [at its risk](Tuner#where-candidates-run).
    pub fn in_process(mut self) -> Self {
        self.worker = WorkerChoice::InProcess;
        self
    }

    /// Stops tuning soon after any thread or signal handler sets this flag. Winners so far are
    /// stored, and the other problems are [`Status::Unfinished`].
    pub fn cancel_on(mut self, flag: Arc<AtomicBool>) -> Self {
        self.cancelled = flag;
        self
    }

    /// Tunes one problem. [`Status::Failed`] is returned as an error.
    pub fn tune(&self, problem: &Problem) -> Result<Report> {
        match self.tune_all(std::slice::from_ref(problem), |_| {})?.remove(0) {
            Report { status: Status::Failed(failure), .. } => Err(failure),
            report => Ok(report),
        }
    }

    /// Tunes the problems in order, and returns a report for each. `on_progress` is called on this
    /// thread. A problem that fails does not end the call; a file or a device that fails does.
    pub fn tune_all(
        &self,
        problems: &[Problem],
        mut on_progress: impl FnMut(Progress),
    ) -> Result<Vec<Report>> {
        let stop = Stop::when_set(self.cancelled.clone());
        let station = self.station(&stop)?;
        Session::open(&self.settings, vec![station], stop)?.run(problems, |progress| {
            on_progress(progress);
            Ok(())
        })
    }

    fn station(&self, stop: &Stop) -> Result<Station> {
        let (cores, seed) = (self.settings.cores, self.settings.choosing.seed);
        let start =
            |program: &Path| Worker::start(program, &self.device.selection(), None, seed, stop);
        let usable = |program: PathBuf| {
            start(&program).inspect_err(|failure| tracing::warn!("not a worker: {failure}")).ok()
        };
        let worker = match &self.worker {
            WorkerChoice::Find => find_tune_programs().find_map(usable),
            WorkerChoice::Named(program) => match start(program) {
                Err(_) if stop.was_asked() => None,
                started => Some(started?),
            },
            WorkerChoice::InProcess => None,
        };
        match worker {
            Some(worker) => Station::of_worker(worker, cores),
            None => Station::in_process(&self.device, seed, cores),
        }
    }
}
