//! Sums along loops. A block goes through the terms of its partial sums in *rounds*, and each thread
//! keeps its own sums: in registers, or else where it stored them in the round before. So the order is
//! fixed, with no atomics.

use super::phases::Phase;
use super::{Assignment, Shape, Work};
use crate::build::{Builder, Index};
use crate::ir::Statement;
use crate::pass::{Side, Sum};

/// Those that a pass which transforms nothing has in flight for one thread.
const MOST_TERMS_AT_ONCE: u64 = 16;
/// For a thread's sums. More would leave too few for its butterflies.
pub const MOST_SUM_REGISTERS: u64 = 36;

impl Shape<'_> {
    fn rounds(&self) -> u64 {
        self.pass.store.view.sum.as_ref().map_or(1, Sum::rounds)
    }

    /// How many rounds a thread adds up in its registers.
    pub(super) fn terms_at_once(&self) -> u64 {
        let most = if self.pass.rank == 0 { MOST_TERMS_AT_ONCE } else { 1 };
        self.rounds().div_ceil(self.rounds().div_ceil(most))
    }

    pub(super) fn in_rounds(
        &self,
        builder: &mut Builder,
        assignment: &Assignment,
        body: impl FnOnce(&mut Builder, &Assignment),
    ) {
        let count = self.rounds().div_ceil(self.terms_at_once());
        if count == 1 {
            return body(builder, assignment);
        }
        let reals = MOST_SUM_REGISTERS * 4 / self.pass.precision.real_bytes();
        builder.repeat_carrying(count as u32, reals, |builder, counter| {
            let round = &counter * self.terms_at_once();
            body(builder, &Assignment { round, ..assignment.clone() });
            // The next round uses the same shared memory.
            if self.phases.len() > 1 {
                builder.push(Statement::Barrier);
            }
        });
    }
}

impl Work<'_> {
    /// All of a pass that only adds up: each item is several terms of one partial sum.
    pub(super) fn add_up(&self, builder: &mut Builder) {
        let terms = self.shape.terms_at_once();
        let (lanes, batch) = (self.shape.memory_order(Side::Load), MOST_TERMS_AT_ONCE / terms);
        self.in_batches(builder, self.shape.points(), batch, |builder, rounds| {
            let mut points = Vec::new();
            for round in rounds {
                let item = self.item(builder, &lanes, round);
                for term in 0..terms {
                    let round = Index::from(term) + &self.assignment.round;
                    let assignment = Assignment { round, ..self.assignment.clone() };
                    points.extend(self.points(
                        builder,
                        &assignment,
                        Side::Load,
                        Phase::Copy,
                        &item,
                    ));
                }
            }
            let fetched: Vec<_> = points.iter().map(|it| self.load.fetch(builder, it)).collect();
            let mut values = self.load.finish_load(builder, &points, &fetched, true);
            self.store.store(builder, (&points, terms as usize), &mut values, true);
        });
    }
}
