//! `tune db prune`.

use super::check::{self, Depth};
use super::files::{self, File};
use crate::arguments::Common;
use crate::failure::{Failure, Result};
use crate::output;
use fftune::internal::stored::{Contents, Measurement, Origin, Store};
use fftune_kernels::GENERATOR_VERSION;

#[derive(clap::Args)]
pub struct Options {
    /// Only what was timed with an older kernel generator
    #[arg(long)]
    older_generator: bool,
    /// Only what was timed before this day, written as 2026-12-25
    #[arg(long, value_name = "DATE", value_parser = date)]
    before: Option<String>,
    /// Only what was timed on this device model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Only the measurements of candidates, which just `db fit` and `report` read
    #[arg(long)]
    measurements: bool,
    /// Only compiled code; with --measurements, both
    #[arg(long)]
    code: bool,
    /// Says which rows would go, and changes nothing
    #[arg(long)]
    dry_run: bool,
}

/// Dates are compared as text, so one with its day and month swapped would take the whole year.
fn date(text: &str) -> std::result::Result<String, String> {
    Origin::check_date(text)?;
    match ("01"..="12").contains(&&text[5..7]) && ("01"..="31").contains(&&text[8..]) {
        true => Ok(text.to_owned()),
        false => Err("there is no such day; the month comes first, as in 2026-12-25".into()),
    }
}

impl Options {
    fn limits_origin(&self) -> bool {
        self.older_generator || self.before.is_some() || self.model.is_some()
    }

    fn limits_kind(&self) -> bool {
        self.measurements || self.code
    }

    fn selected<T>(&self, mut rows: Vec<(Origin, T)>) -> Vec<(Origin, T)> {
        rows.retain(|(origin, _)| {
            (!self.older_generator || origin.generator < GENERATOR_VERSION.into())
                && self.before.as_ref().is_none_or(|date| origin.date < *date)
                && self.model.as_ref().is_none_or(|model| origin.model == *model)
        });
        rows
    }

    fn unwanted(&self, File { name, contents, .. }: File) -> Contents {
        let mut rows = Contents::default();
        if !self.limits_origin() && !self.limits_kind() {
            let illegal = check::illegal_rows(&contents, Depth::Lowering);
            for finding in illegal.findings {
                output::note(output::printable(&format!("{}: {finding}", name.display())));
            }
            return illegal.rows;
        }
        if self.measurements || !self.limits_kind() {
            rows.measurements = self.selected(contents.measurements);
            // The marks of replaced winners are old by nature, and go only with their device model.
            let asks_age = self.before.is_some() || self.older_generator;
            rows.measurements.retain(|(_, row)| match self.limits_kind() {
                true => row.is_candidate(),
                false => !asks_age || row.status != Measurement::REPLACED,
            });
        }
        if !self.limits_kind() {
            rows.winners = self.selected(contents.winners);
            rows.kernels = self.selected(contents.kernels);
            rows.corrections = self.selected(contents.corrections);
            rows.calibrations = self.selected(contents.calibrations);
            rows.peers = self.selected(contents.peers);
        }
        rows
    }
}

pub fn run(options: &Options, common: &Common) -> Result {
    let names_device = common.device.is_some() || common.backend.is_some();
    if names_device && (options.limits_origin() || options.limits_kind()) {
        let reason = "--device and --backend select no rows to prune: give --arch or --model";
        return Err(Failure::bad_input(reason));
    }
    let path = files::target(common)?;
    let store = Store::open(&path)?;
    let file =
        File { name: path.clone(), contents: store.contents()?, is_sqlite: true }.narrowed(common);
    let losing_code =
        if options.code { options.selected(file.contents.winners.clone()) } else { Vec::new() };
    let takes_all_code = options.code && !options.limits_origin() && common.arch.is_none();
    let untuned_of = common.arch.as_deref().filter(|_| options.code && !options.limits_origin());
    let unwanted = options.unwanted(file);

    let prune = || store.prune(&unwanted, (!takes_all_code).then_some(&losing_code), untuned_of);
    let code = (!options.dry_run).then(prune).transpose()?;
    if common.json {
        let mut counts = files::counts(&unwanted);
        counts["code"] = code.into();
        return output::json(&counts);
    }
    let (name, rows) = (path.display(), files::summary(&unwanted));
    output::line(match code {
        None if options.code => {
            let winners = files::counted(losing_code.len(), "winner");
            format!("{name}: would remove {rows} and the code of {winners}")
        }
        None => format!("{name}: would remove {rows}"),
        Some(code) => {
            format!("{name}: removed {rows} and {}", files::counted(code, "compiled kernel"))
        }
    })
}
