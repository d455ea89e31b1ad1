//! GPU FFTs planned from measurements.

mod backend;
mod compiler;
mod database;
mod description;
mod device;
mod error;
mod known_devices;
mod plan;
mod planner;
mod problem;
mod recipe;
mod schedule;
mod schemes;
mod warnings;

pub use backend::DevicePointer;
pub use database::{Database, DatabaseBuilder, Source, Warning};
pub use device::{BackendKind, Buffer, Device, Selection, Stream};
pub use error::{Error, Result};
pub use num_complex::Complex;
pub use plan::{Element, Input, Output, Plan, Planner, Pointers, Runner};
pub use problem::{
    ArrayType, Direction, Kind, Layout, Placement, Precision, Problem, ProblemBuilder,
};
pub use recipe::Recipe;

/// What the tuner, the C libraries and the tests need beyond the public interface.
/// It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::backend::libraries::{Search, SharedLibrary, function};
    pub use crate::compiler::{
        CompiledCode, KernelSource, compile_in_child_processes, compile_with, compiler_version,
    };
    pub use crate::database::{
        Advisor, Checked, Contents, FittedCorrection, Imported, KernelTiming, Measurement, Origin,
        Rule, Store, Tuned, Winner, choose, fastest_length, log_problem,
    };
    pub use crate::description::{DeviceDescription, Family};
    pub use crate::device::{
        Event, FoundDevice, FoundLibrary, Graph, LoadedKernel, Survey, survey,
    };
    pub use crate::planner::{
        Advice, Candidate, Correction, Effort, Examples, FEWEST_PROBLEMS, Fit, KernelKey,
        MeasuredKernel, NoAdvice, NodeFacts, Regime, Score, SearchSpace, fit_correction,
    };
    pub use crate::problem::Named;
    pub use crate::recipe::{Choices, Fuse, Node, OtherAxes, Rotation, Scheme};
    pub use crate::schedule::{Demands, Home, Launch, Location, Route, Schedule};
    pub use crate::warnings::Warnings;
}

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryManual;
