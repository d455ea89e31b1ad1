//! Timed plans, taken apart into what a correction can learn from.

use super::terms::Terms;
use crate::description::DeviceDescription;
use crate::planner::cost::{launch_cost, stages};
use crate::planner::model::Model;
use crate::planner::search::profiles_of;
use crate::planner::{NoAdvice, Regime, SearchSpace, launch_group};
use crate::problem::Problem;
use crate::recipe::Recipe;
use crate::schedule::{Demands, Launch};

/// An exhaustive search times thousands, which tell little more than an even sample of them.
const MOST_PLANS: usize = 256;

/// Any other time would overflow a fit.
const CREDIBLE_US: std::ops::Range<f64> = 1e-3..1e12;

/// The timed plans of one problem.
pub struct Examples {
    /// Plans share most of their passes, so each is here once.
    pub(super) passes: Vec<Terms>,
    /// The fastest first.
    pub(super) plans: Vec<TimedPlan>,
}

pub(super) struct TimedPlan {
    pub time_us: f32,
    /// The part of the estimate that no correction changes.
    pub fixed_us: f32,
    /// The place of each pass, and what it adds to the uncorrected estimate.
    pub passes: Vec<(usize, f32)>,
}

impl TimedPlan {
    pub fn estimate_us(&self, factors: &[f32]) -> f32 {
        self.fixed_us + self.passes.iter().map(|(at, time)| time * factors[*at]).sum::<f32>()
    }
}

impl Examples {
    /// Leaves out recipes that are not legal here. `None` if that leaves nothing to compare.
    pub fn new(
        problem: &Problem,
        device: &DeviceDescription,
        mut timed: Vec<(Recipe, f64)>,
    ) -> Option<Self> {
        let space =
            SearchSpace { problem, device, demands: &Demands::default(), advice: &NoAdvice };
        let regime = Regime::of(problem, device);
        let mut examples = Self { passes: Vec::new(), plans: Vec::new() };
        timed.retain(|(_, time_us)| CREDIBLE_US.contains(time_us));
        timed.sort_by(|a, b| a.1.total_cmp(&b.1));
        let step = timed.len().div_ceil(MOST_PLANS).max(1);
        for (recipe, time_us) in timed.into_iter().step_by(step) {
            let Ok(candidate) = space.complete(&recipe) else { continue };
            let mut plan = TimedPlan { time_us: time_us as f32, fixed_us: 0.0, passes: Vec::new() };
            let mut launches = candidate.schedule.launches.iter();
            let added = launches
                .try_for_each(|launch| examples.add_launch(&mut plan, launch, regime, device));
            examples.plans.extend(added.map(|()| plan));
        }
        (examples.plans.len() > 1).then_some(examples)
    }

    fn add_launch(
        &mut self,
        plan: &mut TimedPlan,
        launch: &Launch,
        regime: Regime,
        device: &DeviceDescription,
    ) -> Option<()> {
        let profiles = profiles_of(&launch_group(launch), launch.outer_count, regime);
        let (fixed_us, factor) = launch_cost(&profiles, regime, device);
        plan.fixed_us += fixed_us as f32;
        for (profile, tuned) in profiles.iter().zip(&launch.spec.passes) {
            let stages = stages(profile, &tuned.settings);
            let pass = Model::uncorrected(device).gpu_pass(profile, &tuned.settings, &stages)?;
            let terms = pass.terms();
            let at = self.passes.iter().position(|known| *known == terms).unwrap_or_else(|| {
                self.passes.push(terms);
                self.passes.len() - 1
            });
            plan.passes.push((at, (factor * pass.model_us) as f32));
        }
        Some(())
    }

    /// How many plans there are.
    pub fn count(&self) -> usize {
        self.plans.len()
    }
}
