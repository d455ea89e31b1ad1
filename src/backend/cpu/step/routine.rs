//! Evaluates an expression's routine for many points at once, one statement after another.

use super::Around;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fftune_kernels::expression::Routine;
use fftune_kernels::ir::{Computation, Memory, Operator, Parameter, Statement, Type, Value};
use fftune_kernels::leaf::HostReal;
use fftune_kernels::pass::Precision;
use std::marker::PhantomData;

/// Enough points that finding out what a statement does costs little beside doing it.
pub(super) const BATCH: usize = 128;

/// One value of each point, in any type. A `Bool` is a `u32`.
#[derive(Clone)]
#[repr(align(64))]
pub struct Register([u64; BATCH]);

impl Register {
    #[inline(always)]
    pub fn of<E: Pod>(&self) -> &[E] {
        &cast_slice(&self.0)[..BATCH]
    }

    #[inline(always)]
    pub fn of_mut<E: Pod>(&mut self) -> &mut [E] {
        &mut cast_slice_mut(&mut self.0)[..BATCH]
    }

    #[inline(always)]
    fn set<A: Pod, R: Pod, const N: usize>(
        &mut self,
        arguments: [&Self; N],
        function: impl Fn([A; N]) -> R,
    ) {
        let arguments = arguments.map(Self::of::<A>);
        for (at, result) in self.of_mut().iter_mut().enumerate() {
            *result = function(std::array::from_fn(|which| arguments[which][at]));
        }
    }

    #[inline(always)]
    fn copy(&mut self, other: &Self, is_wide: bool) {
        match is_wide {
            true => self.set([other], |[it]: [u64; 1]| it),
            false => self.set([other], |[it]: [u32; 1]| it),
        }
    }

    /// Takes the values of `then` where a condition holds.
    #[inline(always)]
    fn replace<E: Pod>(&mut self, condition: &Self, then: &Self) {
        let choices = condition.of::<u32>().iter().zip(then.of::<E>());
        for (own, (holds, then)) in self.of_mut::<E>().iter_mut().zip(choices) {
            *own = if *holds != 0 { *then } else { *own };
        }
    }
}

/// A statement of the routine, with no others inside it.
enum Step {
    Define(Value, Computation),
    /// A division by a power of two.
    Shift {
        target: Value,
        value: Value,
        bits: u32,
    },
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
    /// Skips so many steps if the condition holds for no point.
    Unless {
        condition: Value,
        skipped: usize,
    },
}

pub struct Evaluator<T> {
    /// The real part and any imaginary part of the value, and then of each operand.
    pub inputs: Vec<(Value, Option<Value>)>,
    pub result: (Value, Option<Value>),
    types: Vec<Type>,
    /// With their bits, or those of an `f64`.
    constants: Vec<(Value, u64)>,
    steps: Vec<Step>,
    precision: PhantomData<T>,
}

macro_rules! integers {
    ($integer:ty, $operator:expr, $target:expr, $both:expr) => {
        match $operator {
            Operator::Add => $target.set($both, |[a, b]: [$integer; 2]| a.wrapping_add(b)),
            Operator::Subtract => $target.set($both, |[a, b]: [$integer; 2]| a.wrapping_sub(b)),
            Operator::Multiply => $target.set($both, |[a, b]: [$integer; 2]| a.wrapping_mul(b)),
            Operator::Divide => $target.set($both, |[a, b]: [$integer; 2]| a / b.max(1)),
            Operator::Remainder => $target.set($both, |[a, b]: [$integer; 2]| a % b.max(1)),
            Operator::Less => $target.set($both, |[a, b]: [$integer; 2]| u32::from(a < b)),
            Operator::Equal => $target.set($both, |[a, b]: [$integer; 2]| u32::from(a == b)),
            Operator::And => $target.set($both, |[a, b]: [$integer; 2]| a & b),
            Operator::Or => $target.set($both, |[a, b]: [$integer; 2]| a | b),
        }
    };
}

impl<T: HostReal> Evaluator<T> {
    pub fn new(routine: Routine, precision: Precision) -> Self {
        let Routine { inputs, result, parameters, types, body } = routine;
        let (constants, steps) = Default::default();
        let mut evaluator =
            Self { inputs, result, types, constants, steps, precision: PhantomData };
        evaluator.add(&body, None, (&parameters, precision));
        evaluator
    }

