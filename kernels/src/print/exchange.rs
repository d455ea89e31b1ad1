//! The CUDA source by which the blocks of a cluster exchange points. HIP has no clusters.

use super::Printer;
use super::ptx::qualifier;
use crate::assembly::{Operation, Route, expand};
use crate::ir::{Exchange, Type};
use crate::pass::Precision;
use std::fmt::{self, Write};

/// An operation's PTX as a statement of C, with these expressions for its results and operands.
fn inline_ptx(
    operation: Operation,
    precision: Precision,
    [results, operands]: [&[String]; 2],
) -> String {
    let (pattern, mut text) = (operation.pattern(), String::new());
    expand(&mut text, &pattern.ptx.replace('%', "%%"), |text, key| match key {
        b'r' | b's' => *text += &format!("%{}", key - b'r'),
        b'a'..=b'd' => *text += &format!("%{}", results.len() + usize::from(key - b'a')),
        b'@' => *text += &format!("[%{}]", results.len()),
        b'G' => {}
        _ => *text += qualifier(key, operation, precision),
    });
    let list = |expressions: &[String], types: &[Option<Type>], prefix| {
        let real = if precision == Precision::F32 { 'f' } else { 'd' };
        let bound = expressions.iter().zip(types).map(|(expression, of)| {
            format!(
                r#""{prefix}{}"({expression})"#,
                if *of == Some(Type::Real) { real } else { 'r' }
            )
        });
        bound.collect::<Vec<_>>().join(", ")
    };
    let [results, operands] =
        [list(results, &pattern.results, "="), list(operands, &pattern.operands, "")];
    format!(r#"asm volatile("{text}" : {results} : {operands} : "memory");"#)
}

impl Printer<'_> {
    pub(super) fn exchange(&mut self, step: Exchange) -> fmt::Result {
        let precision = self.kernel.precision;
        let shared = |pointer: String| format!("(unsigned)__cvta_generic_to_shared({pointer})");
        let mailbox = shared(format!("(char *)fftune_shared + {}", self.kernel.mailbox()));
        let in_block = |name: &str, address: String, block: u32| {
            let arguments: [&[_]; 2] = [&[name.into()], &[address, format!("{block}u")]];
            format!("unsigned {name}; {}", inline_ptx(Operation::InBlock, precision, arguments))
        };
        let (before, operation, results, operands) = match step {
            Exchange::Open { bytes } => {
                (String::new(), Operation::OpenMailbox, vec![], vec![mailbox, format!("{bytes}u")])
            }
            Exchange::Arrive { releases } => {
                (String::new(), Operation::ClusterArrive { releases }, vec![], vec![])
            }
            Exchange::Wait => (String::new(), Operation::ClusterWait, vec![], vec![]),
            Exchange::Receive => (String::new(), Operation::Receive, vec![], vec![mailbox]),
            Exchange::Send { values: [re, im], address, block } => {
                let to = in_block("to", shared(self.pointer(address).to_string()), block);
                let operands = vec!["to".into(), re.to_string(), im.to_string(), "box".into()];
                (to + &in_block("box", mailbox, block), Operation::Send, vec![], operands)
            }
            Exchange::Fetch { values: [re, im], address, block } => {
                write!(self.text, "{} {re}, {im}; ", self.real)?;
                let from = in_block("from", shared(self.pointer(address).to_string()), block);
                let results = vec![re.to_string(), im.to_string()];
                (from, Operation::LoadComplex(Route::Cluster), results, vec!["from".into()])
            }
        };
        let statement = inline_ptx(operation, precision, [&results, &operands]);
        write!(self.text, "{{ {before}{statement} }}")
    }
}
