//! Plans and compiles ahead on every core, and hands the plans over in input order.

use crate::choosing::Chooser;
use crate::compiler::{Built, Compile, Compiler};
use crate::failure::{Failure, Result};
use crate::list::Entry;
use crate::tally::Tally;
use crate::worker::{Loadable, Worker};
use fftune::Source;
use fftune::internal::search::Candidate;
use fftune_tuner::ahead::in_order;
use std::collections::HashSet;
use std::time::Instant;

/// Plans in the making for each core, so that one slow kernel leaves no core idle.
const AHEAD_PER_CORE: usize = 4;

/// One plan of one problem.
pub struct Job {
    pub candidate: Candidate,
    pub source: Source,
    /// Its place among the plans of its problem, if there are several.
    pub number: Option<usize>,
    /// One for each launch, where the device needs code.
    pub built: Vec<Built>,
    /// Choosing, and compiling side by side as the library does, without the waits for a core.
    pub seconds: f64,
}

impl Job {
    pub fn loadable(&self) -> Loadable {
        let code = self.built.iter().map(|built| built.code.clone()).collect();
        Loadable { recipe: self.candidate.recipe.clone(), code }
    }
}

pub struct Jobs<'a> {
    pub entries: &'a [Entry],
    pub chooser: Chooser<'a>,
    pub all_candidates: bool,
    /// Without one, nothing is done ahead: the worker needs the cores, to run or to compile.
    pub compiler: Option<Compiler>,
}

impl<'a> Jobs<'a> {
    pub fn for_worker(
        worker: &Worker,
        entries: &'a [Entry],
        chooser: Chooser<'a>,
        all_candidates: bool,
        cores: usize,
    ) -> Self {
        let compiler = Compiler::for_worker(&worker.identity, chooser.database.clone(), cores);
        Self { entries, chooser, all_candidates, compiler }
    }

    /// Goes on after a job that fails, unless a compiler or a library is missing. `work` also gets
    /// the jobs that could not be made, to report them.
    pub fn run(&self, mut work: impl FnMut(&Entry, Option<&Job>, Result) -> Result) -> Result {
        let (mut tally, mut total) = (Tally::default(), 0);
        let mut handle = |entry: &Entry, (job, outcome): Prepared| {
            total += 1;
            match work(entry, job.as_ref(), outcome) {
                Err(failure @ (Failure::ClosedOutput | Failure::Unavailable(_))) => {
                    return Err(failure);
                }
                Err(failure) => tally.add(&entry.problem, &failure),
                Ok(()) => {}
            }
            Ok(())
        };
        let jobs = self
            .entries
            .iter()
            .flat_map(|entry| self.choose(entry).into_iter().map(move |job| (entry, job)));
        match &self.compiler {
            None => {
                jobs.into_iter().try_for_each(|(entry, job)| handle(entry, prepare(job, None)))?
            }
            Some(compiler) => in_order(
                jobs,
                AHEAD_PER_CORE * compiler.jobs(),
                |(entry, job)| (entry, prepare(job, Some(compiler))),
                |(entry, prepared)| handle(entry, prepared),
            )?,
        }
        tally.finish(total)
    }

    fn choose(&self, entry: &Entry) -> Vec<Result<Job>> {
        let start = Instant::now();
        let choose = if self.all_candidates { Chooser::trees } else { Chooser::plans };
        let mut plans = match choose(&self.chooser, &entry.problem) {
            Ok(plans) => plans,
            Err(failure) => return vec![Err(failure)],
        };
        let (seconds, is_one) =
            (start.elapsed().as_secs_f64() / plans.len() as f64, plans.len() == 1);
        if self.all_candidates {
            let mut seen = HashSet::new();
            plans.retain(|(candidate, _)| seen.insert(candidate.schedule.launches.clone()));
        }
        let job = |(number, (candidate, source))| {
            Ok(Job {
                candidate,
                source,
                number: (!is_one).then_some(number),
                built: Vec::new(),
                seconds,
            })
        };
        plans.into_iter().enumerate().map(job).collect()
    }
}

/// A job as far as it got.
type Prepared = (Option<Job>, Result);

fn prepare(job: Result<Job>, compiler: Option<&Compiler>) -> Prepared {
    match (job, compiler) {
        (Err(failure), _) => (None, Err(failure)),
        (Ok(job), None) => (Some(job), Ok(())),
        (Ok(mut job), Some(compiler)) => {
            let outcome = compiler.compile_all(&job.candidate).map(|built| job.built = built);
            let seconds = job.built.iter().map(|built| built.seconds);
            let shared_out = seconds.clone().sum::<f64>() / compiler.jobs() as f64;
            job.seconds += seconds.fold(shared_out, f64::max);
            (Some(job), outcome.map_err(Failure::from))
        }
    }
}
