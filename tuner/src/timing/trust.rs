//! Whether a device's times can be believed. Each check runs a plain copy, whose effect and whose
//! speed are known.

use super::Workbench;
use crate::peer::Floor;
use crate::statistics::median;
use crate::worker::{Fault, FaultKind, OrFault};
use fftune::internal::methods::StreamInternals;
use fftune::internal::recipes::Launch;
use fftune::internal::search::SearchSpace;
use fftune::{Device, Pointers, Problem, Result, Stream};
use std::time::Instant;

/// A time is impossible if a copy of half as many bytes takes this many times as long. With half
/// the bytes, the copy fits in any cache that the launch does, even if that works in place.
const FAR_BELOW: f64 = 4.0;
/// A busy host or device only ever makes a copy look slow, so it must look so this often in a row.
const COPY_TRIES: usize = 10;
/// Copies that share the wait for the device, in each try.
const COPIES: u32 = 4;
/// The speed of a copy that moves less than this says more about its launch than about the memory.
const LARGE_COPY_BYTES: u64 = 64 << 20;
/// The samples of a probe that is timed as plans are: how long each is, and how many.
const PROBE_SAMPLES: (f64, usize) = (1000.0, 5);

/// The bytes that a launch loads and stores. The passes of a pipeline share one trip to memory.
pub fn memory_traffic(space: SearchSpace, launch: &Launch) -> u64 {
    space.kernel_key(launch).1 / launch.routes.len() as u64
}

/// Whether a graph runs the kernels that were captured in it. HIP 5.2 leaves them out without an
/// error, so that everything would take no time, and earlier versions have no graphs.
pub fn graphs_work(device: &Device) -> Result<bool> {
    let (stream, copy) = (Stream::new(device)?, Floor::new(device, &Problem::c2c([2]).build()?)?);
    let (from, mut to) = (device.upload(&[1.0f32; 4])?, device.zeros::<f32>(4)?);
    let pointers =
        Pointers { input: [from.pointer(); 2], output: [to.pointer(); 2], ..Pointers::default() };
    // SAFETY: each buffer holds the problem's two points, and outlives the wait for the stream.
    let captured = stream.capture(|| unsafe { copy.enqueue(&pointers, &stream) });
    // A runtime that fails to capture a kernel may have run it instead.
    to.fill_bytes(0, &stream)?;
    let graph = captured.ok().flatten();
    // SAFETY: likewise.
    let is_launched = graph.as_ref().is_some_and(|graph| unsafe { graph.launch(&stream) }.is_ok());
    stream.synchronize()?;
    Ok(is_launched && to.to_vec()? == from.to_vec()?)
}

impl Workbench {
    /// Refuses a time that is far too short for work that loads and stores this many bytes. The copy
    /// is timed by the host's clock and with no graph, so that it shares no fault with that time.
    pub fn check_possible(&mut self, moved_bytes: u64, time_us: f64) -> OrFault<()> {
        let is_possible = |copy_us: f64| copy_us <= FAR_BELOW * time_us;
        if self.is_host() || self.copy_us.get(&moved_bytes).copied().is_some_and(is_possible) {
            return Ok(());
        }
        let floor = Floor::new(self.stream.device(), &self.problem)?;
        let (copy, launch_alone) = (floor.at_most(moved_bytes / 2), floor.at_most(0));
        let mut least_us = f64::INFINITY;
        for _ in 0..COPY_TRIES {
            // The launch goes first, so that it bears the cost of loading the kernel.
            self.clock_us(&launch_alone)?;
            let (copy_us, launch_us) = (self.clock_us(&copy)?, self.clock_us(&launch_alone)?);
            self.copy_us.insert(moved_bytes, copy_us);
            least_us = least_us.min(copy_us - launch_us);
            if is_possible(least_us) {
                return Ok(());
            }
        }
        let (kind, cause) = match FAR_BELOW * self.timer_us(&copy)? < least_us {
            true => (
                FaultKind::Timer,
                "the runtime's events or graphs are broken, since they make the copy look as fast; try a newer driver",
            ),
            false => (
                FaultKind::Wrong,
                "its kernels end without doing their work, since the timer is right about the copy",
            ),
        };
        let finding = format!(
            "a plan timed as {time_us:.3} us, but copying half of its bytes takes {least_us:.1} us"
        );
        Err(Fault::new(kind, format!("{finding}: {cause}")))
    }

    /// In GB/s, if the problem is large enough to tell.
    pub fn copy_speed(&mut self) -> Result<Option<f64>> {
        let copy = Floor::new(self.stream.device(), &self.problem)?;
        let speed = |time_us| copy.bytes() as f64 / (1e3 * time_us);
        (copy.bytes() >= LARGE_COPY_BYTES).then(|| self.timer_us(&copy).map(speed)).transpose()
    }

    fn clock_us(&self, copy: &Floor) -> Result<f64> {
        let start = Instant::now();
        // SAFETY: the buffers were made for the copy's problem.
        (0..COPIES).try_for_each(|_| unsafe { copy.enqueue(&self.pointers(), &self.stream) })?;
        self.stream.synchronize()?;
        Ok(1e6 * start.elapsed().as_secs_f64() / f64::from(COPIES))
    }

    pub(super) fn timer_us(&mut self, copy: &Floor) -> Result<f64> {
        // SAFETY: the buffers were made for the copy's problem.
        self.median_us(|pointers, stream| unsafe { copy.enqueue(pointers, stream) })
    }

    pub(super) fn median_us(
        &mut self,
        enqueue: impl Fn(&Pointers, &Stream) -> Result<()>,
    ) -> Result<f64> {
        let mut probe = self.runnable(None, enqueue)?;
        let rough_us = probe.rough_us;
        self.batch(&mut probe, rough_us, PROBE_SAMPLES.0)?;
        Ok(median(&self.sample(&[&probe], PROBE_SAMPLES.1)?[0]))
    }
}
