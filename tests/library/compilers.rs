//! Generated kernels in the real compilers, which need no GPU.

use crate::execution::{assert_agrees_with_the_host, interpreter, output_for_noise, plan};
use fftune::Error;
use fftune::internal::code::KernelSource;
use fftune::internal::devices::{DeviceDescription, Family};
use fftune::internal::methods::PlanInternals;
use fftune::internal::recipes::{Launch, PlanOptions};
use fftune::internal::search::{NoAdvice, SearchSpace};
use fftune_kernels::print::ENTRY_NAME;
use rayon::prelude::*;
use std::collections::BTreeSet;

/// Problems and recipes that between them have every kind of kernel.
pub fn every_kind() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("../fixtures/kinds.tsv").lines().filter_map(|line| line.split_once('\t'))
}

/// The same for the work around a transform.
pub fn expression_samples(device: &DeviceDescription) -> Vec<Launch> {
    let rows = include_str!("../fixtures/expressions.tsv").lines();
    let rows = rows.filter_map(|line| line.split_once('\t'));
    rows.flat_map(|(problem, recipe)| launches(device, problem, recipe, &PlanOptions::default()))
        .collect()
}

/// These are not among [`every_kind`], which any device can run.
const CLUSTERS: [(&str, &str); 2] =
    [("r2c:f32:32x32", "2D_SINGLE(cluster=4)"), ("conv:f64:256", "CONV_SINGLE(cluster=16)")];

/// The compilers that the checks install, NVRTC 13.0 and hiprtc 6.3, do not know these.
const OUT_OF_REACH: [&str; 2] = ["sm_70", "gfx950"];

fn launches(
    device: &DeviceDescription,
    problem: &str,
    recipe: &str,
    options: &PlanOptions,
) -> Vec<Launch> {
    let problem = problem.parse().unwrap();
    let space = SearchSpace { problem: &problem, device, options, advice: &NoAdvice };
    let candidate = space.complete(&recipe.parse().unwrap());
    candidate.unwrap_or_else(|error| panic!("{problem} as {recipe}: {error}")).schedule.launches
}

/// One launch of each kind, one with callbacks and streaming accesses, a pipeline, and clusters.
fn samples(device: &DeviceDescription) -> Vec<Launch> {
    let mut seen = BTreeSet::new();
    let mut samples: Vec<_> = every_kind()
        .flat_map(|(problem, recipe)| launches(device, problem, recipe, &PlanOptions::default()))
        .filter(|launch| seen.insert(launch.names.clone()))
        .collect();
    let source = "typedef unsigned long long Index;
        __device__ float2 fftune_load(const float2 *data, Index at, void *) { return data[at]; }
        __device__ void fftune_store(float2 *data, Index at, float2 z, void *) { data[at] = z; }";
    let (load_callback, store_callback) = (Some(source.into()), Some(source.into()));
    let callbacks = PlanOptions { load_callback, store_callback, ..Default::default() };
    samples.extend(launches(device, "c2c:f32:64", "STOCKHAM", &callbacks));

    let trusted = DeviceDescription { pipelining_verified: true, ..device.clone() };
    let recipe = "L1D_CR[STOCKHAM(lag=64 stream), STOCKHAM(stream prefetch)]";
    samples.extend(launches(&trusted, "c2c:f32:1024:batch=64", recipe, &PlanOptions::default()));
    assert!(samples.last().unwrap().counters.is_some());
    for (problem, recipe) in CLUSTERS.into_iter().filter(|_| device.cluster_blocks > 1) {
        samples.extend(launches(device, problem, recipe, &PlanOptions::default()));
    }
    samples
}

/// Expressions are compiled for an old and a new target of each family.
const EXPRESSION_TARGETS: [&str; 4] = ["sm_75", "sm_90", "gfx90a", "gfx1100"];

