//! Where the points of a pass lie in memory.

use super::{Axis, Formula, Precision, Reflection, Rewrite, Run, Storage, Weights};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub format: Format,
    pub storage: Storage,
    pub strides: Weights,
    pub outer_stride: u64,
    /// The axes along which memory is padded, cropped or centred. The rest of an edge sees only the
    /// positions of the whole transform.
    pub crops: Vec<Crop>,
    /// Device source that defines `fftune_load` or `fftune_store`, which replaces the access.
    pub callback: Option<Arc<str>>,
    /// Lies between each element that memory holds and its value in the pass. The format is that of
    /// the values, of which a pair has two, and strides count elements. Each operand's element is found
    /// as the data's is, through the crops, with its own strides.
    pub formula: Option<Formula>,
    /// If memory holds the whole of a Hermitian array, and the pass only the half up to the middle of
    /// the first of these axes: a store then writes each point's conjugate at its mirror image too. Of
    /// two images within the half only the earlier counts, and a point that is its own image is real.
    pub images: Vec<Axis>,
    pub sum: Option<Sum>,
    pub overlap: Option<Overlap>,
}

/// A store adds up the elements along some loops, whose strides are 0, after any formula. Term `t`
/// goes to partial sum `t % partials`, and each of those takes its terms in a fixed order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sum {
    /// Counts the terms as a packed array would.
    pub terms: Axis,
    pub partials: u64,
    /// From one partial sum to the next.
    pub stride: u64,
}

/// Memory holds frames that start `hop` samples apart. The point at position `t` of `samples`, `f` of
/// `frames` and `j` of `terms` is sample `t + j * hop` of frame `f - j`, if there is such a sample.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Overlap {
    pub samples: Axis,
    pub frames: Axis,
    pub terms: Weights,
    pub hop: u64,
}

impl Sum {
    /// The most terms of one partial sum.
    pub fn rounds(&self) -> u64 {
        self.terms.length.div_ceil(self.partials)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// Strides count complex numbers.
    Interleaved,
    /// Two arrays of reals; strides count reals.
    Planar,
    /// A *pair* of neighbouring reals makes a complex number; strides count reals.
    RealPairs,
    /// Likewise, but the second is `gap` reals after the first. With 0, a reflection parts them.
    SpacedPairs { gap: u64 },
    /// Loads give a zero imaginary part, and stores drop it; strides count reals.
    Real,
}

/// Memory holds position `k` of an axis at index `(k + origin) % length`, and only the indices
/// below `extent`. The others load as zero and are not stored.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Crop {
    /// The view's strides lead to the index that equals the position.
    pub axis: Axis,
    pub origin: u64,
    pub extent: u64,
    /// Whether the axis is that of a pair of reals. The position is then that of the first of the
    /// two, and the second has the next.
    pub counts_pairs: bool,
    /// Leads from a position of the pass to the position that the crop sees. `axis.length` is
    /// then the length of the real array, whatever that of the transform.
    pub reflection: Option<Arc<Reflection>>,
}

impl View {
    /// An array that holds every point in full.
    pub fn plain(format: Format, strides: Weights, outer_stride: u64) -> Self {
        Self {
            format,
            storage: Storage::Full,
            strides,
            outer_stride,
            crops: Vec::new(),
            callback: None,
            formula: None,
            images: Vec::new(),
            sum: None,
            overlap: None,
        }
    }

    /// That of the elements, which a formula may make real where the values are complex, or the reverse.
    pub fn memory_format(&self) -> Format {
        let changes = |it: &Formula| it.expression.takes_real() != it.expression.gives_real();
        match (self.formula.as_ref().is_some_and(changes), self.format.is_complex()) {
            (true, true) => Format::Real,
            (true, false) => Format::Interleaved,
            (false, _) => self.format,
        }
    }

    /// The bytes that a stride of 1 moves by.
    pub fn stride_bytes(&self, precision: Precision) -> u64 {
        self.storage.real_bytes(precision) << u8::from(self.memory_format() == Format::Interleaved)
    }

    /// The bytes in memory, over those of the pass's values at full precision.
    pub fn held_share(&self, precision: Precision) -> f64 {
        let parts = |format: Format| 1.0 + f64::from(format.is_complex());
        let stored = self.storage.real_bytes(precision) as f64 / precision.real_bytes() as f64
            * (parts(self.memory_format()) / parts(self.format))
            * (1.0 + f64::from(!self.images.is_empty()));
        self.crops.iter().fold(stored, |share, it| share * it.extent as f64 / it.axis.length as f64)
    }

    /// How far apart the lines along a dimension are, for putting the nearest side by side. Where the
    /// data is broadcast or summed, they count as furthest.
    pub fn spacing(&self, dimension: usize) -> u64 {
        let repeats = self.formula.is_some() || !self.is_one_to_one();
        if repeats && self.strides[dimension] == 0 { u64::MAX } else { self.strides[dimension] }
    }

