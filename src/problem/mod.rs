//! What to transform, validated and normalised once.

mod axes;
mod broadcast;
mod builder;
mod defaults;
mod expressions;
mod filters;
mod operand;
mod options;
mod overlap;
#[cfg(test)]
mod tests;
mod text;
mod transform;
mod validate;

pub use builder::ProblemBuilder;
pub use expressions::{PLACES, parse_expression};
pub use fftune_kernels::pass::{Precision, Storage};
pub use filters::Filters;
pub use operand::Operand;
pub use options::PlanOptions;
pub use text::{Named, NumberType};
pub use transform::Transform;

use expressions::Expressions;
use std::hash::{Hash, Hasher};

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

impl ArrayType {
    /// The number of arrays that hold one side: 2 if planar, else 1.
    pub fn planes(self) -> usize {
        if matches!(self, Self::ComplexPlanar | Self::HermitianPlanar) { 2 } else { 1 }
    }

    /// The size of one element of one plane, at full precision. See also [`Layout::element_bytes`].
    pub fn element_bytes(self, precision: Precision) -> u64 {
        match self {
            Self::ComplexInterleaved | Self::HermitianInterleaved => precision.complex_bytes(),
            _ => precision.real_bytes(),
        }
    }

    /// Whether both are real, or neither is.
    fn is_like(self, other: Self) -> bool {
        (self == Self::Real) == (other == Self::Real)
    }

    pub(crate) fn is_hermitian(self) -> bool {
        matches!(self, Self::HermitianInterleaved | Self::HermitianPlanar)
    }
}

/// The lengths of a whole side, given those of the real side.
fn whole_lengths(lengths: &[u64], is_halved: bool) -> Vec<u64> {
    let mut whole = lengths.to_vec();
    if is_halved {
        whole[0] = lengths[0] / 2 + 1;
    }
    whole
}

/// Where the elements of one side are. Every figure counts elements of that side.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub(crate) array_type: ArrayType,
    /// Whether it is the spectrum of real data, even if an expression makes its elements real.
    pub(crate) is_halved: bool,
    pub(crate) storage: Storage,
    /// One for each length.
    pub(crate) extents: Vec<u64>,
    pub(crate) is_shifted: bool,
    /// One for each length.
    pub(crate) strides: Vec<u64>,
    /// One for each loop.
    pub(crate) distances: Vec<u64>,
    /// One for each plane; the second is 0 unless the side is planar.
    pub(crate) offsets: [u64; 2],
}

impl Layout {
    /// How the numbers are stored.
    pub fn array_type(&self) -> ArrayType {
        self.array_type
    }

    /// Whether the numbers are kept in the problem's precision, or in fewer bits.
    pub fn storage(&self) -> Storage {
        self.storage
    }

    /// The size of one element of one plane, in this side's storage.
    pub fn element_bytes(&self, precision: Precision) -> u64 {
        let reals = self.array_type.element_bytes(precision) / precision.real_bytes();
        reals * self.storage.real_bytes(precision)
    }

    /// Whether the side is centred: see [`ProblemBuilder::input_shift`].
    pub fn is_shifted(&self) -> bool {
        self.is_shifted
    }

    /// The index in memory of the transform's point 0 along an axis, which a shift moves.
    pub fn origin(&self, axis: usize) -> u64 {
        let is_halved = axis == 0 && self.is_halved;
        let extent = self.extents.get(axis).filter(|_| self.is_shifted && !is_halved);
        extent.map_or(0, |extent| extent / 2)
    }

    /// The step along each axis, fastest first.
    pub fn strides(&self) -> &[u64] {
        &self.strides
    }

    /// The step from one transform of the batch to the next, along the first of [`Problem::loops`].
    pub fn distance(&self) -> u64 {
        self.distances[0]
    }

    /// The step along each of [`Problem::loops`].
    pub fn distances(&self) -> &[u64] {
        &self.distances
    }

    /// The index of the first element in each plane: one number, or two if planar.
    pub fn offsets(&self) -> &[u64] {
        &self.offsets[..self.array_type.planes()]
    }
}

/// A batch of transforms, with their layout in memory.
///
/// A problem is always valid, and equal requests give equal values. Lengths are listed fastest
/// first, and are those of the real side. It prints as one word, which parses back.
///
/// ```
/// use fftune::{Precision, Problem};
///
/// let problem = Problem::r2c([256, 128]).precision(Precision::F64).batch(4).build()?;
/// assert_eq!(problem.output_lengths(), [129, 128]);
/// assert_eq!(problem.to_string(), "r2c:f64:256x128:batch=4:out");
/// assert_eq!(problem, "r2c:f64:256x128:batch=4".parse()?);
/// # Ok::<(), fftune::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub(crate) transform: Transform,
    /// Follows from `transform`.
    pub(crate) kind: Kind,
    pub(crate) precision: Precision,
    pub(crate) direction: Direction,
    pub(crate) placement: Placement,
    /// Fastest first, of the real side.
    pub(crate) lengths: Vec<u64>,
    /// The product of the loops.
    pub(crate) batch: u64,
    /// At least one. With more, none has length 1 and no two could be one.
    pub(crate) loops: Vec<u64>,
    pub(crate) input: Layout,
    pub(crate) output: Layout,
    pub(crate) scale: f64,
    pub(crate) overwrite_input: bool,
    pub(crate) filters: Option<Filters>,
    pub(crate) orthogonalize: bool,
    pub(crate) expressions: Expressions,
}

