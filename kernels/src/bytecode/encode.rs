//! Writes the instructions of a program, with those that bring constants and spilled values to slots.

use super::joining::{Step, join};
use super::slots::{Home, Homes, assign};
use super::{
    Encoded, NO_SLOT, OPCODES, OWN_ARGUMENTS, Opcode, Program, SCRATCH_ARGUMENT, immediate_operand,
    width,
};
use crate::assembly::{Assembly, MOST_OPERANDS, Operand, Operation, Route};
use crate::ir::{Kernel, Type, Value};
use crate::pass::Precision;
use crate::spec::Unfit;

/// Slots for an instruction's operands and results, if they have none of their own.
const STAGING: [u8; MOST_OPERANDS] = [0, 2, 4, 6];
/// No instruction with a guard has the last operand.
const STAGED_GUARD: u8 = STAGING[MOST_OPERANDS - 1];
/// Holds the address of this thread's first cell in the scratch area.
const SCRATCH: u8 = 8;
const RESERVED_SLOTS: usize = 10;
const CELL_BYTES: u64 = 8;
const ARGUMENT_BYTES: u64 = 8;

struct Encoder<'a> {
    kernel: &'a Kernel,
    types: &'a [Type],
    homes: Vec<Home>,
    instructions: Vec<Encoded>,
    /// The byte offset of each label.
    labels: Vec<u64>,
    /// The places of the jumps, whose immediates are still the numbers of labels.
    jumps: Vec<usize>,
}

pub(super) fn encode(kernel: &Kernel, assembly: Assembly, slots: usize) -> Result<Program, Unfit> {
    let Kernel { precision, threads, cluster_blocks, shared_bytes, .. } = *kernel;
    let steps = join(&assembly);
    let widths: Vec<_> = assembly.types.iter().map(|of| width(*of, precision)).collect();
    let Homes { homes, cells } = assign(&steps, &widths, RESERVED_SLOTS..slots.max(RESERVED_SLOTS));
    let mut encoder = Encoder {
        kernel,
        types: &assembly.types,
        homes,
        instructions: Vec::with_capacity(steps.len() * 5 / 4),
        labels: vec![0; assembly.labels],
        jumps: Vec::new(),
    };
    let scratch_bytes_per_block = encoder.cell_offset(cells);
    if cells > 0 {
        encoder.find_scratch(scratch_bytes_per_block)?;
    }
    steps.iter().try_for_each(|step| encoder.step(step))?;
    // The runner fetches one instruction ahead.
    encoder.emit(Operation::Return, NO_SLOT, &[], 0)?;
    let Encoder { mut instructions, labels, jumps, .. } = encoder;
    for jump in jumps {
        instructions[jump].immediate = labels[instructions[jump].immediate as usize];
    }
    let instructions = instructions.into_iter().map(Encoded::pack).collect();
    Ok(Program {
        precision,
        threads,
        cluster_blocks,
        shared_bytes,
        scratch_bytes_per_block,
        instructions,
    })
}

/// Slots have no types, so an operation that only moves bits needs an opcode for each width alone.
fn on_bits(operation: Operation, precision: Precision) -> Operation {
    let bits = |of| if width(of, precision) == 2 { Type::U64 } else { Type::U32 };
    match operation {
        Operation::Copy(of) => Operation::Copy(bits(of)),
        Operation::Reinterpret { to, .. } => Operation::Copy(bits(to)),
        Operation::Select(of) => Operation::Select(bits(of)),
        Operation::Argument(of) => Operation::Argument(bits(of)),
        Operation::Load(route, of) => Operation::Load(route, bits(of)),
        Operation::Store(route, of) => Operation::Store(route, bits(of)),
        Operation::Binary(operator, Type::Bool) => Operation::Binary(operator, Type::U32),
        _ => operation,
    }
}

