//! Choosing and opening a device.

use super::{Device, survey};
use crate::backend::cpu::Cpu;
use crate::backend::gpu::Gpu;
use crate::backend::interpreter::Interpreter;
use crate::description::{DeviceDescription, Family};
use crate::driver::cuda::Cuda;
use crate::driver::hip::Hip;
use crate::driver::{Driver, note_start, refuse_after_fork};
use crate::error::{Error, Result};
use crate::known_devices::{GivenDescription, plain_arch};
use std::fmt;

/// The ways to run a transform.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BackendKind {
    /// An NVIDIA GPU.
    Cuda,
    /// An AMD GPU.
    Hip,
    /// The host's processors.
    Cpu,
    /// A GPU's kernels, run slowly on the host with every access checked.
    Interpreter,
}

/// What a device must be. Whatever is `None` does not matter.
///
/// ```no_run
/// use fftune::{Device, Selection};
///
/// let second_gpu = Device::open(&Selection { index: Some(1), ..Default::default() })?;
/// # Ok::<(), fftune::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Selection {
    /// The interpreter is used only when it is named.
    pub backend: Option<BackendKind>,
    /// Such as `sm_90`, `gfx90a` or `cpu`. For the interpreter: whose kernels it runs.
    pub arch: Option<String>,
    /// The number that the driver gives the device.
    pub index: Option<usize>,
}

const INTERPRETED_BY_DEFAULT: &str = "sm_90";

impl BackendKind {
    pub(super) const GPUS: [Self; 2] = [Self::Cuda, Self::Hip];

    fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::Cpu => "cpu",
            Self::Interpreter => "interpreter",
        }
    }

    pub(super) fn driver(self) -> Result<&'static dyn Driver> {
        refuse_after_fork()?;
        let driver = match self {
            Self::Cuda => Cuda::driver(),
            Self::Hip => Hip::driver(),
            _ => Err(Error::invalid("backend", format!("{self} has no driver"))),
        };
        driver.inspect(|_| note_start())
    }
}

impl fmt::Display for BackendKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl std::str::FromStr for BackendKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let kinds = [Self::Cuda, Self::Hip, Self::Cpu, Self::Interpreter];
        kinds.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(text.trim())).ok_or_else(
            || Error::invalid("backend", format!("{text:?} is not cuda, hip, cpu or interpreter")),
        )
    }
}

impl Selection {
    fn allows(&self, backend: BackendKind, index: usize) -> bool {
        self.backend.is_none_or(|wanted| wanted == backend)
            && self.index.is_none_or(|wanted| wanted == index)
    }

    fn allows_arch(&self, arch: &str) -> bool {
        self.arch.as_ref().is_none_or(|wanted| plain_arch(wanted) == arch)
    }

    fn nothing_matches(&self) -> Error {
        let wanted = [
            self.backend.map(|backend| format!("back end {backend}")),
            self.arch.as_ref().map(|arch| format!("architecture {arch}")),
            self.index.map(|index| format!("index {index}")),
        ];
        let wanted: Vec<_> = wanted.into_iter().flatten().collect();
        let mut message = format!("no device has {}. This machine has:", wanted.join(" and "));
        for found in survey::devices() {
            let DeviceDescription { arch, model, .. } = &found.description;
            message += &format!("\n  {} {}: {arch}, {model}", found.backend, found.index);
        }
        for kind in BackendKind::GPUS {
            if let Err(cause) = kind.driver() {
                message += &format!("\n  no {kind} device: {cause}");
            }
        }
        Error::Unavailable(message)
    }
}

impl Device {
    /// The first GPU, or the host's processors where there is none.
    pub fn open_default() -> Result<Self> {
        Self::open(&Selection::default())
    }

    /// The host's processors.
    pub fn cpu() -> Result<Self> {
        Ok(Self::from_backend(BackendKind::Cpu, Cpu::new()))
    }

    /// The first device that fits, GPUs first. The error lists what there is.
    ///
    /// On CUDA this is the device's primary context, which the CUDA runtime and cudarc use too.
    pub fn open(selection: &Selection) -> Result<Self> {
        if selection.backend == Some(BackendKind::Interpreter) {
            let described = GivenDescription::get()?.and_then(GivenDescription::arch);
            let arch = selection.arch.as_deref().or(described).unwrap_or(INTERPRETED_BY_DEFAULT);
            return Self::interpreter(DeviceDescription::named(arch)?);
        }
        let only_host = selection.arch.is_some() && selection.allows_arch("cpu");
        for kind in BackendKind::GPUS {
            if only_host || selection.backend.is_some_and(|wanted| wanted != kind) {
                continue;
            }
            let driver = match kind.driver() {
                Ok(driver) => driver,
                Err(Error::Unavailable(_)) => continue,
                Err(error) => {
                    // Otherwise a broken driver would show only as a slow job on the host.
                    tracing::warn!("the {kind} back end is not used: {error}");
                    continue;
                }
            };
            for (index, device) in driver.devices()?.into_iter().enumerate() {
                if selection.allows(kind, index)
                    && selection.allows_arch(&driver.query(device)?.arch)
                {
                    return Ok(Self::from_gpu(kind, Gpu::open(driver, device)?));
                }
            }
        }
        if selection.allows(BackendKind::Cpu, 0) && selection.allows_arch("cpu") {
            return Self::cpu();
        }
        Err(selection.nothing_matches())
    }

    /// The GPU that the calling thread already uses: its current CUDA context or HIP device.
    /// A thread that has none gets the first GPU.
    ///
    /// # Safety
    /// The context must outlive the device, and every plan, buffer and stream made from it.
    pub unsafe fn current(backend: BackendKind) -> Result<Self> {
        Ok(Self::from_gpu(backend, Gpu::current(backend.driver()?, true)?))
    }

    /// The same, but in a green context it is the primary one. That is for programs which do not
    /// know how long their plans are cached. Borrowed streams still run in the green context.
    ///
    /// # Safety
    /// As for [`Device::current`].
    pub(crate) unsafe fn of_caller(backend: BackendKind) -> Result<Self> {
        Ok(Self::from_gpu(backend, Gpu::current(backend.driver()?, false)?))
    }

    /// What opens this same device in another process.
    pub(crate) fn selection(&self) -> Selection {
        let index = self.gpu().and_then(|gpu| {
            gpu.driver.devices().ok()?.iter().position(|device| *device == gpu.context.device)
        });
        Selection { backend: Some(self.backend()), arch: Some(self.arch().into()), index }
    }

    /// So many of this GPU's compute units, as a device of its own.
    pub(crate) fn part(&self, units: u32) -> Result<Self> {
        match self.gpu() {
            Some(gpu) => Ok(Self::from_gpu(self.backend(), gpu.part(units)?)),
            None => Self::interpreter(self.description().part(units)?),
        }
    }

    fn interpreter(description: DeviceDescription) -> Result<Self> {
        if description.family == Family::Cpu {
            return Err(Error::invalid(
                "arch",
                "the interpreter runs a GPU's kernels; cpu has none",
            ));
        }
        Ok(Self::from_backend(BackendKind::Interpreter, Interpreter::new(description)))
    }
}
