//! Writes an expression as one word, with no needless bracket.

use super::{Expression, FUNCTIONS, Node, Precedence, Term, VALUE};
use std::fmt;

impl Expression {
    /// In brackets, unless it holds at least so tightly.
    fn write(&self, f: &mut fmt::Formatter<'_>, at: usize, loosest: Precedence) -> fmt::Result {
        let Node { term, is_real } = &self.nodes[at];
        let (function, arguments) = match term {
            Term::Value => return f.write_str(VALUE),
            Term::Operand(place) => return f.write_str(&self.names[*place]),
            Term::Number(bits) => {
                let number = f64::from_bits(*bits);
                let (plain, scientific) = (number.to_string(), format!("{number:e}"));
                let shorter = if plain.len() <= scientific.len() { plain } else { scientific };
                return write!(f, "{shorter}{}", if *is_real { "" } else { "j" });
            }
            Term::Call(function, arguments) => (function, arguments),
        };
        let (_, text, precedence, _) = FUNCTIONS.iter().find(|it| it.0 == *function).expect("all");
        if *precedence < loosest {
            f.write_str("(")?;
            self.write(f, at, Precedence::Comparison)?;
            return f.write_str(")");
        }
        if *precedence == Precedence::Whole {
            for (which, argument) in arguments.iter().enumerate() {
                if which == 0 { write!(f, "{text}(") } else { f.write_str(",") }?;
                self.write(f, *argument, Precedence::Comparison)?;
            }
            return f.write_str(")");
        }
        if let [left, _] = arguments[..] {
            let on_the_left = match precedence {
                Precedence::Power => Precedence::Whole,
                _ => Precedence::Sum.max(*precedence),
            };
            self.write(f, left, on_the_left)?;
        }
        f.write_str(text)?;
        self.write(f, arguments[arguments.len() - 1], precedence.on_the_right())
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, self.nodes.len() - 1, Precedence::Comparison)
    }
}
