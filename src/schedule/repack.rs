//! Packs intermediate data that has the caller's layout, gaps and all, but has to go to the work buffer.
//!
//! Schemes lay data out like the result in the hope of keeping it there. Where that fails, the
//! caller's strides would make a small block of a large array ask for as much as the whole array.

use super::buffers::{has_gaps, leaves_stored_in_work};
use super::lower::Draft;
use crate::problem::{Layout, PlanOptions, Problem};
use crate::schemes::LayoutOwner;
use fftune_kernels::pass::{Format, View};

/// One side's dimensions in the order of their strides, with no gaps.
struct Packing {
    /// The length, the caller's stride and the packed stride of each.
    dimensions: Vec<[u64; 3]>,
    /// The elements of one outer index.
    span: u64,
}

impl Packing {
    fn new(problem: &Problem, side: &Layout, outer_count: u64) -> Self {
        let mut inner = problem.dimensions(side);
        inner.truncate(inner.len() - usize::from(outer_count > 1));
        inner.sort_by_key(|(_, stride)| *stride);
        let mut span = 1;
        let packed = |(length, stride): (u64, u64)| {
            span *= length;
            [length, stride, span / length]
        };
        Self { dimensions: inner.into_iter().map(packed).collect(), span }
    }

    /// Any step that a pass takes leads from the first element to another on one of the caller's
    /// axes. No two elements share a place, so the size of the step tells which axis that is.
    fn step(&self, step: u64) -> u64 {
        let along = |[length, stride, packed]: &[u64; 3]| {
            let count = step.checked_div(*stride).filter(|count| count * stride == step)?;
            (count < *length).then_some(count * packed)
        };
        self.dimensions.iter().find_map(along).unwrap_or(self.span)
    }

    fn apply(&self, view: &mut View) {
        let callers = view.strides.clone();
        view.outer_stride = self.span;
        view.strides.iter_mut().for_each(|stride| *stride = self.step(*stride));
        if let Format::SpacedPairs { gap: gap @ 1.. } = &mut view.format {
            *gap = self.step(*gap);
        }
        // A step along a padded axis can lead past the last element, and yet come round to others.
        for axis in view.crops.iter().map(|crop| &crop.axis) {
            let step = self.step(axis.step(&callers));
            for (stride, weight) in view.strides.iter_mut().zip(&axis.position) {
                *stride = if *weight > 0 { weight * step } else { *stride };
            }
        }
    }
}

pub(super) fn close_gaps(problem: &Problem, options: &PlanOptions, draft: &mut Draft) {
    let gapped_side = |owner: LayoutOwner| match owner {
        LayoutOwner::Input if has_gaps(problem, owner) => Some(&problem.input),
        LayoutOwner::Output if has_gaps(problem, owner) => Some(&problem.output),
        _ => None,
    };
    if draft.leaves.iter().rev().skip(1).all(|leaf| gapped_side(leaf.owner).is_none()) {
        return;
    }
    for at in leaves_stored_in_work(problem, options, draft) {
        let Some(side) = gapped_side(draft.leaves[at].owner) else { continue };
        let packing = Packing::new(problem, side, draft.outer_count);
        packing.apply(&mut draft.leaves[at + 1].pass.load.view);
        let writer = &mut draft.leaves[at];
        packing.apply(&mut writer.pass.store.view);
        (writer.owner, writer.span) = (LayoutOwner::Temporary, packing.span);
    }
}
