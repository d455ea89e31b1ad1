//! Reads tables and the caller's operands, and evaluates formulas on them.

use super::elements::{Elements, Grouping, Site};
use super::point::Point;
use crate::build::{Builder, Complex, Guard, Index, Loaded};
use crate::ir::{Access, Memory, Parameter};
use crate::pass::{Formula, Operand, Source};

/// An operand, bound to its kernel parameter and to the part that one line of the pass takes.
pub(super) enum Entries<'a> {
    Array { elements: Elements<'a>, first: Index, is_conjugated: bool },
    Number(Complex),
}

impl<'a> Entries<'a> {
    pub fn of(builder: &mut Builder, operand: &'a Operand, line: &Point) -> Self {
        let Operand { is_real, is_conjugated, storage, ref strides, outer_stride, gap, .. } =
            *operand;
        let memory = match operand.source {
            Source::Table(ref table) => builder.table(table.clone()).memory,
            Source::Caller { slot, .. } => {
                Memory::Global(builder.parameter(Parameter::Operand(slot)))
            }
            Source::Number { slot } => {
                let mut part = |part| builder.real_argument(Parameter::Number { slot, part });
                return Self::Number(Complex::of(part(0), (!is_real).then(|| part(1))));
            }
        };
        let first = operand.cycle.as_ref().map_or(Index::default(), |cycle| {
            let item = line.position(&cycle.item) + &(&line.outer * cycle.outer_item);
            &builder.remainder(&item, cycle.count) * cycle.stride
        });
        let (planes, access) = (vec![memory], Access::ReadOnly);
        let elements = Elements { planes, access, storage, is_real, strides, outer_stride, gap };
        Self::Array { elements, first, is_conjugated }
    }

    fn load(&self, builder: &mut Builder, grouping: Grouping, sites: &[Site]) -> Vec<Loaded> {
        match self {
            Self::Array { elements, first, .. } => {
                elements.load_parts(builder, (grouping, first), |_, it| sites[it as usize].clone())
            }
            Self::Number(number) => vec![Loaded::Full(*number); sites.len()],
        }
    }

    pub fn read(&self, builder: &mut Builder, point: &Point, guard: Guard) -> Complex {
        let loaded = self.load(builder, Grouping::One, &[point.within(guard).into()])[0];
        let entry = builder.widen(loaded);
        if let Self::Array { is_conjugated: true, .. } = self { entry.conjugate() } else { entry }
    }
}

/// For each operand of a formula, its element for each part of one point. They are under way.
#[derive(Clone, Default)]
pub(super) struct Arguments(Vec<Vec<Loaded>>);

impl Arguments {
    /// With a site for each part.
    pub fn load(
        builder: &mut Builder,
        formula: &Formula,
        grouping: Grouping,
        sites: &[Site],
    ) -> Self {
        let load = |it| Entries::of(builder, it, &sites[0].point).load(builder, grouping, sites);
        Self(formula.operands.iter().map(load).collect())
    }

    pub fn apply(
        &self,
        builder: &mut Builder,
        formula: &Formula,
        part: usize,
        x: Complex,
    ) -> Complex {
        let operands: Vec<_> = self.0.iter().map(|parts| builder.widen(parts[part])).collect();
        let x = builder.computed(x);
        formula.expression.lower(builder, x, &operands)
    }
}
