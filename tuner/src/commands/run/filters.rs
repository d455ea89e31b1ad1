//! The filters of a convolution. Any of another shape or type were made for another problem.

use super::shapes::{is_joined_from, tuple};
use crate::failure::{Failure, Result};
use crate::npy::{Array, Loaded, type_name};
use fftune::{Filters, Problem, Storage};
use std::path::Path;

/// `loops` are the data's axes that are not transformed.
pub fn read(problem: &Problem, loops: &[u64], path: Option<&Path>) -> Result<Option<Array>> {
    let refuse = |reason: String| Err(Failure::BadInput(format!("invalid filter: {reason}")));
    let Some(filters) = problem.filters() else {
        return path.map_or(Ok(None), |_| refuse(format!("{problem} takes none; see --kind")));
    };
    let describe = |shape: &[u64], number: &str| {
        format!("{} elements of {number} in shape {}", shape.iter().product::<u64>(), tuple(shape))
    };
    let number = type_name(problem.precision(), Storage::Full, !filters.is_real());
    let needed = describe(&whole_shape(filters), &number);
    let Some(path) = path else {
        return refuse(format!(
            "0 elements were given, and {problem} needs {needed}; see --filter"
        ));
    };
    let array = Loaded::read(path)?.into_array(problem.precision(), Storage::Full);
    let found = type_name(array.precision, array.storage, array.is_complex);
    if found != number || !fits(&array.shape, filters, loops) {
        let (path, given) = (path.display(), describe(&array.shape, &found));
        return refuse(format!(
            "{path} has {given}, and {problem} needs {needed}; see --filters and --filter-type"
        ));
    }
    Ok(Some(array))
}

/// With `--axes`, a problem may list its lengths in another order than a filter has them.
fn shape_of_one(filters: &Filters) -> Vec<u64> {
    let axes = filters.strides().iter().zip(filters.lengths());
    let mut long: Vec<_> = axes.filter(|(_, length)| **length > 1).collect();
    long.sort_unstable();
    let mut next_long = || long.pop().map_or(1, |(_, length)| *length);
    filters.lengths().iter().rev().map(|length| if *length > 1 { next_long() } else { 1 }).collect()
}

fn whole_shape(filters: &Filters) -> Vec<u64> {
    Some(filters.count())
        .filter(|count| *count > 1)
        .into_iter()
        .chain(shape_of_one(filters))
        .collect()
}

fn without_leading_ones(shape: &[u64]) -> &[u64] {
    &shape[shape.iter().take_while(|length| **length == 1).count()..]
}

/// Items take the filters in turn. Filters along several axes look as if they broadcast against the
/// loops, so they fit only where that comes to the same.
fn fits(shape: &[u64], filters: &Filters, loops: &[u64]) -> bool {
    let leading = shape.strip_suffix(&shape_of_one(filters)[..]).map(without_leading_ones);
    match leading {
        Some(axes) if axes.len() > 1 => {
            let is_plain = without_leading_ones(loops).len() < 2 && !axes.contains(&1);
            axes.iter().product::<u64>() == filters.count() && (is_plain || loops.ends_with(axes))
        }
        None if filters.count() > 1 && without_leading_ones(shape).contains(&1) => false,
        _ => is_joined_from(shape, &whole_shape(filters)),
    }
}
