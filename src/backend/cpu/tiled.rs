//! Runs any pass: chooses its lines and lanes, and takes tile after tile through its programs.

use super::lanes::{MOST_LANES, MOST_VECTORS, Real, Width};
use super::lines::{Course, Lines, MOST_LOOPS};
use super::lower::{LINE_RANK, Layout, Program, plain_sum, programs};
use super::step::Tile;
use super::workers;
use crate::backend::{HostPass, PassArguments};
use crate::error::{Error, Result};
use fearless_simd::Level;
use fftune_kernels::pass::{Map, Pass, View};
use fftune_kernels::spec::TunedPass;
use fftune_kernels::traffic::is_columns;

/// The line of a pass that transforms nothing, in one lane and in many.
const PIECE_POINTS: [u64; 2] = [1024, 64];
/// Lines that would make a larger tile go one at a time, whatever the settings say.
const MOST_WIDE_TILE_BYTES: u64 = 64 << 20;
/// Vectors are added to a tile up to this size, which any second-level cache holds.
const TILE_BYTES: u64 = 128 << 10;
/// Once its tiles add up to this, a pass's data has left a core's own caches.
const DISTANT_BYTES: u64 = 4 << 20;
/// Columns that come from there gain more from long runs of memory than from a small tile.
const DISTANT_COLUMNS_TILE_BYTES: u64 = 1 << 20;
/// Addresses that are a multiple of this apart compete for one set of the first-level cache.
const CACHE_PERIOD_BYTES: u64 = 4096;
/// Lines that do so on either side count as so many times further apart.
const COLLISION_PENALTY: u64 = 4;

pub(super) struct Tiled<T> {
    width: Width,
    has_columns: bool,
    /// How many loops are. A batch may lie between two axes, and so be one of the nearest.
    faster_than_outer: usize,
    programs: Vec<Program<T>>,
}

/// Of a sum, in one line.
fn held_terms(pass: &Pass) -> u64 {
    plain_sum(pass).map_or(1, |(sum, _)| sum.rounds())
}

/// The dimension that a pass without a transform cuts into lines, and whether those need lanes to be
/// quick: if they are short, or neighbours in the store lie on different ones.
fn along_a_copy(pass: &Pass) -> (Option<usize>, bool) {
    let (load, store) = (&pass.load.view, &pass.store.view);
    let cycles = pass.maps().filter_map(Map::operand).filter_map(|it| it.cycle.as_ref());
    let terms = store.sum.iter().map(|sum| &sum.terms.position);
    let fixed: Vec<_> = cycles.map(|cycle| &cycle.item).chain(terms).collect();
    let free = (0..pass.lengths.len())
        .filter(|at| pass.lengths[*at] > 1 && fixed.iter().all(|it| it[*at] == 0));
    let along = free.clone().min_by_key(|at| load.spacing(*at));
    let has_few_lines =
        |at: usize| pass.lines() / pass.lengths[at] / held_terms(pass) < MOST_LANES as u64 / 2;
    let is_long = |at: usize| {
        pass.lengths[at] >= PIECE_POINTS[1] || (plain_sum(pass).is_some() && has_few_lines(at))
    };
    (along, !along.is_some_and(is_long) || along != free.min_by_key(|at| store.spacing(*at)))
}

/// How far apart the lines are along a loop. Tiles take theirs along the least remote loops.
fn remoteness(pass: &Pass, spacing: impl Fn(&View) -> u64) -> u64 {
    let spacings = [spacing(&pass.load.view), spacing(&pass.store.view)];
    let period = CACHE_PERIOD_BYTES / pass.precision.complex_bytes();
    let collides = spacings.iter().any(|it| *it > 0 && it.is_multiple_of(period));
    spacings[0].min(spacings[1]).saturating_mul(if collides { COLLISION_PENALTY } else { 1 })
}

