//! How a kernel is launched, and the structures in which `cuLaunchKernelEx` is told so.

use super::{Handle, RawStream, Status};
use fftune_kernels::ir::Kernel;
use std::ffi::{c_int, c_uint, c_void};

/// What a launch must know of a kernel, beside its code.
#[derive(Clone, Copy, Debug)]
pub struct LaunchShape {
    pub threads: u32,
    pub shared_bytes: u32,
    pub cluster_blocks: u32,
    /// See [`Kernel::starts_early`]. A driver is free to ignore it.
    pub starts_early: bool,
}

impl LaunchShape {
    pub fn plain(threads: u32, shared_bytes: u32) -> Self {
        Self { threads, shared_bytes, cluster_blocks: 1, starts_early: false }
    }

    pub fn of(kernel: &Kernel) -> Self {
        let Kernel { threads, shared_bytes, cluster_blocks, .. } = *kernel;
        Self { threads, shared_bytes, cluster_blocks, starts_early: kernel.starts_early() }
    }
}

/// One grid of a loaded kernel.
pub struct Grid<'a> {
    pub function: Handle,
    pub blocks: u32,
    pub shape: LaunchShape,
    /// A pointer to each.
    pub parameters: &'a mut [*const u64],
    pub stream: RawStream,
}

// CUlaunchAttributeID
const CLUSTER_DIMENSION: c_int = 4;
const PROGRAMMATIC_STREAM_SERIALIZATION: c_int = 6;

/// `CUlaunchAttribute`. The value is a union, of which we need only the members made of integers.
#[repr(C, align(8))]
struct Attribute {
    id: c_int,
    padding: c_int,
    value: [c_uint; 16],
}

impl Attribute {
    fn new(id: c_int, members: &[c_uint]) -> Self {
        let value = std::array::from_fn(|at| members.get(at).copied().unwrap_or(0));
        Self { id, padding: 0, value }
    }
}

/// `CUlaunchConfig`.
#[repr(C)]
pub(super) struct Configuration {
    grid: [c_uint; 3],
    block: [c_uint; 3],
    shared_bytes: c_uint,
    stream: RawStream,
    attributes: *const Attribute,
    attribute_count: c_uint,
}

/// `cuLaunchKernelEx`.
pub(super) type ExtendedLaunch =
    unsafe extern "C" fn(*const Configuration, Handle, *mut *const u64, *mut *mut c_void) -> Status;

/// `cuOccupancyMaxActiveClusters`.
pub(super) type CountClusters =
    unsafe extern "C" fn(*mut c_int, Handle, *const Configuration) -> Status;

impl LaunchShape {
    /// Lends `call` the configuration of a grid of this shape.
    pub(super) fn configured<R>(
        self,
        blocks: u32,
        stream: RawStream,
        call: impl FnOnce(&Configuration) -> R,
    ) -> R {
        let attributes = [
            Attribute::new(PROGRAMMATIC_STREAM_SERIALIZATION, &[self.starts_early.into()]),
            Attribute::new(CLUSTER_DIMENSION, &[self.cluster_blocks, 1, 1]),
        ];
        let attributes = &attributes[..if self.cluster_blocks > 1 { 2 } else { 1 }];
        call(&Configuration {
            grid: [blocks, 1, 1],
            block: [self.threads, 1, 1],
            shared_bytes: self.shared_bytes,
            stream,
            attributes: attributes.as_ptr(),
            attribute_count: attributes.len() as c_uint,
        })
    }
}

impl Grid<'_> {
    /// # Safety
    /// As for [`super::Driver::launch`].
    pub(super) unsafe fn launch_plainly(self, calls: &super::Calls) -> Status {
        let Self { function, blocks, shape, parameters, stream } = self;
        let (threads, shared_bytes) = (shape.threads, shape.shared_bytes);
        let (list, extra) = (parameters.as_mut_ptr(), std::ptr::null_mut());
        // SAFETY: the driver copies the arguments before it returns; the caller vouches for them.
        unsafe {
            (calls.launch)(function, blocks, 1, 1, threads, 1, 1, shared_bytes, stream, list, extra)
        }
    }

    /// # Safety
    /// As for [`super::Driver::launch`].
    pub(super) unsafe fn launch_with_attributes(self, launch: ExtendedLaunch) -> Status {
        let Self { function, blocks, shape, parameters, stream } = self;
        // SAFETY: the driver copies all of it before it returns; the caller vouches for the arguments.
        shape.configured(blocks, stream, |configuration| unsafe {
            launch(configuration, function, parameters.as_mut_ptr(), std::ptr::null_mut())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use cudarc::driver::sys::{CUlaunchAttribute, CUlaunchAttributeID::*, CUlaunchConfig};
    use std::alloc::Layout;
    use std::mem::offset_of;

    #[test]
    fn structures_and_constants_are_those_of_cudarc() {
        let theirs = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        assert_eq!(PROGRAMMATIC_STREAM_SERIALIZATION, theirs as c_int);
        assert_eq!(CLUSTER_DIMENSION, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION as c_int);
        assert_eq!(Layout::new::<Attribute>(), Layout::new::<CUlaunchAttribute>());
        assert_eq!(Layout::new::<Configuration>(), Layout::new::<CUlaunchConfig>());
        let offsets = [
            (offset_of!(Attribute, value), offset_of!(CUlaunchAttribute, value)),
            (offset_of!(Configuration, block), offset_of!(CUlaunchConfig, blockDimX)),
            (offset_of!(Configuration, shared_bytes), offset_of!(CUlaunchConfig, sharedMemBytes)),
            (offset_of!(Configuration, stream), offset_of!(CUlaunchConfig, hStream)),
            (offset_of!(Configuration, attributes), offset_of!(CUlaunchConfig, attrs)),
            (offset_of!(Configuration, attribute_count), offset_of!(CUlaunchConfig, numAttrs)),
        ];
        assert!(offsets.iter().all(|(ours, theirs)| ours == theirs), "{offsets:?}");
    }
}
