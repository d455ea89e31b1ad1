//! Finds the fastest [`fftune`] plan for a problem by timing candidates on a device, and stores it
//! where the planner finds it. The `tune` program is a command line for this library.
//!
//! ```
//! use fftune::{Database, Device, Planner, Problem, Source};
//! use fftune_tuner::{Mode, Tuner};
//!
//! # let folder = tempfile::tempdir()?;
//! # let file = folder.path().join("my.db");
//! let device = Device::open_default()?;
//! let problem = Problem::c2c([64]).batch(16).build()?;
//! let report = Tuner::new(&device).mode(Mode::Rapid).file(&file).tune(&problem)?;
//! println!("timed {} plans, and stored {:?}", report.candidates, report.winner);
//!
//! // From now on, in this process and in any other:
//! let plan = Planner::new(&device).database(Database::open(&file)).plan(&problem)?;
//! assert_eq!(plan.source(), Some(Source::Measured));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Tuner`] also takes a budget, reports its progress, and can be cancelled.

#![warn(missing_docs)]

mod probes;
mod search;
mod statistics;
mod timing;
mod tuner;
mod verify;

// What the `tune` program needs beyond the public interface. It may change in any release.
#[doc(hidden)]
pub mod ahead;
#[doc(hidden)]
pub mod calibration;
#[doc(hidden)]
pub mod choosing;
#[doc(hidden)]
pub mod compiler;
#[doc(hidden)]
pub mod encoding;
#[doc(hidden)]
pub mod failure;
#[doc(hidden)]
pub mod operands;
#[doc(hidden)]
pub mod peer;
#[doc(hidden)]
pub mod session;
#[doc(hidden)]
pub mod stop;
#[doc(hidden)]
pub mod worker;

pub use choosing::Mode;
pub use failure::{Failure, Result};
pub use session::{Progress, Report, Status, Winner};
pub use tuner::Tuner;
