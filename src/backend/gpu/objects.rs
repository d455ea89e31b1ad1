//! The driver's objects, each destroyed when it is dropped.

use super::{Gpu, wait_by_freeing};
use crate::backend::{Backend, DevicePointer, Function, MAX_ARGUMENTS, Queue, RawStream};
use crate::description::Family;
use crate::driver::{
    CAPTURE_THREAD_LOCAL, EVENT_WITHOUT_TIMING, Grid, Handle, LaunchShape, NOT_READY,
};
use crate::error::{Error, Result};
use fftune_kernels::print::ENTRY_NAME;
use std::ffi::CString;
use std::sync::Arc;

pub struct GpuStream {
    gpu: Arc<Gpu>,
    pub handle: RawStream,
}

impl GpuStream {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        Ok(Self { handle: gpu.create_stream()?, gpu: gpu.clone() })
    }

    /// Waits for it without spoiling a graph that the application is capturing.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: the stream is ours.
        self.gpu.call_beside_capture("waiting for a stream", |calls| unsafe {
            (calls.synchronize_stream)(self.handle)
        })
    }
}

impl Drop for GpuStream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours. Work that is on it still finishes.
        self.gpu
            .dispose("destroying a stream", |calls| unsafe { (calls.destroy_stream)(self.handle) });
    }
}

pub struct GpuEvent {
    gpu: Arc<Gpu>,
    handle: Handle,
}

impl GpuEvent {
    pub fn new(gpu: &Arc<Gpu>, is_timed: bool) -> Result<Self> {
        let flags = if is_timed { gpu.driver.timing_event_flags() } else { EVENT_WITHOUT_TIMING };
        let mut handle = 0;
        // SAFETY: the pointer is to a live handle.
        gpu.call_beside_capture("creating an event", |calls| unsafe {
            (calls.create_event)(&mut handle, flags)
        })?;
        Ok(Self { gpu: gpu.clone(), handle })
    }

    /// Here and below, the stream's context must be current.
    pub fn record(&self, stream: RawStream) -> Result<()> {
        // SAFETY: both handles are alive.
        self.gpu.call_here("recording an event", |calls| unsafe {
            (calls.record_event)(self.handle, stream)
        })
    }

    pub fn hold_back(&self, stream: RawStream) -> Result<()> {
        // SAFETY: both handles are alive.
        self.gpu.call_here("ordering two streams", |calls| unsafe {
            (calls.wait_for_event)(stream, self.handle, 0)
        })
    }

    /// Waits for it without spoiling a graph that the application is capturing.
    pub fn wait(&self) -> Result<()> {
        self.gpu.call_beside_capture("waiting for an event", |calls| {
            match self.gpu.driver.family() {
                // Its wait spoils a capture that has since begun on the event's stream.
                Family::Hip => wait_by_freeing(calls),
                // SAFETY: the handle is alive.
                _ => unsafe { (calls.synchronize_event)(self.handle) },
            }
        })
    }

    pub fn is_done(&self) -> Result<bool> {
        let mut status = 0;
        self.gpu.call("asking after an event", |calls| {
            // SAFETY: the handle is alive.
            status = unsafe { (calls.query_event)(self.handle) };
            if status == NOT_READY { 0 } else { status }
        })?;
        Ok(status == 0)
    }

    pub fn microseconds_since(&self, start: &Self) -> Result<f64> {
        let mut milliseconds = 0.0;
        // SAFETY: both handles are alive, and the pointer is to a live number.
        self.gpu.call("waiting for an event", |calls| unsafe {
            match (calls.synchronize_event)(self.handle) {
                0 => (calls.elapsed_time)(&mut milliseconds, start.handle, self.handle),
                status => status,
            }
        })?;
        Ok(1e3 * f64::from(milliseconds))
    }
}

impl Drop for GpuEvent {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        self.gpu
            .dispose("destroying an event", |calls| unsafe { (calls.destroy_event)(self.handle) });
    }
}

pub struct GpuGraph {
    gpu: Arc<Gpu>,
    // Kept as long as the instance, which refers to it in some releases of HIP.
    graph: Handle,
    instance: Handle,
    launches: Option<Launches>,
}

