//! Evaluates an expression in `f64`, along with how far a right plan may stray from each value.
//!
//! No fixed bound is fair to `x / abs(x)` near 0, or to `x > 1` near 1. So each function passes on the
//! doubt of its arguments, as much magnified as it magnifies errors there, and adds its own rounding.

use fftune::Precision;
use fftune_kernels::expression::{Step, VALUE};
use num_complex::Complex64;

/// No error is taken to be more than so many doubts. Within that of a jump, either side is right.
const REACH: f64 = 8.0;
/// The rounding of the plan and of this reference together, in epsilons.
const ARITHMETIC_ROUNDING: f64 = 2.0;
const ELEMENTARY_ROUNDING: f64 = 6.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Inexact {
    pub value: Complex64,
    /// The error that is allowed. Infinite where any result is right, as after an overflow.
    pub doubt: f64,
}

impl Inexact {
    const UNKNOWN: Self = Self { value: Complex64::ZERO, doubt: f64::INFINITY };

    pub fn exact(value: Complex64) -> Self {
        Self { value, doubt: 0.0 }
    }

    fn reach(self) -> f64 {
        REACH * self.doubt
    }

    /// The least size that it may have.
    fn least(self) -> f64 {
        (size(self.value) - self.reach()).max(0.0)
    }

    /// Whether a root or a logarithm of it may come out on either side of the negative axis.
    fn is_on_the_cut(self) -> bool {
        self.value.re < self.reach() && self.value.im.abs() <= self.reach()
    }
}

/// Quicker than `norm`. It overflows only past [`Arithmetic::largest`].
pub fn size(value: Complex64) -> f64 {
    value.norm_sqr().sqrt()
}

/// That of a plan.
#[derive(Clone, Copy)]
pub struct Arithmetic {
    pub precision: Precision,
    pub epsilon: f64,
    /// Numbers below this may lose their digits, and those above the next may overflow. In `f64`,
    /// they leave room to be squared.
    pub smallest: f64,
    pub largest: f64,
}

