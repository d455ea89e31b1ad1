//! What a correction is told of a pass. Each term is about 1 in size, and many are mostly 0.
//!
//! Stored weights go by these names, so a term whose meaning changes needs a new one.

use crate::description::DeviceDescription;
use crate::model::gpu::Timing;
use crate::model::occupancy::Occupancy;
use crate::model::profile::{Piping, Profile};
use crate::model::stage::Stage;
use crate::problem::{Precision, Storage};
use fftune_kernels::pass::Side;
use fftune_kernels::spec::{MAX_DIRECT_RADIX, Settings};
use fftune_kernels::touches::{LINE_BYTES, Touches};
use fftune_kernels::traffic::{SECTOR_BYTES, Traffic};

/// A pass with its settings, and what the cost model made of them.
pub(crate) struct PricedPass<'a> {
    pub profile: &'a Profile,
    pub settings: &'a Settings,
    /// At least one.
    pub stages: &'a [Stage],
    pub occupancy: Occupancy,
    pub timing: Timing,
    pub device: &'a DeviceDescription,
}

type Term = (&'static str, fn(&PricedPass) -> f32);

pub(crate) type Terms = [f32; TERMS.len()];

pub(crate) const TERMS: &[Term] = &[
    ("constant", |_| 1.0),
    // What the pass computes.
    ("f64", |pass| flag(pass.profile.precision == Precision::F64)),
    ("more-axes", |pass| pass.profile.axes.len().saturating_sub(1) as f32),
    ("no-axes", |pass| flag(pass.profile.axes.is_empty())),
    ("convolution", |pass| flag(pass.profile.traits.is_convolution)),
    ("twiddles", |pass| pass.profile.traits.twiddles as f32),
    ("chirps", |pass| pass.profile.traits.chirps as f32),
    ("joins-pairs", |pass| flag(pass.profile.traits.joins_pairs)),
    ("splits-pairs", |pass| flag(pass.profile.traits.splits_pairs)),
    ("pairs-rows", |pass| flag(pass.profile.traits.pairs_rows)),
    ("mirrors-lines", |pass| flag(pass.profile.traits.mirrors_lines)),
    ("cached", |pass| flag(pass.profile.cached && pass.profile.piping.is_none())),
    ("small", |pass| (0.5 / pass.caches(pass.total_bytes())).min(1.0)),
    ("size", |pass| doublings(pass.caches(pass.profile.bytes()), 0.5) / 2.0),
    ("near-cache", |pass| (1.5 - doublings(pass.caches(pass.profile.bytes()), 0.7).abs()).max(0.0)),
    ("over-copy", |pass| {
        let copy_us = pass.profile.bytes() / (1e3 * pass.device.memory_bandwidth);
        doublings((pass.timing.total_us / copy_us).min(8.0) as f32, 1.0)
    }),
    ("reflected", |pass| flag(pass.profile.load.reflected) + flag(pass.profile.store.reflected)),
    ("half-storage", |pass| {
        flag(
            pass.profile.load.storage != Storage::Full
                || pass.profile.store.storage != Storage::Full,
        )
    }),
    ("filter", |pass| flag(pass.profile.filter.is_some())),
    ("paired-turn", |pass| flag(pass.profile.traits.turns_pairs())),
    // What the model takes to set its pace.
    ("memory-bound", |pass| pass.of_pace(pass.timing.memory_us)),
    ("cache-bound", |pass| pass.of_pace(pass.timing.cache_us)),
    ("local-bound", |pass| pass.of_pace(pass.timing.local_us)),
    ("compute-bound", |pass| pass.of_pace(pass.timing.computing_us)),
    ("latency-bound", |pass| pass.of_pace(pass.timing.alone_us / pass.occupancy.blocks as f64)),
    ("missing", |pass| pass.timing.missing_share as f32),
    ("short-lived", |pass| 1.0 / (1.0 + pass.timing.total_us as f32 / 2.0)),
    // How it meets memory.
    ("load-sectors", |pass| pass.timing.load.sectors.log2() as f32),
    ("load-lines", |pass| pass.timing.load.lines.log2() as f32 / 2.0),
    ("load-shares-sectors", |pass| shared_sectors(pass.timing.load)),
    ("store-sectors", |pass| pass.timing.store.sectors.log2() as f32),
    ("store-lines", |pass| pass.timing.store.lines.log2() as f32 / 2.0),
    ("store-shares-sectors", |pass| shared_sectors(pass.timing.store)),
    ("load-columns", |pass| flag(pass.profile.load.columns)),
    ("load-half", |pass| flag(pass.profile.load.sixteenths < 16)),
    ("load-unaligned-rows", |pass| flag(is_unaligned(pass.profile.load, false))),
    ("load-unaligned-columns", |pass| flag(is_unaligned(pass.profile.load, true))),
    ("load-ragged", |pass| pass.raggedness(pass.profile.load)),
    ("load-short", |pass| pass.shortness(pass.profile.load, pass.first().facts.load_run)),
    ("load-run", |pass| pass.row_run(pass.profile.load, pass.first().facts.load_run)),
    ("load-offset", |pass| pass.offset(pass.profile.load, false, pass.first().facts.load_run)),
    ("load-pitch", |pass| pass.offset(pass.profile.load, true, pass.profile.load.run)),
    ("load-unfolds", |pass| flag(pass.profile.load.unfolds)),
    ("load-alternates", |pass| alternation(pass.profile.load)),
    ("store-columns", |pass| flag(pass.profile.store.columns)),
    ("store-half", |pass| flag(pass.profile.store.sixteenths < 16)),
    ("store-unaligned-rows", |pass| flag(is_unaligned(pass.profile.store, false))),
    ("store-unaligned-columns", |pass| flag(is_unaligned(pass.profile.store, true))),
    ("store-ragged", |pass| pass.raggedness(pass.profile.store)),
    ("store-short", |pass| pass.shortness(pass.profile.store, pass.last().facts.store_run)),
    ("store-run", |pass| pass.row_run(pass.profile.store, pass.last().facts.store_run)),
    ("store-offset", |pass| pass.offset(pass.profile.store, false, pass.last().facts.store_run)),
    ("store-pitch", |pass| pass.offset(pass.profile.store, true, pass.profile.store.run)),
    ("store-alternates", |pass| alternation(pass.profile.store)),
    ("store-gaps", |pass| 2.0 * pass.unfinished_sectors()),
    ("column-run", |pass| {
        let bytes = u64::from(pass.settings.width) * pass.point_bytes();
        flag(pass.has_columns()) * doublings(bytes as f32, LINE_BYTES as f32)
    }),
    ("spaced", |pass| flag(pass.profile.load.spaced || pass.profile.store.spaced)),
    // Its stages.
    ("stages", |pass| doublings(pass.stages.len() as f32, 3.0)),
    ("first-radix", |pass| doublings(pass.first().radix as f32, 10.0)),
    ("last-radix", |pass| doublings(pass.last().radix as f32, 10.0)),
    ("largest-radix", |pass| doublings(pass.largest(|stage| stage.radix), 16.0)),
    ("temporaries", |pass| pass.largest(|stage| stage.temporaries) / 8.0 - 1.0),
    ("rader", |pass| {
        flag(pass.settings.radices.iter().flatten().any(|radix| *radix > MAX_DIRECT_RADIX))
    }),
    ("first-rounds", |pass| doublings(pass.rounds(pass.first()) as f32, 1.0)),
    ("first-idle", |pass| 4.0 * pass.idle_share(pass.first())),
    ("last-idle", |pass| 4.0 * pass.idle_share(pass.last())),
    ("most-rounds", |pass| {
        doublings(pass.stages.iter().map(|it| pass.rounds(it)).max().unwrap_or(1) as f32, 2.0)
    }),
    ("line", |pass| doublings(pass.profile.line_points() as f32, 512.0) / 2.0),
    ("odd-line", |pass| flag(pass.profile.line_points() % 2 == 1)),
    ("idle", |pass| {
        let shares = pass.stages.iter().map(|stage| pass.idle_share(stage));
        5.0 * shares.sum::<f32>() / pass.stages.len() as f32 - 1.0
    }),
    // Its blocks.
    ("threads", |pass| doublings(pass.block_threads() as f32, 256.0)),
    ("tile", |pass| doublings(pass.tile_bytes() as f32, 32768.0)),
    ("thread-points", |pass| {
        doublings(pass.occupancy.tile_points as f32 / pass.settings.threads as f32, 20.0)
    }),
    ("whole-lines", |pass| {
        flag(pass.has_columns() && pass.settings.threads.is_multiple_of(pass.settings.width))
    }),
    ("blocks", |pass| doublings(pass.occupancy.blocks as f32, 3.0)),
    ("one-block", |pass| flag(pass.occupancy.blocks == 1)),
    ("wavefronts", |pass| {
        doublings(pass.occupancy.blocks as f32 * pass.block_threads() as f32, 768.0)
    }),
    ("resident-bytes", |pass| {
        doublings(pass.occupancy.blocks as f32 * pass.tile_bytes() as f32, 1e5)
    }),
    ("first-round-bytes", |pass| {
        let points = pass.first().radix * u64::from(pass.settings.threads);
        let bytes = points.min(pass.occupancy.tile_points) * pass.point_bytes();
        doublings((pass.occupancy.blocks * bytes) as f32, 65536.0)
    }),
    ("idle-units", |pass| {
        let room = pass.occupancy.tiles_a_unit * u64::from(pass.device.compute_units);
        2.0 - 2.0 * (pass.total_bytes() / pass.tile_bytes() / room as f64) as f32
    }),
    ("few-waves", |pass| 2.0 * pass.occupancy.blocks as f32 / pass.occupancy.tiles_a_unit as f32),
    ("brief-blocks", |pass| (0.25 / pass.timing.pace_us as f32).min(4.0)),
    ("last-wave", |pass| {
        let room = pass.occupancy.blocks * u64::from(pass.device.compute_units);
        let waves = (pass.total_bytes() / pass.tile_bytes()) as f32 / room as f32;
        3.0 * (1.0 - waves / waves.ceil())
    }),
    ("spare-room", |pass| {
        doublings(pass.occupancy.most_blocks as f32, pass.occupancy.blocks as f32)
    }),
    ("tight-shared", |pass| {
        let room = u64::from(pass.device.unit_shared_bytes) / pass.occupancy.blocks;
        let taken = pass.occupancy.shared_bytes + u64::from(pass.device.reserved_shared_bytes);
        (6.0 - 5.0 * room as f32 / taken.max(1) as f32).clamp(0.0, 1.0)
    }),
    ("registers", |pass| 2.0 * doublings(pass.occupancy.registers as f32, 100.0)),
    ("register-need", |pass| 3.0 * (pass.occupancy.register_need.min(2.0) as f32 - 0.8)),
    ("tight-registers", |pass| 4.0 * (pass.occupancy.register_need as f32 - 0.85).clamp(0.0, 1.0)),
    ("shared", |pass| {
        let share = pass.occupancy.shared_bytes as f32 / pass.device.unit_shared_bytes as f32;
        3.0 * (pass.occupancy.blocks as f32 * share).powi(2) - 1.0
    }),
    // Its switches.
    ("no-pad", |pass| flag(!pass.settings.padding)),
    ("half", |pass| flag(pass.settings.exchange_in_parts)),
    ("no-products", |pass| flag(!pass.settings.twiddle_products)),
    ("staged", |pass| flag(pass.settings.staged_load) + flag(pass.settings.staged_store)),
    ("staged-load", |pass| flag(pass.settings.staged_load)),
    // The compiler keeps each point's place from the staged load for the staged store.
    ("staged-twice", |pass| {
        let Occupancy { tile_points, registers, .. } = pass.occupancy;
        let places = tile_points as f32 / pass.settings.threads as f32;
        flag(pass.settings.staged_load && pass.settings.staged_store)
            * (8.0 * places / registers as f32).min(4.0)
    }),
    ("paired", |pass| flag(pass.settings.mirror_butterflies)),
    ("stream", |pass| flag(pass.settings.streaming)),
    ("stream-in-parts", |pass| {
        let Timing { load, store, .. } = pass.timing;
        flag(pass.settings.streaming) * (load.sectors * store.sectors).log2().min(2.0) as f32
    }),
    ("stream-with-gaps", |pass| 3.0 * flag(pass.settings.streaming) * pass.unfinished_sectors()),
    ("prefetch", |pass| flag(pass.settings.prefetch)),
    ("admits", |pass| flag(pass.settings.overlaps_next())),
    ("keeps", |pass| flag(pass.settings.keeps_result)),
    ("skipped", |pass| {
        let points = pass.occupancy.tile_points;
        let done: u64 = pass.stages.iter().map(|stage| stage.points(points)).sum();
        3.0 - 3.0 * done as f32 / (pass.stages.len() as u64 * points) as f32
    }),
    ("skips-images", |pass| flag(pass.settings.skips && pass.profile.traits.symmetry.is_some())),
    // Its padding and cropping, its filter and its expressions.
    ("padded", |pass| doublings(pass.profile.load.held_sixteenths as f32, 16.0) / 2.0),
    ("cropped", |pass| doublings(pass.profile.store.held_sixteenths as f32, 16.0) / 2.0),
    ("reflects-first", |pass| flag(pass.profile.load.reflected)),
    ("mixes", |pass| flag(pass.profile.traits.mixing_side.is_some())),
    ("filter-columns", |pass| flag(pass.profile.filter.is_some_and(|it| it.columns))),
    ("filter-size", |pass| {
        pass.profile.filter.map_or(0.0, |it| (4.0 * pass.caches(it.bytes as f64)).sqrt().min(2.0))
    }),
    ("formula", |pass| (pass.profile.formula_instructions() as f32 / 16.0).sqrt().min(3.0)),
    ("operands", |pass| {
        (pass.profile.operands().map(|it| it.point_bytes).sum::<u64>() as f32 / 8.0).min(3.0)
    }),
    ("sums", |pass| flag(pass.profile.traits.sums)),
    // Its cluster.
    ("cluster", |pass| flag(pass.occupancy.spread.is_some())),
    ("cluster-size", |pass| (pass.settings.cluster_blocks() as f32).log2() / 3.0),
    ("cluster-fetches", |pass| {
        flag(pass.occupancy.spread.is_some() && pass.profile.cluster_meets(Side::Store))
    }),
    // Its pipeline.
    ("pipelined", |pass| pass.piped(|_| 1.0)),
    ("leads", |pass| pass.piped(|piping| flag(piping.place == 0))),
    ("long-pipeline", |pass| pass.piped(|piping| flag(piping.passes > 2))),
    ("ring", |pass| pass.piped(|piping| flag(piping.has_ring))),
    ("lag", |pass| {
        pass.piped(|piping| (14.0 * pass.caches(piping.lag_bytes as f64)).min(6.0) - 2.0)
    }),
    ("item", |pass| pass.piped(|_| (8.0 * pass.caches(pass.profile.item_bytes())).min(4.0))),
    ("few-items", |pass| pass.piped(|_| 3.0 / (pass.profile.repeats as f32).sqrt())),
    ("in-flight", |pass| {
        let blocks = pass.occupancy.blocks * u64::from(pass.device.compute_units);
        pass.piped(|_| (5.0 * pass.caches(blocks as f64 * pass.tile_bytes())).min(4.0))
    }),
];

fn flag(holds: bool) -> f32 {
    u8::from(holds).into()
}

fn doublings(value: f32, usual: f32) -> f32 {
    (value / usual).log2().clamp(-4.0, 4.0)
}

fn is_unaligned(traffic: Traffic, columns: bool) -> bool {
    traffic.columns == columns && !traffic.aligned
}

/// In a line that is split, the elements in between belong to another tile.
fn alternation(traffic: Traffic) -> f32 {
    flag(traffic.alternates) * (1.0 + flag(traffic.columns))
}

/// The share of a tile's sectors that another tile has a part of, roughly.
fn shared_sectors(touches: Touches) -> f32 {
    flag(touches.shares_sectors)
        * (SECTOR_BYTES as f32 / touches.tile_run_bytes as f32).min(1.0).sqrt()
}

impl PricedPass<'_> {
    fn of_pace(&self, time_us: f64) -> f32 {
        2.0 * (time_us / self.timing.pace_us) as f32 - 1.0
    }

    pub(crate) fn terms(&self) -> Terms {
        std::array::from_fn(|at| TERMS[at].1(self))
    }

    fn first(&self) -> &Stage {
        &self.stages[0]
    }

    fn last(&self) -> &Stage {
        &self.stages[self.stages.len() - 1]
    }

    fn largest(&self, of: fn(&Stage) -> u64) -> f32 {
        self.stages.iter().map(of).max().unwrap_or(1) as f32
    }

    fn point_bytes(&self) -> u64 {
        self.profile.precision.complex_bytes()
    }

    fn tile_bytes(&self) -> f64 {
        self.occupancy.tile_points as f64 * self.point_bytes() as f64
    }

    fn total_bytes(&self) -> f64 {
        self.profile.points() * self.point_bytes() as f64
    }

    fn caches(&self, bytes: f64) -> f32 {
        (bytes / self.device.cache_bytes.max(1) as f64) as f32
    }

    fn piped(&self, term: impl Fn(Piping) -> f32) -> f32 {
        self.profile.piping.map_or(0.0, term)
    }

    fn block_threads(&self) -> u32 {
        self.settings.threads.next_multiple_of(self.device.wavefront)
    }

    fn rounds(&self, stage: &Stage) -> u64 {
        stage
            .points(self.occupancy.tile_points)
            .div_ceil(stage.radix * u64::from(self.settings.threads))
    }

    /// Of a block's lanes, over the rounds of a stage.
    fn idle_share(&self, stage: &Stage) -> f32 {
        let room = self.rounds(stage) * stage.radix * u64::from(self.block_threads());
        1.0 - stage.points(self.occupancy.tile_points) as f32 / room as f32
    }

    /// The share of the stored sectors that the gap after a row leaves partly unwritten, roughly.
    /// Once such a sector has left the cache, memory must be read to complete it.
    fn unfinished_sectors(&self) -> f32 {
        flag(self.profile.store.has_gaps()) * shared_sectors(self.timing.store)
    }

    fn has_columns(&self) -> bool {
        self.profile.load.columns || self.profile.store.columns
    }

    /// How much of a row neighbouring threads cover.
    fn row_run(&self, traffic: Traffic, points: u64) -> f32 {
        let bytes = points as f32 * self.point_bytes() as f32;
        flag(!traffic.columns) * doublings(bytes, LINE_BYTES as f32) / 2.0
    }

    /// How far runs of so many points, one after another, are from starting on cache lines.
    fn offset(&self, traffic: Traffic, columns: bool, points: u64) -> f32 {
        let aligned_bits = points.trailing_zeros() + self.point_bytes().ilog2();
        let halvings = LINE_BYTES.ilog2().saturating_sub(aligned_bits);
        flag(traffic.columns == columns && points < u64::MAX) * halvings as f32 / 3.0
    }

    fn columns_side_by_side(&self) -> u64 {
        (u64::from(self.settings.width) >> u8::from(self.profile.traits.mirrors_lines)).max(1)
    }

    /// How far a tile's columns are from filling whole cache lines.
    fn raggedness(&self, traffic: Traffic) -> f32 {
        let bytes = self.columns_side_by_side() * self.point_bytes();
        let halvings = LINE_BYTES.ilog2().saturating_sub(bytes.trailing_zeros());
        flag(traffic.columns) * halvings as f32 / 2.0
    }

    /// Grows as neighbouring threads cover fewer neighbouring bytes.
    fn shortness(&self, traffic: Traffic, row_run: u64) -> f32 {
        let points = match traffic.columns {
            true => self.columns_side_by_side().min(traffic.run),
            false => row_run,
        };
        let sectors = points.max(1) as f32 * self.point_bytes() as f32 / SECTOR_BYTES as f32;
        2.0 / sectors.sqrt() - 1.0
    }
}
