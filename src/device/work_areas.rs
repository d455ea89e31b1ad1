//! Work memory for callers that bring none, and may execute on any stream or into any graph.

use super::graphs::CapturedGraph;
use super::stream::StreamId;
use super::{Allocation, Device, Stream, Turn};
use crate::backend::DevicePointer;
use crate::error::Result;
use std::sync::Arc;

/// As many areas of one size as it takes for no two executions to use one at the same time.
///
/// Streams can take turns with an area. Graphs cannot, since nobody knows when they will run, so
/// each branch of each graph gets its own.
pub struct WorkAreas {
    device: Device,
    bytes: u64,
    most_for_streams: usize,
    /// The one that was used longest ago comes first.
    for_streams: Vec<(Allocation, Turn)>,
    for_graphs: Vec<(Arc<Allocation>, Arc<CapturedGraph>, StreamId)>,
}

impl WorkAreas {
    /// Allocates nothing yet. Beyond `most_for_streams` streams, they take turns.
    pub fn new(device: &Device, bytes: u64, most_for_streams: usize) -> Self {
        let (for_streams, for_graphs) = Default::default();
        Self { device: device.clone(), bytes, most_for_streams, for_streams, for_graphs }
    }

    /// Those in `kept`, unless they are missing or too small: then new ones, which replace them.
    pub fn of_at_least<'a>(
        kept: &'a mut Option<Self>,
        device: &Device,
        bytes: u64,
        most_for_streams: usize,
    ) -> &'a mut Self {
        kept.take_if(|areas| areas.bytes < bytes);
        kept.get_or_insert_with(|| Self::new(device, bytes, most_for_streams))
    }

    /// Allocates the area for the first stream, so that its first execution need not.
    pub fn prepare(&mut self) -> Result<()> {
        if self.for_streams.is_empty() { self.add_for_a_stream() } else { Ok(()) }
    }

    /// Calls `enqueue` with an area for the work that it puts on `stream`.
    pub fn lend<T>(
        &mut self,
        stream: &Stream,
        enqueue: impl FnOnce(DevicePointer) -> T,
    ) -> Result<T> {
        if let Some(graph) = stream.graph()? {
            return Ok(enqueue(self.for_branch(graph, stream.branch())?));
        }
        let id = stream.id()?;
        let is_free = |(_, turn): &(Allocation, Turn)| turn.is_open_to(id);
        let at = match self.for_streams.iter().position(is_free) {
            Some(at) => at,
            None if self.for_streams.len() == self.most_for_streams => 0,
            None => self.add_for_a_stream().map(|()| self.for_streams.len() - 1)?,
        };
        self.for_streams[at..].rotate_left(1);
        let (memory, turn) = self.for_streams.last_mut().expect("there is one at that place");
        turn.take(stream, || enqueue(memory.pointer))
    }

    fn add_for_a_stream(&mut self) -> Result<()> {
        let area = (Allocation::new(&self.device, self.bytes)?, Turn::new(&self.device)?);
        self.for_streams.push(area);
        Ok(())
    }

    fn for_branch(&mut self, graph: Arc<CapturedGraph>, branch: StreamId) -> Result<DevicePointer> {
        let mut areas = self.for_graphs.iter();
        if let Some(area) = areas.find(|area| Arc::ptr_eq(&area.1, &graph) && area.2 == branch) {
            return Ok(area.0.pointer);
        }
        let memory = match self.for_graphs.iter().position(|area| area.1.has_ended()) {
            Some(at) => self.for_graphs.swap_remove(at).0,
            None => Arc::new(Allocation::new(&self.device, self.bytes)?),
        };
        let pointer = memory.pointer;
        graph.keep(memory.clone());
        self.for_graphs.push((memory, graph, branch));
        Ok(pointer)
    }
}
