//! `tune explain` and `tune candidates`: plans, without a device.

use super::Subjects;
use crate::arguments::Common;
use crate::choosing::Chooser;
use crate::failure::Result;
use crate::list::Entry;
use crate::output::{self, Column, Table};
use crate::tally::Tally;
use fftune::internal::recipes::{Home, Launch};
use fftune::internal::search::Candidate;
use fftune::internal::stored::{Winner, winners_of};
use fftune::{Problem, Source};
use serde_json::{Value, json};

type Plans = Vec<(Candidate, Source)>;

pub fn explain(arguments: &Subjects, common: &Common) -> Result {
    each_problem(
        arguments,
        common,
        |chooser, problem| chooser.plans(problem),
        |chooser, entry, plans| {
            plans.iter().try_for_each(|(candidate, source)| {
                let time_us = measured_us(chooser, &entry.problem, candidate);
                if !common.json {
                    return output::line(explanation(&entry.problem, candidate, *source, time_us));
                }
                let mut object = describe(entry, candidate);
                object["source"] = json!(source);
                object["time_us"] = json!(time_us);
                output::json(&object)
            })
        },
    )
}

/// The plan's time, if it is a stored winner for this very problem and device model.
fn measured_us(chooser: &Chooser, problem: &Problem, plan: &Candidate) -> Option<f64> {
    let is_the_plan = |winner: &Winner| {
        let complete = |recipe| chooser.with_space(problem, |space| space.complete(&recipe));
        winner.recipe.parse().and_then(complete).is_ok_and(|stored| stored.recipe == plan.recipe)
    };
    let winners = winners_of(chooser.database, problem, chooser.device);
    winners.into_iter().map(|(_, winner)| winner).find(is_the_plan).map(|winner| winner.time_us)
}

pub fn candidates(arguments: &Subjects, common: &Common) -> Result {
    each_problem(
        arguments,
        common,
        |chooser, problem| chooser.trees(problem),
        |_, entry, trees| {
            if common.json {
                return trees.iter().try_for_each(|(tree, _)| output::json(&describe(entry, tree)));
            }
            output::line(format_args!("{}: {} trees", entry.problem, trees.len()))?;
            let mut table = Table::new([
                Column::Right("model us", 10),
                Column::Right("launches", 0),
                Column::Right("work bytes", 12),
                Column::Left("recipe", 0),
            ]);
            trees.iter().try_for_each(|(tree, _)| {
                table.row(&[
                    format!("{:.1}", tree.estimated_us),
                    tree.schedule.launches.len().to_string(),
                    tree.schedule.work_bytes.to_string(),
                    tree.recipe.to_string(),
                ])
            })
        },
    )
}

fn each_problem(
    arguments: &Subjects,
    common: &Common,
    choose: impl Fn(&Chooser, &Problem) -> Result<Plans>,
    print: impl Fn(&Chooser, &Entry, Plans) -> Result,
) -> Result {
    let entries = arguments.problems.entries()?;
    let (device, database) = (&common.description()?, &common.database());
    let chooser = Chooser { options: &arguments.choosing, database, device };
    let mut tally = Tally::default();
    for entry in &entries {
        match choose(&chooser, &entry.problem) {
            Ok(plans) => print(&chooser, entry, plans)?,
            Err(failure) => tally.add(&entry.problem, &failure),
        }
    }
    tally.finish(entries.len())
}

pub fn home_name(home: Home) -> &'static str {
    match home {
        Home::Input => "input",
        Home::Output => "output",
        Home::Work => "work",
    }
}

/// The buffers that a launch reads first and writes last.
fn ends(launch: &Launch) -> [Option<&'static str>; 2] {
    let (first, last) = (launch.routes.first(), launch.routes.last());
    [first.map(|route| route.load), last.map(|route| route.store)]
        .map(|end| Some(home_name(end?.home)))
}

fn threads(launch: &Launch) -> Option<u32> {
    launch.spec.passes.first().map(|pass| pass.settings.threads)
}

pub fn describe(entry: &Entry, candidate: &Candidate) -> Value {
    let (root, schedule) = (&candidate.recipe.0, &candidate.schedule);
    let launch = |launch: &Launch| {
        let [reads, writes] = ends(launch);
        json!({
            "kernel": launch.names.first(),
            "passes": launch.names,
            "reads": reads,
            "writes": writes,
            "threads": threads(launch),
        })
    };
    json!({
        "problem": entry.problem,
        "group": entry.group,
        "recipe": candidate.recipe,
        "scheme": root.scheme.name(),
        "split": root.choices.split.filter(|_| root.scheme.name().starts_with("L1D")),
        "fusions": schedule.fusions,
        "launches": schedule.launches.iter().map(launch).collect::<Vec<_>>(),
        "portions": schedule.portions.len(),
        "work_bytes": schedule.work_bytes,
        "estimated_us": candidate.estimated_us,
    })
}

fn explanation(
    problem: &Problem,
    candidate: &Candidate,
    source: Source,
    measured_us: Option<f64>,
) -> String {
    let schedule = &candidate.schedule;
    let time = match measured_us {
        Some(time_us) => format!("{time_us:.2} us, measured"),
        None => format!("about {:.1} us, estimated", candidate.estimated_us),
    };
    let mut text =
        format!("{problem}\n  source: {source}\n  time: {time}\n  recipe: {}", candidate.recipe);
    if !schedule.fusions.is_empty() {
        text += &format!("\n  fusions: {}", schedule.fusions.join(", "));
    }
    text += &format!("\n  work buffer: {} bytes", schedule.work_bytes);
    if schedule.portions.len() > 1 {
        text += &format!("\n  portions of the batch: {}", schedule.portions.len());
    }
    for (index, launch) in schedule.launches.iter().enumerate() {
        let [reads, writes] = ends(launch).map(Option::unwrap_or_default);
        text +=
            &format!("\n  launch {}: {}, {reads} to {writes}", index + 1, launch.names.join(" + "));
    }
    text
}
