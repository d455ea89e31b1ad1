//! How long does a launch take? An estimate from a device's description, with no GPU.
//!
//! A [`Profile`] is what matters of a pass. [`Model`] prices it with given settings, and takes its
//! constants and a factor from a [`Correction`] where one was fitted to measured times.

mod cluster;
mod constants;
mod correction;
mod estimate;
mod fit;
mod formulas;
mod gpu;
mod host;
mod key;
mod memory;
mod occupancy;
mod profile;
mod regime;
mod stage;
mod work;

pub use correction::Correction;
pub use fit::{Examples, FEWEST_PROBLEMS, Fit, Rates, Score, fit_correction, fit_general, fitted};
pub use key::{KernelKey, MeasuredKernel};
pub use regime::Regime;

pub(crate) use estimate::Model;
pub(crate) use fit::fit_speeds;
pub(crate) use key::KINDS;
pub(crate) use occupancy::{Occupancy, settle_blocks};
pub(crate) use profile::{Piping, Profile};
pub(crate) use stage::{Stage, stages};
