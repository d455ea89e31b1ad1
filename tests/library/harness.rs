//! Runs a plan on random data, among junk, and holds it to every promise.

use crate::reference;
use bytemuck::pod_read_unaligned;
use fftune::internal::devices::DeviceDescription;
use fftune::internal::methods::{DeviceInternals, PlanInternals};
use fftune::internal::recipes::PlanOptions;
use fftune::internal::search::{Candidate, Effort, NoAdvice, SearchSpace};
use fftune::{
    ArrayType, Buffer, Device, Layout, Placement, Plan, Pointers, Precision, Problem, Storage,
    Stream, Transform, bf16, f16,
};
use num_complex::Complex64;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use std::ops::Range;
use std::sync::LazyLock;

pub fn h100() -> DeviceDescription {
    DeviceDescription::named("sm_90").unwrap()
}

/// The problems of `benches/suite.csv`, as text.
pub fn suite() -> impl Iterator<Item = String> {
    include_str!("../../benches/suite.csv").lines().skip(1).map(|row| {
        let [_, kind, precision, lengths, batch, placement] =
            row.split(',').collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        format!("{kind}:{precision}:{lengths}:batch={batch}:{placement}")
    })
}

pub fn space<'a>(problem: &'a Problem, device: &'a DeviceDescription) -> SearchSpace<'a> {
    static NO_DEMANDS: LazyLock<PlanOptions> = LazyLock::new(PlanOptions::default);
    SearchSpace { problem, device, options: &NO_DEMANDS, advice: &NoAdvice }
}

/// In every byte that is no element's. All ones is a NaN, and a counter past every target.
const CANARY: u8 = 0xff;

/// The one or two arrays of a side.
type Planes = [Vec<u8>; 2];

/// Where the numbers of one side are.
struct Side {
    number_type: (Precision, Storage),
    /// For each element in packed order, the array and the bytes there of each of its parts.
    places: Vec<Vec<(usize, Range<usize>)>>,
}

impl Side {
    fn new(problem: &Problem, layout: &Layout, extents: &[u64]) -> Self {
        let lengths = extents.iter().chain(problem.loops());
        let dimensions = lengths.zip(layout.strides().iter().chain(layout.distances()));
        let indices = dimensions.fold(vec![0], |faster, (length, stride)| {
            let moved = |step| faster.iter().map(move |index| index + step * stride);
            (0..*length).flat_map(moved).collect()
        });
        let size = layout.storage().real_bytes(problem.precision()) as usize;
        let at = |plane: usize, index: u64| (layout.offsets()[plane] + index) as usize;
        let real = |plane: usize, at: usize| (plane, at * size..(at + 1) * size);
        let parts = |index: u64| match layout.array_type() {
            ArrayType::Real => vec![real(0, at(0, index))],
            ArrayType::ComplexPlanar | ArrayType::HermitianPlanar => {
                vec![real(0, at(0, index)), real(1, at(1, index))]
            }
            _ => vec![real(0, 2 * at(0, index)), real(0, 2 * at(0, index) + 1)],
        };
        let places = indices.into_iter().map(parts).collect();
        Self { number_type: (problem.precision(), layout.storage()), places }
    }

    fn fill(&self, planes: &mut Planes, mut next: impl FnMut() -> f32) {
        for (plane, bytes) in self.places.iter().flatten() {
            planes[*plane][bytes.clone()].copy_from_slice(&match self.number_type {
                (_, Storage::F16) => f16::from_f32(next()).to_ne_bytes().into(),
                (_, Storage::Bf16) => bf16::from_f32(next()).to_ne_bytes().into(),
                (precision, _) => encode(&[next().into()], precision),
            });
        }
    }

    fn gather(&self, planes: &Planes) -> Vec<Complex64> {
        let part = |(plane, bytes): &(usize, Range<usize>)| {
            let bytes = &planes[*plane][bytes.clone()];
            match self.number_type {
                (_, Storage::F16) => pod_read_unaligned::<f16>(bytes).into(),
                (_, Storage::Bf16) => pod_read_unaligned::<bf16>(bytes).into(),
                (Precision::F32, _) => pod_read_unaligned::<f32>(bytes).into(),
                (Precision::F64, _) => pod_read_unaligned::<f64>(bytes),
            }
        };
        let element =
            |parts: &Vec<_>| Complex64::new(part(&parts[0]), parts.get(1).map_or(0.0, part));
        self.places.iter().map(element).collect()
    }

    fn erase(&self, planes: &mut Planes) {
        for (plane, bytes) in self.places.iter().flatten() {
            planes[*plane][bytes.clone()].fill(CANARY);
        }
    }
}

pub fn encode(values: &[f64], precision: Precision) -> Vec<u8> {
    match precision {
        Precision::F32 => values.iter().flat_map(|value| (*value as f32).to_ne_bytes()).collect(),
        Precision::F64 => bytemuck::cast_slice(values).to_vec(),
    }
}

