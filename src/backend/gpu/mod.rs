//! The `cuda` and `hip` back ends, which are one implementation over two drivers.

mod objects;

pub use objects::{GpuEvent, GpuGraph, GpuStream, Module};

use super::{Backend, DevicePointer, RawStream};
use crate::cache::lock;
use crate::description::{DeviceDescription, Family};
use crate::driver::{
    CAPTURE_RELAXED, Calls, Context, Driver, EVENT_WITHOUT_TIMING, OUT_OF_MEMORY,
    REFUSED_DURING_CAPTURE, STREAM_NON_BLOCKING, Status, is_default_stream, refuse_after_fork,
};
use crate::error::{Error, Result};
use std::ffi::c_int;
use std::sync::Mutex;

pub struct Gpu {
    pub driver: &'static dyn Driver,
    pub context: Context,
    /// Otherwise the context is the application's, which may have destroyed it.
    pub retained: bool,
    description: DeviceDescription,
    /// Transfers have their own stream, so that they neither wait for nor join the application's.
    transfers: RawStream,
    /// Held during each call in a green context of ours, which is for one thread at a time.
    turn: Mutex<()>,
}

/// Gives the thread its previous context back, also when unwinding.
struct Entered(&'static dyn Driver, Option<Context>);

impl Drop for Entered {
    fn drop(&mut self) {
        if let Some(previous) = self.1 {
            self.0.leave(previous);
        }
    }
}

/// `hipFree` waits for the whole device, and is the one such wait that every release allows beside
/// a capture. From ROCm 6.2 on, `hipDeviceSynchronize` spoils every capture in the process.
fn wait_by_freeing(calls: &Calls) -> Status {
    let mut pointer = 0;
    // SAFETY: the pointer is to a live address, and nothing else learns of the allocation.
    unsafe {
        match (calls.allocate)(&mut pointer, 1) {
            0 => (calls.free)(pointer),
            status => status,
        }
    }
}

impl Gpu {
    pub fn open(driver: &'static dyn Driver, device: c_int) -> Result<Self> {
        let description = driver.describe(device)?;
        Self::new(driver, driver.retain(device)?, true, description)
    }

    /// So many of this GPU's compute units.
    pub fn part(&self, units: u32) -> Result<Self> {
        let (driver, description) = (self.driver, self.description.part(units)?);
        let whole = driver.retain(self.context.device)?;
        let part = driver.retain_part(whole, units).inspect_err(|_| driver.release(whole))?;
        Self::new(driver, part, true, description)
    }

    /// In the calling thread's context, or else on the first device. Unless it `adopts_green`, a
    /// green context gives way to the primary one, which outlives it.
    pub fn current(driver: &'static dyn Driver, adopts_green: bool) -> Result<Self> {
        let Some(context) = driver.current()? else {
            let first = driver.devices()?.first().copied();
            return Self::open(driver, first.ok_or(Error::Unavailable("no GPU".into()))?);
        };
        if driver.is_dormant(context) || (context.is_green() && !adopts_green) {
            return Self::open(driver, context.device);
        }
        Self::new(driver, context, false, driver.describe(context.device)?)
    }

    fn new(
        driver: &'static dyn Driver,
        context: Context,
        retained: bool,
        description: DeviceDescription,
    ) -> Result<Self> {
        let (transfers, turn) = Default::default();
        let mut gpu = Self { driver, context, retained, description, transfers, turn };
        gpu.transfers = gpu.create_stream()?;
        Ok(gpu)
    }

    pub fn with_context<R>(&self, work: impl FnOnce() -> R) -> Result<R> {
        refuse_after_fork()?;
        let _entered = Entered(self.driver, self.driver.enter(self.context)?);
        Ok(work())
    }

    /// Runs `work` in the context of a stream of the application's, which is the calling thread's
    /// for a default stream. `work` is told if that is a context which cannot run our code.
    pub fn with_context_of<R>(&self, stream: RawStream, work: impl FnOnce(bool) -> R) -> Result<R> {
        refuse_after_fork()?;
        let (driver, own) = (self.driver, self.context);
        let ours = Entered(driver, driver.enter(own)?);
        let handle = match is_default_stream(stream) {
            true => ours.1.map(|callers| callers.handle),
            false => driver.context_of(stream)?,
        };
        let Some(handle) = handle.filter(|handle| ![0, own.handle].contains(handle)) else {
            return Ok(work(false));
        };
        let theirs = Entered(driver, driver.enter(Context::plain(own.device, handle))?);
        match driver.current().unwrap_or(None) {
            Some(context) if context.device == own.device || !is_default_stream(stream) => {
                Ok(work(context.owner != own.owner))
            }
            // A thread that works with another GPU means the default stream of ours.
            _ => {
                drop(theirs);
                Ok(work(false))
            }
        }
    }

    /// For calls that take a stream, whose context the caller has made current.
    fn call_here(&self, action: &str, call: impl FnOnce(&Calls) -> Status) -> Result<()> {
        self.driver.check(action, call(self.driver.calls()))
    }

    fn call(&self, action: &str, call: impl FnOnce(&Calls) -> Status) -> Result<()> {
        let _turn = (self.retained && self.context.is_green()).then(|| lock(&self.turn));
        self.with_context(|| self.call_here(action, call))?
    }

    /// For calls that would otherwise spoil a graph that the application is capturing meanwhile.
    fn call_beside_capture(&self, action: &str, call: impl FnOnce(&Calls) -> Status) -> Result<()> {
        self.call(action, |calls| {
            let mut mode = CAPTURE_RELAXED;
            // SAFETY: the pointer is to a live integer.
            let mut exchange = || unsafe { (calls.exchange_capture_mode)(&mut mode) };
            let exchanged = exchange() == 0;
            let status = call(calls);
            if exchanged {
                exchange();
            }
            status
        })
    }

    /// Destructors have nobody to report to, and fail as a matter of course after a fault.
    /// After a reset `call` is not made, so it cannot destroy what has taken the object's address.
    fn dispose(&self, action: &str, call: impl FnOnce(&Calls) -> Status) {
        if let Err(error) = self.call_beside_capture(action, call) {
            tracing::debug!("{error}");
        }
    }

    fn create_stream(&self) -> Result<RawStream> {
        let mut stream = 0;
        // SAFETY: the pointer is to a live handle.
        self.call_beside_capture("creating a stream", |calls| unsafe {
            (calls.create_stream)(&mut stream, STREAM_NON_BLOCKING)
        })?;
        Ok(stream)
    }

    /// Enqueues something on the stream for transfers, and waits for it.
    fn transfer(&self, action: &str, call: impl FnOnce(&Calls) -> Status) -> Result<()> {
        self.call_beside_capture(action, |calls| match call(calls) {
            // SAFETY: the stream lives as long as `self`.
            0 => match unsafe { (calls.synchronize_stream)(self.transfers) } {
                // ROCm 5.6 to 6.0 wait for no stream while any other is being captured.
                REFUSED_DURING_CAPTURE if self.driver.family() == Family::Hip => {
                    self.driver.take_error(REFUSED_DURING_CAPTURE);
                    wait_by_freeing(calls)
                }
                status => status,
            },
            status => status,
        })
    }

    pub fn has_graphs(&self) -> bool {
        self.driver.calls().has_graphs
    }

    /// Zeroes memory, and waits for that alone.
    ///
    /// # Safety
    /// As for [`Backend::fill`].
    pub unsafe fn zero(&self, to: DevicePointer, bytes: u64) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        self.transfer("zeroing", |calls| unsafe {
            (calls.fill)(to, 0, bytes as usize, self.transfers)
        })
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: it takes no argument.
        self.call("waiting for the device", |calls| unsafe { (calls.synchronize)() })
    }

    /// Here and below, the stream's context must be current.
    pub fn synchronize_stream(&self, stream: RawStream) -> Result<()> {
        // SAFETY: a `Stream` keeps its handle alive.
        self.call_here("waiting for a stream", |calls| unsafe {
            (calls.synchronize_stream)(stream)
        })
    }

    pub fn is_capturing(&self, stream: RawStream) -> Result<bool> {
        let mut state = 0;
        // SAFETY: a `Stream` keeps its handle alive, and the pointer is to a live integer.
        self.call_here("asking after a capture", |calls| unsafe {
            (calls.is_capturing)(stream, &mut state)
        })?;
        Ok(state != 0)
    }

    /// Makes `later`, which may be of any context, wait for the work that `stream` has now.
    pub fn hand_on(&self, stream: RawStream, later: RawStream) -> Result<()> {
        let mut event = 0;
        // SAFETY: both streams are alive. The wait outlasts the event, which nothing else learns of.
        unsafe {
            self.call_here("creating an event", |calls| {
                (calls.create_event)(&mut event, EVENT_WITHOUT_TIMING)
            })?;
            self.call_here("ordering two streams", |calls| {
                let status = match (calls.record_event)(event, stream) {
                    0 => (calls.wait_for_event)(later, event, 0),
                    status => status,
                };
                (calls.destroy_event)(event);
                status
            })
        }
    }

    pub fn free_bytes(&self) -> Result<u64> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to live integers.
        self.call("asking for free memory", |calls| unsafe {
            (calls.memory)(&mut free, &mut total)
        })?;
        Ok(free as u64)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if self.transfers != 0 {
            // SAFETY: the stream is ours, and nothing uses it again.
            self.dispose("closing", |calls| unsafe { (calls.destroy_stream)(self.transfers) });
        }
        if self.retained && refuse_after_fork().is_ok() {
            self.driver.release(self.context);
        }
    }
}

