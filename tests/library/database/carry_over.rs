//! What the timings of some problems do for others.

use super::*;
use crate::harness::{h100, space};
use fftune::internal::methods::DatabaseInternals;
use fftune::internal::model::MeasuredKernel;
use fftune::internal::search::SearchSpace;
use fftune::internal::stored::KernelTiming;

/// Stores the model's own plan for a problem, as if it had taken `slowdown` times the estimate.
pub(super) fn add_timing(path: &std::path::Path, text: &str, slowdown: f64) {
    let (problem, device) = (problem(text), gpu());
    let database = Database::empty();
    let advice = &database.advice(&device);
    let space = SearchSpace { advice, ..space(&problem, &device) };
    let timed = space.complete(&"STOCKHAM".parse().unwrap()).unwrap();
    let (key, bytes) = space.kernel_key(&timed.schedule.launches[0]);
    let kernel = MeasuredKernel {
        leaves: vec![timed.recipe.0],
        time_us: slowdown * timed.estimated_us,
        bytes,
    };
    let kernels = vec![KernelTiming::new(&key, &kernel, 0.0)];
    commit(path, &device, &Tuned { kernels, ..Tuned::default() });
}

#[test]
fn timings_of_other_lengths_correct_the_model() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("a.db");
    for length in [64, 128, 200, 256, 512, 1000] {
        add_timing(&path, &format!("c2c:f32:{length}:batch=200000"), 2.0);
    }
    let estimate = |database| chosen(&database, &gpu(), "c2c:f32:360:batch=200000").0.estimated_us;
    let correction = estimate(only(&[&path])) / estimate(fftune::Database::empty());
    assert!((1.9..2.3).contains(&correction), "{correction}");
}

#[test]
fn the_fastest_length_follows_the_timings() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("a.db");
    let fastest = |database, at_least| {
        fftune::internal::search::fastest_length(
            &database,
            &gpu(),
            (fftune::Kind::C2c, fftune::Precision::F32),
            at_least,
        )
    };
    let by_model = fastest(fftune::Database::empty(), 997).unwrap();
    assert!([1000, 1008, 1024].contains(&by_model), "{by_model}");
    add_timing(&path, &format!("c2c:f32:{by_model}:batch=200000"), 2.0);
    assert_ne!(fastest(only(&[&path]), 997), Ok(by_model));
    assert!(fastest(fftune::Database::empty(), 0).is_err());
    assert!(fastest(fftune::Database::empty(), u64::MAX).is_err());
}

#[test]
fn a_timing_does_not_shrink_with_the_data_below_its_latency() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("a.db");
    add_timing(&path, "c2c:f32:512:batch=400", 1.0);
    let estimate = |database| chosen(&database, &gpu(), "c2c:f32:512").0.estimated_us;
    let ratio = estimate(only(&[&path])) / estimate(Database::empty());
    assert!((0.999..1.15).contains(&ratio), "{ratio}");
}

fn key_of(text: &str, recipe: &str, launch: usize) -> fftune::internal::model::KernelKey {
    let (problem, device) = (problem(text), h100());
    let space = space(&problem, &device);
    let candidate = space.complete(&recipe.parse().unwrap()).unwrap();
    space.kernel_key(&candidate.schedule.launches[launch]).0
}

#[test]
fn launches_that_differ_in_speed_differ_in_key() {
    let bluestein = |last: &str| {
        let recipe = format!(
            "BLUESTEIN(padded=1728)[MULTIPLY(fuse=next), CONV_SINGLE, MULTIPLY(fuse={last})]"
        );
        key_of("c2c:f32:839:batch=40000", &recipe, 0)
    };
    assert_ne!(bluestein("previous"), bluestein("off"));

    let pipeline = "L1D_CR(split=256)[STOCKHAM(lag=7000), STOCKHAM]";
    let lone = key_of("c2c:f32:65536:batch=512", pipeline, 0);
    assert_eq!(lone, key_of("c2c:f32:65536:batch=3000", pipeline, 0));
    assert_ne!(lone, key_of("c2c:f32:65536:batch=512:in", pipeline, 0));

    let planes = "3D_RC[2D_RC[STOCKHAM(lag=0), STOCKHAM(lag=7000)], STOCKHAM]";
    let [narrow, wide] = ["c2c:f32:32x256x256:batch=16", "c2c:f32:60x256x256:batch=16"]
        .map(|text| key_of(text, planes, 1));
    assert_ne!(narrow, wide);
}

#[test]
fn columns_have_one_key_whether_of_a_plane_or_of_a_batch() {
    let of_plane = key_of("c2c:f32:512x200:batch=300", "2D_RC[STOCKHAM(lag=0), STOCKHAM]", 1);
    let interleaved = "c2c:f32:200:batch=150000:istride=150000:idist=1:ostride=150000:odist=1";
    assert_eq!(key_of(interleaved, "STOCKHAM", 0), of_plane);
    assert!(!key_of("c2c:f32:200:batch=150000:istride=2", "STOCKHAM", 0).regime.unit_stride);
}

#[test]
fn an_unvouched_pipeline_serves_only_what_it_was_verified_for() {
    const TUNED: &str = "c2c:f32:65536:batch=512";
    let folder = TempDir::new().unwrap();
    let path = file(&folder, "a.db", &gpu(), &[(TUNED, "L1D_CC[STOCKHAM(lag=1024), _]")]);
    let is_pipelined = |device: &DeviceDescription, text| {
        let (candidate, _) = chosen(&only(&[&path]), device, text);
        candidate.schedule.launches.iter().any(|launch| launch.spec.pipeline.is_some())
    };
    assert!(!gpu().pipelining_verified && is_pipelined(&gpu(), TUNED));
    assert!(!is_pipelined(&gpu(), "c2c:f32:65536:batch=500"));
    assert!(!is_pipelined(&device("gfx90a", "another"), TUNED));
    sql(&path, "UPDATE winners SET generator = generator + 1");
    assert!(!is_pipelined(&gpu(), TUNED));
}
