//! An expression's routine as a flat list of statements, with a register for each value.

use super::fusion::{Fused, Fuser};
use super::registers::Home;
use fftune_kernels::expression::Routine;
use fftune_kernels::ir::{Computation, Memory, Operator, Parameter, Statement, Type, Value};
use fftune_kernels::pass::Precision;

/// A statement with no others inside it.
pub enum Flat {
    Define(Value, Computation),
    Fuse(Value, Fused),
    Replace {
        target: Value,
        value: Value,
        condition: Value,
    },
    Look {
        target: Value,
        table: Vec<u32>,
        index: Value,
        offset: i64,
    },
    /// Skips so many statements if the condition holds for no point.
    Unless {
        condition: Value,
        skipped: usize,
    },
}

impl Flat {
    pub fn target(&self) -> Option<Value> {
        match *self {
            Self::Define(target, _)
            | Self::Fuse(target, _)
            | Self::Replace { target, .. }
            | Self::Look { target, .. } => Some(target),
            Self::Unless { .. } => None,
        }
    }

    fn reads(&self) -> Vec<Value> {
        match *self {
            Self::Define(_, computation) => computation.operands(),
            Self::Fuse(_, ref fused) => fused.operands(),
            Self::Replace { target, value, condition } => vec![target, value, condition],
            Self::Look { index: value, .. } | Self::Unless { condition: value, .. } => vec![value],
        }
    }
}

/// A real part, and any imaginary part.
pub type Parts = (Value, Option<Value>);

pub fn parts((re, im): Parts) -> impl Iterator<Item = Value> {
    [re].into_iter().chain(im)
}

pub struct FlatRoutine {
    /// The value, and then each operand.
    pub inputs: Vec<Parts>,
    pub result: Parts,
    pub statements: Vec<Flat>,
    /// With their bits, or those of an `f64`.
    pub constants: Vec<(Value, u64)>,
    pub registers: usize,
    types: Vec<Type>,
    /// Of each value, the one whose register it lives in: itself, unless it only renames some bits.
    owners: Vec<Value>,
    homes: Vec<Option<Home>>,
}

impl FlatRoutine {
    /// `are_numbers` says which inputs are the same for all points.
    pub fn new(routine: Routine, are_numbers: &[bool], precision: Precision) -> Self {
        let Routine { inputs, result, parameters, types, body } = routine;
        let (statements, constants, registers, homes) = Default::default();
        let owners = (0..types.len() as u32).map(Value).collect();
        let mut fuser = Fuser::new(types.clone());
        let mut flat =
            Self { inputs, result, statements, constants, registers, types, owners, homes };
        flat.add(&body, None, (&parameters, precision), &mut fuser);
        flat.copy_results();
        flat.drop_unread();
        flat.assign_registers(are_numbers);
        flat
    }

    fn add(
        &mut self,
        body: &[Statement],
        within: Option<Value>,
        with: (&[Parameter], Precision),
        fuser: &mut Fuser,
    ) {
        for statement in body {
            let fused = match *statement {
                Statement::Define(target, computation) => fuser.define(target, computation),
                _ => None,
            };
            let flat = match *statement {
                Statement::Define(value, Computation::Integer(bits) | Computation::Real(bits)) => {
                    self.constants.push((value, bits));
                    continue;
                }
                Statement::Define(target, Computation::Reinterpret(of))
                    if !fuser.may_change(of) =>
                {
                    self.owners[target.0 as usize] = self.owners[of.0 as usize];
                    continue;
                }
                Statement::Define(target, computation) => {
                    fused.map_or(Flat::Define(target, computation), |it| Flat::Fuse(target, it))
                }
                Statement::Replace { target, value } => {
                    Flat::Replace { target, value, condition: within.expect("it is in an `If`") }
                }
                Statement::Load { ref values, address, guard: None, .. }
                    if let Memory::Global(place) = address.memory
                        && let Parameter::Table(table) = &with.0[place] =>
                {
                    let bytes = table.bytes(with.1);
                    let table = bytes.chunks_exact(4).map(bytemuck::pod_read_unaligned).collect();
                    let (index, offset) = (address.index, address.offset);
                    Flat::Look { target: values[0], table, index, offset }
                }
                Statement::If { condition, ref body } => {
                    let start = self.statements.len();
                    self.add(body, Some(condition), with, fuser);
                    let skipped = self.statements.len() - start;
                    self.statements.insert(start, Flat::Unless { condition, skipped });
                    continue;
                }
                _ => unreachable!("a routine has no {statement:?}"),
            };
            self.statements.push(flat);
        }
    }

