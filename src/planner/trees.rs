//! Enumerates plan trees: schemes, their choices and their fusions. Kernel settings come later.

use super::Effort;
use super::advice::NodeFacts;
use super::moves::{fusion_patterns, move_node, possible_fuses};
use super::pruning::{Reach, Shortlist};
use super::search::Search;
use crate::error::{Error, Result};
use crate::recipe::{Choices, Fuse, Node, OtherAxes, Scheme};
use crate::schedule::{Group, fusion, loops};
use crate::schemes::{Definition, SCHEMES, Task, describe, pass_of};
use fftune_kernels::pass::Format;

/// Breaks up the power-of-two strides that would send a whole tile to one memory channel.
const PITCH: u64 = 64;

/// A tree with everything decided but kernel settings and pipelines.
#[derive(Clone, Debug)]
pub(super) struct Tree {
    pub node: Node,
    pub time_us: f64,
    pub used_rules: bool,
}

pub(super) fn lone_group(task: &Task) -> Result<Group> {
    let mut pass = pass_of(task);
    loops::arrange(&mut pass, 0)?;
    Ok(Group { first: 0, passes: vec![pass], pipeline: None })
}

impl Search<'_> {
    pub fn facts(&self, task: &Task, leaf: Option<Scheme>) -> NodeFacts {
        let problem = self.space.problem;
        NodeFacts {
            leaf,
            kind: task.kind,
            precision: task.precision,
            lengths: task.axes.iter().map(|axis| task.lengths[*axis]).collect(),
            problem_rank: problem.lengths.len(),
            placement: problem.placement,
            packed: problem.is_packed(),
            unit_stride: [&task.load, &task.store].iter().all(|end| {
                let pairs = end.edge.format == Format::RealPairs;
                end.edge.strides[task.axes[0]] == 1 + u64::from(pairs)
            }),
        }
    }

    /// The best trees for a task that agree with `given`. There is at least one, or an error.
    pub fn trees(&self, task: &Task, given: &Node, reach: Reach) -> Result<Vec<Tree>> {
        if task.is_move() {
            return Ok(vec![self.leaf(task, move_node(task, given, Fuse::Off)?, reach)?]);
        }
        if given.scheme == Scheme::Any && *given != Node::new(Scheme::Any) {
            return Err(Error::illegal("`_` takes no options or children"));
        }
        if *given == Node::new(given.scheme) && reach.use_rules && task.convolution.is_none() {
            let rules = self.space.advice.rules(&self.facts(task, None));
            let mut rules = rules.iter().filter(|rule| {
                *rule != given && [Scheme::Any, rule.scheme].contains(&given.scheme)
            });
            if let Some(trees) = rules.find_map(|rule| self.trees(task, rule, reach).ok()) {
                return Ok(trees
                    .into_iter()
                    .map(|tree| Tree { used_rules: true, ..tree })
                    .collect());
            }
        }
        let mut list = Shortlist::new(task, reach);
        for definition in SCHEMES {
            let is_named = given.scheme == definition.scheme;
            let is_open = given.scheme == Scheme::Any;
            if is_named || (is_open && self.may_improve(task, definition.scheme, &list, reach)) {
                self.try_scheme(task, definition, given, reach, &mut list);
            }
        }
        if list.trees.is_empty() {
            let no_scheme = || {
                Error::illegal(format!(
                    "{} does not apply to {}",
                    given.scheme.name(),
                    describe(task)
                ))
            };
            return Err(list.first_error.unwrap_or_else(no_scheme));
        }
        Ok(list.trees)
    }

    fn try_scheme(
        &self,
        task: &Task,
        definition: &Definition,
        given: &Node,
        reach: Reach,
        list: &mut Shortlist,
    ) {
        let all_choices = match given.scheme {
            Scheme::Any => definition.allowed_choices(task),
            _ => match definition.choices_like(task, &given.choices) {
                Ok(choices) => choices,
                Err(error) => return list.offer(Err(error)),
            },
        };
        let mut legal = 0;
        for (at, choices) in all_choices.into_iter().enumerate() {
            // Illegal choices do not count, up to a point, which a scheme asked for by name lacks.
            let gives_up = given.scheme == Scheme::Any && at / 2 >= reach.choices_a_scheme();
            if legal >= reach.choices_a_scheme() || gives_up {
                break;
            }
            let pads = definition.has_pitch
                && reach.is_root
                && reach.breadth >= Some(Effort::Normal)
                && task.axes.iter().any(|axis| task.lengths[*axis].is_multiple_of(PITCH));
            let padded = Choices { pitch: Some(PITCH), ..choices };
            let found = self.try_choices(
                task,
                definition,
                Node { choices, scheme: definition.scheme, ..given.clone() },
                reach,
                list,
            );
            if found && pads && legal < 3 && choices.axes != Some(OtherAxes::Columns) {
                self.try_choices(
                    task,
                    definition,
                    Node { choices: padded, scheme: definition.scheme, ..given.clone() },
                    Reach { is_root: false, keep: 1, ..reach },
                    list,
                );
            }
            legal += usize::from(found);
        }
    }

    /// Returns whether the choices were legal, as far as they were looked at.
    fn try_choices(
        &self,
        task: &Task,
        definition: &Definition,
        node: Node,
        reach: Reach,
        list: &mut Shortlist,
    ) -> bool {
        let steps = definition.steps(task, &node.choices);
        let name = node.scheme.name();
        let mismatch = if !node.children.is_empty() && node.children.len() != steps.len() {
            Some(format!("{name} has {} children here, not {}", steps.len(), node.children.len()))
        } else {
            (!steps.is_empty() && (node.kernel.is_some() || node.choices.lag.is_some()))
                .then(|| format!("{name} is not a kernel, so it takes no kernel settings"))
        };
        if let Some(mismatch) = mismatch {
            list.offer(Err(Error::illegal(mismatch)));
            return false;
        }
        if steps.is_empty() {
            let leaf = self.leaf(task, node, reach);
            let legal = leaf.is_ok();
            list.offer(leaf.map(|leaf| vec![leaf]));
            return legal;
        }
        let transforms = steps.iter().filter(|step| !step.is_move());
        if transforms.map(|step| self.floor_us(self.bytes(step))).sum::<f64>() > list.bar() {
            return true;
        }
        let hole = Node::new(Scheme::Any);
        let given: Vec<_> =
            (0..steps.len()).map(|at| node.children.get(at).unwrap_or(&hole)).collect();
        let by_rules: Vec<_> =
            (0..steps.len()).map(|at| self.fuses_by_rule(&steps, at, given[at], reach)).collect();
        let allowed = |at: usize| {
            given[at]
                .choices
                .fuse
                .map(|fuse| vec![fuse])
                .or(by_rules[at].clone())
                .unwrap_or_else(|| possible_fuses(&steps, at))
        };
        // Unfusing cures one failure alone: a real step that has no place in its neighbour.
        let has_real_step = steps.iter().any(|step| step.only == Some(Scheme::RealStep));
        let lists_all = reach.breadth.is_some() && (reach.is_root || has_real_step);
        let mut legal = false;
        for pattern in fusion_patterns(&steps, allowed) {
            // Only the first pattern goes with more than the best children, or the list would explode.
            let reach = if legal {
                Reach { keep: 1, is_root: false, breadth: None, ..reach }
            } else {
                reach
            };
            let trees = self.combine(&node, &steps, &given, &pattern, reach);
            legal |= trees.is_ok();
            let used_rules = by_rules.iter().any(Option::is_some);
            list.offer(trees.map(|trees| {
                trees
                    .into_iter()
                    .map(|tree| Tree { used_rules: tree.used_rules || used_rules, ..tree })
                    .collect()
            }));
            if !lists_all && (legal || !has_real_step) {
                break;
            }
        }
        legal
    }

    /// The tree of the best children, and each tree that differs from it in one child.
    fn combine(
        &self,
        node: &Node,
        steps: &[Task],
        given: &[&Node],
        pattern: &[Fuse],
        reach: Reach,
    ) -> Result<Vec<Tree>> {
        let reach = reach.for_children(steps.iter().filter(|step| !step.is_move()).count());
        let mut options = Vec::new();
        for (at, step) in fusion::fuse(steps, pattern)?.into_iter().enumerate() {
            options.push(match step {
                Some(step) => self.trees(&step, given[at], reach)?,
                None => vec![Tree {
                    node: move_node(&steps[at], given[at], pattern[at])?,
                    time_us: 0.0,
                    used_rules: false,
                }],
            });
        }
        let with = |changed: usize, option: usize| {
            let children: Vec<_> = options
                .iter()
                .enumerate()
                .map(|(at, trees)| &trees[if at == changed { option } else { 0 }])
                .collect();
            Tree {
                time_us: children.iter().map(|child| child.time_us).sum(),
                used_rules: children.iter().any(|child| child.used_rules),
                node: Node {
                    children: children.iter().map(|child| child.node.clone()).collect(),
                    kernel: None,
                    ..*node
                },
            }
        };
        let others = options
            .iter()
            .enumerate()
            .flat_map(|(at, trees)| (1..trees.len()).map(move |option| (at, option)));
        Ok([(0, 0)]
            .into_iter()
            .chain(others)
            .map(|(changed, option)| with(changed, option))
            .collect())
    }

    fn leaf(&self, task: &Task, node: Node, reach: Reach) -> Result<Tree> {
        let time_us =
            match self.pick(&lone_group(task)?, vec![node.kernel.clone().unwrap_or_default()]) {
                Ok(pick) => pick.time_us,
                // It is checked again in its launch.
                Err(_) if reach.has_pipelines && node.kernel.is_some() => {
                    self.floor_us(self.bytes(task))
                }
                Err(error) => return Err(error),
            };
        Ok(Tree { node, time_us, used_rules: false })
    }
}
