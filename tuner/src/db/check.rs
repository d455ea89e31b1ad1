//! `tune db check`.

use super::files::{self, File, counted};
use crate::arguments::Common;
use crate::choosing::with_pipelines;
use crate::failure::{Failure, Result};
use crate::output;
use fftune::internal::devices::DeviceDescription;
use fftune::internal::search::{Candidate, NoAdvice, SearchSpace};
use fftune::internal::stored::{Checked, Contents, Store};
use fftune::{Problem, Recipe};
use fftune_kernels::GENERATOR_VERSION;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Syntax,
    /// Also lowers each recipe, if its architecture has a description.
    Lowering,
}

/// The rows that cannot be used, and a sentence about each.
#[derive(Default)]
pub struct Illegal {
    pub rows: Contents,
    pub findings: Vec<String>,
}

/// Fills in and lowers a recipe with no advice.
pub fn complete(
    problem: &Problem,
    device: &DeviceDescription,
    recipe: &Recipe,
) -> fftune::Result<Candidate> {
    SearchSpace::new(problem, device, &NoAdvice).complete(recipe)
}

type Verdict = std::result::Result<(), String>;

/// Only a winner may have a pipeline that its device is not vouched for.
fn lowers(arch: &str, problem: &str, recipe: &str, depth: Depth, is_winner: bool) -> Verdict {
    let device = DeviceDescription::named(arch).ok().filter(|_| depth == Depth::Lowering);
    let device = device.map(|device| if is_winner { with_pipelines(&device) } else { device });
    let lower = |device| complete(&problem.parse()?, &device, &recipe.parse()?).map(drop);
    device.map_or(Ok(()), lower).map_err(|error: fftune::Error| error.to_string())
}

fn sound<T: Checked + Clone>(row: &T) -> std::result::Result<T, String> {
    row.clone().checked()
}

fn findable(is_so: bool) -> Verdict {
    if is_so {
        Ok(())
    } else {
        Err("its problem, transform and batch are not as fftune writes them".into())
    }
}

fn sift<T: Clone + Send + Sync>(
    rows: &[T],
    findings: &mut Vec<String>,
    name: impl Fn(&T) -> String,
    check: impl Fn(&T) -> Verdict + Sync,
) -> Vec<T> {
    let failed: Vec<_> = rows.par_iter().filter_map(|row| Some((row, check(row).err()?))).collect();
    findings.extend(failed.iter().map(|(row, reason)| format!("{}: {reason}", name(row))));
    failed.into_iter().map(|(row, _)| row.clone()).collect()
}

pub fn illegal_rows(contents: &Contents, depth: Depth) -> Illegal {
    let unreadable = contents.unreadable.clone();
    let mut findings = unreadable.iter().map(|row| row.fault.clone()).collect();
    let winners = sift(
        &contents.winners,
        &mut findings,
        |(origin, winner)| format!("the winner for {} on {}", winner.problem, origin.model),
        |(origin, row)| {
            let usual = sound(origin).and(sound(row))?;
            findable(
                (&usual.problem, &usual.transform, usual.batch)
                    == (&row.problem, &row.transform, row.batch),
            )?;
            lowers(&origin.arch, &row.problem, &row.recipe, depth, true)
        },
    );
    let imported = sift(
        &contents.imported,
        &mut findings,
        |row| format!("the imported recipe for {} on {}", row.problem, row.arch),
        |row| {
            findable(sound(row)?.transform == row.transform)?;
            lowers(&row.arch, &row.problem, &row.recipe, depth, false)
        },
    );
    let kernels = sift(
        &contents.kernels,
        &mut findings,
        |(origin, timing)| format!("the timing of {} on {}", timing.shape, origin.model),
        |(origin, timing)| sound(origin).and(sound(timing)).map(drop),
    );
    let measurements = sift(
        &contents.measurements,
        &mut findings,
        |(origin, row)| format!("a measurement of {} on {}", row.problem, origin.model),
        |(origin, row)| sound(origin).and(sound(row)).map(drop),
    );
    let corrections = sift(
        &contents.corrections,
        &mut findings,
        |(origin, _)| format!("the correction for {}", origin.model),
        |(origin, row)| sound(origin).and(sound(row)).map(drop),
    );
    let calibrations = sift(
        &contents.calibrations,
        &mut findings,
        |(origin, _)| format!("the calibration of {}", origin.model),
        |(origin, row)| sound(origin).and(sound(row)).map(drop),
    );
    let peers = sift(
        &contents.peers,
        &mut findings,
        |(origin, row)| format!("the time of {} for {} on {}", row.peer, row.problem, origin.model),
        |(origin, row)| sound(origin).and(sound(row)).map(drop),
    );
    let rules = sift(
        &contents.rules,
        &mut findings,
        |rule| format!("rule {} for {}", rule.position, rule.arch),
        |rule| {
            let rule = sound(rule)?;
            if depth != Depth::Lowering {
                return Ok(());
            }
            let recipe = rule.recipe.parse::<fftune::Recipe>();
            recipe.and_then(|recipe| recipe.0.check_radices()).map_err(|error| error.to_string())
        },
    );
    Illegal {
        rows: Contents {
            winners,
            kernels,
            measurements,
            corrections,
            calibrations,
            peers,
            imported,
            rules,
            unreadable,
        },
        findings,
    }
}

