//! RustFFT called directly, with an equal share of the batch for each of rayon's threads.

use super::{ForeignPlan, offset_bytes};
use fftune::{Direction, Error, Kind, Pointers, Precision, Problem, Result};
use fftune_kernels::leaf::HostReal;
use num_complex::Complex;
use rayon::prelude::*;
use rustfft::{Fft, FftDirection};
use std::cell::RefCell;
use std::sync::Arc;

/// Less work than this is done sooner than another thread wakes up.
const MIN_SHARE_POINTS: usize = 1 << 13;

struct Plan<T: HostReal> {
    transform: Arc<dyn Fft<T>>,
    points: usize,
    share_points: usize,
    offsets: [u64; 2],
    scratch_of_shares: RefCell<Vec<Vec<Complex<T>>>>,
}

pub fn plan(problem: &Problem) -> Result<Box<dyn ForeignPlan>> {
    let is_planar =
        problem.input().array_type().planes() + problem.output().array_type().planes() > 2;
    if problem.kind() != Kind::C2c
        || problem.lengths().len() > 1
        || !problem.is_packed()
        || is_planar
    {
        return Err(Error::Unsupported(
            "RustFFT has only packed, interleaved c2c in one dimension".into(),
        ));
    }
    Ok(match problem.precision() {
        Precision::F32 => Box::new(Plan::<f32>::new(problem)),
        Precision::F64 => Box::new(Plan::<f64>::new(problem)),
    })
}

impl<T: HostReal> Plan<T> {
    fn new(problem: &Problem) -> Self {
        let (length, batch) = (problem.points() as usize, problem.batch() as usize);
        let transform = T::plan(
            length,
            match problem.direction() {
                Direction::Forward => FftDirection::Forward,
                Direction::Inverse => FftDirection::Inverse,
            },
        );
        let share = batch.div_ceil(rayon::current_num_threads()).max(MIN_SHARE_POINTS / length);
        let scratch =
            transform.get_inplace_scratch_len().max(transform.get_immutable_scratch_len());
        Self {
            transform,
            points: length * batch,
            share_points: length * share,
            offsets: offset_bytes(problem),
            scratch_of_shares: vec![vec![Complex::default(); scratch]; batch.div_ceil(share)]
                .into(),
        }
    }
}

impl<T: HostReal> ForeignPlan for Plan<T> {
    unsafe fn enqueue(&self, pointers: &Pointers) -> Result<()> {
        let (input, output) =
            (pointers.input[0] + self.offsets[0], pointers.output[0] + self.offsets[1]);
        let in_place = pointers.input[0] == pointers.output[0];
        if in_place && input != output {
            return Err(Error::Unsupported("RustFFT has one offset in place".into()));
        }
        let Self { ref transform, points, share_points, .. } = *self;
        let run = |(share, scratch): (usize, &mut Vec<Complex<T>>)| {
            let start = share * share_points;
            let count = share_points.min(points - start);
            // SAFETY: the caller vouches for the buffers, and the shares do not overlap.
            unsafe {
                let to =
                    std::slice::from_raw_parts_mut((output as *mut Complex<T>).add(start), count);
                if in_place {
                    transform.process_with_scratch(to, scratch);
                } else {
                    let from =
                        std::slice::from_raw_parts((input as *const Complex<T>).add(start), count);
                    transform.process_immutable_with_scratch(from, to, scratch);
                }
            }
        };
        match &mut self.scratch_of_shares.borrow_mut()[..] {
            [only] => run((0, only)),
            shares => shares.par_iter_mut().enumerate().for_each(run),
        }
        Ok(())
    }
}
