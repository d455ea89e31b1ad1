//! The middle of Bluestein's algorithm: transform, multiply, conjugate and transform again.

use super::chain::Chain;
use super::long::even_splits;
use super::{Definition, plainly, split_of};
use crate::recipe::Scheme;
use fftune_kernels::pass::Operation;

/// Nothing needs the spectrum in order, so neither transform transposes, and their middle passes join.
pub(super) const SPLIT: Definition = Definition {
    scheme: Scheme::ConvolutionSplit,
    choices: |task| {
        // A last pass over padded columns cannot hold each point beside its mirror image.
        let applies = task.convolution.is_some() && task.store.edge.split_pairs().is_none();
        if applies { even_splits(task.length(0)) } else { Vec::new() }
    },
    has_pitch: false,
    steps: |task, choices| {
        let first = task.axes[0];
        let (task, second, twiddle) = task.split(first, split_of(choices));
        let middle = task.temporary_in_kind(&[second, first]);
        Chain::new(&task)
            .transform(&[first], middle.clone().then([twiddle.clone()]))
            .only(Scheme::Line)
            .transform(&[second], middle)
            .adjust(|step| step.convolution = task.convolution.clone())
            .loading_with(twiddle)
            .transform(&[first], task.store.clone())
            .only(Scheme::Line)
            .steps()
    },
};

pub(super) const PLAIN: Definition = Definition {
    scheme: Scheme::ConvolutionPlain,
    choices: |task| plainly(task.convolution.is_some()),
    has_pitch: false,
    steps: |task, _| {
        let spectrum = task.temporary_in_kind(&task.axes);
        let product = task
            .convolution
            .clone()
            .map(Operation::Spectrum)
            .into_iter()
            .chain([Operation::Conjugate]);
        Chain::new(task)
            .transform(&task.axes, spectrum.clone())
            .carry(Scheme::Multiply, spectrum.then(product))
            .transform(&task.axes, task.store.clone())
            .steps()
    },
};
