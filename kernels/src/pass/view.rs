//! Where the points of a pass lie in memory.

use super::{Axis, Precision, Reflection, Rewrite, Run, Storage, Weights};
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
        let (storage, crops) = (Storage::Full, Vec::new());
        Self { format, storage, strides, outer_stride, crops, callback: None }
    }

    /// The bytes that a stride of 1 moves by.
    pub fn stride_bytes(&self, precision: Precision) -> u64 {
        self.storage.real_bytes(precision) << u8::from(self.format == Format::Interleaved)
    }

    /// The share of a whole array at full precision that the storage and the crops leave.
    pub fn held_share(&self) -> f64 {
        let stored = if self.storage == Storage::Full { 1.0 } else { 0.5 };
        self.crops.iter().fold(stored, |share, it| share * it.extent as f64 / it.axis.length as f64)
    }

    /// Whether this is the array of a cosine or sine transform.
    pub fn is_reflected(&self) -> bool {
        self.crops.iter().any(|crop| crop.reflection.is_some())
    }

    pub fn is_cropped_along(&self, dimension: usize) -> bool {
        self.crops.iter().any(|crop| crop.axis.spans(dimension))
    }

    pub fn map_weights(&mut self, rewrite: Rewrite) {
        rewrite(&mut self.strides);
        self.crops.iter_mut().for_each(|crop| rewrite(&mut crop.axis.position));
    }
}

impl Format {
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
