//! The constant tables that kernels read, described as data and computed in double precision.

use crate::chirp::{ChirpFilter, PARALLEL_ENTRIES, chirp};
use crate::numbers::{power_mod, primitive_root, unit_root};
use crate::pass::Precision;
use crate::radices;
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;
use rustfft::FftPlanner;

/// Entry `i` of a permuted table is entry `sum(digit * weight)` of the plain one, modulo its length,
/// where the digits of `i` have these `(size, weight)`, fastest first. So threads side by side read
/// side by side.
pub type Permutation = Vec<(u64, u64)>;

/// `w(n)` stands for `exp(-2 pi i / n)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    /// For each step in turn, `w(order)^(step * j)` for `j` in `0..count`.
    Roots { order: u64, steps: Vec<u64>, count: u64 },
    /// `w(order)^j - 1` for `j` in `0..count`, accurate however small it is.
    RootsLessOne { order: u64, count: u64 },
    /// `w(2 * length)^(j^2)` for `j` in `0..length`.
    Chirp { length: u64 },
    /// [`ChirpFilter::spectrum`], permuted.
    ChirpSpectrum { chirp: ChirpFilter, permutation: Permutation },
    /// The factors between the two transforms of Rader's algorithm, permuted.
    RaderSpectrum { prime: u64, permutation: Permutation },
    /// 32-bit words: for each index, its discrete logarithm modulo each of the coprime factors
    /// of [`radices::rader`], as the digits of one number. Index 0 has `prime - 1`.
    RaderSlots { prime: u64 },
    /// 32-bit words. For each value of a real's exponent field, [`turn_words`] of them, the least
    /// first: the fraction of a turn that is left of the unit in that real's last place.
    Turns,
}

/// The bits of `1 / (2 pi)`, from the point on.
const TURNS_A_RADIAN: [u64; 19] = [
    0x28be60db9391054a,
    0x7f09d5f47d4d3770,
    0x36d8a5664f10e410,
    0x7f9458eaf7aef158,
    0x6dc91b8e909374b8,
    0x01924bba82746487,
    0x3f877ac72c4a69cf,
    0xba208d7d4baed121,
    0x3a671c09ad17df90,
    0x4e64758e60d4ce7d,
    0x272117e2ef7e4a0e,
    0xc7fe25fff7816603,
    0xfbcbc462d6829b47,
    0xdb4d9fb3c9f2c26d,
    0xd3d18fd9a797fa8b,
    0x5d49eeb1faf97c5e,
    0xcf41ce7de294a4ba,
    0x9afed7ec47e35742,
    0x1580cc11bf1edaea,
];

/// Enough for a significand, for the bits that cancel at worst, and for a significand of the rest.
pub(crate) fn turn_words(precision: Precision) -> u64 {
    if precision == Precision::F32 { 3 } else { 6 }
}

fn turns(precision: Precision) -> Vec<u32> {
    let (significand, bias) = precision.format();
    let bit = |place: i64| {
        let word = usize::try_from(place).ok().and_then(|place| TURNS_A_RADIAN.get(place / 64));
        word.map_or(0, |word| (word >> (63 - place % 64)) as u32 & 1)
    };
    let row = |field: u64| {
        let exponent = field as i64 - bias as i64 - i64::from(significand);
        let word =
            move |word: i64| (0..32).fold(0, |high, at| high << 1 | bit(exponent + 32 * word + at));
        (0..turn_words(precision) as i64).rev().map(word)
    };
    (0..2 * bias + 2).flat_map(row).collect()
}

impl Table {
    /// The size of [`Table::bytes`], without computing them.
    pub fn byte_length(&self, precision: Precision) -> u64 {
        let entries = match self {
            Self::Roots { steps, count, .. } => steps.len() as u64 * count,
            Self::RootsLessOne { count, .. } => *count,
            Self::Chirp { length } => *length,
            Self::ChirpSpectrum { chirp, .. } => chirp.padded,
            Self::RaderSpectrum { prime, .. } => prime - 1,
            Self::RaderSlots { prime } => return 4 * prime,
            Self::Turns => return 4 * turn_words(precision) * (2 * precision.format().1 + 2),
        };
        entries * precision.complex_bytes()
    }

