//! Kernels that start while the one before them runs must still see all that it did.

use crate::execution::{noise, plan};
use crate::gpu::gpu;
use fftune::internal::devices::LoadedKernel;
use fftune::internal::methods::{DeviceInternals, PlanInternals, StreamInternals};
use fftune::{Buffer, Device, Placement, Plan, Pointers, Result, Stream};
use fftune_kernels::print::ENTRY_NAME;
use rand::prelude::*;

const POINTS: u64 = 1 << 20;
const BYTES: u64 = 8 * POINTS;
const STEPS: usize = 200;
const REPLAYS: usize = 5;

/// The worst neighbour that a caller can have: it admits the next kernel at once, leaves it room,
/// and dawdles before it negates the data.
const DAWDLER: &str = r#"(const float *from, float *to, unsigned long long count) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  for (long long start = clock64(); clock64() - start < 20000;) {}
  for (unsigned at = blockIdx.x * blockDim.x + threadIdx.x; at < count; at += gridDim.x * blockDim.x)
    to[at] = -from[at];
}"#;

enum Step {
    Plan(Plan),
    Dawdler(LoadedKernel),
    Copy,
}

/// Each keeps the size of the numbers about the same.
fn kinds_of_step(device: &Device) -> Vec<Step> {
    let mut plans = vec![
        ("c2c:f32:1024:batch=1024:scale=0.03125", "_"),
        ("c2c:f32:1024:batch=1024:in:scale=0.03125", "STOCKHAM(stream prefetch)"),
        ("c2c:f32:1024x1024:inverse:scale=0.0009765625", "2D_RC"),
        ("c2c:f32:128x128x64:in:scale=0.0009765625", "_"),
        ("c2c:f32:1048576:in:scale=0.0009765625", "_"),
        // A few blocks, which leave the next kernel the most room, and fill only a part of the output.
        ("c2c:f32:4096:batch=3:scale=0.015625", "_"),
        ("c2c:f32:4096:batch=3:scale=0.015625", "STOCKHAM(admit)"),
        ("c2c:f32:64x64:batch=3:scale=0.015625", "2D_RC[STOCKHAM(usher), STOCKHAM(usher)]"),
        ("conv:f32:256:batch=4096:filters=4096:scale=0.00390625", "_"),
    ];
    if device.description().pipelining_verified {
        plans.push(("c2c:f32:65536:batch=16:scale=0.00390625", "L1D_CR[STOCKHAM(lag=2048), _]"));
    }
    let source = format!("extern \"C\" __global__ void {ENTRY_NAME}{DAWDLER}");
    let dawdler = LoadedKernel::of_text(device, &source, 256, 0).unwrap();
    let plans =
        plans.into_iter().map(|(problem, recipe)| Step::Plan(plan(device, problem, recipe)));
    plans.chain([Step::Dawdler(dawdler), Step::Copy]).collect()
}

/// Each step reads what the one before wrote, and overwrites what that one read.
struct Chain<'a> {
    steps: Vec<&'a Step>,
    arrays: [Buffer<f32>; 2],
    /// Only the dawdler writes them.
    filters: Buffer<f32>,
    work: Buffer<u8>,
    stream: Stream,
}

impl Chain<'_> {
    /// Calls `after` after each launch of ours and each other step.
    fn enqueue(&self, after: impl Fn() -> Result<()>) -> Result<()> {
        let [mut from, mut to] = self.arrays.each_ref().map(Buffer::pointer);
        let (filters, stream) = (self.filters.pointer(), &self.stream);
        let blocks = stream.device().description().compute_units.into();
        for step in &self.steps {
            match step {
                Step::Plan(plan) => {
                    let input = from;
                    if plan.problem().placement() == Placement::OutOfPlace {
                        (from, to) = (to, from);
                    }
                    let pointers = Pointers::new(input, from, self.work.pointer());
                    let filters = plan.problem().filters().map(|_| filters);
                    for launch in 0..plan.schedule().launches.len() {
                        // SAFETY: every problem fits in these buffers.
                        unsafe {
                            plan.enqueue_part(
                                Some(launch),
                                &pointers,
                                filters.map(fftune::RawArgument::Array).as_slice(),
                                stream,
                            )
                        }?;
                        after()?;
                    }
                }
                Step::Dawdler(kernel) => {
                    // In turn it is the data and the filters that the next step must wait for.
                    let target = if from < to { from } else { filters };
                    // SAFETY: both have this many reals.
                    unsafe { kernel.launch(blocks, &[target, target, 2 * POINTS], stream) }?;
                }
                Step::Copy => {
                    // SAFETY: both have this many bytes.
                    unsafe { stream.copy(to, from, BYTES) }?;
                    (from, to) = (to, from);
                }
            }
            after()?;
        }
        Ok(())
    }

    /// The bits of both arrays, when `run` starts from the same noise as ever.
    fn outcome(&mut self, start: &[f32], run: impl Fn(&Self) -> Result<()>) -> Vec<u32> {
        for buffer in self.arrays.iter_mut().chain([&mut self.filters]) {
            buffer.write(0, start).unwrap();
        }
        run(self).and_then(|()| self.stream.synchronize()).unwrap();
        let reals = self.arrays.each_ref().map(|array| array.to_vec().unwrap()).concat();
        assert!(reals.iter().all(|real| real.is_finite()) && reals[0] != 0.0);
        reals.into_iter().map(f32::to_bits).collect()
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_chains_of_dependent_kernels_give_the_bits_of_one_at_a_time() {
    let (_turn, device) = gpu();
    let (kinds, mut random) = (kinds_of_step(&device), StdRng::seed_from_u64(1));
    let array = || device.zeros(2 * POINTS as usize).unwrap();
    let mut chain = Chain {
        steps: (0..STEPS).map(|_| kinds.choose(&mut random).unwrap()).collect(),
        arrays: [array(), array()],
        filters: array(),
        work: device.zeros(3 * BYTES as usize).unwrap(),
        stream: Stream::new(&device).unwrap(),
    };
    let start = noise(2 * POINTS, 1);
    let wanted = chain.outcome(&start, |chain| chain.enqueue(|| chain.stream.synchronize()));
    let graph = chain.stream.capture(|| chain.enqueue(|| Ok(()))).unwrap().unwrap();
    for replay in 0..REPLAYS {
        let in_a_stream = chain.outcome(&start, |chain| chain.enqueue(|| Ok(())));
        assert!(in_a_stream == wanted, "in a stream, run {replay}");
        // SAFETY: what was captured is still here, and idle.
        let in_a_graph = chain.outcome(&start, |chain| unsafe { graph.launch(&chain.stream) });
        assert!(in_a_graph == wanted, "in a graph, run {replay}");
    }
}
