//! What a problem asks of the memory that it is executed on.

use super::arrays::{ElementType, Input, Plane, Planes};
use super::{Argument, Pointers, RawArgument};
use crate::backend::{DevicePointer, OperandWords};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::problem::{Layout, Placement, Problem, Storage};
use fftune_kernels::pass::MAX_OPERANDS;
use std::ops::Range;

const FILTER: &str = "filter";
const OPERAND: &str = "operand";

/// What a problem asks of its memory, worked out once so that executing need not allocate.
pub(super) struct Arrays {
    pub input: Needs,
    pub output: Needs,
    /// For each slot.
    operands: Vec<Slot>,
    in_place: bool,
    overwrites_input: bool,
    work_alignment: u64,
}

/// The filters, or an operand.
struct Slot {
    /// `None` for the filters.
    name: Option<String>,
    is_number: bool,
    needs: Needs,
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
                element: ElementType::new(precision, storage, is_complex),
                planes: layout.array_type().planes(),
                bytes: [0, 1].map(|plane| bytes(problem, plane)),
                offset_bytes: layout.offsets.map(|offset| offset * element_bytes),
            }
        };
        let precision = problem.precision();
        let packed = |name, element, bytes| Needs {
            name,
            element,
            planes: 1,
            bytes: [bytes, 0],
            offset_bytes: [0; 2],
        };
        let filters = problem.filters().map(|filters| {
            let element = ElementType::new(precision, Storage::Full, !filters.is_real());
            Slot {
                name: None,
                is_number: false,
                needs: packed(FILTER, element, filters.bytes(precision)),
            }
        });
        let named = problem.operands().iter().map(|(name, operand)| {
            let element = ElementType::new(precision, operand.storage, !operand.is_real);
            let needs = packed(OPERAND, element, operand.bytes(precision));
            Slot { name: Some(name.clone()), is_number: operand.is_number, needs }
        });
        Self {
            input: needs("input", problem.input(), Problem::input_bytes),
            output: needs("output", problem.output(), Problem::output_bytes),
            operands: filters.into_iter().chain(named).collect(),
            in_place,
            overwrites_input: problem.overwrite_input(),
            work_alignment: precision.complex_bytes(),
        }
    }

    /// Checks that there is one operand for each slot.
    fn expect_operands(&self, given: usize) -> Result<()> {
        let names =
            || self.operands.iter().map(|slot| slot.name.as_deref().unwrap_or("the filters"));
        match &self.operands[..] {
            slots if slots.len() == given => Ok(()),
            [] => Err(Error::invalid(
                FILTER,
                "only a convolution takes one, and no operand is declared",
            )),
            [Slot { name: None, needs, .. }] if given == 0 => {
                Err(needs.unmet_by("only `convolve` passes one, so it has 0 elements"))
            }
            _ => {
                let names = Vec::from_iter(names()).join(", ");
                Err(Error::invalid(
                    OPERAND,
                    format!("{given} were given, and the problem takes {names}"),
                ))
            }
        }
    }

    /// Filters of any other size were made for another problem, so longer ones are refused too.
    pub fn check_operands(
        &self,
        device: &Device,
        given: &[Argument],
    ) -> Result<[RawArgument; MAX_OPERANDS]> {
        self.expect_operands(given.len())?;
        let mut all = [RawArgument::Array(0); MAX_OPERANDS];
        for ((raw, slot), given) in all.iter_mut().zip(&self.operands).zip(given) {
            *raw = match given {
                Argument::Number(number) => RawArgument::Number(*number),
                // Refused with the raw ones.
                Argument::Array(_) if slot.is_number => RawArgument::Array(0),
                Argument::Array(Input {
                    planes: [Some(Plane { element, bytes, .. }), None],
                    ..
                }) if slot.name.is_none()
                    && (*element, *bytes) != (slot.needs.element, slot.needs.bytes[0]) =>
                {
                    let (count, name) = (bytes / element.bytes(), element.name());
                    return Err(slot.needs.unmet_by(&format!("it has {count} elements of {name}")));
                }
                Argument::Array(array) => RawArgument::Array(
                    slot.about(slot.needs.check(device, &array.planes, false))?[0],
                ),
            };
        }
        Ok(all)
    }

    /// Checks the operands against the slots, and against the memory that the plan writes.
    pub fn operand_words(
        &self,
        given: &[RawArgument],
        pointers: &Pointers,
    ) -> Result<OperandWords> {
        self.expect_operands(given.len())?;
        let mut words = OperandWords::default();
        for ((word, slot), given) in words.iter_mut().zip(&self.operands).zip(given) {
            let refuse = |reason: &str| Err(Error::invalid(slot.needs.name, reason));
            *word = slot.about(match (*given, slot.is_number) {
                (RawArgument::Number(number), true)
                    if number.im != 0.0 && !slot.needs.is_complex() =>
                {
                    refuse("it is real, and was given a complex number")
                }
                (RawArgument::Number(number), true) => Ok([number.re, number.im].map(f64::to_bits)),
                (RawArgument::Number(_), false) => refuse("it is an array, and was given a number"),
                (RawArgument::Array(_), true) => refuse("it is a number, and was given an array"),
                (RawArgument::Array(start), false) => {
                    let own = start..start.saturating_add(slot.needs.bytes[0]);
                    if slot.name.is_some() && self.output.meets(pointers.output, &own) {
                        refuse("it overlaps the output")
                    } else if self.overwrites_input
                        && slot.name.is_some()
                        && self.input.meets(pointers.input, &own)
                    {
                        refuse("it overlaps the input, which the problem may overwrite")
                    } else {
                        slot.needs.starts([start, 0])
                    }
                }
            })?;
        }
        Ok(words)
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
            check_pointer("work", pointers.work, self.work_alignment)?;
        }
        Ok(Pointers { input, output, ..*pointers })
    }
}

impl Slot {
    /// Names the operand in an error.
    fn about<T>(&self, outcome: Result<T>) -> Result<T> {
        match (outcome, &self.name) {
            (Err(Error::Invalid { field, reason }), Some(name)) => {
                Err(Error::invalid(field, format!("{name}: {reason}")))
            }
            (outcome, _) => outcome,
        }
    }
}

impl Needs {
    /// Whether any of its planes, from the first element to the last, meets some addresses.
    fn meets(&self, pointers: [DevicePointer; 2], other: &Range<u64>) -> bool {
        (0..self.planes).any(|plane| {
            let [first, end] =
                [self.offset_bytes, self.bytes].map(|it| pointers[plane].saturating_add(it[plane]));
            first < other.end && other.start < end
        })
    }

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
