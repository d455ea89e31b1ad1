//! Enumerates plan trees: schemes, their choices and their fusions. Kernel settings come later.

use super::Effort;
use super::advice::NodeFacts;
use super::cost::CACHE_SPEEDUP;
use super::search::Search;
use super::settings::Breadth;
use crate::error::{Error, Result};
use crate::problem::Kind;
use crate::recipe::{Choices, Fuse, Node, Scheme};
use crate::schedule::{Group, fusion, loops};
use crate::schemes::{Definition, SCHEMES, Task, describe, pass_of};
use fftune_kernels::numbers::largest_prime_factor;
use fftune_kernels::radices;
use fftune_kernels::spec::MAX_DIRECT_RADIX;

/// With their moves fused, these come to the same launches as other schemes, or to slower ones.
const SPELLED_OUT: [Scheme; 6] = [
    Scheme::ColumnsRowsTranspose,
    Scheme::ThreeTransposes,
    Scheme::ConvolutionPlain,
    Scheme::PlaneTransposed,
    Scheme::VolumeTransposed,
    Scheme::VolumeTransposeFirst,
];
/// Breaks up the power-of-two strides that would send a whole tile to one memory channel.
const PITCH: u64 = 64;
/// How much slower than the best a child's tree may look, and still be tried.
const TOLERATED_SLOWDOWN: [f64; 2] = [2.3, 4.2];

/// A tree with everything decided but kernel settings and pipelines.
#[derive(Clone, Debug)]
pub(super) struct Tree {
    pub node: Node,
    pub time_us: f64,
    pub used_rules: bool,
}

/// How many trees a node should yield.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub breadth: Breadth,
    pub keep: usize,
    pub is_root: bool,
    pub use_rules: bool,
    /// Whether the given recipe has pipelines, in which a kernel's tile can differ from its own.
    pub has_pipelines: bool,
}

impl Reach {
    fn choices_a_scheme(self) -> usize {
        match (self.breadth, self.is_root) {
            (None, false) => 2,
            (None, true) | (Some(Effort::Rapid), false) => 3,
            (Some(Effort::Rapid), true) | (Some(Effort::Normal), false) => 6,
            (Some(Effort::Normal), true) | (Some(Effort::Exhaustive), false) => 12,
            (Some(Effort::Exhaustive), true) => usize::MAX,
        }
    }

    /// A node that only wraps one transform passes its reach on; others leave their children less.
    fn for_children(self, transforms: usize) -> Self {
        let keep = match (transforms, self.breadth) {
            (1, _) => self.keep.min(24),
            (_, None) => self.keep.min(3).div_ceil(1 + usize::from(!self.is_root) * 2),
            (_, Some(_)) if self.is_root => 6,
            (_, Some(_)) => self.keep.min(3).div_ceil(2),
        };
        Self { keep, is_root: false, breadth: self.breadth.filter(|_| keep > 2), ..self }
    }
}

/// Every way to fuse the moves among some steps, the most fused first.
pub(super) fn fusion_patterns(
    steps: &[Task],
    allowed: impl Fn(usize) -> Vec<Fuse>,
) -> Vec<Vec<Fuse>> {
    let mut patterns = (0..steps.len()).fold(vec![Vec::new()], |patterns, at| {
        let fuses = if steps[at].is_move() { allowed(at) } else { vec![Fuse::Off] };
        patterns
            .iter()
            .flat_map(|before| fuses.iter().map(move |fuse| [before, &[*fuse][..]].concat()))
            .collect()
    });
    patterns.sort_by_key(|pattern: &Vec<Fuse>| {
        pattern.iter().filter(|fuse| **fuse == Fuse::Off).count()
    });
    patterns
}

pub(super) fn possible_fuses(steps: &[Task], at: usize) -> Vec<Fuse> {
    let joins = [Fuse::Previous, Fuse::Next]
        .into_iter()
        .filter(|fuse| fusion::neighbour(steps, at, *fuse).is_some());
    joins.chain([Fuse::Off]).collect()
}

pub(super) fn lone_group(task: &Task) -> Result<Group> {
    let mut pass = pass_of(task);
    loops::arrange(&mut pass, 0)?;
    Ok(Group { first: 0, passes: vec![pass], pipeline: None })
}

/// The best trees found so far for one node.
struct Shortlist {
    trees: Vec<Tree>,
    keep: usize,
    tolerance: f64,
    first_error: Option<Error>,
}

impl Shortlist {
    /// What a tree must beat to get on the list.
    fn bar(&self) -> f64 {
        let tolerated =
            self.trees.first().map_or(f64::INFINITY, |best| best.time_us * self.tolerance);
        self.trees.get(self.keep - 1).map_or(tolerated, |last| last.time_us.min(tolerated))
    }

    fn offer(&mut self, trees: Result<Vec<Tree>>) {
        match trees {
            Ok(trees) => {
                for tree in trees {
                    // Rounding must not decide between schemes that lower to the same launches.
                    let place = self
                        .trees
                        .partition_point(|known| known.time_us <= tree.time_us * (1.0 + 1e-9));
                    self.trees.insert(place, tree);
                }
                let bar = self.bar();
                self.trees.truncate(self.keep);
                self.trees.retain(|tree| tree.time_us <= bar * (1.0 + 1e-6));
            }
            Err(error) => _ = self.first_error.get_or_insert(error),
        }
    }
}

