//! The back end that runs generated kernels in the interpreter.

use super::{Backend, DevicePointer, Function, Queue, RawStream, RunnerArguments};
use crate::cache::lock;
use crate::description::DeviceDescription;
use crate::error::{Error, Result};
use fftune_kernels::bytecode::Program;
use fftune_kernels::interpreter::{self, Argument, Fault, GlobalMemory, Interleaving};
use fftune_kernels::ir::{Kernel, Parameter};
use fftune_kernels::pass::Precision;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

/// Launches take turns at these, from a lone block to more than a pipeline's lag usually covers.
const RESIDENT_BLOCKS: [usize; 5] = [4, 1, 7, 2, 16];

#[derive(Default)]
struct State {
    memory: Mutex<GlobalMemory>,
    launches: AtomicU64,
}

impl State {
    fn memory(&self) -> MutexGuard<'_, GlobalMemory> {
        lock(&self.memory)
    }
}

/// Stands in for the described device. Its addresses mean nothing to the host.
pub struct Interpreter {
    description: DeviceDescription,
    state: Arc<State>,
}

impl Interpreter {
    pub fn new(description: DeviceDescription) -> Self {
        Self { description, state: Arc::default() }
    }
}

fn device_error(fault: Fault) -> Error {
    Error::Device(format!("the interpreter found a fault: {fault}"))
}

fn grid(blocks: u64) -> Result<u32> {
    u32::try_from(blocks)
        .map_err(|_| Error::Device(format!("{blocks} blocks do not fit in a grid")))
}

impl Backend for Interpreter {
    fn description(&self) -> &DeviceDescription {
        &self.description
    }

    fn allocate(&self, bytes: u64) -> Result<DevicePointer> {
        self.state.memory().allocate(bytes).map_err(|_| Error::OutOfMemory { bytes })
    }

    unsafe fn free(&self, pointer: DevicePointer, _bytes: u64) {
        self.state.memory().free(pointer);
    }

    unsafe fn upload(&self, to: DevicePointer, from: &[u8]) -> Result<()> {
        self.state.memory().write(to, from).map_err(device_error)
    }

    unsafe fn download(&self, to: &mut [u8], from: DevicePointer) -> Result<()> {
        let memory = self.state.memory();
        to.copy_from_slice(memory.read(from, to.len() as u64).map_err(device_error)?);
        Ok(())
    }

    unsafe fn copy(
        &self,
        to: DevicePointer,
        from: DevicePointer,
        bytes: u64,
        _: RawStream,
    ) -> Result<()> {
        let mut memory = self.state.memory();
        let contents = memory.read(from, bytes).map_err(device_error)?.to_vec();
        memory.write(to, &contents).map_err(device_error)
    }

    unsafe fn fill(&self, to: DevicePointer, byte: u8, bytes: u64, _: RawStream) -> Result<()> {
        self.state.memory().bytes_mut(to, bytes).map_err(device_error)?.fill(byte);
        Ok(())
    }

    fn load_kernel(&self, kernel: &Kernel) -> Result<Box<dyn Function>> {
        interpreter::check_supported(kernel).map_err(|fault| Error::Unsupported(fault.message))?;
        Ok(Box::new(Interpreted { kernel: kernel.clone(), state: self.state.clone() }))
    }

    fn run_bytecode(
        &self,
        program: &Program,
        blocks: u64,
        arguments: &RunnerArguments,
    ) -> Result<()> {
        interpreter::run_bytecode(program, arguments, grid(blocks)?, &mut self.state.memory())
            .map_err(device_error)
    }
}

struct Interpreted {
    kernel: Kernel,
    state: Arc<State>,
}

impl Function for Interpreted {
    unsafe fn launch(&self, blocks: u64, words: &[u64], _: Queue) -> Result<()> {
        let arguments: Vec<_> = (self.kernel.parameters.iter().zip(words))
            .map(|(parameter, &word)| match parameter {
                Parameter::OuterCount | Parameter::FirstBlock => Argument::Integer(word),
                Parameter::Scale | Parameter::Sign | Parameter::Number { .. } => {
                    Argument::Real(match self.kernel.precision {
                        Precision::F32 => f32::from_bits(word as u32).into(),
                        Precision::F64 => f64::from_bits(word),
                    })
                }
                Parameter::Data { .. }
                | Parameter::Table(_)
                | Parameter::Operand(_)
                | Parameter::Counters
                | Parameter::Callback { .. } => Argument::Pointer(word),
            })
            .collect();
        let blocks = grid(blocks)?;
        let seed = self.state.launches.fetch_add(1, Ordering::Relaxed);
        let resident_blocks = RESIDENT_BLOCKS[seed as usize % RESIDENT_BLOCKS.len()];
        let interleaving = Interleaving { resident_blocks, seed };
        interpreter::run(&self.kernel, &arguments, blocks, &mut self.state.memory(), interleaving)
            .map_err(device_error)
    }
}
