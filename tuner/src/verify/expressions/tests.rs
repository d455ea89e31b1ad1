//! Right plans pass, however ill-conditioned their expressions are, and nearly right ones do not.

use crate::verify::tests::checkers;
use crate::verify::{Checker, Verdict};
use fftune::internal::methods::PlanInternals;
use fftune::{Device, Error, Plan, Planner, Problem};
use rand::prelude::*;

fn plan(text: &str) -> Plan {
    Planner::new(&Device::cpu().unwrap()).plan(&text.parse().expect(text)).unwrap()
}

/// Of the plan for a problem with the same buffers as the checker's.
fn verdict(checker: &mut Checker, plan: &Plan) -> Verdict {
    let operands = checker.operands.arguments().to_vec();
    // SAFETY: the two problems have buffers of the same sizes.
    let verdict = checker.check_run(plan.work_bytes(), |pointers, stream| unsafe {
        plan.enqueue_part(None, pointers, &operands, stream)
    });
    verdict.unwrap()
}

#[test]
fn right_plans_pass_and_those_of_a_slightly_other_problem_fail() {
    // Each with what would make it wrong.
    for (template, mistake) in [
        (
            "r2c:f32:N:batch=9:idist=4:load=x*w:store=abs2(x):operand.w=real[N]:sum=0",
            ["x*w", "x*w*1.0001"],
        ),
        ("c2r:f64:N:batch=5:odist=5:store=x*w:operand.w=real[N]:overlap-add", ["x*w", "x*w+1e-11"]),
        ("conv:f32:Nx4:spectrum=x/abs(x)", ["abs(x)", "(abs(x)+0.01)"]),
        ("rconv:f32:Nx3:oshift:spectrum=x*h:operand.h=complex[3x1]", ["x*h", "x*conj(h)"]),
        ("rconv:f64:N:batch=4:filters=2:correlate:load=x*s:operand.s=real", [":correlate", ""]),
        ("conv:f32:6xN:load=x*c:store=x*conj(c):operand.c=complex[3xNx6]:sum=0", ["conj(c)", "c"]),
        ("c2c:f32:N:batch=3:store=exp(x):scale=50", ["exp(x)", "exp(1.001*x)"]),
        ("c2c:f32:N:batch=9:store=where(real(x)>0.3,x,0)", [">0.3", ">-3"]),
        ("r2c:f64:N:load=log(x):store=log(x)", ["load=log(x)", "load=log(x+1e-9)"]),
        ("c2r:f32:N:store=sqrt(x)", ["sqrt(x)", "x**0.501"]),
        ("dct2:f32:Nx2:oextent=5x2:load=x*m:operand.m=u8[N]", ["dct2", "dst2"]),
        ("r2c:f32:N:istorage=u8", ["u8", "i8"]),
        ("c2c:f64:N:istorage=i16:itype=CP:istride=2:inverse", ["i16", "u16"]),
        ("c2c:f32:Nx3:in:istorage=i8", ["i8", "u8"]),
        ("c2c:f32:Nx3:itype=R", ["itype=R", "itype=R:inverse"]),
        ("r2c:f32:N:batch=6:istorage=u16:ostorage=f16:store=abs(x):scale=0.01", ["abs", "real"]),
    ] {
        for text in ["12", "1000"].map(|length| template.replace('N', length)) {
            let (right, wrong) = (plan(&text), plan(&text.replace(mistake[0], mistake[1])));
            for mut checker in checkers(&text) {
                let found = verdict(&mut checker, &right);
                assert!(
                    found.wrong.is_none() && found.error < 0.5 * found.bound,
                    "{text}: {found:?}"
                );
                assert!(verdict(&mut checker, &wrong).wrong.is_some(), "{text}");
            }
        }
    }
}

#[test]
fn a_large_peak_in_the_spectrum_is_no_wrong_output() {
    for text in ["r2c:f32:262144:load=abs(x)+100", "c2c:f32:500x500:istorage=u16"] {
        let mut checker = Checker::new(&Device::cpu().unwrap(), &text.parse().unwrap()).unwrap();
        assert_eq!(checker.check(&plan(text)).unwrap().wrong, None, "{text}");
    }
}

#[test]
fn what_cannot_be_judged_is_not_passed() {
    let problem = "r2c:f32:8:load=log(-abs(x))".parse().unwrap();
    let refusal = Checker::new(&Device::cpu().unwrap(), &problem).err().unwrap();
    assert!(refusal.to_string().contains("overflow or have no value"), "{refusal}");
}

fn random_expression(random: &mut StdRng, depth: u32) -> String {
    let forms = "(A+A) (A-A) (A*A) (A/A) (-A) (A**A) (A**2) (A**-1.5) conj(A) real(A) imag(A) abs(A) \
                 abs2(A) sqrt(A) exp(A) log(A) sin(A) cos(A) min(A,A) max(A,A) where(A,A,A) (A<A) \
                 (A<=A) (A>A) (A>=A) (A==A) (A!=A)";
    let forms = if depth == 0 || random.random_bool(0.2) { "x x x w 0.3 2 1j" } else { forms };
    let form = forms.split(' ').choose(random).unwrap();
    let expand =
        |sign: char| if sign == 'A' { random_expression(random, depth - 1) } else { sign.into() };
    form.chars().map(expand).collect()
}

#[test]
fn plans_for_random_expressions_pass() {
    let cases = std::env::var("FFTUNE_TEST_CASES").map_or(400, |count| count.parse().unwrap());
    let (device, mut checked) = (Device::cpu().unwrap(), 0);
    for seed in 0..cases {
        let random = &mut StdRng::seed_from_u64(seed);
        let mut pick = |words: &'static str| words.split(' ').choose(random).unwrap();
        let (kind, place) =
            (pick("c2c r2c c2r conv rconv dst3"), pick("load spectrum store store"));
        let (precision, lengths) = (pick("f32 f64"), pick("1 16 45 67 10x9 256"));
        let (operand, sum) = (pick("real complex[3x1x1] i8[3x1x1]"), pick(":out :out :sum=0"));
        let expression = random_expression(random, 3);
        let declaration = expression.replace("where", "").contains('w').then_some(operand);
        let declaration = declaration.map(|it| format!(":operand.w={it}")).unwrap_or_default();
        let text =
            format!("{kind}:{precision}:{lengths}:batch=3:{place}={expression}{declaration}{sum}");
        let Ok(problem) = text.parse::<Problem>() else { continue };
        match Checker::new(&device, &problem) {
            Ok(mut checker) => {
                assert_eq!(checker.check(&plan(&text)).unwrap().wrong, None, "{text}")
            }
            Err(Error::Unsupported(_)) => continue,
            Err(error) => panic!("{text}: {error}"),
        }
        checked += 1;
    }
    assert!(checked > cases / 3, "{checked}");
}