/// What is worth knowing, but leaves the rows usable.
fn warnings(contents: &Contents) -> Vec<String> {
    let winners = contents.winners.iter().map(|(origin, _)| origin);
    let mut older = BTreeMap::<_, usize>::new();
    for origin in winners.clone().chain(contents.kernels.iter().map(|(origin, _)| origin)) {
        if origin.generator != i64::from(GENERATOR_VERSION) {
            *older.entry((&origin.model, origin.generator)).or_default() += 1;
        }
    }
    let stale = older.into_iter().map(|((model, generator), count)| {
        let age = if generator < GENERATOR_VERSION.into() { "an older" } else { "a newer" };
        format!(
            "{} on {model} from {age} kernel generator ({generator}; this is {GENERATOR_VERSION}): \
             still in use, but `tune --retune` may find better",
            counted(count, "timing")
        )
    });
    let fits = contents.corrections.iter().map(|(origin, _)| (&origin.model, origin.generator));
    let fits = fits.filter(|(_, generator)| *generator != i64::from(GENERATOR_VERSION));
    let stale_fits = fits.map(|(model, generator)| {
        format!(
            "the correction for {model} is from kernel generator {generator}, and this is \
             {GENERATOR_VERSION}: `tune calibrate` may do better"
        )
    });
    let arches =
        winners.map(|origin| &origin.arch).chain(contents.imported.iter().map(|row| &row.arch));
    let unknown = arches
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter(|arch| DeviceDescription::named(arch).is_err());
    let unchecked = unknown
        .map(|arch| format!("the recipes for {arch} were not lowered: it has no description"));
    stale.chain(stale_fits).chain(unchecked).collect()
}

fn errors(file: &File) -> Result<Vec<String>> {
    let mut errors = illegal_rows(&file.contents, Depth::Lowering).findings;
    if file.is_sqlite {
        let damaged = Store::open(&file.name)?.damaged_code()?;
        errors.extend(
            damaged.iter().map(|key| format!("the compiled code {key:.12} fails its checksum")),
        );
    }
    Ok(errors)
}

pub fn run(paths: &[PathBuf], common: &Common) -> Result {
    let mut faults = 0;
    for file in files::each_as_it_is(paths, common) {
        let (errors, file) = match file.and_then(|file| Ok((errors(&file)?, file))) {
            Ok(checked) => checked,
            Err(failure) => {
                faults += 1;
                match common.json {
                    true => output::json(
                        &serde_json::json!({"ok": false, "errors": [failure.to_string()]}),
                    )?,
                    false => output::note(format_args!("error: {failure}")),
                }
                continue;
            }
        };
        faults += errors.len();
        let (name, warnings) = (file.name.to_string_lossy(), warnings(&file.contents));
        if common.json {
            let (ok, rows) = (errors.is_empty(), files::counts(&file.contents));
            output::json(&serde_json::json!({
                "file": name, "ok": ok, "errors": errors, "warnings": warnings, "rows": rows
            }))?;
            continue;
        }
        for (level, findings) in [("error", &errors), ("warning", &warnings)] {
            for finding in findings {
                output::line(output::printable(&format!("{name}: {level}: {finding}")))?;
            }
        }
        let verdict = if errors.is_empty() { "ok".into() } else { counted(errors.len(), "error") };
        output::line(format_args!("{name}: {verdict}; {}", files::summary(&file.contents)))?;
    }
    match faults {
        0 => Ok(()),
        _ => Err(Failure::failed(format!("the check found {}", counted(faults, "error")))),
    }
}
