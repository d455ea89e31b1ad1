//! What runs a schedule: a GPU through CUDA or HIP, the host, or the interpreter.

pub mod cpu;
pub mod gpu;
pub mod host_threads;
pub mod interpreter;

pub use crate::driver::{DevicePointer, RawStream};

use crate::description::DeviceDescription;
use crate::error::{Error, Result};
use fftune_kernels::bytecode::{ARGUMENT_WORDS, Program};
use fftune_kernels::ir::Kernel;
use fftune_kernels::pass::MAX_OPERANDS;
use fftune_kernels::spec::TunedPass;

/// The most parameters of a kernel. Their values are gathered on the stack.
pub const MAX_ARGUMENTS: usize = 64;

/// The caller's operands, by their slots: an array's address, or the bits of a number's two `f64`s.
pub type OperandWords = [[u64; 2]; MAX_OPERANDS];

/// The one parameter of the kernel that runs bytecode.
pub type RunnerArguments = [u64; ARGUMENT_WORDS];

/// One open device. Host back ends finish each call before they return, and ignore streams.
///
/// The unsafe methods require that each range lies within live memory of this device, and that
/// nothing else writes it meanwhile. Those that take a stream require that its context is current.
/// No method is called with a length of zero.
pub trait Backend: Send + Sync {
    fn description(&self) -> &DeviceDescription;

    /// Memory aligned to at least 16 bytes. Safe code may read it without writing it first.
    fn allocate(&self, bytes: u64) -> Result<DevicePointer>;

    /// Takes what [`Backend::allocate`] returned, and the size that it was given.
    unsafe fn free(&self, pointer: DevicePointer, bytes: u64);

    /// Returns once the data has arrived.
    unsafe fn upload(&self, to: DevicePointer, from: &[u8]) -> Result<()>;

    /// Returns once the data has arrived.
    unsafe fn download(&self, to: &mut [u8], from: DevicePointer) -> Result<()>;

    /// The ranges do not overlap.
    unsafe fn copy(
        &self,
        to: DevicePointer,
        from: DevicePointer,
        bytes: u64,
        stream: RawStream,
    ) -> Result<()>;

    unsafe fn fill(&self, to: DevicePointer, byte: u8, bytes: u64, stream: RawStream)
    -> Result<()>;

    /// Prepares a pass to run without generated code. Only for [`crate::description::Family::Cpu`].
    fn load_pass(&self, _pass: &TunedPass) -> Result<Box<dyn HostPass>> {
        Err(Error::Unsupported("this back end runs generated kernels only".into()))
    }

    /// Prepares a kernel to run without being compiled. Only the interpreter can.
    fn load_kernel(&self, _kernel: &Kernel) -> Result<Box<dyn Function>> {
        Err(Error::Unsupported("this back end does not run generated kernels".into()))
    }

    /// Runs bytecode, which `arguments` lead to. Only the interpreter can: a GPU has a kernel for it.
    fn run_bytecode(&self, _: &Program, _blocks: u64, _arguments: &RunnerArguments) -> Result<()> {
        Err(Error::Unsupported("this back end does not run bytecode".into()))
    }
}

/// Where and how kernels are enqueued.
#[derive(Clone, Copy)]
pub struct Queue {
    pub stream: RawStream,
    /// Otherwise each kernel starts only when the one before it has ended.
    pub allows_early_starts: bool,
}

/// A kernel that is ready to launch.
pub trait Function: Send + Sync {
    /// Takes one word for each parameter: a pointer, a `U64`, or the bits of a `Real`, which for
    /// `f32` are the low half. `blocks` is at least 1 and at most the device's `grid_blocks`.
    ///
    /// # Safety
    /// The kernel must stay within live memory when given these arguments, and the stream's context
    /// must be current.
    unsafe fn launch(&self, blocks: u64, arguments: &[u64], queue: Queue) -> Result<()>;

    /// Whether the compute units behind a stream have room for one of its clusters.
    fn fits(&self, _: RawStream) -> bool {
        true
    }
}

/// A pass that the host runs directly.
pub trait HostPass: Send + Sync {
    /// # Safety
    /// Every element that the pass addresses must be live, and used by nothing else meanwhile.
    unsafe fn run(&self, arguments: &PassArguments) -> Result<()>;
}

/// What a pass learns only when it runs.
#[derive(Clone, Copy, Debug)]
pub struct PassArguments {
    /// The first element of each plane, offsets applied. The second is for planar data only.
    pub load: [DevicePointer; 2],
    /// May be the same memory as `load`.
    pub store: [DevicePointer; 2],
    pub operands: OperandWords,
    pub outer_count: u64,
    pub scale: f64,
    /// Whether `Map::Direction` conjugates.
    pub inverse: bool,
}

/// Makes sure of the host memory to transform this many bytes: RustFFT's tables and scratch are a
/// few times the data. Asking first turns what would abort the process into an error.
pub fn check_room_to_transform(bytes: u64) -> Result<()> {
    let bytes = bytes.saturating_mul(4);
    let reserved = Vec::<u8>::new().try_reserve_exact(bytes.try_into().unwrap_or(usize::MAX));
    reserved.map_err(|_| Error::OutOfMemory { bytes })
}
