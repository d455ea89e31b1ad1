//! The product with the caller's filters.

use super::formula::{Element, HostFormula, move_to};
use super::map::{Roots, one_sided};
use super::mirror::{Positions, ends, image, join, partner, split, unfolded};
use super::operand::Entries;
use super::tile::{LINE_RANK, Shape, Tile};
use crate::backend::PassArguments;
use fftune_kernels::leaf::HostReal;
use fftune_kernels::pass::{self, Axis, Filter, Form, Operand, Precision, Source, Spectra};
use num_complex::Complex;

pub(super) struct Product<T> {
    spectra: Spectra,
    entries: Entries<T>,
    formula: Option<HostFormula<T>>,
    /// Along each axis.
    strides: Vec<u64>,
    /// For the real steps around a product of pairs.
    roots: Option<Roots>,
}

impl<T: HostReal> Product<T> {
    /// For one of [`Filter::products`].
    pub fn new(filter: &Filter, precision: Precision) -> Self {
        let spectra = filter.given().cloned().unwrap_or_else(|| {
            let entries = filter.as_operand().expect("it is one product");
            let axis = Axis { length: u64::MAX, position: entries.strides.clone() };
            Spectra { axes: vec![axis], form: Form::Whole, product: pass::Product::Times(entries) }
        });
        let none =
            Operand::new(Source::Number { slot: 0 }, vec![0; spectra.axes[0].position.len()]);
        let entries = spectra.entries().filter(|_| spectra.formula().is_none()).unwrap_or(&none);
        Self {
            entries: Entries::new(entries),
            formula: spectra.formula().map(|it| HostFormula::new(it, precision)),
            strides: spectra.axes.iter().map(|axis| axis.step(&entries.strides)).collect(),
            roots: (spectra.form == Form::Pairs).then(|| Roots::new(2 * spectra.axes[0].length)),
            spectra,
        }
    }

    fn entry(&self, arguments: &PassArguments, item: u64, frequencies: Positions) -> Complex<T> {
        let index = self.strides.iter().zip(frequencies).map(|(stride, at)| at * stride).sum();
        self.entries.get(arguments, item, index)
    }

    /// The formula's result for a bin, with the operands of a slot's line at these frequencies.
    fn evaluated(
        &self,
        (shape, slot): (&Shape, usize),
        frequencies: Option<Positions>,
        bin: Complex<T>,
        arguments: &PassArguments,
    ) -> Complex<T> {
        let mut coordinates = shape.of_slot(slot).origins;
        for (axis, to) in self.spectra.axes.iter().zip(frequencies.into_iter().flatten()) {
            move_to(&mut coordinates, axis, to);
        }
        let element = Element { coordinates: &coordinates, ..Element::default() };
        // SAFETY: whoever runs the pass vouches for an element for each bin.
        self.formula.as_ref().map_or(bin, |it| unsafe { it.apply(bin, &element, arguments) })
    }

    /// Visits each point with its slot, its item and its frequencies, for forms with few axes.
    fn walk(&self, shape: &Shape, mut visit: impl FnMut(usize, u64, Positions)) {
        let axis = |at: usize| self.spectra.axes.get(at).map_or(&[][..], |axis| &axis.position);
        let weights: [_; LINE_RANK + 1] = [axis(0), axis(1), axis(2), self.entries.weights()[1]];
        shape.walk(weights, |slot, [frequencies @ .., item]| visit(slot, item, frequencies));
    }

    /// The product and the conjugation after it, along an axis that is dealt out to `period` lines.
    pub fn turn(&self, tiles: &mut [Tile<T>; 2], period: u64, arguments: &PassArguments) {
        if let Some(roots) = &self.roots {
            return self.turn_pairs(roots, tiles, period, arguments);
        }
        self.multiply(&tiles[0].shape, &mut tiles[0].points, arguments);
        tiles[0].points.iter_mut().for_each(|point| point.im = -point.im);
    }

    fn multiply(&self, shape: &Shape, points: &mut [Complex<T>], arguments: &PassArguments) {
        if self.formula.is_some() {
            return self.walk(shape, |slot, _, own| {
                let (axes, bin) = (&self.spectra.axes, points[slot]);
                points[slot] =
                    match self.spectra.form == Form::Unfolded && own[0] > axes[0].length / 2 {
                        true => self
                            .evaluated((shape, slot), Some(image(axes, own)), bin.conj(), arguments)
                            .conj(),
                        false => self.evaluated((shape, slot), None, bin, arguments),
                    };
            });
        }
        let ((last, end), [strides, item]) = (self.spectra.end(), self.entries.weights());
        if self.spectra.form != Form::Unfolded {
            let weights = [strides, item, &last.position];
            return shape.walk(weights, |slot, [index, item, frequency]| {
                let entry = self.entries.get(arguments, item, index);
                let factor = match self.spectra.form {
                    _ if frequency >= end => Complex::default(),
                    Form::OneSided => one_sided(entry, frequency, last.length),
                    _ => entry,
                };
                points[slot] = points[slot] * factor;
            });
        }
        self.walk(shape, |slot, item, frequencies| {
            let axes = &self.spectra.axes;
            let factor = match frequencies[axes.len() - 1] < end {
                true => unfolded(axes, frequencies, |at| self.entry(arguments, item, at)),
                false => Complex::default(),
            };
            points[slot] = points[slot] * factor;
        });
    }

    fn turn_pairs(
        &self,
        roots: &Roots,
        [tile, spare]: &mut [Tile<T>; 2],
        period: u64,
        arguments: &PassArguments,
    ) {
        let (axes, shape) = (&self.spectra.axes, &tile.shape);
        let ([length, height, _], pitch) = (shape.extents, shape.pitch());
        spare.points.resize(tile.points.len(), Complex::default());
        self.walk(shape, |slot, item, own @ [k, ..]| {
            let image = image(axes, own);
            let row = (image[2] as usize * height + image[1] as usize) * length;
            let line = partner(slot / pitch, k % period, period);
            let (a, b) =
                (tile.points[slot], tile.points[line * pitch + row + (image[0] / period) as usize]);
            let root = roots.power::<T>(k, 1);
            let bins = [split(a, b.conj(), root), split(b, a.conj(), -root.conj())];
            let [near, far] = if self.formula.is_some() {
                let far = [axes[0].length - k, image[1], image[2]];
                [(own, bins[0]), (far, bins[1])].map(|(end, bin)| {
                    let result = |at, bin| self.evaluated((shape, slot), Some(at), bin, arguments);
                    let [_, y, z] = super::mirror::image(axes, [0, end[1], end[2]]);
                    match k {
                        0 => (result(end, bin) + result([end[0], y, z], bin.conj()).conj())
                            .scale(T::rounded(0.5)),
                        _ => result(end, bin),
                    }
                })
            } else {
                let factors = ends(axes, own, |at| self.entry(arguments, item, at));
                [bins[0] * factors[0], bins[1] * factors[1]]
            };
            spare.points[slot] = join(near.conj(), far, root);
        });
        std::mem::swap(&mut tile.points, &mut spare.points);
    }
}
