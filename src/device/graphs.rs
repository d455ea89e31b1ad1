//! Keeps what the application's graphs use for as long as they exist.
//!
//! A graph holds only addresses, of code, tables and work areas. Caches of plans, such as PyTorch's,
//! drop a plan without knowing that a graph has captured it.

use super::{Device, Stream};
use crate::cache::lock;
use crate::driver::Capture;
use crate::error::Result;
use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

pub type Resource = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
pub(super) struct CapturedGraphs(Mutex<Vec<Arc<CapturedGraph>>>);

pub struct CapturedGraph {
    capture_id: Option<u64>,
    has_ended: Arc<AtomicBool>,
    resources: Mutex<Vec<Resource>>,
}

impl CapturedGraph {
    /// The resource must not hold the [`Device`], which would then never close.
    pub fn keep(&self, resource: Resource) {
        let mut kept = lock(&self.resources);
        if !kept.iter().any(|it| Arc::ptr_eq(it, &resource)) {
            kept.push(resource);
        }
    }

    /// Whether it is destroyed, and no launch of it still runs.
    pub(super) fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Acquire)
    }
}

impl Stream {
    /// The graph that the stream is being captured into.
    pub(crate) fn graph(&self) -> Result<Option<Arc<CapturedGraph>>> {
        let Some(gpu) = self.device().gpu() else { return Ok(None) };
        if !self.is_capturing()? {
            return Ok(None);
        }
        self.in_its_context(|_| {
            // SAFETY: a `Stream` keeps its handle alive.
            let capture = unsafe { Capture::of(gpu.driver, self.handle()) }?;
            let capture_id = capture.as_ref().map(|capture| capture.id);
            let mut graphs = lock(&self.device().0.graphs.0);
            let is_it = |graph: &&Arc<CapturedGraph>| graph.capture_id == capture_id;
            if let Some(graph) = capture_id.and(graphs.iter().rfind(is_it)) {
                return Ok(Some(graph.clone()));
            }
            let (has_ended, resources) = Default::default();
            let graph = Arc::new(CapturedGraph { capture_id, has_ended, resources });
            if let Some(capture) = capture {
                capture.report_end(gpu.driver, graph.has_ended.clone())?;
            }
            // Only the records go. Freeing would wait for the device in the middle of an execution.
            merge_ended(&mut graphs);
            graphs.push(graph.clone());
            Ok(Some(graph))
        })
    }
}

/// Leaves one record for all graphs that have ended, since a program may capture again and again.
fn merge_ended(graphs: &mut Vec<Arc<CapturedGraph>>) {
    let ended: Vec<_> = graphs.extract_if(.., |graph| graph.has_ended()).collect();
    if let Some((first, others)) = ended.split_first() {
        let resources = others.iter().flat_map(|it| std::mem::take(&mut *lock(&it.resources)));
        resources.for_each(|resource| first.keep(resource));
        graphs.push(first.clone());
    }
}

impl Device {
    /// Frees what only graphs that have ended were keeping. Call it where waiting for the device is
    /// expected anyway: when a plan is made or dropped.
    pub(crate) fn forget_ended_graphs(&self) {
        // A forked child may have inherited the lock. Otherwise the next call does the work.
        let Ok(mut graphs) = self.0.graphs.0.try_lock() else { return };
        let ended: Vec<_> = graphs.extract_if(.., |graph| graph.has_ended()).collect();
        drop(graphs);
        ended.iter().for_each(|graph| drop(std::mem::take(&mut *lock(&graph.resources))));
    }
}
