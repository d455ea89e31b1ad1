//! From a problem to a plan: which source of advice wins, and why.

mod batches;
mod choose;
mod fastest_length;
mod nearness;

pub use choose::choose;
pub use fastest_length::fastest_length;

use crate::cache::Cache;
use crate::code::DiskCache;
use crate::database::{Database, log_problem};
use crate::description::DeviceDescription;
use crate::device::{BackendKind, Device};
use crate::error::{Error, Result};
use crate::folders::expand_home;
use crate::plan::{Plan, Policy, Source, Start, side_by_side};
use crate::problem::{Direction, Kind, PlanOptions, Precision, Problem};
use crate::recipe::Recipe;
use crate::schedule::Schedule;
use crate::search::{Candidate, SearchSpace};
use batches::RecentSearches;
use choose::choose_with;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

/// A recipe for a problem, and where it came from.
type Choice = (Candidate, Option<Source>);
type RecentChoices = Cache<(Problem, PlanOptions, Option<Recipe>), Arc<Choice>, 256, { u64::MAX }>;

/// Makes plans for one device. Keep it: it reads its tuning files once, and remembers its choices.
///
/// ```
/// use fftune::{Database, Device, Planner, Problem};
///
/// let device = Device::open_default()?;
/// let planner = Planner::new(&device).database(Database::embedded()).max_work_bytes(1 << 20);
/// let plan = planner.plan(&Problem::c2c([4096]).batch(8).build()?)?;
/// assert!(plan.work_bytes() <= 1 << 20);
/// # Ok::<(), fftune::Error>(())
/// ```
#[derive(Clone)]
pub struct Planner {
    device: Device,
    /// In place of the device's own, to plan for a part of it.
    description: Option<Arc<DeviceDescription>>,
    database: OnceLock<Database>,
    recipe: Option<Recipe>,
    options: PlanOptions,
    disk: Option<DiskCache>,
    policy: Policy,
    /// These two are shared by the clones that have the same database.
    choices: Arc<RecentChoices>,
    searches: Arc<RecentSearches>,
}

