//! Runs a plan on random data, among junk, and holds it to every promise.

use crate::{formulas, reference};
use bytemuck::pod_read_unaligned;
use fftune::internal::devices::DeviceDescription;
use fftune::internal::methods::{DeviceInternals, PlanInternals};
use fftune::internal::recipes::PlanOptions;
use fftune::internal::search::{Candidate, Effort, NoAdvice, SearchSpace};
use fftune::{
    ArrayType, Buffer, Device, Layout, Placement, Plan, Pointers, Precision, Problem, RawArgument,
    Storage, Stream, Transform, bf16, f16,
};
use num_complex::Complex64;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use std::collections::HashMap;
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
        let indices =
            formulas::indices(problem, extents, &[layout.strides(), layout.distances()].concat());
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

    /// One after the other.
    fn packed(number_type: (Precision, Storage), count: u64, is_real: bool) -> (Self, usize) {
        let (size, parts) =
            (number_type.1.real_bytes(number_type.0) as usize, 2 - usize::from(is_real));
        let real = |at: usize| (0, at * size..(at + 1) * size);
        let places =
            (0..count as usize).map(|at| (parts * at..parts * (at + 1)).map(real).collect());
        (Self { number_type, places: places.collect() }, count as usize * parts * size)
    }

    fn fill(&self, planes: &mut Planes, random: &mut StdRng) {
        for (plane, bytes) in self.places.iter().flatten() {
            let next = random.random_range(-1.0f32..1.0);
            planes[*plane][bytes.clone()].copy_from_slice(&match self.number_type {
                (_, Storage::F16) => f16::from_f32(next).to_ne_bytes().into(),
                (_, Storage::Bf16) => bf16::from_f32(next).to_ne_bytes().into(),
                (precision, Storage::Full) => encode(&[next.into()], precision),
                _ => Vec::from_iter(bytes.clone().map(|_| random.random::<u8>())),
            });
        }
    }

    fn gather(&self, planes: &Planes) -> Vec<Complex64> {
        let part = |(plane, bytes): &(usize, Range<usize>)| {
            let bytes = &planes[*plane][bytes.clone()];
            match self.number_type {
                (_, Storage::F16) => pod_read_unaligned::<f16>(bytes).into(),
                (_, Storage::Bf16) => pod_read_unaligned::<bf16>(bytes).into(),
                (_, Storage::I8) => pod_read_unaligned::<i8>(bytes).into(),
                (_, Storage::U8) => bytes[0].into(),
                (_, Storage::I16) => pod_read_unaligned::<i16>(bytes).into(),
                (_, Storage::U16) => pod_read_unaligned::<u16>(bytes).into(),
                (Precision::F32, _) => pod_read_unaligned::<f32>(bytes).into(),
                (Precision::F64, _) => pod_read_unaligned::<f64>(bytes),
            }
        };
        let element =
            |parts: &Vec<_>| Complex64::new(part(&parts[0]), parts.get(1).map_or(0.0, part));
        self.places.iter().map(element).collect()
    }

    /// Gives each element the sum of all the values that share its place.
    fn added_up(&self, values: &[Complex64]) -> Vec<Complex64> {
        let mut sums = HashMap::<_, Complex64>::new();
        self.places
            .iter()
            .zip(values)
            .for_each(|(at, value)| *sums.entry(at).or_default() += value);
        self.places.iter().map(|at| sums[at]).collect()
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

/// Random data for the filters or an operand.
struct Given {
    values: Vec<Complex64>,
    /// `None` for a number.
    bytes: Option<Vec<u8>>,
}

/// For the filters if there are any, and then for each operand.
fn random_arguments(problem: &Problem, random: &mut StdRng) -> Vec<Given> {
    let filters = problem.filters().map(|it| (Storage::Full, it.elements(), it.is_real(), false));
    let operands = problem.operands().iter();
    let operands =
        operands.map(|(_, it)| (it.stored_as(), it.elements(), it.is_real(), it.is_number()));
    let draw = |(storage, count, is_real, is_number): (_, _, _, bool)| {
        let (side, bytes) = Side::packed((problem.precision(), storage), count, is_real);
        let mut planes = [vec![0; bytes], Vec::new()];
        side.fill(&mut planes, random);
        Given { values: side.gather(&planes), bytes: (!is_number).then(|| planes[0].clone()) }
    };
    filters.into_iter().chain(operands).map(draw).collect()
}

/// Runs a plan, and returns its input and output arrays as they are afterwards.
fn run(plan: &Plan, input: &Planes, given: &[Given]) -> fftune::Result<[Planes; 2]> {
    let (device, problem) = (plan.device(), plan.problem());
    let canaries = |bytes: u64| device.upload(&vec![CANARY; bytes as usize]);
    let input = [device.upload(&input[0])?, device.upload(&input[1])?];
    let separate = [canaries(problem.output_bytes(0))?, canaries(problem.output_bytes(1))?];
    let output = if problem.placement() == Placement::InPlace { &input } else { &separate };
    let work = canaries(plan.work_bytes())?;
    let mut pointers = Pointers::new(0, 0, work.pointer());
    [pointers.input, pointers.output] =
        [&input, output].map(|side| side.each_ref().map(Buffer::pointer));
    let upload = |given: &Given| given.bytes.as_ref().map(|bytes| device.upload(bytes)).transpose();
    let arrays = given.iter().map(upload).collect::<fftune::Result<Vec<_>>>()?;
    let argument = |(array, given): (&Option<Buffer<u8>>, &Given)| match array {
        Some(array) => RawArgument::Array(array.pointer()),
        None => RawArgument::Number(given.values[0]),
    };
    let arguments: Vec<_> = arrays.iter().zip(given).map(argument).collect();
    // SAFETY: the buffers have the sizes that the problem states, and outlive the wait in `to_vec`.
    unsafe { plan.execute_raw_with(&pointers, &arguments, &Stream::default_of(device)) }?;
    Ok([[input[0].to_vec()?, input[1].to_vec()?], [output[0].to_vec()?, output[1].to_vec()?]])
}

fn norm(values: &[Complex64]) -> f64 {
    values.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt()
}

fn largest<'a>(values: impl IntoIterator<Item = &'a Complex64>) -> f64 {
    values.into_iter().map(|value| value.norm()).fold(0.0, f64::max)
}

