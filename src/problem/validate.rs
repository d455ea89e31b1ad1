//! Refuses what cannot be computed, naming the field at fault.

use super::builder::{ProblemBuilder, SideRequest};
use super::text::{Named, join};
use super::{
    ArrayType, Direction, Layout, Placement, Precision, Problem, Storage, Transform, broadcast,
    filters, overlap, span, whole_lengths,
};
use crate::error::{Error, Result};

pub(super) const MAX_RANK: usize = 8;
const MAX_LENGTH: u64 = 1 << 32;
pub(super) const MAX_ELEMENTS: u64 = 1 << 40;

/// The names of one side's fields.
pub(super) struct Fields {
    pub array_type: &'static str,
    pub storage: &'static str,
    pub extents: &'static str,
    pub shift: &'static str,
    pub strides: &'static str,
    pub distance: &'static str,
    pub offsets: &'static str,
}

pub(super) const INPUT: Fields = Fields {
    array_type: "itype",
    storage: "istorage",
    extents: "iextent",
    shift: "ishift",
    strides: "istride",
    distance: "idist",
    offsets: "ioffset",
};
pub(super) const OUTPUT: Fields = Fields {
    array_type: "otype",
    storage: "ostorage",
    extents: "oextent",
    shift: "oshift",
    strides: "ostride",
    distance: "odist",
    offsets: "ooffset",
};

pub(super) fn require(
    holds: bool,
    field: &'static str,
    reason: impl FnOnce() -> String,
) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(field, reason())) }
}

/// What must hold before defaults can be worked out.
pub(super) fn request(request: &ProblemBuilder) -> Result<()> {
    let rank = request.lengths.len();
    require(rank > 0, "lengths", || "there must be at least one".into())?;
    require(rank <= MAX_RANK, "lengths", || {
        format!("{rank} dimensions are past the limit of {MAX_RANK}")
    })?;
    require(!request.lengths.contains(&0), "lengths", || "a length cannot be zero".into())?;
    request.axes.as_deref().map_or(Ok(()), |named| axes(named, rank))?;
    for length in request.transformed_lengths() {
        require(length <= MAX_LENGTH, "lengths", || {
            format!("{length} is past the limit of 2^32 points in a length")
        })?;
    }
    require(request.batch > 0, "batch", || "it cannot be zero".into())?;
    request.loops.as_deref().map_or(Ok(()), |lengths| loops(lengths, request.batch))?;
    let rounded_scale = match request.precision {
        Precision::F32 => f64::from(request.scale as f32),
        Precision::F64 => request.scale,
    };
    require(rounded_scale.is_finite(), "scale", || {
        format!("{:?} is not finite in {}", request.scale, request.precision.name())
    })?;
    options_fit_transform(request)?;
    filters::validate(request)?;
    let (input_type, output_type) = request.transform.default_types();
    let [load, _, store] = request.expressions.parsed.each_ref().map(Option::is_some);
    side_request(
        request,
        &request.input,
        (input_type, load || input_type != ArrayType::Real),
        &INPUT,
    )?;
    side_request(request, &request.output, (output_type, store), &OUTPUT)?;
    require(!request.output.storage.is_integer(), OUTPUT.storage, || {
        format!("{} is only for the input and for operands", request.output.storage.name())
    })?;
    match request.transform {
        _ if !request.pads_real_rows() => Ok(()),
        Transform::C2r => {
            can_be_halved(request, (&request.output, &OUTPUT), (&request.input, &INPUT))
        }
        _ => can_be_halved(request, (&request.input, &INPUT), (&request.output, &OUTPUT)),
    }
}

fn options_fit_transform(request: &ProblemBuilder) -> Result<()> {
    let transform = request.transform;
    require(
        transform.is_fourier() || request.direction == Direction::Forward,
        "direction",
        || match transform.inverse() {
            Some(inverse) => {
                format!("{transform} cannot be inverse: {inverse} undoes it, with a scale")
            }
            None => format!("{transform} cannot be inverse: it has both directions in it already"),
        },
    )?;
    require(transform.is_cosine_or_sine() || !request.orthogonalize, "orthogonalize", || {
        format!("it is for cosine and sine transforms, not for {transform}")
    })?;
    require(
        transform != Transform::Dct1 || !request.transformed_lengths().contains(&1),
        "lengths",
        || "dct1 is not defined for a length of 1: each axis needs at least 2 points".into(),
    )
}

