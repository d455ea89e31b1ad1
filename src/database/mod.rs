//! Tuning files: layers of them for planning, and one at a time for writing.

mod advisor;
mod code;
mod draft;
mod environment;
mod file;
mod journal;
mod layer;
mod link;
pub mod log;
mod patience;
mod recipes;
mod rules;
mod store;
mod stored;
mod syntax;

pub use advisor::Advisor;
pub use layer::Warning;
pub use log::log_problem;
pub use recipes::{StoredRecipe, winners_of};
pub use store::{Store, Tuned};
pub use stored::Contents;
pub use stored::rows::{
    Calibration, Checked, FittedCorrection, Imported, KernelTiming, Measurement, Origin,
    PeerTiming, Rule, Winner,
};

use crate::cache::lock;
use crate::description::DeviceDescription;
use advisor::Knowledge;
use environment::{listed_files, user_file};
use layer::Layer;
use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// The tuning files that a planner consults, in order.
///
/// A database is advice. Opening one cannot fail and writes nothing: a file that is missing, locked,
/// damaged or too new costs a [`Warning`] and perhaps a slower plan. Clones are cheap and share their
/// caches, so open it again to be sure of seeing what was tuned since.
///
/// A file may hold compiled kernels, which the device will run. Trust it as you would a library.
///
/// ```
/// let database = fftune::Database::builder().file("no-such.db").open();
/// assert_eq!(database.warnings()[0].cause, "there is no such file; it is not used");
/// ```
#[derive(Clone)]
pub struct Database {
    shared: Arc<Shared>,
    pub(crate) strict: bool,
    prefers_rules: bool,
}

struct Shared {
    layers: Vec<Layer>,
    /// By architecture and model.
    devices: Mutex<HashMap<(String, String), Arc<Knowledge>>>,
}

/// Says which files make up a [`Database`].
///
/// Given no file and no bytes, it takes the paths in `FFTUNE_DB`, the user's own file and the site's.
/// The defaults that are embedded in the library come last.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DatabaseBuilder<'a> {
    inputs: Vec<Input<'a>>,
    /// Even without any, the environment's files are not read.
    has_all_inputs: bool,
    /// These two come from the environment unless they are set.
    no_defaults: Option<bool>,
    prefers_rules: Option<bool>,
    strict: bool,
}

#[derive(Clone, Debug)]
enum Input<'a> {
    File(PathBuf),
    Bytes(&'a [u8]),
}

impl<'a> DatabaseBuilder<'a> {
    /// Adds a file, after those added so far. A leading `~` is the home folder.
    pub fn file(self, path: impl AsRef<Path>) -> Self {
        self.files([path])
    }

    /// Adds several files.
    pub fn files(mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.inputs.extend(paths.into_iter().map(|path| Input::File(path.as_ref().to_owned())));
        self
    }

    /// Adds the bytes of a file, such as one rank has read and broadcast. They are copied.
    pub fn bytes(mut self, bytes: &'a [u8]) -> Self {
        self.inputs.push(Input::Bytes(bytes));
        self
    }

    /// Whether to end with the embedded defaults. On unless changed, here or by `FFTUNE_NO_DEFAULTS=1`.
    pub fn defaults(mut self, wanted: bool) -> Self {
        self.no_defaults = Some(!wanted);
        self
    }

    /// Whether planning fails with [`Error::NotMeasured`](crate::Error::NotMeasured) unless the
    /// problem itself was tuned on this device model. Off unless changed.
    pub fn strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// Whether an embedded rule decides even where the planner knows a plan with fewer passes.
    /// On AMD GPUs that gives rocFFT's choices. Off unless changed, here or by
    /// `FFTUNE_PREFER_RULES=1`; rules in files always decide.
    pub fn prefer_rules(mut self, prefer: bool) -> Self {
        self.prefers_rules = Some(prefer);
        self
    }

    /// Opens the files.
    pub fn open(self) -> Database {
        let open = |input: &Input| match input {
            Input::File(path) => Layer::of_file(path),
            Input::Bytes(bytes) => Layer::of_bytes(bytes),
        };
        let mut layers: Vec<_> = self.inputs.iter().map(open).collect();
        if layers.is_empty() && !self.has_all_inputs {
            layers.extend(Database::environment_files().iter().map(|path| Layer::of_file(path)));
        }
        let switch =
            |set: Option<bool>, variable| set.unwrap_or_else(|| environment::is_on(variable));
        layers
            .extend((!switch(self.no_defaults, environment::NO_DEFAULTS)).then(Layer::of_defaults));
        Database {
            strict: self.strict,
            prefers_rules: switch(self.prefers_rules, environment::PREFER_RULES),
            ..Database::of_layers(layers)
        }
    }

    /// The same settings, with these files and no others.
    #[doc(hidden)]
    pub fn with_only(&self, paths: &[PathBuf]) -> Self {
        Self { inputs: Vec::new(), has_all_inputs: true, ..self.clone() }.files(paths)
    }

