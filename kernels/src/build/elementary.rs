//! The elementary functions of a real, within 4 ulp.
//!
//! Each reduces its argument to a short range, and sums a Taylor series there. They take only
//! operations that round correctly, so every form of a kernel, and the host, gives the same bits.

use super::complex::Real;
use super::{Builder, Guard, Index};
use crate::ir::{Operator, Type, Value};
use crate::table::{Table, turn_words};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2};

/// Constants as sums of ever smaller doubles.
const QUARTER_TURN: [f64; 3] = [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];
const LOG_OF_TWO: [f64; 3] = [LN_2, 2.3190468138462996e-17, 5.707708438416212e-34];
/// The bits of a fraction of a turn that are made real at a time.
const PIECE_BITS: u32 = 16;

fn factorial(count: u32) -> f64 {
    (1..=count).map(f64::from).product()
}

fn alternating(term: u32) -> f64 {
    if term.is_multiple_of(2) { 1.0 } else { -1.0 }
}

impl Builder {
    /// The sum of `coefficient(k) * x^k` for `k` below `terms`.
    fn series(&mut self, x: Real, terms: u32, coefficient: impl Fn(u32) -> f64) -> Real {
        let (x, last) = (self.rounded(x), self.number(coefficient(terms - 1)));
        (0..terms - 1).rev().fold(last, |later, term| {
            let own = self.number(coefficient(term));
            self.multiply_add(later, x, own)
        })
    }

    /// `x + x^3 * series(x^2)`.
    fn odd_series(&mut self, x: Real, terms: u32, coefficient: impl Fn(u32) -> f64) -> Real {
        let square = self.multiply_reals(x, x);
        let (rest, cube) =
            (self.series(square, terms, coefficient), self.multiply_reals(x, square));
        self.multiply_add(cube, rest, x)
    }

    /// A constant as a sum of reals of the kernel's precision.
    fn parts(&self, doubles: [f64; 3]) -> [f64; 3] {
        let mut left = doubles[0];
        let singles = [(); 3].map(|()| {
            let part = f64::from((left + doubles[1]) as f32);
            left -= part;
            part
        });
        self.by_precision(singles, doubles)
    }

    /// Added to a small real, this leaves the nearest integer in the low bits.
    fn rounder(&self) -> f64 {
        1.5 * (1u64 << self.precision.format().0) as f64
    }

    /// Takes the nearest multiple of a constant from `x`. Returns the rest, and bits that end in
    /// that multiple.
    fn reduce(&mut self, x: Real, inverse: f64, parts: &[f64]) -> (Real, Value) {
        let rounder = self.number(self.rounder());
        let raised = self.add_multiple(x, inverse, rounder);
        let multiple = self.add_reals(raised, -rounder);
        let rest = parts.iter().fold(x, |rest, part| self.add_multiple(multiple, -part, rest));
        (rest, self.bits(raised))
    }

    pub(super) fn exp(&mut self, x: Real) -> Real {
        let (low, high) = self.by_precision((-104.0, 89.0), (-746.0, 710.0));
        let (underflows, overflows) = (self.is_below(x, low), self.is_above(x, high));
        let x = self.pick_number(underflows, low, x);
        let x = self.pick_number(overflows, high, x);
        let (rest, doublings) = self.reduce(x, LOG2_E, &self.parts(LOG_OF_TWO)[..2]);
        let power = self.series(rest, self.by_precision(8, 14), |term| 1.0 / factorial(term));
        // In two factors, since the power of two may be one that no real holds.
        let (significand, bias) = self.precision.format();
        let unbias = (2 * bias).wrapping_sub(self.precision.bits_of(self.rounder()));
        let both = self.with_literal(Operator::Add, doublings, unbias);
        let first = self.with_literal(Operator::Divide, both, 2);
        [first, self.on_bits(Operator::Subtract, both, first)].into_iter().fold(
            power,
            |power, exponent| {
                let bits = self.with_literal(Operator::Multiply, exponent, 1 << significand);
                let factor = self.with_bits(bits);
                let product = self.multiply_reals(power, factor);
                self.rounded(product)
            },
        )
    }

