//! Reads an expression, and works out which of its parts are real.

use super::{Expression, FUNCTIONS, Function, Node, Precedence, Term, VALUE};

/// The longest text of an expression.
pub const MAX_BYTES: usize = 4096;
/// The most names, numbers and operations in one, not counting those that repeat an earlier one.
pub const MAX_NODES: usize = 128;
/// Of brackets and signs within each other.
const MAX_DEPTH: usize = 128;

/// What is wrong with an expression, and at which of its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub at: usize,
    pub reason: String,
}

/// Whether an operand may have this name.
pub fn is_name(text: &str) -> bool {
    text.starts_with(starts_name)
        && text.chars().all(continues_name)
        && text != VALUE
        && FUNCTIONS.iter().all(|(_, name, ..)| *name != text)
}

fn starts_name(letter: char) -> bool {
    letter.is_ascii_alphabetic() || letter == '_'
}

fn continues_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    expression: Expression,
    is_real: &'a dyn Fn(&str) -> Option<bool>,
}

impl Expression {
    /// `is_real` tells whether an operand is real, or `None` if there is none of that name.
    pub fn parse(
        text: &str,
        takes_real: bool,
        is_real: &dyn Fn(&str) -> Option<bool>,
    ) -> Result<Self, Fault> {
        let expression = Self { nodes: Vec::new(), names: Vec::new(), takes_real };
        let mut parser = Parser { text, at: 0, depth: 0, expression, is_real };
        let too_long =
            || Fault { at: 0, reason: format!("it is past the limit of {MAX_BYTES} bytes") };
        if text.len() > MAX_BYTES {
            return Err(too_long());
        }
        parser.operations(Precedence::Comparison)?;
        match parser.rest() {
            // `.5` prints as `0.5`, and what is printed must parse again.
            "" if parser.expression.to_string().len() > MAX_BYTES => Err(too_long()),
            "" => Ok(parser.expression),
            rest if rest.starts_with('^') => parser.fault("a power is written **"),
            rest if rest.starts_with(')') => parser.fault("this bracket closes none"),
            _ => parser.fault("an operator such as * is missing"),
        }
    }
}

impl<'a> Parser<'a> {
    fn fault<T>(&self, reason: impl Into<String>) -> Result<T, Fault> {
        Err(Fault { at: self.at, reason: reason.into() })
    }

