//! Executing a plan that takes operands besides its data.

use super::arrays::{Element, Input, Output};
use super::{Plan, Pointers};
use crate::backend::DevicePointer;
use crate::device::{Buffer, Stream, View};
use crate::error::Result;
use crate::problem::Placement;
use num_complex::Complex;

/// What an execution gives for one [`Operand`](crate::Operand): a reference to a [`Buffer`], a [`View`],
/// an `f64` or a `Complex<f64>`.
#[non_exhaustive]
pub enum Argument<'a> {
    /// An array.
    Array(Input<'a>),
    /// A number. A real operand takes no imaginary part but 0.
    Number(Complex<f64>),
}

/// The same for [`Plan::execute_raw_with`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum RawArgument {
    /// The first element of an array.
    Array(DevicePointer),
    /// A number.
    Number(Complex<f64>),
}

impl<'a, T: Element> From<&'a Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self::Array(buffer.into())
    }
}

impl<'a, T: Element> From<View<'a, T>> for Argument<'a> {
    fn from(view: View<'a, T>) -> Self {
        Self::Array(view.into())
    }
}

impl From<f64> for Argument<'_> {
    fn from(number: f64) -> Self {
        Self::Number(number.into())
    }
}

impl From<Complex<f64>> for Argument<'_> {
    fn from(number: Complex<f64>) -> Self {
        Self::Number(number)
    }
}

impl Plan {
    /// As [`Plan::execute`], with a convolution's filters if it has any, and then an argument for each of
    /// [`Problem::operands`](crate::Problem::operands). Each execution may have other ones.
    /// [`ProblemBuilder::load`](crate::ProblemBuilder::load) has an example.
    pub fn execute_with<'a>(
        &self,
        input: impl Into<Input<'a>>,
        operands: &[Argument],
        output: impl Into<Output<'a>>,
        work: &mut Buffer<u8>,
        stream: &Stream,
    ) -> Result<()> {
        self.expect_placement(Placement::OutOfPlace, "execute_in_place_with")?;
        self.execute_apart(input.into(), operands, output.into(), work, stream)
    }

    /// As [`Plan::execute_with`], for an in-place problem.
    pub fn execute_in_place_with<'a>(
        &self,
        data: impl Into<Output<'a>>,
        operands: &[Argument],
        work: &mut Buffer<u8>,
        stream: &Stream,
    ) -> Result<()> {
        self.expect_placement(Placement::InPlace, "execute_with")?;
        self.execute_on(data.into(), operands, work, stream)
    }

    /// As [`Plan::execute_with`], on the caller's own memory.
    ///
    /// # Safety
    /// As for [`Plan::execute_raw`]. Besides, each array must have
    /// [`Operand::elements`](crate::Operand::elements) numbers, which nothing writes meanwhile.
    pub unsafe fn execute_raw_with(
        &self,
        pointers: &Pointers,
        operands: &[RawArgument],
        stream: &Stream,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        unsafe { self.enqueue_part(None, pointers, operands, stream) }
    }
}
