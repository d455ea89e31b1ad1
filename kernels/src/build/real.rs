//! Arithmetic on single reals, and on their bits.

use super::complex::Real;
use super::{Builder, Complex, Guard};
use crate::ir::{Computation, Operator, Statement, Type, Value};
use crate::pass::Precision;

impl From<Real> for Complex {
    fn from(re: Real) -> Self {
        Self { re, im: Real::Zero }
    }
}

impl Complex {
    pub fn of(re: Value, im: Option<Value>) -> Self {
        Self { re: Real::Plus(re), im: im.map_or(Real::Zero, Real::Plus) }
    }
}

impl Builder {
    /// A real that whoever runs the statements provides.
    pub fn input(&mut self) -> Value {
        self.fresh(Type::Real, 0)
    }

    /// Even a zero is a real value here, so that it leaves a NaN a NaN.
    pub fn number(&mut self, number: f64) -> Real {
        Real::Plus(self.define_once(Type::Real, Computation::Real(number.to_bits()), 0))
    }

    /// The first in single precision, and the second in double.
    pub(super) fn by_precision<T>(&self, single: T, double: T) -> T {
        if self.precision == Precision::F32 { single } else { double }
    }

    /// `left * right + addend`, rounded once.
    pub(super) fn multiply_add(&mut self, left: Real, right: Real, addend: Real) -> Real {
        let (product, addend) = (self.multiply_reals(left, right), self.rounded(addend));
        self.add_reals(addend, product)
    }

    /// Likewise with a constant factor.
    pub(super) fn add_multiple(&mut self, value: Real, factor: f64, addend: Real) -> Real {
        let factor = self.number(factor);
        self.multiply_add(value, factor, addend)
    }

    pub(super) fn add_number(&mut self, value: Real, number: f64) -> Real {
        let number = self.number(number);
        self.add_reals(value, number)
    }

    /// The same value, with any product computed here and not fused into a later sum.
    pub(super) fn rounded(&mut self, value: Real) -> Real {
        self.computed(value.into()).re
    }

    pub(super) fn divide_reals(&mut self, left: Real, right: Real) -> Real {
        let [left, right] = [left, right].map(|real| self.real_value(real));
        Real::Plus(self.binary(Type::Real, Operator::Divide, left, right, 0))
    }

    pub fn square_root(&mut self, value: Real) -> Real {
        let value = self.real_value(value);
        Real::Plus(self.define_once(Type::Real, Computation::SquareRoot(value), 0))
    }

    pub fn is_less(&mut self, left: Real, right: Real) -> Guard {
        let [left, right] = [left, right].map(|real| self.real_value(real));
        Guard::When(self.binary(Type::Bool, Operator::Less, left, right, 1))
    }

    pub(super) fn is_below(&mut self, value: Real, limit: f64) -> Guard {
        let limit = self.number(limit);
        self.is_less(value, limit)
    }

    pub(super) fn is_above(&mut self, value: Real, limit: f64) -> Guard {
        let limit = self.number(limit);
        self.is_less(limit, value)
    }

    /// Whether it lies strictly between two numbers, which a NaN does not.
    pub(super) fn is_between(&mut self, value: Real, low: f64, high: f64) -> Guard {
        let (above, below) = (self.is_above(value, low), self.is_below(value, high));
        self.and(above, below)
    }

    pub fn are_equal(&mut self, left: Real, right: Real) -> Guard {
        if (left, right) == (Real::Zero, Real::Zero) {
            return Guard::Always;
        }
        let [left, right] = [left, right].map(|real| self.real_value(real));
        Guard::When(self.binary(Type::Bool, Operator::Equal, left, right, 1))
    }

    pub(super) fn pick(&mut self, guard: Guard, then: Real, otherwise: Real) -> Real {
        self.select(guard, then.into(), otherwise.into()).re
    }

    pub(super) fn pick_number(&mut self, guard: Guard, then: f64, otherwise: Real) -> Real {
        let then = self.number(then);
        self.pick(guard, then, otherwise)
    }

