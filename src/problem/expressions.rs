//! The caller's own work around a transform: expressions, their operands, and sums.

use super::operand::{self, Operand};
use super::text::{Named, excerpt};
use super::validate::{INPUT, MAX_ELEMENTS, OUTPUT, past_the_buffer_limit, require};
use super::{ArrayType, Precision, Problem, ProblemBuilder, Storage};
use crate::error::{Error, Result};
use fftune_kernels::expression::{Expression, Fault, is_name};
use fftune_kernels::pass::MAX_OPERANDS;
use std::sync::Arc;

/// Where an expression can be, in the order that the data passes them.
pub const PLACES: [&str; 3] = ["load", "spectrum", "store"];
pub(super) const SUM: &str = "sum";
pub(super) const OVERLAP_ADD: &str = "overlap-add";
/// How much of an expression an error shows on either side of the fault.
const CONTEXT_LETTERS: usize = 30;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Expressions {
    /// For each of [`PLACES`].
    pub at: [Option<Arc<Expression>>; 3],
    /// In the order of their declaration.
    pub operands: Vec<(String, Operand)>,
    /// The axis and the loop of an output whose rows overlap.
    pub overlap: Option<(usize, usize)>,
}

/// What the caller said about all that.
#[derive(Clone, Debug, Default)]
pub(super) struct ExpressionRequest {
    pub texts: [Option<String>; 3],
    /// From the texts, once the request is being built.
    pub parsed: [Option<Arc<Expression>>; 3],
    pub operands: Vec<(String, Operand)>,
    /// As the caller numbered them.
    pub sum: Vec<i32>,
}

impl Problem {
    /// The expression on the load: see [`ProblemBuilder::load`].
    pub fn load(&self) -> Option<String> {
        self.expressions.at[0].as_ref().map(ToString::to_string)
    }

    /// That in a convolution's spectrum.
    pub fn spectrum(&self) -> Option<String> {
        self.expressions.at[1].as_ref().map(ToString::to_string)
    }

    /// That on the store.
    pub fn store(&self) -> Option<String> {
        self.expressions.at[2].as_ref().map(ToString::to_string)
    }

    /// With their names, in the order in which an execution takes them after any filters.
    pub fn operands(&self) -> &[(String, Operand)] {
        &self.expressions.operands
    }

    /// The places among [`Problem::loops`] of those that are summed. The output's distance there is 0.
    pub fn summed_loops(&self) -> Vec<usize> {
        let is_summed = |at: &usize| self.loops[*at] > 1 && self.output.distances[*at] == 0;
        (0..self.loops.len()).filter(is_summed).collect()
    }

    /// Whether the output's rows overlap, and are added.
    pub fn adds_overlaps(&self) -> bool {
        self.expressions.overlap.is_some()
    }

    /// Whether it has an expression, a sum or rows that overlap.
    pub fn has_expressions(&self) -> bool {
        self.expressions != Expressions::default() || !self.summed_loops().is_empty()
    }

    /// Whether the values that the transform takes are real, whatever memory holds.
    pub(crate) fn loads_reals(&self) -> bool {
        let held = self.input.array_type == ArrayType::Real;
        self.expressions.at[0].as_ref().map_or(held, |load| load.gives_real())
    }

    /// The transforms alone, of packed data in full storage, which a tuning file may know.
    pub(crate) fn bare(&self) -> Result<Self> {
        let side = |side: &super::Layout| (side.extents.clone(), side.is_shifted);
        let ((from, shifts_from), (to, shifts_to)) = (side(&self.input), side(&self.output));
        let builder = Self::of_lengths(self.transform, &self.lengths).precision(self.precision);
        (builder.batch(self.batch).input_extents(from).output_extents(to))
            .input_shift(shifts_from)
            .output_shift(shifts_to)
            .build()
    }

    /// The request that gives these expressions again.
    pub(super) fn expression_request(&self) -> ExpressionRequest {
        let number = |at: usize| (self.loops.len() - 1 - at) as i32;
        ExpressionRequest {
            texts: [self.load(), self.spectrum(), self.store()],
            parsed: self.expressions.at.clone(),
            operands: self.expressions.operands.clone(),
            sum: self.summed_loops().into_iter().rev().map(number).collect(),
        }
    }
}

