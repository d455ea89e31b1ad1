//! The arguments of cuFFT's planning calls, as problems.

use crate::boundary::{array, invalid, required, unsupported};
use fftune::{Direction, Kind, Placement, Precision, Problem, ProblemBuilder, Result};
use std::ffi::c_int;

/// What a `cufftType` says.
pub type Type = (Kind, Precision);

pub fn type_numbered(number: c_int) -> Result<Type> {
    Ok(match number {
        0x29 => (Kind::C2c, Precision::F32),
        0x2a => (Kind::R2c, Precision::F32),
        0x2c => (Kind::C2r, Precision::F32),
        0x69 => (Kind::C2c, Precision::F64),
        0x6a => (Kind::R2c, Precision::F64),
        0x6c => (Kind::C2r, Precision::F64),
        _ => return Err(invalid("type", format!("there is none numbered {number:#x}"))),
    })
}

/// From the `cudaDataType`s of the input, the output and the arithmetic.
pub fn type_of_data(numbers: [c_int; 3]) -> Result<Type> {
    let [input, output, execution] = numbers.map(|number| match number {
        0 => Ok((Precision::F32, false)),
        1 => Ok((Precision::F64, false)),
        4 => Ok((Precision::F32, true)),
        5 => Ok((Precision::F64, true)),
        2 | 6 | 14 | 15 => Err(unsupported("half precision")),
        _ => Err(invalid("type", format!("data type {number} cannot be transformed"))),
    });
    let (input, output, (precision, _)) = (input?, output?, execution?);
    if (input.0, output.0) != (precision, precision) {
        return Err(unsupported("mixed precisions"));
    }
    match (input.1, output.1) {
        (true, true) => Ok((Kind::C2c, precision)),
        (false, true) => Ok((Kind::R2c, precision)),
        (true, false) => Ok((Kind::C2r, precision)),
        (false, false) => Err(invalid("type", "one side must be complex")),
    }
}

/// One side of the advanced layout: the lengths of the array that holds it, its stride and its distance.
pub type Embedding<T> = (*const T, T, T);

/// Everything but the placement and the direction, which come with each execution.
pub struct Request {
    pub transform: Type,
    builder: ProblemBuilder,
}

fn size(field: &'static str, figure: impl Into<i64>) -> Result<u64> {
    let figure = figure.into();
    u64::try_from(figure).map_err(|_| invalid(field, format!("{figure} is negative")))
}

impl Request {
    /// Lengths are slowest first.
    pub fn packed<T: Copy + Into<i64>>(
        lengths: &[T],
        transform: Result<Type>,
        batch: T,
    ) -> Result<Self> {
        let (kind, precision) = transform?;
        let lengths = lengths
            .iter()
            .rev()
            .map(|length| size("lengths", *length))
            .collect::<Result<Vec<_>>>()?;
        let builder =
            Problem::builder(kind, lengths).precision(precision).batch(size("batch", batch)?);
        Ok(Self { transform: (kind, precision), builder })
    }

    /// # Safety
    /// Each array is null, or has `rank` entries.
    pub unsafe fn many<T: Copy + Into<i64>>(
        rank: c_int,
        lengths: *const T,
        [input, output]: [Embedding<T>; 2],
        transform: Result<Type>,
        batch: T,
    ) -> Result<Self> {
        let rank @ 1..=3 = rank as usize else {
            return Err(invalid("lengths", format!("the rank is {rank}, not 1, 2 or 3")));
        };
        // SAFETY: the caller vouches for the arrays.
        let read = |pointer| unsafe { array::<T>(pointer, rank) };
        let mut request = Self::packed(required("n", read(lengths))?, transform, batch)?;
        // Without both embeddings, the strides and distances are ignored too.
        if let (Some(input_array), Some(output_array)) = (read(input.0), read(output.0)) {
            request.builder = (request.builder)
                .input_strides(strides("istride", input.1, input_array)?)
                .input_distance(size("idist", input.2)?)
                .output_strides(strides("ostride", output.1, output_array)?)
                .output_distance(size("odist", output.2)?);
        }
        Ok(request)
    }

    pub fn problem(
        &self,
        placement: Placement,
        direction: Direction,
        scale: f64,
    ) -> Result<Problem> {
        self.builder.clone().placement(placement).direction(direction).scale(scale).build()
    }
}

/// Fastest first. The slowest length of the holding array plays no part.
fn strides<T: Copy + Into<i64>>(field: &'static str, first: T, holding: &[T]) -> Result<Vec<u64>> {
    let mut strides = Vec::new();
    let mut stride = 1u64;
    for factor in [first].iter().chain(holding[1..].iter().rev()) {
        stride = stride.saturating_mul(size(field, *factor)?);
        if stride == 0 {
            return Err(invalid(field, "neither it nor a length of the embedding can be zero"));
        }
        strides.push(stride);
    }
    Ok(strides)
}
