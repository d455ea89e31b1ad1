//! Streams, ours and the application's, and the graphs that time them.

use super::Device;
use crate::backend::gpu::{Gpu, GpuEvent, GpuGraph, GpuStream};
use crate::backend::{DevicePointer, Queue, RawStream};
use crate::driver::PER_THREAD_STREAM;
use crate::error::Result;
use std::ffi::c_void;
use std::sync::Arc;
use std::thread::ThreadId;

/// A queue of work that a GPU does in order. On the host, work is done when the call returns.
///
/// Clones are the same stream.
#[derive(Clone)]
pub struct Stream {
    device: Device,
    handle: RawStream,
    owner: Owner,
    has_plain_edges: bool,
}

#[derive(Clone)]
enum Owner {
    /// The default stream of the device's own context, or the host's only one.
    Device,
    Us(Arc<GpuStream>),
    Application,
}

/// Tells streams apart, though one handle can stand for several.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StreamId {
    Numbered(u64),
    Handle(RawStream),
    OfThread(ThreadId),
}

impl Stream {
    /// A new stream, which does not wait for the default one.
    pub fn new(device: &Device) -> Result<Self> {
        let Some(gpu) = device.gpu() else { return Ok(Self::default_of(device)) };
        let stream = Arc::new(GpuStream::new(gpu)?);
        Ok(Self { handle: stream.handle, owner: Owner::Us(stream), ..Self::default_of(device) })
    }

    /// The device's default stream.
    pub fn default_of(device: &Device) -> Self {
        Self { device: device.clone(), handle: 0, owner: Owner::Device, has_plain_edges: false }
    }

    /// Borrows the application's `cudaStream_t`, `CUstream` or `hipStream_t`.
    ///
    /// It may be of any CUDA context on the device's GPU, a green one too. As in CUDA's own calls,
    /// a default stream is that of the context which is current at each use.
    ///
    /// # Safety
    /// The stream must belong to the device's GPU, and outlive every use of the result.
    /// Work on it is not ordered with other streams' work on the same [`Buffer`](super::Buffer):
    /// that is up to the caller.
    pub unsafe fn from_raw(device: &Device, stream: *mut c_void) -> Self {
        Self { handle: stream as RawStream, owner: Owner::Application, ..Self::default_of(device) }
    }

    /// Kernels that a graph captures from the result do not start early. That takes a kind of edge
    /// which CUDA's older calls refuse to list.
    pub(crate) fn with_plain_edges(self) -> Self {
        Self { has_plain_edges: true, ..self }
    }

    /// The driver's handle, for other GPU code.
    pub fn raw(&self) -> *mut c_void {
        self.handle as *mut c_void
    }

    /// The device that it feeds.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Waits for everything that was enqueued.
    pub fn synchronize(&self) -> Result<()> {
        let Some(gpu) = self.device.gpu() else { return Ok(()) };
        self.in_its_context(|_| gpu.synchronize_stream(self.handle))
    }

    /// `work` is told if that context cannot run the device's code.
    pub(super) fn in_its_context<R>(&self, work: impl FnOnce(bool) -> Result<R>) -> Result<R> {
        match (self.device.gpu(), &self.owner) {
            (Some(gpu), Owner::Application) => gpu.with_context_of(self.handle, work)?,
            _ => self.device.with_context(|| work(false))?,
        }
    }

    /// Has `enqueue` add work to this stream, through the stream that it is given, whose context is
    /// then current.
    pub(crate) fn enter<R>(&self, enqueue: impl FnOnce(&Self) -> Result<R>) -> Result<R> {
        self.in_its_context(|is_foreign| match self.device.gpu() {
            Some(gpu) if is_foreign => self.through_own_stream(gpu, enqueue),
            _ => enqueue(self),
        })
    }

