//! The interpreter catches a generated kernel that has lost any one of its synchronisations.

use crate::execution::interpreter;
use crate::harness::space;
use fftune::internal::devices::LoadedKernel;
use fftune::internal::methods::DeviceInternals;
use fftune::internal::recipes::Launch;
use fftune::{Device, Problem, Stream};
use fftune_kernels::ir::{Access, Exchange, Kernel, Parameter, Statement};

const ARRAY_BYTES: usize = 1 << 18;
/// The interpreter interleaves blocks differently at each launch.
const LAUNCHES: usize = 10;

fn only_launch(device: &Device, problem: &str, recipe: &str) -> Launch {
    let problem: Problem = problem.parse().unwrap();
    let candidate =
        space(&problem, device.description()).complete(&recipe.parse().unwrap()).unwrap();
    assert_eq!(candidate.schedule.launches.len(), 1);
    candidate.schedule.launches[0].clone()
}

/// Runs single-precision kernels on zeros: races do not depend on the data.
fn runs_cleanly(device: &Device, launch: &Launch, kernel: &Kernel) -> bool {
    let loaded = LoadedKernel::of_kernel(device, kernel).unwrap();
    (0..LAUNCHES).all(|_| {
        let homes = [(); 3].map(|()| device.zeros::<u8>(ARRAY_BYTES).unwrap());
        let mut owned = Vec::new();
        let mut keep = |bytes: &[u8]| {
            owned.push(device.upload(bytes).unwrap());
            owned[owned.len() - 1].pointer()
        };
        let word = |parameter: &Parameter| match parameter {
            Parameter::Data { pass, side, .. } => {
                let route = launch.routes[*pass];
                let location = if *side == fftune_kernels::pass::Side::Load {
                    route.load
                } else {
                    route.store
                };
                homes[location.home as usize].pointer() + location.byte_offset
            }
            Parameter::Table(table) => keep(&table.bytes(kernel.precision)),
            Parameter::Counters => keep(&vec![0; ARRAY_BYTES]),
            Parameter::OuterCount => launch.outer_count,
            Parameter::Scale | Parameter::Sign | Parameter::Number { .. } => {
                1.0_f32.to_bits().into()
            }
            Parameter::FirstBlock | Parameter::Operand(_) | Parameter::Callback { .. } => 0,
        };
        let words: Vec<_> = kernel.parameters.iter().map(word).collect();
        // SAFETY: the interpreter checks every access.
        unsafe {
            loaded.launch(
                launch.spec.blocks(launch.outer_count),
                &words,
                &Stream::default_of(device),
            )
        }
        .is_ok()
    })
}

/// Offers each statement to `change` in order, until it has changed the `skip + 1`th that it can.
fn mutate(
    body: &mut Vec<Statement>,
    change: &dyn Fn(&Statement) -> Option<Vec<Statement>>,
    skip: &mut usize,
) -> bool {
    (0..body.len()).any(|at| match (change(&body[at]), &mut body[at]) {
        (Some(replacement), _) if *skip == 0 => body.splice(at..=at, replacement).count() > 0,
        (Some(_), _) => {
            *skip -= 1;
            false
        }
        (None, Statement::If { body, .. } | Statement::Repeat { body, .. }) => {
            mutate(body, change, skip)
        }
        (None, _) => false,
    })
}

/// Asserts that each single mutation is caught, and returns how many there were.
fn caught(
    problem: &str,
    recipe: &str,
    change: &dyn Fn(&Statement) -> Option<Vec<Statement>>,
) -> usize {
    let device = interpreter("sm_90");
    let launch = only_launch(&device, problem, recipe);
    let kernel = launch.spec.generate().unwrap();
    assert!(runs_cleanly(&device, &launch, &kernel), "{recipe}");
    let mutants = (0..).map_while(|mut skip| {
        let mut mutant = kernel.clone();
        mutate(&mut mutant.body, change, &mut skip).then_some(mutant)
    });
    let check = |(at, mutant): &(usize, Kernel)| {
        assert!(!runs_cleanly(&device, &launch, mutant), "mutant {at} of {recipe} survived")
    };
    mutants.enumerate().inspect(check).count()
}

fn without(unwanted: fn(&Statement) -> bool) -> impl Fn(&Statement) -> Option<Vec<Statement>> {
    move |statement| unwanted(statement).then(Vec::new)
}

