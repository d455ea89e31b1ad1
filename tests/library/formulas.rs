//! A few expressions with their meanings in Rust, and random problems that have them.

use fftune::{Kind, Precision, Problem, Storage, Transform};
use num_complex::Complex64;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

/// Takes `x`, and the operands in the order of [`NAMES`].
type Meaning = fn(Complex64, [Complex64; 3]) -> Complex64;

/// A real array, a complex array and a real number. Each place adds its own digit.
const NAMES: [&str; 3] = ["r", "c", "s"];

/// None grows faster than `x` squared, where the operands are at most 1.
const EXPRESSIONS: [(&str, Meaning); 10] = [
    ("x * r", |x, [r, ..]| x * r),
    ("x * conj(c)", |x, [_, c, _]| x * c.conj()),
    ("x * s + r", |x, [r, _, s]| x * s + r),
    ("x + 0.5", |x, _| x + 0.5),
    ("abs2(x)", |x, _| x.norm_sqr().into()),
    ("abs(x) * r", |x, [r, ..]| x.norm() * r),
    ("x * exp(1j * r)", |x, [r, ..]| x * (Complex64::I * r).exp()),
    ("x / (abs(x) + 1)", |x, _| x / (x.norm() + 1.0)),
    ("where(r > 0, x, s)", |x, [r, _, s]| if r.re > 0.0 { x } else { s }),
    ("imag(x * c) - r", |x, [r, c, _]| (x * c).im - r),
];

/// The text as it prints, with the digit of a place after each name.
fn numbered(text: &str, place: usize) -> String {
    let word = |word: &str| {
        let (name, rest) =
            word.split_at(word.trim_end_matches(|it: char| !it.is_alphanumeric()).len());
        if NAMES.contains(&name) { format!("{name}{place}{rest}") } else { word.into() }
    };
    text.replace(' ', "").split_inclusive(|it: char| !it.is_alphanumeric()).map(word).collect()
}

/// For each element of an array over some lengths and the loops, in packed order, where `steps` lead.
pub fn indices(problem: &Problem, lengths: &[u64], steps: &[u64]) -> Vec<u64> {
    let dimensions = lengths.iter().chain(problem.loops()).zip(steps);
    dimensions.fold(vec![0], |faster, (length, stride)| {
        let moved = |step| faster.iter().map(move |index| index + step * stride);
        (0..*length).flat_map(moved).collect()
    })
}

/// Applies the expression at a place, if there is one, to packed values with these lengths.
pub fn apply(
    problem: &Problem,
    (place, lengths): (usize, &[u64]),
    operands: &[Vec<Complex64>],
    values: &mut [Complex64],
) {
    let Some(text) = &[problem.load(), problem.spectrum(), problem.store()][place] else { return };
    let meaning = EXPRESSIONS.iter().find(|it| numbered(it.0, place) == *text).expect(text).1;
    let arrays = NAMES.map(|name| {
        let at = problem.operands().iter().position(|it| it.0 == format!("{name}{place}"))?;
        let indices = indices(problem, lengths, problem.operands()[at].1.steps());
        Some(Vec::from_iter(indices.iter().map(|index| operands[at][*index as usize])))
    });
    for (at, x) in values.iter_mut().enumerate() {
        *x = meaning(
            *x,
            arrays.each_ref().map(|it| it.as_ref().map_or(Complex64::ZERO, |it| it[at])),
        );
    }
}

fn joined(numbers: impl IntoIterator<Item = u64>) -> String {
    Vec::from_iter(numbers.into_iter().map(|number| number.to_string())).join("x")
}

fn storage(random: &mut StdRng, problem: &Problem) -> &'static str {
    let small = ["i8", "u8", "i16", "u16", "f16", "bf16"];
    small[..if problem.precision() == Precision::F32 { 6 } else { 4 }].choose(random).unwrap()
}

