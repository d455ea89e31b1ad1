//! The command line.

mod problems;
mod values;

pub use crate::choosing::Choosing;
pub use problems::ProblemArguments;
pub use values::{Devices, Shard, duration, path};

use crate::failure::{Failure, Result};
use fftune::internal::devices::{DeviceDescription, survey};
use fftune::internal::methods::DeviceInternals;
use fftune::{BackendKind, Database, DatabaseBuilder, Selection};
use std::num::NonZeroU16;
use std::path::PathBuf;

/// Options that every command takes.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Device, files and output")]
pub struct Common {
    /// The architecture, such as sm_90, gfx90a or cpu [default: the first GPU's, else cpu]
    #[arg(long, global = true)]
    pub arch: Option<String>,
    /// The device's number; tuning also takes a comma list or `all`
    #[arg(long, global = true, value_name = "N")]
    pub device: Option<Devices>,
    /// cuda, hip, cpu or interpreter, which runs the kernels generated for --arch
    #[arg(long, global = true)]
    pub backend: Option<BackendKind>,
    /// A tuning file; repeatable, and the first is the one that is written
    #[arg(long, global = true, value_name = "FILE", value_parser = path())]
    pub db: Vec<PathBuf>,
    /// Leaves out the tuning files that are built in
    #[arg(long, global = true)]
    pub no_defaults: bool,
    /// Lets a built-in rule decide even where it costs a pass: on AMD GPUs, rocFFT's choice
    #[arg(long, global = true)]
    pub prefer_rules: bool,
    /// Kernels to compile at once [default: one a core]
    #[arg(long, global = true, value_name = "N")]
    pub jobs: Option<NonZeroU16>,
    /// Prints one JSON object a line
    #[arg(long, global = true)]
    pub json: bool,
}

impl Common {
    pub fn database(&self) -> Database {
        self.database_builder().open()
    }

    pub fn database_builder(&self) -> DatabaseBuilder<'static> {
        // Without an option, the environment decides.
        let mut builder = Database::builder().files(&self.db);
        if self.no_defaults {
            builder = builder.defaults(false);
        }
        if self.prefer_rules {
            builder = builder.prefer_rules(true);
        }
        builder
    }

    /// One for each device that was asked for.
    pub fn selections(&self) -> Vec<Selection> {
        let indices: Vec<_> = match &self.device {
            None => Vec::new(),
            Some(Devices::Numbered(indices)) => indices.clone(),
            Some(Devices::All) => {
                let found = self.matching_devices(None);
                let is_like_first = |(backend, _, description): &&(_, _, DeviceDescription)| {
                    (backend, &description.model) == (&found[0].0, &found[0].2.model)
                };
                found.iter().filter(is_like_first).map(|(_, index, _)| *index).collect()
            }
        };
        let select = |index| Selection { backend: self.backend, arch: self.arch.clone(), index };
        if indices.is_empty() {
            return vec![select(None)];
        }
        indices.into_iter().map(Some).map(select).collect()
    }

    pub fn selection(&self) -> Result<Selection> {
        let [selection] = self.selections().try_into().map_err(|_| {
            Failure::bad_input("invalid device: only tuning works on several at once")
        })?;
        Ok(selection)
    }

    /// The limits to plan for, without opening a device: those of a device here, else those on file.
    pub fn description(&self) -> Result<DeviceDescription> {
        let arch = self.arch.as_deref();
        if self.backend == Some(BackendKind::Interpreter) {
            return Ok(fftune::Device::open(&self.selection()?)?.description().clone());
        }
        let selection = self.selection()?;
        if let Some((.., description)) = self.matching_devices(selection.index).into_iter().next() {
            return Ok(description);
        }
        match (arch, selection.index) {
            (Some(arch), None) => Ok(DeviceDescription::named(arch)?),
            // This fails, with a list of what there is.
            _ => Ok(fftune::Device::open(&selection)?.description().clone()),
        }
    }

    /// The back end that has a device with `--arch`. No device is opened if there is one.
    pub fn backend_of_arch(&self) -> Result<BackendKind> {
        if let Some((backend, ..)) = self.matching_devices(None).first() {
            return Ok(*backend);
        }
        // This fails, with a list of what there is.
        let selection = Selection { backend: self.backend, arch: self.arch.clone(), index: None };
        Ok(fftune::Device::open(&selection)?.backend())
    }

    fn matching_devices(
        &self,
        index: Option<usize>,
    ) -> Vec<(BackendKind, usize, DeviceDescription)> {
        let arch = self.arch.as_deref().and_then(|arch| arch.split(':').next());
        let matching = survey().devices.into_iter().filter(|found| {
            self.backend.is_none_or(|backend| backend == found.backend)
                && index.is_none_or(|index| index == found.index)
                && arch.is_none_or(|arch| arch.eq_ignore_ascii_case(&found.description.arch))
        });
        matching.map(|found| (found.backend, found.index, found.description)).collect()
    }

    pub fn jobs(&self) -> usize {
        self.jobs.map_or_else(crate::compiler::every_core, |jobs| jobs.get().into())
    }
}
