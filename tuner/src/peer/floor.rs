//! The least time that any transform could take: one copy that reads as many bytes as the input
//! has, and writes as many as the output.

use crate::probes::{self, THREADS, UNIT_BYTES};
use fftune::internal::devices::LoadedKernel;
use fftune::{BackendKind, Device, Error, Layout, Placement, Pointers, Problem, Result, Stream};
use rayon::prelude::*;
use std::sync::Arc;

/// What the host moves at a time.
const CHUNK_UNITS: u64 = 1 << 14;

/// Copies from the start of the problem's buffers, gaps or not.
pub struct Floor {
    /// `None` on the host.
    kernel: Option<Arc<LoadedKernel>>,
    /// For the input and for the output: the units in its first plane, and in all.
    sizes: [[u64; 2]; 2],
}

impl Floor {
    pub fn new(device: &Device, problem: &Problem) -> Result<Self> {
        let kernel = match device.backend() {
            BackendKind::Cpu => None,
            BackendKind::Interpreter => {
                return Err(Error::Unsupported("timing the interpreter".into()));
            }
            _ => Some(LoadedKernel::of_kernel(device, &probes::copy())?.into()),
        };
        let size =
            |layout: &Layout, lengths: Vec<u64>, buffer_bytes: fn(&Problem, usize) -> u64| {
                let (elements, planes) =
                    (lengths.iter().product::<u64>(), layout.array_type().planes());
                let item_bytes = elements * layout.element_bytes(problem.precision());
                // Input that overlaps itself has fewer bytes than its elements add up to.
                let buffers = (0..planes).map(|plane| buffer_bytes(problem, plane));
                let units =
                    buffers.fold(item_bytes.saturating_mul(problem.batch()), u64::min) / UNIT_BYTES;
                [units, units * planes as u64]
            };
        let input = size(problem.input(), problem.input_lengths(), Problem::input_bytes);
        let output = size(problem.output(), problem.output_lengths(), Problem::output_bytes);
        let sizes = match problem.placement() {
            Placement::InPlace => [input.max(output); 2],
            Placement::OutOfPlace => [input, output],
        };
        Ok(Self { kernel, sizes })
    }

    /// Read and written together.
    pub fn bytes(&self) -> u64 {
        (self.sizes[0][1] + self.sizes[1][1]) * UNIT_BYTES
    }

    /// The start of this copy, with up to half of `bytes` on each side.
    pub fn at_most(&self, bytes: u64) -> Self {
        let sizes = self.sizes.map(|side| side.map(|units| units.min(bytes / 2 / UNIT_BYTES)));
        Self { kernel: self.kernel.clone(), sizes }
    }

    /// Enqueues one copy, which in place changes nothing. It can be captured in a graph.
    ///
    /// # Safety
    /// The pointers must be the starts of buffers of the problem's sizes, aligned to 16 bytes,
    /// which nothing else uses.
    pub unsafe fn enqueue(&self, pointers: &Pointers, stream: &Stream) -> Result<()> {
        let [input, output] = self.sizes;
        let units = input[1].max(output[1]);
        if let Some(kernel) = &self.kernel {
            let words = [pointers.input, input, pointers.output, output];
            // SAFETY: the sizes lie within the buffers.
            return unsafe {
                kernel.launch(units.div_ceil(THREADS.into()).max(1), words.as_flattened(), stream)
            };
        }
        // The address of a unit, and how many follow it in its plane.
        let locate = |planes: [u64; 2], [first, all]: [u64; 2], unit: u64| match unit < first {
            true => (planes[0] + unit * UNIT_BYTES, first - unit),
            false => (planes[1] + (unit - first) * UNIT_BYTES, all.saturating_sub(unit)),
        };
        (0..units.div_ceil(CHUNK_UNITS)).into_par_iter().for_each(|chunk| {
            let (mut unit, end) = (chunk * CHUNK_UNITS, (chunk + 1) * CHUNK_UNITS);
            loop {
                let (from, readable) = locate(pointers.input, input, unit);
                let (to, writable) = locate(pointers.output, output, unit);
                let count = readable.min(writable).min(end - unit);
                if count == 0 {
                    break;
                }
                // SAFETY: the sizes lie within the buffers, and the chunks do not overlap.
                unsafe {
                    move_units(from as *const u8, to as *mut u8, (count * UNIT_BYTES) as usize)
                };
                unit += count;
            }
        });
        Ok(())
    }
}

unsafe fn move_units(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the caller vouches for both ranges.
    unsafe {
        if from != to {
            return to.copy_from(from, bytes);
        }
        // A copy onto itself would be skipped. One byte of a cache line moves all of it.
        for byte in (0..bytes).step_by(64) {
            to.add(byte).write_volatile(from.add(byte).read_volatile());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_copies_planes_end_to_end() {
        let device = Device::cpu().unwrap();
        let floor =
            Floor::new(&device, &"c2c:f32:1000:batch=50:itype=CP".parse().unwrap()).unwrap();
        let numbers: Vec<u32> = (0..100_000).collect();
        let planes =
            [&numbers[..50_000], &numbers[50_000..]].map(|plane| device.upload(plane).unwrap());
        let output = device.zeros::<u32>(numbers.len()).unwrap();
        let input = planes.each_ref().map(|plane| plane.pointer());
        let pointers = Pointers { input, output: [output.pointer(), 0], ..Pointers::default() };
        // SAFETY: the buffers fit the problem.
        unsafe { floor.enqueue(&pointers, &Stream::default_of(&device)).unwrap() };
        assert_eq!(output.to_vec().unwrap(), numbers);
    }
}
