//! What a GPU's memory, cache and arithmetic units really achieve.

use super::Workbench;
use crate::peer::Floor;
use crate::probes::{self, MULTIPLY_ADDS, THREADS};
use crate::worker::OrFault;
use fftune::internal::devices::{DeviceDescription, LoadedKernel};
use fftune::internal::methods::DeviceInternals;
use fftune::internal::model::Rates;
use fftune::{Precision, Problem, Result};

/// Each side of the large copy has so many times the cache's bytes, within these bounds.
const CACHES: u64 = 4;
const SIDE_BYTES: (u64, u64) = (1 << 20, 1 << 30);
/// Enough that the last wave of blocks hardly counts.
const BLOCKS_A_UNIT: u64 = 64;

/// One whose buffers suit [`Workbench::rates`].
pub fn problem_for_rates(device: &DeviceDescription) -> Result<Problem> {
    let bytes = (CACHES * device.cache_bytes).max(result_bytes(device));
    let points = bytes.clamp(SIDE_BYTES.0, SIDE_BYTES.1) / Precision::F32.complex_bytes();
    Problem::c2c([1024]).batch(points.div_ceil(1024)).build()
}

fn result_bytes(device: &DeviceDescription) -> u64 {
    u64::from(device.compute_units) * BLOCKS_A_UNIT * u64::from(THREADS) * size_of::<f64>() as u64
}

impl Workbench {
    pub fn rates(&mut self) -> OrFault<Rates> {
        let device = self.stream.device().clone();
        let large = Floor::new(&device, &self.problem)?;
        let cached = large.at_most(device.description().cache_bytes / 4);
        let large_us = self.timer_us(&large)?;
        self.check_possible(large.bytes(), large_us)?;
        let launch_us = self.timer_us(&large.at_most(0))?;
        // Where the launch is most of the time, the rest is too uncertain to stand alone.
        let rate = |count: u64, time_us: f64| {
            (count as f64 / (1e3 * (time_us - launch_us).max(time_us / 4.0))).ceil()
        };
        let cache = rate(cached.bytes(), self.timer_us(&cached)?);

        let threads = result_bytes(device.description()).min(self.output[0].bytes())
            / size_of::<f64>() as u64;
        let blocks = (threads / u64::from(THREADS)).min(device.description().grid_blocks);
        let [f32, f64] = [Precision::F32, Precision::F64].map(|precision| -> Result<f64> {
            let kernel = LoadedKernel::of_kernel(&device, &probes::arithmetic(precision))?;
            // SAFETY: the input has a real, and the output one for each thread.
            let time_us = self.median_us(|pointers, stream| unsafe {
                kernel.launch(blocks, &[pointers.input[0], pointers.output[0]], stream)
            })?;
            Ok(rate(blocks * u64::from(THREADS) * MULTIPLY_ADDS, time_us))
        });
        Ok(Rates { memory: rate(large.bytes(), large_us), cache, f32: f32?, f64: f64? })
    }
}
