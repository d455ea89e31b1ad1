//! `tune db diff`.

use super::files::{self, File};
use super::list::{self, Entry};
use crate::arguments::Common;
use crate::failure::{Failure, Result};
use crate::output::{self, Column, Table, figure};
use fftune::internal::stored::Contents;
use serde::Serialize;
use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;
use std::path::PathBuf;

#[derive(Serialize)]
struct Change<'a> {
    /// `added`, `removed`, `changed` (the recipe) or `retimed`.
    change: &'static str,
    problem: &'a str,
    arch: &'a str,
    model: Option<&'a str>,
    old_recipe: Option<&'a str>,
    new_recipe: Option<&'a str>,
    old_us: Option<f64>,
    new_us: Option<f64>,
}

fn changes<'a>(old: &'a Contents, new: &'a Contents) -> Vec<Change<'a>> {
    let mut pairs = BTreeMap::<_, [Option<Entry>; 2]>::new();
    for (side, contents) in [old, new].into_iter().enumerate() {
        for entry in list::entries(contents) {
            let pair = pairs.entry((entry.arch, entry.model, entry.problem)).or_default();
            pair[side] = Some(entry);
        }
    }
    let differing = pairs.into_iter().filter(|(_, [old, new])| old != new);
    let describe = |((arch, model, problem), [old, new]): (_, [Option<Entry<'a>>; 2])| Change {
        change: match (&old, &new) {
            (None, _) => "added",
            (_, None) => "removed",
            (Some(old), Some(new)) if old.recipe == new.recipe => "retimed",
            _ => "changed",
        },
        problem,
        arch,
        model,
        old_recipe: old.as_ref().map(|entry| entry.recipe),
        new_recipe: new.as_ref().map(|entry| entry.recipe),
        old_us: old.and_then(|entry| entry.time_us),
        new_us: new.and_then(|entry| entry.time_us),
    };
    differing.map(describe).collect()
}

fn print(changes: &[Change]) -> Result {
    let mut table = Table::new([
        Column::Left("change", 7),
        Column::Left("arch", 7),
        Column::Left("model", list::width(changes.iter().filter_map(|change| change.model))),
        Column::Left("problem", list::width(changes.iter().map(|change| change.problem))),
        Column::Right("old us", 10),
        Column::Right("new us", 10),
        Column::Right("speed-up", 0),
        Column::Left("recipe", 0),
    ]);
    changes.iter().try_for_each(|change| {
        table.row(&[
            change.change,
            change.arch,
            change.model.unwrap_or("-"),
            change.problem,
            &figure(change.old_us, 2),
            &figure(change.new_us, 2),
            &figure(change.old_us.zip(change.new_us).map(|(old, new)| old / new), 2),
            change.new_recipe.or(change.old_recipe).unwrap_or_default(),
        ])
    })
}

/// The rows that only the first list has.
fn only_in<T: Clone + Debug>(rows: &[T], others: &[T]) -> Vec<T> {
    let others: HashSet<_> = others.iter().map(|row| format!("{row:?}")).collect();
    rows.iter().filter(|row| !others.contains(&format!("{row:?}"))).cloned().collect()
}

/// Notes the differences in the tables whose rows are too many to show.
fn note_the_rest(file: &File, other: &File) -> usize {
    let (own, others) = (&file.contents, &other.contents);
    let rest = Contents {
        kernels: only_in(&own.kernels, &others.kernels),
        measurements: only_in(&own.measurements, &others.measurements),
        corrections: only_in(&own.corrections, &others.corrections),
        calibrations: only_in(&own.calibrations, &others.calibrations),
        peers: only_in(&own.peers, &others.peers),
        rules: only_in(&own.rules, &others.rules),
        ..Contents::default()
    };
    if rest.count() > 0 {
        output::note(format_args!("only in {}: {}", file.name.display(), files::summary(&rest)));
    }
    rest.count()
}

pub fn run(paths: &[PathBuf], common: &Common) -> Result {
    let names = [&common.db, paths].concat();
    let named = names.len();
    if !(1..=2).contains(&named) {
        return Err(Failure::bad_input(
            "diff takes two files, or one to compare with the defaults",
        ));
    }
    if let [old, new] = &names[..]
        && old != "-"
        && !old.exists()
    {
        return Err(Failure::BadInput(format!(
            "{} does not exist; give one file, as in `tune db diff {}`, to compare it with the defaults",
            old.display(),
            new.display()
        )));
    }
    let defaults = files::defaults().take(2 - named).map(|file| Ok(file.narrowed(common)));
    let sides = defaults.chain(files::each(paths, common)).collect::<Result<Vec<_>>>()?;
    let (old, new) = (&sides[0], &sides[1]);
    let mut changes = changes(&old.contents, &new.contents);
    // A file is read before the defaults, and takes nothing away from them.
    let replaces_old = named == 2;
    changes.retain(|change| replaces_old || change.new_recipe.is_some());
    if common.json {
        changes.iter().try_for_each(output::json)?
    } else {
        print(&changes)?
    }
    let removed = if replaces_old { note_the_rest(old, new) } else { 0 };
    if changes.len() + removed + note_the_rest(new, old) == 0 {
        output::note(match replaces_old {
            true => "the files hold the same rows",
            false => "the file adds nothing to the defaults",
        });
    }
    Ok(())
}
