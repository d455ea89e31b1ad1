//! Collects a request, fills in its defaults and normalises it.

use super::{ArrayType, Direction, Kind, Layout, Placement, Precision, Problem, overlap, validate};
use crate::error::Result;

/// What the caller said about one side.
#[derive(Clone, Debug, Default)]
pub(super) struct SideRequest {
    pub array_type: Option<ArrayType>,
    pub strides: Option<Vec<u64>>,
    pub distance: Option<u64>,
    pub offsets: Option<Vec<u64>>,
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
    pub(super) kind: Kind,
    pub(super) precision: Precision,
    pub(super) direction: Direction,
    pub(super) placement: Placement,
    pub(super) lengths: Vec<u64>,
    pub(super) batch: u64,
    pub(super) input: SideRequest,
    pub(super) output: SideRequest,
    pub(super) scale: f64,
    pub(super) overwrite_input: bool,
}

impl Problem {
    /// Starts a problem of any kind. Lengths are fastest first, and those of the real side.
    pub fn builder(kind: Kind, lengths: impl AsRef<[u64]>) -> ProblemBuilder {
        ProblemBuilder {
            kind,
            precision: Precision::F32,
            direction: Direction::Forward,
            placement: Placement::OutOfPlace,
            lengths: lengths.as_ref().to_vec(),
            batch: 1,
            input: SideRequest::default(),
            output: SideRequest::default(),
            scale: 1.0,
            overwrite_input: false,
        }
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

    /// A builder that states every field of this problem, strides and distances included.
    pub fn to_builder(&self) -> ProblemBuilder {
        let stated = |side: &Layout| SideRequest {
            array_type: Some(side.array_type),
            strides: Some(side.strides.clone()),
            distance: Some(side.distance),
            offsets: Some(side.offsets().to_vec()),
        };
        ProblemBuilder {
            precision: self.precision,
            direction: self.direction,
            input: stated(&self.input),
            output: stated(&self.output),
            scale: self.scale,
            overwrite_input: self.overwrite_input,
            ..self.shape()
        }
    }
}

impl ProblemBuilder {
    /// Sets the floating-point type.
    pub fn precision(mut self, precision: Precision) -> Self {
        self.precision = precision;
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

    /// Sets how the input's numbers are stored.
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
        self.input.distance = Some(distance);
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
        self.output.distance = Some(distance);
        self
    }

    /// Sets the index of the output's first element: one for every plane, or one for each.
    pub fn output_offsets(mut self, offsets: impl AsRef<[u64]>) -> Self {
        self.output.offsets = Some(offsets.as_ref().to_vec());
        self
    }

    /// Checks the request.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid), which names the field at fault.
    pub fn build(&self) -> Result<Problem> {
        validate::request(self)?;
        let (input, output) = self.layouts();
        let mut problem = Problem {
            kind: self.kind,
            precision: self.precision,
            direction: match self.kind {
                Kind::C2c => self.direction,
                Kind::R2c => Direction::Forward,
                Kind::C2r => Direction::Inverse,
            },
            placement: self.placement,
            lengths: self.lengths.clone(),
            batch: self.batch,
            input,
            output,
            // Turns -0 into 0.
            scale: self.scale + 0.0,
            overwrite_input: false,
        };
        validate::layouts(self, &problem)?;
        // An input whose elements are shared between transforms is of no use as scratch space.
        problem.overwrite_input = self.overwrite_input
            && self.placement == Placement::OutOfPlace
            && !overlap::overlaps(&problem.axes(&problem.input));
        Ok(problem)
    }

    /// The input and the output, with defaults filled in. Figures that overflow saturate.
    pub(super) fn layouts(&self) -> (Layout, Layout) {
        let (input_type, output_type) = self.kind.default_types();
        let (input, output) = (&self.input, &self.output);
        match (self.placement, self.kind) {
            (Placement::OutOfPlace, _) => {
                (self.layout(input, input_type), self.layout(output, output_type))
            }
            (Placement::InPlace, Kind::C2c) => (
                self.layout(&input.or(output.clone()), input_type),
                self.layout(&output.or(input.clone()), output_type),
            ),
            (Placement::InPlace, Kind::R2c) => self.real_and_hermitian_in_place(input, output),
            (Placement::InPlace, Kind::C2r) => {
                let (real, hermitian) = self.real_and_hermitian_in_place(output, input);
                (hermitian, real)
            }
        }
    }

