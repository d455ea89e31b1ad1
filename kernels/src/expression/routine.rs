//! An expression's code by itself, for the host to evaluate and for the cost model to count.

use super::{Expression, Term};
use crate::build::{Builder, Complex};
use crate::ir::{Computation, Parameter, Statement, Type, Value};
use crate::pass::Precision;

/// Statements that work on one point. They read no memory but tables of words, and write none.
#[derive(Clone, Debug)]
pub struct Routine {
    /// The real part and any imaginary part of the value, and then of each operand. No statement
    /// defines these.
    pub inputs: Vec<(Value, Option<Value>)>,
    pub result: (Value, Option<Value>),
    /// Only [`Parameter::Table`]s.
    pub parameters: Vec<Parameter>,
    pub types: Vec<Type>,
    pub body: Vec<Statement>,
}

impl Expression {
    pub fn routine(&self, precision: Precision) -> Routine {
        let mut builder = Builder::new(precision);
        let is_real =
            |place| self.nodes.iter().any(|it| it.is_real && it.term == Term::Operand(place));
        let are_real = [self.takes_real].into_iter().chain((0..self.names.len()).map(is_real));
        let inputs: Vec<_> = are_real
            .map(|is_real| (builder.input(), (!is_real).then(|| builder.input())))
            .collect();
        let values: Vec<_> = inputs.iter().map(|(re, im)| Complex::of(*re, *im)).collect();
        let Complex { re, im } = self.lower(&mut builder, values[0], &values[1..]);
        let result = (builder.real_value(re), (!self.gives_real()).then(|| builder.real_value(im)));
        let kernel = builder.finish(1, 0, 0);
        Routine {
            inputs,
            result,
            parameters: kernel.parameters,
            types: kernel.types,
            body: kernel.body,
        }
    }
}

impl Routine {
    /// About how many a GPU takes for each point, on the usual path.
    pub fn instructions(&self) -> u32 {
        /// A division or a root that is rounded correctly.
        const REFINED: u32 = 10;
        let count = |statement: &Statement| match statement {
            Statement::Define(_, Computation::SquareRoot(_)) => REFINED,
            Statement::Define(value, Computation::Binary(crate::ir::Operator::Divide, ..))
                if self.types[value.0 as usize] == Type::Real =>
            {
                REFINED
            }
            Statement::Define(
                _,
                Computation::Binary(..)
                | Computation::MultiplyAdd { .. }
                | Computation::Select { .. },
            )
            | Statement::If { .. } => 1,
            _ => 0,
        };
        self.body.iter().map(count).sum()
    }
}
