//! The address of a NumPy array. Its `ctypes.data` takes longer than a small transform.

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use std::ffi::{c_char, c_int, c_void};

/// The start of `PyArrayInterface`, as NumPy's array interface protocol fixes it.
#[repr(C)]
struct Interface {
    two: c_int,
    rank: c_int,
    kind: c_char,
    item_size: c_int,
    flags: c_int,
    shape: *const isize,
    strides: *const isize,
    data: *const c_void,
}

#[pyfunction]
pub fn numpy_address(array: &Bound<'_, PyAny>) -> PyResult<usize> {
    let capsule = array.getattr(intern!(array.py(), "__array_struct__"))?;
    let interface = capsule.cast::<PyCapsule>()?.pointer_checked(None)?.cast::<Interface>();
    // SAFETY: the protocol says that the capsule has one, and the capsule is still held.
    match unsafe { interface.read() } {
        Interface { two: 2, data, .. } => Ok(data.addr()),
        _ => Err(PyTypeError::new_err("the array's __array_struct__ is not NumPy's")),
    }
}
