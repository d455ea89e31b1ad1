//! An open device, with its memory, streams and kernels.

mod background;
mod buffer;
mod bytecode;
mod event;
mod graphs;
mod kernels;
mod open;
mod order;
mod pause;
mod plan_kernel;
mod stream;
mod survey;
mod tables;
mod turn;
mod view;
mod work_areas;

pub use buffer::Buffer;
pub use event::Event;
pub use graphs::CapturedGraph;
pub use kernels::{LoadedKernel, compile_on, recent_code};
pub use open::{BackendKind, Selection};
pub use stream::{Graph, Stream};
pub use survey::{FoundDevice, FoundLibrary, Survey, survey};
pub use turn::Turn;
pub use view::{View, ViewMut};
pub use work_areas::WorkAreas;

pub(crate) use background::COMPILER_STACK_BYTES;
pub(crate) use buffer::Allocation;
pub(crate) use bytecode::BytecodeKernel;
pub(crate) use order::StreamOrder;
pub(crate) use plan_kernel::{Code, PlanKernel};

use crate::backend::gpu::Gpu;
use crate::backend::{Backend, cpu};
use crate::code::{RecentCode, compiler_version, ptx};
use crate::description::DeviceDescription;
use crate::error::{Error, Result};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

/// A GPU, or the host's processors.
///
/// A device remembers the kernels and tables of recent plans. Clones share that memory, so open
/// a device once and clone it. Any thread may use it, and keeps its own current context.
///
/// ```
/// let device = fftune::Device::open_default()?;
/// println!("{} ({})", device.model(), device.arch());
/// let buffer = device.upload(&[1.0f32, 2.0, 3.0])?;
/// assert_eq!(buffer.to_vec()?, [1.0, 2.0, 3.0]);
/// # Ok::<(), fftune::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    kind: BackendKind,
    backend: Arc<dyn Backend>,
    /// The same as `backend`, for what only a GPU has.
    gpu: Option<Arc<Gpu>>,
    kernels: plan_kernel::RecentKernels,
    /// Different kernels can have the same code.
    code: RecentCode,
    tables: tables::RecentTables,
    runners: bytecode::Runners,
    background: background::Background,
    pauses: pause::Pauses,
    graphs: graphs::CapturedGraphs,
    compilations: AtomicU64,
}

impl Device {
    /// For a back end on the host.
    pub(crate) fn from_backend(kind: BackendKind, backend: impl Backend + 'static) -> Self {
        Self::new(kind, Arc::new(backend), None)
    }

    fn from_gpu(kind: BackendKind, gpu: Gpu) -> Self {
        let gpu = Arc::new(gpu);
        Self::new(kind, gpu.clone(), Some(gpu))
    }

    fn new(kind: BackendKind, backend: Arc<dyn Backend>, gpu: Option<Arc<Gpu>>) -> Self {
        // A GPU's tables use the host's threads too.
        cpu::note_first_process();
        let (kernels, code, tables, runners, background, pauses, graphs, compilations) =
            Default::default();
        Self(Arc::new(Shared {
            kind,
            backend,
            gpu,
            kernels,
            code,
            tables,
            runners,
            background,
            pauses,
            graphs,
            compilations,
        }))
    }

    /// What drives the device.
    pub fn backend(&self) -> BackendKind {
        self.0.kind
    }

    /// Such as `sm_90`, `gfx90a` or `cpu`.
    pub fn arch(&self) -> &str {
        &self.description().arch
    }

    /// The product name.
    pub fn model(&self) -> &str {
        &self.description().model
    }

    /// Multiprocessors, compute units or host threads.
    pub fn compute_units(&self) -> u32 {
        self.description().compute_units
    }

    /// The driver and its version, such as `CUDA 13.0`; `host` where there is none.
    pub fn driver(&self) -> &str {
        self.gpu().map_or("host", |gpu| gpu.driver.version())
    }

    /// The run-time compiler and its version, such as `CUDA 13.0 driver`; `none` on the host.
    pub fn compiler(&self) -> Result<String> {
        match self.0.kind {
            BackendKind::Cuda => ptx::compiler_name(),
            BackendKind::Hip => compiler_version(self.description().family),
            _ => Ok("none".into()),
        }
    }

    /// A GPU's free memory.
    pub fn free_bytes(&self) -> Result<Option<u64>> {
        self.gpu().map(|gpu| gpu.free_bytes()).transpose()
    }

    /// Waits for the work on every stream. No stream may be capturing a graph.
    pub fn synchronize(&self) -> Result<()> {
        self.gpu().map_or(Ok(()), |gpu| gpu.synchronize())
    }

    pub(crate) fn description(&self) -> &DeviceDescription {
        self.0.backend.description()
    }

    /// Runs `work` with the device's context current, as other GPU libraries expect.
    pub(crate) fn with_context<R>(&self, work: impl FnOnce() -> R) -> Result<R> {
        match self.gpu() {
            Some(gpu) => gpu.with_context(work),
            None => Ok(work()),
        }
    }

    /// Whether [`Device::of_caller`] would give this device's context.
    pub(crate) fn is_current(&self) -> bool {
        self.gpu().is_none_or(|gpu| {
            let was_not_reset = || gpu.with_context(|| ()).is_ok();
            match gpu.driver.current() {
                Ok(None) => gpu.retained && gpu.context.device == 0 && was_not_reset(),
                Ok(Some(current)) if current.is_green() => {
                    current.owner == gpu.context.handle && was_not_reset()
                }
                current => current == Ok(Some(gpu.context)),
            }
        })
    }

    /// Tells the calling thread's context from all others.
    pub(crate) fn current_context_id(&self) -> Result<u64> {
        self.gpu().map_or(Ok(0), |gpu| gpu.driver.current_id())
    }

    pub(crate) fn raw(&self) -> &dyn Backend {
        &*self.0.backend
    }

    fn gpu(&self) -> Option<&Arc<Gpu>> {
        self.0.gpu.as_ref()
    }

    /// Checks that a buffer or a stream of `owner` can be used on this device.
    pub(crate) fn expect_own(&self, field: &'static str, owner: &Self) -> Result<()> {
        let context = |device: &Self| device.gpu().map(|gpu| gpu.context);
        let same_memory = Arc::ptr_eq(&self.0, &owner.0)
            || (self.0.kind == owner.0.kind
                && self.0.kind != BackendKind::Interpreter
                && context(self) == context(owner));
        if same_memory {
            return Ok(());
        }
        Err(Error::invalid(field, format!("it belongs to another device: {owner:?}")))
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Device({}, {}, {})", self.backend(), self.arch(), self.model())
    }
}
