//! The arrays and numbers that a problem's expressions name.

use super::text::{Named, excerpt, join, numbers};
use super::{Precision, Storage, span};
use crate::error::{Error, Result};
use std::fmt;
use std::str::FromStr;

pub(super) const FIELD: &str = "operand";

/// The type and the shape of something that an expression names. Each execution gives its data.
///
/// It prints as its type, its shape in brackets, and after an `@` any strides that are not those of a
/// packed array. With no brackets it is a number. The type is `real` or `complex` in the problem's
/// precision, or a storage such as `u8` or `complex-f16`.
///
/// ```
/// use fftune::{Operand, Storage};
///
/// assert_eq!("u8[16x1x320]".parse::<Operand>()?, Operand::real([16, 1, 320]).storage(Storage::U8));
/// assert_eq!(Operand::complex([4, 8]).strides([4, 1]).to_string(), "complex[4x8]@4x1");
/// assert_eq!(Operand::real_number().to_string(), "real");
/// # Ok::<(), fftune::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
#[non_exhaustive]
pub struct Operand {
    pub(crate) is_real: bool,
    pub(crate) storage: Storage,
    pub(crate) is_number: bool,
    /// Fastest first.
    pub(crate) lengths: Vec<u64>,
    /// In a problem, one for each length, and 0 wherever the length is 1.
    pub(crate) strides: Vec<u64>,
}

/// Those of an array with the first length fastest, and 0 along a length of 1. They saturate.
pub(super) fn packed_strides(lengths: &[u64]) -> Vec<u64> {
    let mut next = 1u64;
    let stride = |length: &u64| {
        let stride = if *length > 1 { next } else { 0 };
        next = next.saturating_mul(*length);
        stride
    };
    lengths.iter().map(stride).collect()
}

impl Operand {
    /// A packed array of reals. The shape is slowest first, and broadcasts as in NumPy.
    pub fn real(shape: impl AsRef<[u64]>) -> Self {
        let lengths = Vec::from_iter(shape.as_ref().iter().rev().copied());
        let (strides, storage) = (packed_strides(&lengths), Storage::Full);
        Self { is_real: true, storage, is_number: false, lengths, strides }
    }

    /// Likewise of interleaved complex numbers.
    pub fn complex(shape: impl AsRef<[u64]>) -> Self {
        Self { is_real: false, ..Self::real(shape) }
    }

    /// A real number that is passed by value.
    pub fn real_number() -> Self {
        Self { is_number: true, ..Self::real([]) }
    }

    /// A complex one.
    pub fn complex_number() -> Self {
        Self { is_number: true, ..Self::complex([]) }
    }

    /// Keeps an array's numbers in 8 or 16 bits.
    pub fn storage(self, storage: Storage) -> Self {
        Self { storage, ..self }
    }

    /// Sets an array's step along each dimension, fastest first. Its elements may overlap.
    pub fn strides(self, strides: impl AsRef<[u64]>) -> Self {
        Self { strides: strides.as_ref().to_vec(), ..self }
    }

    /// Whether it is real, and not complex.
    pub fn is_real(&self) -> bool {
        self.is_real
    }

    /// Whether it is a number, and not an array.
    pub fn is_number(&self) -> bool {
        self.is_number
    }

    /// How an array's numbers are kept.
    pub fn stored_as(&self) -> Storage {
        self.storage
    }

    /// In a problem, its step along each of the lengths and then of the loops: 0 where it is broadcast.
    pub fn steps(&self) -> &[u64] {
        &self.strides
    }

    /// The elements that an array's buffer needs.
    pub fn elements(&self) -> u64 {
        span(&Vec::from_iter(self.lengths.iter().copied().zip(self.strides.iter().copied())))
    }

    /// [`Operand::elements`] in bytes, for the problem's precision.
    pub fn bytes(&self, precision: Precision) -> u64 {
        self.elements() * (self.storage.real_bytes(precision) << u8::from(!self.is_real))
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.is_real, self.storage) {
            (true, Storage::Full) => f.write_str("real"),
            (false, Storage::Full) => f.write_str("complex"),
            (true, storage) => f.write_str(storage.name()),
            (false, storage) => write!(f, "complex-{}", storage.name()),
        }?;
        if self.is_number {
            return Ok(());
        }
        let is_packed = self.strides == packed_strides(&self.lengths);
        let needed =
            self.lengths.iter().rposition(|length| *length != 1).map_or(0, |last| last + 1);
        write!(f, "[{}]", join(self.lengths[..needed].iter().rev(), "x"))?;
        if is_packed {
            Ok(())
        } else {
            write!(f, "@{}", join(self.strides.iter().take(needed), "x"))
        }
    }
}

impl FromStr for Operand {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || {
            let examples = "real, complex[4x256], u8[256] or real[4x256]@4x1";
            Error::invalid(
                FIELD,
                format!("{} is not a type and shape such as {examples}", excerpt(text)),
            )
        };
        let lower_case = text.to_lowercase();
        let (word, array) =
            lower_case.split_once('[').map_or((&*lower_case, None), |(a, b)| (a, Some(b)));
        let complex = word.trim().strip_prefix("complex");
        let storage = match complex.unwrap_or(word.trim()) {
            "" | "real" if complex.is_some() != (word.trim() == "real") => Storage::Full,
            storage => Storage::from_name(storage).map_err(|_| malformed())?,
        };
        let operand = Self { is_real: complex.is_none(), storage, ..Self::real_number() };
        let Some(array) = array else { return Ok(operand) };
        let (shape, rest) = array.split_once(']').ok_or_else(malformed)?;
        let list = |text: &str| match text.trim() {
            "" => Ok(Vec::new()),
            text => numbers(FIELD, text, &['x', '×', ',']),
        };
        let packed = Self { is_real: operand.is_real, storage, ..Self::real(list(shape)?) };
        match rest.trim() {
            "" => Ok(packed),
            strides => Ok(packed.strides(list(strides.strip_prefix('@').ok_or_else(malformed)?)?)),
        }
    }
}
