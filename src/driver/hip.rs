//! AMD's runtime, of ROCm 5, 6 or 7.

use super::libraries::{file_of, function, text_of};
use super::{Calls, Context, Driver, GraphCalls, Handle, NO_DEVICE, Status, copy_bandwidth};
use crate::description::{DeviceDescription, Family};
use crate::error::{Error, Result};
use crate::known_devices::plain_arch;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

// hipDeviceAttribute_t. ROCm 6 and 7 keep the numbers of ROCm 5.
const KILOHERTZ: c_int = 5;
const L2_BYTES: c_int = 19;
const BLOCK_THREADS: c_int = 56;
const UNIT_THREADS: c_int = 57;
const BUS_BITS: c_int = 59;
const MEMORY_KILOHERTZ: c_int = 60;
const MULTIPROCESSORS: c_int = 63;
const BLOCK_SHARED_BYTES: c_int = 74;
const WAVEFRONT: c_int = 87;

/// `hipEventDisableSystemFence`. Without it each event flushes the caches, so that data which fits
/// in them would be timed as if it came from memory.
const EVENT_WITHOUT_FENCE: c_uint = 0x2000_0000;
/// Earlier releases refuse that flag.
const FIRST_WITH_UNFENCED_EVENTS: (c_int, c_int) = (5, 6);
/// In earlier releases an instantiated graph may not keep its user objects, or miscounts them.
const FIRST_WITH_USER_OBJECTS: (c_int, c_int) = (6, 4);

/// A version of `hipDeviceProp_t`, from which only `gcnArchName` is read.
#[derive(Clone, Copy)]
struct Properties {
    call: &'static str,
    bytes: usize,
    arch_offset: usize,
}

const PROPERTIES_5: Properties =
    Properties { call: "hipGetDeviceProperties", bytes: 792, arch_offset: 396 };
const PROPERTIES_6: Properties =
    Properties { call: "hipGetDevicePropertiesR0600", bytes: 1472, arch_offset: 1160 };

/// What a compute unit has. The runtime's figures for these mean different things in different
/// releases, so they go by the architecture's name, as in LLVM's AMDGPU back end.
#[derive(Debug, PartialEq)]
struct ComputeUnit {
    registers: u32,
    register_granule: u32,
    shared_granule_bytes: u32,
    /// What HIP counts as one unit on RDNA is a pair, with twice the lanes and shared memory.
    halves: u32,
}

impl ComputeUnit {
    fn of(arch: &str) -> Self {
        let is_among = |starts: &[&str]| starts.iter().any(|start| arch.starts_with(start));
        let is_rdna = is_among(&["gfx1"]);
        let (registers, register_granule) = match is_rdna {
            true if is_among(&["gfx1100", "gfx1101", "gfx1151", "gfx120"]) => (3 << 16, 24),
            true => (2 << 16, 16),
            false if is_among(&["gfx90a", "gfx94", "gfx95"]) => (2 << 16, 8),
            false => (1 << 16, 4),
        };
        let shared_granule_bytes = if is_among(&["gfx95"]) { 1280 } else { 512 };
        Self { registers, register_granule, shared_granule_bytes, halves: 1 + u32::from(is_rdna) }
    }
}

pub struct Hip {
    calls: Calls,
    graph_calls: GraphCalls,
    /// Asking starts the runtime, which a process that only compiles has no use for.
    version: OnceLock<String>,
    pub file: Option<PathBuf>,
    layout: Properties,
    properties: unsafe extern "C" fn(*mut u64, c_int) -> Status,
    error_name: unsafe extern "C" fn(Status) -> *const c_char,
    last_error: unsafe extern "C" fn() -> Status,
    set_device: unsafe extern "C" fn(c_int) -> Status,
}

#[cfg(not(feature = "hip-runtime-sys"))]
fn addresses() -> std::result::Result<impl Fn(&str) -> Option<*const c_void>, String> {
    let search = super::libraries::LibrarySearch {
        variable: "FFTUNE_HIP",
        files: &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"],
        roots: &["ROCM_PATH", "HIP_PATH"],
        usual_roots: &["/opt/rocm"],
    };
    search.open().map(|library| move |name: &str| library.address(name))
}

