//! Moves a tile between memory and the cache, with the work that rides on the move.

use super::crops::{Crops, Site};
use super::formula::{GeneralView, move_to};
use super::map::Factor;
use super::mirror::{Mirror, Positions, image, mix_mirrors};
use super::tile::{LINE_RANK, Shape, Tile, exists};
use super::view::Array;
use crate::backend::PassArguments;
use fftune_kernels::leaf::HostReal;
use fftune_kernels::pass::{Axis, Bound, Edge, Format, Map, Maps, Pass, Side, Storage, Weights};
use num_complex::Complex;

/// For a point itself, and not its mirror image.
const UNMOVED: [Positions; 2] = [[0; LINE_RANK]; 2];

/// The work on one side of a mirror step.
struct Stage<T> {
    factors: Vec<Factor<T>>,
    bounds: Vec<Bound>,
}

impl<T: HostReal> Stage<T> {
    fn new(Maps { bounds, maps }: Maps) -> Self {
        Self { factors: maps.iter().map(Factor::new).collect(), bounds }
    }

    /// For the point in a slot, moved to other positions along some axes. `None` if it is out of bounds.
    fn map_image(
        &self,
        (shape, slot): (&Shape, usize),
        (axes, [from, to]): (&[Axis], [Positions; 2]),
        arguments: &PassArguments,
        value: impl FnOnce() -> Complex<T>,
    ) -> Option<Complex<T>> {
        let mut tile = Tile { shape: shape.of_slot(slot), ..Tile::default() };
        for (at, axis) in axes.iter().enumerate() {
            let coordinate = &mut tile.shape.origins[axis.finest_dimension()];
            *coordinate = coordinate.wrapping_add(to[at].wrapping_sub(from[at]));
        }
        tile.reset();
        self.bound(&mut tile);
        exists(&tile.missing, 0).then(|| {
            tile.points[0] = value();
            self.multiply(&mut tile, arguments);
            tile.points[0]
        })
    }

    /// Whether it needs no positions.
    fn only_conjugates(&self) -> bool {
        let conjugates = |it: &Factor<T>| matches!(it, Factor::Conjugate | Factor::Direction);
        self.bounds.is_empty() && self.factors.iter().all(conjugates)
    }

    fn bound(&self, tile: &mut Tile<T>) {
        self.bounds.iter().for_each(|Bound { limit, position }| tile.bound(*limit, position));
    }

    fn multiply(&self, tile: &mut Tile<T>, arguments: &PassArguments) {
        self.factors.iter().for_each(|factor| factor.apply(tile, arguments));
    }
}

pub(super) struct HostEdge<T> {
    format: Format,
    storage: Storage,
    crops: Crops,
    general: Option<GeneralView<T>>,
    /// With the outer stride last.
    pub strides: Weights,
    at_memory: Stage<T>,
    pub mirror: Option<Mirror<T>>,
    at_tile: Stage<T>,
    /// As [`Pass::mixing_side`], for this side.
    mixes_mirrors: bool,
    /// Whether a store folds, and its work at memory depends on where a point then goes.
    maps_images: bool,
}

impl<T: HostReal> HostEdge<T> {
    pub fn new(pass: &Pass, side: Side) -> Self {
        let Edge { view, at_memory, mirror, at_tile } = pass.edge(side);
        let mirror = mirror.as_ref().map(|mirror| Mirror::new(mirror, side, &view.strides));
        let is_symmetric =
            at_memory.bounds.is_empty() && at_memory.maps.iter().all(Map::is_symmetric);
        Self {
            maps_images: mirror.as_ref().is_some_and(Mirror::folds) && !is_symmetric,
            general: GeneralView::new(view, pass.precision),
            format: view.format,
            storage: view.storage,
            crops: Crops::new(view, mirror.as_ref().map_or(&[], |mirror| &mirror.axes)),
            strides: view.strides.iter().copied().chain([view.outer_stride]).collect(),
            at_memory: Stage::new(at_memory.for_side(side)),
            mirror,
            at_tile: Stage::new(at_tile.for_side(side)),
            mixes_mirrors: pass.mixing_side == Some(side),
        }
    }

