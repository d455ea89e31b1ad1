//! Gets the plans of one problem after another to the device. Later problems are planned and compiled
//! meanwhile, so that neither the cores nor the device wait.

use super::Calibrator;
use crate::ahead::in_order;
use crate::choosing::with_pipelines;
use crate::compiler::Built;
use crate::failure::{Failure, Result};
use crate::search::Ledger;
use crate::session::Station;
use crate::worker::{Fault, FaultKind, OrFault};
use fftune::Problem;
use fftune::internal::search::{Candidate, NoAdvice, SearchSpace};
use fftune::internal::stored::{Measurement, Tuned};
use fftune_kernels::spec::KernelSpec;
use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Kernels in the making for each core, so that one slow kernel leaves no core idle.
const AHEAD_PER_CORE: usize = 6;
/// A commit waits for the disk, so measurements are gathered for this long.
const BETWEEN_COMMITS: Duration = Duration::from_secs(2);

/// A problem's plans, and the code of their kernels. Without a compiler, the worker makes that.
struct Prepared<'a> {
    problem: &'a Problem,
    plans: Result<Vec<Candidate>>,
    code: Vec<(KernelSpec, OrFault<Option<Built>>)>,
}

/// What a step does with each of its problems.
pub(super) struct Work<'a> {
    /// Says which plans a problem has. They have about `kernels` in all.
    pub choose: &'a (dyn Fn(&Problem) -> Result<Vec<Candidate>> + Sync),
    pub kernels: usize,
    /// Is given how many problems are done.
    pub is_enough: &'a dyn Fn(usize) -> bool,
    pub step: super::Step,
}

impl Calibrator<'_> {
    /// Has `run` use each problem's plans, and stores what that leaves in the ledger.
    pub(super) fn for_each(
        &self,
        problems: &[Problem],
        work: Work,
        mut run: impl FnMut(&Problem, &mut Ledger, Result<Vec<Candidate>>) -> Result,
    ) -> Result {
        let (station, stop) = (self.station, self.stop);
        let (has_ended, device) = (&AtomicBool::new(false), &with_pipelines(self.device));
        let is_too_late = || has_ended.load(Ordering::Relaxed) || stop.was_asked();
        let (mut unstored, mut committed, mut done) = (Vec::new(), Instant::now(), 0);
        let mut take = |Prepared { problem, plans, code }| {
            let mut ledger = self.ledger(SearchSpace::new(problem, device, &NoAdvice));
            code.into_iter().for_each(|(spec, outcome)| ledger.add_kernel(spec, outcome));
            let outcome = run(problem, &mut ledger, plans);
            // A problem that is cut short is not stored, so that the next run measures it.
            self.check_can_go_on(&ledger.faults)?;
            unstored.append(&mut ledger.measurements);
            if committed.elapsed() > BETWEEN_COMMITS {
                self.commit(std::mem::take(&mut unstored))?;
                committed = Instant::now();
            }
            outcome
        };
        (self.progress)(work.step, 0);
        let (choose, ahead) =
            (work.choose, (AHEAD_PER_CORE * self.settings.cores).div_ceil(work.kernels));
        let mut outcome = Ok(());
        let _ = in_order(
            problems.iter().take_while(|_| !is_too_late()),
            ahead,
            |problem| prepare(station, problem, choose(problem), is_too_late),
            |prepared| {
                (outcome, done) = (take(prepared), done + 1);
                (self.progress)(work.step, done);
                has_ended.store(outcome.is_err() || (work.is_enough)(done), Ordering::Relaxed);
                (!is_too_late()).then_some(()).ok_or(())
            },
        );
        self.commit(unstored).and(outcome).and(self.check_can_go_on(&[]))
    }

    pub(super) fn ledger<'a>(&'a self, space: SearchSpace<'a>) -> Ledger<'a> {
        Ledger::new(space, &*self.station.instrument, self.stop)
    }

    /// Fails after a signal, and if the device is gone or its times cannot be true.
    fn check_can_go_on(&self, faults: &[Fault]) -> Result {
        let is_fatal = |it: &&Fault| matches!(it.kind, FaultKind::Unavailable | FaultKind::Timer);
        match faults.iter().find(is_fatal) {
            _ if self.stop.was_asked() => Err(Failure::failed("stopped")),
            Some(fault) => Err(fault.clone().into()),
            None => Ok(()),
        }
    }

    fn commit(&self, measurements: Vec<Measurement>) -> Result {
        if !measurements.is_empty() {
            self.store.commit(&self.origin, &Tuned { measurements, ..Tuned::default() })?;
        }
        Ok(())
    }
}

fn prepare<'a>(
    station: &Station,
    problem: &'a Problem,
    plans: Result<Vec<Candidate>>,
    is_too_late: impl Fn() -> bool + Sync,
) -> Prepared<'a> {
    let launches = plans.iter().flatten().flat_map(|plan| &plan.schedule.launches);
    let specs = Vec::from_iter(HashSet::<_>::from_iter(launches.map(|it| it.spec.clone())));
    let built = match &station.compiler {
        Some(compiler) => compiler
            .compile_each(specs.iter(), is_too_late)
            .into_iter()
            .map(|it| it.map(Some))
            .collect(),
        None => vec![Ok(None); specs.len()],
    };
    Prepared { problem, plans, code: specs.into_iter().zip(built).collect() }
}
