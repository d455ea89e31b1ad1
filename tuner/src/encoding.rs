//! Real numbers as the bytes that an array holds.

use bytemuck::pod_read_unaligned;
use fftune::{Precision, Storage};
use std::ops::RangeInclusive;

/// How each real or imaginary part of an array is kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    pub precision: Precision,
    pub storage: Storage,
}

impl Encoding {
    pub fn bytes(self) -> usize {
        self.storage.real_bytes(self.precision) as usize
    }

    /// The whole numbers that it holds, if it holds no others.
    pub fn integers(self) -> Option<RangeInclusive<f64>> {
        let count = 2f64.powi(8 * self.bytes() as i32);
        match self.storage {
            Storage::I8 | Storage::I16 => Some(-count / 2.0..=count / 2.0 - 1.0),
            Storage::U8 | Storage::U16 => Some(0.0..=count - 1.0),
            _ => None,
        }
    }

    /// Writes the nearest number into [`Encoding::bytes`] bytes.
    pub fn write(self, real: f64, to: &mut [u8]) {
        let whole = self.integers().map(|all| real.round().clamp(*all.start(), *all.end()) as i32);
        match (whole, self.storage, self.precision) {
            (Some(whole), ..) if to.len() == 1 => to[0] = whole as u8,
            (Some(whole), ..) => to.copy_from_slice(&(whole as u16).to_ne_bytes()),
            (_, Storage::Full, Precision::F32) => to.copy_from_slice(&(real as f32).to_ne_bytes()),
            (_, Storage::Full, Precision::F64) => to.copy_from_slice(&real.to_ne_bytes()),
            (_, half, _) => to.copy_from_slice(&half.round(real as f32).to_ne_bytes()),
        }
    }

    pub fn read(self, from: &[u8]) -> f64 {
        match from.len() {
            1 => self.storage.widen(from[0].into()).into(),
            2 => self.storage.widen(pod_read_unaligned(from)).into(),
            4 => pod_read_unaligned::<f32>(from).into(),
            _ => pod_read_unaligned(from),
        }
    }

    pub fn nearest(self, real: f64) -> f64 {
        let bytes = &mut [0; size_of::<f64>()][..self.bytes()];
        self.write(real, bytes);
        self.read(bytes)
    }

    pub fn encode(self, reals: impl ExactSizeIterator<Item = f64>) -> Vec<u8> {
        let mut bytes = vec![0; reals.len() * self.bytes()];
        bytes.chunks_mut(self.bytes()).zip(reals).for_each(|(to, real)| self.write(real, to));
        bytes
    }
}
