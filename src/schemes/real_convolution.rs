//! A real convolution as a complex one, whose product makes up for the difference.

use super::chain::Chain;
use super::long::even_splits;
use super::{Choices, Definition, End, MOST_AXES, Subproblem, plainly, split_of};
use crate::problem::Kind;
use fftune_kernels::pass::{Axis, Crop, Filter, Form};

fn applies(subproblem: &Subproblem) -> bool {
    subproblem.kind != Kind::C2c && subproblem.axes.len() <= MOST_AXES
}

fn as_complex(subproblem: &Subproblem, form: Form) -> Subproblem {
    let mut complex = Subproblem { kind: Kind::C2c, ..subproblem.clone() };
    if form == Form::Pairs {
        let first = complex.axes[0];
        complex.lengths[first] /= 2;
        (complex.load, complex.store) = (complex.load.paired(first), complex.store.paired(first));
    }
    let length = complex.length(0);
    if let Some(Filter::Given(spectra)) = &mut complex.convolution {
        (spectra.form, spectra.axes[0].length) = (form, length);
    }
    complex
}

pub(super) const EVEN: Definition = Definition {
    choices: |subproblem| plainly(applies(subproblem) && subproblem.has_real_pairs()),
    steps: |subproblem, _: &Choices| vec![as_complex(subproblem, Form::Pairs)],
    has_pitch: false,
};

pub(super) const USING_COMPLEX: Definition = Definition {
    choices: |subproblem| plainly(applies(subproblem)),
    steps: |subproblem, _| vec![as_complex(subproblem, Form::Unfolded)],
    has_pitch: false,
};

/// The columns of real data have Hermitian spectra, so only half of the rows need convolving.
/// `layout` has them for a subproblem that is split. The dimensions that it is given run along the
/// rows, across them, and along any other axes.
fn odd_steps(
    subproblem: &Subproblem,
    choices: &Choices,
    layout: fn(&Subproblem, &[usize]) -> End,
) -> Vec<Subproblem> {
    let first = subproblem.axes[0];
    let unfolded = Subproblem { kind: subproblem.kind, ..as_complex(subproblem, Form::Unfolded) };
    let (subproblem, second, twiddle) = unfolded.split(first, split_of(choices));
    // Both twiddles ride on stores, since the loads of c2r read mirror images.
    let middle = layout(&subproblem, &[&[second], &subproblem.axes[..]].concat()).mapped(twiddle);
    Chain::new(&subproblem)
        .transform(&[first], middle.clone())
        .adjust(|step| step.rows = Some(second))
        .transform(&[&[second], &subproblem.axes[1..]].concat(), middle)
        .adjust(|step| step.convolution = subproblem.convolution.clone())
        .transform_back(&[first], subproblem.store.clone())
        .adjust(|step| step.rows = Some(second))
        .steps()
}

/// Row 0 is real, both before and after its convolution. With the parts of each row as two rows of
/// reals, and that imaginary one left out, the half spectra take no more room than the data.
fn packed_rows(subproblem: &Subproblem, order: &[usize]) -> End {
    let across = order[1];
    let reals = Subproblem { kind: Kind::C2c, ..subproblem.clone() }.temporary_in_kind(order);
    let rows = subproblem.lengths[across];
    let axis = Axis { length: rows + 1, ..subproblem.axis(across) };
    // Row 0 moves to the end, where the crop cuts its second part off.
    let crop = Crop::new(axis, rows - 1, rows);
    reals.through(&[(across, crop)]).paired(across)
}

fn odd_choices(subproblem: &Subproblem) -> Vec<Choices> {
    let is_odd = applies(subproblem) && !subproblem.has_real_pairs();
    if is_odd { even_splits(subproblem.length(0)) } else { Vec::new() }
}

pub(super) const ODD: Definition = Definition {
    choices: odd_choices,
    steps: |subproblem, choices| {
        odd_steps(subproblem, choices, |subproblem, order| subproblem.temporary_in_kind(order))
    },
    has_pitch: false,
};

pub(super) const PACKED: Definition = Definition {
    // Between the passes along other axes, row 0 is not real.
    choices: |subproblem| match subproblem.axes.len() {
        1 => odd_choices(subproblem),
        _ => Vec::new(),
    },
    steps: |subproblem, choices| odd_steps(subproblem, choices, packed_rows),
    has_pitch: false,
};