impl Arithmetic {
    pub fn of(precision: Precision) -> Self {
        let (epsilon, smallest, largest) = match precision {
            Precision::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into(), 1e37),
            Precision::F64 => (f64::EPSILON, 1e-140, 1e140),
        };
        Self { precision, epsilon, smallest, largest }
    }

    /// A result that is rounded by so many epsilons, on top of the doubt from its arguments.
    pub fn rounded(self, value: Complex64, doubt: f64, epsilons: f64) -> Inexact {
        let doubt = doubt + epsilons * self.epsilon * size(value) + self.smallest;
        match size(value) + REACH * doubt < self.largest {
            true => Inexact { value, doubt },
            false => Inexact::UNKNOWN,
        }
    }

    /// `steps` are an expression's. `values` is scratch space.
    pub fn evaluate(
        self,
        steps: &[(Step, bool)],
        x: Inexact,
        operand: impl Fn(&str) -> Complex64,
        values: &mut Vec<Inexact>,
    ) -> Inexact {
        values.clear();
        for &(step, is_real) in steps {
            let value = match step {
                Step::Name(VALUE) => x,
                Step::Name(name) => Inexact::exact(operand(name)),
                Step::Number(number) => self.number(number, is_real),
                Step::Call("-", &[only]) => Inexact { value: -values[only].value, ..values[only] },
                Step::Call(function, arguments) => {
                    let taken = [0, 1, 2].map(|at| values[arguments[at.min(arguments.len() - 1)]]);
                    self.call(function, taken, is_real)
                }
            };
            values.push(value);
        }
        values[values.len() - 1]
    }

    fn number(self, number: f64, is_real: bool) -> Inexact {
        let held = if self.precision == Precision::F32 { (number as f32).into() } else { number };
        let value = if is_real { number.into() } else { Complex64::I * number };
        if held == number { Inexact::exact(value) } else { self.rounded(value, 0.0, 1.0) }
    }

    pub fn product(self, a: Inexact, b: Inexact) -> Inexact {
        let doubt = (size(a.value) + a.reach()) * b.doubt + size(b.value) * a.doubt;
        self.rounded(a.value * b.value, doubt, ARITHMETIC_ROUNDING)
    }

    /// A function of fewer than three arguments has its last one repeated.
    fn call(self, function: &str, [a, b, c]: [Inexact; 3], is_real: bool) -> Inexact {
        let (x, y, both) = (a.value, b.value, a.doubt + b.doubt);
        let arithmetic = |value, doubt| self.rounded(value, doubt, ARITHMETIC_ROUNDING);
        let elementary = |value, doubt| self.rounded(value, doubt, ELEMENTARY_ROUNDING);
        let truth = |holds: bool| Inexact {
            value: f64::from(holds).into(),
            doubt: f64::from(both > 0.0 && size(x - y) <= REACH * both),
        };
        // What a function that is as steep as it is large passes on, relative to its size.
        let growth = || a.reach().exp_m1() / REACH;
        match function {
            "<" => truth(x.re < y.re),
            "<=" => truth(x.re <= y.re),
            ">" => truth(x.re > y.re),
            ">=" => truth(x.re >= y.re),
            "==" => truth(x == y),
            "!=" => truth(x != y),
            "+" => arithmetic(x + y, both),
            "-" => arithmetic(x - y, both),
            "*" => self.product(a, b),
            "/" => elementary(x / y, (a.doubt + size(x / y) * b.doubt) / b.least()),
            "**" => self.power(a, b, is_real),
            "conj" => Inexact { value: x.conj(), ..a },
            "real" => Inexact { value: x.re.into(), ..a },
            "imag" => Inexact { value: x.im.into(), ..a },
            "abs" => arithmetic(size(x).into(), a.doubt),
            "abs2" => Inexact { value: x.norm_sqr().into(), ..self.product(a, a) },
            "sqrt" => self.power(a, Inexact::exact(0.5.into()), is_real),
            "exp" => elementary(x.exp(), x.re.exp() * growth()),
            "log" => self.logarithm(a, is_real),
            "sin" | "cos" => {
                let value = if function == "sin" { x.sin() } else { x.cos() };
                elementary(value, x.im.cosh() * growth())
            }
            "min" | "max" => {
                let takes_first = (x.re < y.re) == (function == "min");
                let chosen = if takes_first { a } else { b };
                if size(x - y) > REACH * both { chosen } else { Inexact { doubt: both, ..chosen } }
            }
            "where" => {
                let (chosen, other) = if x == Complex64::ZERO { (c, b) } else { (b, c) };
                let either = size(chosen.value - other.value) + chosen.doubt + other.doubt;
                let is_sure = a.doubt == 0.0 || a.least() > 0.0;
                if is_sure { chosen } else { Inexact { doubt: either, ..chosen } }
            }
            _ => unreachable!("the reference lacks the function {function}"),
        }
    }

    fn logarithm(self, a: Inexact, is_real: bool) -> Inexact {
        let doubt = a.doubt / a.least();
        if is_real {
            return self.rounded(a.value.re.ln().into(), doubt, ELEMENTARY_ROUNDING);
        }
        let jump = if a.is_on_the_cut() { std::f64::consts::TAU } else { 0.0 };
        // The size is rounded before its logarithm is taken, which may be 0.
        let doubt = doubt + jump + ARITHMETIC_ROUNDING * self.epsilon;
        self.rounded(a.value.ln(), doubt, ELEMENTARY_ROUNDING)
    }

    fn power(self, a: Inexact, b: Inexact, is_real: bool) -> Inexact {
        let (base, exponent) = (a.value, b.value);
        let whole = Some(exponent.re as i32).filter(|it| exponent == f64::from(*it).into());
        let value = match whole {
            Some(whole) if !is_real => base.powi(whole),
            _ if is_real => base.re.powf(exponent.re).into(),
            _ => base.powc(exponent),
        };
        if a.least() == 0.0 {
            let may_be_nan = is_real && whole.is_none() && a.doubt > 0.0;
            let is_small = exponent.im == 0.0 && exponent.re > b.reach() && !may_be_nan;
            let doubt = (2.0 * a.reach()).powf(exponent.re - b.reach());
            return if is_small {
                self.rounded(Complex64::ZERO, doubt, 0.0)
            } else {
                Inexact::UNKNOWN
            };
        }
        // It may be computed as `exp(exponent * log(base))`.
        let logarithm = size(base).ln().abs() + if is_real { 0.0 } else { std::f64::consts::PI };
        let of_base = a.doubt / a.least() + ARITHMETIC_ROUNDING * self.epsilon * (1.0 + logarithm);
        let relative = size(exponent) * of_base + logarithm * b.doubt;
        let doubt = size(value) * (REACH * relative).exp_m1() / REACH;
        let jumps = !is_real && whole.is_none() && a.is_on_the_cut();
        let jump = if jumps { size(value - base.conj().powc(exponent)) + size(value) } else { 0.0 };
        self.rounded(value, doubt + 2.0 * jump, ELEMENTARY_ROUNDING)
    }
}