const PIPELINE: &str = "L1D_CR(split=16)[STOCKHAM(lag=2 radices=4x4 threads=16 width=4), STOCKHAM(radices=4x4 threads=16 width=4)]";

#[test]
fn a_missing_barrier_is_caught() {
    let barrier = without(|statement| *statement == Statement::Barrier);
    assert_eq!(
        caught("c2c:f32:512:batch=2", "STOCKHAM(radices=8x8x8 threads=64 width=1)", &barrier),
        2
    );
    assert_eq!(
        caught("c2c:f32:64:batch=2", "STOCKHAM(radices=8x8 threads=16 width=2 half)", &barrier),
        3
    );
    assert_eq!(caught("c2c:f32:256:batch=12", PIPELINE, &barrier), 5);
}

#[test]
fn a_pipeline_without_its_wait_or_its_fence_is_caught() {
    let wait = without(|statement| matches!(statement, Statement::Wait { .. }));
    let fence = without(|statement| *statement == Statement::Fence);
    // In place it goes through a ring, whose slots are waited for too.
    for (problem, each) in [("c2c:f32:256:batch=12", 1), ("c2c:f32:256:batch=12:in", 2)] {
        assert_eq!(caught(problem, PIPELINE, &wait), each);
        assert_eq!(caught(problem, PIPELINE, &fence), each);
    }
}

#[test]
fn a_pipeline_that_reads_through_the_first_cache_is_caught() {
    let plain = |statement: &Statement| match statement.clone() {
        Statement::Load { values, address, access: Access::Coherent, guard } => {
            Some(vec![Statement::Load { values, address, access: Access::Plain, guard }])
        }
        _ => None,
    };
    assert_eq!(caught("c2c:f32:256:batch=12", PIPELINE, &plain), 4);
}

#[test]
fn an_access_that_could_come_before_the_earlier_kernel_has_ended_is_caught() {
    let device = interpreter("sm_90");
    let launch =
        only_launch(&device, "c2c:f32:64:batch=2", "STOCKHAM(radices=8x8 threads=16 width=2)");
    let kernel = launch.spec.generate().unwrap();
    assert!(kernel.starts_early() && runs_cleanly(&device, &launch, &kernel));

    let mut late = kernel.clone();
    late.body.sort_by_key(|statement| *statement == Statement::AwaitEarlierKernel);
    assert!(!runs_cleanly(&device, &launch, &late));

    let read_only = |statement: &Statement| match statement.clone() {
        Statement::Load { values, address, access: Access::Plain, guard } => {
            Some(vec![Statement::Load { values, address, access: Access::ReadOnly, guard }])
        }
        _ => None,
    };
    let mut movable = kernel;
    assert!(mutate(&mut movable.body, &read_only, &mut 0));
    assert!(!runs_cleanly(&device, &launch, &movable));
}

const SCATTER: (&str, &str) =
    ("c2c:f32:64:batch=2:in", "STOCKHAM(radices=4x16 threads=8 width=1 cluster=2)");
const GATHER: (&str, &str) =
    ("c2r:f32:8x16:batch=2:in", "2D_SINGLE(radices=4/4x4 threads=8 width=1 cluster=2)");

#[test]
fn a_cluster_without_any_one_step_of_its_exchange_is_caught() {
    let step = without(|statement| match statement {
        Statement::Cluster(step) => !matches!(step, Exchange::Fetch { .. }),
        _ => false,
    });
    // Open, arrive, wait, four sends, and receive.
    assert_eq!(caught(SCATTER.0, SCATTER.1, &step), 8);
    // Two barriers of two halves each.
    assert_eq!(caught(GATHER.0, GATHER.1, &step), 4);
}

#[test]
fn a_cluster_that_miscounts_misdirects_or_does_not_publish_is_caught() {
    let spoiled = |statement: &Statement| {
        let Statement::Cluster(step) = *statement else { return None };
        let step = match step {
            Exchange::Open { bytes } => Exchange::Open { bytes: bytes - 8 },
            Exchange::Send { values, address, block } => {
                Exchange::Send { values, address, block: 1 - block }
            }
            Exchange::Arrive { releases: true } => Exchange::Arrive { releases: false },
            _ => return None,
        };
        Some(vec![Statement::Cluster(step)])
    };
    assert_eq!(caught(SCATTER.0, SCATTER.1, &spoiled), 5);
    assert_eq!(caught(GATHER.0, GATHER.1, &spoiled), 2);
}
