//! The lookup order: which stored recipe, if any, a problem gets.

use super::batches::RecentSearches;
use super::nearness::{distance, is_outgrown, loses_its_lead, scales_safely};
use crate::database::{Database, StoredRecipe};
use crate::description::DeviceDescription;
use crate::error::{Error, Result};
use crate::plan::Source;
use crate::problem::{PlanOptions, Problem};
use crate::search::{Candidate, SearchSpace};

/// How many of the nearest stored recipes are tried before giving up on them.
const MOST_RECIPES_TO_TRY: usize = 8;

/// The recipe that the library uses for a problem. A better source beats an earlier file.
pub fn choose(
    database: &Database,
    problem: &Problem,
    device: &DeviceDescription,
    options: &PlanOptions,
) -> Result<(Candidate, Source)> {
    choose_with(&RecentSearches::default(), database, problem, device, options)
}

/// The same choice, sooner. `recent` must have been used with this database and device alone.
pub(super) fn choose_with(
    recent: &RecentSearches,
    database: &Database,
    problem: &Problem,
    device: &DeviceDescription,
    options: &PlanOptions,
) -> Result<(Candidate, Source)> {
    // A limit that the usual plan keeps to changes nothing, so more memory is never slower.
    if let Some(limit) = options.max_work_bytes {
        let unlimited = &PlanOptions { max_work_bytes: None, ..options.clone() };
        match choose_with(recent, database, problem, device, unlimited) {
            Ok(usual) if usual.0.schedule.work_bytes <= limit => return Ok(usual),
            _ => {}
        }
    }
    let device = &*database.calibrated(device);
    let advice = database.advice(device);
    let pipelines_failed = advice.pipelines_passed() == Some(false);
    let timings = advice.without_rules();
    let space = SearchSpace { problem, device, options, advice: &advice };
    if let Some(candidate) =
        database.winners(problem, device).find_map(|own| accept_own(space, &own, pipelines_failed))
    {
        return Ok((candidate, Source::Measured));
    }
    if database.strict {
        return Err(Error::NotMeasured(format!("{} on {}", problem.key(), device.model)));
    }
    if let Some(chosen) = as_if_intact(recent, database, space) {
        return Ok(chosen);
    }
    let fitted = || SearchSpace { device: advice.fitted_device(), ..space };
    if let Some((candidate, tuned)) = nearest(space, &database.similar_winners(problem, device))
        && (scales_safely(problem, &tuned, device)
            || !is_outgrown(
                SearchSpace { advice: &timings, ..fitted() },
                &candidate.recipe,
                &tuned,
            ))
    {
        return Ok((candidate, Source::Nearby));
    }
    if let Some(candidate) = around_the_bare_winner(recent, database, fitted()) {
        return Ok((candidate, Source::Nearby));
    }
    // Rules are left out at first, since measurements beat them.
    let unruled = advice
        .has_timings()
        .then(|| recent.best(SearchSpace { advice: &timings, ..fitted() }, false));
    let unruled = match unruled {
        Some(Ok(candidate)) if candidate.all_measured => return Ok((candidate, Source::Composed)),
        other => other,
    };
    if let Some((candidate, _)) = nearest(space, &database.imported(problem, &device.arch)) {
        return Ok((candidate, Source::Imported));
    }
    let candidate =
        unruled.filter(|_| !advice.has_rules()).unwrap_or_else(|| recent.best(fitted(), true))?;
    let source = match candidate {
        Candidate { all_measured: true, .. } => Source::Composed,
        Candidate { used_rules: true, .. } => Source::Imported,
        _ => Source::Model,
    };
    Ok((candidate, source))
}