impl ProblemBuilder {
    /// Applies an expression to each stored element of the input. Padding comes after it, and stays zero.
    ///
    /// `x` is the element, and any other name is an [operand](ProblemBuilder::operand). There are
    /// `+ - * / **`, comparisons, numbers such as `2.5` and `1j`, and `conj`, `real`, `imag`, `abs`,
    /// `abs2`, `sqrt`, `exp`, `log`, `sin`, `cos`, `min`, `max` and `where`, all as in NumPy.
    ///
    /// ```
    /// use fftune::{Device, Kind, Operand, Planner, Problem};
    ///
    /// // The power spectra of two windowed rows, added up.
    /// let problem = Problem::of_shape(Kind::R2c, [2, 4]).axes([1]).sum([0]);
    /// let problem = problem.load("x * w").store("abs2(x)").operand("w", Operand::real([4])).build()?;
    ///
    /// let device = Device::open_default()?;
    /// let rows = device.upload(&[1.0f32, 1.0, 9.0, 9.0, 2.0, 0.0, 9.0, 9.0])?;
    /// let (window, mut power) = (device.upload(&[1.0f32, 1.0, 0.0, 0.0])?, device.zeros::<f32>(3)?);
    /// Planner::new(&device).plan(&problem)?.runner()?.run_with(&rows, &[(&window).into()], &mut power)?;
    /// assert_eq!(power.to_vec()?, [4.0 + 4.0, 2.0 + 4.0, 4.0]);
    /// # Ok::<(), fftune::Error>(())
    /// ```
    pub fn load(mut self, expression: impl Into<String>) -> Self {
        self.expressions.texts[0] = Some(expression.into());
        self
    }

    /// Gives a convolution an expression in place of the product with a filter. It works on the
    /// forward transform's output, of which real data has the half that r2c gives.
    pub fn spectrum(mut self, expression: impl Into<String>) -> Self {
        self.expressions.texts[1] = Some(expression.into());
        self
    }

    /// Applies an expression to each result, after the scale. The output is real or complex, as it is.
    pub fn store(mut self, expression: impl Into<String>) -> Self {
        self.expressions.texts[2] = Some(expression.into());
        self
    }

    /// Declares a name for the expressions. An array broadcasts against the input on the load, against
    /// the spectrum there, and against the output before any sum on the store. Along dimensions that
    /// are not transformed, the input broadcasts against the operands too.
    pub fn operand(mut self, name: impl Into<String>, operand: Operand) -> Self {
        self.expressions.operands.push((name.into(), operand));
        self
    }

    /// Adds the results up along these dimensions, none of which is transformed, in a fixed order.
    ///
    /// They are numbered as [axes](ProblemBuilder::axes) are. Without those, the batch is dimension 0.
    /// Where strides are given for the output, those along these dimensions are ignored.
    pub fn sum(mut self, axes: impl AsRef<[i32]>) -> Self {
        self.expressions.sum = axes.as_ref().to_vec();
        self
    }

    /// Lets the rows of the output overlap along one loop, by their strides, and adds them there.
    pub fn overlap_add(mut self, adds: bool) -> Self {
        self.output.overlaps = adds;
        self
    }

