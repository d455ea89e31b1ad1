//! `tune compile` without `--out`: the code of each problem's plan goes into a tuning file.
//!
//! The library finds code by its source, so it has to make the same plan. That depends on the number
//! of compute units and on what the files know of the device model. So the plans of every likely
//! model are compiled, and no recipe is stored that would keep a later calibration from its say.

use super::Arguments;
use crate::arguments::Common;
use crate::choosing::Chooser;
use crate::commands::jobs::Jobs;
use crate::compiler::Compiler;
use crate::db::files::{self, counted};
use crate::failure::Result;
use crate::list::{self, Entry};
use crate::output;
use fftune::Database;
use fftune::internal::devices::DeviceDescription;
use fftune::internal::methods::DatabaseInternals;
use fftune::internal::stored::Store;
use serde_json::json;
use std::collections::{BTreeSet, HashSet};

/// The described device, the others of its architecture that are common, and those in the files.
fn likely_devices(described: &DeviceDescription, database: &Database) -> Vec<DeviceDescription> {
    let unnamed = |units| (format!("{} with {units} units", described.arch), units);
    let mut others = BTreeSet::from_iter(described.other_sizes().map(unnamed));
    for (_, rows) in database.contents() {
        let origins = (rows.kernels.iter().map(|row| &row.0))
            .chain(rows.winners.iter().map(|row| &row.0))
            .chain(rows.corrections.iter().map(|row| &row.0))
            .chain(rows.calibrations.iter().map(|row| &row.0));
        let own = origins.filter(|it| it.arch == described.arch && it.model != described.model);
        others.extend(own.filter_map(|it| {
            Some((it.model.clone(), u16::try_from(it.compute_units).ok()?.into()))
        }));
    }
    let siblings = others.iter().map(|(model, units)| described.sibling(model, *units));
    [described.clone()].into_iter().chain(siblings).collect()
}

pub fn run(
    entries: &[Entry],
    described: &DeviceDescription,
    arguments: &Arguments,
    common: &Common,
) -> Result {
    let (store, entries) =
        (Store::create(files::target(common)?)?, &list::distinct(entries.into()));
    let (database, options) = (&common.database(), &arguments.subjects.choosing);
    // It takes what the file has already, so that a second run compiles only what is new.
    let own = common.database_builder().with_only(&[store.path().into()]).open();
    let (devices, mut kernels, mut compiled) =
        (likely_devices(described, database), HashSet::new(), 0);
    let mut jobs = Jobs {
        entries,
        chooser: Chooser { options, database, device: described },
        all_candidates: arguments.all_candidates,
        compiler: Some(Compiler::new(described, own, common.jobs())),
    };
    let compile_for = |device| {
        jobs.chooser.device = device;
        jobs.run(|entry, job, outcome| {
            let (Some(job), Ok(())) = (job, &outcome) else { return outcome };
            let codes = job.built.iter().map(|built| &built.code);
            // Stored code comes back without its compiler's name.
            let new =
                codes.filter(|code| kernels.insert(code.key.clone()) && !code.compiler.is_empty());
            let new = Vec::from_iter(
                new.map(|it| (it.key.clone(), it.compiler.clone(), it.bytes.clone())),
            );
            compiled += new.len();
            Ok(store.add_code(&described.arch, &entry.problem, &job.candidate.recipe, &new)?)
        })
    };
    let outcome = devices.iter().try_for_each(compile_for);
    let (file, arch, problems) =
        (store.path().display().to_string(), &described.arch, entries.len());
    let units = BTreeSet::from_iter(devices.iter().map(|device| device.compute_units));
    let printed = if common.json {
        output::json(&json!({
            "file": file, "arch": arch, "compute_units": units, "problems": problems,
            "kernels": kernels.len(), "compiled": compiled,
        }))
    } else {
        let (kernels, problems) = (counted(kernels.len(), "kernel"), counted(problems, "problem"));
        let units = Vec::from_iter(units.iter().map(u32::to_string)).join(" or ");
        output::line(format_args!(
            "{file}: {kernels} for {problems} on {arch} with {units} compute units; {compiled} are new"
        ))
    };
    outcome.and(printed)
}