impl Planner {
    /// A planner with the default [`Database`].
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            description: None,
            database: OnceLock::new(),
            recipe: None,
            options: PlanOptions::default(),
            disk: usual_kernel_cache(device),
            policy: Policy::default(),
            choices: Arc::default(),
            searches: Arc::default(),
        }
    }

    /// Takes measurements and compiled code from here.
    pub fn database(mut self, database: Database) -> Self {
        self.database = database.into();
        (self.choices, self.searches) = Default::default();
        self
    }

    /// Uses this recipe, or fails. The planner chooses only what the recipe leaves open.
    pub fn recipe(mut self, recipe: Recipe) -> Self {
        self.recipe = Some(recipe);
        self
    }

    /// Makes only plans whose work buffer is no larger than this.
    pub fn max_work_bytes(mut self, bytes: u64) -> Self {
        self.options.max_work_bytes = Some(bytes);
        self
    }

    /// Reads the input through a function in device source, which must define
    ///
    /// ```c
    /// __device__ T fftune_load(const T *data, unsigned long long index, void *user)
    /// ```
    ///
    /// `T` is `float`, `double`, `float2` or `double2`, and `index` counts from the input's offset.
    /// `user` is [`crate::Pointers::load_data`]. The plan runs with [`Plan::execute_raw`], on a GPU.
    pub fn load_callback(mut self, source: &str) -> Self {
        self.options.load_callback = Some(source.into());
        self
    }

    /// As [`Planner::load_callback`], for the output and [`crate::Pointers::store_data`]:
    ///
    /// ```c
    /// __device__ void fftune_store(T *data, unsigned long long index, T value, void *user)
    /// ```
    pub fn store_callback(mut self, source: &str) -> Self {
        self.options.store_callback = Some(source.into());
        self
    }

    /// Keeps compiled kernels in a folder for later processes, as `FFTUNE_KERNEL_CACHE` does.
    /// What is found there is executed, so the folder must be trusted like a library.
    /// Without either, an AMD GPU's are kept in the user's cache folder, up to 256 MiB.
    pub fn kernel_cache(mut self, folder: impl Into<PathBuf>) -> Self {
        self.disk = Some(DiskCache::Named(folder.into()));
        self
    }

    /// Lets plans start on bytecode, which is ready in a millisecond where compiling takes a hundred.
    /// That suits a program whose shapes vary. The results have the same bits either way.
    ///
    /// Such a plan is compiled in the background from its second execution. Its fourth waits for
    /// that, as does one in a graph capture. Its recipe, work
    /// size and tables are fixed when it is made, as any plan's are. The host has no bytecode.
    ///
    /// ```
    /// use fftune::{Device, Planner, Problem, Start};
    ///
    /// let planner = Planner::new(&Device::open_default()?).start(Start::Now);
    /// let plan = planner.plan(&Problem::r2c([44100]).build()?)?;
    /// plan.compile()?;
    /// assert!(plan.is_compiled());
    /// # Ok::<(), fftune::Error>(())
    /// ```
    pub fn start(mut self, start: Start) -> Self {
        self.policy.start = start;
        self
    }

    /// Chooses a recipe, and compiles and loads its kernels.
    pub fn plan(&self, problem: &Problem) -> Result<Plan> {
        log_problem(problem);
        self.plan_unlogged(problem)
    }

    /// For callers that make plans ahead, and log only those that are executed.
    pub(crate) fn plan_unlogged(&self, problem: &Problem) -> Result<Plan> {
        let (candidate, source) = Arc::unwrap_or_clone(self.recall_or_choose(problem)?);
        let mut policy = self.policy.clone();
        policy.stores.push(Arc::new(self.open_database().clone()));
        policy.stores.extend(self.disk.clone().map(|disk| Arc::new(disk) as _));
        if self.recipe.is_none() && self.description().cluster_blocks > 1 {
            let planner = self.clone();
            policy.without_clusters = Some(Arc::new(move |problem, work_bytes| {
                planner.without_clusters().plan_within(problem, work_bytes)
            }));
        }
        Plan::load(&self.device, problem, candidate, source, policy)
    }

    /// An unlogged plan with at most so much work memory, or if there is none, the usual one.
    pub(crate) fn plan_within(&self, problem: &Problem, work_bytes: u64) -> Result<Plan> {
        match self.clone().max_work_bytes(work_bytes).plan_unlogged(problem) {
            Err(Error::IllegalRecipe(_)) => self.plan_unlogged(problem),
            outcome => outcome,
        }
    }

    /// To the database that is another model, whose plans only start from this one's winners.
    fn without_clusters(&self) -> Self {
        let whole = self.description();
        let model = format!("{} without clusters", whole.model);
        let part = DeviceDescription { model, cluster_blocks: 0, ..whole.clone() };
        let (choices, searches) = Default::default();
        Self { description: Some(Arc::new(part)), choices, searches, ..self.clone() }
    }

    fn description(&self) -> &DeviceDescription {
        self.description.as_deref().unwrap_or(self.device.description())
    }

    /// What [`Plan::schedule`] would be.
    pub(crate) fn schedule(&self, problem: &Problem) -> Result<Schedule> {
        Ok(self.recall_or_choose(problem)?.0.schedule.clone())
    }

    /// What [`Plan::work_bytes`] would be. This compiles and allocates nothing.
    pub fn work_bytes(&self, problem: &Problem) -> Result<u64> {
        Ok(self.recall_or_choose(problem)?.0.schedule.work_bytes)
    }

    /// The length from `at_least` up whose batched 1D transform is fastest here: what to pad to.
    ///
    /// ```
    /// use fftune::{Device, Kind, Planner, Precision};
    ///
    /// let planner = Planner::new(&Device::open_default()?);
    /// let length = planner.fastest_length(Kind::R2c, Precision::F32, 1009)?;
    /// assert!((1009..=1024).contains(&length));
    /// # Ok::<(), fftune::Error>(())
    /// ```
    pub fn fastest_length(&self, kind: Kind, precision: Precision, at_least: u64) -> Result<u64> {
        fastest_length(self.open_database(), self.description(), (kind, precision), at_least)
    }

    fn open_database(&self) -> &Database {
        self.database.get_or_init(|| Database::builder().open())
    }

    fn recall_or_choose(&self, problem: &Problem) -> Result<Arc<Choice>> {
        // Direction and scale are arguments of the kernels, and make no difference to the choice.
        let unsigned = Problem { direction: Direction::Forward, scale: 1.0, ..problem.clone() };
        let key = (unsigned, self.options.clone(), self.recipe.clone());
        if let Some(choice) = self.choices.get(&key) {
            return Ok(choice);
        }
        let choice = Arc::new(self.choose(problem)?);
        self.choices.insert(key, choice.clone(), 0);
        Ok(choice)
    }

    fn choose(&self, problem: &Problem) -> Result<Choice> {
        let (device, options) = (self.description(), &self.options);
        let backend = self.device.backend();
        let has_callback = options.load_callback.is_some() || options.store_callback.is_some();
        if has_callback && matches!(backend, BackendKind::Cpu | BackendKind::Interpreter) {
            let reason =
                format!("callbacks are device source, which the {backend} back end cannot run");
            return Err(Error::Unsupported(reason));
        }
        let database = self.open_database();
        let Some(recipe) = &self.recipe else {
            let (candidate, source) =
                choose_with(&self.searches, database, problem, device, options)?;
            return Ok((candidate, Some(source)));
        };
        let device = &*database.calibrated(device);
        let space = SearchSpace { problem, device, options, advice: &database.advice(device) };
        Ok((space.complete(recipe)?, None))
    }
}

/// An empty variable turns it off. Only hiprtc is slow enough to need one unasked.
fn usual_kernel_cache(device: &Device) -> Option<DiskCache> {
    match std::env::var_os("FFTUNE_KERNEL_CACHE") {
        Some(name) if name.is_empty() => None,
        Some(name) => Some(DiskCache::Named(expand_home(name.as_ref()).unwrap_or(name.into()))),
        None if device.backend() == BackendKind::Hip => DiskCache::of_user(device.driver()),
        None => None,
    }
}

impl std::fmt::Debug for Planner {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Planner({:?} on {:?})", self.options, self.device)
    }
}

/// Plans each group on a thread of its own. Within a group, later plans reuse the first's kernels.
pub fn plan_side_by_side(
    groups: &[Result<Vec<Problem>>; 2],
    plan: impl Fn(&Problem) -> Result<Plan> + Sync,
) -> [Result<Vec<Plan>>; 2] {
    let plans = side_by_side(groups, |group| {
        group.as_ref().map_err(Clone::clone)?.iter().map(&plan).collect()
    });
    plans.try_into().expect("there is a result for each group")
}
