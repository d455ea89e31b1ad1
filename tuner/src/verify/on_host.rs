//! Generates and compares in host memory: for the host's back ends, for small problems, and where
//! there is no compiler for the device's inspector.

use super::array::{Component, StridedArray};
use super::reference::{Axis, Reference, Values};
use super::{CANARY, Findings, Inspector, Testbed};
use fftune::{Buffer, Error, Problem, Result};
use fftune_kernels::numbers::scramble;
use num_complex::Complex64;
use rayon::prelude::*;
use std::ops::Range;

const CANARY_WORD: u32 = u32::from_ne_bytes([CANARY; 4]);

/// The host lends memory that it does not have, and kills the process that touches it.
pub fn require_memory(bytes: u64) -> Result<()> {
    let available = || -> Option<u64> {
        let text = std::fs::read_to_string("/proc/meminfo").ok()?;
        let kibibytes = text.split("MemAvailable:").nth(1)?.split_whitespace().next()?;
        Some(1024 * kibibytes.parse::<u64>().ok()?)
    };
    available().filter(|it| *it < bytes).map_or(Ok(()), |_| Err(Error::OutOfMemory { bytes }))
}

/// For the buffers, their copies here, a work buffer and the tables.
pub fn require_memory_for(problem: &Problem, buffer_bytes: u64) -> Result<()> {
    let table_bytes = 2 * size_of::<Complex64>() as u64 * problem.lengths().iter().sum::<u64>();
    require_memory(3 * buffer_bytes + table_bytes)
        .map_err(|_| Error::OutOfMemory { bytes: buffer_bytes })
}

/// Copies of the buffers.
struct Images {
    words: Vec<Vec<u32>>,
}

/// Where one part of an element lies in its buffer.
fn bytes_of(array: &StridedArray, part: &Component, address: u64) -> Range<usize> {
    let start = (part.start + address) as usize * array.encoding.bytes();
    start..start + array.encoding.bytes()
}

impl Images {
    fn get(&self, array: &StridedArray, address: u64) -> Complex64 {
        let part = |part: usize| {
            let Some(part) = array.parts.get(part) else { return 0.0 };
            let bytes: &[u8] = bytemuck::cast_slice(&self.words[part.buffer]);
            array.encoding.read(&bytes[bytes_of(array, part, address)])
        };
        Complex64::new(part(0), part(1))
    }

    /// Stores a point, or canaries.
    fn set(&mut self, array: &StridedArray, address: u64, point: Option<Complex64>) {
        let parts = [point.map(|point| point.re), point.map(|point| point.im)];
        for (part, value) in array.parts.iter().zip(parts) {
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.words[part.buffer]);
            let bytes = &mut bytes[bytes_of(array, part, address)];
            match value {
                Some(value) => array.encoding.write(value, bytes),
                None => bytes.fill(CANARY),
            }
        }
    }
}

/// The address and the value of each element of a row.
fn elements(
    array: &StridedArray,
    values: &Values,
    row: u64,
) -> impl Iterator<Item = (u64, Complex64)> {
    let row_factor = match values {
        Values::Dense(_) => Complex64::ONE,
        Values::Separable { axes, items, gains } => {
            let gain = gains
                .as_ref()
                .map_or(Complex64::ONE, |gains| gains.at(array.loop_coordinates(row)));
            let others = axes[1..].iter().zip(array.coordinates(row));
            others
                .fold(gain * items.at(array.item(row)), |product, (axis, at)| product * axis.at(at))
        }
    };
    array.addresses(row).zip(0..).map(move |(address, x)| match values {
        Values::Dense(points) => (address, points[(row * array.lengths[0] + x) as usize]),
        Values::Separable { axes, .. } if array.is_real() => {
            (address, (row_factor * axes[0].at(x)).re.into())
        }
        Values::Separable { axes, .. } => (address, row_factor * axes[0].at(x)),
    })
}

pub struct HostInspector {
    reference: Reference,
    images: Images,
}

impl HostInspector {
    pub fn new(testbed: &Testbed, mut reference: Reference) -> Result<Self> {
        require_memory_for(&testbed.problem, testbed.buffers.iter().map(Buffer::bytes).sum())?;
        for (values, array) in
            [(&mut reference.input, &testbed.input), (&mut reference.output, &testbed.output)]
        {
            let Values::Separable { axes, .. } = values else { continue };
            for (axis, length) in axes.iter_mut().zip(array.lengths.iter().copied()) {
                *axis =
                    Axis::Table((0..length).into_par_iter().map(|index| axis.at(index)).collect());
            }
        }
        let words = testbed.buffers.iter().map(|buffer| vec![0; buffer.len() / 4]).collect();
        Ok(Self { reference, images: Images { words } })
    }
}

impl Inspector for HostInspector {
    fn prepare(&mut self, Testbed { input, buffers, .. }: &mut Testbed) -> Result<()> {
        self.images.words.iter_mut().for_each(|words| words.fill(CANARY_WORD));
        for row in 0..input.rows() {
            for (address, point) in elements(input, &self.reference.input, row) {
                self.images.set(input, address, Some(point));
            }
        }
        let mut pairs = buffers.iter_mut().zip(&self.images.words);
        pairs.try_for_each(|(buffer, words)| buffer.write(0, bytemuck::cast_slice(words)))
    }

    fn inspect(&mut self, testbed: &mut Testbed) -> Result<Findings> {
        let (Self { reference, images }, Testbed { input, output, .. }) = (self, &*testbed);
        for (buffer, words) in testbed.buffers.iter().zip(&mut images.words) {
            buffer.read(0, bytemuck::cast_slice_mut(words))?;
        }
        let [scale, unit] = reference.scale_and_error_unit(&testbed.problem);
        let compare = |((address, expected), element): ((u64, Complex64), u64)| {
            let found = images.get(output, address);
            let error = (found - expected * (reference.gain * scale)) * unit;
            let (squared_error, squared_norm) =
                match reference.weights.as_ref().map(|weights| weights[element as usize]) {
                    Some(0.0) => (0.0, 0.0),
                    Some(weight) => ((error * weight).norm_sqr(), 1.0),
                    None => (error.norm_sqr(), (expected * reference.gain).norm_sqr()),
                };
            Findings {
                compared: 1.0,
                squared_error,
                squared_norm,
                worst_squared_error: squared_error,
                checksum: scramble(
                    found.re.to_bits() ^ scramble(found.im.to_bits() ^ scramble(address)),
                ),
                ..Findings::default()
            }
        };
        let mut findings = ((0..output.rows()).into_par_iter())
            .flat_map_iter(|row| {
                elements(output, &reference.output, row).zip(row * output.lengths[0]..).map(compare)
            })
            .reduce(Findings::default, Findings::merged);
        if testbed.keeps_input() {
            let given = (0..input.rows())
                .into_par_iter()
                .flat_map_iter(|row| elements(input, &reference.input, row));
            let changed = given
                .filter(|(address, point)| images.get(input, *address) != input.rounded(*point));
            findings.changed_inputs = changed.count() as f64;
        }
        for array in [input, output] {
            let addresses = (0..array.rows()).flat_map(|row| array.addresses(row));
            addresses.for_each(|address| images.set(array, address, None));
        }
        let strays = images.words.iter().flatten().filter(|word| **word != CANARY_WORD);
        Ok(Findings { stray_words: strays.count() as f64, ..findings })
    }
}
