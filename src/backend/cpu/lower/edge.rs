//! The way between memory and a block, in the order that [`Edge`] gives.

use super::affine::{Lowered, Point};
use super::block::Block;
use super::builder::{Builder, Row};
use super::map::gains;
use super::mirror::Half;
use crate::backend::cpu::lanes::Real;
use fftune_kernels::pass::{Axis, Edge, Format, Maps, Mirror, Pass, Side, View};

fn has_twiddle(view: &View) -> bool {
    view.crops.iter().any(|crop| crop.reflection.as_ref().is_some_and(|it| it.twiddle.is_some()))
}

/// The length of the rows that a load's mirror step reads, if a line has all of its own images.
pub fn held_row_length(mirror: &Mirror, block: &Block) -> Option<i64> {
    let is_own = |(dimension, axis): (usize, &Axis)| {
        dimension < block.rank && axis.position.iter().sum::<u64>() == 1 && axis.spans(dimension)
    };
    let length = mirror.axes()[0].length as i64;
    let held = match mirror {
        Mirror::Unfold { .. } | Mirror::Fold { .. } => length / 2 + 1,
        Mirror::Pairs { .. } => length + 1,
        Mirror::Split { .. } | Mirror::Rows { .. } => return None,
    };
    mirror.axes().iter().enumerate().all(is_own).then_some(held)
}

/// Whether only real parts cross an edge, and no work on the way mixes them with imaginary ones.
pub fn has_plain_reals(Edge { view, at_memory, mirror, at_tile }: &Edge) -> bool {
    let are_gains = at_memory.maps.iter().chain(&at_tile.maps).all(|map| gains(map).is_some());
    view.format == Format::Real && mirror.is_none() && are_gains && !has_twiddle(view)
}

/// Whether the transform along the first axis gets real points.
fn transforms_reals(pass: &Pass) -> bool {
    let has_transform = pass.rank > 0 && pass.lengths[0] > 1;
    has_transform && has_plain_reals(&pass.load) && pass.mixing_side != Some(Side::Load)
}

impl<'a, T: Real> Builder<'a, T> {
    pub fn load(&mut self, block: Block) -> Lowered<Block> {
        let Edge { at_memory, mirror, at_tile, .. } = &self.pass.load;
        let Some(mirror) = mirror else {
            let (is_real, mut rows) = (transforms_reals(self.pass), block.rows());
            if is_real {
                rows.iter_mut().for_each(|row| row.values = row.values.part(0));
            }
            self.fetch(rows, &[at_memory, at_tile])?;
            return Ok(self.mix_mirrors(Block { is_real, ..block }, Side::Load));
        };
        let rows = self.within(&at_tile.bounds, block.rows(), true)?;
        self.with_half(mirror, &block, |builder, half| {
            builder.each_piece(&rows, |builder, row| builder.load_mirrored(mirror, row, half))
        })?;
        self.map_in_place(at_tile.maps.iter(), &rows)?;
        Ok(self.mix_mirrors(block, Side::Load))
    }

    /// Gives `fill` the half of an array that a load's mirror step makes a block of.
    pub fn with_half(
        &mut self,
        mirror: &Mirror,
        block: &Block,
        fill: impl FnOnce(&mut Self, Half<'_, 'a, T>) -> Lowered<()>,
    ) -> Lowered<()> {
        let (axis, at_memory) = (&mirror.axes()[0], &self.pass.load.at_memory);
        let held = held_row_length(mirror, block).map(|length| self.block_like(block, length));
        if let Some(held) = &held {
            self.fetch(held.rows(), &[at_memory])?;
        }
        let half = |builder: &mut Self, point: &Point| {
            if let Some(held) = &held {
                return Ok(held.find(axis, point));
            }
            // Images lie backwards, as they would in a block.
            let (count, fresh) = (builder.count, builder.fresh());
            let values = if point.along(axis).along < 0 { fresh.reversed(count) } else { fresh };
            builder.fetch(vec![Row { point: point.clone(), count, values }], &[at_memory])?;
            Ok(values)
        };
        fill(self, &half)
    }

    /// Fills rows from the view, through some maps. The first few of those ride on the reading.
    pub fn fetch(&mut self, rows: Vec<Row>, work: &[&Maps]) -> Lowered<()> {
        let view = &self.pass.load.view;
        let rows = work.iter().try_fold(rows, |rows, it| self.within(&it.bounds, rows, true))?;
        let (mut maps, mut arriving) =
            (work.iter().flat_map(|it| &it.maps).peekable(), rows.clone());
        // A conjugation must come after a twiddle.
        while let Some(gains) = maps.peek().and_then(|it| gains(it)).filter(|_| !has_twiddle(view))
        {
            arriving.iter_mut().for_each(|row| row.values = row.values.with_gains(gains));
            maps.next();
        }
        self.read_view(&arriving)?;
        if has_twiddle(view) {
            self.each_piece(&rows, |builder, row| {
                let twiddled = builder.twiddled(view, row);
                builder.assign(row.values, twiddled);
                Ok(())
            })?;
        }
        self.map_in_place(maps, &rows)
    }

    pub fn store(&mut self, block: Block) -> Lowered<()> {
        let Edge { view, at_memory, mirror, at_tile } = &self.pass.store;
        let block = self.mix_mirrors(block, Side::Store);
        // A real step looks for its images in the block's own cells.
        let reads_block = self.pass.store.real_step_axis().is_some();
        let mut rows = self.within(&at_tile.bounds, block.rows(), reads_block)?;
        let (mut tile_maps, memory_maps) = (at_tile.maps.iter().rev(), at_memory.maps.iter().rev());
        if let Some(mirror) = mirror {
            self.map_in_place(&mut tile_maps, &rows)?;
            rows = self.store_mirrored(mirror, &block, &rows)?;
        }
        rows = self.within(&at_memory.bounds, rows, false)?;
        let mut maps = Vec::from_iter(tile_maps.chain(memory_maps));
        // A scale is the same on either side of a twiddle, and costs nothing after it.
        let is_scale = |map: &&_| gains(map).is_some_and(|[re, im]| re == im);
        let scales =
            maps.split_off(maps.len() - maps.iter().rev().take_while(|it| is_scale(it)).count());
        for map in maps {
            rows = self.all_pieces(&rows, |it, row| Ok([row.with(it.mapped(map, row)?)]))?;
        }
        if has_twiddle(view) {
            rows = self.all_pieces(&rows, |it, row| Ok([row.with(it.twiddled(view, row))]))?;
        }
        for gains in scales.into_iter().filter_map(gains) {
            rows.iter_mut().for_each(|row| row.values = row.values.with_gains(gains));
        }
        self.write_view(rows)
    }
}
