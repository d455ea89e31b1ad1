//! Hand-built passes, against the definition of the transform.

use super::lanes::Real;
use super::roots::rounded;
use super::{Cpu, workers};
use crate::backend::host_threads::with_host_threads;
use crate::backend::interpreter::Interpreter;
use crate::backend::{Backend, PassArguments, Queue};
use crate::description::DeviceDescription;
use crate::error::Error;
use fearless_simd::Level;
use fftune_kernels::ir::Parameter;
use fftune_kernels::numbers::unit_root;
use fftune_kernels::pass::Map::{self, *};
use fftune_kernels::pass::{Axis, Bound, Edge, Format, Mirror, Pass, Precision, Side, View};
use fftune_kernels::spec::{KernelSpec, Settings, TunedPass};
use num_complex::{Complex, Complex32, Complex64};

fn edge(format: Format, strides: &[u64], outer_stride: u64, maps: &[Map]) -> Edge {
    let mut edge = Edge::from(View::plain(format, strides.into(), outer_stride));
    edge.at_tile.maps = maps.into();
    edge
}

fn complex(strides: &[u64], outer_stride: u64, maps: &[Map]) -> Edge {
    edge(Format::Interleaved, strides, outer_stride, maps)
}

fn mirrored(mut edge: Edge, mirror: Mirror) -> Edge {
    edge.add_mirror(mirror);
    edge
}

fn pass(lengths: &[u64], rank: usize, load: Edge, store: Edge) -> TunedPass {
    let radices = lengths[..rank].iter().map(|length| vec![*length as u32]).collect();
    let (precision, lengths) = (Precision::F64, lengths.into());
    let pass = Pass { precision, lengths, rank, load, store, convolution: None, mixing_side: None };
    TunedPass { pass, settings: Settings { radices, width: 4, threads: 4, ..Settings::default() } }
}

fn axis(length: u64, position: &[u64]) -> Axis {
    Axis { length, position: position.into() }
}

/// An inverse launch at scale 2, into `points` that start as NaN. Every level and precision must agree.
fn run(tuned: &TunedPass, outer_count: u64, input: &[Complex64], points: usize) -> Vec<Complex64> {
    let expected = run_on(&Cpu::new(), tuned, outer_count, input, points);
    let largest = expected.iter().map(|point| point.norm()).fold(0.0, f64::max);
    let mut single = tuned.clone();
    single.pass.precision = Precision::F32;
    let rounded: Vec<Complex32> = input.iter().copied().map(rounded).collect();
    for cpu in levels().into_iter().map(|level| Cpu { level, ..Cpu::new() }) {
        assert_close(&run_on(&cpu, tuned, outer_count, input, points), &expected);
        for (actual, expected) in
            run_on(&cpu, &single, outer_count, &rounded, points).iter().zip(&expected)
        {
            let actual = Complex64::new(actual.re.into(), actual.im.into());
            assert!((actual - expected).norm() <= 1e-5 * largest, "{actual} for {expected}");
        }
    }
    expected
}

