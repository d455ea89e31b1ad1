//! A point of a pass, and its mirror images.

use crate::build::{Builder, Guard, Index};
use crate::pass::Axis;

/// A point of the pass, which a thread may or may not have.
#[derive(Clone)]
pub(super) struct Point {
    pub coordinates: Vec<Index>,
    pub outer: Index,
    /// Its place among the terms of the store's sum.
    pub term: Index,
    pub exists: Guard,
}

impl Point {
    pub fn position(&self, weights: &[u64]) -> Index {
        Index::dot(weights, &self.coordinates)
    }

    pub fn along(&self, axis: &Axis) -> Index {
        self.position(&axis.position)
    }

    /// The same point, in these threads.
    pub fn within(&self, exists: Guard) -> Self {
        Self { exists, ..self.clone() }
    }

    /// The point at another position of an axis. One coordinate takes the whole distance, and may
    /// leave its range. Every position is linear in the coordinates, so that does no harm.
    pub fn moved(mut self, axis: &Axis, to: &Index) -> Self {
        let (distance, dimension) = (to.clone() - &self.along(axis), axis.finest_dimension());
        self.coordinates[dimension] = distance + &self.coordinates[dimension];
        self
    }

    /// With all of these axes negated, where the guard holds.
    pub fn negated(&self, builder: &mut Builder, axes: &[Axis], guard: Guard) -> Self {
        axes.iter().fold(self.clone(), |point, axis| {
            let position = point.along(axis);
            let image = builder.negate_modulo(&position, axis.length);
            point.moved(axis, &builder.select_index(guard, &image, &position))
        })
    }

    /// Whether negating all of these axes leaves it where it is.
    pub fn is_own_image(&self, builder: &mut Builder, axes: &[Axis]) -> Guard {
        axes.iter().fold(Guard::Always, |so_far, axis| {
            let doubled = &self.along(axis) * 2;
            let [at_zero, at_middle] = [0, axis.length].map(|place| builder.equal(&doubled, place));
            let own_image = builder.or(at_zero, at_middle);
            builder.and(so_far, own_image)
        })
    }

    /// Whether it lies in the half of a Hermitian array that memory lacks.
    pub fn is_past_the_middle(&self, builder: &mut Builder, axis: &Axis) -> Guard {
        builder.less(&(axis.length / 2).into(), &self.along(axis))
    }

    /// Where half of a Hermitian array has this point, and whether that is its conjugate image.
    pub fn folded(&self, builder: &mut Builder, axes: &[Axis]) -> (Self, Guard) {
        let is_image = self.is_past_the_middle(builder, &axes[0]);
        (self.negated(builder, axes, is_image), is_image)
    }

    /// The two ends of a real step of pairs, `[k, j]` and `[h - k, -j]`. Each comes with its image
    /// within its own column, which has `j` negated.
    pub fn ends(&self, builder: &mut Builder, axes: &[Axis]) -> [[Self; 2]; 2] {
        let far = Index::from(axes[0].length) - &self.along(&axes[0]);
        let across = self.negated(builder, &axes[1..], Guard::Always);
        let far_ends = [&across, self].map(|point| point.clone().moved(&axes[0], &far));
        [[self.clone(), across], far_ends]
    }
}
