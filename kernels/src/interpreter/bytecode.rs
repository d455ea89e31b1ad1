//! Runs bytecode on the host as the runner does on a device, to check the encoder.
//!
//! Races and stale reads are the business of [`super::run`], on the kernel that was encoded.

use super::arithmetic::{
    from_half, integers, map, multiply_add, reals, single_bits, square_root, to_halves,
};
use super::{Fault, FaultKind, GlobalMemory, clusters};
use crate::assembly::{MOST_OPERANDS, Operation, Route};
use crate::bytecode::{
    ARGUMENT_WORDS, Encoded, NO_SLOT, OPCODES, Program, SLOTS, immediate_operand, width,
};
use crate::ir::{Operator, Signs, Type};
use crate::pass::Storage;

/// In slots and shared memory before they are written: a NaN, and an address out of all bounds.
const JUNK: u8 = 0xff;
/// An address in a cluster's shared memory has the block from this bit up.
const BLOCK_BIT: u64 = 24;

/// Runs `blocks` blocks, one cluster after another, of the program at the address in `arguments`.
pub fn run_bytecode(
    program: &Program,
    arguments: &[u64; ARGUMENT_WORDS],
    blocks: u32,
    memory: &mut GlobalMemory,
) -> Result<(), Fault> {
    let bytes = memory.read(arguments[0], program.bytes().len() as u64)?;
    let decode = |bytes| Encoded::unpack(bytemuck::pod_read_unaligned(bytes));
    let instructions: Vec<_> = bytes.chunks(Encoded::BYTES as usize).map(decode).collect();
    let threads = program.threads as usize;
    let shared_bytes = program.shared_bytes as usize;
    for cluster in clusters(blocks, program.cluster_blocks)? {
        let mut memories =
            Memories { global: memory, shared: vec![vec![JUNK; shared_bytes]; cluster.len()] };
        let start = |index| Block {
            program,
            arguments,
            index,
            next: Some(0),
            slots: vec![u32::from_ne_bytes([JUNK; 4]); SLOTS * threads],
            operands: [(); MOST_OPERANDS].map(|()| vec![0; threads]),
            guard: vec![0; threads],
            results: [(); 2].map(|()| vec![0; threads]),
        };
        let mut running: Vec<_> = cluster.map(start).collect();
        while !running.is_empty() {
            running.iter_mut().try_for_each(|block| block.advance(&instructions, &mut memories))?;
            running.retain(|block| block.next.is_some());
        }
    }
    Ok(())
}

struct Memories<'a> {
    global: &'a mut GlobalMemory,
    /// Of each block of the cluster.
    shared: Vec<Vec<u8>>,
}

impl Memories<'_> {
    fn shared_bytes(&mut self, block: u64, start: u64, length: usize) -> Result<&mut [u8], Fault> {
        let shared = self.shared.get_mut(block as usize);
        (shared.and_then(|shared| shared.get_mut(start as usize..start as usize + length)))
            .ok_or_else(|| Fault::new(FaultKind::OutOfBounds, "beyond shared memory"))
    }
}

struct Block<'a> {
    program: &'a Program,
    arguments: &'a [u64; ARGUMENT_WORDS],
    index: u32,
    /// The place of the next instruction, until it has returned.
    next: Option<usize>,
    /// Each slot in turn, for every thread.
    slots: Vec<u32>,
    /// These hold a lane for each thread.
    operands: [Vec<u64>; MOST_OPERANDS],
    guard: Vec<u64>,
    results: [Vec<u64>; 2],
}

fn read_slots(slots: &[u32], first: u8, width: usize, lanes: &mut [u64]) {
    lanes.fill(0);
    for (half, words) in slots.chunks(lanes.len()).skip(first.into()).take(width).enumerate() {
        lanes
            .iter_mut()
            .zip(words)
            .for_each(|(lane, word)| *lane |= u64::from(*word) << (32 * half));
    }
}

