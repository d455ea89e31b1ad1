//! The memory that a plan is executed on, and its checks.

use crate::backend::{DevicePointer, OperandWords};
use crate::device::{Buffer, Device, Stream, StreamOrder, View, ViewMut};
use crate::error::{Error, Result};
use crate::problem::{Layout, Named, Placement, Precision, Problem, Storage};
use half::{bf16, f16};
use num_complex::Complex;

/// What a transform can read and write: `f32`, `f64`, [`f16`](struct@f16), [`bf16`], and [`Complex`] numbers of them.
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
}

/// An [`Element`], at run time.
#[derive(Clone, Copy, PartialEq)]
struct ElementType {
    precision: Precision,
    storage: Storage,
    is_complex: bool,
}

impl ElementType {
    fn bytes(self) -> u64 {
        self.storage.real_bytes(self.precision) << u8::from(self.is_complex)
    }

    fn name(self) -> String {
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
    device: &'a Device,
    order: &'a StreamOrder,
    pointer: DevicePointer,
    bytes: u64,
    element: ElementType,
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

const FILTER: &str = "filter";

/// What a problem asks of its memory, worked out once so that executing need not allocate.
pub(super) struct Arrays {
    pub input: Needs,
    pub output: Needs,
    /// For each slot.
    operands: Vec<Needs>,
    in_place: bool,
}

pub(super) struct Needs {
    name: &'static str,
    element: ElementType,
    planes: usize,
    bytes: [u64; 2],
    offset_bytes: [u64; 2],
}

impl Arrays {
    pub fn of(problem: &Problem) -> Self {
        let in_place = problem.placement() == Placement::InPlace;
        let needs = |name, layout: &Layout, bytes: fn(&Problem, usize) -> u64| {
            let (precision, storage) = (problem.precision(), layout.storage());
            let element_bytes = layout.element_bytes(precision);
            let is_complex = element_bytes > storage.real_bytes(precision);
            Needs {
                name: if in_place { "data" } else { name },
                element: ElementType { precision, storage, is_complex },
                planes: layout.array_type().planes(),
                bytes: [0, 1].map(|plane| bytes(problem, plane)),
                offset_bytes: layout.offsets.map(|offset| offset * element_bytes),
            }
        };
        Self {
            input: needs("input", problem.input(), Problem::input_bytes),
            output: needs("output", problem.output(), Problem::output_bytes),
            operands: Vec::from_iter(problem.filters().map(|filters| {
                let element = ElementType {
                    precision: problem.precision(),
                    storage: Storage::Full,
                    is_complex: !filters.is_real(),
                };
                let bytes = [filters.bytes(element.precision), 0];
                Needs { name: FILTER, element, planes: 1, bytes, offset_bytes: [0; 2] }
            })),
            in_place,
        }
    }

    /// Checks that there is one operand for each slot.
    fn expect_operands(&self, given: usize) -> Result<()> {
        match self.operands.get(given) {
            Some(needs) => Err(needs.unmet_by("only `convolve` passes one, so it has 0 elements")),
            None if given == self.operands.len() => Ok(()),
            None => Err(Error::invalid(FILTER, "only a convolution takes one")),
        }
    }

    /// An operand of any other size was made for another problem, so a longer one is refused too.
    pub fn check_operands(&self, device: &Device, given: &[Input]) -> Result<OperandWords> {
        self.expect_operands(given.len())?;
        let mut words = OperandWords::default();
        for ((word, needs), Input { planes, .. }) in words.iter_mut().zip(&self.operands).zip(given)
        {
            if let [Some(Plane { element, bytes, .. }), None] = planes
                && (*element, *bytes) != (needs.element, needs.bytes[0])
            {
                let (count, name) = (bytes / element.bytes(), element.name());
                return Err(needs.unmet_by(&format!("it has {count} elements of {name}")));
            }
            *word = needs.check(device, planes, false)?[0];
        }
        Ok(words)
    }

    pub fn check_operand_pointers(&self, given: &[DevicePointer]) -> Result<()> {
        self.expect_operands(given.len())?;
        let mut pointers = self.operands.iter().zip(given);
        pointers.try_for_each(|(needs, pointer)| needs.starts([*pointer, 0]).map(drop))
    }

    /// Checks the pointers, and moves them to the first elements.
    pub fn starts(&self, pointers: &Pointers, work_bytes: u64) -> Result<Pointers> {
        let input = self.input.starts(pointers.input)?;
        let output = self.output.starts(pointers.output)?;
        let planes = self.input.planes;
        if self.in_place && pointers.input[..planes] != pointers.output[..planes] {
            return Err(Error::invalid("output", "in place, it must be the same as the input"));
        }
        if !self.in_place && input[..planes].iter().any(|start| output.contains(start)) {
            return Err(Error::invalid("output", "out of place, it must differ from the input"));
        }
        if work_bytes > 0 {
            check_pointer("work", pointers.work, self.input.element.precision.complex_bytes())?;
        }
        Ok(Pointers { input, output, ..*pointers })
    }
}

impl Needs {
    fn unmet_by(&self, given: &str) -> Error {
        let (count, element) = (self.bytes[0] / self.element.bytes(), self.element.name());
        Error::invalid(self.name, format!("{given}, and the problem needs {count} of {element}"))
    }

    pub fn is_complex(&self) -> bool {
        self.element.is_complex
    }

    pub fn check(
        &self,
        device: &Device,
        planes: &Planes,
        either_type: bool,
    ) -> Result<[DevicePointer; 2]> {
        let refuse = |reason| Err(Error::invalid(self.name, reason));
        let given = planes.iter().flatten().count();
        if given != self.planes {
            return refuse(format!("the problem has {} plane(s) here, not {given}", self.planes));
        }
        let mut pointers = [0; 2];
        for (index, plane) in planes.iter().flatten().enumerate() {
            device.expect_own(self.name, plane.device)?;
            let is_complex = if either_type { plane.element.is_complex } else { self.is_complex() };
            let wanted = ElementType { is_complex, ..self.element };
            if plane.element != wanted {
                let (given, wanted) = (plane.element.name(), wanted.name());
                return refuse(format!("its elements are {given}, and the problem's are {wanted}"));
            }
            if plane.bytes < self.bytes[index] {
                let size = plane.element.bytes();
                let (has, needs) = (plane.bytes / size, self.bytes[index].div_ceil(size));
                return refuse(format!("it has {has} elements, and the problem needs {needs}"));
            }
            pointers[index] = plane.pointer;
        }
        Ok(pointers)
    }

    fn starts(&self, pointers: [DevicePointer; 2]) -> Result<[DevicePointer; 2]> {
        let mut starts = [0; 2];
        for plane in 0..self.planes {
            check_pointer(self.name, pointers[plane], self.element.bytes())?;
            starts[plane] = pointers[plane].wrapping_add(self.offset_bytes[plane]);
        }
        Ok(starts)
    }
}

fn check_pointer(name: &'static str, pointer: DevicePointer, alignment: u64) -> Result<()> {
    match pointer {
        0 => Err(Error::invalid(name, "the pointer is null")),
        _ if pointer.is_multiple_of(alignment) => Ok(()),
        _ => Err(Error::invalid(name, format!("{pointer:#x} is not aligned to {alignment} bytes"))),
    }
}
