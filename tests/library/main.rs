//! Tests of the library through its interface.

mod compilers;
mod database;
mod execution;
mod gpu;
mod hip_stand_in;
mod plans;
mod harness;
mod random_problems;
mod recipes;
mod reference;
