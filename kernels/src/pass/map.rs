//! Work on single points that rides on a load or a store.

use super::{Axis, Operand, Rewrite, Side, Weights};

/// `w(n)` stands for `exp(-2 pi i / n)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Map {
    Conjugate,
    /// Conjugates when the launch is an inverse transform.
    Direction,
    /// Multiplies by the launch's scale.
    Scale,
    /// Multiplies by `w(order)^(first * second)`, of the point's two positions.
    Twiddle {
        order: u64,
        first: Weights,
        second: Weights,
    },
    /// Multiplies by the point's element of another array.
    Times(Operand),
    /// The points whose position is one of `places`, all their own images, lose their imaginary part.
    RealAt {
        position: Weights,
        places: Vec<u64>,
    },
    /// Makes the first half of a Hermitian line stand for all of it, if only the real part of its
    /// transform is kept. Positions 0 and `length / 2` lose their imaginary part, and the others double.
    OneSided(Axis),
}

/// Points at or past `limit` do not exist: they load as zero, and are not stored.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bound {
    pub limit: u64,
    pub position: Weights,
}

/// The work on one side of an edge's mirror step.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Maps {
    pub bounds: Vec<Bound>,
    /// From memory towards the tile. A load applies them in this order, and a store backwards.
    pub maps: Vec<Map>,
}

impl Map {
    /// Whether it does the same to a point as to its mirror image, and so keeps an array Hermitian.
    pub fn is_symmetric(&self) -> bool {
        match self {
            Self::Conjugate | Self::Direction | Self::Scale | Self::RealAt { .. } => true,
            Self::Twiddle { .. } | Self::Times(_) | Self::OneSided(_) => false,
        }
    }

    pub fn operand(&self) -> Option<&Operand> {
        if let Self::Times(operand) = self { Some(operand) } else { None }
    }

    pub fn map_weights(&mut self, rewrite: Rewrite) {
        match self {
            Self::Conjugate | Self::Direction | Self::Scale => {}
            Self::Twiddle { first, second, .. } => [first, second].into_iter().for_each(rewrite),
            Self::Times(operand) => operand.map_weights(rewrite),
            Self::RealAt { position, .. } | Self::OneSided(Axis { position, .. }) => {
                rewrite(position)
            }
        }
    }
}

impl Maps {
    pub fn is_empty(&self) -> bool {
        self.bounds.is_empty() && self.maps.is_empty()
    }

    /// In the order in which a side applies them.
    pub fn for_side(&self, side: Side) -> Self {
        let mut ordered = self.clone();
        if side == Side::Store {
            ordered.bounds.reverse();
            ordered.maps.reverse();
        }
        ordered
    }

    pub fn append(&mut self, inner: Self) {
        self.bounds.extend(inner.bounds);
        self.maps.extend(inner.maps);
    }

    pub fn map_weights(&mut self, rewrite: Rewrite) {
        self.bounds.iter_mut().for_each(|bound| rewrite(&mut bound.position));
        self.maps.iter_mut().for_each(|map| map.map_weights(rewrite));
    }
}
