//! Compiles kernels side by side, each source once.

use crate::probes;
use crate::worker::{Fault, FaultKind, Identity, OrFault};
use fftune::internal::code::{CompiledCode, KernelSource};
use fftune::internal::devices::DeviceDescription;
use fftune::internal::devices::compile_on;
use fftune::internal::methods::DatabaseInternals;
use fftune::internal::search::Candidate;
use fftune::{BackendKind, Database, Device};
use fftune_kernels::spec::KernelSpec;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

/// Past this many kernels, the memory of them starts afresh.
const REMEMBERED: usize = 8192;

/// NVIDIA's compiler expects the stack of a main thread.
const DRIVER_STACK_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
pub struct Built {
    pub code: CompiledCode,
    /// Generating and compiling, without the wait for a core.
    pub seconds: f64,
}

pub trait Compile: Sync {
    /// How many kernels can be compiled at once.
    fn jobs(&self) -> usize;

    /// Waits for a core, and compiles. It must not panic, since a search waits for the result.
    fn compile(&self, spec: &KernelSpec) -> OrFault<Built>;
}

type Outcome = Arc<OnceLock<OrFault<Built>>>;

pub struct Compiler {
    device: DeviceDescription,
    /// Its stored code is used instead of compiling.
    database: Database,
    jobs: usize,
    /// A `tune` to compile C source in. Without one, it is as the process was set up.
    pub program: Option<PathBuf>,
    /// An NVIDIA GPU whose driver compiles PTX. Without one, every kernel is C source.
    driver: Option<Device>,
    /// Tickets drawn and jobs finished, so that cores go to jobs in order.
    queue: Mutex<(usize, usize)>,
    progress: Condvar,
    outcomes: Mutex<HashMap<String, Outcome>>,
}

pub fn every_core() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Compiler {
    pub fn new(device: &DeviceDescription, database: Database, jobs: usize) -> Self {
        let (queue, progress, outcomes) = Default::default();
        Self {
            device: device.clone(),
            database,
            jobs,
            program: None,
            driver: None,
            queue,
            progress,
            outcomes,
        }
    }

    /// For kernels that a worker will run, so that it finds them under the keys that it looks for.
    /// `None` leaves any compiling to the worker.
    pub fn for_worker(worker: &Identity, database: Database, jobs: usize) -> Option<Self> {
        let compiler = Self::new(&worker.description, database, jobs);
        if worker.backend != BackendKind::Cuda {
            return worker.runs_compiled_code().then_some(compiler);
        }
        // A GPU in exclusive mode is open to one process only.
        let warn = |error: &_| {
            tracing::warn!(
                "kernels are compiled one at a time, since the GPU cannot be opened again: {error}"
            )
        };
        let device = Device::open(&worker.selection).inspect_err(warn).ok()?;
        // Some containers leave out the driver's compiler. Plans then take C source, as this will.
        let trial = KernelSource::for_device(&probes::copy(), &worker.description);
        let has_compiler = trial.and_then(|source| compile_on(&device, &source)).is_ok();
        Some(Self { driver: has_compiler.then_some(device), ..compiler })
    }

    /// The code of each launch, compiled side by side.
    pub fn compile_all(&self, candidate: &Candidate) -> OrFault<Vec<Built>> {
        let specs = candidate.schedule.launches.iter().map(|launch| &launch.spec);
        self.compile_each(specs, || false).into_iter().collect()
    }

    /// Side by side. Those that get a core only once `is_too_late` are not compiled.
    pub fn compile_each<'a>(
        &self,
        specs: impl Iterator<Item = &'a KernelSpec>,
        is_too_late: impl Fn() -> bool + Sync,
    ) -> Vec<OrFault<Built>> {
        let compile = &|spec| match self.wait_for_a_core() {
            _ if is_too_late() => Err(Fault::new(FaultKind::Stopped, "stopped")),
            core => self.compile_with(core, spec),
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = specs.map(|spec| scope.spawn(move || compile(spec))).collect();
            threads.into_iter().map(|thread| thread.join().expect("it catches panics")).collect()
        })
    }

    fn source(&self, spec: &KernelSpec) -> OrFault<KernelSource> {
        let generate = || {
            let kernel = spec.generate().map_err(|unfit| Fault::new(FaultKind::Compile, unfit))?;
            let print = if self.driver.is_some() {
                KernelSource::for_device
            } else {
                KernelSource::of_kernel
            };
            Ok(print(&kernel, &self.device)?)
        };
        catch_unwind(AssertUnwindSafe(generate))
            .map_err(|_| Fault::new(FaultKind::Compile, "the generator panicked"))?
    }

    fn build(&self, source: &KernelSource, key: String) -> OrFault<CompiledCode> {
        if let Some(bytes) = self.database.code(&key) {
            let (compiler, bytes) = (String::new(), bytes.into());
            return Ok(CompiledCode { key, compiler, bytes, registers: 0, spill_bytes: 0 });
        }
        Ok(match (&self.driver, &self.program) {
            (Some(device), _) if source.is_ptx() => std::thread::scope(|scope| {
                let thread = std::thread::Builder::new().stack_size(DRIVER_STACK_BYTES);
                let thread = thread.spawn_scoped(scope, || compile_on(device, source)).ok();
                let failed = || Err(fftune::Error::Compile("its thread failed".into()));
                thread.and_then(|thread| thread.join().ok()).unwrap_or_else(failed)
            }),
            (_, Some(program)) => source.compile_in(program),
            (_, None) => source.compile(),
        }?)
    }

    fn compile_with(&self, core: Core, spec: &KernelSpec) -> OrFault<Built> {
        let start = Instant::now();
        let source = self.source(spec)?;
        let key = source.key();
        let mut outcomes = lock(&self.outcomes);
        if outcomes.len() >= REMEMBERED {
            outcomes.clear();
        }
        // Whoever finds the source taken only waits for it, and needs no core.
        let _core = (!outcomes.contains_key(&key)).then_some(core);
        let outcome = outcomes.entry(key.clone()).or_default().clone();
        drop(outcomes);
        let build = || {
            Ok(Built { code: self.build(&source, key)?, seconds: start.elapsed().as_secs_f64() })
        };
        outcome.get_or_init(build).clone()
    }

    fn wait_for_a_core(&self) -> Core<'_> {
        let mut queue = lock(&self.queue);
        let ticket = queue.0;
        queue.0 += 1;
        drop(self.progress.wait_while(queue, |(_, finished)| ticket >= *finished + self.jobs));
        Core(self)
    }
}

struct Core<'a>(&'a Compiler);

impl Drop for Core<'_> {
    fn drop(&mut self) {
        lock(&self.0.queue).1 += 1;
        self.0.progress.notify_all();
    }
}

impl Compile for Compiler {
    fn jobs(&self) -> usize {
        self.jobs
    }

    fn compile(&self, spec: &KernelSpec) -> OrFault<Built> {
        self.compile_with(self.wait_for_a_core(), spec)
    }
}
