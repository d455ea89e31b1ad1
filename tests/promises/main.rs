//! A program that uses all of the Rust API of each release, so that a break stops it from compiling.
//!
//! The first four modules are release 0.1.0. Never edit one to make a change pass; only add one, when a
//! release adds to the API. `docs/compatibility.md` says what is promised.

// Types and lifetimes are written out because they are what is checked.
#![allow(clippy::type_complexity, clippy::extra_unused_lifetimes)]

#[macro_use]
mod shapes;
#[macro_use]
mod signatures;
mod spellings;
#[macro_use]
mod traits;

mod release_0_2;
