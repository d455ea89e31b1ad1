//! Fits a correction, its constants first, and checks it on problems that it has not seen.

use super::descent::best_factors;
use super::examples::Examples;
use super::networks::fit_networks;
use super::rates::Rates;
use crate::description::{DeviceDescription, Family};
use crate::model::constants::Constants;
use crate::model::correction::general::carries_over;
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
/// What an H100 takes for a launch that starts early.
const EARLY_LAUNCH_US: f64 = 0.85;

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
    rates: Option<Rates>,
) -> Option<Fit> {
    if problems.len() < FEWEST_PROBLEMS {
        return None;
    }
    let part = |held_out: bool| -> Vec<_> {
        let places = (0..problems.len()).filter(|at| (at % HOLD_OUT == 0) == held_out);
        places.map(|at| &problems[at]).collect()
    };
    let trial = fitted(&part(false), device, known, rates);
    let (held_out, model) = (part(true), Model::new(device, Some(&trial)));
    let [before, constants_alone, after] =
        [Model::new(device, known), model.plain(), model].map(|model| score(&held_out, model));
    // What planning gets out of it is the slowdown, but that is noisy, so neither may decide alone.
    let is_better = after.error + after.slowdown < before.error + before.slowdown;
    let correction = is_better.then(|| fitted(&Vec::from_iter(problems), device, known, rates));
    Some(Fit { held_out: held_out.len(), before, constants_alone, after, correction })
}

/// Summed in order, so that the number of threads changes no bit.
fn mean<T: Sync>(problems: &[T], of: impl Fn(&T) -> f32 + Send + Sync) -> f64 {
    let each: Vec<_> = problems.par_iter().map(of).collect();
    each.into_iter().map(f64::from).sum::<f64>() / problems.len() as f64
}

fn score(problems: &[&Examples], model: Model) -> Score {
    Score {
        error: mean(problems, |problem| problem.estimates(model).mean_error()).exp_m1(),
        slowdown: mean(problems, |problem| problem.estimates(model).slowdown()).exp_m1(),
    }
}

/// As [`fit_correction`], with nothing held out.
pub fn fitted(
    problems: &[&Examples],
    device: &DeviceDescription,
    known: Option<&Correction>,
    rates: Option<Rates>,
) -> Correction {
    let start = known.cloned().unwrap_or_else(Correction::none);
    // The constants make up for what the networks leave. Those change little meanwhile, and cost most.
    let factors_of = |problem: &&Examples| {
        let passes = problem.priced(Model::new(device, Some(&start)));
        Vec::from_iter(passes.map(|pass| start.networks.factor(&pass.terms())))
    };
    let with_factors: Vec<_> = problems.par_iter().map(|it| (it, factors_of(it))).collect();
    let loss = |constants: &Constants| {
        let model = Model { device, constants, networks: None };
        mean(&with_factors, |(problem, factors)| problem.estimates(model).times(factors).loss())
    };
    let adopted = rates.map(|rates| rates.adopted(&start.constants, device, loss));
    let first = adopted.as_ref().unwrap_or(&start.constants).values();
    let constants_with = |factors: &[f64]| {
        Constants::from_values(first.iter().zip(factors).map(|(value, factor)| value * factor))
    };
    let inertia = INERTIA / problems.len() as f64;
    let factors = best_factors(first.len(), &STEPS, inertia, |it| loss(&constants_with(it)));
    let constants = constants_with(&factors);
    let model = Model { device, constants: &constants, networks: None };
    let networks = fit_networks(problems, model, known.map(|known| &known.networks), |_| true);
    Correction { constants, networks }
}

/// What the times of one NVIDIA GPU teach about a family's GPUs. On another GPU, networks alone rank
/// plans as well as they do with constants that were fitted to this one.
pub fn fit_general(
    problems: &[Examples],
    device: &DeviceDescription,
    family: Family,
) -> Correction {
    // The networks must not learn the gain from early starts, which most GPUs lack.
    let launch_us =
        if device.overlaps_launches { EARLY_LAUNCH_US } else { Constants::USUAL.launch_us };
    let model =
        Model { device, constants: &Constants { launch_us, ..Constants::USUAL }, networks: None };
    let networks =
        fit_networks(&Vec::from_iter(problems), model, None, |it| carries_over(it, family));
    Correction { constants: Constants::USUAL, networks }
}
