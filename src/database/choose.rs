//! The lookup order: which stored recipe, if any, a problem gets.

use super::Database;
use super::advisor::regime_text;
use super::layer::Layer;
use super::likeness::{distance, is_outgrown, scales_safely};
use super::stored::rows::{Imported, Origin, Winner, transform_and_batch};
use super::stored::select;
use crate::description::DeviceDescription;
use crate::error::{Error, Result};
use crate::planner::{Candidate, Regime, SearchSpace};
use crate::problem::Problem;
use crate::schedule::Demands;
use rusqlite::params;
use std::fmt;

/// Where a plan's recipe came from, from the best to the worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Source {
    /// The caller gave it.
    Given,
    /// This problem was tuned on this device model.
    Measured,
    /// The same transform was tuned at a batch or layout that is like this one, or on another
    /// model of this architecture.
    Nearby,
    /// Every pass was measured on this architecture, for other problems.
    Composed,
    /// A recipe or a rule from another library's tuning. It has no timing of ours.
    Imported,
    /// The cost model.
    Model,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Given => "given",
            Self::Measured => "measured",
            Self::Nearby => "nearby",
            Self::Composed => "composed",
            Self::Imported => "imported",
            Self::Model => "model",
        })
    }
}

/// The recipe that the library uses for a problem. A better source beats an earlier layer.
pub fn choose(
    database: &Database,
    problem: &Problem,
    device: &DeviceDescription,
    demands: &Demands,
) -> Result<(Candidate, Source)> {
    let advice = database.advice(device);
    let timings = advice.without_rules();
    let space = SearchSpace { problem, device, demands, advice: &advice };
    let lookup = Lookup { layers: database.layers(), space, key: problem.key() };
    if let Some(candidate) = lookup.measured() {
        return Ok((candidate, Source::Measured));
    }
    if database.strict {
        return Err(Error::NotMeasured(format!("{} on {}", lookup.key, device.model)));
    }
    let fitted = || SearchSpace { device: advice.fitted_device(), ..space };
    if let Some((candidate, tuned)) = lookup.nearby()
        && (scales_safely(problem, &tuned, device)
            || !is_outgrown(
                SearchSpace { advice: &timings, ..fitted() },
                &candidate.recipe,
                &tuned,
            ))
    {
        return Ok((candidate, Source::Nearby));
    }
    let space = fitted();
    // Rules are left out at first, since measurements beat them.
    let unruled = advice.has_timings().then(|| SearchSpace { advice: &timings, ..space }.best());
    let unruled = match unruled {
        Some(Ok(candidate)) if candidate.all_measured => return Ok((candidate, Source::Composed)),
        other => other,
    };
    if let Some(candidate) = lookup.imported() {
        return Ok((candidate, Source::Imported));
    }
    let candidate = unruled.filter(|_| !advice.has_rules()).unwrap_or_else(|| space.best())?;
    let source = match candidate {
        Candidate { all_measured: true, .. } => Source::Composed,
        Candidate { used_rules: true, .. } => Source::Imported,
        _ => Source::Model,
    };
    Ok((candidate, source))
}

struct Lookup<'a> {
    layers: &'a [Layer],
    space: SearchSpace<'a>,
    key: String,
}

/// A recipe that is stored for a problem like the one asked for.
struct Offer<'a> {
    layer: &'a Layer,
    problem: String,
    recipe: String,
    on_another_model: bool,
}

/// How many of the nearest offers are tried before giving up on them.
const MAX_OFFERS: usize = 8;

impl<'a> Lookup<'a> {
    fn measured(&self) -> Option<Candidate> {
        const EXACT: &str = "WHERE arch = ? AND problem = ? AND model = ?";
        let key = [&self.space.device.arch, &self.key, &self.space.device.model];
        self.layers.iter().find_map(|layer| {
            let mut rows = layer.ask(|connection| select(connection, EXACT, key));
            self.accept(&self.offer(layer, rows.pop()?))
        })
    }

