//! The text form of a problem: `KIND:PRECISION:LENGTHS:batch=N:PLACEMENT`, then whatever is not a default.

use super::builder::{ProblemBuilder, SideRequest};
use super::expressions::{OVERLAP_ADD, PLACES, SUM};
use super::filters;
use super::validate::{Fields, INPUT, OUTPUT};
use super::{
    ArrayType, Direction, Kind, Layout, Placement, Precision, Problem, Storage, Transform,
};
use crate::error::{Error, Result};
use std::fmt;
use std::str::FromStr;

/// A choice that is written as a word.
pub trait Named: Copy + PartialEq + 'static {
    /// What the choice is called in errors.
    const FIELD: &'static str;
    /// Each value with its spellings. The first is printed.
    const NAMES: &'static [(Self, &'static [&'static str])];

    fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(value, _)| *value == self).map_or("", |(_, names)| names[0])
    }

    /// Takes any spelling, in any letter case, with or without spaces, hyphens and underscores.
    fn from_name(text: &str) -> Result<Self> {
        let word = text.replace([' ', '-', '_'], "");
        let is_word = |name: &&str| name.eq_ignore_ascii_case(&word);
        let found = Self::NAMES.iter().find(|(_, names)| names.iter().any(is_word));
        found.map(|(value, _)| *value).ok_or_else(|| {
            let names = join(Self::NAMES.iter().map(|(_, names)| names[0]), ", ");
            Error::invalid(Self::FIELD, format!("{} is not one of {names}", excerpt(text)))
        })
    }
}

impl Named for Kind {
    const FIELD: &'static str = "kind";
    const NAMES: &'static [(Self, &'static [&'static str])] = &[
        (Self::C2c, &["c2c", "complextocomplex"]),
        (Self::R2c, &["r2c", "realtocomplex"]),
        (Self::C2r, &["c2r", "complextoreal"]),
    ];
}

impl Named for Transform {
    const FIELD: &'static str = Kind::FIELD;
    const NAMES: &'static [(Self, &'static [&'static str])] = &[
        (Self::C2c, Kind::NAMES[0].1),
        (Self::R2c, Kind::NAMES[1].1),
        (Self::C2r, Kind::NAMES[2].1),
        (Self::Conv, &["conv"]),
        (Self::Rconv, &["rconv"]),
        (Self::Dct1, &["dct1", "dcti"]),
        (Self::Dct2, &["dct2", "dctii"]),
        (Self::Dct3, &["dct3", "dctiii"]),
        (Self::Dct4, &["dct4", "dctiv"]),
        (Self::Dst1, &["dst1", "dsti"]),
        (Self::Dst2, &["dst2", "dstii"]),
        (Self::Dst3, &["dst3", "dstiii"]),
        (Self::Dst4, &["dst4", "dstiv"]),
    ];
}

/// The words for what a filter's entries are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FilterType {
    Complex,
    Real,
}

impl Named for FilterType {
    const FIELD: &'static str = "filter-type";
    const NAMES: &'static [(Self, &'static [&'static str])] =
        &[(Self::Complex, &["complex"]), (Self::Real, &["real"])];
}

impl Named for Precision {
    const FIELD: &'static str = "precision";
    const NAMES: &'static [(Self, &'static [&'static str])] = &[
        (Self::F32, &["f32", "single", "sp", "float", "float32", "fp32"]),
        (Self::F64, &["f64", "double", "dp", "float64", "fp64"]),
    ];
}

impl Named for Storage {
    const FIELD: &'static str = "storage";
    const NAMES: &'static [(Self, &'static [&'static str])] = &[
        (Self::Full, &["full"]),
        (Self::F16, &["f16", "half", "float16", "fp16"]),
        (Self::Bf16, &["bf16", "bfloat16"]),
        (Self::I8, &["i8", "int8"]),
        (Self::U8, &["u8", "uint8", "bool"]),
        (Self::I16, &["i16", "int16"]),
        (Self::U16, &["u16", "uint16"]),
    ];
}

/// The words for number types, which name a precision and a storage at once.
pub struct NumberType;

impl NumberType {
    /// `f16` and `bf16` stand for `f32` with that storage.
    pub fn precision(text: &str) -> Result<(Precision, Storage)> {
        match (Precision::from_name(text), Storage::from_name(text)) {
            (Ok(precision), _) => Ok((precision, Storage::Full)),
            (_, Ok(half @ (Storage::F16 | Storage::Bf16))) => Ok((Precision::F32, half)),
            _ => {
                let reason = format!("{} is not one of f32, f64, f16, bf16", excerpt(text));
                Err(Error::invalid(Precision::FIELD, reason))
            }
        }
    }

