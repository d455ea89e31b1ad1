//! Kernels that make Bluestein's tables on the device, where the host would take too long.
//!
//! They work in double precision, as the host does. Nothing about them is tuned, so a table has
//! the same bits whatever the tuning files say, and whichever way the kernels are run.

use crate::build::{Builder, Complex, Guard, Index, Place};
use crate::chirp::ChirpFilter;
use crate::ir::{Access, Element, Kernel, MAX_COUNT, Memory, Parameter};
use crate::numbers::prime_factors;
use crate::pass::{Edge, Format, Map, Pass, Precision, Side, View};
use crate::radices;
use crate::spec::{KernelSpec, Limits, Settings, TunedPass};
use crate::table::{Permutation, Table};

/// From this length on, the host needs longer for the tables than for preparing these kernels.
const SHORTEST_CHIRP: u64 = 1 << 15;
/// Keeps the square of an index in 64 bits.
const MAX_ENTRIES: u64 = u32::MAX as u64;
/// 32 KiB: every device has that much shared memory, and two passes reach four million points.
const TILE_POINTS: u64 = 2048;
/// Small radices keep the code short, and need few products of roots, each of which adds an error.
const LARGEST_RADIX: u32 = 8;
const MOST_THREADS: u32 = 512;

/// The launches that fill a table, one after another.
pub struct TableKernels {
    /// The size of [`Buffer::Work`], which needs no initial contents.
    pub work_bytes: u64,
    pub launches: Vec<TableLaunch>,
}

/// A double-precision kernel. Besides its data, it takes only small tables,
/// [`Parameter::OuterCount`] and [`Parameter::FirstBlock`].
pub struct TableLaunch {
    pub kernel: Kernel,
    pub blocks: u64,
    pub outer_count: u64,
    /// Where it stores. It loads from [`Buffer::Work`], if at all.
    pub target: Buffer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffer {
    Work,
    Table,
}

impl Table {
    /// Whether [`Table::kernels`] are the quicker way to this table.
    pub fn is_large(&self) -> bool {
        match *self {
            Self::Chirp { length }
            | Self::ChirpSpectrum { chirp: ChirpFilter { length, .. }, .. } => {
                length >= SHORTEST_CHIRP
            }
            _ => false,
        }
    }

