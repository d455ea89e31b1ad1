//! rocFFT's enumerations and plan descriptions, as a problem.

use super::{DESCRIPTION, take_over};
use crate::boundary::{Outcome, array, invalid, unsupported};
use crate::vendor::{Library, Object};
use fftune::{
    ArrayType, Direction, Kind, Layout, Placement, Precision, Problem, ProblemBuilder, Result,
    Storage,
};
use std::ffi::c_int;
use std::ptr::null;
use std::sync::Arc;

const MAX_RANK: usize = 3;
/// By their numbers in `rocfft_array_type`.
const ARRAY_TYPES: [Option<ArrayType>; 6] = [
    Some(ArrayType::ComplexInterleaved),
    Some(ArrayType::ComplexPlanar),
    Some(ArrayType::Real),
    Some(ArrayType::HermitianInterleaved),
    Some(ArrayType::HermitianPlanar),
    None,
];

/// What a distance of 0 means to rocFFT and hipFFT: the last length times the last stride, even if
/// another stride is larger. `packed` is the problem without its layout.
pub fn default_distance(packed: &Problem, is_input: bool, strides: &[u64]) -> u64 {
    let (layout, lengths) = match is_input {
        true => (packed.input(), packed.input_lengths()),
        false => (packed.output(), packed.output_lengths()),
    };
    let is_padded =
        layout.array_type() == ArrayType::Real && packed.placement() == Placement::InPlace;
    let last_length = match lengths[..] {
        [only] if is_padded => 2 * (only / 2 + 1),
        _ => lengths[lengths.len() - 1],
    };
    last_length.saturating_mul(strides[strides.len() - 1])
}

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
        let unknown = || invalid("array type", format!("there is none numbered {array_type}"));
        let array_type = *ARRAY_TYPES.get(array_type as usize).ok_or_else(unknown)?;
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

    fn distance(&self, packed: &Problem, is_input: bool) -> Option<u64> {
        let strides = self.strides(packed.lengths().len());
        self.distance.or_else(|| Some(default_distance(packed, is_input, strides?)))
    }

    /// As [`Side::read`] took it, but for the offsets.
    fn arguments(&self) -> (c_int, usize, *const u64, u64) {
        let number = ARRAY_TYPES.iter().take_while(|each| **each != self.array_type).count();
        let (rank, strides) =
            self.strides.as_ref().map_or((0, null()), |it| (it.len(), it.as_ptr()));
        (number as c_int, rank, strides, self.distance.unwrap_or(0))
    }

    /// `usual` is the layout that this side has where nothing is said of it.
    fn offset_bytes(&self, usual: &Layout, precision: Precision) -> Option<Vec<usize>> {
        let array_type = self.array_type.unwrap_or(usual.array_type());
        let reals = array_type.element_bytes(precision) / precision.real_bytes();
        let bytes = reals * usual.storage().real_bytes(precision);
        Some(self.offsets.as_ref()?.iter().map(|it| it.wrapping_mul(bytes) as usize).collect())
    }
}

#[derive(Clone, Default)]
pub struct Description {
    pub input: Side,
    pub output: Side,
    pub scale: Option<f64>,
    /// What the caller asked for in vain. A plan without it would compute something else.
    refused: Option<&'static str>,
    /// rocFFT's own, once the caller has asked for what only that has. It gets every later setting.
    pub counterpart: Option<Arc<Object>>,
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

impl Transform {
    pub fn is_in_place(&self) -> bool {
        self.placement == 0
    }

