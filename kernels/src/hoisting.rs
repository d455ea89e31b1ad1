//! Finds the work that a kernel can do while it [waits for the one before](crate::overlap): the
//! addresses of its first loads, and as many table entries as it has registers to spare for.
//!
//! A small transform is a chain of latencies, and each table read would add one.

use crate::ir::{Access, Computation, Kernel, Operator, Parameter, Statement, Type, Value};
use crate::overlap::is_unsettled;

/// The most table values that are read ahead. Twice as many gained little more.
const MOST_VALUES: u32 = 16;
/// The most indices and guards of the data's loads. Each holds a register across the wait, and a
/// pass that reads mirror images can have one for every point.
const MOST_ADDRESSES: usize = 8;
/// Every GPU that overlaps launches has four files of this many registers for each lane.
const FILE_REGISTERS: u32 = 512;
const THREAD_REGISTERS: u32 = 255;
/// What a thread needs besides its points: registers for addresses, and values in a butterfly.
const ADDRESS_REGISTERS: u32 = 20;
const TEMPORARY_VALUES: u32 = 8;

#[derive(Clone)]
enum Place {
    /// It depends on the data, or on a loop.
    Fixed,
    /// It could be computed ahead from these values.
    Movable(Vec<Value>),
    Moved,
}

struct Hoister<'a> {
    parameters: &'a [Parameter],
    types: &'a mut Vec<Type>,
    /// For each value.
    places: Vec<Place>,
    spare_values: u32,
    /// The indices and guards of the data's loads that are computed ahead.
    addresses: Vec<Value>,
    is_in_first_phase: bool,
}

impl Kernel {
    /// Takes those statements out of the body from `at` on that should run before the rest of it.
    pub(crate) fn hoist_before(&mut self, at: usize) -> Vec<Statement> {
        let (spare_values, mut rest) = (self.spare_values(), self.body.split_off(at));
        let mut places = vec![Place::Fixed; self.types.len()];
        for value in self.body.iter().flat_map(defined) {
            places[value.0 as usize] = Place::Moved;
        }
        let Self { parameters, types, .. } = self;
        let mut hoister = Hoister {
            parameters,
            types,
            places,
            spare_values,
            addresses: Vec::new(),
            is_in_first_phase: true,
        };
        hoister.choose(&rest, &[]);
        let mut ahead = Vec::new();
        hoister.take(&mut rest, &[], &mut ahead);
        self.body.append(&mut rest);
        ahead
    }

    /// How many more reals a thread could hold in its fullest phase, with the same resident blocks.
    fn spare_values(&self) -> u32 {
        if self.resident_blocks == 0 {
            return 0;
        }
        let wavefronts_a_file = (self.threads.div_ceil(32) * self.resident_blocks).div_ceil(4);
        let registers = (FILE_REGISTERS / wavefronts_a_file).min(THREAD_REGISTERS);
        let room =
            registers.saturating_sub(ADDRESS_REGISTERS) * 4 / self.precision.real_bytes() as u32;
        let phases = self.body.split(|statement| *statement == Statement::Barrier);
        let held = phases.map(loaded_values).max().unwrap_or(0);
        room.saturating_sub(held + TEMPORARY_VALUES).min(MOST_VALUES)
    }
}

fn defined(statement: &Statement) -> &[Value] {
    match statement {
        Statement::Define(value, _) => std::slice::from_ref(value),
        Statement::Load { values, .. } => values,
        _ => &[],
    }
}

/// Of the data, not of tables.
fn loaded_values(body: &[Statement]) -> u32 {
    let count = |statement: &Statement| match statement {
        Statement::Load { access: Access::ReadOnly, .. } => 0,
        Statement::Load { values, .. } => values.len() as u32,
        Statement::If { body, .. } | Statement::Repeat { body, .. } => loaded_values(body),
        _ => 0,
    };
    body.iter().map(count).sum()
}

/// `None` for what is never part of an address.
fn operands(computation: Computation) -> Option<Vec<Value>> {
    use Computation::*;
    match computation {
        Integer(_)
        | Parameter(_)
        | ThreadIndex
        | BlockIndex
        | Convert(_)
        | Negate(_)
        | Binary(..)
        | Select { .. } => Some(computation.operands()),
        _ => None,
    }
}

impl Hoister<'_> {
    fn can_move(&self, values: &[Value]) -> bool {
        values.iter().all(|value| !matches!(self.places[value.0 as usize], Place::Fixed))
    }

    /// Whether there was room for them.
    fn reserve_addresses(&mut self, values: &[Value]) -> bool {
        let new = Vec::from_iter(values.iter().copied().filter(|it| !self.addresses.contains(it)));
        let fits = self.addresses.len() + new.len() <= MOST_ADDRESSES;
        self.addresses.extend(new.into_iter().filter(|_| fits));
        fits
    }

    /// Moves a value that can be moved, and all that it is computed from.
    fn mark(&mut self, value: Value) {
        let place = &mut self.places[value.0 as usize];
        if let Place::Movable(operands) = place.clone() {
            *place = Place::Moved;
            operands.into_iter().for_each(|operand| self.mark(operand));
        }
    }

    /// `conditions` are those of the branches around the body.
    fn choose(&mut self, body: &[Statement], conditions: &[Value]) {
        for statement in body {
            match statement {
                Statement::Define(value, computation)
                    if self.types[value.0 as usize] != Type::Real =>
                {
                    if let Some(operands) = operands(*computation).filter(|it| self.can_move(it)) {
                        self.places[value.0 as usize] = Place::Movable(operands);
                    }
                }
                Statement::Load { values, address, access, guard } => {
                    let needs = [conditions, guard.as_slice(), &[address.index]].concat();
                    let count = values.len() as u32;
                    let is_table = *access == Access::ReadOnly;
                    if is_table && count <= self.spare_values && self.can_move(&needs) {
                        self.spare_values -= count;
                        values.iter().for_each(|it| self.places[it.0 as usize] = Place::Moved);
                    } else if !self.is_in_first_phase
                        || !is_unsettled(address.memory, self.parameters)
                        || !self.reserve_addresses(&needs)
                    {
                        continue;
                    }
                    needs.into_iter().for_each(|value| self.mark(value));
                }
                Statement::Barrier => self.is_in_first_phase = false,
                Statement::If { condition, body } if self.can_move(&[*condition]) => {
                    self.choose(body, &[conditions, &[*condition]].concat())
                }
                _ => {}
            }
        }
    }

    /// A load that leaves a branch takes the branch's condition along as a guard.
    fn take(
        &mut self,
        body: &mut Vec<Statement>,
        conditions: &[Value],
        ahead: &mut Vec<Statement>,
    ) {
        for mut statement in std::mem::take(body) {
            let is_moved = |value: &Value| matches!(self.places[value.0 as usize], Place::Moved);
            let moves = defined(&statement).iter().any(is_moved);
            match &mut statement {
                Statement::Load { guard, .. } if moves => {
                    let all = conditions.iter().copied().chain(*guard);
                    *guard = all.reduce(|left, right| {
                        let both = Value(self.types.len() as u32);
                        self.types.push(Type::Bool);
                        let and = Computation::Binary(Operator::And, left, right);
                        ahead.push(Statement::Define(both, and));
                        both
                    });
                }
                Statement::If { condition, body } => {
                    self.take(body, &[conditions, &[*condition]].concat(), ahead)
                }
                _ => {}
            }
            if moves { ahead.push(statement) } else { body.push(statement) }
        }
    }
}
