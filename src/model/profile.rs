//! What matters of a pass for its speed.

use super::regime::Regime;
use crate::problem::Precision;
use crate::schedule::Group;
use fftune_kernels::pass::{Pass, Traits};
use fftune_kernels::spec::Settings;
use fftune_kernels::traffic::{FilterTraffic, Traffic, filter_traffic, traffic};

/// The pipeline that a pass is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Piping {
    pub passes: usize,
    /// Of this pass among them.
    pub place: usize,
    /// For each outer index.
    pub items: u64,
    pub lag_bytes: u64,
    /// Known only once buffers are assigned.
    pub has_ring: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Profile {
    pub precision: Precision,
    pub axes: Vec<u64>,
    /// Lines among which tiles are cut: all of them, or those of one item of a pipeline.
    pub lines: u64,
    /// How often those lines repeat.
    pub repeats: u64,
    pub load: Traffic,
    pub store: Traffic,
    /// The length of a transpose's second side.
    pub cross: Option<u64>,
    pub filter: Option<FilterTraffic>,
    pub traits: Traits,
    /// The share of the step after r2c that a crop leaves to be done, in sixteenths.
    pub split_sixteenths: u64,
    /// Whether the data comes from the last-level cache.
    pub cached: bool,
    pub piping: Option<Piping>,
}

/// No problem has more, whatever a stored row says.
const MOST_LINES: u64 = 1 << 42;
/// In points. Tiles are seldom wider.
const DENSE_RUN: u64 = 32;

impl Profile {
    /// One for each pass of a launch.
    pub fn of_group(group: &Group, outer_count: u64, regime: Regime) -> Vec<Profile> {
        let piping = |place: usize| {
            group.pipeline.as_ref().map(|pipeline| {
                let sixteenths = u64::from(pipeline.lag_sixteenths());
                Piping {
                    passes: group.passes.len(),
                    place,
                    items: group.items(),
                    lag_bytes: group.item_bytes().saturating_mul(sixteenths) / 16,
                    has_ring: pipeline.ring.is_some(),
                }
            })
        };
        let passes = group.passes.iter().enumerate();
        passes
            .map(|(place, pass)| Profile::of(pass, outer_count, piping(place), regime.fits_cache))
            .collect()
    }

    fn of(pass: &Pass, outer_count: u64, piping: Option<Piping>, fits_cache: bool) -> Self {
        let (lines, repeats) = piping
            .map_or((pass.lines() * outer_count, 1), |Piping { items, .. }| {
                (pass.lines() / items, items * outer_count)
            });
        Self {
            precision: pass.precision,
            axes: pass.lengths[..pass.rank].to_vec(),
            lines,
            repeats,
            load: traffic(pass, &pass.load),
            store: traffic(pass, &pass.store),
            cross: pass.cross_dimension().map(|cross| pass.lengths[cross]),
            filter: filter_traffic(pass),
            traits: pass.traits(),
            split_sixteenths: pass
                .ends_in_a_row()
                .map_or(16, |(needed, all)| (16 * needed).div_ceil(all)),
            cached: fits_cache || piping.is_some(),
            piping,
        }
    }

    /// Whether each thread of the step after r2c computes one result, and not two.
    pub fn splits_in_order(&self, settings: &Settings) -> bool {
        settings.staged_store && self.traits.can_split_in_order
    }

    /// Whether both edges have runs long enough to be as fast as those of packed data.
    pub fn is_dense(&self) -> bool {
        let is_long = |side: Traffic| side.run >= DENSE_RUN;
        is_long(self.load) && is_long(self.store)
    }

    /// The same pass, whether or not its pipeline has a ring.
    pub fn with_ring(&self, has_ring: bool) -> Self {
        Self { piping: self.piping.map(|piping| Piping { has_ring, ..piping }), ..self.clone() }
    }

    /// Of one item of a pipeline.
    pub fn item_bytes(&self) -> f64 {
        self.line_points() as f64 * self.lines as f64 * self.precision.complex_bytes() as f64
    }

    /// The same pass over so many times the data.
    pub fn grown(&self, factor: f64) -> Self {
        let grown = |count: u64| ((count as f64 * factor).round() as u64).clamp(1, MOST_LINES);
        match self.piping {
            Some(_) => Self { repeats: grown(self.repeats), ..self.clone() },
            None => Self { lines: grown(self.lines), ..self.clone() },
        }
    }

    pub fn line_points(&self) -> u64 {
        self.axes.iter().product()
    }

    /// Lines in a tile of this width.
    pub fn tile_lines(&self, width: u64) -> u64 {
        width * self.cross.map_or(1, |cross| cross.min(width))
    }

    pub fn points(&self) -> f64 {
        self.line_points() as f64 * self.lines as f64 * self.repeats as f64
    }

    /// Loaded and stored together.
    pub fn bytes(&self) -> f64 {
        let share = self.load.share() + self.store.share();
        self.points() * self.precision.complex_bytes() as f64 * share
    }
}
