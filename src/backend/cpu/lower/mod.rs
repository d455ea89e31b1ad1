//! Turns a pass into programs, each a list of steps that holds for every line of a region.
//!
//! Most passes have one region. Others get one for each way in which their edges treat a line, such
//! as the column that is its own mirror image, or each round of a sum.

mod affine;
mod block;
mod builder;
mod edge;
mod elements;
mod filter;
mod formula;
mod hartley;
mod map;
mod mirror;
mod shared;
mod sum;
mod values;
mod view;

pub(super) use block::LINE_RANK;
pub(super) use map::gains;
pub(super) use sum::plain_sum;

use super::lanes::{Real, Width};
use super::lines::Region;
use super::step::Step;
use affine::{Affine, Cut, Lowered, Point};
use block::Block;
use builder::Builder;
use fftune_kernels::pass::{Filter, Pass};
use shared::Shared;

/// How a pass is cut into lines.
pub(super) struct Layout {
    /// Each loop's dimension, and the coordinates in a step, from the fastest loop on.
    pub loops: Vec<(usize, u64)>,
    /// Without a transform, a line is so many points of one dimension, which is one of the loops too.
    pub piece: Option<(usize, u64)>,
}

pub(super) struct Program<T> {
    pub region: Region,
    pub steps: Vec<Step<T>>,
    pub cells: usize,
    round: i64,
}

/// In the order in which they must run.
pub(super) fn programs<T: Real>(pass: &Pass, layout: &Layout, width: Width) -> Vec<Program<T>> {
    let whole = |&(dimension, step): &(usize, u64)| match plain_sum(pass) {
        Some((sum, terms)) if terms == dimension => 0..sum.partials as i64,
        _ => 0..pass.lengths[dimension].div_ceil(step) as i64,
    };
    let mut regions: Vec<Region> = vec![layout.loops.iter().map(whole).collect()];
    let (mut programs, mut shared) = (Vec::new(), Shared::default());
    while let Some(mut region) = regions.pop() {
        let mut builder = Builder::new(pass, &region, width, &mut shared);
        match builder.lower(layout) {
            Ok(()) if builder.steps.is_empty() => {}
            Ok(()) => {
                let Builder { steps, cells, round, .. } = builder;
                programs.push(Program { region, steps, cells: cells as usize, round })
            }
            Err(Cut::Region(at, coordinate)) => {
                let mut second = region.clone();
                (region[at].end, second[at].start) = (coordinate, coordinate);
                regions.extend([second, region]);
            }
            Err(Cut::Stretch(_)) => unreachable!("whoever starts a stretch cuts it"),
        }
    }
    programs.sort_by_key(|program| program.round);
    programs
}

impl<T: Real> Builder<'_, T> {
    fn lower(&mut self, layout: &Layout) -> Lowered<()> {
        let Some(block) = self.lines(layout)? else { return Ok(()) };
        if let Some(sum) = &self.pass.store.view.sum {
            let term = block.origins[0].along(&sum.terms);
            self.round = term.range(self.region)[0] / sum.partials as i64;
            self.is_below(term, (self.round as u64 + 1) * sum.partials)?;
        }
        if let Some(mirror) = self.hartley_mirror(&block) {
            let reals = self.transform_hermitian(mirror, block)?;
            return self.store(reals);
        }
        let loaded = match plain_sum(self.pass) {
            Some((sum, dimension)) => self.load_sums(block, sum, dimension)?,
            None => self.load(block)?,
        };
        let mut block = self.transform(loaded);
        for filter in self.pass.convolution.iter().flat_map(Filter::products) {
            let turned = self.turn(&filter, block)?;
            block = self.transform(turned);
        }
        self.store(block)
    }

    /// Room for the region's lines. `None` if they come along with their mirror images.
    fn lines(&mut self, layout: &Layout) -> Lowered<Option<Block>> {
        let Pass { ref lengths, rank, .. } = *self.pass;
        let (mut origin, mut extents) =
            (Point(vec![Affine::default(); lengths.len()]), [1; LINE_RANK]);
        for (at, &(dimension, step)) in layout.loops.iter().enumerate() {
            origin.0[dimension] = Affine::of_loop(self.region, at) * step as i64;
        }
        extents.iter_mut().zip(&lengths[..rank]).for_each(|(extent, it)| *extent = *it as i64);
        if let Some((dimension, points)) = layout.piece {
            let (start, length) = (origin.0[dimension], lengths[dimension]);
            let is_whole = self.is_below(start + points as i64, length + 1)?;
            extents[0] = if is_whole { points } else { length % points } as i64;
            origin.0[dimension].along = 1;
        } else if rank > 0 {
            origin.0[0].along = 1;
        }
        let mut origins = vec![origin];
        if let Some(axis) = self.pass.mirrored_axis().filter(|axis| axis.position[0] > 1) {
            let (line, period) = (origins[0].along(axis), axis.position[0]);
            if !self.is_below(line * 2, period + 1)? {
                return Ok(None);
            }
            if !self.is_below(line, 1)? && self.is_below(line * 2, period)? {
                origins.push(self.opposite_line(&origins[0])?);
            }
        }
        let unplaced = Block { origins, extents, rank, start: 0, is_real: false };
        Ok(Some(self.block_like(&unplaced, extents[0])))
    }

    /// Negates the number that the mirrored loops make, digit by digit.
    fn opposite_line(&self, line: &Point) -> Lowered<Point> {
        let (mut opposite, mut borrows) = (line.clone(), false);
        for dimension in (self.pass.rank..).take(self.pass.mirrored_loops()) {
            let (digit, length) = (line.0[dimension], self.pass.lengths[dimension]);
            opposite.0[dimension] = match borrows {
                true => digit * -1 + (length as i64 - 1),
                false => self.negated(digit, length)?,
            };
            borrows = borrows || !self.is_below(digit, 1)?;
        }
        Ok(opposite)
    }
}
