//! The checker accepts right results and catches each kind of wrong one, with either inspector.

use super::on_device::{Enqueue, SOURCE, THREADS};
use super::signal::{Cascade, compensated_dft, roots};
use super::*;
use fftune::internal::code::KernelSource;
use fftune::internal::devices::DeviceDescription;
use fftune::internal::methods::PlanInternals;
use fftune::{Direction, Precision};
use fftune_kernels::leaf::HostReal;
use libloading::Library;
use num_complex::Complex64;
use rand::SeedableRng;
use rand::rngs::StdRng;
use std::sync::LazyLock;

/// Makes C of the kernel, and runs its threads one after the other.
const HOST_SHIM: [&str; 2] = [
    "#include <math.h>
     #define __device__
     #define __global__
     #define __launch_bounds__(threads)
     static _Thread_local struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;
     static void sincospi(double x, double *s, double *c) { *s = sin(M_PI * x); *c = cos(M_PI * x); }\n",
    "void launch(unsigned blocks, unsigned threads, const word *words) {
       gridDim.x = blocks, blockDim.x = threads;
       for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x)
         for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x)
           fftune_kernel(words[0], (void *)words[1], words[2], (findings *)words[3]);
     }\n",
];

/// The C compiler is one that building SQLite needs anyway.
static KERNEL_ON_HOST: LazyLock<Library> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let (source, library) = (folder.path().join("inspect.c"), folder.path().join("inspect.so"));
    std::fs::write(&source, HOST_SHIM.join(SOURCE)).unwrap();
    let mut compiler = std::process::Command::new("cc");
    compiler.args(["-O1", "-Wall", "-Werror", "-shared", "-fPIC", "-o"]).args([&library, &source]);
    assert!(compiler.arg("-lm").status().unwrap().success());
    // SAFETY: the library has no initialisers.
    unsafe { Library::new(&library) }.unwrap()
});

pub(super) fn checkers(text: &str) -> [Checker; 2] {
    let (device, problem) = (Device::cpu().unwrap(), text.parse().unwrap());
    let launch = |blocks: u64, words: [u64; 4], _: &Stream| {
        // SAFETY: this is the signature in the shim, and the cpu's pointers are the host's.
        unsafe {
            let function =
                KERNEL_ON_HOST.get::<unsafe extern "C" fn(u32, u32, *const u64)>("launch");
            function.unwrap()(blocks as u32, THREADS, words.as_ptr());
        }
        Ok(())
    };
    [Checker::new(&device, &problem).unwrap(), device_checker(&problem, Box::new(launch))]
}

fn device_checker(problem: &Problem, launch: Box<Enqueue>) -> Checker {
    let testbed = Testbed::new(&Device::cpu().unwrap(), problem).unwrap();
    let reference = Reference::new(problem, &testbed.input, &testbed.output).unwrap();
    let inspector = DeviceInspector::new(&testbed, &reference, Launcher { most_blocks: 3, launch });
    let operands = Operands::upload(testbed.stream.device(), reference.operands).unwrap();
    Checker {
        inspector: Box::new(inspector.unwrap()),
        testbed,
        uncropped: reference.uncropped,
        operands,
    }
}

/// One side in host memory, addressed straight from the problem's layout.
struct View {
    /// The address of each part of each element.
    parts: Vec<Vec<u64>>,
    precision: Precision,
}

impl View {
    fn new(problem: &Problem, layout: &fftune::Layout, lengths: &[u64], planes: [u64; 2]) -> Self {
        let mut indices = vec![0];
        let axes = lengths.iter().copied().zip(layout.strides().iter().copied());
        for (length, stride) in axes.chain([(problem.batch(), layout.distance())]) {
            indices = (0..length)
                .flat_map(|at| indices.iter().map(move |inner| inner + at * stride))
                .collect();
        }
        let precision = problem.precision();
        let size = layout.array_type().element_bytes(precision);
        let parts = |index: &u64| {
            let starts = layout
                .offsets()
                .iter()
                .zip(planes)
                .map(|(offset, plane)| plane + (offset + index) * size);
            starts
                .flat_map(|start| (start..start + size).step_by(precision.real_bytes() as usize))
                .collect()
        };
        Self { parts: indices.iter().map(parts).collect(), precision }
    }

    fn peek(&self, address: u64) -> f64 {
        // SAFETY: tests stay within the checker's buffers and their guard bands.
        unsafe {
            match self.precision {
                Precision::F32 => (*(address as *const f32)).into(),
                Precision::F64 => *(address as *const f64),
            }
        }
    }

