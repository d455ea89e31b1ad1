//! Integer arithmetic as sums of digits with known ranges.
//!
//! Keeping sums symbolic turns the constant part of an address into an immediate, removes the
//! divisions and comparisons that ranges decide, and picks 32 bits wherever they are enough.

use super::Builder;
use crate::ir::{Computation, Operator, Type, Value};
use crate::numbers::greatest_common_divisor;
use std::ops::{Add, Mul, Sub};

/// `value / divisor % count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Digit {
    value: Value,
    divisor: u64,
    count: u64,
}

/// A constant plus multiples of digits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Index {
    constant: i64,
    /// Sorted, and without zero multiples.
    terms: Vec<(Digit, i64)>,
}

/// A condition, which may be decided while generating.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guard {
    Always,
    Never,
    When(Value),
}

impl From<u64> for Index {
    fn from(constant: u64) -> Self {
        Self { constant: constant as i64, terms: Vec::new() }
    }
}

impl Index {
    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn maximum(&self) -> u64 {
        let rising = self.terms.iter().filter(|(_, multiple)| *multiple > 0);
        let top = rising.fold(i128::from(self.constant), |sum, (digit, multiple)| {
            sum + i128::from(digit.count - 1) * i128::from(*multiple)
        });
        top.clamp(0, u64::MAX.into()) as u64
    }

    pub(super) fn minimum(&self) -> i64 {
        let falling = self.terms.iter().filter(|(_, multiple)| *multiple < 0);
        falling
            .fold(self.constant, |sum, (digit, multiple)| sum + (digit.count - 1) as i64 * multiple)
    }

    /// The sum of weight times coordinate.
    pub fn dot(weights: &[u64], coordinates: &[Index]) -> Index {
        weights
            .iter()
            .zip(coordinates)
            .fold(Index::default(), |sum, (&weight, coordinate)| sum + &(coordinate * weight))
    }

    pub(super) fn plus_multiple(mut self, other: &Index, factor: i64) -> Index {
        self.constant += other.constant * factor;
        for &(digit, multiple) in &other.terms {
            match self.terms.binary_search_by_key(&digit, |(known, _)| *known) {
                Ok(at) => self.terms[at].1 += multiple * factor,
                Err(at) => self.terms.insert(at, (digit, multiple * factor)),
            }
        }
        self.terms.retain(|(_, multiple)| *multiple != 0);
        self
    }

    fn of_digit(digit: Digit) -> Index {
        Index { constant: 0, terms: if digit.count > 1 { vec![(digit, 1)] } else { Vec::new() } }
    }

    /// `(high, low)` with `self = high * divisor + low`, and neither negative.
    fn separate(&self, divisor: u64) -> (Index, Index) {
        if self.constant < 0 || self.terms.iter().any(|(_, multiple)| *multiple < 0) {
            return (Index::default(), self.clone());
        }
        let divisor = divisor as i64;
        let (mut high, low): (Vec<_>, Vec<_>) =
            self.terms.iter().partition(|(_, multiple)| multiple % divisor == 0);
        high.iter_mut().for_each(|(_, multiple)| *multiple /= divisor);
        (
            Index { constant: self.constant / divisor, terms: high },
            Index { constant: self.constant % divisor, terms: low },
        )
    }

    /// Joins neighbouring digits of one value that are laid out as they were in it.
    fn joined_terms(&self) -> Vec<(Digit, i64)> {
        let mut joined: Vec<(Digit, i64)> = Vec::new();
        for &(digit, multiple) in &self.terms {
            let continues = |(low, low_multiple): &&mut (Digit, i64)| {
                low.value == digit.value
                    && low.divisor.checked_mul(low.count) == Some(digit.divisor)
                    && low_multiple.checked_mul(low.count as i64) == Some(multiple)
            };
            match joined.iter_mut().find(continues) {
                Some((low, _)) => low.count *= digit.count,
                None => joined.push((digit, multiple)),
            }
        }
        joined
    }
}

impl Add<&Index> for Index {
    type Output = Index;
    fn add(self, other: &Index) -> Index {
        self.plus_multiple(other, 1)
    }
}

impl Sub<&Index> for Index {
    type Output = Index;
    fn sub(self, other: &Index) -> Index {
        self.plus_multiple(other, -1)
    }
}

impl Mul<u64> for &Index {
    type Output = Index;
    fn mul(self, factor: u64) -> Index {
        Index::default().plus_multiple(self, factor as i64)
    }
}

fn type_for(maximum: u64) -> Type {
    if maximum <= u32::MAX.into() { Type::U32 } else { Type::U64 }
}

