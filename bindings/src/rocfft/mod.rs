//! rocFFT's interface. What needs several devices or callbacks goes to rocFFT itself.

mod description;
mod exports;
mod info;
mod plan;
mod vendors_plan;

pub use description::default_distance;

use crate::boundary::{Outcome, lock};
use crate::vendor::{CALLBACKS, Library, ROCFFT};
use fftune::Error;
use std::ffi::c_int;
use std::sync::Mutex;

/// The constructors and destructors of rocFFT's own objects.
const DESCRIPTION: [&str; 2] =
    ["rocfft_plan_description_create", "rocfft_plan_description_destroy"];
const INFO: [&str; 2] = ["rocfft_execution_info_create", "rocfft_execution_info_destroy"];

/// rocFFT, between our calls of its `rocfft_setup` and `rocfft_cleanup`.
static SET_UP: Mutex<Option<&'static Library>> = Mutex::new(None);

fn status(error: &Error) -> c_int {
    let Error::Invalid { field, .. } = error else { return 1 };
    match *field {
        "dimensions" => 3,
        "array type" | "itype" | "otype" => 4,
        "istride" | "ostride" => 5,
        "idist" | "odist" => 6,
        "ioffset" | "ooffset" => 7,
        "work" => 8,
        _ => 2,
    }
}

/// rocFFT, ready for a call that failed here, or else that failure.
fn take_over(failure: Error) -> Outcome<&'static Library> {
    let library = ROCFFT.take_over(failure)?;
    let mut set_up = lock(&SET_UP);
    if set_up.is_none() {
        // SAFETY: it takes no argument.
        unsafe { library.call("rocfft_setup", ())? };
    }
    Ok(set_up.insert(library))
}

fn clean_up_vendor() -> Outcome {
    // SAFETY: it takes no argument.
    lock(&SET_UP).take().map_or(Ok(()), |library| unsafe { library.call("rocfft_cleanup", ()) })
}
