//! Work memory follows the data, never the strides, and allowing more of it costs no time.

use crate::execution::interpreter;
use crate::harness::{check, h100, space};
use crate::random_problems::bare_problem;
use crate::recipes::{cases, own_threads};
use fftune::internal::devices::DeviceDescription;
use fftune::internal::methods::DeviceInternals;
use fftune::internal::recipes::{Home, PlanOptions};
use fftune::internal::search::{Candidate, Effort, choose};
use fftune::{Database, Device, Kind, Layout, Placement, Problem};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

/// Parts of the work buffer are aligned, and a pipeline has counters.
const BOOKKEEPING_BYTES: u64 = 1024;

fn packed(problem: &Problem) -> Problem {
    let builder = Problem::builder(problem.kind(), problem.lengths()).batch(problem.batch());
    builder.precision(problem.precision()).placement(problem.placement()).build().unwrap()
}

fn assert_needs_little_more_than_packed(problem: &Problem, device: &DeviceDescription) {
    let packed = packed(problem);
    let [own, usual] = [problem, &packed].map(|problem| space(problem, device).best().unwrap());
    let array = packed.input_bytes(0).max(packed.output_bytes(0));
    let (needed, limit) = (own.schedule.work_bytes, usual.schedule.work_bytes + 2 * array);
    let (arch, recipe) = (&device.arch, &own.recipe);
    assert!(
        needed <= limit + BOOKKEEPING_BYTES,
        "{problem} on {arch}: {needed} > {limit}, {recipe}"
    );
}

/// A block of a far larger array, with up to a few million points.
fn block(random: &mut StdRng) -> Problem {
    let kind = *[Kind::C2c, Kind::R2c, Kind::C2r].choose(random).unwrap();
    let lengths: Vec<u64> = loop {
        let choices = [4, 6, 16, 45, 64, 244, 256, 1000, 1009, 8192, 60000, 1 << 17];
        let rank = random.random_range(1..=3);
        let lengths: Vec<u64> = (0..rank).map(|_| *choices.choose(random).unwrap()).collect();
        if lengths.iter().product::<u64>() <= 1 << 22 {
            break lengths;
        }
    };
    let placement = *[Placement::InPlace, Placement::OutOfPlace].choose(random).unwrap();
    let builder = Problem::builder(kind, &lengths).batch(random.random_range(1..=3));
    let builder = builder.placement(placement).overwrite_input(random.random());
    let tight = builder.build().unwrap();
    let (first, spread) = (*[1, 1, 1, 3].choose(random).unwrap(), random.random_range(2..=20));
    let steps = |side: &Layout| -> Vec<u64> {
        let tight = side.strides().iter().chain(side.distances());
        tight.zip(0..).map(|(step, axis)| step * first * u64::pow(spread, axis)).collect()
    };
    let (input, output, rank) = (steps(tight.input()), steps(tight.output()), lengths.len());
    let builder = builder.input_strides(&input[..rank]).input_distance(input[rank]);
    builder.output_strides(&output[..rank]).output_distance(output[rank]).build().unwrap()
}

#[test]
fn a_strided_problem_needs_at_most_two_arrays_more_than_a_packed_one() {
    let devices = [h100(), DeviceDescription::named("cpu").unwrap()];
    let reported = [
        "r2c:f64:16x8192:in:istride=1x16384:ostride=1x8192",
        "c2c:f32:4x244:in:istride=1x35349530",
    ];
    for (problem, device) in reported.iter().zip(&devices) {
        assert_needs_little_more_than_packed(&problem.parse().unwrap(), device);
    }
    let one = |seed: u64| {
        let problem = block(&mut StdRng::seed_from_u64(seed));
        assert_needs_little_more_than_packed(&problem, &devices[seed as usize % 2]);
    };
    own_threads().install(|| (0..cases(150)).into_par_iter().for_each(one));
}