    /// Of the problem with packed data.
    fn builder(&self) -> Result<ProblemBuilder> {
        let unknown =
            |field, number| Err(invalid(field, format!("there is none numbered {number}")));
        let (kind, direction) = match self.transform_type {
            0 => (Kind::C2c, Direction::Forward),
            1 => (Kind::C2c, Direction::Inverse),
            2 => (Kind::R2c, Direction::Forward),
            3 => (Kind::C2r, Direction::Inverse),
            other => return unknown("transform type", other),
        };
        let placement = match self.placement {
            0 => Placement::InPlace,
            1 => Placement::OutOfPlace,
            other => return unknown("placement", other),
        };
        let (precision, storage) = match self.precision {
            0 => (Precision::F32, Storage::Full),
            1 => (Precision::F64, Storage::Full),
            2 => (Precision::F32, Storage::F16),
            other => return unknown("precision", other),
        };
        let builder =
            Problem::builder(kind, &self.lengths).direction(direction).placement(placement);
        Ok(builder.precision(precision).storage(storage).batch(self.batch as u64))
    }
}

pub fn check_rank(rank: usize) -> Result<()> {
    match rank {
        1..=MAX_RANK => Ok(()),
        _ => Err(invalid("dimensions", format!("{rank} is not 1, 2 or 3"))),
    }
}

impl Description {
    /// rocFFT's own description, for a setting that we lack.
    pub fn hand_over(&mut self, what: &'static str) -> Outcome<&Object> {
        let counterpart = match self.counterpart.take() {
            Some(counterpart) => counterpart,
            None => {
                // What was refused before cannot be replayed.
                if let Some(earlier) = self.refused.replace(what) {
                    return Err(unsupported(earlier).into());
                }
                Arc::new(self.replay(take_over(unsupported(what))?)?)
            }
        };
        Ok(self.counterpart.insert(counterpart))
    }

    pub fn is_refused(&self) -> bool {
        self.refused.is_some() && self.counterpart.is_none()
    }

    /// A description of rocFFT's that says the same.
    pub fn replay(&self, library: &'static Library) -> Outcome<Object> {
        let counterpart = Object::plain(library, DESCRIPTION)?;
        self.replay_layout(&counterpart)?;
        if let Some(scale) = self.scale {
            // SAFETY: this is the signature of rocFFT's header.
            unsafe {
                library
                    .call("rocfft_plan_description_set_scale_factor", (counterpart.handle, scale))
            }?;
        }
        Ok(counterpart)
    }

    /// Gives rocFFT the layout without its offsets.
    pub fn replay_layout(&self, counterpart: &Object) -> Outcome {
        let (itype, irank, istrides, idist) = self.input.arguments();
        let (otype, orank, ostrides, odist) = self.output.arguments();
        let none = null::<u64>();
        let layout = (
            counterpart.handle,
            itype,
            otype,
            none,
            none,
            irank,
            istrides,
            idist,
            orank,
            ostrides,
            odist,
        );
        // SAFETY: this is the signature of rocFFT's header, and the arrays are as long as it reads.
        unsafe { counterpart.library.call("rocfft_plan_description_set_data_layout", layout) }
    }

    /// For each plane of the input and of the output, where offsets were given.
    pub fn offset_bytes(&self, transform: &Transform) -> Result<[Option<Vec<usize>>; 2]> {
        if self.input.offsets.is_none() && self.output.offsets.is_none() {
            return Ok([None, None]);
        }
        let usual = transform.builder()?.build()?;
        let sides = [(&self.input, usual.input()), (&self.output, usual.output())];
        Ok(sides.map(|(side, layout)| side.offset_bytes(layout, usual.precision())))
    }

    pub fn problem(&self, transform: &Transform) -> Result<Problem> {
        if let Some(what) = self.refused {
            return Err(unsupported(what));
        }
        let (Self { input, output, .. }, rank) = (self, transform.lengths.len());
        let mut builder = transform.builder()?;
        let packed = builder.build()?;
        // fftune would take it, but in a program for rocFFT it is a mistake.
        if input.array_type == Some(ArrayType::Real) && packed.kind() != Kind::R2c {
            return Err(invalid("itype", "only a forward real transform takes a real array"));
        }
        builder = given(builder, self.scale, ProblemBuilder::scale);
        builder = given(builder, input.array_type, ProblemBuilder::input_type);
        builder = given(builder, input.offsets.as_ref(), ProblemBuilder::input_offsets);
        builder = given(builder, input.strides(rank), ProblemBuilder::input_strides);
        builder = given(builder, input.distance(&packed, true), ProblemBuilder::input_distance);
        builder = given(builder, output.array_type, ProblemBuilder::output_type);
        builder = given(builder, output.offsets.as_ref(), ProblemBuilder::output_offsets);
        builder = given(builder, output.strides(rank), ProblemBuilder::output_strides);
        builder = given(builder, output.distance(&packed, false), ProblemBuilder::output_distance);
        builder.build()
    }
}
