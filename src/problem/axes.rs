//! Turns an array and some of its axes into transformed lengths and as few loops as can be.

use super::builder::{ProblemBuilder, SideRequest};
use super::filters::FilterRequest;
use super::{Kind, Layout};
use fftune_kernels::pass::merge_dimensions;

/// Takes the length of each loop with its distance in each of some arrays. Sorts the loops by those,
/// and makes one of any two that continue each other. Returns the lengths, and each array's distances.
fn merged(mut loops: Vec<(u64, Vec<u64>)>, arrays: usize) -> (Vec<u64>, Vec<Vec<u64>>) {
    loops.retain(|(length, _)| *length > 1);
    loops.sort_by(|a, b| a.1.cmp(&b.1));
    loops.resize(loops.len().max(1), (1, vec![0; arrays]));
    let mut lengths = loops.iter().map(|(length, _)| *length).collect();
    let mut distances: Vec<_> =
        (0..arrays).map(|at| loops.iter().map(|it| it.1[at]).collect()).collect();
    merge_dimensions(&mut lengths, 0..loops.len(), |each| distances.iter_mut().for_each(each));
    (lengths, distances)
}

impl ProblemBuilder {
    /// The places among the lengths of the axes to transform, in the order of the extents.
    /// The axes must be in range.
    pub(super) fn transformed_dimensions(&self) -> Vec<usize> {
        let rank = self.lengths.len();
        let dimension = |axis: &i32| rank - 1 - axis.rem_euclid(rank as i32) as usize;
        match &self.axes {
            Some(axes) => axes.iter().rev().map(dimension).collect(),
            None => (0..rank).collect(),
        }
    }

    pub(super) fn transformed_lengths(&self) -> Vec<u64> {
        self.transformed_dimensions().iter().map(|dimension| self.lengths[*dimension]).collect()
    }

    /// The same request, with only transformed lengths, and with every stride and distance stated.
    pub(super) fn with_sorted_dimensions(&self) -> Self {
        let (input, output) = self.layouts();
        let mut axes = self.transformed_dimensions();
        if self.axes.is_some() {
            let halved = usize::from(self.transform.kind() != Kind::C2c);
            axes[halved..].sort_by_key(|dimension| (output.strides[*dimension], *dimension));
        }
        // The output comes first, since it decides the order. The filters' items count as an array.
        let steps = |side: &Layout| [&side.strides[..], &side.distances].concat();
        let mut arrays = vec![steps(&output), steps(&input), self.item_steps()];
        arrays.extend(self.expressions.operands.iter().map(|(_, operand)| operand.strides.clone()));
        // Rows with a hop of 1 continue a loop that is faster than their axis, but must stay apart.
        for axis in axes.iter().filter(|_| self.output.overlaps) {
            let if_slower = |step: u64| if step < output.strides[*axis] { 0 } else { step };
            arrays.push(steps(&output).into_iter().map(if_slower).collect());
        }
        let lengths = [self.lengths.clone(), self.loop_lengths()].concat();
        let others = (0..lengths.len()).filter(|dimension| !axes.contains(dimension));
        let others = others.map(|at| (lengths[at], arrays.iter().map(|steps| steps[at]).collect()));
        let (loops, distances) = merged(others.collect(), arrays.len());

        let on_axes = |figures: &[u64]| Vec::from_iter(axes.iter().map(|at| figures[*at]));
        let side = |request: &SideRequest, layout: &Layout, which: usize| SideRequest {
            extents: Some(on_axes(&layout.extents)),
            strides: Some(on_axes(&layout.strides)),
            distances: Some(distances[which].clone()),
            ..request.clone().placed_as(layout)
        };
        let mut expressions = self.expressions.clone();
        for ((_, operand), distances) in expressions.operands.iter_mut().zip(&distances[3..]) {
            let along =
                loops.iter().zip(distances).map(|(length, it)| if *it == 0 { 1 } else { *length });
            operand.lengths = on_axes(&operand.lengths).into_iter().chain(along).collect();
            operand.strides = [&on_axes(&operand.strides)[..], distances].concat();
        }
        let is_summed = |at: &usize| distances[0][*at] == 0 && !self.output.dropped.is_empty();
        let dropped = (0..loops.len()).filter(is_summed).map(|at| axes.len() + at).collect();
        Self {
            expressions,
            lengths: on_axes(&self.lengths),
            axes: None,
            batch: loops.iter().fold(1, |batch, it| it.saturating_mul(batch)),
            loops: Some(loops.clone()),
            input: side(&self.input, &input, 1),
            output: SideRequest { dropped, ..side(&self.output, &output, 0) },
            filters: FilterRequest {
                strides: self.transform.is_convolution().then(|| on_axes(&self.filter_strides())),
                item_steps: (self.filters.count > 1).then(|| distances[2].clone()),
                ..self.filters.clone()
            },
            ..self.clone()
        }
    }
}
