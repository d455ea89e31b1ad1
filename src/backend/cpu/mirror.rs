//! The steps of real transforms, which combine each point with its mirror image.

use super::map::{Roots, rounded};
use super::row_pairs::HostRows;
use super::tile::{LINE_RANK, Shape, Tile, exists};
use fftune_kernels::leaf::HostReal;
use fftune_kernels::numbers::unit_root;
use fftune_kernels::pass::{self, Axis, Side};
use num_complex::Complex;

/// The longest axis that gets a table with a root for each position.
const MAX_ROW_ROOTS: u64 = 1 << 20;

/// Of a point, along each axis of a mirror step.
pub(super) type Positions = [u64; LINE_RANK];

enum Step {
    Join(Roots),
    Split(Roots),
    /// With the place of the rows' axis among the step's.
    JoinRows(HostRows, usize),
    SplitRows(HostRows),
    Fold {
        period: u64,
    },
}

/// An operation that reads or writes the mirror images of its points.
pub(super) struct Mirror<T> {
    step: Step,
    /// The root for each position, where pairs are joined or split along single rows; else empty.
    row_roots: Vec<Complex<T>>,
    pub axes: Vec<Axis>,
    /// In memory, along each of those.
    strides: Vec<u64>,
}

pub(super) fn negated(position: u64, length: u64) -> u64 {
    if position == 0 { 0 } else { length - position }
}

/// With each of these axes negated.
pub(super) fn image(axes: &[Axis], mut positions: Positions) -> Positions {
    axes.iter().zip(&mut positions).for_each(|(axis, at)| *at = negated(*at, axis.length));
    positions
}

/// A point of a Hermitian array, from the half that `read` has.
#[inline]
pub(super) fn unfolded<T: HostReal>(
    axes: &[Axis],
    own: Positions,
    read: impl Fn(Positions) -> Complex<T>,
) -> Complex<T> {
    if own[0] > axes[0].length / 2 { read(image(axes, own)).conj() } else { read(own) }
}

/// The mean of a point and the conjugate of its image.
#[inline]
pub(super) fn hermitian_part<T: HostReal>(
    [own, image]: [Positions; 2],
    read: impl Fn(Positions) -> Complex<T>,
) -> Complex<T> {
    if own == image {
        read(own).re.into()
    } else {
        (read(own) + read(image).conj()).scale(T::rounded(0.5))
    }
}

/// Both ends of a real step of pairs. In the first and the last column only the Hermitian part counts.
#[inline]
pub(super) fn ends<T: HostReal>(
    axes: &[Axis],
    own @ [k, y, z]: Positions,
    read: impl Fn(Positions) -> Complex<T>,
) -> [Complex<T>; 2] {
    let ([_, across_y, across_z], far) = (image(axes, own), axes[0].length - k);
    let columns = [[own, [k, across_y, across_z]], [[far, across_y, across_z], [far, y, z]]];
    columns.map(|column| if k == 0 { hermitian_part(column, &read) } else { read(column[0]) })
}

/// The line of a tile that has the mirror images of line `line`, which is number `first` of `period`.
pub(super) fn partner(line: usize, first: u64, period: u64) -> usize {
    match first.cmp(&negated(first, period)) {
        std::cmp::Ordering::Less => line + 1,
        std::cmp::Ordering::Equal => line,
        std::cmp::Ordering::Greater => line - 1,
    }
}

pub(super) fn times_i<T: HostReal>(value: Complex<T>) -> Complex<T> {
    Complex::new(-value.im, value.re)
}

pub(super) fn split<T: HostReal>(a: Complex<T>, b: Complex<T>, root: Complex<T>) -> Complex<T> {
    (a + b - times_i(root * (a - b))).scale(T::rounded(0.5))
}

pub(super) fn join<T: HostReal>(a: Complex<T>, b: Complex<T>, root: Complex<T>) -> Complex<T> {
    a + b + times_i(root * (a - b))
}

