//! Kernels as data for one fixed kernel, the *runner*, so that a new one needs no compiler.
//!
//! The runner is launched with the grid, clusters, block and shared memory of the kernel that it
//! stands in for. Each thread keeps its values in *slots*, which are words of its local memory, and all
//! threads of a block run the same instruction. The results have the bits of compiled code.

mod encode;
mod joining;
mod runner;
mod slots;

pub use runner::{runner_ptx, runner_source};

use crate::assembly::{Assembly, MOST_OPERANDS, Operation, Outlet, Route};
use crate::ir::{Kernel, Operator, Signs, Type};
use crate::pass::Precision;
use crate::spec::Unfit;

/// The size of the runner's only parameter, in 64-bit words. See [`arguments`].
pub const ARGUMENT_WORDS: usize = OWN_ARGUMENTS + 64;
/// The addresses of the program and of its scratch area come before the kernel's arguments.
const OWN_ARGUMENTS: usize = 2;
const SCRATCH_ARGUMENT: usize = 1;
/// 896 bytes. The driver reserves them for every thread that the device can hold: 231 MiB on an H100.
pub(crate) const SLOTS: usize = 224;
/// In place of a slot: no guard, or the immediate as the operand.
pub(crate) const NO_SLOT: u8 = u8::MAX;

/// A kernel, encoded for the runner of its precision.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    pub precision: Precision,
    pub threads: u32,
    pub cluster_blocks: u32,
    pub shared_bytes: u32,
    /// Global memory that each block of a grid needs for the values that find no slot. Mostly 0.
    /// It needs no initial contents, but launches that overlap must not share it.
    pub scratch_bytes_per_block: u64,
    instructions: Vec<[u64; 2]>,
}

impl Program {
    /// Fails for a kernel with callbacks.
    pub fn encode(kernel: &Kernel) -> Result<Self, Unfit> {
        Self::encode_in(kernel, SLOTS)
    }

    /// With only the first `slots` slots, so that tests can make small kernels spill.
    pub fn encode_in(kernel: &Kernel, slots: usize) -> Result<Self, Unfit> {
        if OWN_ARGUMENTS + kernel.parameters.len() > ARGUMENT_WORDS {
            return Err(Unfit("a kernel has too many parameters for bytecode".into()));
        }
        encode::encode(kernel, Assembly::of(kernel, Outlet::Bytecode)?, slots.min(SLOTS))
    }

    /// What the runner reads, at an address that is a multiple of 16.
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.instructions)
    }
}

/// The runner's parameter, from the addresses of [`Program::bytes`] and of the scratch area, and a
/// word for each of the kernel's parameters. An `f32` is the low half of its word.
pub fn arguments(program: u64, scratch: u64, words: &[u64]) -> [u64; ARGUMENT_WORDS] {
    let mut arguments = [0; ARGUMENT_WORDS];
    arguments[..OWN_ARGUMENTS].copy_from_slice(&[program, scratch]);
    arguments[OWN_ARGUMENTS..][..words.len()].copy_from_slice(words);
    arguments
}

/// One instruction of 16 bytes. The fields before the immediate are slots, but for the opcode.
#[derive(Clone, Copy)]
pub(crate) struct Encoded {
    /// A place in [`OPCODES`].
    pub opcode: u8,
    pub guard: u8,
    pub results: [u8; 2],
    pub operands: [u8; MOST_OPERANDS],
    /// A constant operand, or a byte offset: from an address, into the arguments, or into the program.
    pub immediate: u64,
}

impl Encoded {
    /// Where the fields are, in bytes.
    const GUARD: usize = 1;
    const RESULTS: usize = 2;
    const OPERANDS: usize = 4;
    pub const BYTES: u64 = 16;

    fn pack(self) -> [u64; 2] {
        let Self { opcode, guard, results: [r, s], operands: [a, b, c, d], immediate } = self;
        [u64::from_le_bytes([opcode, guard, r, s, a, b, c, d]), immediate]
    }

    pub fn unpack([fields, immediate]: [u64; 2]) -> Self {
        let [opcode, guard, r, s, a, b, c, d] = fields.to_le_bytes();
        Self { opcode, guard, results: [r, s], operands: [a, b, c, d], immediate }
    }
}