    /// The same request with its expressions parsed, and with the types of its sides that those imply.
    pub(super) fn typed(&self) -> Result<Self> {
        let ExpressionRequest { texts, operands, .. } = &self.expressions;
        self.check_operands()?;
        require(texts[1].is_none() || self.transform.is_convolution(), PLACES[1], || {
            format!("it is for conv and rconv, not for {}", self.transform)
        })?;
        let (input, output) = self.transform.default_types();
        let takes_real = [
            self.input.array_type.unwrap_or(input) == ArrayType::Real,
            false,
            output == ArrayType::Real,
        ];
        let is_real = |name: &str| Some(operands.iter().find(|it| it.0 == name)?.1.is_real);
        let mut typed = self.clone();
        for (at, text) in texts.iter().enumerate() {
            let parse =
                |text: &String| parse_expression(PLACES[at], text, takes_real[at], &is_real);
            typed.expressions.parsed[at] = text.as_ref().map(parse).transpose()?.map(Arc::new);
        }
        for (name, _) in operands {
            let is_used =
                typed.expressions.parsed.iter().flatten().any(|it| it.names().contains(name));
            require(is_used, operand::FIELD, || format!("no expression uses {name}"))?;
        }
        let [load, _, store] = &typed.expressions.parsed;
        if let Some(load) = load {
            require(load.gives_real() || input != ArrayType::Real, PLACES[0], || {
                format!(
                    "{} is complex, but {} takes real data",
                    excerpt(&load.to_string()),
                    self.transform
                )
            })?;
            let is_planar = self.input.array_type.is_some_and(|it| it.planes() == 2);
            require(!(is_planar && load.gives_real()), INPUT.array_type, || {
                "a load that makes complex data real needs it interleaved".into()
            })?;
        }
        let stored = match store.as_ref().map(|store| store.gives_real()) {
            Some(true) => ArrayType::Real,
            Some(false) if output == ArrayType::Real => ArrayType::ComplexInterleaved,
            _ => output,
        };
        if stored != output || takes_real[0] != (input == ArrayType::Real) {
            let given = self.output.array_type.unwrap_or(stored);
            require(stored == output || given == stored, OUTPUT.array_type, || {
                format!("the store's result needs {stored}, not {given}")
            })?;
            // In place, neither side may take its type from the other.
            typed.input.array_type.get_or_insert(input);
            typed.output.array_type = Some(given);
        }
        Ok(typed)
    }

    fn check_operands(&self) -> Result<()> {
        let operands = &self.expressions.operands;
        // A convolution's filters take a place too.
        require(operands.len() < MAX_OPERANDS, operand::FIELD, || {
            format!("{} are past the limit of {}", operands.len(), MAX_OPERANDS - 1)
        })?;
        for (at, (name, operand)) in operands.iter().enumerate() {
            let Operand { storage, is_number, lengths, strides, .. } = operand;
            let is_half = matches!(storage, Storage::F16 | Storage::Bf16);
            let faults = [
                (
                    !is_name(name),
                    "is no name for one: use letters, digits and _, but not x or a function".into(),
                ),
                (operands[..at].iter().any(|it| it.0 == *name), "is declared twice".into()),
                (
                    *is_number && *storage != Storage::Full,
                    "is a number, which has no storage".into(),
                ),
                (
                    is_half && self.precision == Precision::F64,
                    format!("is {}, which is a storage of f32 problems", storage.name()),
                ),
                (lengths.contains(&0), "has a length of zero".into()),
                (
                    lengths.len() != strides.len(),
                    format!("has {} stride(s) for {} dimension(s)", strides.len(), lengths.len()),
                ),
            ];
            if let Some((_, fault)) = faults.into_iter().find(|(applies, _): &(_, String)| *applies)
            {
                return Err(Error::invalid(operand::FIELD, format!("{} {fault}", excerpt(name))));
            }
            require(operand.elements() <= MAX_ELEMENTS, operand::FIELD, past_the_buffer_limit)?;
        }
        Ok(())
    }
}

/// `is_real` says so of each operand by its name. An error names the place, and points at the fault.
pub fn parse_expression(
    place: &'static str,
    text: &str,
    takes_real: bool,
    is_real: &dyn Fn(&str) -> Option<bool>,
) -> Result<Expression> {
    Expression::parse(text, takes_real, is_real)
        .map_err(|fault| Error::invalid(place, pointing_at(text, fault)))
}

/// A fault's reason, with its column and the text around it.
fn pointing_at(text: &str, Fault { at, reason }: Fault) -> String {
    let (before, after) = text.split_at(at);
    let column = before.chars().count();
    let before: String = before.chars().skip(column.saturating_sub(CONTEXT_LETTERS)).collect();
    let after: String = after.chars().take(CONTEXT_LETTERS).collect();
    let [before, after] = [before, after].map(|text| text.escape_debug().to_string());
    format!("{reason}, at column {}: {before}<HERE>{after}", column + 1)
}
