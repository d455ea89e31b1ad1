//! Collects a request, and makes a problem of it.

use super::expressions::{ExpressionRequest, Expressions};
use super::filters::FilterRequest;
use super::{
    ArrayType, Direction, Kind, Layout, Placement, Precision, Problem, Storage, Transform, overlap,
    validate,
};
use crate::error::Result;

/// What the caller said about one side.
#[derive(Clone, Debug, Default)]
pub(super) struct SideRequest {
    pub array_type: Option<ArrayType>,
    pub storage: Storage,
    pub extents: Option<Vec<u64>>,
    pub is_shifted: bool,
    pub strides: Option<Vec<u64>>,
    pub distances: Option<Vec<u64>>,
    pub offsets: Option<Vec<u64>>,
    /// The dimensions that a sum drops, counted over the lengths and then the loops.
    pub dropped: Vec<usize>,
    /// Whether its rows may overlap, and are added.
    pub overlaps: bool,
}

impl SideRequest {
    /// With the type and the places of the elements that a layout has.
    pub fn placed_as(self, layout: &Layout) -> Self {
        Self {
            array_type: Some(layout.array_type),
            strides: Some(layout.strides.clone()),
            distances: Some(layout.distances.clone()),
            offsets: Some(layout.offsets().to_vec()),
            ..self
        }
    }
}

/// Describes a [`Problem`] step by step. Nothing is checked before [`ProblemBuilder::build`].
///
/// The defaults are one forward transform in `f32`, out of place, on packed interleaved data.
/// Strides, distances and offsets count elements of their own side. In place, whatever is given
/// for only one side holds for both.
///
/// ```
/// // The columns of a matrix with 64 columns and 1000 rows.
/// let columns =
///     fftune::Problem::c2c([1000]).batch(64).input_strides([64]).input_distance(1).in_place().build()?;
/// assert_eq!(columns.output().strides(), [64]);
/// assert_eq!(columns.input_elements(0), 64_000);
/// # Ok::<(), fftune::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ProblemBuilder {
    pub(super) transform: Transform,
    pub(super) precision: Precision,
    pub(super) direction: Direction,
    pub(super) placement: Placement,
    pub(super) lengths: Vec<u64>,
    /// As the caller numbered them.
    pub(super) axes: Option<Vec<i32>>,
    pub(super) batch: u64,
    /// The factors of the batch, where it is several loops.
    pub(super) loops: Option<Vec<u64>>,
    pub(super) input: SideRequest,
    pub(super) output: SideRequest,
    pub(super) scale: f64,
    pub(super) overwrite_input: bool,
    pub(super) filters: FilterRequest,
    pub(super) orthogonalize: bool,
    pub(super) expressions: ExpressionRequest,
}

impl Problem {
    /// Starts a Fourier transform of any kind. Lengths are fastest first, and those of the real side.
    pub fn builder(kind: Kind, lengths: impl AsRef<[u64]>) -> ProblemBuilder {
        Self::of_lengths(kind, lengths)
    }

    /// As [`Problem::builder`], for any [`Transform`].
    ///
    /// ```
    /// use fftune::{Problem, Transform};
    ///
    /// let blocks = Problem::of_lengths(Transform::Dct2, [8, 8]).batch(100).build()?;
    /// assert_eq!(blocks.to_string(), "dct2:f32:8x8:batch=100:out");
    /// # Ok::<(), fftune::Error>(())
    /// ```
    pub fn of_lengths(
        transform: impl Into<Transform>,
        lengths: impl AsRef<[u64]>,
    ) -> ProblemBuilder {
        ProblemBuilder {
            transform: transform.into(),
            precision: Precision::F32,
            direction: Direction::Forward,
            placement: Placement::OutOfPlace,
            lengths: lengths.as_ref().to_vec(),
            axes: None,
            batch: 1,
            loops: None,
            input: SideRequest::default(),
            output: SideRequest::default(),
            scale: 1.0,
            overwrite_input: false,
            filters: FilterRequest::default(),
            orthogonalize: false,
            expressions: ExpressionRequest::default(),
        }
    }

