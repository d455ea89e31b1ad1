//! How long a pass takes on the host, which runs whole tiles on each core.
//!
//! Work is counted for each point, in the steps of a radix-2 transform of `f32`.

use super::profile::Profile;
use crate::description::DeviceDescription;
use fftune_kernels::numbers::largest_prime_factor;
use fftune_kernels::traffic::Traffic;

const US_A_STEP: f64 = 4e-4;
/// Setting up a tile takes as long as this many points.
const TILE_OVERHEAD_POINTS: f64 = 512.0;
/// The steps of gathering a point of a column, and of fetching a cache line that a tile's columns share.
const COLUMN_STEPS: (f64, f64) = (3.0, 12.0);
/// The steps of an operation on an edge, or of turning a tile to its next axis.
const SWEEP_STEPS: f64 = 8.0;
const CORE_CACHE_BYTES: f64 = 512.0 * 1024.0;
/// What a tile loses each time that it doubles beyond its core's cache.
const SLOWDOWN_A_DOUBLING: f64 = 0.15;

/// RustFFT has vector butterflies for primes to 11, and convolves for those past 31.
fn transform_steps(length: &u64) -> f64 {
    let slowdown = match largest_prime_factor(*length) {
        ..=11 => 1.0,
        12..=31 => 2.0,
        _ => 4.5,
    };
    slowdown * (*length as f64).log2()
}

/// `None` if the tile is too large.
pub(super) fn host_us(profile: &Profile, width: u64, device: &DeviceDescription) -> Option<f64> {
    let tile_points = profile.line_points().checked_mul(profile.tile_lines(width))?;
    let tile_bytes = tile_points
        .checked_mul(profile.precision.complex_bytes())
        .filter(|bytes| *bytes <= device.block_shared_bytes.into())?;
    let column_steps = COLUMN_STEPS.0 + COLUMN_STEPS.1 / width as f64;
    let gathering = |traffic: Traffic| if traffic.columns { column_steps } else { 1.0 };
    let real_steps = u32::from(profile.traits.joins_pairs) + u32::from(profile.traits.splits_pairs);
    let turns = profile.axes.len().saturating_sub(1) as u32;
    let sweeps = profile.traits.twiddles + profile.traits.chirps + real_steps + turns;
    let transforms = if profile.traits.is_convolution { 2.0 } else { 1.0 };
    let steps = transforms * profile.axes.iter().map(transform_steps).sum::<f64>()
        + gathering(profile.load)
        + gathering(profile.store)
        + SWEEP_STEPS * f64::from(sweeps);
    let tiles = profile.lines.div_ceil(profile.tile_lines(width));
    let points = tiles.div_ceil(device.compute_units.into()) as f64
        * (tile_points as f64 + TILE_OVERHEAD_POINTS);
    let doublings = (tile_bytes as f64 / CORE_CACHE_BYTES).log2().max(0.0);
    let over_f32 = profile.precision.real_bytes() as f64 / 4.0;
    Some(points * steps * (1.0 + SLOWDOWN_A_DOUBLING * doublings) * over_f32 * US_A_STEP)
}
