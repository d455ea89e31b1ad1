//! Complex arithmetic, with signs and zeros resolved while generating.

use super::{Builder, Guard, Index};
use crate::ir::{Computation, Operator, Signs, Type, Value};
use num_complex::Complex64;
use std::ops::Neg;

/// Zeros are tracked because compilers may not drop `x + 0`: padded and real data is full of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Real {
    Zero,
    Plus(Value),
    Minus(Value),
    /// Not computed yet, so that each sum which takes it becomes a multiply-add.
    Product {
        factors: [Value; 2],
        negative: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Complex {
    pub re: Real,
    pub im: Real,
}

impl Neg for Real {
    type Output = Real;
    fn neg(self) -> Real {
        match self {
            Self::Zero => Self::Zero,
            Self::Plus(value) => Self::Minus(value),
            Self::Minus(value) => Self::Plus(value),
            Self::Product { factors, negative } => Self::Product { factors, negative: !negative },
        }
    }
}

impl Neg for Complex {
    type Output = Complex;
    fn neg(self) -> Complex {
        Complex { re: -self.re, im: -self.im }
    }
}

impl Complex {
    pub const ZERO: Self = Self { re: Real::Zero, im: Real::Zero };

    pub fn conjugate(self) -> Self {
        Self { im: -self.im, ..self }
    }

    pub fn times_i(self) -> Self {
        Self { re: -self.im, im: self.re }
    }

    pub fn without_imaginary(self) -> Self {
        Self { im: Real::Zero, ..self }
    }
}

impl Builder {
    pub fn real_value(&mut self, real: Real) -> Value {
        match self.magnitude(real) {
            (value, false) => value,
            (value, true) => self.define(Type::Real, Computation::Negate(value), 0),
        }
    }

    /// Computes a real but for its sign, and tells whether that is a minus.
    fn magnitude(&mut self, real: Real) -> (Value, bool) {
        match real {
            Real::Zero => (self.define_once(Type::Real, Computation::Real(0), 0), false),
            Real::Plus(value) => (value, false),
            Real::Minus(value) => (value, true),
            Real::Product { factors: [left, right], negative } => {
                (self.multiply_factors(left, right), negative)
            }
        }
    }

    pub(super) fn add_reals(&mut self, left: Real, right: Real) -> Real {
        let mut define = |computation| self.define(Type::Real, computation, 0);
        match (left, right) {
            (Real::Zero, only) | (only, Real::Zero) => only,
            (Real::Plus(a), Real::Plus(b)) => {
                Real::Plus(define(Computation::Binary(Operator::Add, a, b)))
            }
            (Real::Minus(a), Real::Minus(b)) => {
                Real::Minus(define(Computation::Binary(Operator::Add, a, b)))
            }
            (Real::Plus(a), Real::Minus(b)) | (Real::Minus(b), Real::Plus(a)) => {
                Real::Plus(define(Computation::Binary(Operator::Subtract, a, b)))
            }
            // Of two products it is always the left one that is computed, so that the sum and the
            // difference of a butterfly share it.
            (other, Real::Product { factors, negative })
            | (Real::Product { factors, negative }, other) => {
                let (addend, minus_addend) = self.magnitude(other);
                let signs = Signs { minus_product: negative, minus_addend };
                let sum = Computation::MultiplyAdd { factors, addend, signs };
                Real::Plus(self.define(Type::Real, sum, 0))
            }
        }
    }

    pub(super) fn multiply_reals(&mut self, left: Real, right: Real) -> Real {
        if left == Real::Zero || right == Real::Zero {
            return Real::Zero;
        }
        let [left, right] = [left, right].map(|real| self.magnitude(real));
        Real::Product { factors: [left.0, right.0], negative: left.1 != right.1 }
    }

    pub(super) fn scale_real(&mut self, real: Real, factor: f64) -> Real {
        let signed = if factor < 0.0 { -real } else { real };
        if factor == 0.0 {
            Real::Zero
        } else if factor.abs() == 1.0 {
            signed
        } else {
            let magnitude =
                self.define_once(Type::Real, Computation::Real(factor.abs().to_bits()), 0);
            self.multiply_reals(signed, Real::Plus(magnitude))
        }
    }

    /// The same value, with its products computed here and not where it is used.
    pub fn computed(&mut self, value: Complex) -> Complex {
        let [re, im] = [value.re, value.im].map(|part| match part {
            Real::Product { factors: [left, right], negative } => {
                let product = Real::Plus(self.multiply_factors(left, right));
                if negative { -product } else { product }
            }
            _ => part,
        });
        Complex { re, im }
    }

    pub fn add(&mut self, left: Complex, right: Complex) -> Complex {
        Complex { re: self.add_reals(left.re, right.re), im: self.add_reals(left.im, right.im) }
    }

    pub fn subtract(&mut self, left: Complex, right: Complex) -> Complex {
        self.add(left, -right)
    }

    pub fn multiply(&mut self, left: Complex, right: Complex) -> Complex {
        let [straight, turned] =
            [(left, right.re), (left.times_i(), right.im)].map(|(value, factor)| Complex {
                re: self.multiply_reals(value.re, factor),
                im: self.multiply_reals(value.im, factor),
            });
        self.add(straight, turned)
    }

    pub fn scale(&mut self, value: Complex, factor: f64) -> Complex {
        Complex { re: self.scale_real(value.re, factor), im: self.scale_real(value.im, factor) }
    }

    /// Multiplies each part by its own factor, if it has one.
    pub fn scale_parts(&mut self, value: Complex, factors: [Option<Value>; 2]) -> Complex {
        let [re, im] = [(value.re, factors[0]), (value.im, factors[1])].map(|(part, factor)| {
            factor.map_or(part, |factor| self.multiply_reals(part, Real::Plus(factor)))
        });
        Complex { re, im }
    }

    pub fn multiply_factors(&mut self, left: Value, right: Value) -> Value {
        self.binary(Type::Real, Operator::Multiply, left, right, 0)
    }

    /// Multiplies by a constant of modulus 1. The larger of its parts is factored out, so that
    /// this last product is fused into the sums that follow.
    pub fn rotate(&mut self, value: Complex, root: Complex64) -> Complex {
        if root.re.abs() < root.im.abs() {
            return self.rotate(value.times_i(), Complex64::new(root.im, -root.re));
        }
        let turned = self.scale(value.times_i(), root.im / root.re);
        let sum = self.add(value, turned);
        self.scale(sum, root.re)
    }

    /// The two parts of a double-precision value, each rounded to the bits of an `f32`.
    pub fn single_precision_words(&mut self, value: Complex) -> [Index; 2] {
        [value.re, value.im].map(|part| {
            let part = self.real_value(part);
            let word = self.define(Type::U32, Computation::SingleBits(part), u32::MAX.into());
            self.index(word)
        })
    }

    pub fn select(&mut self, guard: Guard, then: Complex, otherwise: Complex) -> Complex {
        let condition = match guard {
            Guard::Always => return then,
            Guard::Never => return otherwise,
            Guard::When(condition) => condition,
        };
        let [re, im] =
            [(then.re, otherwise.re), (then.im, otherwise.im)].map(|(then, otherwise)| {
                if then == otherwise {
                    return then;
                }
                let [then, otherwise] = [then, otherwise].map(|real| self.real_value(real));
                Real::Plus(self.define(
                    Type::Real,
                    Computation::Select { condition, then, otherwise },
                    0,
                ))
            });
        Complex { re, im }
    }
}
