//! Finds the stored recipes that might serve a problem. Which one does is the planner's business.

use super::Database;
use super::advisor::regime_text;
use super::layer::Layer;
use super::stored::rows::{Imported, OF_PROBLEM, Origin, Winner, transform_and_batch};
use crate::description::DeviceDescription;
use crate::model::Regime;
use crate::problem::Problem;
use rusqlite::params;

/// A recipe as a tuning file has it, not yet parsed or checked.
pub struct StoredRecipe<'a> {
    layer: &'a Layer,
    /// The key of the problem that it is stored for.
    pub problem: String,
    pub recipe: String,
    /// Whether it was measured on another device model of this architecture.
    pub on_another_model: bool,
    /// Whether it was verified with the kernels that this version generates.
    pub is_current: bool,
}

impl<'a> StoredRecipe<'a> {
    fn of_winner(layer: &'a Layer, model: &str, (origin, winner): (Origin, Winner)) -> Self {
        let on_another_model = origin.model != model;
        let is_current = origin.generator == i64::from(fftune_kernels::GENERATOR_VERSION);
        Self { layer, problem: winner.problem, recipe: winner.recipe, on_another_model, is_current }
    }

    pub fn is_shipped(&self) -> bool {
        self.layer.is_shipped
    }

    /// Reports a fault under the name of its file.
    pub fn warn(&self, cause: String) {
        self.layer.warn(cause);
    }
}

fn winner_in(layer: &Layer, key: &str, device: &DeviceDescription) -> Option<(Origin, Winner)> {
    layer.select(OF_PROBLEM, [&device.arch, key, &device.model]).pop()
}

/// Each file's winner for this problem on this device model, in the order of the files. Their
/// recipes are not checked.
pub fn winners_of(
    database: &Database,
    problem: &Problem,
    device: &DeviceDescription,
) -> Vec<(Origin, Winner)> {
    let key = problem.key();
    database.layers().iter().filter_map(|layer| winner_in(layer, &key, device)).collect()
}

/// Each answer is in the order of the files.
impl Database {
    /// The winners of this very problem on this device model.
    pub(crate) fn winners<'a>(
        &'a self,
        problem: &Problem,
        device: &'a DeviceDescription,
    ) -> impl Iterator<Item = StoredRecipe<'a>> {
        let key = problem.key();
        self.layers().iter().filter_map(move |layer| {
            Some(StoredRecipe::of_winner(layer, &device.model, winner_in(layer, &key, device)?))
        })
    }

    /// The other winners of the same transform: on other models, and at the nearest batches.
    pub(crate) fn similar_winners(
        &self,
        problem: &Problem,
        device: &DeviceDescription,
    ) -> Vec<StoredRecipe<'_>> {
        const OTHER_MODELS: &str = "WHERE arch = ? AND problem = ?";
        const ALIKE: &str = "WHERE arch = ? AND transform = ? AND regime = ? AND batch";
        let (key, regime) = (problem.key(), regime_text(Regime::of(problem, device)));
        let Some((transform, batch)) = transform_and_batch(&key) else { return Vec::new() };
        let mut found = Vec::new();
        for layer in self.layers() {
            let mut rows = layer.select(OTHER_MODELS, [&device.arch, &key]);
            for side in [">= ? ORDER BY batch", "< ? ORDER BY batch DESC"] {
                let values = params![device.arch, transform, regime, batch];
                rows.extend(layer.select(&format!("{ALIKE} {side} LIMIT 16"), values));
            }
            let stored = |row| StoredRecipe::of_winner(layer, &device.model, row);
            found.extend(rows.into_iter().map(stored));
        }
        found.retain(|stored| stored.on_another_model || stored.problem != key);
        found
    }

    /// Other libraries' recipes for the same transform.
    pub(crate) fn imported(&self, problem: &Problem, arch: &str) -> Vec<StoredRecipe<'_>> {
        const ALIKE: &str = "WHERE arch = ? AND transform = ? ORDER BY problem <> ? LIMIT 64";
        let key = problem.key();
        let Some((transform, _)) = transform_and_batch(&key) else { return Vec::new() };
        let mut found = Vec::new();
        for layer in self.layers() {
            let rows = layer.select(ALIKE, [arch, transform, &key]);
            found.extend(rows.into_iter().map(|Imported { problem, recipe, .. }| StoredRecipe {
                layer,
                problem,
                recipe,
                on_another_model: false,
                is_current: false,
            }));
        }
        found
    }
}
