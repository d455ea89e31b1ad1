//! Turns an outline into candidates: decides its pipelines, fills in its kernels and lowers it.

use super::picker::{Pick, Picker};
use super::pruning::Outline;
use super::settings::is_complete;
use crate::description::Family;
use crate::error::{Error, Result};
use crate::model::Profile;
use crate::problem::{PlanOptions, Problem};
use crate::recipe::{Node, Recipe};
use crate::schedule::{Draft, Launch, Schedule};

/// The lag without a measurement, as a share of the last-level cache.
const CACHE_TO_LAG: u64 = 7;
/// A third pass still gains; a fourth leaves too little of the cache to each.
const LONGEST_PIPELINE: usize = 3;
/// Trees with more passes than this are last resorts, and not worth the combinations.
const MOST_PASSES_TO_PIPELINE: usize = 5;

/// A recipe without holes, which is legal for the problem and the device.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub recipe: Recipe,
    pub schedule: Schedule,
    /// The cost model's estimate.
    pub estimated_us: f64,
    /// Whether a rule decided any node.
    pub used_rules: bool,
    /// Whether every pass has settings that were measured.
    pub all_measured: bool,
}

pub(super) struct Finisher<'a> {
    pub problem: &'a Problem,
    pub options: &'a PlanOptions,
    pub picker: Picker<'a>,
}

/// The ways to cut `passes` into launches: for each pass, whether it shares one with the next.
fn pipeline_patterns(passes: usize) -> Vec<Vec<bool>> {
    let joints = if passes > MOST_PASSES_TO_PIPELINE { 0 } else { passes - 1 };
    let pattern =
        |bits: u32| (0..passes).map(|at| at < joints && bits >> at & 1 == 1).collect::<Vec<_>>();
    let short_enough = |pattern: &Vec<bool>| {
        pattern.split(|joined| !joined).all(|run| run.len() < LONGEST_PIPELINE)
    };
    (0..1 << joints).map(pattern).filter(short_enough).collect()
}

impl Finisher<'_> {
    /// In KiB.
    pub fn usual_lag(&self) -> u32 {
        (self.picker.model.device.cache_bytes / CACHE_TO_LAG / 1024).max(1) as u32
    }

    /// The tree with each arrangement of pipelines that it leaves open and that is legal; at least one.
    pub fn finish(&self, tree: &Outline) -> Result<Vec<Candidate>> {
        let device = self.picker.model.device;
        let draft = Draft::new(self.problem, self.options, &tree.node)?;
        let leaf = |at: usize| {
            draft.leaves.get(at).and_then(|leaf| Some((tree.node.at(&leaf.path)?, leaf.pass.rank)))
        };
        let unsettled = |at: usize| {
            leaf(at).is_some_and(|(node, rank)| {
                !node.kernel.as_ref().is_some_and(|settings| is_complete(settings, rank, device))
            })
        };
        let pass = &draft.leaves[0].pass;
        let array_bytes =
            pass.line_points() * pass.lines() * draft.outer_count * pass.precision.complex_bytes();
        // With less data than the lag, the second pass would start only when the first has ended.
        let can_overlap = array_bytes > u64::from(self.usual_lag()) * 1024;
        // Other moves are better fused, which this one cannot be.
        let adds_overlaps = |at: usize| draft.leaves[at].pass.load.view.overlap.is_some();
        let is_open = |at: usize| {
            let undecided = leaf(at)
                .is_some_and(|(node, rank)| node.choices.lag.is_none() && rank > 0)
                && leaf(at + 1).is_some_and(|(_, rank)| rank > 0 || adds_overlaps(at + 1));
            device.pipelining_verified
                && device.family != Family::Cpu
                && can_overlap
                && undecided
                && unsettled(at)
                && unsettled(at + 1)
        };
        let mut candidates = Vec::new();
        let mut first_error = None;
        for pattern in pipeline_patterns(draft.leaves.len()) {
            let joined: Vec<_> = (0..pattern.len()).filter(|at| pattern[*at]).collect();
            if joined.iter().all(|at| is_open(*at)) {
                match self.with_pipelines(tree, &draft, &joined) {
                    Ok(candidate) => candidates.push(candidate),
                    Err(error) => _ = first_error.get_or_insert(error),
                }
            }
        }
        first_error.filter(|_| candidates.is_empty()).map_or(Ok(candidates), Err)
    }

    fn with_pipelines(&self, tree: &Outline, draft: &Draft, joined: &[usize]) -> Result<Candidate> {
        let (mut root, device) = (tree.node.clone(), self.picker.model.device);
        let set_lag = |root: &mut Node, at: usize, lag: u32| {
            root.at_mut(&draft.leaves[at].path).map(|node| node.choices.lag = Some(lag))
        };
        for &at in joined {
            set_lag(&mut root, at, self.usual_lag());
        }
        let mut groups = draft.groups(&root, device)?;
        let (mut times, mut all_measured) = (Vec::new(), true);
        for group in &mut groups {
            let leaves = group.first..group.first + group.passes.len();
            let given = draft.leaves[leaves.clone()].iter().map(|leaf| leaf.settings_in(&root));
            let Pick { settings, time_us, growth, lag } =
                self.picker.pick(group, given.collect())?;
            if let Some(lag) = lag.filter(|lag| *lag > 0 && joined.contains(&group.first)) {
                set_lag(&mut root, group.first, lag);
                *group = draft.group(leaves.clone(), lag, device)?;
            }
            for (leaf, settings) in draft.leaves[leaves].iter().zip(settings) {
                root.at_mut(&leaf.path)
                    .ok_or_else(|| Error::illegal("the tree lacks a kernel"))?
                    .kernel = Some(settings);
            }
            all_measured &= growth.is_some();
            times.push((time_us, group.pipeline.is_some().then(|| self.picker.profiles(group))));
        }
        let schedule = Schedule::new((self.problem, device, self.options), &root, draft, groups)?;
        // Settings were picked before it was known which launches get a ring.
        let with_ring = |(launch, (time_us, without)): (&Launch, &(f64, Option<Vec<Profile>>))| {
            let has_ring =
                launch.spec.pipeline.as_ref().is_some_and(|pipeline| pipeline.ring.is_some());
            let slowdown = || {
                let (with, settings) = (self.picker.profiles(&launch.group()), launch.settings());
                Some(
                    self.picker.estimate(&with, &settings)?
                        / self.picker.estimate(without.as_ref()?, &settings)?,
                )
            };
            time_us * has_ring.then(slowdown).flatten().unwrap_or(1.0)
        };
        let further_launches = (schedule.portions.len() - 1) * schedule.launches.len();
        let estimated_us = schedule.launches.iter().zip(&times).map(with_ring).sum::<f64>()
            + further_launches as f64 * self.picker.model.least_us(0.0, false);

        Ok(Candidate {
            recipe: Recipe(root),
            schedule,
            estimated_us,
            used_rules: tree.used_rules,
            all_measured,
        })
    }

    /// For a tree that has no holes.
    pub fn lower(&self, node: Node) -> Result<Candidate> {
        let draft = Draft::new(self.problem, self.options, &node)?;
        self.with_pipelines(&Outline { node, time_us: 0.0, used_rules: false }, &draft, &[])
    }
}
