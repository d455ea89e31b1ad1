//! What to transform, validated and normalised once.

pub use fftune_kernels::pass::Precision;

/// Which sides of a transform are complex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Complex to complex.
    C2c,
    /// Real to Hermitian, always forward.
    R2c,
    /// Hermitian to real, always inverse.
    C2r,
}

/// The sign of the exponent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// Minus.
    Forward,
    /// Plus. The result is not normalised.
    Inverse,
}

/// Whether the result replaces the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Placement {
    /// One buffer.
    InPlace,
    /// Two buffers that do not overlap.
    OutOfPlace,
}

/// How the numbers of one side lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ArrayType {
    /// Real and imaginary parts side by side.
    ComplexInterleaved,
    /// Real parts in one array, imaginary parts in another.
    ComplexPlanar,
    /// Real numbers.
    Real,
    /// The first `lengths[0] / 2 + 1` of each row, interleaved.
    HermitianInterleaved,
    /// The same, in two arrays.
    HermitianPlanar,
}

/// Where the elements of one side are. Every figure counts elements of that side.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub(crate) array_type: ArrayType,
    /// One for each length.
    pub(crate) strides: Vec<u64>,
    pub(crate) distance: u64,
    /// One for each plane; the second is 0 unless the side is planar.
    pub(crate) offsets: [u64; 2],
}

/// A batch of transforms, with their layout in memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub(crate) kind: Kind,
    pub(crate) precision: Precision,
    pub(crate) direction: Direction,
    pub(crate) placement: Placement,
    /// Fastest first, of the real side.
    pub(crate) lengths: Vec<u64>,
    pub(crate) batch: u64,
    pub(crate) input: Layout,
    pub(crate) output: Layout,
    pub(crate) scale: f64,
    pub(crate) overwrite_input: bool,
}
