//! Expressions, over all lanes of a block at once. A lane holds the bits of its value.

use crate::ir::{Operator, Signs, Type};
use crate::pass::{Precision, Storage};

pub(super) fn single_bits(double: u64) -> u64 {
    Precision::F32.bits_of(f64::from_bits(double))
}

pub(super) fn map(result: &mut [u64], operand: &[u64], function: impl Fn(u64) -> u64) {
    for (result, operand) in result.iter_mut().zip(operand) {
        *result = function(*operand);
    }
}

fn combine(result: &mut [u64], [left, right]: [&[u64]; 2], function: impl Fn(u64, u64) -> u64) {
    for ((result, left), right) in result.iter_mut().zip(left).zip(right) {
        *result = function(*left, *right);
    }
}

/// Dividing by zero gives zero; the caller reports it if the lane is active.
pub(super) fn integers(operator: Operator, of: Type, result: &mut [u64], operands: [&[u64]; 2]) {
    let mask = of.mask();
    match operator {
        Operator::Add => combine(result, operands, |a, b| a.wrapping_add(b) & mask),
        Operator::Subtract => combine(result, operands, |a, b| a.wrapping_sub(b) & mask),
        Operator::Multiply => combine(result, operands, |a, b| a.wrapping_mul(b) & mask),
        Operator::Divide => combine(result, operands, |a, b| a.checked_div(b).unwrap_or(0)),
        Operator::Remainder => combine(result, operands, |a, b| a.checked_rem(b).unwrap_or(0)),
        Operator::Less => combine(result, operands, |a, b| (a < b).into()),
        Operator::Equal => combine(result, operands, |a, b| (a == b).into()),
        Operator::And => combine(result, operands, |a, b| a & b),
        Operator::Or => combine(result, operands, |a, b| a | b),
    }
}

pub(super) fn reals(operator: Operator, of: Precision, result: &mut [u64], operands: [&[u64]; 2]) {
    match of {
        Precision::F32 => {
            let decode = |bits| f32::from_bits(bits as u32);
            floats(operator, result, operands, decode, |real| real.to_bits().into());
        }
        Precision::F64 => floats(operator, result, operands, f64::from_bits, f64::to_bits),
    }
}

pub(super) fn square_root(of: Precision, result: &mut [u64], operand: &[u64]) {
    map(result, operand, |bits| match of {
        Precision::F32 => f32::from_bits(bits as u32).sqrt().to_bits().into(),
        Precision::F64 => f64::from_bits(bits).sqrt().to_bits(),
    });
}

pub(super) fn multiply_add(signs: Signs, of: Precision, result: &mut [u64], operands: [&[u64]; 3]) {
    let [product_sign, addend_sign] = [signs.minus_product, signs.minus_addend]
        .map(|is_minus| if is_minus { of.bits_of(-0.0) } else { 0 });
    let [left, right, addend] = operands;
    for (at, result) in result.iter_mut().enumerate() {
        let lanes = [left[at] ^ product_sign, right[at], addend[at] ^ addend_sign];
        *result = match of {
            Precision::F32 => {
                let [left, right, addend] = lanes.map(|bits| f32::from_bits(bits as u32));
                left.mul_add(right, addend).to_bits().into()
            }
            Precision::F64 => {
                let [left, right, addend] = lanes.map(f64::from_bits);
                left.mul_add(right, addend).to_bits()
            }
        };
    }
}

fn floats<T: rustfft::FftNum + PartialOrd>(
    operator: Operator,
    result: &mut [u64],
    operands: [&[u64]; 2],
    decode: impl Fn(u64) -> T,
    encode: impl Fn(T) -> u64,
) {
    match operator {
        Operator::Add => combine(result, operands, |a, b| encode(decode(a) + decode(b))),
        Operator::Subtract => combine(result, operands, |a, b| encode(decode(a) - decode(b))),
        Operator::Multiply => combine(result, operands, |a, b| encode(decode(a) * decode(b))),
        Operator::Divide => combine(result, operands, |a, b| encode(decode(a) / decode(b))),
        Operator::Less => combine(result, operands, |a, b| (decode(a) < decode(b)).into()),
        Operator::Equal => combine(result, operands, |a, b| (decode(a) == decode(b)).into()),
        Operator::Remainder | Operator::And | Operator::Or => {
            unreachable!("the program was type-checked")
        }
    }
}

pub(super) fn from_half(storage: Storage, is_upper: bool, result: &mut [u64], words: &[u64]) {
    let half = |word: u64| (if is_upper { word >> 16 } else { word }) as u16;
    map(result, words, |word| storage.widen(half(word)).to_bits().into());
}

pub(super) fn to_halves(storage: Storage, result: &mut [u64], reals: [&[u64]; 2]) {
    let half = |bits: u64| u64::from(storage.round(f32::from_bits(bits as u32)));
    combine(result, reals, |lower, upper| half(lower) | half(upper) << 16);
}