/// Random entries for a problem's filters, if it has any, and their bytes.
fn random_filters(problem: &Problem, random: &mut StdRng) -> (Vec<Complex64>, Vec<u8>) {
    let Some(filters) = problem.filters() else { return Default::default() };
    let parts = if filters.is_real() { 1 } else { 2 };
    let reals = (0..filters.elements() as usize * parts).map(|_| random.random_range(-1.0f32..1.0));
    let reals: Vec<_> = reals.map(f64::from).collect();
    let entry = |parts: &[f64]| Complex64::new(parts[0], parts.get(1).copied().unwrap_or(0.0));
    (reals.chunks(parts).map(entry).collect(), encode(&reals, problem.precision()))
}

/// Runs a plan, and returns its input and output arrays as they are afterwards.
fn run(plan: &Plan, input: &Planes, filters: &[u8]) -> fftune::Result<[Planes; 2]> {
    let (device, problem) = (plan.device(), plan.problem());
    let canaries = |bytes: u64| device.upload(&vec![CANARY; bytes as usize]);
    let input = [device.upload(&input[0])?, device.upload(&input[1])?];
    let separate = [canaries(problem.output_bytes(0))?, canaries(problem.output_bytes(1))?];
    let output = if problem.placement() == Placement::InPlace { &input } else { &separate };
    let work = canaries(plan.work_bytes())?;
    let mut pointers = Pointers::new(0, 0, work.pointer());
    [pointers.input, pointers.output] =
        [&input, output].map(|side| side.each_ref().map(Buffer::pointer));
    let (filters, stream) = (device.upload(filters)?, Stream::default_of(device));
    // SAFETY: the buffers have the sizes that the problem states, and outlive the wait in `to_vec`.
    unsafe {
        match problem.filters() {
            Some(_) => plan.convolve_raw(&pointers, filters.pointer(), &stream)?,
            None => plan.execute_raw(&pointers, &stream)?,
        }
    };
    Ok([[input[0].to_vec()?, input[1].to_vec()?], [output[0].to_vec()?, output[1].to_vec()?]])
}

/// Why a plan is wrong, if it is.
pub fn fault_of(plan: &Plan) -> Option<String> {
    let problem = plan.problem();
    let from = Side::new(problem, problem.input(), &problem.input_lengths());
    let to = Side::new(problem, problem.output(), &problem.output_lengths());
    let mut random = StdRng::seed_from_u64(problem.points());
    let mut input = [0, 1].map(|plane| vec![CANARY; problem.input_bytes(plane) as usize]);
    from.fill(&mut input, || random.random_range(-1.0..1.0));
    let (filters, filter_bytes) = random_filters(problem, &mut random);
    let [mut input_after, mut output] = match run(plan, &input, &filter_bytes) {
        Ok(arrays) => arrays,
        Err(error) => return Some(error.to_string()),
    };
    let padded = reference::padded(problem, &from.gather(&input));
    let whole = reference::transform(problem, &padded, &filters);
    let (expected, found) = (reference::cropped(problem, &whole), to.gather(&output));
    let difference: f64 = expected.iter().zip(&found).map(|(a, b)| (a - b).norm_sqr()).sum();
    let squared = |values: &[Complex64]| values.iter().map(Complex64::norm_sqr).sum::<f64>();
    let norm = match filters.iter().map(Complex64::norm_sqr).reduce(f64::max) {
        Some(gain) => squared(&padded) * gain * (problem.points() as f64 * problem.scale()).powi(2),
        None => squared(&whole),
    };
    let norm = norm.max(f64::MIN_POSITIVE);
    let (error, bound) = ((difference / norm).sqrt(), problem.error_bound());
    if error.is_nan() || error > bound {
        return Some(format!("the error is {error:e}, over the bound of {bound:e}"));
    }
    if problem.transform() == Transform::R2c
        && reference::real_bins(problem).any(|at| found[at].im != 0.0)
    {
        return Some("a bin that must be real has an imaginary part".into());
    }
    let in_place = problem.placement() == Placement::InPlace;
    to.erase(&mut output);
    if in_place {
        from.erase(&mut output);
    } else if problem.overwrite_input() {
        [&mut input, &mut input_after].into_iter().for_each(|planes| from.erase(planes));
    }
    if output.iter().flatten().any(|byte| *byte != CANARY) {
        return Some("a gap in the output was written".into());
    }
    (!in_place && input != input_after).then(|| "the input was changed".into())
}

/// Checks every plan tree that the tuner would list, on a small GPU, and the default on the host.
#[track_caller]
pub fn check_every_tree(problem: &str) {
    let (problem, device) = (problem.parse().unwrap(), crate::execution::interpreter("tiny"));
    let description = crate::recipes::with_small_cache(&device);
    let trees = space(&problem, &description).trees(Effort::Rapid);
    assert!(!trees.is_empty(), "{problem} has no plan");
    trees.iter().for_each(|tree| check(&device, &problem, tree));
    let host = Device::cpu().unwrap();
    check(&host, &problem, &space(&problem, host.description()).best().unwrap());
}

#[track_caller]
pub fn check(device: &Device, problem: &Problem, candidate: &Candidate) {
    let fault = Plan::from_candidate(device, problem, candidate)
        .map_or_else(|error| Some(error.to_string()), |plan| fault_of(&plan));
    assert!(
        fault.is_none(),
        "{}\n  --arch {} --problem {problem} --recipe '{}'",
        fault.unwrap(),
        device.arch(),
        candidate.recipe
    );
}
