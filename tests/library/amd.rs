//! What can be known of the default plans and the kernels for AMD's GPUs without one.

use crate::execution::{assert_agrees_with_the_host, interpreter, output_for_noise, plan};
use crate::harness::{space, suite};
use fftune::Database;
use fftune::internal::devices::DeviceDescription;
use fftune::internal::recipes::PlanOptions;
use fftune::internal::search::{Candidate, choose};
use fftune_kernels::ir::{Computation, Kernel, Operator, Statement, Type};
use fftune_kernels::print::{Dialect, source};

fn gfx90a() -> DeviceDescription {
    DeviceDescription::named("gfx90a").unwrap()
}

fn kernel(device: &DeviceDescription, problem: &str, recipe: &str) -> Kernel {
    let plan = space(&problem.parse().unwrap(), device).complete(&recipe.parse().unwrap());
    plan.unwrap().schedule.launches[0].spec.generate().unwrap()
}

#[test]
fn the_suite_takes_few_passes_of_whole_wavefronts_that_share_a_compute_unit() {
    let (device, shipped) = (gfx90a(), Database::embedded());
    let half_a_unit = device.unit_shared_bytes / 2;
    let sharing = DeviceDescription { block_shared_bytes: half_a_unit, ..gfx90a() };
    let passes = |plan: &Candidate| plan.schedule.launches.len();
    let mut total = 0;
    for text in suite() {
        let problem = text.parse().unwrap();
        let (plan, _) = choose(&shipped, &problem, &device, &PlanOptions::default()).unwrap();
        let passes_on = |device| passes(&space(&problem, device).best().unwrap());
        assert!(passes(&plan) <= passes_on(&device), "{problem}: {}", plan.recipe);
        for launch in &plan.schedule.launches {
            let kernel = launch.spec.generate().unwrap();
            assert!(kernel.threads.is_multiple_of(device.wavefront), "{problem}: {}", plan.recipe);
            let is_justified =
                kernel.shared_bytes <= half_a_unit || passes(&plan) < passes_on(&sharing);
            assert!(is_justified, "{problem}: {}", plan.recipe);
        }
        total += passes(&plan);
    }
    assert!(total <= 90, "{total} passes");
}

#[test]
fn the_half_size_exchange_saves_a_pass() {
    for problem in ["f32:10000", "f32:16384", "f32:128x128", "f64:8192"] {
        let problem = format!("c2c:{problem}:batch=2000").parse().unwrap();
        let plan = space(&problem, &gfx90a()).best().unwrap();
        assert_eq!(plan.schedule.launches.len(), 1, "{problem}: {}", plan.recipe);
    }
}

/// These fill a half or a quarter of a compute unit exactly, or all of it.
#[test]
fn tiles_without_room_to_pad_are_rotated_and_stay_right() {
    let device = interpreter("gfx90a");
    for (problem, settings, bytes) in [
        ("c2c:f32:4096", "radices=16x16x16 threads=128 width=1 wide", 32 << 10),
        ("c2c:f64:1024:batch=3", "radices=16x8x8 threads=192 width=2 stage-out", 32 << 10),
        ("c2c:f32:16384", "radices=32x32x16 threads=512 width=1 half wide", 64 << 10),
    ] {
        let [plain, rotated] = ["", " pad"].map(|pad| format!("STOCKHAM({settings}{pad})"));
        let kernels = [&plain, &rotated].map(|recipe| kernel(&gfx90a(), problem, recipe));
        assert!(kernels[0] != kernels[1], "{problem} is not rotated");
        assert_eq!(kernels[1].shared_bytes, bytes, "{problem}");
        let plan = plan(&device, problem, &rotated);
        assert_agrees_with_the_host(plan.problem(), 1, &output_for_noise(&plan, 1));
    }
}

#[test]
fn tiles_are_found_in_32_bits_unless_there_are_too_many() {
    let divides_in_64_bits = |batch: u64| {
        let kernel = kernel(&gfx90a(), &format!("c2c:f32:30x7:batch={batch}"), "2D_RC");
        kernel.body.iter().any(|statement| {
            matches!(statement, Statement::Define(value, Computation::Binary(Operator::Divide, ..))
                if kernel.types[value.0 as usize] == Type::U64)
        })
    };
    assert_eq!([1 << 20, 1 << 30].map(divides_in_64_bits), [false, true]);
}

#[test]
fn every_thread_of_a_pipeline_releases_its_stores_before_one_counts_the_tile() {
    let trusted = DeviceDescription { pipelining_verified: true, ..gfx90a() };
    let kernel = kernel(&trusted, "c2c:f32:1024:batch=64", "L1D_CR[STOCKHAM(lag=64), _]");
    let text = source(&kernel, Dialect::Hip, 64);
    let (_, body) = text.split_once("__global__").unwrap();
    let (before, _) = body.split_once("fftune_release(").unwrap();
    let last_barrier = before.lines().rfind(|line| line.contains("__syncthreads")).unwrap();
    assert!(last_barrier.contains(r#"fence(__ATOMIC_RELEASE, "agent")"#), "{last_barrier}");
}
