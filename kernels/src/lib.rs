//! fftune's kernels: from a specification to typed IR, and from there to CUDA or HIP source or
//! into an interpreter. This crate serves `fftune` alone, and its interface may change at any time.

#![forbid(unsafe_code)]

pub mod interpreter;
pub mod ir;
pub mod leaf;
pub mod numbers;
pub mod pass;
pub mod print;
pub mod spec;
pub mod table;

/// Rises whenever the same settings give different code, so that stored timings can be flagged.
pub const GENERATOR_VERSION: u32 = 1;