impl Backend for Gpu {
    fn description(&self) -> &DeviceDescription {
        &self.description
    }

    fn allocate(&self, bytes: u64) -> Result<DevicePointer> {
        let (mut pointer, mut status) = (0, 0);
        let result = self.call_beside_capture("allocating", |calls| {
            // SAFETY: the pointer is to a live address.
            status = unsafe { (calls.allocate)(&mut pointer, bytes as usize) };
            status
        });
        match status {
            OUT_OF_MEMORY => Err(Error::OutOfMemory { bytes }),
            _ => result.map(|()| pointer),
        }
    }

    unsafe fn free(&self, pointer: DevicePointer, _: u64) {
        // SAFETY: the caller allocated it here. Both drivers wait for work that still uses it.
        self.dispose("freeing", |calls| unsafe { (calls.free)(pointer) });
    }

    unsafe fn upload(&self, to: DevicePointer, from: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range, and the slice outlives the wait.
        self.transfer("uploading", |calls| unsafe {
            (calls.upload)(to, from.as_ptr(), from.len(), self.transfers)
        })
    }

    unsafe fn download(&self, to: &mut [u8], from: DevicePointer) -> Result<()> {
        // SAFETY: the caller vouches for the range, and the slice outlives the wait.
        self.transfer("downloading", |calls| unsafe {
            (calls.download)(to.as_mut_ptr(), from, to.len(), self.transfers)
        })
    }

    unsafe fn copy(
        &self,
        to: DevicePointer,
        from: DevicePointer,
        bytes: u64,
        stream: RawStream,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the ranges.
        self.call_here("copying", |calls| unsafe { (calls.copy)(to, from, bytes as usize, stream) })
    }

    unsafe fn fill(
        &self,
        to: DevicePointer,
        byte: u8,
        bytes: u64,
        stream: RawStream,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        self.call_here("filling", |calls| unsafe {
            (calls.fill)(to, byte.into(), bytes as usize, stream)
        })
    }
}
