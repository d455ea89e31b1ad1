//! Runs a pass of bare rows with no tile: RustFFT reads and writes them where they lie.
//!
//! For a short row, the steps of a tile would take longer than the transform.

use super::lanes::Real;
use super::lower::gains;
use super::step::Gain;
use super::workers;
use crate::backend::{HostPass, PassArguments};
use crate::error::Result;
use fftune_kernels::pass::{Edge, Pass};
use num_complex::Complex;
use rustfft::{Fft, FftDirection};
use std::slice;
use std::sync::{Arc, OnceLock};

/// Rows are transformed so many bytes at a time, which are then still in the cache for their gains.
const PIECE_BYTES: usize = 16 << 10;

pub(super) struct Direct<T> {
    length: usize,
    /// For each outer index. They follow each other in memory.
    rows: usize,
    /// For the load and the store.
    outer_strides: [usize; 2],
    /// Likewise, what their maps multiply each part by.
    gains: [[Gain; 2]; 2],
    /// Forward and inverse. A launch says which it needs, and a plan only ever needs one.
    transforms: [OnceLock<Arc<dyn Fft<T>>>; 2],
}

fn gains_of(edge: &Edge) -> [Gain; 2] {
    let times = |so_far: [Gain; 2], more: [Gain; 2]| [0, 1].map(|part| so_far[part] * more[part]);
    edge.maps().map(|map| gains(map).expect("the rows are bare")).fold([Gain::ONE; 2], times)
}

impl<T: Real> Direct<T> {
    /// For a pass with [`Traits::has_short_bare_rows`](fftune_kernels::pass::Traits).
    pub fn new(pass: &Pass) -> Self {
        let edges = [&pass.load, &pass.store];
        Self {
            length: pass.lengths[0] as usize,
            rows: pass.lines() as usize,
            outer_strides: edges.map(|edge| edge.view.outer_stride as usize),
            gains: edges.map(gains_of),
            transforms: Default::default(),
        }
    }

    /// The transform and the gains after it that come to the same as the pass. The forward transform
    /// of a conjugate is the conjugate of the inverse one, so the load's gains can wait.
    fn in_launch(&self, arguments: &PassArguments) -> (&dyn Fft<T>, [T; 2]) {
        let [load, store] = self.gains;
        let is_inverse = load[0].in_launch::<T>(arguments) != load[1].in_launch(arguments);
        let direction = if is_inverse { FftDirection::Inverse } else { FftDirection::Forward };
        let transform = self.transforms[usize::from(is_inverse)]
            .get_or_init(|| T::plan(self.length, direction));
        (&**transform, [0, 1].map(|part| (load[part] * store[part]).in_launch(arguments)))
    }
}

/// # Safety
/// Both must have so many points, which nothing else uses. They may overlap.
unsafe fn transform_rows<T: Real>(
    (transform, [re, im]): (&dyn Fft<T>, [T; 2]),
    [from, to]: [*mut Complex<T>; 2],
    points: usize,
    scratch: &mut [Complex<T>],
) {
    let overlaps = from.addr().abs_diff(to.addr()) < points * size_of::<Complex<T>>();
    // SAFETY: the caller vouches for both, and the input is borrowed only if it lies apart.
    let results = unsafe {
        if overlaps && from != to {
            to.copy_from(from, points);
        }
        let results = slice::from_raw_parts_mut(to, points);
        match overlaps {
            true => transform.process_with_scratch(results, scratch),
            false => {
                let rows = slice::from_raw_parts(from, points);
                transform.process_immutable_with_scratch(rows, results, scratch)
            }
        }
        results
    };
    if [re, im] != [T::one(); 2] {
        results.iter_mut().for_each(|point| *point = Complex::new(point.re * re, point.im * im));
    }
}

impl<T: Real> HostPass for Direct<T> {
    unsafe fn run(&self, arguments: &PassArguments) -> Result<()> {
        let (launch @ (transform, _), length) = (self.in_launch(arguments), self.length);
        let (rows, runs) = match self.outer_strides == [self.rows * length; 2] {
            true => (self.rows * arguments.outer_count as usize, 1),
            false => (self.rows, arguments.outer_count as usize),
        };
        let row_bytes = length * size_of::<Complex<T>>();
        let piece_rows = (PIECE_BYTES / row_bytes).max(1);
        let pieces_a_run = rows.div_ceil(piece_rows);
        let scratch_points =
            transform.get_inplace_scratch_len().max(transform.get_immutable_scratch_len());
        let bytes = 2 * runs * rows * row_bytes;
        workers::run((runs * pieces_a_run) as u64, bytes as u64, &|pieces, scratch| {
            let scratch = bytemuck::cast_slice_mut(scratch.parts::<T>(2 * scratch_points).0);
            for piece in pieces.start as usize..pieces.end as usize {
                let (run, first) = (piece / pieces_a_run, piece % pieces_a_run * piece_rows);
                let starts = [(arguments.load, 0), (arguments.store, 1)].map(|(planes, side)| {
                    let offset = run * self.outer_strides[side] + first * length;
                    (planes[0] as *mut Complex<T>).wrapping_add(offset)
                });
                let points = piece_rows.min(rows - first) * length;
                // SAFETY: the caller vouches for the memory, and no other job has these rows.
                unsafe { transform_rows(launch, starts, points, scratch) };
            }
        });
        Ok(())
    }
}
