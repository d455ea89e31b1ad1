//! Fits a correction, its constants first, and checks it on problems that it has not seen.

use super::descent::best_factors;
use super::examples::{Estimates, Examples};
use super::networks::fit_networks;
use crate::description::DeviceDescription;
use crate::model::constants::Constants;
use crate::model::{Correction, Model};
use rayon::prelude::*;

/// With fewer, too few can be held out to tell a gain from luck.
pub const FEWEST_PROBLEMS: usize = 15;
/// One problem in this many is held out. It is prime, since lists often take their sorts in turn.
const HOLD_OUT: usize = 7;
/// The factors that a constant is moved by. Constants depend on each other, so each comes again.
const STEPS: [f64; 12] = [1.4, 1.2, 1.2, 1.1, 1.1, 1.2, 1.1, 1.05, 1.1, 1.05, 1.05, 1.02];
/// Over the number of problems: what a constant must gain to move by a factor of e.
const INERTIA: f64 = 0.02;

/// How well estimates match times, as fractions.
#[derive(Clone, Copy, Debug)]
pub struct Score {
    /// The mean error of an estimate, with more weight on the faster plans.
    pub error: f64,
    /// How much slower than a problem's fastest plan the one with the least estimate is, on average.
    pub slowdown: f64,
}

/// The outcome of [`fit_correction`]. The scores are for the problems that were held out.
pub struct Fit {
    pub held_out: usize,
    pub before: Score,
    /// With the new constants, and no networks.
    pub constants_alone: Score,
    pub after: Score,
    /// Fitted to every problem. `None` if it did no better.
    pub correction: Option<Correction>,
}

/// Improves on `known`, or on the plain model. The same examples give the same correction.
/// `None` for fewer than [`FEWEST_PROBLEMS`].
pub fn fit_correction(
    problems: &[Examples],
    device: &DeviceDescription,
    known: Option<&Correction>,
) -> Option<Fit> {
    if problems.len() < FEWEST_PROBLEMS {
        return None;
    }
    let part = |held_out: bool| -> Vec<_> {
        let places = (0..problems.len()).filter(|at| (at % HOLD_OUT == 0) == held_out);
        places.map(|at| &problems[at]).collect()
    };
    let start = known.cloned().unwrap_or_else(Correction::none);
    let trial = fitted(&part(false), device, &start);
    let (held_out, model) = (part(true), Model::new(device, Some(&trial)));
    let [before, constants_alone, after] =
        [Model::new(device, known), model.plain(), model].map(|model| score(&held_out, model));
    // What planning gets out of it is the slowdown, but that is noisy, so neither may decide alone.
    let is_better = after.error + after.slowdown < before.error + before.slowdown;
    let correction = is_better.then(|| fitted(&Vec::from_iter(problems), device, &start));
    Some(Fit { held_out: held_out.len(), before, constants_alone, after, correction })
}

/// Summed in order, so that the number of threads changes no bit.
fn mean(problems: &[&Examples], model: Model, of: fn(&Estimates) -> f32) -> f64 {
    let each: Vec<_> = problems.par_iter().map(|problem| of(&problem.estimates(model))).collect();
    each.into_iter().map(f64::from).sum::<f64>() / problems.len() as f64
}

fn score(problems: &[&Examples], model: Model) -> Score {
    Score {
        error: mean(problems, model, |estimates| estimates.mean_error()).exp_m1(),
        slowdown: mean(problems, model, |estimates| estimates.slowdown()).exp_m1(),
    }
}

fn fitted(problems: &[&Examples], device: &DeviceDescription, start: &Correction) -> Correction {
    let first = start.constants.values();
    let constants_with = |factors: &[f64]| {
        Constants::from_values(first.iter().zip(factors).map(|(value, factor)| value * factor))
    };
    let loss = |factors: &[f64]| {
        let model = Model { device, constants: &constants_with(factors), networks: None };
        mean(problems, model, |estimates| estimates.loss())
    };
    let inertia = INERTIA / problems.len() as f64;
    let constants = constants_with(&best_factors(first.len(), &STEPS, inertia, loss));
    let model = Model { device, constants: &constants, networks: None };
    let networks = fit_networks(problems, model, &start.networks);
    Correction { constants, networks }
}
