//! Where memory holds the points of an edge that is padded, cropped, centred or reflected.

use super::map::{Roots, rounded};
use super::mirror::Positions;
use super::tile::{LINE_RANK, Tile};
use fftune_kernels::leaf::HostReal;
use fftune_kernels::pass::{Axis, Crop, View};
use num_complex::{Complex, Complex64};

/// Where a point is in memory, and what a reflection multiplies it by.
#[derive(Clone, Copy)]
pub(super) struct Site {
    /// Of each part, if memory holds it.
    pub addresses: [Option<u64>; 2],
    gains: [f64; 2],
    twiddle: Option<Complex64>,
}

impl Site {
    #[inline]
    pub fn loaded<T: HostReal>(&self, read: Complex<T>) -> Complex<T> {
        self.twiddled(self.amplified(read))
    }

    #[inline]
    pub fn stored<T: HostReal>(&self, point: Complex<T>) -> Complex<T> {
        self.amplified(self.twiddled(point))
    }

    fn amplified<T: HostReal>(&self, point: Complex<T>) -> Complex<T> {
        Complex::new(point.re * T::rounded(self.gains[0]), point.im * T::rounded(self.gains[1]))
    }

    fn twiddled<T: HostReal>(&self, point: Complex<T>) -> Complex<T> {
        self.twiddle.map_or(point, |twiddle| point * rounded::<T>(twiddle))
    }
}

/// Each with how far a step along each axis of the edge's mirror step moves its position, and with
/// the roots for its reflection's twiddle, in quarters of a position, and with its stride.
pub(super) struct Crops(Vec<(Crop, Positions, Option<Roots>, u64)>);

impl Crops {
    pub fn new(View { crops, strides, .. }: &View, mirror_axes: &[Axis]) -> Self {
        let steps = |crop: &Crop| {
            std::array::from_fn(|at| {
                mirror_axes.get(at).map_or(0, |axis| axis.step(&crop.axis.position))
            })
        };
        let roots = |crop: &Crop| Some(Roots::new(4 * crop.reflection.as_ref()?.twiddle?.order));
        Self(
            crops
                .iter()
                .map(|crop| (crop.clone(), steps(crop), roots(crop), crop.axis.step(strides)))
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Works out the tile's `crop_positions`.
    pub fn survey<T>(&self, Tile { shape, crop_positions, .. }: &mut Tile<T>) {
        let count = self.0.len();
        crop_positions.resize(count * shape.slots(), 0);
        for (at, (crop, ..)) in self.0.iter().enumerate() {
            shape.walk([&crop.axis.position], |slot, [position]| {
                crop_positions[slot * count + at] = position
            });
        }
    }

    /// Finds a slot's point, which is at the positions `from`, or its mirror image at `to`. `address` is
    /// where the strides alone put that.
    #[inline]
    pub fn locate(
        &self,
        surveyed: &[u64],
        slot: usize,
        address: u64,
        [from, to]: [Positions; 2],
    ) -> Site {
        let mut site = Site { addresses: [Some(address); 2], gains: [1.0; 2], twiddle: None };
        for ((crop, steps, roots, stride), own) in
            self.0.iter().zip(&surveyed[slot * self.0.len()..])
        {
            let along =
                |at: Positions| (0..LINE_RANK).map(|axis| at[axis] * steps[axis]).sum::<u64>();
            let first = own + along(to) - along(from);
            let twiddle = crop.reflection.as_ref().and_then(|reflection| reflection.twiddle);
            if let Some((twiddle, roots)) = twiddle.zip(roots.as_ref()) {
                site.twiddle = Some(roots.power(4 * first + twiddle.quarters, 1));
            }
            for (part, address) in site.addresses.iter_mut().enumerate() {
                let position = first + if crop.counts_pairs { part as u64 } else { 0 };
                let element = crop.runs(part).map_or(Some(position), |runs| {
                    let run = runs.iter().find(|run| run.element_at(position).is_some())?;
                    site.gains[part] *= run.gain();
                    run.element_at(position)
                });
                let index = element.and_then(|element| crop.index(element));
                *address = address.zip(index).map(|(address, index)| {
                    address.wrapping_add(index.wrapping_sub(position).wrapping_mul(*stride))
                });
            }
        }
        site
    }
}
