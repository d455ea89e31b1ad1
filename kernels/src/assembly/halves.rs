//! Conversions of 16-bit numbers. The oldest PTX that we print has none for bf16, which is the
//! upper half of an `f32`, and so takes only integer operations.

use super::Operand::{self, Constant};
use super::Operation;
use super::lower::Lowering;
use crate::ir::{Operator, Type};
use crate::number_types::{HALF_NAN, Storage};

const HALF_BITS: u64 = 16;
const UPPER_HALF: u64 = 0xffff_0000;
const ALL_BUT_SIGN: u64 = 0x7fff_ffff;
/// With a carry from the last bit that is kept, this rounds to nearest, and ties to even.
const JUST_UNDER_A_TIE: u64 = 0x7fff;

impl Lowering<'_> {
    fn on_words(&mut self, operator: Operator, left: Operand, right: Operand) -> Operand {
        self.plain(operator, Type::U32, left, right)
    }

    pub fn upper_half(&mut self, word: Operand) -> Operand {
        self.compute(Operation::ShiftRight(Type::U32), &[word, Constant(HALF_BITS)])
    }

    pub fn join_halves(&mut self, [lower, upper]: [Operand; 2]) -> Operand {
        self.compute(Operation::MultiplyAdd(Type::U32), &[upper, Constant(1 << HALF_BITS), lower])
    }

    pub fn widen_half(&mut self, storage: Storage, word: Operand, is_upper: bool) -> Operand {
        let bits = match (storage, is_upper) {
            (Storage::Bf16, true) => self.on_words(Operator::And, word, Constant(UPPER_HALF)),
            (Storage::Bf16, false) => {
                self.on_words(Operator::Multiply, word, Constant(1 << HALF_BITS))
            }
            _ => return self.compute(Operation::FromF16 { is_upper }, &[word]),
        };
        self.compute(Operation::Reinterpret { from: Type::U32, to: Type::Real }, &[bits])
    }

    pub fn round_to_halves(&mut self, storage: Storage, reals: [Operand; 2]) -> Operand {
        if storage != Storage::Bf16 {
            return self.compute(Operation::ToF16, &reals);
        }
        let halves = reals.map(|real| self.round_to_bf16(real));
        self.join_halves(halves)
    }

    fn round_to_bf16(&mut self, real: Operand) -> Operand {
        if let Constant(bits) = real {
            return Constant(Storage::Bf16.round(f32::from_bits(bits as u32)).into());
        }
        let bits =
            self.compute(Operation::Reinterpret { from: Type::Real, to: Type::U32 }, &[real]);
        let kept = self.upper_half(bits);
        let last_kept = self.on_words(Operator::And, kept, Constant(1));
        let nudged = self.on_words(Operator::Add, bits, Constant(JUST_UNDER_A_TIE));
        let nudged = self.on_words(Operator::Add, nudged, last_kept);
        let rounded = self.upper_half(nudged);
        let size = self.on_words(Operator::And, bits, Constant(ALL_BUT_SIGN));
        let least_nan = Constant(u64::from(f32::INFINITY.to_bits()) + 1);
        let is_number = self.on_words(Operator::Less, size, least_nan);
        self.compute(Operation::Select(Type::U32), &[rounded, Constant(HALF_NAN.into()), is_number])
    }
}
