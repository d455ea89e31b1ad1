//! NumPy's `.npy` files, for arrays of numbers.

use crate::failure::{Failure, Result};
use crate::output::excerpt;
use bytemuck::pod_read_unaligned;
use fftune::{Precision, Storage};
use fftune_tuner::encoding::Encoding;
use std::path::Path;

const MAGIC: &[u8] = b"\x93NUMPY";

/// An array in C order, with its numbers in this machine's byte order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub precision: Precision,
    /// A file has bf16 as its bits, in `uint16`, and a complex half or integer as a last axis of 2.
    pub storage: Storage,
    pub is_complex: bool,
    /// Slowest first.
    pub shape: Vec<u64>,
    pub bytes: Vec<u8>,
}

/// An array as its file has it.
#[derive(Clone, Debug, PartialEq)]
pub enum Loaded {
    Floats(Array),
    /// Only a problem can say which precision they get, or that they are the bits of bf16.
    Integers(Integers),
}

/// Like an [`Array`]. Booleans count as integers.
#[derive(Clone, Debug, PartialEq)]
pub struct Integers {
    is_signed: bool,
    size: usize,
    shape: Vec<u64>,
    bytes: Vec<u8>,
}

impl Integers {
    /// That which holds them as they are, if any does.
    pub fn storage(&self) -> Storage {
        match (self.is_signed, self.size) {
            (true, 1) => Storage::I8,
            (false, 1) => Storage::U8,
            (true, 2) => Storage::I16,
            (false, 2) => Storage::U16,
            _ => Storage::Full,
        }
    }

    fn values(&self) -> impl ExactSizeIterator<Item = f64> {
        self.bytes.chunks(self.size).map(|bytes| {
            let bits = match self.size {
                1 => bytes[0].into(),
                2 => pod_read_unaligned::<u16>(bytes).into(),
                4 => pod_read_unaligned::<u32>(bytes).into(),
                _ => pod_read_unaligned::<u64>(bytes),
            };
            let unused = 64 - 8 * self.size;
            if self.is_signed { ((bits << unused) as i64 >> unused) as f64 } else { bits as f64 }
        })
    }
}

pub fn type_name(precision: Precision, storage: Storage, is_complex: bool) -> String {
    let pairs = if is_complex { " with a last axis of 2" } else { "" };
    match (storage, is_complex) {
        (Storage::F16, _) => format!("float16{pairs}"),
        (Storage::Bf16, _) => format!("uint16 (the bits of bf16){pairs}"),
        (Storage::I8, _) => format!("int8{pairs}"),
        (Storage::U8, _) => format!("uint8 or bool{pairs}"),
        (Storage::I16, _) => format!("int16{pairs}"),
        (Storage::U16, _) => format!("uint16{pairs}"),
        (_, true) => format!("complex{}", 8 * precision.complex_bytes()),
        (_, false) => format!("float{}", 8 * precision.real_bytes()),
    }
}

impl Array {
    pub fn real_bytes(&self) -> usize {
        self.storage.real_bytes(self.precision) as usize
    }

    pub fn reals(&self) -> impl ExactSizeIterator<Item = f64> {
        let encoding = Encoding { precision: self.precision, storage: self.storage };
        self.bytes.chunks(encoding.bytes()).map(move |bytes| encoding.read(bytes))
    }

    pub fn element_bytes(&self) -> usize {
        self.real_bytes() << u8::from(self.is_complex)
    }

    /// Sees a last axis of 2 halves or integers as complex numbers, if the array has one.
    pub fn pair_halves(&mut self) {
        if self.storage != Storage::Full && !self.is_complex {
            self.is_complex = self.shape.pop_if(|last| *last == 2).is_some();
        }
    }

    pub fn elements(&self) -> u64 {
        (self.bytes.len() / self.element_bytes()) as u64
    }

    fn header(&self) -> Vec<u8> {
        let order = if cfg!(target_endian = "little") { '<' } else { '>' };
        let (letter, size, last_axis) = match (self.storage, self.is_complex) {
            (Storage::Full, true) => ('c', self.element_bytes(), None),
            (Storage::Bf16, is_complex) => ('u', self.real_bytes(), is_complex.then_some(&2)),
            (_, is_complex) => ('f', self.real_bytes(), is_complex.then_some(&2)),
        };
        let shape: String =
            self.shape.iter().chain(last_axis).map(|length| format!("{length}, ")).collect();
        let text = format!(
            "{{'descr': '{order}{letter}{size}', 'fortran_order': False, 'shape': ({shape}), }}"
        );
        // The data starts at a multiple of 64 bytes.
        let length = (text.len() + 11).next_multiple_of(64) - 10;
        let padded = format!("{text:<0$}\n", length - 1);
        [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), padded.as_bytes()].concat()
    }

    pub fn write(&self, path: &Path) -> Result {
        crate::output_file::write(path, &[&self.header(), &self.bytes])
    }
}

impl Loaded {
    pub fn shape(&self) -> &[u64] {
        match self {
            Self::Floats(array) => &array.shape,
            Self::Integers(integers) => &integers.shape,
        }
    }

    /// Integers are converted to this precision, or to an integer `storage` that holds them all.
    /// With bf16 as `storage`, `uint16` holds its bits.
    pub fn into_array(self, precision: Precision, storage: Storage) -> Array {
        let integers = match self {
            Self::Floats(array) => return array,
            Self::Integers(integers) => integers,
        };
        let range = Encoding { precision, storage }.integers();
        let fit = range.is_some_and(|range| integers.values().all(|it| range.contains(&it)));
        let are_bits = storage == Storage::Bf16 && integers.storage() == Storage::U16;
        let storage = if fit || are_bits { storage } else { Storage::Full };
        let bytes = match are_bits {
            true => integers.bytes,
            false => Encoding { precision, storage }.encode(integers.values()),
        };
        Array { precision, storage, is_complex: false, shape: integers.shape, bytes }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let parsed = std::fs::read(path).map_err(Failure::bad_input).and_then(Self::parse);
        parsed.map_err(|failure| failure.about(path.display()))
    }

