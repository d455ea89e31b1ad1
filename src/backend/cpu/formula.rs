//! Views with a formula, images, a sum or frames that overlap, one point at a time.

use super::crops::Crops;
use super::mirror::negated;
use super::routine::{Evaluator, Register};
use super::view::Array;
use crate::backend::PassArguments;
use fftune_kernels::leaf::HostReal;
use fftune_kernels::pass::{Axis, Format, Formula, Operand, Precision, Source, View};
use num_complex::Complex;
use std::sync::{Mutex, PoisonError};

/// The coordinates end with the outer index, and may be negative.
pub(super) fn position(weights: &[u64], coordinates: &[u64]) -> u64 {
    let terms = weights.iter().zip(coordinates);
    terms.fold(0, |sum, (weight, at)| sum.wrapping_add(weight.wrapping_mul(*at)))
}

pub(super) fn move_to(coordinates: &mut [u64], axis: &Axis, to: u64) {
    let shift = to.wrapping_sub(position(&axis.position, coordinates));
    let coordinate = &mut coordinates[axis.finest_dimension()];
    *coordinate = coordinate.wrapping_add(shift);
}

/// Where an element is in any array beside a view.
#[derive(Default)]
pub(super) struct Element<'a> {
    pub coordinates: &'a [u64],
    pub part: u64,
    pub shifts: Vec<(&'a Axis, u64)>,
}

impl Element<'_> {
    fn address(&self, strides: &[u64], outer_stride: u64, gap: u64) -> u64 {
        let outer = self.coordinates[self.coordinates.len() - 1] * outer_stride;
        let own = position(strides, self.coordinates).wrapping_add(outer + self.part * gap);
        let shifts = self.shifts.iter().map(|(axis, it)| it.wrapping_mul(axis.step(strides)));
        shifts.fold(own, u64::wrapping_add)
    }
}

pub(super) struct HostFormula<T> {
    evaluator: Evaluator<T>,
    operands: Vec<Operand>,
    registers: Mutex<Vec<Register>>,
}

impl<T: HostReal> HostFormula<T> {
    pub fn new(formula: &Formula, precision: Precision) -> Self {
        let evaluator = Evaluator::new(formula.expression.routine(precision), precision);
        let registers = evaluator.registers().into();
        Self { evaluator, operands: formula.operands.clone(), registers }
    }

    /// # Safety
    /// The operands must have that element.
    pub unsafe fn apply(&self, x: Complex<T>, at: &Element, given: &PassArguments) -> Complex<T> {
        let read = |operand: &Operand| match operand.source {
            Source::Number { slot } => {
                let [re, im] = given.operands[slot].map(|bits| T::rounded(f64::from_bits(bits)));
                Complex::new(re, im)
            }
            Source::Caller { slot, .. } => {
                let format = if operand.is_real { Format::Real } else { Format::Interleaved };
                let first = operand.cycle.as_ref().map_or(0, |cycle| {
                    let outer = at.coordinates[at.coordinates.len() - 1] * cycle.outer_item;
                    (position(&cycle.item, at.coordinates) + outer) % cycle.count * cycle.stride
                });
                let address = at.address(&operand.strides, operand.outer_stride, operand.gap);
                let array = Array::<T>::new(format, operand.storage, given.operands[slot]);
                // SAFETY: the caller vouches for it.
                unsafe { array.read([Some(first + address); 2]) }
            }
            Source::Table(_) => unreachable!("a formula has only the caller's operands"),
        };
        let mut registers = self.registers.lock().unwrap_or_else(PoisonError::into_inner);
        let values = [x].into_iter().chain(self.operands.iter().map(read));
        for ((re, im), value) in self.evaluator.inputs.iter().zip(values) {
            registers[re.0 as usize].of_mut()[0] = value.re;
            im.inspect(|im| registers[im.0 as usize].of_mut()[0] = value.im);
        }
        self.evaluator.run(&mut registers);
        let (re, im) = self.evaluator.result;
        let im = im.map_or(T::zero(), |im| registers[im.0 as usize].of()[0]);
        Complex::new(registers[re.0 as usize].of()[0], im)
    }
}

pub(super) struct GeneralView<T> {
    view: View,
    crops: Crops,
    formula: Option<HostFormula<T>>,
}

impl<T: HostReal> GeneralView<T> {
    /// `None` for a view that only has strides and crops.
    pub fn new(view: &View, precision: Precision) -> Option<Self> {
        (view.formula.is_some() || !view.is_one_to_one()).then(|| Self {
            view: view.clone(),
            crops: Crops::new(view, &[]),
            formula: view.formula.as_ref().map(|it| HostFormula::new(it, precision)),
        })
    }

