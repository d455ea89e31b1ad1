//! Any legal recipe computes its problem: seeded random ones, on each back end that needs no GPU.

use crate::execution::interpreter;
use crate::harness::{check, fault_of, space};
use crate::random_problems::any_problem;
use fftune::internal::devices::DeviceDescription;
use fftune::internal::methods::DeviceInternals;
use fftune::internal::recipes::{Node, Scheme};
use fftune::internal::search::Candidate;
use fftune::{Database, Device, Planner, Source};
use rand::Rng;
use rayon::prelude::*;
use std::collections::BTreeSet;

const KERNELS: &str = "STOCKHAM SBCC SBRC SBCR SBRC_XY_Z SBRC_Z_XY 2D_SINGLE 3D_SINGLE CONV_SINGLE TRANSPOSE \
    TRANSPOSE_XY_Z TRANSPOSE_Z_XY R2C_STEP C2R_STEP MULTIPLY COPY_REAL_TO_COMPLEX COPY_COMPLEX_TO_REAL \
    COPY_HERMITIAN_TO_COMPLEX COPY_COMPLEX_TO_HERMITIAN BUFFER_COPY MAP SUM";
const FUSIONS: &str = "TR RT RT_Z_XY RT_XY_Z R2C_TRANSPOSE TRANSPOSE_C2R STOCKHAM_R2C_TRANSPOSE STOCKHAM_R2C \
    C2R_STOCKHAM WIDEN NARROW MULTIPLY MAP";
const GPU_FEATURES: &str = "pipeline ring long-pipeline rader mirrored-lines exchange-in-parts \
    cluster r2c-cluster convolution-cluster";
const DRAWS: u64 = 1000;
const MOST_FURTHER_DRAWS: u64 = 10_000;
/// Lags follow the cache. A real one's would add thousands of idle blocks to these small problems.
const MOST_CACHE_BYTES: u64 = 1 << 17;

/// `FFTUNE_TEST_CASES` lengthens a run, for hunting rare faults.
pub fn cases(usual: u64) -> u64 {
    std::env::var("FFTUNE_TEST_CASES").map_or(usual, |cases| cases.parse().unwrap())
}

/// A panic on the global pool is printed with the output of whichever test started that pool.
pub fn own_threads() -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().build().unwrap()
}

pub fn with_small_cache(device: &Device) -> DeviceDescription {
    let mut description = device.description().clone();
    if description.pipelining_verified {
        description.cache_bytes = description.cache_bytes.min(MOST_CACHE_BYTES);
    }
    description
}

fn schemes(node: &Node) -> Vec<String> {
    node.children
        .iter()
        .flat_map(schemes)
        .chain([format!("scheme {}", node.scheme.name())])
        .collect()
}

fn exercised(candidate: &Candidate) -> Vec<String> {
    let mut seen = schemes(&candidate.recipe.0);
    seen.extend(candidate.schedule.fusions.iter().map(|name| format!("fusion {name}")));
    for launch in &candidate.schedule.launches {
        seen.extend(launch.names.iter().map(|name| format!("kernel {name}")));
        let (pipeline, passes) = (launch.spec.pipeline.as_ref(), &launch.spec.passes);
        let spread = Some(&passes[0].pass).filter(|_| launch.spec.cluster_blocks() > 1);
        let features = [
            pipeline.is_some(),
            pipeline.is_some_and(|pipeline| pipeline.ring.is_some()),
            passes.len() > 2,
            passes
                .iter()
                .any(|tuned| tuned.settings.radices.concat().iter().any(|radix| *radix > 32)),
            passes.iter().any(|tuned| tuned.pass.mirrored_loops() > 0),
            passes.iter().any(|tuned| tuned.settings.exchange_in_parts),
            spread.is_some(),
            spread.is_some_and(|pass| pass.store.real_step_axis().is_some()),
            spread.is_some_and(|pass| pass.convolution.is_some()),
        ];
        seen.extend(
            GPU_FEATURES
                .split(' ')
                .zip(features)
                .filter(|(_, has)| *has)
                .map(|(name, _)| format!("feature {name}")),
        );
    }
    seen
}

/// Checks the random recipe of a seed if it is `wanted` for what it exercises, and returns that.
fn check_random_recipe(
    device: &Device,
    seed: u64,
    wanted: impl Fn(&[String]) -> bool,
) -> Vec<String> {
    let (problem, mut random) = any_problem(seed);
    let description = with_small_cache(device);
    let space = space(&problem, &description);
    let candidate = space.random(&mut |count| random.random_range(0..count)).unwrap();
    let exercised = exercised(&candidate);
    if !wanted(&exercised) {
        return Vec::new();
    }
    check(device, &problem, &candidate);
    let reread = space.complete(&candidate.recipe.to_string().parse().unwrap());
    assert_eq!(
        reread.map(|reread| reread.schedule).as_ref(),
        Ok(&candidate.schedule),
        "{problem} {}",
        candidate.recipe
    );
    exercised
}

