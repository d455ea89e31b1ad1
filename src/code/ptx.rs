//! The compiler inside NVIDIA's driver, which takes PTX.
//!
//! It is reached through the linker's calls. Loading the PTX as a module would compile it too, but
//! under a lock that holds up the launches of every other thread.

use super::{CompiledCode, KernelSource};
use crate::driver::cuda::Cuda;
use crate::driver::libraries::{SharedLibrary, function, text_of};
use crate::driver::{Driver, Handle, Status};
use crate::error::{Error, Result};
use fftune_kernels::print::with_fewer_blocks;
use std::borrow::Cow;
use std::ffi::{CString, c_char, c_int, c_uint};
use std::ptr::{null, null_mut};
use std::sync::{Arc, LazyLock};

// CUjit_option
const ERROR_LOG: c_int = 5;
const ERROR_LOG_BYTES: c_int = 6;
// CUjitInputType
const INPUT_PTX: c_int = 1;

const LOG_BYTES: usize = 4096;
/// Up to this, a thread's spills cost an H100 no more than a block fewer on each unit would.
const HARMLESS_SPILL_BYTES: u32 = 48;
/// The target of our PTX, which needs acquiring loads.
const OLDEST_ARCH: u32 = 70;

struct Linker {
    create: unsafe extern "C" fn(c_uint, *mut c_int, *mut usize, *mut Handle) -> Status,
    add: unsafe extern "C" fn(
        Handle,
        c_int,
        *const c_char,
        usize,
        *const c_char,
        c_uint,
        *mut c_int,
        *mut usize,
    ) -> Status,
    complete: unsafe extern "C" fn(Handle, *mut *const u8, *mut usize) -> Status,
    destroy: unsafe extern "C" fn(Handle) -> Status,
}

static LINKER: LazyLock<std::result::Result<Linker, String>> = LazyLock::new(|| {
    let file = Cuda::library().map_err(|error| error.to_string())?.file.as_ref();
    let library = SharedLibrary::open(file.ok_or("the CUDA driver's file is not known")?)?;
    macro_rules! find {
        ($name:literal) => {
            // SAFETY: the signatures are those of cuda.h.
            unsafe { function(library.address($name), $name) }?
        };
    }
    Ok(Linker {
        create: find!("cuLinkCreate_v2"),
        add: find!("cuLinkAddData_v2"),
        complete: find!("cuLinkComplete"),
        destroy: find!("cuLinkDestroy"),
    })
});

/// Such as `CUDA 13.0 driver`.
pub fn compiler_name() -> Result<String> {
    Ok(format!("{} driver", Cuda::library()?.version()))
}

/// The driver's own refusal would name neither the cause nor the cure.
fn check_age(arch: &str) -> Result<()> {
    match arch.strip_prefix("sm_").and_then(|number| number.parse::<u32>().ok()) {
        Some(..OLDEST_ARCH) => Err(Error::Compile(format!(
            "this GPU is {arch}, and the oldest that fftune runs on with the driver alone is \
             sm_{OLDEST_ARCH} (Volta); an older one needs NVRTC 12 or earlier"
        ))),
        _ => Ok(()),
    }
}

/// Compiles for the device of the calling thread's context.
pub fn compile(source: &KernelSource) -> Result<CompiledCode> {
    check_age(&source.arch)?;
    assemble_with(source, &compiler_name()?, link)
}

/// A recipe's `blocks` limits each thread's registers, and only the assembler knows how many a thread
/// needs. So a kernel that spills much is assembled again for fewer blocks, while that helps.
pub fn assemble_with(
    source: &KernelSource,
    assembler: &str,
    assemble: impl Fn(&str) -> Result<Arc<[u8]>>,
) -> Result<CompiledCode> {
    let code_of = |ptx: &str| {
        assemble(ptx).map(|cubin| CompiledCode::of_cubin(source.key(), assembler.into(), cubin))
    };
    let (mut ptx, mut code) = (Cow::from(source.text()), code_of(source.text())?);
    while code.spill_bytes > HARMLESS_SPILL_BYTES
        && let Some(roomier) = with_fewer_blocks(&ptx)
    {
        let other = code_of(&roomier)?;
        // Registers come in steps, so it can take another round before a thread gets more.
        if other.spill_bytes < code.spill_bytes {
            code = other;
        } else if other.registers > code.registers {
            break;
        }
        ptx = roomier.into();
    }
    Ok(code)
}

fn link(ptx: &str) -> Result<Arc<[u8]>> {
    let linker = LINKER.as_ref().map_err(|cause| Error::Unavailable(cause.clone()))?;
    let text =
        CString::new(ptx).map_err(|_| Error::invalid("source", "it holds a NUL character"))?;
    let mut errors = [0u8; LOG_BYTES];
    let mut options = [ERROR_LOG, ERROR_LOG_BYTES];
    let mut values = [errors.as_mut_ptr() as usize, LOG_BYTES];
    let (mut state, mut image, mut size) = (0, null(), 0);
    let check = |status| Cuda::library()?.check("compiling PTX", status);
    // SAFETY: the options, the log and the text outlive the linker's state. The image is the
    // state's own, and is copied before that is destroyed.
    let bytes = unsafe {
        let count = options.len() as c_uint;
        check((linker.create)(count, options.as_mut_ptr(), values.as_mut_ptr(), &mut state))?;
        let (start, length) = (text.as_ptr(), text.count_bytes() + 1);
        let bytes =
            check((linker.add)(state, INPUT_PTX, start, length, null(), 0, null_mut(), null_mut()))
                .and_then(|()| check((linker.complete)(state, &mut image, &mut size)))
                .map(|()| std::slice::from_raw_parts(image, size).into());
        (linker.destroy)(state);
        bytes
    };
    bytes.map_err(|error| Error::Compile(format!("{error} {}", text_of(&errors)).trim().into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use cudarc::driver::sys::{CUjit_option::*, CUjitInputType::*};

    #[test]
    fn a_gpu_before_volta_is_told_the_oldest_that_works() {
        let pascal = crate::description::DeviceDescription {
            arch: "sm_61".into(),
            ..crate::description::DeviceDescription::named("sm_70").unwrap()
        };
        let refusal = compile(&KernelSource::of_ptx(String::new(), &pascal).unwrap()).unwrap_err();
        assert!(refusal.to_string().contains("is sm_61") && refusal.to_string().contains("sm_70"));
        assert_eq!(["sm_70", "sm_120"].map(check_age), [Ok(()), Ok(())]);
    }

    #[test]
    fn constants_are_those_of_cudarc() {
        let theirs = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        assert_eq!([ERROR_LOG, ERROR_LOG_BYTES], theirs.map(|option| option as c_int));
        assert_eq!(INPUT_PTX, CU_JIT_INPUT_PTX as c_int);
    }
}