/// Combines each point with its image, which runs backwards. This loop vectorises.
#[inline]
fn combine<T: HostReal>(
    results: &mut [Complex<T>],
    [points, images, roots]: [&[Complex<T>]; 3],
    step: impl Fn(Complex<T>, Complex<T>, Complex<T>) -> Complex<T>,
) {
    let operands = points.iter().zip(images.iter().rev()).zip(roots);
    for (result, ((point, image), root)) in results.iter_mut().zip(operands) {
        *result = step(*point, *image, *root);
    }
}

/// As [`pass::Pass::mixing_side`] says.
pub(super) fn mix_mirrors<T: HostReal>(shape: &Shape, points: &mut [Complex<T>], side: Side) {
    for axis in (1..LINE_RANK).filter(|axis| shape.dimensions[*axis].is_some()) {
        let (length, stride) =
            (shape.extents[axis], shape.extents[..axis].iter().product::<usize>());
        for k in 0..=length / 2 {
            let root = rounded::<T>(unit_root(k as u128, 4 * length as u64));
            let lines =
                points.chunks_exact_mut(shape.pitch()).map(|line| &mut line[..shape.line_points()]);
            for slab in lines.flat_map(|line| line.chunks_exact_mut(stride * length)) {
                for (own, image) in
                    (k * stride..).zip((length - k) % length * stride..).take(stride)
                {
                    let (a, b) = (slab[own], slab[image]);
                    // A point that is its own image keeps the second result.
                    (slab[image], slab[own]) = match side {
                        Side::Load if k == 0 => (a, a),
                        Side::Load => (root.conj() * (a - times_i(b)), root * (a + times_i(b))),
                        Side::Store => {
                            (times_i(root * a - root.conj() * b), root * a + root.conj() * b)
                        }
                    };
                }
            }
        }
    }
}

impl<T: HostReal> Mirror<T> {
    pub fn new(mirror: &pass::Mirror, side: Side, strides: &[u64]) -> Self {
        let mut axes = mirror.axes().to_vec();
        let roots = Roots::new(2 * axes[0].length);
        let step = match (mirror, side) {
            (pass::Mirror::Unfold { .. }, _) => Step::Fold { period: 1 },
            (pass::Mirror::Fold { period, .. }, _) => Step::Fold { period: *period },
            (pass::Mirror::Pairs { .. }, Side::Load) => Step::Join(roots),
            (pass::Mirror::Pairs { .. } | pass::Mirror::Split { .. }, _) => Step::Split(roots),
            (pass::Mirror::Rows { rows, .. }, Side::Store) => Step::SplitRows(HostRows::new(rows)),
            (pass::Mirror::Rows { rows, .. }, Side::Load) => {
                axes.extend((!rows.are_transformed).then(|| rows.axis.clone()));
                let across =
                    axes.iter().position(|it| *it == rows.axis).expect("it is one of them");
                Step::JoinRows(HostRows::new(rows), across)
            }
        };
        let Axis { length, ref position, .. } = axes[0];
        // The step for a length of 2 has no dimension at all.
        let is_one_row =
            position.first() == Some(&1) && position[1..].iter().all(|weight| *weight == 0);
        let row_roots = match &step {
            Step::Join(roots) | Step::Split(roots) if is_one_row && length <= MAX_ROW_ROOTS => {
                (0..length).map(|k| roots.power(k, 1)).collect()
            }
            _ => Vec::new(),
        };
        Self {
            step,
            row_roots,
            strides: axes.iter().map(|axis| axis.step(strides)).collect(),
            axes,
        }
    }

    /// Whether [`Self::join_row`] can do rows of this shape.
    pub fn joins_rows(&self, shape: &Shape) -> bool {
        let is_whole = shape.dimensions[0] == Some(0) && shape.extents[0] == self.row_roots.len();
        is_whole && matches!(self.step, Step::Join(_))
    }

    /// All but the first point of a row, from the same points of it and of its opposite row.
    pub fn join_row(
        &self,
        results: &mut [Complex<T>],
        [own, opposite]: [&[Complex<T>]; 2],
        conjugates: bool,
    ) {
        let operands = [own, opposite, &self.row_roots[1..]];
        match conjugates {
            true => combine(results, operands, |a, b, root| join(a.conj(), b, root)),
            false => combine(results, operands, |a, b, root| join(a, b.conj(), root)),
        }
    }

