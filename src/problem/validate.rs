//! Refuses what cannot be computed, naming the field at fault.

use super::builder::{ProblemBuilder, SideRequest};
use super::text::{Named, join};
use super::{ArrayType, Kind, Layout, Placement, Precision, Problem, extent, overlap};
use crate::error::{Error, Result};

const MAX_RANK: usize = 3;
const MAX_LENGTH: u64 = 1 << 32;
const MAX_ELEMENTS: u64 = 1 << 40;

/// The names of one side's fields.
pub(super) struct Fields {
    pub array_type: &'static str,
    pub strides: &'static str,
    pub distance: &'static str,
    pub offsets: &'static str,
}

pub(super) const INPUT: Fields =
    Fields { array_type: "itype", strides: "istride", distance: "idist", offsets: "ioffset" };
pub(super) const OUTPUT: Fields =
    Fields { array_type: "otype", strides: "ostride", distance: "odist", offsets: "ooffset" };

fn require(holds: bool, field: &'static str, reason: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(field, reason())) }
}

/// What must hold before defaults can be worked out.
pub(super) fn request(request: &ProblemBuilder) -> Result<()> {
    let rank = request.lengths.len();
    require(rank > 0, "lengths", || "there must be at least one".into())?;
    require(rank <= MAX_RANK, "lengths", || {
        format!("{rank} dimensions are past the limit of {MAX_RANK} transform dimensions")
    })?;
    for &length in &request.lengths {
        require(length > 0, "lengths", || "a length cannot be zero".into())?;
        require(length <= MAX_LENGTH, "lengths", || {
            format!("{length} is past the limit of 2^32 points in a length")
        })?;
    }
    require(request.batch > 0, "batch", || "it cannot be zero".into())?;
    let rounded_scale = match request.precision {
        Precision::F32 => f64::from(request.scale as f32),
        Precision::F64 => request.scale,
    };
    require(rounded_scale.is_finite(), "scale", || {
        format!("{:?} is not finite in {}", request.scale, request.precision.name())
    })?;
    let (input_type, output_type) = request.kind.default_types();
    side_request(request, &request.input, input_type, &INPUT)?;
    side_request(request, &request.output, output_type, &OUTPUT)
}

fn side_request(
    request: &ProblemBuilder,
    side: &SideRequest,
    default_type: ArrayType,
    fields: &Fields,
) -> Result<()> {
    let fitting: &[ArrayType] = match default_type {
        ArrayType::Real => &[ArrayType::Real],
        ArrayType::ComplexInterleaved => &[ArrayType::ComplexInterleaved, ArrayType::ComplexPlanar],
        _ => &[ArrayType::HermitianInterleaved, ArrayType::HermitianPlanar],
    };
    let array_type = side.array_type.unwrap_or(default_type);
    require(fitting.contains(&array_type), fields.array_type, || {
        let (kind, fitting) = (request.kind, join(fitting, " or "));
        format!("the array type {array_type} does not fit this side of {kind}: use {fitting}")
    })?;
    let rank = request.lengths.len();
    let strides = side.strides.as_ref().map_or(rank, Vec::len);
    require(strides == rank, fields.strides, || {
        format!("the stride count is {strides}, but the rank is {rank}")
    })?;
    let offsets = side.offsets.as_ref().map_or(1, Vec::len);
    require((1..=2).contains(&offsets), fields.offsets, || {
        format!("give one offset for each plane, not {offsets}")
    })
}

/// What must hold of the finished layouts.
pub(super) fn layouts(request: &ProblemBuilder, problem: &Problem) -> Result<()> {
    side_size(problem, &problem.input, &request.input, &INPUT)?;
    side_size(problem, &problem.output, &request.output, &OUTPUT)?;
    if problem.placement == Placement::InPlace {
        match problem.kind {
            Kind::C2c => sides_are_equal(&problem.input, &problem.output)?,
            Kind::R2c => sides_match(&problem.input, &INPUT, &problem.output, &OUTPUT)?,
            Kind::C2r => sides_match(&problem.output, &OUTPUT, &problem.input, &INPUT)?,
        }
        require(
            problem.input_elements(0).max(problem.output_elements(0)) <= MAX_ELEMENTS,
            "lengths",
            past_the_buffer_limit,
        )?;
    }
    is_disjoint(problem, &problem.output, &OUTPUT, "output elements overlap")?;
    if problem.placement == Placement::InPlace {
        is_disjoint(problem, &problem.input, &INPUT, "in place, input elements overlap")?;
    }
    Ok(())
}