fn every_kind_compiles(family: Family) {
    let targets = DeviceDescription::known().iter();
    for device in targets.filter(|device| device.family == family && device.arch != "tiny") {
        let mut samples = samples(device);
        if EXPRESSION_TARGETS.contains(&&*device.arch) {
            samples.extend(expression_samples(device));
        }
        samples.par_iter().for_each(|launch| {
            let subject = format!("{:?} for {}", launch.names, device.arch);
            let source = KernelSource::of_kernel(&launch.spec.generate().unwrap(), device).unwrap();
            let code = match source.compile() {
                Err(Error::Unavailable(cause)) if OUT_OF_REACH.contains(&&*device.arch) => {
                    return assert!(cause.contains("does not know the architecture"), "{cause}");
                }
                result => result.unwrap_or_else(|error| panic!("{subject}: {error}")),
            };
            assert!(code.bytes.starts_with(b"\x7fELF"), "{subject}");
            assert!((1..=512).contains(&code.registers), "{subject}: {} registers", code.registers);
            assert_eq!(code.spill_bytes, 0, "{subject}");
        });
    }
}

fn compile(
    known: &str,
    arch: &str,
    body: &str,
) -> fftune::Result<fftune::internal::code::CompiledCode> {
    let device = DeviceDescription { arch: arch.into(), ..DeviceDescription::named(known)? };
    let text = format!("extern \"C\" __global__ void {ENTRY_NAME}(int *data) {{ {body} }}");
    KernelSource::of_text(text, &device)?.compile()
}

fn spills_and_failures_are_reported(arch: &str, unknown: &str) {
    let spilling = "int copy[999]; for (int i = 0; i < 999; i++) copy[data[i]] = data[2 * i];
                    data[0] = copy[data[1]];";
    assert!(compile(arch, arch, spilling).unwrap().spill_bytes >= 4 * 999);
    let result = compile(arch, arch, "no_such_name = 1;");
    assert!(
        matches!(&result, Err(Error::Compile(log)) if log.contains("no_such_name")),
        "{result:?}"
    );
    assert!(matches!(compile(arch, arch, "\0"), Err(Error::Invalid { field: "source", .. })));
    let result = compile(arch, unknown, "");
    let words = format!("does not know the architecture {unknown}");
    assert!(
        matches!(&result, Err(Error::Unavailable(cause)) if cause.contains(&words)),
        "{result:?}"
    );
}

#[test]
fn the_samples_hold_every_kind_of_kernel_and_pass_in_the_interpreter_as_gfx90a() {
    let (device, mut kinds) = (interpreter("gfx90a"), BTreeSet::new());
    for (problem, recipe) in every_kind() {
        let plan = plan(&device, problem, recipe);
        kinds.extend(plan.schedule().launches.iter().flat_map(|launch| launch.names.clone()));
        assert_agrees_with_the_host(plan.problem(), 1, &output_for_noise(&plan, 1));
    }
    let wanted = "STOCKHAM SBCC SBRC SBCR SBRC_XY_Z SBRC_Z_XY 2D_SINGLE 3D_SINGLE TRANSPOSE \
                  TRANSPOSE_XY_Z TRANSPOSE_Z_XY";
    let missing: Vec<_> = wanted.split(' ').filter(|kind| !kinds.contains(kind)).collect();
    assert!(missing.is_empty(), "{missing:?} are not among {kinds:?}");
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_kind_of_kernel_for_every_target() {
    every_kind_compiles(Family::Cuda);
}

#[test]
#[ignore = "needs hiprtc"]
fn hiprtc_compiles_every_kind_of_kernel_for_every_target() {
    every_kind_compiles(Family::Hip);
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_reports_spills_errors_and_unknown_architectures() {
    spills_and_failures_are_reported("sm_90", "sm_7");
}

#[test]
#[ignore = "needs hiprtc"]
fn hiprtc_reports_spills_errors_and_unknown_architectures() {
    spills_and_failures_are_reported("gfx90a", "gfx9999");
}
