//! Evaluates an expression's routine for a batch of points, with a loop for each statement.

use super::fusion::{Field, Fused};
use super::registers::{Home, Loop, Register, Target, unless};
use super::routine::{Flat, FlatRoutine};
use fearless_simd::{Level, Simd, dispatch};
use fftune_kernels::ir::{Computation, Operator, Type, Value};
use fftune_kernels::leaf::HostReal;
use std::hint::select_unpredictable;
use std::marker::PhantomData;

pub struct Evaluator<T> {
    pub routine: FlatRoutine,
    loops: Vec<Loop>,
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
    pub fn new(routine: FlatRoutine, level: Level) -> Self {
        let mut evaluator = Self { routine, loops: Vec::new(), precision: PhantomData };
        let each = |statement| dispatch!(level, simd => evaluator.loop_for(simd, statement));
        evaluator.loops = evaluator.routine.statements.iter().map(each).collect();
        evaluator
    }

    /// Makes sure of enough registers, and puts the constants in place.
    #[inline(always)]
    pub fn prepare(&self, registers: &mut Vec<Register>) {
        if registers.len() < self.routine.registers {
            registers.resize(self.routine.registers, Register::ZERO);
        }
        for &(value, bits) in &self.routine.constants {
            let register = &mut registers[self.routine.home(value).register];
            match self.routine.type_of(value) {
                Type::Bool | Type::U32 => register.set_uniform(bits as u32),
                Type::U64 => register.set_uniform(bits),
                Type::Real => register.set_uniform(T::rounded(f64::from_bits(bits))),
            }
        }
    }

    /// From the registers of the inputs to those of the result, for so many points.
    pub fn run(&self, registers: &mut [Register], count: usize) {
        let mut next = 0;
        while let Some(statement) = self.loops.get(next) {
            next += 1 + statement(registers, count);
        }
    }

    fn is_wide(&self, value: Value) -> bool {
        match self.routine.type_of(value) {
            Type::Bool | Type::U32 => false,
            Type::U64 => true,
            Type::Real => size_of::<T>() == size_of::<u64>(),
        }
    }

    fn loop_for<S: Simd>(&self, simd: S, statement: &Flat) -> Loop {
        let home = |value| self.routine.home(value);
        let to = |value| Target { simd, register: home(value).register };
        match *statement {
            Flat::Define(value, how) => self.definition(to(value), value, how),
            Flat::Fuse(value, ref fused) => self.fused(to(value), fused),
            Flat::Replace { target, value, condition } => {
                self.select(to(target), [condition, value])
            }
            Flat::Look { target, ref table, index, offset } => {
                let table = table.clone();
                let word = move |at: u64| table[at.wrapping_add_signed(offset) as usize];
                match self.is_wide(index) {
                    true => to(target).set([home(index)], move |[at]| word(at)),
                    false => to(target).set([home(index)], move |[at]: [u32; 1]| word(at.into())),
                }
            }
            Flat::Unless { condition, skipped } => unless(simd, home(condition), skipped),
        }
    }

    fn select<const N: usize>(&self, target: Target<impl Simd>, values: [Value; N]) -> Loop {
        let homes = values.map(|value| self.routine.home(value));
        match self.is_wide(values[1]) {
            true => target.select::<u64, N>(homes),
            false => target.select::<u32, N>(homes),
        }
    }

    fn fused(&self, target: Target<impl Simd>, fused: &Fused) -> Loop {
        let home = |value| self.routine.home(value);
        match *fused {
            Fused::Polynomial { of, ref coefficients } => {
                target.polynomial(home(of), coefficients.iter().map(|it| T::rounded(*it)).collect())
            }
            Fused::Field(Field { of, before, shift, mask, after }) if self.is_wide(of) => target
                .set([home(of)], move |[it]: [u64; 1]| {
                    (it.wrapping_add(before) >> shift & mask).wrapping_add(after)
                }),
            Fused::Field(Field { of, before, shift, mask, after }) => {
                let [before, mask, after] = [before, mask, after].map(|it| it as u32);
                target.set([home(of)], move |[it]: [u32; 1]| {
                    (it.wrapping_add(before) >> shift & mask).wrapping_add(after)
                })
            }
            Fused::IfLess(all) => target.set(all.map(home), |[a, b, then, otherwise]: [T; 4]| {
                select_unpredictable(a < b, then, otherwise)
            }),
            Fused::IfEqual(all) => target.set(all.map(home), |[a, b, then, otherwise]: [T; 4]| {
                select_unpredictable(a == b, then, otherwise)
            }),
            Fused::IfBetween(all) => {
                target.set(all.map(home), |[low, it, high, then, otherwise]: [T; 5]| {
                    select_unpredictable((low < it) & (it < high), then, otherwise)
                })
            }
        }
    }

    fn definition(&self, target: Target<impl Simd>, value: Value, how: Computation) -> Loop {
        let home = |value| self.routine.home(value);
        match how {
            Computation::Convert(from)
            | Computation::Reinterpret(from)
            | Computation::Variable(from) => match (self.is_wide(from), self.is_wide(value)) {
                (false, false) => target.set([home(from)], |[it]: [u32; 1]| it),
                (false, true) => target.set([home(from)], |[it]: [u32; 1]| u64::from(it)),
                (true, false) => target.set([home(from)], |[it]: [u64; 1]| it as u32),
                (true, true) => target.set([home(from)], |[it]: [u64; 1]| it),
            },
            Computation::SquareRoot(of) => target.set([home(of)], |[it]: [T; 1]| it.sqrt()),
            Computation::Negate(of) if self.routine.type_of(of) == Type::Real => {
                target.set([home(of)], |[it]: [T; 1]| -it)
            }
            Computation::Negate(of) => target.set([home(of)], |[it]: [u32; 1]| it ^ 1),
            Computation::Binary(operator, left, right) => {
                let both = [home(left), home(right)];
                match self.routine.type_of(left) {
                    Type::Bool | Type::U32 => integers!(u32, operator, target, both),
                    Type::U64 => integers!(u64, operator, target, both),
                    Type::Real => reals::<T>(operator, target, both),
                }
            }
            Computation::MultiplyAdd { factors: [left, right], addend, signs } => {
                let all = [home(left), home(right), home(addend)];
                match (signs.minus_product, signs.minus_addend) {
                    (false, false) => target.set(all, |[a, b, c]: [T; 3]| a.mul_add(b, c)),
                    (false, true) => target.set(all, |[a, b, c]: [T; 3]| a.mul_add(b, -c)),
                    (true, false) => target.set(all, |[a, b, c]: [T; 3]| (-a).mul_add(b, c)),
                    (true, true) => target.set(all, |[a, b, c]: [T; 3]| (-a).mul_add(b, -c)),
                }
            }
            Computation::Select { condition, then, otherwise } => {
                self.select(target, [condition, then, otherwise])
            }
            Computation::Integer(_)
            | Computation::Real(_)
            | Computation::Parameter(_)
            | Computation::ThreadIndex
            | Computation::BlockIndex
            | Computation::SingleBits(_)
            | Computation::FromHalf { .. }
            | Computation::ToHalves { .. } => unreachable!("no statement has {how:?}"),
        }
    }
}

fn reals<T: HostReal>(operator: Operator, target: Target<impl Simd>, both: [Home; 2]) -> Loop {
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
