//! cuFFT's interface, and hipFFT's, which differs in its names, its handles and a few rules.

mod delegate;
mod exports;
mod handle;
mod plans;
mod request;
mod work;

use crate::boundary::{Out, Outcome, invalid, lock, unsupported};
use crate::handles::Handles;
use crate::vendor::{self, CALLBACKS, CUFFT, HIPFFT, Interface, Library, Object};
use delegate::Delegate;
use fftune::{Error, Result};
use handle::Handle;
use request::Request;
use std::ffi::c_int;
use std::sync::Mutex;

const SEVERAL_GPUS: &str = "transforms over several GPUs";

static HANDLES: Handles<Mutex<Handle>> = Handles::new();

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Nvidia,
    Amd,
}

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

impl Dialect {
    fn interface(self) -> &'static Interface {
        match self {
            Self::Nvidia => &CUFFT,
            Self::Amd => &HIPFFT,
        }
    }

    /// Puts the prefix before a name.
    fn function(self, name: &str) -> String {
        match self {
            Self::Nvidia => format!("cufft{name}"),
            Self::Amd => format!("hipfft{name}"),
        }
    }

    /// The release whose interface this is: major, minor and patch level, and the same as one number.
    fn release(self) -> ([c_int; 3], c_int) {
        match self {
            Self::Nvidia => ([12, 0, 0], 12000),
            Self::Amd => ([1, 0, 14], 10014),
        }
    }

    fn property(self, property: c_int) -> Result<c_int> {
        let found = self.release().0.get(property as usize).copied();
        found.ok_or_else(|| invalid("type", format!("there is no property numbered {property}")))
    }

    /// The library that a call belongs to, if it is not meant for us at all.
    fn bypass(self, handle: Option<usize>) -> Option<&'static Library> {
        self.interface().reentered().or_else(|| match (self, handle) {
            (Self::Amd, _) => None,
            (_, None) => vendor::look_for_cufft_mp(),
            (_, Some(handle)) => vendor::cufft_mp().filter(|_| !HANDLES.contains(handle)),
        })
    }

    /// `CUFFT_PLAN_NULL`, or hipFFT's null pointer.
    fn is_null(self, handle: usize) -> bool {
        handle == if self == Self::Nvidia { usize::MAX } else { 0 }
    }

    fn create(self) -> Result<usize> {
        HANDLES.add(Mutex::new(Handle::new(self)))
    }

    /// A new handle with a plan.
    fn plan(
        self,
        request: Result<Request>,
        make: impl FnOnce(&Object) -> Outcome,
    ) -> Outcome<usize> {
        let mut handle = Handle::new(self);
        handle.serve(|ours| ours.make(request?).map(drop), |vendors| made_by(vendors, make))?;
        Ok(HANDLES.add(Mutex::new(handle))?)
    }

    /// The work size for a request. A question that we cannot answer hands no handle over.
    fn foresee(
        self,
        handle: Option<usize>,
        request: Result<Request>,
        work_bytes: Out<usize>,
        ask: impl FnOnce(&Object) -> Outcome,
    ) -> Outcome {
        // hipFFT's own estimates pass a null handle.
        let handle = handle.filter(|handle| !(self == Self::Amd && self.is_null(*handle)));
        let handle = handle
            .map_or_else(|| Ok(Mutex::new(Handle::new(self)).into()), |it| HANDLES.get(it))?;
        let mut handle = lock(&handle);
        if let Some(delegate) = handle.delegate() {
            return ask(&delegate.object);
        }
        match request.and_then(|request| handle.foresee(&request)) {
            Ok(bytes) => Ok(work_bytes.set("workSize", bytes as usize)?),
            Err(failure) => {
                ask(&Delegate::new(self.interface().take_over_for_caller(failure)?, self)?.object)
            }
        }
    }
}

/// See [`Handle::serve`].
fn serve(
    handle: usize,
    ours: impl FnOnce(&mut Handle) -> Result<()>,
    vendors: impl FnOnce(&mut Delegate) -> Outcome,
) -> Outcome {
    lock(&*HANDLES.get(handle)?).serve(ours, vendors)
}

fn made_by(delegate: &mut Delegate, make: impl FnOnce(&Object) -> Outcome) -> Outcome {
    make(&delegate.object)?;
    delegate.plan_was_made()
}

/// `PATIENT_JIT` and `MAX_NUM_HOST_THREADS`. Neither changes a result.
fn check_plan_property(property: c_int) -> Result<()> {
    match property {
        1 | 2 => Ok(()),
        _ => Err(unsupported(&format!("the plan property numbered {property}"))),
    }
}
