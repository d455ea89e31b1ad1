//! The real step for two rows of odd length that share one complex transform.

use super::map::Roots;
use super::mirror::{Positions, hermitian_part, image, join, negated, times_i, unfolded};
use super::tile::Tile;
use fftune_kernels::leaf::HostReal;
use fftune_kernels::pass::{Axis, RowPairs};
use num_complex::Complex;

/// A [`Mirror::Rows`](fftune_kernels::pass::Mirror).
pub(super) struct HostRows {
    rows: RowPairs,
    /// If the pass transforms across the rows.
    roots: Option<Roots>,
}

impl HostRows {
    pub fn new(rows: &RowPairs) -> Self {
        let roots = rows.are_transformed.then(|| Roots::new(rows.axis.length));
        Self { rows: rows.clone(), roots }
    }

    /// What a load gives at these positions along `axes`, of which number `across` counts the rows.
    /// `read` gives memory at any.
    #[inline]
    pub fn join<T: HostReal>(
        &self,
        (axes, across): (&[Axis], usize),
        first: Positions,
        read: impl Fn(Positions) -> Complex<T>,
    ) -> Complex<T> {
        let transformed = &axes[..axes.len() - usize::from(!self.rows.are_transformed)];
        let row = |own: Positions| match own[0] {
            _ if own[across] >= self.rows.axis.length => Complex::default(),
            0 => hermitian_part([own, image(transformed, own)], &read),
            _ => unfolded(transformed, own, &read),
        };
        let mut second = first;
        second[across] += self.rows.pairs();
        let (a, b) = (row(first), row(second));
        match &self.roots {
            Some(roots) => join(a, b, roots.power(first[across], 1)),
            None => a + times_i(b),
        }
    }

    /// Makes two lines of each in `from`, whose rows start with a transform of `length` points.
    pub fn split<T: HostReal>(&self, length: usize, from: &Tile<T>, to: &mut Tile<T>) {
        let (dimension, [row_slots, height, depth]) =
            (self.rows.axis.finest_dimension(), from.shape.extents);
        to.shape.clone_from(&from.shape);
        to.shape.extents[0] = length / 2 + 1;
        to.shape.origins.clear();
        to.points.clear();
        to.missing.clear();
        let origins = from.shape.origins.chunks_exact(from.shape.coordinates);
        for (origin, line) in origins.zip(from.points.chunks_exact(from.shape.pitch())) {
            let starts =
                (origin[dimension]..self.rows.axis.length).step_by(self.rows.pairs() as usize);
            for (which, start) in starts.enumerate() {
                let place = to.shape.origins.len() + dimension;
                to.shape.origins.extend(origin);
                to.shape.origins[place] = start;
                for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
                    let own = &line[(y + z * height) * row_slots..];
                    let opposite = (height - y) % height + (depth - z) % depth * height;
                    let opposite = &line[opposite * row_slots..];
                    let row = if dimension == 1 { y } else { z } as u64;
                    let root = self.roots.as_ref().map(|roots| roots.power::<T>(row, 1));
                    to.points.extend((0..=length / 2).map(|k| {
                        let image = opposite[negated(k as u64, length as u64) as usize].conj();
                        let (a, b) = (own[k] + image, times_i(image - own[k]));
                        let both = root.map_or([a, b], |root| [a + root * b, a - root * b]);
                        both[which].scale(T::rounded(0.5))
                    }));
                }
                to.points.resize(to.shape.slots(), Complex::default());
            }
        }
    }
}