    pub fn log(&mut self, x: Real) -> Real {
        let ((significand, bias), x) = (self.precision.format(), self.rounded(x));
        let is_tiny =
            self.is_below(x, self.by_precision(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE));
        let raised = self.scale_real(x, (1u64 << significand) as f64);
        let normal = self.pick(is_tiny, raised, x);
        // It is `2^doublings * (1 + excess)`, with the second factor between the roots of 1/2 and 2.
        let [one, least] = [1.0, FRAC_1_SQRT_2].map(|real| self.precision.bits_of(real));
        let bits = self.bits(normal);
        let bits = self.with_literal(Operator::Add, bits, one - least);
        let exponent = self.bit_field(bits, significand, bias.count_ones() + 1);
        let doublings = self.real_of(exponent, bias);
        let lent = self.pick_number(is_tiny, significand.into(), Real::Zero);
        let doublings = self.add_reals(doublings, -lent);
        let fraction = self.bit_field(bits, 0, significand);
        let factor = self.with_literal(Operator::Add, fraction, least);
        let factor = self.with_bits(factor);
        // With `s = e / (2 + e)`, `log(1 + e) = 2 s + 2 s^3 / 3 + ...`, and `2 s = e - s e`.
        let (excess, above) = (self.add_number(factor, -1.0), self.add_number(factor, 1.0));
        let s = self.divide_reals(excess, above);
        let square = self.multiply_reals(s, s);
        let rest = self.series(square, self.by_precision(4, 10), |it| 2.0 / f64::from(2 * it + 3));
        let shortfall = self.multiply_add(-square, rest, excess);
        let log = self.multiply_add(-s, shortfall, excess);
        let [high, low, _] = self.parts(LOG_OF_TWO);
        let log =
            [low, high].into_iter().fold(log, |log, it| self.add_multiple(doublings, it, log));

        let (is_zero, is_negative) = (self.are_equal(x, Real::Zero), self.is_below(x, 0.0));
        let special = self.pick_number(is_zero, f64::NEG_INFINITY, x);
        let special = self.pick_number(is_negative, f64::NAN, special);
        let is_usual = self.is_between(x, 0.0, f64::INFINITY);
        self.pick(is_usual, log, special)
    }

    pub(super) fn sine_and_cosine(&mut self, x: Real) -> [Real; 2] {
        let x = self.rounded(x);
        let (rest, quarters) = self.reduce(x, FRAC_2_PI, &self.parts(QUARTER_TURN));
        let (rest, size) = (self.real_value(rest), self.absolute(x));
        // Beyond this, three reals hold too few digits of a quarter turn.
        let is_large = self.is_above(size, self.by_precision(2f64.powi(17), 2f64.powi(40)));
        let [rest, quarters] =
            self.unless_rare(is_large, [rest, quarters], |it| it.reduce_large(x));
        let rest = Real::Plus(rest);
        let sine = self.odd_series(rest, self.by_precision(4, 7), |term| {
            -alternating(term) / factorial(2 * term + 3)
        });
        let square = self.multiply_reals(rest, rest);
        let cosine = self.series(square, self.by_precision(5, 9), |term| {
            alternating(term) / factorial(2 * term)
        });
        let is_even = self.lacks(quarters, 1);
        let on_top = self.with_literal(Operator::Multiply, quarters, self.sign_bit() / 2);
        let one_more = self.with_literal(Operator::Add, on_top, self.sign_bit() / 2);
        [(sine, cosine, on_top), (cosine, sine, one_more)].map(|(even, odd, turn)| {
            let size = self.pick(is_even, even, odd);
            self.flipped_by(size, turn)
        })
    }