    /// Starts a problem from the shape of an array, slowest dimension first, as NumPy writes it.
    /// Every dimension is transformed, unless [`ProblemBuilder::axes`] names some.
    pub fn of_shape(transform: impl Into<Transform>, shape: impl AsRef<[u64]>) -> ProblemBuilder {
        Self::of_lengths(transform, Vec::from_iter(shape.as_ref().iter().rev().copied()))
    }

    /// Starts a complex-to-complex problem.
    pub fn c2c(lengths: impl AsRef<[u64]>) -> ProblemBuilder {
        Self::builder(Kind::C2c, lengths)
    }

    /// Starts a real-to-Hermitian problem.
    pub fn r2c(lengths: impl AsRef<[u64]>) -> ProblemBuilder {
        Self::builder(Kind::R2c, lengths)
    }

    /// Starts a Hermitian-to-real problem.
    pub fn c2r(lengths: impl AsRef<[u64]>) -> ProblemBuilder {
        Self::builder(Kind::C2r, lengths)
    }

    /// Starts a circular convolution of complex data: see [`Transform::Conv`].
    pub fn conv(lengths: impl AsRef<[u64]>) -> ProblemBuilder {
        Self::of_lengths(Transform::Conv, lengths)
    }

    /// Starts a circular convolution of real data. Extents make it a linear or a causal one.
    ///
    /// ```
    /// // 1024 samples in, and the first 1024 of their linear convolution out, for 64 channels.
    /// let causal = fftune::Problem::rconv([2048]).input_extents([1024]).output_extents([1024]);
    /// let problem = causal.batch(8 * 64).filters(64).scale(1.0 / 2048.0).build()?;
    /// assert_eq!(problem.filters().unwrap().elements(), 64 * 1025);
    /// # Ok::<(), fftune::Error>(())
    /// ```
    pub fn rconv(lengths: impl AsRef<[u64]>) -> ProblemBuilder {
        Self::of_lengths(Transform::Rconv, lengths)
    }

    /// A builder that states every field of this problem, strides and distances included.
    pub fn to_builder(&self) -> ProblemBuilder {
        let shape = self.shape();
        ProblemBuilder {
            precision: self.precision,
            direction: self.direction,
            input: shape.input.clone().placed_as(&self.input),
            output: shape.output.clone().placed_as(&self.output),
            scale: self.scale,
            overwrite_input: self.overwrite_input,
            ..shape
        }
    }
}

impl ProblemBuilder {
    /// Sets the floating-point type.
    pub fn precision(mut self, precision: Precision) -> Self {
        self.precision = precision;
        self
    }

    /// Transforms only these axes of the array, and loops over the others.
    ///
    /// The numbers are NumPy's: 0 is the slowest dimension, and -1 the fastest. Of real data, the
    /// last axis named is halved. Strides are then given for every dimension of the array, fastest
    /// first as always, and a batch is so many whole arrays. The problem that results lists the
    /// axes and the loops in the order of their strides, so equal work gives an equal problem.
    ///
    /// ```
    /// use fftune::{Kind, Problem};
    ///
    /// let middle = Problem::of_shape(Kind::C2c, [128, 512, 64]).axes([1]).build()?;
    /// assert_eq!((middle.lengths(), middle.loops()), (&[512][..], &[64, 128][..]));
    /// let rows = Problem::of_shape(Kind::C2c, [128, 512, 64]).axes([-1]).build()?;
    /// assert_eq!(rows, Problem::c2c([64]).batch(128 * 512).build()?);
    /// # Ok::<(), fftune::Error>(())
    /// ```
    pub fn axes(mut self, axes: impl AsRef<[i32]>) -> Self {
        self.axes = Some(axes.as_ref().to_vec());
        self
    }

    /// Sets the number of transforms.
    pub fn batch(mut self, batch: u64) -> Self {
        self.batch = batch;
        self
    }

