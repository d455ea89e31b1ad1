//! Where an expression's routine keeps its values for a batch of points, and loops over those.

use super::Around;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::Simd;
use fftune_kernels::leaf::HostReal;
use std::hint::select_unpredictable;

/// Of a batch's reals. With so many, starting a loop costs little beside running it.
pub(super) const BATCH_BYTES: usize = 2048;
const MOST_POINTS: usize = BATCH_BYTES / size_of::<f32>();
/// So many points are worked on together, which the compiler turns into a few vectors.
const CHUNK: usize = 32;
const CHUNKS: usize = MOST_POINTS / CHUNK;
/// Keeps the starts of the registers out of each other's sets in the cache.
const GAP_WORDS: usize = 40;

/// One value of each point, in any type. A `Bool` is a `u32`.
#[derive(Clone)]
#[repr(align(64))]
pub struct Register([u64; MOST_POINTS + GAP_WORDS]);

impl Register {
    pub const ZERO: Self = Self([0; _]);

    #[inline(always)]
    pub fn of<E: Pod>(&self) -> &[E] {
        &cast_slice(&self.0)[..MOST_POINTS]
    }

    #[inline(always)]
    pub fn of_mut<E: Pod>(&mut self) -> &mut [E] {
        &mut cast_slice_mut(&mut self.0)[..MOST_POINTS]
    }

    #[inline(always)]
    pub fn set_uniform<E: Pod>(&mut self, value: E) {
        self.of_mut()[..CHUNK].fill(value);
    }
}

/// The register of a value.
#[derive(Clone, Copy, Default)]
pub struct Home {
    pub register: usize,
    /// If all points have the same value, only the first chunk is kept, which spares the cache.
    pub is_uniform: bool,
}

/// One statement, for so many points. It gives how many of the next ones to skip.
pub(super) type Loop = Box<dyn Fn(&mut [Register], usize) -> usize + Send + Sync>;

#[derive(Clone, Copy)]
struct Argument<'a> {
    register: &'a Register,
    mask: usize,
}

impl<'a> Argument<'a> {
    #[inline(always)]
    fn new(others: &Around<'a, Register>, Home { register, is_uniform }: Home) -> Self {
        Self {
            register: &others.get(register, 1)[0],
            mask: if is_uniform { 0 } else { CHUNKS - 1 },
        }
    }

    #[inline(always)]
    fn chunk<E: Pod>(self, at: usize) -> &'a [E; CHUNK] {
        &self.register.of().as_chunks().0[at & self.mask]
    }
}

/// Makes the loops that write one register, with some vector instructions.
#[derive(Clone, Copy)]
pub(super) struct Target<S> {
    pub simd: S,
    pub register: usize,
}

impl<S: Simd> Target<S> {
    /// `work` gets each chunk of the target, with its number and the arguments.
    fn chunks<R: Pod, const N: usize>(
        self,
        homes: [Home; N],
        work: impl Fn(&mut [R; CHUNK], usize, &[Argument; N]) + Send + Sync + 'static,
    ) -> Loop {
        Box::new(move |registers, count| {
            self.simd.vectorize(
                #[inline(always)]
                || {
                    let (own, others) = Around::part(registers, self.register..self.register + 1);
                    let mut arguments = [Argument::new(&others, homes[0]); N];
                    for which in 1..N {
                        arguments[which] = Argument::new(&others, homes[which]);
                    }
                    let chunks = &mut own[0].of_mut().as_chunks_mut().0[..count.div_ceil(CHUNK)];
                    for (at, results) in chunks.iter_mut().enumerate() {
                        work(results, at, &arguments);
                    }
                },
            );
            0
        })
    }

    pub fn set<A: Pod, R: Pod, const N: usize>(
        self,
        homes: [Home; N],
        function: impl Fn([A; N]) -> R + Send + Sync + 'static,
    ) -> Loop {
        self.chunks(
            homes,
            #[inline(always)]
            move |results, at, arguments| {
                let mut computed = [R::zeroed(); CHUNK];
                for (point, result) in computed.iter_mut().enumerate() {
                    let mut values = [A::zeroed(); N];
                    for which in 0..N {
                        values[which] = arguments[which].chunk(at)[point];
                    }
                    *result = function(values);
                }
                *results = computed;
            },
        )
    }

    /// By Horner's rule, from the highest power down.
    pub fn polynomial<T: HostReal>(self, of: Home, coefficients: Vec<T>) -> Loop {
        self.chunks(
            [of],
            #[inline(always)]
            move |results: &mut [T; CHUNK], at, [of]| {
                let (points, mut sums) = (*of.chunk::<T>(at), [coefficients[0]; CHUNK]);
                for coefficient in &coefficients[1..] {
                    for point in 0..CHUNK {
                        sums[point] = sums[point].mul_add(points[point], *coefficient);
                    }
                }
                *results = sums;
            },
        )
    }

    /// The first is the condition, and the second is taken where that holds. Elsewhere the third is
    /// taken, or without one the target stays as it is.
    pub fn select<E: Pod, const N: usize>(self, homes: [Home; N]) -> Loop {
        self.chunks(
            homes,
            #[inline(always)]
            |results: &mut [E; CHUNK], at, arguments| {
                let (holds, then) = (arguments[0].chunk::<u32>(at), arguments[1].chunk(at));
                let mut chosen = *arguments.get(2).map_or(&*results, |it| it.chunk(at));
                for (point, own) in chosen.iter_mut().enumerate() {
                    *own = select_unpredictable(holds[point] != 0, then[point], *own);
                }
                *results = chosen;
            },
        )
    }
}

/// Skips so many statements if the condition holds for no point.
pub(super) fn unless(simd: impl Simd, condition: Home, skipped: usize) -> Loop {
    Box::new(move |registers, count| {
        let conditions = registers[condition.register].of::<u32>();
        let conditions = &conditions[..if condition.is_uniform { 1 } else { count }];
        let any = simd.vectorize(|| conditions.iter().fold(0, |any, holds| any | holds));
        if any == 0 { skipped } else { 0 }
    })
}