    /// Kernels that compute [`Table::bytes`], up to rounding, if there are any for this table.
    pub fn kernels(&self, precision: Precision, limits: Limits) -> Option<TableKernels> {
        match *self {
            Self::Chirp { length: length @ ..=MAX_ENTRIES } => {
                let launch =
                    each_entry(length, (Buffer::Table, precision), limits, |builder, at| {
                        chirp(builder, length, at, Guard::Always)
                    });
                Some(TableKernels { work_bytes: 0, launches: vec![launch] })
            }
            Self::ChirpSpectrum { chirp, ref permutation } if chirp.padded <= MAX_ENTRIES => {
                let padded = chirp.padded;
                let factors = pass_lengths(padded, tile_points(limits))?;
                let work = (Buffer::Work, Precision::F64);
                let mut launches = vec![each_entry(padded, work, limits, |builder, at| {
                    wrapped_chirp(builder, chirp, at)
                })];
                for at in 0..factors.len() {
                    launches.push(pass_in_place(&factors, at, limits)?);
                }
                launches.push(each_entry(
                    padded,
                    (Buffer::Table, precision),
                    limits,
                    |builder, at| permuted_frequency(builder, permutation, &factors, at),
                ));
                Some(TableKernels { work_bytes: padded * Precision::F64.complex_bytes(), launches })
            }
            _ => None,
        }
    }
}

/// A thread for each entry, which stores it in the target's precision.
fn each_entry(
    count: u64,
    (target, precision): (Buffer, Precision),
    limits: Limits,
    entry: impl FnOnce(&mut Builder, &Index) -> Complex,
) -> TableLaunch {
    let threads = limits.threads.min(MOST_THREADS);
    let blocks = count.div_ceil(threads.into());
    let mut builder = Builder::new(Precision::F64);
    let block = builder.count_argument(Parameter::FirstBlock, MAX_COUNT) + &builder.block_index();
    let block = builder.at_most(&block, blocks - 1);
    let at = &block * threads.into() + &builder.thread_index(threads);
    let exists = builder.less(&at, &count.into());
    builder.when(exists, |builder| {
        let at = builder.single_value(&at);
        let at = builder.at_most(&at, count - 1);
        let value = entry(builder, &at);
        if precision == Precision::F64 {
            let place = data(builder, Side::Store, Element::Complex);
            return builder.store(place, &at, value, Guard::Always);
        }
        let place = data(builder, Side::Store, Element::Word);
        for (part, word) in (0..).zip(builder.single_precision_words(value)) {
            builder.store_word(place, &(&at * 2 + &part.into()), &word);
        }
    });
    TableLaunch { kernel: builder.finish(threads, 0, 0), blocks, outer_count: 1, target }
}

fn data(builder: &mut Builder, side: Side, element: Element) -> Place {
    let memory = Memory::Global(builder.parameter(Parameter::Data { pass: 0, side, plane: 0 }));
    Place { memory, element, access: Access::Plain }
}

/// [`crate::chirp::chirp`], or zero where the guard fails. A coarse root is corrected by its
/// product with a fine one less 1. That is so small that only the last sum's rounding counts.
fn chirp(builder: &mut Builder, length: u64, index: &Index, guard: Guard) -> Complex {
    let order = 2 * length;
    let square = builder.product(index, index);
    let exponent = builder.remainder(&square, order);
    let fine_count = order.isqrt().next_power_of_two();
    let (coarse, fine) = builder.divide(&exponent, fine_count);
    let tables = [
        (
            Table::Roots { order, steps: vec![fine_count], count: order.div_ceil(fine_count) },
            coarse,
        ),
        (Table::RootsLessOne { order, count: fine_count }, fine),
    ];
    let [coarse, fine] = tables.map(|(table, index)| {
        let table = builder.table(table);
        builder.load(table, &index, guard)
    });
    let correction = builder.multiply(coarse, fine);
    builder.add(coarse, correction)
}

/// What [`ChirpFilter::spectrum`] transforms.
fn wrapped_chirp(builder: &mut Builder, filter: ChirpFilter, at: &Index) -> Complex {
    let ChirpFilter { length, inputs, outputs, padded, is_inverse } = filter;
    let (is_after, before) = (builder.less(at, &outputs.into()), Index::from(padded) - at);
    let is_before = builder.less(&before, &inputs.into());
    let (distance, is_near) =
        (builder.select_index(is_after, at, &before), builder.or(is_after, is_before));
    let value = chirp(builder, length, &distance, is_near);
    let value = if is_inverse { value } else { value.conjugate() };
    // In two parts, or the rounding of the reciprocal would tilt every entry the same way.
    let reciprocal = 1.0 / padded as f64;
    let rest = reciprocal.mul_add(-(padded as f64), 1.0) / padded as f64;
    let [small, large] = [rest, reciprocal].map(|factor| builder.scale(value, factor));
    builder.add(small, large)
}

fn tile_points(limits: Limits) -> u64 {
    TILE_POINTS.min(u64::from(limits.shared_bytes) / Precision::F64.complex_bytes())
}

/// The fewest factors of at most `longest`, about equal, whose product is `length`.
fn pass_lengths(length: u64, longest: u64) -> Option<Vec<u64>> {
    let primes = prime_factors(length);
    let deal = |count: usize| {
        let mut factors = vec![1; count];
        for prime in primes.iter().rev() {
            *factors.iter_mut().min()? *= prime;
        }
        factors.iter().all(|factor| *factor <= longest).then_some(factors)
    };
    (1..=primes.len()).find_map(deal)
}

/// Transforms digit `at` of the work buffer, where digit 0 is the slowest, and twiddles it with
/// the faster ones. Nothing is reordered, so the frequencies end with their digits reversed.
fn pass_in_place(factors: &[u64], at: usize, limits: Limits) -> Option<TableLaunch> {
    let (length, inner) = (factors[at], factors[at + 1..].iter().product::<u64>());
    let load = Edge::from(View::plain(Format::Interleaved, vec![inner, 1], length * inner));
    let twiddle = Map::Twiddle { order: length * inner, first: vec![1, 0], second: vec![0, 1] };
    let mut store = load.clone();
    store.at_tile.maps.extend((inner > 1).then_some(twiddle));
    let mut pass = Pass {
        precision: Precision::F64,
        lengths: vec![length, inner],
        rank: 1,
        load,
        store,
        mixing_side: None,
        convolution: None,
    };
    if inner == 1 {
        pass.reorder(&[0]);
    }
    let radices = radices::balanced(length, LARGEST_RADIX)?;
    let width = (tile_points(limits) / length) as u32;
    let butterflies = length as u32 * width / radices.iter().min()?;
    let settings = Settings {
        radices: vec![radices],
        threads: butterflies.min(limits.threads).min(MOST_THREADS),
        width,
        ..Settings::default()
    };
    let spec = KernelSpec { passes: vec![TunedPass { pass, settings }], pipeline: None, limits };
    let outer_count = factors[..at].iter().product();
    let (kernel, blocks) = (spec.generate().ok()?, spec.blocks(outer_count));
    Some(TableLaunch { kernel, blocks, outer_count, target: Buffer::Work })
}

/// Fetches entry `at` of the permuted table from where the passes left it.
fn permuted_frequency(
    builder: &mut Builder,
    permutation: &Permutation,
    factors: &[u64],
    at: &Index,
) -> Complex {
    let (sizes, weights): (Vec<_>, Vec<_>) = permutation.iter().copied().unzip();
    let frequency = Index::dot(&weights, &builder.digits(at, sizes).0);
    let frequency = builder.single_value(&frequency);
    let (digits, _) = builder.digits(&frequency, factors.iter().copied());
    let strides: Vec<_> =
        (1..=factors.len()).map(|next| factors[next..].iter().product()).collect();
    let work = data(builder, Side::Load, Element::Complex);
    builder.load(work, &Index::dot(&strides, &digits), Guard::Always)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytecode::{self, Program};
    use crate::interpreter::{self, Argument, GlobalMemory, Interleaving};
    use crate::numbers::unit_root;
    use num_complex::Complex64;

    /// So little shared memory that short tables take three passes.
    const SMALL: Limits = Limits {
        cluster_blocks: 0,
        shared_bytes: 512,
        unit_shared_bytes: 8192,
        reserved_shared_bytes: 0,
        shared_granule_bytes: 1,
        threads: 64,
        compute_units: 2,
        overlaps_launches: false,
        has_short_counts: false,
    };
    const USUAL: Limits = Limits { shared_bytes: 1 << 16, threads: 1024, ..SMALL };

    fn run(launch: &TableLaunch, words: &[u64], memory: &mut GlobalMemory, as_bytecode: bool) {
        let (kernel, blocks) = (&launch.kernel, launch.blocks as u32);
        if as_bytecode {
            let program = Program::encode(kernel).unwrap();
            assert_eq!(program.scratch_bytes_per_block, 0);
            let arguments = bytecode::arguments(memory.upload(program.bytes()).unwrap(), 0, words);
            return interpreter::run_bytecode(&program, &arguments, blocks, memory).unwrap();
        }
        let argument = |(parameter, word): (&Parameter, &u64)| match parameter.scalar_type() {
            Some(_) => Argument::Integer(*word),
            None => Argument::Pointer(*word),
        };
        let arguments: Vec<_> = kernel.parameters.iter().zip(words).map(argument).collect();
        interpreter::run(kernel, &arguments, blocks, memory, Interleaving::default()).unwrap();
    }

    fn made(table: &Table, precision: Precision, limits: Limits, as_bytecode: bool) -> Vec<u8> {
        let TableKernels { work_bytes, launches } = table.kernels(precision, limits).unwrap();
        let (mut memory, bytes) = (GlobalMemory::default(), table.byte_length(precision));
        let [work, result] = [work_bytes, bytes].map(|bytes| memory.allocate(bytes).unwrap());
        for launch in &launches {
            let word = |parameter: &Parameter| match parameter {
                Parameter::Data { side: Side::Store, .. } if launch.target == Buffer::Table => {
                    result
                }
                Parameter::Data { .. } => work,
                Parameter::Table(roots) => memory.upload(&roots.bytes(Precision::F64)).unwrap(),
                Parameter::OuterCount => launch.outer_count,
                _ => 0,
            };
            let words: Vec<_> = launch.kernel.parameters.iter().map(word).collect();
            run(launch, &words, &mut memory, as_bytecode);
        }
        memory.read(result, bytes).unwrap().to_vec()
    }

    fn entries(bytes: &[u8], precision: Precision) -> Vec<Complex64> {
        let entry = |bytes| match precision {
            Precision::F32 => {
                let [re, im]: [f32; 2] = bytemuck::pod_read_unaligned(bytes);
                Complex64::new(re.into(), im.into())
            }
            Precision::F64 => bytemuck::pod_read_unaligned(bytes),
        };
        bytes.chunks(precision.complex_bytes() as usize).map(entry).collect()
    }

    /// In units of the rounding of a double.
    fn error(given: impl Iterator<Item = Complex64>, expected: &[Complex64]) -> f64 {
        let difference: f64 = given.zip(expected).map(|(a, b)| (a - b).norm_sqr()).sum();
        (difference / expected.iter().map(Complex64::norm_sqr).sum::<f64>()).sqrt() / f64::EPSILON
    }

    #[test]
    fn kernels_give_the_tables_of_the_host_and_the_same_bits_either_way() {
        let spectrum = |length, padded, permutation: &[(u64, u64)]| Table::ChirpSpectrum {
            chirp: ChirpFilter::new(length, padded),
            permutation: permutation.into(),
        };
        let chirp = ChirpFilter { outputs: 19, ..ChirpFilter::new(37, 56) }.inverse();
        for (table, limits) in [
            (Table::ChirpSpectrum { chirp, permutation: vec![(56, 1)] }, USUAL),
            (Table::Chirp { length: 70_001 }, USUAL),
            (spectrum(37, 75, &[(75, 1)]), USUAL),
            (spectrum(1009, 2 * 7 * 11 * 13 * 2, &[(4, 1001), (77, 13), (13, 1)]), SMALL),
            (spectrum(10_007, 20_160, &[(14, 1440), (10, 144), (144, 1)]), USUAL),
        ] {
            for precision in [Precision::F32, Precision::F64] {
                let bytes = made(&table, precision, limits, false);
                assert!(bytes == made(&table, precision, limits, true), "{table:?}");
                let expected = entries(&table.bytes(precision), precision);
                let error = error(entries(&bytes, precision).into_iter(), &expected);
                // In single precision, a rare entry lies so near a tie that it rounds the other way.
                let bound = if precision == Precision::F64 { 3.0 } else { 1e7 };
                assert!(error < bound, "{table:?} in {precision:?}: {error}");
            }
        }
    }

    /// One frequency by its definition, with a compensated sum.
    fn exact_frequency(length: u64, padded: u64, frequency: u64) -> Complex64 {
        let (mut sum, mut lost) = (Complex64::new(1.0, 0.0), Complex64::default());
        for index in 1..length {
            let cosine = unit_root((index * frequency).into(), padded).re;
            let term = crate::chirp::chirp(index, length).conj() * (2.0 * cosine) - lost;
            (sum, lost) = (sum + term, ((sum + term) - sum) - term);
        }
        sum / padded as f64
    }

    #[test]
    fn the_spectrum_is_about_as_accurate_as_that_of_the_host() {
        let (length, padded, spacing) = (32_771, 65_610, 331);
        let table = Table::ChirpSpectrum {
            chirp: ChirpFilter::new(length, padded),
            permutation: vec![(padded, 1)],
        };
        let sampled = (0..padded).step_by(spacing);
        let exact: Vec<_> = sampled.map(|at| exact_frequency(length, padded, at)).collect();
        let [host, device] =
            [table.bytes(Precision::F64), made(&table, Precision::F64, USUAL, true)].map(|bytes| {
                error(entries(&bytes, Precision::F64).into_iter().step_by(spacing), &exact)
            });
        assert!(device < 1.2 * host, "{device} against {host}");
    }

    #[test]
    fn a_length_with_a_large_prime_factor_is_left_to_the_host() {
        let table =
            Table::ChirpSpectrum { chirp: ChirpFilter::new(37, 74), permutation: vec![(74, 1)] };
        assert!(table.kernels(Precision::F32, USUAL).is_none());
    }
}
