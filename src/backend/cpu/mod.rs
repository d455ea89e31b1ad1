//! The back end that runs passes on the host.
//!
//! `lower` turns a pass into lists of `step`s, and `tiled` takes each tile through those. A tile has
//! one line, which RustFFT transforms, or a line in each of some vectors' `lanes`, which `fft` does.
//! Short rows with no other work need no tile, and go to `direct`.

mod direct;
mod fft;
#[cfg(target_arch = "x86_64")]
mod halves;
mod lanes;
mod lines;
mod lower;
mod roots;
mod step;
#[cfg(test)]
mod tests;
mod tiled;
mod workers;

pub use workers::note_first_process;

use super::{Backend, DevicePointer, HostPass, RawStream, check_room_to_transform};
use crate::description::DeviceDescription;
use crate::error::{Error, Result};
use fearless_simd::Level;
use fftune_kernels::pass::Filter;
use fftune_kernels::pass::{Map, Precision, Source};
use fftune_kernels::spec::TunedPass;
use lanes::Real;
use std::alloc::{self, Layout};
use std::ptr;

/// A cache line, so that vector accesses do not straddle two.
const ALIGNMENT: usize = 64;

/// The host's processor.
pub struct Cpu {
    description: DeviceDescription,
    /// The widest vector instructions that it has.
    level: Level,
}

impl Cpu {
    pub fn new() -> Self {
        Self {
            description: DeviceDescription::named("cpu").expect("the cpu description is built in"),
            level: Level::new(),
        }
    }
}

/// With room to align by hand: asking the allocator to would make it touch every page.
fn padded_layout(bytes: u64) -> Option<Layout> {
    Layout::array::<u8>(usize::try_from(bytes).ok()?.checked_add(ALIGNMENT)?).ok()
}

impl Backend for Cpu {
    fn description(&self) -> &DeviceDescription {
        &self.description
    }

    fn allocate(&self, bytes: u64) -> Result<DevicePointer> {
        let layout = padded_layout(bytes).ok_or(Error::OutOfMemory { bytes })?;
        // SAFETY: the layout is not empty.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        if start.is_null() {
            return Err(Error::OutOfMemory { bytes });
        }
        let padding = ALIGNMENT - start as usize % ALIGNMENT;
        // SAFETY: the padding is 1 to ALIGNMENT bytes, and its last one records it for `free`.
        unsafe { start.add(padding - 1).write(padding as u8) };
        Ok((start as usize + padding) as DevicePointer)
    }

    unsafe fn free(&self, pointer: DevicePointer, bytes: u64) {
        let (aligned, layout) = (pointer as *mut u8, padded_layout(bytes).expect("was allocated"));
        // SAFETY: `allocate` returned this pointer for this layout, and recorded the padding before it.
        unsafe { alloc::dealloc(aligned.sub(aligned.sub(1).read().into()), layout) };
    }

    unsafe fn upload(&self, to: DevicePointer, from: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the destination.
        unsafe { self.copy(to, from.as_ptr() as DevicePointer, from.len() as u64, 0) }
    }

    unsafe fn download(&self, to: &mut [u8], from: DevicePointer) -> Result<()> {
        // SAFETY: the caller vouches for the source.
        unsafe { self.copy(to.as_mut_ptr() as DevicePointer, from, to.len() as u64, 0) }
    }

    unsafe fn copy(
        &self,
        to: DevicePointer,
        from: DevicePointer,
        bytes: u64,
        _: RawStream,
    ) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { ptr::copy(from as *const u8, to as *mut u8, bytes as usize) };
        Ok(())
    }

    unsafe fn fill(&self, to: DevicePointer, byte: u8, bytes: u64, _: RawStream) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { ptr::write_bytes(to as *mut u8, byte, bytes as usize) };
        Ok(())
    }

    fn load_pass(&self, tuned: &TunedPass) -> Result<Box<dyn HostPass>> {
        let pass = &tuned.pass;
        if pass.load.view.callback.is_some() || pass.store.view.callback.is_some() {
            let reason = "callbacks are device source, which the cpu back end cannot run";
            return Err(Error::Unsupported(reason.into()));
        }
        check_room_to_transform(pass.line_points().saturating_mul(pass.precision.complex_bytes()))?;
        let products = pass.convolution.iter().flat_map(Filter::products);
        let operands = pass.maps().filter_map(Map::operand).cloned();
        for operand in operands.chain(products.filter_map(|filter| filter.as_operand())) {
            if let Source::Table(table) = operand.source {
                check_room_to_transform(table.byte_length(Precision::F64))?;
            }
        }
        // Long tables are computed in parallel.
        let prepared = workers::with_live_threads(|| match pass.precision {
            Precision::F32 => prepare::<f32>(tuned, self.level),
            Precision::F64 => prepare::<f64>(tuned, self.level),
        });
        prepared.unwrap_or_else(|| Err(Error::Device("a forked child cannot start threads".into())))
    }
}

fn prepare<T: Real>(tuned: &TunedPass, level: Level) -> Result<Box<dyn HostPass>> {
    if tuned.settings.width == 1 && tuned.pass.traits().has_short_bare_rows {
        return Ok(Box::new(direct::Direct::<T>::new(&tuned.pass)));
    }
    Ok(Box::new(tiled::Tiled::<T>::new(tuned, level)?))
}
