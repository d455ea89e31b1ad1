//! The input array: which problem it implies, and whether it fits one.

use super::shapes::{dense_input_shape, is_joined_from, named_axes, tuple};
use crate::arguments::ProblemArguments;
use crate::failure::{Failure, Result};
use crate::list::numbers;
use crate::npy::{Array, Loaded, type_name};
use crate::output;
use fftune::internal::recipes::{Named, NumberType};
use fftune::{ArrayType, Kind, Placement, Precision, Problem, Storage, Transform};

/// What the options make of integers: f64, as in NumPy, unless they ask for less.
fn type_for_integers(problems: &ProblemArguments) -> Result<(Precision, Storage)> {
    let of_f32 =
        |text: &Option<String>| NumberType::storage("", text.as_ref()?, Precision::F32).ok();
    let (input, output) = (of_f32(&problems.istorage), of_f32(&problems.ostorage));
    let (precision, both_sides) = match problems.precision.first() {
        Some(text) => NumberType::precision(text)?,
        None if input.or(output).is_some() => (Precision::F32, Storage::Full),
        None => (Precision::F64, Storage::Full),
    };
    Ok((precision, input.unwrap_or(both_sides)))
}

fn converted(loaded: Loaded, precision: Precision, storage: Storage) -> Result<Array> {
    let has_integers = matches!(loaded, Loaded::Integers(_));
    let array = loaded.into_array(precision, storage);
    if has_integers && storage.is_integer() && array.storage != storage {
        let reason =
            format!("invalid istorage: {} does not hold all of its integers", storage.name());
        return Err(Failure::BadInput(reason));
    }
    Ok(array)
}

/// Without `--axes`, every axis is transformed, as by NumPy's `fftn`, but for a first one that
/// `--batch` claims.
pub fn infer(problems: &mut ProblemArguments, loaded: Loaded) -> Result<Array> {
    if problems.iextent.is_some() {
        return Err(Failure::bad_input(
            "invalid iextent: the array is not padded, so give the padded shape too, with --shapes",
        ));
    }
    if problems.axes.is_some() && !problems.batch.is_empty() {
        return Err(Failure::bad_input(
            "invalid batch: with --axes, the array's other axes are the batch",
        ));
    }
    let (precision, storage) = match loaded {
        Loaded::Floats(ref array) => (array.precision, array.storage),
        Loaded::Integers(_) => type_for_integers(problems)?,
    };
    let mut input = converted(loaded, precision, storage)?;
    if problems.kind.is_empty() {
        problems.kind.push(if input.is_complex { "c2c" } else { "r2c" }.into());
    }
    let says_real = problems.itype.as_ref().is_some_and(|it| it.parse() == Ok(ArrayType::Real));
    if problems.kind[0].parse().map(Transform::kind) != Ok(Kind::R2c) && !says_real {
        input.pair_halves();
    }
    if problems.precision.is_empty() {
        problems.precision.push(input.precision.name().into());
        problems.istorage.get_or_insert_with(|| input.storage.name().into());
    }
    let mut shape = input.shape.clone();
    if let Some(batch) = problems.batch.first() {
        match numbers::whole("batch", batch)? {
            batch if shape.len() > 1 && shape[0] == batch => drop(shape.remove(0)),
            1 => {}
            _ => return Err(Failure::bad_input("invalid batch: it is not the array's first axis")),
        }
    }
    let last = shape.len().saturating_sub(1);
    let halved = named_axes(problems, shape.len()).and_then(|mut axes| axes.pop()).unwrap_or(last);
    let Some(row) = shape.get_mut(halved) else {
        return Err(Failure::bad_input("invalid lengths: the array has no axes"));
    };
    let in_place = halved == last
        && problems.placement.first().is_some_and(|text| text.parse() == Ok(Placement::InPlace));
    let stored = *row;
    match problems.kind[0].parse() {
        Ok(Kind::C2r) => {
            *row = 2 * stored.saturating_sub(1);
            output::note(format_args!(
                "note: rows of {stored} complex numbers are taken to give {row} reals; \
                 for {}, name the problem",
                *row + 1
            ));
        }
        Ok(Kind::R2c) if in_place => {
            return Err(Failure::BadInput(format!(
                "invalid placement: in place, a row of n reals must be padded to 2 * (n / 2 + 1), \
                 and the array does not tell n. Give the shape without the padding with --shapes, \
                 or leave out --placement to transform all {stored}"
            )));
        }
        _ => {}
    }
    problems.shapes.push(shape.iter().map(u64::to_string).collect::<Vec<_>>().join("x"));
    Ok(input)
}

/// The array in the problem's type.
pub fn checked(problem: &Problem, loaded: Loaded) -> Result<Array> {
    let mut input = converted(loaded, problem.precision(), problem.input().storage())?;
    let is_complex = problem.input().array_type() != ArrayType::Real;
    if is_complex {
        input.pair_halves();
    }
    let expected = type_name(problem.precision(), problem.input().storage(), is_complex);
    let found = type_name(input.precision, input.storage, input.is_complex);
    if found != expected {
        return Err(Failure::BadInput(format!(
            "invalid input: it is read as {found}, but {problem} takes {expected}; see --kind, --precision, --istorage and --itype"
        )));
    }
    let (elements, needed) =
        (input.elements(), problem.input_elements(0).max(problem.input_elements(1)));
    if elements < needed {
        return Err(Failure::BadInput(format!(
            "invalid input: the buffer is too short: it has {elements} elements, and {problem} needs {needed}"
        )));
    }
    check_shape(problem, &input, needed)?;
    let output_bytes = problem.output().element_bytes(problem.precision()) as usize;
    if problem.placement() == Placement::InPlace && !input.bytes.len().is_multiple_of(output_bytes)
    {
        return Err(Failure::bad_input(
            "invalid input: in place, an odd count of its elements cannot be seen as the output's",
        ));
    }
    Ok(input)
}

/// The array is used as a flat buffer. Unchecked, lengths in NumPy's order would swap its axes, and
/// a batch that was left out would drop all but its first item.
fn check_shape(problem: &Problem, input: &Array, needed: u64) -> Result {
    let Some(expected) = dense_input_shape(problem) else { return Ok(()) };
    let (found, size) = (&input.shape, expected.iter().product());
    // In place, the output may need more room than the input, or the last row's padding none.
    let is_sized_otherwise = input.elements() != size && input.elements() <= needed.max(size);
    if is_sized_otherwise || is_joined_from(found, &expected) || is_joined_from(&expected, found) {
        return Ok(());
    }
    Err(Failure::BadInput(format!(
        "invalid input: its shape is {}, but {problem} takes {}; lengths are fastest first, \
         --shapes takes NumPy's order, and --batch the number of items",
        tuple(found),
        tuple(&expected)
    )))
}
