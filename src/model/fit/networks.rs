//! Fits a correction's networks by gradient descent.
//!
//! A few thousand weights need no tensor library, which every user of this crate would have to build.

use super::examples::{Estimates, Examples};
use crate::model::Model;
use crate::model::correction::network::{Network, UNITS, add_scaled};
use crate::model::correction::terms::{TERMS, Terms};
use crate::model::correction::{NETWORKS, Networks};
use fftune_kernels::numbers::scramble;
use rayon::prelude::*;

/// These were chosen by cross-validation on the H100's measurements.
const FEWEST_STEPS: usize = 4000;
const STEPS_A_PROBLEM: usize = 4;
const TOP_RATE: f32 = 0.007;
const PROBLEMS_A_STEP: usize = 8;
/// Units that start out equal would stay so.
const FROM_NOTHING: Training = Training { first_noise: 0.12, pull: 0.3 };
/// A few hundred problems should adjust what thousands taught, and not replace it.
const FROM_A_FIT: Training = Training { first_noise: 0.0, pull: 2.0 };

#[derive(Clone, Copy)]
struct Training {
    first_noise: f32,
    /// Towards the first weights. It weakens as the problems grow in number.
    pull: f32,
}

/// One problem, as the model without networks sees it.
struct Lesson<'a> {
    estimates: Estimates<'a>,
    /// For each pass.
    terms: Vec<Terms>,
}

/// Adds the derivative of one problem's loss by each weight.
fn add_gradient(gradient: &mut Network, problem: &Lesson, network: &Network) {
    let units: Vec<_> = problem.terms.iter().map(|terms| network.units(terms)).collect();
    let factors: Vec<_> = units.iter().map(|units| network.logarithm(units).exp()).collect();
    let estimates = problem.estimates.clone().times(&factors);
    for ((terms, units), by_pass) in problem.terms.iter().zip(&units).zip(estimates.slopes()) {
        let is_live = |unit: usize| unit == 0 || units[unit] > 0.0;
        let output = network.output();
        let by_unit = std::array::from_fn(|unit| if is_live(unit) { output[unit] } else { 0.0 });
        for (row, term) in gradient.rows.iter_mut().zip(terms).filter(|(_, term)| **term != 0.0) {
            add_scaled(row, &by_unit, by_pass * term);
        }
        add_scaled(&mut gradient.rows[TERMS.len()], units, by_pass);
    }
}

/// Each network has its own first weights and its own order of the problems. Only the terms whose
/// names pass `is_heeded` get weights.
pub(super) fn fit_networks(
    problems: &[&Examples],
    model: Model,
    start: Option<&Networks>,
    is_heeded: impl Fn(&str) -> bool,
) -> Networks {
    let unheeded: Vec<_> = (0..TERMS.len()).filter(|at| !is_heeded(TERMS[*at].0)).collect();
    let heeded = |mut terms: Terms| {
        unheeded.iter().for_each(|at| terms[*at] = 0.0);
        terms
    };
    let lessons: Vec<_> = (problems.iter())
        .map(|problem| Lesson {
            estimates: problem.estimates(model.plain()),
            terms: problem.priced(model).map(|pass| heeded(pass.terms())).collect(),
        })
        .collect();
    let mut networks = start.cloned().unwrap_or_else(Networks::none);
    let training = if start.is_some() { FROM_A_FIT } else { FROM_NOTHING };
    networks.0.par_iter_mut().enumerate().for_each(|(member, network)| {
        let mut draws = (0..).map(|count| scramble((count * NETWORKS + member) as u64));
        *network = train(&lessons, network, training, &mut draws);
        unheeded.iter().for_each(|at| network.rows[*at] = [0.0; UNITS]);
    });
    networks
}

/// By the method called Adam.
fn train(
    problems: &[Lesson],
    start: &Network,
    training: Training,
    draws: &mut impl Iterator<Item = u64>,
) -> Network {
    let mut network = start.clone();
    for (weight, bits) in network.rows.as_flattened_mut().iter_mut().zip(&mut *draws) {
        *weight += training.first_noise * (bits as i64 as f32 / i64::MAX as f32);
    }
    let mut moments = vec![(0.0, 0.0); (TERMS.len() + 1) * UNITS];
    let pull = training.pull / problems.len() as f32;
    let steps = FEWEST_STEPS.max(STEPS_A_PROBLEM * problems.len());
    for step in 0..steps {
        let mut gradient = Network::zero();
        for draw in draws.take(PROBLEMS_A_STEP) {
            let problem = &problems[(draw % problems.len() as u64) as usize];
            add_gradient(&mut gradient, problem, &network);
        }
        let progress = (step + 1) as f32 / steps as f32;
        let rate = TOP_RATE * (10.0 * progress).min(1.0 - progress);
        let weights = network.rows.as_flattened_mut().iter_mut().zip(start.rows.as_flattened());
        let slopes = gradient.rows.as_flattened().iter().zip(&mut moments);
        for ((weight, start), (slope, (mean, square))) in weights.zip(slopes) {
            let slope = slope / PROBLEMS_A_STEP as f32 + pull * (*weight - start);
            *mean += 0.1 * (slope - *mean);
            *square += 0.01 * (slope * slope - *square);
            *weight -= rate * *mean / (f32::sqrt(*square) + 1e-6);
        }
    }
    network
}