/// The words for a random expression at a place, whose array has these lengths.
fn expression(
    random: &mut StdRng,
    problem: &Problem,
    place: usize,
    lengths: &[u64],
) -> Vec<String> {
    let text = numbered(EXPRESSIONS.choose(random).unwrap().0, place);
    let mut words = vec![format!("{}={text}", ["load", "spectrum", "store"][place])];
    for name in NAMES.iter().filter(|name| text.contains(&format!("{name}{place}"))) {
        // The input is broadcast along a loop that only an operand has.
        let loops = problem.loops().iter().map(|length| if *length == 1 { 3 } else { *length });
        let all = lengths.iter().copied().chain(loops);
        let own: Vec<_> =
            all.map(|length| if random.random_bool(0.6) { length } else { 1 }).collect();
        let shape = joined(own.iter().rev().copied());
        let strides = match random.random_bool(0.2) {
            true => format!("@{}", joined(own.iter().map(|_| random.random_range(1..5)))),
            false => String::new(),
        };
        // A phase of 30,000 has few digits left.
        let is_small = random.random_bool(0.25) && !text.contains("exp");
        words.push(match (*name, is_small.then(|| storage(random, problem))) {
            ("s", _) => format!("operand.s{place}=real"),
            ("r", storage) => {
                format!("operand.r{place}={}[{shape}]{strides}", storage.unwrap_or("real"))
            }
            (_, Some(storage)) => format!("operand.c{place}=complex-{storage}[{shape}]{strides}"),
            (_, None) => format!("operand.c{place}=complex[{shape}]{strides}"),
        });
    }
    words
}

/// Output strides for rows that overlap along the slowest axis and the first loop.
fn overlapping(random: &mut StdRng, problem: &Problem) -> [String; 3] {
    let extents = problem.output_lengths();
    let strides: Vec<u64> =
        (0..extents.len()).map(|axis| extents[..axis].iter().product()).collect();
    let (hop, all) =
        (random.random_range(1..=extents[extents.len() - 1]), extents.iter().product::<u64>());
    let loops = problem.loops();
    let mut distances: Vec<u64> =
        (0..loops.len()).map(|at| all * loops[..at].iter().product::<u64>()).collect();
    distances[0] = hop * strides[strides.len() - 1];
    [
        format!("ostride={}", joined(strides)),
        format!("odist={}", joined(distances)),
        "overlap-add".into(),
    ]
}

/// The same transforms with some of: expressions, sums, rows that overlap, and real or integer input.
pub fn with_expressions(random: &mut StdRng, problem: &Problem) -> Problem {
    let text = problem.to_string();
    let mut spectrum = problem.lengths().to_vec();
    if problem.transform() == Transform::Rconv {
        spectrum[0] = spectrum[0] / 2 + 1;
    }
    let arrays = [problem.input_lengths(), spectrum, problem.output_lengths()];
    loop {
        let mut words: Vec<_> = text.split(':').map(String::from).collect();
        let mut replace = |keys: &[&str], new: &[String]| {
            words.retain(|word| !keys.iter().any(|key| word.starts_with(key)));
            words.extend_from_slice(new);
        };
        for (place, lengths) in arrays.iter().enumerate() {
            if random.random_bool(0.6) && (place != 1 || problem.transform().is_convolution()) {
                let filters: &[&str] = if place == 1 { &["filter", "correlate"] } else { &[] };
                replace(filters, &expression(random, problem, place, lengths));
            }
        }
        if random.random_bool(0.15) {
            replace(&["istorage"], &[format!("istorage={}", storage(random, problem))]);
        }
        if random.random_bool(0.2) && problem.kind() != Kind::R2c {
            replace(&["itype"], &["itype=R".into()]);
        }
        if random.random_bool(0.15) {
            replace(&["ostride", "odist"], &overlapping(random, problem));
        }
        let summed = (0..problem.loops().len()).filter(|_| random.random_bool(0.35));
        let summed = Vec::from_iter(summed.map(|at| at.to_string())).join(",");
        if !summed.is_empty() {
            replace(&[], &[format!("sum={summed}")]);
        }
        // Many draws are refused, such as sums in place and complex values for r2c.
        match words.join(":").parse::<Problem>() {
            Ok(drawn) if !overflows(&drawn) => return drawn,
            _ => continue,
        }
    }
}

fn overflows(problem: &Problem) -> bool {
    let has_integers = problem.input().storage().is_integer()
        || problem.operands().iter().any(|it| it.1.stored_as().is_integer());
    let squares =
        [problem.spectrum(), problem.store()].iter().flatten().any(|it| it.contains("abs2"));
    let grows = has_integers
        || squares
        || problem.has_expressions() && problem.transform().is_convolution();
    (problem.output().storage() == Storage::F16 && grows) || (has_integers && squares)
}
