//! Tuning files. The times in these tests are made up, and so are the device models that they name.

mod calibrations;
mod carry_over;
mod corrections;
mod faults;
mod lookup;
mod shipped;
mod store;

use fftune::internal::devices::DeviceDescription;
use fftune::internal::recipes::PlanOptions;
use fftune::internal::search::{Candidate, Effort, choose};
use fftune::internal::stored::{Contents, Origin, Store, Tuned, Winner};
use fftune::{Database, Problem, Source};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

fn device(arch: &str, model: &str) -> DeviceDescription {
    DeviceDescription { model: model.into(), ..DeviceDescription::named(arch).unwrap() }
}

fn gpu() -> DeviceDescription {
    device("gfx90a", "imaginary")
}

fn problem(text: &str) -> Problem {
    text.parse().unwrap()
}

fn origin(store: &Store, device: &DeviceDescription) -> Origin {
    store.origin(device, "no driver", "no compiler").unwrap()
}

fn won(device: &DeviceDescription, text: &str, recipe: &str, time_us: f64) -> Tuned {
    let (problem, recipe) = (problem(text), recipe.parse().unwrap());
    let winner = Winner::new(&problem, device, &recipe, time_us, None, 0.01, Effort::Normal);
    Tuned { winner: Some(winner), ..Tuned::default() }
}

fn commit(path: &Path, device: &DeviceDescription, tuned: &Tuned) {
    let store = Store::create(path).unwrap();
    store.commit(&origin(&store, device), tuned).unwrap();
}

/// A file with a winner for each pair of a problem and a recipe.
fn file(
    folder: &TempDir,
    name: &str,
    device: &DeviceDescription,
    rows: &[(&str, &str)],
) -> PathBuf {
    let path = folder.path().join(name);
    rows.iter().for_each(|(text, recipe)| commit(&path, device, &won(device, text, recipe, 10.0)));
    path
}

fn add_text(path: &Path, rows: &str) {
    let contents = Contents::from_text(&format!("fftune-tuning\t1\n{rows}")).unwrap();
    Store::create(path).unwrap().merge(&[contents]).unwrap();
}

fn sql(path: &Path, statements: &str) {
    rusqlite::Connection::open(path).unwrap().execute_batch(statements).unwrap();
}

fn only(files: &[&Path]) -> Database {
    Database::builder().files(files).defaults(false).open()
}

fn chosen(database: &Database, device: &DeviceDescription, text: &str) -> (Candidate, Source) {
    choose(database, &problem(text), device, &PlanOptions::default()).unwrap()
}

/// The tests tell recipes apart by their split.
fn split(database: &Database, device: &DeviceDescription, text: &str) -> (Source, u64) {
    let (candidate, source) = chosen(database, device, text);
    (source, candidate.recipe.0.choices.split.unwrap_or(0))
}

fn names_in(folder: &TempDir) -> Vec<std::ffi::OsString> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    names
}
