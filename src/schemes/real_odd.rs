//! Real data of odd length, in about half the work of a complex transform.

use super::chain::Chain;
use super::long::even_splits;
use super::{Choices, Definition, End, Subproblem, plainly, split_of};
use crate::problem::Kind;
use fftune_kernels::pass::{Axis, Crop, Mirror, RowPairs};

/// With fewer, the pairs would be no loop, or save only a third.
pub(super) const FEWEST_ROWS: u64 = 4;

/// The real end and the Hermitian one.
fn ends(subproblem: &Subproblem) -> [&End; 2] {
    match subproblem.kind {
        Kind::C2r => [&subproblem.store, &subproblem.load],
        _ => [&subproblem.load, &subproblem.store],
    }
}

/// Whether a real subproblem's rows have an odd length, and can be paired along a dimension.
fn can_pair_rows(subproblem: &Subproblem, dimension: usize) -> bool {
    let [real, _] = ends(subproblem);
    let is_in_the_way = |crop: &Crop| crop.axis.spans(dimension) || crop.reflection.is_some();
    subproblem.kind != Kind::C2c
        && !subproblem.has_real_pairs()
        && subproblem.length(0) > 1
        && subproblem.lengths[dimension] >= FEWEST_ROWS
        && !real.edge.view.crops.iter().any(is_in_the_way)
}

/// The axis along which one kernel can pair the neighbouring rows of a real plane or volume.
pub(super) fn pairing_axis(subproblem: &Subproblem) -> Option<usize> {
    let is_even = |axis: &usize| subproblem.lengths[*axis].is_multiple_of(2);
    let mut others = subproblem.axes.iter().skip(1).copied().filter(is_even);
    others.find(|axis| can_pair_rows(subproblem, *axis))
}

/// Sees each row of the first half, and the row half of them later, as one row of complex numbers.
fn with_paired_rows(mut real: End, rows: Axis) -> End {
    let pairs = rows.length.div_ceil(2);
    let view = &mut real.edge.view;
    view.pair(|strides| pairs * rows.step(strides));
    if rows.length % 2 == 1 {
        // A crop counts the second real of a pair at the next position, so it hides the last one.
        let crop = Crop::new(Axis { length: pairs + 1, ..rows }, 0, pairs);
        view.crops.push(Crop { counts_pairs: true, ..crop });
    }
    real
}

/// The complex transform that does a real one, with its rows paired along an axis or a loop.
pub(super) fn in_row_pairs(subproblem: &Subproblem, dimension: usize) -> Subproblem {
    let [real, hermitian] = ends(subproblem);
    let are_transformed = subproblem.axes.contains(&dimension);
    let real = match are_transformed {
        true => real.clone().paired(dimension),
        false => with_paired_rows(real.clone(), subproblem.axis(dimension)),
    };
    let rows = RowPairs { axis: subproblem.axis(dimension), are_transformed };
    let mut paired = Subproblem { kind: Kind::C2c, ..subproblem.clone() };
    paired.lengths[dimension] = rows.pairs();
    let mirror = Mirror::Rows { axes: subproblem.whole_axes(), rows };
    (paired.load, paired.store) = match subproblem.kind {
        Kind::C2r => (hermitian.clone().read_as_hermitian(mirror), real),
        _ => (real, hermitian.clone().mirrored(mirror)),
    };
    paired
}

pub(super) const ROW_PAIRS: Definition = Definition {
    choices: |subproblem| {
        let can_pair = subproblem.rows.is_some_and(|rows| can_pair_rows(subproblem, rows));
        plainly(subproblem.axes.len() == 1 && can_pair)
    },
    steps: |subproblem, _| subproblem.rows.iter().map(|it| in_row_pairs(subproblem, *it)).collect(),
    has_pitch: false,
};

fn half_rows_choices(subproblem: &Subproblem) -> Vec<Choices> {
    let [_, hermitian] = ends(subproblem);
    let applies = subproblem.kind != Kind::C2c
        && subproblem.axes.len() == 1
        && !subproblem.has_real_pairs()
        && hermitian.edge.maps().all(|map| map.is_symmetric())
        && !hermitian.edge.view.is_reflected();
    if applies { even_splits(subproblem.length(0)) } else { Vec::new() }
}

/// The columns of real data have Hermitian spectra, so only half of the rows need transforming.
fn half_rows_steps(subproblem: &Subproblem, choices: &Choices) -> Vec<Subproblem> {
    let (first, period) = (subproblem.axes[0], split_of(choices));
    let fold = Mirror::Fold { axis: subproblem.axis(first), period };
    let mut folded = subproblem.clone();
    if subproblem.kind == Kind::R2c {
        folded.store = folded.store.mirrored(fold);
        let (split, second, twiddle) = folded.split(first, period);
        Chain::new(&split)
            .transform(&[first], split.temporary_in_kind(&[second, first]).mapped(twiddle))
            .adjust(|step| step.rows = Some(second))
            .transform(&[second], split.store.clone())
            .steps()
    } else {
        folded.load = folded.load.read_as_hermitian(fold);
        let (backwards, second, twiddle) = folded.reversed().split(first, period);
        let split = backwards.reversed();
        // The twiddle rides on the store again, since the loads of c2r read mirror images.
        Chain::new(&split)
            .transform(&[second], split.temporary_in_kind(&[second, first]).mapped(twiddle))
            .transform(&[first], split.store.clone())
            .adjust(|step| step.rows = Some(second))
            .steps()
    }
}

pub(super) const HALF_ROWS: Definition =
    Definition { choices: half_rows_choices, steps: half_rows_steps, has_pitch: false };
