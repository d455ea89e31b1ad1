//! Fills in what a request leaves open of its two layouts.

use super::builder::{ProblemBuilder, SideRequest};
use super::{ArrayType, Layout, Placement, Transform, span, whole_lengths};

impl Transform {
    pub(super) fn default_types(self) -> (ArrayType, ArrayType) {
        match self {
            Self::C2c | Self::Conv => {
                (ArrayType::ComplexInterleaved, ArrayType::ComplexInterleaved)
            }
            Self::R2c => (ArrayType::Real, ArrayType::HermitianInterleaved),
            Self::C2r => (ArrayType::HermitianInterleaved, ArrayType::Real),
            _ => (ArrayType::Real, ArrayType::Real),
        }
    }

    /// Whether an input or an output of these types is real where this has complex numbers, or the reverse.
    pub(super) fn changes_types(self, [input, output]: [Option<ArrayType>; 2]) -> bool {
        let own = self.default_types();
        input.is_some_and(|it| !it.is_like(own.0)) || output.is_some_and(|it| !it.is_like(own.1))
    }
}

impl ProblemBuilder {
    pub(super) fn loop_lengths(&self) -> Vec<u64> {
        self.loops.clone().unwrap_or_else(|| vec![self.batch])
    }

    /// The input and the output, with an extent and a stride for each of the request's lengths,
    /// transformed or not. Figures that overflow saturate.
    pub(super) fn layouts(&self) -> (Layout, Layout) {
        let (input_type, output_type) = self.transform.default_types();
        let (input, output) = (&self.input, &self.output);
        match self.transform {
            _ if input_type == output_type && self.placement == Placement::InPlace => (
                self.layout(&input.or(output.clone()), input_type),
                self.layout(&output.or(input.clone()), output_type),
            ),
            Transform::R2c if self.pads_real_rows() => {
                self.real_and_hermitian_in_place(input, output)
            }
            Transform::C2r if self.pads_real_rows() => {
                let (real, hermitian) = self.real_and_hermitian_in_place(output, input);
                (hermitian, real)
            }
            _ => (self.layout(input, input_type), self.layout(output, output_type)),
        }
    }

    /// Whether this is a real transform in place whose rows can each hold both of their forms.
    /// The sides of any other take their defaults as they would out of place.
    pub(super) fn pads_real_rows(&self) -> bool {
        let [input, output] = [&self.input, &self.output];
        let is_whole = |side: &SideRequest, array_type| {
            self.extents(side, array_type) == self.extents(&SideRequest::default(), array_type)
        };
        let (input_type, output_type) = self.transform.default_types();
        self.placement == Placement::InPlace
            && input_type != output_type
            && !self.transform.changes_types([input.array_type, output.array_type])
            && self.transformed_dimensions()[0] == 0
            && is_whole(input, input_type)
            && is_whole(output, output_type)
            && input.storage.real_bytes(self.precision) == output.storage.real_bytes(self.precision)
    }

    /// How many elements a side has along each of the request's lengths.
    fn extents(&self, side: &SideRequest, array_type: ArrayType) -> Vec<u64> {
        let whole = whole_lengths(&self.transformed_lengths(), array_type.is_hermitian());
        let stored = side.extents.as_ref().unwrap_or(&whole);
        let mut extents = self.lengths.clone();
        for (dimension, extent) in self.transformed_dimensions().into_iter().zip(stored) {
            extents[dimension] = *extent;
        }
        extents
    }

