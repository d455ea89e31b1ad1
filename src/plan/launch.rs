//! One launch of a schedule, loaded, with everything but the caller's pointers filled in.

use super::Pointers;
use super::loading::load_kernels;
use super::start::Policy;
use crate::backend::{DevicePointer, HostPass, MAX_ARGUMENTS, OperandWords, PassArguments, Queue};
use crate::description::Family;
use crate::device::{Allocation, Code, Device, PlanKernel, Stream};
use crate::error::{Error, Result};
use crate::problem::{Direction, Kind, Precision, Problem};
use crate::schedule::{Home, Launch, Location, Route};
use fftune_kernels::ir::Parameter;
use fftune_kernels::pass::Side;
use std::ops::Range;
use std::sync::Arc;

pub enum LoadedLaunch {
    Kernel(KernelLaunch),
    Host { passes: Vec<(Box<dyn HostPass>, Route)>, outer_count: u64, scale: f64, inverse: bool },
}

pub struct KernelLaunch {
    kernel: Arc<PlanKernel>,
    arguments: Vec<Argument>,
    blocks: u64,
    grid_blocks: u64,
    cluster_blocks: u64,
    counters: Option<Range<u64>>,
}

enum Argument {
    Constant(u64),
    Table(Arc<Allocation>),
    Data(Location, usize),
    Operand(usize),
    /// A slot, and a part of its number.
    Number(usize, usize, Precision),
    CallbackData(Side),
    FirstBlock,
}

/// What one execution gives to each of its launches.
pub struct Execution<'a> {
    /// The first element of each buffer.
    pub starts: Pointers,
    pub operands: OperandWords,
    pub stream: &'a Stream,
    pub queue: Queue,
}

pub fn load_all(
    device: &Device,
    problem: &Problem,
    launches: &[Launch],
    policy: &Policy,
) -> Result<Vec<LoadedLaunch>> {
    if device.description().family == Family::Cpu {
        return launches.iter().map(|launch| load_passes(device, problem, launch)).collect();
    }
    let kernels = load_kernels(device, launches, policy)?;
    let loaded = |(launch, kernel)| {
        KernelLaunch::new(device, problem, launch, kernel).map(LoadedLaunch::Kernel)
    };
    launches.iter().zip(kernels).map(loaded).collect()
}

/// c2r is inverse too, but its passes conjugate whatever the launch says.
fn is_inverse(problem: &Problem) -> bool {
    problem.kind() == Kind::C2c && problem.direction() == Direction::Inverse
}

fn load_passes(device: &Device, problem: &Problem, launch: &Launch) -> Result<LoadedLaunch> {
    if launch.spec.pipeline.is_some() {
        return Err(Error::illegal("the cpu back end does not pipeline passes"));
    }
    let passes = launch.spec.passes.iter().zip(&launch.routes);
    let passes = passes.map(|(pass, route)| Ok((device.raw().load_pass(pass)?, *route)));
    Ok(LoadedLaunch::Host {
        passes: passes.collect::<Result<_>>()?,
        outer_count: launch.outer_count,
        scale: problem.scale(),
        inverse: is_inverse(problem),
    })
}

fn real_word(value: f64, precision: Precision) -> u64 {
    match precision {
        Precision::F32 => (value as f32).to_bits().into(),
        Precision::F64 => value.to_bits(),
    }
}

fn address(starts: &Pointers, location: Location, plane: usize) -> DevicePointer {
    let start = match location.home {
        Home::Input => starts.input[plane],
        Home::Output => starts.output[plane],
        Home::Work => starts.work,
    };
    start.wrapping_add(location.byte_offset)
}

impl LoadedLaunch {
    pub fn kernel(&self) -> Option<&Arc<PlanKernel>> {
        match self {
            Self::Kernel(loaded) => Some(&loaded.kernel),
            Self::Host { .. } => None,
        }
    }

    pub fn has_callback(&self) -> bool {
        let is_callback = |argument: &Argument| matches!(argument, Argument::CallbackData(_));
        matches!(self, Self::Kernel(loaded) if loaded.arguments.iter().any(is_callback))
    }

    /// # Safety
    /// The execution's buffers and operands must suit the problem.
    pub unsafe fn enqueue(&self, execution: &Execution) -> Result<()> {
        let Execution { ref starts, operands, .. } = *execution;
        match self {
            // SAFETY: the caller vouches for the memory.
            Self::Kernel(loaded) => unsafe { loaded.enqueue(execution) },
            &Self::Host { ref passes, outer_count, scale, inverse } => {
                passes.iter().try_for_each(|(pass, route)| {
                    let planes = |location| [0, 1].map(|plane| address(starts, location, plane));
                    let (load, store) = (planes(route.load), planes(route.store));
                    let arguments =
                        PassArguments { load, store, operands, outer_count, scale, inverse };
                    // SAFETY: likewise.
                    unsafe { pass.run(&arguments) }
                })
            }
        }
    }
}

