//! The choices for steps that only move data: whether each is fused, and into which neighbour.

use super::pruning::Reach;
use super::search::Search;
use crate::error::{Error, Result};
use crate::recipe::{Choices, Fuse, Node, Scheme};
use crate::schedule::fusion;
use crate::schemes::{Task, describe};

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

impl Search<'_> {
    /// What the rules say of a move that is left open, with "off" as the last resort.
    pub fn fuses_by_rule(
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
}