fn write_slots(slots: &mut [u32], first: u8, width: usize, lanes: &[u64]) {
    for (half, words) in slots.chunks_mut(lanes.len()).skip(first.into()).take(width).enumerate() {
        words.iter_mut().zip(lanes).for_each(|(word, lane)| *word = (lane >> (32 * half)) as u32);
    }
}

impl Block<'_> {
    /// Runs through the cluster's next barrier, or to the end.
    fn advance(&mut self, instructions: &[Encoded], memories: &mut Memories) -> Result<(), Fault> {
        while let Some(at) = self.next {
            let next = self.step(at, instructions[at], memories);
            let context = format_args!("block {}, instruction {at}", self.index);
            self.next = next.map_err(|fault| fault.within(context))?;
            if OPCODES[usize::from(instructions[at].opcode)].0 == Operation::ClusterBarrier {
                break;
            }
        }
        Ok(())
    }

    /// Returns the place of the next instruction.
    fn step(
        &mut self,
        at: usize,
        instruction: Encoded,
        memories: &mut Memories,
    ) -> Result<Option<usize>, Fault> {
        let (operation, partner) = OPCODES[usize::from(instruction.opcode)];
        let (pattern, immediate) = (operation.pattern(), instruction.immediate);
        for (at, of) in pattern.operands.into_iter().flatten().enumerate() {
            let (slot, width) = (instruction.operands[at], self.width(of));
            if slot == NO_SLOT && immediate_operand(operation) == Some(at) {
                self.operands[at].fill(immediate & (u64::MAX >> (64 - 32 * width)));
            } else {
                read_slots(&self.slots, slot, width, &mut self.operands[at]);
            }
        }
        match instruction.guard {
            NO_SLOT => self.guard.fill(1),
            slot => read_slots(&self.slots, slot, 1, &mut self.guard),
        }
        match (operation, operation.route()) {
            (Operation::Return, _) => return Ok(None),
            (Operation::Jump, _) if self.guard.iter().any(|holds| *holds != self.guard[0]) => {
                return Err(Fault::new(FaultKind::DivergentBarrier, "only some threads jump"));
            }
            (Operation::Jump, _) if self.guard[0] != 0 => {
                return Ok(Some((immediate / Encoded::BYTES) as usize));
            }
            (Operation::Jump | Operation::Barrier | Operation::ClusterBarrier, _) => {}
            (Operation::ComplexProduct, _) => self.complex_product(),
            (_, Some(route)) => self.access((operation, route), immediate, memories)?,
            _ => {
                self.evaluate(operation, 0, immediate);
                partner.into_iter().for_each(|partner| self.evaluate(partner, 1, immediate));
            }
        }
        let types = pattern.results.into_iter().flatten().chain(partner.and(pattern.results[0]));
        for (at, of) in types.enumerate() {
            let width = self.width(of);
            write_slots(&mut self.slots, instruction.results[at], width, &self.results[at]);
        }
        Ok(Some(at + 1))
    }

    fn width(&self, of: Type) -> usize {
        width(of, self.program.precision)
    }

    /// Bits beyond the result's width are dropped when it goes to its slots.
    fn evaluate(&mut self, operation: Operation, result: usize, immediate: u64) {
        let (precision, result) = (self.program.precision, &mut self.results[result][..]);
        let [a, b, c, _] = self.operands.each_ref().map(Vec::as_slice);
        let mut each = |function: &dyn Fn(usize) -> u64| {
            result.iter_mut().enumerate().for_each(|(thread, lane)| *lane = function(thread));
        };
        match operation {
            Operation::Copy(_) | Operation::Widen | Operation::Narrow => result.copy_from_slice(a),
            Operation::Binary(operator, Type::Real) => reals(operator, precision, result, [a, b]),
            Operation::Binary(operator, of) => integers(operator, of, result, [a, b]),
            Operation::Select(_) => each(&|at| if c[at] != 0 { a[at] } else { b[at] }),
            Operation::Not => map(result, a, |lane| (lane == 0).into()),
            Operation::SingleBits => map(result, a, single_bits),
            Operation::Negate => map(result, a, |lane| lane ^ precision.bits_of(-0.0)),
            Operation::SquareRoot => square_root(precision, result, a),
            Operation::Fused(signs) => multiply_add(signs, precision, result, [a, b, c]),
            Operation::MultiplyAdd(_) | Operation::WideMultiplyAdd => {
                each(&|at| a[at].wrapping_mul(b[at]).wrapping_add(c[at]));
            }
            Operation::MultiplyHigh(of) => {
                let bits = of.mask().count_ones();
                each(&|at| ((u128::from(a[at]) * u128::from(b[at])) >> bits) as u64);
            }
            Operation::ShiftRight(_) => each(&|at| a[at] >> b[at]),
            Operation::FromF16 { is_upper } => from_half(Storage::F16, is_upper, result, a),
            Operation::ToF16 => to_halves(Storage::F16, result, [a, b]),
            Operation::ThreadIndex => each(&|at| at as u64),
            Operation::BlockIndex => result.fill(self.index.into()),
            Operation::SharedStart => result.fill(0),
            Operation::InBlock => each(&|at| a[at] | b[at] << BLOCK_BIT),
            Operation::Argument(_) => result.fill(self.arguments[immediate as usize / 8]),
            _ => unreachable!("{operation:?} has an opcode, but no evaluation"),
        }
    }

    fn complex_product(&mut self) {
        let (precision, [a, b, c, d]) = (self.program.precision, &self.operands);
        let mut product = vec![0; a.len()];
        for (result, (straight, turned, minus_product)) in
            self.results.iter_mut().zip([(a, b, true), (b, a, false)])
        {
            reals(Operator::Multiply, precision, &mut product, [straight, c]);
            let signs = Signs { minus_product, minus_addend: false };
            multiply_add(signs, precision, result, [turned, d, &product]);
        }
    }

    fn access(
        &mut self,
        (operation, route): (Operation, Route),
        offset: u64,
        memories: &mut Memories,
    ) -> Result<(), Fault> {
        let part_bytes = match operation {
            Operation::LoadByte(_) => 1,
            Operation::LoadHalf(_) | Operation::StoreHalf(_) => 2,
            _ => 4 * self.width(operation.pattern().of),
        };
        let is_complex =
            matches!(operation, Operation::LoadComplex(_) | Operation::StoreComplex(_));
        let length = part_bytes << usize::from(is_complex);
        self.results.iter_mut().for_each(|lanes| lanes.fill(0));
        for thread in (0..self.guard.len()).filter(|thread| self.guard[*thread] != 0) {
            let address =
                self.operands[0][thread].wrapping_add(offset) & route.address_type().mask();
            if !address.is_multiple_of(length as u64) {
                let message = format!("{address:#x} is not aligned to {length} bytes");
                return Err(Fault::new(FaultKind::Misaligned, message));
            }
            let bytes = match route {
                Route::Shared => {
                    let own = self.index % self.program.cluster_blocks;
                    memories.shared_bytes(own.into(), address, length)?
                }
                Route::Cluster => memories.shared_bytes(
                    address >> BLOCK_BIT,
                    address % (1 << BLOCK_BIT),
                    length,
                )?,
                _ => memories.global.bytes_mut(address, length as u64)?,
            };
            for (part, bytes) in bytes.chunks_mut(part_bytes).enumerate() {
                let mut held = [0; 8];
                held[..part_bytes].copy_from_slice(bytes);
                let (held, given) = (u64::from_le_bytes(held), self.operands[1 + part][thread]);
                self.results[part][thread] = held;
                let stored = match operation {
                    Operation::Store(..) | Operation::StoreHalf(_) | Operation::StoreComplex(_) => {
                        given
                    }
                    Operation::Increment { .. } => held + 1,
                    Operation::Wait if held < given => {
                        return Err(Fault::new(FaultKind::Deadlock, "a wait for a later block"));
                    }
                    _ => held,
                };
                bytes.copy_from_slice(&stored.to_le_bytes()[..part_bytes]);
            }
        }
        Ok(())
    }
}