    /// As [`Builder::reduce`] by a quarter turn, for any size. `x` is a whole number times a power of
    /// two, and a table has the fraction of a turn that each such power leaves. Their product, in
    /// words of 32 bits, drops the whole turns.
    fn reduce_large(&mut self, x: Real) -> [Value; 2] {
        let ((significand, bias), words) = (self.precision.format(), turn_words(self.precision));
        let bits = self.bits(x);
        let exponent = self.bit_field(bits, significand, bias.count_ones() + 1);
        let exponent = self.convert(exponent, Type::U32);
        let row = self.at_most(&self.index(exponent), 2 * bias + 1);
        let table = self.table(Table::Turns);
        let whole = self.bit_field(bits, 0, significand);
        let whole = self.convert(whole, Type::U64);
        let whole = self.with_literal(Operator::Add, whole, 1 << significand);

        // The least word is first. An eighth of a turn more makes the top two bits the nearest quarter.
        let mut fraction: Vec<_> = (1..=words)
            .map(|word| self.literal(Type::U64, u64::from(word == words) << 29))
            .collect();
        for lowest in 0..=significand as usize / 32 {
            let (factor, mut carry) = (self.bit_field(whole, 32 * lowest as u32, 32), None);
            for (word, sum) in (0..).zip(&mut fraction[lowest..]) {
                let entry =
                    self.load_word(table, &(Index::from(word) + &(&row * words)), u32::MAX.into());
                let entry = self.integer(&entry);
                let entry = self.convert(entry, Type::U64);
                let product = self.on_bits(Operator::Multiply, factor, entry);
                let total = carry
                    .into_iter()
                    .chain([*sum])
                    .fold(product, |total, term| self.on_bits(Operator::Add, total, term));
                (*sum, carry) = (self.bit_field(total, 0, 32), Some(self.bit_field(total, 32, 32)));
            }
        }

        // From the top down, so that what cancels does so exactly. `low` keeps what `high` rounds off.
        let top = fraction[fraction.len() - 1];
        let first = self.bit_field(top, PIECE_BITS, PIECE_BITS - 2);
        let (first, mut weight) = (self.real_of(first, 1 << 13), 2f64.powi(-14));
        let first = self.scale_real(first, weight);
        let (mut high, mut low) = (self.rounded(first), Real::Zero);
        let pieces = fraction.iter().rev().flat_map(|word| [(*word, PIECE_BITS), (*word, 0)]);
        for (word, lowest) in pieces.skip(1).take(self.by_precision(4, 7)) {
            weight /= f64::from(1 << PIECE_BITS);
            let piece = self.bit_field(word, lowest, PIECE_BITS);
            let piece = self.real_of(piece, 0);
            let sum = self.add_multiple(piece, weight, high);
            let gained = self.add_reals(high, -sum);
            let lost = self.add_multiple(piece, weight, gained);
            (high, low) = (sum, self.add_reals(low, lost));
        }
        let [quarter, its_rest, _] = self.parts(QUARTER_TURN);
        // An infinity has no phase.
        let nothing = self.add_reals(x, -x);
        let terms = [(low, quarter), (high, its_rest), (high, quarter)];
        let rest =
            terms.into_iter().fold(nothing, |sum, (it, part)| self.add_multiple(it, part, sum));
        let rest = self.times_sign(rest, x);

        let quarters = self.bit_field(top, 30, 2);
        let quarters = self.convert(quarters, self.precision.bits_type());
        // Three quarters forwards are one back.
        let twice_sign = self.bit_field(bits, self.sign_bit().ilog2() - 1, 2);
        let twice_sign = self.with_literal(Operator::And, twice_sign, 2);
        let direction = self.with_literal(Operator::Add, twice_sign, 1);
        [self.real_value(rest), self.on_bits(Operator::Multiply, quarters, direction)]
    }