#[cfg(feature = "hip-runtime-sys")]
fn addresses() -> std::result::Result<impl Fn(&str) -> Option<*const c_void>, String> {
    // Only the addresses are taken: the crate's error enum lacks codes that newer runtimes return.
    Ok(|name: &str| match name {
        "hipGetDeviceProperties" => Some(hip_runtime_sys::hipGetDeviceProperties as *const c_void),
        "hipGetErrorName" => Some(hip_runtime_sys::hipGetErrorName as *const c_void),
        "hipGetLastError" => Some(hip_runtime_sys::hipGetLastError as *const c_void),
        "hipSetDevice" => Some(hip_runtime_sys::hipSetDevice as *const c_void),
        // Calls that the oldest runtimes lack cannot be linked.
        _ => super::linked_hip_call(name).or_else(|| {
            // SAFETY: the address is only copied.
            unsafe { libloading::os::unix::Library::this().get(name) }.ok().map(|symbol| *symbol)
        }),
    })
}

impl Hip {
    pub fn library() -> Result<&'static Self> {
        static LIBRARY: LazyLock<Result<Hip>> =
            LazyLock::new(|| Hip::load().map_err(Error::Unavailable));
        LIBRARY.as_ref().map_err(Clone::clone)
    }

    pub fn driver() -> Result<&'static dyn Driver> {
        // With no device, hipInit fails with various codes, and the count says it plainly.
        let (hip, mut count) = (Self::library()?, 0);
        // SAFETY: the pointer is to a live integer.
        let status = unsafe {
            match (hip.calls.device_count)(&mut count) {
                0 => (hip.calls.initialize)(0),
                status => status,
            }
        };
        match status {
            0 => Ok(hip),
            NO_DEVICE => Err(Error::Unavailable("the HIP runtime finds no device".into())),
            _ => Err(Error::Device(format!("starting HIP: {}", hip.take_error(status)))),
        }
    }

    fn load() -> std::result::Result<Self, String> {
        let address = addresses()?;
        let calls = Calls::find(Family::Hip, &address)?;
        let layout = if address(PROPERTIES_6.call).is_some() { PROPERTIES_6 } else { PROPERTIES_5 };
        macro_rules! find {
            ($name:expr) => {
                function(address($name), $name)?
            };
        }
        // SAFETY: the signatures are those of hip_runtime_api.h.
        unsafe {
            Ok(Self {
                file: address("hipInit").and_then(file_of),
                properties: find!(layout.call),
                error_name: find!("hipGetErrorName"),
                last_error: find!("hipGetLastError"),
                set_device: find!("hipSetDevice"),
                graph_calls: GraphCalls::find(Family::Hip, &address),
                calls,
                version: OnceLock::new(),
                layout,
            })
        }
    }

    fn arch(&self, device: c_int) -> Result<String> {
        // Twice the size, in case a release appends fields.
        let mut words = vec![0u64; self.layout.bytes / 4];
        // SAFETY: the buffer is aligned, and larger than the structure.
        let status = unsafe { (self.properties)(words.as_mut_ptr(), device) };
        self.check("reading a device's properties", status)?;
        let bytes: &[u8] = bytemuck::cast_slice(&words);
        match plain_arch(&text_of(&bytes[self.layout.arch_offset..][..256])) {
            arch if arch.is_empty() => Err(Error::Device("HIP names no architecture".into())),
            arch => Ok(arch),
        }
    }

    /// Major, minor and build.
    fn release_number(&self) -> Option<(c_int, c_int, c_int)> {
        let mut number = 0;
        // SAFETY: the pointer is to a live integer.
        let status = unsafe { (self.calls.version)(&mut number) };
        (status == 0).then_some((number / 10_000_000, number / 100_000 % 100, number % 100_000))
    }

    fn is_at_least(&self, release: (c_int, c_int)) -> bool {
        self.release_number().is_some_and(|(major, minor, _)| (major, minor) >= release)
    }

    fn current_device(&self) -> Result<c_int> {
        let mut device = 0;
        // SAFETY: the pointer is to a live integer.
        let status = unsafe { (self.calls.current_device)(&mut device) };
        self.check("reading the current device", status).map(|()| device)
    }
}

impl Driver for Hip {
    fn family(&self) -> Family {
        Family::Hip
    }

