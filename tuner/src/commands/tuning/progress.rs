//! Reports the problems of a tuning run in input order, under a progress bar.

use crate::commands::problem_column;
use crate::failure::{Failure, Result, Tally};
use crate::list::Entry;
use crate::output::{self, Column, Table, figure, note};
use crate::signals;
use crate::worker::{Fault, FaultKind};
use fftune::internal::Winner;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

#[derive(Clone)]
pub enum Status {
    Tuned,
    Kept,
    Unfinished,
    Failed(Failure),
    /// Another problem of the list has the same key, and its report stands for both.
    Repeated,
}

#[derive(Clone)]
pub struct Report {
    pub status: Status,
    pub winner: Option<Winner>,
    pub candidates: usize,
    pub seconds: f64,
    pub faults: Vec<Fault>,
}

impl Report {
    pub fn new(status: Status, winner: Option<Winner>) -> Self {
        Self { status, winner, candidates: 0, seconds: 0.0, faults: Vec::new() }
    }

    fn status_name(&self) -> &'static str {
        match self.status {
            Status::Tuned => "tuned",
            Status::Kept | Status::Repeated => "kept",
            Status::Unfinished => "unfinished",
            Status::Failed(_) => "failed",
        }
    }

    /// What a repeat of this problem gets.
    fn repeated(&self) -> Self {
        let status = if self.winner.is_some() { Status::Kept } else { self.status.clone() };
        Self::new(status, self.winner.clone())
    }
}

pub struct Progress<'a> {
    entries: &'a [Entry],
    /// Without one, the output is JSON.
    table: Option<Table>,
    bar: ProgressBar,
    /// Reports that wait for an earlier one.
    early: BTreeMap<usize, Report>,
    /// What repeats of each key get.
    by_key: HashMap<String, Report>,
    printed: usize,
    counts: BTreeMap<&'static str, usize>,
    tally: Tally,
}

impl<'a> Progress<'a> {
    pub fn new(entries: &'a [Entry], json: bool) -> Self {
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
        let (early, by_key, counts, tally) = Default::default();
        Self {
            entries,
            table: (!json).then_some(table),
            bar,
            early,
            by_key,
            printed: 0,
            counts,
            tally,
        }
    }

    pub fn add(&mut self, index: usize, report: Report) -> Result {
        self.bar.inc(1);
        if !matches!(report.status, Status::Repeated) {
            self.by_key.insert(self.entries[index].problem.key(), report.repeated());
        }
        self.early.insert(index, report);
        while let Some(mut report) = self.early.remove(&self.printed) {
            let entry = &self.entries[self.printed];
            if matches!(report.status, Status::Repeated) {
                let Some(original) = self.by_key.get(&entry.problem.key()) else {
                    self.early.insert(self.printed, report);
                    break;
                };
                report = original.clone();
            }
            self.bar.clone().suspend(|| self.print(entry, &report))?;
            self.printed += 1;
        }
        Ok(())
    }

    fn print(&mut self, entry: &Entry, report: &Report) -> Result {
        *self.counts.entry(report.status_name()).or_default() += 1;
        match &report.status {
            Status::Failed(failure) => self.tally.add(&entry.problem, failure),
            _ => warn_of_faults(entry, &report.faults),
        }
        let winner = report.winner.as_ref();
        let (time_us, default_us) =
            (winner.map(|winner| winner.time_us), winner.and_then(|winner| winner.default_us));
        let Some(table) = &mut self.table else {
            return output::json(&json!({
                "problem": entry.problem,
                "group": entry.group,
                "status": report.status_name(),
                "recipe": winner.map(|winner| &winner.recipe),
                "time_us": time_us,
                "default_us": default_us,
                "spread": winner.map(|winner| winner.spread),
                "mode": winner.map(|winner| &winner.effort),
                "candidates": report.candidates,
                "skipped": report.faults.len(),
                "seconds": report.seconds,
            }));
        };
        table.row(&[
            entry.problem.to_string(),
            report.status_name().into(),
            figure(default_us, 2),
            figure(time_us, 2),
            figure(default_us.zip(time_us).map(|(default, tuned)| default / tuned), 2),
            report.candidates.to_string(),
            format!("{:.1}", report.seconds),
            winner
                .and_then(|winner| winner.recipe.split(['(', '[']).next())
                .unwrap_or_default()
                .into(),
        ])
    }

    pub fn tuned(&self) -> usize {
        self.counts.get("tuned").copied().unwrap_or(0)
    }

    pub fn finish(self) -> Result {
        self.bar.finish_and_clear();
        let advice = |status| match status {
            "kept" => " (--retune searches again)",
            "unfinished" => " (the same command resumes)",
            _ => "",
        };
        let counts: Vec<_> = self
            .counts
            .iter()
            .map(|(status, count)| format!("{count} {status}{}", advice(status)))
            .collect();
        note(if counts.is_empty() {
            "this shard has no problems".into()
        } else {
            counts.join(", ")
        });
        self.tally.finish(self.entries.len())?;
        if signals::stop_was_asked() && self.counts.contains_key("unfinished") {
            return Err(Failure::failed("stopped by a signal; what was tuned so far is stored"));
        }
        Ok(())
    }
}

/// These are bugs, in fftune or beneath it, even though the search got round them.
fn warn_of_faults(entry: &Entry, faults: &[Fault]) {
    for kind in [FaultKind::Wrong, FaultKind::Crash, FaultKind::Hang, FaultKind::Compile] {
        let mut of_kind = faults.iter().filter(|fault| fault.kind == kind);
        if let Some(first) = of_kind.next() {
            let (count, cause) =
                (1 + of_kind.count(), first.detail.lines().next().unwrap_or_default());
            note(format_args!(
                "warning: {}: {count} candidates were skipped and stored as `{}`; the first: {cause}",
                entry.problem,
                kind.name()
            ));
        }
    }
}
