//! Which lines of a pass a tile holds.
//!
//! All loops are flattened into one run of lines, which is cut into tiles. So the width need not
//! divide any loop, and only the very last tile is ragged.

use super::point::Point;
use crate::build::{Builder, Guard, Index};
use crate::pass::{Axis, Pass, Sum, View};
use crate::spec::{Settings, Unfit};

/// What a block was given to do.
#[derive(Clone)]
pub(crate) struct Assignment {
    /// Among all tiles, or among those of the item.
    pub tile: Index,
    /// The block's place in the cluster that shares the tile.
    pub member: Index,
    /// In a pipeline.
    pub item: Option<Index>,
    pub outer_count: Index,
    /// Which term of each of its partial sums it is at.
    pub round: Index,
}

pub(super) struct Lines<'a> {
    pass: &'a Pass,
    width: u64,
    diagonal: bool,
    /// The dimensions that are flattened, fastest first. One of those that are summed stands for the
    /// partial sums, and the others are left out.
    loops: Vec<usize>,
    /// The dimensions that name a pipeline's item.
    item_loops: std::ops::Range<usize>,
    /// A transpose's second tiled dimension.
    pub cross: Option<usize>,
    pub mirror: Option<MirroredLines>,
}

/// A long real transform combines line `p` with line `period - p`, so a tile holds both:
/// some lines in its first half, and their mirror images in the second.
#[derive(Clone, Copy)]
pub(super) struct MirroredLines {
    /// Leading loops that make up the period.
    loops: usize,
    pub period: u64,
}

impl<'a> Lines<'a> {
    pub fn new(
        pass: &'a Pass,
        settings: &Settings,
        item_loops: Option<usize>,
    ) -> Result<Self, Unfit> {
        let cross = pass.cross_dimension();
        let item_loops = pass.lengths.len() - item_loops.unwrap_or(0)..pass.lengths.len();
        let terms = pass.store.view.sum.as_ref().map(|sum| &sum.terms);
        let is_flattened = |dimension: &usize| {
            Some(*dimension) != cross
                && terms
                    .is_none_or(|it| !it.spans(*dimension) || it.finest_dimension() == *dimension)
        };
        let loops = (pass.rank..item_loops.start).filter(is_flattened).collect();
        let mirrored = pass.mirrored_loops();
        let mirror = (mirrored > 0).then(|| MirroredLines {
            loops: mirrored,
            period: pass.lengths[pass.rank..][..mirrored].iter().product(),
        });
        if mirror.is_some() && settings.width % 2 == 1 {
            return Err(Unfit("a tile that combines mirrored lines needs an even width".into()));
        }
        if item_loops.start < pass.rank + mirrored
            || cross.is_some_and(|cross| item_loops.contains(&cross))
        {
            return Err(Unfit("a tile cannot span the items of a pipeline".into()));
        }
        Ok(Self {
            pass,
            width: settings.width.into(),
            diagonal: settings.diagonal,
            loops,
            item_loops,
            cross,
            mirror,
        })
    }

    pub fn height(&self) -> u64 {
        self.cross.map_or(1, |cross| self.width.min(self.pass.lengths[cross]))
    }

    fn cross_tiles(&self) -> u64 {
        self.cross.map_or(1, |cross| self.pass.lengths[cross].div_ceil(self.height()))
    }

    /// The lines in a tile, not counting mirror images.
    pub fn run(&self) -> u64 {
        if self.mirror.is_some() { self.width / 2 } else { self.width }
    }

    /// The sizes of the flattened loops. Mirrored lines are rounded up to whole tiles, to keep them aligned.
    fn sizes(&self) -> Vec<u64> {
        let mirrored =
            self.mirror.map(|mirror| (mirror.period / 2 + 1).next_multiple_of(self.run()));
        let plain = &self.loops[self.mirror.map_or(0, |mirror| mirror.loops)..];
        let size = |dimension: &usize| match &self.pass.store.view.sum {
            Some(sum) if sum.terms.spans(*dimension) => sum.partials,
            _ => self.pass.lengths[*dimension],
        };
        mirrored.into_iter().chain(plain.iter().map(size)).collect()
    }

    pub fn tiles(&self, outer_count: u64) -> u64 {
        (self.sizes().iter().product::<u64>() * outer_count).div_ceil(self.run())
            * self.cross_tiles()
    }