    /// Whether each point is a complex number in memory, where the strides say.
    fn holds_pairs(&self) -> bool {
        matches!(self.format, Format::Interleaved | Format::RealPairs)
            && self.storage == Storage::Full
            && self.crops.is_empty()
            && self.general.is_none()
    }

    /// Of a slot's point, or of the one at other positions along the mirror step's axes.
    fn coordinates(&self, shape: &Shape, slot: usize, moved: Option<Positions>) -> Vec<u64> {
        let mut coordinates = shape.of_slot(slot).origins;
        for (mirror, positions) in self.mirror.iter().zip(moved) {
            mirror
                .axes
                .iter()
                .zip(positions)
                .for_each(|(axis, to)| move_to(&mut coordinates, axis, to));
        }
        coordinates
    }

    /// Whether each row of the tile is a slice of complex numbers in memory.
    fn has_whole_rows(&self, tile: &Tile<T>) -> bool {
        let adjacent = if self.format == Format::RealPairs { 2 } else { 1 };
        self.holds_pairs() && tile.missing.is_empty() && tile.shape.step(&self.strides) == adjacent
    }

    /// # Safety
    /// The tile must lie within the pass, whose elements must be live.
    pub unsafe fn load(&self, tile: &mut Tile<T>, arguments: &PassArguments) {
        tile.reset();
        self.at_tile.bound(tile);
        self.crops.survey(tile);
        let array = Array::<T>::new(self.format, self.storage, arguments.load);
        // SAFETY: only called for points that exist, and for their mirror images.
        let read = |site: Site, slot, moved: Option<Positions>| unsafe {
            match &self.general {
                Some(view) => view.read(self.coordinates(&tile.shape, slot, moved), arguments),
                None => site.loaded(array.read(site.addresses)),
            }
        };
        // SAFETY: only called for whole rows, or their ends.
        let row = move |address, length| unsafe {
            std::slice::from_raw_parts(array.pair(address), length)
        };
        let (has_whole_rows, length) = (self.has_whole_rows(tile), tile.shape.extents[0]);
        let (points, missing) = (tile.points.as_mut_slice(), tile.missing.as_slice());
        let surveyed = tile.crop_positions.as_slice();
        match &self.mirror {
            None if has_whole_rows => {
                tile.shape.walk_first(1, [&self.strides], |slot, [address]| {
                    points[slot..slot + length].copy_from_slice(row(address, length));
                })
            }
            None if self.holds_pairs() && missing.is_empty() => {
                tile.shape.walk([&self.strides], move |slot, [address]| {
                    points[slot] = row(address, 1)[0]
                });
            }
            None => tile.shape.walk([&self.strides], |slot, [address]| {
                points[slot] = if exists(missing, slot) {
                    read(self.crops.locate(surveyed, slot, address, UNMOVED), slot, None)
                } else {
                    Complex::default()
                };
            }),
            Some(mirror) => {
                let conjugations =
                    self.at_memory.factors.iter().filter(|it| it.conjugates(arguments));
                let conjugates = conjugations.count() % 2 == 1;
                let axis = |at: usize| mirror.axes.get(at).map_or(&[][..], |axis| &axis.position);
                let weights = [&self.strides, axis(0), axis(1), axis(2)];
                let (shape, is_plain) = (&tile.shape, self.at_memory.only_conjugates());
                let by_rows = has_whole_rows
                    && is_plain
                    && self.format == Format::Interleaved
                    && mirror.joins_rows(&tile.shape);
                let count = if by_rows { 1 } else { length };
                tile.shape.walk_first(count, weights, |slot, [address, positions @ ..]| {
                    let address_of =
                        |other| address.wrapping_add(mirror.distance(positions, other));
                    let read = |other| {
                        let moves = [positions, other];
                        let point = || {
                            read(
                                self.crops.locate(surveyed, slot, address_of(other), moves),
                                slot,
                                Some(other),
                            )
                        };
                        match (is_plain, conjugates) {
                            (true, true) => point().conj(),
                            (true, false) => point(),
                            (false, _) => (self.at_memory)
                                .map_image((shape, slot), (&mirror.axes, moves), arguments, point)
                                .unwrap_or_default(),
                        }
                    };
                    if by_rows {
                        let starts = [address, address_of(image(&mirror.axes, positions))];
                        let rows = starts.map(|start| row(start + 1, length - 1));
                        mirror.join_row(&mut points[slot + 1..], rows, conjugates);
                    }
                    points[slot] = match exists(missing, slot) {
                        true => mirror.load(positions, read),
                        false => Complex::default(),
                    };
                });
            }
        }
        self.at_tile.multiply(tile, arguments);
        if self.mixes_mirrors {
            mix_mirrors(&tile.shape, &mut tile.points, Side::Load);
        }
        tile.missing.clear();
    }

