//! The reference for a problem with expressions, sums, or input of another type than its transform's.
//!
//! Such a problem need not be linear, so every item is worked out on the host. The library's part in
//! that is parsing the expressions. Each output is judged against an error of its own, which follows
//! from how well the expressions are conditioned there.

mod data;
mod inexact;
mod item;
#[cfg(test)]
mod tests;

use super::array::StridedArray;
use super::on_host::require_memory;
use super::reference::{Reference, Values};
use crate::operands;
use data::Sort;
use fftune::{ArrayType, Error, Kind, Precision, Problem, Result, Storage};
use inexact::{Arithmetic, Inexact, size};
use item::Items;
use rayon::prelude::*;

/// Items are worked out side by side, so many points at a time.
const POINTS_AT_ONCE: u64 = 1 << 24;
/// What one of those takes meanwhile, with its copies and its addresses.
const BYTES_A_POINT: u64 = 96;
/// The most terms that a plan adds in a row, before it turns to partial sums.
const TERMS_IN_A_ROW: f64 = 256.0;
/// The largest number of an f16, and the step between its smallest ones.
const F16_RANGE: [f64; 2] = [65504.0, 6e-8];

/// Whether a problem needs this reference.
pub fn is_checked_on_the_host(problem: &Problem) -> bool {
    let input = problem.input();
    let is_widened = input.array_type() == ArrayType::Real && problem.kind() != Kind::R2c;
    problem.has_expressions() || is_widened || input.storage().is_integer()
}

/// The terms of one output.
#[derive(Clone, Copy, Default)]
struct Total {
    sum: Inexact,
    sizes: f64,
    terms: f64,
}

impl Total {
    fn add(&mut self, term: Inexact) {
        self.sum.value += term.value;
        self.sum.doubt += term.doubt;
        self.sizes += size(term.value);
        self.terms += 1.0;
    }

    /// As it may be stored.
    fn rounded(self, problem: &Problem) -> Inexact {
        let (arithmetic, Inexact { value, doubt }) =
            (Arithmetic::of(problem.precision()), self.sum);
        let additions = (self.terms - 1.0).min(TERMS_IN_A_ROW);
        let doubt = doubt + additions.sqrt() * arithmetic.epsilon * self.sizes;
        let (arithmetic, epsilons) = match problem.output().storage() {
            Storage::F16 => {
                let ([largest, smallest], epsilon) = (F16_RANGE, 2f64.powi(-10));
                (Arithmetic { epsilon, smallest, largest, precision: Precision::F32 }, 1.0)
            }
            Storage::Bf16 => (Arithmetic { epsilon: 2f64.powi(-7), ..arithmetic }, 1.0),
            _ => (arithmetic, 0.0),
        };
        arithmetic.rounded(value, doubt, epsilons)
    }
}

/// Adds each item's results to the elements that they land on, which serves sums and overlaps alike.
fn outputs(problem: &Problem, items: &Items, output: &StridedArray) -> Vec<Inexact> {
    let layout = problem.output();
    let addresses = item::addresses(&problem.output_lengths(), layout.strides());
    let mut totals = vec![Total::default(); output.span() as usize];
    let at_once = (POINTS_AT_ONCE / problem.points()).max(1);
    for first in (0..problem.batch()).step_by(at_once as usize) {
        let some = first..problem.batch().min(first + at_once);
        let results: Vec<_> = some.into_par_iter().map(|item| items.results(item)).collect();
        for (item, results) in (first..).zip(results) {
            let totals = &mut totals[item::start(problem, item, layout.distances()) as usize..];
            addresses.iter().zip(results).for_each(|(at, term)| totals[*at as usize].add(term));
        }
    }
    output.by_address(|address| totals[address as usize].rounded(problem))
}

/// The share of the outputs that would give a wrong plan away: they are well known, and not all alike.
fn telling_share(outputs: &[Inexact], bound: f64) -> f64 {
    let is_telling = |(at, output): &(usize, &Inexact)| {
        let is_new = *at == 0 || outputs[at - 1].value != output.value;
        is_new && output.doubt <= bound.sqrt() * size(output.value)
    };
    outputs.par_iter().enumerate().filter(is_telling).count() as f64 / outputs.len() as f64
}

/// Takes the first sort of data for which half of the outputs are telling, or else the best.
pub fn reference(
    problem: &Problem,
    input: &StridedArray,
    output: &StridedArray,
) -> Result<Reference> {
    let sizes = [
        (input.elements(), size_of::<Inexact>() as u64),
        (output.elements(), 3 * size_of::<Inexact>() as u64),
        (output.span(), size_of::<Total>() as u64),
        (
            problem.points().max(POINTS_AT_ONCE.min(problem.points() * problem.batch())),
            BYTES_A_POINT,
        ),
    ];
    require_memory(sizes.iter().map(|(count, bytes)| count * bytes).sum())?;

    let (bound, mut best) = (problem.error_bound(), None);
    for sort in Sort::all(problem) {
        let outputs = outputs(problem, &Items::new(problem, input, sort)?, output);
        let share = telling_share(&outputs, bound);
        let is_known = outputs.iter().any(|output| output.doubt.is_finite());
        if is_known && best.as_ref().is_none_or(|(_, _, before)| share > 1.25 * before) {
            best = Some((sort, outputs, share));
        }
        if share >= 0.5 {
            break;
        }
    }
    let Some((sort, outputs, _)) = best else {
        return Err(Error::Unsupported(
            "checking expressions that overflow or have no value on all data that was made up"
                .into(),
        ));
    };
    let (data, slots) = (sort.input(input.encoding, input.is_real()), operands::slots(problem));
    let given = |(slot, operand)| sort.operand(slot, operand, problem.precision()).given(operand);
    Ok(Reference {
        input: Values::Dense(input.by_address(|address| data.at(address))),
        weights: Some(outputs.iter().map(|output| bound / output.doubt).collect()),
        output: Values::Dense(outputs.into_iter().map(|output| output.value).collect()),
        gain: 1.0,
        uncropped: None,
        operands: slots.iter().enumerate().map(given).collect(),
    })
}