    /// The variables that give these files and settings to a program, in whichever folder it works.
    #[doc(hidden)]
    pub fn variables(&self) -> Result<Vec<(&'static str, OsString)>, String> {
        let absolute = |input: &Input| match input {
            Input::File(name) => std::path::absolute(crate::folders::expand_home(name)?)
                .map_err(|error| error.to_string()),
            Input::Bytes(_) => Err("bytes have no path".into()),
        };
        let files = self.inputs.iter().map(absolute).collect::<Result<Vec<_>, _>>()?;
        let switch = |set: Option<bool>| set.map(|is_on| u8::from(is_on).to_string().into());
        let values = [
            (environment::FILES, Some(environment::join(&files)?).filter(|list| !list.is_empty())),
            (environment::NO_DEFAULTS, switch(self.no_defaults)),
            (environment::PREFER_RULES, switch(self.prefers_rules)),
        ];
        Ok(values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
    }
}

impl Database {
    /// Starts a list of files.
    pub fn builder<'a>() -> DatabaseBuilder<'a> {
        DatabaseBuilder::default()
    }

    /// One file, and then the embedded defaults.
    pub fn open(path: impl AsRef<Path>) -> Self {
        Self::builder().file(path).open()
    }

    /// The bytes of one file, and then the embedded defaults.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::builder().bytes(bytes).open()
    }

    /// The embedded defaults alone. No file is touched, whatever the environment says.
    pub fn embedded() -> Self {
        Self::of_layers(vec![Layer::of_defaults()])
    }

    /// No advice at all: the cost model plans everything.
    pub fn empty() -> Self {
        Self::of_layers(Vec::new())
    }

    /// What could not be used so far, by file. Each was also logged once through `tracing`.
    pub fn warnings(&self) -> Vec<Warning> {
        self.layers().iter().flat_map(Layer::warnings).collect()
    }

    /// What is read when no file is named.
    pub(crate) fn environment_files() -> Vec<PathBuf> {
        environment::files()
    }

    /// The file that tuning writes when none is named. The user's own stands in for a read-only one.
    pub(crate) fn default_target() -> Option<PathBuf> {
        let Some(first) = listed_files().into_iter().next() else { return user_file() };
        if !file::is_read_only(&first) {
            return Some(first);
        }
        let own = user_file()?;
        let (site, target) = (first.display(), own.display());
        tracing::warn!("{site} is read-only, so this goes into {target}, which is read before it");
        Some(own)
    }

    /// The compiled kernel with this key, if one is stored and its checksum holds.
    pub(crate) fn code(&self, key: &str) -> Option<Vec<u8>> {
        self.layers().iter().find_map(|layer| code::find(layer, key))
    }

    /// The kernel timings, the correction and the rules for a device.
    pub(crate) fn advice<'a>(&'a self, device: &'a DeviceDescription) -> Advisor<'a> {
        let key = (device.arch.clone(), device.model.clone());
        let knowledge = lock(&self.shared.devices).entry(key).or_default().clone();
        Advisor::new(self.layers(), device, knowledge, self.prefers_rules)
    }

    /// The device, with pipelines if its calibration says so and without if that saw them fail.
    pub(crate) fn calibrated<'a>(
        &self,
        device: &'a DeviceDescription,
    ) -> Cow<'a, DeviceDescription> {
        match self.advice(device).pipelines_passed() {
            Some(passed) if passed != device.pipelining_verified => {
                Cow::Owned(DeviceDescription { pipelining_verified: passed, ..device.clone() })
            }
            _ => Cow::Borrowed(device),
        }
    }

    /// The rows of each layer, with its name.
    pub(crate) fn contents(&self) -> Vec<(PathBuf, Contents)> {
        self.layers().iter().map(|layer| (layer.name.clone(), layer.ask(Contents::read))).collect()
    }

    fn of_layers(layers: Vec<Layer>) -> Self {
        let shared = Arc::new(Shared { layers, devices: Mutex::default() });
        Self { shared, strict: false, prefers_rules: false }
    }

    fn layers(&self) -> &[Layer] {
        &self.shared.layers
    }
}

/// The paths in `FFTUNE_DB`; `fftune/tuning.db` in `$XDG_DATA_HOME` or `~/.local/share`; `fftune/*.db`
/// in `$XDG_DATA_DIRS` and in the installation's `share`; and the embedded defaults.
/// `FFTUNE_NO_DEFAULTS` and `FFTUNE_PREFER_RULES` apply.
impl Default for Database {
    fn default() -> Self {
        Self::builder().open()
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layers: Vec<_> = self.layers().iter().map(|layer| &layer.name).collect();
        f.debug_struct("Database").field("layers", &layers).field("strict", &self.strict).finish()
    }
}
