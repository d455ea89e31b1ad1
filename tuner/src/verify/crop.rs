//! Which points of a transform a padded, cropped or centred side holds.

use fftune::{Layout, Problem, Transform};

/// One axis of one side.
#[derive(Clone, Copy)]
pub struct Crop {
    pub length: usize,
    pub extent: usize,
    origin: usize,
}

impl Crop {
    /// For each axis of the input, and of the output.
    pub fn of(problem: &Problem) -> [Vec<Self>; 2] {
        let side = |layout: &Layout, extents: Vec<u64>, is_hermitian: bool| {
            let crop = |(axis, (&length, extent)): (usize, (&u64, u64))| Self {
                length: if is_hermitian && axis == 0 { length / 2 + 1 } else { length } as usize,
                extent: extent as usize,
                origin: layout.origin(axis) as usize,
            };
            problem.lengths().iter().zip(extents).enumerate().map(crop).collect()
        };
        [
            side(problem.input(), problem.input_lengths(), problem.transform() == Transform::C2r),
            side(problem.output(), problem.output_lengths(), problem.transform() == Transform::R2c),
        ]
    }

    /// Whether memory simply holds the whole axis.
    pub fn is_plain(&self) -> bool {
        self.extent == self.length && self.origin == 0
    }

    fn point(&self, index: usize) -> usize {
        (index + self.length - self.origin) % self.length
    }

    /// The whole axis from what is stored, in an array whose faster axes have `inner` elements.
    pub fn pad<T: Copy + Default>(&self, stored: &[T], inner: usize) -> Vec<T> {
        let mut whole = vec![T::default(); stored.len() / self.extent * self.length];
        for (row, at) in stored.chunks(inner).zip(0..) {
            let place = at / self.extent * self.length + self.point(at % self.extent);
            whole[place * inner..][..inner].copy_from_slice(row);
        }
        whole
    }

    /// [`Crop::pad`] along every axis.
    pub fn pad_all<T: Copy + Default>(crops: &[Self], mut data: Vec<T>) -> Vec<T> {
        let mut inner = 1;
        for crop in crops {
            data = if crop.is_plain() { data } else { crop.pad(&data, inner) };
            inner *= crop.length;
        }
        data
    }

    /// [`Crop::cut`] along every axis.
    pub fn cut_all<T: Copy>(crops: &[Self], mut data: Vec<T>) -> Vec<T> {
        let mut inner = 1;
        for crop in crops {
            data = if crop.is_plain() { data } else { crop.cut(&data, inner) };
            inner *= crop.extent;
        }
        data
    }

    /// The reverse of [`Crop::pad`].
    pub fn cut<T: Copy>(&self, whole: &[T], inner: usize) -> Vec<T> {
        let rows = whole.chunks(inner * self.length).flat_map(|slab| {
            (0..self.extent).flat_map(move |index| &slab[self.point(index) * inner..][..inner])
        });
        rows.copied().collect()
    }
}
