//! Small problems of every kind and layout, from a seed.

use fftune::{ArrayType, Kind, Precision, Problem};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};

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
