//! Moves a tile between memory and the cache, with the operations that ride on the move.

use super::factors::Factor;
use super::mirror::Mirror;
use super::tile::{Tile, exists};
use crate::backend::{DevicePointer, PassArguments};
use fftune_kernels::leaf::HostReal;
use fftune_kernels::pass::{Edge, Format, Operation, Weights};
use num_complex::Complex;

/// Every format as two strided arrays of reals.
#[derive(Clone, Copy)]
struct Array<T> {
    real: *mut T,
    /// Null for real data.
    imaginary: *mut T,
    reals_per_stride: usize,
}

impl<T: HostReal> Array<T> {
    fn new(format: Format, planes: [DevicePointer; 2]) -> Self {
        let real = planes[0] as *mut T;
        let imaginary = match format {
            Format::Interleaved | Format::RealPairs => real.wrapping_add(1),
            Format::Planar => planes[1] as *mut T,
            Format::Real => std::ptr::null_mut(),
        };
        Self {
            real,
            imaginary,
            reals_per_stride: if format == Format::Interleaved { 2 } else { 1 },
        }
    }

    /// Where an element starts, if its parts lie side by side.
    #[inline]
    fn pair(&self, address: u64) -> *mut Complex<T> {
        self.real.wrapping_add(address as usize * self.reals_per_stride).cast()
    }

    #[inline]
    unsafe fn read(&self, address: u64) -> Complex<T> {
        let at = address as usize * self.reals_per_stride;
        // SAFETY: the caller gives the address of an element.
        unsafe {
            let imaginary =
                if self.imaginary.is_null() { T::zero() } else { *self.imaginary.add(at) };
            Complex::new(*self.real.add(at), imaginary)
        }
    }

    #[inline]
    unsafe fn write(&self, address: u64, point: Complex<T>) {
        let at = address as usize * self.reals_per_stride;
        // SAFETY: the caller gives the address of an element that is its own.
        unsafe {
            *self.real.add(at) = point.re;
            if !self.imaginary.is_null() {
                *self.imaginary.add(at) = point.im;
            }
        }
    }
}

/// The operations on one side of a mirror step.
struct Stage<T> {
    factors: Vec<Factor<T>>,
    bounds: Vec<(u64, Weights)>,
}

impl<T: HostReal> Stage<T> {
    fn new(operations: &[Operation]) -> Self {
        let bounds = operations.iter().filter_map(|operation| match operation {
            Operation::Bound { limit, position } => Some((*limit, position.clone())),
            _ => None,
        });
        Self {
            factors: operations.iter().filter_map(Factor::new).collect(),
            bounds: bounds.collect(),
        }
    }

    fn bound(&self, tile: &mut Tile<T>) {
        self.bounds.iter().for_each(|(limit, position)| tile.bound(*limit, position));
    }

    fn multiply(&self, tile: &mut Tile<T>, arguments: &PassArguments) {
        self.factors.iter().for_each(|factor| factor.apply(tile, arguments));
    }
}

pub(super) struct HostEdge<T> {
    format: Format,
    /// With the outer stride last.
    pub strides: Weights,
    /// The operations before the mirror step; none if there is no such step.
    early: Stage<T>,
    pub mirror: Option<Mirror<T>>,
    late: Stage<T>,
}

impl<T: HostReal> HostEdge<T> {
    pub fn new(edge: &Edge) -> Self {
        let mut operations = edge.operations.iter().enumerate();
        let mirror = operations.find_map(|(at, operation)| Some((at, Mirror::new(operation)?)));
        let (early, late) = edge.operations.split_at(mirror.as_ref().map_or(0, |found| found.0));
        Self {
            format: edge.format,
            strides: edge.strides.iter().copied().chain([edge.outer_stride]).collect(),
            early: Stage::new(early),
            mirror: mirror.map(|found| found.1),
            late: Stage::new(late),
        }
    }

    fn holds_pairs(&self) -> bool {
        matches!(self.format, Format::Interleaved | Format::RealPairs)
    }

    /// Whether each row of the tile is a slice of complex numbers in memory.
    fn has_whole_rows(&self, tile: &Tile<T>) -> bool {
        let adjacent = if self.format == Format::RealPairs { 2 } else { 1 };
        self.holds_pairs() && tile.missing.is_empty() && tile.shape.step(&self.strides) == adjacent
    }

