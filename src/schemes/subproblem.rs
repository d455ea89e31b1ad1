//! What a node of a plan tree has to compute.

use super::Rotation;
use super::Scheme;
use super::cosine::Cosine;
use super::end::{End, LayoutOwner};
use super::expressions::Around;
use crate::problem::{Kind, Named, Precision};
use fftune_kernels::pass::{Axis, Filter, Form, Format, Formula, Map, Side, Weights};
use std::fmt;

/// In elements. Lines that are this near share the pieces that memory moves at once.
pub(super) const NEAR_DISTANCES: std::ops::Range<u64> = 1..32;

/// Forward transforms along some dimensions of a box; with no axes, only a move.
///
/// A scheme's steps share their parent's dimensions, so any two neighbours can be fused.
#[derive(Clone, Debug)]
pub(crate) struct Subproblem {
    /// For c2r, a forward transform of Hermitian data: the problem's first load conjugates.
    pub kind: Kind,
    pub precision: Precision,
    /// For real kinds, the first axis has its real length.
    pub lengths: Vec<u64>,
    pub axes: Vec<usize>,
    /// A loop whose lines all belong to one item of the batch, so that two may share a transform.
    pub rows: Option<usize>,
    pub load: End,
    pub store: End,
    /// Multiplies the result by this, conjugates, and transforms again. With r2c, the second is c2r.
    pub convolution: Option<Filter>,
    /// Takes the place of the Fourier transform. Both ends are then real.
    pub cosine: Option<Cosine>,
    /// At the root, until a scheme has given the expressions and sums their own steps.
    pub around: Option<Around>,
    /// As [`Pass::mixing_side`](fftune_kernels::pass::Pass).
    pub mixing_side: Option<Side>,
    /// Set where the parent allows only one scheme; for a move, the kind of leaf that it is.
    pub only: Option<Scheme>,
    pub within_bluestein: bool,
}

/// The sorts of subproblem, each of which has schemes of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Fourier,
    Convolution,
    Cosine,
    Expressions,
}

impl Subproblem {
    pub fn purpose(&self) -> Purpose {
        match (&self.convolution, self.cosine) {
            _ if self.around.is_some() => Purpose::Expressions,
            (Some(_), _) => Purpose::Convolution,
            (_, Some(_)) => Purpose::Cosine,
            _ => Purpose::Fourier,
        }
    }

    /// For a convolution with the caller's filters, how its points relate to their entries.
    pub fn filter_form(&self) -> Option<Form> {
        Some(self.convolution.as_ref()?.given()?.form)
    }

    /// What a convolution has in place of a product.
    pub fn spectrum_formula(&self) -> Option<&Formula> {
        self.convolution.as_ref()?.given()?.formula()
    }

    pub fn is_move(&self) -> bool {
        self.axes.is_empty()
    }

    /// Whether this is a complex transform of that many axes, and no convolution.
    pub fn is_complex(&self, rank: usize) -> bool {
        self.kind == Kind::C2c && self.axes.len() == rank && self.convolution.is_none()
    }

    /// Whether the reals of the first axis can be seen as half as many complex numbers.
    pub fn has_real_pairs(&self) -> bool {
        self.kind != Kind::C2c && self.length(0).is_multiple_of(2)
    }

    /// Whether, besides, the two reals of each are neighbours.
    pub fn is_even_real(&self) -> bool {
        let real = if self.kind == Kind::R2c { &self.load } else { &self.store };
        self.has_real_pairs() && real.edge.view.strides[self.axes[0]] == 1
    }

    /// Whether this goes from one to the other of two layouts that clash, which no one kernel can.
    pub fn needs_buffer(&self) -> bool {
        [self.load.owner, self.store.owner] == [LayoutOwner::Clashing; 2]
    }

    /// The length of the `which`th transformed axis.
    pub fn length(&self, which: usize) -> u64 {
        self.lengths[self.axes[which]]
    }

    /// The lengths of the complex side.
    pub fn complex_lengths(&self) -> Vec<u64> {
        let mut lengths = self.lengths.clone();
        if self.kind != Kind::C2c {
            lengths[self.axes[0]] = self.length(0) / 2 + 1;
        }
        lengths
    }

    /// The weights that give one dimension's coordinate.
    pub fn coordinate(&self, dimension: usize) -> Weights {
        (0..self.lengths.len()).map(|other| u64::from(other == dimension)).collect()
    }

    /// A dimension as a whole axis.
    pub fn axis(&self, dimension: usize) -> Axis {
        Axis { length: self.lengths[dimension], position: self.coordinate(dimension) }
    }

    /// All transformed dimensions as such.
    pub fn whole_axes(&self) -> Vec<Axis> {
        self.axes.iter().map(|dimension| self.axis(*dimension)).collect()
    }

