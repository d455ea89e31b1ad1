//! Small problems of every kind and layout, from a seed.

use fftune::{ArrayType, Kind, Precision, Problem, Storage, Transform};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

/// Primes with and without a Rader stage, their multiples, and lengths past a tiny device's tile.
const AWKWARD_LENGTHS: [u64; 16] =
    [37, 41, 74, 82, 83, 97, 111, 127, 166, 256, 289, 360, 512, 640, 729, 1024];
const MOST_POINTS: u64 = 2400;

fn lengths(random: &mut StdRng) -> Vec<u64> {
    let rank = random.random_range(1..=3);
    loop {
        let length = |_| match random.random_range(0..8) {
            0 => *AWKWARD_LENGTHS.choose(random).unwrap(),
            1..4 => 2 * random.random_range(1..=[200, 20, 6][rank - 1]),
            _ => random.random_range(1..=[200, 36, 12][rank - 1]),
        };
        let lengths: Vec<_> = (0..rank).map(length).collect();
        if lengths.iter().product::<u64>() <= MOST_POINTS {
            return lengths;
        }
    }
}

/// A stride for each length, and last the distance. The axes may lie in any order, with gaps.
fn strides(random: &mut StdRng, extents: &[u64], keep_rows: bool) -> Vec<u64> {
    let mut order: Vec<_> = (0..extents.len()).collect();
    if random.random_bool(0.4) {
        order[usize::from(keep_rows)..].shuffle(random);
    }
    let gaps = random.random_bool(0.6);
    let mut strides = vec![0; extents.len()];
    let mut next = if gaps && !keep_rows { random.random_range(1..=2) } else { 1 };
    for axis in order {
        strides[axis] = next;
        next = next * extents[axis] + if gaps { random.random_range(0..3) } else { 0 };
    }
    strides
}

pub fn problem(random: &mut StdRng) -> Problem {
    let kind = *[Kind::C2c, Kind::C2c, Kind::R2c, Kind::C2r].choose(random).unwrap();
    let (lengths, batch) = (lengths(random), *[1, 1, 2, 3, 7].choose(random).unwrap());
    let in_place = random.random_bool(0.4);
    let mut builder = Problem::builder(kind, lengths.clone())
        .precision(*[Precision::F32, Precision::F64].choose(random).unwrap())
        .batch(batch)
        .scale(*[1.0, -0.375].choose(random).unwrap())
        .overwrite_input(random.random_bool(0.3));
    builder = if in_place { builder.in_place() } else { builder };
    builder = if kind == Kind::C2c && random.random() { builder.inverse() } else { builder };
    let packed = builder.clone().build().unwrap();
    if random.random_bool(0.4) {
        return packed;
    }
    let mut side = |layout: &fftune::Layout, lengths: &[u64]| {
        let planar = random.random_bool(0.25) && (kind == Kind::C2c || !in_place);
        let array_type = match layout.array_type() {
            ArrayType::ComplexInterleaved if planar => ArrayType::ComplexPlanar,
            ArrayType::HermitianInterleaved if planar => ArrayType::HermitianPlanar,
            other => other,
        };
        let keep_rows = kind != Kind::C2c && (in_place || random.random_bool(0.7));
        let offsets: Vec<u64> =
            (0..array_type.planes()).map(|_| random.random_range(0..3)).collect();
        (array_type, strides(random, &[lengths, &[batch]].concat(), keep_rows), offsets)
    };
    let (input, output) = (
        side(packed.input(), &packed.input_lengths()),
        side(packed.output(), &packed.output_lengths()),
    );
    let rank = lengths.len();
    // In place, the complex side's layout holds for both.
    if !in_place || kind != Kind::R2c {
        builder = builder
            .input_type(input.0)
            .input_strides(&input.1[..rank])
            .input_distance(input.1[rank])
            .input_offsets(input.2);
    }
    if !in_place || kind == Kind::R2c {
        builder = builder
            .output_type(output.0)
            .output_strides(&output.1[..rank])
            .output_distance(output.1[rank])
            .output_offsets(output.2);
    }
    builder.build().unwrap()
}

/// An array of up to six dimensions, and some of its axes in any order.
fn array_and_axes(random: &mut StdRng) -> (Vec<u64>, Vec<usize>) {
    let mut array = match random.random_range(0..6) {
        0 => (0..random.random_range(4..=5)).map(|_| random.random_range(2..=5)).collect(),
        _ => lengths(random),
    };
    let mut axes: Vec<_> = (0..array.len()).collect();
    for _ in 0..random.random_range(0..=2) {
        let place =
            if random.random() { array.len() } else { random.random_range(0..=array.len()) };
        array.insert(place, random.random_range(1..=3));
        axes.iter_mut().filter(|axis| **axis >= place).for_each(|axis| *axis += 1);
    }
    if random.random_bool(0.3) {
        axes.shuffle(random);
    }
    (array, axes)
}

