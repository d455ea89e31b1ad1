//! One stage of a transform: butterflies of one radix, with their twiddles.

use super::butterflies::{butterfly, odd};
use super::chirp::Chirp;
use crate::backend::cpu::lanes::{Lanes, Real, Slot, unrolled};
use crate::backend::cpu::roots::powers;
use num_complex::Complex;

/// The odd radices whose butterflies are unrolled.
const UNROLLED: [usize; 4] = [3, 5, 7, 9];
/// Past this, a convolution is less work than the sums of the definition.
pub(super) const LARGEST_DIRECT_PRIME: u64 = 127;
/// The frequencies that a direct sum works on together, so that no addition waits for the last.
const FREQUENCIES: usize = 2;

enum Method<T> {
    Unrolled(Vec<Complex<T>>),
    /// For each few frequencies, their roots for each pair of opposite points.
    Direct(Vec<[Complex<T>; FREQUENCIES]>),
    Chirp(Box<Chirp<T>>),
}

/// A transform of real points is Hermitian, so half of its butterflies give the other half.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Results {
    Complex,
    /// The stage gives its transforms up to their middles, which is all that the next one reads.
    HalfOfHermitian,
    Hermitian,
}

pub(super) struct Stage<T> {
    pub radix: usize,
    /// The length of the transforms that it puts together.
    pub span: usize,
    /// For each butterfly but the first, those of each point but the first.
    twiddles: Vec<Complex<T>>,
    method: Method<T>,
    /// Only unrolled butterflies of an odd radix make use of it.
    results: Results,
}

/// Where the butterflies of a first stage find their points. Distances count reals.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a, T> {
    pub reals: &'a [T],
    /// For each butterfly, the place of its first point in the line.
    pub firsts: &'a [usize],
    /// From one point of a butterfly to the next.
    pub step: usize,
}

/// Some transforms of `radix * span` points each, which lie one after another. They are made in
/// place, or by a first stage from its inputs.
pub(super) struct Batch<'a, T> {
    pub inputs: Option<Inputs<'a, T>>,
    pub reals: &'a mut [T],
    pub count: usize,
    /// The reals from one point of a line to the next. Those between belong to further lines.
    pub pitch: usize,
}

/// For each line's butterflies in one transform: which of its own it is, and its first real.
#[inline(always)]
fn butterflies(span: usize, pitch: usize, slot: usize) -> impl Iterator<Item = (usize, usize)> {
    let (mut at, mut end) = (0, pitch);
    (0..span * pitch / slot).map(move |number| {
        if number * slot == end {
            (at, end) = (at + 1, end + pitch);
        }
        (at, number * slot)
    })
}

/// A row has one point of each butterfly. As all have one length, one check of bounds serves them all.
#[inline(always)]
fn rows<T, const RADIX: usize>(mut reals: &mut [T], length: usize) -> [&mut [T]; RADIX] {
    let mut rows: [&mut [T]; RADIX] = std::array::from_fn(|_| Default::default());
    unrolled!(which < RADIX => (rows[which], reals) = reals.split_at_mut(length));
    let _ = reals;
    rows
}

impl<T: Real> Stage<T> {
    /// `roots` are those of a multiple of `radix * span`.
    pub fn new(radix: usize, span: usize, roots: &[Complex<T>], results: Results) -> Self {
        let step = roots.len() / (radix * span);
        let mut twiddles = Vec::with_capacity((span - 1) * (radix - 1));
        for at in 1..span {
            twiddles.extend((1..radix).map(|point| roots[at * point * step]));
        }
        let own = || powers(radix as u64, [0, 1], radix);
        let method = if radix.is_power_of_two() || UNROLLED.contains(&radix) {
            Method::Unrolled(own())
        } else if radix as u64 <= LARGEST_DIRECT_PRIME {
            let (own, mut roots) = (own(), Vec::new());
            for first in (1..=radix / 2).step_by(FREQUENCIES) {
                let entry =
                    |at: usize| std::array::from_fn(|next| own[(first + next) * at % radix]);
                roots.extend((1..=radix / 2).map(entry));
            }
            Method::Direct(roots)
        } else {
            Method::Chirp(Box::new(Chirp::new(radix)))
        };
        Self { radix, span, twiddles, method, results }
    }

    /// Whether, as a first stage, it reads no imaginary parts.
    pub fn takes_reals(&self) -> bool {
        self.results != Results::Complex && UNROLLED.contains(&self.radix)
    }

