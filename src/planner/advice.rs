//! What the planner may ask of a tuning database.

use super::Correction;
use crate::description::DeviceDescription;
use crate::problem::{Kind, Placement, Precision, Problem};
use crate::recipe::{Node, Scheme};

/// The conditions within which a measurement carries over to another problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Regime {
    pub fits_cache: bool,
    pub fills_device: bool,
    pub unit_stride: bool,
}

/// With fewer points than this for each compute unit, latency counts for more than throughput.
const POINTS_TO_FILL_A_UNIT: u64 = 1 << 14;

impl Regime {
    pub fn of(problem: &Problem, device: &DeviceDescription) -> Self {
        let points = problem.batch * problem.lengths.iter().product::<u64>();
        let points = if problem.kind == Kind::C2c { points } else { points / 2 };
        let buffers = if problem.placement == Placement::InPlace { 1 } else { 2 };
        Self {
            fits_cache: buffers * points * problem.precision.complex_bytes()
                <= device.cache_bytes / 2,
            fills_device: points >= POINTS_TO_FILL_A_UNIT * u64::from(device.compute_units),
            unit_stride: problem.has_unit_stride(),
        }
    }
}

/// Launches with equal keys run about equally fast for each byte, given equal settings.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KernelKey {
    /// Readable text, such as `SBCC f32 256 twiddle`.
    pub shape: String,
    pub regime: Regime,
}

/// The fastest settings that were measured under a [`KernelKey`].
#[derive(Clone, Debug, PartialEq)]
pub struct MeasuredKernel {
    /// The recipe's leaf for each pass of the launch.
    pub leaves: Vec<Node>,
    pub time_us: f64,
    /// What the timed launch moved.
    pub bytes: u64,
}

/// What a rule's condition can ask about a node.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeFacts {
    /// `None` for a transform. For a leaf that transforms nothing, its scheme; the kind and the
    /// lengths are then those of the transform that it could be fused into.
    pub leaf: Option<Scheme>,
    pub kind: Kind,
    pub precision: Precision,
    /// The node's transformed lengths, fastest first.
    pub lengths: Vec<u64>,
    /// The whole problem's.
    pub problem_rank: usize,
    /// The whole problem's.
    pub placement: Placement,
    /// Whether the whole problem's input and output have no gaps.
    pub packed: bool,
    /// Whether the node's first axis has unit stride on both sides.
    pub unit_stride: bool,
}

/// Measurements and rules for one device.
pub trait Advice: Sync {
    /// Partial recipes for a node, in order. The first that is legal is taken.
    fn rules(&self, facts: &NodeFacts) -> Vec<Node>;

    fn measured(&self, key: &KernelKey) -> Option<MeasuredKernel>;

    fn correction(&self) -> Option<&Correction>;
}

/// Leaves everything to the cost model.
#[derive(Clone, Copy, Debug)]
pub struct NoAdvice;

impl Advice for NoAdvice {
    fn rules(&self, _: &NodeFacts) -> Vec<Node> {
        Vec::new()
    }

    fn measured(&self, _: &KernelKey) -> Option<MeasuredKernel> {
        None
    }

    fn correction(&self) -> Option<&Correction> {
        None
    }
}