#[test]
fn no_recipe_takes_the_gaps_into_the_work_buffer() {
    let problem: Problem = "c2c:f32:240:batch=2:in:istride=300:idist=200000".parse().unwrap();
    let uses_work = |candidate: &&Candidate| candidate.schedule.work_bytes > 0;
    for device in [interpreter("tiny"), Device::cpu().unwrap()] {
        let candidates = space(&problem, device.description()).trees(Effort::Normal);
        assert!(candidates.iter().filter(uses_work).count() > 10);
        for candidate in candidates.iter().filter(uses_work) {
            assert!(candidate.schedule.work_bytes < 1 << 16, "{}", candidate.recipe);
        }
        candidates.iter().filter(uses_work).take(10).for_each(|it| check(&device, &problem, it));
    }
}

#[test]
fn a_half_side_never_holds_an_intermediate_result() {
    let mut seen = 0;
    for seed in 0..cases(600) {
        let (problem, mut random) = bare_problem(seed);
        let device = DeviceDescription::named("tiny").unwrap();
        let is_half = |side: &Layout| side.storage() != fftune::Storage::Full;
        if is_half(problem.input()) && is_half(problem.output()) {
            let candidate =
                space(&problem, &device).random(&mut |count| random.random_range(0..count));
            let launches = candidate.unwrap().schedule.launches;
            for route in launches.iter().flat_map(|launch| &launch.routes).skip(1) {
                assert_eq!(route.load.home, Home::Work, "{problem}");
                seen += 1;
            }
        }
    }
    assert!(seen > 0);
}

/// Pipelines with and without a ring, plain passes, Bluestein, gaps, and one with a shipped winner.
const SEVERAL_PASSES: [&str; 9] = [
    "c2c:f32:98304:batch=340:out",
    "c2c:f32:40353607:batch=1:out",
    "c2c:f64:70001:batch=30:out",
    "c2r:f32:600x500:batch=100:out",
    "c2r:f64:90x80x70:batch=1:out",
    "c2r:f32:375x405x21:batch=9:out",
    "c2r:f32:600x500:batch=100:out:istride=1x400",
    "r2c:f32:1500000:batch=20:out",
    "c2c:f32:1048576:batch=32:out",
];

fn default_plan(problem: &str, max_work_bytes: Option<u64>) -> fftune::Result<Candidate> {
    let options = PlanOptions { max_work_bytes, ..PlanOptions::NONE };
    Ok(choose(&Database::embedded(), &problem.parse().unwrap(), &h100(), &options)?.0)
}

#[test]
fn an_input_that_may_be_overwritten_only_takes_the_place_of_work_arrays() {
    let mut saved = 0;
    for problem in SEVERAL_PASSES {
        let intact = default_plan(problem, None).unwrap().schedule;
        let own = default_plan(&format!("{problem}:overwrite-input"), None).unwrap().schedule;
        assert_eq!(own.launches.len(), intact.launches.len(), "{problem}");
        for (own, intact) in own.launches.iter().zip(&intact.launches) {
            assert_eq!(own.spec, intact.spec, "{problem}");
            for (own, intact) in own.routes.iter().zip(&intact.routes) {
                let homes = (intact.store.home, own.store.home);
                assert!(homes.0 == homes.1 || homes == (Home::Work, Home::Input), "{problem}");
            }
        }
        assert!(own.work_bytes <= intact.work_bytes, "{problem}");
        saved += usize::from(own.work_bytes < intact.work_bytes);
    }
    assert!(saved >= 2, "{saved}");
}

#[test]
fn a_limit_that_the_default_keeps_to_changes_nothing() {
    for problem in SEVERAL_PASSES {
        for problem in [problem, &format!("{problem}:overwrite-input")] {
            let usual = default_plan(problem, None).unwrap().schedule;
            assert_eq!(default_plan(problem, Some(usual.work_bytes)).unwrap().schedule, usual);
        }
    }
}

#[test]
fn under_a_limit_the_input_also_replaces_a_ring_or_keeps_its_gaps() {
    for problem in ["c2r:f32:600x500:batch=100:out", "c2r:f32:600x500:batch=100:out:istride=1x400"]
    {
        assert!(default_plan(problem, Some(1 << 16)).is_err());
        default_plan(&format!("{problem}:overwrite-input"), Some(1 << 16)).unwrap();
    }
}
