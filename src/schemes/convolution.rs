//! A convolution in several passes: transform, multiply, conjugate and transform again.

use super::chain::Chain;
use super::long::even_splits;
use super::{Choices, Definition, Scheme, Subproblem, partial, plainly, split_of};
use crate::problem::Kind;
use fftune_kernels::pass::{Filter, Form, Map};

/// Splits the last axis. Nothing needs the spectrum in order, so neither transform transposes, and
/// their middle passes join.
fn split_steps(subproblem: &Subproblem, choices: &Choices) -> Vec<Subproblem> {
    let (faster, last) = subproblem.axes.split_at(subproblem.axes.len() - 1);
    let (subproblem, second, twiddle) = subproblem.split(last[0], split_of(choices));
    let middle = subproblem.temporary_in_kind(&[faster, &[second], last].concat());
    let outer_scheme = if faster.is_empty() { Scheme::Line } else { Scheme::PlaneSingle };
    let twiddled = middle.clone().mapped(twiddle);
    let mut chain =
        Chain::new(&subproblem).transform(&subproblem.axes, twiddled.clone()).only(outer_scheme);
    // Of three products, the second is where the columns of one convolution meet those of the next.
    for (at, filter) in subproblem.convolution.iter().flat_map(Filter::products).enumerate() {
        chain = match at % 2 {
            0 => chain.transform(&[second], middle.clone()).reading(|_| twiddled.clone()),
            _ => chain.transform(last, twiddled.clone()).only(Scheme::ConvolutionSingle),
        }
        .adjust(|step| step.convolution = Some(filter));
    }
    chain.transform(&subproblem.axes, subproblem.store.clone()).only(outer_scheme).steps()
}

pub(super) const SPLIT: Definition = Definition {
    choices: |subproblem| {
        // A last pass over padded columns cannot hold each point beside its mirror image.
        let applies = subproblem.kind == Kind::C2c
            && subproblem.axes.len() == 1
            && subproblem.store.edge.real_step_axis().is_none();
        if applies { even_splits(subproblem.length(0)) } else { Vec::new() }
    },
    has_pitch: false,
    steps: split_steps,
};

pub(super) const PARTIAL: Definition = Definition {
    choices: |subproblem| {
        let applies = subproblem.kind == Kind::C2c && subproblem.filter_form() == Some(Form::Whole);
        if applies { partial::choices(subproblem, 2) } else { Vec::new() }
    },
    has_pitch: false,
    steps: split_steps,
};

fn plain_steps(subproblem: &Subproblem, _: &Choices) -> Vec<Subproblem> {
    let axes = &subproblem.axes;
    if let Some(formula) = subproblem.spectrum_formula() {
        let spectrum = subproblem.temporary_in_kind(axes);
        let mut result = spectrum.clone();
        result.edge.view.formula = Some(formula.clone());
        return Chain::new(subproblem)
            .transform(axes, spectrum)
            .carry(Scheme::Map, result)
            .reading(|end| end.mapped(Map::Conjugate))
            .transform_back(axes, subproblem.store.clone())
            .steps();
    }
    // Bluestein's ends are temporaries already.
    let spectrum = match subproblem.filter_form() {
        Some(_) => subproblem.like_result(axes),
        None => subproblem.temporary_in_kind(axes),
    };
    let filter = subproblem.convolution.iter().filter_map(Filter::as_operand).map(Map::Times);
    let product = filter.fold(spectrum.clone().mapped(Map::Conjugate), |end, map| end.mapped(map));
    let chain = match subproblem.kind {
        Kind::C2c => {
            Chain::new(subproblem).transform(axes, spectrum).carry(Scheme::Multiply, product)
        }
        // The loads of c2r read mirror images, and so can take no product before that.
        _ => Chain::new(subproblem).transform(axes, product),
    };
    chain.transform_back(axes, subproblem.store.clone()).steps()
}

pub(super) const PLAIN: Definition = Definition {
    choices: |subproblem| {
        let is_plain_product = subproblem.convolution.iter().all(|it| it.as_operand().is_some());
        let has_whole_formula = subproblem.spectrum_formula().is_some()
            && subproblem.filter_form() == Some(Form::Whole);
        plainly(has_whole_formula || (is_plain_product && subproblem.axes.len() == 1))
    },
    has_pitch: false,
    steps: plain_steps,
};
