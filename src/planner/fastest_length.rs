//! The length to pad to.

use super::choose;
use crate::database::Database;
use crate::description::DeviceDescription;
use crate::error::Result;
use crate::problem::{PlanOptions, Precision, Problem, Transform};
use crate::search::SearchSpace;
use fftune_kernels::numbers::smooth_numbers;

/// A longer length has to be faster in spite of its size, so only the next few can win.
const LENGTHS_TO_COMPARE: usize = 12;
const PRIMES: [u64; 6] = [2, 3, 5, 7, 11, 13];
/// Lengths are compared in batches of about this many points, which fill any device.
const BATCH_POINTS: u64 = 1 << 25;

/// The length from `at_least` up whose transform takes the least time, by measurement or by the model.
pub fn fastest_length(
    database: &Database,
    device: &DeviceDescription,
    (transform, precision): (impl Into<Transform>, Precision),
    at_least: u64,
) -> Result<u64> {
    let transform = transform.into();
    let batch = (BATCH_POINTS / at_least.max(1)).max(1);
    let problem = |length: u64| {
        Problem::of_lengths(transform, [length]).precision(precision).batch(batch).build()
    };
    problem(at_least)?;
    // Type I is a Fourier transform of one pair fewer than its length, or one more.
    let excess = match transform {
        Transform::Dct1 => 1,
        Transform::Dst1 => -1,
        _ => 0,
    };
    let shortest = at_least.saturating_add_signed(-excess);
    let power_of_two = shortest.next_power_of_two();
    let smooth =
        smooth_numbers(&PRIMES, shortest..=power_of_two).into_iter().take(LENGTHS_TO_COMPARE);
    let candidates = [shortest].into_iter().chain(smooth).chain([power_of_two]);
    let mut lengths: Vec<_> =
        candidates.map(|length| length.saturating_add_signed(excess)).collect();
    lengths.dedup();
    let time_us = |length: u64| -> Result<f64> {
        Ok(choose(database, &problem(length)?, device, &PlanOptions::default())?.0.estimated_us)
    };
    let device = &*database.calibrated(device);
    let advice = database.advice(device);
    let estimate_us = |length: u64| -> Result<f64> {
        Ok(SearchSpace::new(&problem(length)?, device, &advice).best()?.estimated_us)
    };
    let fastest = |time_us: &dyn Fn(u64) -> Result<f64>| {
        let timed = lengths.iter().filter_map(|length| Some((*length, time_us(*length).ok()?)));
        timed.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(length, _)| length)
    };
    // A strict database plans only the lengths that it knows, so those come first if there are any.
    let found = fastest(&time_us).or_else(|| fastest(&estimate_us));
    found.map_or_else(|| estimate_us(at_least).map(|_| at_least), Ok)
}
