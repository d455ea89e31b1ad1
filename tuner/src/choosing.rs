//! Which recipes a command works on.

use crate::arguments::Choosing;
use crate::failure::{Failure, Result};
use fftune::internal::{Candidate, Demands, DeviceDescription, Node, SearchSpace, choose};
use fftune::{Database, Problem, Recipe, Source};

pub struct Chooser<'a> {
    pub options: &'a Choosing,
    pub database: &'a Database,
    pub device: &'a DeviceDescription,
}

impl Chooser<'_> {
    pub fn with_space<R>(&self, problem: &Problem, work: impl FnOnce(SearchSpace) -> R) -> R {
        let (device, advice) = (self.device, self.database.advice(self.device));
        work(SearchSpace { problem, device, demands: &Demands::default(), advice: &advice })
    }

    /// Each `--recipe`, else the one plan that the library would use within `--scheme`.
    pub fn plans(&self, problem: &Problem) -> Result<Vec<(Candidate, Source)>> {
        if !self.options.recipe.is_empty() {
            let given = |recipe| Ok((self.complete(problem, recipe)?, Source::Given));
            return self.options.recipe.iter().map(given).collect();
        }
        let (candidate, source) = choose(self.database, problem, self.device, &Demands::default())?;
        let Some(scheme) = self.options.scheme.filter(|_| !self.allows(&candidate)) else {
            return Ok(vec![(candidate, source)]);
        };
        let candidate = self.complete(problem, &Recipe(Node::new(scheme)))?;
        let source = source_of_tree(&candidate);
        Ok(vec![(candidate, source)])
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
        Ok(trees
            .into_iter()
            .map(|tree| (source_of_tree(&tree), tree))
            .map(|(a, b)| (b, a))
            .collect())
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

fn source_of_tree(tree: &Candidate) -> Source {
    match tree {
        Candidate { all_measured: true, .. } => Source::Composed,
        Candidate { used_rules: true, .. } => Source::Imported,
        _ => Source::Model,
    }
}
