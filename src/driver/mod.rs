//! The vendors' drivers, found at run time: here, the calls that CUDA and HIP have in common.
//!
//! These are not taken from cudarc: Cargo merges its features across a build, and its ways of
//! linking exclude each other, so an application that uses cudarc could no longer choose its own.

pub mod cuda;
mod early_starts;
mod graphs;
mod green;
pub mod hip;
mod launch;
pub mod libraries;

pub use graphs::{Capture, GraphCalls};
pub use launch::{Grid, LaunchShape};

use crate::description::{DeviceDescription, Family};
use crate::error::{Error, Result};
use crate::fork;
use crate::known_devices::GivenDescription;
use libraries::function;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

/// An address in a device's memory. On the `cpu` back end it is a host address.
pub type DevicePointer = u64;

/// A `CUstream` or `hipStream_t`. 0 is the default stream, and the only one on the host.
pub type RawStream = usize;

/// This handle stands for another stream in each thread.
pub const PER_THREAD_STREAM: RawStream = 2;

/// Whether the handle stands for a default stream, of whichever context is current.
pub fn is_default_stream(stream: RawStream) -> bool {
    stream <= PER_THREAD_STREAM
}

/// A `CUresult` or `hipError_t`. Not an enum, because newer drivers add values.
pub type Status = u32;
/// A context, event, graph, module or function.
pub type Handle = usize;

pub const OUT_OF_MEMORY: Status = 2;
pub const NO_DEVICE: Status = 100;
pub const NOT_READY: Status = 600;
const NOT_SUPPORTED: Status = 801;
pub const REFUSED_DURING_CAPTURE: Status = 900;
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const EVENT_WITHOUT_TIMING: c_uint = 2;
pub const CAPTURE_THREAD_LOCAL: c_int = 1;
pub const CAPTURE_RELAXED: c_int = 2;

/// ROCm 5.0 and 5.1 lack calls for graphs, which only timing uses.
const OPTIONAL_CALLS: [&str; 2] =
    ["hipThreadExchangeStreamCaptureMode", "hipGraphInstantiateWithFlags"];

macro_rules! calls {
    ($($field:ident = $cuda:ident | $hip:ident ($($argument:ty),*);)*) => {
        pub struct Calls {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> Status,)*
            /// Otherwise some of the calls for graphs only return an error.
            pub has_graphs: bool,
        }

        impl Calls {
            pub fn find(
                family: Family,
                address: &dyn Fn(&str) -> Option<*const c_void>,
            ) -> std::result::Result<Self, String> {
                let pick = |cuda, hip| if family == Family::Hip { hip } else { cuda };
                let mut has_graphs = true;
                Ok(Self {$(
                    $field: {
                        unsafe extern "C" fn missing($(_: $argument),*) -> Status {
                            NOT_SUPPORTED
                        }
                        let name = pick(stringify!($cuda), stringify!($hip));
                        if OPTIONAL_CALLS.contains(&name) && address(name).is_none() {
                            has_graphs = false;
                            missing
                        } else {
                            // SAFETY: the signature is that of both vendors' headers.
                            unsafe { function(address(name), name) }?
                        }
                    },
                )* has_graphs})
            }
        }

        /// Where the linker put a call of HIP's.
        #[cfg(feature = "hip-runtime-sys")]
        pub fn linked_hip_call(name: &str) -> Option<*const c_void> {
            match name {
                $(stringify!($hip) => Some(hip_runtime_sys::$hip as *const c_void),)*
                _ => None,
            }
        }
    };
}

