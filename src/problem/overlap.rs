//! Decides exactly whether two elements of a layout share an index.

use super::extent;

/// `axes` are lengths with their strides, and must span no more than a legal buffer.
///
/// Two elements collide when some steps along the axes, not all zero, cancel out. The steps along
/// the two longest axes are solved for. Those along the others are tried in turn: a few million
/// at worst, because there are no more elements than indices.
pub(super) fn overlaps(axes: &[(u64, u64)]) -> bool {
    let mut axes: Vec<_> = axes.iter().copied().filter(|(length, _)| *length > 1).collect();
    axes.sort_by_key(|(_, stride)| *stride);
    if (0..axes.len()).all(|axis| axes[axis].1 >= extent(&axes[..axis])) {
        return false;
    }
    let elements = axes.iter().fold(1u64, |product, (length, _)| product.saturating_mul(*length));
    if axes[0].1 == 0 || elements > extent(&axes) {
        return true;
    }
    axes.sort_unstable_by(|a, b| b.cmp(a));
    let axis = |index: usize| {
        let (length, stride) = axes.get(index).copied().unwrap_or((1, 0));
        Axis { steps: i128::from(length) - 1, stride: stride.into() }
    };
    let (pair, third, fourth) = (Pair::new(axis(0), axis(1)), axis(2), axis(3));
    pair.collides_with_itself()
        || (0..=third.steps).any(|along_third| {
            (-fourth.steps..=fourth.steps).any(|along_fourth| {
                (along_third, along_fourth) != (0, 0)
                    && pair.reaches(along_third * third.stride + along_fourth * fourth.stride)
            })
        })
}

#[derive(Clone, Copy)]
struct Axis {
    /// The most steps that fit, either way.
    steps: i128,
    stride: i128,
}

/// Two axes, with their strides divided by their greatest common divisor.
struct Pair {
    first: Axis,
    second: Axis,
    divisor: i128,
    /// Of the first stride, modulo the second.
    inverse: i128,
}

impl Pair {
    fn new(mut first: Axis, mut second: Axis) -> Self {
        let ((mut divisor, mut inverse), mut next) = ((first.stride, 1), (second.stride, 0));
        while next.0 != 0 {
            let quotient = divisor / next.0;
            ((divisor, inverse), next) =
                (next, (divisor - quotient * next.0, inverse - quotient * next.1));
        }
        first.stride /= divisor;
        second.stride /= divisor;
        Self { first, second, divisor, inverse }
    }

    fn collides_with_itself(&self) -> bool {
        self.second.stride <= self.first.steps && self.first.stride <= self.second.steps
    }

    /// Whether steps along the two axes can add up to `distance`.
    fn reaches(&self, distance: i128) -> bool {
        if distance % self.divisor != 0 {
            return false;
        }
        let (first, second, distance) = (self.first, self.second, distance / self.divisor);
        // The steps along the first axis lie in a range, and in one residue class.
        let slack = second.steps * second.stride;
        let lowest = (-first.steps).max(-(slack - distance).div_euclid(first.stride));
        let highest = first.steps.min((slack + distance).div_euclid(first.stride));
        lowest + (distance * self.inverse - lowest).rem_euclid(second.stride) <= highest
    }
}
