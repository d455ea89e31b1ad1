//! The subproblem at the root of a plan tree: a problem's options, as properties of two edges.

use super::cosine::Cosine;
use super::expressions::Around;
use super::subproblem::NEAR_DISTANCES;
use super::{End, LayoutOwner, Subproblem};
use crate::problem::{ArrayType, Kind, Layout, PlanOptions, Problem, Transform, span};
use fftune_kernels::expression::Expression;
use fftune_kernels::pass::{
    Axis, Crop, Cycle, Filter, Form, Format, Formula, Map, Operand, Product, Source, Spectra, View,
    Weights,
};
use std::sync::Arc;

/// Each axis doubles the points that are their own mirror image, and a load tests for every one.
/// Along further axes it looks only at index 0.
const MOST_AXES_WITH_REAL_MIDDLE: usize = 3;

/// Whether the last loop is a dimension like the others, and not the outer count of each launch.
/// Threads must run along it if it is the innermost on either side. And where it lies between two
/// axes, near items must be visited together, or each piece of memory would be moved for every one.
fn has_inner_batch(problem: &Problem, axes: &[usize]) -> bool {
    let last = problem.loops.len() - 1;
    let is_inner = |side: &Layout| {
        let distance = side.distances[last];
        let is_broadcast = distance == 0 && problem.has_expressions();
        let is_near = NEAR_DISTANCES.contains(&distance);
        let slower_axes = axes.iter().filter(|axis| distance < side.strides[**axis]).count();
        !is_broadcast && (slower_axes == axes.len() || (is_near && slower_axes > 0))
    };
    let is_added_up = problem.summed_loops().contains(&last)
        || problem.expressions.overlap.is_some_and(|(_, frames)| frames == last);
    problem.batch > 1 && (is_inner(&problem.input) || is_inner(&problem.output) || is_added_up)
}

/// An expression with its operands, with so many of their dimensions within each outer index.
fn formula(problem: &Problem, expression: Arc<Expression>, dimensions: usize) -> Formula {
    let operand = |name: &String| {
        let at = problem.operands().iter().position(|it| it.0 == *name).expect("it was declared");
        let (slot, declared) =
            (usize::from(problem.filters.is_some()) + at, &problem.operands()[at].1);
        let source = match declared.is_number {
            true => Source::Number { slot },
            false => Source::Caller { slot, elements: declared.elements() },
        };
        Operand {
            is_real: declared.is_real,
            storage: declared.storage,
            outer_stride: declared.strides.get(dimensions).copied().unwrap_or(0),
            ..Operand::new(source, declared.strides[..dimensions].to_vec())
        }
    };
    let instructions = expression.routine(problem.precision).instructions();
    Formula { instructions, operands: expression.names().iter().map(operand).collect(), expression }
}

/// Gives a view an expression, between its elements and values that are real or not.
fn through_formula(view: &mut View, formula: Formula, are_values_real: bool) {
    view.format = match view.format {
        _ if are_values_real => Format::Real,
        Format::Planar => Format::Planar,
        _ => Format::Interleaved,
    };
    view.formula = Some(formula);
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
    let whole_lengths = problem.whole_lengths(side);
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
    let axis = |&axis: &usize| Axis {
        length: problem.lengths[axis],
        position: (0..dimensions).map(|other| u64::from(other == axis)).collect(),
    };
    let product = match problem.expressions.at[1].clone() {
        Some(expression) => Product::Formula(formula(problem, expression, dimensions)),
        None => Product::Times(filter_entries(problem, dimensions)?),
    };
    Some(Filter::Given(Spectra {
        axes: axes.iter().map(axis).collect(),
        form: Form::Whole,
        product,
    }))
}

fn filter_entries(problem: &Problem, dimensions: usize) -> Option<Operand> {
    let filters = problem.filters.as_ref()?;
    let mut item = [&vec![0; problem.lengths.len()][..], &filters.item_steps].concat();
    let (outer_item, count) = (item.drain(dimensions..).sum(), filters.count);
    let cycle = Cycle { item, outer_item, count, stride: filters.elements() / count };
    let mut strides = filters.strides.clone();
    strides.resize(dimensions, 0);
    Some(Operand {
        is_real: filters.is_real,
        is_conjugated: filters.correlates,
        cycle: (count > 1).then_some(cycle),
        ..Operand::new(Source::Caller { slot: 0, elements: filters.elements() }, strides)
    })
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
            around: None,
            mixing_side: None,
            only: None,
            within_bluestein: false,
        };
        // The imaginary parts that c2r ignores may hold anything, which must not reach the other axes.
        if root.kind == Kind::C2r && root.axes.len() > 1 {
            root.load.edge.at_tile.maps.push(root.real_points(MOST_AXES_WITH_REAL_MIDDLE));
        }
        let outer_count = outer_count.unwrap_or(1);
        if problem.has_expressions() {
            root.add_expressions(problem, outer_count);
        }
        if problem.transform == Transform::C2c && problem.loads_reals() {
            root.kind = Kind::R2c;
            root.load.edge.at_tile.maps.clear();
            root.store.edge.view.images = root.whole_axes();
        }
        (root, outer_count)
    }

    fn add_expressions(&mut self, problem: &Problem, outer_count: u64) {
        let ([load, _, store], rank) = (problem.expressions.at.clone(), problem.lengths.len());
        let (dimensions, view) = (self.lengths.len(), &mut self.load.edge.view);
        // Only a view with a formula knows that a stride of 0 is a broadcast.
        let is_broadcast = view.strides.iter().zip(&self.lengths).any(|(a, b)| *a == 0 && *b > 1);
        let identity = || Arc::new(Expression::identity(problem.loads_reals()));
        if let Some(load) = load.or_else(|| is_broadcast.then(identity)) {
            through_formula(view, formula(problem, load, dimensions), problem.loads_reals());
        }
        if let Some(store) = store {
            let (view, takes_real) = (&mut self.store.edge.view, store.takes_real());
            through_formula(view, formula(problem, store, dimensions), takes_real);
        }
        let extents = |side: &Layout| [&side.extents[..], &self.lengths[rank..]].concat();
        self.around = Some(Around {
            extents: [extents(&problem.input), extents(&problem.output)],
            summed: problem.summed_loops().iter().map(|at| rank + at).collect(),
            overlap: problem.expressions.overlap.map(|(axis, frames)| (axis, rank + frames)),
            outer_count,
        });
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
