//! Work on single points, which changes the values of a tile where they lie.

use super::operand::Entries;
use super::tile::Tile;
use crate::backend::PassArguments;
use fftune_kernels::leaf::HostReal;
use fftune_kernels::numbers::unit_root;
use fftune_kernels::pass::{Axis, Map, Weights};
use num_complex::{Complex, Complex64};

/// Orders up to this power of two have all their roots in one table.
const SINGLE_TABLE_BITS: u32 = 12;

pub(super) fn rounded<T: HostReal>(value: Complex64) -> Complex<T> {
    Complex::new(T::rounded(value.re), T::rounded(value.im))
}

/// [`Map::OneSided`], for one value.
pub(super) fn one_sided<T: HostReal>(value: Complex<T>, position: u64, length: u64) -> Complex<T> {
    if position == 0 || 2 * position == length { value.re.into() } else { value + value }
}

/// The powers of `exp(-2 pi i / order)`, as products from two small tables.
pub(super) struct Roots {
    order: u64,
    fine_bits: u32,
    fine: Vec<Complex64>,
    coarse: Vec<Complex64>,
}

impl Roots {
    pub fn new(order: u64) -> Self {
        let fine_bits = SINGLE_TABLE_BITS.max(order.ilog2().div_ceil(2));
        let root = |exponent: u64| unit_root(exponent.into(), order);
        let fine = (0..order.min(1 << fine_bits)).map(root).collect();
        let coarse = (0..order).step_by(1 << fine_bits).map(root).collect();
        Self { order, fine_bits, fine, coarse }
    }

    /// The power `first * second`.
    #[inline]
    pub fn power<T: HostReal>(&self, first: u64, second: u64) -> Complex<T> {
        let exponent = match first.checked_mul(second) {
            Some(product) if product < self.order => product,
            _ => (u128::from(first) * u128::from(second) % u128::from(self.order)) as u64,
        } as usize;
        let fine = self.fine[exponent & ((1 << self.fine_bits) - 1)];
        rounded(match exponent >> self.fine_bits {
            0 => fine,
            coarse => self.coarse[coarse] * fine,
        })
    }
}

pub(super) enum Factor<T> {
    Conjugate,
    Direction,
    Scale,
    RealAt { position: Weights, places: Vec<u64> },
    OneSided(Axis),
    Root { roots: Roots, first: Weights, second: Weights },
    Times(Entries<T>),
}

impl<T: HostReal> Factor<T> {
    pub fn new(map: &Map) -> Self {
        match map.clone() {
            Map::Conjugate => Self::Conjugate,
            Map::Direction => Self::Direction,
            Map::Scale => Self::Scale,
            Map::RealAt { position, places } => Self::RealAt { position, places },
            Map::OneSided(axis) => Self::OneSided(axis),
            Map::Twiddle { order, first, second } => {
                Self::Root { roots: Roots::new(order), first, second }
            }
            Map::Times(operand) => Self::Times(Entries::new(&operand)),
        }
    }

    pub fn conjugates(&self, arguments: &PassArguments) -> bool {
        matches!(self, Self::Conjugate) || (matches!(self, Self::Direction) && arguments.inverse)
    }

    pub fn apply(&self, Tile { shape, points, .. }: &mut Tile<T>, arguments: &PassArguments) {
        let points = points.as_mut_slice();
        match self {
            Self::Root { roots, first, second } => {
                shape.walk([first, second], |slot, [first, second]| {
                    points[slot] = points[slot] * roots.power(first, second);
                });
            }
            Self::Times(entries) => shape.walk(entries.weights(), |slot, [index, item]| {
                points[slot] = points[slot] * entries.get(arguments, item, index);
            }),
            Self::OneSided(axis) => shape.walk([&axis.position], |slot, [position]| {
                points[slot] = one_sided(points[slot], position, axis.length)
            }),
            Self::RealAt { position, places } => {
                shape.visit_places(position, places, |slot| points[slot].im = T::zero())
            }
            Self::Scale if arguments.scale != 1.0 => {
                let scale = T::rounded(arguments.scale);
                points.iter_mut().for_each(|point| *point = point.scale(scale));
            }
            Self::Conjugate | Self::Direction if self.conjugates(arguments) => {
                points.iter_mut().for_each(|point| point.im = -point.im)
            }
            Self::Scale | Self::Conjugate | Self::Direction => {}
        }
    }
}
