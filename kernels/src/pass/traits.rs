//! What sets one pass apart from another of the same lengths. The generator lays out its phases by
//! this, the cost model prices it, and a kernel key spells it out.

use super::{
    Axis, Edge, Filter, Form, Format, MOST_AXES, Map, Mirror, Pass, Side, Source, Symmetry, View,
};

/// Longer rows hardly notice a tile's steps, and may compete with their results for places in the cache.
const LONGEST_SHORT_ROW_BYTES: u64 = 32 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Traits {
    pub is_convolution: bool,
    /// How it meets the caller's filters, if it convolves with them.
    pub filter_form: Option<Form>,
    /// Whether it is two of Bluestein's convolutions, with the caller's filter between them.
    pub is_between_chirps: bool,
    /// Whether it has the real step before a c2r transform.
    pub joins_pairs: bool,
    /// Whether it has the one after an r2c transform.
    pub splits_pairs: bool,
    /// Whether the pairs of that step are of two rows.
    pub pairs_rows: bool,
    /// Whether the tile holds every mirror image of that step, with no other work between the step
    /// and the stages. [`Settings::mirror_butterflies`](crate::spec::Settings) needs that.
    pub has_mirror_butterflies: bool,
    /// Whether [`Settings::staged_store`](crate::spec::Settings) changes the step after r2c.
    pub can_split_in_order: bool,
    /// Whether a tile holds lines together with their mirror images.
    pub mirrors_lines: bool,
    /// As [`Pass::mixing_side`].
    pub mixing_side: Option<Side>,
    pub transposes: bool,
    /// Whether it only transforms short rows of complex numbers, with signs and a scale, and those of
    /// one outer index follow each other in memory. The host needs no tile for that.
    pub has_short_bare_rows: bool,
    /// Whether its store adds up terms.
    pub sums: bool,
    /// The large twiddles on its edges.
    pub twiddles: u32,
    /// The tables of Bluestein's algorithm on its edges.
    pub chirps: u32,
    pub symmetry: Option<Symmetry>,
    /// For the load and the store, and each axis: where its padding or its crop begins, or 0.
    pub held_lengths: [[u32; MOST_AXES]; 2],
}

impl Traits {
    /// Whether it is a convolution of real pairs.
    pub fn turns_pairs(self) -> bool {
        self.filter_form == Some(Form::Pairs)
    }

    /// Bluestein's lengths need no Rader stage, and a turn of pairs cannot follow one.
    pub fn takes_rader(self) -> bool {
        !self.is_convolution
            || (self.filter_form.is_some() && !self.turns_pairs() && !self.is_between_chirps)
    }
}

impl Pass {
    pub fn traits(&self) -> Traits {
        let count = |wanted: fn(&&Map) -> bool| self.maps().filter(wanted).count() as u32;
        let pairs_rows = self.load.row_pairs().or(self.store.row_pairs()).is_some();
        let splits_all = self.ends_in_a_row().is_some_and(|(needed, all)| needed == all);
        Traits {
            is_convolution: self.convolution.is_some(),
            filter_form: self.spectra().map(|spectra| spectra.form),
            is_between_chirps: matches!(self.convolution, Some(Filter::BetweenChirps { .. })),
            joins_pairs: self.load.joins(),
            splits_pairs: self.store.real_step_axis().is_some(),
            pairs_rows,
            has_mirror_butterflies: self.has_mirror_butterflies(),
            can_split_in_order: splits_all && !pairs_rows,
            mirrors_lines: self.mirrored_loops() > 0,
            mixing_side: self.mixing_side,
            transposes: self.cross_dimension().is_some(),
            has_short_bare_rows: self.has_short_bare_rows(),
            sums: self.store.view.sum.is_some(),
            symmetry: self.symmetry(),
            held_lengths: [Side::Load, Side::Store].map(|side| self.held_lengths(side)),
            twiddles: count(|map| matches!(map, Map::Twiddle { .. })),
            chirps: count(|map| {
                map.operand().is_some_and(|it| matches!(it.source, Source::Table(_)))
            }),
        }
    }

    fn has_short_bare_rows(&self) -> bool {
        let is_bare = |edge: &Edge| {
            let mut dimensions = self.lengths.iter().zip(&edge.view.strides).filter(|it| *it.0 > 1);
            let span =
                dimensions.try_fold(1, |span, (length, it)| (*it == span).then(|| span * length));
            span.is_some()
                && edge.mirror.is_none()
                && edge.bounds().next().is_none()
                && edge.view.is_plain(Format::Interleaved)
        };
        self.rank == 1
            && self.lengths[0] <= LONGEST_SHORT_ROW_BYTES / self.precision.complex_bytes()
            && self.convolution.is_none()
            && self.mixing_side.is_none()
            && self.maps().all(|map| matches!(map, Map::Conjugate | Map::Direction | Map::Scale))
            && is_bare(&self.load)
            && is_bare(&self.store)
    }

    fn has_mirror_butterflies(&self) -> bool {
        let is_own =
            |(at, axis): (usize, &Axis)| axis.length == self.lengths[at] && axis.position[at] == 1;
        let (edge, has_whole_axes) = if let Some(axis) = self.store.real_step_axis() {
            (&self.store, axis.length == self.lengths[0] * axis.position[0])
        } else if let Some(Mirror::Pairs { axes }) = &self.load.mirror {
            (&self.load, axes.len() == self.rank && axes.iter().enumerate().all(is_own))
        } else {
            return false;
        };
        has_whole_axes
            && edge.row_pairs().is_none()
            && edge.at_tile.is_empty()
            && self.mixing_side.is_none()
            && self.convolution.is_none()
    }

    /// If the store splits pairs within each row: from how many points it reaches for an image, and
    /// from how many it could. A crop that ends before the middle needs only those that it keeps.
    pub fn ends_in_a_row(&self) -> Option<(u64, u64)> {
        let axis = self.store.real_step_axis().filter(|_| self.mirrored_loops() == 0)?;
        let View { crops, images, .. } = &self.store.view;
        let crop = crops.iter().find(|it| it.axis.spans(0) && it.origin == 0 && images.is_empty());
        let (crop, all) = (crop.filter(|crop| crop.reflection.is_none()), axis.length / 2 + 1);
        Some((crop.map_or(all, |crop| crop.extent.min(all)), all))
    }

    /// The dimension that a transpose stores fastest, if that is not the one that it loads fastest.
    pub fn cross_dimension(&self) -> Option<usize> {
        let view = &self.store.view;
        let fastest = (0..self.lengths.len()).min_by_key(|&dimension| view.spacing(dimension))?;
        (self.rank == 0 && fastest > 0 && view.sum.is_none()).then_some(fastest)
    }

    /// How many leading loops hold mirrored lines that a tile combines.
    pub fn mirrored_loops(&self) -> usize {
        let spanned =
            |axis: &Axis| (self.rank..self.lengths.len()).filter(|it| axis.spans(*it)).count();
        self.mirrored_axis().map_or(0, spanned)
    }
}
