//! A transform with the caller's own work around it.
//!
//! The load's expression is a move before the transform, and the store's one after it, so each can be
//! fused or not. The second also adds the terms of a sum into `split` partial sums. Further moves add
//! those up, and then the rows that overlap:
//!
//! ```text
//! input -MAP-> values -transform-> results -MAP-> partial sums -SUM-> ... frames -SUM-> output
//! ```

use super::{Choices, Definition, End, Scheme, Subproblem, plainly};
use crate::problem::{Kind, Storage};
use fftune_kernels::pass::{Axis, Edge, Format, Overlap, Sum, View};

/// A pass over so many points keeps the largest devices busy for several waves of blocks.
const POINTS_TO_FILL_A_DEVICE: u64 = 1 << 23;
/// A longer chain of additions would lose accuracy.
const MOST_TERMS_IN_A_ROW: u64 = 256;
/// What a move that only adds up leaves to one thread. It waits for memory once for every few.
const MOST_TERMS_A_MOVE: u64 = 64;

/// What the root knows of the work that its views do not show.
#[derive(Clone, Debug)]
pub(crate) struct Around {
    /// Along each dimension, the elements of the input, and of the output before any sum.
    pub extents: [Vec<u64>; 2],
    pub summed: Vec<usize>,
    /// The dimensions along the rows that overlap, and across them.
    pub overlap: Option<(usize, usize)>,
    pub outer_count: u64,
}

impl Around {
    fn terms(&self) -> u64 {
        self.summed.iter().map(|dimension| self.extents[1][*dimension]).product()
    }
}

/// The counts of partial sums that share the terms evenly, from the nearest to filling a device.
fn choices(subproblem: &Subproblem) -> Vec<Choices> {
    let Some(around) = &subproblem.around else { return Vec::new() };
    let terms = around.terms();
    if terms == 1 {
        return plainly(true);
    }
    let each_term =
        subproblem.complex_lengths().iter().product::<u64>() / terms * around.outer_count;
    let enough = POINTS_TO_FILL_A_DEVICE.div_ceil(each_term.max(1));
    let rounds = (0..=MOST_TERMS_IN_A_ROW.ilog2()).map(|doublings| 1 << doublings);
    let mut counts: Vec<_> = rounds.map(|rounds| terms.div_ceil(rounds)).collect();
    counts.dedup();
    counts.sort_by_key(|count| (*count as f64 / enough as f64).log2().abs().to_bits());
    // With a partial sum for each term nothing is added yet, which lets the transform use clusters.
    counts.retain(|count| *count != terms);
    counts.insert(usize::from(terms > enough), terms);
    counts.into_iter().map(|count| Choices { split: Some(count), ..Choices::default() }).collect()
}

/// A packed temporary, with its dimensions in the order that another view has them.
fn packed_like(view: &View, lengths: &[u64], last: &[usize], is_complex: bool) -> End {
    let mut order: Vec<_> = (0..lengths.len()).collect();
    order.sort_by_key(|dimension| (last.contains(dimension), view.spacing(*dimension)));
    End::packed(if is_complex { Format::Interleaved } else { Format::Real }, lengths, &order)
}

/// The same memory, as the stored elements that a move runs over.
fn stored_elements(end: &End) -> End {
    let view = View { crops: Vec::new(), images: Vec::new(), ..end.edge.view.clone() };
    End { edge: view.into(), ..*end }
}

/// An end of the transform, moved to a temporary that holds the same elements.
fn redirected(end: &End, temporary: &End) -> End {
    let View { crops, images, .. } = end.edge.view.clone();
    let view = View { crops, images, ..temporary.edge.view.clone() };
    End { edge: Edge { view, ..end.edge.clone() }, ..*temporary }
}

fn moving(
    whole: &Subproblem,
    leaf: Scheme,
    lengths: Vec<u64>,
    [load, store]: [End; 2],
) -> Subproblem {
    let (kind, only) = (Kind::C2c, Some(leaf));
    let (axes, convolution, cosine, around) = (Vec::new(), None, None, None);
    Subproblem { kind, lengths, axes, load, store, convolution, cosine, around, only, ..*whole }
}

fn steps(whole: &Subproblem, choices: &Choices) -> Vec<Subproblem> {
    let Some(around) = &whole.around else { return Vec::new() };
    let mut transform = Subproblem { around: None, ..whole.clone() };
    let mut before = Vec::new();
    let view = &whole.load.edge.view;
    if view.formula.is_some() {
        let values = packed_like(view, &around.extents[0], &[], view.format.is_complex());
        transform.load = redirected(&whole.load, &values);
        let ends = [stored_elements(&whole.load), values];
        before.push(moving(whole, Scheme::Map, around.extents[0].clone(), ends));
    }
    let view = &whole.store.edge.view;
    let results = packed_like(view, &around.extents[1], &around.summed, view.format.is_complex());
    let after = after_the_transform(whole, around, results.clone(), choices.split.unwrap_or(1));
    if !after.is_empty() {
        transform.store = redirected(&whole.store, &results);
    }
    [before, vec![transform], after].concat()
}

