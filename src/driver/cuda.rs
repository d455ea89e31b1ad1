//! NVIDIA's driver.

use super::early_starts::{self, CaptureInfo};
use super::green::GreenCalls;
use super::launch::{CountClusters, ExtendedLaunch};
use super::libraries::{LibrarySearch, file_of, function};
use super::{
    Calls, Context, Driver, GraphCalls, Grid, Handle, LaunchShape, NO_DEVICE, RawStream, Status,
    copy_bandwidth,
};
use crate::description::{DeviceDescription, Family};
use crate::error::{Error, Result};
use crate::known_devices::PORTABLE_CLUSTER_BLOCKS;
use std::ffi::{CStr, c_char, c_int, c_uint};
use std::path::PathBuf;
use std::sync::LazyLock;

const SEARCH: LibrarySearch = LibrarySearch {
    variable: "FFTUNE_CUDA",
    files: &["libcuda.so.1", "libcuda.so"],
    roots: &[],
    usual_roots: &[],
};

// CUdevice_attribute
const BLOCK_THREADS: c_int = 1;
const GRID_BLOCKS: c_int = 5;
const WARP: c_int = 10;
const KILOHERTZ: c_int = 13;
const MULTIPROCESSORS: c_int = 16;
const MEMORY_KILOHERTZ: c_int = 36;
const BUS_BITS: c_int = 37;
const L2_BYTES: c_int = 38;
const UNIT_THREADS: c_int = 39;
const MAJOR: c_int = 75;
const MINOR: c_int = 76;
const UNIT_SHARED_BYTES: c_int = 81;
const UNIT_REGISTERS: c_int = 82;
const SINGLE_TO_DOUBLE: c_int = 87;
const BLOCK_SHARED_BYTES: c_int = 97;
const RESERVED_SHARED_BYTES: c_int = 111;
const HAS_CLUSTERS: c_int = 120;
// CUfunction_attribute
const DYNAMIC_SHARED_BYTES: c_int = 8;
const LARGE_CLUSTERS_ALLOWED: c_int = 14;
// CUresult
const CONTEXT_IS_DESTROYED: Status = 709;

/// CUDA 12.1, the first whose PTX can send to another block of a cluster.
const FIRST_WITH_CLUSTERS: c_int = 12_010;

pub struct Cuda {
    calls: Calls,
    graph_calls: GraphCalls,
    green_calls: Option<GreenCalls>,
    version: String,
    pub major: c_int,
    pub file: Option<PathBuf>,
    error_name: unsafe extern "C" fn(Status, *mut *const c_char) -> Status,
    retain: unsafe extern "C" fn(*mut Handle, c_int) -> Status,
    release: unsafe extern "C" fn(c_int) -> Status,
    primary_state: unsafe extern "C" fn(c_int, *mut c_uint, *mut c_int) -> Status,
    get_current: unsafe extern "C" fn(*mut Handle) -> Status,
    set_current: unsafe extern "C" fn(Handle) -> Status,
    get_id: Option<unsafe extern "C" fn(Handle, *mut u64) -> Status>,
    stream_context: unsafe extern "C" fn(RawStream, *mut Handle) -> Status,
    stream_green_context: Option<unsafe extern "C" fn(RawStream, *mut Handle) -> Status>,
    stream_id: Option<unsafe extern "C" fn(RawStream, *mut u64) -> Status>,
    set_attribute: unsafe extern "C" fn(Handle, c_int, c_int) -> Status,
    extended_launch: Option<ExtendedLaunch>,
    count_clusters: Option<CountClusters>,
    /// Without it, no kernel starts early.
    capture_info: Option<CaptureInfo>,
    allows_clusters: bool,
}