    /// Along a length of 1 no step is ever taken, so what is given there gives way to the default.
    fn layout(&self, request: &SideRequest, default_type: ArrayType) -> Layout {
        let array_type = request.array_type.unwrap_or(default_type);
        let extents = self.extents(request, default_type);
        let mut placed = Vec::new();
        let mut place = |lengths: &[u64], given: &Option<Vec<u64>>| -> Vec<u64> {
            let step = |(at, &length): (usize, &u64)| {
                let is_dropped = length > 1 && request.dropped.contains(&placed.len());
                let stride = match given.as_ref().filter(|_| length > 1) {
                    _ if is_dropped => 0,
                    Some(given) => given[at],
                    None if request.overlaps => next_stride(&placed).max(span_of(&placed)),
                    None => next_stride(&placed),
                };
                placed.push((stride, if is_dropped { 1 } else { length }));
                stride
            };
            lengths.iter().enumerate().map(step).collect()
        };
        let strides = place(&extents, &request.strides);
        let distances = place(&self.loop_lengths(), &request.distances);
        let offsets = match request.offsets.as_deref() {
            Some(&[both]) if array_type.planes() == 2 => [both, both],
            Some(&[only]) => [only, 0],
            Some(&[first, second]) => [first, second],
            _ => [0, 0],
        };
        let SideRequest { storage, is_shifted, .. } = *request;
        let mut layout = Layout {
            array_type,
            is_halved: default_type.is_hermitian(),
            storage,
            extents,
            is_shifted,
            strides,
            distances,
            offsets,
        };
        layout.is_shifted = (0..self.lengths.len()).any(|axis| layout.origin(axis) > 0);
        layout
    }

    /// The real side's rows are padded, so its defaults come from the Hermitian side.
    fn real_and_hermitian_in_place(
        &self,
        real: &SideRequest,
        hermitian: &SideRequest,
    ) -> (Layout, Layout) {
        let apart = |real: &SideRequest, hermitian: &SideRequest| {
            (
                self.layout(real, ArrayType::Real),
                self.layout(hermitian, ArrayType::HermitianInterleaved),
            )
        };
        let halved = real.rescaled(|figure| figure / 2);
        let complex = self.layout(&hermitian.or(halved), ArrayType::HermitianInterleaved);
        let complex_request = hermitian.clone().placed_as(&complex);
        let doubled = complex_request.rescaled(|figure| figure.saturating_mul(2));
        let mut rows = self.layout(&real.or(doubled), ArrayType::Real);
        let steps = rows.strides.iter_mut().chain(&mut rows.distances);
        let lengths = self.lengths.iter().copied().chain(self.loop_lengths());
        let complex_steps = complex.strides.iter().chain(&complex.distances);
        for ((step, complex_step), length) in steps.zip(complex_steps).zip(lengths).skip(1) {
            if length == 1 {
                *step = complex_step.saturating_mul(2);
            }
        }
        if rows_agree(&rows, &complex) {
            (rows, complex)
        } else if real.strides.is_some()
            && hermitian.strides.is_some()
            && !strides_agree(&rows, &complex)
        {
            apart(real, hermitian)
        } else {
            apart(&real.clone().placed_as(&rows), &complex_request)
        }
    }
}

fn are_doubled(real: &[u64], complex: &[u64]) -> bool {
    real.iter().zip(complex).all(|(real, complex)| *real == complex.saturating_mul(2))
}

fn strides_agree(real: &Layout, hermitian: &Layout) -> bool {
    (real.strides[0], hermitian.strides[0]) == (1, 1)
        && are_doubled(&real.strides[1..], &hermitian.strides[1..])
}

/// Whether each real row is contiguous, and starts where its Hermitian row does.
pub(super) fn rows_agree(real: &Layout, hermitian: &Layout) -> bool {
    strides_agree(real, hermitian)
        && are_doubled(&real.distances, &hermitian.distances)
        && are_doubled(&real.offsets, &hermitian.offsets)
}

impl SideRequest {
    /// With the other's type and places where this has none.
    fn or(&self, other: Self) -> Self {
        Self {
            array_type: self.array_type.or(other.array_type),
            strides: self.strides.clone().or(other.strides),
            distances: self.distances.clone().or(other.distances),
            offsets: self.offsets.clone().or(other.offsets),
            ..self.clone()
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
            strides: from(1, &self.strides),
            distances: from(0, &self.distances),
            offsets: from(0, &self.offsets),
            ..Self::default()
        }
    }
}

/// The largest stride times its length, which is the next stride of packed data.
fn next_stride(placed: &[(u64, u64)]) -> u64 {
    let longer = placed.iter().filter(|(_, length)| *length > 1);
    longer.max().map_or(1, |(stride, length)| stride.saturating_mul(*length))
}

fn span_of(placed: &[(u64, u64)]) -> u64 {
    span(&Vec::from_iter(placed.iter().map(|(stride, length)| (*length, *stride))))
}