calls! {
    initialize = cuInit | hipInit(c_uint);
    version = cuDriverGetVersion | hipRuntimeGetVersion(*mut c_int);
    device_count = cuDeviceGetCount | hipGetDeviceCount(*mut c_int);
    device = cuDeviceGet | hipDeviceGet(*mut c_int, c_int);
    device_name = cuDeviceGetName | hipDeviceGetName(*mut c_char, c_int, c_int);
    attribute = cuDeviceGetAttribute | hipDeviceGetAttribute(*mut c_int, c_int, c_int);
    current_device = cuCtxGetDevice | hipGetDevice(*mut c_int);
    synchronize = cuCtxSynchronize | hipDeviceSynchronize();
    memory = cuMemGetInfo_v2 | hipMemGetInfo(*mut usize, *mut usize);
    allocate = cuMemAlloc_v2 | hipMalloc(*mut DevicePointer, usize);
    free = cuMemFree_v2 | hipFree(DevicePointer);
    upload = cuMemcpyHtoDAsync_v2 | hipMemcpyHtoDAsync(DevicePointer, *const u8, usize, RawStream);
    download = cuMemcpyDtoHAsync_v2 | hipMemcpyDtoHAsync(*mut u8, DevicePointer, usize, RawStream);
    copy = cuMemcpyDtoDAsync_v2 | hipMemcpyDtoDAsync(DevicePointer, DevicePointer, usize, RawStream);
    // HIP takes the byte as an `int`. CUDA's `unsigned char` is passed in the same register.
    fill = cuMemsetD8Async | hipMemsetAsync(DevicePointer, c_int, usize, RawStream);
    create_stream = cuStreamCreate | hipStreamCreateWithFlags(*mut RawStream, c_uint);
    destroy_stream = cuStreamDestroy_v2 | hipStreamDestroy(RawStream);
    synchronize_stream = cuStreamSynchronize | hipStreamSynchronize(RawStream);
    create_event = cuEventCreate | hipEventCreateWithFlags(*mut Handle, c_uint);
    destroy_event = cuEventDestroy_v2 | hipEventDestroy(Handle);
    record_event = cuEventRecord | hipEventRecord(Handle, RawStream);
    wait_for_event = cuStreamWaitEvent | hipStreamWaitEvent(RawStream, Handle, c_uint);
    is_capturing = cuStreamIsCapturing | hipStreamIsCapturing(RawStream, *mut c_int);
    query_event = cuEventQuery | hipEventQuery(Handle);
    synchronize_event = cuEventSynchronize | hipEventSynchronize(Handle);
    elapsed_time = cuEventElapsedTime | hipEventElapsedTime(*mut f32, Handle, Handle);
    exchange_capture_mode =
        cuThreadExchangeStreamCaptureMode | hipThreadExchangeStreamCaptureMode(*mut c_int);
    begin_capture = cuStreamBeginCapture_v2 | hipStreamBeginCapture(RawStream, c_int);
    end_capture = cuStreamEndCapture | hipStreamEndCapture(RawStream, *mut Handle);
    instantiate_graph =
        cuGraphInstantiateWithFlags | hipGraphInstantiateWithFlags(*mut Handle, Handle, u64);
    destroy_graph = cuGraphDestroy | hipGraphDestroy(Handle);
    launch_graph = cuGraphLaunch | hipGraphLaunch(Handle, RawStream);
    destroy_graph_instance = cuGraphExecDestroy | hipGraphExecDestroy(Handle);
    load_module = cuModuleLoadData | hipModuleLoadData(*mut Handle, *const u8);
    unload_module = cuModuleUnload | hipModuleUnload(Handle);
    function = cuModuleGetFunction | hipModuleGetFunction(*mut Handle, Handle, *const c_char);
    launch = cuLaunchKernel | hipModuleLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, RawStream,
        *mut *const u64, *mut *mut c_void
    );
}

/// The state of a thread that decides where its calls go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context {
    pub device: c_int,
    /// A `CUcontext`; 0 under HIP, which goes by the device alone.
    pub handle: Handle,
    /// Differs after a reset, which keeps the handle. HIP and CUDA before 12.0 have none.
    pub id: Option<u64>,
    /// The context whose memory and code it uses: itself, unless it is a *green* context, which is
    /// the device's primary one with only some of the compute units.
    pub owner: Handle,
}

impl Context {
    /// One that is not green, and has no id.
    pub fn plain(device: c_int, handle: Handle) -> Self {
        Self { device, handle, id: None, owner: handle }
    }

    pub fn is_green(self) -> bool {
        self.owner != self.handle
    }
}

/// A loaded driver: the common calls, and what each vendor does in its own way.
pub trait Driver: Send + Sync {
    fn family(&self) -> Family;

    fn calls(&self) -> &Calls;

    fn graph_calls(&self) -> &GraphCalls;

    /// Whether a graph's user objects live exactly as long as it and the graphs made from it.
    fn has_user_objects(&self) -> bool {
        true
    }

    /// Such as `CUDA 13.0`.
    fn version(&self) -> &str;

    /// Names a failure, and clears it where the application would otherwise see it later.
    fn take_error(&self, status: Status) -> String;

    /// From what the driver reports, and the built-in description of the architecture.
    fn query(&self, device: c_int) -> Result<DeviceDescription>;

    /// The same, with whatever the user's own description says.
    fn describe(&self, device: c_int) -> Result<DeviceDescription> {
        GivenDescription::applied_to(self.query(device)?)
    }