impl GpuGraph {
    pub fn capture(
        gpu: &Arc<Gpu>,
        stream: RawStream,
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<Self> {
        let launches = Launches::new(gpu)?;
        let mut this = Self { gpu: gpu.clone(), graph: 0, instance: 0, launches };
        // SAFETY: the stream is alive.
        gpu.call("starting a capture", |calls| unsafe {
            (calls.begin_capture)(stream, CAPTURE_THREAD_LOCAL)
        })?;
        let enqueued = enqueue();
        // SAFETY: likewise. The capture must end whatever happened in it.
        let ended = gpu.call("ending a capture", |calls| unsafe {
            (calls.end_capture)(stream, &mut this.graph)
        });
        enqueued.and(ended)?;
        // SAFETY: the graph was just made.
        gpu.call("instantiating a graph", |calls| unsafe {
            (calls.instantiate_graph)(&mut this.instance, this.graph, 0)
        })?;
        Ok(this)
    }

    pub fn launch(&self, stream: RawStream) -> Result<()> {
        // SAFETY: both handles are alive.
        self.gpu.call_here("launching a graph", |calls| unsafe {
            (calls.launch_graph)(self.instance, stream)
        })
    }
}

impl Drop for GpuGraph {
    fn drop(&mut self) {
        drop(self.launches.take());
        if self.instance != 0 {
            // SAFETY: the instance is ours.
            self.gpu.dispose("destroying a graph", |calls| unsafe {
                (calls.destroy_graph_instance)(self.instance)
            });
        }
        if self.graph != 0 {
            // SAFETY: the graph is ours.
            self.gpu.dispose("destroying a graph", |calls| unsafe {
                (calls.destroy_graph)(self.graph)
            });
        }
    }
}

/// Compiled code on the device, and its one kernel.
pub struct Module {
    gpu: Arc<Gpu>,
    module: Handle,
    function: Handle,
    shape: LaunchShape,
    // HIP may read the image after the call that loads it.
    _image: Arc<[u8]>,
    launches: Option<Launches>,
}

impl Module {
    pub fn load(gpu: &Arc<Gpu>, image: &Arc<[u8]>, shape: LaunchShape) -> Result<Self> {
        // The drivers take no length, and would read anything else as text up to a NUL.
        if !image.starts_with(b"\x7fELF") && !image.starts_with(b"__CLANG_OFFLOAD_BUNDLE__") {
            return Err(Error::invalid("code", "it is not a code object"));
        }
        let (mut module, launches) = (0, Launches::new(gpu)?);
        // SAFETY: the image is a compiler's output, and outlives the module.
        gpu.call_beside_capture("loading a kernel", |calls| unsafe {
            (calls.load_module)(&mut module, image.as_ptr())
        })?;
        let _image = image.clone();
        let mut this = Self { gpu: gpu.clone(), module, function: 0, shape, _image, launches };
        let name = CString::new(ENTRY_NAME).unwrap_or_default();
        // SAFETY: the module was just loaded, and the name ends in a NUL.
        gpu.call_beside_capture("finding a kernel", |calls| unsafe {
            (calls.function)(&mut this.function, module, name.as_ptr())
        })?;
        gpu.with_context(|| gpu.driver.allow_shared_bytes(this.function, shape.shared_bytes))??;
        gpu.with_context(|| gpu.driver.allow_cluster_blocks(this.function, shape.cluster_blocks))??;
        Ok(this)
    }
}

impl Function for Module {
    unsafe fn launch(&self, blocks: u64, arguments: &[u64], queue: Queue) -> Result<()> {
        const { assert!(cfg!(target_endian = "little"), "an f32 must be the start of its word") };
        if arguments.len() > MAX_ARGUMENTS {
            return Err(Error::invalid("arguments", format!("more than {MAX_ARGUMENTS}")));
        }
        let mut pointers = [std::ptr::null(); MAX_ARGUMENTS];
        for (pointer, argument) in pointers.iter_mut().zip(arguments) {
            *pointer = std::ptr::from_ref(argument);
        }
        let starts_early = self.shape.starts_early && queue.allows_early_starts;
        let shape = LaunchShape { starts_early, ..self.shape };
        // SAFETY: each pointer leads to its word; the caller vouches for those.
        unsafe { self.launch_as(blocks, shape, &mut pointers, queue.stream) }
    }

    fn fits(&self, stream: RawStream) -> bool {
        self.fits_as(self.shape, stream)
    }
}

impl Module {
    pub fn fits_as(&self, shape: LaunchShape, stream: RawStream) -> bool {
        shape.cluster_blocks <= 1
            || self.gpu.driver.has_room_for_cluster(self.function, shape, stream)
    }

    /// With another size of block than it was loaded for, and a pointer to each parameter.
    ///
    /// # Safety
    /// As for [`Function::launch`].
    pub unsafe fn launch_as(
        &self,
        blocks: u64,
        shape: LaunchShape,
        parameters: &mut [*const u64],
        stream: RawStream,
    ) -> Result<()> {
        let blocks = u32::try_from(blocks).map_err(|_| Error::invalid("blocks", "too many"))?;
        let grid = Grid { function: self.function, blocks, shape, parameters, stream };
        // SAFETY: the caller vouches for the context and the parameters.
        self.gpu.call_here("launching a kernel", |_| unsafe { self.gpu.driver.launch(grid) })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        drop(self.launches.take());
        // SAFETY: the module is ours, and no plan refers to it any more.
        self.gpu
            .dispose("unloading a kernel", |calls| unsafe { (calls.unload_module)(self.module) });
    }
}

/// Dropping this waits for the launches of a kernel or a graph. CUDA keeps both until their launches
/// end, but HIP does not promise that.
///
/// It waits as [`wait_by_freeing`] does, but allocates ahead, since a drop cannot fail.
struct Launches(Arc<Gpu>, DevicePointer);

impl Launches {
    fn new(gpu: &Arc<Gpu>) -> Result<Option<Self>> {
        let is_needed = gpu.driver.family() == Family::Hip;
        is_needed.then(|| Ok(Self(gpu.clone(), gpu.allocate(1)?))).transpose()
    }
}

impl Drop for Launches {
    fn drop(&mut self) {
        // SAFETY: the byte is ours, and nothing uses it.
        unsafe { self.0.free(self.1, 1) };
    }
}
