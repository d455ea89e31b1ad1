//! When a plan runs on bytecode, and when it gets its compiled code.
//!
//! Compiling takes about 100 ms. Bytecode is ready in one, but runs many times slower. So it suits
//! a plan that is used once, and must never be what a benchmark or a simulation runs for long.

use super::substitute::PlanWithoutClusters;
use crate::cache::lock;
use crate::code::CodeStores;
use crate::device::{BackendKind, Code, Device, PlanKernel, Stream};
use crate::error::{Error, Result};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// A kernel is compiled in the background from this run on.
const RUNS_TO_COMPILE: u32 = 2;
/// A plan that runs this often is likely to go on, so it waits for its code.
const MUCH_USED: u32 = 4;
/// A new plan is expected to be used as much as the busiest of this many before it.
const REMEMBERED_PLANS: usize = 4;
/// Bytecode takes about this many times as long, so a run that is estimated at more than
/// `COMPILE_US / BYTECODE_SLOWDOWN` is sooner done by waiting for the compiler.
const BYTECODE_SLOWDOWN: f64 = 25.0;
const COMPILE_US: f64 = 100e3;

/// Whether making a plan waits for the compiler. See [`Planner::start`](crate::Planner::start).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Start {
    /// It does, so that executing only ever enqueues.
    #[default]
    Compiled,
    /// It does unless the planner's last few plans were each run only a few times.
    Auto,
    /// It does not: the plan starts on bytecode.
    Now,
}

impl std::str::FromStr for Start {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "compiled" => Ok(Self::Compiled),
            "auto" => Ok(Self::Auto),
            "now" => Ok(Self::Now),
            _ => Err(Error::invalid("start", format!("{text:?} is not auto, now or compiled"))),
        }
    }
}

/// How often each of a planner's latest plans has run. One that has not run says nothing yet.
#[derive(Default)]
pub(crate) struct History(Mutex<VecDeque<Arc<AtomicU32>>>);

/// How a planner wants its plans to get their code.
#[derive(Clone, Default)]
pub(crate) struct Policy {
    pub start: Start,
    pub history: Arc<History>,
    pub stores: CodeStores,
    /// `None` where the recipe was given, so that no other may run in its place.
    pub without_clusters: Option<PlanWithoutClusters>,
}

impl Policy {
    pub fn starts_on_bytecode(&self, device: &Device) -> bool {
        match self.start {
            Start::Compiled => false,
            Start::Now => true,
            Start::Auto => {
                let recent = lock(&self.history.0);
                let is_fleeting = |runs: &Arc<AtomicU32>| runs.load(Relaxed) < MUCH_USED;
                !recent.is_empty() && recent.iter().all(is_fleeting) && may_load_later(device)
            }
        }
    }
}

/// Bytecode has never run on an AMD GPU. And programs ask for eager loading because they cannot
/// have code loaded while their kernels run.
fn may_load_later(device: &Device) -> bool {
    let is_eager = std::env::var_os("CUDA_MODULE_LOADING").is_some_and(|mode| mode == "EAGER");
    device.backend() != BackendKind::Hip && !is_eager
}

/// Counts the runs of one plan, and gets its kernels compiled when that pays.
pub(super) struct Usage {
    policy: Policy,
    kernels: Vec<Arc<PlanKernel>>,
    /// Up to [`MUCH_USED`].
    runs: Arc<AtomicU32>,
    is_long: bool,
}

impl Usage {
    pub fn new(policy: Policy, kernels: Vec<Arc<PlanKernel>>, estimated_us: f64) -> Self {
        let is_long = policy.start == Start::Auto && estimated_us * BYTECODE_SLOWDOWN > COMPILE_US;
        Self { policy, kernels, runs: Arc::default(), is_long }
    }

    pub fn is_compiled(&self) -> bool {
        self.kernels.iter().all(|kernel| matches!(kernel.code(), Code::Compiled(_)))
    }

    /// Called before each execution, with the stream's context current.
    pub fn note_run(&self, stream: &Stream) -> Result<()> {
        let runs = self.runs.load(Relaxed);
        if self.policy.start == Start::Compiled || (runs == MUCH_USED && self.is_compiled()) {
            return Ok(());
        }
        // A graph is made to be launched many times.
        let is_captured = stream.is_capturing()?;
        let is_much_used = self.count(if is_captured { MUCH_USED } else { 1 }) == MUCH_USED;
        let (device, stores) = (stream.device(), &self.policy.stores);
        if is_captured {
            return self.compile(device).or_else(|_| self.check_capture());
        }
        if is_much_used || self.is_long {
            self.await_code(device);
        }
        if self.pending().any(|kernel| kernel.has_code_to_load()) && device.pause() {
            let ready = self.pending().filter(|kernel| kernel.has_code_to_load());
            ready.for_each(|kernel| kernel.load_code(device, stores));
        }
        // Plans that each run once can still share a kernel, as growing batches do.
        for kernel in self.pending() {
            if kernel.bytecode_runs.fetch_add(1, Relaxed) >= RUNS_TO_COMPILE - 1 {
                kernel.request_code(device, stores, false);
            }
        }
        Ok(())
    }

    /// Waits for every kernel and for the device, and fails if a kernel did not compile.
    pub fn compile(&self, device: &Device) -> Result<()> {
        device.with_context(|| self.await_code(device))?;
        self.pending().for_each(|kernel| kernel.load_code(device, &self.policy.stores));
        self.kernels.iter().find_map(|kernel| kernel.failure().cloned()).map_or(Ok(()), Err)
    }

    fn count(&self, runs: u32) -> u32 {
        let added = |before: u32| (before + runs).min(MUCH_USED);
        let (Ok(before) | Err(before)) =
            self.runs.fetch_update(Relaxed, Relaxed, |it| Some(added(it)));
        if before == 0 {
            let mut recent = lock(&self.policy.history.0);
            recent.push_front(self.runs.clone());
            recent.truncate(REMEMBERED_PLANS);
        }
        added(before)
    }

    fn pending(&self) -> impl Iterator<Item = &Arc<PlanKernel>> {
        self.kernels.iter().filter(|kernel| kernel.is_pending())
    }

    fn await_code(&self, device: &Device) {
        self.pending().for_each(|kernel| kernel.request_code(device, &self.policy.stores, true));
        self.pending().for_each(|kernel| kernel.await_code());
    }

    /// Where compiling failed, a graph gets the bytecode if it can hold it.
    fn check_capture(&self) -> Result<()> {
        let cannot = |kernel: &&Arc<PlanKernel>| matches!(kernel.code(), Code::Bytecode(it) if it.takes_turns());
        let failure = self.kernels.iter().filter(cannot).find_map(|kernel| kernel.failure());
        failure.cloned().map_or(Ok(()), Err)
    }
}
