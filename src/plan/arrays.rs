//! The memory that a plan is executed on.

use crate::backend::DevicePointer;
use crate::device::{Buffer, Device, Stream, StreamOrder, View, ViewMut};
use crate::error::Result;
use crate::problem::{Named, Precision, Storage};
use half::{bf16, f16};
use num_complex::Complex;

/// What a transform can read and write: `f32`, `f64`, [`f16`](struct@f16), [`bf16`], and [`Complex`] numbers of them.
/// It also reads `i8`, `u8`, `i16` and `u16`.
pub trait Element: bytemuck::Pod + sealed::Described {}

mod sealed {
    pub trait Described {
        const PRECISION: super::Precision;
        const STORAGE: super::Storage;
        const COMPLEX: bool;
    }
}

macro_rules! elements {
    ($($element:ty: $precision:ident, $storage:ident, $complex:literal;)*) => {$(
        impl Element for $element {}

        impl sealed::Described for $element {
            const PRECISION: Precision = Precision::$precision;
            const STORAGE: Storage = Storage::$storage;
            const COMPLEX: bool = $complex;
        }
    )*};
}

elements! {
    f32: F32, Full, false;
    f64: F64, Full, false;
    f16: F32, F16, false;
    bf16: F32, Bf16, false;
    Complex<f32>: F32, Full, true;
    Complex<f64>: F64, Full, true;
    Complex<f16>: F32, F16, true;
    Complex<bf16>: F32, Bf16, true;
    i8: F32, I8, false;
    Complex<i8>: F32, I8, true;
    u8: F32, U8, false;
    Complex<u8>: F32, U8, true;
    i16: F32, I16, false;
    Complex<i16>: F32, I16, true;
    u16: F32, U16, false;
    Complex<u16>: F32, U16, true;
}

/// An [`Element`], at run time.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ElementType {
    pub precision: Precision,
    pub storage: Storage,
    pub is_complex: bool,
}

impl ElementType {
    /// Integers are the same in either precision.
    pub fn new(precision: Precision, storage: Storage, is_complex: bool) -> Self {
        let precision = if storage.is_integer() { Precision::F32 } else { precision };
        Self { precision, storage, is_complex }
    }

    pub fn bytes(self) -> u64 {
        self.storage.real_bytes(self.precision) << u8::from(self.is_complex)
    }

    pub fn name(self) -> String {
        let real =
            if self.storage == Storage::Full { self.precision.name() } else { self.storage.name() };
        if self.is_complex { format!("Complex<{real}>") } else { real.into() }
    }
}

/// The caller's own memory, for [`crate::Plan::execute_raw`].
///
/// Each pointer is the start of a buffer, and need only be aligned to its element.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pointers {
    /// The second is for the imaginary parts of planar data, and is otherwise ignored.
    pub input: [DevicePointer; 2],
    /// Likewise. In place, the same as `input`.
    pub output: [DevicePointer; 2],
    /// Aligned as a complex number. Ignored if the plan needs no work buffer.
    pub work: DevicePointer,
    /// Handed to the load callback.
    pub load_data: DevicePointer,
    /// Handed to the store callback.
    pub store_data: DevicePointer,
}

impl Pointers {
    /// For real or interleaved data. In place, give the same pointer twice.
    pub fn new(input: DevicePointer, output: DevicePointer, work: DevicePointer) -> Self {
        Self { input: [input, 0], output: [output, 0], work, ..Default::default() }
    }

    pub(super) fn in_place(data: [DevicePointer; 2]) -> Self {
        Self { input: data, output: data, ..Default::default() }
    }
}

/// What a plan reads: a reference to a [`Buffer`] or a view of one, or an array of two for planar data.
pub struct Input<'a> {
    pub(super) planes: Planes<'a>,
    pub(super) writable: bool,
}

/// What a plan writes: a mutable reference to a [`Buffer`] or a [`ViewMut`], or an array of two for planar data.
pub struct Output<'a> {
    pub(super) planes: Planes<'a>,
}

pub(super) type Planes<'a> = [Option<Plane<'a>>; 2];

pub(super) struct Plane<'a> {
    pub device: &'a Device,
    order: &'a StreamOrder,
    pub pointer: DevicePointer,
    pub bytes: u64,
    pub element: ElementType,
}

impl<'a> Plane<'a> {
    fn whole<T: Element>(buffer: &'a Buffer<T>) -> Self {
        Self::part(View { buffer, range: 0..buffer.len() })
    }

    fn part<T: Element>(View { buffer, range }: View<'a, T>) -> Self {
        let [skipped, bytes] =
            [range.start, range.len()].map(|count| (count * size_of::<T>()) as u64);
        let (device, order, pointer) = (buffer.device(), &buffer.order, buffer.pointer() + skipped);
        let element =
            ElementType { precision: T::PRECISION, storage: T::STORAGE, is_complex: T::COMPLEX };
        Self { device, order, pointer, bytes, element }
    }
}

/// Makes `stream` wait for the other streams that use these planes.
pub(super) fn admit(planes: &Planes, stream: &Stream, writes: bool) -> Result<()> {
    planes.iter().flatten().try_for_each(|plane| plane.order.admit(stream, writes))
}

/// Lets one `$source`, or an array of two, be an input or an output. `$plane` makes its plane, and `$array` the rest.
macro_rules! arrays {
    ($($source:ty => $target:ident: $plane:expr, $array:expr;)*) => {$(
        impl<'a, T: Element> From<$source> for $target<'a> {
            fn from(source: $source) -> Self {
                $array([Some($plane(source)), None])
            }
        }

        impl<'a, T: Element> From<[$source; 2]> for $target<'a> {
            fn from(sources: [$source; 2]) -> Self {
                $array(sources.map(|source| Some($plane(source))))
            }
        }
    )*};
}

arrays! {
    &'a Buffer<T> => Input: Plane::whole, |planes| Self { planes, writable: false };
    View<'a, T> => Input: Plane::part, |planes| Self { planes, writable: false };
    &'a mut Buffer<T> => Input: Plane::whole, |planes| Self { planes, writable: true };
    ViewMut<'a, T> => Input: |ViewMut(view)| Plane::part(view), |planes| Self { planes, writable: true };
    &'a mut Buffer<T> => Output: Plane::whole, |planes| Self { planes };
    ViewMut<'a, T> => Output: |ViewMut(view)| Plane::part(view), |planes| Self { planes };
}