    pub fn scratch_slots(&self) -> usize {
        match &self.method {
            Method::Unrolled(_) => 0,
            Method::Direct(_) => self.radix,
            Method::Chirp(chirp) => chirp.scratch_slots(),
        }
    }

    pub fn run<L: Lanes<T>>(&self, lanes: L, batch: Batch<T>, scratch: &mut [T]) {
        match (&self.method, self.radix) {
            (Method::Unrolled(roots), 2) => self.unrolled::<L, 2, false>(lanes, roots, batch),
            (Method::Unrolled(roots), 3) => self.unrolled_odd::<L, 3>(lanes, roots, batch),
            (Method::Unrolled(roots), 4) => self.unrolled::<L, 4, false>(lanes, roots, batch),
            (Method::Unrolled(roots), 5) => self.unrolled_odd::<L, 5>(lanes, roots, batch),
            (Method::Unrolled(roots), 7) => self.unrolled_odd::<L, 7>(lanes, roots, batch),
            (Method::Unrolled(roots), 8) => self.unrolled::<L, 8, false>(lanes, roots, batch),
            (Method::Unrolled(roots), 9) => self.unrolled_odd::<L, 9>(lanes, roots, batch),
            (Method::Unrolled(roots), 16) => self.unrolled::<L, 16, false>(lanes, roots, batch),
            (Method::Unrolled(roots), _) => self.unrolled::<L, 1, false>(lanes, roots, batch),
            (Method::Direct(roots), _) => lanes.run(
                #[inline(always)]
                || self.direct(lanes, roots, batch, scratch),
            ),
            (Method::Chirp(chirp), _) => chirp.run(lanes, batch, scratch),
        }
    }

    #[inline(always)]
    fn twiddles(&self, butterfly: usize, radix: usize) -> Option<&[Complex<T>]> {
        Some(&self.twiddles[butterfly.checked_sub(1)? * (radix - 1)..][..radix - 1])
    }

    fn unrolled_odd<L: Lanes<T>, const RADIX: usize>(
        &self,
        lanes: L,
        roots: &[Complex<T>],
        batch: Batch<T>,
    ) {
        match self.results {
            Results::Complex => self.unrolled::<L, RADIX, false>(lanes, roots, batch),
            Results::HalfOfHermitian | Results::Hermitian => {
                self.unrolled::<L, RADIX, true>(lanes, roots, batch)
            }
        }
    }

    #[inline(never)]
    fn unrolled<L: Lanes<T>, const RADIX: usize, const REAL: bool>(
        &self,
        lanes: L,
        roots: &[Complex<T>],
        batch: Batch<T>,
    ) {
        let roots: [_; RADIX] = roots.try_into().expect("there is one for each point");
        lanes.run(
            #[inline(always)]
            move || match batch.inputs {
                Some(inputs) => self.first::<L, RADIX, REAL>(lanes, &roots, inputs, batch),
                None => self.later::<L, RADIX, REAL>(lanes, &roots, batch),
            },
        )
    }

    #[inline(always)]
    fn first<L: Lanes<T>, const RADIX: usize, const REAL: bool>(
        &self,
        lanes: L,
        roots: &[Complex<T>; RADIX],
        Inputs { reals: from, firsts, step }: Inputs<T>,
        Batch { reals, count, pitch, .. }: Batch<T>,
    ) {
        let mut points = [lanes.splat_point(Complex::default()); RADIX];
        let (mut from_rows, is_whole) =
            ([from; RADIX], !REAL || self.results == Results::Hermitian);
        unrolled!(which < RADIX => from_rows[which] = &from[which * step..][..step]);
        for (transform, first) in firsts[..count].iter().enumerate() {
            let rows = rows::<T, RADIX>(&mut reals[transform * RADIX * pitch..], pitch);
            for offset in (0..pitch / L::SLOT).map(|vector| vector * L::SLOT) {
                let start = first * pitch + offset;
                unrolled!(which < RADIX => points[which] = lanes.load_slot(from_rows[which], start));
                match REAL {
                    true => odd::<T, L, RADIX, true>(lanes, &mut points, roots),
                    false => butterfly(lanes, &mut points, roots),
                }
                unrolled!(which < RADIX => if is_whole || which <= RADIX / 2 {
                    lanes.store_slot(points[which], rows[which], offset)
                });
            }
        }
    }