fn axes(named: &[i32], rank: usize) -> Result<()> {
    let rank = rank as i32;
    require(!named.is_empty(), "axes", || "there must be at least one".into())?;
    for (at, axis) in named.iter().enumerate() {
        require((-rank..rank).contains(axis), "axes", || {
            format!("axis {axis} is out of range for an array of {rank} dimension(s)")
        })?;
        let is_new = named[..at].iter().all(|earlier| (earlier - axis) % rank != 0);
        require(is_new, "axes", || format!("axis {} is named twice", axis.rem_euclid(rank)))?;
    }
    Ok(())
}

fn loops(lengths: &[u64], batch: u64) -> Result<()> {
    require(lengths.len() <= MAX_RANK, "loops", || {
        format!("{} are past the limit of {MAX_RANK}", lengths.len())
    })?;
    let product = lengths.iter().try_fold(1u64, |product, length| product.checked_mul(*length));
    require(product == Some(batch), "batch", || {
        format!("{batch} is not the product of the loops {}", join(lengths, "x"))
    })
}

/// If it `may_change`, a side may be real where the transform's is complex, or the reverse.
fn side_request(
    request: &ProblemBuilder,
    side: &SideRequest,
    (default_type, may_change): (ArrayType, bool),
    fields: &Fields,
) -> Result<()> {
    let fitting: &[ArrayType] = match default_type {
        ArrayType::Real => &[ArrayType::Real],
        ArrayType::ComplexInterleaved => &[ArrayType::ComplexInterleaved, ArrayType::ComplexPlanar],
        _ => &[ArrayType::HermitianInterleaved, ArrayType::HermitianPlanar],
    };
    let array_type = side.array_type.unwrap_or(default_type);
    let changed = if default_type == ArrayType::Real {
        ArrayType::ComplexInterleaved
    } else {
        ArrayType::Real
    };
    require(
        fitting.contains(&array_type) || (may_change && array_type == changed),
        fields.array_type,
        || {
            let (kind, fitting) = (request.transform, join(fitting, " or "));
            format!("the array type {array_type} does not fit this side of {kind}: use {fitting}")
        },
    )?;
    let rank = request.lengths.len();
    let strides = side.strides.as_ref().map_or(rank, Vec::len);
    require(strides == rank, fields.strides, || {
        format!("the stride count is {strides}, but the rank is {rank}")
    })?;
    let loops = request.loop_lengths().len();
    let distances = side.distances.as_ref().map_or(loops, Vec::len);
    require(distances == loops, fields.distance, || {
        format!("there are {distances} distance(s) for {loops} loop(s)")
    })?;
    require(
        !matches!(side.storage, Storage::F16 | Storage::Bf16)
            || request.precision == Precision::F32,
        fields.storage,
        || format!("{} is a storage of f32 problems, not of f64", side.storage.name()),
    )?;
    if let Some(given) = &side.extents {
        extents(
            given,
            &whole_lengths(&request.transformed_lengths(), default_type.is_hermitian()),
            fields.extents,
        )?;
    }
    let offsets = side.offsets.as_ref().map_or(1, Vec::len);
    require((1..=2).contains(&offsets), fields.offsets, || {
        format!("give one offset for each plane, not {offsets}")
    })
}

fn extents(given: &[u64], whole: &[u64], field: &'static str) -> Result<()> {
    require(given.len() == whole.len(), field, || {
        format!("there are {} extent(s) for {} transformed axes", given.len(), whole.len())
    })?;
    given.iter().zip(whole).try_for_each(|(extent, length)| {
        require(*extent > 0, field, || "an extent cannot be zero".into())?;
        require(extent <= length, field, || {
            format!("the extent {extent} is over the {length} elements that this axis has")
        })
    })
}

