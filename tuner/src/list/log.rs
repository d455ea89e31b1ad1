//! Lists that applications logged. Many ranks repeat each problem, comments count its calls, and a
//! process that was killed can leave a line torn.

use super::{Entry, List};
use crate::output::{excerpt, note, printable};
use fftune::Problem;
use fftune::internal::process::problem_log::Line;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// Only logs have comments that start so.
const MARKS: [&str; 4] = ["# calls: ", "# vendor: ", "# started", "# finished"];
/// No problem's text is longer, even with three expressions.
const LONGEST_LINE: usize = 4 * fftune_kernels::expression::MAX_BYTES;

/// How an application used a problem.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    /// 0 if they were not counted.
    pub calls: u64,
    /// Where they ran.
    pub arches: BTreeSet<String>,
}

impl Usage {
    pub fn add(&mut self, calls: u64, arch: &str) {
        self.calls = self.calls.saturating_add(calls);
        self.arches.insert(arch.into());
    }

    /// Transforms are bound by memory, so their time follows the bytes that they move.
    pub fn cost(&self, problem: &Problem) -> u128 {
        let bytes = problem.input().element_bytes(problem.precision())
            * problem.input().array_type().planes() as u64;
        let elements = problem.input_lengths().iter().product::<u64>() * problem.batch();
        u128::from(self.calls) * u128::from(bytes * elements)
    }
}

/// Each problem of each group once, the costliest first. Without counts of calls, the order stays.
pub fn distinct(mut entries: Vec<Entry>) -> Vec<Entry> {
    let mut seen = HashSet::new();
    entries.retain(|entry| seen.insert((entry.problem.clone(), entry.group.clone())));
    entries.sort_by_cached_key(|entry| Reverse(entry.usage.cost(&entry.problem)));
    entries
}

/// Tuning files have one row for a transform and its inverse.
pub fn calls_by_key(entries: &[Entry]) -> BTreeMap<String, u64> {
    let (mut calls, mut seen) = (BTreeMap::<_, u64>::new(), HashSet::new());
    for entry in entries.iter().filter(|it| it.usage.calls > 0 && seen.insert(&it.problem)) {
        let sum = calls.entry(entry.problem.key()).or_default();
        *sum = sum.saturating_add(entry.usage.calls);
    }
    calls
}

pub fn note_other_architectures(entries: &[Entry], arch: &str) {
    for Entry { problem, usage, .. } in entries {
        let others = Vec::from_iter(usage.arches.iter().filter(|other| *other != arch).cloned());
        if !others.is_empty() {
            let (also, others) =
                (if usage.arches.contains(arch) { " also" } else { "" }, others.join(", "));
            note(printable(&format!(
                "note: {problem} was{also} logged on {others}, and is measured on {arch}"
            )));
        }
    }
}

/// Whether the library writes this line.
fn is_whole(line: &str) -> bool {
    let is_as_printed = || line.parse::<Problem>().is_ok_and(|it| it.to_string() == line);
    match line.starts_with('#') {
        true => MARKS[2..].contains(&line) || Line::parse(line).is_some(),
        false => line.contains(":batch=") && is_as_printed(),
    }
}

/// What is left whole where `cat` has put the next log's first line behind a torn one.
fn whole_end(line: &str) -> Option<&str> {
    let starts = 1.max(line.len().saturating_sub(LONGEST_LINE))..line.len();
    let mut ends = starts.filter_map(|at| line.get(at..));
    ends.find(|end| (end.starts_with('#') || super::is_text_form(end)) && is_whole(end))
}

/// A slip in a list that someone typed must stay an error, and their own comments and short forms
/// must keep their meaning. Where there are marks, nobody typed the list.
fn is_torn(line: &str, has_marks: bool) -> bool {
    let is_cut_from = |start: &str| start.starts_with(line) || line.starts_with(start);
    if line.starts_with('#') {
        return has_marks && MARKS.into_iter().any(is_cut_from);
    }
    let has_placement = line.split(':').any(|field| ["in", "out"].contains(&field));
    let is_unreadable =
        || List::new(&Vec::new()).add_line(line, super::Origin::CommandLine).is_err();
    match has_marks {
        true => line.contains(':') && !has_placement || is_unreadable(),
        false => is_unreadable() && (!has_placement || whole_end(line).is_some()),
    }
}

impl List<'_> {
    /// For a log: takes its counts, and gives it back without its torn lines. Any other list comes
    /// back as it is.
    pub(super) fn mend_log<'b>(&mut self, name: &str, bytes: &'b [u8]) -> Cow<'b, [u8]> {
        let Ok(text) = std::str::from_utf8(bytes) else { return bytes.into() };
        let mut verdicts = HashMap::new();
        let mut is_whole = |line: &'b str| *verdicts.entry(line).or_insert_with(|| is_whole(line));
        let sample = Vec::from_iter(text.lines().filter(|line| !line.is_empty()).take(1000));
        let has_marks = text.lines().any(|line| line.starts_with(MARKS[0]) && is_whole(line));
        let starts_as_one = sample.iter().take(2).any(|line| is_whole(line));
        if !starts_as_one || 2 * sample.iter().filter(|line| is_whole(line)).count() < sample.len()
        {
            return bytes.into();
        }
        let mut mended = String::with_capacity(text.len());
        for (mut line, number) in text.lines().zip(1..) {
            // A crash leaves zeros on some file systems.
            let is_damaged = line.contains('\0');
            if is_damaged || !(line.is_empty() || is_whole(line)) && is_torn(line.trim(), has_marks)
            {
                self.notes.insert(format!(
                    "{name}: line {number} is torn, and is left out: {}",
                    excerpt(line)
                ));
                line = whole_end(line).unwrap_or_default();
            }
            if let Some(Line::Calls { calls, problem, arch, .. }) =
                line.starts_with('#').then(|| Line::parse(line)).flatten()
            {
                self.usages.entry(problem).or_default().add(calls, &arch);
            }
            mended.extend([line, "\n"]);
        }
        mended.into_bytes().into()
    }

    pub(super) fn add_usages(&mut self) {
        for entry in self.entries.iter_mut().filter(|_| !self.usages.is_empty()) {
            entry.usage = self.usages.get(&entry.problem).cloned().unwrap_or_default();
        }
    }
}
