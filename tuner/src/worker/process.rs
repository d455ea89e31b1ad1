//! Both ends of the pipes to a worker, which carry one JSON message a line.

use super::{Answer, Fault, FaultKind, Identity, Instrument, Task};
use crate::failure::{Failure, Result};
use crate::{output, signals};
use fftune::{BackendKind, Problem, Selection};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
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

/// How long a task may take before it counts as a hang.
pub type Patience = fn(BackendKind, &Problem, &Task) -> Duration;

pub struct Worker {
    command: Command,
    patience: Patience,
    process: Option<Process>,
    pub identity: Identity,
}

struct Process {
    child: Child,
    messages: Receiver<String>,
    /// The keys of the code that it was sent.
    has_code: HashSet<String>,
}

impl Worker {
    /// Starts this program again, to serve a device.
    pub fn start(selection: &Selection, seed: u64) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe().map_err(Failure::failed)?);
        let selection = serde_json::to_string(selection).map_err(Failure::failed)?;
        command.args(["worker", &selection, &seed.to_string()]);
        Self::of_command(command, usual_patience)
    }

    pub(super) fn of_command(mut command: Command, patience: Patience) -> Result<Self> {
        let (process, identity) = Process::start(&mut command)?;
        Ok(Self { command, patience, process: Some(process), identity })
    }

    /// The interpreter's times mean nothing.
    pub fn fit_for_timing(self) -> Result<Self> {
        if self.identity.backend == BackendKind::Interpreter {
            return Err(Failure::bad_input("invalid backend: the interpreter is never timed"));
        }
        Ok(self)
    }
}

/// Far more than the slowest plan needs, with its tables and its reference.
fn usual_patience(backend: BackendKind, problem: &Problem, task: &Task) -> Duration {
    let (seconds, seconds_a_point) = match backend {
        BackendKind::Interpreter => (3600.0, 1e-2),
        BackendKind::Cpu => (300.0, 2e-5),
        _ if matches!(task, Task::Time { .. } | Task::Compare { .. }) => (10.0, 5e-8),
        _ => (30.0, 1e-7),
    };
    let points = (problem.points() * (problem.batch() + 10)) as f64;
    Duration::from_secs_f64(seconds + seconds_a_point * points)
}

impl Instrument for Worker {
    fn perform(&mut self, problem: &Problem, mut task: Task) -> std::result::Result<Answer, Fault> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => {
                Process::start(&mut self.command)
                    .map_err(|failure| Fault::new(FaultKind::Unavailable, failure))?
                    .0
            }
        };
        let patience = (self.patience)(self.identity.backend, problem, &task);
        process.leave_out_known_code(&mut task);
        process.send(&(problem, task));
        let answer: std::result::Result<Answer, Fault> = process.receive(patience)?;
        if !answer.as_ref().is_err_and(|fault| fault.kind == FaultKind::Crash) {
            self.process = Some(process);
        }
        answer
    }
}

impl Process {
    fn start(command: &mut Command) -> Result<(Self, Identity)> {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child =
            spawned.map_err(|error| Failure::failed(error).about("starting a worker"))?;
        let (sender, messages) = mpsc::channel();
        let pipe = BufReader::new(child.stdout.take().expect("it was asked to be a pipe"));
        std::thread::spawn(move || {
            let lines = pipe.split(b'\n').map_while(|line| line.ok());
            let message =
                |line: Vec<u8>| Some(String::from_utf8_lossy(&line).split_once(MARK)?.1.into());
            lines.filter_map(message).try_for_each(|message| sender.send(message))
        });
        let mut process = Self { child, messages, has_code: HashSet::new() };
        let identity = process.receive::<Result<Identity>>(PATIENCE_TO_START)??;
        Ok((process, identity))
    }

    fn leave_out_known_code(&mut self, task: &mut Task) {
        if self.has_code.len() > REMEMBERED_KERNELS {
            self.has_code.clear();
        }
        let plans = match task {
            Task::Compare { plans, .. } => plans,
            Task::Time { plan, .. } | Task::Verify { plan } | Task::Bench { plan, .. } => {
                std::slice::from_mut(plan)
            }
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

    fn receive<T: DeserializeOwned>(
        &mut self,
        patience: Duration,
    ) -> std::result::Result<T, Fault> {
        for _ in 0..=patience.as_millis() / TICK.as_millis() {
            let received = self.messages.recv_timeout(TICK);
            match received {
                Ok(text) => {
                    return serde_json::from_str(&text)
                        .map_err(|error| Fault::new(FaultKind::Crash, error));
                }
                _ if signals::stop_was_asked() => {
                    return Err(Fault::new(FaultKind::Stopped, "stopped"));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    let status = self
                        .child
                        .wait()
                        .map_or_else(|error| error.to_string(), |status| status.to_string());
                    return Err(Fault::new(
                        FaultKind::Crash,
                        format!("the worker died ({status})"),
                    ));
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
        output::line(format_args!(
            "{MARK}{}",
            serde_json::to_string(message).map_err(Failure::failed)?
        ))
    }
    reply(&opened.as_ref().map(|(identity, _)| identity))?;
    let Ok((_, mut instrument)) = opened else { return Ok(()) };
    let (sender, requests) = mpsc::channel();
    // Reading apart from the work ends the process with its parent, even in a kernel that hangs.
    std::thread::spawn(move || {
        let _ = std::io::stdin()
            .lines()
            .map_while(|line| line.ok())
            .try_for_each(|line| sender.send(line));
        std::process::exit(0)
    });
    requests.iter().try_for_each(|line| {
        let (problem, task) = serde_json::from_str(&line).map_err(Failure::failed)?;
        reply(&instrument.perform(&problem, task))
    })
}