fn past_the_buffer_limit() -> String {
    "the data would overflow the limit of 2^40 elements in a buffer".into()
}

fn side_size(problem: &Problem, side: &Layout, given: &SideRequest, fields: &Fields) -> Result<()> {
    require(side.array_type.planes() == 2 || side.offsets[1] == 0, fields.offsets, || {
        format!("two offsets were given, but {} data has one plane", side.array_type)
    })?;
    let axes = problem.axes(side);
    let transform = &axes[..problem.lengths.len()];
    let count = |axes: &[(u64, u64)]| {
        axes.iter().fold(1u64, |product, (length, _)| product.saturating_mul(*length))
    };
    let highest_offset = side.offsets[0].max(side.offsets[1]);
    let sizes = [
        ("lengths", count(transform)),
        (if given.strides.is_some() { fields.strides } else { "lengths" }, extent(transform)),
        ("batch", count(&axes)),
        (if given.distance.is_some() { fields.distance } else { "batch" }, extent(&axes)),
        (fields.offsets, extent(&axes).saturating_add(highest_offset)),
    ];
    sizes
        .into_iter()
        .try_for_each(|(field, size)| require(size <= MAX_ELEMENTS, field, past_the_buffer_limit))
}

fn is_disjoint(problem: &Problem, side: &Layout, fields: &Fields, what: &str) -> Result<()> {
    let axes = problem.axes(side);
    require(!overlap::overlaps(&axes[..problem.lengths.len()]), fields.strides, || {
        format!("{what} with strides {}", join(&side.strides, "x"))
    })?;
    require(!overlap::overlaps(&axes), fields.distance, || {
        format!("{what} between transforms at distance {}", side.distance)
    })
}

fn sides_are_equal(input: &Layout, output: &Layout) -> Result<()> {
    let differs = |other: &str| format!("in place, it must equal {other}");
    require(input.array_type == output.array_type, OUTPUT.array_type, || {
        differs(INPUT.array_type)
    })?;
    require(input.strides == output.strides, OUTPUT.strides, || differs(INPUT.strides))?;
    require(input.distance == output.distance, OUTPUT.distance, || differs(INPUT.distance))?;
    require(input.offsets == output.offsets, OUTPUT.offsets, || differs(INPUT.offsets))
}

/// In place, each real row must start where its Hermitian row does.
fn sides_match(
    real: &Layout,
    real_fields: &Fields,
    hermitian: &Layout,
    hermitian_fields: &Fields,
) -> Result<()> {
    require(hermitian.array_type.planes() == 1, hermitian_fields.array_type, || {
        "in place, a real transform needs interleaved data".into()
    })?;
    for (side, fields) in [(real, real_fields), (hermitian, hermitian_fields)] {
        require(side.strides[0] == 1, fields.strides, || {
            "in place, a real transform needs a first stride of 1".into()
        })?;
    }
    let is_twice = |real: u64, complex: u64, field, other: &str| {
        require(real == 2 * complex, field, || {
            format!("in place, it must be twice {other}, but {real} is not twice {complex}")
        })
    };
    for (real, complex) in real.strides.iter().zip(&hermitian.strides).skip(1) {
        is_twice(*real, *complex, real_fields.strides, hermitian_fields.strides)?;
    }
    is_twice(real.distance, hermitian.distance, real_fields.distance, hermitian_fields.distance)?;
    is_twice(real.offsets[0], hermitian.offsets[0], real_fields.offsets, hermitian_fields.offsets)
}
