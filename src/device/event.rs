//! Points in a stream, for ordering and for timing.

use super::{Device, Stream};
use crate::backend::gpu::GpuEvent;
use crate::cache::lock;
use crate::error::{Error, Result};
use std::sync::Mutex;
use std::time::Instant;

/// A point in a stream, with the time at which it was reached. It can be recorded again.
pub struct Event {
    on_gpu: Option<GpuEvent>,
    on_host: Mutex<Option<Instant>>,
}

impl Event {
    pub fn new(device: &Device) -> Result<Self> {
        Self::create(device, true)
    }

    /// A cheaper one, for [`Event::hold_back`] alone.
    pub fn untimed(device: &Device) -> Result<Self> {
        Self::create(device, false)
    }

    fn create(device: &Device, is_timed: bool) -> Result<Self> {
        let on_gpu = device.gpu().map(|gpu| GpuEvent::new(gpu, is_timed)).transpose()?;
        Ok(Self { on_gpu, on_host: Mutex::new(None) })
    }

    /// Makes what `stream` is given next wait for the point that was last recorded.
    pub fn hold_back(&self, stream: &Stream) -> Result<()> {
        self.on_gpu.as_ref().map_or(Ok(()), |event| stream.enter(|it| event.hold_back(it.handle())))
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        if let Some(event) = &self.on_gpu {
            return stream.enter(|stream| event.record(stream.handle()));
        }
        *lock(&self.on_host) = Some(Instant::now());
        Ok(())
    }

    /// Waits until the stream has reached it, without spoiling a capture.
    pub(super) fn wait(&self) -> Result<()> {
        self.on_gpu.as_ref().map_or(Ok(()), GpuEvent::wait)
    }

    /// Whether the stream has reached it. This does not wait.
    pub fn is_done(&self) -> Result<bool> {
        self.on_gpu.as_ref().map_or(Ok(true), GpuEvent::is_done)
    }

    /// Waits until the stream has reached it.
    pub fn microseconds_since(&self, start: &Self) -> Result<f64> {
        if let (Some(end), Some(start)) = (&self.on_gpu, &start.on_gpu) {
            return end.microseconds_since(start);
        }
        let time = |event: &Self| {
            let time = *lock(&event.on_host);
            time.ok_or_else(|| Error::invalid("event", "it was not recorded"))
        };
        Ok(1e6 * time(self)?.saturating_duration_since(time(start)?).as_secs_f64())
    }
}
