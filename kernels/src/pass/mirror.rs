//! The steps of real transforms, which combine each point with its mirror image.
//!
//! The spectrum of real data is *Hermitian*: `Y[-k] = conj(Y[k])`. So memory holds only the half up to
//! the middle of the first axis, and one complex transform can do two real ones.

use super::{Axis, Rewrite};

/// Each has a meaning on either side. `w(n)` stands for `exp(-2 pi i / n)`, and `j` for the position
/// along all axes but the first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Mirror {
    /// The pass runs over the whole array. Past the middle of the first axis, a load gives the
    /// conjugate of the point with every axis negated, and a store does nothing. Points that are their
    /// own image load as real.
    Unfold { axes: Vec<Axis> },
    /// Likewise for a line of odd length, where the pass runs over the positions whose remainder by
    /// `period` is at most half of that. A store writes those past the middle as their images, but
    /// for the multiples of `period`, whose images it has too.
    Fold { axis: Axis, period: u64 },
    /// The real step of a transform whose `h = axes[0].length` points are pairs of reals.
    ///
    /// A load *joins*, before c2r. With `a = Y[k, j]` and `b = conj(Y[h - k, -j])`, it gives
    /// `(a + b) + i w(2h)^k (a - b)`. At `k = 0` the columns `Y[0, .]` and `Y[h, .]` count only with
    /// their Hermitian part, `(Y[., j] + conj(Y[., -j])) / 2`.
    ///
    /// A store *splits*, after r2c. With `a = Z[k % h, j]` and `b = conj(Z[(h - k) % h, -j])`, it gives
    /// `((a + b) - i w(2h)^k (a - b)) / 2` for `k` in `0..=h`. Position `h` is the point whose first
    /// coordinate is one past the last position below `h`. The position is either the first coordinate,
    /// or `line + P * first coordinate`, where `line` runs over `0..P` in the leading loops.
    Pairs { axes: Vec<Axis> },
    /// Splits on a load too. That pass has rank 0 and runs over all `h + 1` positions, with no `j`.
    Split { axis: Axis },
    /// The real step for rows of odd length, of which each two are the parts of one complex row.
    ///
    /// A load joins them. With `a` and `b` as `Unfold` gives rows `j` and `j + rows.pairs()`, it gives
    /// `a + i b`, or if the rows are transformed, `(a + b) + i w(rows)^j (a - b)`. Past the last row,
    /// `b` is zero. The first column counts only with its Hermitian part.
    ///
    /// A store splits them. With `z` a point and `c` the conjugate of its image, `a = (z + c) / 2` and
    /// `b = (z - c) / 2i`. The two rows get `a` and `b`, or if they are transformed, `a + w(rows)^j b`
    /// and `a - w(rows)^j b`, up to the middle of the first axis.
    Rows { axes: Vec<Axis>, rows: RowPairs },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RowPairs {
    /// Across all of the rows. The pass has one coordinate there for each pair.
    pub axis: Axis,
    /// Whether the pass transforms along that axis too. Each pair is then of two neighbours.
    pub are_transformed: bool,
}

impl RowPairs {
    pub fn pairs(&self) -> u64 {
        self.axis.length.div_ceil(2)
    }
}

impl Mirror {
    /// Those that an image has negated.
    pub fn axes(&self) -> &[Axis] {
        match self {
            Self::Unfold { axes } | Self::Pairs { axes } | Self::Rows { axes, .. } => axes,
            Self::Fold { axis, .. } | Self::Split { axis } => std::slice::from_ref(axis),
        }
    }

    pub fn map_weights(&mut self, rewrite: Rewrite) {
        let (axes, rows) = match self {
            Self::Unfold { axes } | Self::Pairs { axes } => (&mut axes[..], None),
            Self::Fold { axis, .. } | Self::Split { axis } => (std::slice::from_mut(axis), None),
            Self::Rows { axes, rows } => (&mut axes[..], Some(&mut rows.axis)),
        };
        axes.iter_mut().chain(rows).for_each(|axis| rewrite(&mut axis.position));
    }
}
