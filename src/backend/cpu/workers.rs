//! Spreads a pass over rayon's threads.

use super::ALIGNMENT;
use rayon::prelude::*;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// Less work than this is done sooner than another thread wakes up.
const MIN_JOB_POINTS: u64 = 1 << 13;
/// More jobs than threads even out their speeds.
const JOBS_PER_THREAD: u64 = 4;

/// Keeps each job's scratch space, so that later runs need not allocate it.
#[derive(Default)]
pub(super) struct Workers<Scratch> {
    idle: Mutex<Vec<Scratch>>,
}

impl<Scratch: Default + Send> Workers<Scratch> {
    /// Calls `work` on ranges that cover `0..tiles`, which hold `points` in all.
    pub fn run(&self, tiles: u64, points: u64, work: &(dyn Fn(Range<u64>, &mut Scratch) + Sync)) {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let job = |range| {
            let mut scratch = idle().pop().unwrap_or_default();
            work(range, &mut scratch);
            idle().push(scratch);
        };
        let most_jobs = tiles.min(points / MIN_JOB_POINTS);
        if most_jobs <= 1 || rayon::current_num_threads() == 1 {
            return job(0..tiles);
        }
        let jobs = most_jobs.min(JOBS_PER_THREAD * rayon::current_num_threads() as u64);
        let boundary = |index| tiles * index / jobs;
        (0..jobs).into_par_iter().for_each(|index| job(boundary(index)..boundary(index + 1)));
    }
}

/// `length` stale entries from the start of a cache line, in a vector that grows to have them.
pub(super) fn aligned<T: Clone + Default>(vector: &mut Vec<T>, length: usize) -> &mut [T] {
    let slack = ALIGNMENT / size_of::<T>();
    if vector.len() < length + slack {
        vector.resize(length + slack, T::default());
    }
    let start = vector.as_ptr().align_offset(ALIGNMENT).min(slack);
    &mut vector[start..start + length]
}
