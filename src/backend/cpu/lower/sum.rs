//! A pass that only adds up terms. A line holds all of its own, and so stores each sum once.

use super::affine::Lowered;
use super::block::Block;
use super::builder::{Builder, Row};
use super::values::Values;
use crate::backend::cpu::lanes::Real;
use fftune_kernels::pass::{Pass, Sum};

/// For such a pass, its sum and the one dimension that counts the terms.
pub fn plain_sum(pass: &Pass) -> Option<(&Sum, usize)> {
    let sum = pass.store.view.sum.as_ref()?;
    let is_plain = pass.rank == 0 && pass.store.view.formula.is_none() && pass.maps().count() == 0;
    let dimension = sum.terms.position.iter().position(|weight| *weight == 1)?;
    (is_plain && pass.lengths[dimension] == sum.terms.length).then_some((sum, dimension))
}

impl<T: Real> Builder<'_, T> {
    /// Fills a block, which lies at the first term of each partial sum, with those sums.
    pub fn load_sums(&mut self, block: Block, sum: &Sum, dimension: usize) -> Lowered<Block> {
        let (first, mut rows) = (block.rows().remove(0), Vec::new());
        let is_real = !self.pass.load.view.format.is_complex();
        let all = self.fresh_parts(first.count * sum.rounds() as i64, is_real);
        let mut point = first.point.clone();
        while self.is_below(point.0[dimension], sum.terms.length)? {
            let values = all.skipping(first.count * rows.len() as i64);
            rows.push(Row { point: point.clone(), count: first.count, values });
            point.0[dimension].constant += sum.partials as i64;
        }
        let mut terms = rows.len() as i64;
        self.fetch(rows, &[&self.pass.load.at_memory, &self.pass.load.at_tile])?;
        // Each step adds the last half of the rows to the first.
        while terms > 1 {
            let (added, kept) = (terms / 2, terms - terms / 2);
            self.assign_sum(all, [all, all.skipping(first.count * kept)], first.count * added);
            terms = kept;
        }
        self.assign_sum(first.values, [all, Values::ZERO], first.count);
        Ok(block)
    }
}
