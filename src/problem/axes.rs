//! Turns an array and some of its axes into transformed lengths and as few loops as can be.

use super::builder::{ProblemBuilder, SideRequest};
use super::filters::FilterRequest;
use super::{Kind, Layout};
use fftune_kernels::pass::merge_dimensions;

/// Takes the length of each loop with its distances: in the input, in the output, and in the numbers
/// of the items where those choose a filter. Sorts them by their place in the output, and makes one
/// of any two that continue each other.
fn merged(mut loops: Vec<(u64, [u64; 3])>) -> (Vec<u64>, [Vec<u64>; 3]) {
    loops.retain(|(length, _)| *length > 1);
    loops.sort_by_key(|(_, distances)| distances[1]);
    loops.resize(loops.len().max(1), (1, [0; 3]));
    let mut lengths = loops.iter().map(|(length, _)| *length).collect();
    let mut distances = [0, 1, 2].map(|which| loops.iter().map(|it| it.1[which]).collect());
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
        let items = self.item_steps();
        let others = (0..self.lengths.len()).filter(|dimension| !axes.contains(dimension));
        let within_array =
            others.map(|at| (self.lengths[at], [input.strides[at], output.strides[at], items[at]]));
        let over_arrays = self.loop_lengths().into_iter().enumerate().map(|(at, length)| {
            (length, [input.distances[at], output.distances[at], items[self.lengths.len() + at]])
        });
        let (loops, distances) = merged(within_array.chain(over_arrays).collect());

        let on_axes = |figures: &[u64]| Vec::from_iter(axes.iter().map(|at| figures[*at]));
        let side = |request: &SideRequest, layout: &Layout, which: usize| SideRequest {
            extents: Some(on_axes(&layout.extents)),
            strides: Some(on_axes(&layout.strides)),
            distances: Some(distances[which].clone()),
            ..request.clone().placed_as(layout)
        };
        Self {
            lengths: on_axes(&self.lengths),
            axes: None,
            batch: loops.iter().fold(1, |batch, it| it.saturating_mul(batch)),
            loops: Some(loops),
            input: side(&self.input, &input, 0),
            output: side(&self.output, &output, 1),
            filters: FilterRequest {
                strides: self.transform.is_convolution().then(|| on_axes(&self.filter_strides())),
                item_steps: (self.filters.count > 1).then(|| distances[2].clone()),
                ..self.filters.clone()
            },
            ..self.clone()
        }
    }
}
