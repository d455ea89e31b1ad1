//! Both ends of the pipes to a worker, which carry one JSON message a line.

use super::{Answer, Fault, FaultKind, Identity, Instrument, OrFault, Question};
use crate::failure::{Failure, Result};
use crate::stop::Stop;
use crate::verify::is_checked_on_the_host;
use fftune::internal::devices::GivenDescription;
use fftune::{BackendKind, Problem, Selection};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::HashSet;
use std::env;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

/// Tells messages from whatever a driver prints.
const MARK: &str = "fftune> ";
/// Waits are counted in these, so that a job that was suspended is not taken to have hung.
const TICK: Duration = Duration::from_millis(50);
const PATIENCE_TO_START: Duration = Duration::from_secs(120);
/// Well below what a device's own cache holds.
const REMEMBERED_KERNELS: usize = 512;

/// A worker says this first. Another version might make other kernels from the same recipe.
fn version() -> String {
    format!("{} (generator {})", env!("CARGO_PKG_VERSION"), fftune_kernels::GENERATOR_VERSION)
}

/// How long a question may take before it counts as a hang.
pub type Patience = fn(BackendKind, &Problem, &Question) -> Duration;

pub struct Worker {
    command: Command,
    patience: Patience,
    stop: Stop,
    process: Option<Process>,
    pub identity: Identity,
}

struct Process {
    child: Child,
    messages: Receiver<String>,
    /// The keys of the code that it was sent.
    has_code: HashSet<String>,
}

/// The programs that may be `tune`, the likeliest first. This program is never among them, even if
/// it has that name: started again, it might do anything.
pub fn find_tune_programs() -> impl Iterator<Item = PathBuf> {
    let own = env::current_exe().and_then(|own| own.canonicalize()).ok();
    let beside = own.as_deref().and_then(Path::parent).map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    // An empty or relative entry would run whatever is in the working directory.
    let folders = beside.into_iter().chain(env::split_paths(&path)).filter(|at| at.is_absolute());
    let named = env::var_os("FFTUNE_COMPILE_WITH").map(PathBuf::from);
    let files: Vec<_> =
        named.into_iter().chain(folders.map(|folder| folder.join("tune"))).collect();
    let mut seen: HashSet<_> = own.into_iter().collect();
    let files = files.into_iter().filter_map(|file| file.canonicalize().ok());
    files.filter(move |file| file.is_file() && seen.insert(file.clone()))
}

impl Worker {
    /// Starts a `tune` program, to serve a device or so many of its units. `stop` ends any wait for it.
    pub fn start(
        program: &Path,
        selection: &Selection,
        units: Option<u32>,
        seed: u64,
        stop: &Stop,
    ) -> Result<Self> {
        let mut command = Command::new(program);
        let selection = serde_json::to_string(selection).map_err(Failure::failed)?;
        command.args(["worker", &selection, &seed.to_string()]);
        command.args(units.map(|units| format!("--units={units}")));
        command
            .envs(GivenDescription::get()?.map(|given| (GivenDescription::VARIABLE, &given.path)));
        // Its plans are not the user's, and a first result must find nothing cached.
        command.env("FFTUNE_KERNEL_CACHE", "");
        Self::of_command(command, usual_patience, stop)
    }

    pub fn program(&self) -> PathBuf {
        self.command.get_program().into()
    }

    pub(super) fn of_command(
        mut command: Command,
        patience: Patience,
        stop: &Stop,
    ) -> Result<Self> {
        let (process, identity) = Process::start(&mut command, stop)?;
        Ok(Self { command, patience, stop: stop.clone(), process: Some(process), identity })
    }
}

/// Far more than the slowest plan needs, with its tables and its reference.
fn usual_patience(backend: BackendKind, problem: &Problem, question: &Question) -> Duration {
    let (seconds, seconds_a_point) = match (backend, question) {
        (BackendKind::Interpreter, _) => (3600.0, 1e-2),
        (BackendKind::Cpu, _) => (300.0, 2e-5),
        (_, Question::Time { .. } | Question::Compare { .. }) => (10.0, 5e-8),
        (_, Question::Repeat { executions, .. }) => (60.0, 1e-7 + 5e-9 * *executions as f64),
        // The host works out such a reference point by point, for up to six sorts of data.
        (_, Question::Verify { .. } | Question::Bench { .. })
            if is_checked_on_the_host(problem) =>
        {
            (60.0, 5e-6)
        }
        _ => (30.0, 1e-7),
    };
    let points = (problem.points() * (problem.batch() + 10)) as f64;
    Duration::from_secs_f64(seconds + seconds_a_point * points)
}