impl Builder {
    pub(super) fn index(&self, value: Value) -> Index {
        Index::of_digit(Digit {
            value,
            divisor: 1,
            count: self.maxima[value.0 as usize].saturating_add(1),
        })
    }

    /// Quotient and remainder of an index that is not negative.
    pub fn divide(&mut self, index: &Index, divisor: u64) -> (Index, Index) {
        let (high, low) = index.separate(divisor);
        if low.maximum() < divisor {
            return (high, low);
        }
        // In `tile * width + line`, a divisor that is a multiple of the width need not touch `line`.
        let largest =
            low.terms.iter().map(|(_, multiple)| multiple.unsigned_abs()).max().unwrap_or(1);
        let common = greatest_common_divisor(largest, divisor);
        let (coarse, fine) = low.separate(common);
        if common > 1 && fine.maximum() < common {
            let (quotient, remainder) = self.divide(&coarse, divisor / common);
            return (high + &quotient, &remainder * common + &fine);
        }
        let digit = match low.terms[..] {
            [(digit, 1)]
                if low.constant == 0 && (digit.count % divisor == 0 || !self.wraps(digit)) =>
            {
                digit
            }
            _ => Digit {
                value: self.integer(&low),
                divisor: 1,
                count: low.maximum().saturating_add(1),
            },
        };
        let quotient = Digit {
            divisor: digit.divisor * divisor,
            count: digit.count.div_ceil(divisor),
            ..digit
        };
        (high + &Index::of_digit(quotient), Index::of_digit(Digit { count: divisor, ..digit }))
    }

    pub fn remainder(&mut self, index: &Index, divisor: u64) -> Index {
        self.divide(index, divisor).1
    }

    /// The digits of an index in a mixed radix, fastest first, and what is left above them.
    pub fn digits(
        &mut self,
        index: &Index,
        sizes: impl IntoIterator<Item = u64>,
    ) -> (Vec<Index>, Index) {
        let mut rest = index.clone();
        let mut digits = Vec::new();
        for size in sizes {
            let (quotient, digit) = self.divide(&rest, size);
            digits.push(digit);
            rest = quotient;
        }
        (digits, rest)
    }

    /// `-index` modulo `length`, for an index below `length`.
    pub fn negate_modulo(&mut self, index: &Index, length: u64) -> Index {
        let at_zero = self.equal(index, 0);
        let mirrored =
            self.select_index(at_zero, &Index::default(), &(Index::from(length) - index));
        self.at_most(&mirrored, length - 1)
    }

    /// Computes an index that is not negative here, and from then on treats it as one digit.
    pub fn single_value(&mut self, index: &Index) -> Index {
        let value = self.integer(index);
        self.index(value)
    }

    /// Records a bound that holds wherever the result is used, but that ranges alone do not show.
    pub fn at_most(&mut self, index: &Index, maximum: u64) -> Index {
        if index.maximum() <= maximum {
            return index.clone();
        }
        // A value of its own, so that the bound does not leak to other uses of the same sum.
        let value = self.integer(index);
        let of = self.types[value.0 as usize];
        let zero = self.literal(of, 0);
        let bounded = self.define(of, Computation::Binary(Operator::Add, value, zero), maximum);
        self.index(bounded)
    }

    pub fn product(&mut self, left: &Index, right: &Index) -> Index {
        if let Some(constant) = left.as_constant() {
            return right * constant as u64;
        }
        let maximum = left.maximum().saturating_mul(right.maximum());
        let of = type_for(maximum.max(left.maximum()));
        let [left, right] = [left, right].map(|index| self.integer_as(index, of));
        let value = self.binary(of, Operator::Multiply, left, right, maximum);
        self.index(value)
    }

    pub fn select_index(&mut self, guard: Guard, then: &Index, otherwise: &Index) -> Index {
        let condition = match guard {
            Guard::Always => return then.clone(),
            Guard::Never => return otherwise.clone(),
            Guard::When(condition) => condition,
        };
        let maximum = then.maximum().max(otherwise.maximum());
        let of = type_for(maximum);
        let [then, otherwise] = [then, otherwise].map(|index| self.integer_as(index, of));
        let value =
            self.define_once(of, Computation::Select { condition, then, otherwise }, maximum);
        self.index(value)
    }

    /// For indices that are not negative.
    pub fn less(&mut self, left: &Index, right: &Index) -> Guard {
        if i128::from(left.maximum()) < right.minimum().into() {
            Guard::Always
        } else if i128::from(left.minimum()) >= right.maximum().into() {
            Guard::Never
        } else {
            self.compare(Operator::Less, left, right)
        }
    }

    pub fn equal(&mut self, index: &Index, constant: u64) -> Guard {
        if index.maximum() < constant || index.minimum() > constant as i64 {
            Guard::Never
        } else if index.as_constant().is_some() {
            Guard::Always
        } else {
            self.compare(Operator::Equal, index, &constant.into())
        }
    }

