//! What differs between CUDA and HIP source.

use crate::ir::{Access, Kernel};
use crate::pass::Precision;

/// The language of printed source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Cuda,
    Hip,
}

/// Also on RDNA, where a block has a pair of compute units with two each.
const EXECUTION_UNITS_PER_COMPUTE_UNIT: u32 = 4;
/// What every AMD GPU can hold: 8 wavefronts of 64 threads, or 16 of 32.
const MAX_THREADS_PER_EXECUTION_UNIT: u32 = 512;

// Volatile, with a memory clobber, so that the compiler cannot move these above a wait.
const CUDA_COHERENT: &str = r#"
static __device__ __forceinline__ unsigned fftune_coherent(const unsigned *at) {
  unsigned value;
  asm volatile("ld.global.cg.u32 %0, [%1];" : "=r"(value) : "l"(at) : "memory");
  return value;
}
static __device__ __forceinline__ REAL fftune_coherent(const REAL *at) {
  REAL value;
  asm volatile("ld.global.cg.PTX %0, [%1];" : "=REGISTER"(value) : "l"(at) : "memory");
  return value;
}
static __device__ __forceinline__ REAL2 fftune_coherent(const REAL2 *at) {
  REAL2 value;
  asm volatile("ld.global.cg.v2.PTX {%0, %1}, [%2];" : "=REGISTER"(value.x), "=REGISTER"(value.y) : "l"(at) : "memory");
  return value;
}
"#;

// Left to itself, the compiler merges a pair's wide store with the two narrow ones in the other branch.
const CUDA_WIDE: &str = r#"
static __device__ __forceinline__ void fftune_store_wide(REAL2 *at, REAL2 value) {
  asm volatile("st.global.v2.PTX [%0], {%1, %2};" :: "l"(at), "REGISTER"(value.x), "REGISTER"(value.y) : "memory");
}
"#;

const CUDA_ACQUIRE: &str = r#"
static __device__ __forceinline__ unsigned fftune_acquire(const unsigned *at) {
  unsigned value;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(at) : "memory");
  return value;
}
static __device__ __forceinline__ unsigned fftune_release(unsigned *at, unsigned step) {
  unsigned value;
  asm volatile("atom.release.gpu.global.add.u32 %0, [%1], %2;" : "=r"(value) : "l"(at), "r"(step) : "memory");
  return value;
}
"#;

// "Agent" is LLVM's name for the whole device. ROCm 7.14 deprecates the second form, and compilers
// before LLVM 18 lack the first.
const HIP_ATOMICS: &str = r#"
#ifdef __MEMORY_SCOPE_DEVICE
#define fftune_atomic_load(at, order) __scoped_atomic_load_n(at, order, __MEMORY_SCOPE_DEVICE)
#define fftune_release(at, step) __scoped_atomic_fetch_add(at, step, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE)
#else
#define fftune_atomic_load(at, order) __hip_atomic_load(at, order, __HIP_MEMORY_SCOPE_AGENT)
#define fftune_release(at, step) __hip_atomic_fetch_add(at, step, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT)
#endif
"#;

// An acquire empties caches that other blocks are using, so a wait does that once, at its end.
const HIP_ACQUIRE: &str = r#"
static __device__ inline void fftune_wait(const unsigned *at, unsigned target) {
  while (fftune_atomic_load(at, __ATOMIC_RELAXED) < target)
    __builtin_amdgcn_s_sleep(1);
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
}
"#;

// The kernel that runs bytecode cannot tell which barrier comes before a release, so all have the fence.
const HIP_ACQUIRE_IN_BYTECODE: &str = r#"
#define fftune_acquire(at) fftune_atomic_load(at, __ATOMIC_ACQUIRE)
#define __syncthreads() (__threadfence(), __syncthreads())
"#;

// The builtins take scalars and native vectors, but not HIP's vector classes.
const HIP_STREAMING: &str = r#"
typedef REAL fftune_pair __attribute__((ext_vector_type(2), may_alias));
template <class T> static __device__ inline T fftune_stream_in(const T *at) {
  return __builtin_nontemporal_load(at);
}
template <class T> static __device__ inline void fftune_stream_out(T *at, T value) {
  __builtin_nontemporal_store(value, at);
}
static __device__ inline REAL2 fftune_stream_in(const REAL2 *at) {
  fftune_pair pair = __builtin_nontemporal_load((const fftune_pair *)at);
  return make_REAL2(pair.x, pair.y);
}
static __device__ inline void fftune_stream_out(REAL2 *at, REAL2 value) {
  fftune_pair pair = {value.x, value.y};
  __builtin_nontemporal_store(pair, (fftune_pair *)at);
}
"#;

/// The helper functions that a kernel's body calls.
#[derive(Clone, Copy, Default)]
pub(super) struct Helpers {
    pub coherent: bool,
    pub streaming: bool,
    pub acquire: bool,
    pub wide_store: bool,
}

