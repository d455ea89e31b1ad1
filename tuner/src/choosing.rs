//! Which recipes a command works on.

use crate::failure::{Failure, Result};
use fftune::internal::devices::DeviceDescription;
use fftune::internal::methods::DatabaseInternals;
use fftune::internal::recipes::{Node, PlanOptions, Scheme};
use fftune::internal::search::{Candidate, Effort, SearchSpace, choose};
use fftune::{Database, Problem, Recipe, Source};

/// How widely to search.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mode {
    /// Up to 96 kernels
    Rapid,
    /// Up to 400 kernels
    #[default]
    Normal,
    /// Widens until the budget or the candidates run out
    Exhaustive,
}

impl Mode {
    pub(crate) fn named(name: &str) -> Option<Self> {
        clap::ValueEnum::from_str(name, true).ok()
    }
}

impl From<Mode> for Effort {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Rapid => Self::Rapid,
            Mode::Normal => Self::Normal,
            Mode::Exhaustive => Self::Exhaustive,
        }
    }
}

/// The options that narrow the choice of a recipe.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Choosing a plan")]
pub struct Choosing {
    /// Only trees with this root, such as L1D_CC
    #[arg(long, value_name = "NAME")]
    pub scheme: Option<Scheme>,
    /// Exactly this recipe, as explain or candidates print it; the planner fills what it leaves out
    #[arg(long, value_name = "TEXT")]
    pub recipe: Vec<Recipe>,
    /// How widely trees are listed and searched
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub mode: Mode,
    /// Also allows pipelined kernels on a GPU that they have not been verified on
    #[arg(long)]
    pub pipelines: bool,
    /// Seeds the random data and the order of a search
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

/// The device as if its description vouched for pipelines.
pub fn with_pipelines(device: &DeviceDescription) -> DeviceDescription {
    DeviceDescription { pipelining_verified: true, ..device.clone() }
}

pub struct Chooser<'a> {
    pub options: &'a Choosing,
    pub database: &'a Database,
    pub device: &'a DeviceDescription,
}

impl Chooser<'_> {
    pub fn with_space<R>(&self, problem: &Problem, work: impl FnOnce(SearchSpace) -> R) -> R {
        let calibrated = self.database.calibrated(self.device);
        let trusted = self.options.pipelines.then(|| with_pipelines(self.device));
        let device = trusted.as_ref().unwrap_or(&calibrated);
        work(SearchSpace::new(problem, device, &self.database.advice(&calibrated)))
    }

    /// Each `--recipe`, else the one plan that the library would use within `--scheme`.
    pub fn plans(&self, problem: &Problem) -> Result<Vec<(Candidate, Source)>> {
        if !self.options.recipe.is_empty() {
            let given = |recipe| Ok((self.complete(problem, recipe)?, Source::Given));
            return self.options.recipe.iter().map(given).collect();
        }
        let (candidate, source) = choose(self.database, problem, self.device, &PlanOptions::NONE)?;
        let Some(scheme) = self.options.scheme.filter(|_| !self.allows(&candidate)) else {
            return Ok(vec![(candidate, source)]);
        };
        Ok(vec![with_source(self.complete(problem, &Recipe(Node::new(scheme)))?)])
    }

    /// For commands that work on a single plan.
    pub fn plan(&self, problem: &Problem) -> Result<Candidate> {
        let [(candidate, _)] = self
            .plans(problem)?
            .try_into()
            .map_err(|_| Failure::bad_input("invalid recipe: this command takes only one"))?;
        Ok(candidate)
    }

    /// Every tree within `--scheme`, or each `--recipe`.
    pub fn trees(&self, problem: &Problem) -> Result<Vec<(Candidate, Source)>> {
        let mut trees = Vec::new();
        if self.options.recipe.is_empty() {
            trees = self.with_space(problem, |space| space.trees(self.options.mode.into()));
            trees.retain(|tree| self.allows(tree));
        }
        if trees.is_empty() {
            return self.plans(problem);
        }
        Ok(trees.into_iter().map(with_source).collect())
    }

    /// What the rules would choose whatever it costs, if that is within `--scheme`.
    pub fn rule_choice(&self, problem: &Problem) -> Option<Candidate> {
        let device = self.database.calibrated(self.device);
        self.database.advice(&device).rule_choice(problem).filter(|tree| self.allows(tree))
    }

    fn allows(&self, candidate: &Candidate) -> bool {
        self.options.scheme.is_none_or(|scheme| scheme == candidate.recipe.0.scheme)
    }

    fn complete(&self, problem: &Problem, recipe: &Recipe) -> Result<Candidate> {
        let candidate = self.with_space(problem, |space| space.complete(recipe))?;
        if !self.allows(&candidate) && !self.options.recipe.is_empty() {
            return Err(Failure::bad_input("invalid scheme: it is not the root of the recipe"));
        }
        Ok(candidate)
    }
}

fn with_source(tree: Candidate) -> (Candidate, Source) {
    let source = match tree {
        Candidate { all_measured: true, .. } => Source::Composed,
        Candidate { used_rules: true, .. } => Source::Imported,
        _ => Source::Model,
    };
    (tree, source)
}
