//! Plans of one problem for the cost model to learn from.
//!
//! They are what a search would try first, but are chosen before any is timed. So many problems can
//! compile at once, where a search waits for its own results.

use super::ledger::Ledger;
use super::strategy::{Reason, Strategy, TREES_END, VARIANTS_END};
use fftune::internal::search::{Candidate, Effort, SearchSpace};

/// The shares of the kernels by which trees, variants and neighbours have had their turn, and how
/// far a search is when it prefers each. Trees get more than in a search, which finds the rest later.
const PHASES: [(f64, f64); 3] = [(0.45, 0.0), (0.75, TREES_END), (1.0, VARIANTS_END)];

/// The default plan and its nearest rivals, with about so many kernels in all. `ledger` only counts them.
pub fn sample_of_plans(
    space: SearchSpace,
    mut ledger: Ledger,
    default: Candidate,
    (kernels, seed): (usize, u64),
) -> Vec<Candidate> {
    let mut strategy = Strategy::new(space, None, Effort::Rapid, seed);
    strategy.offer_trees(space.trees(Effort::Rapid));
    let (mut next, mut plans) = (strategy.add_tree(default, Reason::Default), Vec::new());
    while let Some(proposal) = next {
        ledger.claim_kernels(&proposal.candidate);
        plans.push(Candidate::clone(&proposal.candidate));
        // Trees that share their kernels are free to compile, but not to time.
        let spent = ledger.spent().max(plans.len()) as f64 / kernels as f64;
        let phase = PHASES.iter().find(|(end, _)| spent < *end);
        next = phase.and_then(|(_, progress)| strategy.propose(*progress, &ledger));
    }
    plans
}
