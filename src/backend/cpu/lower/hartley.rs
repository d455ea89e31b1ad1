//! A Hermitian line of odd length, through a transform of reals, which is half of the work.
//!
//! The line's real parts are even and its imaginary parts odd. So the transform of their sums has
//! that of the former as its real parts, and that of the latter, over `i`, as its imaginary ones.

use super::affine::Lowered;
use super::block::Block;
use super::builder::Builder;
use super::edge::{has_plain_reals, held_row_length};
use super::values::Values;
use crate::backend::cpu::lanes::Real;
use fftune_kernels::pass::{Edge, Mirror, Pass};

impl<'a, T: Real> Builder<'a, T> {
    /// The load's mirror step, if it alone stands between memory and the transform of such a line.
    pub fn hartley_mirror(&self, block: &Block) -> Option<&'a Mirror> {
        let Pass { lengths, rank, load, store, convolution, .. } = self.pass;
        let Edge { mirror: Some(mirror @ Mirror::Unfold { .. }), at_tile, .. } = load else {
            return None;
        };
        let is_whole_line = held_row_length(mirror, block).is_some();
        let is_bare = at_tile.maps.is_empty() && at_tile.bounds.is_empty() && convolution.is_none();
        let is_faster = self.width.lanes > 1 && lengths[0] > 1 && lengths[0] % 2 == 1;
        (*rank == 1 && is_whole_line && is_bare && is_faster && has_plain_reals(store))
            .then_some(mirror)
    }

    /// Loads and transforms. The result has only its real parts.
    pub fn transform_hermitian(&mut self, mirror: &Mirror, block: Block) -> Lowered<Block> {
        self.with_half(mirror, &block, |builder, half| {
            builder.each_piece(&block.rows(), |builder, row| {
                let values = builder.hermitian(mirror.axes(), &row.point, half)?;
                builder.assign_sum(row.values.part(0), [values, values.part(1)], row.count);
                Ok(())
            })
        })?;
        let block = self.transform(Block { is_real: true, ..block });
        let values = Values::slots(block.start, 1);
        self.assign_sum(values.part(0), [values, values.times_i()], block.slots());
        Ok(block)
    }
}