impl<T: Real> Tiled<T> {
    pub fn new(TunedPass { pass, settings }: &TunedPass, level: Level) -> Result<Self> {
        let (along, is_wide) = match pass.rank {
            0 => along_a_copy(pass),
            _ => (None, settings.width > 1 + u32::from(pass.mirrored_loops() > 0)),
        };
        let lanes = Width::new::<T>(level, true).lanes as u64;
        let fits =
            pass.line_points() * pass.precision.complex_bytes() <= MOST_WIDE_TILE_BYTES / lanes;
        let width = Width::new::<T>(level, is_wide && fits);
        let points = PIECE_POINTS[usize::from(is_wide)] >> (held_terms(pass).ilog2() / 2).min(3);
        let piece = along.map(|at| (at, points.min(pass.lengths[at])));
        let step = |at: usize| piece.filter(|piece| piece.0 == at).unwrap_or((at, 1));
        let mut loops: Vec<_> = (pass.rank..pass.lengths.len()).map(step).collect();
        loops.retain(|&(at, step)| pass.lengths[at] > step);
        let of_loop = |&(at, step): &(usize, u64)| {
            remoteness(pass, |view| view.spacing(at).saturating_mul(step))
        };
        loops.sort_by_key(of_loop);
        let of_outer =
            remoteness(
                pass,
                |view| if view.outer_stride == 0 { u64::MAX } else { view.outer_stride },
            );
        let faster_than_outer = loops.partition_point(|it| of_loop(it) <= of_outer);
        if pass.rank > LINE_RANK || loops.len() >= MOST_LOOPS {
            let most = format!("{LINE_RANK} axes or {} loops", MOST_LOOPS - 1);
            return Err(Error::Unsupported(format!("a pass on the host with more than {most}")));
        }
        let has_columns = is_columns(pass, &pass.load) || is_columns(pass, &pass.store);
        let programs = programs(pass, &Layout { loops, piece }, width);
        Ok(Self { width, has_columns, faster_than_outer, programs })
    }

    /// # Safety
    /// As [`HostPass::run`].
    unsafe fn run_program(&self, program: &Program<T>, arguments: &PassArguments) {
        let (width, lanes) = (self.width, self.width.lanes as u64);
        let lengths = program.region.iter().map(|range| (range.end - range.start) as u64);
        let lines = lengths.product::<u64>() * arguments.outer_count;
        let vector_bytes = (program.cells * size_of::<T>()) as u64 * lanes;
        let bytes = lines.div_ceil(lanes).saturating_mul(vector_bytes);
        let is_distant = bytes > DISTANT_BYTES;
        let room =
            if is_distant && self.has_columns { DISTANT_COLUMNS_TILE_BYTES } else { TILE_BYTES };
        let most_vectors = if lanes == 1 { 1 } else { MOST_VECTORS as u64 };
        let vectors = (room.min(bytes) / vector_bytes).clamp(1, most_vectors) as usize;
        let tile_lines = width.lanes * vectors;
        let course = Course::new(&program.region, arguments.outer_count, self.faster_than_outer);
        workers::run(lines.div_ceil(tile_lines as u64), bytes, &|tiles, scratch| {
            let (reals, registers) = scratch.parts(program.cells * tile_lines);
            let first = tiles.start * tile_lines as u64;
            let own = Lines::from(&course, first);
            let mut tile = Tile { reals, vectors, registers, lines: own, is_distant, arguments };
            for number in tiles {
                let count = tile_lines.min((lines - number * tile_lines as u64) as usize);
                if count < tile_lines {
                    tile.vectors = count.div_ceil(width.lanes);
                }
                tile.lines.advance(count);
                for step in &program.steps {
                    // SAFETY: the caller vouches for the memory, and no other job has this tile.
                    unsafe { step.run(width, &mut tile) };
                }
            }
        });
    }
}

impl<T: Real> HostPass for Tiled<T> {
    unsafe fn run(&self, arguments: &PassArguments) -> Result<()> {
        // One program ends before the next starts, so a sum takes its terms in order.
        for program in &self.programs {
            // SAFETY: the caller vouches for the memory.
            unsafe { self.run_program(program, arguments) }
        }
        Ok(())
    }
}
