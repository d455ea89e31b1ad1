//! Decides which buffer holds the data between each two passes, with the least work memory.

use super::lower::Draft;
use super::pipeline::Group;
use super::{Home, Location, Route};
use crate::error::{Error, Result};
use crate::problem::{ArrayType, Kind, Layout, Placement, PlanOptions, Problem, Storage};
use crate::schemes::LayoutOwner;
use fftune_kernels::pass::{Crop, Edge, Format, Pass};
use std::collections::BTreeMap;

/// Parts of the work buffer start on a boundary that suits every device.
pub(super) const WORK_ALIGNMENT: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Buffer {
    Output,
    Input,
    /// A part of the work buffer. Two take turns, and the third is for rings.
    Work(usize),
}

const RING: usize = 2;
const BUFFERS: [Buffer; 5] =
    [Buffer::Output, Buffer::Input, Buffer::Work(0), Buffer::Work(1), Buffer::Work(RING)];

type WorkSizes = [u64; 3];

/// The data before a pass, or after the last.
#[derive(Clone, Copy)]
struct Data {
    buffer: Buffer,
    owner: LayoutOwner,
    format: Format,
    /// What a stride of 1 moves by.
    stride_bytes: u64,
}

struct Assigner<'a> {
    problem: &'a Problem,
    options: &'a PlanOptions,
    draft: &'a Draft,
    /// Whether work arrays may have the gaps of the caller's layouts, as a trial.
    allows_gaps: bool,
    /// An assignment that leaves the input intact. If there is one, the input may take the place of
    /// its work arrays, and nothing else may change: a ring or the output would be faster.
    intact: Option<&'a [Data]>,
}

/// The elements of a side that has no gaps, in whatever order its axes lie.
fn dense_elements(problem: &Problem, side: &Layout) -> Option<u64> {
    let mut dimensions = problem.dimensions(side);
    dimensions.retain(|(length, _)| *length > 1);
    dimensions.sort_unstable_by_key(|(_, stride)| *stride);
    dimensions.iter().try_fold(1, |elements, &(length, stride)| {
        (stride == elements).then_some(elements * length)
    })
}

/// Whether data in this layout takes more room than it fills, apart from the padding of real rows in place.
pub(super) fn has_gaps(problem: &Problem, owner: LayoutOwner) -> bool {
    let side = match owner {
        LayoutOwner::Input => &problem.input,
        LayoutOwner::Output => &problem.output,
        _ => return false,
    };
    dense_elements(problem, side).is_none() && !problem.is_packed()
}

/// The crops that move points from one line of a pass to another.
fn shifts_across_lines<'a>(pass: &Pass, edge: &'a Edge) -> Vec<&'a Crop> {
    let crosses = |crop: &&Crop| (pass.rank..pass.lengths.len()).any(|at| crop.axis.spans(at));
    let moves = |crop: &&Crop| crop.origin > 0 || crop.reflection.is_some();
    edge.view.crops.iter().filter(moves).filter(crosses).collect()
}

