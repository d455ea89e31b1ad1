//! One problem's fields, from options or from a row of a table.

use super::numbers;
use crate::failure::{Failure, Result};
use crate::output::excerpt;
use fftune::internal::recipes::NumberType;
use fftune::{
    ArrayType, Direction, Operand, Placement, Precision, Problem, ProblemBuilder, Transform,
};
use std::collections::BTreeMap;

/// The fields that say more about a problem than its lengths, named as the options are.
pub const FIELDS: [&str; 33] = [
    "kind",
    "precision",
    "batch",
    "placement",
    "direction",
    "inverse",
    "scale",
    "overwrite-input",
    "istride",
    "ostride",
    "idist",
    "odist",
    "ioffset",
    "ooffset",
    "itype",
    "otype",
    "axes",
    "istorage",
    "ostorage",
    "iextent",
    "oextent",
    "ishift",
    "oshift",
    "filters",
    "filter-type",
    "correlate",
    "orthogonalize",
    "load",
    "spectrum",
    "store",
    "operand",
    "sum",
    "overlap-add",
];

/// The fields that leave the layout alone, and so can be added to a problem that is complete.
pub const MODIFIERS: [&str; 3] = ["direction", "scale", "overwrite-input"];

/// The text of each field that was given.
pub type Request<'a> = BTreeMap<&'static str, &'a str>;

pub fn build(lengths: &[u64], request: &Request) -> Result<Problem> {
    let kind = request.get("kind").map_or(Ok(Transform::C2c), |text| text.parse())?;
    finish(Problem::of_lengths(kind, lengths), request)
}

pub fn finish(builder: ProblemBuilder, request: &Request) -> Result<Problem> {
    let mut builder =
        request.iter().try_fold(builder, |builder, (field, text)| set(builder, field, text))?;
    // After the precision, which may name a storage for both sides.
    let precision = request
        .get("precision")
        .map_or(Ok(Precision::F32), |text| NumberType::precision(text).map(|it| it.0))?;
    if let Some(text) = request.get("istorage") {
        builder = builder.input_storage(NumberType::storage("istorage", text, precision)?);
    }
    if let Some(text) = request.get("ostorage") {
        builder = builder.output_storage(NumberType::storage("ostorage", text, precision)?);
    }
    Ok(builder.build()?)
}

fn set(builder: ProblemBuilder, field: &str, text: &str) -> Result<ProblemBuilder> {
    let array_type = || {
        let reason = format!("invalid {field}: {} is not one of CI, CP, R, HI, HP", excerpt(text));
        text.parse::<ArrayType>().map_err(|_| Failure::BadInput(reason))
    };
    Ok(match field {
        "precision" => {
            let (precision, storage) = NumberType::precision(text)?;
            builder.precision(precision).storage(storage)
        }
        "axes" => builder.axes(numbers::axes(field, text)?),
        "iextent" => builder.input_extents(numbers::dimensions(field, text)?),
        "oextent" => builder.output_extents(numbers::dimensions(field, text)?),
        "ishift" => builder.input_shift(switch(field, text)?),
        "oshift" => builder.output_shift(switch(field, text)?),
        "filters" => builder.filters(numbers::count(field, text)?),
        "filter-type" => builder.real_filters(NumberType::is_real(text)?),
        "correlate" => builder.correlate(switch(field, text)?),
        "orthogonalize" => builder.orthogonalize(switch(field, text)?),
        "load" => builder.load(text),
        "spectrum" => builder.spectrum(text),
        "store" => builder.store(text),
        "operand" => {
            declarations(text)?.into_iter().fold(builder, |all, it| all.operand(it.0, it.1))
        }
        "sum" => builder.sum(numbers::axes(field, text)?),
        "overlap-add" => builder.overlap_add(switch(field, text)?),
        "batch" => builder.batch(numbers::count(field, text)?),
        "placement" => builder.placement(text.parse::<Placement>()?),
        "direction" => builder.direction(text.parse()?),
        "inverse" if switch(field, text)? => builder.direction(Direction::Inverse),
        "scale" => builder.scale(numbers::scale(text)?),
        "overwrite-input" => builder.overwrite_input(switch(field, text)?),
        "istride" => builder.input_strides(numbers::dimensions(field, text)?),
        "ostride" => builder.output_strides(numbers::dimensions(field, text)?),
        "idist" => builder.input_distance(numbers::count(field, text)?),
        "odist" => builder.output_distance(numbers::count(field, text)?),
        "ioffset" => builder.input_offsets(numbers::offsets(field, text)?),
        "ooffset" => builder.output_offsets(numbers::offsets(field, text)?),
        "itype" => builder.input_type(array_type()?),
        "otype" => builder.output_type(array_type()?),
        _ => builder,
    })
}

/// Such as `w=real[4, 256], s=complex`. A shape may have commas and spaces too, so each declaration
/// ends where the name before the next `=` starts.
pub fn declarations(text: &str) -> Result<Vec<(&str, Operand)>> {
    let is_gap = |sign: char| sign.is_whitespace() || ",;:".contains(sign);
    let (mut rest, mut all) = (text, Vec::new());
    while let Some((before, what)) = rest.rsplit_once('=') {
        let (earlier, name) = before.trim_end().rsplit_once(is_gap).unwrap_or(("", before.trim()));
        let what = what.trim_matches(is_gap);
        if what.ends_with(".npy") || what.starts_with(|sign: char| "+-.0123456789".contains(sign)) {
            return Err(Failure::BadInput(format!(
                "invalid operand: only `tune run` takes data such as {}; give a type and shape, as in {name}=real[400] or {name}=real",
                excerpt(what)
            )));
        }
        all.insert(0, (name, what.parse()?));
        rest = earlier;
    }
    if all.is_empty() || !rest.chars().all(is_gap) {
        let reason = format!("{} is not like w=real[400] s=complex", excerpt(text));
        return Err(Failure::BadInput(format!("invalid operand: {reason}")));
    }
    Ok(all)
}

fn switch(field: &str, text: &str) -> Result<bool> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "y" | "on" | "1" => Ok(true),
        "false" | "no" | "n" | "off" | "0" => Ok(false),
        _ => {
            Err(Failure::bad_input(format!("invalid {field}: {} is not yes or no", excerpt(text))))
        }
    }
}
