//! The product with the caller's filters.

use super::map::{Roots, one_sided};
use super::mirror::{Positions, ends, image, join, partner, split, unfolded};
use super::operand::Entries;
use super::tile::{LINE_RANK, Shape, Tile};
use crate::backend::PassArguments;
use fftune_kernels::leaf::HostReal;
use fftune_kernels::pass::{self, Axis, Filter, Form, Spectra};
use num_complex::Complex;

pub(super) struct Product<T> {
    spectra: Spectra,
    entries: Entries<T>,
    /// Along each axis.
    strides: Vec<u64>,
    /// For the real steps around a product of pairs.
    roots: Option<Roots>,
}

impl<T: HostReal> Product<T> {
    /// For one of [`Filter::products`].
    pub fn new(filter: &Filter) -> Self {
        let spectra = filter.given().cloned().unwrap_or_else(|| {
            let entries = filter.as_operand().expect("it is one product");
            let axis = Axis { length: u64::MAX, position: entries.strides.clone() };
            Spectra { axes: vec![axis], form: Form::Whole, product: pass::Product::Times(entries) }
        });
        let entries = spectra.entries().expect("it is a product");
        Self {
            entries: Entries::new(entries),
            strides: spectra.axes.iter().map(|axis| axis.step(&entries.strides)).collect(),
            roots: (spectra.form == Form::Pairs).then(|| Roots::new(2 * spectra.axes[0].length)),
            spectra,
        }
    }

    fn entry(&self, arguments: &PassArguments, item: u64, frequencies: Positions) -> Complex<T> {
        let index = self.strides.iter().zip(frequencies).map(|(stride, at)| at * stride).sum();
        self.entries.get(arguments, item, index)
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
            let factors = ends(axes, own, |at| self.entry(arguments, item, at));
            let root = roots.power::<T>(k, 1);
            let near = split(a, b.conj(), root) * factors[0];
            let far = split(b, a.conj(), -root.conj()) * factors[1];
            spare.points[slot] = join(near.conj(), far, root);
        });
        std::mem::swap(&mut tile.points, &mut spare.points);
    }
}
