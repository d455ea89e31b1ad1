//! Transforms a cudarc application's own buffers, on its own stream. It needs an NVIDIA GPU.

use cudarc::driver::{CudaContext, DevicePtr, DevicePtrMut};
use fftune::{BackendKind, Device, Planner, Pointers, Problem, Stream};
use std::error::Error;

const LENGTH: usize = 32768;

fn main() -> Result<(), Box<dyn Error>> {
    // SAFETY: it only looks for the driver. Without one, every other call of cudarc's panics.
    if !unsafe { cudarc::driver::sys::is_culib_present() } {
        return Err("there is no CUDA driver".into());
    }
    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;

    context.bind_to_thread()?;
    // SAFETY: the context and the stream are dropped after everything that is made from them.
    let (device, fft_stream) = unsafe {
        let device = Device::current(BackendKind::Cuda)?;
        let fft_stream = Stream::from_raw(&device, stream.cu_stream().cast());
        (device, fft_stream)
    };
    let problem = Problem::r2c([LENGTH as u64]).build()?;
    let plan = Planner::new(&device).plan(&problem)?;

    // An impulse at time 1 has the spectrum exp(-2 pi i k / LENGTH).
    let mut impulse = vec![0.0f32; LENGTH];
    impulse[1] = 1.0;
    let input = stream.clone_htod(&impulse)?;
    let mut output = stream.alloc_zeros::<f32>(2 * problem.output_elements(0) as usize)?;
    let mut work = stream.alloc_zeros::<u8>(plan.work_bytes().max(1) as usize)?;
    {
        // When these guards are dropped, cudarc notes that the stream uses the buffers.
        let (input, _reading) = input.device_ptr(&stream);
        let (output, _writing) = output.device_ptr_mut(&stream);
        let (work, _working) = work.device_ptr_mut(&stream);
        // SAFETY: the buffers have the sizes that the problem and the plan ask for.
        unsafe { plan.execute_raw(&Pointers::new(input, output, work), &fft_stream) }?;
    }
    let spectrum = stream.clone_dtoh(&output)?;
    stream.synchronize()?;

    let is_right = |(bin, value): (usize, &[f32])| {
        let (sine, cosine) = (std::f32::consts::TAU * bin as f32 / LENGTH as f32).sin_cos();
        (value[0] - cosine).hypot(value[1] + sine) < 1e-5
    };
    if !spectrum.chunks(2).enumerate().all(is_right) {
        return Err("wrong result".into());
    }
    println!("{problem} is right on cudarc's buffers and stream");
    Ok(())
}
