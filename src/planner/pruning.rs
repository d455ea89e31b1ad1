//! Keeps the enumeration of trees small enough to plan in milliseconds.

use super::Effort;
use super::cost::CACHE_SPEEDUP;
use super::search::Search;
use super::settings::Breadth;
use super::trees::Tree;
use crate::error::{Error, Result};
use crate::problem::Kind;
use crate::recipe::Scheme;
use crate::schemes::Task;
use fftune_kernels::numbers::largest_prime_factor;
use fftune_kernels::radices;
use fftune_kernels::spec::MAX_DIRECT_RADIX;

/// With their moves fused, these come to the same launches as other schemes, or to slower ones.
const SPELLED_OUT: [Scheme; 6] = [
    Scheme::ColumnsRowsTranspose,
    Scheme::ThreeTransposes,
    Scheme::ConvolutionPlain,
    Scheme::PlaneTransposed,
    Scheme::VolumeTransposed,
    Scheme::VolumeTransposeFirst,
];
/// How much slower than the best a child's tree may look, and still be tried: along one axis, and
/// along several.
const TOLERATED_SLOWDOWN: [f64; 2] = [2.3, 4.2];

/// How many trees a node should yield.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub breadth: Breadth,
    pub keep: usize,
    pub is_root: bool,
    pub use_rules: bool,
    /// Whether the given recipe has pipelines, in which a kernel's tile can differ from its own.
    pub has_pipelines: bool,
}

impl Reach {
    pub fn choices_a_scheme(self) -> usize {
        match (self.breadth, self.is_root) {
            (None, false) => 2,
            (None, true) | (Some(Effort::Rapid), false) => 3,
            (Some(Effort::Rapid), true) | (Some(Effort::Normal), false) => 6,
            (Some(Effort::Normal), true) | (Some(Effort::Exhaustive), false) => 12,
            (Some(Effort::Exhaustive), true) => usize::MAX,
        }
    }

    /// A node that only wraps one transform passes its reach on; others leave their children less.
    pub fn for_children(self, transforms: usize) -> Self {
        let keep = match (transforms, self.breadth) {
            (1, _) => self.keep.min(24),
            (_, None) => self.keep.min(3).div_ceil(1 + usize::from(!self.is_root) * 2),
            (_, Some(_)) if self.is_root => 6,
            (_, Some(_)) => self.keep.min(3).div_ceil(2),
        };
        Self { keep, is_root: false, breadth: self.breadth.filter(|_| keep > 2), ..self }
    }
}

/// The best trees found so far for one node.
pub(super) struct Shortlist {
    pub trees: Vec<Tree>,
    keep: usize,
    tolerance: f64,
    pub first_error: Option<Error>,
}

impl Shortlist {
    pub fn new(task: &Task, reach: Reach) -> Self {
        let tolerance = match reach.breadth {
            Some(_) if reach.is_root => f64::INFINITY,
            Some(_) => TOLERATED_SLOWDOWN[usize::from(task.axes.len() > 1)],
            // A pipeline can make up that much.
            None => CACHE_SPEEDUP,
        };
        Self { trees: Vec::new(), keep: reach.keep, tolerance, first_error: None }
    }

    /// What a tree must beat to get on the list.
    pub fn bar(&self) -> f64 {
        let tolerated =
            self.trees.first().map_or(f64::INFINITY, |best| best.time_us * self.tolerance);
        self.trees.get(self.keep - 1).map_or(tolerated, |last| last.time_us.min(tolerated))
    }

    pub fn offer(&mut self, trees: Result<Vec<Tree>>) {
        match trees {
            Ok(trees) => {
                for tree in trees {
                    // Rounding must not decide between schemes that lower to the same launches.
                    let place = self
                        .trees
                        .partition_point(|known| known.time_us <= tree.time_us * (1.0 + 1e-9));
                    self.trees.insert(place, tree);
                }
                let bar = self.bar();
                self.trees.truncate(self.keep);
                self.trees.retain(|tree| tree.time_us <= bar * (1.0 + 1e-6));
            }
            Err(error) => _ = self.first_error.get_or_insert(error),
        }
    }
}

impl Search<'_> {
    /// Whether a scheme is worth estimating, given the trees so far. Only the root of a listing
    /// tries them all: each level of splitting multiplies the work.
    pub fn may_improve(&self, task: &Task, scheme: Scheme, list: &Shortlist, reach: Reach) -> bool {
        if reach.is_root && reach.breadth.is_some() {
            return true;
        }
        let room = u64::from(self.space.device.block_shared_bytes) / task.precision.complex_bytes();
        let prime = || largest_prime_factor(task.length(0));
        let best = list.trees.first();
        let is_one_kernel = best.is_some_and(|best| best.node.children.is_empty());
        match scheme {
            Scheme::Bluestein => {
                best.is_none()
                    || (prime() > MAX_DIRECT_RADIX.into() && (is_one_kernel || reach.is_root))
            }
            Scheme::RealUsingComplex => {
                best.is_none() || reach.breadth.is_some() || !task.is_even_real()
            }
            Scheme::ColumnsThenColumns | Scheme::ColumnsThenRows | Scheme::ConvolutionSplit => {
                let is_rows =
                    [&task.load, &task.store].iter().all(|end| end.edge.strides[task.axes[0]] <= 2);
                let fits_easily =
                    is_one_kernel && task.length(0) * if is_rows { 4 } else { 16 } <= room;
                let has_stage = |prime: u64| {
                    prime <= MAX_DIRECT_RADIX.into()
                        || (2 * prime < room && radices::rader(prime as u32).is_some())
                };
                !fits_easily
                    && 2.0 * self.floor_us(self.bytes(task)) < list.bar()
                    && (reach.is_root || has_stage(prime()))
            }
            _ if SPELLED_OUT.contains(&scheme) => reach.breadth.is_some() && task.axes.len() > 1,
            _ => true,
        }
    }

    /// The least that a task's loads and stores come to.
    pub fn bytes(&self, task: &Task) -> f64 {
        let points = task.lengths.iter().map(|length| *length as f64).product::<f64>()
            * self.outer_count as f64;
        let halved =
            task.kind != Kind::C2c || [&task.load, &task.store].iter().any(|end| end.is_partial());
        points * task.precision.complex_bytes() as f64 * if halved { 1.0 } else { 2.0 }
    }
}