    fn poke(&self, address: u64, value: f64) {
        // SAFETY: as for `peek`.
        unsafe {
            match self.precision {
                Precision::F32 => *(address as *mut f32) = value as f32,
                Precision::F64 => *(address as *mut f64) = value,
            }
        }
    }

    fn read(&self) -> Vec<Complex64> {
        let part =
            |parts: &[u64], at: usize| parts.get(at).map_or(0.0, |address| self.peek(*address));
        self.parts.iter().map(|parts| Complex64::new(part(parts, 0), part(parts, 1))).collect()
    }

    fn write(&self, points: &[Complex64]) {
        for (parts, point) in self.parts.iter().zip(points) {
            parts
                .iter()
                .zip([point.re, point.im])
                .for_each(|(address, part)| self.poke(*address, part));
        }
    }
}

/// By RustFFT, slowest axis first.
fn transformed(problem: &Problem, mut data: Vec<Complex64>) -> Vec<Complex64> {
    let (stored, kept) = (problem.input_lengths(), problem.output_lengths());
    let direction = match problem.direction() {
        Direction::Forward => rustfft::FftDirection::Forward,
        Direction::Inverse => rustfft::FftDirection::Inverse,
    };
    for (axis, &length) in problem.lengths().iter().enumerate().rev() {
        let (length, stored_here, kept) =
            (length as usize, stored[axis] as usize, kept[axis] as usize);
        let (stride, transform) =
            (stored[..axis].iter().product::<u64>() as usize, f64::plan(length, direction));
        let mut next = vec![Complex64::ZERO; data.len() / stored_here * kept];
        for (from, to) in data.chunks(stride * stored_here).zip(next.chunks_mut(stride * kept)) {
            for column in 0..stride {
                let point = |k: usize| {
                    if k < stored_here {
                        from[column + k * stride]
                    } else {
                        from[length - k].conj()
                    }
                };
                let mut line: Vec<_> = (0..length).map(point).collect();
                transform.process(&mut line);
                (0..kept).for_each(|k| to[column + k * stride] = line[k]);
            }
        }
        data = next;
    }
    data.iter().map(|point| point * problem.scale()).collect()
}

#[test]
fn the_checksum_repeats_and_notices_an_error_far_below_the_bound() {
    let text = "c2c:f64:12x10:batch=3";
    let nudge = |_: &View, output: &View, _: &Pointers| {
        let mut points = output.read();
        points[7].im = points[7].im.next_up();
        output.write(&points);
    };
    let (first, again) = (verdicts(text, |_, _, _| {}), verdicts(text, |_, _, _| {}));
    for ((first, again), nudged) in first.iter().zip(again).zip(verdicts(text, nudge)) {
        assert!(first.checksum == again.checksum && first.checksum != nudged.checksum);
        assert_eq!(nudged.wrong, None);
    }
}

const WORK_BYTES: u64 = 64;

/// The verdicts on a right transform, followed by `spoil`, which gets both sides and the pointers.
fn verdicts(text: &str, spoil: impl Fn(&View, &View, &Pointers)) -> [Verdict; 2] {
    let problem: Problem = text.parse().unwrap();
    checkers(text).map(|mut checker| {
        let run = |pointers: &Pointers, _: &Stream| {
            let input =
                View::new(&problem, problem.input(), &problem.input_lengths(), pointers.input);
            let output =
                View::new(&problem, problem.output(), &problem.output_lengths(), pointers.output);
            output.write(&transformed(&problem, input.read()));
            spoil(&input, &output, pointers);
            Ok(())
        };
        checker.check_run(WORK_BYTES, run).unwrap()
    })
}

/// A dense reference, a separable one from tables, and one from a cascade.
const WITH_GAPS: [&str; 3] = [
    "c2c:f64:6x5:batch=2:istride=2x13:ostride=3x20:ooffset=4",
    "c2r:f32:30x20x6:batch=3:itype=HP:istride=2x40x900:ioffset=1/5:ostride=2x70x1500",
    "r2c:f32:4100:batch=2:istride=2:ostride=2:scale=0.25",
];

fn assert_caught(reason: &str, spoil: impl Fn(&View, &View, &Pointers)) {
    for text in WITH_GAPS {
        for verdict in verdicts(text, &spoil) {
            assert!(
                verdict.wrong.as_ref().is_some_and(|it| it.contains(reason)),
                "{text}: {verdict:?}"
            );
            assert!(verdict.error.is_finite());
        }
    }
}