// The scale is finite and never -0, so equality is total and agrees with the bits.
impl Eq for Problem {}

impl Hash for Problem {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.transform, self.precision, self.direction, self.placement, self.batch).hash(state);
        (&self.lengths, &self.loops, &self.input, &self.output, &self.expressions).hash(state);
        (self.scale.to_bits(), self.overwrite_input, &self.filters, self.orthogonalize).hash(state);
    }
}

impl Problem {
    /// What it computes.
    pub fn transform(&self) -> Transform {
        self.transform
    }

    /// Which sides of a Fourier transform are complex. For the others, see [`Transform::kind`].
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// What a convolution multiplies by; `None` for any other transform, and with a `spectrum`.
    pub fn filters(&self) -> Option<&Filters> {
        self.filters.as_ref()
    }

    /// See [`ProblemBuilder::orthogonalize`].
    pub fn is_orthogonalized(&self) -> bool {
        self.orthogonalize
    }

    /// The floating-point type.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Always forward for r2c, and inverse for c2r.
    pub fn direction(&self) -> Direction {
        self.direction
    }

    /// Whether the result replaces the input.
    pub fn placement(&self) -> Placement {
        self.placement
    }

    /// The lengths of the one to eight transformed axes, fastest first, of the real side.
    pub fn lengths(&self) -> &[u64] {
        &self.lengths
    }

    /// The number of transforms.
    pub fn batch(&self) -> u64 {
        self.batch
    }

    /// The lengths of the loops that the batch runs over, fastest first. There is just one, the
    /// batch itself, unless [`ProblemBuilder::axes`] left others that cannot be counted as one.
    pub fn loops(&self) -> &[u64] {
        &self.loops
    }

    /// Where the input is.
    pub fn input(&self) -> &Layout {
        &self.input
    }

    /// Where the output goes.
    pub fn output(&self) -> &Layout {
        &self.output
    }

    /// The factor on every output.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// Whether a plan may use an out-of-place input as scratch space.
    pub fn overwrite_input(&self) -> bool {
        self.overwrite_input
    }

    /// The product of the lengths.
    pub fn points(&self) -> u64 {
        self.lengths.iter().product()
    }

    /// The lengths that the input stores. Unless it is padded, the first is `n / 2 + 1` for c2r.
    pub fn input_lengths(&self) -> Vec<u64> {
        self.input.extents.clone()
    }

    /// The lengths that the output stores. Unless it is cropped, the first is `n / 2 + 1` for r2c.
    pub fn output_lengths(&self) -> Vec<u64> {
        self.output.extents.clone()
    }

    /// The elements that the input's buffer needs, offset included; in place, enough for both sides.
    ///
    /// `plane` is 0, or 1 for the imaginary parts of planar data. A plane that is not there needs 0.
    pub fn input_elements(&self, plane: usize) -> u64 {
        self.input_bytes(plane) / self.input.element_bytes(self.precision)
    }

    /// As [`Problem::input_elements`], for the output.
    pub fn output_elements(&self, plane: usize) -> u64 {
        self.output_bytes(plane) / self.output.element_bytes(self.precision)
    }

    /// [`Problem::input_elements`] in bytes.
    pub fn input_bytes(&self, plane: usize) -> u64 {
        self.buffer_bytes(&self.input, plane)
    }

    /// [`Problem::output_elements`] in bytes.
    pub fn output_bytes(&self, plane: usize) -> u64 {
        self.buffer_bytes(&self.output, plane)
    }

    /// The promised limit on the relative L2 error: `3 * eps * sqrt(max(1, log2 points))`, plus
    /// the epsilon of a half output. A cropped output is judged against the norm of the whole.
    ///
    /// Cosine and sine transforms get twice that. So does a convolution, which is judged against
    /// the input's norm times the filter's largest entry, the points and the scale.
    /// Expressions and sums add their own rounding, and may magnify the transform's.
    pub fn error_bound(&self) -> f64 {
        let epsilon = match self.precision {
            Precision::F32 => f64::from(f32::EPSILON),
            Precision::F64 => f64::EPSILON,
        };
        let rounding = match self.output.storage {
            Storage::F16 => 2f64.powi(-10),
            Storage::Bf16 => 2f64.powi(-7),
            _ => 0.0,
        };
        let multiple = if self.transform.is_fourier() { 3.0 } else { 6.0 };
        multiple * epsilon * (self.points() as f64).log2().max(1.0).sqrt() + rounding
    }

