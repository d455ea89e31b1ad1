//! Expressions are parsed here alone. Python needs their types and their steps before it has a problem.

use crate::exception;
use fftune::internal::expressions::{PLACES, Step, parse_expression};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyTuple};

/// The fields of each of `_expressions.Step`. `operands` has each name, and whether it is real.
#[pyfunction]
pub fn steps<'py>(
    py: Python<'py>,
    place: &str,
    text: &str,
    takes_real: bool,
    operands: Vec<(String, bool)>,
) -> PyResult<Vec<Bound<'py, PyTuple>>> {
    let place = PLACES.into_iter().find(|it| *it == place);
    let place = place.ok_or_else(|| PyValueError::new_err("no expression has such a place"))?;
    let is_real = |name: &str| Some(operands.iter().find(|it| it.0 == name)?.1);
    let expression = parse_expression(place, text, takes_real, &is_real).map_err(exception)?;
    let fields = |(step, is_real)| match step {
        Step::Name(name) => ("name", name, is_real).into_pyobject(py),
        Step::Number(number) if is_real => ("number", number, true).into_pyobject(py),
        Step::Number(number) => {
            ("number", PyComplex::from_doubles(py, 0.0, number), false).into_pyobject(py)
        }
        Step::Call(function, places) => {
            (function, PyTuple::new(py, places)?, is_real).into_pyobject(py)
        }
    };
    expression.steps().map(fields).collect()
}