    /// Whether the word for a filter's type says that it is real.
    pub fn is_real(text: &str) -> Result<bool> {
        Ok(FilterType::from_name(text)? == FilterType::Real)
    }

    /// The problem's own precision stands for full storage.
    pub fn storage(field: &'static str, text: &str, precision: Precision) -> Result<Storage> {
        if Precision::from_name(text) == Ok(precision) {
            return Ok(Storage::Full);
        }
        Storage::from_name(text).map_err(|_| {
            let reason = format!(
                "{} is not one of f16, bf16, {}, i8, u8, i16, u16",
                excerpt(text),
                precision.name()
            );
            Error::invalid(field, reason)
        })
    }
}

impl Named for Direction {
    const FIELD: &'static str = "direction";
    const NAMES: &'static [(Self, &'static [&'static str])] = &[
        (Self::Forward, &["forward", "fwd"]),
        (Self::Inverse, &["inverse", "inv", "backward", "bwd"]),
    ];
}

impl Named for Placement {
    const FIELD: &'static str = "placement";
    const NAMES: &'static [(Self, &'static [&'static str])] = &[
        (Self::OutOfPlace, &["out", "outofplace", "notinplace", "op"]),
        (Self::InPlace, &["in", "inplace", "ip"]),
    ];
}

impl Named for ArrayType {
    const FIELD: &'static str = "array type";
    const NAMES: &'static [(Self, &'static [&'static str])] = &[
        (Self::ComplexInterleaved, &["CI", "complexinterleaved"]),
        (Self::ComplexPlanar, &["CP", "complexplanar"]),
        (Self::Real, &["R", "real"]),
        (Self::HermitianInterleaved, &["HI", "hermitianinterleaved"]),
        (Self::HermitianPlanar, &["HP", "hermitianplanar"]),
    ];
}

macro_rules! print_and_parse_by_name {
    ($($choice:ty),*) => {$(
        impl fmt::Display for $choice {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl FromStr for $choice {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                Self::from_name(text)
            }
        }
    )*};
}

print_and_parse_by_name!(Kind, Transform, Direction, Placement, ArrayType);

pub(super) fn join<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Quotes the start of some text, which may be of any size.
pub(super) fn excerpt(text: &str) -> String {
    format!("{:?}", text.chars().take(40).collect::<String>())
}

impl Problem {
    /// The text form without the offsets, the scale and the direction, which do not affect the
    /// choice of a plan. Tuning files are keyed by it, and it parses as a problem.
    pub fn key(&self) -> String {
        let mut keyed = self.clone();
        keyed.input.offsets = [0, 0];
        keyed.output.offsets = [0, 0];
        keyed.scale = 1.0;
        keyed.direction = Direction::Forward;
        // Sides that clashed only by their offsets now agree, and so take other defaults.
        let rebuilt = self.sides_clash().then(|| keyed.to_builder().build().ok());
        rebuilt.flatten().unwrap_or(keyed).to_string()
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shared_storage = if self.input.storage == self.output.storage {
            self.input.storage
        } else {
            Storage::Full
        };
        let precision = match shared_storage {
            Storage::Full => self.precision.name(),
            half => half.name(),
        };
        let lengths = join(&self.lengths, "x");
        let mut words = vec![format!(
            "{}:{precision}:{lengths}:batch={}:{}",
            self.transform, self.batch, self.placement
        )];
        if self.kind == Kind::C2c && self.direction == Direction::Inverse {
            words.push("inverse".into());
        }
        if self.loops.len() > 1 {
            words.push(format!("loops={}", join(&self.loops, "x")));
        }
        let packed = self.shape().layouts();
        // In place, what is said of one side holds for the other, unless that is said too.
        let states_strides = self.sides_clash() && !self.is_packed();
        let has_offsets = |side: &Layout| side.offsets != [0, 0];
        let states_offsets =
            self.sides_clash() && [&self.input, &self.output].map(has_offsets) != [false; 2];
        let strided = self
            .shape()
            .input_strides(&self.input.strides)
            .output_strides(&self.output.strides)
            .layouts();
        for (side, packed, strided, fields) in
            [(&self.input, packed.0, strided.0, INPUT), (&self.output, packed.1, strided.1, OUTPUT)]
        {
            // The type of an output follows from the store's expression.
            let usual = if fields.array_type == INPUT.array_type {
                self.transform.default_types().0
            } else {
                packed.array_type
            };
            if side.array_type != usual {
                words.push(format!("{}={}", fields.array_type, side.array_type));
            }
            if side.storage != shared_storage {
                words.push(format!("{}={}", fields.storage, side.storage.name()));
            }
            if self.is_cut(side) {
                words.push(format!("{}={}", fields.extents, join(&side.extents, "x")));
            }
            if side.is_shifted {
                words.push(fields.shift.into());
            }
            if side.strides != packed.strides || states_strides {
                words.push(format!("{}={}", fields.strides, join(&side.strides, "x")));
            }
            if side.distances != strided.distances || (states_strides && self.batch > 1) {
                words.push(format!("{}={}", fields.distance, join(&side.distances, "x")));
            }
            if has_offsets(side) || states_offsets {
                words.push(format!("{}={}", fields.offsets, join(side.offsets(), "/")));
            }
        }
        words.extend(self.filters.iter().flat_map(|filters| filters.words(&self.loops)));
        if self.orthogonalize {
            words.push("orthogonalize".into());
        }
        let request = self.expression_request();
        let texts = PLACES.iter().zip(&request.texts);
        words.extend(texts.filter_map(|(place, text)| Some(format!("{place}={}", text.as_ref()?))));
        words.extend(request.operands.iter().map(|(name, it)| format!("{OPERAND}{name}={it}")));
        words.extend(
            (!request.sum.is_empty()).then(|| format!("{SUM}={}", join(&request.sum, ","))),
        );
        words.extend(self.adds_overlaps().then(|| OVERLAP_ADD.into()));
        if self.scale != 1.0 {
            words.push(format!("scale={:?}", self.scale));
        }
        if self.overwrite_input {
            words.push("overwrite-input".into());
        }
        f.pad(&words.join(":"))
    }
}

fn number(field: &'static str, text: &str) -> Result<u64> {
    text.trim().parse().map_err(|_| {
        Error::invalid(field, format!("{} is not a whole number below 2^64", excerpt(text)))
    })
}

pub(super) fn numbers(field: &'static str, text: &str, separators: &[char]) -> Result<Vec<u64>> {
    text.split(separators).map(|part| number(field, part)).collect()
}

/// Starts the key of an operand, which its name ends.
const OPERAND: &str = "operand.";

const TIMES: &[char] = &['x', '×'];

/// Returns whether `key` is one of this side's.
fn set_side(
    side: &mut SideRequest,
    fields: &Fields,
    precision: Precision,
    (key, value): (&str, &str),
) -> Result<bool> {
    if key == fields.array_type {
        let misspelt = |_| {
            let reason = format!("{} is not one of CI, CP, R, HI, HP", excerpt(value));
            Error::invalid(fields.array_type, reason)
        };
        side.array_type = Some(value.parse().map_err(misspelt)?);
    } else if key == fields.storage {
        side.storage = NumberType::storage(fields.storage, value, precision)?;
    } else if key == fields.extents {
        side.extents = Some(numbers(fields.extents, value, TIMES)?);
    } else if key == fields.strides {
        side.strides = Some(numbers(fields.strides, value, TIMES)?);
    } else if key == fields.distance {
        side.distances = Some(numbers(fields.distance, value, TIMES)?);
    } else if key == fields.offsets {
        side.offsets = Some(numbers(fields.offsets, value, &['/', ','])?);
    } else {
        return Ok(false);
    }
    Ok(true)
}

fn axis_numbers(field: &'static str, text: &str) -> Result<Vec<i32>> {
    let axes = text.split(',').map(|axis| axis.trim().parse().ok()).collect::<Option<_>>();
    axes.ok_or_else(|| {
        Error::invalid(field, format!("{} is not a list of axes such as 0,-1", excerpt(text)))
    })
}

/// Applies a word in which letter case matters, since it has names. Returns its key, if it is one.
fn set_named(builder: &mut ProblemBuilder, word: &str) -> Result<Option<String>> {
    let Some((key, value)) = word.split_once('=') else { return Ok(None) };
    let (key, request) = (key.trim(), &mut builder.expressions);
    if let Some(at) = PLACES.iter().position(|place| place.eq_ignore_ascii_case(key)) {
        request.texts[at] = Some(value.into());
        return Ok(Some(PLACES[at].into()));
    }
    let parts = key.split_at_checked(OPERAND.len());
    let Some((_, name)) = parts.filter(|(start, _)| start.eq_ignore_ascii_case(OPERAND)) else {
        return Ok(None);
    };
    request.operands.push((name.into(), value.parse()?));
    Ok(Some(format!("{OPERAND}{name}")))
}

/// Applies one word in lower case, and returns the name of the field that it set.
fn set<'a>(builder: &mut ProblemBuilder, word: &'a str) -> Result<&'a str> {
    let unknown = || Error::invalid("problem", format!("unknown part {}", excerpt(word)));
    let Some((key, value)) = word.split_once('=') else {
        return if word == "overwrite-input" {
            builder.overwrite_input = true;
            Ok(word)
        } else if word == OVERLAP_ADD {
            builder.output.overlaps = true;
            Ok(word)
        } else if word == "correlate" {
            builder.filters.correlates = true;
            Ok(word)
        } else if word == "orthogonalize" {
            builder.orthogonalize = true;
            Ok(word)
        } else if word == INPUT.shift {
            builder.input.is_shifted = true;
            Ok(word)
        } else if word == OUTPUT.shift {
            builder.output.is_shifted = true;
            Ok(word)
        } else if let Ok(placement) = word.parse() {
            builder.placement = placement;
            Ok(Placement::FIELD)
        } else {
            builder.direction = word.parse().map_err(|_| unknown())?;
            Ok(Direction::FIELD)
        };
    };
    let (key, value) = (key.trim(), value.trim());
    match key {
        "batch" => builder.batch = number("batch", value)?,
        "loops" => builder.loops = Some(numbers("loops", value, TIMES)?),
        "filters" => builder.filters.count = number("filters", value)?,
        FilterType::FIELD => builder.filters.is_real = NumberType::is_real(value)?,
        filters::STRIDES => {
            builder.filters.strides = Some(numbers(filters::STRIDES, value, TIMES)?)
        }
        filters::ITEM_STEPS => {
            builder.filters.item_steps = Some(numbers(filters::ITEM_STEPS, value, TIMES)?)
        }
        "axes" => builder.axes = Some(axis_numbers("axes", value)?),
        SUM => builder.expressions.sum = axis_numbers(SUM, value)?,
        "scale" => {
            let reason = || format!("{} is not a number", excerpt(value));
            builder.scale = value.parse().map_err(|_| Error::invalid("scale", reason()))?;
        }
        _ if set_side(&mut builder.input, &INPUT, builder.precision, (key, value))? => {}
        _ if set_side(&mut builder.output, &OUTPUT, builder.precision, (key, value))? => {}
        _ => return Err(unknown()),
    }
    Ok(key)
}