    fn calls(&self) -> &Calls {
        &self.calls
    }

    fn graph_calls(&self) -> &GraphCalls {
        &self.graph_calls
    }

    fn has_user_objects(&self) -> bool {
        self.is_at_least(FIRST_WITH_USER_OBJECTS)
    }

    fn version(&self) -> &str {
        self.version.get_or_init(|| match self.release_number() {
            Some((major, minor, build)) => format!("HIP {major}.{minor}.{build}"),
            None => "HIP".into(),
        })
    }

    fn take_error(&self, status: Status) -> String {
        // SAFETY: neither takes a pointer, and the name is a static string.
        unsafe {
            // From ROCm 7 on, the thread keeps an error until someone reads it.
            (self.last_error)();
            let name = (self.error_name)(status);
            if name.is_null() {
                return format!("HIP error {status}");
            }
            format!("{} ({status})", CStr::from_ptr(name).to_string_lossy())
        }
    }

    fn query(&self, device: c_int) -> Result<DeviceDescription> {
        let limit = |attribute| self.attribute(device, attribute);
        let hint = |attribute| limit(attribute).unwrap_or(0);
        let arch = self.arch(device)?;
        let model = Some(self.model(device)?).filter(|model| !model.is_empty());
        let compute_units = limit(MULTIPROCESSORS)?.max(1);
        let block_threads = limit(BLOCK_THREADS)?.max(1);
        let block_shared_bytes = limit(BLOCK_SHARED_BYTES)?;
        let unit = ComputeUnit::of(&arch);
        let lanes = f64::from(64 * unit.halves) * f64::from(compute_units);
        let f32_rate = 1e-6 * f64::from(hint(KILOHERTZ).max(1_000_000)) * lanes;
        let queried = DeviceDescription {
            model: model.unwrap_or_else(|| arch.clone()),
            arch,
            family: Family::Hip,
            compute_units,
            wavefront: limit(WAVEFRONT)?.max(1),
            block_threads,
            unit_threads: hint(UNIT_THREADS).max(block_threads),
            block_shared_bytes,
            unit_shared_bytes: block_shared_bytes * unit.halves,
            reserved_shared_bytes: 0,
            shared_granule_bytes: unit.shared_granule_bytes,
            unit_registers: unit.registers,
            thread_registers: 256,
            register_granule: unit.register_granule,
            overlaps_launches: false,
            cluster_blocks: 0,
            // A launch must have fewer than 2^32 threads.
            grid_blocks: (u32::MAX / block_threads).into(),
            cache_bytes: hint(L2_BYTES).max(1 << 20).into(),
            memory_bandwidth: copy_bandwidth(hint(MEMORY_KILOHERTZ), hint(BUS_BITS))
                .unwrap_or(500.0),
            f32_rate,
            // RDNA is built for graphics, and has few lanes for double precision.
            f64_rate: f32_rate / if unit.halves == 2 { 32.0 } else { 4.0 },
            pipelining_verified: false,
        };
        let Some(known) = DeviceDescription::built_in(&queried.arch) else { return Ok(queried) };
        let known = known.sibling(&queried.model, compute_units);
        Ok(DeviceDescription {
            cache_bytes: known.cache_bytes,
            memory_bandwidth: known.memory_bandwidth,
            f32_rate: known.f32_rate,
            f64_rate: known.f64_rate,
            pipelining_verified: known.pipelining_verified,
            ..queried
        })
    }

    fn retain(&self, device: c_int) -> Result<Context> {
        Ok(Context::plain(device, 0))
    }

    fn release(&self, _: Context) {}

    fn current(&self) -> Result<Option<Context>> {
        self.retain(self.current_device()?).map(Some)
    }

    fn enter(&self, context: Context) -> Result<Option<Context>> {
        let device = self.current_device()?;
        if device == context.device {
            return Ok(None);
        }
        // SAFETY: it takes no pointer.
        self.check("selecting the device", unsafe { (self.set_device)(context.device) })?;
        Ok(Some(Context::plain(device, 0)))
    }

    fn leave(&self, previous: Context) {
        // SAFETY: it takes no pointer.
        unsafe { (self.set_device)(previous.device) };
    }

