//! Any pass: loads a tile of lines into the cache, transforms it there, and stores it.

use super::edge::HostEdge;
use super::filter::Product;
use super::tile::{LINE_RANK, Shape, Tile};
use super::workers::{Workers, aligned};
use crate::backend::{HostPass, PassArguments};
use crate::error::{Error, Result};
use fftune_kernels::leaf::HostReal;
use fftune_kernels::pass::{Filter, Side};
use fftune_kernels::spec::TunedPass;
use num_complex::Complex;
use rustfft::{Fft, FftDirection};
use std::sync::Arc;

/// A tile with fewer points would spend its time on bookkeeping.
const MIN_TILE_POINTS: u64 = 256;
/// Columns of a multi-dimensional line that are transformed together: a cache line or two.
const COLUMN_GROUP: usize = 8;

#[derive(Default)]
struct Scratch<T> {
    tiles: [Tile<T>; 2],
    columns: Vec<Complex<T>>,
    for_leaf: Vec<Complex<T>>,
}

/// Lines come in *units*: one line, or the two that a split of pairs needs together.
pub(super) struct Tiled<T: HostReal> {
    lengths: Vec<u64>,
    /// With no lines yet. Without a transform, a line is a piece of the first loop to be read.
    shape: Shape,
    /// The pieces that make up that loop; else 1.
    pieces: u64,
    /// The loops over which a split of pairs deals out its axis, with their weights.
    mirrored_loops: Vec<(usize, u64)>,
    /// The lines in those loops.
    period: u64,
    /// The other loops, in the order that fills a tile.
    loops: Vec<usize>,
    /// Units in a tile.
    width: u64,
    load: HostEdge<T>,
    transforms: Vec<Arc<dyn Fft<T>>>,
    /// Those of a convolution, each of which another transform follows.
    products: Vec<Product<T>>,
    store: HostEdge<T>,
    /// The terms of a sum come in order, so one thread takes all tiles.
    has_sum: bool,
    workers: Workers<Scratch<T>>,
}

impl<T: HostReal> Tiled<T> {
    pub fn new(TunedPass { pass, settings }: &TunedPass) -> Result<Self> {
        if pass.rank > LINE_RANK {
            return Err(Error::Unsupported(format!(
                "a pass over more than {LINE_RANK} dimensions"
            )));
        }
        let (load, store) = (HostEdge::new(pass, Side::Load), HostEdge::new(pass, Side::Store));
        let lengths = pass.lengths.clone();
        let mirror_weight = |at: usize| pass.mirrored_axis().map_or(0, |axis| axis.position[at]);
        let (mirrored, mut loops): (Vec<_>, Vec<_>) = (pass.rank..lengths.len())
            .filter(|at| lengths[*at] > 1)
            .partition(|at| mirror_weight(*at) > 0);
        let sum = pass.store.view.sum.as_ref();
        let term_weight = |at: usize| sum.map_or(0, |sum| sum.terms.position[at]);
        loops.sort_by_key(|at| (term_weight(*at), load.strides[*at].min(store.strides[*at])));

        let mut shape =
            Shape { extents: [1; LINE_RANK], coordinates: lengths.len() + 1, ..Shape::default() };
        for (at, length) in lengths.iter().enumerate().take(pass.rank) {
            (shape.dimensions[at], shape.extents[at]) = (Some(at), *length as usize);
        }
        let (width, mut pieces) = (u64::from(settings.width.max(1)), 1);
        if pass.rank == 0
            && let Some(along) = loops
                .iter()
                .copied()
                .filter(|at| term_weight(*at) == 0)
                .min_by_key(|at| load.strides[*at])
        {
            loops.retain(|at| *at != along);
            let transposes = loops.iter().any(|at| store.strides[*at] < store.strides[along]);
            let side =
                if transposes { width.max(MIN_TILE_POINTS.isqrt()) } else { MIN_TILE_POINTS };
            (shape.dimensions[0], shape.extents[0]) =
                (Some(along), side.min(lengths[along]) as usize);
            pieces = lengths[along].div_ceil(side);
        }
        Ok(Self {
            period: mirrored.iter().map(|at| lengths[*at]).product(),
            mirrored_loops: mirrored.into_iter().map(|at| (at, mirror_weight(at))).collect(),
            width: width.max(MIN_TILE_POINTS.div_ceil(shape.line_points() as u64)),
            transforms: (lengths[..pass.rank].iter())
                .map(|length| T::plan(*length as usize, FftDirection::Forward))
                .collect(),
            products: (pass.convolution.iter().flat_map(Filter::products))
                .map(|filter| Product::new(&filter, pass.precision))
                .collect(),
            has_sum: sum.is_some(),
            workers: Workers::default(),
            lengths,
            shape,
            pieces,
            loops,
            load,
            store,
        })
    }

