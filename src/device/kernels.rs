//! Gets compiled kernels onto a device, compiling only what no store has.

use super::{Device, Stream};
use crate::backend::Function;
use crate::backend::gpu::Module;
use crate::code::{CodeStore, CodeStores, CompiledCode, KernelSource, ptx};
use crate::driver::LaunchShape;
use crate::error::{Error, Result};
use fftune_kernels::ir::Kernel;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// A compiled kernel on a device.
#[derive(Clone)]
pub struct LoadedKernel {
    pub(crate) function: Arc<dyn Function>,
    /// The interpreter needs none.
    pub(crate) code: Option<CompiledCode>,
}

impl LoadedKernel {
    pub fn of_kernel(device: &Device, kernel: &Kernel) -> Result<Self> {
        Self::load(device, kernel, &Vec::new())
    }

    /// `text` defines an `extern "C"` kernel named [`fftune_kernels::print::ENTRY_NAME`].
    pub fn of_text(device: &Device, text: &str, threads: u32, shared_bytes: u32) -> Result<Self> {
        let source = KernelSource::of_text(text.into(), device.description())?;
        Self::of_source(device, &source, threads, shared_bytes)
    }

    pub fn of_source(
        device: &Device,
        source: &KernelSource,
        threads: u32,
        shared_bytes: u32,
    ) -> Result<Self> {
        let shape = LaunchShape::plain(threads, shared_bytes);
        load_module(device, source, shape, &Vec::new()).map(Self::of_module)
    }

    pub(super) fn load(device: &Device, kernel: &Kernel, stores: &CodeStores) -> Result<Self> {
        if device.gpu().is_none() {
            let function = device.raw().load_kernel(kernel)?.into();
            device.0.compilations.fetch_add(1, Ordering::Relaxed);
            return Ok(Self { function, code: None });
        }
        let shape = LaunchShape::of(kernel);
        with_source(device, kernel, |source| load_module(device, source, shape, stores))
            .map(Self::of_module)
    }

    /// Does the slow part of [`LoadedKernel::load`] ahead, and touches nothing on the device.
    pub(super) fn prepare(device: &Device, kernel: &Kernel, stores: &CodeStores) -> Result<()> {
        let prepare = |source: &KernelSource| match stored(device, source, stores).next() {
            Some(_) => Ok(()),
            None => compile_and_keep(device, source, stores).map(drop),
        };
        device.gpu().map_or(Ok(()), |_| with_source(device, kernel, prepare))
    }

    fn of_module((module, code): (Module, CompiledCode)) -> Self {
        Self { function: Arc::new(module), code: Some(code) }
    }

    /// Takes one word for each parameter; an `f32` is the low half of its word.
    ///
    /// # Safety
    /// The stream must be of the kernel's device, and the arguments must suit the kernel.
    pub unsafe fn launch(&self, blocks: u64, arguments: &[u64], stream: &Stream) -> Result<()> {
        let most = stream.device().description().grid_blocks;
        match blocks {
            0 => Ok(()),
            _ if blocks > most => Err(Error::invalid("blocks", format!("{blocks} is over {most}"))),
            // SAFETY: the caller vouches for the arguments.
            _ => stream
                .enter(|it| unsafe { self.function.launch(blocks, arguments, it.queue(false)) }),
        }
    }
}

/// Compiles PTX with the device's driver, and other source as [`KernelSource::compile`] does.
pub fn compile_on(device: &Device, source: &KernelSource) -> Result<CompiledCode> {
    if source.is_ptx() { device.with_context(|| ptx::compile(source))? } else { source.compile() }
}

/// The code that this device has compiled or been given lately.
pub fn recent_code(device: &Device) -> Vec<CompiledCode> {
    device.0.code.values()
}

pub(super) fn load_module(
    device: &Device,
    source: &KernelSource,
    shape: LaunchShape,
    stores: &CodeStores,
) -> Result<(Module, CompiledCode)> {
    let no_gpu = || Error::Unsupported(format!("{} runs no device source", device.backend()));
    let gpu = device.gpu().ok_or_else(no_gpu)?;
    let load = |code: CompiledCode| Ok((Module::load(gpu, &code.bytes, shape)?, code));
    for code in stored(device, source, stores) {
        match load(code) {
            Ok(loaded) => return Ok(loaded),
            // Most likely it came from a compiler that is newer than this driver.
            Err(error) => tracing::warn!("stored code was not used: {error}"),
        }
    }
    load(compile_and_keep(device, source, stores)?)
}

/// Tries the kernel as PTX and then as source: some containers lack the driver's compiler, and have NVRTC.
fn with_source<T>(
    device: &Device,
    kernel: &Kernel,
    work: impl Fn(&KernelSource) -> Result<T>,
) -> Result<T> {
    let source = KernelSource::for_device(kernel, device.description())?;
    work(&source).or_else(|error| match error {
        Error::Compile(_) if source.is_ptx() => {
            work(&KernelSource::of_kernel(kernel, device.description())?).map_err(|_| error)
        }
        _ => Err(error),
    })
}

fn stored(
    device: &Device,
    source: &KernelSource,
    stores: &CodeStores,
) -> impl Iterator<Item = CompiledCode> {
    let key = source.key();
    device
        .0
        .code
        .find(&key)
        .into_iter()
        .chain(stores.iter().filter_map(move |store| store.find(&key)))
}

fn compile_and_keep(
    device: &Device,
    source: &KernelSource,
    stores: &CodeStores,
) -> Result<CompiledCode> {
    let code = compile_on(device, source)?;
    device.0.compilations.fetch_add(1, Ordering::Relaxed);
    device.0.code.keep(&code);
    stores.iter().for_each(|store| store.keep(&code));
    Ok(code)
}

impl Device {
    /// How many kernels this device has had compiled. The interpreter counts those it was given.
    pub(crate) fn compilations(&self) -> u64 {
        self.0.compilations.load(Ordering::Relaxed)
    }

    /// Offers code that was compiled elsewhere to later plans.
    pub(crate) fn add_code(&self, code: CompiledCode) {
        self.0.code.keep(&code);
    }
}
