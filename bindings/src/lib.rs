//! One C library with fftune's own interface, and those of rocFFT, cuFFT and hipFFT. `include/`
//! declares its functions.
//!
//! Every function trusts its pointers as far as the vendor's does: null is an error, and anything
//! else must lead to as much memory as the arguments imply. Handles are not trusted at all.

mod boundary;
mod calls;
mod code_cache;
mod cufft;
mod handles;
mod own;
mod planners;
mod rocfft;
mod vendor;
