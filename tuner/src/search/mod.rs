//! The search for one problem's fastest plan. It compiles on every core while the device measures.
//!
//! `strategy` proposes candidates until the `allowance` is spent, the `ledger` times them, and
//! `finals` picks the winner among the best.

mod allowance;
mod finals;
mod fusing;
mod ledger;
mod sample;
mod strategy;
#[cfg(test)]
mod tests;

pub use allowance::Allowance;
pub use ledger::{Ledger, Trial, has_pipeline};
pub use sample::sample_of_plans;

use crate::compiler::{Built, Compile};
use crate::statistics::{median, spread};
use crate::stop::Stop;
use crate::worker::{Fault, FaultKind, Instrument, OrFault};
use fftune::internal::recipes::Scheme;
use fftune::internal::search::{Candidate, Effort, SearchSpace};
use fftune::internal::stored::{Tuned, Winner};
use fftune_kernels::spec::KernelSpec;
use finals::Decision;
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::sync::{Mutex, mpsc};
use std::time::Instant;
use strategy::{Proposal, Reason, Strategy, TREES_END};

/// Each costs a new worker, and a hang its whole timeout, so a search gives up after these.
const MOST_CRASHES: usize = 12;
/// Another tree may need less work memory, but if these all lack it, the data itself is too large.
const MOST_TOO_LARGE: usize = 4;

/// Late in its cycle, a search that has long had no gain of half a percent ends early.
const LATE: f64 = 0.8;
const LONG_WITHOUT_GAIN: f64 = 0.6;
const NOTICEABLE_GAIN: f64 = 0.995;
/// What a search that is not rapid may compile after its end, to combine its last gains.
const CLOSING_KERNELS: usize = 4;
/// How many plans race in the finals of a rapid search, and of any other.
const FINALISTS: (usize, usize) = (4, 8);

pub struct TimedSearch<'a> {
    pub space: SearchSpace<'a>,
    /// The plan to beat.
    pub default: Candidate,
    /// What the rules would choose. It is timed in full, whatever the model thinks of it.
    pub rule_choice: Option<Candidate>,
    /// Only trees with this root are tried.
    pub scheme: Option<Scheme>,
    pub allowance: Allowance,
    pub seed: u64,
    /// Whether the device's own description vouches for pipelines, whatever `space` allows.
    pub trusts_pipelines: bool,
    pub instrument: &'a Mutex<dyn Instrument>,
    /// The host needs none.
    pub compiler: Option<&'a dyn Compile>,
    /// Is told of each candidate.
    pub trace: &'a dyn Fn(Value),
    pub stop: &'a Stop,
}

pub struct Outcome {
    /// It has no winner if the search was cut short, or if no plan worked.
    pub tuned: Tuned,
    pub was_cut_short: bool,
    /// The plans that got a time.
    pub candidates: usize,
    pub faults: Vec<Fault>,
}

type Compiled = (OrFault<Built>, KernelSpec);

struct Searching<'a> {
    search: &'a TimedSearch<'a>,
    start: Instant,
    ledger: Ledger<'a>,
    strategy: Strategy<'a>,
    /// Proposals that have no result yet.
    waiting: VecDeque<Proposal>,
    compiling: usize,
    trials: Vec<Trial>,
    incumbent: Option<Trial>,
    /// The cycles that were spent when the leader last gained noticeably, and its time then.
    last_gain: (f64, f64),
    /// The cycles that were spent when the budget ended.
    cut_short_at: Option<f64>,
    has_ended: bool,
    /// Kernels left for combining the last results, once the search has ended.
    closing_kernels: usize,
}

impl TimedSearch<'_> {
    /// The trees to start from. Listing them needs one core, so it can be done ahead.
    pub fn first_trees(space: SearchSpace, effort: Effort) -> Vec<Candidate> {
        space.trees(effort.min(Effort::Normal))
    }

    /// `on_last_kernel` is called when the cores are about to fall idle.
    pub fn run(&self, trees: Vec<Candidate>, on_last_kernel: impl FnOnce()) -> Outcome {
        let effort = self.allowance.effort;
        let mut run = Searching {
            search: self,
            start: Instant::now(),
            ledger: Ledger::new(self.space, self.instrument, self.stop),
            strategy: Strategy::new(self.space, self.scheme, effort, self.seed),
            waiting: VecDeque::new(),
            compiling: 0,
            trials: Vec::new(),
            incumbent: None,
            last_gain: (0.0, f64::INFINITY),
            cut_short_at: None,
            has_ended: false,
            closing_kernels: if effort == Effort::Rapid { 0 } else { CLOSING_KERNELS },
        };
        let is_search = !trees.is_empty();
        let musts = is_search.then(|| fusing::fused_and_not(self.space, &self.default));
        run.strategy.offer_trees(trees);
        run.explore(&musts.unwrap_or_default(), on_last_kernel);
        run.conclude()
    }
}

