//! Decides whether a kernel that can start early does so.
//!
//! In a graph, an early start gains after another kernel of ours. After anything else it costs
//! an H100 about 0.2 us. A capture tells which it is. A stream does not, so there we always try.

use super::{Handle, RawStream, Status};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::null;

/// `CU_STREAM_CAPTURE_STATUS_ACTIVE`.
const CAPTURING: c_int = 1;

/// `cuStreamGetCaptureInfo_v3`. It came with CUDA 12.3, as did graphs that can hold an early start.
pub(super) type CaptureInfo = unsafe extern "C" fn(
    RawStream,
    *mut c_int,
    *mut u64,
    *mut Handle,
    *mut *const Handle,
    *mut *const c_void,
    *mut usize,
) -> Status;

/// Where a stream's capture has got to.
#[derive(Clone, Copy, PartialEq)]
struct Tip {
    capture: u64,
    /// What the next node will depend on, if that is just one node.
    node: Option<Handle>,
}

thread_local! {
    /// Just after this thread last captured a kernel of ours.
    static AFTER_OURS: Cell<Option<Tip>> = const { Cell::new(None) };
}

/// `None` outside a capture. Any error is left for the launch to report.
unsafe fn tip(info: CaptureInfo, stream: RawStream) -> Option<Tip> {
    let (mut state, mut capture, mut graph) = (0, 0, 0);
    let (mut nodes, mut edges, mut count) = (null(), null(), 0);
    // SAFETY: the pointers are to live variables, and the driver keeps the nodes until the stream's next call.
    unsafe {
        let status =
            info(stream, &mut state, &mut capture, &mut graph, &mut nodes, &mut edges, &mut count);
        let node = || (count == 1).then(|| *nodes);
        (status == 0 && state == CAPTURING).then(|| Tip { capture, node: node() })
    }
}

/// Calls `launch` with whether its kernel is to start early.
///
/// # Safety
/// The stream must be alive, with its context current.
pub(super) unsafe fn where_they_gain(
    info: CaptureInfo,
    stream: RawStream,
    launch: impl FnOnce(bool) -> Status,
) -> Status {
    // SAFETY: the caller vouches for the stream. The legacy default one cannot be captured.
    let tip = || (stream != 0).then(|| unsafe { tip(info, stream) }).flatten();
    let Some(before) = tip() else { return launch(true) };
    let status = launch(AFTER_OURS.get() == Some(before));
    AFTER_OURS.set(tip());
    status
}

#[cfg(test)]
mod tests {
    use super::*;
    use cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE;

    thread_local! {
        /// The capture under way, or 0, and its last node.
        static GRAPH: (Cell<u64>, Cell<Handle>) = const { (Cell::new(0), Cell::new(0)) };
    }

    unsafe extern "C" fn info(
        _: RawStream,
        state: *mut c_int,
        capture: *mut u64,
        _: *mut Handle,
        nodes: *mut *const Handle,
        _: *mut *const c_void,
        count: *mut usize,
    ) -> Status {
        // SAFETY: `tip` passes live variables, and reads the node on this thread.
        GRAPH.with(|(id, last)| unsafe {
            (*state, *capture) = (c_int::from(id.get() > 0), id.get());
            (*nodes, *count) = (last.as_ptr(), usize::from(last.get() > 0));
        });
        0
    }

    fn add_node() {
        GRAPH.with(|(_, last)| last.set(last.get() + 1));
    }

    fn starts_early() -> bool {
        let launch = |is_early| {
            add_node();
            Status::from(is_early)
        };
        // SAFETY: this `info` takes any stream.
        unsafe { where_they_gain(info, 7, launch) == 1 }
    }

    #[test]
    fn a_captured_kernel_starts_early_only_after_one_of_ours() {
        assert_eq!(CAPTURING, CU_STREAM_CAPTURE_STATUS_ACTIVE as c_int);
        assert!(starts_early(), "in a stream");
        GRAPH.with(|(id, last)| (id.set(1), last.set(0)));
        assert_eq!([starts_early(), starts_early(), starts_early()], [false, true, true]);
        add_node();
        assert_eq!([starts_early(), starts_early()], [false, true]);
        // The driver may give a later capture's node the same address.
        GRAPH.with(|(id, _)| id.set(2));
        assert!(!starts_early());
    }
}
