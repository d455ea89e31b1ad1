//! Any length as a convolution with a chirp, at a longer length that factors well.

use super::chain::Chain;
use super::{Choices, Definition, End, Scheme, Subproblem};
use crate::problem::{Kind, Precision};
use fftune_kernels::chirp::ChirpFilter;
use fftune_kernels::numbers::{largest_prime_factor, smooth_numbers};
use fftune_kernels::pass::{Filter, Form, Format, Map, Mirror, Operand, Product};
use fftune_kernels::radices;
use fftune_kernels::spec::MAX_DIRECT_RADIX;
use fftune_kernels::table::Table;

/// The small primes, each with its arithmetic for a point, relative to that of a factor 2.
const FACTORS: [(u64, f64); 6] = [(2, 1.0), (3, 1.9), (5, 2.8), (7, 3.6), (11, 5.4), (13, 6.3)];
/// What a stage's twiddles and its trip through shared memory add to that.
const STAGE_WORK: f64 = 4.0;
/// Longer convolutions are split in any case, and have so many lengths that the first few primes do.
const LONGEST_IN_ONE_KERNEL: u64 = 1 << 15;
const FACTORS_WHEN_SPLIT: usize = 4;

/// Where real data has only half a spectrum, sees to it that the other half is not computed.
fn one_sided(subproblem: &Subproblem) -> Subproblem {
    let (mut halved, axis) = (subproblem.clone(), subproblem.axis(subproblem.axes[0]));
    let store = &subproblem.store.edge;
    let keeps_parts = store.maps().all(|it| matches!(it, Map::Scale | Map::Conjugate))
        && store.bounds().next().is_none()
        && store.mirror.is_none();
    if store.view.format != Format::Real || !keeps_parts {
        return halved;
    }
    let load = &mut halved.load.edge;
    let unfolds_line = load.mirror == Some(Mirror::Unfold { axes: vec![axis.clone()] });
    match &mut halved.convolution {
        Some(Filter::Given(spectra)) if spectra.form == Form::Unfolded => {
            spectra.form = Form::OneSided
        }
        None if unfolds_line && load.at_tile.is_empty() => {
            (load.mirror, load.at_tile) = (None, std::mem::take(&mut load.at_memory));
            let half = halved.load.bounded(axis.length / 2 + 1, axis.position.clone());
            halved.load = half.mapped(Map::OneSided(axis));
        }
        _ => {}
    }
    halved
}

/// The filter for a subproblem that is [`one_sided`]. It leaves out what the ends have no use for.
fn chirp_filter(subproblem: &Subproblem, padded: u64) -> ChirpFilter {
    let (axis, length) = (subproblem.axes[0], subproblem.length(0));
    let points_used = |end: &End, splits: bool| {
        let bounds = end.edge.bounds().filter(|bound| bound.position[axis] > 0 && !splits);
        bounds.map(|bound| bound.limit.div_ceil(bound.position[axis])).fold(length, u64::min)
    };
    let splits = subproblem.store.edge.real_step_axis().is_some();
    let (inputs, outputs) = match subproblem.filter_form() {
        Some(Form::OneSided) => (length, length / 2 + 1),
        Some(_) => (length, length),
        None => (points_used(&subproblem.load, false), points_used(&subproblem.store, splits)),
    };
    ChirpFilter { inputs, outputs, ..ChirpFilter::new(length, padded) }
}

fn shortest_padding(subproblem: &Subproblem) -> u64 {
    chirp_filter(&one_sided(subproblem), 0).shortest_padding()
}

pub(super) fn can_pad(subproblem: &Subproblem, padded: u64) -> bool {
    (shortest_padding(subproblem)..8 * subproblem.length(0)).contains(&padded)
        && largest_prime_factor(padded) <= MAX_DIRECT_RADIX.into()
}

