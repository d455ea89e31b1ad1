//! Takes points along an edge: from memory to a butterfly's inputs, or from its results to memory.

use super::map::{apply, apply_to_one, bounded};
use super::mirror::Fetched;
use super::point::Point;
use super::view::{Array, Pending};
use super::writes::Writes;
use crate::build::{Builder, Complex, Index};
use crate::ir::Access;
use crate::pass::{Edge, Map, Maps, Mirror, Side};

/// One side of a pass, bound to its kernel parameters.
pub(crate) struct Port<'a> {
    pub(super) edge: &'a Edge,
    array: Array<'a>,
    /// The edge's, in the order that this side applies them.
    at_memory: Maps,
    at_tile: Maps,
}

/// A read that is under way. It is kept apart from its use, so that many are in flight together.
#[derive(Clone)]
pub(super) struct Read {
    pub point: Point,
    pending: Pending,
}

impl<'a> Port<'a> {
    pub fn new(
        builder: &mut Builder,
        edge: &'a Edge,
        (pass, side): (usize, Side),
        access: Access,
        base: Index,
    ) -> Self {
        let [at_memory, at_tile] = [&edge.at_memory, &edge.at_tile].map(|maps| maps.for_side(side));
        let array = Array::new(builder, &edge.view, (pass, side), access, base);
        Self { edge, array, at_memory, at_tile }
    }

    pub(super) fn prefetch(&self, builder: &mut Builder, point: &Point) {
        // The other steps run over positions that memory does not hold.
        let is_held = matches!(self.edge.mirror, None | Some(Mirror::Pairs { .. }));
        if is_held && self.edge.view.callback.is_none() {
            let point = bounded(builder, &self.at_tile.bounds, point);
            let point = bounded(builder, &self.at_memory.bounds, &point);
            self.array.prefetch(builder, &point);
        }
    }

    pub(super) fn read(&self, builder: &mut Builder, point: &Point) -> Read {
        let point = bounded(builder, &self.at_memory.bounds, point);
        Read { pending: self.array.read(builder, &point), point }
    }

    /// The maps at memory of a load: those that each read needs, and the symmetric ones after them.
    fn load_maps(&self) -> (&[Map], &[Map]) {
        let maps = &self.at_memory.maps;
        maps.split_at(maps.iter().rposition(|map| !map.is_symmetric()).map_or(0, |last| last + 1))
    }

    /// The value of a read, but for the maps that [`Port::settled`] applies.
    pub(super) fn arrived(&self, builder: &mut Builder, read: &Read) -> Complex {
        let value = self.array.value(builder, &read.pending);
        apply_to_one(builder, (&[], self.load_maps().0), &read.point, value)
    }

    /// Symmetric maps can wait until a value has been chosen among its images. A conjugation then
    /// costs nothing.
    pub(super) fn settled(&self, builder: &mut Builder, read: &Read, value: Complex) -> Complex {
        apply_to_one(builder, (&[], self.load_maps().1), &read.point, value)
    }

    /// Turns the reads of one butterfly into its inputs.
    pub(super) fn finish_load(
        &self,
        builder: &mut Builder,
        points: &[Point],
        fetched: &[Fetched],
        lines_fastest: bool,
    ) -> Vec<Complex> {
        let mut values: Vec<_> =
            self.with_images(builder, points, fetched).into_iter().map(|[own, _]| own).collect();
        self.map_at_tile(builder, points, &mut values, lines_fastest);
        values
    }

    pub(super) fn map_at_tile(
        &self,
        builder: &mut Builder,
        points: &[Point],
        values: &mut [Complex],
        lines_fastest: bool,
    ) {
        apply(builder, (&self.at_tile.bounds, &self.at_tile.maps), points, values, lines_fastest);
    }

    /// Stores the results of one butterfly. A real step that needs other threads' results is a
    /// phase of its own, between [`Port::map_at_tile`] and [`Port::write`]. So many points in
    /// a row are `terms` of one sum.
    pub(super) fn store(
        &self,
        builder: &mut Builder,
        (points, terms): (&[Point], usize),
        values: &mut [Complex],
        lines_fastest: bool,
    ) {
        self.map_at_tile(builder, points, values, lines_fastest);
        // Those that give the same for a point and its image need not wait for a fold.
        let early = self.at_memory.maps.iter().take_while(|map| map.is_symmetric()).count();
        apply(builder, (&[], &self.at_memory.maps[..early]), points, values, lines_fastest);
        // With no arithmetic between them, compilers put stores of one guard under one branch.
        values.iter_mut().for_each(|value| *value = builder.computed(*value));
        let mut writes = self.writes(terms);
        for (point, &value) in points.iter().zip(&*values) {
            let point = bounded(builder, &self.at_tile.bounds, point);
            let (point, value) = self.folded(builder, point, value);
            self.write(builder, &mut writes, early, (&point, value));
        }
        writes.finish(builder);
    }

    pub(super) fn writes(&self, terms: usize) -> Writes<'_> {
        self.array.writes(terms)
    }

    /// Takes a result of the real step to memory, with all maps at memory but the first few.
    pub(super) fn write(
        &self,
        builder: &mut Builder,
        writes: &mut Writes,
        done: usize,
        (point, value): (&Point, Complex),
    ) {
        let Maps { bounds, maps } = &self.at_memory;
        let value = apply_to_one(builder, (bounds, &maps[done..]), point, value);
        let (value, point) = (builder.computed(value), bounded(builder, bounds, point));
        writes.push(builder, point, value);
    }
}
