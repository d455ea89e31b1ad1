//! Work on single points, and the bounds beyond which there are none.

use super::affine::{Affine, Lowered};
use super::builder::{Builder, Row};
use super::values::Values;
use crate::backend::cpu::lanes::Real;
use crate::backend::cpu::step::{Clearing, Factors, Gain, Step};
use fftune_kernels::pass::{Bound, Map};

/// What a map multiplies each part by, if that is all that it does.
pub fn gains(map: &Map) -> Option<[Gain; 2]> {
    match map {
        Map::Conjugate => Some([Gain::ONE, Gain::of(-1.0)]),
        Map::Direction => Some([Gain::ONE, Gain { by_direction: [1.0, -1.0], scalings: 0 }]),
        Map::Scale => Some([Gain { scalings: 1, ..Gain::ONE }; 2]),
        Map::Twiddle { .. } | Map::Times(_) | Map::RealAt { .. } | Map::OneSided(_) => None,
    }
}

impl<T: Real> Builder<'_, T> {
    /// The result may take the place of the row's values.
    pub fn mapped(&mut self, map: &Map, Row { point, values, .. }: &Row) -> Lowered<Values> {
        Ok(match map {
            Map::Conjugate | Map::Direction | Map::Scale => {
                values.with_gains(gains(map).expect("these have them"))
            }
            Map::Twiddle { order, first, second } => {
                let factors =
                    self.twiddles(*order, [first, second].map(|it| point.position(it)))?;
                self.product(*values, factors, false)
            }
            Map::Times(operand) => {
                let entries = self.entries(operand, point)?;
                let factors = Factors::Slots(self.in_slots(entries));
                self.product(*values, factors, false)
            }
            Map::RealAt { position, places } => {
                self.real_at(*values, point.position(position), places)?
            }
            Map::OneSided(axis) => self.one_sided(*values, point.along(axis), axis.length)?,
        })
    }

    /// As [`Map::RealAt`]. The digits of the position below the stretch's own are compared in each
    /// lane, since a region for one column would take a whole vector.
    fn real_at(&mut self, values: Values, position: Affine, places: &[u64]) -> Lowered<Values> {
        let lower = |unit: i64| position.map(|weight| weight.rem_euclid(unit));
        let parts_cleanly = |unit: &i64| *unit > 1 && lower(*unit).range(self.region)[1] < *unit;
        let unit = Some(position.along).filter(parts_cleanly).unwrap_or(1);
        let (upper, lower) = (position.map(|weight| weight.div_euclid(unit)), lower(unit));
        let mut own = Vec::new();
        for place in places {
            if self.equals(upper, place / unit as u64)? {
                own.push(*place as i64 % unit - lower.constant);
            }
        }
        if lower.is_same_in_all_lines() {
            return Ok(if own.contains(&0) { values.part(0) } else { values });
        }
        if let Some(cells) = values.0[1].filter(|_| !own.is_empty()) {
            let (cell, slopes) = (cells.start as usize, lower.slopes);
            self.steps.push(Step::Clearing(Clearing { cell, slopes, places: own }));
        }
        Ok(values)
    }

    /// As [`Map::OneSided`].
    pub fn one_sided(&self, values: Values, position: Affine, length: u64) -> Lowered<Values> {
        let is_end = self.equals(position, 0)? || self.equals(position * 2, length)?;
        Ok(if is_end { values.part(0) } else { values.scaled(2.0) })
    }

    /// The pieces that exist. If it `clears`, the cells of the others become zero.
    pub fn within(&mut self, bounds: &[Bound], rows: Vec<Row>, clears: bool) -> Lowered<Vec<Row>> {
        bounds.iter().try_fold(rows, |rows, bound| {
            self.all_pieces(&rows, |builder, row| {
                let exists = builder.is_below(row.point.position(&bound.position), bound.limit)?;
                if clears && !exists {
                    builder.assign(row.values, Values::ZERO);
                }
                Ok(exists.then(|| row.clone()))
            })
        })
    }

    /// Leaves the results in the rows' own cells.
    pub fn map_in_place<'m>(
        &mut self,
        mut maps: impl Iterator<Item = &'m Map>,
        rows: &[Row],
    ) -> Lowered<()> {
        maps.try_for_each(|map| {
            self.each_piece(rows, |builder, row| {
                let result = builder.mapped(map, row)?;
                builder.assign(row.values, result);
                Ok(())
            })
        })
    }
}