/// The output's elements before any sum, and the norm that their errors are judged against.
fn expected(
    problem: &Problem,
    mut input: Vec<Complex64>,
    given: &[Given],
) -> (Vec<Complex64>, f64) {
    let values: Vec<_> = given.iter().map(|given| given.values.clone()).collect();
    let (filters, operands) = values.split_at(usize::from(problem.filters().is_some()));
    // How much an expression can magnify an error in what it takes.
    let slope = |place: usize, text: Option<String>, taken: &[Complex64]| {
        let own = operands.iter().zip(problem.operands());
        let own = own.filter(|(_, it)| it.0.ends_with(&place.to_string())).flat_map(|it| it.0);
        let squares =
            if text.is_some_and(|it| it.contains("abs2")) { 2.0 * largest(taken) } else { 0.0 };
        largest(own).max(squares).max(1.0)
    };
    formulas::apply(problem, (0, &problem.input_lengths()), operands, &mut input);
    let padded = reference::padded(problem, &input);
    let mut gain = filters.first().map(largest);
    let whole = reference::transform(problem, &padded, |lengths, spectra| match filters {
        [filters] => reference::filter(problem, filters, spectra),
        _ => {
            gain = Some(slope(1, problem.spectrum(), spectra));
            formulas::apply(problem, (1, lengths), operands, spectra)
        }
    });
    let spread = gain
        .map_or(0.0, |gain| norm(&padded) * gain * problem.points() as f64 * problem.scale().abs());
    let mut output = reference::cropped(problem, &whole);
    formulas::apply(problem, (2, &problem.output_lengths()), operands, &mut output);
    let carried = norm(&whole).max(spread) * slope(2, problem.store(), &whole);
    let size = carried.max(norm(&output)).max(f64::MIN_POSITIVE);
    (output, size)
}

/// Why a plan is wrong, if it is.
pub fn fault_of(plan: &Plan) -> Option<String> {
    let problem = plan.problem();
    let from = Side::new(problem, problem.input(), &problem.input_lengths());
    let to = Side::new(problem, problem.output(), &problem.output_lengths());
    let mut random = StdRng::seed_from_u64(problem.points());
    let mut input = [0, 1].map(|plane| vec![CANARY; problem.input_bytes(plane) as usize]);
    from.fill(&mut input, &mut random);
    let given = random_arguments(problem, &mut random);
    let [mut input_after, mut output] = match run(plan, &input, &given) {
        Ok(arrays) => arrays,
        Err(error) => return Some(error.to_string()),
    };
    let ((terms, size), found) =
        (expected(problem, from.gather(&input), &given), to.gather(&output));
    let differences: Vec<_> = to.added_up(&terms).iter().zip(&found).map(|(a, b)| a - b).collect();
    // Each sum is compared once for each of its terms, and has the errors of them all.
    let most_terms = largest(&to.added_up(&vec![Complex64::ONE; terms.len()]));
    let slack = if problem.has_expressions() { 2.0 * most_terms } else { 1.0 };
    let (error, bound) = (norm(&differences) / size, problem.error_bound() * slack);
    if error.is_nan() || error > bound {
        return Some(format!("the error is {error:e}, over the bound of {bound:e}"));
    }
    if problem.transform() == Transform::R2c
        && problem.store().is_none()
        && !problem.adds_overlaps()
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