/// Roughly how long a convolution of this length takes, in no unit.
fn work(padded: u64, precision: Precision) -> f64 {
    let (mut rest, mut each_point) = (padded, 0.0);
    for (prime, work) in FACTORS {
        while rest.is_multiple_of(prime) {
            (rest, each_point) = (rest / prime, each_point + work);
        }
    }
    // Beyond these radices, a thread is short of registers.
    let largest = if precision == Precision::F32 { MAX_DIRECT_RADIX } else { 21 };
    let stages = match padded {
        ..=LONGEST_IN_ONE_KERNEL => radices::balanced(padded, largest).map_or(0, |it| it.len()),
        _ => 0,
    };
    padded as f64 * (each_point + STAGE_WORK * stages as f64)
}

/// The smooth lengths from the shortest legal one to the next power of two, least work first.
fn choices(subproblem: &Subproblem) -> Vec<Choices> {
    let is_complex_line = subproblem.kind == Kind::C2c && subproblem.axes.len() == 1;
    if !is_complex_line || subproblem.within_bluestein || subproblem.length(0) < 2 {
        return Vec::new();
    }
    let shortest = shortest_padding(subproblem);
    let count = if shortest > LONGEST_IN_ONE_KERNEL { FACTORS_WHEN_SPLIT } else { FACTORS.len() };
    let primes = FACTORS.map(|(prime, _)| prime);
    let smooth = smooth_numbers(&primes[..count], shortest..=shortest.next_power_of_two());
    let mut lengths: Vec<_> =
        smooth.into_iter().map(|padded| (padded, work(padded, subproblem.precision))).collect();
    lengths.sort_by(|a, b| a.1.total_cmp(&b.1));
    lengths
        .into_iter()
        .map(|(padded, _)| Choices { padded: Some(padded), ..Choices::default() })
        .collect()
}

fn steps(subproblem: &Subproblem, choices: &Choices) -> Vec<Subproblem> {
    let (axis, length) = (subproblem.axes[0], subproblem.length(0));
    let mut subproblem = Subproblem { within_bluestein: true, ..one_sided(subproblem) };
    let chirp = chirp_filter(&subproblem, choices.padded.unwrap_or(length));
    subproblem.lengths[axis] = chirp.padded;
    let position = subproblem.coordinate(axis);
    let chirped = |end: &End, limit| {
        let factors = Operand::table(Table::Chirp { length }, position.clone());
        end.clone().bounded(limit, position.clone()).mapped(Map::Times(factors))
    };
    subproblem.load = chirped(&subproblem.load, chirp.inputs);
    // A convolution leaves the conjugate of its result.
    let (store, filter) = match subproblem.convolution.take() {
        Some(Filter::Given(mut spectra)) => {
            if let Product::Times(entries) = &mut spectra.product {
                entries.is_conjugated ^= true;
            }
            let store = chirped(&subproblem.store, chirp.inputs);
            (store, Filter::BetweenChirps { chirp, position, spectra })
        }
        _ => {
            let store = chirped(&subproblem.store, chirp.outputs).mapped(Map::Conjugate);
            (store, Filter::Chirp { chirp, position })
        }
    };
    let long = subproblem.temporary_in_kind(&[axis]);
    Chain::new(&subproblem)
        .carry(Scheme::Multiply, long.clone())
        .transform(&[axis], long)
        .adjust(|step| step.convolution = Some(filter))
        .carry(Scheme::Multiply, store)
        .steps()
}

pub(super) const SCHEME: Definition = Definition { choices, steps, has_pitch: false };

/// With the caller's filter. The chirp that ends the way there cancels the one that starts the way back.
pub(super) const CONVOLUTION: Definition = Definition {
    // The mirror image of a point of real pairs is in no one other butterfly. And the chirps
    // cancel only around a product.
    choices: |subproblem| match subproblem.filter_form() {
        _ if subproblem.spectrum_formula().is_some() => Vec::new(),
        Some(Form::Whole | Form::Unfolded) => choices(subproblem),
        _ => Vec::new(),
    },
    ..SCHEME
};