    fn parse(mut file: Vec<u8>) -> Result<Self> {
        let damaged = || Failure::bad_input("the .npy header is damaged or cut short");
        let (start, length) = match file.strip_prefix(MAGIC) {
            Some(&[1, _, low, high, ..]) => (10, u16::from_le_bytes([low, high]).into()),
            Some(&[2 | 3, _, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d]) as usize),
            Some(_) => return Err(damaged()),
            None => return Err(Failure::bad_input("this is not a .npy file")),
        };
        let header = String::from_utf8_lossy(file.get(start..start + length).ok_or_else(damaged)?);
        let header = header.replace('"', "'").replace(char::is_whitespace, "");
        let value = |key: &str, end: char| {
            let (_, rest) = header.split_once(key).ok_or_else(damaged)?;
            rest.split_once(end).map(|(value, _)| value).ok_or_else(damaged)
        };
        let descriptor = value("'descr':'", '\'').unwrap_or("a record");
        let (letter, size) = match descriptor.trim_start_matches(['<', '>', '=', '|']).as_bytes() {
            b"c16" => (b'c', 16),
            &[letter @ (b'i' | b'u'), digit @ (b'1' | b'2' | b'4' | b'8')]
            | &[letter @ b'f', digit @ (b'2' | b'4' | b'8')]
            | &[letter @ b'c', digit @ b'8']
            | &[letter @ b'b', digit @ b'1'] => (letter, usize::from(digit - b'0')),
            _ => {
                return Err(Failure::BadInput(format!(
                    "the type {} is not float16 to float64, complex64, complex128, an integer or bool",
                    excerpt(descriptor)
                )));
            }
        };
        let lengths = value("'shape':(", ')')?.split_terminator(',');
        let shape =
            lengths.map(|length| length.trim_end_matches('L').parse().map_err(|_| damaged()));
        let shape: Vec<u64> = shape.collect::<Result<_>>()?;
        file.drain(..start + length);

        if shape.contains(&0) {
            return Err(Failure::bad_input("the array is empty"));
        }
        let needed = shape.iter().fold(size as u64, |bytes, length| bytes.saturating_mul(*length));
        if needed != file.len() as u64 {
            let found = file.len();
            return Err(Failure::BadInput(format!(
                "its shape needs {needed} bytes of data, but it has {found}"
            )));
        }
        let is_complex = letter == b'c';
        let real_bytes = size >> u8::from(is_complex);
        if descriptor.starts_with(if cfg!(target_endian = "little") { '>' } else { '<' }) {
            file.chunks_mut(real_bytes).for_each(<[u8]>::reverse);
        }
        let is_fortran = header.contains("'fortran_order':True");
        let bytes = if is_fortran { in_c_order(&file, &shape, size) } else { file };
        if !matches!(letter, b'f' | b'c') {
            return Ok(Self::Integers(Integers { is_signed: letter == b'i', size, shape, bytes }));
        }
        let precision = if real_bytes == 8 { Precision::F64 } else { Precision::F32 };
        let storage = if real_bytes == 2 { Storage::F16 } else { Storage::Full };
        Ok(Self::Floats(Array { precision, storage, is_complex, shape, bytes }))
    }
}

/// From Fortran's order, for elements of `size` bytes.
fn in_c_order(bytes: &[u8], shape: &[u64], size: usize) -> Vec<u8> {
    let element = |mut index: u64| {
        let mut source = 0;
        for length in shape.iter().rev() {
            source = source * length + index % length;
            index /= length;
        }
        &bytes[source as usize * size..][..size]
    };
    (0..(bytes.len() / size) as u64).flat_map(element).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(header: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
        let start = [MAGIC, &[1, 0, header.len() as u8, 0], header.as_bytes()].concat();
        start.into_iter().chain(data).collect()
    }

    #[test]
    fn big_endian_fortran_arrays_are_read_as_numpy_sees_them() {
        let header = "{'descr': '>f4', 'fortran_order': True, 'shape': (2, 3), }";
        let columns = [0.0f32, 3.0, 1.0, 4.0, 2.0, 5.0].into_iter().flat_map(f32::to_be_bytes);
        let loaded = Loaded::parse(file(header, columns)).unwrap();
        let array = loaded.clone().into_array(Precision::F32, Storage::Full);
        assert_eq!(array.bytes, bytemuck::cast_slice::<f32, u8>(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]));
        assert_eq!(Loaded::parse([array.header(), array.bytes].concat()), Ok(loaded));
    }

    #[test]
    fn damaged_files_are_bad_input() {
        let whole = file("{'descr': '<c8', 'fortran_order': False, 'shape': (2,), }", [0; 16]);
        let cut_short = (0..whole.len()).map(|length| whole[..length].to_vec());
        let others = [
            file("{'descr': '<m8', 'shape': (2,)}", [0; 16]),
            file("{'descr': '<f8', 'shape': (4294967296, 4294967296)}", []),
            file("{'descr': '<f8', 'shape': (4294967296, 4294967296, 0)}", []),
        ];
        for bytes in cut_short.chain(others) {
            assert!(matches!(Loaded::parse(bytes), Err(Failure::BadInput(_))));
        }
    }
}
