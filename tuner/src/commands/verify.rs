//! `tune verify`: results against a reference.

use super::jobs::{Job, Jobs};
use super::{Subjects, problem_column, start_worker};
use crate::arguments::Common;
use crate::choosing::Chooser;
use crate::failure::{Failure, Result};
use crate::list::Entry;
use crate::output::{self, Column, Table};
use crate::worker::{Answer, Instrument, Question, Worker};
use serde_json::json;

#[derive(Debug, Default, clap::Args)]
pub struct Arguments {
    /// Every tree that `candidates` lists; those with the same launches once
    #[arg(long)]
    all_candidates: bool,
    #[command(flatten)]
    subjects: Subjects,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result {
    verify(&arguments.subjects.problems.entries()?, arguments, common)
}

pub fn default_plans(entries: &[Entry], common: &Common) -> Result {
    verify(entries, &Arguments::default(), common)
}

fn verify(entries: &[Entry], arguments: &Arguments, common: &Common) -> Result {
    let choosing = &arguments.subjects.choosing;
    let mut worker =
        start_worker(&common.selection()?, common, choosing.seed, &Default::default())?;
    let (device, database) = (&worker.identity.description.clone(), &common.database());
    let chooser = Chooser { options: choosing, database, device };
    let jobs = Jobs::for_worker(&worker, entries, chooser, arguments.all_candidates, common.jobs());
    let mut table = Table::new([
        problem_column(entries),
        Column::Right("error", 8),
        Column::Right("bound", 8),
        Column::Left("result", 0),
        Column::Left("plan", 0),
    ]);
    jobs.run(|entry, job, prepared| {
        let question = |job: &Job| Question::Verify { plan: job.loadable() };
        let (answer, outcome) = perform(&mut worker, &entry.problem, job.map(question), prepared)?;
        let (error, bound) = (answer.check.map(|check| check.error), entry.problem.error_bound());
        if common.json {
            output::json(&json!({
                "problem": entry.problem,
                "group": entry.group,
                "error": error,
                "bound": bound,
                "ok": outcome.is_ok(),
                "failure": outcome.as_ref().err().map(ToString::to_string),
                "recipe": job.map(|job| &job.candidate.recipe),
            }))?;
        } else {
            table.row(&[
                entry.problem.to_string(),
                error.map_or("-".into(), |error| format!("{error:.2e}")),
                format!("{bound:.2e}"),
                if outcome.is_ok() { "ok" } else { "FAILED" }.into(),
                job.map(|job| plan_label(job, outcome.is_ok())).unwrap_or_default(),
            ])?;
        }
        outcome
    })
}

/// The whole recipe where it tells rows apart or is at fault, else its root.
pub fn plan_label(job: &Job, is_right: bool) -> String {
    let recipe = &job.candidate.recipe;
    if job.number.is_none() && is_right {
        recipe.0.scheme.name().into()
    } else {
        recipe.to_string()
    }
}

/// Has a question done that checks a plan. Returns what was found out, and whether the plan is right.
/// It fails itself only when nothing can be checked at all.
pub fn perform(
    worker: &mut Worker,
    problem: &fftune::Problem,
    question: Option<Question>,
    prepared: Result,
) -> Result<(Answer, Result)> {
    let answer = prepared.and_then(|()| match question {
        Some(question) => Ok(worker.perform(problem, question)?),
        None => Err(Failure::failed("there is no plan")),
    });
    match answer {
        Err(missing @ Failure::Unavailable(_)) => Err(missing),
        Err(failure) => Ok((Answer::default(), Err(failure))),
        Ok(answer) => {
            let wrong = answer.check.as_ref().and_then(|check| check.wrong.clone());
            Ok((answer, wrong.map_or(Ok(()), |cause| Err(Failure::Failed(cause)))))
        }
    }
}
