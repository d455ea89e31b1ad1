//! The work memory of a handle's executions.
//!
//! cuFFT needs none for many problems that need some here. So programs, CuPy among them, run one
//! plan on several streams and in several graphs, and drop it while it runs, and are right to.

use super::Dialect;
use crate::boundary::invalid;
use fftune::internal::devices::{Turn, WorkAreas};
use fftune::internal::methods::{PlanInternals, StreamInternals};
use fftune::{Device, DevicePointer, Plan, Result, Stream};

/// A pipeline's counters are small, so this many streams each get their own.
const STREAMS_WITH_COUNTERS: usize = 32;
/// Callers with a pool of memory set another area for each execution.
const MOST_CALLERS_AREAS: usize = 16;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Provider {
    #[default]
    Nobody,
    Library,
    Caller(DevicePointer),
}

#[derive(Default)]
pub struct Work {
    /// Who provides the work size that the handle reports.
    provider: Provider,
    data: Option<WorkAreas>,
    counters: Option<WorkAreas>,
    /// The one that was used longest ago comes first.
    callers: Vec<(DevicePointer, Turn)>,
}

impl Work {
    pub fn provider(&self) -> Provider {
        self.provider
    }

    /// Frees what the library had allocated for data, and allocates this much.
    pub fn allocate(&mut self, device: &Device, bytes: u64) -> Result<()> {
        (self.provider, self.data) = (Provider::Library, None);
        if bytes == 0 {
            Ok(())
        } else {
            WorkAreas::of_at_least(&mut self.data, device, bytes, 1).prepare()
        }
    }

    /// Frees what the library had allocated in its place.
    pub fn use_callers(&mut self, pointer: DevicePointer) {
        if self.provider == Provider::Library {
            self.data = None;
        }
        self.provider = if pointer == 0 { Provider::Nobody } else { Provider::Caller(pointer) };
    }

    /// Calls `enqueue` with work memory for `plan`, of a handle that reports `reported_bytes`.
    pub fn lend(
        &mut self,
        (plan, reported_bytes): (&Plan, u64),
        dialect: Dialect,
        stream: &Stream,
        enqueue: impl FnOnce(DevicePointer) -> Result<()>,
    ) -> Result<()> {
        let (device, bytes) = (plan.device(), plan.work_bytes());
        let areas = match self.provider {
            _ if bytes == 0 => return enqueue(0),
            _ if !plan.schedule().keeps_data_in_work() => {
                WorkAreas::of_at_least(&mut self.counters, device, bytes, STREAMS_WITH_COUNTERS)
            }
            _ if bytes > reported_bytes => WorkAreas::of_at_least(&mut self.data, device, bytes, 1),
            Provider::Caller(area) => return self.in_callers(area, stream, enqueue),
            Provider::Nobody if dialect == Dialect::Nvidia => {
                return Err(invalid("work area", "none was set, and none is allocated"));
            }
            // hipFFT leaves it to rocFFT, which allocates what it was not given.
            Provider::Library | Provider::Nobody => {
                self.provider = Provider::Library;
                WorkAreas::of_at_least(&mut self.data, device, reported_bytes, 1)
            }
        };
        areas.lend(stream, enqueue)?
    }

    fn in_callers(
        &mut self,
        area: DevicePointer,
        stream: &Stream,
        enqueue: impl FnOnce(DevicePointer) -> Result<()>,
    ) -> Result<()> {
        if stream.is_capturing()? {
            return enqueue(area);
        }
        // Taking over the oldest turn puts this execution behind it, so nothing is lost track of.
        let oldest = (self.callers.len() == MOST_CALLERS_AREAS).then_some(0);
        let turn = match self.callers.iter().position(|(it, _)| *it == area).or(oldest) {
            Some(at) => self.callers.remove(at).1,
            None => Turn::new(stream.device())?,
        };
        self.callers.push_mut((area, turn)).1.take(stream, || enqueue(area))?
    }
}

impl Drop for Work {
    /// The caller may give its areas to someone else as soon as the handle is destroyed.
    fn drop(&mut self) {
        // This fails only where the device has failed, and runs nothing more.
        self.callers.iter().for_each(|(_, turn)| _ = turn.wait());
    }
}
