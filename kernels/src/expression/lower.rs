//! Writes the code of an expression. A real value is a complex one that has no imaginary part.

use super::{Expression, Function, Term};
use crate::build::{Builder, Complex, Guard, Real};

/// Whole powers up to this are products.
const MOST_FACTORS: f64 = 1024.0;

impl Expression {
    /// With one operand for each of [`Expression::names`].
    pub(crate) fn lower(&self, builder: &mut Builder, x: Complex, operands: &[Complex]) -> Complex {
        let mut values = vec![None; self.nodes.len()];
        let x = if self.takes_real { x.without_imaginary() } else { x };
        self.value(builder, (x, operands), &mut values, self.nodes.len() - 1)
    }

    /// Writes only the nodes that are needed, and each once.
    fn value(
        &self,
        builder: &mut Builder,
        given @ (x, operands): (Complex, &[Complex]),
        values: &mut [Option<Complex>],
        at: usize,
    ) -> Complex {
        if let Some(known) = values[at].or_else(|| Some(builder.number(self.constant(at)?).into()))
        {
            return known;
        }
        let mut value = |builder: &mut Builder, at| self.value(builder, given, values, at);
        let result = match &self.nodes[at].term {
            Term::Value => x,
            Term::Operand(place) => operands[*place],
            Term::Number(bits) => Complex::from(builder.number(f64::from_bits(*bits))).times_i(),
            Term::Call(function, arguments) => {
                let constant = |which: usize| self.constant(*arguments.get(which)?);
                match (function, &self.nodes[arguments[0]].term, constant(1)) {
                    (Function::Power, Term::Call(Function::Abs, inner), Some(2.0)) => {
                        let inner = value(builder, inner[0]);
                        builder.squared_size(inner).into()
                    }
                    (Function::Power, _, Some(exponent)) => {
                        let base = value(builder, arguments[0]);
                        constant_power(builder, base, exponent, self.nodes[at].is_real)
                    }
                    _ => {
                        let taken: Vec<_> =
                            arguments.iter().map(|it| value(builder, *it)).collect();
                        call(builder, *function, &taken, self.nodes[at].is_real)
                    }
                }
            }
        };
        *values[at].insert(result)
    }
}

fn call(builder: &mut Builder, function: Function, taken: &[Complex], is_real: bool) -> Complex {
    let (a, b) = (taken[0], taken[taken.len() - 1]);
    let mut truth = |holds: fn(&mut Builder, Complex, Complex) -> Guard, a, b| {
        let (holds, one) = (holds(builder, a, b), builder.number(1.0));
        builder.select(holds, one.into(), Complex::ZERO)
    };
    match function {
        Function::Less => truth(is_less, a, b),
        Function::LessOrEqual => truth(is_at_most, a, b),
        Function::Greater => truth(is_less, b, a),
        Function::GreaterOrEqual => truth(is_at_most, b, a),
        Function::Equal => truth(are_equal, a, b),
        Function::Unequal => truth(are_unequal, a, b),
        Function::Add => builder.add(a, b),
        Function::Subtract => builder.subtract(a, b),
        Function::Multiply => builder.multiply(a, b),
        Function::Divide => builder.quotient(a, b),
        Function::Negate => -a,
        Function::Power if is_real => builder.real_power(a.re, b.re).into(),
        Function::Power => builder.complex_power(a, b),
        Function::Conj => a.conjugate(),
        Function::Real => a.re.into(),
        Function::Imag => a.im.into(),
        Function::Abs => builder.size(a).into(),
        Function::Abs2 => builder.squared_size(a).into(),
        Function::Sqrt if is_real => builder.square_root(a.re).into(),
        Function::Sqrt => builder.complex_root(a),
        Function::Exp => builder.complex_exp(a),
        Function::Log if is_real => builder.log(a.re).into(),
        Function::Log => builder.complex_log(a),
        Function::Sin => builder.complex_sine_and_cosine(a)[0],
        Function::Cos => builder.complex_sine_and_cosine(a)[1],
        Function::Min | Function::Max => {
            let (lower, upper) = if function == Function::Min { (a, b) } else { (b, a) };
            // A NaN on either side is the result.
            let (wins, is_nan) = (is_less(builder, lower, upper), are_unequal(builder, a, a));
            let takes_first = builder.or(wins, is_nan);
            builder.select(takes_first, a, b)
        }
        Function::Where => {
            let fails = are_equal(builder, a, Complex::ZERO);
            builder.select(fails, b, taken[1])
        }
    }
}

fn is_less(builder: &mut Builder, left: Complex, right: Complex) -> Guard {
    builder.is_less(left.re, right.re)
}

fn is_at_most(builder: &mut Builder, left: Complex, right: Complex) -> Guard {
    let (less, equal) = (is_less(builder, left, right), are_equal(builder, left, right));
    builder.or(less, equal)
}

fn are_equal(builder: &mut Builder, left: Complex, right: Complex) -> Guard {
    let (re, im) = (builder.are_equal(left.re, right.re), builder.are_equal(left.im, right.im));
    builder.and(re, im)
}

fn are_unequal(builder: &mut Builder, left: Complex, right: Complex) -> Guard {
    let equal = are_equal(builder, left, right);
    builder.not(equal)
}

fn constant_power(builder: &mut Builder, base: Complex, exponent: f64, is_real: bool) -> Complex {
    let size = exponent.abs();
    let power = if size == 0.5 {
        call(builder, Function::Sqrt, &[base], is_real)
    } else if size.fract() == 0.0 && size <= MOST_FACTORS {
        whole_power(builder, base, size as u32)
    } else {
        let exponent = builder.number(exponent).into();
        return call(builder, Function::Power, &[base, exponent], is_real);
    };
    let one: Real = builder.number(1.0);
    if exponent < 0.0 { builder.quotient(one.into(), power) } else { power }
}

fn whole_power(builder: &mut Builder, base: Complex, exponent: u32) -> Complex {
    match exponent {
        0 => builder.number(1.0).into(),
        1 => base,
        _ => {
            let root = whole_power(builder, base, exponent / 2);
            let square = builder.multiply(root, root);
            if exponent % 2 == 1 { builder.multiply(square, base) } else { square }
        }
    }
}
