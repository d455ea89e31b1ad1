//! Turns an array and some of its axes into transformed lengths and as few loops as can be.

use super::builder::{ProblemBuilder, SideRequest};
use super::filters::FilterRequest;
use super::{Kind, Layout};
use fftune_kernels::pass::merge_dimensions;

/// A dimension that is not transformed.
#[derive(Clone, Copy)]
struct Loop {
    length: u64,
    /// Of the input, of the output, and in the numbers of the items where those choose a filter.
    distances: [u64; 3],
}

/// Sorts loops by their place in the output, and makes one of any two that continue each other.
fn merged(mut loops: Vec<Loop>) -> Vec<Loop> {
    loops.retain(|it| it.length > 1);
    loops.sort_by_key(|it| it.distances[1]);
    let mut lengths: Vec<_> = loops.iter().map(|it| it.length).collect();
    let mut distances = [0, 1, 2].map(|which| loops.iter().map(|it| it.distances[which]).collect());
    merge_dimensions(&mut lengths, 0..loops.len(), |each| distances.iter_mut().for_each(each));
    let merged = |(at, length)| Loop { length, distances: distances.each_ref().map(|it| it[at]) };
    loops = lengths.into_iter().enumerate().map(merged).collect();
    if loops.is_empty() {
        loops.push(Loop { length: 1, distances: [0; 3] });
    }
    loops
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
        let within_array = others.map(|at| Loop {
            length: self.lengths[at],
            distances: [input.strides[at], output.strides[at], items[at]],
        });
        let over_arrays = self.loop_lengths().into_iter().enumerate().map(|(at, length)| Loop {
            length,
            distances: [input.distances[at], output.distances[at], items[self.lengths.len() + at]],
        });
        let loops = merged(within_array.chain(over_arrays).collect());

        let on_axes = |figures: &[u64]| Vec::from_iter(axes.iter().map(|at| figures[*at]));
        let side = |request: &SideRequest, layout: &Layout, which: usize| SideRequest {
            extents: Some(on_axes(&layout.extents)),
            strides: Some(on_axes(&layout.strides)),
            distances: Some(loops.iter().map(|it| it.distances[which]).collect()),
            ..request.clone().placed_as(layout)
        };
        Self {
            lengths: on_axes(&self.lengths),
            axes: None,
            batch: loops.iter().fold(1, |batch, it| it.length.saturating_mul(batch)),
            loops: Some(loops.iter().map(|it| it.length).collect()),
            input: side(&self.input, &input, 0),
            output: side(&self.output, &output, 1),
            filters: FilterRequest {
                strides: self.transform.is_convolution().then(|| on_axes(&self.filter_strides())),
                item_steps: (self.filters.count > 1)
                    .then(|| loops.iter().map(|it| it.distances[2]).collect()),
                ..self.filters.clone()
            },
            ..self.clone()
        }
    }
}