impl Encoder<'_> {
    fn step(&mut self, step: &Step) -> Result<(), Unfit> {
        let (instruction, operation) = (&step.instruction, step.instruction.operation);
        let mut immediate = i64::from(instruction.place) as u64;
        match operation {
            Operation::Label => {
                self.labels[immediate as usize] = self.instructions.len() as u64 * Encoded::BYTES;
                return Ok(());
            }
            Operation::Argument(_) => {
                immediate = (OWN_ARGUMENTS as u64 + immediate) * ARGUMENT_BYTES
            }
            _ => {}
        }
        let mut operands = [NO_SLOT; MOST_OPERANDS];
        for (at, operand) in instruction.operands.into_iter().enumerate() {
            match operand {
                Operand::Register(register) => operands[at] = self.read(register, STAGING[at])?,
                Operand::Constant(bits) => match operation.pattern().operands[at] {
                    None => {}
                    Some(_) if immediate_operand(operation) == Some(at) => immediate = bits,
                    Some(of) => {
                        self.emit(Operation::Copy(of), STAGING[at], &[], bits)?;
                        operands[at] = STAGING[at];
                    }
                },
            }
        }
        let guard =
            instruction.guard.map_or(Ok(NO_SLOT), |guard| self.read(guard, STAGED_GUARD))?;
        let results = [0, 1].map(|at| match instruction.results[at].map(|it| self.home(it)) {
            Some(Home::Slot(slot)) => slot,
            _ => STAGING[at],
        });
        if operation == Operation::Jump {
            self.jumps.push(self.instructions.len());
        }
        let opcode = self.opcode(step.opcode())?;
        self.instructions.push(Encoded { opcode, guard, results, operands, immediate });
        for (register, slot) in instruction.writes().zip(results) {
            if let Home::Cell(cell) = self.home(register) {
                let store = Operation::Store(Route::Coherent, self.types[register.0 as usize]);
                self.emit(store, NO_SLOT, &[SCRATCH, slot], self.cell_offset(cell))?;
            }
        }
        Ok(())
    }

    fn home(&self, register: Value) -> Home {
        self.homes[register.0 as usize]
    }

    /// The slot that holds a register, which is `staging` if it had to be loaded.
    fn read(&mut self, register: Value, staging: u8) -> Result<u8, Unfit> {
        match self.home(register) {
            Home::Slot(slot) => Ok(slot),
            Home::Cell(cell) => {
                let load = Operation::Load(Route::Coherent, self.types[register.0 as usize]);
                self.emit(load, staging, &[SCRATCH], self.cell_offset(cell))?;
                Ok(staging)
            }
        }
    }

    /// The threads' copies of a cell lie side by side, so that their accesses coalesce.
    fn cell_offset(&self, cell: u32) -> u64 {
        u64::from(cell) * u64::from(self.kernel.threads) * CELL_BYTES
    }

    fn find_scratch(&mut self, bytes_per_block: u64) -> Result<(), Unfit> {
        let [index, ..] = STAGING;
        let start = SCRATCH_ARGUMENT as u64 * ARGUMENT_BYTES;
        self.emit(Operation::Argument(Type::U64), SCRATCH, &[], start)?;
        let strides =
            [(Operation::BlockIndex, bytes_per_block), (Operation::ThreadIndex, CELL_BYTES)];
        strides.into_iter().try_for_each(|(coordinate, stride)| {
            self.emit(coordinate, index, &[], 0)?;
            self.emit(Operation::WideMultiplyAdd, SCRATCH, &[index, NO_SLOT, SCRATCH], stride)
        })
    }

    /// An instruction of the encoder's own.
    fn emit(
        &mut self,
        operation: Operation,
        result: u8,
        given: &[u8],
        immediate: u64,
    ) -> Result<(), Unfit> {
        self.instructions.push(Encoded {
            opcode: self.opcode((operation, None))?,
            guard: NO_SLOT,
            results: [result, NO_SLOT],
            operands: std::array::from_fn(|at| given.get(at).copied().unwrap_or(NO_SLOT)),
            immediate,
        });
        Ok(())
    }

    fn opcode(&self, (operation, partner): Opcode) -> Result<u8, Unfit> {
        let wanted = (on_bits(operation, self.kernel.precision), partner);
        let place = OPCODES.iter().position(|opcode| *opcode == wanted);
        place
            .map(|place| place as u8)
            .ok_or_else(|| Unfit(format!("bytecode has no {operation:?}")))
    }
}