#[test]
fn right_results_pass_with_room_to_spare() {
    let others = [
        "c2c:f64:1",
        "c2r:f64:2:batch=3",
        "c2r:f64:7x4x2:scale=0",
        "r2c:f64:9x4:in:batch=2",
        "c2c:f32:8:batch=5:itype=CP:otype=CP:in:inverse",
        "c2c:f64:1024:inverse:scale=1e200",
        "c2c:f64:16384",
        "c2r:f64:4096x2:in",
        "c2r:f64:2187",
        "c2c:f64:2x2500:otype=CP:inverse",
        "r2c:f64:32x27x16:otype=HP",
        "c2r:f64:2048:batch=3:idist=100",
        "c2c:f32:64x64:batch=4:istride=0x1",
    ];
    for text in WITH_GAPS.iter().chain(&others) {
        for verdict in verdicts(text, |_, _, _| {}) {
            assert!(
                verdict.wrong.is_none() && verdict.error < 0.5 * verdict.bound,
                "{text}: {verdict:?}"
            );
        }
    }
}

#[test]
fn plans_with_options_pass_and_fail_when_they_do_another_problem() {
    let planner = fftune::Planner::new(&Device::cpu().unwrap());
    let plan = |text: &str| planner.plan(&text.parse().unwrap()).unwrap();
    // Each with a dense reference and with one from tables, and with what would make it wrong.
    for (template, mistake) in [
        ("c2c:f16:Nx6:batch=3:inverse:scale=8", ["f16", "bf16"]),
        ("r2c:f32:Nx5:istorage=bf16:iextent=7x3:oshift", [":oshift", ""]),
        ("c2r:f64:Nx6:batch=2:iextent=4x4:ishift:oextent=5x3:oshift", [":ishift", ""]),
        ("c2c:f32:3xNx2x4:axes=0,2:ostorage=bf16:oextent=2x2", ["0,2", "2,0:inverse"]),
        ("r2c:f64:Nx3x2x2x3:in:ishift", [":ishift", ""]),
        ("c2r:f16:N:batch=3:ishift:oshift:oextent=7", [":oshift", ""]),
        ("conv:f32:N:batch=5:filters=3:correlate", [":correlate", ""]),
        ("conv:f16:Nx4:batch=3:filters=2:filter-type=real:oextent=5x3", [":filters=2", ""]),
        ("rconv:f64:Nx6:batch=2:iextent=7x4:oshift", [":oshift", ""]),
        ("rconv:f32:2xNx3x4:axes=0,2:filters=4:ostride=1x8x9000x2", ["filters=4", "filters=2"]),
        ("rconv:f32:N:batch=4:idist=0:filters=4", ["filters=4", "filters=3"]),
        ("dct1:f64:Nx3:orthogonalize", [":orthogonalize", ""]),
        ("dct2:f16:Nx4:batch=2:oextent=5x3", ["dct2", "dct3"]),
        ("dct3:f64:N:orthogonalize", [":orthogonalize", ""]),
        ("dct4:f64:Nx2:in", ["dct4", "dst4"]),
        ("dst1:f64:N:iextent=5", ["dst1", "dst2"]),
        ("dst2:f64:N:orthogonalize", [":orthogonalize", ""]),
        ("dst3:f32:3xN:orthogonalize", [":orthogonalize", ""]),
        ("dst4:f64:N:batch=2", ["dst4", "dct4"]),
    ] {
        for text in ["9", "1000"].map(|length| template.replace('N', length)) {
            let (right, wrong) = (plan(&text), plan(&text.replace(mistake[0], mistake[1])));
            for mut checker in checkers(&text) {
                assert_eq!(checker.check(&right).unwrap().wrong, None, "{text}");
                let operands = checker.operands.arguments().to_vec();
                // SAFETY: the other problem has the same sizes, or fewer filters.
                let verdict = checker.check_run(wrong.work_bytes(), |pointers, stream| unsafe {
                    wrong.enqueue_part(None, pointers, &operands, stream)
                });
                assert!(verdict.unwrap().wrong.is_some(), "{text}");
            }
        }
    }
}

#[test]
fn wrong_outputs_are_caught() {
    let edit = |change: fn(&mut [Complex64])| {
        move |_: &View, output: &View, _: &Pointers| {
            let mut points = output.read();
            change(&mut points);
            output.write(&points);
        }
    };
    assert_caught("over the bound", edit(|points| points.swap(7, 8)));
    assert_caught("over the bound", edit(|points| points[points.len() - 1] *= 1.01));
    assert_caught("over the bound", edit(|points| points.rotate_left(points.len() / 2)));
    assert_caught("not written", edit(|points| points[3].re = f64::NAN));
}

