//! A recipe lowered to a flat list of launches, after fusion and buffer assignment.

use fftune_kernels::spec::KernelSpec;
use std::ops::Range;
use std::sync::Arc;

/// One of the caller's buffers. In place, both `Input` and `Output` occur, each with its own offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Home {
    Input,
    Output,
    Work,
}

/// Where an edge's first element is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub home: Home,
    /// Into the work buffer. 0 for the others, which start at the problem's offsets.
    pub byte_offset: u64,
}

/// Where one pass reads and writes. They may be the same place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    pub load: Location,
    pub store: Location,
}

/// One kernel, with all of its arguments but the caller's pointers, the scale and the direction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Launch {
    pub spec: KernelSpec,
    pub outer_count: u64,
    /// One for each pass of the kernel.
    pub routes: Vec<Route>,
    /// A pipeline's counters: bytes of the work buffer that must be zeroed before the launch.
    pub counters: Option<Range<u64>>,
    /// For each pass, its kind of kernel: `STOCKHAM`, `SBCC`, `TRANSPOSE` and so on.
    pub names: Vec<&'static str>,
}

/// The launches of a plan, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// Two recipes with equal launches are the same plan.
    pub launches: Vec<Launch>,
    /// For each pass of each launch, the path to the recipe's leaf that holds its settings.
    pub leaves: Vec<Vec<Vec<usize>>>,
    pub work_bytes: u64,
    /// The names of the fusions that are on, once for each site.
    pub fusions: Vec<&'static str>,
}

/// What a caller asks of a plan beyond its problem.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Demands {
    pub max_work_bytes: Option<u64>,
    /// Device source that defines
    /// `__device__ T fftune_load(const T *data, unsigned long long index, void *user)`.
    pub load_callback: Option<Arc<str>>,
    /// Device source that defines
    /// `__device__ void fftune_store(T *data, unsigned long long index, T value, void *user)`.
    pub store_callback: Option<Arc<str>>,
}
