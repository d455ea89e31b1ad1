//! Asks the stored rules about the nodes of one problem.

use super::advice::{Advice, NodeFacts};
use crate::problem::Problem;
use crate::recipe::Node;
use crate::schedule::fusion;
use crate::schemes::{Fuse, Scheme, Subproblem};
use fftune_kernels::pass::Format;

#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub problem: &'a Problem,
    pub advice: &'a dyn Advice,
}

impl Rules<'_> {
    /// The partial recipes that rules offer for a node of which at most the scheme is given.
    pub fn recipes(&self, subproblem: &Subproblem, given: &Node) -> Vec<Node> {
        if *given != Node::new(given.scheme) || subproblem.convolution.is_some() {
            return Vec::new();
        }
        let mut rules = self.advice.rules(&self.facts(subproblem, None));
        rules.retain(|rule| rule != given && [Scheme::Any, rule.scheme].contains(&given.scheme));
        rules
    }

    /// What the rules say of the move at `at`, if anything, with "off" as the last resort.
    pub fn fuses(&self, steps: &[Subproblem], at: usize) -> Option<Vec<Fuse>> {
        let verdict = |side: Fuse| {
            let host = &steps[fusion::neighbour(steps, at, side)?];
            let rules = self.advice.rules(&self.facts(host, steps[at].only));
            let mut fuses = rules.iter().filter_map(|rule| rule.choices.fuse);
            fuses.find(|fuse| [side, Fuse::Off].contains(fuse))
        };
        let verdicts: Vec<_> =
            [Fuse::Previous, Fuse::Next].into_iter().filter_map(verdict).collect();
        (!verdicts.is_empty()).then(|| {
            verdicts.into_iter().filter(|fuse| *fuse != Fuse::Off).chain([Fuse::Off]).collect()
        })
    }

    fn facts(&self, subproblem: &Subproblem, leaf: Option<Scheme>) -> NodeFacts {
        let problem = self.problem;
        NodeFacts {
            leaf,
            kind: subproblem.kind,
            precision: subproblem.precision,
            lengths: subproblem.axes.iter().map(|axis| subproblem.lengths[*axis]).collect(),
            problem_rank: problem.lengths.len(),
            placement: problem.placement,
            packed: problem.is_packed(),
            unit_stride: [&subproblem.load, &subproblem.store].iter().all(|end| {
                let pairs = end.edge.view.format == Format::RealPairs;
                end.edge.view.strides[subproblem.axes[0]] == 1 + u64::from(pairs)
            }),
        }
    }
}
