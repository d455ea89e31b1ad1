//! Finds the elements of a point in global memory, and reads them.

use super::elements::{Elements, Grouping, Site};
use super::operand::Arguments;
use super::point::Point;
use super::reflection::{amplified, element, twiddled};
use crate::build::{Builder, Complex, Guard, Index, Loaded};
use crate::ir::{Access, Memory, Parameter};
use crate::pass::{Crop, Format, Overlap, Side, View};

/// The memory of one side of a pass, bound to its kernel parameters.
pub(super) struct Array<'a> {
    pub view: &'a View,
    pub elements: Elements<'a>,
    pub grouping: Grouping,
    /// Added to every address: the slot, in a ring.
    pub base: Index,
}

/// The loads for one point.
#[derive(Clone)]
pub(super) enum Pending {
    Value(Loaded),
    /// What a formula takes: each part's element and whether there is one, and the operands.
    Inputs(Vec<(Loaded, Guard)>, Arguments),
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

/// The sample of a frame that a point stands for.
fn in_frame(builder: &mut Builder, overlap: &Overlap, point: &Point) -> Point {
    let (term, latest) = (point.position(&overlap.terms), point.along(&overlap.frames));
    let sample = point.along(&overlap.samples) + &(&term * overlap.hop);
    let limits = [
        (sample.clone(), Index::from(overlap.samples.length)),
        (term.clone(), Index::from(1) + &latest),
        (latest.clone(), Index::from(overlap.frames.length) + &term),
    ];
    let exists = limits.iter().fold(point.exists, |exists, (value, limit)| {
        let is_below = builder.less(value, limit);
        builder.and(exists, is_below)
    });
    point.within(exists).moved(&overlap.samples, &sample).moved(&overlap.frames, &(latest - &term))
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
        let keeps_pairs = view.callback.is_none() && !view.crops.iter().any(Crop::parts_pairs);
        let grouping = match view.format {
            Format::Interleaved | Format::Planar | Format::Real => Grouping::One,
            Format::RealPairs if keeps_pairs => Grouping::Neighbours,
            Format::RealPairs | Format::SpacedPairs { .. } => Grouping::Apart,
        };
        let plane =
            |plane| Memory::Global(builder.parameter(Parameter::Data { pass, side, plane }));
        let elements = Elements {
            planes: (0..=usize::from(view.format == Format::Planar)).map(plane).collect(),
            access,
            storage: view.storage,
            is_real: !view.memory_format().is_complex(),
            strides: &view.strides,
            outer_stride: view.outer_stride,
            gap: view.format.gap().unwrap_or(0),
        };
        Self { view, elements, grouping, base }
    }

    /// Where one part of a point is.
    pub fn locate(&self, builder: &mut Builder, point: &Point, part: u64) -> Site<'a> {
        let point =
            self.view.overlap.as_ref().map_or(point.clone(), |it| in_frame(builder, it, point));
        let mut site = Site { part, ..point.into() };
        for crop in &self.view.crops {
            let (own, mut exists) = (position(crop, &site.point, part as usize), site.point.exists);
            let mut position = own.clone();
            if let Some(runs) = crop.runs(part as usize) {
                let (element, is_in_a_run) = element(builder, runs, &position);
                (position, exists) = (element, builder.and(exists, is_in_a_run));
            }
            let (shift, is_held) = through(builder, crop, &position);
            site.shifts.push((&crop.axis, position - &own + &shift));
            site.point.exists = builder.and(exists, is_held);
        }
        site
    }

    /// Where each part of a point is.
    pub fn sites(&self, builder: &mut Builder, point: &Point) -> Vec<Site<'a>> {
        let parts = 0..=u64::from(self.grouping != Grouping::One);
        parts.map(|part| self.locate(builder, point, part)).collect()
    }

    pub fn read(&self, builder: &mut Builder, point: &Point) -> Pending {
        let locate = |builder: &mut Builder, part| self.locate(builder, point, part);
        let parts = self.elements.load_parts(builder, (self.grouping, &self.base), locate);
        let pending = match &self.view.formula {
            None => {
                Pending::Value(parts.into_iter().reduce(Loaded::with_imaginary).expect("has one"))
            }
            Some(formula) => {
                let sites = self.sites(builder, point);
                let parts = parts.into_iter().zip(sites.iter().map(|site| site.point.exists));
                Pending::Inputs(
                    parts.collect(),
                    Arguments::load(builder, formula, self.grouping, &sites),
                )
            }
        };
        if !self.view.is_reflected() {
            return pending;
        }
        let value = self.value(builder, &pending);
        let value = self.with_gains(builder, point, value);
        Pending::Value(Loaded::Full(self.with_twiddles(builder, point, value)))
    }

    pub fn value(&self, builder: &mut Builder, pending: &Pending) -> Complex {
        let (parts, arguments) = match pending {
            Pending::Value(loaded) => return builder.widen(*loaded),
            Pending::Inputs(parts, arguments) => (parts, arguments),
        };
        let formula = self.view.formula.as_ref().expect("the inputs are for it");
        let value = |(part, (loaded, exists)): (usize, &(Loaded, Guard))| {
            if *exists == Guard::Never {
                return Complex::ZERO;
            }
            let x = builder.widen(*loaded);
            let value = arguments.apply(builder, formula, part, x);
            // Padding stays zero.
            builder.select(*exists, value, Complex::ZERO)
        };
        let values = parts.iter().enumerate().map(value);
        values.reduce(|first, second| Complex { re: first.re, im: second.re }).expect("has one")
    }

    pub fn prefetch(&self, builder: &mut Builder, point: &Point) {
        let is_joined = self.elements.joins(self.grouping);
        for part in 0..=u64::from(self.grouping != Grouping::One && !is_joined) {
            let site = self.locate(builder, point, part);
            for place in self.elements.places(is_joined) {
                builder.prefetch(
                    place,
                    &self.elements.address(&site, &self.base),
                    site.point.exists,
                );
            }
        }
    }

    /// Gives each part of a value the gains of the view's reflections.
    pub fn with_gains(&self, builder: &mut Builder, point: &Point, value: Complex) -> Complex {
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
    pub fn with_twiddles(&self, builder: &mut Builder, point: &Point, value: Complex) -> Complex {
        self.view.crops.iter().fold(value, |value, crop| {
            let twiddle = crop.reflection.as_ref().and_then(|reflection| reflection.twiddle);
            twiddled(builder, twiddle, (&position(crop, point, 0), point.exists), value)
        })
    }
}
