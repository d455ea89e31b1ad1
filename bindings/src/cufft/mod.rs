//! cuFFT's interface, and hipFFT's, which differs in its names and in the type of its handles.

mod exports;
mod handle;
mod request;

use crate::boundary::{invalid, lock, required, unsupported};
use crate::handles::Handles;
use crate::planners::Context;
use fftune::{BackendKind, Error, Result};
use handle::Handle;
use request::Request;
use std::ffi::c_int;
use std::sync::Mutex;

static HANDLES: Handles<Mutex<Handle>> = Handles::new();

/// What sets the two interfaces apart, beyond their types.
struct Vendor {
    backends: &'static [BackendKind],
    /// The release whose interface this is: major, minor and patch level.
    release: [c_int; 3],
    /// The same as one number.
    version: c_int,
}

const NVIDIA: Vendor =
    Vendor { backends: &[BackendKind::Cuda], release: [12, 0, 0], version: 12000 };
const AMD: Vendor = Vendor {
    backends: &[BackendKind::Hip, BackendKind::Cuda],
    release: [1, 0, 14],
    version: 10014,
};

fn status(error: &Error) -> c_int {
    match error {
        Error::Invalid { field: "handle", .. } => 1,
        Error::OutOfMemory { .. } => 2,
        Error::Invalid { field: "type", .. } => 3,
        Error::Invalid { field: "lengths" | "batch", .. } => 8,
        Error::Invalid { field: "work area", .. } => 13,
        Error::Invalid { .. } => 4,
        Error::Unavailable(_) => 7,
        Error::Unsupported(_) | Error::IllegalRecipe(_) => 16,
        _ => 5,
    }
}

fn execution_status(error: &Error) -> c_int {
    if matches!(error, Error::Device(_)) { 6 } else { status(error) }
}

fn with_handle<R>(handle: usize, work: impl FnOnce(&mut Handle) -> Result<R>) -> Result<R> {
    work(&mut lock(&*HANDLES.get(handle)?))
}

/// Fails, and makes the handle fail from now on.
fn refuse(handle: usize, what: &'static str) -> Result<()> {
    with_handle(handle, |handle| Err(unsupported(handle.refused.insert(what))))
}

impl Vendor {
    /// A new handle with a plan.
    fn plan(&self, request: Result<Request>) -> Result<usize> {
        let (request, mut handle) = (request?, Handle::new());
        handle.make(&*Context::current(self.backends)?, &request)?;
        HANDLES.add(Mutex::new(handle))
    }

    fn make(
        &self,
        handle: usize,
        request: Result<Request>,
        work_bytes: Option<&mut usize>,
    ) -> Result<()> {
        let bytes = with_handle(handle, |handle| {
            let request = request?;
            handle.make(&*Context::current(self.backends)?, &request)
        })?;
        // The vendors accept null here.
        *work_bytes.unwrap_or(&mut 0) = bytes as usize;
        Ok(())
    }

    fn size(
        &self,
        handle: usize,
        request: Result<Request>,
        work_bytes: Option<&mut usize>,
    ) -> Result<()> {
        HANDLES.get(handle)?;
        self.estimate(request, work_bytes)
    }

    fn estimate(&self, request: Result<Request>, work_bytes: Option<&mut usize>) -> Result<()> {
        let (request, work_bytes) = (request?, required("workSize", work_bytes)?);
        *work_bytes = handle::work_bytes(&*Context::current(self.backends)?, &request)? as usize;
        Ok(())
    }

    fn property(&self, property: c_int) -> Result<c_int> {
        let found = self.release.get(property as usize).copied();
        found.ok_or_else(|| invalid("type", format!("there is no property numbered {property}")))
    }
}