    /// The usual values, but for the threads where `is_rare` holds: only those run `instead`.
    pub(super) fn unless_rare<const N: usize>(
        &mut self,
        is_rare: Guard,
        usual: [Value; N],
        instead: impl FnOnce(&mut Self) -> [Value; N],
    ) -> [Value; N] {
        let targets = usual.map(|value| {
            let of = self.types[value.0 as usize];
            self.define(of, Computation::Variable(value), of.mask())
        });
        self.when(is_rare, |builder| {
            for (target, value) in targets.into_iter().zip(instead(builder)) {
                builder.push(Statement::Replace { target, value });
            }
        });
        targets
    }

    /// Returns the new value, as it is from then on.
    pub fn replace(&mut self, target: Value, value: Real) -> Real {
        let value = self.real_value(value);
        if value != target {
            self.push(Statement::Replace { target, value });
        }
        Real::Plus(value)
    }

    pub(super) fn sign_bit(&self) -> u64 {
        self.precision.bits_of(-0.0)
    }

    /// As an integer of the same width.
    pub(super) fn bits(&mut self, value: Real) -> Value {
        let (value, of) = (self.real_value(value), self.precision.bits_type());
        self.define_once(of, Computation::Reinterpret(value), of.mask())
    }

    pub(super) fn with_bits(&mut self, bits: Value) -> Real {
        let bits = self.convert(bits, self.precision.bits_type());
        Real::Plus(self.define_once(Type::Real, Computation::Reinterpret(bits), 0))
    }

    /// Of two integers of one type. It wraps.
    pub(super) fn on_bits(&mut self, operator: Operator, left: Value, right: Value) -> Value {
        let of = self.types[left.0 as usize];
        self.binary(of, operator, left, right, of.mask())
    }

    pub(super) fn with_literal(&mut self, operator: Operator, left: Value, right: u64) -> Value {
        let right = self.literal(self.types[left.0 as usize], right);
        self.on_bits(operator, left, right)
    }

    /// So many bits of an integer, from bit `lowest` on.
    pub(super) fn bit_field(&mut self, bits: Value, lowest: u32, count: u32) -> Value {
        let shifted = self.with_literal(Operator::Divide, bits, 1 << lowest);
        self.with_literal(Operator::And, shifted, (1 << count) - 1)
    }

    /// Whether an integer has none of these bits.
    pub(super) fn lacks(&mut self, bits: Value, mask: u64) -> Guard {
        let masked = self.with_literal(Operator::And, bits, mask);
        let zero = self.literal(self.types[bits.0 as usize], 0);
        Guard::When(self.binary(Type::Bool, Operator::Equal, masked, zero, 1))
    }

    /// `whole - offset`, for an integer that fits a significand. Placed in that of a power of two,
    /// it needs no conversion.
    pub(super) fn real_of(&mut self, whole: Value, offset: u64) -> Real {
        let power = (1u64 << self.precision.format().0) as f64;
        let whole = self.convert(whole, self.precision.bits_type());
        let bits = self.with_literal(Operator::Add, whole, self.precision.bits_of(power));
        let raised = self.with_bits(bits);
        self.add_number(raised, -(power + offset as f64))
    }

    pub(super) fn absolute(&mut self, value: Real) -> Real {
        let bits = self.bits(value);
        let size = self.with_literal(Operator::And, bits, self.sign_bit() - 1);
        self.with_bits(size)
    }

    /// Negated where the top bit of an integer of the same width is set.
    pub(super) fn flipped_by(&mut self, value: Real, bits: Value) -> Real {
        let (sign, own) =
            (self.with_literal(Operator::And, bits, self.sign_bit()), self.bits(value));
        let flipped = self.on_bits(Operator::Add, own, sign);
        self.with_bits(flipped)
    }

    /// Negated where another real is negative, or a negative zero.
    pub(super) fn times_sign(&mut self, value: Real, of: Real) -> Real {
        let bits = self.bits(of);
        self.flipped_by(value, bits)
    }
}
