//! `fftune._native`: plans over raw addresses. All that concerns arrays is in `python/fftune/`,
//! and `_native.pyi` there has these signatures.

#![cfg(feature = "extension")]

mod constant;
mod detached;
mod expression;
mod numpy;
mod plan;
mod request;
mod tuning;
mod xla;

use fftune::Error;
use pyo3::exceptions::{PyMemoryError, PyNotImplementedError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use std::sync::{Mutex, PoisonError};

/// Warnings come from any thread, also while Python shuts down, so they wait here to be fetched.
static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn keep_warning(line: String) {
    let text = line.trim_start_matches("warning: ").into();
    WARNINGS.lock().unwrap_or_else(PoisonError::into_inner).push(text);
}

/// The library's warnings since the last call.
#[pyfunction]
fn take_warnings() -> Vec<String> {
    std::mem::take(&mut WARNINGS.lock().unwrap_or_else(PoisonError::into_inner))
}

fn exception(error: Error) -> PyErr {
    let text = error.to_string();
    match error {
        Error::Invalid { .. } | Error::IllegalRecipe(_) => PyValueError::new_err(text),
        Error::Unsupported(_) => PyNotImplementedError::new_err(text),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(text),
        _ => PyRuntimeError::new_err(text),
    }
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // This fails only if the module is initialised again, and then ours is in place already.
    _ = tracing::subscriber::set_global_default(fftune::internal::process::Warnings(keep_warning));
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<plan::Planner>()?;
    module.add_class::<plan::Plan>()?;
    module.add_class::<constant::Constant>()?;
    module.add_function(wrap_pyfunction!(expression::steps, module)?)?;
    module.add_function(wrap_pyfunction!(numpy::numpy_address, module)?)?;
    module.add_function(wrap_pyfunction!(xla::xla_handler, module)?)?;
    module.add_function(wrap_pyfunction!(take_warnings, module)?)?;
    module.add_function(wrap_pyfunction!(tuning::tune, module)?)
}
