//! From a specification to a kernel: hands tiles to blocks, directly or through a pipeline.

use crate::build::{Builder, Guard, Index, Place};
use crate::ir::{Access, Element, Kernel, MAX_COUNT, Memory, Parameter, Statement};
use crate::pass::Side;
use crate::spec::{KernelSpec, Pipeline, Settings, Unfit};
use crate::tile::{Assignment, Port, Shape, TICKET_BYTES, Tile};

/// The ticket counter is hit by every block, so it has a cache line to itself.
const TICKET_WORDS: u64 = 32;
/// Tickets and counters are 32 bits.
pub const MAX_PIPELINE_BLOCKS: u64 = 1 << 30;
/// The most lines that are counted in 32 bits. It leaves room to add a tile's width.
const MAX_SHORT_COUNT: u64 = 1 << 31;

impl KernelSpec {
    fn shapes(&self) -> Result<Vec<Shape<'_>>, Unfit> {
        if self.passes.iter().any(|tuned| tuned.settings.threads != self.passes[0].settings.threads)
        {
            return Err(Unfit("the passes of a pipeline need equal thread counts".into()));
        }
        let item_loops = self.pipeline.as_ref().map(|pipeline| pipeline.item_loops);
        self.passes
            .iter()
            .map(|tuned| Shape::new(&tuned.pass, &tuned.settings, item_loops, self.limits))
            .collect()
    }

    /// Whether [`KernelSpec::generate`] would succeed, at a small part of its cost.
    pub fn check(&self) -> Result<(), Unfit> {
        self.shapes().map(drop)
    }

    fn items_per_outer(&self, pipeline: &Pipeline) -> u64 {
        self.passes[0].pass.lengths.iter().rev().take(pipeline.item_loops).product()
    }

    /// A grid must be a whole number of clusters of so many blocks.
    pub fn cluster_blocks(&self) -> u64 {
        self.passes[0].settings.cluster_blocks().into()
    }

    /// Blocks to launch; 0 if the specification has no kernel.
    pub fn blocks(&self, outer_count: u64) -> u64 {
        let Ok(shapes) = self.shapes() else { return 0 };
        let Some(pipeline) = &self.pipeline else {
            return shapes[0].tiles(outer_count) * self.cluster_blocks();
        };
        let steps = outer_count * self.items_per_outer(pipeline)
            + (shapes.len() as u64 - 1) * u64::from(pipeline.lag);
        steps.saturating_mul(shapes.iter().map(|shape| shape.tiles(1)).sum())
    }

    /// The size of [`Parameter::Counters`].
    pub fn counter_bytes(&self, outer_count: u64) -> u64 {
        let words = |pipeline| {
            TICKET_WORDS + outer_count * self.items_per_outer(pipeline) * self.passes.len() as u64
        };
        4 * self.pipeline.as_ref().map_or(0, words)
    }

    /// Lets the kernel find its tile with 32-bit arithmetic, if a launch with this outer count is
    /// small enough. The result must not be launched with a larger one.
    pub fn narrowed_for(mut self, outer_count: u64) -> Self {
        let lines = self.blocks(outer_count).saturating_mul(self.passes[0].settings.width.into());
        self.limits.has_short_counts = lines.max(outer_count) <= MAX_SHORT_COUNT;
        self
    }

    /// Generates the kernel.
    pub fn generate(&self) -> Result<Kernel, Unfit> {
        let shapes = self.shapes()?;
        let tiles: Vec<_> = shapes.iter().map(|shape| Tile::new(shape, self.limits)).collect();
        let mut shared_bytes = tiles.iter().map(Tile::shared_bytes).max().unwrap_or(0);
        let first = &self.passes[0];
        let mut builder = Builder::new(first.pass.precision);
        let narrowed = |builder: &mut Builder, count: Index, maximum: u64| {
            if !self.limits.has_short_counts {
                return count;
            }
            let bounded = builder.at_most(&count, maximum);
            builder.single_value(&bounded)
        };
        let outer_count = builder.count_argument(Parameter::OuterCount, MAX_COUNT);
        let outer_count = narrowed(&mut builder, outer_count, MAX_SHORT_COUNT);
        match &self.pipeline {
            None => {
                let earlier = builder.count_argument(Parameter::FirstBlock, MAX_COUNT);
                let [(earlier, _), (tile, member)] = [earlier, builder.block_index()]
                    .map(|blocks| builder.divide(&blocks, self.cluster_blocks()));
                let tile = earlier + &tile;
                let most_tiles = MAX_SHORT_COUNT / u64::from(first.settings.width);
                let tile = narrowed(&mut builder, tile, most_tiles);
                let assignment = Assignment {
                    tile: builder.single_value(&tile),
                    member,
                    item: None,
                    outer_count,
                    round: Index::default(),
                };
                self.emit_pass(&mut builder, 0, &tiles[0], &assignment, Index::default());
            }
            Some(pipeline) => {
                let ticket_word = u64::from(shared_bytes.div_ceil(4));
                shared_bytes += TICKET_BYTES;
                let ticket = self.take_ticket(&mut builder, ticket_word);
                let counts: Vec<_> = shapes.iter().map(|shape| shape.tiles(1)).collect();
                self.emit_pipeline(
                    &mut builder,
                    pipeline,
                    (&tiles, &counts),
                    &ticket,
                    &outer_count,
                );
            }
        }
        let mut kernel =
            builder.finish(first.settings.threads, first.settings.resident_blocks, shared_bytes);
        kernel.cluster_blocks = first.settings.cluster_blocks();
        if self.limits.overlaps_launches {
            kernel.overlap_with_neighbours(&first.settings);
        }
        Ok(kernel)
    }

    fn emit_pass(
        &self,
        builder: &mut Builder,
        at: usize,
        tile: &Tile,
        assignment: &Assignment,
        ring_offset: Index,
    ) {
        let tuned = &self.passes[at];
        let [load, store] = [(Side::Load, at > 0), (Side::Store, at + 1 < self.passes.len())].map(
            |(side, between_passes)| {
                let Settings { streaming, keeps_result, .. } = tuned.settings;
                let access = match side {
                    Side::Load if between_passes => Access::Coherent,
                    Side::Load if streaming || keeps_result => Access::Streaming,
                    Side::Store if streaming && !keeps_result && !between_passes => {
                        Access::Streaming
                    }
                    _ => Access::Plain,
                };
                let base = if between_passes { ring_offset.clone() } else { Index::default() };
                Port::new(builder, tuned.pass.edge(side), (at, side), access, base)
            },
        );
        tile.emit(builder, assignment, &load, &store);
    }

    fn leader(&self, builder: &mut Builder) -> Guard {
        let thread = builder.thread_index(self.passes[0].settings.threads);
        builder.equal(&thread, 0)
    }

    /// Work goes by ticket, not by block index, so a block only ever waits for blocks that have started.
    fn take_ticket(&self, builder: &mut Builder, shared_word: u64) -> Index {
        let (counters, shared) = (counters(builder), Place::shared(Element::Word));
        let leader = self.leader(builder);
        builder.when(leader, |builder| {
            let ticket = builder.increment(counters, &Index::default());
            builder.store_word(shared, &shared_word.into(), &ticket);
        });
        builder.push(Statement::Barrier);
        builder.load_word(shared, &shared_word.into(), MAX_PIPELINE_BLOCKS)
    }

    /// Step `s` of the tickets holds every tile of pass `k` for item `s - k * lag`, but for the
    /// first pass's delay, which moves some tiles of each item into the next step.
    fn emit_pipeline(
        &self,
        builder: &mut Builder,
        pipeline: &Pipeline,
        (tiles, counts): (&[Tile], &[u64]),
        ticket: &Index,
        outer_count: &Index,
    ) {
        let (counters, leader) = (counters(builder), self.leader(builder));
        let finished = |pass: usize, item: &Index| {
            item * tiles.len() as u64 + &(TICKET_WORDS + pass as u64).into()
        };
        let (step, place) = builder.divide(ticket, counts.iter().sum());
        let items = outer_count * self.items_per_outer(pipeline);
        for (at, tile) in tiles.iter().enumerate() {
            let start = Index::from(counts[..at].iter().sum::<u64>());
            let delayed =
                if at == 0 { counts[0] * u64::from(pipeline.delay_sixteenths) / 16 } else { 0 };
            // A delay of some tiles is a lead by the rest of them, one step late.
            let lead = (counts[at] - delayed) % counts[at];
            let delay = Index::from(at as u64 * u64::from(pipeline.lag) + u64::from(lead > 0));
            let into_next =
                if lead > 0 { builder.less(&(delayed - 1).into(), &place) } else { Guard::Never };
            let carried = builder.select_index(into_next, &1.into(), &Index::default());
            let step = step.clone() + &carried;
            let checks =
                [(&place, &start, Index::from(counts[at])), (&step, &delay, items.clone())];
            let is_mine = checks.iter().fold(Guard::Always, |so_far, (value, low, count)| {
                let (before, inside) =
                    (builder.less(value, low), builder.less(value, &(count.clone() + low)));
                let reached = builder.not(before);
                let within = builder.and(reached, inside);
                builder.and(so_far, within)
            });
            builder.when(is_mine, |builder| {
                let item = builder.single_value(&(step.clone() - &delay));
                let place = Index::from(lead) + &place - &start - &(&carried * counts[at]);
                let place = builder.single_value(&place);
                let place = builder.at_most(&place, counts[at] - 1);
                if at > 0 {
                    builder.when(leader, |builder| {
                        builder.wait(counters, &finished(at - 1, &item), counts[at - 1])
                    });
                    builder.push(Statement::Barrier);
                } else if let Some(ring) = pipeline.ring {
                    let slots = Index::from(u64::from(ring.slots));
                    let first_lap = builder.less(&item, &slots);
                    let reuses_slot = builder.not(first_lap);
                    let waits = builder.and(leader, reuses_slot);
                    let last = tiles.len() - 1;
                    builder.when(waits, |builder| {
                        builder.wait(
                            counters,
                            &finished(last, &(item.clone() - &slots)),
                            counts[last],
                        )
                    });
                    builder.push(Statement::Barrier);
                }
                let slot = pipeline
                    .ring
                    .map(|ring| &builder.remainder(&item, ring.slots.into()) * ring.slot_stride);
                let assignment = Assignment {
                    tile: place,
                    member: Index::default(),
                    item: Some(item.clone()),
                    outer_count: outer_count.clone(),
                    round: Index::default(),
                };
                self.emit_pass(builder, at, tile, &assignment, slot.unwrap_or_default());
                if at + 1 < tiles.len() || pipeline.ring.is_some() {
                    builder.push(Statement::Barrier);
                    builder.when(leader, |builder| {
                        builder.push(Statement::Fence);
                        builder.increment(counters, &finished(at, &item));
                    });
                }
            });
        }
    }
}

fn counters(builder: &mut Builder) -> Place {
    Place {
        memory: Memory::Global(builder.parameter(Parameter::Counters)),
        element: Element::Word,
        access: Access::Plain,
    }
}