    /// From the address of the point at some positions to that of the point at others.
    #[inline]
    pub fn distance(&self, from: Positions, to: Positions) -> u64 {
        let steps = self.strides.iter().zip(from).zip(to);
        steps.fold(0, |sum, ((stride, from), to)| {
            sum.wrapping_add(to.wrapping_sub(from).wrapping_mul(*stride))
        })
    }

    /// What a load gives for the point at these positions. `read` gives memory at any.
    #[inline]
    pub fn load(&self, positions: Positions, read: impl Fn(Positions) -> Complex<T>) -> Complex<T> {
        let (axes, k, length) = (&self.axes[..], positions[0], self.axes[0].length);
        match &self.step {
            Step::Fold { .. } if image(axes, positions) == positions => read(positions).re.into(),
            Step::Fold { .. } => unfolded(axes, positions, read),
            Step::JoinRows(rows, across) => rows.join((axes, *across), positions, read),
            Step::SplitRows(_) => unreachable!("rows are split on a store"),
            Step::Join(roots) => {
                let [near, far] = ends(axes, positions, read);
                join(near, far.conj(), roots.power(k, 1))
            }
            Step::Split(roots) => {
                let own = [k % length, 0, 0];
                split(read(own), read(image(axes, own)).conj(), roots.power(k, 1))
            }
        }
    }

    pub fn folds(&self) -> bool {
        matches!(self.step, Step::Fold { .. })
    }

    /// Where a store with a `Fold` puts the point at a position, if anywhere.
    #[inline]
    pub fn folded(&self, position: u64) -> Option<u64> {
        let length = self.axes[0].length;
        match self.step {
            Step::Fold { period } if position > length / 2 => {
                (!position.is_multiple_of(period)).then(|| length - position)
            }
            _ => Some(position),
        }
    }

    /// A split of pairs on a store, along an axis that is dealt out to `period` lines. Each line of
    /// `from` is its own partner, or is next to it with the lower one first. So is each row,
    /// if `rows_are_real`. Also splits rows.
    pub fn split_tile(&self, period: u64, rows_are_real: bool, from: &Tile<T>, to: &mut Tile<T>) {
        let axis = &self.axes[0];
        let roots = match &self.step {
            Step::Split(roots) => roots,
            Step::SplitRows(rows) => return rows.split(axis.length as usize, from, to),
            _ => unreachable!("only pairs and rows are split on a store"),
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
            let partner = partner(line, first, period);
            for row in 0..height * depth {
                let negated_row =
                    (height - row % height) % height + (depth - row / height) % depth * height;
                let opposite_row = if rows_are_real { row } else { negated_row };
                let (own, opposite) =
                    (line * pitch + row * length, partner * pitch + opposite_row * length);
                let target = line * to.shape.pitch() + row * (held + 1);
                let mut step = 1;
                if to.missing.is_empty() && !self.row_roots.is_empty() {
                    let [own, opposite] =
                        [own, opposite].map(|row| &from.points[row + 1..row + held]);
                    let operands = [own, opposite, &self.row_roots[1..]];
                    combine(&mut to.points[target + 1..], operands, |a, b, root| {
                        split(a, b.conj(), root)
                    });
                    // Only the two ends are left.
                    step = held;
                }
                for x in (0..=held).step_by(step) {
                    let (k, wrapped) = (first + period * x as u64, if x == held { 0 } else { x });
                    let image = match first {
                        0 => negated(wrapped as u64, held as u64) as usize,
                        _ => held - 1 - wrapped,
                    };
                    let (a, b) = (source(own + wrapped), source(opposite + image).conj());
                    // Exactly, so that the middle bin is real.
                    let root =
                        if k == axis.length { (-T::one()).into() } else { roots.power(k, 1) };
                    to.points[target + x] = split(a, b, root);
                    if let Some(missing) = to.missing.get_mut(target + x) {
                        *missing = k > axis.length || !exists(&from.missing, own + wrapped);
                    }
                }
            }
        }
    }
}
