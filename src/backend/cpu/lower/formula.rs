//! The caller's expressions, on elements whose parts lie side by side.

use super::builder::Builder;
use super::elements::{Array, Site};
use super::values::Values;
use crate::backend::cpu::lanes::Real;
use crate::backend::cpu::step::{Evaluation, Gain, Home, Input, Step};
use fftune_kernels::pass::{Formula, Source};

pub type Elements<'a> = Vec<(Site<'a>, Values)>;

/// The same sites, with their values one after another in some planes.
pub fn laid_out<'a>(elements: &[(Site<'a>, Values)], mut planes: Values) -> Elements<'a> {
    let place = |(site, _): &(Site<'a>, Values)| {
        let rest = planes.skipping(site.count);
        (site.clone(), std::mem::replace(&mut planes, rest))
    };
    elements.iter().map(place).collect()
}

impl<T: Real> Builder<'_, T> {
    /// Room for these elements, side by side.
    pub fn planes_for(&mut self, elements: &[(Site, Values)], is_real: bool) -> Values {
        self.fresh_planes(elements.iter().map(|(site, _)| site.count).sum(), is_real)
    }

    /// The same values with gains, if those do all of a formula's work, as for a conjugate.
    pub fn by_gains<'s>(
        &mut self,
        formula: &Formula,
        elements: &[(Site<'s>, Values)],
    ) -> Option<Elements<'s>> {
        let signs = self.shared.evaluator(&formula.expression, self.pass.precision).signs()?;
        let signed = |values: &Values| values.with_gains(signs.map(Gain::of));
        Some(elements.iter().map(|(site, values)| (site.clone(), signed(values))).collect())
    }

    /// A formula's results for values that are anywhere in the tile.
    pub fn evaluate<'s>(
        &mut self,
        formula: &Formula,
        elements: &[(Site<'s>, Values)],
    ) -> Elements<'s> {
        let planes = self.planes_for(elements, formula.expression.takes_real());
        for ((site, to), (_, from)) in laid_out(elements, planes).iter().zip(elements) {
            self.assign_sum(*to, [*from, Values::ZERO], site.count);
        }
        self.evaluate_planes(formula, elements, planes)
    }

    /// Likewise for values that are laid out in planes, which are lost.
    pub fn evaluate_planes<'s>(
        &mut self,
        formula: &Formula,
        elements: &[(Site<'s>, Values)],
        planes: Values,
    ) -> Elements<'s> {
        let cells = |planes: Values| planes.0.map(|it| Some(Input::Cells(it?.start as usize)));
        let mut given = vec![cells(planes)];
        for operand in &formula.operands {
            given.push(match operand.source {
                Source::Number { slot } => [0, 1].map(|part| Some(Input::Number { slot, part })),
                Source::Caller { slot, .. } => {
                    let planes = self.planes_for(elements, operand.is_real);
                    let array = Array::of_operand(operand, Home::Operand(slot));
                    self.read(&array, &laid_out(elements, planes));
                    cells(planes)
                }
                Source::Table(_) => unreachable!("a formula has only the caller's operands"),
            });
        }
        let evaluator = self.shared.evaluator(&formula.expression, self.pass.precision);
        let wanted = evaluator.inputs.iter().flat_map(|(re, im)| [Some(*re), *im]);
        let inputs = wanted
            .zip(given.into_iter().flatten())
            .filter_map(|(it, input)| it.zip(input))
            .collect();
        let (re, im) = evaluator.result;
        let result = match (im, planes.0[1]) {
            (None, _) => planes.part(0),
            (Some(_), Some(_)) => planes,
            (Some(_), None) => self.planes_for(elements, false),
        };
        let parts = [Some(re), im].into_iter().zip(result.0);
        let results = parts.filter_map(|(value, to)| Some((value?, to?.start as usize))).collect();
        let count = elements.iter().map(|(site, _)| site.count as usize).sum();
        self.steps.push(Step::Evaluation(Evaluation { evaluator, inputs, results, count }));
        laid_out(elements, result)
    }
}
