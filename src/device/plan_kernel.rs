//! A kernel that plans share. It may start as bytecode, and get its compiled code later.

use super::background::is_exiting;
use super::{BytecodeKernel, Device, LoadedKernel, Stream};
use crate::backend::MAX_ARGUMENTS;
use crate::cache::{Cache, lock};
use crate::code::CodeStores;
use crate::error::{Error, Result};
use fftune_kernels::ir::Parameter;
use fftune_kernels::spec::KernelSpec;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::Duration;

/// The interpreter keeps a kernel's IR, at about this much for each value.
const IR_BYTES_A_VALUE: usize = 64;
/// How often a waiting thread looks whether the process is ending.
const EXIT_POLL: Duration = Duration::from_millis(100);

pub(super) type RecentKernels = Cache<KernelSpec, Arc<PlanKernel>, 1024, { 128 << 20 }>;

pub(crate) struct PlanKernel {
    spec: KernelSpec,
    pub parameters: Vec<Parameter>,
    /// `None` if it was compiled from the start. It is kept afterwards, since freeing waits for the device.
    bytecode: Option<BytecodeKernel>,
    compiled: OnceLock<Result<LoadedKernel>>,
    pub bytecode_runs: AtomicU32,
    progress: Mutex<Progress>,
    has_finished: Condvar,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Unwanted,
    Queued,
    /// Queued at the front.
    Awaited,
    Compiling,
    /// Though perhaps not loaded.
    Finished,
}

/// The best that a kernel has now. Both give the same bits.
pub(crate) enum Code<'a> {
    Compiled(&'a LoadedKernel),
    Bytecode(&'a BytecodeKernel),
}

impl Device {
    /// The kernel of a recent plan. Unless bytecode will do, only one that is compiled.
    pub(crate) fn recent_kernel(
        &self,
        spec: &KernelSpec,
        bytecode_will_do: bool,
    ) -> Option<Arc<PlanKernel>> {
        let kernel = self.0.kernels.get(spec)?;
        (bytecode_will_do || matches!(kernel.code(), Code::Compiled(_))).then_some(kernel)
    }

    pub(crate) fn load_kernel(
        &self,
        spec: &KernelSpec,
        as_bytecode: bool,
        stores: &CodeStores,
    ) -> Result<Arc<PlanKernel>> {
        let kernel = spec.generate()?;
        if kernel.parameters.len() > MAX_ARGUMENTS {
            return Err(Error::illegal(format!("a kernel has over {MAX_ARGUMENTS} parameters")));
        }
        let (bytecode, compiled, bytes) = if as_bytecode {
            let bytecode = BytecodeKernel::load(self, &kernel, stores)?;
            // The compiled code that may follow is about as large.
            let bytes = 2 * bytecode.bytes();
            (Some(bytecode), OnceLock::new(), bytes)
        } else {
            let loaded = LoadedKernel::load(self, &kernel, stores)?;
            let ir_bytes = IR_BYTES_A_VALUE * kernel.types.len();
            let bytes = loaded.code.as_ref().map_or(ir_bytes, |code| code.bytes.len());
            (None, Ok(loaded).into(), bytes as u64)
        };
        let kernel = Arc::new(PlanKernel {
            spec: spec.clone(),
            parameters: kernel.parameters,
            bytecode,
            compiled,
            bytecode_runs: AtomicU32::new(0),
            progress: Mutex::new(if as_bytecode { Progress::Unwanted } else { Progress::Finished }),
            has_finished: Condvar::new(),
        });
        self.0.kernels.insert(spec.clone(), kernel.clone(), bytes);
        Ok(kernel)
    }
}

impl PlanKernel {
    pub fn code(&self) -> Code<'_> {
        match (self.compiled.get(), &self.bytecode) {
            (Some(Ok(compiled)), _) => Code::Compiled(compiled),
            (_, Some(bytecode)) => Code::Bytecode(bytecode),
            (_, None) => unreachable!("a kernel is made with one or the other"),
        }
    }

    /// As [`crate::backend::Function::fits`].
    pub fn fits(&self, stream: &Stream) -> bool {
        match self.code() {
            Code::Compiled(compiled) => compiled.function.fits(stream.handle()),
            Code::Bytecode(bytecode) => bytecode.fits(stream),
        }
    }

    /// Whether its code is yet to be loaded, and has not failed.
    pub fn is_pending(&self) -> bool {
        self.compiled.get().is_none()
    }

    pub fn failure(&self) -> Option<&Error> {
        self.compiled.get()?.as_ref().err()
    }

    /// Has it compiled in the background, if that is not under way. `urgent` puts it first.
    pub fn request_code(self: &Arc<Self>, device: &Device, stores: &CodeStores, urgent: bool) {
        let wanted = if urgent { Progress::Awaited } else { Progress::Queued };
        let mut progress = lock(&self.progress);
        if *progress >= wanted {
            return;
        }
        // A kernel that is dropped in the meantime is not compiled.
        let (kernel, owner, copies) = (Arc::downgrade(self), device.clone(), stores.clone());
        let job = move || kernel.upgrade().into_iter().for_each(|it| it.compile(&owner, &copies));
        if device.0.background.run(urgent, job) {
            *progress = wanted;
        } else if urgent {
            drop(progress);
            self.compile(device, stores);
        }
    }

    /// Waits for a compile that was requested. That never depends on what the device is running.
    pub fn await_code(&self) {
        let mut progress = lock(&self.progress);
        while *progress != Progress::Finished && !is_exiting() {
            let woken = self.has_finished.wait_timeout(progress, EXIT_POLL);
            progress = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    pub fn has_code_to_load(&self) -> bool {
        self.is_pending() && *lock(&self.progress) == Progress::Finished
    }

    /// This waits for the device's running kernels: see [`Device::pause`].
    pub fn load_code(&self, device: &Device, stores: &CodeStores) {
        let load = || LoadedKernel::load(device, &self.spec.generate()?, stores);
        self.compiled.get_or_init(|| load().inspect_err(|error| warn(device, error)));
    }

    fn compile(&self, device: &Device, stores: &CodeStores) {
        {
            // A kernel that became urgent is in the queue twice.
            let mut progress = lock(&self.progress);
            if *progress >= Progress::Compiling {
                return;
            }
            *progress = Progress::Compiling;
        }
        let prepare = || LoadedKernel::prepare(device, &self.spec.generate()?, stores);
        let panicked = |_| Err(Error::Compile("an internal check failed".into()));
        if let Err(error) = catch_unwind(AssertUnwindSafe(prepare)).unwrap_or_else(panicked) {
            warn(device, &error);
            self.compiled.get_or_init(|| Err(error));
        }
        *lock(&self.progress) = Progress::Finished;
        self.has_finished.notify_all();
    }
}

fn warn(device: &Device, error: &Error) {
    // After a reset nothing can run, so there is nothing to warn of.
    if device.with_context(|| ()).is_ok() {
        tracing::warn!("a kernel stays on bytecode, which is right but slow: {error}");
    }
}