    /// Work for another context runs on a stream of ours, between two waits.
    fn through_own_stream<R>(
        &self,
        gpu: &Arc<Gpu>,
        enqueue: impl FnOnce(&Self) -> Result<R>,
    ) -> Result<R> {
        let own = Self { has_plain_edges: self.has_plain_edges, ..Self::new(&self.device)? };
        let finished = GpuEvent::new(gpu, false)?;
        gpu.hand_on(self.handle, own.handle)?;
        let enqueued = gpu.with_context(|| {
            let enqueued = enqueue(&own);
            finished.record(own.handle).and(enqueued)
        })?;
        finished.hold_back(self.handle).and(enqueued)
    }

    /// # Safety
    /// Both ranges must be live memory of the device, and must not overlap.
    pub(crate) unsafe fn copy(
        &self,
        to: DevicePointer,
        from: DevicePointer,
        bytes: u64,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for the ranges.
        self.enter(|stream| unsafe { self.device.raw().copy(to, from, bytes, stream.handle) })
    }

    /// # Safety
    /// The range must be live memory of the device.
    pub(crate) unsafe fn fill(&self, to: DevicePointer, byte: u8, bytes: u64) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for the range.
        self.enter(|stream| unsafe { self.device.raw().fill(to, byte, bytes, stream.handle) })
    }

    /// Records what `enqueue` puts on this stream, which must not be the default one.
    /// The host has no graphs, nor have early releases of ROCm 5: there `enqueue` is not called.
    pub(crate) fn capture(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<Option<Graph>> {
        let capture = |gpu| GpuGraph::capture(gpu, self.handle, enqueue).map(Graph);
        self.device.gpu().filter(|gpu| gpu.has_graphs()).map(capture).transpose()
    }

    pub(crate) fn is_capturing(&self) -> Result<bool> {
        // The legacy default stream cannot be captured, which saves most calls the question.
        let Some(gpu) = self.device.gpu().filter(|_| self.handle != 0) else { return Ok(false) };
        self.in_its_context(|_| gpu.is_capturing(self.handle))
    }

    pub(crate) fn is_borrowed(&self) -> bool {
        matches!(self.owner, Owner::Application)
    }

    /// Whether it is a GPU's, and lives as long as a clone of it does.
    pub(super) fn can_be_kept(&self) -> bool {
        self.device.gpu().is_some() && !self.is_borrowed()
    }

    /// The stream must not be in a capture.
    pub(super) fn id(&self) -> Result<StreamId> {
        let Some(gpu) = self.device.gpu() else { return Ok(self.branch()) };
        let number = self.in_its_context(|_| Ok(gpu.driver.stream_id(self.handle)))?;
        Ok(number.map_or_else(|| self.branch(), StreamId::Numbered))
    }

    /// Tells it from the other streams that exist now in its context, as in one capture.
    pub(super) fn branch(&self) -> StreamId {
        match self.handle {
            PER_THREAD_STREAM => StreamId::OfThread(std::thread::current().id()),
            handle => StreamId::Handle(handle),
        }
    }

    pub(crate) fn handle(&self) -> RawStream {
        self.handle
    }

    pub(crate) fn queue(&self, is_captured: bool) -> Queue {
        Queue { stream: self.handle, allows_early_starts: !(is_captured && self.has_plain_edges) }
    }
}

impl Device {
    /// Runs work on a stream of its own and waits for it, leaving the application's streams and
    /// captures alone.
    pub(crate) fn run_and_wait(&self, enqueue: impl FnOnce(&Stream) -> Result<()>) -> Result<()> {
        let stream = Stream::new(self)?;
        let enqueued = stream.enter(enqueue);
        enqueued.and(if let Owner::Us(own) = &stream.owner { own.finish() } else { Ok(()) })
    }
}

impl std::fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Stream({:#x} on {:?})", self.handle, self.device)
    }
}

/// Captured work.
pub struct Graph(GpuGraph);

impl Graph {
    /// # Safety
    /// The plans and buffers in it must be kept, and not be used otherwise, until the work is done.
    pub unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        stream.enter(|stream| self.0.launch(stream.handle))
    }
}
