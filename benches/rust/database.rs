//! Opening and searching a file of 100,000 winners and as many kernel timings:
//! `cargo bench --bench database`. The rows are made up, for an imaginary device.

use fftune::internal::devices::DeviceDescription;
use fftune::internal::methods::DatabaseInternals;
use fftune::internal::model::{KernelKey, Regime};
use fftune::internal::recipes::PlanOptions;
use fftune::internal::search::{Advice, NoAdvice, SearchSpace, choose};
use fftune::internal::stored::{Contents, Store};
use fftune::{Database, Problem, Recipe, Source};
use std::error::Error;
use std::fmt::Write;
use std::time::Instant;

const ROWS: u64 = 100_000;
const REPEATS: u64 = 201;
const LENGTHS: [u64; 4] = [256, 512, 1024, 2048];

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Rows are stored at even batches, so an odd one finds a nearby winner.
fn problem(row: u64, is_stored: bool) -> Outcome<Problem> {
    let batch = 100_000 + row / 4 * 2 + u64::from(!is_stored);
    Ok(Problem::c2c([LENGTHS[row as usize % 4]]).batch(batch).build()?)
}

fn rows(device: &DeviceDescription, recipes: &[Recipe]) -> Outcome<Contents> {
    let DeviceDescription { arch, model, .. } = device;
    let mut text = format!("fftune-tuning\t1\ndevice\t{arch}\t{model}\t1\t\t\t1\t2026-01-01\n");
    for row in 0..ROWS {
        let (problem, recipe) = (problem(row, true)?, &recipes[row as usize % 4]);
        writeln!(text, "winner\t{problem}\tmemory full unit\t1\t\t0\trapid\t{recipe}")?;
        writeln!(text, "kernel\tshape {row}\tmemory full unit\t1\t1\t0\t{recipe}")?;
    }
    Ok(Contents::from_text(&text)?)
}

/// Prints the median time of some work, over rows spread through the file.
fn report(name: &str, mut work: impl FnMut(u64) -> Outcome) -> Outcome {
    let mut times = Vec::new();
    for repeat in 0..REPEATS {
        let start = Instant::now();
        work(repeat * (ROWS / REPEATS))?;
        times.push(start.elapsed());
    }
    times.sort();
    println!("{name:<44}{:>8.3} ms", times[times.len() / 2].as_secs_f64() * 1e3);
    Ok(())
}

fn main() -> Outcome {
    let device =
        &DeviceDescription { model: "imaginary".into(), ..DeviceDescription::named("sm_90")? };
    let options = &PlanOptions::default();
    let best = |row| {
        let space =
            SearchSpace { problem: &problem(row, true)?, device, options, advice: &NoAdvice };
        Ok(space.best()?.recipe)
    };
    let recipes = (0..4).map(best).collect::<Outcome<Vec<_>>>()?;
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("large.db");
    Store::create(&path)?.merge(&[rows(device, &recipes)?])?;

    report("open, with the defaults", |_| {
        assert_eq!(Database::open(&path).warnings(), []);
        Ok(())
    })?;
    let database = Database::open(&path);
    for source in [Source::Measured, Source::Nearby] {
        report(&format!("find, check and lower a {source} recipe"), |row| {
            let problem = problem(row, source == Source::Measured)?;
            assert_eq!(choose(&database, &problem, device, options)?.1, source);
            Ok(())
        })?;
    }
    let regime = Regime::of(&problem(0, true)?, device);
    report("find a kernel timing", |row| {
        let key = KernelKey { shape: format!("shape {row}"), regime };
        assert!(database.advice(device).measured(&key).is_some());
        Ok(())
    })
}