    /// The contents, as the device wants them.
    pub fn bytes(&self, precision: Precision) -> Vec<u8> {
        match self {
            Self::Roots { order, steps, count } if precision == Precision::F32 => {
                let mut entries = Vec::with_capacity(steps.len() * *count as usize);
                steps
                    .iter()
                    .for_each(|step| push_single_roots(&mut entries, *order, *step, *count));
                bytemuck::cast_slice(&entries).to_vec()
            }
            Self::Roots { order, steps, count } => {
                let exponent =
                    |at: u64| u128::from(steps[(at / count) as usize]) * u128::from(at % count);
                encode(steps.len() as u64 * count, |at| unit_root(exponent(at), *order), precision)
            }
            Self::RootsLessOne { order, count } => {
                encode(*count, |at| root_less_one(at, *order), precision)
            }
            Self::Chirp { length } => encode(*length, |at| chirp(at, *length), precision),
            Self::ChirpSpectrum { chirp, permutation } => {
                encode_permuted(&chirp.spectrum(), permutation, precision)
            }
            Self::RaderSpectrum { prime, permutation } => {
                encode_permuted(&rader_spectrum(*prime), permutation, precision)
            }
            Self::Turns => bytemuck::cast_slice(&turns(precision)).to_vec(),
            Self::RaderSlots { prime } => bytemuck::cast_slice(&rader_slots(*prime)).to_vec(),
        }
    }
}

/// A product of two roots in double precision is far more accurate than single precision needs,
/// and far quicker than a sine and a cosine.
fn push_single_roots(entries: &mut Vec<Complex32>, order: u64, step: u64, count: u64) {
    let root = |at: u64| unit_root(u128::from(step) * u128::from(at), order);
    // A power of two, so that the roots of such an order are exact on the axes.
    let fine: Vec<_> = (0..count.isqrt().next_power_of_two()).map(root).collect();
    for start in (0..count).step_by(fine.len()) {
        let coarse = root(start);
        let products = fine.iter().take((count - start) as usize).map(|fine| coarse * fine);
        entries.extend(products.map(|root| Complex32::new(root.re as f32, root.im as f32)));
    }
}

/// `cos x - 1` is `-2 sin^2 (x / 2)`, in which nothing cancels.
fn root_less_one(exponent: u64, order: u64) -> Complex64 {
    let [sine, half_sine] = [order, 2 * order].map(|order| unit_root(exponent.into(), order).im);
    Complex64::new(-2.0 * half_sine * half_sine, sine)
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

fn rader_slots(prime: u64) -> Vec<u32> {
    let generator = primitive_root(prime);
    let mut slots = vec![prime as u32 - 1; prime as usize];
    let factors = radices::rader(prime as u32).expect("the radices were checked");
    let factors: Vec<u32> = factors.iter().map(|radices| radices.iter().product()).collect();
    let mut index = 1;
    for logarithm in 0..prime as u32 - 1 {
        slots[index as usize] =
            factors.iter().fold(0, |slower, factor| slower * factor + logarithm % factor);
        index = index * generator % prime;
    }
    slots
}

fn encode_permuted(
    plain: &[Complex64],
    permutation: &Permutation,
    precision: Precision,
) -> Vec<u8> {
    let entry = |mut rest: u64| {
        let mut source = 0;
        for (size, weight) in permutation {
            source += rest % size * weight;
            rest /= size;
        }
        plain[source as usize % plain.len()]
    };
    encode(plain.len() as u64, entry, precision)
}

fn encode(count: u64, entry: impl Fn(u64) -> Complex64 + Sync, precision: Precision) -> Vec<u8> {
    let size = precision.complex_bytes() as usize;
    let mut bytes = vec![0; count as usize * size];
    let write = |(at, bytes): (usize, &mut [u8])| {
        let Complex64 { re, im } = entry(at as u64);
        match precision {
            Precision::F32 => bytes.copy_from_slice(bytemuck::bytes_of(&[re as f32, im as f32])),
            Precision::F64 => bytes.copy_from_slice(bytemuck::bytes_of(&[re, im])),
        }
    };
    if count >= PARALLEL_ENTRIES {
        bytes.par_chunks_mut(size).enumerate().for_each(write);
    } else {
        bytes.chunks_mut(size).enumerate().for_each(write);
    }
    bytes
}
