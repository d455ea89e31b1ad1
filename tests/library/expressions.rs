//! The caller's own work around a transform.

use crate::execution::{interpreter, noise, planner};
use crate::formulas::with_expressions;
use crate::harness::{check, check_every_tree, space};
use crate::random_problems::bare_problem;
use crate::recipes::{cases, own_threads, with_small_cache};
use fftune::internal::methods::DeviceInternals;
use fftune::internal::search::Effort;
use fftune::{Complex, Device, Element, Error, Plan, Problem};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

fn devices() -> Vec<Device> {
    vec![interpreter("tiny"), Device::cpu().unwrap()]
}

fn run<T: Element, U: Element + Default>(plan: &Plan, input: &[T]) -> Vec<U> {
    let mut output = vec![U::default(); plan.problem().output_elements(0) as usize];
    plan.transform(input, &mut output).unwrap();
    output
}

/// A plan for each tree that the tuner would list.
fn plans(device: &Device, problem: &str) -> Vec<Plan> {
    let problem: Problem = problem.parse().unwrap();
    let trees = space(&problem, device.description()).trees(Effort::Rapid).into_iter();
    trees.map(|tree| planner(device).recipe(tree.recipe).plan(&problem).unwrap()).collect()
}

#[test]
fn random_problems_with_expressions_are_right_and_parse_as_they_print() {
    for device in devices() {
        let description = with_small_cache(&device);
        let one = |seed: u64| {
            let (bare, mut random) = bare_problem(seed + (9 << 20));
            let problem = with_expressions(&mut random, &bare);
            assert_eq!(problem.to_string().parse().as_ref(), Ok(&problem));
            let space = space(&problem, &description);
            let candidate = match seed % 3 {
                0 => space.best(),
                _ => space.random(&mut |count| random.random_range(0..count)),
            };
            check(&device, &problem, &candidate.unwrap());
        };
        own_threads().install(|| (0..cases(600)).into_par_iter().for_each(one));
    }
}

#[test]
fn every_tree_is_right_fused_or_not() {
    check_every_tree(
        "r2c:f32:64:batch=300:idist=16:load=x*r0:store=abs2(x):operand.r0=real[64]:sum=0",
    );
    check_every_tree("c2r:f64:48:batch=9:odist=20:store=x*r2:operand.r2=real[48]:overlap-add");
    // Channels come last, and the frames have a hop of 1.
    check_every_tree(
        "c2c:f32:8:batch=15:loops=3x5:istride=15:idist=1x3:ostride=3:odist=1x3:overlap-add",
    );
    check_every_tree("rconv:f32:12x10:batch=3:istorage=i16:spectrum=x/(abs(x)+1)");
    check_every_tree(
        "conv:f32:10x8:ishift:oshift:load=x*conj(c0):spectrum=x*r1:store=x*conj(c2):sum=0\
         :operand.c0=complex[5x8x10]:operand.r1=u8[8x10]:operand.c2=complex[5x8x10]",
    );
}

#[test]
fn overlap_add_follows_its_transform_through_a_ring() {
    let device = interpreter("tiny");
    let problem: Problem =
        "c2r:f32:32:batch=140:loops=7x20:odist=12x104:store=x*r2:operand.r2=real[32]:overlap-add"
            .parse()
            .unwrap();
    let recipe =
        "EXPRESSIONS[REAL_EVEN[REAL_STEP(fuse=next), STOCKHAM(lag=1)], MAP(fuse=previous), _]";
    let candidate =
        space(&problem, device.description()).complete(&recipe.parse().unwrap()).unwrap();
    let [launch] = &candidate.schedule.launches[..] else { panic!("{}", candidate.recipe) };
    assert!(launch.spec.pipeline.as_ref().unwrap().ring.is_some());
    check(&device, &problem, &candidate);
}

/// `function` of each argument, by a transform of one point.
fn evaluate<T: Element + Default>(device: &Device, function: &str, arguments: &[T]) -> Vec<T>
where
    Complex<T>: Element + Default,
{
    let (precision, count) = (format!("f{}", 8 * size_of::<T>()), arguments.len());
    let problem = format!("r2c:{precision}:1:batch={count}:load={function}");
    let plan = planner(device).plan(&problem.parse().unwrap()).unwrap();
    run::<T, Complex<T>>(&plan, arguments).into_iter().map(|bin| bin.re).collect()
}

