//! The constant tables that kernels read, described as data and computed in double precision.

use crate::numbers::{power_mod, primitive_root, unit_root};
use crate::pass::Precision;
use num_complex::Complex64;
use rustfft::FftPlanner;

/// Entry `i` of a permuted table is entry `sum(digit * weight)` of the plain one, where the digits
/// of `i` have these `(size, weight)`, fastest first. So threads side by side read side by side.
pub type Permutation = Vec<(u64, u64)>;

/// `w(n)` stands for `exp(-2 pi i / n)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    /// For each step in turn, `w(order)^(step * j)` for `j` in `0..count`.
    Roots { order: u64, steps: Vec<u64>, count: u64 },
    /// `w(2 * length)^(j^2)` for `j` in `0..length`.
    Chirp { length: u64 },
    /// [`chirp_spectrum`], permuted.
    ChirpSpectrum { length: u64, padded: u64, permutation: Permutation },
    /// The factors between the two transforms of Rader's algorithm, permuted.
    RaderSpectrum { prime: u64, permutation: Permutation },
    /// 32-bit words: the discrete logarithm of each index, and `prime - 1` for index 0.
    RaderSlots { prime: u64 },
}

impl Table {
    /// The size of [`Table::bytes`], without computing them.
    pub fn byte_length(&self, precision: Precision) -> u64 {
        let entries = match self {
            Self::Roots { steps, count, .. } => steps.len() as u64 * count,
            Self::Chirp { length } => *length,
            Self::ChirpSpectrum { padded, .. } => *padded,
            Self::RaderSpectrum { prime, .. } => prime - 1,
            Self::RaderSlots { prime } => return 4 * prime,
        };
        entries * precision.complex_bytes()
    }

    /// The contents, as the device wants them.
    pub fn bytes(&self, precision: Precision) -> Vec<u8> {
        match self {
            Self::Roots { order, steps, count } => {
                let exponents = steps
                    .iter()
                    .flat_map(|&step| (0..*count).map(move |j| u128::from(step) * u128::from(j)));
                encode(exponents.map(|exponent| unit_root(exponent, *order)), precision)
            }
            Self::Chirp { length } => encode((0..*length).map(|j| chirp(j, *length)), precision),
            Self::ChirpSpectrum { length, padded, permutation } => {
                encode(permuted(&chirp_spectrum(*length, *padded), permutation), precision)
            }
            Self::RaderSpectrum { prime, permutation } => {
                encode(permuted(&rader_spectrum(*prime), permutation), precision)
            }
            Self::RaderSlots { prime } => bytemuck::cast_slice(&rader_slots(*prime)).to_vec(),
        }
    }
}

/// `exp(-pi i index^2 / length)`.
pub fn chirp(index: u64, length: u64) -> Complex64 {
    unit_root(u128::from(index) * u128::from(index), 2 * length)
}

/// The transform of the conjugate chirp, wrapped around `padded` points and divided by `padded`.
pub fn chirp_spectrum(length: u64, padded: u64) -> Vec<Complex64> {
    let mut filter = vec![Complex64::default(); padded as usize];
    for index in 0..length {
        let value = chirp(index, length).conj();
        filter[index as usize] = value;
        filter[((padded - index) % padded) as usize] = value;
    }
    FftPlanner::new().plan_fft_forward(filter.len()).process(&mut filter);
    filter.iter_mut().for_each(|value| *value /= padded as f64);
    filter
}

/// Rader's sum is a correlation, so with the *inverse* transform of the roots here, both of the
/// kernel's transforms are forward ones, and input and output share one permutation.
fn rader_spectrum(prime: u64) -> Vec<Complex64> {
    let generator = primitive_root(prime);
    let mut roots: Vec<_> = (0..prime - 1)
        .map(|slot| unit_root(power_mod(generator, slot, prime).into(), prime))
        .collect();
    FftPlanner::new().plan_fft_inverse(roots.len()).process(&mut roots);
    roots.iter().map(|value| value / (prime - 1) as f64).collect()
}

pub(crate) fn rader_slots(prime: u64) -> Vec<u32> {
    let generator = primitive_root(prime);
    let mut slots = vec![prime as u32 - 1; prime as usize];
    let mut index = 1;
    for slot in 0..prime as u32 - 1 {
        slots[index as usize] = slot;
        index = index * generator % prime;
    }
    slots
}

fn permuted<'a>(
    plain: &'a [Complex64],
    permutation: &'a Permutation,
) -> impl Iterator<Item = Complex64> + 'a {
    (0..plain.len() as u64).map(move |mut rest| {
        let mut source = 0;
        for (size, weight) in permutation {
            source += rest % size * weight;
            rest /= size;
        }
        plain[source as usize]
    })
}

fn encode(values: impl Iterator<Item = Complex64>, precision: Precision) -> Vec<u8> {
    let mut bytes = Vec::new();
    for part in values.flat_map(|value| [value.re, value.im]) {
        match precision {
            Precision::F32 => bytes.extend((part as f32).to_ne_bytes()),
            Precision::F64 => bytes.extend(part.to_ne_bytes()),
        }
    }
    bytes
}