impl Search<'_> {
    fn facts(&self, task: &Task, leaf: Option<Scheme>) -> NodeFacts {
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
                let pairs = end.edge.format == fftune_kernels::pass::Format::RealPairs;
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
        let tolerance = match reach.breadth {
            Some(_) if reach.is_root => f64::INFINITY,
            Some(_) => TOLERATED_SLOWDOWN[usize::from(task.axes.len() > 1)],
            // A pipeline can make up that much.
            None => CACHE_SPEEDUP,
        };
        let mut list =
            Shortlist { trees: Vec::new(), keep: reach.keep, tolerance, first_error: None };
        for definition in SCHEMES {
            let wanted = match given.scheme {
                Scheme::Any => {
                    self.may_improve(task, definition.scheme, &list, reach)
                        && definition.applies(task)
                }
                scheme => scheme == definition.scheme,
            };
            if wanted {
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

    /// Whether a scheme is worth estimating, given the trees so far. Only the root of a listing
    /// tries them all: each level of splitting multiplies the work.
    fn may_improve(&self, task: &Task, scheme: Scheme, list: &Shortlist, reach: Reach) -> bool {
        if reach.is_root && reach.breadth.is_some() {
            return true;
        }
        let room = u64::from(self.space.device.block_shared_bytes) / task.precision.complex_bytes();
        let prime = || largest_prime_factor(task.length(0));
        let best = list.trees.first();
        let is_one_kernel = best.is_some_and(|best| best.node.children.is_empty());
        match scheme {
            Scheme::Bluestein => {
                best.is_none()
                    || (prime() > MAX_DIRECT_RADIX.into() && (is_one_kernel || reach.is_root))
            }
            Scheme::RealUsingComplex => {
                best.is_none() || reach.breadth.is_some() || !task.is_even_real()
            }
            Scheme::ColumnsThenColumns | Scheme::ColumnsThenRows | Scheme::ConvolutionSplit => {
                let is_rows =
                    [&task.load, &task.store].iter().all(|end| end.edge.strides[task.axes[0]] <= 2);
                let fits_easily =
                    is_one_kernel && task.length(0) * if is_rows { 4 } else { 16 } <= room;
                let has_stage = |prime: u64| {
                    prime <= MAX_DIRECT_RADIX.into()
                        || (2 * prime < room && radices::rader(prime as u32).is_some())
                };
                !fits_easily
                    && 2.0 * self.floor_us(self.bytes(task)) < list.bar()
                    && (reach.is_root || has_stage(prime()))
            }
            _ if SPELLED_OUT.contains(&scheme) => reach.breadth.is_some() && task.axes.len() > 1,
            _ => true,
        }
    }

    fn try_scheme(
        &self,
        task: &Task,
        definition: &Definition,
        given: &Node,
        reach: Reach,
        list: &mut Shortlist,
    ) {
        let all_choices = match definition.choices_like(task, &given.choices) {
            Ok(choices) => choices,
            Err(error) => return list.offer(Err(error)),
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
            if found && pads && legal < 3 && choices.axes != Some(crate::recipe::OtherAxes::Columns)
            {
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

    /// What the rules say of a move that is left open, with "off" as the last resort.
    fn fuses_by_rule(
        &self,
        steps: &[Task],
        at: usize,
        given: &Node,
        reach: Reach,
    ) -> Option<Vec<Fuse>> {
        if !reach.use_rules || !steps[at].is_move() || given.choices.fuse.is_some() {
            return None;
        }
        let verdicts: Vec<_> = [Fuse::Previous, Fuse::Next]
            .into_iter()
            .filter_map(|side| {
                let host = &steps[fusion::neighbour(steps, at, side)?];
                let rules = self.space.advice.rules(&self.facts(host, steps[at].only));
                rules
                    .iter()
                    .filter_map(|rule| rule.choices.fuse)
                    .find(|fuse| [side, Fuse::Off].contains(fuse))
            })
            .collect();
        (!verdicts.is_empty()).then(|| {
            verdicts.into_iter().filter(|fuse| *fuse != Fuse::Off).chain([Fuse::Off]).collect()
        })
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

    /// The least that a task's loads and stores come to.
    fn bytes(&self, task: &Task) -> f64 {
        let points = task.lengths.iter().map(|length| *length as f64).product::<f64>()
            * self.outer_count as f64;
        let halved =
            task.kind != Kind::C2c || [&task.load, &task.store].iter().any(|end| end.is_partial());
        points * task.precision.complex_bytes() as f64 * if halved { 1.0 } else { 2.0 }
    }
}

/// The leaf for a step that transforms nothing.
pub(super) fn move_node(step: &Task, given: &Node, fuse: Fuse) -> Result<Node> {
    let scheme = step.only.unwrap_or(Scheme::Transpose);
    let choices = Choices {
        fuse: Some(fuse),
        lag: given.choices.lag.filter(|_| fuse == Fuse::Off),
        ..Choices::default()
    };
    let fits = [Scheme::Any, scheme].contains(&given.scheme)
        && given.children.is_empty()
        && (Choices { fuse: Some(fuse), ..given.choices }) == choices
        && (fuse == Fuse::Off || given.kernel.is_none());
    if !fits {
        return Err(Error::illegal(format!("{given} does not fit {}", describe(step))));
    }
    Ok(Node { scheme, choices, kernel: given.kernel.clone(), children: Vec::new() })
}