    /// Splits an axis into a factor `first`, which keeps its place and is transformed first, and
    /// the rest, which becomes the last dimension. Returns that too, and the twiddle between the two.
    pub fn split(&self, axis: usize, first: u64) -> (Self, usize, Map) {
        let order = self.lengths[axis];
        let rest = order / first;
        let in_time = &mut |weights: &mut Weights| {
            weights.push(weights[axis]);
            weights[axis] *= rest;
        };
        let in_frequency = &mut |weights: &mut Weights| weights.push(weights[axis] * first);
        let mut subproblem = self.clone();
        subproblem.lengths[axis] = first;
        subproblem.lengths.push(rest);
        subproblem.load.edge.map_weights(in_time);
        match &mut subproblem.convolution {
            // The caller's filter comes after a whole convolution, and so in the order of the ends.
            Some(Filter::BetweenChirps { position, spectra, .. }) => {
                in_frequency(position);
                spectra.map_weights(in_time);
            }
            Some(filter) => filter.map_weights(in_frequency),
            None => subproblem.store.edge.map_weights(in_frequency),
        }
        if self.convolution.is_some() {
            subproblem.store.edge.map_weights(in_time);
        }
        let second = self.lengths.len();
        let twiddle = Map::Twiddle {
            order,
            first: subproblem.coordinate(axis),
            second: subproblem.coordinate(second),
        };
        (subproblem, second, twiddle)
    }

    /// Packed complex data with the dimensions of `order` fastest, and `pitch` elements after each row.
    pub fn temporary(&self, order: &[usize], pitch: Option<u64>) -> End {
        let lengths = self.complex_lengths();
        let mut others: Vec<_> =
            (0..lengths.len()).filter(|dimension| !order.contains(dimension)).collect();
        others.sort_by_key(|dimension| self.store.edge.view.spacing(*dimension));
        let mut strides = vec![0; lengths.len()];
        let (mut span, mut pitch) = (1, pitch);
        for &dimension in order.iter().chain(&others) {
            strides[dimension] = span;
            span = span * lengths[dimension] + pitch.take().unwrap_or(0);
        }
        End::temporary(Format::Interleaved, strides, span)
    }

    /// As [`Subproblem::temporary`], but where the subproblem is about columns, so is the temporary.
    pub fn temporary_in_kind(&self, order: &[usize]) -> End {
        let strides = self.load.edge.view.spacings();
        let is_inner = |dimension: &usize| {
            self.lengths[*dimension] > 1
                && order.iter().all(|axis| strides[*dimension] < strides[*axis])
        };
        let mut inner: Vec<_> = (0..self.lengths.len()).filter(is_inner).collect();
        inner.sort_by_key(|dimension| strides[*dimension]);
        self.temporary(&[&inner, order].concat(), None)
    }

    /// The axes, with the loops of near lines where they lie between two of them.
    pub fn axes_and_near_loops(&self) -> Vec<usize> {
        let (strides, mut order) = (self.load.edge.view.spacings(), self.axes.clone());
        for dimension in (0..self.lengths.len()).filter(|it| !self.axes.contains(it)) {
            let is_near =
                self.lengths[dimension] > 1 && NEAR_DISTANCES.contains(&strides[dimension]);
            let next_slower = order.iter().position(|other| strides[*other] > strides[dimension]);
            if let Some(place @ 1..) = next_slower.filter(|_| is_near) {
                order.insert(place, dimension);
            }
        }
        order
    }

    /// Data laid out like the result, so that the next step can work in place.
    pub fn like_result(&self, fallback_order: &[usize]) -> End {
        self.store.lookalike().unwrap_or_else(|| self.temporary_in_kind(fallback_order))
    }

    /// The same work backwards, so that one description serves both r2c and c2r.
    pub fn reversed(mut self) -> Self {
        std::mem::swap(&mut self.load, &mut self.store);
        self.store.rotation = self.load.rotation.take().map(|rotation| match rotation {
            Rotation::LastToFront => Rotation::FirstToBack,
            Rotation::FirstToBack => Rotation::LastToFront,
        });
        self.kind = match self.kind {
            Kind::C2c => Kind::C2c,
            Kind::R2c => Kind::C2r,
            Kind::C2r => Kind::R2c,
        };
        self
    }
}

/// In words, for messages.
impl fmt::Display for Subproblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lengths: Vec<_> = self.axes.iter().map(|at| self.lengths[*at].to_string()).collect();
        let what = match (self.purpose(), self.kind) {
            (Purpose::Fourier, kind) => kind.name(),
            (Purpose::Convolution, Kind::C2c) => "convolution",
            (Purpose::Convolution, _) => "real convolution",
            (Purpose::Expressions, _) => "a transform with expressions or a sum",
            (Purpose::Cosine, _) => "cosine or sine transform",
        };
        match self.only {
            Some(only) if self.is_move() => write!(f, "a {} step", only.name()),
            Some(only) => write!(f, "{what} {}, which must be {}", lengths.join("x"), only.name()),
            None => write!(f, "{what} {}", lengths.join("x")),
        }
    }
}
