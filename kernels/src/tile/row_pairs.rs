//! The arithmetic of [`Mirror::Rows`](crate::pass::Mirror): two rows of odd length that share one
//! complex transform.

use super::point::Point;
use super::roots::root;
use crate::build::{Builder, Complex, Guard};
use crate::pass::RowPairs;

/// The same point of the other row.
pub(super) fn second_row(builder: &mut Builder, rows: &RowPairs, first: &Point) -> Point {
    let row = first.along(&rows.axis) + &rows.pairs().into();
    let is_a_row = builder.less(&row, &rows.axis.length.into());
    first.within(builder.and(first.exists, is_a_row)).moved(&rows.axis, &row)
}

/// The twiddle between the even and the odd rows, if the pass transforms across them.
fn row_root(builder: &mut Builder, rows: &RowPairs, point: &Point) -> Option<Complex> {
    let row = point.along(&rows.axis);
    rows.are_transformed.then(|| root(builder, rows.axis.length, &row, Guard::Always))
}

/// From the values of a point in both rows.
pub(super) fn joined_rows(
    builder: &mut Builder,
    rows: &RowPairs,
    point: &Point,
    [mut first, mut second]: [Complex; 2],
) -> Complex {
    if let Some(root) = row_root(builder, rows, point) {
        let difference = builder.subtract(first, second);
        (first, second) = (builder.add(first, second), builder.multiply(difference, root));
    }
    builder.add(first, second.times_i())
}

/// Before halving, from the values of a point and its mirror image.
pub(super) fn split_rows(
    builder: &mut Builder,
    rows: &RowPairs,
    point: Point,
    [own, image]: [Complex; 2],
) -> [(Point, Complex); 2] {
    let mut first = builder.add(image.conjugate(), own);
    let mut second = builder.subtract(image.conjugate(), own).times_i();
    if let Some(root) = row_root(builder, rows, &point) {
        let turned = builder.multiply(second, root);
        (first, second) = (builder.add(first, turned), builder.subtract(first, turned));
    }
    let other = second_row(builder, rows, &point);
    [(point, first), (other, second)]
}
