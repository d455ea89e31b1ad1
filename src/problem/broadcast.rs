//! Fits operands, sums and overlapping rows to the dimensions of a request: its lengths, then its loops.

use super::expressions::{OVERLAP_ADD, PLACES, SUM};
use super::operand::{self, Operand};
use super::text::join;
use super::validate::{MAX_RANK, OUTPUT, require};
use super::{Placement, Problem, ProblemBuilder, overlap};
use crate::error::{Error, Result};

/// As NumPy writes a shape, from lengths that are fastest first.
fn shape(lengths: &[u64]) -> String {
    format!("({})", join(lengths.iter().rev(), ", "))
}

impl ProblemBuilder {
    /// For a valid request: the same with its loops as long as the operands make them, with operands
    /// that have every dimension, and with the summed dimensions marked.
    pub(super) fn broadcast(mut self) -> Result<Self> {
        let (rank, axes) = (self.lengths.len(), self.transformed_dimensions());
        let own = [self.lengths.clone(), self.loop_lengths()].concat();
        let ranks = self.expressions.operands.iter().map(|(_, operand)| operand.lengths.len());
        let most = ranks.max().unwrap_or(0);
        require(most <= rank.max(MAX_RANK).max(own.len()), operand::FIELD, || {
            format!("{most} dimensions are past the limit of {MAX_RANK}")
        })?;
        let mut all = own.clone();
        all.resize(most.max(own.len()), 1);
        for (_, operand) in &self.expressions.operands {
            for (at, length) in operand.lengths.iter().enumerate() {
                all[at] = if all[at] == 1 && !axes.contains(&at) { *length } else { all[at] };
            }
        }
        self.check_shapes(&all, most)?;
        let shown = if self.axes.is_none() {
            all.len()
        } else if self.batch > 1 {
            rank
        } else {
            rank.max(most)
        };
        self.output.dropped = self.summed_dimensions(all.len(), shown)?;
        let grows = |at: usize| all[at] > own.get(at).copied().unwrap_or(1);
        if (0..all.len()).any(grows) {
            require(self.placement == Placement::OutOfPlace, "placement", || {
                "in place, the input cannot be broadcast against a larger operand".into()
            })?;
            let input = self.layouts().0;
            let mut steps = [input.strides, input.distances].concat();
            steps.resize(all.len(), 0);
            (0..all.len()).filter(|at| grows(*at)).for_each(|at| steps[at] = 0);
            self.input.distances = Some(steps.split_off(rank));
            self.input.strides = Some(steps);
            self.lengths = all[..rank].to_vec();
            self.batch = all[rank..].iter().fold(1, |batch, length| length.saturating_mul(batch));
            self.loops = (all.len() > rank + 1).then(|| all[rank..].to_vec());
        }
        let count = rank + self.loop_lengths().len();
        self.output.dropped.retain(|dimension| *dimension < count);
        for (_, Operand { lengths, strides, .. }) in &mut self.expressions.operands {
            lengths.resize(count, 1);
            strides.resize(count, 0);
            for (length, stride) in lengths.iter_mut().zip(strides) {
                (*length, *stride) =
                    if *length == 1 || *stride == 0 { (1, 0) } else { (*length, *stride) };
            }
        }
        self.check_sum()?;
        Ok(self)
    }

    /// `all` has the lengths of the dimensions once they are broadcast.
    fn check_shapes(&self, all: &[u64], operands_rank: usize) -> Result<()> {
        let (input, output) = self.layouts();
        let mut spectrum = self.lengths.clone();
        if self.transform.kind() != super::Kind::C2c {
            let halved = self.transformed_dimensions()[0];
            spectrum[halved] = spectrum[halved] / 2 + 1;
        }
        let arrays = [("input", input.extents), ("spectrum", spectrum), ("output", output.extents)];
        for (at, (what, extents)) in arrays.into_iter().enumerate() {
            let mut lengths = all.to_vec();
            self.transformed_dimensions().into_iter().for_each(|it| lengths[it] = extents[it]);
            let names =
                self.expressions.parsed[at].iter().flat_map(|expression| expression.names());
            let operands = &self.expressions.operands;
            for (name, operand) in names.filter_map(|name| operands.iter().find(|it| it.0 == *name))
            {
                let fits =
                    operand.lengths.iter().zip(&lengths).all(|(own, its)| [1, *its].contains(own));
                require(fits, PLACES[at], || {
                    let has_batch = self.batch > 1 || operands_rank > extents.len();
                    let whole =
                        shape(&lengths[..if has_batch { lengths.len() } else { extents.len() }]);
                    let own = shape(&operand.lengths);
                    format!(
                        "{name} has the shape {own}, which does not broadcast against the {what}'s {whole}"
                    )
                })?;
            }
        }
        Ok(())
    }

