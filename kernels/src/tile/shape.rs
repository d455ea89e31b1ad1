//! A tile as a box of digits, and the phases that transform one digit each.
//!
//! An axis of length `a * b * c` is three digits. Its stages run in place, so a phase reads and
//! writes the same slots of shared memory and one barrier separates it from the next. The digits'
//! weights are reversed between load and store, which is all the reordering there is.

use super::lines::Lines;
use crate::pass::{Operation, Pass, Side};
use crate::radices;
use crate::spec::{Limits, MAX_DIRECT_RADIX, Settings, Unfit};

/// The most values that a thread holds across a half-size exchange.
pub const MAX_HELD_VALUES: u64 = 64;
/// Keeps indices within a tile in 32 bits, also where no shared memory limits its size.
const MAX_TILE_POINTS: u64 = 1 << 20;
const MAX_RESIDENT_BLOCKS: u32 = 32;
/// Shared memory set aside for a pipeline's ticket.
pub const TICKET_BYTES: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Group {
    Axis(usize),
    /// A factor of `prime - 1`, within the digit of that place.
    Rader(usize),
    Line,
    /// The second side of a transpose's tile.
    Cross,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Digit {
    pub group: Group,
    pub size: u64,
    /// Within its group, before it is transformed.
    pub time_weight: u64,
    /// Likewise, afterwards.
    pub frequency_weight: u64,
}

impl Digit {
    pub fn needs_rader(&self) -> bool {
        matches!(self.group, Group::Axis(_)) && self.size > MAX_DIRECT_RADIX.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Only moves points, between global and shared memory.
    Copy,
    /// Butterflies along a digit, then twiddles.
    Forward(usize),
    /// The middle of a convolution: butterflies, the product, and butterflies again.
    Turn(usize),
    /// The transpose of `Forward`, which brings a convolution back to natural order.
    Back(usize),
    /// Combines mirrored points of a real transform, and stores them.
    SplitPairs,
}

impl Phase {
    pub fn digit(self) -> Option<usize> {
        match self {
            Self::Forward(digit) | Self::Turn(digit) | Self::Back(digit) => Some(digit),
            Self::Copy | Self::SplitPairs => None,
        }
    }
}

/// A pass and its settings, checked against each other and the device.
pub struct Shape<'a> {
    pub(super) pass: &'a Pass,
    pub(super) settings: &'a Settings,
    pub(super) lines: Lines<'a>,
    pub(super) digits: Vec<Digit>,
    pub(super) phases: Vec<Phase>,
    is_pipelined: bool,
}

fn push_group(digits: &mut Vec<Digit>, group: Group, radices: &[u32]) {
    let length: u64 = radices.iter().copied().map(u64::from).product();
    let mut frequency_weight = 1;
    for size in radices.iter().copied().map(u64::from) {
        digits.push(Digit {
            group,
            size,
            time_weight: length / frequency_weight / size,
            frequency_weight,
        });
        frequency_weight *= size;
    }
}

fn convolution_phases(digits: std::ops::Range<usize>) -> impl Iterator<Item = Phase> {
    let outer = digits.start..digits.end - 1;
    outer
        .clone()
        .map(Phase::Forward)
        .chain([Phase::Turn(outer.end)])
        .chain(outer.rev().map(Phase::Back))
}

/// What can be said of settings from the transformed lengths alone.
pub(crate) fn check_settings(
    settings: &Settings,
    lengths: &[u64],
    limits: Limits,
) -> Result<(), Unfit> {
    if !(1..=limits.threads).contains(&settings.threads) {
        return Err(Unfit(format!(
            "a block has 1 to {} threads, not {}",
            limits.threads, settings.threads
        )));
    }
    let points = lengths
        .iter()
        .fold(u64::from(settings.width), |points, length| points.saturating_mul(*length));
    if !(1..=MAX_TILE_POINTS).contains(&points) {
        return Err(Unfit(format!("a tile has 1 to {MAX_TILE_POINTS} points")));
    }
    if settings.resident_blocks > MAX_RESIDENT_BLOCKS {
        return Err(Unfit(format!("no compute unit holds over {MAX_RESIDENT_BLOCKS} blocks")));
    }
    if settings.radices.len() != lengths.len() {
        return Err(Unfit(format!("the kernel needs radices for {} axes", lengths.len())));
    }
    for (radices, &length) in settings.radices.iter().zip(lengths) {
        let product =
            radices.iter().try_fold(1u64, |product, &radix| product.checked_mul(radix.into()));
        if product != Some(length)
            || radices.is_empty()
            || (radices.len() > 1 && radices.contains(&1))
        {
            return Err(Unfit(format!("the radices {radices:?} are no factorisation of {length}")));
        }
        for (stage, &radix) in
            radices.iter().enumerate().filter(|(_, radix)| **radix > MAX_DIRECT_RADIX)
        {
            if stage + 1 < radices.len() || radices::rader(radix).is_none() {
                return Err(Unfit(format!(
                    "radix {radix} is over {MAX_DIRECT_RADIX}, and is not a last, prime radix fit for Rader's algorithm"
                )));
            }
        }
    }
    Ok(())
}

impl<'a> Shape<'a> {
    /// `item_loops` is `None` outside a pipeline.
    pub fn new(
        pass: &'a Pass,
        settings: &'a Settings,
        item_loops: Option<usize>,
        limits: Limits,
    ) -> Result<Self, Unfit> {
        check_settings(settings, &pass.lengths[..pass.rank], limits)?;
        if pass.convolution.is_some()
            && settings.radices.concat().iter().any(|radix| *radix > MAX_DIRECT_RADIX)
        {
            return Err(Unfit(format!("a convolution has no radix over {MAX_DIRECT_RADIX}")));
        }
        let lines = Lines::new(pass, settings, item_loops)?;
        let mut digits = Vec::new();
        for (axis, radices) in settings.radices.iter().enumerate() {
            push_group(&mut digits, Group::Axis(axis), radices);
        }
        let mut shape = Self {
            pass,
            settings,
            lines,
            digits,
            phases: Vec::new(),
            is_pipelined: item_loops.is_some(),
        };
        shape.add_phases();
        push_group(&mut shape.digits, Group::Line, &[settings.width]);
        push_group(&mut shape.digits, Group::Cross, &[shape.lines.height() as u32]);
        shape.check_resources(limits)?;
        Ok(shape)
    }

    fn add_phases(&mut self) {
        let mut stages = Vec::new();
        if self.pass.convolution.is_some() {
            stages.extend(convolution_phases(0..self.digits.len()));
        } else {
            for digit in self.stage_order() {
                match radices::rader(self.digits[digit].size as u32) {
                    None => stages.push(Phase::Forward(digit)),
                    Some(radices) => {
                        let start = self.digits.len();
                        push_group(&mut self.digits, Group::Rader(digit), &radices);
                        stages.extend(convolution_phases(start..self.digits.len()));
                    }
                }
            }
        }
        let permutes =
            |phase: Option<&Phase>| phase.is_some_and(|phase| self.rader_parent(*phase).is_some());
        let transposes = self.lines.height() > 1;
        let copy_in = stages.is_empty() || self.settings.staged_load || permutes(stages.first());
        let copy_out = transposes || self.settings.staged_store || permutes(stages.last());
        self.phases.extend(copy_in.then_some(Phase::Copy));
        self.phases.extend(stages);
        let splits = self.pass.store.split_pairs().is_some();
        self.phases.extend(splits.then_some(Phase::SplitPairs).or(copy_out.then_some(Phase::Copy)));
    }

    /// Starts and ends on the slowest axis where it can, which leaves whole rows to the threads
    /// that load and store. Joining real pairs is cheaper along the rows, so it starts there.
    fn stage_order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.digits.len()).collect();
        let joins = self
            .pass
            .load
            .operations
            .iter()
            .any(|operation| matches!(operation, Operation::JoinPairs { .. }));
        let slowest =
            self.digits.iter().position(|digit| digit.group == Group::Axis(self.pass.rank - 1));
        if let Some(slowest) = slowest.filter(|_| !joins || self.settings.radices[0].len() == 1) {
            order[..=slowest].rotate_right(1);
        }
        order
    }

    fn check_resources(&self, limits: Limits) -> Result<(), Unfit> {
        let (needed, limit) = (self.unpadded_bytes(), self.most_shared_bytes(limits));
        if self.points() > MAX_TILE_POINTS || needed > limit {
            return Err(Unfit(format!(
                "the tile needs {needed} bytes of shared memory, over the limit of {limit}"
            )));
        }
        let holds = |phase: &Phase| {
            let plain = *phase != Phase::SplitPairs && self.rader_parent(*phase).is_none();
            plain
                && self.items(*phase).div_ceil(self.settings.threads.into()) * self.radix(*phase)
                    <= MAX_HELD_VALUES
        };
        if self.settings.half_exchange && !self.phases.iter().all(holds) {
            return Err(Unfit(format!(
                "a half-size exchange needs plain stages, and at most {MAX_HELD_VALUES} points a thread"
            )));
        }
        Ok(())
    }

    pub(super) fn most_shared_bytes(&self, limits: Limits) -> u64 {
        (limits.shared_bytes - if self.is_pipelined { TICKET_BYTES } else { 0 }).into()
    }

    pub(super) fn rader_parent(&self, phase: Phase) -> Option<usize> {
        match self.digits[phase.digit()?].group {
            Group::Rader(parent) => Some(parent),
            _ => None,
        }
    }

    pub(super) fn points(&self) -> u64 {
        self.pass.line_points() * u64::from(self.settings.width) * self.lines.height()
    }

    /// The size of a slot in shared memory.
    pub(super) fn slot_bytes(&self) -> u64 {
        self.pass.precision.real_bytes() * if self.settings.half_exchange { 1 } else { 2 }
    }

    pub(super) fn unpadded_bytes(&self) -> u64 {
        if self.phases.len() > 1 { self.points() * self.slot_bytes() } else { 0 }
    }

    /// Points that one thread handles together in a phase.
    pub(super) fn radix(&self, phase: Phase) -> u64 {
        phase.digit().map_or(1, |digit| self.digits[digit].size)
    }

    pub(super) fn items(&self, phase: Phase) -> u64 {
        let points = match self.rader_parent(phase).map(|parent| self.digits[parent].size) {
            Some(prime) => self.points() / prime * (prime - 1),
            None => self.points(),
        };
        points / self.radix(phase)
    }

    /// The weight of a digit in the coordinate that one side sees.
    pub(super) fn weight(&self, digit: &Digit, side: Side) -> u64 {
        if side == Side::Load || self.pass.convolution.is_some() {
            digit.time_weight
        } else {
            digit.frequency_weight
        }
    }

    /// The tile's digits by their stride in one side's global memory, smallest first.
    pub(super) fn memory_order(&self, side: Side) -> Vec<usize> {
        let edge = self.pass.edge(side);
        let stride = |digit: &Digit| match digit.group {
            Group::Axis(axis) => Some(edge.strides[axis].saturating_mul(self.weight(digit, side))),
            Group::Line => Some(self.lines.line_stride(edge)),
            Group::Cross => self.lines.cross.map(|dimension| edge.strides[dimension]),
            Group::Rader(_) => None,
        };
        let mut order: Vec<_> =
            (0..self.digits.len()).filter_map(|at| Some((stride(&self.digits[at])?, at))).collect();
        order.sort_unstable();
        order.into_iter().map(|(_, at)| at).filter(|at| self.digits[*at].size > 1).collect()
    }

    pub(super) fn members(&self, group: Group) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.digits.len()).filter(move |at| self.digits[*at].group == group)
    }

    /// Tiles for each outer index, or for each item of a pipeline.
    pub fn tiles(&self, outer_count: u64) -> u64 {
        self.lines.tiles(outer_count)
    }
}