/// Those that this processor has. Each gives a vector another number of lanes.
fn levels() -> Vec<Level> {
    let mut levels = vec![Level::new(), Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(Level::new().as_avx2().map(Level::Avx2));
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

fn run_on<T: Real>(
    cpu: &Cpu,
    tuned: &TunedPass,
    outer_count: u64,
    input: &[Complex<T>],
    points: usize,
) -> Vec<Complex<T>> {
    let mut output = vec![rounded(Complex64::new(f64::NAN, f64::NAN)); points];
    let (load, store) = ([input.as_ptr() as u64, 0], [output.as_mut_ptr() as u64, 0]);
    let arguments = PassArguments {
        operands: Default::default(),
        load,
        store,
        outer_count,
        scale: 2.0,
        inverse: true,
    };
    // SAFETY: each test gives arrays that cover its pass.
    unsafe { cpu.load_pass(tuned).unwrap().run(&arguments).unwrap() };
    output
}

/// The same from the pass's generated kernel, for one outer index and with no scale or direction.
fn run_kernel(tuned: &TunedPass, input: &[Complex64], points: usize) -> Vec<Complex64> {
    let backend = Interpreter::new(DeviceDescription::named("tiny").unwrap());
    let limits = backend.description().limits();
    let spec = KernelSpec { passes: vec![tuned.clone()], pipeline: None, limits };
    let upload = |bytes: &[u8]| {
        let pointer = backend.allocate(bytes.len() as u64).unwrap();
        // SAFETY: it was just allocated.
        unsafe { backend.upload(pointer, bytes) }.map(|()| pointer).unwrap()
    };
    let mut output = vec![Complex64::new(f64::NAN, f64::NAN); points];
    let [load, store] = [input, &output].map(|array| upload(bytemuck::cast_slice(array)));
    let argument = |parameter: &Parameter| match parameter {
        Parameter::Data { side, .. } => {
            if *side == Side::Load {
                load
            } else {
                store
            }
        }
        Parameter::Table(table) => upload(&table.bytes(Precision::F64)),
        other => u64::from(*other == Parameter::OuterCount),
    };
    let (kernel, queue) =
        (spec.generate().unwrap(), Queue { stream: 0, allows_early_starts: false });
    let arguments: Vec<_> = kernel.parameters.iter().map(argument).collect();
    // SAFETY: the interpreter checks every access.
    unsafe {
        backend.load_kernel(&kernel).unwrap().launch(spec.blocks(1), &arguments, queue).unwrap();
        backend.download(bytemuck::cast_slice_mut(&mut output), store).unwrap();
    }
    output
}

fn noise(points: u64) -> Vec<Complex64> {
    (0..points).map(|at| unit_root((at * at * at + 7).into(), 1009) * (1 + at % 3) as f64).collect()
}

fn as_reals(pairs: &[Complex64]) -> Vec<Complex64> {
    pairs.iter().flat_map(|pair| [pair.re.into(), pair.im.into()]).collect()
}

/// The first `kept` columns of the forward transform of each `width` by `height` plane.
fn dft(input: &[Complex64], [width, height]: [usize; 2], kept: usize) -> Vec<Complex64> {
    let root = |exponent: usize, order: usize| unit_root(exponent as u128, order as u64);
    let mut output = Vec::new();
    for plane in input.chunks(width * height) {
        output.extend((0..kept * height).map(|k| -> Complex64 {
            let factor =
                |at| root(at % width * (k % kept), width) * root(at / width * (k / kept), height);
            plane.iter().enumerate().map(|(at, point)| point * factor(at)).sum()
        }));
    }
    output
}

fn assert_close(actual: &[Complex64], expected: &[Complex64]) {
    assert_eq!(actual.len(), expected.len());
    for (at, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!((actual - expected).norm() < 1e-9, "{actual} for {expected} at {at}");
    }
}

#[test]
fn inverse_rows_and_planes_are_scaled() {
    let input = noise(12 * 5 * 300);
    let conjugated: Vec<_> = input.iter().map(Complex64::conj).collect();
    for (rank, height) in [(1, 1), (2, 5)] {
        let (load, store) =
            (complex(&[1, 12], 60, &[Direction]), complex(&[1, 12], 60, &[Scale, Direction]));
        let expected: Vec<_> =
            dft(&conjugated, [12, height], 12).iter().map(|it| 2.0 * it.conj()).collect();
        assert_close(&run(&pass(&[12, 5], rank, load, store), 300, &input, input.len()), &expected);
    }
}

/// Unrolled butterflies, direct sums and a chirp, each as a first stage and as a later one.
#[test]
fn every_sort_of_stage_works_in_one_lane_and_in_many() {
    for length in [1, 2, 30, 63, 128, 11 * 13, 127, 131 * 4] {
        let input = noise(length * 19);
        let expected = dft(&input, [length as usize, 1], length as usize);
        for width in [1, 4] {
            let mut rows =
                pass(&[length], 1, complex(&[1], length, &[]), complex(&[1], length, &[]));
            rows.settings.width = width;
            assert_close(&run(&rows, 19, &input, input.len()), &expected);
        }
    }
}

/// A lone stage, several, and those that make no use of the symmetry before some that do.
#[test]
fn real_lines_of_odd_length_come_back() {
    for length in [3, 9, 15, 7 * 9 * 5, 11, 13 * 11 * 3, 131 * 5] {
        let (lines, half) = (18, length / 2 + 1);
        let input = noise(length * lines / 2);
        let expected = dft(&as_reals(&input), [length as usize, 1], length as usize);
        let reals = || edge(Format::Real, &[1], length, &[]);
        let unfolding = |maps| {
            mirrored(complex(&[1], length, maps), Mirror::Unfold { axes: vec![axis(length, &[1])] })
        };
        for width in [1, 4] {
            let rows = |load, store| {
                let mut rows = pass(&[length], 1, load, store);
                rows.settings.width = width;
                rows
            };
            let whole = rows(reals(), complex(&[1], length, &[]));
            let mut spectrum = run(&whole, lines, &input, expected.len());
            assert_close(&spectrum, &expected);

            // What c2r ignores.
            for line in spectrum.chunks_mut(length as usize) {
                line[0].im = f64::NAN;
                line[half as usize..].fill(f64::NAN.into());
            }
            let back = run(&rows(unfolding(&[Conjugate]), reals()), lines, &spectrum, input.len());
            assert_close(&back, &Vec::from_iter(input.iter().map(|pair| pair * length as f64)));
        }
    }
}

/// Enough of them to be prefetched, with rows that end amid a vector.
#[test]
fn many_columns_have_the_same_bits_on_any_number_of_threads() {
    let (length, width, planes) = (32, 203, 30);
    let edge = || complex(&[width, 1], length * width, &[]);
    let (columns, input) =
        (pass(&[length, width], 1, edge(), edge()), noise(length * width * planes));
    let on = |threads| with_host_threads(threads, || run(&columns, planes, &input, input.len()));
    let output = on(1);
    assert_eq!(on(3), output);
    let column = |array: &[Complex64], first: usize| -> Vec<_> {
        array[first..].iter().step_by(width as usize).take(length as usize).copied().collect()
    };
    for first in [0, 202, 32 * 203 + 1, 29 * 32 * 203 + 202] {
        assert_close(&column(&output, first), &dft(&column(&input, first), [32, 1], 32));
    }
}

#[test]
fn a_panic_in_any_job_reaches_the_caller() {
    for failing in [0, 63] {
        let work = || workers::run(64, u64::MAX, &|tiles, _| assert!(!tiles.contains(&failing)));
        assert!(std::panic::catch_unwind(work).is_err());
    }
}

#[test]
fn a_transpose_covers_partial_tiles() {
    let input = noise(37 * 21 * 2);
    let transpose = pass(&[37, 21], 0, complex(&[1, 37], 777, &[]), complex(&[21, 1], 777, &[]));
    let expected: Vec<_> =
        (0..1554).map(|at| input[at / 777 * 777 + at % 777 / 21 + at % 21 * 37]).collect();
    assert_eq!(run(&transpose, 2, &input, 1554), expected);
}

#[test]
fn pairs_are_split_across_lines_or_in_a_pass_of_their_own() {
    for (first, second) in [(6, 5), (5, 4), (2, 1)] {
        let (half, input) = (first * second, noise(2 * first * second));
        let twiddle = Twiddle { order: half, first: vec![1, 0], second: vec![0, 1] };
        let load = edge(Format::RealPairs, &[2 * second, 2], 2 * half, &[]);
        let columns = pass(&[first, second], 1, load, complex(&[second, 1], half, &[twiddle]));
        let middle = run(&columns, 2, &input, input.len());
        let expected = dft(&as_reals(&input), [2 * half as usize, 1], half as usize + 1);

        let rows = |store| pass(&[second, first], 1, complex(&[1, second], half, &[]), store);
        let split = Mirror::Pairs { axes: vec![axis(half, &[first, 1])] };
        let fused = rows(mirrored(complex(&[first, 1], half + 1, &[]), split));
        assert_close(&run(&fused, 2, &middle, expected.len()), &expected);

        let whole = run(&rows(complex(&[first, 1], half, &[])), 2, &middle, middle.len());
        let load = mirrored(complex(&[1], half, &[]), Mirror::Split { axis: axis(half, &[1]) });
        let apart = pass(&[half + 1], 0, load, complex(&[1], half + 1, &[]));
        assert_close(&run(&apart, 2, &whole, expected.len()), &expected);
    }
}

#[test]
fn real_planes_come_back_by_either_mirror_step() {
    let input = noise(3 * 4);
    let pairs = || edge(Format::RealPairs, &[2, 6], 0, &[]);
    let axes = |length| vec![axis(length, &[1, 0]), axis(4, &[0, 1])];
    let store = mirrored(complex(&[1, 4], 0, &[]), Mirror::Pairs { axes: axes(3) });
    let mut spectrum = run(&pass(&[3, 4], 2, pairs(), store), 1, &input, 16);
    assert_close(&spectrum, &dft(&as_reals(&input), [6, 4], 4));

    // What c2r ignores: imaginary parts of self-mirrored points, and anti-Hermitian parts of columns.
    (spectrum[0].im, spectrum[11].im) = (f64::NAN, f64::NAN);
    spectrum[4].re += 1.0;
    spectrum[12].re -= 1.0;
    let expected: Vec<_> = input.iter().map(|pair| pair * 24.0).collect();
    let join = mirrored(complex(&[1, 4], 0, &[Conjugate]), Mirror::Pairs { axes: axes(3) });
    assert_close(&run(&pass(&[3, 4], 2, join, pairs()), 1, &spectrum, 12), &expected);
    let unfold = mirrored(complex(&[1, 4], 0, &[Conjugate]), Mirror::Unfold { axes: axes(6) });
    let reals = edge(Format::Real, &[1, 6], 0, &[]);
    assert_close(&run(&pass(&[6, 4], 2, unfold, reals), 1, &spectrum, 12), &expected);
}

/// No scheme puts such work beside a mirror step, but any may.
#[test]
fn work_at_memory_reaches_mirror_images_on_the_host_and_in_kernels() {
    let twiddle = Twiddle { order: 17, first: vec![1], second: vec![1] };
    let mut hermitian = complex(&[1], 0, &[twiddle]);
    hermitian.at_tile.bounds.push(Bound { limit: 4, position: vec![1] });
    let twiddled = |points: &[Complex64]| -> Vec<_> {
        let factor = |at: u128| if at < 4 { unit_root(at * at, 17) } else { Complex64::ZERO };
        points.iter().zip(0..).map(|(point, at)| point * factor(at)).collect()
    };
    let (input, bare) = (noise(9), complex(&[1], 0, &[]));
    let steps = [
        (4, Mirror::Pairs { axes: vec![axis(4, &[1])] }),
        (8, Mirror::Unfold { axes: vec![axis(8, &[1])] }),
        (9, Mirror::Fold { axis: axis(9, &[1]), period: 9 }),
    ];
    for (length, mirror) in steps {
        let [with_work, without] =
            [&hermitian, &bare].map(|it| mirrored(it.clone(), mirror.clone()));
        let line = |load: &Edge, store: &Edge| pass(&[length], 1, load.clone(), store.clone());
        let (loading, points) = (line(&with_work, &bare), length as usize);
        let expected = run(&line(&without, &bare), 1, &twiddled(&input), points);
        assert_close(&run(&loading, 1, &input, points), &expected);
        assert_close(&run_kernel(&loading, &input, points), &expected);

        // The spectrum of real data, so that a point and its image store the same.
        let (storing, reals) = (line(&bare, &with_work), as_reals(&input));
        let expected = twiddled(&run(&line(&bare, &without), 1, &reals, 5)[..4]);
        assert_close(&run(&storing, 1, &reals, 4), &expected);
        assert_close(&run_kernel(&storing, &reals, 4), &expected);
    }
}

#[test]
fn callbacks_are_refused() {
    let mut tuned = pass(&[4], 1, complex(&[1], 4, &[]), complex(&[1], 4, &[]));
    tuned.pass.store.view.callback = Some("".into());
    assert!(matches!(Cpu::new().load_pass(&tuned), Err(Error::Unsupported(_))));
}

#[test]
fn bare_rows_without_a_tile_match_those_in_lanes() {
    let (length, rows, outer_count) = (48, 50, 3);
    let maps: [[&[Map]; 2]; 3] =
        [[&[Direction], &[Scale, Direction]], [&[Direction], &[]], [&[], &[Conjugate]]];
    for ([load, store], gap) in maps.into_iter().zip([0, 5, 0]) {
        let (packed, points) = (length * rows, (length * rows * outer_count) as usize);
        let (load, store) =
            (complex(&[1, length], packed + gap, load), complex(&[1, length], packed, store));
        let in_lanes = pass(&[length, rows], 1, load, store);
        let settings = Settings { width: 1, ..in_lanes.settings.clone() };
        let direct = TunedPass { settings, ..in_lanes.clone() };
        assert!(direct.pass.traits().has_short_bare_rows);
        let input =
            Vec::from_iter((0..points as u64 + 10).map(|at| unit_root((at * at).into(), 997)));
        let [actual, expected] =
            [&direct, &in_lanes].map(|it| run(it, outer_count, &input, points));
        assert_close(&actual, &expected);
    }
}