    /// Numbers from 0 count from the slowest of the first `shown` dimensions.
    fn summed_dimensions(&self, count: usize, shown: usize) -> Result<Vec<usize>> {
        let mut dimensions = Vec::new();
        for &axis in &self.expressions.sum {
            let from_fastest =
                if axis < 0 { -1 - i64::from(axis) } else { shown as i64 - 1 - i64::from(axis) };
            let dimension = usize::try_from(from_fastest).ok().filter(|it| *it < count);
            let is_hidden = |it: &usize| *it >= shown && self.batch == 1;
            let dimension = dimension.filter(|it| !is_hidden(it)).ok_or_else(|| {
                Error::invalid(SUM, format!("axis {axis} is out of range for {shown} dimension(s)"))
            })?;
            require(!self.transformed_dimensions().contains(&dimension), SUM, || {
                format!("axis {axis} is transformed, and only the others can be summed")
            })?;
            require(!dimensions.contains(&dimension), SUM, || {
                format!("axis {axis} is named twice")
            })?;
            dimensions.push(dimension);
        }
        Ok(dimensions)
    }

    fn check_sum(&self) -> Result<()> {
        let options =
            [(SUM, !self.expressions.sum.is_empty()), (OVERLAP_ADD, self.output.overlaps)];
        for (field, is_given) in options {
            require(!is_given || self.placement == Placement::OutOfPlace, field, || {
                "it cannot be in place, since the output is smaller than the input".into()
            })?;
        }
        Ok(())
    }

    /// Once the dimensions are sorted, only a distance of 0 says which are summed.
    pub(super) fn check_nothing_else_is_dropped(&self) -> Result<()> {
        let output = self.layouts().1;
        let lengths = [output.extents, self.loop_lengths()].concat();
        let steps = output.strides.iter().chain(&output.distances).enumerate();
        let mut repeated = steps.filter(|(at, step)| **step == 0 && lengths[*at] > 1);
        require(
            self.output.dropped.is_empty()
                || repeated.all(|it| self.output.dropped.contains(&it.0)),
            OUTPUT.strides,
            || {
                "output elements overlap, with a step of 0 along a dimension that is not summed"
                    .into()
            },
        )
    }
}

/// The axis and the loop whose rows overlap, among the dimensions of an output that overlaps.
pub(super) fn overlapping_rows(
    problem: &Problem,
    dimensions: &[(u64, u64)],
) -> Result<(usize, usize)> {
    let rank = problem.lengths.len();
    let are_the_only = |&(axis, frames): &(usize, usize)| {
        let ((extent, stride), (count, distance)) = (dimensions[axis], dimensions[rank + frames]);
        let hop = distance.checked_div(stride).filter(|hop| hop * stride == distance);
        hop.filter(|hop| count > 1 && (1..extent).contains(hop)).is_some_and(|hop| {
            let mut joined = dimensions.to_vec();
            (joined[axis].0, joined[rank + frames].0) = ((count - 1) * hop + extent, 1);
            !overlap::overlaps(&joined)
        })
    };
    let mut pairs = (0..rank).flat_map(|axis| (0..problem.loops.len()).map(move |it| (axis, it)));
    pairs.find(are_the_only).ok_or_else(|| {
        let reason = "output elements overlap in another way than rows that follow each other along one loop";
        Error::invalid(OVERLAP_ADD, reason)
    })
}
