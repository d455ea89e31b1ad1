//! Writes a scheme's steps, each starting where the one before ended.

use super::task::{End, Task};
use crate::problem::Kind;
use crate::recipe::Scheme;
use fftune_kernels::pass::{Edge, Operation};

pub(super) struct Chain<'a> {
    task: &'a Task,
    current: End,
    steps: Vec<Task>,
}

impl<'a> Chain<'a> {
    pub fn new(task: &'a Task) -> Self {
        Self { task, current: task.load.clone(), steps: Vec::new() }
    }

    /// Transforms along some axes. Of a real task, the step with its first axis is the real one.
    pub fn transform(mut self, axes: &[usize], to: End) -> Self {
        let is_real = self.task.kind != Kind::C2c && axes.first() == self.task.axes.first();
        let plain = Edge { operations: Vec::new(), ..to.edge.clone() };
        let next = End { edge: plain, likeness: to.likeness, span: to.span, rotation: None };
        self.steps.push(Task {
            kind: if is_real { self.task.kind } else { Kind::C2c },
            precision: self.task.precision,
            lengths: if is_real { self.task.lengths.clone() } else { self.task.complex_lengths() },
            axes: axes.to_vec(),
            load: std::mem::replace(&mut self.current, next),
            store: to,
            convolution: None,
            only: None,
            within_bluestein: self.task.within_bluestein,
        });
        self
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
    pub fn adjust(mut self, change: impl FnOnce(&mut Task)) -> Self {
        self.steps.last_mut().map(change);
        self
    }

    /// Adds an operation to the loads of the next step.
    pub fn loading_with(mut self, operation: Operation) -> Self {
        self.current.edge.operations.push(operation);
        self
    }

    pub fn steps(self) -> Vec<Task> {
        self.steps
    }
}

/// Applies a description of c2c and r2c steps to any kind: c2r takes them backwards.
pub(super) fn either_way(task: &Task, describe: impl FnOnce(&Task) -> Vec<Task>) -> Vec<Task> {
    match task.kind {
        Kind::C2r => {
            describe(&task.clone().reversed()).into_iter().rev().map(Task::reversed).collect()
        }
        _ => describe(task),
    }
}
