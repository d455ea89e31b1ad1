//! The command line.

mod problems;
mod values;

pub use crate::choosing::Choosing;
pub use problems::ProblemArguments;
pub use values::{Devices, Shard, duration, path};

use crate::failure::{Failure, Result};
use clap::builder::{StringValueParser, TypedValueParser};
use fftune::internal::devices::{DeviceDescription, GivenDescription, plain_arch, survey};
use fftune::internal::methods::DeviceInternals;
use fftune::{BackendKind, Database, DatabaseBuilder, Device, Selection};
use std::num::NonZeroU16;
use std::path::PathBuf;

/// Options that every command takes.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Device, files and output")]
pub struct Common {
    /// The architecture, such as sm_90, gfx90a, h100 or cpu [default: the first GPU's, else cpu]
    #[arg(long, global = true, value_parser = StringValueParser::new().map(|name| plain_arch(&name)))]
    pub arch: Option<String>,
    /// A device's description as JSON, in place of the built-in one
    #[arg(long, global = true, value_name = "FILE", value_parser = path())]
    pub description: Option<PathBuf>,
    /// Uses only so many of an NVIDIA GPU's compute units, as a device model of its own
    #[arg(long, global = true, value_name = "N")]
    pub units: Option<u32>,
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
    /// Call it first: it decides which description the whole process has.
    pub fn read_description(&self) -> Result {
        let Some(path) = &self.description else { return Ok(GivenDescription::get().map(drop)?) };
        match (GivenDescription::get_from(Some(path))?, &self.arch) {
            (Some(given), Some(arch)) if !given.covers(arch) => {
                Err(Failure::bad_input(format!("it does not describe {arch}"))
                    .about(path.display()))
            }
            _ => Ok(()),
        }
    }

    /// That of `--arch`, or else of the user's description.
    fn wanted_arch(&self) -> Option<String> {
        let given = GivenDescription::get().ok().flatten();
        let described = given.filter(|_| self.backend != Some(BackendKind::Cpu));
        self.arch.clone().or_else(|| Some(described?.arch()?.into()))
    }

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
        let select = |index| Selection { backend: self.backend, arch: self.wanted_arch(), index };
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

    pub fn open_device(&self) -> Result<Device> {
        let opened = crate::worker::open(&self.selection()?, self.units);
        opened.map_err(|error| self.with_advice(error.into()))
    }

    /// Says what can be done where the GPU that was asked for is not.
    pub fn with_advice(&self, failure: Failure) -> Failure {
        let is_absent = |arch: &String| {
            DeviceDescription::named(arch).is_ok()
                && survey().devices.iter().all(|found| found.description.arch != *arch)
        };
        let (Failure::Unavailable(cause), Some(arch)) =
            (&failure, self.wanted_arch().filter(is_absent))
        else {
            return failure;
        };
        let ahead = match arch.starts_with("gfx") {
            true => "--db FILE      compile kernels ahead, into a tuning file",
            false => "--out DIR      write each kernel's source and code",
        };
        Failure::Unavailable(format!(
            "{cause}
Without that GPU, these work here:
  tune explain PROBLEMS --arch {arch}                show the plan; `candidates` lists the others
  tune compile PROBLEMS --arch {arch} {ahead}
  tune verify PROBLEMS --arch {arch} --backend interpreter
To tune, run this command on a machine that has one, as with `srun --gpus=1 tune ...`, or run
`tune calibrate` there. The file of --db can then be copied to any machine."
        ))
    }

    /// The limits to plan for, without opening a device: those of a device here, else those on file.
    pub fn description(&self) -> Result<DeviceDescription> {
        let whole = self.whole_description()?;
        Ok(self.units.map_or(Ok(whole.clone()), |units| whole.part(units))?)
    }

    fn whole_description(&self) -> Result<DeviceDescription> {
        if self.backend == Some(BackendKind::Interpreter) {
            return Ok(Device::open(&self.selection()?)?.description().clone());
        }
        let selection = self.selection()?;
        if let Some((.., description)) = self.matching_devices(selection.index).into_iter().next() {
            return Ok(description);
        }
        match (&selection.arch, selection.index) {
            (Some(arch), None) => Ok(DeviceDescription::named(arch)?),
            // This fails, with a list of what there is.
            _ => Ok(Device::open(&selection)?.description().clone()),
        }
    }

    /// The back end that has a device with `--arch`. No device is opened if there is one.
    pub fn backend_of_arch(&self) -> Result<BackendKind> {
        if let Some((backend, ..)) = self.matching_devices(None).first() {
            return Ok(*backend);
        }
        // This fails, with a list of what there is.
        let selection = Selection { backend: self.backend, arch: self.arch.clone(), index: None };
        Ok(Device::open(&selection).map_err(|error| self.with_advice(error.into()))?.backend())
    }

    fn matching_devices(
        &self,
        index: Option<usize>,
    ) -> Vec<(BackendKind, usize, DeviceDescription)> {
        let arch = self.wanted_arch();
        let matching = survey().devices.into_iter().filter(|found| {
            self.backend.is_none_or(|backend| backend == found.backend)
                && index.is_none_or(|index| index == found.index)
                && arch.as_ref().is_none_or(|arch| *arch == found.description.arch)
        });
        matching.map(|found| (found.backend, found.index, found.description)).collect()
    }

    pub fn jobs(&self) -> usize {
        self.jobs.map_or_else(crate::compiler::every_core, |jobs| jobs.get().into())
    }
}