    /// Splits pairs into `spare`, if the edge does, along an axis dealt out to `period` lines.
    ///
    /// # Safety
    /// As for [`Self::load`], and nothing else may use the tile's elements meanwhile.
    pub unsafe fn store(
        &self,
        [tile, spare]: &mut [Tile<T>; 2],
        period: u64,
        arguments: &PassArguments,
    ) {
        if self.mixes_mirrors {
            mix_mirrors(&tile.shape, &mut tile.points, Side::Store);
        }
        self.at_tile.bound(tile);
        self.at_tile.multiply(tile, arguments);
        let tile = match self.mirror.as_ref().filter(|mirror| !mirror.folds()) {
            None => tile,
            Some(mirror) => {
                mirror.split_tile(period, self.mixes_mirrors, tile, spare);
                spare
            }
        };
        if !self.maps_images {
            self.at_memory.bound(tile);
            self.at_memory.multiply(tile, arguments);
        }
        self.crops.survey(tile);
        let array = Array::<T>::new(self.format, self.storage, arguments.store);
        let (points, missing) = (tile.points.as_slice(), tile.missing.as_slice());
        let (shape, weights) = (&tile.shape, [&self.strides[..]]);
        // SAFETY: only points that exist are written, and they belong to this tile.
        unsafe {
            let write = |site: Site, slot, moved, point| match &self.general {
                Some(view) => view.write(&self.coordinates(shape, slot, moved), point, arguments),
                None => array.write(site.addresses, site.stored(point)),
            };
            // With no weights the walk goes line by line, which is the order of a sum's terms.
            let order = if self.general.is_some() { &[] } else { weights[0] };
            if let Some(fold) = self.mirror.as_ref().filter(|mirror| mirror.folds()) {
                shape.walk(
                    [order, weights[0], &fold.axes[0].position],
                    |slot, [_, address, own]| {
                        if let Some(held) =
                            exists(missing, slot).then(|| fold.folded(own)).flatten()
                        {
                            let [from, to] = [own, held].map(|position| [position, 0, 0]);
                            let address = address.wrapping_add(fold.distance(from, to));
                            let site =
                                self.crops.locate(&tile.crop_positions, slot, address, [from, to]);
                            let point =
                                if held == own { points[slot] } else { points[slot].conj() };
                            let moves = (&fold.axes[..], [from, to]);
                            let point = match self.maps_images {
                                true => self.at_memory.map_image(
                                    (shape, slot),
                                    moves,
                                    arguments,
                                    || point,
                                ),
                                false => Some(point),
                            };
                            point.inspect(|point| write(site, slot, Some(to), *point));
                        }
                    },
                );
            } else if self.has_whole_rows(tile) {
                shape.walk_first(1, weights, |slot, [address]| {
                    let row = &points[slot..slot + shape.extents[0]];
                    array.pair(address).copy_from_nonoverlapping(row.as_ptr(), row.len());
                });
            } else if self.holds_pairs() && missing.is_empty() {
                shape.walk(weights, move |slot, [address]| *array.pair(address) = points[slot]);
            } else {
                shape.walk([order, weights[0]], |slot, [_, address]| {
                    if exists(missing, slot) {
                        let site = self.crops.locate(&tile.crop_positions, slot, address, UNMOVED);
                        write(site, slot, None, points[slot]);
                    }
                });
            }
        }
    }
}
