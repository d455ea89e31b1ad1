//! The arrays that a pass reads besides its data.

use super::{Precision, Rewrite, Storage, Weights};
use crate::expression::Expression;
use crate::table::Table;
use std::sync::Arc;

/// The most that a caller can give to one execution.
pub const MAX_OPERANDS: usize = 16;

/// An array with an element for each point. Its stride is 0 wherever it is broadcast.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub source: Source,
    pub is_real: bool,
    /// Whether the conjugates of its elements are used.
    pub is_conjugated: bool,
    pub storage: Storage,
    pub strides: Weights,
    pub outer_stride: u64,
    /// Beside a view of pairs, from the element for the first real to that for the second.
    pub gap: u64,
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
    /// The one number that it gives there.
    Number {
        slot: usize,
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

/// An expression, with an operand for each of its names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Formula {
    pub expression: Arc<Expression>,
    pub operands: Vec<Operand>,
    /// As [`Routine::instructions`](crate::expression::Routine::instructions).
    pub instructions: u32,
}

impl Formula {
    pub fn map_weights(&mut self, rewrite: Rewrite) {
        self.operands.iter_mut().for_each(|operand| operand.map_weights(rewrite));
    }
}

impl Operand {
    /// Complex numbers in full storage, the same for each outer index.
    pub fn new(source: Source, strides: Weights) -> Self {
        let (is_real, is_conjugated, storage) = (false, false, Storage::Full);
        Self {
            source,
            is_real,
            is_conjugated,
            storage,
            strides,
            outer_stride: 0,
            gap: 0,
            cycle: None,
        }
    }

    /// A table, with this position for its index.
    pub fn table(table: Table, position: Weights) -> Self {
        Self::new(Source::Table(table), position)
    }

    /// Of the caller's array; 0 for anything else.
    pub fn bytes(&self, precision: Precision) -> u64 {
        let Source::Caller { elements, .. } = self.source else { return 0 };
        elements * (self.storage.real_bytes(precision) << u8::from(!self.is_real))
    }

    pub fn map_weights(&mut self, rewrite: Rewrite) {
        rewrite(&mut self.strides);
        self.cycle.iter_mut().for_each(|cycle| rewrite(&mut cycle.item));
    }
}
