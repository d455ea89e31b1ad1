//! A plan with a work buffer and a stream of its own.

use super::{Argument, Input, Output, Plan};
use crate::device::{Buffer, Stream};
use crate::error::Result;

/// The easy way to execute a [`Plan`]: it owns the work buffer.
///
/// It uses the default stream, so the transforms of all runners happen in the order of the calls.
///
/// ```
/// use fftune::{Complex, Device, Planner, Problem};
///
/// let device = Device::open_default()?;
/// let problem = Problem::c2c([16, 16]).in_place().scale(1.0 / 256.0).build()?;
/// let mut fft = Planner::new(&device).plan(&problem)?.runner()?;
/// let mut data = device.upload(&[Complex::new(3.0f32, 0.0); 256])?;
///
/// fft.run_in_place(&mut data)?;
/// assert_eq!(data.to_vec()?[0].re, 3.0);
/// # Ok::<(), fftune::Error>(())
/// ```
#[derive(Debug)]
pub struct Runner {
    plan: Plan,
    work: Buffer<u8>,
    stream: Stream,
}

impl Plan {
    /// Pairs the plan with a new work buffer.
    pub fn runner(&self) -> Result<Runner> {
        self.runner_on(&Stream::default_of(self.device()))
    }

    /// As [`Plan::runner`], for another stream than the default one.
    pub fn runner_on(&self, stream: &Stream) -> Result<Runner> {
        self.device().expect_own("stream", stream.device())?;
        Ok(Runner { plan: self.clone(), work: self.work_buffer()?, stream: stream.clone() })
    }
}

impl Runner {
    /// See [`Plan::execute`].
    pub fn run<'a>(
        &mut self,
        input: impl Into<Input<'a>>,
        output: impl Into<Output<'a>>,
    ) -> Result<()> {
        self.plan.execute(input, output, &mut self.work, &self.stream)
    }

    /// See [`Plan::execute_in_place`].
    pub fn run_in_place<'a>(&mut self, data: impl Into<Output<'a>>) -> Result<()> {
        self.plan.execute_in_place(data, &mut self.work, &self.stream)
    }

    /// See [`Plan::execute_with`].
    pub fn run_with<'a>(
        &mut self,
        input: impl Into<Input<'a>>,
        operands: &[Argument],
        output: impl Into<Output<'a>>,
    ) -> Result<()> {
        self.plan.execute_with(input, operands, output, &mut self.work, &self.stream)
    }

    /// See [`Plan::execute_in_place_with`].
    pub fn run_in_place_with<'a>(
        &mut self,
        data: impl Into<Output<'a>>,
        operands: &[Argument],
    ) -> Result<()> {
        self.plan.execute_in_place_with(data, operands, &mut self.work, &self.stream)
    }

    /// See [`Plan::convolve`].
    pub fn convolve<'a>(
        &mut self,
        input: impl Into<Input<'a>>,
        filters: impl Into<Input<'a>>,
        output: impl Into<Output<'a>>,
    ) -> Result<()> {
        self.plan.convolve(input, filters, output, &mut self.work, &self.stream)
    }

    /// See [`Plan::convolve_in_place`].
    pub fn convolve_in_place<'a>(
        &mut self,
        data: impl Into<Output<'a>>,
        filters: impl Into<Input<'a>>,
    ) -> Result<()> {
        self.plan.convolve_in_place(data, filters, &mut self.work, &self.stream)
    }

    /// What it executes.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }
}