impl KernelLaunch {
    fn new(
        device: &Device,
        problem: &Problem,
        launch: &Launch,
        kernel: Arc<PlanKernel>,
    ) -> Result<Self> {
        let real = |value: f64| Argument::Constant(real_word(value, problem.precision()));
        let argument = |parameter: &Parameter| {
            Ok(match *parameter {
                Parameter::Data { pass, side: Side::Load, plane } => {
                    Argument::Data(launch.routes[pass].load, plane)
                }
                Parameter::Data { pass, side: Side::Store, plane } => {
                    Argument::Data(launch.routes[pass].store, plane)
                }
                Parameter::Table(ref table) => {
                    Argument::Table(device.load_table(table, problem.precision())?)
                }
                Parameter::Operand(slot) => Argument::Operand(slot),
                Parameter::Number { slot, part } => {
                    Argument::Number(slot, part, problem.precision())
                }
                Parameter::Counters => {
                    let missing = || Error::illegal("a pipeline has no place for its counters");
                    let byte_offset = launch.counters.as_ref().ok_or_else(missing)?.start;
                    Argument::Data(Location { home: Home::Work, byte_offset }, 0)
                }
                Parameter::Callback { side, .. } => Argument::CallbackData(side),
                Parameter::OuterCount => Argument::Constant(launch.outer_count),
                Parameter::FirstBlock => Argument::FirstBlock,
                Parameter::Scale => real(problem.scale()),
                Parameter::Sign => real(if is_inverse(problem) { -1.0 } else { 1.0 }),
            })
        };
        let arguments = kernel.parameters.iter().map(argument).collect::<Result<_>>()?;
        let blocks = launch.spec.blocks(launch.outer_count);
        let grid_blocks = device.description().grid_blocks;
        // A pipeline numbers its blocks by ticket, and its counters run on from grid to grid.
        let numbered =
            kernel.parameters.contains(&Parameter::FirstBlock) || launch.counters.is_some();
        if blocks > grid_blocks && !numbered {
            return Err(Error::illegal(format!("{blocks} blocks do not fit in one grid")));
        }
        let (cluster_blocks, counters) = (launch.spec.cluster_blocks(), launch.counters.clone());
        Ok(Self { kernel, arguments, blocks, grid_blocks, cluster_blocks, counters })
    }

    unsafe fn enqueue(&self, execution: &Execution) -> Result<()> {
        let Execution { ref starts, ref operands, stream, queue } = *execution;
        if let Some(Range { start, end }) = self.counters {
            // SAFETY: the counters are part of the work buffer.
            unsafe { stream.fill(starts.work + start, 0, end - start) }?;
        }
        let mut words = [0; MAX_ARGUMENTS];
        let words = &mut words[..self.arguments.len()];
        let code = self.kernel.code();
        let most_blocks = match code {
            Code::Compiled(_) => self.grid_blocks,
            Code::Bytecode(bytecode) => bytecode.most_blocks,
        };
        let most_blocks = most_blocks - most_blocks % self.cluster_blocks;
        let mut first_block = 0;
        while first_block < self.blocks {
            for (word, argument) in words.iter_mut().zip(&self.arguments) {
                *word = match argument {
                    Argument::Constant(value) => *value,
                    Argument::Table(table) => table.pointer,
                    Argument::Data(location, plane) => address(starts, *location, *plane),
                    Argument::CallbackData(Side::Load) => starts.load_data,
                    Argument::CallbackData(Side::Store) => starts.store_data,
                    Argument::Operand(slot) => operands[*slot][0],
                    Argument::Number(slot, part, precision) => {
                        real_word(f64::from_bits(operands[*slot][*part]), *precision)
                    }
                    Argument::FirstBlock => first_block,
                };
            }
            let blocks = most_blocks.min(self.blocks - first_block);
            // SAFETY: each word is what its parameter asks for; the caller vouches for the memory.
            unsafe {
                match code {
                    Code::Compiled(kernel) => kernel.function.launch(blocks, words, queue),
                    Code::Bytecode(kernel) => kernel.launch(blocks, words, stream),
                }
            }?;
            first_block += blocks;
        }
        Ok(())
    }
}
