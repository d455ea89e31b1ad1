//! The middle of a convolution: a product or a formula, and a conjugation.

use super::affine::{Lowered, Point};
use super::block::Block;
use super::builder::{Builder, Row};
use super::elements::Site;
use super::values::Values;
use crate::backend::cpu::lanes::Real;
use crate::backend::cpu::step::Factors;
use fftune_kernels::pass::{Filter, Form, Formula, Operand, Product, Spectra};

impl<T: Real> Builder<'_, T> {
    /// For one of [`Filter::products`].
    pub fn turn(&mut self, filter: &Filter, block: Block) -> Lowered<Block> {
        match filter.given() {
            Some(spectra) if spectra.form == Form::Pairs => {
                return self.turn_pairs(spectra, &block);
            }
            Some(spectra) => self.turn_bins(spectra, &block.rows())?,
            None => {
                let chirp = filter.as_operand().expect("it is one product");
                self.each_piece(&block.rows(), |builder, row| {
                    let entries = builder.entries(&chirp, &row.point)?;
                    builder.turn_by(entries, row);
                    Ok(())
                })?
            }
        }
        Ok(block)
    }

    fn turn_pairs(&mut self, spectra: &Spectra, block: &Block) -> Lowered<Block> {
        let axes = &spectra.axes;
        let (bins, rows) = self.split_pairs(&axes[0], block, &block.rows())?;
        self.turn_bins(spectra, &rows)?;
        self.keep(&bins);
        let pairs = self.block_like(block, block.extents[0]);
        let half = |_: &mut Self, point: &Point| Ok(bins.find(&axes[0], point));
        self.each_piece(&pairs.rows(), |builder, row| builder.join_pairs(axes, row, &half))?;
        Ok(pairs)
    }

    fn turn_by(&mut self, entries: Values, row: &Row) {
        let factors = Factors::Slots(self.in_slots(entries));
        self.product(row.values, factors, true);
    }

    fn turn_bins(&mut self, spectra: &Spectra, rows: &[Row]) -> Lowered<()> {
        self.each_piece(rows, |builder, row| match &spectra.product {
            Product::Times(operand) => {
                let entries = builder.filter_entries(spectra, operand, &row.point)?;
                builder.turn_by(entries, row);
                Ok(())
            }
            Product::Formula(formula) => builder.turn_by_formula(spectra, formula, row),
        })
    }

    fn filter_entries(
        &mut self,
        spectra: &Spectra,
        operand: &Operand,
        point: &Point,
    ) -> Lowered<Values> {
        let ((last, end), axes) = (spectra.end(), &spectra.axes);
        let half = |builder: &mut Self, point: &Point| builder.entries(operand, point);
        match spectra.form {
            Form::Pairs => {
                let position = point.along(&axes[0]);
                let is_end =
                    self.is_below(position, 1)? || !self.is_below(position, axes[0].length)?;
                if is_end {
                    self.hermitian_part(&axes[1..], point, &half)
                } else {
                    half(self, point)
                }
            }
            Form::Whole | Form::Unfolded | Form::OneSided
                if !self.is_below(point.along(last), end)? =>
            {
                Ok(Values::ZERO)
            }
            Form::Whole => half(self, point),
            Form::Unfolded => self.unfolded(axes, point, &half),
            Form::OneSided => {
                let entries = half(self, point)?;
                self.one_sided(entries, point.along(last), last.length)
            }
        }
    }

    fn turn_by_formula(&mut self, spectra: &Spectra, formula: &Formula, row: &Row) -> Lowered<()> {
        let axes = &spectra.axes;
        let is_image = spectra.form == Form::Unfolded
            && !self.is_below(row.point.along(&axes[0]), axes[0].length / 2 + 1)?;
        let (point, bins) = match is_image {
            true => (self.image(&row.point, axes)?, row.values.conjugate()),
            false => (row.point.clone(), row.values),
        };
        let (site, results) = (Site::of(&point, row.count), bins.conjugate());
        self.evaluate(formula, &[(site.clone(), bins)], &[(site, results)]);
        Ok(())
    }
}