    fn compare(&mut self, operator: Operator, left: &Index, right: &Index) -> Guard {
        let of = type_for(left.maximum().max(right.maximum()));
        let [left, right] = [left, right].map(|index| self.integer_as(index, of));
        Guard::When(self.binary(Type::Bool, operator, left, right, 1))
    }

    pub fn and(&mut self, left: Guard, right: Guard) -> Guard {
        match (left, right) {
            (Guard::Never, _) | (_, Guard::Never) => Guard::Never,
            (Guard::Always, only) | (only, Guard::Always) => only,
            (Guard::When(left), Guard::When(right)) => {
                Guard::When(self.binary(Type::Bool, Operator::And, left, right, 1))
            }
        }
    }

    pub fn or(&mut self, left: Guard, right: Guard) -> Guard {
        match (left, right) {
            (Guard::Always, _) | (_, Guard::Always) => Guard::Always,
            (Guard::Never, only) | (only, Guard::Never) => only,
            (Guard::When(left), Guard::When(right)) => {
                Guard::When(self.binary(Type::Bool, Operator::Or, left, right, 1))
            }
        }
    }

    pub fn not(&mut self, guard: Guard) -> Guard {
        match guard {
            Guard::Always => Guard::Never,
            Guard::Never => Guard::Always,
            Guard::When(value) => {
                Guard::When(self.define_once(Type::Bool, Computation::Negate(value), 1))
            }
        }
    }

    /// Computes an index, in the narrowest type that holds it.
    pub fn integer(&mut self, index: &Index) -> Value {
        self.integer_as(index, type_for(index.maximum()))
    }

    fn integer_as(&mut self, index: &Index, of: Type) -> Value {
        let mut terms = index.joined_terms();
        let reach = |(digit, multiple): &(Digit, i64)| {
            (digit.count - 1).saturating_mul(multiple.unsigned_abs())
        };
        // Short rising terms first, so that they are summed in 32 bits.
        terms.sort_by_key(|term| (term.1 < 0, reach(term)));
        let mut sum = None;
        let mut maximum = 0u64;
        for term in terms.iter().filter(|(_, multiple)| *multiple > 0) {
            maximum = maximum.saturating_add(reach(term));
            let width = type_for(maximum);
            let product = self.term(term, width);
            sum = Some(sum.map_or(product, |sum| {
                let sum = self.convert(sum, width);
                self.binary(width, Operator::Add, sum, product, maximum)
            }));
        }
        let constant = self.literal(of, index.constant as u64);
        let maximum = maximum.saturating_add_signed(index.constant);
        let mut sum = match sum.map(|sum| self.convert(sum, of)) {
            Some(sum) if index.constant == 0 => sum,
            Some(sum) => self.binary(of, Operator::Add, sum, constant, maximum),
            None => constant,
        };
        for term in terms.iter().filter(|(_, multiple)| *multiple < 0) {
            let product = self.term(term, of);
            sum = self.binary(of, Operator::Subtract, sum, product, maximum);
        }
        sum
    }

    fn term(&mut self, &(digit, multiple): &(Digit, i64), of: Type) -> Value {
        let mut value = digit.value;
        let source = self.types[value.0 as usize];
        let quotient_maximum = self.maxima[value.0 as usize] / digit.divisor;
        if digit.divisor > 1 {
            let divisor = self.literal(source, digit.divisor);
            value = self.binary(source, Operator::Divide, value, divisor, quotient_maximum);
        }
        if self.wraps(digit) {
            let count = self.literal(source, digit.count);
            value = self.binary(source, Operator::Remainder, value, count, digit.count - 1);
        }
        value = self.convert(value, of);
        let factor = multiple.unsigned_abs();
        if factor == 1 {
            return value;
        }
        let maximum = self.maxima[value.0 as usize].saturating_mul(factor);
        let factor = self.literal(of, factor);
        self.binary(of, Operator::Multiply, value, factor, maximum)
    }

    fn wraps(&self, digit: Digit) -> bool {
        self.maxima[digit.value.0 as usize] / digit.divisor >= digit.count
    }

    pub(super) fn literal(&mut self, of: Type, number: u64) -> Value {
        let number = if of == Type::U32 { u64::from(number as u32) } else { number };
        self.define_once(of, Computation::Integer(number), number)
    }

    pub(super) fn convert(&mut self, value: Value, of: Type) -> Value {
        if self.types[value.0 as usize] == of {
            return value;
        }
        self.define_once(of, Computation::Convert(value), self.maxima[value.0 as usize])
    }
}
