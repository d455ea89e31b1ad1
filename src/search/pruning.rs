//! Keeps the enumeration of trees small enough to plan in milliseconds.

use super::effort::{Breadth, Effort};
use super::host::may_suit_the_host;
use super::picker::Picker;
use crate::description::Family;
use crate::error::{Error, Result};
use crate::problem::Kind;
use crate::recipe::Node;
use crate::schemes::{Fuse, Scheme, Subproblem};
use fftune_kernels::numbers::largest_prime_factor;
use fftune_kernels::pass::View;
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

/// The most that a tree gains when its passes are pipelined.
const PIPELINE_SPEEDUP: f64 = 1.62;

/// One kernel beats any split if shared memory holds this many of its rows, or of its columns.
const EASY_ROWS: u64 = 4;
const EASY_COLUMNS: u64 = 16;
/// In rows this short, the real step can cost more than it saves.
const LONGEST_WIDENED_ROW: u64 = 32;
/// Times this close are equal: rounding must not decide between schemes that give the same launches.
const ROUNDING: f64 = 1e-9;

/// A tree with everything decided but kernel settings and pipelines.
#[derive(Clone, Debug)]
pub(super) struct Outline {
    pub node: Node,
    pub time_us: f64,
    pub used_rules: bool,
}

/// How many trees a node should yield.
#[derive(Clone, Copy)]
pub(super) struct TreeLimits {
    pub breadth: Breadth,
    pub keep: usize,
    pub is_root: bool,
}

impl TreeLimits {
    /// How many of a scheme's choices are tried: twice as many at the root, and with each step in effort.
    pub fn choices_a_scheme(self) -> usize {
        match (self.breadth, self.is_root) {
            (None, false) => 2,
            (None, true) | (Some(Effort::Rapid), false) => 3,
            (Some(Effort::Rapid), true) | (Some(Effort::Normal), false) => 6,
            (Some(Effort::Normal), true) | (Some(Effort::Exhaustive), false) => 12,
            (Some(Effort::Exhaustive), true) => usize::MAX,
        }
    }

    /// A node that only wraps one transform passes its limits on; others leave their children less.
    pub fn for_children(self, transforms: usize) -> Self {
        let keep = match (transforms, self.breadth) {
            (1, _) => self.keep.min(24),
            (_, None) => self.keep.min(3).div_ceil(1 + usize::from(!self.is_root) * 2),
            (_, Some(_)) if self.is_root => 6,
            (_, Some(_)) => self.keep.min(3).div_ceil(2),
        };
        Self { keep, is_root: false, breadth: self.breadth.filter(|_| keep > 2) }
    }
}

/// The best trees found so far for one node.
pub(super) struct Shortlist {
    pub trees: Vec<Outline>,
    keep: usize,
    tolerance: f64,
    pub first_error: Option<Error>,
}

impl Shortlist {
    pub fn new(subproblem: &Subproblem, limits: TreeLimits) -> Self {
        let tolerance = match limits.breadth {
            Some(_) if limits.is_root => f64::INFINITY,
            Some(_) => TOLERATED_SLOWDOWN[usize::from(subproblem.axes.len() > 1)],
            None => PIPELINE_SPEEDUP,
        };
        Self { trees: Vec::new(), keep: limits.keep, tolerance, first_error: None }
    }

    /// What a tree must beat to get on the list.
    pub fn bar(&self) -> f64 {
        let tolerated =
            self.trees.first().map_or(f64::INFINITY, |best| best.time_us * self.tolerance);
        self.trees.get(self.keep - 1).map_or(tolerated, |last| last.time_us.min(tolerated))
    }

