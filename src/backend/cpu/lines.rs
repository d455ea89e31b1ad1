//! The lines of a pass, and those of them that share a tile.

use super::lanes::{MOST_LANES, MOST_VECTORS};
use std::ops::Range;

/// More than any problem has, unless a recipe splits its axes very finely.
pub(super) const MOST_LOOPS: usize = 20;

/// What a step along each loop adds to something, from the fastest loop to the outer count.
pub(super) type Slopes = [i64; MOST_LOOPS];

/// A box of lines: a range of each loop but the outer one.
pub(super) type Region = Vec<Range<i64>>;

/// As a carry: the lane has no line of its own. It repeats the one before, and so needs no mask.
const REPEAT: u8 = MOST_LOOPS as u8;

/// Counts through a region's lines, for one outer index after another.
pub(super) struct Lines<'a> {
    region: &'a Region,
    next: Slopes,
    /// The coordinates of the first line of the tile at hand.
    first: Slopes,
    /// For each of its lanes, the slowest loop that moves on the way to the next lane.
    carries: [u8; MOST_VECTORS * MOST_LANES],
}

impl<'a> Lines<'a> {
    pub fn from(region: &'a Region, first: u64) -> Self {
        let (mut next, mut rest) = (Slopes::default(), first as i64);
        for (coordinate, range) in next.iter_mut().zip(region) {
            let length = range.end - range.start;
            (*coordinate, rest) = (range.start + rest % length, rest / length);
        }
        next[region.len()] = rest;
        Self { region, next, first: next, carries: [0; _] }
    }

    /// Goes on to a tile of so many lines.
    #[inline]
    pub fn advance(&mut self, count: usize) {
        self.first = self.next;
        if count > 1 {
            self.carries = [0; _];
        }
        let mut done = 0;
        while done < count {
            let in_a_row = self.region.first().map_or(i64::MAX, |it| it.end - self.next[0]);
            let skipped = in_a_row.min((count - done) as i64);
            done += skipped as usize;
            self.carries[done - 1] = self.skip(skipped);
        }
        self.carries[count - 1..count.next_multiple_of(MOST_LANES)].fill(REPEAT);
    }

    /// At most to the end of the fastest loop. Gives the carry.
    #[inline]
    fn skip(&mut self, count: i64) -> u8 {
        self.next[0] += count;
        let mut at = 0;
        while let Some(range) = self.region.get(at).filter(|range| self.next[at] == range.end) {
            (self.next[at], self.next[at + 1]) = (range.start, self.next[at + 1] + 1);
            at += 1;
        }
        at as u8
    }

    /// The sum of slope times coordinate, for the first line.
    #[inline(always)]
    pub fn first_sum(&self, slopes: &Slopes) -> i64 {
        let (mut sum, mut at) = (slopes[0].wrapping_mul(self.first[0]), self.region.len());
        while at > 0 {
            (sum, at) = (sum.wrapping_add(slopes[at].wrapping_mul(self.first[at])), at - 1);
        }
        sum
    }

    /// The same for every line.
    #[inline(always)]
    pub fn sums(&self, slopes: &Slopes) -> Sums<'_> {
        let (mut jumps, mut rewound) = ([0; MOST_LOOPS + 1], 0i64);
        for (at, range) in self.region.iter().enumerate() {
            jumps[at] = slopes[at].wrapping_sub(rewound);
            rewound = rewound.wrapping_add(slopes[at].wrapping_mul(range.end - range.start - 1));
        }
        jumps[self.region.len()] = slopes[self.region.len()].wrapping_sub(rewound);
        Sums { next: self.first_sum(slopes), jumps, carries: &self.carries }
    }
}

/// Goes through a tile's lanes.
pub(super) struct Sums<'a> {
    next: i64,
    /// What each carry adds.
    jumps: [i64; MOST_LOOPS + 1],
    carries: &'a [u8],
}

impl Sums<'_> {
    /// How many of the next vectors have lines that differ only along the fastest loop, up to `most`.
    #[inline(always)]
    pub fn straight_vectors(&self, lanes: usize, most: usize) -> usize {
        let are_zero = |carries: &[u8]| carries.iter().fold(0, |any, it| any | it) == 0;
        if !are_zero(&self.carries[..lanes - 1]) {
            return 0;
        }
        let later = self.carries[lanes - 1..].chunks_exact(lanes).take(most - 1);
        1 + later.take_while(|carries| are_zero(carries)).count()
    }

    /// Those of the next vector. It goes on by so many, which [`Self::straight_vectors`] gave.
    #[inline(always)]
    pub fn take(&mut self, lanes: usize, straight_vectors: usize) -> [i64; MOST_LANES] {
        let (mut sums, count) = ([0; MOST_LANES], lanes * straight_vectors.max(1));
        let after = |sum: i64, carry: u8| sum.wrapping_add(self.jumps[usize::from(carry)]);
        if straight_vectors > 0 {
            let along =
                |line: usize| self.next.wrapping_add(self.jumps[0].wrapping_mul(line as i64));
            for (lane, sum) in sums[..lanes].iter_mut().enumerate() {
                *sum = along(lane);
            }
            self.next = after(along(count - 1), self.carries[count - 1]);
        } else {
            for (sum, carry) in sums[..lanes].iter_mut().zip(&self.carries[..lanes]) {
                (*sum, self.next) = (self.next, after(self.next, *carry));
            }
        }
        self.carries = &self.carries[count..];
        sums
    }
}
