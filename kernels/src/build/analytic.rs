//! Functions of a complex number, from those of reals. They skip what a part that is zero leaves out.

use super::complex::Real;
use super::{Builder, Complex};
use crate::ir::Operator;

impl Builder {
    pub fn squared_size(&mut self, z: Complex) -> Real {
        let [re, im] = [z.re, z.im].map(|part| self.multiply_reals(part, part));
        self.add_reals(re, im)
    }

    pub fn size(&mut self, z: Complex) -> Real {
        if let (Real::Zero, only) | (only, Real::Zero) = (z.re, z.im) {
            return self.absolute(only);
        }
        // The square of a size may be out of range where the size is not. So it is taken near 1, by
        // powers of two that come from the top bits of the exponent, with no branch.
        let [across, up] = [z.re, z.im].map(|part| self.absolute(part));
        let about = self.add_reals(across, up);
        let (bits, (significand, bias)) = (self.bits(about), self.precision.format());
        let exponent = self.with_literal(Operator::And, bits, (2 * bias - 2) << significand);
        let both = self.literal(self.precision.bits_type(), (2 * bias - 1) << significand);
        let shrinking = self.on_bits(Operator::Subtract, both, exponent);
        let growing = self.with_literal(Operator::Add, exponent, 1 << significand);
        let [shrinking, growing] = [shrinking, growing].map(|bits| self.with_bits(bits));
        let scaled = self.multiply(Complex { re: across, im: up }, shrinking.into());
        let square = self.squared_size(scaled);
        let size = self.square_root(square);
        self.multiply_reals(size, growing)
    }

    /// By Smith's method, which squares nothing.
    pub fn quotient(&mut self, a: Complex, b: Complex) -> Complex {
        // As in NumPy, a complex number is multiplied by the reciprocal.
        let by = |builder: &mut Self, a: Complex, divisor: Real| {
            if a.im == Real::Zero {
                return builder.divide_reals(a.re, divisor).into();
            }
            let one = builder.number(1.0);
            let reciprocal = builder.divide_reals(one, divisor);
            builder.multiply(a, reciprocal.into())
        };
        if b.im == Real::Zero {
            return by(self, a, b.re);
        }
        let [across, up] = [b.re, b.im].map(|part| self.absolute(part));
        let is_steep = self.is_less(across, up);
        let [a, b] = [a, b].map(|z| self.select(is_steep, z.times_i(), z));
        let slope = self.divide_reals(b.im, b.re);
        let (divisor, turned) =
            (self.multiply_add(b.im, slope, b.re), self.multiply(a, slope.into()).times_i());
        let numerator = self.subtract(a, turned);
        by(self, numerator, divisor)
    }

    pub fn complex_exp(&mut self, z: Complex) -> Complex {
        if z.im == Real::Zero {
            return self.exp(z.re).into();
        }
        let [im, re] = self.sine_and_cosine(z.im);
        if z.re == Real::Zero {
            return Complex { re, im };
        }
        let size = self.exp(z.re);
        let power = self.multiply(Complex { re, im }, size.into());
        // Zero needs no phase.
        let vanishes = self.are_equal(size, Real::Zero);
        self.select(vanishes, Complex::ZERO, power)
    }

    pub fn complex_log(&mut self, z: Complex) -> Complex {
        let size = self.size(z);
        Complex { re: self.log(size), im: self.angle(z.re, z.im) }
    }

    /// The one whose real part is not negative.
    pub fn complex_root(&mut self, z: Complex) -> Complex {
        let (size, [across, up]) = (self.size(z), [z.re, z.im].map(|part| self.absolute(part)));
        let half = self.scale_real(across, 0.5);
        let mean = self.add_multiple(size, 0.5, half);
        let larger = self.square_root(mean);
        let (doubled, is_zero) = (self.add_reals(larger, larger), self.are_equal(mean, Real::Zero));
        let smaller = self.divide_reals(up, doubled);
        let smaller = self.pick(is_zero, Real::Zero, smaller);
        let is_left = self.is_below(z.re, 0.0);
        let (re, im) = (self.pick(is_left, smaller, larger), self.pick(is_left, larger, smaller));
        Complex { re, im: self.times_sign(im, z.im) }
    }

    pub fn complex_power(&mut self, base: Complex, exponent: Complex) -> Complex {
        let log = self.complex_log(base);
        let product = self.multiply(exponent, log);
        let (power, one) = (self.complex_exp(product), self.number(1.0));
        let is_positive = self.is_less(Real::Zero, exponent.re);
        let [base, exponent] = [base, exponent].map(|z| {
            let [re, im] = [z.re, z.im].map(|part| self.are_equal(part, Real::Zero));
            self.and(re, im)
        });
        let nothing = self.number(f64::NAN);
        let of_zero = self.select(is_positive, Complex::ZERO, Complex { re: nothing, im: nothing });
        let power = self.select(base, of_zero, power);
        self.select(exponent, one.into(), power)
    }

    pub fn complex_sine_and_cosine(&mut self, z: Complex) -> [Complex; 2] {
        let [sine, cosine] = self.sine_and_cosine(z.re);
        if z.im == Real::Zero {
            return [sine.into(), cosine.into()];
        }
        let [odd, even] = self.hyperbolic_sine_and_cosine(z.im);
        [(sine, cosine), (cosine, -sine)].map(|(re, im)| Complex {
            re: self.multiply_reals(re, even),
            im: self.multiply_reals(im, odd),
        })
    }
}
