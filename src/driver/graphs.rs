//! The calls that say which graph a stream is being captured into, and when that graph is gone.

use super::libraries::function;
use super::{Driver, Handle, RawStream, Status};
use crate::description::Family;
use crate::error::Result;
use std::ffi::{c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The one flag that a user object can have, and must.
const NO_DESTRUCTOR_SYNC: c_uint = 1;
/// The graph takes over the caller's reference.
const MOVE_REFERENCE: c_uint = 1;

type Info = unsafe extern "C" fn(
    RawStream,
    *mut c_int,
    *mut u64,
    *mut Handle,
    *mut *const Handle,
    *mut usize,
) -> Status;
type Destructor = unsafe extern "C" fn(*const AtomicBool);
type CreateObject =
    unsafe extern "C" fn(*mut Handle, *const AtomicBool, Destructor, c_uint, c_uint) -> Status;
type RetainObject = unsafe extern "C" fn(Handle, Handle, c_uint, c_uint) -> Status;

/// Early releases of ROCm lack these.
pub struct GraphCalls {
    info: Option<Info>,
    user_objects: Option<(CreateObject, RetainObject)>,
}

/// A capture that is under way.
pub struct Capture {
    /// No other capture in the process has it.
    pub id: u64,
    graph: Handle,
}

impl GraphCalls {
    pub fn find(family: Family, address: &dyn Fn(&str) -> Option<*const c_void>) -> Self {
        let prefix = if family == Family::Hip { "hip" } else { "cu" };
        macro_rules! find {
            ($name:literal) => {
                // SAFETY: the signatures are those of both vendors' headers.
                unsafe { function(address(&format!("{prefix}{}", $name)), $name) }.ok()
            };
        }
        let user_objects = find!("UserObjectCreate").zip(find!("GraphRetainUserObject"));
        Self { info: find!("StreamGetCaptureInfo_v2"), user_objects }
    }
}

impl Capture {
    /// `None` if the driver cannot tell captures apart.
    ///
    /// # Safety
    /// The stream must be alive and being captured, with its context current.
    pub unsafe fn of(driver: &dyn Driver, stream: RawStream) -> Result<Option<Self>> {
        let Some(info) = driver.graph_calls().info else { return Ok(None) };
        let (mut state, mut id, mut graph) = (0, 0, 0);
        // SAFETY: the pointers are to live integers, and the last two results are optional.
        let status =
            unsafe { info(stream, &mut state, &mut id, &mut graph, null_mut(), null_mut()) };
        driver.check("asking after a capture", status)?;
        // A capture that an error has spoilt has no graph.
        Ok((graph != 0).then_some(Self { id, graph }))
    }

    /// Has `flag` set once the graph and all that were made from it are destroyed, and have
    /// finished running. A driver that cannot tell never sets it.
    pub fn report_end(&self, driver: &dyn Driver, flag: Arc<AtomicBool>) -> Result<()> {
        /// Runs on a thread of the driver's, which must not call the driver.
        unsafe extern "C" fn set(flag: *const AtomicBool) {
            // SAFETY: this is the reference that was given away below, and it is called once.
            unsafe { Arc::from_raw(flag) }.store(true, Ordering::Release);
        }
        let calls = driver.graph_calls().user_objects.filter(|_| driver.has_user_objects());
        let Some((create, retain)) = calls else { return Ok(()) };
        let mut object = 0;
        // SAFETY: the object owns a reference to the flag, and the graph lives while it is captured.
        let status = unsafe {
            match create(&mut object, Arc::into_raw(flag), set, 1, NO_DESTRUCTOR_SYNC) {
                0 => retain(self.graph, object, 1, MOVE_REFERENCE),
                status => status,
            }
        };
        driver.check("watching a graph", status)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use cudarc::driver::sys::{CUuserObject_flags::*, CUuserObjectRetain_flags::*};

    #[test]
    fn constants_are_those_of_cudarc() {
        assert_eq!(NO_DESTRUCTOR_SYNC, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as c_uint);
        assert_eq!(MOVE_REFERENCE, CU_GRAPH_USER_OBJECT_MOVE as c_uint);
    }
}
