//! The defaults that are built in.

use super::*;
use crate::harness::{h100, space, suite};
use fftune::internal::methods::DatabaseInternals;
use fftune::internal::search::Advice;

#[test]
fn every_shipped_recipe_still_lowers() {
    let database = Database::embedded();
    let (_, contents) = database.contents().remove(0);
    assert!(contents.count() > 0);
    let winners =
        contents.winners.iter().map(|(origin, row)| (&origin.arch, &row.problem, &row.recipe));
    let imported = contents.imported.iter().map(|row| (&row.arch, &row.problem, &row.recipe));
    for (arch, text, recipe) in winners.chain(imported) {
        let (problem, device) = (&problem(text), &DeviceDescription::named(arch).unwrap());
        if let Err(error) = space(problem, device).complete(&recipe.parse().unwrap()) {
            panic!("{arch} {text}: {recipe}: {error}");
        }
    }
    assert_eq!(Contents::from_text(&contents.to_text()).unwrap().count(), contents.count());
    assert_eq!(database.warnings(), []);
}

/// The build packs their text unchecked, and lookups need each problem in its usual spelling.
#[test]
fn the_shipped_files_are_embedded_as_the_parser_reads_them() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/db")).unwrap();
    let parsed: Vec<_> = (files.map(|entry| entry.unwrap().path()))
        .filter(|path| path.extension().is_some_and(|extension| extension == "tuning"))
        .map(|path| {
            let parsed = Contents::from_text(&std::fs::read_to_string(&path).unwrap());
            parsed.unwrap_or_else(|error| panic!("{}: {error}", path.display()))
        })
        .collect();
    let embedded = Database::embedded().contents().remove(0).1.to_text();
    for (parsed, embedded) in
        Contents::merged(&parsed).unwrap().to_text().lines().zip(embedded.lines())
    {
        assert_eq!(parsed, embedded);
    }
}

#[test]
fn the_shipped_files_stay_within_two_mebibytes() {
    let entries = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/db")).unwrap();
    let bytes: u64 = entries.map(|entry| entry.unwrap().metadata().unwrap().len()).sum();
    assert!(bytes <= 2 << 20, "{bytes}");
}

#[test]
fn the_suite_is_measured_on_two_models_and_lent_to_others() {
    let database = Database::embedded();
    let h200 = device("sm_90", "NVIDIA H200");
    let other = device("sm_90", "imaginary");
    for text in suite() {
        let sources = [&h100(), &h200, &other].map(|device| chosen(&database, device, &text).1);
        assert_eq!(sources, [Source::Measured, Source::Measured, Source::Nearby], "{text}");
    }
}

#[test]
fn the_sweep_serves_common_rows_and_columns() {
    let columns = "c2c:f64:360:batch=40000:istride=40000:idist=1:ostride=40000:odist=1";
    for text in
        ["c2c:f32:384:batch=50000", "r2c:f64:320:batch=90000", "c2r:f32:640:batch=80000", columns]
    {
        assert_eq!(chosen(&Database::embedded(), &h100(), text).1, Source::Composed, "{text}");
    }
}

#[test]
fn the_correction_serves_its_architecture_and_other_gpus_get_a_general_one() {
    let database = Database::embedded();
    let weights =
        |arch| database.advice(&device(arch, "imaginary")).correction().map(ToString::to_string);
    let own = database.advice(&h100()).correction().map(ToString::to_string);
    let [sibling, nvidia, amd] = ["sm_90", "sm_80", "gfx90a"].map(weights);
    assert!(own == sibling && own != nvidia && nvidia != amd);
    assert!(nvidia == weights("sm_120") && amd == weights("gfx1151"));
    assert!(nvidia.is_some() && amd.is_some() && weights("cpu").is_none());
}

/// A correction has seen only some kinds of problem, and must not run wild on the rest.
#[test]
fn corrected_plans_stay_near_the_models_own() {
    let (database, device) = (Database::embedded(), h100());
    let lengths =
        "3 23 32 127 486 839 6859 130321 5x7 18x504 3125x3125 8192x4x4 14x14x14 343x343x343";
    for lengths in lengths.split(' ') {
        for (kind, batch) in [("c2c:f32", 1), ("r2c:f64", 3), ("c2r:f32", 70), ("c2c:f64", 9000)] {
            let problem = problem(&format!("{kind}:{lengths}:batch={batch}"));
            if problem.points() * batch > 1 << 32 {
                continue;
            }
            let (plan, source) =
                choose(&database, &problem, &device, &PlanOptions::default()).unwrap();
            let plain = space(&problem, &device);
            let again = plain.complete(&plan.recipe).unwrap();
            assert_eq!(again.schedule.launches, plan.schedule.launches);
            let dissent = again.estimated_us / plain.best().unwrap().estimated_us;
            assert!(
                source != Source::Model || dissent < 1.5,
                "{problem}: {} {dissent}",
                plan.recipe
            );
        }
    }
}
