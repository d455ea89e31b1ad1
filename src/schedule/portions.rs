//! Keeps a convolution's work memory to one spectrum an item. Where its passes need more than that,
//! they run on one portion of the batch after another, and each portion uses the same work buffer.

use super::{Draft, Home, Launch, Location, Route, Schedule};
use crate::problem::{Layout, PlanOptions, Problem};
use fftune_kernels::pass::{Edge, MAX_OPERANDS, Map, Source};
use fftune_kernels::table::Table;

/// What an untuned plan for packed data may take beyond one array, if any plan can keep to that.
pub(crate) const SPARE_WORK_BYTES: u64 = 1 << 20;
/// No tree that is worth running needs this many spectra.
const MOST_PORTIONS: u64 = 8;

/// Neighbouring items of the batch, which go through all launches before the next ones start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Portion {
    pub outer_count: u64,
    /// From the start of each of the caller's buffers to what the first item uses.
    pub input_bytes: u64,
    pub output_bytes: u64,
    pub operand_bytes: [u64; MAX_OPERANDS],
}

impl Portion {
    /// The launch for these items alone.
    pub fn of(&self, launch: &Launch) -> Launch {
        let moved = |location: Location| match location.home {
            Home::Input => Location { byte_offset: self.input_bytes, ..location },
            Home::Output => Location { byte_offset: self.output_bytes, ..location },
            Home::Work => location,
        };
        let route = |route: &Route| Route { load: moved(route.load), store: moved(route.store) };
        let routes = launch.routes.iter().map(route).collect();
        Launch { outer_count: self.outer_count, routes, ..launch.clone() }
    }
}

/// Whether the data between two passes has Bluestein's padding.
fn stores_padding(draft: &Draft) -> bool {
    let has_chirp = |edge: &Edge| {
        let mut operands = edge.maps().filter_map(Map::operand);
        operands.any(|it| matches!(it.source, Source::Table(Table::Chirp { .. })))
    };
    draft.leaves.iter().any(|leaf| has_chirp(&leaf.pass.load) != has_chirp(&leaf.pass.store))
}

/// The work memory to keep to, if portions may be used for that.
fn allowance(problem: &Problem, options: &PlanOptions, draft: &Draft) -> Option<u64> {
    let filters = problem.filters()?;
    let is_plain_batch = problem.loops() == [draft.outer_count]
        && problem.is_packed()
        && (filters.count() == 1 || filters.item_steps() == [1]);
    // A callback is told where an element is from the start of its buffer.
    let has_callback = options.load_callback.is_some() || options.store_callback.is_some();
    let spectrum_bytes = filters.elements() / filters.count() * problem.precision().complex_bytes();
    (is_plain_batch && !has_callback && !problem.has_expressions() && !stores_padding(draft))
        .then(|| spectrum_bytes.saturating_mul(problem.batch()).saturating_add(SPARE_WORK_BYTES))
}

/// Portions of at most `most` items. A kernel counts filters from its portion's first item, so a
/// portion either starts with the first filter, or ends before they start again.
fn cut(problem: &Problem, most: u64) -> Vec<Portion> {
    let filters = problem.filters().expect("only convolutions have an allowance");
    let (count, precision) = (filters.count(), problem.precision());
    let (mut portions, mut first) = (Vec::new(), 0);
    while first < problem.batch() {
        let room = if count <= most { most - most % count } else { count - first % count };
        let outer_count = room.min(most).min(problem.batch() - first);
        let start = |side: &Layout| first * side.distances()[0] * side.element_bytes(precision);
        let mut operand_bytes = [0; MAX_OPERANDS];
        operand_bytes[0] = first % count * (filters.bytes(precision) / count);
        portions.push(Portion {
            outer_count,
            input_bytes: start(problem.input()),
            output_bytes: start(problem.output()),
            operand_bytes,
        });
        first += outer_count;
    }
    portions
}

/// The schedule in the fewest portions that keep to the allowance, or else whole. `lower` makes
/// one with buffers for the batch that it is given.
pub(super) fn fewest(
    whole: Schedule,
    (problem, options, draft): (&Problem, &PlanOptions, &Draft),
    lower: impl Fn(&Problem, &Draft) -> Option<Schedule>,
) -> Schedule {
    let is_exceeded = |limit: &u64| whole.work_bytes > *limit;
    let Some(limit) = allowance(problem, options, draft).filter(is_exceeded) else { return whole };
    let in_portions = |count: u64| {
        let most = problem.batch().div_ceil(count);
        let fewer = Problem { batch: most, loops: vec![most], ..problem.clone() };
        let schedule = lower(&fewer, &Draft { outer_count: most, ..draft.clone() })?;
        (schedule.work_bytes <= limit)
            .then(|| Schedule { portions: cut(problem, most), ..schedule })
    };
    (2..=MOST_PORTIONS.min(problem.batch())).find_map(in_portions).unwrap_or(whole)
}
