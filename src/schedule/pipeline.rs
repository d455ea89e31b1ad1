//! Groups passes into launches, and finds the items by which the passes of a pipeline trail each other.

use super::loops::arrange;
use super::lower::Draft;
use crate::description::{DeviceDescription, Family};
use crate::error::{Error, Result};
use crate::recipe::Node;
use crate::schemes::{Subproblem, pass_of};
use fftune_kernels::numbers::divisors;
use fftune_kernels::pass::{Edge, Pass};
use fftune_kernels::spec::{Pipeline, Ring};

/// An item is in pieces of memory of at least this size.
const MIN_SLICE_BYTES: u64 = 256;

/// The passes of one launch, with their loops arranged.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    /// The place of the first among the draft's leaves.
    pub first: usize,
    pub passes: Vec<Pass>,
    pub pipeline: Option<Pipeline>,
}

impl Draft {
    /// A leaf with a lag shares its launch with the next one.
    pub fn groups(&self, root: &Node, device: &DeviceDescription) -> Result<Vec<Group>> {
        let lag = |at: usize| {
            root.at(&self.leaves[at].path).and_then(|node| node.choices.lag).unwrap_or(0)
        };
        let mut groups = Vec::new();
        let mut first = 0;
        while first < self.leaves.len() {
            let last = (first..self.leaves.len()).find(|at| lag(*at) == 0);
            let last = last
                .ok_or_else(|| Error::illegal("the last kernel has a lag, but none follows it"))?;
            groups.push(self.group(first..last + 1, lag(first), device)?);
            first = last + 1;
        }
        Ok(groups)
    }

    pub fn group(
        &self,
        leaves: std::ops::Range<usize>,
        lag_kib: u32,
        device: &DeviceDescription,
    ) -> Result<Group> {
        let first = leaves.start;
        let mut passes: Vec<_> = self.leaves[leaves].iter().map(|leaf| leaf.pass.clone()).collect();
        if passes.len() > 1 && (!device.pipelining_verified || device.family == Family::Cpu) {
            return Err(Error::illegal(format!(
                "pipelining has not been verified on {}",
                device.arch
            )));
        }
        let item_loops = if passes.len() > 1 { gather_item_loops(&mut passes) } else { 0 };
        passes.iter_mut().try_for_each(|pass| arrange(pass, item_loops))?;
        let mut group = Group {
            first,
            pipeline: (passes.len() > 1).then_some(Pipeline {
                item_loops,
                lag: 0,
                delay_sixteenths: 0,
                ring: None,
            }),
            passes,
        };
        let item_bytes = group.item_bytes();
        if let Some(pipeline) = &mut group.pipeline {
            let sixteenths = (u64::from(lag_kib) * 1024 * 16 / item_bytes).clamp(1, 1 << 20) as u32;
            pipeline.lag = sixteenths.div_ceil(16);
            pipeline.delay_sixteenths = 16 * pipeline.lag - sixteenths;
        }
        Ok(group)
    }
}

/// One loop as each pass numbers it, if all have it. Two passes mean the same loop when it has the
/// same length and stride in the data between them.
fn common_loop(passes: &[Pass], in_first: usize, taken: usize) -> Option<Vec<usize>> {
    let mut dimensions = vec![in_first];
    for pair in passes.windows(2) {
        let (writer, reader, written) = (&pair[0], &pair[1], dimensions[dimensions.len() - 1]);
        let same = |read: &usize| {
            reader.lengths[*read] == writer.lengths[written]
                && reader.load.view.strides[*read] == writer.store.view.strides[written]
        };
        dimensions.push((reader.rank..reader.lengths.len() - taken).find(same)?);
    }
    let reaches_across = |(pass, &dimension): (&Pass, &usize)| {
        let rows = pass.load.row_pairs().or(pass.store.row_pairs());
        pass.mirrored_axis()
            .into_iter()
            .chain(rows.map(|it| &it.axis))
            .any(|it| it.spans(dimension))
            || [&pass.load, &pass.store]
                .iter()
                .any(|edge| edge.mirrors_along(dimension) || edge.view.reaches_along(dimension))
    };
    (!passes.iter().zip(&dimensions).any(reaches_across)).then_some(dimensions)
}

/// How many lines along a loop must stay in one item, since items are far apart in time.
fn least_slice(pass: &Pass, dimension: usize) -> u64 {
    let points = MIN_SLICE_BYTES / pass.precision.complex_bytes();
    let for_edge = |edge: &Edge| match edge.view.spacing(dimension) {
        spacing if edge.view.spacings().into_iter().all(|other| other >= spacing) => points,
        spacing => points.div_ceil(spacing),
    };
    for_edge(&pass.load).max(for_edge(&pass.store))
}

