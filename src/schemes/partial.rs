//! Shares Y between two kernels: X with one of its factors, then the other with Z, if there is one.
//!
//! A volume whose planes fit in no tile so takes two passes instead of three.

use super::chain::{Chain, either_way};
use super::{Definition, Task, split_of, splits};
use crate::problem::Kind;
use crate::recipe::{Choices, Scheme};

/// The second tile holds about this many bits' worth of columns side by side.
const WIDTH_BITS: f64 = 3.0;

/// Splits that make the two tiles equally large come first.
fn choices(task: &Task, rank: usize) -> Vec<Choices> {
    if task.axes.len() != rank || !(task.kind == Kind::C2c || task.is_even_real()) {
        return Vec::new();
    }
    let lengths = task.complex_lengths();
    let bits = |axis: &usize| (lengths[*axis] as f64).log2();
    let ideal =
        (task.axes[1..].iter().map(bits).sum::<f64>() + WIDTH_BITS - bits(&task.axes[0])) / 2.0;
    splits(task.length(1), |split_bits| (split_bits - ideal).abs())
}

fn steps(task: &Task, choices: &Choices) -> Vec<Task> {
    either_way(task, |task| {
        let (task, rest, twiddle) = task.split(task.axes[1], split_of(choices));
        let (first_axes, second_axes) = (&task.axes[..2], [&[rest], &task.axes[2..]].concat());
        Chain::new(&task)
            .transform(first_axes, task.like_result(&[first_axes, &second_axes].concat()))
            .only(Scheme::PlaneSingle)
            .loading_with(twiddle)
            .transform(&second_axes, task.store.clone())
            .only(if second_axes.len() == 1 { Scheme::Line } else { Scheme::PlaneSingle })
            .steps()
    })
}

pub(super) const PLANE: Definition = Definition {
    scheme: Scheme::PlanePartial,
    choices: |task| choices(task, 2),
    steps,
    has_pitch: false,
};
pub(super) const VOLUME: Definition = Definition {
    scheme: Scheme::VolumePartial,
    choices: |task| choices(task, 3),
    steps,
    has_pitch: false,
};
