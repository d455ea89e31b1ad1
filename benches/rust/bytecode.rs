//! Runs each problem on bytecode and then compiled, and compares the bits and the times:
//!
//!     cargo bench --bench bytecode -- c2c:f32:4096:batch=64 r2c:f64:100x60

use fftune::{
    Buffer, Database, Device, Placement, Plan, Planner, Pointers, Precision, Problem, Start, Stream,
};
use rand::{Rng, SeedableRng, rngs::StdRng};
use std::hash::{DefaultHasher, Hasher};
use std::time::Instant;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// Data moves in pieces of this many reals, since some problems are larger than the host's memory.
/// It is a prime, so that no length lines up with the repeats.
const PIECE_REALS: usize = 1_000_003;

fn noise(device: &Device, precision: Precision, bytes: u64) -> Outcome<Buffer<u8>> {
    let mut random = StdRng::seed_from_u64(1);
    let real = |_| match precision {
        Precision::F32 => random.random_range(-1.0f32..1.0).to_ne_bytes().to_vec(),
        Precision::F64 => random.random_range(-1.0f64..1.0).to_ne_bytes().to_vec(),
    };
    let piece: Vec<u8> = (0..PIECE_REALS.min(bytes as usize + 1)).flat_map(real).collect();
    let mut buffer = device.zeros(bytes as usize)?;
    for start in (0..buffer.len()).step_by(piece.len()) {
        buffer.write(start, &piece[..piece.len().min(buffer.len() - start)])?;
    }
    Ok(buffer)
}

fn hash(buffer: &Buffer<u8>) -> Outcome<u64> {
    let (mut hasher, mut piece) = (DefaultHasher::new(), vec![0; 8 * PIECE_REALS]);
    for start in (0..buffer.len()).step_by(piece.len()) {
        piece.truncate(buffer.len() - start);
        buffer.read(start, &mut piece)?;
        hasher.write(&piece);
    }
    Ok(hasher.finish())
}

/// A hash of each plane of the output, and the microseconds that it took.
fn run(plan: &Plan) -> Outcome<(Vec<u64>, f64)> {
    let (device, problem) = (plan.device(), plan.problem());
    let noise = |plane| noise(device, problem.precision(), problem.input_bytes(plane));
    let input = [noise(0)?, noise(1)?];
    let in_place = problem.placement() == Placement::InPlace;
    let zeros = |plane| device.zeros(usize::from(!in_place) * problem.output_bytes(plane) as usize);
    let (separate, work) = ([zeros(0)?, zeros(1)?], plan.work_buffer()?);
    let output = if in_place { &input } else { &separate };
    let [from, to] = [&input, output].map(|planes| planes.each_ref().map(Buffer::pointer));
    let pointers = Pointers { input: from, output: to, work: work.pointer(), ..Default::default() };
    let start = Instant::now();
    // SAFETY: the buffers have the sizes that the problem states, and outlive the wait.
    unsafe { plan.execute_raw(&pointers, &Stream::default_of(device)) }?;
    device.synchronize()?;
    let time_us = 1e6 * start.elapsed().as_secs_f64();
    Ok((output.iter().map(hash).collect::<Outcome<_>>()?, time_us))
}

fn has_same_bits(problem: &Problem) -> Outcome<bool> {
    // A device that knew a kernel already would not start on bytecode.
    let planner = Planner::new(&Device::open_default()?).database(Database::embedded());
    let plan = planner.start(Start::Now).plan(problem)?;
    if plan.is_compiled() {
        return Err(format!("{problem} has no bytecode on {:?}", plan.device()).into());
    }
    let (before, bytecode_us) = run(&plan)?;
    plan.compile()?;
    let (after, compiled_us) = run(&plan)?;
    let verdict = if before == after { "same" } else { "DIFFERENT" };
    println!("{verdict:9} {bytecode_us:9.0} us {compiled_us:7.0} us compiled  {problem}");
    Ok(before == after)
}

fn main() -> Outcome<()> {
    // Keeps the context alive from one problem to the next.
    let _device = Device::open_default()?;
    let mut different = 0;
    for text in std::env::args().skip(1).filter(|argument| argument != "--bench") {
        different += usize::from(!has_same_bits(&text.parse()?)?);
    }
    if different == 0 { Ok(()) } else { Err(format!("{different} results differ").into()) }
}
