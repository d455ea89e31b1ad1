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
}

/// A NaN in both 16-bit formats.
pub(crate) const HALF_NAN: u16 = 0x7fff;

impl Storage {
    /// The size of one real number.
    pub fn real_bytes(self, precision: Precision) -> u64 {
        if self == Self::Full { precision.real_bytes() } else { 2 }
    }

    /// The nearest 16-bit number, for either half storage. Every NaN becomes the one that GPUs give.
    #[doc(hidden)]
    pub fn round(self, real: f32) -> u16 {
        match self {
            _ if real.is_nan() => HALF_NAN,
            Self::Bf16 => half::bf16::from_f32(real).to_bits(),
            Self::F16 | Self::Full => half::f16::from_f32(real).to_bits(),
        }
    }

    /// The value of a 16-bit number, exactly.
    #[doc(hidden)]
    pub fn widen(self, bits: u16) -> f32 {
        match self {
            Self::Bf16 => half::bf16::from_bits(bits).to_f32(),
            Self::F16 | Self::Full => half::f16::from_bits(bits).to_f32(),
        }
    }
}
