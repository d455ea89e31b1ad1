//! What stands behind a `rocfft_plan`.

use super::description::{Description, Transform};
use super::info::Info;
use super::vendors_plan::VendorsPlan;
use super::{CALLBACKS, take_over};
use crate::boundary::{Outcome, announce, array, invalid, lock, required, unsupported};
use crate::calls::Counter;
use crate::planners::callers_stream;
use crate::vendor::ROCFFT;
use fftune::internal::devices::WorkAreas;
use fftune::internal::methods::StreamInternals;
use fftune::{Layout, Placement, Plan, Pointers, Result};
use std::sync::{Mutex, OnceLock};

pub enum Planned {
    Ours(Box<Ours>),
    Vendors(VendorsPlan),
}

pub struct Ours {
    pub plan: Plan,
    counter: Counter,
    /// Callbacks come only with an execution. rocFFT's plan for those is then made from this.
    request: (Transform, Description),
    counterpart: OnceLock<VendorsPlan>,
    /// For graphs that capture an execution which has no work buffer.
    graphs_work: Mutex<WorkAreas>,
}

/// The caller's arrays of pointers to the input's and the output's planes.
pub type Buffers = [*const usize; 2];

impl Planned {
    pub fn new(transform: Transform, description: Description) -> Outcome<Self> {
        if let Some(counterpart) = &description.counterpart {
            return VendorsPlan::new(&transform, &description, counterpart).map(Self::Vendors);
        }
        match description.problem(&transform).and_then(|problem| ROCFFT.context()?.plan(&problem)) {
            Ok(plan) => {
                announce(&plan);
                let (counter, request) = (Counter::start(&plan), (transform, description));
                let graphs_work = Mutex::new(WorkAreas::new(plan.device(), plan.work_bytes(), 1));
                let counterpart = OnceLock::new();
                Ok(Self::Ours(Box::new(Ours { plan, counter, request, counterpart, graphs_work })))
            }
            Err(failure) if description.is_refused() => Err(failure.into()),
            Err(failure) => VendorsPlan::replaying(take_over(failure)?, &transform, &description)
                .map(Self::Vendors),
        }
    }

    /// # Safety
    /// The buffers, the work buffer and the stream must suit the plan.
    pub unsafe fn execute(&self, buffers: Buffers, info: Option<&Mutex<Info>>) -> Outcome {
        let mut info = info.map(lock);
        if info.as_ref().is_some_and(|info| info.has_refused_callback()) {
            return Err(unsupported(CALLBACKS).into());
        }
        let vendors = match self {
            Self::Vendors(plan) => plan,
            Self::Ours(ours) if info.as_ref().is_some_and(|info| info.has_callback()) => {
                ours.counterpart()?
            }
            Self::Ours(ours) => {
                let (work, stream) = info.map_or((None, 0), |info| (info.work, info.stream));
                // SAFETY: the caller vouches for the memory and the stream.
                unsafe { ours.execute(buffers, work, stream)? };
                ours.counter.add_call();
                return Ok(());
            }
        };
        let is_sized_by_us = matches!(self, Self::Ours(_));
        // SAFETY: the caller vouches for the buffers.
        let execute = |counterpart| unsafe { vendors.execute(buffers, counterpart) };
        match &mut info {
            Some(info) => info.lend_to(&vendors.object, is_sized_by_us, execute),
            None => execute(0),
        }
    }
}

impl Ours {
    fn counterpart(&self) -> Outcome<&VendorsPlan> {
        if let Some(counterpart) = self.counterpart.get() {
            return Ok(counterpart);
        }
        let (transform, description) = &self.request;
        let library = take_over(unsupported(CALLBACKS))?;
        let counterpart = VendorsPlan::replaying(library, transform, description)?;
        Ok(self.counterpart.get_or_init(|| counterpart))
    }

    /// # Safety
    /// As for [`Planned::execute`].
    unsafe fn execute(
        &self,
        [input, output]: Buffers,
        work: Option<(u64, u64)>,
        stream: usize,
    ) -> Result<()> {
        let plan = &self.plan;
        let planes = |name, pointers, layout: &Layout| -> Result<[u64; 2]> {
            // SAFETY: the caller gives a pointer for each plane.
            let given: &[usize] =
                required(name, unsafe { array(pointers, layout.array_type().planes()) })?;
            Ok([0, 1].map(|plane| given.get(plane).map_or(0, |pointer| *pointer as u64)))
        };
        let input = planes("input", input, plan.problem().input())?;
        let output = match plan.problem().placement() {
            Placement::InPlace => input,
            Placement::OutOfPlace => planes("output", output, plan.problem().output())?,
        };
        // SAFETY: the caller vouches for the stream.
        let stream = unsafe { callers_stream(plan, stream) };
        // SAFETY: the caller vouches for the buffers, and each branch below gives enough work memory.
        let run = |work| unsafe {
            plan.execute_raw(&Pointers { input, output, work, ..Pointers::default() }, &stream)
        };
        match (work, plan.work_bytes()) {
            (_, 0) => run(0),
            (Some((work, bytes)), needed) if bytes >= needed => run(work),
            (Some((_, bytes)), needed) => {
                Err(invalid("work", format!("it has {bytes} bytes, and needs {needed}")))
            }
            (None, _) if stream.is_capturing()? => lock(&self.graphs_work).lend(&stream, run)?,
            (None, _) => {
                let work = plan.work_buffer()?;
                run(work.pointer()).and(stream.synchronize())
            }
        }
    }
}
