//! `tune devices`: what this machine has, and why anything is missing.

use crate::arguments::Common;
use crate::failure::Result;
use crate::output::{self, Column, Table};
use fftune::internal::devices::{DeviceDescription, survey};
use fftune::internal::methods::DatabaseInternals;
use serde_json::json;

pub fn run(common: &Common) -> Result {
    let (survey, database) = (survey(), common.database());
    let mut devices = Table::new([
        Column::Left("back end", 0),
        Column::Right("device", 0),
        Column::Left("arch", 8),
        Column::Right("units", 0),
        Column::Left("driver", 12),
        Column::Left("model", 0),
    ]);
    for found in &survey.devices {
        let DeviceDescription { arch, model, compute_units, .. } = &found.description;
        if common.json {
            output::json(&json!({
                "backend": found.backend,
                "device": found.index,
                "arch": arch,
                "model": model,
                "driver": found.driver,
                "calibrating_helps": database.advice(&found.description).lacks_calibration(),
                "description": found.description,
            }))?;
        } else {
            let (backend, index, units) =
                (found.backend.to_string(), found.index.to_string(), compute_units.to_string());
            devices.row(&[&backend, &index, arch, &units, &found.driver, model])?;
        }
    }
    if common.json {
        return survey.libraries.iter().try_for_each(|library| {
            let (Ok(detail) | Err(detail)) = &library.found;
            output::json(
                &json!({"library": library.name, "found": library.found.is_ok(), "detail": detail}),
            )
        });
    }
    output::line("")?;
    let mut libraries = Table::new([
        Column::Left("library", 12),
        Column::Left("found", 0),
        Column::Left("detail", 0),
    ]);
    for library in &survey.libraries {
        let (Ok(detail) | Err(detail)) = &library.found;
        libraries.row(&[library.name, if library.found.is_ok() { "yes" } else { "no" }, detail])?;
    }
    let known: Vec<_> =
        DeviceDescription::known().iter().map(|known| known.arch.as_str()).collect();
    output::line(format_args!("\nWithout the device, --arch can be {}.", known.join(", ")))?;
    let present = Vec::from_iter(survey.devices.into_iter().map(|found| found.description));
    super::calibrate::suggestion(&present, &database)
        .map_or(Ok(()), |it| output::line(format_args!("{it}.")))
}
