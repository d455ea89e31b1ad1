//! `tune db ship`.

use super::lists::List;
use super::{Checkout, entries_of, folder_name, rows_of};
use crate::arguments::Common;
use crate::db::export::keep_fastest;
use crate::db::files;
use crate::db::fit::{Fitted, lessons};
use crate::failure::{Failure, Result};
use crate::output::note;
use crate::output_file;
use fftune::internal::devices::{DeviceDescription, Family};
use fftune::internal::model::fit_general;
use fftune::internal::stored::Contents;
use std::collections::HashSet;
use std::path::Path;

#[derive(clap::Args)]
pub struct Options {
    /// Rewrites db/general instead, the corrections of unmeasured GPUs, from this GPU's training list
    #[arg(long)]
    pub(super) general: bool,
    #[command(flatten)]
    pub(super) checkout: Checkout,
}

/// What is shipped of one device model's folder, and all of its measurements.
fn rows_of_model(folder: &Path) -> Result<Contents> {
    let read = |list: List| rows_of(&folder.join(list.file_name()));
    let (training, sweep) = (read(List::Training)?, read(List::Sweep)?);
    let (suite, mut workloads) = (read(List::Suite)?, read(List::Workloads)?);
    // The suite's searches are the longer ones.
    let in_suite: HashSet<_> = suite.winners.iter().map(|(_, winner)| &winner.problem).collect();
    workloads.winners.retain(|(_, winner)| !in_suite.contains(&winner.problem));
    // A model that borrows its correction does without these, so that several fit in 2 MiB.
    if !folder.join(List::Training.file_name()).exists() {
        workloads.kernels.clear();
    }
    let measured =
        [training.measurements, sweep.measurements, suite.measurements, workloads.measurements];
    Ok(Contents {
        winners: [suite.winners, workloads.winners].concat(),
        kernels: [sweep.kernels, suite.kernels, workloads.kernels].concat(),
        measurements: measured.concat(),
        corrections: training.corrections,
        calibrations: training.calibrations,
        ..Contents::default()
    })
}

/// The fit is for the GPU at hand, or else for the described one. Other models keep the correction
/// that was fitted while they were measured.
fn ship(checkout: &Checkout, device: &DeviceDescription, as_json: bool) -> Result {
    let target = checkout.shipped(&device.arch);
    // These are not measured, so they carry over.
    let Contents { rules, imported, .. } = rows_of(&target)?;
    let mut parts = vec![Contents { rules, imported, ..Contents::default() }];
    for folder in entries_of(&checkout.measurements(&device.arch))? {
        parts.push(rows_of_model(&folder)?);
    }
    let mut rows = Contents::merged(&parts)?;
    // From the plain model, since the general correction has seen the problems that are held out.
    let fitted =
        (device.family != Family::Cpu).then(|| Fitted::new(&rows, device, None)).transpose()?;
    if let Some(correction) = fitted.as_ref().and_then(Fitted::row) {
        rows.corrections.retain(|(origin, _)| origin.model != device.model);
        rows.corrections.push(correction);
    }
    rows.measurements.clear();
    keep_fastest(&mut rows.kernels);
    output_file::write_rows(&target, &rows.to_text())?;
    note(format_args!("wrote {}: {}", target.display(), files::summary(&rows)));
    fitted.map_or(Ok(()), |fitted| fitted.print(&target, as_json))
}

/// Only from the training list, so that the suite can judge these too.
fn ship_general(checkout: &Checkout, device: &DeviceDescription) -> Result {
    if device.family != Family::Cuda {
        return Err(Failure::bad_input(
            "invalid arch: --general learns from an NVIDIA GPU's times",
        ));
    }
    let folder = checkout.measurements(&device.arch).join(folder_name(&device.model));
    let training = files::read(&folder.join(List::Training.file_name()))?.contents;
    let (problems, _) = lessons(&training.measurements, device)?;
    for (family, name) in [(Family::Cuda, "cuda"), (Family::Hip, "hip")] {
        let target = checkout.root.join(format!("db/general/{name}.weights"));
        let text = fit_general(&problems, device, family).to_string().replace(' ', "\n");
        output_file::write(&target, &[text.as_bytes(), b"\n"])?;
        note(format_args!("wrote {}, from {} problems", target.display(), problems.len()));
    }
    Ok(())
}

pub fn run(Options { general, checkout }: &Options, common: &Common) -> Result {
    checkout.check(common)?;
    let device = common.description()?;
    if *general { ship_general(checkout, &device) } else { ship(checkout, &device, common.json) }
}