impl Dialect {
    pub(super) fn prelude(self, helpers: Helpers, precision: Precision) -> String {
        let parts: &[_] = match self {
            Self::Cuda => &[
                (helpers.coherent, CUDA_COHERENT),
                (helpers.wide_store, CUDA_WIDE),
                (helpers.acquire, CUDA_ACQUIRE),
            ],
            Self::Hip => &[
                (helpers.streaming, HIP_STREAMING),
                (helpers.acquire, HIP_ATOMICS),
                (helpers.acquire, HIP_ACQUIRE),
            ],
        };
        let (real, ptx, register) = match precision {
            Precision::F32 => ("float", "f32", "f"),
            Precision::F64 => ("double", "f64", "d"),
        };
        let text: String = parts.iter().filter(|part| part.0).map(|part| part.1).collect();
        text.replace("REAL", real).replace("PTX", ptx).replace("REGISTER", register)
    }

    /// Defines `fftune_acquire`, which loads a counter.
    pub(crate) fn acquire_prelude(self, precision: Precision) -> String {
        match self {
            Self::Cuda => self.prelude(Helpers { acquire: true, ..Helpers::default() }, precision),
            Self::Hip => [HIP_ATOMICS, HIP_ACQUIRE_IN_BYTECODE].concat(),
        }
    }

    /// The arguments of `__launch_bounds__`. HIP's second one counts wavefronts on each execution
    /// unit, where CUDA's counts blocks on a multiprocessor.
    pub(super) fn launch_bounds(self, kernel: &Kernel, wavefront: u32) -> String {
        let occupancy = match self {
            Self::Cuda => kernel.resident_blocks,
            Self::Hip => (kernel.resident_blocks)
                .saturating_mul(kernel.threads.div_ceil(wavefront))
                .div_ceil(EXECUTION_UNITS_PER_COMPUTE_UNIT)
                .min(MAX_THREADS_PER_EXECUTION_UNIT / wavefront),
        };
        match occupancy {
            0 => kernel.threads.to_string(),
            _ => format!("{}, {occupancy}", kernel.threads),
        }
    }

    /// The first line of a function whose products must not be fused into its sums. A compiler
    /// option would do the same to the user's callbacks.
    pub(super) fn no_contraction(self) -> &'static str {
        match self {
            Self::Cuda => "",
            Self::Hip => "  #pragma clang fp contract(off)\n",
        }
    }

    /// CUDA has no such line, but a product that it never fuses.
    pub(super) fn unfused_product(self, precision: Precision) -> Option<&'static str> {
        match (self, precision) {
            (Self::Cuda, Precision::F32) => Some("__fmul_rn"),
            (Self::Cuda, Precision::F64) => Some("__dmul_rn"),
            (Self::Hip, _) => None,
        }
    }

    pub(crate) fn multiply_add(self, precision: Precision) -> &'static str {
        match (self, precision) {
            (Self::Cuda, Precision::F32) => "fmaf",
            (Self::Cuda, Precision::F64) => "fma",
            (Self::Hip, Precision::F32) => "__builtin_fmaf",
            (Self::Hip, Precision::F64) => "__builtin_fma",
        }
    }

    /// Both compilers round it correctly, unless an option says otherwise.
    pub(crate) fn square_root(self, precision: Precision) -> &'static str {
        match (self, precision) {
            (Self::Cuda, Precision::F32) => "sqrtf",
            (Self::Cuda, Precision::F64) => "sqrt",
            (Self::Hip, Precision::F32) => "__builtin_sqrtf",
            (Self::Hip, Precision::F64) => "__builtin_sqrt",
        }
    }

    /// The function that loads through a pointer; `None` for a plain read.
    pub(super) fn load_function(self, access: Access) -> Option<&'static str> {
        match (self, access) {
            (Self::Cuda, Access::ReadOnly) => Some("__ldg"),
            (Self::Cuda, Access::Streaming) => Some("__ldcs"),
            (Self::Cuda, Access::Coherent) => Some("fftune_coherent"),
            (Self::Hip, Access::Streaming) => Some("fftune_stream_in"),
            // On AMD devices the acquire in a wait invalidates the caches, so that plain loads
            // after the next barrier are coherent.
            _ => None,
        }
    }

    /// The function that stores through a pointer; `None` for an assignment.
    pub(super) fn store_function(self, access: Access) -> Option<&'static str> {
        match (self, access) {
            (Self::Cuda, Access::Streaming) => Some("__stcs"),
            (Self::Hip, Access::Streaming) => Some("fftune_stream_out"),
            _ => None,
        }
    }

    /// What every thread does before the barrier after which one of them releases the block's stores.
    pub(super) fn before_release(self) -> &'static str {
        match self {
            Self::Cuda => "",
            // A barrier does not wait for stores to reach the device's cache, and a release waits
            // only for those of its own wavefront.
            Self::Hip => r#"__builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent"); "#,
        }
    }

    /// Whether an access to two reals must be aligned as a whole. Where it need not, the compiler
    /// joins two accesses to neighbours into one.
    pub(super) fn aligns_pairs(self) -> bool {
        self == Self::Cuda
    }

    /// The text before and after the pointer, where the device has such a hint.
    pub(super) fn prefetch(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Cuda => Some((r#"asm volatile("prefetch.global.L2 [%0];" :: "l"("#, "));")),
            Self::Hip => None,
        }
    }
}