/// Moves the loops that all passes share to the end of each, and counts them.
fn gather_item_loops(passes: &mut [Pass]) -> usize {
    let mut candidates: Vec<_> = passes[0].store.view.strides[passes[0].rank..].to_vec();
    candidates.sort_unstable();
    let mut taken = 0;
    for stride in candidates {
        let in_first = (passes[0].rank..passes[0].lengths.len() - taken)
            .find(|dimension| passes[0].store.view.strides[*dimension] == stride);
        let Some(dimensions) = in_first.and_then(|dimension| common_loop(passes, dimension, taken))
        else {
            continue;
        };
        let length = passes[0].lengths[dimensions[0]];
        let least = passes.iter().zip(&dimensions).map(|(pass, it)| least_slice(pass, *it)).max();
        let slice = match least.unwrap_or(1) {
            1 => 1,
            least => divisors(length).into_iter().find(|it| *it >= least).unwrap_or(length),
        };
        if slice == length {
            continue;
        }
        for (pass, dimension) in passes.iter_mut().zip(dimensions) {
            pass.lengths[dimension] = slice;
            pass.lengths.push(length / slice);
            pass.map_weights(&mut |weights| weights.push(weights[dimension] * slice));
            let kept: Vec<_> =
                (0..pass.lengths.len()).filter(|other| slice > 1 || *other != dimension).collect();
            pass.reorder(&kept);
        }
        taken += 1;
    }
    taken
}

impl Group {
    /// A subproblem as a launch of its own.
    pub fn lone(subproblem: &Subproblem) -> Result<Self> {
        if subproblem.needs_buffer() {
            return Err(Error::illegal("in place between unlike layouts, one kernel is too few"));
        }
        let mut pass = pass_of(subproblem);
        arrange(&mut pass, 0)?;
        Ok(Self { first: 0, passes: vec![pass], pipeline: None })
    }

    fn item_loops(&self) -> usize {
        self.pipeline.as_ref().map_or(0, |pipeline| pipeline.item_loops)
    }

    /// Items for each outer index.
    pub fn items(&self) -> u64 {
        self.passes[0].lengths.iter().rev().take(self.item_loops()).product()
    }

    pub fn item_bytes(&self) -> u64 {
        let pass = &self.passes[0];
        pass.line_points() * pass.lines() / self.items() * pass.precision.complex_bytes()
    }

    /// An edge's strides from one item to another.
    pub fn item_strides<'a>(&self, edge: &'a Edge) -> impl Iterator<Item = u64> + use<'a> {
        edge.view.strides[edge.view.strides.len() - self.item_loops()..]
            .iter()
            .copied()
            .chain([edge.view.outer_stride])
    }

    /// The distance between items, if each lies wholly before the next.
    pub fn item_pitch(&self, pass: &Pass, edge: &Edge) -> Option<u64> {
        let inner = pass.lengths.len() - self.item_loops();
        let whole = (0..inner).filter(|at| !edge.view.is_cropped_along(*at));
        let reaches = whole.map(|at| (pass.lengths[at] - 1) * edge.view.strides[at]);
        let crops = edge
            .view
            .crops
            .iter()
            .map(|crop| (crop.extent - 1) * crop.axis.step(&edge.view.strides));
        let last: u64 = reaches.chain(crops).sum();
        self.item_strides(edge).min().filter(|pitch| last < *pitch && edge.view.is_one_to_one())
    }

    /// A ring that could hold the data between two pipelined passes. It has as many slots again as
    /// the lag, so that a writer seldom waits for the readers of its slot.
    pub fn ring(&self) -> Option<Ring> {
        let (Some(pipeline), [writer, reader]) = (&self.pipeline, &self.passes[..]) else {
            return None;
        };
        let written = self.item_pitch(writer, &writer.store)?;
        // Overlap-add gathers from the frames of its own item, whatever its strides would reach.
        let gathers = reader.load.view.overlap.is_some();
        let slot_stride = if gathers { written } else { self.item_pitch(reader, &reader.load)? };
        Some(Ring { slots: (2 * pipeline.lag_sixteenths()).div_ceil(16) + 1, slot_stride })
    }

    /// Addresses the data between the passes by slot instead of by item.
    pub fn use_ring(&mut self) {
        let (ring, item_loops) = (self.ring(), self.item_loops());
        let (Some(pipeline), [writer, reader]) = (&mut self.pipeline, &mut self.passes[..]) else {
            return;
        };
        pipeline.ring = ring;
        for edge in [&mut writer.store, &mut reader.load] {
            edge.view.outer_stride = 0;
            edge.view.strides.iter_mut().rev().take(item_loops).for_each(|stride| *stride = 0);
        }
    }
}