    /// Sets whether the result replaces the input.
    pub fn placement(mut self, placement: Placement) -> Self {
        self.placement = placement;
        self
    }

    /// Makes the result replace the input. Real rows are then padded to `2 * (n / 2 + 1)`.
    pub fn in_place(mut self) -> Self {
        self.placement = Placement::InPlace;
        self
    }

    /// Sets the direction of a c2c problem. The other kinds imply theirs.
    pub fn direction(mut self, direction: Direction) -> Self {
        self.direction = direction;
        self
    }

    /// Makes a c2c problem inverse. It is not normalised: see [`ProblemBuilder::scale`].
    pub fn inverse(mut self) -> Self {
        self.direction = Direction::Inverse;
        self
    }

    /// Multiplies every output by this, at no extra cost.
    pub fn scale(mut self, scale: f64) -> Self {
        self.scale = scale;
        self
    }

    /// Lets a plan use an out-of-place input as scratch space, which can make c2r faster.
    pub fn overwrite_input(mut self, allowed: bool) -> Self {
        self.overwrite_input = allowed;
        self
    }

    /// Sets how the input's numbers are stored. A transform of complex data also takes [`ArrayType::Real`],
    /// and c2c then runs as a real transform whose result is exactly Hermitian.
    pub fn input_type(mut self, array_type: ArrayType) -> Self {
        self.input.array_type = Some(array_type);
        self
    }

    /// Sets the input's step along each axis, fastest first.
    pub fn input_strides(mut self, strides: impl AsRef<[u64]>) -> Self {
        self.input.strides = Some(strides.as_ref().to_vec());
        self
    }

    /// Sets the input's step between transforms. The default is the largest stride times its length.
    pub fn input_distance(mut self, distance: u64) -> Self {
        self.input.distances = Some(vec![distance]);
        self
    }

    /// Sets the index of the input's first element: one for every plane, or one for each.
    pub fn input_offsets(mut self, offsets: impl AsRef<[u64]>) -> Self {
        self.input.offsets = Some(offsets.as_ref().to_vec());
        self
    }

    /// Sets how the output's numbers are stored.
    pub fn output_type(mut self, array_type: ArrayType) -> Self {
        self.output.array_type = Some(array_type);
        self
    }

    /// Sets the output's step along each axis, fastest first.
    pub fn output_strides(mut self, strides: impl AsRef<[u64]>) -> Self {
        self.output.strides = Some(strides.as_ref().to_vec());
        self
    }

    /// Sets the output's step between transforms. The default is the largest stride times its length.
    pub fn output_distance(mut self, distance: u64) -> Self {
        self.output.distances = Some(vec![distance]);
        self
    }

    /// Sets the index of the output's first element: one for every plane, or one for each.
    pub fn output_offsets(mut self, offsets: impl AsRef<[u64]>) -> Self {
        self.output.offsets = Some(offsets.as_ref().to_vec());
        self
    }

    /// Sets the storage of both sides. Arithmetic and intermediate results stay `f32`.
    pub fn storage(self, storage: Storage) -> Self {
        self.input_storage(storage).output_storage(storage)
    }

    /// Reads the input from integers of 8 or 16 bits, or that of an `f32` problem from halves.
    pub fn input_storage(mut self, storage: Storage) -> Self {
        self.input.storage = storage;
        self
    }

    /// Rounds each result of an `f32` problem, after the scale, to the nearest 16-bit number.
    pub fn output_storage(mut self, storage: Storage) -> Self {
        self.output.storage = storage;
        self
    }

    /// Pads the input with zeros: it has only this many elements along each transformed axis.
    ///
    /// Extents are fastest first; with [`ProblemBuilder::axes`], they follow the named axes from the
    /// last to the first. A packed side has the shape of its extents.
    ///
    /// ```
    /// // The spectrum of 100x50 reals, interpolated to 256x256, of which the 16x16 lowest are kept.
    /// let problem =
    ///     fftune::Problem::r2c([256, 256]).input_extents([100, 50]).output_extents([16, 16]).build()?;
    /// assert_eq!((problem.input_elements(0), problem.output_elements(0)), (5000, 256));
    /// # Ok::<(), fftune::Error>(())
    /// ```
    pub fn input_extents(mut self, extents: impl AsRef<[u64]>) -> Self {
        self.input.extents = Some(extents.as_ref().to_vec());
        self
    }