/// The moves from the transform's results to the output.
fn after_the_transform(
    whole: &Subproblem,
    around: &Around,
    mut from: End,
    partials: u64,
) -> Vec<Subproblem> {
    let (output, summed) = (stored_elements(&whole.store), &around.summed);
    let view = &output.edge.view;
    // What each move leaves of the terms.
    let has_map = view.formula.is_some() || partials < around.terms();
    let mut counts = Vec::from_iter(has_map.then_some(partials));
    let fewer = |count: &u64| (*count > 1).then(|| count.div_ceil(MOST_TERMS_A_MOVE));
    counts.extend(std::iter::successors(fewer(&partials), fewer));
    // Sums are not rounded to a half storage before they are complete.
    let rounds_at_last =
        view.storage != Storage::Full && (around.terms() > 1 || around.overlap.is_some());
    let ends_here = around.overlap.is_none() && !rounds_at_last;

    let (mut lengths, mut moves) = (around.extents[1].clone(), Vec::new());
    let is_complex = view.memory_format().is_complex();
    for (at, &count) in counts.iter().enumerate() {
        let (terms, before) = (terms_of(&lengths, summed), lengths.clone());
        summed.iter().for_each(|it| lengths[*it] = if *it == summed[0] { count } else { 1 });
        let next = packed_like(view, &lengths, summed, is_complex);
        let is_last = ends_here && at + 1 == counts.len();
        let mut to = if is_last { output.bare() } else { next.clone() };
        let (is_map, target) = (has_map && at == 0, &mut to.edge.view);
        if is_map {
            target.formula = view.formula.clone();
            target.format = if is_last { view.format } else { from.edge.view.format };
        }
        add_up(target, terms, count, next.span / count);
        moves.push(moving(
            whole,
            if is_map { Scheme::Map } else { Scheme::Sum },
            before,
            [from, to],
        ));
        from = next;
    }
    if let Some(overlap) = around.overlap {
        let (frames, order) = (from, &view.strides);
        let mut joined = lengths.clone();
        let hop = order[overlap.1] / order[overlap.0];
        (joined[overlap.0], joined[overlap.1]) =
            ((lengths[overlap.1] - 1) * hop + lengths[overlap.0], 1);
        from = packed_like(view, &joined, summed, is_complex);
        let mut to = if rounds_at_last { from.clone() } else { output.bare() };
        to.edge.view.strides[overlap.1] = hop * to.edge.view.strides[overlap.0];
        moves.push(overlap_add(whole, (lengths, overlap, hop), [frames, to]));
        lengths = joined;
    }
    if rounds_at_last {
        moves.push(moving(whole, Scheme::Sum, lengths, [from, output.bare()]));
    }
    moves
}

/// Counts the terms along the summed dimensions.
fn terms_of(lengths: &[u64], summed: &[usize]) -> Axis {
    let mut terms = Axis { length: 1, position: vec![0; lengths.len()] };
    for &dimension in summed.iter().filter(|dimension| lengths[**dimension] > 1) {
        terms.position[dimension] = terms.length;
        terms.length *= lengths[dimension];
    }
    terms
}

/// Makes a view add some terms into so many partial sums, `stride` apart.
fn add_up(view: &mut View, terms: Axis, partials: u64, stride: u64) {
    let adds = partials < terms.length;
    for (own, weight) in view.strides.iter_mut().zip(&terms.position).filter(|it| *it.1 > 0) {
        *own = if adds { 0 } else { weight * stride };
    }
    view.sum = adds.then_some(Sum { terms, partials, stride });
}

/// Each sample of the output gathers from the frames that cover it. It is sample `t` of the hop in
/// which frame `f` starts, and a new last dimension counts those frames.
fn overlap_add(
    whole: &Subproblem,
    (mut lengths, (along, across), hop): (Vec<u64>, (usize, usize), u64),
    [mut frames, mut output]: [End; 2],
) -> Subproblem {
    let (samples, count, last) = (lengths[along], lengths[across], lengths.len());
    let covering = samples.div_ceil(hop);
    (lengths[along], lengths[across]) = (hop, count + covering - 1);
    lengths.push(covering);
    let axis = |dimension, length| Axis {
        length,
        position: (0..=last).map(|other| u64::from(other == dimension)).collect(),
    };
    frames.edge.view.strides.push(0);
    output.edge.view.strides.push(0);
    let (terms, mut position) = (axis(last, covering), axis(along, 0).position);
    let (samples_of_a_frame, all_frames) = (axis(along, samples), axis(across, count));
    frames.edge.view.overlap = Some(Overlap {
        samples: samples_of_a_frame,
        frames: all_frames,
        terms: terms.position.clone(),
        hop,
    });
    add_up(&mut output.edge.view, terms, 1, 0);
    position[across] = hop;
    let output = output.bounded((count - 1) * hop + samples, position);
    moving(whole, Scheme::Sum, lengths, [frames, output])
}

pub(super) const SCHEME: Definition = Definition { choices, steps, has_pitch: false };
