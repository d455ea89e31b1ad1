//! Finds points in global memory, and moves them in any format and storage.

use super::point::Point;
use super::reflection::{amplified, element, twiddled};
use crate::build::{Builder, Complex, Guard, Index, Loaded, Place};
use crate::ir::{Access, Element, Memory, Parameter};
use crate::pass::{Crop, Format, Side, Storage, View};

/// The memory of one side of a pass, bound to its kernel parameters.
pub(super) struct Array<'a> {
    view: &'a View,
    /// Two when the parts of a number take an access each.
    places: Vec<Place>,
    /// Added to every address: the slot, in a ring.
    base: Index,
}

/// How far a crop moves the point at a position, in positions, and whether memory holds it.
/// The points of a butterfly lie far apart, so as a rule their ranges decide both here, and the
/// kernel only gets another constant in each address.
fn through(builder: &mut Builder, crop: &Crop, position: &Index) -> (Index, Guard) {
    let (length, origin) = (crop.axis.length, crop.origin);
    let stays = match origin {
        0 => Guard::Always,
        _ => builder.less(position, &(length - origin).into()),
    };
    let is_held = if crop.extent == length {
        Guard::Always
    } else {
        let (early, wraps) =
            (builder.less(position, &(crop.extent - origin).into()), builder.not(stays));
        builder.or(early, wraps)
    };
    let not_wrapped = builder.select_index(stays, &1.into(), &Index::default());
    (&not_wrapped * length - &(length - origin).into(), is_held)
}

/// Along a crop, of one part of a point.
fn position(crop: &Crop, point: &Point, part: usize) -> Index {
    point.along(&crop.axis) + &(part as u64 * u64::from(crop.counts_pairs)).into()
}

impl<'a> Array<'a> {
    pub fn new(
        builder: &mut Builder,
        view: &'a View,
        (pass, side): (usize, Side),
        access: Access,
        base: Index,
    ) -> Self {
        let access = match &view.callback {
            Some(source) => Access::Callback(
                builder.parameter(Parameter::Callback { side, source: source.clone() }),
            ),
            None => access,
        };
        let [single, complex, pair] = match view.storage {
            Storage::Full => [Element::Real, Element::Complex, Element::RealPair],
            Storage::F16 | Storage::Bf16 => [Element::Half, Element::Word, Element::HalfPair],
        };
        let keeps_pairs = view.callback.is_none() && !view.crops.iter().any(Crop::parts_pairs);
        let (element, planes): (_, &[usize]) = match view.format {
            Format::Interleaved => (complex, &[0]),
            Format::Planar => (single, &[0, 1]),
            Format::RealPairs if keeps_pairs => (pair, &[0]),
            Format::RealPairs | Format::SpacedPairs { .. } => (single, &[0, 0]),
            Format::Real => (single, &[0]),
        };
        let place = |&plane| Place {
            memory: Memory::Global(builder.parameter(Parameter::Data { pass, side, plane })),
            element,
            access,
        };
        Self { view, places: planes.iter().map(place).collect(), base }
    }

    /// The address of a point in place `part`, and the threads that access it.
    fn locate(&self, builder: &mut Builder, point: &Point, part: usize) -> (Index, Guard) {
        let View { strides, outer_stride, format, crops, .. } = self.view;
        let mut guard = point.exists;
        let mut address = point.position(strides)
            + &(&point.outer * *outer_stride)
            + &(part as u64 * format.gap().unwrap_or(0)).into()
            + &self.base;
        for crop in crops {
            let (mut position, stride) = (position(crop, point, part), crop.axis.step(strides));
            if let Some(runs) = crop.runs(part) {
                let (element, exists) = element(builder, runs, &position);
                address = address + &(&(element.clone() - &position) * stride);
                (position, guard) = (element, builder.and(guard, exists));
            }
            let (shift, is_held) = through(builder, crop, &position);
            address = address + &(&shift * stride);
            guard = builder.and(guard, is_held);
        }
        (address, guard)
    }

    pub fn read(&self, builder: &mut Builder, point: &Point) -> Loaded {
        let read = |(part, place): (usize, &Place)| {
            let (address, guard) = self.locate(builder, point, part);
            builder.load_stored((*place, self.view.storage), &address, guard)
        };
        let parts = self.places.iter().enumerate().map(read);
        let loaded = parts.reduce(Loaded::with_imaginary).expect("has a place");
        if !self.view.is_reflected() {
            return loaded;
        }
        let value = builder.widen(loaded);
        let value = self.with_gains(builder, point, value);
        Loaded::Full(self.with_twiddles(builder, point, value))
    }

    pub fn write(&self, builder: &mut Builder, point: &Point, value: Complex) {
        let value = self.with_twiddles(builder, point, value);
        let value = self.with_gains(builder, point, value);
        let parts = [value, Complex { re: value.im, ..value }];
        for (part, place) in self.places.iter().enumerate() {
            let (address, guard) = self.locate(builder, point, part);
            builder.store_rounded((*place, self.view.storage), &address, parts[part], guard);
        }
    }

    pub fn prefetch(&self, builder: &mut Builder, point: &Point) {
        for (part, place) in self.places.iter().enumerate() {
            let (address, guard) = self.locate(builder, point, part);
            builder.prefetch(*place, &address, guard);
        }
    }

    /// Gives each part of a value the gains of the view's reflections.
    fn with_gains(&self, builder: &mut Builder, point: &Point, value: Complex) -> Complex {
        let parts = [(0, value), (1, Complex { re: value.im, ..value })];
        let [re, im] = parts.map(|(part, mut value)| {
            for crop in &self.view.crops {
                if let Some(runs) = crop.runs(part) {
                    value = amplified(builder, runs, &position(crop, point, part), value);
                }
            }
            value.re
        });
        Complex { re, im }
    }

    /// Multiplies a value by the twiddles of the view's reflections.
    fn with_twiddles(&self, builder: &mut Builder, point: &Point, value: Complex) -> Complex {
        self.view.crops.iter().fold(value, |value, crop| {
            let twiddle = crop.reflection.as_ref().and_then(|reflection| reflection.twiddle);
            twiddled(builder, twiddle, (&position(crop, point, 0), point.exists), value)
        })
    }
}
