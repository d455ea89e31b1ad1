//! What stands behind a `rocfft_execution_info`.

use super::{CALLBACKS, INFO, take_over};
use crate::boundary::{Outcome, unsupported};
use crate::vendor::{Library, Object, ROCFFT};
use fftune::Stream;
use fftune::internal::devices::WorkAreas;

#[derive(Default)]
pub struct Info {
    /// The address and the size.
    pub work: Option<(u64, u64)>,
    pub stream: usize,
    /// Whether the caller has asked for a load and a store callback.
    callbacks: [bool; 2],
    /// Of those, which rocFFT was not given.
    refused: [bool; 2],
    /// rocFFT's own. It gets callbacks at once, and the rest before each execution.
    counterpart: Option<Object>,
    /// For rocFFT, when the caller's work buffer is too small.
    own_work: Option<WorkAreas>,
}

impl Info {
    pub fn has_callback(&self) -> bool {
        self.callbacks.contains(&true)
    }

    pub fn has_refused_callback(&self) -> bool {
        self.refused.contains(&true)
    }

    /// Makes a setting about callbacks, which only rocFFT has. Clearing one needs no rocFFT.
    pub fn forward(&mut self, is_wanted: bool, set: impl FnOnce(&Object) -> Outcome) -> Outcome {
        match &self.counterpart {
            Some(counterpart) => set(counterpart),
            None if is_wanted => set(self.counterpart(take_over(unsupported(CALLBACKS))?)?),
            None => Ok(()),
        }
    }

    /// Side 0 loads, and side 1 stores.
    pub fn set_callback(
        &mut self,
        side: usize,
        is_wanted: bool,
        set: impl FnOnce(&Object) -> Outcome,
    ) -> Outcome {
        let outcome = self.forward(is_wanted, set);
        (self.callbacks[side], self.refused[side]) = (is_wanted, is_wanted && outcome.is_err());
        outcome
    }

    fn counterpart(&mut self, library: &'static Library) -> Outcome<&Object> {
        let counterpart =
            self.counterpart.take().map_or_else(|| Object::plain(library, INFO), Ok)?;
        Ok(self.counterpart.insert(counterpart))
    }

    /// Calls `execute` with the handle of rocFFT's own info, ready for an execution of rocFFT's `plan`.
    /// `is_sized_by_us` says that the caller was told our work size, and not that plan's.
    pub fn lend_to(
        &mut self,
        plan: &Object,
        is_sized_by_us: bool,
        execute: impl FnOnce(usize) -> Outcome,
    ) -> Outcome {
        let (library, stream) = (plan.library, self.stream);
        let counterpart = self.counterpart(library)?.handle;
        // SAFETY: these are the signatures of rocFFT's header, and the caller vouches for the stream.
        let execute_with = |work: Option<(u64, u64)>| unsafe {
            library.call("rocfft_execution_info_set_stream", (counterpart, stream))?;
            if let Some((address, bytes)) = work {
                library
                    .call("rocfft_execution_info_set_work_buffer", (counterpart, address, bytes))?;
            }
            execute(counterpart)
        };
        let mut needed = 0u64;
        // rocFFT cannot be made to forget a buffer, so one of ours has to be kept large enough.
        if is_sized_by_us || self.own_work.is_some() {
            // SAFETY: this is the signature of rocFFT's header.
            unsafe {
                library.call("rocfft_plan_get_work_buffer_size", (plan.handle, &raw mut needed))?
            };
        }
        if needed <= self.work.map_or(0, |(_, bytes)| bytes) {
            return execute_with(self.work);
        }
        let device = &ROCFFT.context()?.device;
        // SAFETY: the caller vouches for the stream.
        let stream = unsafe { Stream::from_raw(device, stream as _) };
        WorkAreas::of_at_least(&mut self.own_work, device, needed, 1)
            .lend(&stream, |address| execute_with(Some((address, needed))))?
    }
}
