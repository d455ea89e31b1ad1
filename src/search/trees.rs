//! Enumerates plan trees: schemes, their choices and their fusions. Kernel settings come later.

use super::effort::Effort;
use super::moves::{fusion_patterns, move_node, possible_fuses};
use super::picker::Picker;
use super::pruning::{Outline, Shortlist, TreeLimits, floor_us, may_improve};
use super::rules::Rules;
use crate::error::{Error, Result};
use crate::recipe::Node;
use crate::schedule::{Group, fusion};
use crate::schemes::{Choices, Fuse, OtherAxes, Scheme, Subproblem};

/// Breaks up the power-of-two strides that would send a whole tile to one memory channel.
const PITCH: u64 = 64;
/// So many of a scheme's first legal choices are also tried with that pitch.
const CHOICES_TO_PAD: usize = 3;

pub(super) struct Enumerator<'a> {
    pub picker: &'a Picker<'a>,
    pub rules: Option<Rules<'a>>,
    /// Whether the given recipe has pipelines, in which a kernel's tile can differ from its own.
    pub has_pipelines: bool,
}

impl Enumerator<'_> {
    /// The best trees for a subproblem that agree with `given`. There is at least one, or an error.
    pub fn trees(
        &self,
        subproblem: &Subproblem,
        given: &Node,
        limits: TreeLimits,
    ) -> Result<Vec<Outline>> {
        if subproblem.is_move() {
            return Ok(vec![self.leaf(subproblem, move_node(subproblem, given, Fuse::Off)?)?]);
        }
        if given.scheme == Scheme::Any && *given != Node::new(Scheme::Any) {
            return Err(Error::illegal("`_` takes no options or children"));
        }
        let by_rule = self.rules.map_or(Vec::new(), |rules| rules.recipes(subproblem, given));
        if let Some(trees) =
            by_rule.iter().find_map(|rule| self.trees(subproblem, rule, limits).ok())
        {
            return Ok(trees
                .into_iter()
                .map(|tree| Outline { used_rules: true, ..tree })
                .collect());
        }
        let mut list = Shortlist::new(subproblem, limits);
        if given.scheme != Scheme::Any {
            self.try_scheme(subproblem, given.scheme, given, limits, &mut list);
        }
        for &scheme in Scheme::ALL.iter().filter(|_| given.scheme == Scheme::Any) {
            if may_improve(self.picker, subproblem, scheme, &list, limits) {
                self.try_scheme(subproblem, scheme, given, limits, &mut list);
            }
        }
        if list.trees.is_empty() {
            return Err(list.first_error.unwrap_or_else(|| refusal(subproblem, given)));
        }
        Ok(list.trees)
    }

    fn try_scheme(
        &self,
        subproblem: &Subproblem,
        scheme: Scheme,
        given: &Node,
        limits: TreeLimits,
        list: &mut Shortlist,
    ) {
        let pads = scheme.has_pitch()
            && limits.is_root
            && limits.breadth >= Some(Effort::Normal)
            && subproblem.axes.iter().any(|axis| subproblem.lengths[*axis].is_multiple_of(PITCH));
        let node = |choices| Node { choices, scheme, ..given.clone() };
        let mut legal = 0;
        for (at, choices) in scheme.choices_like(subproblem, &given.choices).into_iter().enumerate()
        {
            // Illegal choices do not count. But a scheme that nobody named gets only twice its share of tries.
            let gives_up = given.scheme == Scheme::Any && at / 2 >= limits.choices_a_scheme();
            if legal >= limits.choices_a_scheme() || gives_up {
                break;
            }
            let found = self.try_choices(subproblem, node(choices), limits, list);
            if found && pads && legal < CHOICES_TO_PAD && choices.axes != Some(OtherAxes::Columns) {
                let padded = node(Choices { pitch: Some(PITCH), ..choices });
                let only_best = TreeLimits { is_root: false, keep: 1, ..limits };
                self.try_choices(subproblem, padded, only_best, list);
            }
            legal += usize::from(found);
        }
    }

    /// Returns whether the choices were legal, as far as they were looked at.
    fn try_choices(
        &self,
        subproblem: &Subproblem,
        node: Node,
        limits: TreeLimits,
        list: &mut Shortlist,
    ) -> bool {
        let steps = node.scheme.steps(subproblem, &node.choices);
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
            let leaf = self.leaf(subproblem, node);
            let legal = leaf.is_ok();
            list.offer(leaf.map(|leaf| vec![leaf]));
            return legal;
        }
        let transforms = steps.iter().filter(|step| !step.is_move());
        if transforms.map(|step| floor_us(self.picker, step)).sum::<f64>() > list.bar() {
            return true;
        }
        let hole = Node::new(Scheme::Any);
        let given: Vec<_> =
            (0..steps.len()).map(|at| node.children.get(at).unwrap_or(&hole)).collect();
        let is_open = |at: usize| steps[at].is_move() && given[at].choices.fuse.is_none();
        let by_rule = |at: usize| self.rules.filter(|_| is_open(at))?.fuses(&steps, at);
        let by_rules: Vec<_> = (0..steps.len()).map(by_rule).collect();
        let allowed = |at: usize| {
            given[at]
                .choices
                .fuse
                .map(|fuse| vec![fuse])
                .or(by_rules[at].clone())
                .unwrap_or_else(|| possible_fuses(&steps, at))
        };
        // Unfusing cures few failures: a real step that has no place in its neighbour, and an
        // expression whose neighbour would work in place between unlike layouts.
        let has = |leaf: Scheme| steps.iter().any(|step| step.only == Some(leaf));
        let lists_all = limits.breadth.is_some() && (limits.is_root || has(Scheme::RealStep));
        let mut legal = false;
        for pattern in fusion_patterns(&steps, allowed) {
            // Only the first pattern goes with more than the best children, or the list would explode.
            let limits =
                if legal { TreeLimits { keep: 1, is_root: false, breadth: None } } else { limits };
            let trees = self.combine(&node, &steps, &given, &pattern, limits);
            legal |= trees.is_ok();
            let used_rules = by_rules.iter().any(Option::is_some);
            list.offer(trees.map(|trees| {
                trees
                    .into_iter()
                    .map(|tree| Outline { used_rules: tree.used_rules || used_rules, ..tree })
                    .collect()
            }));
            if !lists_all && (legal || !(has(Scheme::RealStep) || has(Scheme::Map))) {
                break;
            }
        }
        legal
    }

    /// The tree of the best children, and each tree that differs from it in one child.
    fn combine(
        &self,
        node: &Node,
        steps: &[Subproblem],
        given: &[&Node],
        pattern: &[Fuse],
        limits: TreeLimits,
    ) -> Result<Vec<Outline>> {
        let limits = match node.scheme {
            // Its transform is searched as it would be alone.
            Scheme::Expressions => limits,
            _ => limits.for_children(steps.iter().filter(|step| !step.is_move()).count()),
        };
        let mut options = Vec::new();
        for (at, step) in fusion::fuse(steps, pattern)?.into_iter().enumerate() {
            options.push(match step {
                Some(step) => self.trees(&step, given[at], limits)?,
                None => vec![Outline {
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
            Outline {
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

    fn leaf(&self, subproblem: &Subproblem, node: Node) -> Result<Outline> {
        let time_us = match self
            .picker
            .pick(&Group::lone(subproblem)?, vec![node.kernel.clone().unwrap_or_default()])
        {
            Ok(pick) => pick.time_us,
            // It is checked again in its launch.
            Err(_) if self.has_pipelines && node.kernel.is_some() => {
                floor_us(self.picker, subproblem)
            }
            Err(error) => return Err(error),
        };
        Ok(Outline { node, time_us, used_rules: false })
    }
}

/// Why a node had nothing to try.
fn refusal(subproblem: &Subproblem, given: &Node) -> Error {
    let options = Node { choices: given.choices, ..Node::new(given.scheme) };
    Error::illegal(match given.scheme.choices(subproblem).is_empty() {
        true => format!("{} does not apply to {subproblem}", given.scheme.name()),
        false => format!("the options of {options} are not legal for {subproblem}"),
    })
}
