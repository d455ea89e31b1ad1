//! A problem as Python states it.

use fftune::internal::recipes::Named;
use fftune::{ArrayType, Direction, Placement, Precision, Problem, ProblemBuilder};
use fftune::{Result, Storage, Transform};
use pyo3::prelude::*;

/// Read from the attributes of `_request.Request`. Every list is in NumPy's order.
#[derive(FromPyObject)]
pub struct Request {
    kind: String,
    precision: String,
    shape: Vec<u64>,
    axes: Vec<i32>,
    input: Side,
    output: Side,
    inverse: bool,
    in_place: bool,
    scale: f64,
    orthogonalize: bool,
    filters: u64,
    real_filters: bool,
    correlate: bool,
    load: Option<String>,
    spectrum: Option<String>,
    store: Option<String>,
    operands: Vec<Operand>,
    sum: Vec<i32>,
    overlap_add: bool,
    /// `None` where it is what the kind takes.
    input_is_real: Option<bool>,
}

#[derive(FromPyObject)]
struct Side {
    storage: String,
    strides: Vec<u64>,
    extents: Vec<u64>,
    is_shifted: bool,
}

#[derive(FromPyObject)]
struct Operand {
    name: String,
    is_real: bool,
    storage: String,
    /// `None` for a number.
    shape: Option<Vec<u64>>,
    strides: Vec<u64>,
}

impl Operand {
    fn declared(&self) -> Result<fftune::Operand> {
        let array = match (&self.shape, self.is_real) {
            (None, true) => return Ok(fftune::Operand::real_number()),
            (None, false) => return Ok(fftune::Operand::complex_number()),
            (Some(shape), true) => fftune::Operand::real(shape),
            (Some(shape), false) => fftune::Operand::complex(shape),
        };
        Ok(array.storage(Storage::from_name(&self.storage)?).strides(fastest_first(&self.strides)))
    }
}

fn fastest_first(figures: &[u64]) -> Vec<u64> {
    figures.iter().rev().copied().collect()
}

impl Request {
    pub fn problem(&self) -> Result<Problem> {
        let Self { input, output, .. } = self;
        let mut problem = Problem::of_shape(Transform::from_name(&self.kind)?, &self.shape)
            .axes(&self.axes)
            .precision(Precision::from_name(&self.precision)?)
            .direction(if self.inverse { Direction::Inverse } else { Direction::Forward })
            .placement(if self.in_place { Placement::InPlace } else { Placement::OutOfPlace })
            .scale(self.scale)
            .orthogonalize(self.orthogonalize)
            .filters(self.filters)
            .real_filters(self.real_filters)
            .correlate(self.correlate)
            .input_storage(Storage::from_name(&input.storage)?)
            .input_strides(fastest_first(&input.strides))
            .input_extents(fastest_first(&input.extents))
            .input_shift(input.is_shifted)
            .output_storage(Storage::from_name(&output.storage)?)
            .output_strides(fastest_first(&output.strides))
            .output_extents(fastest_first(&output.extents))
            .output_shift(output.is_shifted)
            .sum(&self.sum)
            .overlap_add(self.overlap_add);
        let places = [ProblemBuilder::load, ProblemBuilder::spectrum, ProblemBuilder::store];
        for (set, text) in places.into_iter().zip([&self.load, &self.spectrum, &self.store]) {
            problem = text.iter().fold(problem, set);
        }
        for operand in &self.operands {
            problem = problem.operand(&operand.name, operand.declared()?);
        }
        match self.input_is_real {
            Some(true) => problem.input_type(ArrayType::Real).build(),
            Some(false) => problem.input_type(ArrayType::ComplexInterleaved).build(),
            None => problem.build(),
        }
    }
}