#[test]
fn elementary_functions_are_within_four_ulp_for_any_argument() {
    let mut random = StdRng::seed_from_u64(1);
    let special = [0.0, -0.0, 1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    // Every magnitude, moderate numbers, and the nearest to multiples of a quarter turn.
    let mut doubles = Vec::from_iter((0..3000).map(|_| f64::from_bits(random.random())));
    let mut singles = Vec::from_iter((0..3000).map(|_| f32::from_bits(random.random())));
    let quarters = (0..1500).map(|at| f64::from(at * at) * std::f64::consts::FRAC_PI_2);
    let moderate = (0..3000).map(|at| random.random_range(-1.0..1.0) * 2f64.powi(at % 12 - 1));
    for argument in moderate.chain(quarters).chain(special) {
        doubles.push(argument);
        singles.push(argument as f32);
    }
    // Of all numbers, these come closest to such a multiple. The C library's cosine is 8 ulp off at the second.
    singles.push(16367173.0 * 2f32.powi(72));
    for device in devices() {
        let found = evaluate(&device, "cos(x)", &[6381956970095103.0 * 2f64.powi(797)])[0];
        assert!((found / -4.687165924254628e-19 - 1.0).abs() < 2.0 * f64::EPSILON);
    }
    let exp: fn(f64) -> f64 = f64::exp;
    let functions =
        [("exp(x)", exp), ("log(x)", f64::ln), ("sin(x)", f64::sin), ("cos(x)", f64::cos)];
    for (device, (text, function)) in devices().iter().flat_map(|it| functions.map(|f| (it, f))) {
        for (x, found) in doubles.iter().zip(evaluate(device, text, &doubles)) {
            let wanted = function(*x);
            let ulp = wanted.abs().next_up() - wanted.abs();
            let is_same = found == wanted || (found.is_nan() && wanted.is_nan());
            assert!(is_same || (found - wanted).abs() <= 3.0 * ulp, "{text} of {x:e} is {found:e}");
        }
        for (x, found) in singles.iter().zip(evaluate(device, text, &singles)) {
            let wanted = function(f64::from(*x)) as f32;
            let ulp = wanted.abs().next_up() - wanted.abs();
            let is_same = found == wanted || (found.is_nan() && wanted.is_nan());
            assert!(is_same || (found - wanted).abs() <= 3.0 * ulp, "{text} of {x:e} is {found:e}");
        }
    }
}

#[test]
fn a_nan_stays_in_its_item_unless_it_is_summed() {
    let words = ["32:batch=12", "15:batch=12", "6x5:batch=12", "32:batch=12:loops=4x3:sum=1"];
    for (device, words) in devices().iter().flat_map(|it| words.map(|words| (it, words))) {
        for plan in plans(device, &format!("r2c:f32:{words}:load=exp(x):store=abs(x)")) {
            let mut input = noise(plan.problem().input_elements(0), 1);
            input[plan.problem().points() as usize * 5 + 1] = f32::NAN;
            let output: Vec<f32> = run(&plan, &input);
            let item = plan.problem().output_lengths().iter().product::<u64>() as usize;
            let spoilt = if words.contains("sum") { 1 } else { 5 };
            for (at, bins) in output.chunks(item).enumerate() {
                assert_eq!(bins.iter().any(|bin| bin.is_nan()), at == spoilt, "{plan:?}");
            }
        }
    }
}

#[test]
fn c2c_of_real_data_is_exactly_hermitian() {
    let shapes = [[64, 1], [45, 1], [83, 1], [10, 6], [9, 7], [1200, 1]];
    for (device, [n, m]) in devices().iter().flat_map(|it| shapes.map(|shape| (it, shape))) {
        for plan in plans(device, &format!("c2c:f32:{n}x{m}:itype=R")) {
            let output: Vec<Complex<f32>> = run(&plan, &noise((n * m) as u64, 2));
            let image = |at: usize| (n - at % n) % n + (m - at / n) % m * n;
            assert!((0..n * m).all(|at| output[at] == output[image(at)].conj()), "{plan:?}");
        }
    }
}

#[test]
fn bad_requests_are_refused_with_their_cause_and_place() {
    let long = format!("c2c:f32:8:load={}x", "x+".repeat(3000));
    let large =
        format!("c2c:f32:8:load=x{}", String::from_iter((0..99).map(|it| format!("+{it}"))));
    let deep = format!("c2c:f32:8:load={}x", "(".repeat(2000));
    let requests = [
        ("c2c:f32:8:load=x * * 2", "at column 5: x * <HERE>* 2"),
        ("c2c:f32:8:load=x^2", "a power is written **"),
        ("c2c:f32:8:load=2 x", "an operator such as * is missing, at column 3"),
        ("c2c:f32:8:load=abs(x", "column 6"),
        ("c2c:f32:8:store=x * w", "x * <HERE>w"),
        ("c2c:f32:8:store=tan(x)", "<HERE>tan"),
        ("c2c:f32:8:store=max(x, 0)", "complex"),
        ("r2c:f32:8:load=1j * x", "is complex, but r2c takes real data"),
        ("c2c:f32:8:spectrum=x", "it is for conv and rconv"),
        ("r2c:f32:8:store=x*w:operand.w=real[8]", "w has the shape (8), which does not broadcast"),
        ("c2c:f32:8:load=x*w:operand.w=real[8]:operand.v=real", "no expression uses v"),
        ("c2c:f32:8:load=x*w:operand.w=real(8)", "is not a type and shape"),
        ("c2c:f32:8:batch=2:sum=1", "axis 1 is transformed"),
        ("c2c:f32:8:batch=2:in:sum=0", "it cannot be in place"),
        ("c2c:f32:8:in:load=x*w:operand.w=real[3x8]", "the input cannot be broadcast"),
        ("c2c:f32:8:batch=2:odist=4", "overlap"),
        ("c2c:f32:8:ostorage=i16", "i16"),
        (&long, "past the limit of 4096 bytes"),
        (&large, "128"),
        (&deep, "128"),
    ];
    for (request, cause) in requests {
        let error = request.parse::<Problem>().unwrap_err().to_string();
        assert!(error.contains(cause), "{request}: {error}");
    }
}

#[test]
fn operands_are_checked_at_each_execution() {
    let device = interpreter("tiny");
    let problem = "c2c:f32:4:in:load=x*w*s:operand.w=complex[4]:operand.s=real".parse().unwrap();
    let mut runner = planner(&device).plan(&problem).unwrap().runner().unwrap();
    let mut data = device.upload(&[Complex::new(1f32, 0.0); 4]).unwrap();
    let (ones, reals) =
        (device.upload(&[Complex::new(1f32, 0.0); 4]).unwrap(), device.zeros::<f32>(8).unwrap());
    let mut refusal =
        |operands: &[_]| runner.run_in_place_with(&mut data, operands).unwrap_err().to_string();
    assert!(refusal(&[(&ones).into()]).contains("1 were given, and the problem takes w, s"));
    assert!(refusal(&[(&reals).into(), 2.0.into()]).contains("w: its elements are f32"));
    assert!(
        refusal(&[ones.view(..3).unwrap().into(), 2.0.into()]).contains("w: it has 3 elements")
    );
    assert!(refusal(&[(&ones).into(), Complex::I.into()]).contains("s: it is real"));
    let pointers = fftune::Pointers::new(data.pointer(), data.pointer(), 0);
    let inside =
        [fftune::RawArgument::Array(data.pointer() + 8), fftune::RawArgument::Number(Complex::ONE)];
    // SAFETY: it is refused before anything runs.
    let outcome = unsafe {
        runner.plan().execute_raw_with(&pointers, &inside, &fftune::Stream::default_of(&device))
    };
    assert!(outcome.unwrap_err().to_string().contains("w: it overlaps the output"));
    for (number, total) in [(2.0, 8.0), (0.5, 4.0)] {
        runner.run_in_place_with(&mut data, &[(&ones).into(), number.into()]).unwrap();
        assert_eq!(data.to_vec().unwrap()[0].re, total);
    }
}

#[test]
fn any_text_is_an_expression_that_prints_as_it_parses_or_a_clear_error() {
    let pieces = "x x x w s ( ) ( ) , + - * / ** < == >= 2 0.5 1e999 1e-3 1j .j 0x abs( exp( min( where( é \0 \u{2212}";
    let (pieces, mut random) = (Vec::from_iter(pieces.split(' ')), StdRng::seed_from_u64(3));
    let build = |text: &str| {
        let operands =
            [("w", "complex[4]"), ("s", "real")].into_iter().filter(|it| text.contains(it.0));
        let declared =
            operands.fold(Problem::c2c([4]), |all, it| all.operand(it.0, it.1.parse().unwrap()));
        declared.load(text).build()
    };
    let mut accepted = 0;
    for _ in 0..cases(20_000) {
        let length = random.random_range(0..9);
        let text = String::from_iter((0..length).map(|_| *pieces.choose(&mut random).unwrap()));
        match build(&text) {
            Ok(problem) => {
                assert_eq!(problem.to_string().parse(), Ok(problem), "{text}");
                accepted += 1;
            }
            Err(error) => assert!(matches!(error, Error::Invalid { .. }), "{text}: {error}"),
        }
    }
    assert!(accepted > 100);

    let longer_in_print = (0..9).fold(".5".to_owned(), |it, _| format!("min({it},{it})"));
    assert!(build(&longer_in_print).unwrap_err().to_string().contains("4096 bytes"));
}
