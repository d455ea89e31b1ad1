//! The mirror steps that a thread does alone: all on a load, and those that only move points on a store.

use super::edge::{Port, Read};
use super::map::bounded;
use super::point::Point;
use super::roots::related_roots;
use super::row_pairs::{joined_rows, second_row};
use crate::build::{Builder, Complex, Guard};
use crate::pass::{Axis, Mirror};

/// The reads for one point.
#[derive(Clone)]
pub(super) enum Fetched {
    One(Hermitian),
    /// The same point of two rows.
    Rows([Hermitian; 2]),
    /// The two ends of a real step of pairs.
    Ends([Hermitian; 2]),
}

/// A read of one point of a Hermitian array, or of any other if all guards are `Never`.
#[derive(Clone)]
pub(super) struct Hermitian {
    read: Read,
    /// Where the read is of the point's image.
    is_image: Guard,
    /// Where the point counts only with its Hermitian part.
    is_averaged: Guard,
    /// Its image for that, and where that is the point itself. `None` if it always is.
    image: Option<(Read, Guard)>,
}

impl From<Read> for Hermitian {
    fn from(read: Read) -> Self {
        Self { read, is_image: Guard::Never, is_averaged: Guard::Never, image: None }
    }
}

/// The two results of the real step from a point and its mirror image, before halving.
pub(super) fn combine_ends(
    builder: &mut Builder,
    [point, image]: [Complex; 2],
    root: Complex,
) -> [Complex; 2] {
    let (sum, difference) =
        (builder.add(point, image.conjugate()), builder.subtract(point, image.conjugate()));
    let turned = builder.multiply(difference, root).times_i();
    [builder.subtract(sum, turned), builder.add(sum, turned).conjugate()]
}

/// Where `wanted`, the mean of a value and the conjugate of its image. No image means itself.
/// So does the guard beside an image: an imaginary part that is ignored may be infinite, and not cancel.
pub(super) fn hermitian_part(
    builder: &mut Builder,
    value: Complex,
    image: Option<(Complex, Guard)>,
    wanted: Guard,
) -> Complex {
    let part = match image {
        Some((image, is_itself)) => {
            let sum = builder.add(value, image.conjugate());
            let sum = builder.select(is_itself, sum.without_imaginary(), sum);
            builder.scale(sum, 0.5)
        }
        None => value.without_imaginary(),
    };
    builder.select(wanted, part, value)
}

pub(super) fn conjugate_where(builder: &mut Builder, guard: Guard, value: Complex) -> Complex {
    builder.select(guard, value.conjugate(), value)
}

