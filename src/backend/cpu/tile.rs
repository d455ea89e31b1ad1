//! A few lines of a pass, held in the cache, and the walk over their points.

use num_complex::Complex;

/// A line has this many dimensions; those that the pass lacks have length 1.
pub(super) const LINE_RANK: usize = 3;

/// Where the points of a tile lie in the pass, and in the tile's own storage.
#[derive(Clone, Default)]
pub(super) struct Shape {
    /// For each dimension of a line: the dimension of the pass that it runs along, if any.
    pub dimensions: [Option<usize>; LINE_RANK],
    pub extents: [usize; LINE_RANK],
    /// For each line, the coordinates of its first point: the pass's, then the outer index.
    pub origins: Vec<u64>,
    pub coordinates: usize,
}

impl Shape {
    pub fn lines(&self) -> usize {
        self.origins.len() / self.coordinates
    }

    pub fn line_points(&self) -> usize {
        self.extents.iter().product()
    }

    /// Slots from one line to the next, padded where lines would fall into the same cache sets.
    pub fn pitch(&self) -> usize {
        let points = self.line_points();
        if points.is_multiple_of(64) { points + 8 } else { points }
    }

    pub fn slots(&self) -> usize {
        self.lines() * self.pitch()
    }

    /// The shape of one slot's point alone.
    pub fn of_slot(&self, slot: usize) -> Self {
        let (line, mut rest) = (slot / self.pitch(), slot % self.pitch());
        let mut origins = self.origins[line * self.coordinates..][..self.coordinates].to_vec();
        for (dimension, extent) in self.dimensions.iter().zip(self.extents) {
            dimension.inspect(|at| origins[*at] += (rest % extent) as u64);
            rest /= extent;
        }
        Self { extents: [1; LINE_RANK], origins, ..*self }
    }

    /// From one point of a row to the next.
    pub fn step(&self, weights: &[u64]) -> u64 {
        self.dimensions[0].map_or(0, |at| weights[at])
    }

    /// The position of each line's first point. Missing weights are zero.
    pub fn starts(&self, weights: &[u64]) -> impl Iterator<Item = u64> {
        // The coordinates of a mirror image may be negative.
        let term =
            |sum: u64, (at, weight): (&u64, &u64)| sum.wrapping_add(at.wrapping_mul(*weight));
        let position = move |origin: &[u64]| origin.iter().zip(weights).fold(0, term);
        self.origins.chunks_exact(self.coordinates).map(position)
    }

    /// Visits the slots of the points whose position is one of `places`, without a look at the others.
    pub fn visit_places(&self, weights: &[u64], places: &[u64], mut visit: impl FnMut(usize)) {
        let slot_steps = [1, self.extents[0], self.extents[0] * self.extents[1]];
        let mut steps: [_; LINE_RANK] = std::array::from_fn(|at| {
            (self.dimensions[at].map_or(0, |dimension| weights[dimension]), at)
        });
        steps.sort_unstable_by(|a, b| b.cmp(a));
        // The weights are those of a packed array, so the largest takes all that it can.
        let slot_of = |distance: u64| {
            let (mut rest, mut slot) = (distance, 0);
            for (weight, at) in steps.into_iter().filter(|(weight, _)| *weight > 0) {
                let coordinate = (rest / weight).min(self.extents[at] as u64 - 1);
                (rest, slot) =
                    (rest - coordinate * weight, slot + coordinate as usize * slot_steps[at]);
            }
            (rest == 0).then_some(slot)
        };
        // A copy can run along a loop, where a whole row has one position.
        let repeats = if self.step(weights) == 0 { self.extents[0] } else { 1 };
        for (line, start) in self.starts(weights).enumerate() {
            for slot in places.iter().filter_map(|place| slot_of(place.checked_sub(start)?)) {
                (slot..slot + repeats).for_each(|slot| visit(line * self.pitch() + slot));
            }
        }
    }

    /// Visits each point with its slot, and its position under each list of weights. Goes across
    /// the lines first if that takes shorter steps under the first list.
    #[inline]
    pub fn walk<const N: usize>(&self, weights: [&[u64]; N], visit: impl FnMut(usize, [u64; N])) {
        self.walk_first(self.extents[0], weights, visit);
    }

    /// Like [`Self::walk`], for the first `count` points of each row.
    #[inline]
    pub fn walk_first<const N: usize>(
        &self,
        count: usize,
        weights: [&[u64]; N],
        mut visit: impl FnMut(usize, [u64; N]),
    ) {
        let mut starts = vec![[0; N]; self.lines()];
        for (list, weights) in weights.iter().enumerate() {
            starts
                .iter_mut()
                .zip(self.starts(weights))
                .for_each(|(line, start)| line[list] = start);
        }
        let steps = self.dimensions.map(|dimension| {
            weights.map(|list| dimension.and_then(|at| list.get(at).copied()).unwrap_or(0))
        });
        let moved = |from: [u64; N], along: usize, count: usize| -> [u64; N] {
            std::array::from_fn(|list| from[list] + steps[along][list] * count as u64)
        };
        let across =
            starts.windows(2).take(2).any(|pair| pair[0][0].abs_diff(pair[1][0]) < steps[0][0]);
        let (pitch, [length, height, depth]) = (self.pitch(), self.extents);
        for row in 0..height * depth {
            let row_start = moved(moved([0; N], 1, row % height), 2, row / height);
            let mut visit_point = |line: usize, start: &[u64; N], x: usize| {
                let within = moved(row_start, 0, x);
                visit(
                    line * pitch + row * length + x,
                    std::array::from_fn(|list| start[list] + within[list]),
                );
            };
            if across {
                for x in 0..count {
                    starts.iter().enumerate().for_each(|(line, start)| visit_point(line, start, x));
                }
            } else {
                for (line, start) in starts.iter().enumerate() {
                    (0..count).for_each(|x| visit_point(line, start, x));
                }
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Tile<T> {
    pub shape: Shape,
    pub points: Vec<Complex<T>>,
    /// By slot; empty when all points exist.
    pub missing: Vec<bool>,
    /// For each slot, its position along each crop of the edge at hand.
    pub crop_positions: Vec<u64>,
}

impl<T: Clone + Default> Tile<T> {
    /// Makes room for the shape, with every point existing.
    pub fn reset(&mut self) {
        self.points.resize(self.shape.slots(), Complex::default());
        self.missing.clear();
    }

    /// Marks the points at or past `limit` as missing.
    pub fn bound(&mut self, limit: u64, position: &[u64]) {
        self.missing.resize(self.points.len(), false);
        let missing = &mut self.missing;
        self.shape.walk([position], |slot, [position]| missing[slot] |= position >= limit);
    }
}

#[inline]
pub(super) fn exists(missing: &[bool], slot: usize) -> bool {
    missing.get(slot) != Some(&true)
}
