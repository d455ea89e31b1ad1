//! Made-up input and operands, of a sort that suits the expressions.

use crate::encoding::Encoding;
use crate::operands::{self, Given};
use crate::verify::signal::Noise;
use fftune::{Operand, Precision, Problem};
use fftune_kernels::numbers::scramble;
use num_complex::Complex64;
use rayon::prelude::*;

/// Keeps the arrays' noise apart: no buffer has so many elements.
const KEYS_AN_ARRAY: u64 = 1 << 44;
/// Integers are made small by going no higher than this.
const SMALL_INTEGERS: f64 = 4.0;

/// A sort of data. `log(x)` needs positive numbers, and `exp(x)` after a transform small ones.
#[derive(Clone, Copy)]
pub struct Sort {
    is_positive: bool,
    /// Of the input. Below 1, integer operands are small too.
    size: f64,
}

impl Sort {
    /// The most demanding come first.
    pub fn all(problem: &Problem) -> impl Iterator<Item = Self> {
        let (points, scale) = (problem.points() as f64, problem.scale().abs());
        let growth =
            points.sqrt() * if problem.transform().is_convolution() { points } else { 1.0 };
        let undoing = |growth: f64| (growth * scale).recip().clamp(1e-12, 0.5);
        let sizes = [1.0, undoing(growth), undoing(growth * points.sqrt())];
        sizes
            .into_iter()
            .flat_map(|size| [false, true].map(|is_positive| Self { is_positive, size }))
    }

    pub fn input(self, encoding: Encoding, is_real: bool) -> MadeUp {
        MadeUp { sort: self, size: self.size, encoding, is_real, first_key: 0 }
    }

    pub fn operand(self, slot: usize, operand: &Operand, precision: Precision) -> MadeUp {
        MadeUp {
            sort: self,
            size: 1.0,
            encoding: operands::encoding(operand, precision),
            is_real: operand.is_real(),
            first_key: (1 + slot as u64) * KEYS_AN_ARRAY,
        }
    }
}

/// Noise by address, so that an array may overlap itself or be broadcast.
#[derive(Clone, Copy)]
pub struct MadeUp {
    sort: Sort,
    size: f64,
    encoding: Encoding,
    is_real: bool,
    first_key: u64,
}

impl MadeUp {
    pub fn at(&self, address: u64) -> Complex64 {
        let key = self.first_key + address;
        let noise = Noise::new(self.is_real).at(key);
        // An array of integers may be a mask.
        let is_zero = || !self.sort.is_positive && scramble(!key).is_multiple_of(4);
        let part = |noise: f64| {
            let noise = if self.sort.is_positive { noise.abs() } else { noise };
            self.encoding.nearest(match self.encoding.integers() {
                None => noise * self.size,
                Some(_) if is_zero() => 0.0,
                Some(all) => {
                    let most = if self.sort.size < 1.0 { SMALL_INTEGERS } else { *all.end() };
                    let size = 1.0 + (2.0 * noise.abs() - 1.0) * (most - 1.0);
                    if *all.start() < 0.0 { size.copysign(noise) } else { size }
                }
            })
        };
        Complex64::new(part(noise.re), if self.is_real { 0.0 } else { part(noise.im) })
    }

    /// As a plan takes it.
    pub fn given(&self, operand: &Operand) -> Given {
        if operand.is_number() {
            return Given::Number(self.at(0));
        }
        let (mut bytes, real_bytes) =
            (vec![0; operand.bytes(self.encoding.precision) as usize], self.encoding.bytes());
        let elements = bytes.par_chunks_mut(real_bytes << u8::from(!self.is_real));
        elements.enumerate().for_each(|(address, bytes)| {
            let value = self.at(address as u64);
            let parts = bytes.chunks_mut(real_bytes).zip([value.re, value.im]);
            parts.for_each(|(to, part)| self.encoding.write(part, to));
        });
        Given::Array(bytes)
    }
}