impl Port<'_> {
    /// Asks memory for all that one point needs.
    pub(super) fn fetch(&self, builder: &mut Builder, point: &Point) -> Fetched {
        let point = &bounded(builder, &self.edge.at_tile.bounds, point);
        let Some(mirror) = &self.edge.mirror else {
            return Fetched::One(self.read(builder, point).into());
        };
        match mirror {
            Mirror::Unfold { .. } | Mirror::Fold { .. } => {
                let (held, is_image) = point.folded(builder, mirror.axes());
                let is_averaged = point.is_own_image(builder, mirror.axes());
                Fetched::One(Hermitian {
                    is_image,
                    is_averaged,
                    ..self.read(builder, &held).into()
                })
            }
            Mirror::Rows { axes, rows } => {
                let is_image = point.is_past_the_middle(builder, &axes[0]);
                let at_zero = builder.equal(&point.along(&axes[0]), 0);
                let points = [point.clone(), second_row(builder, rows, point)];
                Fetched::Rows(
                    points.map(|point| self.fetch_row(builder, axes, &point, [is_image, at_zero])),
                )
            }
            Mirror::Pairs { axes } => Fetched::Ends(self.fetch_ends(builder, axes, point)),
            Mirror::Split { axis } => {
                let position = builder.remainder(&point.along(axis), axis.length);
                let image = builder.negate_modulo(&position, axis.length);
                let read = |to| self.read(builder, &point.clone().moved(axis, &to)).into();
                Fetched::Ends([position, image].map(read))
            }
        }
    }

    fn fetch_row(
        &self,
        builder: &mut Builder,
        axes: &[Axis],
        point: &Point,
        [is_image, at_zero]: [Guard; 2],
    ) -> Hermitian {
        let held = point.negated(builder, axes, is_image);
        let read = self.read(builder, &held);
        let in_column = builder.and(point.exists, at_zero);
        let image = (axes.len() > 1 && in_column != Guard::Never).then(|| {
            let across = point.negated(builder, &axes[1..], Guard::Always).within(in_column);
            (self.read(builder, &across), point.is_own_image(builder, &axes[1..]))
        });
        Hermitian { read, is_image, is_averaged: at_zero, image }
    }

    fn fetch_ends(&self, builder: &mut Builder, axes: &[Axis], point: &Point) -> [Hermitian; 2] {
        let points = point.ends(builder, axes);
        let reads = points.each_ref().map(|[end, _]| self.read(builder, end));
        let is_averaged = builder.equal(&point.along(&axes[0]), 0);
        let mut ends = reads.map(|read| Hermitian { is_averaged, ..read.into() });
        let in_column = builder.and(point.exists, is_averaged);
        if axes.len() > 1 && in_column != Guard::Never {
            let images = points.map(|[_, image]| self.read(builder, &image.within(in_column)));
            let is_itself = point.is_own_image(builder, &axes[1..]);
            ends.iter_mut().zip(images).for_each(|(end, it)| end.image = Some((it, is_itself)));
        }
        ends
    }

    fn value(&self, builder: &mut Builder, fetched: &Hermitian) -> Complex {
        let value = self.arrived(builder, &fetched.read);
        let value = conjugate_where(builder, fetched.is_image, value);
        let image = fetched.image.as_ref().map(|(read, it)| (self.arrived(builder, read), *it));
        let value = hermitian_part(builder, value, image, fetched.is_averaged);
        self.settled(builder, &fetched.read, value)
    }

    /// The value of each point after the mirror step. Joining pairs also gives that of the point's
    /// image, which is second; otherwise that is zero.
    pub(super) fn with_images(
        &self,
        builder: &mut Builder,
        points: &[Point],
        fetched: &[Fetched],
    ) -> Vec<[Complex; 2]> {
        let rows = self.edge.row_pairs();
        let roots_of = |axis: &Axis| {
            let positions: Vec<_> = points.iter().map(|point| point.along(axis)).collect();
            related_roots(builder, 2 * axis.length, &positions, points[0].exists)
        };
        let roots = self.edge.real_step_axis().filter(|_| rows.is_none()).map_or(vec![], roots_of);
        let value = |(at, fetched): (usize, &Fetched)| match fetched {
            Fetched::One(fetched) => [self.value(builder, fetched), Complex::ZERO],
            Fetched::Rows(both) => {
                let both = both.each_ref().map(|row| self.value(builder, row));
                let rows = rows.expect("they were fetched");
                [joined_rows(builder, rows, &points[at], both), Complex::ZERO]
            }
            Fetched::Ends(ends) => {
                let ends = ends.each_ref().map(|end| self.value(builder, end));
                let [split, joined] = combine_ends(builder, ends, roots[at]);
                match self.edge.joins() {
                    true => [joined.conjugate(), split.conjugate()],
                    false => [builder.scale(split, 0.5), Complex::ZERO],
                }
            }
        };
        fetched.iter().enumerate().map(value).collect()
    }

    /// Where a store puts a result of the transform, and as what.
    pub(super) fn folded(
        &self,
        builder: &mut Builder,
        point: Point,
        value: Complex,
    ) -> (Point, Complex) {
        let (held, is_repeated, is_image) = match &self.edge.mirror {
            None | Some(Mirror::Pairs { .. } | Mirror::Split { .. } | Mirror::Rows { .. }) => {
                return (point, value);
            }
            Some(Mirror::Unfold { axes }) => {
                (point.clone(), point.is_past_the_middle(builder, &axes[0]), Guard::Never)
            }
            Some(Mirror::Fold { axis, period }) => {
                let (held, is_image) = point.folded(builder, std::slice::from_ref(axis));
                let row = builder.remainder(&point.along(axis), *period);
                let in_first_row = builder.equal(&row, 0);
                (held, builder.and(is_image, in_first_row), is_image)
            }
        };
        let is_new = builder.not(is_repeated);
        (held.within(builder.and(point.exists, is_new)), conjugate_where(builder, is_image, value))
    }
}
