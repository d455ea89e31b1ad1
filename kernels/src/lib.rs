#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod assembly;
mod build;
mod butterfly;
pub mod bytecode;
pub mod chirp;
pub mod expression;
mod generate;
mod hoisting;
pub mod interpreter;
pub mod ir;
pub mod leaf;
mod number_types;
pub mod numbers;
mod overlap;
pub mod pass;
pub mod print;
pub mod radices;
mod scoped;
pub mod spec;
pub mod table;
pub mod table_kernels;
mod tile;

pub use generate::MAX_PIPELINE_BLOCKS;
pub use tile::{
    MOST_SUM_REGISTERS, Share, Spread, TICKET_BYTES, phases, rounds_in_flight, touches, traffic,
};

/// Rises whenever the same settings give code of another speed, so that stored timings can be flagged.
pub const GENERATOR_VERSION: u32 = 3;
