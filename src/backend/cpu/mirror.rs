//! The steps of real transforms, which combine each point with its mirror image.

use super::factors::Roots;
use super::tile::{LINE_RANK, Tile, exists};
use fftune_kernels::leaf::HostReal;
use fftune_kernels::pass::{MirrorAxis, Operation};
use num_complex::Complex;

enum Step {
    Unfold,
    Join(Roots),
    Split(Roots),
}

/// An `Unfold`, `JoinPairs` or `SplitPairs`.
pub(super) struct Mirror {
    step: Step,
    pub axes: Vec<MirrorAxis>,
}

fn negated(position: u64, length: u64) -> u64 {
    if position == 0 { 0 } else { length - position }
}

/// From a point to position `to` of the same axis. It wraps, as the addition to the address does.
fn distance(axis: &MirrorAxis, from: u64, to: u64) -> u64 {
    to.wrapping_sub(from).wrapping_mul(axis.stride)
}

fn times_i<T: HostReal>(value: Complex<T>) -> Complex<T> {
    Complex::new(-value.im, value.re)
}

fn split<T: HostReal>(a: Complex<T>, b: Complex<T>, root: Complex<T>) -> Complex<T> {
    (a + b - times_i(root * (a - b))).scale(T::rounded(0.5))
}

impl Mirror {
    pub fn new(operation: &Operation) -> Option<Self> {
        let roots = |axis: &MirrorAxis| Roots::new(2 * axis.length);
        let (step, axes) = match operation {
            Operation::Unfold { axes } => (Step::Unfold, axes.clone()),
            Operation::JoinPairs { axes } => (Step::Join(roots(&axes[0])), axes.clone()),
            Operation::SplitPairs { axis } => (Step::Split(roots(axis)), vec![axis.clone()]),
            _ => return None,
        };
        Some(Self { step, axes })
    }

    /// The point at `address`, whose positions along the axes are given.
    #[inline]
    pub fn load<T: HostReal>(
        &self,
        address: u64,
        positions: [u64; LINE_RANK],
        read: impl Fn(u64) -> Complex<T>,
    ) -> Complex<T> {
        let (axis, k) = (&self.axes[0], positions[0]);
        let (mut to_opposite, mut is_own_opposite) = (0u64, true);
        for (axis, &position) in self.axes.iter().zip(&positions).skip(1) {
            let opposite = negated(position, axis.length);
            to_opposite = to_opposite.wrapping_add(distance(axis, position, opposite));
            is_own_opposite &= opposite == position;
        }
        let along = |position| address.wrapping_add(distance(axis, k, position));
        let image = |position| read(along(position).wrapping_add(to_opposite)).conj();
        let hermitian_part = |position| match read(along(position)) {
            point if is_own_opposite => Complex::from(point.re),
            point => (point + image(position)).scale(T::rounded(0.5)),
        };
        let length = axis.length;
        match &self.step {
            Step::Unfold if k > length / 2 => image(length - k),
            Step::Unfold if is_own_opposite && negated(k, length) == k => read(address).re.into(),
            Step::Unfold => read(address),
            Step::Join(roots) => {
                let (a, b) = match k {
                    0 => (hermitian_part(0), hermitian_part(length)),
                    _ => (read(address), image(length - k)),
                };
                a + b + times_i(roots.power::<T>(k, 1) * (a - b))
            }
            Step::Split(roots) => {
                let wrapped = if k == length { 0 } else { k };
                split(read(along(wrapped)), image(negated(wrapped, length)), roots.power(k, 1))
            }
        }
    }

    /// A `SplitPairs` on a store, along an axis that is dealt out to `period` lines. Each line of
    /// `from` is its own partner, or is next to it with the lower one first.
    pub fn split_tile<T: HostReal>(&self, period: u64, from: &Tile<T>, to: &mut Tile<T>) {
        let (Step::Split(roots), axis) = (&self.step, &self.axes[0]) else {
            unreachable!("only pairs are split on a store")
        };
        let held = (axis.length / period) as usize;
        to.shape.clone_from(&from.shape);
        to.shape.extents[0] = held + 1;
        to.reset();
        if period > 1 || !from.missing.is_empty() {
            to.missing.resize(to.points.len(), false);
        }
        let ([length, height, depth], pitch) = (from.shape.extents, from.shape.pitch());
        let source =
            |slot| if exists(&from.missing, slot) { from.points[slot] } else { Complex::default() };
        for (line, first) in from.shape.starts(&axis.position).enumerate() {
            let partner = match first.cmp(&negated(first, period)) {
                std::cmp::Ordering::Less => line + 1,
                std::cmp::Ordering::Equal => line,
                std::cmp::Ordering::Greater => line - 1,
            };
            for row in 0..height * depth {
                let opposite_row =
                    (height - row % height) % height + (depth - row / height) % depth * height;
                let (own, opposite) =
                    (line * pitch + row * length, partner * pitch + opposite_row * length);
                let target = line * to.shape.pitch() + row * (held + 1);
                for x in 0..=held {
                    let (k, wrapped) = (first + period * x as u64, if x == held { 0 } else { x });
                    let image = match first {
                        0 => negated(wrapped as u64, held as u64) as usize,
                        _ => held - 1 - wrapped,
                    };
                    let (a, b) = (source(own + wrapped), source(opposite + image).conj());
                    to.points[target + x] = split(a, b, roots.power(k, 1));
                    if let Some(missing) = to.missing.get_mut(target + x) {
                        *missing = k > axis.length || !exists(&from.missing, own + wrapped);
                    }
                }
            }
        }
    }
}