    fn add(&mut self, body: &[Statement], within: Option<Value>, with: (&[Parameter], Precision)) {
        for statement in body {
            let step = match *statement {
                Statement::Define(value, Computation::Integer(bits) | Computation::Real(bits)) => {
                    self.constants.push((value, bits));
                    continue;
                }
                Statement::Define(target, computation) => self.definition(target, computation),
                Statement::Replace { target, value } => {
                    Step::Replace { target, value, condition: within.expect("it is in an `If`") }
                }
                Statement::Load { ref values, address, guard: None, .. }
                    if let Memory::Global(place) = address.memory
                        && let Parameter::Table(table) = &with.0[place] =>
                {
                    let bytes = table.bytes(with.1);
                    let table = bytes.chunks_exact(4).map(bytemuck::pod_read_unaligned).collect();
                    let (index, offset) = (address.index, address.offset);
                    Step::Look { target: values[0], table, index, offset }
                }
                Statement::If { condition, ref body } => {
                    let start = self.steps.len();
                    self.add(body, Some(condition), with);
                    let skipped = self.steps.len() - start;
                    self.steps.insert(start, Step::Unless { condition, skipped });
                    continue;
                }
                _ => unreachable!("a routine has no {statement:?}"),
            };
            self.steps.push(step);
        }
    }

    /// What it multiplies each part of a complex value by, if it does no more than change signs.
    pub fn signs(&self) -> Option<[f64; 2]> {
        let sign = |from: Value, to: Value| match self.steps.iter().find_map(|step| match step {
            Step::Define(target, computation) if *target == to => Some(*computation),
            _ => None,
        }) {
            Some(Computation::Negate(of)) => (of == from).then_some(-1.0),
            _ => (to == from).then_some(1.0),
        };
        let ((re, im), result) = (self.inputs[0], self.result);
        Some([sign(re, result.0)?, sign(im?, result.1?)?])
    }

    fn definition(&self, target: Value, computation: Computation) -> Step {
        if let Computation::Binary(Operator::Divide, value, divisor) = computation
            && self.type_of(value) != Type::Real
            && let Some((_, divisor)) = self.constants.iter().find(|it| it.0 == divisor)
            && divisor.is_power_of_two()
        {
            return Step::Shift { target, value, bits: divisor.ilog2() };
        }
        Step::Define(target, computation)
    }

    #[inline(always)]
    fn type_of(&self, value: Value) -> Type {
        self.types[value.0 as usize]
    }

    #[inline(always)]
    fn is_wide(&self, value: Value) -> bool {
        match self.type_of(value) {
            Type::Bool | Type::U32 => false,
            Type::U64 => true,
            Type::Real => size_of::<T>() == size_of::<u64>(),
        }
    }

    /// Makes sure of a register for each value, and puts the constants in place.
    #[inline(always)]
    pub fn prepare(&self, registers: &mut Vec<Register>) {
        registers.resize(registers.len().max(self.types.len()), Register([0; BATCH]));
        for &(value, bits) in &self.constants {
            let register = &mut registers[value.0 as usize];
            match self.type_of(value) {
                Type::Bool | Type::U32 => register.of_mut().fill(bits as u32),
                Type::U64 => register.of_mut().fill(bits),
                Type::Real => register.of_mut().fill(T::rounded(f64::from_bits(bits))),
            }
        }
    }