    fn timing_event_flags(&self) -> c_uint {
        if self.is_at_least(FIRST_WITH_UNFENCED_EVENTS) { EVENT_WITHOUT_FENCE } else { 0 }
    }

    fn allow_shared_bytes(&self, _: Handle, _: u32) -> Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runtime_may_lack_calls_for_graphs_but_no_others() {
        let lacking = |absent: &'static str| {
            let never_called = text_of as *const c_void;
            Calls::find(Family::Hip, &move |name| (name != absent).then_some(never_called))
        };
        assert!(lacking("").unwrap().has_graphs);
        assert!(lacking("hipMalloc").is_err_and(|cause| cause.contains("hipMalloc")));
        let old = lacking("hipThreadExchangeStreamCaptureMode").unwrap();
        // SAFETY: this is the stub, which reads nothing.
        assert!(!old.has_graphs && unsafe { (old.exchange_capture_mode)(&mut 0) } != 0);
    }

    #[test]
    fn compute_units_are_as_described_and_relatives_share_them() {
        for device in DeviceDescription::known().iter().filter(|it| it.family == Family::Hip) {
            let described = ComputeUnit {
                registers: device.unit_registers,
                register_granule: device.register_granule,
                shared_granule_bytes: device.shared_granule_bytes,
                halves: device.unit_shared_bytes / device.block_shared_bytes,
            };
            assert_eq!(ComputeUnit::of(&device.arch), described, "{}", device.arch);
        }
        for (arch, like) in [("gfx941", "gfx942"), ("gfx90c", "gfx906"), ("gfx1102", "gfx1030")] {
            assert_eq!(ComputeUnit::of(arch), ComputeUnit::of(like), "{arch}");
        }
    }
}

#[cfg(all(test, feature = "hip-runtime-sys"))]
mod linked_tests {
    use super::*;
    use crate::driver as common;
    use hip_runtime_sys::{self as sys, hipDeviceAttribute_t::*};

    #[test]
    fn layouts_and_constants_are_those_of_hip_runtime_sys() {
        let attributes = [
            (KILOHERTZ, hipDeviceAttributeClockRate),
            (L2_BYTES, hipDeviceAttributeL2CacheSize),
            (BLOCK_THREADS, hipDeviceAttributeMaxThreadsPerBlock),
            (UNIT_THREADS, hipDeviceAttributeMaxThreadsPerMultiProcessor),
            (BUS_BITS, hipDeviceAttributeMemoryBusWidth),
            (MEMORY_KILOHERTZ, hipDeviceAttributeMemoryClockRate),
            (MULTIPROCESSORS, hipDeviceAttributeMultiprocessorCount),
            (BLOCK_SHARED_BYTES, hipDeviceAttributeMaxSharedMemoryPerBlock),
            (WAVEFRONT, hipDeviceAttributeWarpSize),
        ];
        for (ours, theirs) in attributes {
            assert_eq!(ours, theirs as c_int, "{theirs:?}");
        }
        assert_eq!(PROPERTIES_5.bytes, size_of::<sys::hipDeviceProp_t>());
        assert_eq!(
            PROPERTIES_5.arch_offset,
            std::mem::offset_of!(sys::hipDeviceProp_t, gcnArchName)
        );
        assert_eq!(size_of::<Status>(), size_of::<sys::hipError_t>());
        assert_eq!(size_of::<common::DevicePointer>(), size_of::<sys::hipDeviceptr_t>());

        use sys::{hipError_t::*, hipStreamCaptureMode::*};
        assert_eq!(common::OUT_OF_MEMORY, hipErrorOutOfMemory as Status);
        assert_eq!(common::NO_DEVICE, hipErrorNoDevice as Status);
        assert_eq!(common::NOT_READY, hipErrorNotReady as Status);
        assert_eq!(common::STREAM_NON_BLOCKING, sys::hipStreamNonBlocking);
        assert_eq!(common::CAPTURE_THREAD_LOCAL, hipStreamCaptureModeThreadLocal as c_int);
        assert_eq!(common::CAPTURE_RELAXED, hipStreamCaptureModeRelaxed as c_int);
    }

    #[test]
    fn the_linked_runtime_has_every_call() {
        assert!(Hip::library().unwrap().version().starts_with("HIP"));
    }
}