    /// Units for each combination of the other loops.
    fn mirrored_units(&self) -> u64 {
        self.period / 2 + 1
    }

    /// Makes `shape` the tile with this index, among those that cover `units`.
    fn place(&self, shape: &mut Shape, index: u64, units: u64) {
        let Shape { dimensions, extents, coordinates, .. } = self.shape;
        (shape.dimensions, shape.extents, shape.coordinates) = (dimensions, extents, coordinates);
        shape.origins.clear();
        let piece_start = index % self.pieces * extents[0] as u64;
        if let Some(along) = dimensions[0] {
            shape.extents[0] = extents[0].min((self.lengths[along] - piece_start) as usize);
        }
        let first = index / self.pieces * self.width;
        for unit in first..units.min(first + self.width) {
            let lower = unit % self.mirrored_units();
            let upper = Some(self.period - lower).filter(|upper| lower != 0 && *upper != lower);
            for line in [lower].into_iter().chain(upper) {
                let start = shape.origins.len();
                shape.origins.resize(start + coordinates, 0);
                let origin = &mut shape.origins[start..];
                if let Some(along) = dimensions[0] {
                    origin[along] = piece_start;
                }
                for &(at, weight) in &self.mirrored_loops {
                    origin[at] = line / weight % self.lengths[at];
                }
                let mut rest = unit / self.mirrored_units();
                for &at in &self.loops {
                    (origin[at], rest) = (rest % self.lengths[at], rest / self.lengths[at]);
                }
                origin[coordinates - 1] = rest;
            }
        }
    }

    fn transform(&self, Scratch { tiles: [tile, _], columns, for_leaf }: &mut Scratch<T>) {
        let (pitch, line_points) = (tile.shape.pitch(), tile.shape.line_points());
        // Lines with no padding between them are as good as one long line.
        let (pitch, used) = if pitch == line_points {
            (tile.points.len(), tile.points.len())
        } else {
            (pitch, line_points)
        };
        for line in tile.points.chunks_exact_mut(pitch) {
            let mut stride = 1;
            for transform in &self.transforms {
                let for_leaf = aligned(for_leaf, transform.get_inplace_scratch_len());
                if stride == 1 {
                    transform.process_with_scratch(&mut line[..used], for_leaf);
                } else {
                    for slab in line[..used].chunks_exact_mut(stride * transform.len()) {
                        transform_columns(&**transform, slab, columns, for_leaf);
                    }
                }
                stride *= transform.len();
            }
        }
    }
}

fn transform_columns<T: HostReal>(
    transform: &dyn Fft<T>,
    slab: &mut [Complex<T>],
    columns: &mut Vec<Complex<T>>,
    for_leaf: &mut [Complex<T>],
) {
    let (height, width) = (transform.len(), slab.len() / transform.len());
    for first in (0..width).step_by(COLUMN_GROUP) {
        let group = first..width.min(first + COLUMN_GROUP);
        let columns = aligned(columns, group.len() * height);
        for (y, row) in slab.chunks_exact(width).enumerate() {
            for (x, point) in row[group.clone()].iter().enumerate() {
                columns[x * height + y] = *point;
            }
        }
        transform.process_with_scratch(columns, for_leaf);
        for (y, row) in slab.chunks_exact_mut(width).enumerate() {
            for (x, point) in row[group.clone()].iter_mut().enumerate() {
                *point = columns[x * height + y];
            }
        }
    }
}

impl<T: HostReal> HostPass for Tiled<T> {
    unsafe fn run(&self, arguments: &PassArguments) -> Result<()> {
        let others: u64 = self.loops.iter().map(|at| self.lengths[*at]).product();
        let units = self.mirrored_units() * others * arguments.outer_count;
        let points = self.lengths.iter().product::<u64>() * arguments.outer_count;
        let points = if self.has_sum { 0 } else { points };
        self.workers.run(self.pieces * units.div_ceil(self.width), points, &|tiles, scratch| {
            for index in tiles {
                self.place(&mut scratch.tiles[0].shape, index, units);
                // SAFETY: the caller vouches for the memory, and the tile lies within the pass.
                unsafe { self.load.load(&mut scratch.tiles[0], arguments) };
                self.transform(scratch);
                for product in &self.products {
                    product.turn(&mut scratch.tiles, self.period, arguments);
                    self.transform(scratch);
                }
                // SAFETY: as above, and no other tile has these lines.
                unsafe { self.store.store(&mut scratch.tiles, self.period, arguments) };
            }
        });
        Ok(())
    }
}