    #[inline(always)]
    fn later<L: Lanes<T>, const RADIX: usize, const REAL: bool>(
        &self,
        lanes: L,
        roots: &[Complex<T>; RADIX],
        Batch { reals, count, pitch, .. }: Batch<T>,
    ) {
        let mut points = [lanes.splat_point(Complex::default()); RADIX];
        let (span, is_whole) = (self.span, !REAL || self.results == Results::Hermitian);
        for transform in 0..count {
            let step = span * pitch;
            let rows = rows::<T, RADIX>(&mut reals[transform * RADIX * step..], step);
            for (at, offset) in butterflies(if REAL { span / 2 + 1 } else { span }, pitch, L::SLOT)
            {
                unrolled!(which < RADIX => points[which] = lanes.load_slot(rows[which], offset));
                if let Some(twiddles) = self.twiddles(at, RADIX) {
                    unrolled!(which < RADIX - 1 => {
                        let twiddle = lanes.splat_point(twiddles[which]);
                        points[which + 1] = lanes.product(points[which + 1], twiddle)
                    });
                }
                butterfly(lanes, &mut points, roots);
                unrolled!(which < RADIX => if is_whole || which <= RADIX / 2 {
                    lanes.store_slot(points[which], rows[which], offset)
                });
                if REAL && at > 0 {
                    // The images take the places of a butterfly that does not run.
                    let image = offset + (span - 2 * at) * pitch;
                    unrolled!(which < RADIX => if is_whole || which > RADIX / 2 {
                        lanes.store_slot(points[which].conjugate(), rows[RADIX - 1 - which], image)
                    });
                }
            }
        }
    }

    /// As an unrolled butterfly of an odd radix, with the sums and differences in `scratch`.
    #[inline(always)]
    fn direct<L: Lanes<T>>(
        &self,
        lanes: L,
        roots: &[[Complex<T>; FREQUENCIES]],
        Batch { inputs, reals, count, pitch }: Batch<T>,
        scratch: &mut [T],
    ) {
        let (radix, span, half) = (self.radix, self.span, self.radix / 2);
        let (folded, zero) =
            (&mut scratch[..2 * half * L::SLOT], lanes.splat_point(Complex::default()));
        for transform in 0..count {
            for (at, offset) in butterflies(span, pitch, L::SLOT) {
                let (start, step) = (transform * radix * span * pitch + offset, span * pitch);
                let (from, first, apart) = match inputs {
                    Some(it) => (it.reals, it.firsts[transform] * pitch + offset, it.step),
                    None => (&*reals, start, step),
                };
                let (origin, twiddles) = (lanes.load_slot(from, first), self.twiddles(at, radix));
                let mut total = origin;
                for (which, pair) in (1..).zip(folded.chunks_exact_mut(2 * L::SLOT)) {
                    let mut near = lanes.load_slot(from, first + which * apart);
                    let mut far = lanes.load_slot(from, first + (radix - which) * apart);
                    if let Some(twiddles) = twiddles {
                        near = lanes.product(near, lanes.splat_point(twiddles[which - 1]));
                        far = lanes.product(far, lanes.splat_point(twiddles[radix - which - 1]));
                    }
                    total = total + (near + far);
                    lanes.store_slot(near + far, pair, 0);
                    lanes.store_slot(near - far, pair, L::SLOT);
                }
                lanes.store_slot(total, reals, start);
                for (group, roots) in roots.chunks_exact(half).enumerate() {
                    let mut sums: [[Slot<L::Cell>; 2]; FREQUENCIES] = [[origin, zero]; FREQUENCIES];
                    for (pair, roots) in folded.chunks_exact(2 * L::SLOT).zip(roots) {
                        let (sum, difference) =
                            (lanes.load_slot(pair, 0), lanes.load_slot(pair, L::SLOT));
                        for ([even, odd], root) in sums.iter_mut().zip(roots) {
                            *even = lanes.add_multiple(*even, sum, root.re);
                            *odd = lanes.add_multiple(*odd, difference, root.im);
                        }
                    }
                    for (next, &[even, odd]) in sums.iter().enumerate() {
                        let frequency = 1 + group * FREQUENCIES + next;
                        if frequency <= half {
                            lanes.store_slot(even + odd.times_i(), reals, start + frequency * step);
                            let opposite = start + (radix - frequency) * step;
                            lanes.store_slot(even - odd.times_i(), reals, opposite);
                        }
                    }
                }
            }
        }
    }
}