    fn layout(&self, request: &SideRequest, default_type: ArrayType) -> Layout {
        let array_type = request.array_type.unwrap_or(default_type);
        let lengths = array_type.stored_lengths(&self.lengths);
        let mut strides = Vec::new();
        for (axis, length) in lengths.iter().enumerate() {
            let given = request.strides.as_ref().filter(|_| *length > 1);
            strides.push(given.map_or_else(|| span(&lengths, &strides), |given| given[axis]));
        }
        let distance =
            request.distance.filter(|_| self.batch > 1).unwrap_or_else(|| span(&lengths, &strides));
        let offsets = match request.offsets.as_deref() {
            Some(&[both]) if array_type.planes() == 2 => [both, both],
            Some(&[only]) => [only, 0],
            Some(&[first, second]) => [first, second],
            _ => [0, 0],
        };
        Layout { array_type, strides, distance, offsets }
    }

    /// The real side's rows are padded, so its defaults come from the Hermitian side.
    fn real_and_hermitian_in_place(
        &self,
        real: &SideRequest,
        hermitian: &SideRequest,
    ) -> (Layout, Layout) {
        let halved = real.rescaled(|figure| figure / 2);
        let hermitian = self.layout(&hermitian.or(halved), ArrayType::HermitianInterleaved);
        let mut real = self.layout(&real.or(hermitian.doubled()), ArrayType::Real);
        for axis in (1..self.lengths.len()).filter(|axis| self.lengths[*axis] == 1) {
            real.strides[axis] = hermitian.strides[axis].saturating_mul(2);
        }
        if self.batch == 1 {
            real.distance = hermitian.distance.saturating_mul(2);
        }
        (real, hermitian)
    }
}

impl Kind {
    pub(super) fn default_types(self) -> (ArrayType, ArrayType) {
        match self {
            Self::C2c => (ArrayType::ComplexInterleaved, ArrayType::ComplexInterleaved),
            Self::R2c => (ArrayType::Real, ArrayType::HermitianInterleaved),
            Self::C2r => (ArrayType::HermitianInterleaved, ArrayType::Real),
        }
    }
}

impl Layout {
    /// The same memory, counted in real numbers.
    fn doubled(&self) -> SideRequest {
        let stated = SideRequest {
            array_type: None,
            strides: Some(self.strides.clone()),
            distance: Some(self.distance),
            offsets: Some(self.offsets().to_vec()),
        };
        stated.rescaled(|figure| figure.saturating_mul(2))
    }
}

impl SideRequest {
    fn or(&self, fallback: Self) -> Self {
        Self {
            array_type: self.array_type.or(fallback.array_type),
            strides: self.strides.clone().or(fallback.strides),
            distance: self.distance.or(fallback.distance),
            offsets: self.offsets.clone().or(fallback.offsets),
        }
    }

    /// Converts between real and complex elements. The stride along X is the same for both.
    fn rescaled(&self, convert: impl Fn(u64) -> u64) -> Self {
        let from = |first: usize, figures: &Option<Vec<u64>>| {
            let mut figures = figures.clone()?;
            figures.iter_mut().skip(first).for_each(|figure| *figure = convert(*figure));
            Some(figures)
        };
        Self {
            array_type: None,
            strides: from(1, &self.strides),
            distance: self.distance.map(&convert),
            offsets: from(0, &self.offsets),
        }
    }
}

/// The largest stride times its length, which is the next stride of packed data.
fn span(lengths: &[u64], strides: &[u64]) -> u64 {
    let axes = strides.iter().zip(lengths).filter(|(_, length)| **length > 1);
    axes.max().map_or(1, |(stride, length)| stride.saturating_mul(*length))
}
