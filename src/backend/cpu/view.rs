//! The elements of an edge in memory, in any format and storage.

use crate::backend::DevicePointer;
use fftune_kernels::leaf::HostReal;
use fftune_kernels::pass::{Format, Precision, Storage};
use num_complex::Complex;
use std::marker::PhantomData;

/// Every format as two strided arrays of reals.
#[derive(Clone, Copy)]
pub(super) struct Array<T> {
    /// The real parts and the imaginary parts. The second is null for real data.
    parts: [*mut u8; 2],
    stride_bytes: usize,
    storage: Storage,
    precision: PhantomData<T>,
}

impl<T: HostReal> Array<T> {
    pub fn new(format: Format, storage: Storage, planes: [DevicePointer; 2]) -> Self {
        let small_bytes = storage.real_bytes(Precision::F32) as usize;
        let real_bytes = if storage == Storage::Full { size_of::<T>() } else { small_bytes };
        let real = planes[0] as *mut u8;
        let imaginary = match format {
            Format::Interleaved | Format::RealPairs => real.wrapping_add(real_bytes),
            Format::SpacedPairs { gap } => real.wrapping_add(gap as usize * real_bytes),
            Format::Planar => planes[1] as *mut u8,
            Format::Real => std::ptr::null_mut(),
        };
        let stride_bytes = real_bytes * if format == Format::Interleaved { 2 } else { 1 };
        Self { parts: [real, imaginary], stride_bytes, storage, precision: PhantomData }
    }

    #[inline]
    fn part(&self, part: usize, address: u64) -> *mut u8 {
        self.parts[part].wrapping_add((address as usize).wrapping_mul(self.stride_bytes))
    }

    /// Where an element starts, if its parts lie side by side in full storage.
    #[inline]
    pub fn pair(&self, address: u64) -> *mut Complex<T> {
        self.part(0, address).cast()
    }

    /// Each part from its own address, and zero where it has none.
    ///
    /// # Safety
    /// Each address must lead to a live number.
    #[inline]
    pub unsafe fn read(&self, addresses: [Option<u64>; 2]) -> Complex<T> {
        let read = |part: usize| match addresses[part].map(|address| self.part(part, address)) {
            // SAFETY: the caller vouches for the address.
            Some(at) if !self.parts[part].is_null() => unsafe {
                match self.storage {
                    Storage::Full => at.cast::<T>().read(),
                    byte @ (Storage::I8 | Storage::U8) => {
                        T::rounded(byte.widen(at.read().into()).into())
                    }
                    half => T::rounded(half.widen(at.cast::<u16>().read()).into()),
                }
            },
            _ => T::zero(),
        };
        Complex::new(read(0), read(1))
    }

    /// Each part that has an address.
    ///
    /// # Safety
    /// Each address must lead to a number that nothing else uses meanwhile.
    #[inline]
    pub unsafe fn write(&self, addresses: [Option<u64>; 2], point: Complex<T>) {
        for (part, value) in [point.re, point.im].into_iter().enumerate() {
            let Some(address) = addresses[part].filter(|_| !self.parts[part].is_null()) else {
                continue;
            };
            let at = self.part(part, address);
            // SAFETY: the caller vouches for the address.
            unsafe {
                match self.storage {
                    Storage::Full => at.cast::<T>().write(value),
                    half => at.cast::<u16>().write(half.round(value.to_f32().unwrap_or(f32::NAN))),
                }
            }
        }
    }
}
