//! From points to their elements in memory, through a view's crops, formula, images and sum.

use super::affine::{Affine, Lowered, Point};
use super::builder::{Builder, Row};
use super::elements::{Array, Site};
use super::formula::Elements;
use super::values::Values;
use crate::backend::cpu::lanes::Real;
use fftune_kernels::pass::{Overlap, Run, Side, View};

impl<'a, T: Real> Builder<'a, T> {
    /// Fills the rows' cells, with their gains.
    pub fn read_view(&mut self, rows: &[Row]) -> Lowered<()> {
        let view = &self.pass.load.view;
        let (array, elements) =
            (Array::of_view(view, Side::Load), self.elements(view, rows, Side::Load)?);
        if let Some(formula) = &view.formula {
            if let Some(signed) = self.by_gains(formula, &elements) {
                self.read(&array, &signed);
                return Ok(());
            }
            // The elements arrive where their results go, if there is room for all of their parts.
            let has_room = array.is_real() || elements.iter().all(|(_, to)| to.0[1].is_some());
            let arriving = match has_room {
                true => elements.iter().map(|(site, to)| (site.clone(), to.bare())).collect(),
                false => self.room_for(&elements, false),
            };
            self.read(&array, &arriving);
            self.evaluate(formula, &arriving, &elements);
            return Ok(());
        }
        self.read(&array, &elements);
        for (site, to) in elements.iter().filter(|_| array.is_real()) {
            self.assign_sum(to.part(1), [Values::ZERO; 2], site.count);
        }
        Ok(())
    }

    pub fn write_view(&mut self, mut rows: Vec<Row>) -> Lowered<()> {
        let view = &self.pass.store.view;
        if !view.images.is_empty() {
            rows = self.all_pieces(&rows, Self::with_image)?;
        }
        let (mut array, mut elements) =
            (Array::of_view(view, Side::Store), self.elements(view, &rows, Side::Store)?);
        if let Some(formula) = &view.formula {
            elements = self.by_gains(formula, &elements).unwrap_or_else(|| {
                let results = self.room_for(&elements, array.is_real());
                self.evaluate(formula, &elements, &results);
                results
            });
        }
        if let Some((sum, row)) = view.sum.as_ref().zip(rows.first()) {
            let partial = row.point.along(&sum.terms) - self.round * sum.partials as i64;
            array.base = partial * sum.stride as i64;
        }
        if self.round > 0 {
            let totals = self.room_for(&elements, array.is_real());
            self.read(&array, &totals);
            for ((site, total), (_, term)) in totals.iter().zip(elements) {
                self.assign_sum(*total, [*total, term], site.count);
            }
            elements = totals;
        }
        self.write(&array, &elements);
        Ok(())
    }

    /// Multiplies by the twiddles of a view's reflections.
    pub fn twiddled(&mut self, view: &View, row: &Row) -> Values {
        view.crops.iter().fold(row.values, |values, crop| {
            let Some(twiddle) = crop.reflection.as_ref().and_then(|it| it.twiddle) else {
                return values;
            };
            let quarters = row.point.along(&crop.axis) * 4 + twiddle.quarters as i64;
            let roots = self.roots(4 * twiddle.order, quarters);
            self.product(values, roots, false)
        })
    }

    /// What [`View::images`] makes of a stretch: itself and its image, either of which may give way.
    fn with_image(&mut self, row: &Row) -> Lowered<Vec<Row>> {
        let axes = &self.pass.store.view.images;
        for (at, axis) in axes.iter().enumerate() {
            if !self.is_own_image(&row.point, &axes[at..=at])? {
                if at > 0 && !self.is_below(row.point.along(axis) * 2, axis.length)? {
                    return Ok(Vec::new());
                }
                let (point, values) = (self.image(&row.point, axes)?, row.values.conjugate());
                return Ok(vec![row.clone(), Row { point, values, count: row.count }]);
            }
        }
        Ok(vec![row.with(row.values.part(0))])
    }

    /// Those that memory holds of some rows, each with its cells. A load clears the other cells.
    fn elements(&mut self, view: &'a View, rows: &[Row], side: Side) -> Lowered<Elements<'a>> {
        let (has_pairs, mut elements) = (view.format.gap().is_some(), Vec::new());
        for part in 0..=usize::from(has_pairs) {
            elements.extend(self.all_pieces(rows, |builder, row| {
                let values = if has_pairs { row.values.part(part) } else { row.values };
                let site = builder.site(view, &row.point, part)?;
                if site.is_none() && side == Side::Load {
                    builder.assign(values, Values::ZERO);
                }
                Ok(site.map(|(site, gain)| (site, values.scaled(gain))))
            })?);
        }
        Ok(elements)
    }

    /// Where memory holds one part of a stretch, if it does, and the gain of any reflections.
    fn site(&self, view: &'a View, point: &Point, part: usize) -> Lowered<Option<(Site<'a>, f64)>> {
        let (mut site, mut gain) = (Site { part: part as i64, ..Site::of(point, self.count) }, 1.0);
        if let Some(overlap) = &view.overlap {
            let Some(point) = self.in_frame(overlap, point)? else { return Ok(None) };
            site.point = point;
        }
        for crop in &view.crops {
            let own = site.point.along(&crop.axis) + i64::from(crop.counts_pairs) * site.part;
            let mut position = own;
            if let Some(runs) = crop.runs(part) {
                let Some(run) = self.run_with(runs, own)? else { return Ok(None) };
                position = (own - run.first as i64) * run.step + run.element as i64;
                gain *= run.gain();
            }
            let mut index = position + crop.origin as i64;
            if !self.is_below(index, crop.axis.length)? {
                index = index - crop.axis.length as i64;
            }
            if !self.is_below(index, crop.extent)? {
                return Ok(None);
            }
            site.shifts.push((&crop.axis, index - own));
        }
        Ok(Some((site, gain)))
    }

    fn run_with(&self, runs: &[Run], position: Affine) -> Lowered<Option<Run>> {
        for run in runs {
            if self.is_below(position, run.first + run.count)?
                && !self.is_below(position, run.first)?
            {
                return Ok(Some(*run));
            }
        }
        Ok(None)
    }

    /// The samples of a frame that a stretch stands for, if there are such.
    fn in_frame(&self, overlap: &Overlap, point: &Point) -> Lowered<Option<Point>> {
        let (Overlap { samples, frames, .. }, term) = (overlap, point.position(&overlap.terms));
        let (sample, frame) =
            (point.along(samples) + term * overlap.hop as i64, point.along(frames) - term);
        let exists = self.is_below(sample, samples.length)?
            && self.is_below(frame, frames.length)?
            && !self.is_below(frame, 0)?;
        Ok(exists.then(|| point.clone().moved(samples, sample).moved(frames, frame)))
    }
}