    /// # Safety
    /// The tile must lie within the pass, whose elements must be live.
    pub unsafe fn load(&self, tile: &mut Tile<T>, arguments: &PassArguments) {
        tile.reset();
        self.early.bound(tile);
        self.late.bound(tile);
        let array = Array::<T>::new(self.format, arguments.load);
        // SAFETY: only called for points that exist, and for their mirror images.
        let read = |address| unsafe { array.read(address) };
        // SAFETY: only called for whole rows, or their ends.
        let row = move |address, length| unsafe {
            std::slice::from_raw_parts(array.pair(address), length)
        };
        let (has_whole_rows, length) = (self.has_whole_rows(tile), tile.shape.extents[0]);
        let (points, missing) = (tile.points.as_mut_slice(), tile.missing.as_slice());
        match &self.mirror {
            None if has_whole_rows => {
                tile.shape.walk_first(1, [&self.strides], |slot, [address]| {
                    points[slot..slot + length].copy_from_slice(row(address, length));
                })
            }
            None if self.holds_pairs() && missing.is_empty() => {
                tile.shape.walk([&self.strides], move |slot, [address]| {
                    points[slot] = row(address, 1)[0]
                });
            }
            None => tile.shape.walk([&self.strides], |slot, [address]| {
                points[slot] =
                    if exists(missing, slot) { read(address) } else { Complex::default() };
            }),
            Some(mirror) => {
                let conjugations = self.early.factors.iter().filter(|it| it.conjugates(arguments));
                let conjugates = conjugations.count() % 2 == 1;
                let read = |address| if conjugates { read(address).conj() } else { read(address) };
                let axis = |at: usize| mirror.axes.get(at).map_or(&[][..], |axis| &axis.position);
                let weights = [&self.strides, axis(0), axis(1), axis(2)];
                let by_rows = has_whole_rows
                    && self.format == Format::Interleaved
                    && mirror.joins_rows(&tile.shape);
                let count = if by_rows { 1 } else { length };
                tile.shape.walk_first(count, weights, |slot, [address, positions @ ..]| {
                    if by_rows {
                        let starts = [address, address.wrapping_add(mirror.to_opposite(positions))];
                        let rows = starts.map(|start| row(start + 1, length - 1));
                        mirror.join_row(&mut points[slot + 1..], rows, conjugates);
                    }
                    points[slot] = match exists(missing, slot) {
                        true => mirror.load(address, positions, read),
                        false => Complex::default(),
                    };
                });
            }
        }
        self.late.multiply(tile, arguments);
        tile.missing.clear();
    }

    /// Splits pairs into `spare`, if the edge does, along an axis dealt out to `period` lines.
    ///
    /// # Safety
    /// As for [`Self::load`], and nothing else may use the tile's elements meanwhile.
    pub unsafe fn store(
        &self,
        [tile, spare]: &mut [Tile<T>; 2],
        period: u64,
        arguments: &PassArguments,
    ) {
        let tile = match &self.mirror {
            None => tile,
            Some(mirror) => {
                self.early.bound(tile);
                self.early.multiply(tile, arguments);
                mirror.split_tile(period, tile, spare);
                spare
            }
        };
        self.late.bound(tile);
        self.late.multiply(tile, arguments);
        let array = Array::<T>::new(self.format, arguments.store);
        let (points, missing) = (tile.points.as_slice(), tile.missing.as_slice());
        let (shape, weights) = (&tile.shape, [&self.strides[..]]);
        // SAFETY: only points that exist are written, and they belong to this tile.
        unsafe {
            if self.has_whole_rows(tile) {
                shape.walk_first(1, weights, |slot, [address]| {
                    let row = &points[slot..slot + shape.extents[0]];
                    array.pair(address).copy_from_nonoverlapping(row.as_ptr(), row.len());
                });
            } else if self.holds_pairs() && missing.is_empty() {
                shape.walk(weights, move |slot, [address]| *array.pair(address) = points[slot]);
            } else {
                shape.walk(weights, |slot, [address]| {
                    if exists(missing, slot) {
                        array.write(address, points[slot]);
                    }
                });
            }
        }
    }
}
