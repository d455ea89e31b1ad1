//! One device, with what runs its candidates and what compiles them.

use super::report::{Winner, doubt};
use crate::compiler::{Compiler, lock};
use crate::failure::Result;
use crate::worker::{Identity, Instrument, Local, Question, Worker};
use fftune::internal::methods::DatabaseInternals;
use fftune::{Database, Device, Problem};
use std::path::PathBuf;
use std::sync::Mutex;

pub struct Station {
    pub identity: Identity,
    pub(crate) instrument: Box<Mutex<dyn Instrument>>,
    /// Without one, the instrument compiles whatever it needs.
    pub(crate) compiler: Option<Compiler>,
    /// Held by the search that is still proposing kernels.
    pub(super) turn: Mutex<()>,
}

impl Station {
    pub fn of_worker(worker: Worker, cores: usize) -> Result<Self> {
        Self::new(worker.identity.clone(), Some(worker.program()), worker, cores)
    }

    pub fn in_process(device: &Device, seed: u64, cores: usize) -> Result<Self> {
        Self::new(Identity::of(device), None, Local::new(device, seed), cores)
    }

    /// Two take turns where there is compiling to do: one ends while the next starts on that.
    pub(super) fn searches_at_once(&self) -> usize {
        if self.compiler.is_some() { 2 } else { 1 }
    }

    /// A warning, if the device seems to have been disturbed while this winner was timed.
    pub(super) fn doubt(
        &self,
        problem: &Problem,
        winner: &Winner,
        database: &Database,
    ) -> Option<String> {
        let device = &self.identity.description;
        let measured = database.advice(device).calibrations().first().map(|(_, it)| it.memory_rate);
        // The host's description only guesses its bandwidth, and a part of a GPU cannot use all of it.
        let is_known =
            self.identity.runs_compiled_code() && (measured.is_some() || !self.identity.is_part);
        let ask = || lock(&self.instrument).perform(problem, Question::CopySpeed).ok()?.copy_speed;
        doubt(
            winner.spread,
            is_known.then(ask).flatten(),
            measured.unwrap_or(device.memory_bandwidth),
        )
    }

    fn new(
        identity: Identity,
        program: Option<PathBuf>,
        instrument: impl Instrument + 'static,
        cores: usize,
    ) -> Result<Self> {
        identity.check_timeable()?;
        identity.compiler.clone()?;
        let mut compiler = Compiler::for_worker(&identity, Database::empty(), cores);
        if let Some(compiler) = &mut compiler {
            compiler.program = program;
        }
        Ok(Self {
            identity,
            instrument: Box::new(Mutex::new(instrument)),
            compiler,
            turn: Mutex::default(),
        })
    }
}
