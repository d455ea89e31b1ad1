//! The caller's own work on each value, as plain data that prints and parses.
//!
//! An expression is written with the IR's builder once, in `lower.rs`. Kernels get that code
//! inline, and the host evaluates it as a [`Routine`].

mod lower;
mod parse;
mod print;
mod routine;
mod steps;

pub use parse::{Fault, MAX_BYTES, MAX_NODES, is_name};
pub use routine::Routine;
pub use steps::Step;

/// The name of the value that an expression works on.
pub const VALUE: &str = "x";

/// Arithmetic on a value and some operands, with NumPy's precedence and meaning.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expression {
    /// Each comes after those that it takes, and none comes twice. The last is the result.
    nodes: Vec<Node>,
    names: Vec<String>,
    takes_real: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Node {
    term: Term,
    is_real: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Term {
    Value,
    /// By its place among the names.
    Operand(usize),
    /// The bits of an `f64`. It is imaginary if its node is not real.
    Number(u64),
    /// With the places of its arguments among the nodes.
    Call(Function, Vec<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Function {
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    Unequal,
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Power,
    Conj,
    Real,
    Imag,
    Abs,
    Abs2,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Min,
    Max,
    Where,
}

/// How tightly a function holds its arguments, from the loosest on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
    /// A name, a number, or anything in brackets.
    Whole,
}

/// Each function with its text, its precedence and its count of arguments. Of two that start alike,
/// the longer is first.
const FUNCTIONS: [(Function, &str, Precedence, usize); 25] = {
    use {Function as F, Precedence as P};
    [
        (F::LessOrEqual, "<=", P::Comparison, 2),
        (F::Less, "<", P::Comparison, 2),
        (F::GreaterOrEqual, ">=", P::Comparison, 2),
        (F::Greater, ">", P::Comparison, 2),
        (F::Equal, "==", P::Comparison, 2),
        (F::Unequal, "!=", P::Comparison, 2),
        (F::Add, "+", P::Sum, 2),
        (F::Subtract, "-", P::Sum, 2),
        (F::Power, "**", P::Power, 2),
        (F::Multiply, "*", P::Product, 2),
        (F::Divide, "/", P::Product, 2),
        (F::Negate, "-", P::Sign, 1),
        (F::Conj, "conj", P::Whole, 1),
        (F::Real, "real", P::Whole, 1),
        (F::Imag, "imag", P::Whole, 1),
        (F::Abs2, "abs2", P::Whole, 1),
        (F::Abs, "abs", P::Whole, 1),
        (F::Sqrt, "sqrt", P::Whole, 1),
        (F::Exp, "exp", P::Whole, 1),
        (F::Log, "log", P::Whole, 1),
        (F::Sin, "sin", P::Whole, 1),
        (F::Cos, "cos", P::Whole, 1),
        (F::Min, "min", P::Whole, 2),
        (F::Max, "max", P::Whole, 2),
        (F::Where, "where", P::Whole, 3),
    ]
};

impl Function {
    /// Whether the result is real, given which arguments are. `None` if it takes no complex one.
    fn gives_real(self, are_real: &[bool]) -> Option<bool> {
        use Function::*;
        let all_real = |are_real: &[bool]| are_real.iter().all(|is_real| *is_real);
        match self {
            Less | LessOrEqual | Greater | GreaterOrEqual | Min | Max => {
                all_real(are_real).then_some(true)
            }
            Equal | Unequal | Real | Imag | Abs | Abs2 => Some(true),
            Where => Some(all_real(&are_real[1..])),
            Add | Subtract | Multiply | Divide | Negate | Power | Conj | Sqrt | Exp | Log | Sin
            | Cos => Some(all_real(are_real)),
        }
    }
}

impl Expression {
    /// Gives the value as it is.
    pub fn identity(is_real: bool) -> Self {
        let nodes = vec![Node { term: Term::Value, is_real }];
        Self { nodes, names: Vec::new(), takes_real: is_real }
    }

    /// Of its operands, in the order in which it first uses them.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether the value that it works on is real.
    pub fn takes_real(&self) -> bool {
        self.takes_real
    }

    pub fn gives_real(&self) -> bool {
        self.nodes.last().is_some_and(|node| node.is_real)
    }

    /// The value of a real node that depends on numbers alone. Python works those out in double
    /// precision before NumPy sees them.
    fn constant(&self, at: usize) -> Option<f64> {
        let Node { term, is_real: true } = &self.nodes[at] else { return None };
        let (function, arguments) = match term {
            Term::Number(bits) => return Some(f64::from_bits(*bits)),
            Term::Call(function, arguments) => (function, arguments),
            Term::Value | Term::Operand(_) => return None,
        };
        let values = arguments.iter().map(|at| self.constant(*at)).collect::<Option<Vec<_>>>()?;
        match (function, &values[..]) {
            (Function::Negate, [only]) => Some(-only),
            (Function::Add, [left, right]) => Some(left + right),
            (Function::Subtract, [left, right]) => Some(left - right),
            (Function::Multiply, [left, right]) => Some(left * right),
            (Function::Divide, [left, right]) => Some(left / right),
            (Function::Power, [left, right]) => Some(left.powf(*right)),
            _ => None,
        }
    }
}
