//! Writes a scheme's steps, each starting where the one before ended.

use super::{End, Scheme, Subproblem};
use crate::problem::Kind;

pub(super) struct Chain<'a> {
    subproblem: &'a Subproblem,
    current: End,
    steps: Vec<Subproblem>,
}

impl<'a> Chain<'a> {
    pub fn new(subproblem: &'a Subproblem) -> Self {
        Self { subproblem, current: subproblem.load.clone(), steps: Vec::new() }
    }

    /// Transforms along some axes. Of a real subproblem, the step with its first axis is the real one.
    pub fn transform(mut self, axes: &[usize], to: End) -> Self {
        let is_real =
            self.subproblem.kind != Kind::C2c && axes.first() == self.subproblem.axes.first();
        let other_axis = self.subproblem.axes.iter().find(|axis| !axes.contains(axis));
        self.steps.push(Subproblem {
            kind: if is_real { self.subproblem.kind } else { Kind::C2c },
            precision: self.subproblem.precision,
            lengths: if is_real {
                self.subproblem.lengths.clone()
            } else {
                self.subproblem.complex_lengths()
            },
            axes: axes.to_vec(),
            rows: other_axis.copied().or(self.subproblem.rows),
            load: std::mem::replace(&mut self.current, to.bare()),
            store: to,
            convolution: None,
            cosine: None,
            around: None,
            mixing_side: None,
            only: None,
            within_bluestein: self.subproblem.within_bluestein,
        });
        self
    }

    /// The last transform of a convolution, which for real data is c2r.
    pub fn transform_back(self, axes: &[usize], to: End) -> Self {
        let kind = if self.subproblem.kind == Kind::C2c { Kind::C2c } else { Kind::C2r };
        self.transform(axes, to).adjust(|step| step.kind = kind)
    }

    /// A step that transforms nothing, and so can be fused into a neighbour.
    pub fn carry(self, leaf: Scheme, to: End) -> Self {
        self.transform(&[], to).only(leaf)
    }

    pub fn transpose(self, to: End) -> Self {
        self.carry(Scheme::Transpose, to)
    }

    /// Allows only one scheme for the step just added.
    pub fn only(self, scheme: Scheme) -> Self {
        self.adjust(|step| step.only = Some(scheme))
    }

    /// Changes the step just added.
    pub fn adjust(mut self, change: impl FnOnce(&mut Subproblem)) -> Self {
        self.steps.last_mut().map(change);
        self
    }

    /// Changes how the next step sees the data that the last one left.
    pub fn reading(mut self, change: impl FnOnce(End) -> End) -> Self {
        self.current = change(self.current);
        self
    }

    pub fn steps(self) -> Vec<Subproblem> {
        self.steps
    }
}

/// Applies a description of c2c and r2c steps to any kind: c2r takes them backwards.
pub(super) fn either_way(
    subproblem: &Subproblem,
    describe: impl FnOnce(&Subproblem) -> Vec<Subproblem>,
) -> Vec<Subproblem> {
    match subproblem.kind {
        Kind::C2r => describe(&subproblem.clone().reversed())
            .into_iter()
            .rev()
            .map(Subproblem::reversed)
            .collect(),
        _ => describe(subproblem),
    }
}
