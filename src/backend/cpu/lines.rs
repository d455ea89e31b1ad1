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

/// The order in which the lines of a region are taken, for all outer indices.
pub(super) struct Course {
    /// From the fastest loop on: its place among the slopes, and its range.
    loops: [(usize, Range<i64>); MOST_LOOPS],
    slowest: usize,
}

impl Course {
    /// So many of the region's loops are faster than the outer one.
    pub fn new(region: &Region, outer_count: u64, faster: usize) -> Self {
        let (mut loops, slowest) = (std::array::from_fn(|at| (at, 0..0)), region.len());
        for ((_, own), range) in loops.iter_mut().zip(region) {
            *own = range.clone();
        }
        loops[slowest].1.end = outer_count as i64;
        loops[faster..=slowest].rotate_right(1);
        Self { loops, slowest }
    }

    #[inline(always)]
    fn loops(&self) -> &[(usize, Range<i64>)] {
        &self.loops[..=self.slowest]
    }
}

/// Counts through the lines of a course. Its loops are numbered as there.
pub(super) struct Lines<'a> {
    course: &'a Course,
    next: Slopes,
    /// The coordinates of the first line of the tile at hand.
    first: Slopes,
    /// For each of its lanes, the slowest loop that moves on the way to the next lane.
    carries: [u8; MOST_VECTORS * MOST_LANES],
}

impl<'a> Lines<'a> {
    pub fn from(course: &'a Course, first: u64) -> Self {
        let (mut next, mut rest) = (Slopes::default(), first as i64);
        for (coordinate, (_, range)) in next.iter_mut().zip(course.loops()) {
            let length = (range.end - range.start).max(1);
            (*coordinate, rest) = (range.start + rest % length, rest / length);
        }
        Self { course, next, first: next, carries: [0; _] }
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
            let in_a_row = self.course.loops[0].1.end - self.next[0];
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
        while at < self.course.slowest && self.next[at] == self.course.loops[at].1.end {
            (self.next[at], self.next[at + 1]) =
                (self.course.loops[at].1.start, self.next[at + 1] + 1);
            at += 1;
        }
        at as u8
    }

    /// The sum of slope times coordinate, for the first line.
    #[inline(always)]
    pub fn first_sum(&self, slopes: &Slopes) -> i64 {
        let term = |at: usize| slopes[self.course.loops[at].0].wrapping_mul(self.first[at]);
        let (mut sum, mut at) = (term(0), self.course.slowest);
        while at > 0 {
            (sum, at) = (sum.wrapping_add(term(at)), at - 1);
        }
        sum
    }

    /// The same for every line.
    #[inline(always)]
    pub fn sums(&self, slopes: &Slopes) -> Sums<'_> {
        let (mut jumps, mut rewound) = ([0; MOST_LOOPS + 1], 0i64);
        let (mut step, mut last_straight) = (None, 0);
        for (at, (place, range)) in self.course.loops().iter().enumerate() {
            let (slope, steps) = (slopes[*place], range.end - range.start - 1);
            jumps[at] = slope.wrapping_sub(rewound);
            rewound = rewound.wrapping_add(slope.wrapping_mul(steps));
            if at <= last_straight + 1
                && (steps == 0 || *step.get_or_insert(jumps[at]) == jumps[at])
            {
                last_straight = at;
            }
        }
        let (step, last_straight) = (step.unwrap_or(0), last_straight as u8);
        Sums { next: self.first_sum(slopes), step, last_straight, jumps, carries: &self.carries }
    }
}

/// Goes through a tile's lanes.
pub(super) struct Sums<'a> {
    next: i64,
    /// From one line to the next, along the fastest loop that moves.
    pub step: i64,
    /// The loops up to this one continue each other, so their carries add the step too.
    last_straight: u8,
    /// What each carry adds.
    jumps: [i64; MOST_LOOPS + 1],
    carries: &'a [u8],
}

impl Sums<'_> {
    /// How many of the next vectors have lines that are all one step apart, up to `most`.
    #[inline(always)]
    pub fn straight_vectors(&self, lanes: usize, most: usize) -> usize {
        let are_straight =
            |carries: &[u8]| carries.iter().fold(0, |most, it| most.max(*it)) <= self.last_straight;
        if !are_straight(&self.carries[..lanes - 1]) {
            return 0;
        }
        let later = self.carries[lanes - 1..].chunks_exact(lanes).take(most - 1);
        1 + later.take_while(|carries| are_straight(carries)).count()
    }

    /// Those of the next vector. It goes on by so many, which [`Self::straight_vectors`] gave.
    #[inline(always)]
    pub fn take(&mut self, lanes: usize, straight_vectors: usize) -> [i64; MOST_LANES] {
        let (mut sums, count) = ([0; MOST_LANES], lanes * straight_vectors.max(1));
        let after = |sum: i64, carry: u8| sum.wrapping_add(self.jumps[usize::from(carry)]);
        if straight_vectors > 0 {
            let along = |line: usize| self.next.wrapping_add(self.step.wrapping_mul(line as i64));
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