/// Checks a random recipe for each seed, and returns all that they exercised.
fn check_random_recipes(
    open: impl Fn() -> Device + Sync,
    first_seed: u64,
    count: u64,
) -> BTreeSet<String> {
    let one = |device: &mut Device, seed| check_random_recipe(device, seed, |_| true);
    let seeds = first_seed..first_seed + cases(count);
    own_threads().install(|| seeds.into_par_iter().map_init(&open, one).flatten().collect())
}

/// Goes on drawing until every scheme, kernel, fusion and feature has been checked. A few come up
/// only once in a thousand draws, so recipes with nothing new are not run.
fn check_every_kind(open: impl Fn() -> Device + Sync, first_seed: u64, features: &str) {
    let names = |kind: &'static str, names: &str| {
        names.split_whitespace().map(|name| format!("{kind} {name}")).collect::<Vec<_>>()
    };
    let schemes = Scheme::ALL
        .iter()
        .filter(|scheme| **scheme != Scheme::Any)
        .map(|scheme| format!("scheme {}", scheme.name()));
    let wanted = schemes
        .chain(names("kernel", KERNELS))
        .chain(names("fusion", FUSIONS))
        .chain(names("feature", features));
    let (seen, device) = (check_random_recipes(&open, first_seed, DRAWS), open());
    let mut missing: Vec<_> = wanted.filter(|name| !seen.contains(name)).collect();
    let mut seeds = first_seed + cases(DRAWS)..first_seed + cases(DRAWS) + MOST_FURTHER_DRAWS;
    while !missing.is_empty() {
        let seed = seeds.next().unwrap_or_else(|| panic!("never exercised: {missing:?}"));
        let is_new = |names: &[String]| names.iter().any(|name| missing.contains(name));
        let seen = check_random_recipe(&device, seed, is_new);
        missing.retain(|name| !seen.contains(name));
    }
}

#[test]
fn random_recipes_are_right_in_the_interpreter() {
    check_every_kind(|| interpreter("tiny"), 0, GPU_FEATURES);
}

#[test]
fn random_recipes_are_right_on_the_host() {
    check_every_kind(|| Device::cpu().unwrap(), 1 << 20, "mirrored-lines");
}

#[test]
fn random_recipes_are_right_for_real_devices() {
    for (first_seed, arch) in [(2 << 20, "sm_90"), (3 << 20, "gfx90a")] {
        assert!(!check_random_recipes(|| interpreter(arch), first_seed, 100).is_empty());
    }
}

#[test]
fn default_recipes_are_right() {
    for device in [interpreter("tiny"), interpreter("sm_90"), Device::cpu().unwrap()] {
        let one = |seed: u64| {
            let (problem, _) = any_problem(seed + (4 << 20));
            let best = space(&problem, device.description()).best();
            check(
                &device,
                &problem,
                &best.unwrap_or_else(|error| panic!("{problem} on {}: {error}", device.arch())),
            );
        };
        own_threads().install(|| (0..cases(100)).into_par_iter().for_each(one));
    }
}

#[test]
fn the_shipped_measurements_and_rules_give_right_plans() {
    // Few random problems are large enough to meet a measurement.
    let workloads = [
        "r2c:f32:20:batch=137:in",
        "c2r:f32:16x16:batch=192",
        "c2c:f32:839:batch=64",
        // Its best tile has fewer threads than lines.
        "c2r:f64:2:batch=2:itype=R:overwrite-input",
    ];
    let drawn = (0..cases(150)).map(|seed| any_problem(seed + (5 << 20)).0);
    let problems: Vec<_> = drawn.chain(workloads.map(|text| text.parse().unwrap())).collect();
    for (arch, advised) in [("sm_90", Source::Measured), ("gfx90a", Source::Imported)] {
        let planner = Planner::new(&interpreter(arch)).database(Database::embedded());
        let one = |problem| {
            let plan = planner.plan(problem).unwrap_or_else(|error| panic!("{problem}: {error}"));
            assert_eq!(fault_of(&plan), None, "{plan:?}");
            plan.source()
        };
        let sources: Vec<_> = own_threads().install(|| problems.par_iter().map(one).collect());
        assert!(sources.contains(&Some(advised)), "nothing shipped for {arch} was used");
    }
}