    fn parts(&self) -> std::ops::Range<usize> {
        0..1 + usize::from(self.view.format.gap().is_some())
    }

    fn element<'a>(&'a self, coordinates: &'a [u64], part: usize) -> Option<Element<'a>> {
        let shift = |crop: &'a fftune_kernels::pass::Crop| {
            let own = position(&crop.axis.position, coordinates)
                + part as u64 * u64::from(crop.counts_pairs);
            let seen = match crop.runs(part) {
                Some(runs) => runs.iter().find_map(|run| run.element_at(own))?,
                None => own,
            };
            Some((&crop.axis, crop.index(seen)?.wrapping_sub(own)))
        };
        let shifts = self.view.crops.iter().map(shift).collect::<Option<_>>()?;
        Some(Element { coordinates, part: part as u64, shifts })
    }

    fn address(&self, element: &Element) -> u64 {
        let View { strides, outer_stride, format, .. } = &self.view;
        element.address(strides, *outer_stride, format.gap().unwrap_or(0))
    }

    fn array(&self, planes: [u64; 2]) -> Array<T> {
        let format = self.view.memory_format();
        let format = if format.gap().is_some() { Format::Real } else { format };
        Array::new(format, self.view.storage, planes)
    }

    fn site(&self, coordinates: &[u64]) -> super::crops::Site {
        let along = self.view.crops.iter().map(|it| position(&it.axis.position, coordinates));
        self.crops.locate(&along.collect::<Vec<_>>(), 0, 0, Default::default())
    }

    /// # Safety
    /// The point must be one of the pass's, or the mirror image of one.
    pub unsafe fn read(&self, mut coordinates: Vec<u64>, given: &PassArguments) -> Complex<T> {
        if let Some(overlap) = &self.view.overlap {
            let term = position(&overlap.terms, &coordinates);
            let sample = position(&overlap.samples.position, &coordinates) + term * overlap.hop;
            let frame = position(&overlap.frames.position, &coordinates).wrapping_sub(term);
            if sample >= overlap.samples.length || frame >= overlap.frames.length {
                return Complex::default();
            }
            move_to(&mut coordinates, &overlap.samples, sample);
            move_to(&mut coordinates, &overlap.frames, frame);
        }
        // SAFETY: memory holds each element that is found.
        let part = |part| unsafe {
            let Some(at) = self.element(&coordinates, part) else { return Complex::default() };
            let x = self.array(given.load).read([Some(self.address(&at)); 2]);
            self.formula.as_ref().map_or(x, |formula| formula.apply(x, &at, given))
        };
        let value = self.parts().map(part).reduce(|a, b| Complex::new(a.re, b.re));
        self.site(&coordinates).loaded(value.unwrap_or_default())
    }

    /// # Safety
    /// Likewise, and the terms of a sum must come in order, on one thread.
    pub unsafe fn write(&self, own: &[u64], value: Complex<T>, given: &PassArguments) {
        let (axes, mut image) = (&self.view.images, own.to_vec());
        for axis in axes {
            move_to(&mut image, axis, negated(position(&axis.position, own), axis.length));
        }
        let along = |at: &[u64]| Vec::from_iter(axes.iter().map(|it| position(&it.position, at)));
        let (here, there) = (along(own), along(&image));
        // SAFETY: the caller vouches for the point.
        unsafe {
            if axes.is_empty() {
                self.write_one(own, value, given);
            } else if here == there {
                self.write_one(own, value.re.into(), given);
            } else if here[0] != there[0] || here < there {
                self.write_one(own, value, given);
                self.write_one(&image, value.conj(), given);
            }
        }
    }

    unsafe fn write_one(&self, coordinates: &[u64], value: Complex<T>, given: &PassArguments) {
        let (value, array) = (self.site(coordinates).stored(value), self.array(given.store));
        for part in self.parts() {
            let Some(at) = self.element(coordinates, part) else { continue };
            let x = if self.parts().len() == 1 { value } else { [value.re, value.im][part].into() };
            // SAFETY: memory holds each element that is found.
            unsafe {
                let mut x = self.formula.as_ref().map_or(x, |it| it.apply(x, &at, given));
                let mut address = self.address(&at);
                if let Some(sum) = &self.view.sum {
                    let term = position(&sum.terms.position, coordinates);
                    address += term % sum.partials * sum.stride;
                    if term >= sum.partials {
                        x = x + array.read([Some(address); 2]);
                    }
                }
                array.write([Some(address); 2], x);
            }
        }
    }
}