    /// With the problem that it was tuned for.
    fn nearby(&self) -> Option<(Candidate, Problem)> {
        const OTHER_MODELS: &str = "WHERE arch = ? AND problem = ?";
        const ALIKE: &str = "WHERE arch = ? AND transform = ? AND regime = ? AND batch";
        let SearchSpace { problem, device, .. } = self.space;
        let (transform, batch) = transform_and_batch(&self.key)?;
        let regime = regime_text(Regime::of(problem, device));
        let mut offers = Vec::new();
        for layer in self.layers {
            let rows = layer.ask(|connection| {
                let mut rows = select(connection, OTHER_MODELS, [&device.arch, &self.key])?;
                for side in [">= ? ORDER BY batch", "< ? ORDER BY batch DESC"] {
                    let values = params![device.arch, transform, regime, batch];
                    rows.extend(select(connection, &format!("{ALIKE} {side} LIMIT 16"), values)?);
                }
                Ok(rows)
            });
            offers.extend(rows.into_iter().map(|row| self.offer(layer, row)));
        }
        offers.retain(|offer| offer.on_another_model || offer.problem != self.key);
        self.nearest(offers)
    }

    fn imported(&self) -> Option<Candidate> {
        const ALIKE: &str = "WHERE arch = ? AND transform = ? ORDER BY problem <> ? LIMIT 64";
        let values = [&self.space.device.arch, transform_and_batch(&self.key)?.0, &self.key];
        let of_layer = |layer: &'a Layer| {
            let rows = layer.ask(|connection| select(connection, ALIKE, values));
            rows.into_iter().map(move |Imported { problem, recipe, .. }| Offer {
                layer,
                problem,
                recipe,
                on_another_model: false,
            })
        };
        Some(self.nearest(self.layers.iter().flat_map(of_layer).collect())?.0)
    }

    fn offer(&self, layer: &'a Layer, (origin, winner): (Origin, Winner)) -> Offer<'a> {
        let on_another_model = origin.model != self.space.device.model;
        Offer { layer, problem: winner.problem, recipe: winner.recipe, on_another_model }
    }

    /// The nearest offer that is legal. Of two as near, the one from the earlier layer.
    fn nearest(&self, offers: Vec<Offer>) -> Option<(Candidate, Problem)> {
        let rank = |offer| {
            let &Offer { on_another_model, ref problem, .. } = offer;
            let tuned = problem.parse().ok()?;
            Some((distance(self.space.problem, &tuned, on_another_model)?, offer, tuned))
        };
        let mut ranked: Vec<_> = offers.iter().filter_map(rank).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked.dedup_by(|a, b| a.1.recipe == b.1.recipe);
        ranked
            .into_iter()
            .take(MAX_OFFERS)
            .find_map(|(_, offer, tuned)| Some((self.accept(offer)?, tuned)))
    }

    /// Checks a stored recipe again, for this problem and this device.
    fn accept(&self, offer: &Offer) -> Option<Candidate> {
        let (error, at_fault) = match offer.recipe.parse() {
            Err(error) => (error, true),
            Ok(recipe) => match self.space.complete(&recipe) {
                Ok(candidate) => return Some(candidate),
                // A sound recipe need not suit another layout, another model or a cap on the work buffer.
                Err(error) => {
                    let undemanding = SearchSpace { demands: &Demands::default(), ..self.space };
                    let is_own = offer.problem == self.key && !offer.on_another_model;
                    (error, is_own && undemanding.complete(&recipe).is_err())
                }
            },
        };
        let cause =
            format!("the recipe stored for {} is illegal and not used: {error}", offer.problem);
        if at_fault {
            offer.layer.warn(cause);
        } else {
            tracing::debug!("{}: for {}, {cause}", offer.layer.name.display(), self.key);
        }
        None
    }
}
