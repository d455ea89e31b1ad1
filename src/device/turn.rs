//! Lets streams use the same memory one after another, though any may be destroyed in between.

use super::stream::StreamId;
use super::{Device, Event, Stream};
use crate::error::Result;

/// The last use of some memory. It does not work in a capture: a graph cannot wait for what was
/// enqueued outside of it.
pub struct Turn {
    stream: Option<StreamId>,
    finished: Event,
}

impl Turn {
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self { stream: None, finished: Event::untimed(device)? })
    }

    /// Whether this stream would not have to wait for another.
    pub(super) fn is_open_to(&self, stream: StreamId) -> bool {
        self.stream.is_none_or(|last| last == stream)
    }

    /// Orders the work that `enqueue` puts on `stream` behind the last use.
    pub fn take<T>(&mut self, stream: &Stream, enqueue: impl FnOnce() -> T) -> Result<T> {
        let id = stream.id()?;
        if !self.is_open_to(id) {
            self.finished.hold_back(stream)?;
        }
        let enqueued = enqueue();
        self.finished.record(stream)?;
        self.stream = Some(id);
        Ok(enqueued)
    }

    /// Waits until the last use is over. It spoils no capture.
    pub fn wait(&self) -> Result<()> {
        self.stream.map_or(Ok(()), |_| self.finished.wait())
    }
}