impl Cuda {
    /// The library, which has not been initialised.
    pub fn library() -> Result<&'static Self> {
        static LIBRARY: LazyLock<Result<Cuda>> =
            LazyLock::new(|| Cuda::load().map_err(Error::Unavailable));
        LIBRARY.as_ref().map_err(Clone::clone)
    }

    pub fn driver() -> Result<&'static dyn Driver> {
        let cuda = Self::library()?;
        // SAFETY: it takes no pointer, and may be repeated.
        match unsafe { (cuda.calls.initialize)(0) } {
            0 => Ok(cuda),
            NO_DEVICE => Err(Error::Unavailable("the CUDA driver finds no device".into())),
            status => Err(Error::Device(format!("starting CUDA: {}", cuda.take_error(status)))),
        }
    }

    fn load() -> std::result::Result<Self, String> {
        let library = SEARCH.open()?;
        let calls = Calls::find(Family::Cuda, &|name| library.address(name))?;
        let mut version = 0;
        macro_rules! find {
            ($name:literal) => {
                function(library.address($name), $name)?
            };
            (optional $name:literal) => {
                function(library.address($name), $name).ok()
            };
        }
        // SAFETY: the version needs no initialisation, and the signatures are those of cuda.h.
        unsafe {
            (calls.version)(&mut version);
            Ok(Self {
                version: format!("CUDA {}.{}", version / 1000, version % 1000 / 10),
                major: version / 1000,
                file: library.address("cuInit").and_then(file_of),
                error_name: find!("cuGetErrorName"),
                retain: find!("cuDevicePrimaryCtxRetain"),
                release: find!("cuDevicePrimaryCtxRelease_v2"),
                get_current: find!("cuCtxGetCurrent"),
                set_current: find!("cuCtxSetCurrent"),
                primary_state: find!("cuDevicePrimaryCtxGetState"),
                get_id: find!(optional "cuCtxGetId"),
                stream_context: find!("cuStreamGetCtx"),
                stream_green_context: find!(optional "cuStreamGetGreenCtx"),
                stream_id: find!(optional "cuStreamGetId"),
                set_attribute: find!("cuFuncSetAttribute"),
                extended_launch: find!(optional "cuLaunchKernelEx"),
                count_clusters: find!(optional "cuOccupancyMaxActiveClusters"),
                graph_calls: GraphCalls::find(Family::Cuda, &|name| library.address(name)),
                green_calls: GreenCalls::find(library),
                capture_info: find!(optional "cuStreamGetCaptureInfo_v3"),
                allows_clusters: version >= FIRST_WITH_CLUSTERS,
                calls,
            })
        }
    }

    fn current_handle(&self) -> Result<Handle> {
        let mut handle = 0;
        // SAFETY: the pointer is to a live handle.
        self.check("reading the context", unsafe { (self.get_current)(&mut handle) })?;
        Ok(handle)
    }

    fn context_id(&self, handle: Handle) -> std::result::Result<Option<u64>, Status> {
        let (Some(get_id), mut id) = (self.get_id, 0) else { return Ok(None) };
        // SAFETY: a reset leaves the handle valid, and the pointer is to a live integer.
        match unsafe { get_id(handle, &mut id) } {
            0 => Ok(Some(id)),
            status => Err(status),
        }
    }

    fn context(&self, device: c_int, handle: Handle) -> Context {
        Context { id: self.context_id(handle).unwrap_or(None), ..Context::plain(device, handle) }
    }

    /// The device's primary context, if the current one is a green context of it.
    fn behind_green(&self, current: Context) -> Option<Handle> {
        let (green_of, mut flags, mut is_active, mut green) = (self.stream_green_context?, 0, 0, 0);
        // SAFETY: the pointers are to live integers. Retaining an idle context would start it.
        unsafe { (self.primary_state)(current.device, &mut flags, &mut is_active) };
        let primary = (is_active != 0).then(|| self.retain(current.device).ok())??;
        self.release(primary);
        if primary.handle != current.handle {
            // SAFETY: the default stream is the current context's, and the pointer is to a live handle.
            unsafe { green_of(0, &mut green) };
        }
        (green != 0).then_some(primary.handle)
    }
}

impl Driver for Cuda {
    fn family(&self) -> Family {
        Family::Cuda
    }

    fn calls(&self) -> &Calls {
        &self.calls
    }

    fn graph_calls(&self) -> &GraphCalls {
        &self.graph_calls
    }

    fn version(&self) -> &str {
        &self.version
    }

    fn take_error(&self, status: Status) -> String {
        let mut name = std::ptr::null();
        // SAFETY: the driver sets the pointer to a static string, or to null.
        unsafe {
            if (self.error_name)(status, &mut name) != 0 || name.is_null() {
                return format!("CUDA error {status}");
            }
            CStr::from_ptr(name).to_string_lossy().into_owned()
        }
    }

