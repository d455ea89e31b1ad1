//! What a convolution multiplies its spectrum by.

use super::{Axis, Formula, Operand, Precision, Rewrite, Weights};
use crate::chirp::ChirpFilter;
use crate::table::Table;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    /// Bluestein's: entry `position` of [`ChirpFilter::spectrum`].
    Chirp { chirp: ChirpFilter, position: Weights },
    /// The caller's.
    Given(Spectra),
    /// The caller's, between Bluestein's algorithm there and back, whose inner chirps cancel. It
    /// stands for [three products](Filter::products), each with its conjugation and its transform.
    BetweenChirps { chirp: ChirpFilter, position: Weights, spectra: Spectra },
}

/// The caller's filters, and how the points of a transform find their entries.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spectra {
    /// Where a point's frequency is on each transformed axis. Past the end of the last axis, where
    /// Bluestein's padding lies, every entry is zero.
    pub axes: Vec<Axis>,
    pub form: Form,
    pub product: Product,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Product {
    Times(Operand),
    /// Takes the product's place. It sees each bin of the forward transform as such, and of real data
    /// only the half that has entries. The first and the last column of that half then count with
    /// their Hermitian part. It is not linear, so it never stands between chirps, nor is one-sided.
    Formula(Formula),
}

/// How the points of a transform relate to the entries of its filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// Each point has an entry.
    Whole,
    /// The points are real data, and the filter is read as by [`Mirror::Unfold`](super::Mirror).
    Unfolded,
    /// Likewise along a single axis, where only the real part of the result is wanted. The entries
    /// are taken as by [`Map::OneSided`](super::Map), and are zero past the middle.
    OneSided,
    /// The points are pairs of reals, and the first axis is that of the pairs. The product is a
    /// split, the filter, a conjugation and a join, so the second transform gives
    /// the pairs of the result.
    Pairs,
}

impl Filter {
    pub fn given(&self) -> Option<&Spectra> {
        match self {
            Self::Given(spectra) | Self::BetweenChirps { spectra, .. } => Some(spectra),
            Self::Chirp { .. } => None,
        }
    }

    /// The single filters that this stands for, in order.
    pub fn products(&self) -> Vec<Self> {
        let Self::BetweenChirps { chirp, position, spectra } = self else {
            return vec![self.clone()];
        };
        let [there, back] = [*chirp, chirp.inverse()]
            .map(|chirp| Self::Chirp { chirp, position: position.clone() });
        vec![there, Self::Given(spectra.clone()), back]
    }

    /// Its entries in natural order, if it is one product that has an entry for each point.
    pub fn as_operand(&self) -> Option<Operand> {
        match self {
            Self::Chirp { chirp, position } => {
                let permutation = vec![(chirp.padded, 1)];
                let table = Table::ChirpSpectrum { chirp: *chirp, permutation };
                Some(Operand::table(table, position.clone()))
            }
            Self::Given(Spectra {
                form: Form::Whole, product: Product::Times(entries), ..
            }) => Some(entries.clone()),
            Self::Given(_) | Self::BetweenChirps { .. } => None,
        }
    }

    pub fn map_weights(&mut self, rewrite: Rewrite) {
        match self {
            Self::Chirp { position, .. } => rewrite(position),
            Self::Given(spectra) => spectra.map_weights(rewrite),
            Self::BetweenChirps { position, spectra, .. } => {
                rewrite(position);
                spectra.map_weights(rewrite);
            }
        }
    }
}

impl Spectra {
    pub fn map_weights(&mut self, rewrite: Rewrite) {
        self.axes.iter_mut().for_each(|axis| rewrite(&mut axis.position));
        match &mut self.product {
            Product::Times(entries) => entries.map_weights(rewrite),
            Product::Formula(formula) => formula.map_weights(rewrite),
        }
    }

    pub fn formula(&self) -> Option<&Formula> {
        if let Product::Formula(formula) = &self.product { Some(formula) } else { None }
    }

    /// The largest array that it reads.
    pub fn entries(&self) -> Option<&Operand> {
        match &self.product {
            Product::Times(entries) => Some(entries),
            Product::Formula(formula) => {
                let bytes = |operand: &&Operand| operand.bytes(Precision::F32);
                formula.operands.iter().filter(|it| bytes(it) > 0).max_by_key(bytes)
            }
        }
    }

    /// The last axis, and the frequency on it from which all entries are zero.
    pub fn end(&self) -> (&Axis, u64) {
        let last = &self.axes[self.axes.len() - 1];
        (last, if self.form == Form::OneSided { last.length / 2 + 1 } else { last.length })
    }
}