    /// From the next thing that is not a space.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn takes(&mut self, symbol: &str) -> bool {
        let is_there = self.rest().starts_with(symbol);
        self.at += if is_there { symbol.len() } else { 0 };
        is_there
    }

    fn expects(&mut self, symbol: &str, reason: &str) -> Result<(), Fault> {
        if self.takes(symbol) { Ok(()) } else { self.fault(reason) }
    }

    fn push(&mut self, term: Term, is_real: bool) -> Result<usize, Fault> {
        let (nodes, node) = (&mut self.expression.nodes, Node { term, is_real });
        if let Some(known) = nodes.iter().position(|known| *known == node) {
            return Ok(known);
        }
        nodes.push(node);
        match nodes.len() {
            count @ ..=MAX_NODES => Ok(count - 1),
            _ => self.fault(format!("it is past the limit of {MAX_NODES} values and operations")),
        }
    }

    fn call(&mut self, at: usize, row: usize, arguments: Vec<usize>) -> Result<usize, Fault> {
        let (function, name, ..) = FUNCTIONS[row];
        let are_real: Vec<_> =
            arguments.iter().map(|it| self.expression.nodes[*it].is_real).collect();
        let reason = format!("{name} is given a complex value, where a real one must be");
        let is_real = function.gives_real(&are_real).ok_or(Fault { at, reason })?;
        self.push(Term::Call(function, arguments), is_real)
    }

    /// A value, and all operations on it that hold at least so tightly.
    fn operations(&mut self, loosest: Precedence) -> Result<usize, Fault> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return self.fault(format!("it is past the limit of {MAX_DEPTH} levels"));
        }
        let (mut left, mut has_compared) = (self.value()?, false);
        loop {
            let rest = self.rest();
            let is_next = |(_, text, precedence, count): &(_, &str, _, _)| {
                *count == 2 && *precedence != Precedence::Whole && rest.starts_with(text)
            };
            let row = FUNCTIONS.iter().position(is_next).filter(|row| FUNCTIONS[*row].2 >= loosest);
            let Some(row) = row else { break };
            let (at, (_, text, precedence, _)) = (self.at, FUNCTIONS[row]);
            if precedence == Precedence::Comparison && std::mem::replace(&mut has_compared, true) {
                return self.fault("comparisons cannot be chained: multiply them");
            }
            self.at += text.len();
            let right = self.operations(precedence.on_the_right())?;
            left = self.call(at, row, vec![left, right])?;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn value(&mut self) -> Result<usize, Fault> {
        let (rest, at) = (self.rest(), self.at);
        if self.takes("-") {
            let row = FUNCTIONS.iter().position(|it| it.0 == Function::Negate).expect("is listed");
            let negated = self.operations(Precedence::Sign)?;
            self.call(at, row, vec![negated])
        } else if self.takes("+") {
            self.operations(Precedence::Sign)
        } else if self.takes("(") {
            let inner = self.operations(Precedence::Comparison)?;
            self.expects(")", "a closing bracket or an operator is missing").map(|()| inner)
        } else if rest.starts_with(starts_name) {
            self.named(rest.split(|it| !continues_name(it)).next().unwrap_or(rest))
        } else if rest.starts_with(|it: char| it.is_ascii_digit() || it == '.') {
            self.number(rest)
        } else {
            self.fault("a name, a number or a bracket is missing")
        }
    }

    fn number(&mut self, rest: &str) -> Result<usize, Fault> {
        let mut before = ' ';
        let ends = |letter: char| {
            let is_exponent = "eE".contains(std::mem::replace(&mut before, letter));
            !(continues_name(letter) || letter == '.' || (is_exponent && "+-".contains(letter)))
        };
        let word = rest.split(ends).next().unwrap_or(rest);
        let digits = word.strip_suffix(['j', 'J']).unwrap_or(word);
        let Some(number) = digits.parse::<f64>().ok().filter(|number| number.is_finite()) else {
            return self.fault("this is no finite number such as 2.5, 1e-3 or 1j");
        };
        self.at += word.len();
        self.push(Term::Number(number.to_bits()), digits == word)
    }

    fn named(&mut self, name: &str) -> Result<usize, Fault> {
        let at = self.at;
        self.at += name.len();
        if let Some(row) = FUNCTIONS.iter().position(|(_, text, ..)| *text == name) {
            let count = FUNCTIONS[row].3;
            let (reason, mut arguments) = (format!("{name} takes {count} argument(s)"), Vec::new());
            for before in ["("].into_iter().chain([","; 2]).take(count) {
                self.expects(before, &reason)?;
                arguments.push(self.operations(Precedence::Comparison)?);
            }
            self.expects(")", &format!("{reason}, and then a closing bracket"))?;
            return self.call(at, row, arguments);
        }
        if name == VALUE {
            return self.push(Term::Value, self.expression.takes_real);
        }
        let Some(is_real) = (self.is_real)(name) else {
            let functions = FUNCTIONS.iter().filter(|it| it.2 == Precedence::Whole).map(|it| it.1);
            let reason = match self.rest().starts_with('(') {
                true => format!("{name} is none of {}", Vec::from_iter(functions).join(", ")),
                false => {
                    format!("the name {name} is unknown: it is neither {VALUE} nor an operand")
                }
            };
            return Err(Fault { at, reason });
        };
        let names = &mut self.expression.names;
        let place = names.iter().position(|known| known == name).unwrap_or_else(|| {
            names.push(name.into());
            names.len() - 1
        });
        self.push(Term::Operand(place), is_real)
    }
}

impl Precedence {
    /// The loosest that the right side of such an operator can be without brackets.
    pub(super) fn on_the_right(self) -> Self {
        match self {
            Self::Comparison => Self::Sum,
            Self::Sum => Self::Product,
            Self::Product | Self::Sign | Self::Power => Self::Sign,
            Self::Whole => Self::Comparison,
        }
    }
}