impl Assigner<'_> {
    fn in_place(&self) -> bool {
        self.problem.placement == Placement::InPlace
    }

    fn may_write_input(&self) -> bool {
        self.options.fills_input(self.problem) || self.intact.is_some()
    }

    fn may_follow_pass(&self, at: usize, buffer: Buffer) -> bool {
        match self.intact.map(|intact| intact[at + 1].buffer) {
            Some(Buffer::Work(0 | 1)) => matches!(buffer, Buffer::Input | Buffer::Work(0 | 1)),
            Some(kept) => buffer == kept,
            None => true,
        }
    }

    fn same_memory(&self, a: Buffer, b: Buffer) -> bool {
        a == b
            || (self.in_place() && !matches!(a, Buffer::Work(_)) && !matches!(b, Buffer::Work(_)))
    }

    /// The data after pass `at` if it were in `buffer`, and the work memory that it would take.
    fn place(&self, at: usize, group: &Group, buffer: Buffer) -> Option<(Data, u64)> {
        let leaf = &self.draft.leaves[at];
        let (edge, outer_count) = (&leaf.pass.store, self.draft.outer_count);
        let (precision, own_format) = (leaf.pass.precision, edge.view.memory_format());
        let data = |format: Format| Data {
            buffer,
            owner: leaf.owner,
            format,
            stride_bytes: format.stride_bytes(precision),
        };
        if at + 1 == self.draft.leaves.len() {
            let result =
                Data { stride_bytes: edge.view.stride_bytes(precision), ..data(own_format) };
            return (buffer == Buffer::Output).then_some((result, 0));
        }
        let elements =
            (outer_count - 1).saturating_mul(edge.view.outer_stride).saturating_add(leaf.span);
        let (layout, own) = match buffer {
            Buffer::Work(_) if !self.allows_gaps && has_gaps(self.problem, leaf.owner) => {
                return None;
            }
            Buffer::Work(part) => {
                let format =
                    if own_format == Format::Planar { Format::Interleaved } else { own_format };
                let ring = || group.ring().filter(|_| at == group.first);
                let elements = match part {
                    RING => ring().map(|ring| {
                        u64::from(ring.slots).min(outer_count * group.items()) * ring.slot_stride
                    })?,
                    _ => elements,
                };
                return Some((
                    data(format),
                    elements.saturating_mul(format.stride_bytes(precision)),
                ));
            }
            Buffer::Input => (&self.problem.input, LayoutOwner::Input),
            Buffer::Output => (&self.problem.output, LayoutOwner::Output),
        };
        // A callback may treat its buffer in any way, so nothing else is kept there.
        let callbacks = [
            (Buffer::Input, &self.options.load_callback),
            (Buffer::Output, &self.options.store_callback),
        ];
        let has_callback = callbacks
            .iter()
            .any(|(owner, callback)| callback.is_some() && self.same_memory(*owner, buffer));
        if has_callback
            || layout.storage != Storage::Full
            || self.problem.sides_clash()
            || (buffer == Buffer::Input && !self.may_write_input())
        {
            return None;
        }
        let format = match layout.array_type {
            ArrayType::Real => Format::RealPairs,
            ArrayType::ComplexPlanar | ArrayType::HermitianPlanar => Format::Planar,
            ArrayType::ComplexInterleaved | ArrayType::HermitianInterleaved => Format::Interleaved,
        };
        let counts_reals = matches!(own_format, Format::RealPairs | Format::Real)
            || (edge.view.is_reflected() && !own_format.is_complex());
        let counts_alike =
            if format == Format::RealPairs { counts_reals } else { own_format.is_complex() };
        let fits = || {
            counts_alike
                && dense_elements(self.problem, layout).is_some_and(|room| elements <= room)
        };
        (leaf.owner == own || fits()).then_some((data(format), 0))
    }

    /// Whether each tile would overwrite only what it has read itself.
    fn can_overwrite(&self, pass: &Pass, from: Data, to: Data) -> bool {
        let (load_unit, store_unit) = (from.stride_bytes, to.stride_bytes);
        let (load, store) = (&pass.load.view, &pass.store.view);
        if load.is_reflected() != store.is_reflected()
            || !load.is_one_to_one()
            || !store.is_one_to_one()
        {
            return false;
        }
        // Whatever a reflection takes for a point, it stays on its line of the array.
        let stride = |edge: &Edge, dimension: usize| {
            let reflects = |crop: &&Crop| crop.reflection.is_some() && crop.axis.spans(dimension);
            edge.view
                .crops
                .iter()
                .find(reflects)
                .map_or(edge.view.strides[dimension], |it| it.axis.step(&edge.view.strides))
        };
        // On the real side, a step from one pair of neighbouring rows to the next goes over both.
        let rows_a_step = |hermitian: &Edge, dimension: usize| {
            let rows = hermitian.row_pairs().filter(|rows| rows.are_transformed);
            1 + u64::from(rows.is_some_and(|rows| rows.axis.spans(dimension)))
        };
        let agrees = |dimension: usize| {
            stride(&pass.load, dimension) * load_unit / rows_a_step(&pass.store, dimension)
                == stride(&pass.store, dimension) * store_unit / rows_a_step(&pass.load, dimension)
        };
        // In-place real data gives each row room for both of its forms.
        let callers_rows = self.problem.kind != Kind::C2c
            && pass.rank > 0
            && !self.problem.changes_types()
            && [from, to].iter().all(|data| self.is_callers_layout(*data))
            && (pass.load.view.strides[0], pass.store.view.strides[0]) == (1, 1);
        (usize::from(callers_rows)..pass.lengths.len()).all(agrees)
            && pass.load.view.outer_stride * load_unit == pass.store.view.outer_stride * store_unit
            && !(pass.rank..pass.lengths.len()).any(|dimension| pass.load.mirrors_along(dimension))
            && shifts_across_lines(pass, &pass.load) == shifts_across_lines(pass, &pass.store)
    }

    fn is_callers_layout(&self, data: Data) -> bool {
        matches!(
            (data.buffer, data.owner),
            (Buffer::Input, LayoutOwner::Input) | (Buffer::Output, LayoutOwner::Output)
        )
    }

    /// The passes of a pipeline run at once on different items. So where two of its arrays share
    /// memory, each item must have the same part of it in both. Sides that clash never do, so no
    /// launch can have both.
    fn keeps_items_apart(&self, group: &Group, data: &[Data]) -> bool {
        let first = &group.passes[0];
        let edges: Vec<(&Pass, &Edge)> = [(first, &first.load)]
            .into_iter()
            .chain(group.passes.iter().map(|pass| (pass, &pass.store)))
            .collect();
        let byte_strides = |at: usize| {
            group.item_strides(edges[at].1).map(move |stride| stride * data[at].stride_bytes)
        };
        let confined = |at: usize| group.item_pitch(edges[at].0, edges[at].1).is_some();
        let last = data.len() - 1;
        if [data[0].owner, data[last].owner] == [LayoutOwner::Clashing; 2] {
            return false;
        }
        (0..last.saturating_sub(1))
            .filter(|earlier| self.same_memory(data[*earlier].buffer, data[last].buffer))
            .all(|earlier| {
                let overwritten_throughout = data[earlier..]
                    .iter()
                    .all(|between| self.same_memory(between.buffer, data[last].buffer));
                let callers =
                    self.is_callers_layout(data[earlier]) && self.is_callers_layout(data[last]);
                overwritten_throughout
                    || (byte_strides(earlier).eq(byte_strides(last))
                        && (callers || (confined(earlier) && confined(last))))
            })
    }

    /// Pass by pass, keeps the best way to arrive at each buffer with each use of work memory.
    fn search(&self, groups: &[Group]) -> Option<(WorkSizes, Vec<Data>)> {
        let owner = if self.problem.sides_clash() {
            LayoutOwner::Clashing
        } else if self.may_write_input() {
            LayoutOwner::Input
        } else {
            LayoutOwner::ProtectedInput
        };
        let Pass { load, precision, .. } = &groups[0].passes[0];
        let (format, stride_bytes) = (load.view.format, load.view.stride_bytes(*precision));
        let start = Data { buffer: Buffer::Input, owner, format, stride_bytes };
        let mut ways = vec![([0; 3], 0, vec![start])];
        for (group, (at, pass)) in groups
            .iter()
            .flat_map(|group| (group.first..).zip(&group.passes).map(move |pass| (group, pass)))
        {
            let mut next = BTreeMap::new();
            let buffers = BUFFERS.into_iter().filter(|buffer| self.may_follow_pass(at, *buffer));
            for (to, bytes) in buffers.filter_map(|buffer| self.place(at, group, buffer)) {
                for (sizes, moves, path) in &ways {
                    let stays = self.same_memory(path[at].buffer, to.buffer);
                    let path = [&path[..], &[to]].concat();
                    if (stays && !self.can_overwrite(pass, path[at], to))
                        || !self.keeps_items_apart(group, &path[group.first..])
                    {
                        continue;
                    }
                    let mut sizes: WorkSizes = *sizes;
                    if let Buffer::Work(part) = to.buffer {
                        sizes[part] = sizes[part].max(bytes);
                    }
                    // Staying put halves what the cache has to hold.
                    let way = (sizes, moves + u32::from(!stays), path);
                    let within_group: Vec<_> =
                        way.2[group.first..].iter().map(|data| data.buffer).collect();
                    let best = next.entry((within_group, sizes)).or_insert_with(|| way.clone());
                    if way.1 < best.1 {
                        *best = way;
                    }
                }
            }
            ways = next.into_values().collect();
        }
        let total =
            |sizes: &WorkSizes| sizes.iter().fold(0u64, |sum, size| sum.saturating_add(*size));
        ways.into_iter()
            .min_by_key(|(sizes, moves, _)| (total(sizes), *moves))
            .map(|(sizes, _, path)| (sizes, path))
    }
}

