//! What a program did with the library, from its problem logs.

use crate::list::{Entry, Usage};
use crate::output::{note, printable};
use fftune::internal::process::problem_log::Line;
use fftune::{Problem, Source};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

const NEVER_REACHED: &str = "tune exec: fftune was never reached: the program made no plan \
    through cuFFT, hipFFT or rocFFT, or has that library linked statically, or opens it by its path. \
    If it is a script that calls a launcher such as srun, put `tune exec` after the launcher";
const NEVER_RAN: &str = "tune exec: the program reached fftune and asked for plans, but ran none";

struct Used {
    problem: Problem,
    usage: Usage,
    /// Ranks and processes can differ in their devices and tuning files.
    sources: BTreeSet<String>,
}

pub struct Summary {
    /// The costliest first.
    used: Vec<Used>,
    handed_over: BTreeSet<String>,
    arches: BTreeSet<String>,
    was_reached: bool,
}

impl Summary {
    pub fn of(lines: &[Line]) -> Self {
        let (mut used, mut handed_over, mut arches) =
            (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
        for line in lines {
            let problem = match line {
                Line::Problem(problem) | Line::Calls { problem, .. } => problem,
                Line::Reached => continue,
                Line::Vendor(what) => {
                    handed_over.insert(what.clone());
                    continue;
                }
            };
            let unused = || Used {
                problem: problem.clone(),
                usage: Usage::default(),
                sources: BTreeSet::new(),
            };
            let entry = used.entry(problem.to_string()).or_insert_with(unused);
            if let Line::Calls { calls, arch, source, .. } = line {
                entry.usage.add(*calls, arch);
                entry.sources.insert(source.clone());
                arches.insert(arch.clone());
            }
        }
        let mut used: Vec<_> = used.into_values().collect();
        used.sort_by_cached_key(|used| std::cmp::Reverse(used.usage.cost(&used.problem)));
        Self { used, handed_over, arches, was_reached: !lines.is_empty() }
    }

    /// The costliest first.
    pub fn entries(&self) -> Vec<Entry> {
        let entry =
            |used: &Used| Entry { usage: used.usage.clone(), ..used.problem.clone().into() };
        self.used.iter().map(entry).collect()
    }

    /// Whether any plan on this architecture was not tuned for its problem.
    pub fn has_untuned_plans_on(&self, arch: &str) -> bool {
        let is_untuned =
            |used: &Used| used.sources.iter().any(|source| *source != Source::Measured.to_string());
        self.used.iter().any(|used| used.usage.arches.contains(arch) && is_untuned(used))
    }

    /// Where the transforms ran, if that was one architecture.
    pub fn arch(&self) -> Option<String> {
        self.arches.first().filter(|_| self.arches.len() == 1).cloned()
    }

    /// On standard error, since standard output is the program's.
    pub fn print(&self, as_json: bool, launcher: Option<&str>) {
        let is_empty = self.used.is_empty() && self.handed_over.is_empty();
        if let Some(launcher) = launcher.filter(|_| is_empty || !as_json) {
            note(format_args!(
                "tune exec: what {launcher} starts elsewhere is not seen from here. \
                 Put `tune exec` after the launcher: {launcher} ... tune exec -- PROGRAM"
            ));
        }
        match (is_empty, self.was_reached, launcher) {
            (true, true, _) => return note(NEVER_RAN),
            (true, false, None) => return note(NEVER_REACHED),
            (true, false, Some(_)) => return,
            (false, ..) => {}
        }
        if as_json {
            for Used { problem, usage: Usage { calls, .. }, sources } in &self.used {
                note(
                    json!({"problem": problem.to_string(), "calls": calls, "source": joined(sources)}),
                );
            }
            return self.handed_over.iter().for_each(|what| note(json!({"vendor": what})));
        }
        let mut text = Vec::new();
        if !self.used.is_empty() {
            text.push(match self.arches.is_empty() {
                true => "tune exec: these were planned on fftune, and no call was counted".into(),
                false => format!("tune exec: these ran on fftune ({})", joined(&self.arches)),
            });
            text.push(format!("{:>12}  {:<8}  problem", "calls", "source"));
        }
        for Used { problem, usage: Usage { calls, .. }, sources } in &self.used {
            text.push(format!("{calls:>12}  {:<8}  {problem}", joined(sources)));
        }
        let handed_over = self.handed_over.iter().map(|what| printable(what));
        text.extend(handed_over.map(|what| format!("tune exec: went to the vendor: {what}")));
        // In one piece, so that other ranks' output does not get between the lines.
        note(text.join("\n"));
    }
}

fn joined(words: &BTreeSet<String>) -> String {
    match words.is_empty() {
        true => "-".into(),
        false => printable(&Vec::from_iter(words.iter().map(String::as_str)).join(",")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_add_up_and_the_costliest_comes_first() {
        let log = "c2c:f32:4096\nc2c:f32:64\nc2c:f64:1024\n\
            # calls: 1 of c2c:f64:1024 on cpu (model)\n\
            # calls: 16 of c2c:f32:64 on cpu (model)\n\
            # calls: 17 of c2c:f32:64 on cpu (measured)\n";
        let summary = Summary::of(&log.lines().filter_map(Line::parse).collect::<Vec<_>>());
        let row =
            |used: &Used| (used.problem.lengths()[0], used.usage.calls, joined(&used.sources));
        assert_eq!(
            summary.used.iter().map(row).collect::<Vec<_>>(),
            [(64, 33, "measured,model".into()), (1024, 1, "model".into()), (4096, 0, "-".into())]
        );
    }
}