    fn query(&self, device: c_int) -> Result<DeviceDescription> {
        let limit = |attribute| self.attribute(device, attribute);
        let speed = |attribute| limit(attribute).unwrap_or(0);
        let arch = format!("sm_{}{}", limit(MAJOR)?, limit(MINOR)?);
        let model = self.model(device)?;
        let compute_units = limit(MULTIPROCESSORS)?;
        let known = DeviceDescription::built_in(&arch);
        let unit_rate = match &known {
            Some(known) => known.f32_rate / f64::from(known.compute_units),
            None => 128e-6 * f64::from(speed(KILOHERTZ).max(1_000_000)),
        };
        let f32_rate = (unit_rate * f64::from(compute_units)).round();
        let measured = known.as_ref().filter(|known| known.model == model);
        let has_clusters = self.allows_clusters && speed(HAS_CLUSTERS) != 0;
        let with_clusters = known.as_ref().filter(|_| has_clusters);
        Ok(DeviceDescription {
            cluster_blocks: with_clusters
                .map_or(0, |known| known.cluster_blocks_with(compute_units)),
            family: Family::Cuda,
            compute_units,
            wavefront: limit(WARP)?,
            block_threads: limit(BLOCK_THREADS)?,
            unit_threads: limit(UNIT_THREADS)?,
            block_shared_bytes: limit(BLOCK_SHARED_BYTES)?,
            unit_shared_bytes: limit(UNIT_SHARED_BYTES)?,
            reserved_shared_bytes: limit(RESERVED_SHARED_BYTES)?,
            // The driver does not tell the granules. These are those of cuda_occupancy.h.
            shared_granule_bytes: if limit(MAJOR)? < 8 { 256 } else { 128 },
            register_granule: 8,
            unit_registers: limit(UNIT_REGISTERS)?,
            thread_registers: 255,
            overlaps_launches: limit(MAJOR)? >= 9,
            grid_blocks: limit(GRID_BLOCKS)?.into(),
            cache_bytes: limit(L2_BYTES)?.into(),
            memory_bandwidth: measured
                .map(|known| known.memory_bandwidth)
                .or_else(|| copy_bandwidth(speed(MEMORY_KILOHERTZ), speed(BUS_BITS)))
                .unwrap_or(500.0),
            f32_rate,
            f64_rate: f32_rate / f64::from(speed(SINGLE_TO_DOUBLE).max(2)),
            pipelining_verified: known.is_some_and(|known| known.pipelining_verified),
            arch,
            model,
        })
    }

    fn retain(&self, device: c_int) -> Result<Context> {
        let mut handle = 0;
        // SAFETY: the pointer is to a live handle.
        self.check("opening the device", unsafe { (self.retain)(&mut handle, device) })?;
        Ok(self.context(device, handle))
    }

    fn retain_part(&self, whole: Context, units: u32) -> Result<Context> {
        let too_old = || Error::Unavailable("a part of a GPU needs the driver of CUDA 12.4".into());
        let calls = self.green_calls.as_ref().ok_or_else(too_old)?;
        let handle = calls.context(self, whole.device, units)?;
        Ok(Context { owner: whole.handle, ..Context::plain(whole.device, handle) })
    }

    fn release(&self, context: Context) {
        // SAFETY: it undoes one `retain`.
        unsafe { (self.release)(context.device) };
    }

    fn current(&self) -> Result<Option<Context>> {
        let (handle, mut device) = (self.current_handle()?, 0);
        if handle == 0 {
            return Ok(None);
        }
        // SAFETY: the pointer is to a live integer.
        match unsafe { (self.calls.current_device)(&mut device) } {
            CONTEXT_IS_DESTROYED if self.devices()?.len() == 1 => return Ok(None),
            status => self.check("reading the context", status)?,
        }
        let context = self.context(device, handle);
        Ok(Some(Context { owner: self.behind_green(context).unwrap_or(handle), ..context }))
    }

    fn current_id(&self) -> Result<u64> {
        let handle = self.current_handle()?;
        Ok(self.context_id(handle).unwrap_or(None).unwrap_or(handle as u64))
    }

    fn enter(&self, context: Context) -> Result<Option<Context>> {
        if context.id.is_some() {
            match self.context_id(context.handle) {
                Ok(id) if id == context.id => {}
                Ok(_) | Err(CONTEXT_IS_DESTROYED) => {
                    return Err(Error::Device("the device was reset after it was opened".into()));
                }
                Err(status) => self.check("reading the context", status)?,
            }
        }
        let handle = self.current_handle()?;
        if handle == context.handle {
            return Ok(None);
        }
        // SAFETY: the context lives as long as the device that holds it.
        self.check("entering the context", unsafe { (self.set_current)(context.handle) })?;
        Ok(Some(Context::plain(context.device, handle)))
    }

    fn leave(&self, previous: Context) {
        // SAFETY: it was current a moment ago. Null leaves the thread without a context again.
        unsafe { (self.set_current)(previous.handle) };
    }