    /// The context that the vendor's runtime uses for a device. Pair with [`Driver::release`].
    fn retain(&self, device: c_int) -> Result<Context>;

    /// A context with only so many of the compute units of one that is retained, in its place.
    fn retain_part(&self, _whole: Context, _units: u32) -> Result<Context> {
        Err(Error::Unsupported("dividing this GPU".into()))
    }

    fn release(&self, context: Context);

    /// The calling thread's context, if it has one.
    fn current(&self) -> Result<Option<Context>>;

    /// Tells the calling thread's context from all others, in less time than [`Driver::current`].
    fn current_id(&self) -> Result<u64> {
        Ok(0)
    }

    /// Makes `context` current, and returns the one to go back to, if it was another.
    /// Fails after a reset, when the old addresses and handles may be somebody else's.
    fn enter(&self, context: Context) -> Result<Option<Context>>;

    fn leave(&self, previous: Context);

    /// The handle of the context that a stream was made in. It must not be a default stream.
    fn context_of(&self, _: RawStream) -> Result<Option<Handle>> {
        Ok(None)
    }

    /// A number that no other stream ever has, where the driver gives one. Not during a capture.
    fn stream_id(&self, _: RawStream) -> Option<u64> {
        None
    }

    /// Whether the context was reset, and has not been started again.
    fn is_dormant(&self, _: Context) -> bool {
        false
    }

    /// The flags for an event that times kernels.
    fn timing_event_flags(&self) -> c_uint {
        0
    }

    /// Lets a function be launched with this much dynamic shared memory.
    fn allow_shared_bytes(&self, function: Handle, bytes: u32) -> Result<()>;

    /// Lets a function be launched in clusters of up to so many blocks.
    fn allow_cluster_blocks(&self, _function: Handle, _blocks: u32) -> Result<()> {
        Ok(())
    }

    /// Whether the compute units behind a stream have room for a cluster of this function's blocks.
    fn has_room_for_cluster(&self, _function: Handle, _: LaunchShape, _: RawStream) -> bool {
        true
    }

    /// # Safety
    /// The function's context must be current, and the parameters must suit the kernel.
    unsafe fn launch(&self, grid: Grid) -> Status {
        // SAFETY: the caller vouches for both.
        unsafe { grid.launch_plainly(self.calls()) }
    }

    fn check(&self, action: &str, status: Status) -> Result<()> {
        match status {
            0 => Ok(()),
            _ => Err(Error::Device(format!("{action}: {}", self.take_error(status)))),
        }
    }

    /// The handles of the devices, by index.
    fn devices(&self) -> Result<Vec<c_int>> {
        let mut count = 0;
        // SAFETY: the pointer is to a live integer.
        let status = unsafe { (self.calls().device_count)(&mut count) };
        self.check("counting devices", status)?;
        let handle = |index| {
            let mut device = 0;
            // SAFETY: likewise.
            let status = unsafe { (self.calls().device)(&mut device, index) };
            self.check("finding a device", status).map(|()| device)
        };
        (0..count).map(handle).collect()
    }

    fn attribute(&self, device: c_int, attribute: c_int) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the pointer is to a live integer.
        let status = unsafe { (self.calls().attribute)(&mut value, attribute, device) };
        self.check("reading a device's limits", status).map(|()| value.max(0) as u32)
    }

    fn model(&self, device: c_int) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the length is that of the array.
        let status = unsafe { (self.calls().device_name)(name.as_mut_ptr().cast(), 256, device) };
        self.check("reading a device's name", status)?;
        Ok(libraries::text_of(&name))
    }
}

/// GB/s that a copy reaches: about nine tenths of the double data rate of the bus.
pub fn copy_bandwidth(memory_kilohertz: u32, bus_bits: u32) -> Option<f64> {
    let peak = 2e-6 * f64::from(memory_kilohertz) * f64::from(bus_bits) / 8.0;
    (peak > 0.0).then_some(0.9 * peak)
}

/// The [`fork::generation`] of the process that first used a GPU.
static STARTED_IN: OnceLock<u32> = OnceLock::new();

pub fn note_start() {
    STARTED_IN.get_or_init(fork::generation);
}

/// Neither vendor's driver survives a fork. Its own errors do not say so, and it may hang instead.
pub fn refuse_after_fork() -> Result<()> {
    match STARTED_IN.get() {
        Some(generation) if *generation != fork::generation() => Err(Error::Device(
            "this process is a fork of one that had used the GPU: fork before that, or spawn"
                .into(),
        )),
        _ => Ok(()),
    }
}
