//! The types of numbers: in arithmetic, and in memory.

/// The floating-point type of a transform.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Precision {
    /// Single precision.
    F32,
    /// Double precision.
    F64,
}

impl Precision {
    /// The size of one real number.
    pub fn real_bytes(self) -> u64 {
        match self {
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// The bits of the significand that a real stores, and the bias of its exponent.
    pub(crate) fn format(self) -> (u32, u64) {
        if self == Self::F32 { (23, 127) } else { (52, 1023) }
    }

    /// The size of one complex number.
    pub fn complex_bytes(self) -> u64 {
        2 * self.real_bytes()
    }
}

/// How each real number of an array is kept in memory. Arithmetic is always in the [`Precision`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Storage {
    /// In the precision itself.
    #[default]
    Full,
    /// IEEE 754's 16 bits, for an `f32` transform: 11 of precision, and numbers up to 65504.
    F16,
    /// bfloat16, for an `f32` transform: 8 bits of precision, and the range of `f32`.
    Bf16,
    /// Integers of 8 bits with a sign. Like the other integers, they are only read.
    I8,
    /// Integers of 8 bits with no sign, or booleans as 0 and 1.
    U8,
    /// Integers of 16 bits with a sign.
    I16,
    /// Integers of 16 bits with no sign.
    U16,
}

/// A NaN in both 16-bit formats.
pub(crate) const HALF_NAN: u16 = 0x7fff;

impl Storage {
    /// The size of one real number.
    pub fn real_bytes(self, precision: Precision) -> u64 {
        match self {
            Self::Full => precision.real_bytes(),
            Self::F16 | Self::Bf16 | Self::I16 | Self::U16 => 2,
            Self::I8 | Self::U8 => 1,
        }
    }

    /// Whether it holds whole numbers.
    pub fn is_integer(self) -> bool {
        self.least_integer().is_some()
    }

    pub(crate) fn least_integer(self) -> Option<i32> {
        match self {
            Self::Full | Self::F16 | Self::Bf16 => None,
            Self::U8 | Self::U16 => Some(0),
            Self::I8 => Some(i8::MIN.into()),
            Self::I16 => Some(i16::MIN.into()),
        }
    }

    /// The nearest 16-bit number, for either half storage. Every NaN becomes the one that GPUs give.
    #[doc(hidden)]
    pub fn round(self, real: f32) -> u16 {
        match self {
            _ if real.is_nan() => HALF_NAN,
            Self::Bf16 => half::bf16::from_f32(real).to_bits(),
            Self::F16 => half::f16::from_f32(real).to_bits(),
            Self::Full | Self::I8 | Self::U8 | Self::I16 | Self::U16 => unreachable!("no half"),
        }
    }

    /// The value of a number of 8 or 16 bits, exactly.
    #[doc(hidden)]
    #[inline]
    pub fn widen(self, bits: u16) -> f32 {
        match self {
            Self::Bf16 => half::bf16::from_bits(bits).to_f32(),
            Self::F16 => half::f16::from_bits(bits).to_f32(),
            Self::I8 => (bits as i8).into(),
            Self::U8 => (bits as u8).into(),
            Self::I16 => (bits as i16).into(),
            Self::U16 => bits.into(),
            Self::Full => unreachable!("it has more bits"),
        }
    }
}
