//! Runs a plan again and again, to see whether it always gives the same bits.

use super::Workbench;
use crate::probes::{self, THREADS};
use crate::worker::{Fault, FaultKind, OrFault};
use fftune::internal::devices::LoadedKernel;
use fftune::internal::methods::{DeviceInternals, PlanInternals, StreamInternals};
use fftune::internal::recipes::Home;
use fftune::{Buffer, Plan, Result};

/// A NaN in every storage. Otherwise a pass that reads too soon would find the last execution's data,
/// which is right.
const JUNK: u8 = 0xff;
const WORD_BYTES: u64 = 4;
/// Executions between two looks at the count of differences, each of which waits for the device.
const EXECUTIONS_A_LOOK: usize = 50;

impl Workbench {
    /// The results are compared on the device, which takes about as long as making them. The plan
    /// must be of this problem, with its work buffer reserved.
    pub fn check_repeats(&mut self, plan: &Plan, executions: usize) -> OrFault<()> {
        let device = self.stream.device();
        let kernel = LoadedKernel::of_kernel(device, &probes::differences())?;
        let (results, count) = (self.buffers(Home::Output), device.zeros::<u32>(1)?);
        self.execute_afresh(plan)?;
        let copy = |result: &Buffer<u8>| {
            let first = device.uninitialized::<u8>(result.len())?;
            // SAFETY: they are two buffers of one size.
            unsafe { self.stream.copy(first.pointer(), result.pointer(), result.bytes())? };
            Ok(first)
        };
        let firsts = results.iter().map(copy).collect::<Result<Vec<_>>>()?;
        let most_words = device.description().grid_blocks * u64::from(THREADS);
        for execution in 2..=executions {
            self.execute_afresh(plan)?;
            for (first, result) in firsts.iter().zip(results) {
                let all_words = result.bytes() / WORD_BYTES;
                for start in (0..all_words).step_by(most_words as usize) {
                    let words = most_words.min(all_words - start);
                    let [first, result] =
                        [first, result].map(|it| it.pointer() + start * WORD_BYTES);
                    let arguments = [first, result, words, count.pointer()];
                    // SAFETY: the words lie within both buffers.
                    unsafe {
                        kernel.launch(words.div_ceil(THREADS.into()), &arguments, &self.stream)?
                    };
                }
            }
            if execution.is_multiple_of(EXECUTIONS_A_LOOK) || execution == executions {
                self.stream.synchronize()?;
                if count.to_vec()? != [0] {
                    let cause =
                        format!("one of {execution} executions gave other bits than the first");
                    return Err(Fault::new(FaultKind::Wrong, cause));
                }
            }
        }
        Ok(())
    }

    fn execute_afresh(&self, plan: &Plan) -> Result<()> {
        for buffer in self.output.iter().chain([&self.work]) {
            // SAFETY: the buffer is ours.
            unsafe { self.stream.fill(buffer.pointer(), JUNK, buffer.bytes())? };
        }
        self.randomise(Home::Input)?;
        // SAFETY: the buffers were made for the plan's problem.
        unsafe { plan.enqueue_part(None, &self.pointers(), self.operands(), &self.stream) }
    }
}
