//! Runs a kernel as bytecode, in a fixed kernel that is compiled once: the *runner*.

use super::kernels::load_module;
use super::{Allocation, Device, Stream, Turn};
use crate::backend::gpu::Module;
use crate::cache::lock;
use crate::code::{CodeStores, KernelSource};
use crate::description::Family;
use crate::driver::LaunchShape;
use crate::error::Result;
use fftune_kernels::bytecode::{self, Program};
use fftune_kernels::ir::Kernel;
use fftune_kernels::pass::Precision;
use fftune_kernels::print::Dialect;
use std::sync::{Arc, Mutex, Weak};

/// What the bytecode kernels of one device share.
#[derive(Default)]
pub(super) struct Runners {
    /// For `f32` and for `f64`.
    modules: [Mutex<Option<Arc<Module>>>; 2],
    largest_scratch: Mutex<Weak<Scratch>>,
}

/// Memory for the values that find no slot in the runner. Launches take turns with it.
struct Scratch {
    memory: Allocation,
    turn: Mutex<Turn>,
}

/// A kernel that is ready to launch, though nothing has compiled it.
pub(crate) struct BytecodeKernel {
    program: Program,
    instructions: Allocation,
    /// The interpreter needs none.
    runner: Option<Arc<Module>>,
    scratch: Option<Arc<Scratch>>,
    /// In one launch.
    pub most_blocks: u64,
}

impl BytecodeKernel {
    /// `stores` may have the runner's code. Fails for a kernel with callbacks.
    pub fn load(device: &Device, kernel: &Kernel, stores: &CodeStores) -> Result<Self> {
        let runner = device.gpu().map(|_| runner(device, kernel.precision, stores)).transpose()?;
        Self::with_runner(device, kernel, runner)
    }

    fn with_runner(device: &Device, kernel: &Kernel, runner: Option<Arc<Module>>) -> Result<Self> {
        let program = Program::encode(kernel)?;
        let mut instructions = Allocation::new(device, program.bytes().len() as u64)?;
        instructions.initialize(program.bytes())?;
        let mut most_blocks = device.description().grid_blocks;
        let mut scratch = None;
        if program.scratch_bytes_per_block > 0 {
            most_blocks = most_blocks.min(device.compute_units().max(kernel.cluster_blocks).into());
            scratch = Some(scratch_of(device, most_blocks * program.scratch_bytes_per_block)?);
        }
        Ok(Self { program, instructions, runner, scratch, most_blocks })
    }

    /// Of the device's memory. The host holds as much again.
    pub fn bytes(&self) -> u64 {
        self.instructions.bytes
    }

    /// # Safety
    /// As for [`crate::backend::Function::launch`], with at most `most_blocks` blocks.
    pub unsafe fn launch(&self, blocks: u64, words: &[u64], stream: &Stream) -> Result<()> {
        let scratch = self.scratch.as_ref().map_or(0, |scratch| scratch.memory.pointer);
        let arguments = bytecode::arguments(self.instructions.pointer, scratch, words);
        let Some(runner) = &self.runner else {
            return stream.device().raw().run_bytecode(&self.program, blocks, &arguments);
        };
        // SAFETY: the runner does what the kernel would, for which the caller vouches.
        let launch = || unsafe {
            runner.launch_as(blocks, self.shape(), &mut [arguments.as_ptr()], stream.handle())
        };
        let Some(scratch) = &self.scratch else { return launch() };
        lock(&scratch.turn).take(stream, launch)?
    }

    /// As [`crate::backend::Function::fits`].
    pub fn fits(&self, stream: &Stream) -> bool {
        self.runner.as_ref().is_none_or(|runner| runner.fits_as(self.shape(), stream.handle()))
    }

    fn shape(&self) -> LaunchShape {
        let Program { threads, shared_bytes, cluster_blocks, .. } = self.program;
        LaunchShape { cluster_blocks, ..LaunchShape::plain(threads, shared_bytes) }
    }

    /// Whether its launches are ordered with other streams', which a graph's cannot be.
    pub fn takes_turns(&self) -> bool {
        self.scratch.is_some()
    }
}

fn runner(device: &Device, precision: Precision, stores: &CodeStores) -> Result<Arc<Module>> {
    let mut loaded = lock(&device.0.runners.modules[usize::from(precision == Precision::F64)]);
    if let Some(runner) = &*loaded {
        return Ok(runner.clone());
    }
    let description = device.description();
    let cluster_blocks = description.cluster_blocks;
    let source = match description.family {
        Family::Cuda => {
            KernelSource::of_ptx(bytecode::runner_ptx(precision, cluster_blocks > 1), description)
        }
        _ => KernelSource::of_text(bytecode::runner_source(precision, Dialect::Hip), description),
    };
    let largest_block =
        LaunchShape::plain(description.block_threads, description.block_shared_bytes);
    let largest_block = LaunchShape { cluster_blocks, ..largest_block };
    let (runner, code) = load_module(device, &source?, largest_block, stores)?;
    let runner = Arc::new(runner);
    device.prepare_to_pause(&code.bytes)?;

    // At a first launch the driver may enlarge its threads' memory, and waits for the whole device
    // to do so. An execution must not wait, so that happens here, with a kernel that does nothing.
    let (parameters, types, body) = Default::default();
    let idle = Kernel {
        precision,
        parameters,
        types,
        body,
        threads: 1,
        resident_blocks: 0,
        cluster_blocks: 1,
        shared_bytes: 0,
    };
    let idle = BytecodeKernel::with_runner(device, &idle, Some(runner.clone()))?;
    // SAFETY: it has no parameters, and touches no memory.
    device.run_and_wait(|stream| unsafe { idle.launch(1, &[], stream) })?;
    Ok(loaded.insert(runner).clone())
}

fn scratch_of(device: &Device, bytes: u64) -> Result<Arc<Scratch>> {
    let mut largest = lock(&device.0.runners.largest_scratch);
    if let Some(scratch) = largest.upgrade().filter(|scratch| scratch.memory.bytes >= bytes) {
        return Ok(scratch);
    }
    let (memory, turn) = (Allocation::new(device, bytes)?, Mutex::new(Turn::new(device)?));
    let scratch = Arc::new(Scratch { memory, turn });
    *largest = Arc::downgrade(&scratch);
    Ok(scratch)
}
