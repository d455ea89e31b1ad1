//! `tune db export`.

use super::files;
use crate::arguments::Common;
use crate::failure::Result;
use crate::output;
use fftune::internal::stored::{KernelTiming, Origin};

#[derive(clap::Args)]
pub struct Options {
    /// Leaves out the measurements of candidates, which only `db fit` and `report` read
    #[arg(long)]
    no_measurements: bool,
    /// Keeps only the timing that planning would use for each kernel shape, regime and device model
    #[arg(long)]
    fastest_kernels: bool,
}

pub fn keep_fastest(kernels: &mut Vec<(Origin, KernelTiming)>) {
    fn key((origin, timing): &(Origin, KernelTiming)) -> [&str; 4] {
        [&origin.arch, &origin.model, &timing.shape, &timing.regime]
    }
    let pace = |timing: &KernelTiming| timing.time_us / timing.bytes as f64;
    kernels.sort_by(|a, b| {
        let by_merit = b.0.generator.cmp(&a.0.generator).then(pace(&a.1).total_cmp(&pace(&b.1)));
        key(a).cmp(&key(b)).then(by_merit).then(a.1.leaves.cmp(&b.1.leaves))
    });
    kernels.dedup_by(|a, b| key(a) == key(b));
}

pub fn run(options: &Options, common: &Common) -> Result {
    let mut contents = files::merged(common)?;
    if options.no_measurements {
        contents.measurements.clear();
    }
    if options.fastest_kernels {
        keep_fastest(&mut contents.kernels);
    }
    output::write(contents.to_text().as_bytes())
}
