//! How long a pass takes on the host, which runs whole tiles on each core.
//!
//! A tile has one line, or a line in each lane of a vector. The figures are nanoseconds on a recent
//! core, for each point of a line or of a whole vector of lines.

use super::profile::Profile;
use crate::description::DeviceDescription;
use fftune_kernels::numbers::{largest_prime_factor, prime_factors};
use fftune_kernels::traffic::Traffic;

/// Starting a pass.
const PASS_NS: f64 = 250.0;
/// Looking up the first few twiddles of a line.
const LOOK_UP_NS: f64 = 25.0;
const SHARING_VECTORS: f64 = 4.0;
/// A tile of several axes takes steps for each of its rows, and they take far longer to plan.
const ROW_NS: f64 = 10.0;
const MOST_CHEAP_ROWS: u64 = 64;
/// Past these sizes, a tile and its copy have left a core's caches, and then the last one.
const CACHED_TILE_BYTES: [f64; 2] = [256.0 * 1024.0, 8192.0 * 1024.0];
/// What a tile loses each time that it doubles beyond those.
const SLOWDOWN_A_DOUBLING: f64 = 0.15;
/// Each byte that a pass loads or stores, from a core's caches and from beyond them.
const BYTE_NS: [f64; 2] = [0.004, 0.015];

/// What the two sorts of tile take for each thing, in single precision.
struct Rates {
    /// A factor 2 of the length.
    doubling: f64,
    /// Moving a point of a row, and one of a column.
    row: f64,
    column: f64,
    /// A twiddle, a real step or a product.
    sweep: f64,
    /// One instruction of an expression.
    instruction: f64,
}

struct Core {
    /// Starting a step on a tile.
    step_ns: f64,
    one_lane: Rates,
    many_lanes: Rates,
}

const WITH_512_BITS: Core = Core {
    step_ns: 8.0,
    one_lane: Rates { doubling: 0.055, row: 0.08, column: 0.6, sweep: 0.15, instruction: 0.02 },
    many_lanes: Rates { doubling: 0.6, row: 3.0, column: 2.0, sweep: 1.2, instruction: 0.3 },
};
/// Only the ratios count. They were fitted with AVX2, so that the faster of two plans is chosen.
const WITH_FEWER_BITS: Core = Core {
    step_ns: 18.0,
    one_lane: Rates { sweep: 0.1, instruction: 0.04, ..WITH_512_BITS.one_lane },
    many_lanes: Rates { doubling: 0.42, row: 2.1, ..WITH_512_BITS.many_lanes },
};
/// What is left of an unrolled stage's work, for real or Hermitian lines of odd length.
const SYMMETRIC_SHARE: f64 = 0.6;

fn convolution_doublings(length: u64) -> f64 {
    4.6 * ((length as f64).log2() + 3.0)
}

/// A transform of a line in each lane, as so many factors of 2.
fn doublings_across(length: u64, is_symmetric: bool) -> f64 {
    let share = if is_symmetric && length % 2 == 1 { SYMMETRIC_SHARE } else { 1.0 };
    let stage = |prime: u64| match prime {
        ..=7 => share * (prime as f64).log2(),
        8..=127 => 2.0 + prime as f64 / 4.5,
        _ => convolution_doublings(prime),
    };
    prime_factors(length).into_iter().map(stage).sum()
}

/// The same for RustFFT. It has vector stages for primes to 11, which need factors of 2 to fill their
/// vectors. The other primes go together, through a butterfly if there is one, or else a convolution.
fn doublings_along(length: u64) -> f64 {
    const LARGEST_BUTTERFLY: u64 = 31;
    let rough = |length| prime_factors(length).into_iter().filter(|it| *it > 11).product::<u64>();
    let (rest, smooth) = (rough(length), length / rough(length));
    let slowdown = match largest_prime_factor(smooth) {
        _ if smooth % 2 == 1 => 2.5,
        ..=3 => 1.0,
        _ => 1.5,
    };
    let of_the_rest = match rest {
        1 => 0.0,
        2..=LARGEST_BUTTERFLY => 8.0 + (rest as f64).powi(3) / 400.0,
        _ if largest_prime_factor(rest) == rest && rough(rest - 1) <= LARGEST_BUTTERFLY => {
            25.0 + 2.0 * doublings_along(rest - 1)
        }
        _ => convolution_doublings(rest),
    };
    slowdown * (smooth as f64).log2() + of_the_rest
}

/// Short bare rows, which RustFFT transforms where they lie. Its first butterflies are slow for a
/// length that has a prime over 3, and no factor of 8 or 12.
fn direct_ns(profile: &Profile, rates: &Rates) -> f64 {
    const SLOW_START_DOUBLINGS: f64 = 12.0;
    let (length, prime) = (profile.axes[0], largest_prime_factor(profile.axes[0]));
    let is_one_stage = prime == length && prime <= 11;
    let is_slow = prime > 3 && !is_one_stage && length % 8 > 0 && length % 12 > 0;
    let doublings = doublings_along(length) + SLOW_START_DOUBLINGS * f64::from(is_slow);
    profile.points() * rates.doubling * doublings
}

