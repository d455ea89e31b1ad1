//! Executing a convolution, which takes filters besides its data.

use super::{Argument, Input, Output, Plan, Pointers, RawArgument};
use crate::backend::DevicePointer;
use crate::device::{Buffer, Stream};
use crate::error::Result;
use crate::problem::Placement;

impl Plan {
    /// Enqueues an out-of-place convolution. Otherwise as [`Plan::execute`].
    ///
    /// `filters` is a buffer or a view with exactly the spectra that [`Filters`](crate::Filters)
    /// describes. They are read where they lie, so they need no preparing, and each execution may
    /// have other ones.
    ///
    /// ```
    /// use fftune::{Complex, Device, Planner, Problem};
    ///
    /// let device = Device::open_default()?;
    /// let planner = Planner::new(&device);
    /// // The spectrum of a kernel that adds each sample to the one before.
    /// let mut filter = device.zeros::<Complex<f32>>(3)?;
    /// let forward = planner.plan(&Problem::r2c([4]).input_extents([2]).build()?)?;
    /// forward.runner()?.run(&device.upload(&[1.0f32, 1.0])?, &mut filter)?;
    ///
    /// let plan = planner.plan(&Problem::rconv([4]).scale(0.25).build()?)?;
    /// let mut sums = device.zeros::<f32>(4)?;
    /// plan.runner()?.convolve(&device.upload(&[1.0f32, 2.0, 3.0, 4.0])?, &filter, &mut sums)?;
    /// assert_eq!(sums.to_vec()?, [5.0, 3.0, 5.0, 7.0]);
    /// # Ok::<(), fftune::Error>(())
    /// ```
    pub fn convolve<'a>(
        &self,
        input: impl Into<Input<'a>>,
        filters: impl Into<Input<'a>>,
        output: impl Into<Output<'a>>,
        work: &mut Buffer<u8>,
        stream: &Stream,
    ) -> Result<()> {
        self.expect_placement(Placement::OutOfPlace, "convolve_in_place")?;
        self.execute_apart(
            input.into(),
            &[Argument::Array(filters.into())],
            output.into(),
            work,
            stream,
        )
    }

    /// As [`Plan::convolve`], for an in-place problem.
    pub fn convolve_in_place<'a>(
        &self,
        data: impl Into<Output<'a>>,
        filters: impl Into<Input<'a>>,
        work: &mut Buffer<u8>,
        stream: &Stream,
    ) -> Result<()> {
        self.expect_placement(Placement::InPlace, "convolve")?;
        self.execute_on(data.into(), &[Argument::Array(filters.into())], work, stream)
    }

    /// Enqueues a convolution of the caller's own memory.
    ///
    /// # Safety
    /// As for [`Plan::execute_raw`]. Besides, `filters` must lead to
    /// [`Filters::elements`](crate::Filters::elements) numbers, which nothing writes meanwhile.
    pub unsafe fn convolve_raw(
        &self,
        pointers: &Pointers,
        filters: DevicePointer,
        stream: &Stream,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        unsafe { self.enqueue_part(None, pointers, &[RawArgument::Array(filters)], stream) }
    }
}