    /// A result that is a constant or an operand may be uniform, and so is copied to every point.
    fn copy_results(&mut self) {
        let (re, im) = &mut self.result;
        for result in [re].into_iter().chain(im) {
            let defined = self.statements.iter().filter_map(Flat::target);
            if !defined.chain(parts(self.inputs[0])).any(|value| value == *result) {
                let copy = Value(self.types.len() as u32);
                self.types.push(Type::Real);
                self.owners.push(copy);
                self.statements.push(Flat::Define(copy, Computation::Variable(*result)));
                *result = copy;
            }
        }
    }

    /// The owners of the values that a statement reads.
    fn owners_read(&self, statement: &Flat) -> Vec<Value> {
        statement.reads().iter().map(|value| self.owners[value.0 as usize]).collect()
    }

    /// Drops the statements whose work later ones have taken over.
    fn drop_unread(&mut self) {
        let mut are_read = vec![false; self.types.len()];
        parts(self.result).for_each(|value| are_read[value.0 as usize] = true);
        // From the end: how many statements are kept, from each place on.
        let (mut kept, mut counts) = (Vec::new(), vec![0]);
        while let Some(mut statement) = self.statements.pop() {
            if let Flat::Unless { skipped, .. } = &mut statement {
                *skipped = kept.len() - counts[counts.len() - 1 - *skipped];
            }
            if statement.target().is_none_or(|value| are_read[value.0 as usize]) {
                self.owners_read(&statement).iter().for_each(|it| are_read[it.0 as usize] = true);
                kept.push(statement);
            }
            counts.push(kept.len());
        }
        self.statements.extend(kept.into_iter().rev());
    }

    /// A register is used again once its value is dead, so that all of them fit the first cache.
    fn assign_registers(&mut self, are_numbers: &[bool]) {
        self.homes = vec![None; self.types.len()];
        let inputs = self.inputs.iter().zip(are_numbers);
        let inputs = inputs.flat_map(|(input, is_number)| parts(*input).zip([*is_number; 2]));
        for (value, is_uniform) in inputs.chain(self.constants.iter().map(|it| (it.0, true))) {
            self.homes[value.0 as usize] = Some(Home { register: self.registers, is_uniform });
            self.registers += 1;
        }
        let mut last_reads = vec![usize::MAX; self.types.len()];
        for (at, statement) in self.statements.iter().enumerate() {
            self.owners_read(statement).iter().for_each(|value| last_reads[value.0 as usize] = at);
        }
        parts(self.result).for_each(|value| last_reads[value.0 as usize] = usize::MAX);
        let mut free = Vec::new();
        for (at, statement) in self.statements.iter().enumerate() {
            if let Some(target) = statement.target() {
                self.homes[target.0 as usize].get_or_insert_with(|| {
                    let register = free.pop().unwrap_or(self.registers);
                    self.registers = self.registers.max(register + 1);
                    Home { register, is_uniform: false }
                });
            }
            let dead = self
                .owners_read(statement)
                .into_iter()
                .filter(|it| last_reads[it.0 as usize] == at);
            for home in dead.map(|value| self.home(value)) {
                if !home.is_uniform && !free.contains(&home.register) {
                    free.push(home.register);
                }
            }
        }
    }

    #[inline(always)]
    pub fn home(&self, value: Value) -> Home {
        self.homes[self.owners[value.0 as usize].0 as usize]
            .expect("a value is defined before it is read")
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.types[value.0 as usize]
    }

    /// The operand that it multiplies each part of the value by, if that is real, and all it does.
    pub fn real_factor(&self) -> Option<usize> {
        let (value, operands) = self.inputs.split_first()?;
        let is_product = |to: Value, a: Value, b: Value| {
            let products =
                [(a, b), (b, a)].map(|(a, b)| Computation::Binary(Operator::Multiply, a, b));
            products.into_iter().any(|how| self.defines(to, how))
        };
        let is_factor = |&(factor, im): &Parts| {
            im.is_none()
                && parts(self.result).zip(parts(*value)).all(|(to, x)| is_product(to, x, factor))
        };
        operands.iter().position(is_factor).filter(|_| value.1.is_some() == self.result.1.is_some())
    }

    fn defines(&self, value: Value, how: Computation) -> bool {
        self.statements.iter().any(|it| matches!(*it, Flat::Define(a, b) if (a, b) == (value, how)))
    }

    /// What it multiplies each part of a complex value by, if it does no more than change signs.
    pub fn signs(&self) -> Option<[f64; 2]> {
        let sign = |from: Value, to: Value| match self.defines(to, Computation::Negate(from)) {
            true => Some(-1.0),
            false => (to == from).then_some(1.0),
        };
        let ((re, im), result) = (self.inputs[0], self.result);
        Some([sign(re, result.0)?, sign(im?, result.1?)?])
    }
}