    pub(super) fn hyperbolic_sine_and_cosine(&mut self, x: Real) -> [Real; 2] {
        let (x, one) = (self.rounded(x), self.number(1.0));
        let (rising, size) = (self.exp(x), self.absolute(x));
        let falling = self.divide_reals(one, rising);
        let [sine, cosine] = [-falling, falling].map(|other| {
            let doubled = self.add_reals(rising, other);
            self.scale_real(doubled, 0.5)
        });
        let small = self.odd_series(x, self.by_precision(5, 9), |it| 1.0 / factorial(2 * it + 3));
        let cancels = self.is_below(size, 1.0);
        [self.pick(cancels, small, sine), cosine]
    }

    /// Of the point `x + iy`, from `-pi` to `pi`.
    pub(super) fn angle(&mut self, x: Real, y: Real) -> Real {
        let [across, up] = [x, y].map(|part| self.absolute(part));
        let is_steep = self.is_less(across, up);
        let [less, more] = [(across, up), (up, across)].map(|(a, b)| self.pick(is_steep, a, b));
        // Past a sixteenth of a turn, it is measured from the diagonal.
        let limit = self.scale_real(more, SQRT_2 - 1.0);
        let is_far = self.is_less(limit, less);
        let taken = [-more, less].map(|other| self.pick(is_far, other, Real::Zero));
        let [rise, run] = [(less, taken[0]), (more, taken[1])].map(|(a, b)| self.add_reals(a, b));
        let (slope, is_origin) = (self.divide_reals(rise, run), self.are_equal(run, Real::Zero));
        let slope = self.pick(is_origin, Real::Zero, slope);
        let angle = self.odd_series(slope, self.by_precision(8, 20), |term| {
            -alternating(term) / f64::from(2 * term + 3)
        });
        let bits = self.bits(x);
        let is_right = self.lacks(bits, self.sign_bit());
        let is_left = self.not(is_right);
        let turns: [(Guard, f64, f64); 3] =
            [(is_far, 1.0, FRAC_PI_4), (is_steep, -1.0, FRAC_PI_2), (is_left, -1.0, PI)];
        let angle = turns.into_iter().fold(angle, |angle, (applies, sign, start)| {
            let signed = self.scale_real(angle, sign);
            let turned = self.add_number(signed, start);
            self.pick(applies, turned, angle)
        });
        self.times_sign(angle, y)
    }

    pub fn real_power(&mut self, base: Real, exponent: Real) -> Real {
        let (size, exponent) = (self.absolute(base), self.rounded(exponent));
        let log = self.log(size);
        let (product, is_unit) =
            (self.multiply_reals(exponent, log), self.are_equal(log, Real::Zero));
        // One stays one, even to an infinite power.
        let product = self.pick(is_unit, Real::Zero, product);
        let power = self.exp(product);
        // A negative base has only whole powers, of which the odd ones are negative.
        let (steps, units) = (self.absolute(exponent), (1u64 << self.precision.format().0) as f64);
        let has_fraction = self.is_below(steps, units);
        let lift = self.pick_number(has_fraction, units, Real::Zero);
        let raised = self.add_reals(steps, lift);
        let (nearest, bits) = (self.add_reals(raised, -lift), self.bits(raised));
        let is_whole = self.are_equal(nearest, steps);
        let (is_even, counts_ones) = (self.lacks(bits, 1), self.is_below(steps, 2.0 * units));
        let signed = self.pick(is_even, power, -power);
        let signed = self.pick(counts_ones, signed, power);
        let is_finite = self.is_below(size, f64::INFINITY);
        let of_fraction = self.pick_number(is_finite, f64::NAN, power);
        let of_negative = self.pick(is_whole, signed, of_fraction);
        let is_negative = self.is_below(base, 0.0);
        let power = self.pick(is_negative, of_negative, power);
        let is_empty = self.are_equal(exponent, Real::Zero);
        self.pick_number(is_empty, 1.0, power)
    }
}
