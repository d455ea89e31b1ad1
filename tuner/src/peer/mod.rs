//! What `tune bench` compares a plan with: another library, and a plain copy.

mod cufft;
mod floor;
mod rocfft;
mod rustfft;

pub use floor::Floor;

use fftune::internal::methods::DeviceInternals;
use fftune::internal::process::{SharedLibrary, function};
use fftune::{ArrayType, BackendKind, Device, Error, Pointers, Problem, Result, Storage, Stream};
use std::fmt;

/// Another FFT library.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize,
)]
pub enum PeerKind {
    Cufft,
    // The faster of cuFFT's default plan and the one that it takes longer to compile.
    CufftPatient,
    Rocfft,
    Rustfft,
}

impl PeerKind {
    /// The plans to time, of which the fastest counts. A patient plan can be slower than the default.
    pub fn contenders(self) -> Vec<Self> {
        if self == Self::CufftPatient { vec![Self::Cufft, self] } else { vec![self] }
    }
}

impl fmt::Display for PeerKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Cufft => "cuFFT",
            Self::CufftPatient => "cuFFT (patient)",
            Self::Rocfft => "rocFFT",
            Self::Rustfft => "RustFFT",
        })
    }
}

trait ForeignPlan {
    /// Called in the device's context.
    unsafe fn enqueue(&self, pointers: &Pointers) -> Result<()>;
}

/// Another library's plan, bound to a stream. It owns its work buffer.
///
/// cuFFT and RustFFT ignore the scale, and the vendors' c2r may overwrite its input.
pub struct Peer {
    plan: Box<dyn ForeignPlan>,
    stream: Stream,
}

impl Peer {
    /// `Unavailable` without the library, and `Unsupported` if it cannot do this problem.
    pub fn new(
        kind: PeerKind,
        device: &Device,
        problem: &Problem,
        stream: &Stream,
    ) -> Result<Self> {
        if let Some(option) = option_that_peers_lack(problem) {
            return Err(Error::Unsupported(format!("comparing with {kind} on {option}")));
        }
        let plan = device.with_context(|| -> Result<Box<dyn ForeignPlan>> {
            Ok(match (kind, device.backend()) {
                (PeerKind::Cufft | PeerKind::CufftPatient, BackendKind::Cuda) => {
                    Box::new(cufft::Plan::new(problem, kind == PeerKind::CufftPatient, stream)?)
                }
                (PeerKind::Rocfft, BackendKind::Hip) => {
                    Box::new(rocfft::Plan::new(problem, stream)?)
                }
                (PeerKind::Rustfft, BackendKind::Cpu) => rustfft::plan(problem)?,
                (_, backend) => {
                    return Err(Error::Unavailable(format!(
                        "{kind} does not run on the {backend} back end"
                    )));
                }
            })
        })??;
        Ok(Self { plan, stream: stream.clone() })
    }

    /// Enqueues one transform. It can be captured in a graph.
    ///
    /// # Safety
    /// The pointers must be the starts of buffers of the problem's sizes, which nothing else uses.
    pub unsafe fn enqueue(&self, pointers: &Pointers) -> Result<()> {
        // SAFETY: the caller vouches for the pointers.
        self.stream.device().with_context(|| unsafe { self.plan.enqueue(pointers) })?
    }
}

/// What a peer would silently leave out of a problem, if anything.
fn option_that_peers_lack(problem: &Problem) -> Option<&'static str> {
    let sides = [problem.input(), problem.output()];
    let whole = Problem::builder(problem.kind(), problem.lengths()).build().ok()?;
    let extents = |problem: &Problem| [problem.input_lengths(), problem.output_lengths()];
    let is_real = |problem: &Problem| problem.input().array_type() == ArrayType::Real;
    let options = [
        ("expressions or sums", problem.has_expressions()),
        ("integer input", problem.input().storage().is_integer()),
        ("real input to a complex transform", is_real(problem) != is_real(&whole)),
        ("a convolution", problem.transform().is_convolution()),
        ("a cosine or sine transform", !problem.transform().is_fourier()),
        ("half storage", sides.iter().any(|side| side.storage() != Storage::Full)),
        ("a shift", sides.iter().any(|side| side.is_shifted())),
        ("padding or cropping", extents(problem) != extents(&whole)),
        ("middle axes", problem.loops().len() > 1),
        ("more than three axes", problem.lengths().len() > 3),
    ];
    options.into_iter().find(|(_, has)| *has).map(|(option, _)| option)
}