impl Searching<'_> {
    /// `musts` are tried first, along with the default and a rule's choice.
    fn explore(&mut self, musts: &[Candidate], on_last_kernel: impl FnOnce()) {
        let compiler = self.search.compiler;
        // A few more than there are cores, so that none idles while this thread waits for a time.
        let most_compiling =
            compiler.map_or(1, |compiler| compiler.jobs() + compiler.jobs().div_ceil(4));
        let most_waiting = if compiler.is_some() { 2 * most_compiling } else { 1 };
        let mut on_last_kernel = Some(on_last_kernel);
        let (sender, results) = mpsc::channel::<Compiled>();
        std::thread::scope(|scope| {
            let submit = |run: &mut Self, proposal: Proposal| {
                for spec in run.ledger.claim_kernels(&proposal.candidate) {
                    let Some(compiler) = compiler else {
                        run.ledger.add_kernel(spec, Ok(None));
                        continue;
                    };
                    let sender = sender.clone();
                    scope.spawn(move || sender.send((compiler.compile(&spec), spec)).ok());
                    run.compiling += 1;
                }
                run.waiting.push_back(proposal);
            };
            let TimedSearch { default, rule_choice, .. } = self.search;
            let ruled = rule_choice.iter().map(|tree| (tree, Reason::Rule));
            let musts = musts.iter().map(|tree| (tree, Reason::Tree));
            for (tree, reason) in [(default, Reason::Default)].into_iter().chain(ruled).chain(musts)
            {
                self.strategy
                    .add_tree(tree.clone(), reason)
                    .into_iter()
                    .for_each(|it| submit(self, it));
            }
            while !self.must_give_up() {
                results.try_iter().for_each(|compiled| self.add_kernel(compiled));
                while self.compiling < most_compiling && self.waiting.len() < most_waiting {
                    let Some(proposal) = self.next_proposal() else { break };
                    submit(self, proposal);
                }
                self.keep_to_deadline();
                if let Some(call) = on_last_kernel.take_if(|_| self.has_ended) {
                    call();
                }
                let is_ready = |proposal: &Proposal| self.ledger.is_compiled(&proposal.candidate);
                match self
                    .waiting
                    .iter()
                    .position(is_ready)
                    .and_then(|index| self.waiting.remove(index))
                {
                    Some(proposal) => self.evaluate(&proposal),
                    None if self.compiling == 0 => break,
                    None => self.add_kernel(results.recv().expect("a sender is at hand")),
                }
            }
        });
        on_last_kernel.into_iter().for_each(|call| call());
    }

    fn add_kernel(&mut self, (outcome, spec): Compiled) {
        self.compiling -= 1;
        self.ledger.add_kernel(spec, outcome.map(Some));
    }

    /// Where each candidate takes seconds to load, those that wait would take minutes more.
    fn keep_to_deadline(&mut self) {
        if !is_past(self.search.allowance.deadline) {
            return;
        }
        let (cycles, proposed) = (self.cycles(), self.trials.len() + self.waiting.len());
        let waited = self.waiting.len();
        self.waiting.retain(|proposal| proposal.reason == Reason::Default);
        if self.waiting.len() < waited {
            let timed = cycles * self.trials.len() as f64 / proposed as f64;
            self.cut_short_at = Some(self.cut_short_at.map_or(timed, |before| before.min(timed)));
        }
    }

    fn must_give_up(&self) -> bool {
        let count = |kinds: &[FaultKind]| {
            self.ledger.faults.iter().filter(|fault| kinds.contains(&fault.kind)).count()
        };
        self.search.stop.was_asked()
            || count(&[FaultKind::Unavailable, FaultKind::Timer]) > 0
            || count(&[FaultKind::Crash, FaultKind::Hang]) >= MOST_CRASHES
            || (self.trials.is_empty() && count(&[FaultKind::Memory]) >= MOST_TOO_LARGE)
    }

    fn cycles(&self) -> f64 {
        // Trees that share their kernels are free to compile, but not to time.
        let kernels = self.ledger.spent().max((self.trials.len() + self.waiting.len()) / 2);
        self.search.allowance.cycles(kernels, self.start.elapsed().as_secs_f64())
    }

    fn next_proposal(&mut self) -> Option<Proposal> {
        let (allowance, cycles) = (self.search.allowance, self.cycles());
        if !self.has_ended
            && (is_past(allowance.deadline)
                || (is_past(allowance.share_end) && cycles >= TREES_END))
        {
            (self.cut_short_at, self.has_ended, self.closing_kernels) = (Some(cycles), true, 0);
        }
        let has_stalled = cycles > LATE && cycles - self.last_gain.0 > LONG_WITHOUT_GAIN;
        self.has_ended |= allowance.effort != Effort::Exhaustive && (cycles >= 1.0 || has_stalled);
        if self.has_ended {
            let proposal = self.strategy.combination(&self.ledger, self.closing_kernels == 0)?;
            self.closing_kernels -= usize::from(!self.ledger.is_free(&proposal.candidate));
            return Some(proposal);
        }
        if cycles as usize > self.strategy.cycle() {
            self.strategy.widen();
        }
        let proposal = self.strategy.combination(&self.ledger, false);
        let proposal = proposal.or_else(|| self.strategy.propose(cycles.fract(), &self.ledger));
        if proposal.is_none()
            && allowance.effort == Effort::Exhaustive
            && self.strategy.cycle() == 0
        {
            self.strategy.widen();
            return self.next_proposal();
        }
        proposal
    }

    fn evaluate(&mut self, proposal: &Proposal) {
        let outcome = self.ledger.evaluate(&proposal.candidate, self.strategy.rival(proposal));
        self.trace(proposal, &outcome);
        let Ok(trial) = outcome else { return };
        self.strategy.record(proposal, &trial);
        if trial.total_us < NOTICEABLE_GAIN * self.last_gain.1 {
            self.last_gain = (self.cycles(), trial.total_us);
        }
        if proposal.reason == Reason::Default {
            self.incumbent = Some(trial);
        } else {
            self.trials.push(trial);
        }
    }

    fn trace(&self, proposal: &Proposal, outcome: &OrFault<Trial>) {
        let built = self.ledger.built(&proposal.candidate);
        let each = |figure: fn(&Built) -> Value| {
            built.iter().map(|built| figure(built)).collect::<Vec<_>>()
        };
        let launches = &proposal.candidate.schedule.launches;
        (self.search.trace)(json!({
            "problem": self.search.space.problem,
            "at_seconds": self.start.elapsed().as_secs_f64(),
            "step": format!("{:?}", proposal.reason).to_lowercase(),
            "tree": proposal.tree,
            "launch": proposal.change.as_ref().map(|(_, launch)| launch),
            "status": outcome.as_ref().map_or_else(|fault| fault.kind.name(), |_| "ok"),
            "detail": outcome.as_ref().err().map(|fault| &fault.detail),
            "time_us": outcome.as_ref().ok().map(|trial| trial.total_us),
            "estimated_us": proposal.candidate.estimated_us,
            "launch_us": outcome.as_ref().ok().map(|trial| &trial.launch_us),
            "kernels": launches.iter().map(|launch| launch.names.join("+")).collect::<Vec<_>>(),
            "compile_seconds": each(|built| built.seconds.into()),
            "registers": each(|built| built.code.registers.into()),
            "spill_bytes": each(|built| built.code.spill_bytes.into()),
            "recipe": proposal.candidate.recipe,
        }));
    }

    /// The best of the leading trees, since sums of launches may rank them wrongly; then all by time.
    fn entrants(&mut self, trees: usize) -> Vec<Trial> {
        let mut leaders: Vec<_> = self.strategy.best_of_each_tree().collect();
        leaders.sort_by(|a, b| a.total_us.total_cmp(&b.total_us));
        leaders.truncate(trees);
        let leads = |trial: &Trial| {
            leaders.iter().any(|leader| leader.candidate.recipe == trial.candidate.recipe)
        };
        let mut entrants = std::mem::take(&mut self.trials);
        entrants.sort_by(|a, b| a.total_us.total_cmp(&b.total_us));
        // Settings without effect give the same launches, and so the very same time.
        entrants.dedup_by(|later, earlier| later.total_us == earlier.total_us && !leads(later));
        entrants.sort_by_cached_key(|trial| !leads(trial));
        entrants
    }

    fn conclude(mut self) -> Outcome {
        let TimedSearch { allowance, stop, space, .. } = self.search;
        let candidates = self.trials.len() + usize::from(self.incumbent.is_some());
        let achieved = |cycles| allowance.effort_achieved(cycles).filter(|_| candidates > 1);
        let effort = self.cut_short_at.map_or(Some(allowance.effort), achieved);
        let decision = effort.filter(|_| !stop.was_asked()).and_then(|effort| {
            let field = if effort == Effort::Rapid { FINALISTS.0 } else { FINALISTS.1 };
            let entrants = self.entrants(field / 2);
            let decide =
                if self.search.trusts_pipelines { finals::decide } else { finals::decide_warily };
            decide(&mut self.ledger, self.incumbent.take(), entrants, field)
        });
        let winner = decision.as_ref().map(|decision| &*decision.winner);
        let code = winner.map(|winner| self.ledger.loadable(winner).code).unwrap_or_default();
        let row = |(Decision { winner, samples, default_us }, effort)| {
            let (recipe, time_us, spread) = (&winner.recipe, median(&samples), spread(&samples));
            Winner::new(space.problem, space.device, recipe, time_us, default_us, spread, effort)
        };
        let tuned = Tuned {
            code: code.into_iter().map(|code| (code.key, code.compiler, code.bytes)).collect(),
            kernels: self.ledger.kernel_timings(winner),
            measurements: self.ledger.measurements,
            winner: decision.zip(effort).map(row),
            ..Tuned::default()
        };
        let was_cut_short = effort.is_none() || stop.was_asked();
        Outcome { tuned, was_cut_short, candidates, faults: self.ledger.faults }
    }
}

fn is_past(end: Option<Instant>) -> bool {
    end.is_some_and(|end| Instant::now() >= end)
}
