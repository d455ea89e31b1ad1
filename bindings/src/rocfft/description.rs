//! rocFFT's enumerations and plan descriptions, as a problem.

use crate::boundary::{array, invalid, unsupported};
use fftune::{ArrayType, Direction, Kind, Placement, Precision, Problem, ProblemBuilder, Result};
use std::ffi::c_int;

const MAX_RANK: usize = 3;

/// One side's layout. What is `None` takes its default when a plan is made.
#[derive(Clone, Default)]
pub struct Side {
    array_type: Option<ArrayType>,
    offsets: Option<Vec<u64>>,
    strides: Option<Vec<u64>>,
    distance: Option<u64>,
}

pub fn widened(figures: &[usize]) -> Vec<u64> {
    figures.iter().map(|figure| *figure as u64).collect()
}

impl Side {
    /// # Safety
    /// Unless null, `offsets` has an entry for each plane, and `strides` has `rank`.
    pub unsafe fn read(
        array_type: c_int,
        offsets: *const usize,
        rank: usize,
        strides: *const usize,
        distance: usize,
    ) -> Result<Self> {
        let array_type = match array_type {
            0 => Some(ArrayType::ComplexInterleaved),
            1 => Some(ArrayType::ComplexPlanar),
            2 => Some(ArrayType::Real),
            3 => Some(ArrayType::HermitianInterleaved),
            4 => Some(ArrayType::HermitianPlanar),
            5 => None,
            _ => return Err(invalid("array type", format!("there is none numbered {array_type}"))),
        };
        let planes = array_type.map_or(1, ArrayType::planes);
        // SAFETY: the caller vouches for both arrays.
        let (offsets, strides) =
            unsafe { (array(offsets, planes), array(strides, rank.min(MAX_RANK))) };
        Ok(Self {
            array_type,
            offsets: offsets.map(widened),
            strides: strides.filter(|strides| !strides.is_empty()).map(widened),
            distance: (distance != 0).then_some(distance as u64),
        })
    }

    /// rocFFT ignores strides past a plan's dimensions.
    fn strides(&self, rank: usize) -> Option<&[u64]> {
        self.strides.as_deref().map(|strides| &strides[..rank.min(strides.len())])
    }
}

#[derive(Clone, Default)]
pub struct Description {
    pub input: Side,
    pub output: Side,
    pub scale: Option<f64>,
    /// What the caller asked for in vain. A plan without it would compute something else.
    pub refused: Option<&'static str>,
}

fn given<T>(
    builder: ProblemBuilder,
    value: Option<T>,
    set: fn(ProblemBuilder, T) -> ProblemBuilder,
) -> ProblemBuilder {
    match value {
        Some(value) => set(builder, value),
        None => builder,
    }
}

/// The arguments of `rocfft_plan_create` that say what to compute.
pub struct Transform {
    pub placement: c_int,
    pub transform_type: c_int,
    pub precision: c_int,
    pub lengths: Vec<u64>,
    pub batch: usize,
}

pub fn check_rank(rank: usize) -> Result<()> {
    match rank {
        1..=MAX_RANK => Ok(()),
        _ => Err(invalid("dimensions", format!("{rank} is not 1, 2 or 3"))),
    }
}

impl Description {
    pub fn problem(&self, transform: &Transform) -> Result<Problem> {
        if let Some(what) = self.refused {
            return Err(unsupported(what));
        }
        let unknown =
            |field, number| Err(invalid(field, format!("there is none numbered {number}")));
        let (kind, direction) = match transform.transform_type {
            0 => (Kind::C2c, Direction::Forward),
            1 => (Kind::C2c, Direction::Inverse),
            2 => (Kind::R2c, Direction::Forward),
            3 => (Kind::C2r, Direction::Inverse),
            other => return unknown("transform type", other),
        };
        let placement = match transform.placement {
            0 => Placement::InPlace,
            1 => Placement::OutOfPlace,
            other => return unknown("placement", other),
        };
        let precision = match transform.precision {
            0 => Precision::F32,
            1 => Precision::F64,
            2 => return Err(unsupported("half precision")),
            other => return unknown("precision", other),
        };
        let (Self { input, output, .. }, rank) = (self, transform.lengths.len());
        let mut builder = Problem::builder(kind, &transform.lengths);
        builder = builder.direction(direction).placement(placement).precision(precision);
        builder = given(builder, self.scale, ProblemBuilder::scale);
        builder = given(builder, input.array_type, ProblemBuilder::input_type);
        builder = given(builder, input.offsets.as_ref(), ProblemBuilder::input_offsets);
        builder = given(builder, input.strides(rank), ProblemBuilder::input_strides);
        builder = given(builder, input.distance, ProblemBuilder::input_distance);
        builder = given(builder, output.array_type, ProblemBuilder::output_type);
        builder = given(builder, output.offsets.as_ref(), ProblemBuilder::output_offsets);
        builder = given(builder, output.strides(rank), ProblemBuilder::output_strides);
        builder = given(builder, output.distance, ProblemBuilder::output_distance);
        builder.batch(transform.batch as u64).build()
    }
}