impl Instrument for Worker {
    fn perform(&mut self, problem: &Problem, mut question: Question) -> OrFault<Answer> {
        let mut restart = || Process::start(&mut self.command, &self.stop).map(|started| started.0);
        let process = self.process.take().map_or_else(&mut restart, Ok);
        let mut process = process.map_err(|failure| Fault::new(FaultKind::Unavailable, failure))?;
        let patience = (self.patience)(self.identity.backend, problem, &question);
        process.leave_out_known_code(&mut question);
        process.send(&(problem, question));
        let answer: OrFault<Answer> = process.receive(patience, &self.stop)?;
        if !answer.as_ref().is_err_and(|fault| fault.kind == FaultKind::Crash) {
            self.process = Some(process);
        }
        answer
    }
}

impl Process {
    fn start(command: &mut Command, stop: &Stop) -> Result<(Self, Identity)> {
        let program = command.get_program().display().to_string();
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| Failure::failed(error).about(&program))?;
        let (sender, messages) = mpsc::channel();
        let pipe = BufReader::new(child.stdout.take().expect("it was asked to be a pipe"));
        std::thread::spawn(move || {
            let lines = pipe.split(b'\n').map_while(|line| line.ok());
            let message =
                |line: Vec<u8>| Some(String::from_utf8_lossy(&line).split_once(MARK)?.1.into());
            lines.filter_map(message).try_for_each(|message| sender.send(message))
        });
        let mut process = Self { child, messages, has_code: HashSet::new() };
        if process.receive(PATIENCE_TO_START, stop) != Ok(version()) && !stop.was_asked() {
            return Err(Failure::Unavailable(format!("{program} is not `tune` {}", version())));
        }
        let identity = process.receive::<Result<Identity>>(PATIENCE_TO_START, stop)??;
        Ok((process, identity))
    }

    fn leave_out_known_code(&mut self, question: &mut Question) {
        if self.has_code.len() > REMEMBERED_KERNELS {
            self.has_code.clear();
        }
        let plans = match question {
            Question::Compare { plans, .. } => plans,
            Question::CopySpeed | Question::FirstResult | Question::Rates => return,
            Question::Time { plan, .. }
            | Question::Verify { plan }
            | Question::Repeat { plan, .. }
            | Question::Bench { plan, .. } => std::slice::from_mut(plan),
        };
        plans
            .iter_mut()
            .for_each(|plan| plan.code.retain(|code| self.has_code.insert(code.key.clone())));
    }

    /// If the worker has died, waiting for its answer tells how.
    fn send(&mut self, message: &impl Serialize) {
        if let (Some(pipe), Ok(text)) = (&mut self.child.stdin, serde_json::to_string(message)) {
            let _ = pipe.write_all((text + "\n").as_bytes());
        }
    }

    fn receive<T: DeserializeOwned>(&mut self, patience: Duration, stop: &Stop) -> OrFault<T> {
        let crash = |cause| Fault::new(FaultKind::Crash, cause);
        for _ in 0..=patience.as_millis() / TICK.as_millis() {
            match self.messages.recv_timeout(TICK) {
                Ok(text) => return serde_json::from_str(&text).map_err(|it| crash(it.to_string())),
                _ if stop.was_asked() => return Err(Fault::new(FaultKind::Stopped, "stopped")),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    let status = self.child.wait().map_err(|error| crash(error.to_string()))?;
                    return Err(crash(format!("the worker died ({status})")));
                }
            }
        }
        Err(Fault::new(FaultKind::Hang, format!("there was no answer in {patience:.0?}")))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The worker's side: announces the device or its absence, and answers until the parent is gone.
pub(super) fn serve(opened: Result<(Identity, impl Instrument)>) -> Result {
    fn reply(message: &impl Serialize) -> Result {
        let text = serde_json::to_string(message).map_err(Failure::failed)?;
        writeln!(std::io::stdout(), "{MARK}{text}").map_err(|_| Failure::ClosedOutput)
    }
    reply(&version())?;
    reply(&opened.as_ref().map(|(identity, _)| identity))?;
    let Ok((_, mut instrument)) = opened else { return Ok(()) };
    let (sender, questions) = mpsc::channel();
    // Reading apart from the work ends the process with its parent, even in a kernel that hangs.
    std::thread::spawn(move || {
        let mut lines = std::io::stdin().lines().map_while(|line| line.ok());
        let _ = lines.try_for_each(|line| sender.send(line));
        std::process::exit(0)
    });
    questions.iter().try_for_each(|line| {
        let (problem, question) = serde_json::from_str(&line).map_err(Failure::failed)?;
        reply(&instrument.perform(&problem, question))
    })
}