/// In place, a figure that is given only for the real side holds for the Hermitian one, halved.
fn can_be_halved(
    request: &ProblemBuilder,
    (real, real_fields): (&SideRequest, &Fields),
    (hermitian, hermitian_fields): (&SideRequest, &Fields),
) -> Result<()> {
    let check = |figures: &Option<Vec<u64>>, are_used: Vec<bool>, field, other: &str| {
        let mut used = figures.iter().flatten().zip(are_used);
        require(used.all(|(figure, is_used)| !is_used || figure % 2 == 0), field, || {
            format!("in place, it must be even, to be twice {other}; or else give {other} too")
        })
    };
    let are_stepped = |lengths: &[u64]| Vec::from_iter(lengths.iter().map(|length| *length > 1));
    if hermitian.strides.is_none() {
        let are_used = [vec![false], are_stepped(&request.lengths[1..])].concat();
        check(&real.strides, are_used, real_fields.strides, hermitian_fields.strides)?;
    }
    if hermitian.distances.is_none() {
        let are_used = are_stepped(&request.loop_lengths());
        check(&real.distances, are_used, real_fields.distance, hermitian_fields.distance)?;
    }
    if hermitian.offsets.is_none() {
        check(&real.offsets, vec![true], real_fields.offsets, hermitian_fields.offsets)?;
    }
    Ok(())
}

/// What must hold of the finished layouts. Returns the axis and the loop of any rows that overlap.
pub(super) fn layouts(
    request: &ProblemBuilder,
    problem: &Problem,
) -> Result<Option<(usize, usize)>> {
    side_size(problem, &problem.input, &request.input, &INPUT)?;
    side_size(problem, &problem.output, &request.output, &OUTPUT)?;
    if problem.placement == Placement::InPlace {
        planes_agree(problem)?;
        require(problem.transform.is_fourier() || !problem.sides_clash(), "placement", || {
            format!(
                "in place, both sides of {} need the same type, storage size, extents, strides, distances and offsets",
                problem.transform
            )
        })?;
        require(
            problem.input_elements(0).max(problem.output_elements(0)) <= MAX_ELEMENTS,
            "lengths",
            past_the_buffer_limit,
        )?;
    }
    let mut output = problem.dimensions(&problem.output);
    request.output.dropped.iter().for_each(|dimension| output[*dimension].0 = 1);
    if request.output.overlaps && overlap::overlaps(&output) {
        return broadcast::overlapping_rows(problem, &output).map(Some);
    }
    is_disjoint(&output, &problem.output, &OUTPUT, "output elements overlap")?;
    if problem.placement == Placement::InPlace {
        let input = problem.dimensions(&problem.input);
        is_disjoint(&input, &problem.input, &INPUT, "in place, input elements overlap")?;
    }
    Ok(None)
}

pub(super) fn past_the_buffer_limit() -> String {
    "the data would overflow the limit of 2^40 elements in a buffer".into()
}

fn side_size(problem: &Problem, side: &Layout, given: &SideRequest, fields: &Fields) -> Result<()> {
    require(side.array_type.planes() == 2 || side.offsets[1] == 0, fields.offsets, || {
        format!("two offsets were given, but {} data has one plane", side.array_type)
    })?;
    let axes = problem.dimensions(side);
    let transform = &axes[..problem.lengths.len()];
    let count = |axes: &[(u64, u64)]| {
        axes.iter().fold(1u64, |product, (length, _)| product.saturating_mul(*length))
    };
    let highest_offset = side.offsets[0].max(side.offsets[1]);
    let sizes = [
        ("lengths", count(transform)),
        (if given.strides.is_some() { fields.strides } else { "lengths" }, span(transform)),
        ("batch", count(&axes)),
        (if given.distances.is_some() { fields.distance } else { "batch" }, span(&axes)),
        (fields.offsets, span(&axes).saturating_add(highest_offset)),
    ];
    sizes
        .into_iter()
        .try_for_each(|(field, size)| require(size <= MAX_ELEMENTS, field, past_the_buffer_limit))
}

fn is_disjoint(axes: &[(u64, u64)], side: &Layout, fields: &Fields, what: &str) -> Result<()> {
    require(!overlap::overlaps(&axes[..side.strides.len()]), fields.strides, || {
        format!("{what} with strides {}", join(&side.strides, "x"))
    })?;
    require(!overlap::overlaps(axes), fields.distance, || {
        format!("{what} between transforms at distance {}", join(&side.distances, "x"))
    })
}

/// In place, both sides are in the same one or two buffers.
fn planes_agree(Problem { transform, input, output, .. }: &Problem) -> Result<()> {
    let agree = input.array_type.planes() == output.array_type.planes();
    let field = if *transform == Transform::C2r { INPUT.array_type } else { OUTPUT.array_type };
    require(agree, field, || match transform {
        Transform::C2c | Transform::Conv => format!("in place, it must equal {}", INPUT.array_type),
        _ => "in place, a real transform needs interleaved data".into(),
    })
}