/// A problem that may have any axes, half storage, extents, shifts, and unlike layouts in place.
pub fn problem_with_options(random: &mut StdRng) -> Problem {
    let kind = *[Kind::C2c, Kind::C2c, Kind::R2c, Kind::C2r].choose(random).unwrap();
    let ((array, axes), batch) = (array_and_axes(random), *[1, 1, 2].choose(random).unwrap());
    let is_double = random.random_bool(0.3);
    let mut side = |is_hermitian: bool| {
        let (mut stored, is_cut) = (array.clone(), random.random_bool(0.4));
        stored[axes[0]] = if is_hermitian { array[axes[0]] / 2 + 1 } else { array[axes[0]] };
        for &axis in axes.iter().filter(|_| is_cut) {
            let whole = stored[axis];
            let extents = [whole, whole.div_ceil(2), random.random_range(1..=whole)];
            stored[axis] = *extents.choose(random).unwrap();
        }
        let extents: Vec<_> = axes.iter().map(|axis| stored[*axis]).collect();
        let storages = [Storage::Full, Storage::Full, Storage::Full, Storage::F16, Storage::Bf16];
        let storage = if is_double { Storage::Full } else { *storages.choose(random).unwrap() };
        let steps = strides(random, &[&stored[..], &[batch]].concat(), false);
        (extents, storage, random.random_bool(0.4), steps, random.random_range(0..3))
    };
    let (input, mut output) = (side(kind == Kind::C2r), side(kind == Kind::R2c));
    let in_place = random.random_bool(0.3);
    if in_place && kind == Kind::C2c && random.random_bool(0.7) {
        output = (input.0.clone(), input.1, output.2, input.3.clone(), input.4);
    }
    let mut builder = Problem::builder(kind, &array)
        .axes(Vec::from_iter(axes.iter().rev().map(|axis| -1 - *axis as i32)))
        .precision(if is_double { Precision::F64 } else { Precision::F32 })
        .batch(batch)
        .scale(*[1.0, -0.375].choose(random).unwrap())
        .overwrite_input(random.random_bool(0.3))
        .input_extents(input.0)
        .output_extents(output.0)
        .input_storage(input.1)
        .output_storage(output.1)
        .input_shift(input.2)
        .output_shift(output.2);
    builder = if in_place { builder.in_place() } else { builder };
    builder = if random.random() { builder.inverse() } else { builder };
    if kind == Kind::C2c && random.random_bool(0.15) {
        builder =
            builder.input_type(ArrayType::ComplexPlanar).output_type(ArrayType::ComplexPlanar);
    }
    if random.random_bool(0.4) {
        builder = (builder.input_strides(&input.3[..array.len()]))
            .input_distance(input.3[array.len()])
            .input_offsets([input.4])
            .output_strides(&output.3[..array.len()])
            .output_distance(output.3[array.len()])
            .output_offsets([output.4]);
    }
    builder.build().unwrap()
}

pub const COSINES_AND_SINES: [Transform; 8] = {
    use Transform::*;
    [Dct1, Dct2, Dct3, Dct4, Dst1, Dst2, Dst3, Dst4]
};

/// A convolution, or a cosine or sine transform, on the layouts of a c2c problem that `draw` gives.
fn beyond_fourier(random: &mut StdRng, draw: fn(&mut StdRng) -> Problem) -> Problem {
    let transform = match random.random_range(0..5) {
        0 => Transform::Conv,
        1 | 2 => Transform::Rconv,
        _ => *COSINES_AND_SINES.choose(random).unwrap(),
    };
    let options: &[&str] = match transform.is_convolution() {
        true => &["filters=2", "filter-type=real", "correlate"],
        false => &["orthogonalize"],
    };
    let fits = |word: &&str| {
        *word != "inverse" && (transform == Transform::Conv || !word.ends_with("=CP"))
    };
    loop {
        let text = draw(random).to_string();
        let Some(layouts) = text.strip_prefix("c2c:") else { continue };
        let options = options.iter().copied().filter(|_| random.random_bool(0.4));
        let words: Vec<_> = layouts.split(':').filter(fits).chain(options).collect();
        // Unlike layouts in place are refused, as are the offsets of a second plane.
        if let Ok(problem) = format!("{transform}:{}", words.join(":")).parse() {
            return problem;
        }
    }
}

/// One seed in three has the options, and one in four is no plain Fourier transform. The generator comes back too, to draw a recipe with.
pub fn bare_problem(seed: u64) -> (Problem, StdRng) {
    let mut random = StdRng::seed_from_u64(seed);
    let draw = if seed % 3 == 2 { problem_with_options } else { problem };
    (if seed % 4 == 3 { beyond_fourier(&mut random, draw) } else { draw(&mut random) }, random)
}

/// One seed in five has expressions too.
pub fn any_problem(seed: u64) -> (Problem, StdRng) {
    let (bare, mut random) = bare_problem(seed);
    (
        if seed % 5 == 4 { crate::formulas::with_expressions(&mut random, &bare) } else { bare },
        random,
    )
}
