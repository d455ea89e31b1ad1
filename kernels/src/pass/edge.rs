//! The way between memory and a tile.

use super::{Axis, Bound, Map, Maps, Mirror, Rewrite, RowPairs, Side, View};

/// How points come from memory, or go to it. A load goes through the fields from first to last,
/// and a store from last to first:
///
/// ```text
/// memory <-> view <-> at_memory <-> mirror <-> at_tile <-> the transform
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    pub view: View,
    /// For every point that is read or written, mirror images too, at the position that memory has.
    pub at_memory: Maps,
    pub mirror: Option<Mirror>,
    /// For the points of the pass itself.
    pub at_tile: Maps,
}

impl From<View> for Edge {
    fn from(view: View) -> Self {
        Self { view, at_memory: Maps::default(), mirror: None, at_tile: Maps::default() }
    }
}

impl Edge {
    /// Adds a mirror step next to the tile. It makes real data complex, so an edge has at most one.
    pub fn add_mirror(&mut self, mirror: Mirror) {
        assert!(self.mirror.replace(mirror).is_none(), "an edge has one real step");
        self.at_memory.append(std::mem::take(&mut self.at_tile));
    }

    /// Adds the work of another edge, but not its view, next to the tile.
    pub fn append(&mut self, inner: Edge) {
        self.at_tile.append(inner.at_memory);
        inner.mirror.into_iter().for_each(|mirror| self.add_mirror(mirror));
        self.at_tile.append(inner.at_tile);
    }

    /// The same work in the same order, for the other side. Fusing moves it there.
    pub fn reversed(mut self) -> Self {
        [self.at_memory, self.at_tile] =
            [&self.at_tile, &self.at_memory].map(|maps| maps.for_side(Side::Store));
        self
    }

    pub fn maps(&self) -> impl Iterator<Item = &Map> {
        self.at_memory.maps.iter().chain(&self.at_tile.maps)
    }

    pub fn bounds(&self) -> impl Iterator<Item = &Bound> {
        self.at_memory.bounds.iter().chain(&self.at_tile.bounds)
    }

    /// The axis of a step that joins or splits the parts of complex numbers: two reals, or two rows.
    pub fn real_step_axis(&self) -> Option<&Axis> {
        match self.mirror.as_ref()? {
            Mirror::Pairs { axes } | Mirror::Rows { axes, .. } => axes.first(),
            Mirror::Split { axis } => Some(axis),
            Mirror::Unfold { .. } | Mirror::Fold { .. } => None,
        }
    }

    pub fn row_pairs(&self) -> Option<&RowPairs> {
        if let Some(Mirror::Rows { rows, .. }) = &self.mirror { Some(rows) } else { None }
    }

    /// Whether, as a load, it goes from a spectrum to the pairs of a real transform.
    pub fn joins(&self) -> bool {
        self.real_step_axis().is_some() && !matches!(self.mirror, Some(Mirror::Split { .. }))
    }

    pub fn unfolds(&self) -> bool {
        matches!(self.mirror, Some(Mirror::Unfold { .. }))
    }

    /// Whether the mirror step reaches along a dimension for its images.
    pub fn mirrors_along(&self, dimension: usize) -> bool {
        self.mirror.iter().flat_map(Mirror::axes).any(|axis| axis.spans(dimension))
    }

    pub fn map_weights(&mut self, rewrite: Rewrite) {
        self.view.map_weights(rewrite);
        self.at_memory.map_weights(rewrite);
        self.mirror.iter_mut().for_each(|mirror| mirror.map_weights(rewrite));
        self.at_tile.map_weights(rewrite);
    }
}
