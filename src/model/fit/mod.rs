//! Fits the model to measured times. Timings become [`Examples`], and a fit seeks what makes their
//! errors least: the device's three speeds where there are few timings, or a correction where there
//! are thousands.

mod correction;
mod descent;
mod examples;
mod networks;
mod rates;
mod speeds;

pub use correction::{FEWEST_PROBLEMS, Fit, Score, fit_correction, fit_general, fitted};
pub use examples::Examples;
pub use rates::Rates;
pub(crate) use speeds::fit_speeds;
