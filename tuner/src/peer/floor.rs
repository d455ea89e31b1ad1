//! The least time that any transform could take: one copy that reads as many bytes as the input
//! and the operands have, and writes as many as the output.

use crate::probes::{self, THREADS, UNIT_BYTES};
use fftune::internal::devices::LoadedKernel;
use fftune::internal::expressions::dimensions_of;
use fftune::{
    BackendKind, Buffer, Device, Error, Layout, Placement, Pointers, Problem, Result, Stream,
};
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
    /// Stands for all of the operands, so that one launch reads them.
    operands: Option<Buffer<u8>>,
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
        Ok(Self { kernel, sizes, operands: None })
    }

    /// Also reads as many bytes as the problem's operands have, once each.
    pub fn with_operands(self, device: &Device, problem: &Problem) -> Result<Self> {
        let arrays = problem.operands().iter().map(|it| &it.1).filter(|it| !it.is_number());
        let bytes = arrays.map(|array| {
            let held = dimensions_of(array).iter().fold(1, |all, it| it.0.saturating_mul(all));
            array.bytes(problem.precision()) / array.elements() * held.min(array.elements())
        });
        let bytes = bytes.sum::<u64>() as usize;
        Ok(Self { operands: (bytes > 0).then(|| device.zeros(bytes)).transpose()?, ..self })
    }

    fn operand_units(&self) -> u64 {
        self.operands.as_ref().map_or(0, |buffer| buffer.bytes() / UNIT_BYTES)
    }

    /// Read and written together.
    pub fn bytes(&self) -> u64 {
        (self.sizes[0][1] + self.sizes[1][1] + self.operand_units()) * UNIT_BYTES
    }

    /// The start of this copy, with up to half of `bytes` on each side.
    pub fn at_most(&self, bytes: u64) -> Self {
        let sizes = self.sizes.map(|side| side.map(|units| units.min(bytes / 2 / UNIT_BYTES)));
        Self { kernel: self.kernel.clone(), sizes, operands: None }
    }

    /// Enqueues one copy, which in place changes nothing. It can be captured in a graph.
    ///
    /// # Safety
    /// The pointers must be the starts of buffers of the problem's sizes, aligned to 16 bytes,
    /// which nothing else uses.
    pub unsafe fn enqueue(&self, pointers: &Pointers, stream: &Stream) -> Result<()> {
        let ([input, output], more) = (self.sizes, self.operand_units());
        let (from, to) = ((pointers.input, input), (pointers.output, output));
        // SAFETY: the sizes lie within the buffers.
        let copy = |from, to| unsafe { self.copy(from, to, stream) };
        match self.operands.as_ref().map(Buffer::pointer) {
            None => copy(from, to),
            // They take the place of a second plane.
            Some(operands) if input[0] == input[1] => {
                copy(([pointers.input[0], operands], [input[0], input[0] + more]), to)
            }
            Some(operands) => {
                copy(from, to)?;
                copy(([operands; 2], [more; 2]), (pointers.output, [0; 2]))
            }
        }
    }

    /// Each side has its planes, and its sizes, which must lie within them.
    unsafe fn copy(
        &self,
        (from, input): ([u64; 2], [u64; 2]),
        (to, output): ([u64; 2], [u64; 2]),
        stream: &Stream,
    ) -> Result<()> {
        let units = input[1].max(output[1]);
        if let Some(kernel) = &self.kernel {
            let words = [from, input, to, output];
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
            let (mut unit, end) = (chunk * CHUNK_UNITS, units.min((chunk + 1) * CHUNK_UNITS));
            while unit < end {
                let sides = [locate(from, input, unit), locate(to, output, unit)];
                let sides = sides.map(|side| Some(side).filter(|(_, left)| *left > 0));
                let count = sides.iter().flatten().fold(end - unit, |count, it| count.min(it.1));
                let [from, to] = sides.map(|side| Some(side?.0 as *mut u8));
                // SAFETY: the sizes lie within the buffers, and the chunks do not overlap.
                unsafe { move_units(from, to, (count * UNIT_BYTES) as usize) };
                unit += count;
            }
        });
        Ok(())
    }
}

/// Past the end of one side, the other is only read, or only written.
unsafe fn move_units(from: Option<*mut u8>, to: Option<*mut u8>, bytes: usize) {
    // One byte of a cache line moves all of it.
    let lines = (0..bytes).step_by(64);
    // SAFETY: the caller vouches for both ranges.
    unsafe {
        match (from, to) {
            (Some(from), Some(to)) if from != to => to.copy_from(from, bytes),
            // A copy onto itself would be skipped.
            (Some(_), Some(both)) => {
                lines.for_each(|at| both.add(at).write_volatile(both.add(at).read_volatile()))
            }
            (Some(from), None) => lines.for_each(|at| _ = from.add(at).read_volatile()),
            (None, Some(to)) => to.write_bytes(0, bytes),
            (None, None) => {}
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

    #[test]
    fn broadcast_input_sums_and_operands_count_once() {
        let device = Device::cpu().unwrap();
        let text = "c2c:f32:64:load=x*w*s:operand.w=u8[8x64]@2x128:operand.s=real:sum=0";
        let problem = text.parse().unwrap();
        let floor = Floor::new(&device, &problem).unwrap().with_operands(&device, &problem);
        assert_eq!(floor.unwrap().bytes(), 64 * 8 + 8 * 64 + 64 * 8);
    }
}