    pub fn spacings(&self) -> Weights {
        (0..self.strides.len()).map(|dimension| self.spacing(dimension)).collect()
    }

    /// Whether it is as [`View::plain`] makes it.
    pub(super) fn is_plain(&self, format: Format) -> bool {
        matches!(self, Self {
            format: own,
            storage: Storage::Full,
            strides: _,
            outer_stride: _,
            crops,
            callback: None,
            formula: None,
            images,
            sum: None,
            overlap: None,
        } if *own == format && crops.is_empty() && images.is_empty())
    }

    /// Sees two reals as one point. `gap` gives the step from the first to the second, from the
    /// strides of the data or of an operand.
    pub fn pair(&mut self, gap: impl Fn(&[u64]) -> u64) {
        self.format = Format::SpacedPairs { gap: gap(&self.strides) };
        let operands = self.formula.iter_mut().flat_map(|formula| &mut formula.operands);
        operands.for_each(|operand| operand.gap = gap(&operand.strides));
    }

    /// Whether this is the array of a cosine or sine transform.
    pub fn is_reflected(&self) -> bool {
        self.crops.iter().any(|crop| crop.reflection.is_some())
    }

    pub fn is_cropped_along(&self, dimension: usize) -> bool {
        self.crops.iter().any(|crop| crop.axis.spans(dimension))
    }

    /// The axes along which a point's element is not simply where the strides lead.
    fn moving_axes(&self) -> impl Iterator<Item = &Axis> {
        let overlap = self.overlap.iter().flat_map(|it| [&it.samples, &it.frames]);
        self.images.iter().chain(self.sum.iter().map(|sum| &sum.terms)).chain(overlap)
    }

    /// Whether a tile may touch the elements of other lines along a dimension.
    pub fn mixes_along(&self, dimension: usize) -> bool {
        self.moving_axes().any(|axis| axis.spans(dimension))
    }

    /// Whether it does that, or has a crop there.
    pub fn reaches_along(&self, dimension: usize) -> bool {
        self.mixes_along(dimension) || self.is_cropped_along(dimension)
    }

    /// Whether each point has its own element or pair, which no other point touches.
    pub fn is_one_to_one(&self) -> bool {
        self.moving_axes().next().is_none()
    }

    /// Whether memory has room for the pass's values as they are.
    pub fn holds_its_values(&self) -> bool {
        self.storage == Storage::Full && self.memory_format() == self.format && self.is_one_to_one()
    }

    pub fn map_weights(&mut self, rewrite: Rewrite) {
        rewrite(&mut self.strides);
        self.formula.iter_mut().for_each(|formula| formula.map_weights(rewrite));
        let crops = self.crops.iter_mut().map(|crop| &mut crop.axis);
        let axes = crops.chain(&mut self.images).chain(self.sum.iter_mut().map(|it| &mut it.terms));
        axes.for_each(|axis| rewrite(&mut axis.position));
        if let Some(Overlap { samples, frames, terms, .. }) = &mut self.overlap {
            [&mut samples.position, &mut frames.position, terms].into_iter().for_each(rewrite);
        }
    }
}

impl Format {
    /// Whether each value is a complex number.
    pub fn is_complex(self) -> bool {
        matches!(self, Self::Interleaved | Self::Planar)
    }

    /// From the first real of a pair to the second, if the format has such pairs.
    pub fn gap(self) -> Option<u64> {
        match self {
            Self::RealPairs => Some(1),
            Self::SpacedPairs { gap } => Some(gap),
            Self::Interleaved | Self::Planar | Self::Real => None,
        }
    }

    /// The bytes that a stride of 1 moves by, in full storage.
    pub fn stride_bytes(self, precision: Precision) -> u64 {
        precision.real_bytes() << u8::from(self == Self::Interleaved)
    }
}

impl Crop {
    pub fn new(axis: Axis, origin: u64, extent: u64) -> Self {
        Self { axis, origin, extent, counts_pairs: false, reflection: None }
    }

    /// Where memory holds a position, if it does.
    pub fn index(&self, position: u64) -> Option<u64> {
        Some((position + self.origin) % self.axis.length).filter(|index| *index < self.extent)
    }

    /// Whether the two reals of some pair are not both there, or are not neighbours.
    pub fn parts_pairs(&self) -> bool {
        let is_uneven = self.origin % 2 == 1 || self.extent % 2 == 1;
        self.counts_pairs && (is_uneven || self.reflection.is_some())
    }

    /// The reflection's runs for one part of a point. Both parts of a pair are of one real sequence.
    pub fn runs(&self, part: usize) -> Option<&[Run]> {
        Some(&self.reflection.as_ref()?.parts[if self.counts_pairs { 0 } else { part }])
    }
}