#[test]
fn one_wrong_output_is_caught_even_within_the_bound() {
    for verdict in verdicts("c2c:f32:256x256", |_, output, _| {
        let address = output.parts[777][0];
        output.poke(address, output.peek(address) + 0.055);
    }) {
        assert!(verdict.error < verdict.bound, "{verdict:?}");
        assert!(verdict.wrong.unwrap().contains("one output"));
    }
}

#[test]
fn a_device_that_runs_nothing_does_not_pass() {
    let mut checker = device_checker(&"c2c:f32:64".parse().unwrap(), Box::new(|_, _, _| Ok(())));
    let verdict = checker.check_run(0, |_, _| Ok(())).unwrap();
    assert!(verdict.error > verdict.bound);
    assert_eq!(verdict.wrong.unwrap(), "the device compared 0 outputs of 64");
}

#[test]
fn stray_writes_are_caught() {
    let after = |view: &View, element: usize| {
        view.parts[element].last().unwrap() + view.precision.real_bytes()
    };
    assert_caught("outside", |_, output, _| output.poke(after(output, 1), 0.0));
    assert_caught("outside", |input, _, _| input.poke(after(input, 1), 0.0));
    assert_caught("outside", |_, output, _| {
        output.poke(after(output, output.parts.len() - 1), 0.0)
    });
    assert_caught("outside", |_, output, pointers| output.poke(pointers.output[0] - 8, 0.0));
    assert_caught("outside", |_, output, pointers| output.poke(pointers.work + WORK_BYTES, 0.0));
}

#[test]
fn the_input_may_change_only_where_that_is_allowed() {
    let nudge = |input: &View, _: &View, _: &Pointers| {
        let address = *input.parts[5].last().unwrap();
        input.poke(address, input.peek(address) * (1.0 + 1e-6));
    };
    assert_caught("1 elements of the input", nudge);
    assert!(verdicts("c2r:f32:16x4:overwrite-input", nudge).iter().all(|it| it.wrong.is_none()));
}

#[test]
fn c2r_input_has_junk_where_it_must_be_ignored() {
    for text in ["c2r:f32:8", "c2r:f32:1024", "c2r:f32:4096"] {
        verdicts(text, |input, _, _| {
            let points = input.read();
            assert!(points[0].im.abs() > 0.4 && points[points.len() - 1].im.abs() > 0.4);
        });
    }
}

#[test]
fn a_cascade_has_its_stated_spectrum_and_no_equal_points() {
    for (length, is_real) in [(1, false), (509, true), (512, false), (600, true)] {
        let cascade = Cascade::new(length, is_real, &mut StdRng::seed_from_u64(length));
        let mut points: Vec<_> = (0..length).map(|index| cascade.point(index)).collect();
        for (summed, index) in compensated_dft(&points, &roots(points.len())).iter().zip(0..) {
            assert!(
                (summed - cascade.frequency(index)).norm() < 1e-15 * 3.0 * (length as f64).sqrt()
            );
        }
        points.sort_by(|a, b| a.re.total_cmp(&b.re));
        assert!(points.windows(2).all(|pair| pair[0] != pair[1]));
    }
}

#[test]
fn a_huge_cascade_is_dense_and_flat() {
    for length in [4_294_967_291, 1 << 32] {
        let cascade = Cascade::new(length, false, &mut StdRng::seed_from_u64(length));
        let size =
            |index: u64| cascade.frequency(index * 4_294_967).norm() / (length as f64).sqrt();
        let typical = (0..1000).map(size).filter(|size| (0.1..4.0).contains(size)).count();
        assert!(typical > 950, "{typical}");
    }
}

fn assert_compiles(arch: &str) {
    use crate::probes;
    let device = &DeviceDescription::named(arch).unwrap();
    let probes = [probes::copy(), probes::arithmetic(Precision::F64), probes::differences()];
    let probes = probes.iter().map(|kernel| KernelSource::of_kernel(kernel, device));
    for source in probes.chain([KernelSource::of_text(SOURCE.into(), device)]) {
        assert!(!source.unwrap().compile().unwrap().bytes.is_empty());
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_tuners_kernels() {
    assert_compiles("sm_90");
}

#[test]
#[ignore = "needs hiprtc"]
fn hiprtc_compiles_the_tuners_kernels() {
    assert_compiles("gfx90a");
}