fn memory_ns(profile: &Profile) -> f64 {
    let bytes = profile.bytes();
    bytes * BYTE_NS[usize::from(bytes > 4.0 * CACHED_TILE_BYTES[0])]
}

/// `None` if the tile is too large.
pub(super) fn host_us(profile: &Profile, width: u64, device: &DeviceDescription) -> Option<f64> {
    let (traits, point_bytes) = (profile.traits, profile.precision.complex_bytes());
    let together = 1 + u64::from(traits.mirrors_lines);
    let has_lanes = if profile.axes.is_empty() { traits.transposes } else { width > together };
    let over_f32 = point_bytes as f64 / 8.0;
    let core = if device.wavefront >= 16 { &WITH_512_BITS } else { &WITH_FEWER_BITS };
    let (rates, lanes, slowdown) = match has_lanes {
        true => (&core.many_lanes, (u64::from(device.wavefront) * 8).div_ceil(point_bytes), 1.0),
        false => (&core.one_lane, 1, over_f32),
    };
    if traits.has_short_bare_rows && !has_lanes {
        return Some(
            (PASS_NS + slowdown * direct_ns(profile, rates) + memory_ns(profile)) / 1000.0,
        );
    }
    let tile_bytes = (profile.line_points().checked_mul(together * lanes * point_bytes))
        .filter(|bytes| *bytes <= device.block_shared_bytes.into())?;

    let moving = |side: Traffic| {
        let is_column = side.columns && !profile.axes.is_empty();
        // The share of the points that move one real at a time.
        let apart = match side.run.min(profile.lines) {
            _ if !has_lanes => f64::from(side.reflected || side.spaced || side.planar),
            run if is_column && run % lanes > 0 => (lanes as f64 / run as f64).min(1.0),
            _ => 0.0,
        };
        (1.0 + apart) * if is_column { rates.column } else { rates.row }
    };
    let real_steps = u32::from(traits.joins_pairs) + u32::from(traits.splits_pairs);
    let mixing = 8 * (u32::from(traits.mixing_side.is_some()) + u32::from(traits.pairs_rows));
    let turn = u32::from(traits.is_convolution) * (2 + 4 * u32::from(traits.turns_pairs()));
    let reflections = u32::from(profile.load.reflected) + u32::from(profile.store.reflected);
    // A sum with a transform reads its totals and adds to them, in a pass over the lines for each round.
    let rounds =
        if profile.axes.is_empty() && profile.formulas.is_none() { 1 } else { profile.rounds };
    let formulas = (0..3).filter(|at| profile.formula(*at).is_some_and(|it| it.instructions > 0));
    let callers = 2 * (formulas.count() as u32 + u32::from(rounds > 1));
    let sweeps = callers
        + 3 * traits.twiddles
        + 2 * traits.chirps
        + real_steps
        + reflections
        + mixing
        + turn;
    let transforms =
        1.0 + f64::from(traits.is_convolution) + 2.0 * f64::from(traits.is_between_chirps);
    let is_symmetric =
        if profile.load.unfolds { profile.axes.len() == 1 } else { profile.load.is_real };
    // Only the first axis of a lone line has vectors.
    let axis = |(at, length): (usize, &u64)| match has_lanes || at > 0 {
        true => core.many_lanes.doubling * doublings_across(*length, is_symmetric && at == 0),
        false => core.one_lane.doubling * doublings_along(*length),
    };
    let point_ns = transforms * profile.axes.iter().enumerate().map(axis).sum::<f64>()
        + moving(profile.load)
        + moving(profile.store)
        + rates.sweep * f64::from(sweeps)
        + rates.instruction * f64::from(profile.formula_instructions());
    let beyond = |bytes: f64| (tile_bytes as f64 / bytes).log2().max(0.0);
    let spilling = 1.0 + SLOWDOWN_A_DOUBLING * CACHED_TILE_BYTES.map(beyond).iter().sum::<f64>();

    let rows: u64 = profile.axes.iter().skip(1).product();
    let row_ns = if rows > MOST_CHEAP_ROWS { 100.0 * ROW_NS } else { ROW_NS };
    let steps_ns = match profile.axes.is_empty() {
        true => 0.0,
        false => {
            core.step_ns * f64::from(3 + 2 * sweeps)
                + row_ns * (rows - 1) as f64 * f64::from(1 + 3 * sweeps)
        }
    };
    // The two lines that are their own mirror images fill no vector.
    let lone = 2 * u64::from(has_lanes && traits.mirrors_lines);
    let vectors = profile.lines.div_ceil(lanes * together) * together + lone;
    let tiles = (vectors * profile.rounds * profile.repeats) as f64;
    // The vectors of a tile share its steps.
    let sharing = if has_lanes { (vectors as f64).min(SHARING_VECTORS) } else { 1.0 };
    let tile_ns = profile.line_points() as f64 * point_ns * slowdown * spilling
        + steps_ns / sharing
        + LOOK_UP_NS * f64::from(traits.twiddles) * lanes as f64;
    Some((PASS_NS * rounds as f64 + tiles * tile_ns + memory_ns(profile)) / 1000.0)
}
