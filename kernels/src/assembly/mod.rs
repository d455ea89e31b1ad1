//! A kernel as a flat list of simple instructions, from which both PTX and bytecode are made.
//!
//! Lowering does what the front end of a C compiler would: it computes addresses, turns divisions
//! into multiplications, and drops unused work. Registers are unlimited. Each is assigned once,
//! but for a variable, a loop's counter and the results of a guarded load.
//!
//! To add an operation, give it a row in [`Operation::pattern`] and emit it while lowering. For
//! bytecode, also list it in `bytecode::OPCODES` and evaluate it in `interpreter::bytecode`.

mod exchange;
mod halves;
mod integers;
mod lower;
mod memory;
mod operation;
mod runs;
mod sinking;

pub(crate) use operation::{Operation, Route, expand};

use crate::ir::{Kernel, Parameter, Type, Value};
use crate::spec::Unfit;

/// What the instructions are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outlet {
    Ptx,
    /// All threads of a block take the same jumps, and memory is accessed without hints.
    Bytecode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operand {
    Register(Value),
    /// The bits of an integer, or of a real in the kernel's precision.
    Constant(u64),
}

pub(crate) const MOST_OPERANDS: usize = 4;

pub(crate) type Operands = [Operand; MOST_OPERANDS];

impl Operand {
    pub fn register(self) -> Option<Value> {
        match self {
            Self::Register(register) => Some(register),
            Self::Constant(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub operation: Operation,
    pub results: [Option<Value>; 2],
    /// Those that the operation does not take are zero.
    pub operands: Operands,
    /// Only where [`Operation::takes_guard`]. Threads in which it fails skip the instruction.
    pub guard: Option<Value>,
    /// The bytes to add to an address, the place of a parameter, or the number of a label.
    pub place: i32,
}

impl Instruction {
    pub fn new(operation: Operation, result: Option<Value>, given: &[Operand]) -> Self {
        let operands =
            std::array::from_fn(|at| given.get(at).copied().unwrap_or(Operand::Constant(0)));
        Self { operation, results: [result, None], operands, guard: None, place: 0 }
    }

    /// A label, or a jump to it.
    pub fn control(operation: Operation, label: i32, guard: Option<Value>) -> Self {
        Self { guard, place: label, ..Self::new(operation, None, &[]) }
    }

    pub fn reads(&self) -> impl Iterator<Item = Value> {
        self.operands.iter().filter_map(|operand| operand.register()).chain(self.guard)
    }

    pub fn writes(&self) -> impl Iterator<Item = Value> {
        self.results.iter().flatten().copied()
    }
}

pub(crate) struct Assembly {
    /// The type of each register.
    pub types: Vec<Type>,
    pub instructions: Vec<Instruction>,
    pub labels: usize,
}

impl Assembly {
    pub fn of(kernel: &Kernel, outlet: Outlet) -> Result<Self, Unfit> {
        if kernel.parameters.iter().any(|parameter| matches!(parameter, Parameter::Callback { .. }))
        {
            return Err(Unfit("callbacks are device source, which needs a compiler".into()));
        }
        let mut assembly = lower::lower(kernel, outlet);
        assembly.drop_unused();
        if outlet == Outlet::Ptx {
            assembly.jump_over_guarded_runs();
            assembly.sink_to_stores();
        }
        Ok(assembly)
    }

    /// How often each register is read.
    pub fn readers(&self) -> Vec<u32> {
        let mut readers = vec![0; self.types.len()];
        for register in self.instructions.iter().flat_map(Instruction::reads) {
            readers[register.0 as usize] += 1;
        }
        readers
    }

    fn new_label(&mut self) -> i32 {
        self.labels += 1;
        self.labels as i32 - 1
    }

    fn drop_unused(&mut self) {
        // A variable is copied to more than once, and the next round of a loop may read it.
        let mut copies = vec![0; self.types.len()];
        let all = self.instructions.iter().filter(|it| matches!(it.operation, Operation::Copy(_)));
        all.flat_map(Instruction::writes).for_each(|register| copies[register.0 as usize] += 1);
        let mut is_read: Vec<_> = copies.into_iter().map(|count: u32| count > 1).collect();
        let mut is_needed = vec![false; self.instructions.len()];
        for (instruction, is_needed) in self.instructions.iter().zip(&mut is_needed).rev() {
            *is_needed = instruction.results[0].is_none()
                || matches!(instruction.operation, Operation::Increment { .. })
                || instruction.writes().any(|result| is_read[result.0 as usize]);
            if *is_needed {
                instruction.reads().for_each(|register| is_read[register.0 as usize] = true);
            }
        }
        let mut is_needed = is_needed.into_iter();
        self.instructions.retain(|_| is_needed.next() == Some(true));
    }
}