/// An operation, and perhaps its *partner*: another on the same operands, which gives the second result.
pub(crate) type Opcode = (Operation, Option<Operation>);

const fn fused(minus_product: bool, minus_addend: bool) -> Operation {
    Operation::Fused(Signs { minus_product, minus_addend })
}

/// All that the runner can do. The frequent ones come first, because the encoder searches in order.
pub(crate) const OPCODES: &[Opcode] = {
    use {Operation::*, Operator::*, Type::*};
    &[
        (Binary(Subtract, Real), Some(Binary(Add, Real))),
        (ComplexProduct, None),
        (Binary(Multiply, Real), None),
        (fused(false, false), None),
        (fused(true, false), None),
        (fused(false, true), None),
        (fused(true, true), None),
        (Binary(Add, Real), None),
        (Binary(Subtract, Real), None),
        (LoadComplex(Route::Coherent), None),
        (LoadComplex(Route::Shared), None),
        (StoreComplex(Route::Shared), None),
        (StoreComplex(Route::Coherent), None),
        (fused(false, false), Some(fused(true, false))),
        (fused(false, true), Some(fused(true, true))),
        (MultiplyAdd(U32), None),
        (WideMultiplyAdd, None),
        (Binary(Add, U32), None),
        (Binary(Subtract, U32), None),
        (Binary(Multiply, U32), None),
        (Binary(And, U32), None),
        (Binary(Less, U32), None),
        (Binary(Equal, U32), None),
        (MultiplyHigh(U32), None),
        (ShiftRight(U32), None),
        (Select(U32), None),
        (Copy(U32), None),
        (MultiplyAdd(U64), None),
        (Binary(Add, U64), None),
        (Binary(Subtract, U64), None),
        (Binary(Multiply, U64), None),
        (Binary(And, U64), None),
        (Binary(Less, U64), None),
        (Binary(Equal, U64), None),
        (MultiplyHigh(U64), None),
        (ShiftRight(U64), None),
        (Select(U64), None),
        (Copy(U64), None),
        (Binary(Or, U32), None),
        (Not, None),
        (Negate, None),
        (Binary(Divide, Real), None),
        (SquareRoot, None),
        (Binary(Less, Real), None),
        (Binary(Equal, Real), None),
        (Widen, None),
        (Narrow, None),
        (SingleBits, None),
        (Load(Route::Shared, U32), None),
        (Load(Route::Shared, U64), None),
        (Load(Route::Coherent, U32), None),
        (Load(Route::Coherent, U64), None),
        (Store(Route::Shared, U32), None),
        (Store(Route::Shared, U64), None),
        (Store(Route::Coherent, U32), None),
        (Store(Route::Coherent, U64), None),
        (LoadByte(Route::Coherent), None),
        (LoadHalf(Route::Coherent), None),
        (StoreHalf(Route::Coherent), None),
        (FromF16 { is_upper: false }, None),
        (FromF16 { is_upper: true }, None),
        (ToF16, None),
        (ThreadIndex, None),
        (BlockIndex, None),
        (SharedStart, None),
        (Argument(U32), None),
        (Argument(U64), None),
        (Increment { releases: false }, None),
        (Increment { releases: true }, None),
        (Wait, None),
        (Barrier, None),
        (Jump, None),
        (Return, None),
        (InBlock, None),
        (LoadComplex(Route::Cluster), None),
        (StoreComplex(Route::Cluster), None),
        (ClusterBarrier, None),
    ]
};
/// So many of the last opcodes are only in the runner of a device with clusters.
const CLUSTER_OPCODES: usize = 4;

/// The slots that a value takes. A `Bool` is a word that is 0 or 1.
pub(crate) fn width(of: Type, precision: Precision) -> usize {
    match (of, precision) {
        (Type::U64, _) | (Type::Real, Precision::F64) => 2,
        _ => 1,
    }
}

/// The one operand that may be the immediate. Accesses need theirs for the offset.
pub(crate) fn immediate_operand(operation: Operation) -> Option<usize> {
    match operation {
        Operation::Copy(_) | Operation::Reinterpret { .. } => Some(0),
        Operation::ComplexProduct => None,
        _ if operation.route().is_some() => None,
        _ => Some(1),
    }
}