/// For a problem whose input may be overwritten, the recipe that it would get otherwise. Permission
/// then saves memory, and cannot cost time.
fn as_if_intact(
    recent: &RecentSearches,
    database: &Database,
    space: SearchSpace,
) -> Option<(Candidate, Source)> {
    let SearchSpace { problem, device, options, .. } = space;
    (problem.overwrite_input && !options.fills_input(problem)).then_some(())?;
    let intact = Problem { overwrite_input: false, ..problem.clone() };
    let (chosen, source) = choose_with(recent, database, &intact, device, options).ok()?;
    let schedule = space.complete(&chosen.recipe).ok()?.schedule;
    let source = if source == Source::Measured { Source::Nearby } else { source };
    Some((Candidate { schedule, ..chosen }, source))
}

/// For a problem with expressions, the usual recipe with the tuned one of its bare transforms inside.
fn around_the_bare_winner(
    recent: &RecentSearches,
    database: &Database,
    space: SearchSpace,
) -> Option<Candidate> {
    let SearchSpace { problem, device, options, .. } = space;
    let bare = Some(problem).filter(|it| it.has_expressions())?.bare().ok()?;
    let is_tuned = database.winners(&bare, device).next().is_some()
        || !database.similar_winners(&bare, device).is_empty();
    let (winner, source) =
        is_tuned.then(|| choose_with(recent, database, &bare, device, options))?.ok()?;
    matches!(source, Source::Measured | Source::Nearby).then_some(())?;
    let usual = space.best().ok()?;
    let mut recipe = usual.recipe.clone();
    let transforms = recipe.0.children.iter_mut().find(|child| child.choices.fuse.is_none())?;
    *transforms = winner.recipe.0.clone();
    let inside = space.complete(&recipe).ok()?;
    let bare = SearchSpace { problem: &bare, ..space };
    (!loses_its_lead([&inside, &usual], bare, &winner)).then_some(inside)
}

/// The nearest stored recipe that is legal, and its problem. Of two as near, the first.
fn nearest(space: SearchSpace, stored: &[StoredRecipe]) -> Option<(Candidate, Problem)> {
    let ranked = stored.iter().filter_map(|stored| {
        let tuned = stored.problem.parse().ok()?;
        Some((distance(space.problem, &tuned, stored.on_another_model)?, stored, tuned))
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked.dedup_by(|a, b| a.1.recipe == b.1.recipe);
    let mut nearest = ranked.into_iter().take(MOST_RECIPES_TO_TRY);
    nearest.find_map(|(_, stored, tuned)| Some((accept(space, stored)?, tuned)))
}

/// `tune --pipelines` stores a pipeline for a device that is not vouched for only after verifying it
/// many times. That holds for those very kernels, and so for no other problem, options or generator.
fn accept_own(
    space: SearchSpace,
    winner: &StoredRecipe,
    pipelines_failed: bool,
) -> Option<Candidate> {
    let was_verified = winner.is_current && *space.options == PlanOptions::NONE;
    let pipelining_verified =
        space.device.pipelining_verified || (was_verified && !pipelines_failed);
    let device = &DeviceDescription { pipelining_verified, ..space.device.clone() };
    accept(SearchSpace { device, ..space }, winner)
}

/// Checks a stored recipe again, for this problem and this device.
fn accept(space: SearchSpace, stored: &StoredRecipe) -> Option<Candidate> {
    let (error, is_at_fault) = match stored.recipe.parse() {
        Err(error) => (error, true),
        Ok(recipe) => match space.complete(&recipe) {
            Ok(candidate) => return Some(candidate),
            // A sound recipe need not suit another layout, another model or a cap on the work buffer.
            Err(error) => {
                let unrestricted = SearchSpace { options: &PlanOptions::NONE, ..space };
                // A shipped one is legal, unless the user's description takes a feature away.
                let is_own = stored.problem == space.problem.key()
                    && !stored.on_another_model
                    && !stored.is_shipped();
                (error, is_own && unrestricted.complete(&recipe).is_err())
            }
        },
    };
    let cause =
        format!("the recipe stored for {} is illegal and not used: {error}", stored.problem);
    if is_at_fault {
        stored.warn(cause);
    } else {
        tracing::debug!("for {}, {cause}", space.problem);
    }
    None
}
