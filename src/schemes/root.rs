//! The subproblem at the root of a plan tree: a problem's options, as properties of two edges.

use super::cosine::Cosine;
use super::{End, LayoutOwner, Subproblem};
use crate::problem::{ArrayType, Kind, Layout, PlanOptions, Problem, Transform, span};
use fftune_kernels::pass::{
    Axis, Crop, Cycle, Filter, Form, Format, Map, Operand, Source, Spectra, View, Weights,
};

/// Each axis doubles the points that are their own mirror image, and a load tests for every one.
/// Along further axes it looks only at index 0.
const MOST_AXES_WITH_REAL_MIDDLE: usize = 3;

/// Whether the last loop is a dimension like the others, and not the outer count of each launch.
/// Threads must run along it if it is the innermost on either side.
fn has_inner_batch(problem: &Problem, axes: &[usize]) -> bool {
    let is_inner = |side: &Layout| {
        axes.iter().all(|axis| side.distances[problem.loops.len() - 1] < side.strides[*axis])
    };
    problem.batch > 1 && (is_inner(&problem.input) || is_inner(&problem.output))
}

/// One side of a problem, with so many of its dimensions within each outer index.
fn caller_end(problem: &Problem, side: &Layout, dimensions: usize, owner: LayoutOwner) -> End {
    let format = match side.array_type {
        ArrayType::ComplexInterleaved | ArrayType::HermitianInterleaved => Format::Interleaved,
        ArrayType::ComplexPlanar | ArrayType::HermitianPlanar => Format::Planar,
        ArrayType::Real => Format::Real,
    };
    let all = problem.dimensions(side);
    let (strides, span) = (all[..dimensions].iter().map(|it| it.1), span(&all[..dimensions]));
    let outer_stride = all.get(dimensions).map_or(span, |outer| outer.1);
    let crop = |(axis, length): (usize, u64)| {
        let (origin, extent) = (side.origin(axis), side.extents[axis]);
        let position = (0..dimensions).map(|other| u64::from(other == axis)).collect();
        (origin > 0 || extent < length)
            .then(|| Crop::new(Axis { length, position }, origin, extent))
    };
    let whole_lengths = side.array_type.whole_lengths(&problem.lengths);
    let view = View {
        storage: side.storage,
        crops: whole_lengths.into_iter().enumerate().filter_map(crop).collect(),
        ..View::plain(format, strides.collect(), outer_stride)
    };
    let owner = if problem.sides_clash() { LayoutOwner::Clashing } else { owner };
    End { edge: view.into(), owner, span, rotation: None }
}

/// The filter of a convolution, with so many of its dimensions within each outer index.
fn callers_filter(problem: &Problem, axes: &[usize], dimensions: usize) -> Option<Filter> {
    let filters = problem.filters.as_ref()?;
    let axis = |&axis: &usize| Axis {
        length: problem.lengths[axis],
        position: (0..dimensions).map(|other| u64::from(other == axis)).collect(),
    };
    let mut item = [&vec![0; problem.lengths.len()][..], &filters.item_steps].concat();
    let (outer_item, count) = (item.drain(dimensions..).sum(), filters.count);
    let cycle = Cycle { item, outer_item, count, stride: filters.elements() / count };
    let mut strides = filters.strides.clone();
    strides.resize(dimensions, 0);
    let entries = Operand {
        source: Source::Caller { slot: 0, elements: filters.elements() },
        is_real: filters.is_real,
        is_conjugated: filters.correlates,
        strides,
        cycle: (count > 1).then_some(cycle),
    };
    let axes = axes.iter().map(axis).collect();
    Some(Filter::Given(Spectra { axes, form: Form::Whole, entries }))
}

impl Subproblem {
    /// The root subproblem of a problem, and how often it repeats at the outer strides.
    pub fn of(problem: &Problem, options: &PlanOptions) -> (Self, u64) {
        let cosine = Cosine::of(problem);
        let is_work = |axis: &usize| {
            problem.lengths[*axis] > 1
                || cosine.is_some()
                || (*axis == 0 && (problem.kind != Kind::C2c || problem.points() == 1))
        };
        let axes: Vec<_> = (0..problem.lengths.len()).filter(is_work).collect();
        let mut lengths = [&problem.lengths[..], &problem.loops].concat();
        let outer_count = if has_inner_batch(problem, &axes) { None } else { lengths.pop() };

        let writable = options.fills_input(problem);
        let input = if writable { LayoutOwner::Input } else { LayoutOwner::ProtectedInput };
        let mut load = caller_end(problem, &problem.input, lengths.len(), input);
        let mut store = caller_end(problem, &problem.output, lengths.len(), LayoutOwner::Output);
        load.edge.view.callback = options.load_callback.clone();
        store.edge.view.callback = options.store_callback.clone();
        let store = store.mapped(Map::Scale);
        let (load, store) = match problem.transform {
            Transform::C2c => (load.mapped(Map::Direction), store.mapped(Map::Direction)),
            Transform::C2r => (load.mapped(Map::Conjugate), store),
            Transform::Conv => (load, store.mapped(Map::Conjugate)),
            _ => (load, store),
        };
        let convolution = callers_filter(problem, &axes, lengths.len());
        let mut root = Self {
            kind: problem.kind,
            precision: problem.precision,
            axes,
            rows: None,
            lengths,
            load,
            store,
            convolution,
            cosine,
            mixing_side: None,
            only: None,
            within_bluestein: false,
        };
        // The imaginary parts that c2r ignores may hold anything, which must not reach the other axes.
        if root.kind == Kind::C2r && root.axes.len() > 1 {
            root.load.edge.at_tile.maps.push(root.real_points(MOST_AXES_WITH_REAL_MIDDLE));
        }
        (root, outer_count.unwrap_or(1))
    }

    /// Makes those points of the Hermitian side real that lie at 0 on every axis, or at the middle
    /// of any of the first `axes_with_middle`.
    pub fn real_points(&self, axes_with_middle: usize) -> Map {
        let lengths = self.complex_lengths();
        let mut position: Weights = vec![0; lengths.len()];
        let (mut places, mut weight) = (vec![0], 1);
        for (which, &axis) in self.axes.iter().enumerate() {
            position[axis] = weight;
            if which < axes_with_middle && self.lengths[axis].is_multiple_of(2) {
                let middle = self.lengths[axis] / 2 * weight;
                places = places.iter().flat_map(|place| [*place, place + middle]).collect();
            }
            weight *= lengths[axis];
        }
        Map::RealAt { position, places }
    }
}
