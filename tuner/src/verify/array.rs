//! Where one side of a problem lies in the checker's buffers.

use crate::encoding::Encoding;
use fftune::{ArrayType, Layout, Problem};
use num_complex::Complex64;
use rayon::prelude::*;

/// Where the first real or imaginary part is.
#[derive(Clone, Copy)]
pub struct Component {
    pub buffer: usize,
    /// In reals, from the start of the buffer's guard band.
    pub start: u64,
}

/// Every array type as one or two strided arrays of reals.
pub struct StridedArray {
    pub encoding: Encoding,
    /// How many of the dimensions are transformed axes.
    pub rank: usize,
    /// The axes, as stored, and then the loops.
    pub lengths: Vec<u64>,
    /// In reals.
    pub strides: Vec<u64>,
    /// The reals of one element that lie side by side.
    reals: u64,
    /// The real parts, then any imaginary ones.
    pub parts: Vec<Component>,
}

impl StridedArray {
    /// The planes are the buffers from `first_buffer` on, each after a guard band.
    pub fn new(
        problem: &Problem,
        layout: &Layout,
        stored: &[u64],
        first_buffer: usize,
        guard_bytes: u64,
    ) -> Self {
        use ArrayType::{ComplexInterleaved, HermitianInterleaved};
        let is_interleaved =
            matches!(layout.array_type(), ComplexInterleaved | HermitianInterleaved);
        let reals = if is_interleaved { 2 } else { 1 };
        let (precision, storage) = (problem.precision(), layout.storage());
        let guard = guard_bytes / storage.real_bytes(precision);
        let strides = layout.strides().iter().chain(layout.distances());
        let planes = layout.offsets().iter().zip(first_buffer..);
        let parts = planes.flat_map(|(offset, buffer)| {
            (0..reals).map(move |part| Component { buffer, start: guard + offset * reals + part })
        });
        Self {
            encoding: Encoding { precision, storage },
            reals,
            rank: stored.len(),
            lengths: [stored, problem.loops()].concat(),
            strides: strides.map(|stride| stride * reals).collect(),
            parts: parts.collect(),
        }
    }

    /// The same elements, each once along the loops that are broadcast or summed.
    pub fn without_repeats(mut self) -> Self {
        let loops = self.lengths.iter_mut().zip(&self.strides).skip(self.rank);
        loops.filter(|(_, stride)| **stride == 0).for_each(|(length, _)| *length = 1);
        self
    }

    /// The nearest number that the array can hold.
    pub fn rounded(&self, point: Complex64) -> Complex64 {
        Complex64::new(self.encoding.nearest(point.re), self.encoding.nearest(point.im))
    }

    /// In elements, from the first to the last.
    pub fn span(&self) -> u64 {
        let reaches = self.lengths.iter().zip(&self.strides).map(|(length, it)| (length - 1) * it);
        1 + reaches.sum::<u64>() / self.reals
    }

    /// A value for each element in packed order, from how many elements it lies after the first.
    pub fn by_address<T: Send>(&self, value: impl Fn(u64) -> T + Sync) -> Vec<T> {
        let row = |row| self.addresses(row).map(|address| value(address / self.reals));
        (0..self.rows()).into_par_iter().flat_map_iter(row).collect()
    }

    pub fn is_real(&self) -> bool {
        self.parts.len() == 1
    }

    pub fn rows(&self) -> u64 {
        self.lengths[1..].iter().product()
    }

    pub fn elements(&self) -> u64 {
        self.rows() * self.lengths[0]
    }

    /// Along every dimension but the first.
    pub fn coordinates(&self, mut row: u64) -> impl Iterator<Item = u64> {
        self.lengths[1..].iter().map(move |length| {
            let coordinate = row % length;
            row /= length;
            coordinate
        })
    }

    /// Of a row, along the problem's loops.
    pub fn loop_coordinates(&self, row: u64) -> impl Iterator<Item = u64> {
        self.coordinates(row).skip(self.rank - 1)
    }

    /// The number of the transform that a row belongs to.
    pub fn item(&self, row: u64) -> u64 {
        row / self.lengths[1..self.rank].iter().product::<u64>()
    }

    /// Of each element of a row, from the start of a part.
    pub fn addresses(&self, row: u64) -> impl Iterator<Item = u64> + use<> {
        let coordinates = self.coordinates(row);
        let start: u64 = coordinates.zip(&self.strides[1..]).map(|(at, stride)| at * stride).sum();
        let step = self.strides[0];
        (0..self.lengths[0]).map(move |at| start + at * step)
    }

    /// Whether two elements may share an address: the axes do not nest one inside the other.
    pub fn overlaps_itself(&self) -> bool {
        let mut axes: Vec<_> =
            self.strides.iter().zip(&self.lengths).filter(|axis| *axis.1 > 1).collect();
        axes.sort_unstable();
        let mut span = 0;
        axes.into_iter().any(|(stride, length)| {
            let inner_span = span;
            span += stride * (length - 1);
            *stride <= inner_span
        })
    }
}