/// The bytes before the first input and before the first output, in the first plane.
fn offset_bytes(problem: &Problem) -> [u64; 2] {
    [problem.input(), problem.output()]
        .map(|side| side.offsets()[0] * side.array_type().element_bytes(problem.precision()))
}

/// Declares a structure of a vendor's functions, which all return a status, and its loader.
macro_rules! vendor_functions {
    ($search:expr; $($field:ident = $symbol:literal ($($argument:ty),*);)*) => {
        struct Functions {
            $($field: unsafe extern "C" fn($($argument),*) -> std::ffi::c_int,)*
        }

        fn functions() -> fftune::Result<&'static Functions> {
            static LOADED: std::sync::LazyLock<std::result::Result<Functions, String>> = std::sync::LazyLock::new(|| {
                let library = crate::peer::not_ours($search.open()?)?;
                // SAFETY: the signatures are those of the vendor's header.
                Ok(unsafe { Functions { $($field: crate::peer::symbol(library, $symbol)?,)* } })
            });
            LOADED.as_ref().map_err(|reason| fftune::Error::Unavailable(reason.clone()))
        }
    };
}
use vendor_functions;

/// Where fftune stands in for the vendor's library, a benchmark would compare it with itself.
fn not_ours(library: SharedLibrary) -> std::result::Result<SharedLibrary, String> {
    match library.address("fftune_version") {
        None => Ok(library),
        Some(_) => Err("the library under the vendor's name is fftune's own: name the vendor's \
                        with FFTUNE_CUFFT or FFTUNE_ROCFFT"
            .into()),
    }
}

unsafe fn symbol<F: Copy>(library: SharedLibrary, name: &str) -> std::result::Result<F, String> {
    // SAFETY: the caller vouches for the type.
    unsafe { function(library.address(name), name) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::Checker;

    fn assert_right(kind: PeerKind, device: &Device, problems: &[&str]) {
        for text in problems {
            let (problem, mut peer) = (text.parse().unwrap(), None);
            let mut checker = Checker::new(device, &problem).unwrap();
            let verdict = checker.check_run(0, |pointers, stream| {
                // SAFETY: the checker's buffers fit the problem.
                unsafe { peer.insert(Peer::new(kind, device, &problem, stream)?).enqueue(pointers) }
            });
            assert_eq!(verdict.unwrap().wrong, None, "{text}");
        }
    }

    #[test]
    fn rustfft_computes_the_same_problem() {
        let device = Device::cpu().unwrap();
        let problems =
            ["c2c:f32:60:batch=700", "c2c:f64:64:batch=3:in:inverse", "c2c:f32:8:ioffset=3"];
        assert_right(PeerKind::Rustfft, &device, &problems);

        let (real, stream) = ("r2c:f32:8".parse().unwrap(), Stream::default_of(&device));
        let refusal = |kind| Peer::new(kind, &device, &real, &stream).err().unwrap();
        assert!(matches!(refusal(PeerKind::Rustfft), Error::Unsupported(_)));
        assert!(matches!(refusal(PeerKind::Cufft), Error::Unavailable(_)));
    }

    #[test]
    #[ignore = "needs a GPU and its vendor's FFT library"]
    fn gpu_vendor_computes_the_same_problem() {
        let device = Device::open_default().unwrap();
        let is_amd = device.backend() == BackendKind::Hip;
        let vendor = if is_amd { PeerKind::Rocfft } else { PeerKind::CufftPatient };
        let problems = [
            "c2c:f32:1024:batch=4096",
            "c2c:f64:1048576:inverse",
            "r2c:f32:96x80x64:batch=2:in",
            "c2r:f64:256x128:batch=3:overwrite-input",
            "c2c:f32:64x32:batch=40:istride=2x200:ioffset=2",
        ];
        for kind in vendor.contenders() {
            assert_right(kind, &device, &problems);
        }
    }
}
