//! RustFFT's transforms for the host. Planning instantiates all of RustFFT, so it happens here, once
//! for each precision, and other crates get trait objects.

use rustfft::num_traits::Float;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};
use std::sync::Arc;

/// `f32` or `f64`.
pub trait HostReal: FftNum + Float + Default + bytemuck::Pod {
    fn plan(length: usize, direction: FftDirection) -> Arc<dyn Fft<Self>>;

    fn rounded(value: f64) -> Self;
}

macro_rules! host_real {
    ($real:ty) => {
        impl HostReal for $real {
            #[inline(never)]
            fn plan(length: usize, direction: FftDirection) -> Arc<dyn Fft<Self>> {
                FftPlanner::new().plan_fft(length, direction)
            }

            #[inline]
            fn rounded(value: f64) -> Self {
                value as Self
            }
        }
    };
}

host_real!(f32);
host_real!(f64);
