//! Where a subproblem's data comes from, or goes to.

use super::Rotation;
use fftune_kernels::pass::{Bound, Crop, Edge, Format, Map, Mirror, View};

/// Whose layout some data has, which decides the buffers that can hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LayoutOwner {
    /// The caller's input, which must stay intact and may overlap itself.
    ProtectedInput,
    Input,
    Output,
    /// Either side of a problem in place whose sides lie differently. All of the input must have
    /// been read before any output is written, so nothing else is kept in that buffer.
    Clashing,
    Temporary,
}

#[derive(Clone, Debug)]
pub(crate) struct End {
    pub edge: Edge,
    pub owner: LayoutOwner,
    /// The size of the data of one outer index, in the units of the strides.
    pub span: u64,
    /// How the step that stores here turns a volume, which names its kernel.
    pub rotation: Option<Rotation>,
}

impl End {
    /// A temporary, which holds every point in full.
    pub fn temporary(format: Format, strides: Vec<u64>, span: u64) -> Self {
        let edge = View::plain(format, strides, span).into();
        Self { edge, owner: LayoutOwner::Temporary, span, rotation: None }
    }

    /// One with no gaps, whose dimensions are in this order from the fastest on.
    pub fn packed(format: Format, lengths: &[u64], order: &[usize]) -> Self {
        let (mut strides, mut span) = (vec![0; lengths.len()], 1);
        for &dimension in order {
            strides[dimension] = span;
            span *= lengths[dimension];
        }
        Self::temporary(format, strides, span)
    }

    /// With a map between the transform and the work that it has.
    pub fn mapped(mut self, map: Map) -> Self {
        self.edge.at_tile.maps.push(map);
        self
    }

    /// Likewise with a bound.
    pub fn bounded(mut self, limit: u64, position: Vec<u64>) -> Self {
        self.edge.at_tile.bounds.push(Bound { limit, position });
        self
    }

    /// Likewise with a mirror step, for a store.
    pub fn mirrored(mut self, mirror: Mirror) -> Self {
        self.edge.add_mirror(mirror);
        self
    }

    /// The same for a load of Hermitian data. Such a step knows by itself which points are real.
    pub fn read_as_hermitian(mut self, mirror: Mirror) -> Self {
        self.edge.at_tile.maps.retain(|map| !matches!(map, Map::RealAt { .. }));
        self.mirrored(mirror)
    }

    /// The same memory, with no work on the way.
    pub fn bare(&self) -> Self {
        let view = &self.edge.view;
        let view = View { format: view.memory_format(), formula: None, ..view.clone() };
        Self { edge: view.into(), rotation: None, ..*self }
    }

    pub fn rotated(self, rotation: Rotation) -> Self {
        Self { rotation: Some(rotation), ..self }
    }

    /// Whether memory holds only about half of the points, or only their real parts.
    pub fn is_halved(&self) -> bool {
        let edge = &self.edge;
        edge.view.format == Format::Real || edge.bounds().next().is_some() || edge.unfolds()
    }

    /// The same layout for intermediate data, if it has room for every point as a complex number.
    /// It stays centred if this is, so that the step from there to here can work in place.
    pub fn lookalike(&self) -> Option<Self> {
        let Edge { view, mirror, .. } = &self.edge;
        let has_room =
            matches!(view.format, Format::Interleaved | Format::Planar | Format::RealPairs)
                && matches!(mirror, None | Some(Mirror::Pairs { .. } | Mirror::Split { .. }))
                && self.edge.bounds().next().is_none()
                && view.holds_its_values()
                && view.crops.iter().all(|crop| crop.extent == crop.axis.length)
                && !view.is_reflected();
        let is_free = !matches!(self.owner, LayoutOwner::ProtectedInput | LayoutOwner::Clashing);
        let mut lookalike = self.bare();
        lookalike.edge.view.callback = None;
        (has_room && is_free).then_some(lookalike)
    }

    /// Sees each two reals along `axis` as one complex number.
    pub fn paired(mut self, axis: usize) -> Self {
        let view = &mut self.edge.view;
        view.pair(|strides| strides[axis]);
        if view.strides[axis] == 1 {
            view.format = Format::RealPairs;
        }
        let operands = view.formula.iter_mut().flat_map(|formula| &mut formula.operands);
        operands.map(|it| &mut it.strides).chain([&mut view.strides]).for_each(|it| it[axis] *= 2);
        for crop in self.edge.view.crops.iter_mut().filter(|crop| crop.axis.spans(axis)) {
            crop.axis.position[axis] *= 2;
            crop.counts_pairs = true;
        }
        self
    }

    /// Removes the crop of a dimension, which from then on runs over the indices that memory
    /// holds. `None` if there is no such crop, or other work needs the true positions.
    pub fn take_crop(&mut self, dimension: usize) -> Option<Crop> {
        let is_whole_axis =
            |crop: &Crop| crop.axis.spans(dimension) && crop.axis.position.iter().sum::<u64>() == 1;
        let at = self.edge.view.crops.iter().position(is_whole_axis)?;
        let mut work = Edge { view: View::plain(Format::Real, Vec::new(), 0), ..self.edge.clone() };
        work.at_tile.maps.retain(|map| !matches!(map, Map::RealAt { .. }));
        let mut needs_positions = false;
        work.map_weights(&mut |it| needs_positions |= it.get(dimension).is_some_and(|it| *it > 0));
        if needs_positions || self.edge.view.mixes_along(dimension) {
            return None;
        }
        let crop = self.edge.view.crops.remove(at);
        for map in &mut self.edge.at_tile.maps {
            if let Map::RealAt { position, places } = map {
                let weight = position[dimension];
                let moved = |place: &u64| {
                    let along = place / weight % crop.axis.length;
                    Some(place - along * weight + crop.index(along)? * weight)
                };
                *places = places.iter().filter_map(moved).collect();
            }
        }
        Some(crop)
    }

    /// With crops that were taken from another end.
    pub fn through(mut self, crops: &[(usize, Crop)]) -> Self {
        self.edge.view.crops.extend(crops.iter().map(|(_, crop)| crop.clone()));
        self
    }
}
