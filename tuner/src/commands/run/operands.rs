//! The data of `--operand`: arrays from files, and numbers.

use super::shapes::{dense_shape, is_joined_from, tuple};
use crate::arguments::ProblemArguments;
use crate::failure::{Failure, Result};
use crate::npy::{Array, Loaded, type_name};
use crate::output::excerpt;
use fftune::internal::expressions::dimensions_of;
use fftune::internal::recipes::NumberType;
use fftune::internal::stored::Store;
use fftune::{Operand, Precision, Problem, Storage};
use fftune_tuner::operands::{Given, encoding};
use num_complex::Complex64;
use std::path::Path;

pub enum Data {
    Array(Loaded),
    Number(Complex64),
}

fn invalid(reason: String) -> Failure {
    Failure::BadInput(format!("invalid operand: {reason}"))
}

impl Data {
    /// An array with no axes is a number, as NumPy saves one.
    fn read(text: &str) -> Result<Self> {
        let number = text.trim_matches(['(', ')']);
        if let (Ok(number), false) = (number.parse(), number.chars().all(char::is_alphabetic)) {
            return Ok(Self::Number(number));
        }
        let loaded = Loaded::read(&Store::locate(Path::new(text))?)?;
        if !loaded.shape().is_empty() {
            return Ok(Self::Array(loaded));
        }
        let parts = Vec::from_iter(loaded.into_array(Precision::F64, Storage::Full).reals());
        Ok(Self::Number(Complex64::new(parts[0], parts.get(1).copied().unwrap_or(0.0))))
    }

    /// Arrays of 8 or 16 bits stay as they are where they can. The rest take the problem's precision.
    fn declaration(&self, precision: Precision) -> Operand {
        match self {
            Self::Number(number) if number.im == 0.0 => Operand::real_number(),
            Self::Number(_) => Operand::complex_number(),
            Self::Array(Loaded::Floats(array)) if array.is_complex => {
                Operand::complex(&array.shape)
            }
            Self::Array(loaded) => Operand::real(loaded.shape()).storage(match loaded {
                Loaded::Floats(array) if precision == Precision::F32 => array.storage,
                Loaded::Floats(_) => Storage::Full,
                Loaded::Integers(integers) => integers.storage(),
            }),
        }
    }
}

/// Takes the data out of the options, and leaves a declaration for each name that has none.
pub fn read(problems: &mut ProblemArguments) -> Result<Vec<(String, Data)>> {
    let precision = problems.precision.first().and_then(|it| NumberType::precision(it).ok());
    let (mut declared, mut all) = (Vec::new(), Vec::<(String, Data)>::new());
    for option in std::mem::take(&mut problems.operand) {
        let Some((name, what)) = option.split_once('=').map(|it| (it.0.trim(), it.1.trim())) else {
            return Err(invalid(format!("{} is not like w=FILE.npy or s=2.5", excerpt(&option))));
        };
        if what.parse::<Operand>().is_ok() {
            declared.push(name.to_owned());
            problems.operand.push(option);
        } else if all.iter().any(|it| it.0 == name) {
            return Err(invalid(format!("{} is given twice", excerpt(name))));
        } else {
            all.push((name.into(), Data::read(what)?));
        }
    }
    let is_complete = problems.is_complete();
    for (name, data) in all.iter().filter(|it| !is_complete && !declared.contains(&it.0)) {
        let operand = data.declaration(precision.map_or(Precision::F32, |it| it.0));
        // It would print with no leading lengths of 1, and those number the axes of a sum.
        let text = operand.to_string();
        let lengths = Vec::from_iter(dimensions_of(&operand).iter().rev().map(|it| it.0));
        let shape = text.split_once('[').map(|(word, _)| format!("{word}{lengths:?}"));
        problems.operand.push(format!("{name}={}", shape.unwrap_or(text)));
    }
    Ok(all)
}

/// In the problem's order and types.
pub fn checked(problem: &Problem, mut all: Vec<(String, Data)>) -> Result<Vec<Given>> {
    let mut take = |(name, operand): &(String, Operand)| {
        let Some(at) = all.iter().position(|it| it.0 == *name) else {
            let what = if operand.is_number() { "NUMBER" } else { "FILE.npy" };
            return Err(invalid(format!("{name} has no data: give --operand {name}={what}")));
        };
        converted(operand, problem.precision(), all.swap_remove(at).1)
            .map_err(|found| invalid(format!("{name} is {operand}, but was given {found}")))
    };
    let given = problem.operands().iter().map(&mut take).collect::<Result<_>>()?;
    match all.first() {
        Some((name, _)) => Err(invalid(format!("{problem} has no {}", excerpt(name)))),
        None => Ok(given),
    }
}

/// The error says what the data is.
fn converted(
    operand: &Operand,
    precision: Precision,
    data: Data,
) -> std::result::Result<Given, String> {
    let mut array = match (data, operand.is_number()) {
        (Data::Number(number), true) if number.im != 0.0 && operand.is_real() => {
            return Err("a complex number".into());
        }
        (Data::Number(number), true) => return Ok(Given::Number(number)),
        (Data::Number(_), false) => return Err("a number".into()),
        (Data::Array(_), true) => return Err("an array".into()),
        (Data::Array(loaded), false) => loaded.into_array(precision, operand.stored_as()),
    };
    if !operand.is_real() && operand.stored_as() != Storage::Full {
        array.pair_halves();
    }
    let encoding = encoding(operand, precision);
    let holds_all = encoding.integers().is_none() || array.storage == encoding.storage;
    if !holds_all || array.is_complex == operand.is_real() || !fits(operand, &array) {
        let number = type_name(array.precision, array.storage, array.is_complex);
        return Err(format!("{number} in shape {}", tuple(&array.shape)));
    }
    Ok(Given::Array(encoding.encode(array.reals())))
}

/// As for the input: a packed array's axes may be joined or split, and any other is a flat buffer.
fn fits(operand: &Operand, array: &Array) -> bool {
    match dense_shape(dimensions_of(operand)) {
        Some(shape) => is_joined_from(&array.shape, &shape) || is_joined_from(&shape, &array.shape),
        None => array.elements() >= operand.elements(),
    }
}