    fn context_of(&self, stream: RawStream) -> Result<Option<Handle>> {
        let mut handle = 0;
        // SAFETY: a `Stream` keeps its handle alive, and the pointer is to a live handle.
        let status = unsafe { (self.stream_context)(stream, &mut handle) };
        self.check("reading a stream's context", status).map(|()| Some(handle))
    }

    fn stream_id(&self, stream: RawStream) -> Option<u64> {
        let mut id = 0;
        // SAFETY: a `Stream` keeps its handle alive, and the pointer is to a live integer.
        (unsafe { self.stream_id?(stream, &mut id) } == 0).then_some(id)
    }

    fn is_dormant(&self, context: Context) -> bool {
        self.context_id(context.handle) == Err(CONTEXT_IS_DESTROYED)
    }

    fn allow_shared_bytes(&self, function: Handle, bytes: u32) -> Result<()> {
        // SAFETY: the function's module is loaded.
        let status =
            unsafe { (self.set_attribute)(function, DYNAMIC_SHARED_BYTES, bytes as c_int) };
        self.check("reserving shared memory", status)
    }

    fn allow_cluster_blocks(&self, function: Handle, blocks: u32) -> Result<()> {
        if blocks <= PORTABLE_CLUSTER_BLOCKS {
            return Ok(());
        }
        // SAFETY: the function's module is loaded.
        let status = unsafe { (self.set_attribute)(function, LARGE_CLUSTERS_ALLOWED, 1) };
        self.check("allowing large clusters", status)
    }

    fn has_room_for_cluster(
        &self,
        function: Handle,
        shape: LaunchShape,
        stream: RawStream,
    ) -> bool {
        let (Some(count_clusters), mut count) = (self.count_clusters, 0) else { return false };
        // SAFETY: the function's module is loaded, and the pointer is to a live integer.
        let status = shape.configured(shape.cluster_blocks, stream, |configuration| unsafe {
            count_clusters(&mut count, function, configuration)
        });
        status == 0 && count > 0
    }

    unsafe fn launch(&self, mut grid: Grid) -> Status {
        let (stream, can_start_early) = (grid.stream, grid.shape.starts_early);
        // SAFETY: the caller vouches for the context and the parameters.
        let launch = |starts_early| unsafe {
            grid.shape.starts_early = starts_early;
            match self.extended_launch {
                Some(launch) if starts_early || grid.shape.cluster_blocks > 1 => {
                    grid.launch_with_attributes(launch)
                }
                _ => grid.launch_plainly(&self.calls),
            }
        };
        match self.capture_info.filter(|_| can_start_early) {
            // SAFETY: the caller vouches for the stream.
            Some(info) => unsafe { early_starts::where_they_gain(info, stream, launch) },
            None => launch(false),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver as common;
    use cudarc::driver::sys::{self, CUdevice_attribute::*};

    #[test]
    fn constants_are_those_of_cudarc() {
        let attributes = [
            (BLOCK_THREADS, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
            (HAS_CLUSTERS, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH),
            (GRID_BLOCKS, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
            (WARP, CU_DEVICE_ATTRIBUTE_WARP_SIZE),
            (KILOHERTZ, CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
            (MULTIPROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            (MEMORY_KILOHERTZ, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE),
            (BUS_BITS, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH),
            (L2_BYTES, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
            (UNIT_THREADS, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
            (MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
            (MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
            (UNIT_SHARED_BYTES, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
            (UNIT_REGISTERS, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
            (SINGLE_TO_DOUBLE, CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO),
            (BLOCK_SHARED_BYTES, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
            (RESERVED_SHARED_BYTES, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK),
        ];
        for (ours, theirs) in attributes {
            assert_eq!(ours, theirs as c_int, "{theirs:?}");
        }
        use sys::{
            CUfunction_attribute::*, CUresult::*, CUstream_flags::*, CUstreamCaptureMode::*,
        };
        assert_eq!(DYNAMIC_SHARED_BYTES, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as c_int);
        let large_clusters = CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
        assert_eq!(LARGE_CLUSTERS_ALLOWED, large_clusters as c_int);
        assert_eq!(CONTEXT_IS_DESTROYED, CUDA_ERROR_CONTEXT_IS_DESTROYED as Status);
        assert_eq!(common::OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY as Status);
        assert_eq!(common::NO_DEVICE, CUDA_ERROR_NO_DEVICE as Status);
        assert_eq!(common::NOT_READY, CUDA_ERROR_NOT_READY as Status);
        assert_eq!(common::STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING as u32);
        assert_eq!(common::CAPTURE_THREAD_LOCAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL as c_int);
        assert_eq!(common::CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED as c_int);
    }
}