    pub fn line_stride(&self, view: &View) -> u64 {
        self.loops.first().map_or(view.outer_stride, |dimension| view.spacing(*dimension))
    }

    /// The dimension along which a tile's lines run, unless that is the outer index.
    pub fn first_loop(&self) -> Option<usize> {
        self.loops.first().copied()
    }

    /// Whether a point of line `line` exists, and is no copy: a line that is its own mirror image
    /// is in both halves of its tile.
    pub fn unless_repeated(&self, builder: &mut Builder, line: &Index, point: &Point) -> Guard {
        let Some((mirror, axis)) = self.mirror.zip(self.pass.mirrored_axis()) else {
            return point.exists;
        };
        let own_image =
            point.is_own_image(builder, &[Axis { length: mirror.period, ..axis.clone() }]);
        let (has_partner, first_half) =
            (builder.not(own_image), builder.less(line, &self.run().into()));
        let is_original = builder.or(has_partner, first_half);
        builder.and(point.exists, is_original)
    }

    /// The point of line `line` and row `row` of a tile, with zeros on the transformed axes.
    pub fn locate(
        &self,
        builder: &mut Builder,
        assignment: &Assignment,
        line: &Index,
        row: &Index,
    ) -> Point {
        let mut coordinates = vec![Index::default(); self.pass.lengths.len()];
        let (tile, mut cross_tile) = builder.divide(&assignment.tile, self.cross_tiles());
        let (mirrored, line) = builder.divide(line, self.run());
        let sizes = self.sizes();
        let inner: u64 = sizes.iter().product();
        // Dividing the tile's start first keeps the work for each line in 32 bits.
        let (start_outer, start) = builder.divide(&(&tile * self.run()), inner);
        let (mut digits, carry) = builder.digits(&(start + &line), sizes.iter().copied());
        let overflow = start_outer + &carry;
        let (outer, mut exists) = match &assignment.item {
            None if inner.is_multiple_of(self.run()) => (overflow, Guard::Always),
            None => (overflow.clone(), builder.less(&overflow, &assignment.outer_count)),
            Some(item) => {
                let (digits, outer) = builder
                    .digits(item, self.pass.lengths[self.item_loops.clone()].iter().copied());
                coordinates[self.item_loops.clone()].clone_from_slice(&digits);
                (outer, builder.equal(&overflow, 0))
            }
        };
        if self.diagonal && self.cross.is_some() {
            cross_tile = builder.remainder(&(cross_tile + &tile), self.cross_tiles());
        } else if self.diagonal && digits.len() > 1 {
            let (shift, _) = builder.divide(&digits[0], self.run());
            digits[1] = builder.remainder(&(shift + &digits[1]), sizes[1]);
        }
        if let Some(mirror) = self.mirror {
            let lower = digits.remove(0);
            let is_a_line = builder.less(&lower, &(mirror.period / 2 + 1).into());
            exists = builder.and(exists, is_a_line);
            let lower = builder.at_most(&lower, mirror.period / 2);
            let (first_half, image) =
                (builder.equal(&mirrored, 0), builder.negate_modulo(&lower, mirror.period));
            let position = builder.select_index(first_half, &lower, &image);
            let (leading, _) = builder.digits(
                &position,
                self.pass.lengths[self.pass.rank..][..mirror.loops].iter().copied(),
            );
            digits.splice(..0, leading);
        }
        for (dimension, digit) in self.loops.iter().zip(digits) {
            coordinates[*dimension] = digit;
        }
        if let Some(cross) = self.cross {
            coordinates[cross] = &cross_tile * self.height() + row;
            let inside = builder.less(&coordinates[cross], &self.pass.lengths[cross].into());
            exists = builder.and(exists, inside);
        }
        let mut term = Index::default();
        if let Some(Sum { terms, partials, .. }) = &self.pass.store.view.sum {
            term = &assignment.round * *partials + &coordinates[terms.finest_dimension()];
            // Past the last term it wraps around to the first, which costs less than guarding every
            // load. The store leaves those out.
            for dimension in (0..coordinates.len()).filter(|dimension| terms.spans(*dimension)) {
                let (slower, _) = builder.divide(&term, terms.position[dimension]);
                coordinates[dimension] = builder.remainder(&slower, self.pass.lengths[dimension]);
            }
        }
        Point { coordinates, outer, term, exists }
    }
}
