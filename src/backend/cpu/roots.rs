//! The powers of `exp(-2 pi i / order)`.

use super::lanes::Real;
use fftune_kernels::numbers::unit_root;
use num_complex::{Complex, Complex64};

/// In double precision a product of two roots is a little less accurate than one that is computed
/// by itself. Only tables longer than this, which would be slow to plan, accept that.
const MOST_EXACT_ROOTS: usize = 1 << 12;

pub(super) fn rounded<T: Real>(value: Complex64) -> Complex<T> {
    Complex::new(T::rounded(value.re), T::rounded(value.im))
}

/// So many powers, from `first` on and `step` apart. The first is exact if it lies on an axis.
pub(super) fn powers<T: Real>(
    order: u64,
    [first, step]: [u64; 2],
    count: usize,
) -> Vec<Complex<T>> {
    let root =
        |first: u64, at: usize| unit_root(u128::from(first) + u128::from(step) * at as u128, order);
    if size_of::<T>() == size_of::<f64>() && count <= MOST_EXACT_ROOTS {
        return (0..count).map(|at| rounded(root(first, at))).collect();
    }
    let fine: Vec<_> = (0..count.isqrt().next_power_of_two()).map(|at| root(0, at)).collect();
    let mut powers = Vec::with_capacity(count);
    for start in (0..count).step_by(fine.len()) {
        let coarse = root(first, start);
        powers.extend(fine.iter().take(count - start).map(|fine| rounded::<T>(coarse * fine)));
    }
    powers
}

/// Any power, as a product from two small tables.
pub(super) struct Roots {
    order: u64,
    fine_bits: u32,
    fine: Vec<Complex64>,
    coarse: Vec<Complex64>,
}

impl Roots {
    pub fn new(order: u64) -> Self {
        let fine_bits = order.ilog2().div_ceil(2);
        let root = |exponent: u64| unit_root(exponent.into(), order);
        let fine = (0..1 << fine_bits).map(root).collect();
        let coarse = (0..order).step_by(1 << fine_bits).map(root).collect();
        Self { order, fine_bits, fine, coarse }
    }

    #[inline(always)]
    pub fn power<T: Real>(&self, exponent: i128) -> Complex<T> {
        let exponent = match u64::try_from(exponent) {
            Ok(exponent) if exponent < self.order => exponent as usize,
            _ => exponent.rem_euclid(self.order.into()) as usize,
        };
        let fine = self.fine[exponent & ((1 << self.fine_bits) - 1)];
        rounded(self.coarse[exponent >> self.fine_bits] * fine)
    }
}
