//! Loads and stores the elements of one array, in any storage: the data, or an operand.

use super::point::Point;
use crate::build::{Builder, Complex, Guard, Index, Loaded, Place};
use crate::ir::{Access, Element, Memory};
use crate::pass::{Axis, Storage};

/// Where an element is in any array beside a view.
#[derive(Clone)]
pub(super) struct Site<'a> {
    /// It exists in the threads that access the element.
    pub point: Point,
    /// 1 for the second real of a pair.
    pub part: u64,
    /// How many positions along each axis the element lies from the point.
    pub shifts: Vec<(&'a Axis, Index)>,
}

impl From<Point> for Site<'_> {
    fn from(point: Point) -> Self {
        Self { point, part: 0, shifts: Vec::new() }
    }
}

/// The elements that make a point.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grouping {
    One,
    /// A pair whose two sites are alike, but for the gap.
    Neighbours,
    Apart,
}

/// An array that is bound to its kernel parameters.
pub(super) struct Elements<'a> {
    /// Two if it is planar.
    pub planes: Vec<Memory>,
    pub access: Access,
    pub storage: Storage,
    pub is_real: bool,
    pub strides: &'a [u64],
    pub outer_stride: u64,
    pub gap: u64,
}

impl Elements<'_> {
    pub fn address(&self, site: &Site, base: &Index) -> Index {
        let own = site.point.position(self.strides)
            + &(&site.point.outer * self.outer_stride)
            + &(site.part * self.gap).into()
            + base;
        site.shifts.iter().fold(own, |sum, (axis, shift)| sum + &(shift * axis.step(self.strides)))
    }

    /// For a small storage, its size in bytes.
    fn small_bytes(&self) -> Option<u64> {
        (self.storage != Storage::Full)
            .then(|| self.storage.real_bytes(crate::pass::Precision::F32))
    }

    /// Whether one access moves both reals of a pair.
    pub fn joins(&self, grouping: Grouping) -> bool {
        grouping == Grouping::Neighbours
            && self.is_real
            && self.gap == 1
            && self.small_bytes() != Some(1)
    }

    /// One for each access to an element, or to a pair that is joined.
    pub fn places(&self, is_joined: bool) -> impl Iterator<Item = Place> {
        let element = match (self.small_bytes(), self.is_real || self.planes.len() > 1) {
            (None, _) if is_joined => Element::RealPair,
            (Some(_), _) if is_joined => Element::HalfPair,
            (None, true) => Element::Real,
            (None, false) => Element::Complex,
            (Some(1), true) => Element::Byte,
            (Some(1), false) | (Some(_), true) => Element::Half,
            (Some(_), false) => Element::Word,
        };
        self.planes.iter().map(move |memory| Place {
            memory: *memory,
            element,
            access: self.access,
        })
    }

    pub fn load(&self, builder: &mut Builder, at: (&Index, Guard), is_joined: bool) -> Loaded {
        let parts =
            self.places(is_joined).map(|it| builder.load_stored((it, self.storage), at.0, at.1));
        parts.reduce(Loaded::with_imaginary).expect("it has a plane")
    }

    /// The element of each part of a point. `site` finds them, as late as can be.
    pub fn load_parts<'s>(
        &self,
        builder: &mut Builder,
        (grouping, base): (Grouping, &Index),
        mut site: impl FnMut(&mut Builder, u64) -> Site<'s>,
    ) -> Vec<Loaded> {
        let mut load = |part, is_joined| {
            let site = site(builder, part);
            self.load(builder, (&self.address(&site, base), site.point.exists), is_joined)
        };
        match grouping {
            Grouping::One => vec![load(0, false)],
            _ if self.joins(grouping) => load(0, true).parts().into(),
            Grouping::Neighbours if self.gap == 0 => vec![load(0, false); 2],
            Grouping::Neighbours | Grouping::Apart => vec![load(0, false), load(1, false)],
        }
    }

    /// The counterpart of [`Elements::load_parts`].
    pub fn store_parts<'s>(
        &self,
        builder: &mut Builder,
        (grouping, base): (Grouping, &Index),
        mut site: impl FnMut(&mut Builder, u64) -> Site<'s>,
        parts: &[Complex],
    ) {
        let is_joined = self.joins(grouping);
        let joined = [Complex { re: parts[0].re, im: parts[parts.len() - 1].re }];
        for (part, value) in (0..).zip(if is_joined { &joined } else { parts }) {
            let site = site(builder, part);
            let address = self.address(&site, base);
            for (place, value) in self.places(is_joined).zip([*value, value.im.into()]) {
                builder.store_rounded((place, self.storage), &address, value, site.point.exists);
            }
        }
    }
}