/// The leaves whose results would go to the work buffer, if each had a launch to itself.
pub(super) fn leaves_stored_in_work(
    problem: &Problem,
    options: &PlanOptions,
    draft: &Draft,
) -> Vec<usize> {
    let lone = |first: usize| Group {
        first,
        passes: vec![draft.leaves[first].pass.clone()],
        pipeline: None,
    };
    let groups: Vec<_> = (0..draft.leaves.len()).map(lone).collect();
    let found =
        Assigner { problem, options, draft, allows_gaps: true, intact: None }.search(&groups);
    let results = found.iter().flat_map(|(_, data)| data[1..].iter().enumerate());
    results.filter(|(_, data)| matches!(data.buffer, Buffer::Work(_))).map(|(at, _)| at).collect()
}

/// Gives each pass its route, and its edges the format of their buffers. Also returns the work memory.
pub(super) fn assign(
    problem: &Problem,
    options: &PlanOptions,
    draft: &Draft,
    groups: &mut [Group],
) -> Result<(Vec<Route>, u64)> {
    let assigner = Assigner { problem, options, draft, allows_gaps: false, intact: None };
    let found = assigner.search(groups).ok_or_else(|| {
        Error::illegal("a kernel would overwrite input that other blocks still need")
    })?;
    let may_save = problem.overwrite_input && !assigner.may_write_input() && found.0 != [0; 3];
    let with_input = || Assigner { intact: Some(&found.1), ..assigner }.search(groups);
    let (sizes, data) = may_save.then(with_input).flatten().unwrap_or(found);
    let start = |part: usize| {
        sizes[..part].iter().map(|size| size.next_multiple_of(WORK_ALIGNMENT)).sum::<u64>()
    };
    let location = |data: &Data| match data.buffer {
        Buffer::Input => Location { home: Home::Input, byte_offset: 0 },
        Buffer::Output => Location { home: Home::Output, byte_offset: 0 },
        Buffer::Work(part) => Location { home: Home::Work, byte_offset: start(part) },
    };
    for group in groups {
        if data[group.first + 1].buffer == Buffer::Work(RING) {
            group.use_ring();
        }
        for (pass, ends) in group.passes.iter_mut().zip(data[group.first..].windows(2)) {
            for (edge, data) in [&mut pass.load, &mut pass.store].into_iter().zip(ends) {
                // Only complex data has a format to choose. Each pass has its own view of reals.
                let view = &mut edge.view;
                if view.format.is_complex() && view.memory_format().is_complex() {
                    view.format = data.format;
                }
            }
        }
    }
    let routes = data
        .windows(2)
        .map(|ends| Route { load: location(&ends[0]), store: location(&ends[1]) })
        .collect();
    Ok((
        routes,
        (0..sizes.len()).rfind(|part| sizes[*part] > 0).map_or(0, |part| start(part) + sizes[part]),
    ))
}