impl FromStr for Problem {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut words = text.split(':').map(str::trim);
        let (Some(kind), Some(precision), Some(lengths)) =
            (words.next(), words.next(), words.next())
        else {
            let reason = format!("{} is not like c2c:f32:256x128:batch=4:out", excerpt(text));
            return Err(Error::invalid("problem", reason));
        };
        let builder = Self::of_lengths(
            Transform::from_name(kind)?,
            numbers("lengths", &lengths.to_lowercase(), TIMES)?,
        );
        let (precision, storage) = NumberType::precision(precision)?;
        let mut builder = builder.precision(precision).storage(storage);
        let mut seen = Vec::new();
        for word in words {
            let field = match set_named(&mut builder, word)? {
                Some(key) => key,
                None => set(&mut builder, &word.to_lowercase())?.to_owned(),
            };
            if seen.contains(&field) {
                return Err(Error::invalid("problem", format!("{field} is given twice")));
            }
            seen.push(field);
        }
        if let Some(loops) = builder.loops.as_ref().filter(|_| !seen.contains(&"batch".into())) {
            builder.batch = loops.iter().fold(1, |batch, length| length.saturating_mul(batch));
        }
        builder.build()
    }
}

impl serde::Serialize for Problem {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Problem {
    fn deserialize<D: serde::Deserializer<'de>>(
        deserializer: D,
    ) -> std::result::Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
