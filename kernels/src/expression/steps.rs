//! An expression laid open, for those who evaluate it with arithmetic of their own.

use super::{Expression, FUNCTIONS, Node, Term, VALUE};

/// One value of an expression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step<'a> {
    /// `x` or an operand.
    Name(&'a str),
    /// It is imaginary if the step is not real.
    Number(f64),
    /// A function or an operator as it is written, with the places of its arguments among the steps.
    Call(&'static str, &'a [usize]),
}

impl Expression {
    /// Each with whether it is real. A step comes after those that it takes, and the last is the result.
    pub fn steps(&self) -> impl Iterator<Item = (Step<'_>, bool)> {
        self.nodes.iter().map(|Node { term, is_real }| {
            let step = match term {
                Term::Value => Step::Name(VALUE),
                Term::Operand(place) => Step::Name(&self.names[*place]),
                Term::Number(bits) => Step::Number(f64::from_bits(*bits)),
                Term::Call(function, arguments) => {
                    let row =
                        FUNCTIONS.iter().find(|it| it.0 == *function).expect("each has a row");
                    Step::Call(row.1, arguments)
                }
            };
            (step, *is_real)
        })
    }
}
