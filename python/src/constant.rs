//! Operands that the package makes itself. An array library's memory would not do: it belongs to one
//! stream, and to any graph that is being captured when it is allocated.

use crate::detached::Detached;
use crate::exception;
use crate::plan::Plan;
use fftune::{Buffer, DevicePointer};
use pyo3::prelude::*;

/// Bytes on a plan's device, which any stream can read at once.
#[pyclass(frozen, module = "fftune._native")]
pub struct Constant(Detached<Buffer<u8>>);

#[pymethods]
impl Constant {
    #[new]
    fn new(py: Python<'_>, plan: &Plan, bytes: &[u8]) -> PyResult<Self> {
        let buffer = py.detach(|| plan.0.device().upload(bytes)).map_err(exception)?;
        Ok(Self(buffer.into()))
    }

    #[getter]
    fn address(&self) -> DevicePointer {
        self.0.pointer()
    }
}
