//! The arrays that a pass reads besides its data.

use super::{Rewrite, Weights};
use crate::table::Table;

/// The most that a caller can give to one execution.
pub const MAX_OPERANDS: usize = 16;

/// An array with an element for each point. Its stride is 0 wherever it is broadcast.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub source: Source,
    pub is_real: bool,
    /// Whether the conjugates of its elements are used.
    pub is_conjugated: bool,
    pub strides: Weights,
    pub cycle: Option<Cycle>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Table(Table),
    /// The array that each execution gives at this place among its operands.
    Caller {
        slot: usize,
        elements: u64,
    },
}

/// Parts of an operand that the items of a batch take in turn: item `b` has part `b % count`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cycle {
    /// A point's item is this position, plus `outer_item` for each outer index.
    pub item: Weights,
    pub outer_item: u64,
    pub count: u64,
    /// From one part to the next.
    pub stride: u64,
}

impl Operand {
    /// A table of complex numbers, with this position for its index.
    pub fn table(table: Table, position: Weights) -> Self {
        let source = Source::Table(table);
        Self { source, is_real: false, is_conjugated: false, strides: position, cycle: None }
    }

    pub fn map_weights(&mut self, rewrite: Rewrite) {
        rewrite(&mut self.strides);
        self.cycle.iter_mut().for_each(|cycle| rewrite(&mut cycle.item));
    }
}
