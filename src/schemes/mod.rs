//! The schemes: when each is legal, and what its children are.

mod bluestein;
mod chain;
mod convolution;
mod long;
mod partial;
mod real_even;
mod real_using_complex;
mod rotations;
mod rows_columns;
mod single;
mod task;
mod transposed;

pub(crate) use single::pass_of;
pub(crate) use task::{End, Likeness, Task};

use crate::error::{Error, Result};
use crate::recipe::{Choices, Scheme};
use fftune_kernels::numbers::divisors;

/// No temporary needs more padding to break up a power-of-two stride.
const MAX_PITCH: u64 = 4096;

pub(crate) struct Definition {
    pub scheme: Scheme,
    /// The legal choices, the likeliest first. None where the scheme does not apply.
    pub choices: fn(&Task) -> Vec<Choices>,
    /// The children's tasks, before fusion. None for a scheme that is one kernel.
    steps: fn(&Task, &Choices) -> Vec<Task>,
    /// Whether it has temporaries whose rows can be padded.
    pub has_pitch: bool,
}

/// Where two schemes are equally good, the planner takes the earlier one.
pub(crate) const SCHEMES: &[Definition] = &[
    single::LINE,
    single::PLANE,
    single::VOLUME,
    single::CONVOLUTION,
    real_even::LINE,
    real_even::PLANE,
    real_even::VOLUME,
    long::COLUMNS_THEN_COLUMNS,
    long::COLUMNS_THEN_ROWS,
    rows_columns::PLANE,
    rows_columns::VOLUME,
    partial::PLANE,
    partial::VOLUME,
    real_using_complex::SCHEME,
    bluestein::SCHEME,
    convolution::SPLIT,
    convolution::PLAIN,
    rotations::ROWS,
    rotations::COLUMNS,
    long::COLUMNS_ROWS_TRANSPOSE,
    long::THREE_TRANSPOSES,
    transposed::PLANE,
    transposed::VOLUME,
    rotations::TRANSPOSE_FIRST,
];

impl Definition {
    pub fn of(scheme: Scheme) -> Option<&'static Self> {
        SCHEMES.iter().find(|definition| definition.scheme == scheme)
    }

    /// None where the task's parent allows only another scheme.
    pub fn allowed_choices(&self, task: &Task) -> Vec<Choices> {
        let is_allowed = task.only.is_none_or(|only| only == self.scheme);
        if is_allowed { (self.choices)(task) } else { Vec::new() }
    }

    pub fn applies(&self, task: &Task) -> bool {
        !self.allowed_choices(task).is_empty()
    }

    /// The legal choices that agree with those that are given.
    pub fn choices_like(&self, task: &Task, given: &Choices) -> Result<Vec<Choices>> {
        let name = self.scheme.name();
        let mut choices = self.allowed_choices(task);
        if choices.is_empty() {
            return Err(Error::illegal(format!("{name} does not apply to {}", describe(task))));
        }
        // Too many lengths are legal to list them all.
        if let Some(padded) = given
            .padded
            .filter(|padded| choices[0].padded.is_some() && bluestein::can_pad(task, *padded))
        {
            choices = vec![Choices { padded: Some(padded), ..Choices::default() }];
        }
        fn agrees<T: PartialEq>(given: Option<T>, offered: Option<T>) -> bool {
            given.is_none() || given == offered
        }
        choices.retain(|offered| {
            agrees(given.split, offered.split)
                && agrees(given.padded, offered.padded)
                && agrees(given.rotation, offered.rotation)
                && agrees(given.axes, offered.axes)
                && given.pitch.is_none_or(|pitch| self.has_pitch && pitch <= MAX_PITCH)
                && given.fuse.is_none()
        });
        if choices.is_empty() {
            let node =
                crate::recipe::Node { choices: *given, ..crate::recipe::Node::new(self.scheme) };
            return Err(Error::illegal(format!(
                "the options of {node} are not legal for {}",
                describe(task)
            )));
        }
        Ok(choices
            .into_iter()
            .map(|offered| Choices { pitch: given.pitch, lag: given.lag, ..offered })
            .collect())
    }

    /// For choices that [`Definition::choices_like`] gave.
    pub fn steps(&self, task: &Task, choices: &Choices) -> Vec<Task> {
        (self.steps)(task, choices)
    }
}

/// A task in words, for messages.
pub(crate) fn describe(task: &Task) -> String {
    use crate::problem::Named;
    let lengths: Vec<_> = task.axes.iter().map(|axis| task.lengths[*axis].to_string()).collect();
    let what = if task.convolution.is_some() { "convolution" } else { task.kind.name() };
    match task.only {
        Some(only) if task.is_move() => format!("a {} step", only.name()),
        Some(only) => format!("{what} {}, which must be {}", lengths.join("x"), only.name()),
        None => format!("{what} {}", lengths.join("x")),
    }
}

/// The one choice of a scheme that has nothing to choose, where it applies.
fn plainly(applies: bool) -> Vec<Choices> {
    if applies { vec![Choices::default()] } else { Vec::new() }
}

/// Every proper factor of `length` as a split, ordered by `distance` from the ideal.
fn splits(length: u64, distance: impl Fn(f64) -> f64) -> Vec<Choices> {
    let proper = divisors(length).into_iter().filter(|split| (2..length).contains(split));
    let mut ranked: Vec<_> = proper.map(|split| (distance((split as f64).log2()), split)).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked
        .into_iter()
        .map(|(_, split)| Choices { split: Some(split), ..Choices::default() })
        .collect()
}

fn split_of(choices: &Choices) -> u64 {
    choices.split.unwrap_or(1)
}
