//! Green contexts: some of an NVIDIA GPU's compute units, with the memory of its primary context.

use super::libraries::{SharedLibrary, function};
use super::{Driver, Handle, Status};
use crate::error::{Error, Result};
use std::ffi::{c_int, c_uint};
use std::ptr::null_mut;

// CUdevResourceType
const COMPUTE_UNITS: c_int = 1;
// CUgreenCtxCreate_flags
const WITH_DEFAULT_STREAM: c_uint = 1;

/// A `CUdevResource` of compute units, with room for what later drivers may append.
#[repr(C, align(8))]
struct Resource {
    private: [u8; 96],
    units: c_uint,
    rest: [u8; 412],
}

impl Resource {
    const EMPTY: Self = Self { private: [0; _], units: 0, rest: [0; _] };
}

pub(super) struct GreenCalls {
    resource: unsafe extern "C" fn(c_int, *mut Resource, c_int) -> Status,
    split: unsafe extern "C" fn(
        *mut Resource,
        *mut c_uint,
        *const Resource,
        *mut Resource,
        c_uint,
        c_uint,
    ) -> Status,
    describe: unsafe extern "C" fn(*mut Handle, *mut Resource, c_uint) -> Status,
    create: unsafe extern "C" fn(*mut Handle, Handle, c_int, c_uint) -> Status,
    as_context: unsafe extern "C" fn(*mut Handle, Handle) -> Status,
}

impl GreenCalls {
    pub fn find(library: SharedLibrary) -> Option<Self> {
        macro_rules! find {
            ($name:literal) => {
                // SAFETY: the signatures are those of cuda.h.
                unsafe { function(library.address($name), $name) }.ok()?
            };
        }
        Some(Self {
            resource: find!("cuDeviceGetDevResource"),
            split: find!("cuDevSmResourceSplitByCount"),
            describe: find!("cuDevResourceGenerateDesc"),
            create: find!("cuGreenCtxCreate"),
            as_context: find!("cuCtxFromGreenCtx"),
        })
    }

    /// A `CUcontext` with exactly so many units. It lasts as long as the process.
    pub fn context(&self, driver: &dyn Driver, device: c_int, units: u32) -> Result<Handle> {
        let check = |status| driver.check("dividing the device", status);
        let (mut whole, mut part, mut parts) = (Resource::EMPTY, Resource::EMPTY, 1);
        let (mut description, mut green, mut context) = (0, 0, 0);
        // SAFETY: each pointer is to a live value of at least the driver's size, and one part is asked for.
        unsafe {
            check((self.resource)(device, &mut whole, COMPUTE_UNITS))?;
            check((self.split)(&mut part, &mut parts, &whole, null_mut(), 0, units))?;
            if parts == 0 || part.units != units {
                let reason = match parts {
                    0 => format!("the driver cannot set {units} apart"),
                    _ => format!("the driver cannot set {units} apart, but {}", part.units),
                };
                return Err(Error::invalid("units", reason));
            }
            check((self.describe)(&mut description, &mut part, 1))?;
            check((self.create)(&mut green, description, device, WITH_DEFAULT_STREAM))?;
            check((self.as_context)(&mut context, green))?;
        }
        Ok(context)
    }
}

#[test]
fn constants_and_layouts_are_those_of_cudarc() {
    use cudarc::driver::sys::{CUdevResource, CUdevResourceType, CUgreenCtxCreate_flags};
    use std::mem::offset_of;
    assert_eq!(COMPUTE_UNITS, CUdevResourceType::CU_DEV_RESOURCE_TYPE_SM as c_int);
    assert_eq!(WITH_DEFAULT_STREAM, CUgreenCtxCreate_flags::CU_GREEN_CTX_DEFAULT_STREAM as c_uint);
    assert_eq!(offset_of!(Resource, units), offset_of!(CUdevResource, __bindgen_anon_1));
    assert!(size_of::<Resource>() >= size_of::<CUdevResource>());
}
