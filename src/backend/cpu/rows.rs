//! Contiguous complex rows, which RustFFT transforms where they lie.

use super::workers::{Workers, aligned};
use crate::backend::{HostPass, PassArguments};
use crate::error::Result;
use fftune_kernels::leaf::HostReal;
use fftune_kernels::pass::{Edge, Format, Map, Storage, merge_dimensions};
use fftune_kernels::spec::TunedPass;
use num_complex::Complex;
use rustfft::{Fft, FftDirection};
use std::ops::Range;
use std::slice;
use std::sync::Arc;

/// Points in one call to RustFFT, at least, so that the call itself costs nothing.
const MIN_CALL_POINTS: u64 = 1 << 11;

pub(super) struct Rows<T: HostReal> {
    length: u64,
    /// For a forward launch, and for an inverse one.
    transforms: [Arc<dyn Fft<T>>; 2],
    /// How often the launch's scale applies.
    scalings: i32,
    /// Each with its strides in the load and the store, fastest first. The last is the outer loop, whose length each launch multiplies.
    loops: Vec<(u64, [u64; 2])>,
    width: u64,
    /// Out of place, copies each tile to the output and transforms it there.
    copies_first: bool,
    workers: Workers<Vec<Complex<T>>>,
}

/// Whether the edge conjugates in a forward launch and in an inverse one, and how often it scales.
fn summary(edge: &Edge, length: u64) -> Option<([bool; 2], i32)> {
    let (mut conjugates, mut scalings) = ([false; 2], 0);
    for map in edge.maps() {
        match map {
            Map::Conjugate => conjugates = conjugates.map(|before| !before),
            Map::Direction => conjugates[1] ^= true,
            Map::Scale => scalings += 1,
            // The general path takes any map.
            _ => return None,
        }
    }
    let view = &edge.view;
    let contiguous = view.format == Format::Interleaved && (view.strides[0] == 1 || length == 1);
    let is_whole = view.storage == Storage::Full
        && view.crops.is_empty()
        && view.formula.is_none()
        && view.is_one_to_one()
        && edge.mirror.is_none()
        && edge.bounds().next().is_none();
    (contiguous && is_whole).then_some((conjugates, scalings))
}

impl<T: HostReal> Rows<T> {
    /// `None` unless the pass is a plain forward or inverse transform of contiguous rows.
    pub fn new(TunedPass { pass, settings }: &TunedPass) -> Option<Self> {
        if pass.rank != 1 || pass.convolution.is_some() {
            return None;
        }
        let length = pass.lengths[0];
        let (load, store) = (summary(&pass.load, length)?, summary(&pass.store, length)?);
        if load.0 != store.0 {
            return None;
        }
        let plan = |conjugated| {
            let direction = if conjugated { FftDirection::Inverse } else { FftDirection::Forward };
            T::plan(length as usize, direction)
        };
        let forward = plan(load.0[0]);
        let inverse = if load.0[0] == load.0[1] { forward.clone() } else { plan(load.0[1]) };

        let mut lengths = [&pass.lengths[1..], &[1]].concat();
        let mut strides = [&pass.load.view, &pass.store.view]
            .map(|view| [&view.strides[1..], &[view.outer_stride]].concat());
        merge_dimensions(&mut lengths, 0..pass.lengths.len(), |it| strides.iter_mut().for_each(it));
        let loops =
            lengths.iter().enumerate().map(|(at, it)| (*it, [strides[0][at], strides[1][at]]));
        Some(Self {
            length,
            transforms: [forward, inverse],
            scalings: load.1 + store.1,
            loops: loops.collect(),
            width: u64::from(settings.width).max(MIN_CALL_POINTS.div_ceil(length)),
            copies_first: settings.staged_load,
            workers: Workers::default(),
        })
    }

    /// Where a row starts on each side, and how many rows from it on have no gap between them.
    fn locate(&self, row: u64) -> ([u64; 2], u64) {
        let ((_, outer_strides), inner) = self.loops.split_last().expect("there is an outer loop");
        let (mut rest, mut starts) = (row, [0; 2]);
        for (length, strides) in inner {
            starts = [0, 1].map(|side| starts[side] + rest % length * strides[side]);
            rest /= length;
        }
        let adjacent = match inner.first() {
            _ if self.loops[0].1 != [self.length; 2] => 1,
            Some((length, _)) => length - row % length,
            None => u64::MAX,
        };
        ([0, 1].map(|side| starts[side] + rest * outer_strides[side]), adjacent)
    }

    unsafe fn transform(
        &self,
        rows: Range<u64>,
        arguments: &PassArguments,
        scratch: &mut Vec<Complex<T>>,
    ) {
        let transform = &self.transforms[usize::from(arguments.inverse)];
        let scale = T::rounded(arguments.scale.powi(self.scalings));
        // Tiles only serve to keep data in the cache between two steps.
        let width = if self.copies_first || scale != T::one() { self.width } else { u64::MAX };
        let mut row = rows.start;
        while row < rows.end {
            let ([load, store], adjacent) = self.locate(row);
            let count = adjacent.min(width).min(rows.end - row);
            let points = (count * self.length) as usize;
            let from = (arguments.load[0] as *const Complex<T>).wrapping_add(load as usize);
            let to = (arguments.store[0] as *mut Complex<T>).wrapping_add(store as usize);
            let overlaps = from.addr().abs_diff(to.addr()) < points * size_of::<Complex<T>>();
            let in_place = overlaps || self.copies_first;
            if in_place && from != to {
                // SAFETY: the pass addresses both ranges, and no other job does.
                unsafe { to.copy_from(from, points) };
            }
            // SAFETY: as above.
            let output = unsafe { slice::from_raw_parts_mut(to, points) };
            if in_place {
                let scratch = aligned(scratch, transform.get_inplace_scratch_len());
                transform.process_with_scratch(output, scratch);
            } else {
                // SAFETY: as above, and it does not overlap the output.
                let input = unsafe { slice::from_raw_parts(from, points) };
                let scratch = aligned(scratch, transform.get_immutable_scratch_len());
                transform.process_immutable_with_scratch(input, output, scratch);
            }
            if scale != T::one() {
                output.iter_mut().for_each(|point| *point = point.scale(scale));
            }
            row += count;
        }
    }
}

impl<T: HostReal> HostPass for Rows<T> {
    unsafe fn run(&self, arguments: &PassArguments) -> Result<()> {
        let rows = self.loops.iter().map(|it| it.0).product::<u64>() * arguments.outer_count;
        self.workers.run(rows.div_ceil(self.width), rows * self.length, &|tiles, scratch| {
            let own = tiles.start * self.width..rows.min(tiles.end * self.width);
            // SAFETY: the caller vouches for the memory, and each job has rows of its own.
            unsafe { self.transform(own, arguments, scratch) };
        });
        Ok(())
    }
}
