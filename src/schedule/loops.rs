//! Orders and merges the loops of a pass, so that a tile's lines are neighbours in memory.

use crate::error::{Error, Result};
use fftune_kernels::pass::{Pass, merge_dimensions};
pub(crate) use fftune_kernels::traffic::is_columns;

/// Arranges all loops but the last `fixed`.
pub(crate) fn arrange(pass: &mut Pass, fixed: usize) -> Result<()> {
    let end = pass.lengths.len() - fixed;
    let leading = if is_columns(pass, &pass.store) && !is_columns(pass, &pass.load) {
        &pass.store
    } else {
        &pass.load
    };
    let mirrored = |dimension: usize| {
        pass.mirrored_axis().map(|axis| axis.position[dimension]).filter(|weight| *weight > 0)
    };
    let mut order: Vec<_> = (0..pass.lengths.len()).collect();
    order[pass.rank..end].sort_by_key(|&dimension| {
        (mirrored(dimension).unwrap_or(u64::MAX), leading.view.spacing(dimension))
    });
    pass.reorder(&order);
    let mut lengths = std::mem::take(&mut pass.lengths);
    merge_dimensions(&mut lengths, pass.rank..end, |rewrite| pass.map_weights(rewrite));
    pass.lengths = lengths;
    check_real_step(pass)
}

/// A pass can tell the halves of a real transform apart only if it finishes that transform.
fn check_real_step(pass: &Pass) -> Result<()> {
    let Some(axis) = pass.mirrored_axis() else { return Ok(()) };
    let mut period = 1;
    for dimension in (pass.rank..).take(pass.mirrored_loops()) {
        period *= if axis.position[dimension] == period { pass.lengths[dimension] } else { 0 };
    }
    let finishes = pass.rank > 0 && period > 0 && axis.position[0] == period;
    if pass.store.row_pairs().is_some() && !(finishes && period == 1) {
        return Err(Error::illegal("paired rows of r2c need one kernel for the whole transform"));
    }
    if finishes && (period == 1 || period * pass.lengths[0] == axis.length) {
        return Ok(());
    }
    Err(Error::illegal(
        "the real step can only be fused into a last pass that transforms, and is not padded",
    ))
}
