//! Reads tables and the caller's operands.

use super::point::Point;
use crate::build::{Builder, Complex, Guard, Index, Place};
use crate::ir::{Access, Element, Memory, Parameter};
use crate::pass::{Operand, Source};

/// An operand, bound to its kernel parameter and to the part that one line of the pass takes.
pub(super) struct Entries<'a> {
    operand: &'a Operand,
    place: Place,
    first: Index,
}

impl<'a> Entries<'a> {
    pub fn of(builder: &mut Builder, operand: &'a Operand, line: &Point) -> Self {
        let place = match operand.source {
            Source::Table(ref table) => builder.table(table.clone()),
            Source::Caller { slot, .. } => Place {
                memory: Memory::Global(builder.parameter(Parameter::Operand(slot))),
                element: if operand.is_real { Element::Real } else { Element::Complex },
                access: Access::ReadOnly,
            },
        };
        let first = operand.cycle.as_ref().map_or(Index::default(), |cycle| {
            let item = line.position(&cycle.item) + &(&line.outer * cycle.outer_item);
            &builder.remainder(&item, cycle.count) * cycle.stride
        });
        Self { operand, place, first }
    }

    pub fn read(&self, builder: &mut Builder, point: &Point, guard: Guard) -> Complex {
        let index = point.position(&self.operand.strides) + &self.first;
        let entry = builder.load(self.place, &index, guard);
        if self.operand.is_conjugated { entry.conjugate() } else { entry }
    }
}
