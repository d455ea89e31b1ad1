//! Prints a row for each problem that tuning is done with, above a progress bar.

use crate::commands::problem_column;
use crate::failure::Result;
use crate::list::Entry;
use crate::output::{self, Column, Table, figure, note};
use crate::tally::Tally;
use fftune_tuner::{Report, Status};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use std::collections::BTreeMap;
use std::time::Duration;

pub struct ProgressTable {
    /// Without one, the output is JSON.
    table: Option<Table>,
    bar: ProgressBar,
    /// The problems with each status, by its name and the advice that goes with it.
    counts: BTreeMap<(&'static str, &'static str), usize>,
    tally: Tally,
}

impl ProgressTable {
    pub fn new(entries: &[Entry], json: bool) -> Self {
        let template = "{spinner} {bar:30} {pos}/{len} problems, {elapsed} so far {wide_msg}";
        let bar = ProgressBar::new(entries.len() as u64)
            .with_style(ProgressStyle::with_template(template).expect("the template is a constant"))
            .with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(250));
        let table = Table::new([
            problem_column(entries),
            Column::Left("status", 10),
            Column::Right("default us", 11),
            Column::Right("tuned us", 11),
            Column::Right("speed-up", 0),
            Column::Right("candidates", 0),
            Column::Right("seconds", 0),
            Column::Left("scheme", 0),
        ]);
        let (counts, tally) = Default::default();
        Self { table: (!json).then_some(table), bar, counts, tally }
    }

    pub fn add(&mut self, entry: &Entry, report: &Report) -> Result {
        self.bar.inc(1);
        self.bar.clone().suspend(|| self.print(entry, report))
    }

    fn print(&mut self, entry: &Entry, report: &Report) -> Result {
        let (status, advice) = match &report.status {
            Status::Tuned => ("tuned", ""),
            Status::Kept => ("kept", " (--retune searches again)"),
            Status::Failed(failure) => {
                self.tally.add(&entry.problem, failure);
                ("failed", "")
            }
            _ => ("unfinished", " (the same command resumes)"),
        };
        *self.counts.entry((status, advice)).or_default() += 1;
        for warning in &report.warnings {
            note(format_args!("warning: {}: {warning}", entry.problem));
        }
        let winner = report.winner.as_ref();
        let (time_us, default_us) =
            (winner.map(|winner| winner.time_us), winner.and_then(|winner| winner.default_us));
        let Some(table) = &mut self.table else {
            return output::json(&json!({
                "problem": entry.problem,
                "group": entry.group,
                "calls": Some(entry.usage.calls).filter(|calls| *calls > 0),
                "status": status,
                "recipe": winner.map(|winner| &winner.recipe),
                "time_us": time_us,
                "default_us": default_us,
                "spread": winner.map(|winner| winner.spread),
                "mode": winner.map(|winner| winner.mode),
                "candidates": report.candidates,
                "skipped": report.skipped,
                "seconds": report.seconds,
            }));
        };
        table.row(&[
            entry.problem.to_string(),
            status.into(),
            figure(default_us, 2),
            figure(time_us, 2),
            figure(default_us.zip(time_us).map(|(default, tuned)| default / tuned), 2),
            report.candidates.to_string(),
            format!("{:.1}", report.seconds),
            winner.map_or("", |winner| winner.recipe.0.scheme.name()).into(),
        ])
    }

    pub fn finish(self) -> Result {
        self.bar.finish_and_clear();
        let text = |((status, advice), count): (&(_, _), _)| format!("{count} {status}{advice}");
        let counts = self.counts.iter().map(text).collect::<Vec<_>>().join(", ");
        note(if counts.is_empty() { "this shard has no problems" } else { &counts });
        self.tally.finish(self.counts.values().sum())
    }
}