    /// From the registers of the inputs, which stay as they are, to those of the result.
    #[inline(always)]
    pub fn run(&self, registers: &mut [Register]) {
        let mut next = 0;
        while let Some(step) = self.steps.get(next) {
            next += 1;
            match *step {
                Step::Define(target, computation) => {
                    let (target_register, others) = apart(registers, target);
                    self.define((target, target_register), computation, others)
                }
                Step::Shift { target, value, bits } => {
                    let (target, others) = apart(registers, target);
                    match self.is_wide(value) {
                        true => target.set([others.get(value)], |[it]: [u64; 1]| it >> bits),
                        false => target.set([others.get(value)], |[it]: [u32; 1]| it >> bits),
                    }
                }
                Step::Replace { target, value, condition } => {
                    let (target, others) = apart(registers, target);
                    match self.is_wide(value) {
                        true => target.replace::<u64>(others.get(condition), others.get(value)),
                        false => target.replace::<u32>(others.get(condition), others.get(value)),
                    }
                }
                Step::Look { target, ref table, index, offset } => {
                    let (target, others) = apart(registers, target);
                    let word = |at: u64| table[at.wrapping_add_signed(offset) as usize];
                    match self.is_wide(index) {
                        true => target.set([others.get(index)], |[at]| word(at)),
                        false => target.set([others.get(index)], |[at]: [u32; 1]| word(at.into())),
                    }
                }
                Step::Unless { condition, skipped } => {
                    let conditions = registers[condition.0 as usize].of::<u32>();
                    if conditions.iter().fold(0, |any, holds| any | holds) == 0 {
                        next += skipped;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn define(&self, (value, target): (Value, &mut Register), how: Computation, others: Others) {
        let is_wide = self.is_wide(value);
        match how {
            Computation::Convert(from) if is_wide && !self.is_wide(from) => {
                target.set([others.get(from)], |[it]: [u32; 1]| u64::from(it))
            }
            Computation::Convert(from) if !is_wide && self.is_wide(from) => {
                target.set([others.get(from)], |[it]: [u64; 1]| it as u32)
            }
            Computation::Convert(from)
            | Computation::Reinterpret(from)
            | Computation::Variable(from) => target.copy(others.get(from), is_wide),
            Computation::SquareRoot(of) => target.set([others.get(of)], |[it]: [T; 1]| it.sqrt()),
            Computation::Negate(of) if self.type_of(of) == Type::Real => {
                target.set([others.get(of)], |[it]: [T; 1]| -it)
            }
            Computation::Negate(of) => target.set([others.get(of)], |[it]: [u32; 1]| it ^ 1),
            Computation::Binary(operator, left, right) => {
                let both = [others.get(left), others.get(right)];
                match self.type_of(left) {
                    Type::Bool | Type::U32 => integers!(u32, operator, target, both),
                    Type::U64 => integers!(u64, operator, target, both),
                    Type::Real => reals::<T>(operator, target, both),
                }
            }
            Computation::MultiplyAdd { factors: [left, right], addend, signs } => {
                let all = [others.get(left), others.get(right), others.get(addend)];
                match (signs.minus_product, signs.minus_addend) {
                    (false, false) => target.set(all, |[a, b, c]: [T; 3]| a.mul_add(b, c)),
                    (false, true) => target.set(all, |[a, b, c]: [T; 3]| a.mul_add(b, -c)),
                    (true, false) => target.set(all, |[a, b, c]: [T; 3]| (-a).mul_add(b, c)),
                    (true, true) => target.set(all, |[a, b, c]: [T; 3]| (-a).mul_add(b, -c)),
                }
            }
            Computation::Select { condition, then, otherwise } => {
                target.copy(others.get(otherwise), is_wide);
                match is_wide {
                    true => target.replace::<u64>(others.get(condition), others.get(then)),
                    false => target.replace::<u32>(others.get(condition), others.get(then)),
                }
            }
            Computation::Integer(_)
            | Computation::Real(_)
            | Computation::Parameter(_)
            | Computation::ThreadIndex
            | Computation::BlockIndex
            | Computation::SingleBits(_)
            | Computation::FromHalf { .. }
            | Computation::ToHalves { .. } => unreachable!("no step has {how:?}"),
        }
    }
}

#[inline(always)]
fn reals<T: HostReal>(operator: Operator, target: &mut Register, both: [&Register; 2]) {
    match operator {
        Operator::Add => target.set(both, |[a, b]: [T; 2]| a + b),
        Operator::Subtract => target.set(both, |[a, b]: [T; 2]| a - b),
        Operator::Multiply => target.set(both, |[a, b]: [T; 2]| a * b),
        Operator::Divide => target.set(both, |[a, b]: [T; 2]| a / b),
        Operator::Less => target.set(both, |[a, b]: [T; 2]| u32::from(a < b)),
        Operator::Equal => target.set(both, |[a, b]: [T; 2]| u32::from(a == b)),
        Operator::Remainder | Operator::And | Operator::Or => unreachable!("it is for integers"),
    }
}

/// The registers other than the one that a step writes.
struct Others<'a>(Around<'a, Register>);

impl<'a> Others<'a> {
    #[inline(always)]
    fn get(&self, value: Value) -> &'a Register {
        &self.0.get(value.0 as usize, 1)[0]
    }
}

#[inline(always)]
fn apart(registers: &mut [Register], target: Value) -> (&mut Register, Others<'_>) {
    let (target, others) = Around::part(registers, target.0 as usize..target.0 as usize + 1);
    (&mut target[0], Others(others))
}