    pub fn offer(&mut self, trees: Result<Vec<Outline>>) {
        match trees {
            Ok(trees) => {
                for tree in trees {
                    let place = self
                        .trees
                        .partition_point(|known| known.time_us <= tree.time_us * (1.0 + ROUNDING));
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

/// Whether a tree comes to a single kernel, once its moves are fused.
fn is_one_pass(tree: &Node) -> bool {
    let stays = |child: &&Node| child.choices.fuse.is_none_or(|fuse| fuse == Fuse::Off);
    !tree.any(&|node| node.children.iter().filter(stays).count() > 1)
}

/// Whether the real step can cost more than the half length saves: in short rows, in columns, and
/// where latency sets the time. Only a fitted model can tell for the last two.
fn may_gain_from_widening(picker: &Picker, subproblem: &Subproblem) -> bool {
    let is_columns = subproblem.load.edge.view.strides[subproblem.axes[0]] > 2;
    let is_close = subproblem.axes.len() == 1 && (is_columns || picker.regime.fits_cache);
    subproblem.length(0) <= LONGEST_WIDENED_ROW
        || (is_close && picker.model.is_thoroughly_corrected())
}

/// Whether a scheme is worth estimating, given the trees so far. Only the root of a listing tries
/// them all: each level of splitting multiplies the work.
pub(super) fn may_improve(
    picker: &Picker,
    subproblem: &Subproblem,
    scheme: Scheme,
    list: &Shortlist,
    limits: TreeLimits,
) -> bool {
    if limits.is_root && limits.breadth.is_some() {
        return true;
    }
    if picker.model.device.family == Family::Cpu && limits.breadth.is_none() {
        return may_suit_the_host(picker, subproblem, scheme, list.trees.first());
    }
    let shared_bytes = u64::from(picker.model.device.block_shared_bytes);
    let room = shared_bytes / subproblem.precision.complex_bytes();
    let prime = || largest_prime_factor(subproblem.length(0));
    let best = list.trees.first();
    let is_one_kernel = best.is_some_and(|best| best.node.children.is_empty());
    match scheme {
        Scheme::Bluestein | Scheme::ConvolutionBluestein => {
            best.is_none()
                || (prime() > MAX_DIRECT_RADIX.into() && (is_one_kernel || limits.is_root))
        }
        Scheme::RealUsingComplex => {
            best.is_none()
                || limits.breadth.is_some()
                || !subproblem.is_even_real()
                || (limits.is_root && may_gain_from_widening(picker, subproblem))
        }
        Scheme::ColumnsThenColumns | Scheme::ColumnsThenRows | Scheme::ConvolutionSplit => {
            let ends = [&subproblem.load, &subproblem.store];
            let is_rows = ends.iter().all(|end| end.edge.view.strides[subproblem.axes[0]] <= 2);
            let lines = if is_rows { EASY_ROWS } else { EASY_COLUMNS };
            let has_stage = |prime: u64| {
                prime <= MAX_DIRECT_RADIX.into()
                    || (2 * prime < room && radices::rader(prime as u32).is_some())
            };
            !(is_one_kernel && subproblem.length(0) * lines <= room)
                && 2.0 * floor_us(picker, subproblem) < list.bar()
                && (limits.is_root || has_stage(prime()))
        }
        Scheme::RealOdd => {
            let is_rows = subproblem.load.edge.view.strides[subproblem.axes[0]] == 1;
            let lines = if is_rows { EASY_ROWS } else { EASY_COLUMNS };
            subproblem.length(0) * lines > room && 2.0 * floor_us(picker, subproblem) < list.bar()
        }
        // The caller's length may have a prime that one kernel does slowly, or not at all.
        // But a whole problem that fits one kernel is promised to need no work buffer.
        Scheme::ConvolutionPlain if subproblem.filter_form().is_some() => best.is_none_or(|best| {
            (prime() > MAX_DIRECT_RADIX.into() || subproblem.kind != Kind::C2c)
                && !(limits.is_root && is_one_pass(&best.node))
        }),
        Scheme::ConvolutionOdd => {
            (subproblem.axes.len() == 1 || subproblem.length(0) * EASY_ROWS > room)
                && 3.0 * floor_us(picker, subproblem) < list.bar()
        }
        // It only saves memory, as portions of an outer batch do too.
        Scheme::ConvolutionPacked => {
            picker.outer_count == 1 && 3.0 * floor_us(picker, subproblem) < list.bar()
        }
        Scheme::ConvolutionUsingComplex => {
            let has_large_prime = |axis: &usize| {
                largest_prime_factor(subproblem.lengths[*axis]) > MAX_DIRECT_RADIX.into()
            };
            best.is_none()
                || !subproblem.has_real_pairs()
                || subproblem.axes.iter().any(has_large_prime)
        }
        _ if SPELLED_OUT.contains(&scheme) => limits.breadth.is_some() && subproblem.axes.len() > 1,
        _ => true,
    }
}

/// The least that one pass over a subproblem's data can take.
pub(super) fn floor_us(picker: &Picker, subproblem: &Subproblem) -> f64 {
    let Subproblem { lengths, load, store, .. } = subproblem;
    let device = picker.model.device;
    if device.family == Family::Cpu {
        return 0.0;
    }
    let points =
        lengths.iter().map(|length| *length as f64).product::<f64>() * picker.outer_count as f64;
    let is_halved = subproblem.kind != Kind::C2c || load.is_halved() || store.is_halved();
    // What is broadcast or summed may stay in the cache.
    let held = |view: &View| {
        let may_repeat =
            view.sum.is_some() || (view.formula.is_some() && view.strides.contains(&0));
        if may_repeat { 0.0 } else { view.held_share(subproblem.precision) }
    };
    let held = held(&load.edge.view) + held(&store.edge.view);
    let bytes = points
        * subproblem.precision.complex_bytes() as f64
        * held
        * if is_halved { 0.5 } else { 1.0 };
    picker.model.least_us(bytes, picker.regime.fits_cache)
}