    /// Crops the output: only this many elements along each transformed axis are stored.
    pub fn output_extents(mut self, extents: impl AsRef<[u64]>) -> Self {
        self.output.extents = Some(extents.as_ref().to_vec());
        self
    }

    /// Says that the input is centred, as by `fftshift`: along an axis of length `n` and extent `e`,
    /// element `j` is point `(j - e / 2) mod n`. The halved axis of Hermitian data is never shifted.
    pub fn input_shift(mut self, is_centred: bool) -> Self {
        self.input.is_shifted = is_centred;
        self
    }

    /// Centres the output, in the sense of [`ProblemBuilder::input_shift`]. A crop then keeps the
    /// points around 0.
    pub fn output_shift(mut self, is_centred: bool) -> Self {
        self.output.is_shifted = is_centred;
        self
    }

    /// Gives a convolution so many filters: item `b` of the batch takes filter `b % count`.
    /// With [`ProblemBuilder::axes`], items are numbered in C order over the other dimensions.
    pub fn filters(mut self, count: u64) -> Self {
        self.filters.count = count;
        self
    }

    /// Says that a convolution's filters are real numbers, as the spectrum of a symmetric kernel is.
    pub fn real_filters(mut self, are_real: bool) -> Self {
        self.filters.is_real = are_real;
        self
    }

    /// Makes a convolution a correlation, by using the conjugate of each filter.
    pub fn correlate(mut self, correlates: bool) -> Self {
        self.filters.correlates = correlates;
        self
    }

    /// Weighs the ends of a cosine or sine transform as SciPy's `orthogonalize` does, which leaves
    /// it orthogonal but for a factor. That factor is still for [`ProblemBuilder::scale`].
    pub fn orthogonalize(mut self, orthogonalize: bool) -> Self {
        self.orthogonalize = orthogonalize;
        self
    }

    /// Checks the request.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid), which names the field at fault.
    pub fn build(&self) -> Result<Problem> {
        let request = self.typed()?;
        validate::request(&request)?;
        let request = request.broadcast()?;
        validate::request(&request)?;
        request.check_nothing_else_is_dropped()?;
        match request.axes.is_some() || request.loops.is_some() {
            true => request.with_sorted_dimensions().build_as_listed(),
            false => request.build_as_listed(),
        }
    }

    /// For a valid request that transforms all of its lengths.
    fn build_as_listed(&self) -> Result<Problem> {
        let (input, output) = self.layouts();
        let mut problem = Problem {
            transform: self.transform,
            kind: self.transform.kind(),
            precision: self.precision,
            direction: match self.transform.kind() {
                Kind::C2c => self.direction,
                Kind::R2c => Direction::Forward,
                Kind::C2r => Direction::Inverse,
            },
            placement: self.placement,
            lengths: self.lengths.clone(),
            batch: self.batch,
            loops: self.loop_lengths(),
            input,
            output,
            // Turns -0 into 0.
            scale: self.scale + 0.0,
            overwrite_input: false,
            filters: self.built_filters(),
            orthogonalize: self.orthogonalize,
            expressions: Expressions {
                at: self.expressions.parsed.clone(),
                operands: self.expressions.operands.clone(),
                overlap: None,
            },
        };
        problem.expressions.overlap = validate::layouts(self, &problem)?;
        // An input whose elements are shared between transforms is of no use as scratch space.
        problem.overwrite_input = self.overwrite_input
            && self.placement == Placement::OutOfPlace
            && !overlap::overlaps(&problem.dimensions(&problem.input));
        Ok(problem)
    }
}