    /// Whether both sides have the default strides and distance, in-place real rows being padded.
    pub fn is_packed(&self) -> bool {
        let (input, output) = self.shape().layouts();
        [(&input, &self.input), (&output, &self.output)]
            .iter()
            .all(|(packed, own)| packed.strides == own.strides && packed.distances == own.distances)
    }

    /// Along the first axis, on both sides.
    pub(crate) fn has_unit_stride(&self) -> bool {
        self.input.strides[0] == 1 && self.output.strides[0] == 1
    }

    /// Whether a side holds reals where its transform has complex numbers, or the reverse.
    pub(crate) fn changes_types(&self) -> bool {
        self.transform.changes_types([self.input.array_type, self.output.array_type].map(Some))
    }

    /// Of a side that leaves nothing out.
    pub(crate) fn whole_lengths(&self, side: &Layout) -> Vec<u64> {
        whole_lengths(&self.lengths, side.is_halved)
    }

    /// Whether one side leaves out points of the transform: the input is padded, or the output cropped.
    pub(crate) fn is_cut(&self, side: &Layout) -> bool {
        side.extents != self.whole_lengths(side)
    }

    /// Whether the problem is in place, but with sides that lie differently in their one buffer. A
    /// line of the result may then lie on any line of the input.
    pub(crate) fn sides_clash(&self) -> bool {
        let (input, output) = (&self.input, &self.output);
        let [from, to] = [input, output].map(|side| side.storage.real_bytes(self.precision));
        let is_cut = self.is_cut(input) || self.is_cut(output);
        let lines_agree = match self.transform {
            Transform::R2c => !is_cut && defaults::rows_agree(input, output),
            Transform::C2r => !is_cut && defaults::rows_agree(output, input),
            _ => {
                (&input.extents, &input.strides, &input.distances, input.offsets)
                    == (&output.extents, &output.strides, &output.distances, output.offsets)
            }
        };
        self.placement == Placement::InPlace
            && !(lines_agree && from == to && !self.changes_types())
    }

    /// A builder for the same transforms, with every stride, distance and offset at its default.
    fn shape(&self) -> ProblemBuilder {
        let contents = |side: &Layout| builder::SideRequest {
            storage: side.storage,
            extents: self.is_cut(side).then(|| side.extents.clone()),
            is_shifted: side.is_shifted,
            ..Default::default()
        };
        let (mut input, mut output) = (contents(&self.input), contents(&self.output));
        if self.changes_types() {
            let own = self.transform.default_types();
            let type_of = |side: &Layout, own: ArrayType| {
                if own.is_like(side.array_type) { own } else { side.array_type }
            };
            input.array_type = Some(type_of(&self.input, own.0));
            output.array_type = Some(type_of(&self.output, own.1));
        }
        output.overlaps = self.adds_overlaps();
        output.dropped = self.summed_loops().iter().map(|at| self.lengths.len() + at).collect();
        ProblemBuilder {
            loops: (self.loops.len() > 1).then(|| self.loops.clone()),
            input,
            output,
            expressions: self.expression_request(),
            filters: self.filters.as_ref().map(Filters::request).unwrap_or_default(),
            orthogonalize: self.orthogonalize,
            ..Self::of_lengths(self.transform, &self.lengths)
                .batch(self.batch)
                .placement(self.placement)
        }
    }

    /// The length and stride of each axis of a side, and then of each loop.
    pub(crate) fn dimensions(&self, side: &Layout) -> Vec<(u64, u64)> {
        let lengths = side.extents.iter().chain(&self.loops).copied();
        lengths.zip(side.strides.iter().chain(&side.distances).copied()).collect()
    }

    fn buffer_bytes(&self, side: &Layout, plane: usize) -> u64 {
        let element_bytes = |side: &Layout| side.element_bytes(self.precision);
        let bytes = |side: &Layout| {
            let end = |offset| offset + span(&self.dimensions(side));
            side.offsets().get(plane).map_or(0, end) * element_bytes(side)
        };
        let (input, output) = (&self.input, &self.output);
        match self.placement {
            Placement::InPlace => (bytes(input).max(bytes(output)))
                .next_multiple_of(element_bytes(input).max(element_bytes(output))),
            Placement::OutOfPlace => bytes(side),
        }
    }
}

/// The highest index plus one, for axes given as length and stride. It saturates.
pub(crate) fn span(axes: &[(u64, u64)]) -> u64 {
    axes.iter()
        .fold(1, |sum, (length, stride)| sum.saturating_add(stride.saturating_mul(length - 1)))
}
