//! The ways worth considering to spread a pass's tile over a cluster of blocks.

use super::effort::{Breadth, Effort};
use super::settings::{radix_choices, radix_combinations};
use crate::description::DeviceDescription;
use crate::model::Profile;
use fftune_kernels::pass::Side;
use fftune_kernels::spec::{MAX_DIRECT_RADIX, Settings};
use std::cell::LazyCell;
use std::ops::RangeInclusive;

/// A block's part of a tile, as shares of the most that a block can have. A compute unit should
/// hold two or more, so that one computes while another waits for its cluster.
const LARGEST_PART: u64 = 2;
const SMALLEST_PART: u64 = 12;
/// Where there are too few tiles for the device, smaller parts put more of it to work.
const SMALLEST_PART_OF_FEW: u64 = 64;
/// With more of those for each compute unit, an H100's times show almost no winner.
const MOST_SMALL_PARTS_A_UNIT: u64 = 6;
/// A spread radix near this keeps enough accesses in flight, in few enough registers.
const USUAL_SPREAD_RADIX: u32 = 16;

/// Whether tiles of this width are worth spreading over so many blocks.
pub(super) fn is_worth_spreading(
    profile: &Profile,
    (width, blocks): (u32, u32),
    device: &DeviceDescription,
) -> bool {
    let (width, blocks) = (u64::from(width), u64::from(blocks));
    let tile_bytes = profile.line_points() * width * profile.precision.complex_bytes();
    let most_bytes = u64::from(device.block_shared_bytes);
    let (tiles, units) = (profile.lines.div_ceil(width), u64::from(device.compute_units));
    let are_few = tiles < units;
    let has_room = are_few && tiles * blocks <= MOST_SMALL_PARTS_A_UNIT * units;
    let smallest = most_bytes / if has_room { SMALLEST_PART_OF_FEW } else { SMALLEST_PART };
    // Rows gain nothing from company, and a tile that leaves room for several others needs no help.
    let needs_width = profile.load.columns || profile.store.columns || width == 1;
    let is_large = are_few || 4 * tile_bytes > most_bytes;
    needs_width
        && is_large
        && (smallest..=most_bytes / LARGEST_PART).contains(&(tile_bytes / blocks))
}

/// The numbers of blocks that a cluster for this pass can have.
pub(super) fn cluster_sizes(profile: &Profile, device: &DeviceDescription) -> RangeInclusive<u32> {
    let can_spread = !profile.axes.is_empty()
        && profile.piping.is_none()
        && !profile.traits.mirrors_lines
        && profile.traits.suits_clusters();
    2..=if can_spread { device.cluster_blocks } else { 0 }
}

/// Sizes of clusters that agree with what is given, each with radices that it can have.
pub(super) fn spread_radices(
    profile: &Profile,
    (given, widths): (&Settings, &[u32]),
    device: &DeviceDescription,
    breadth: Breadth,
) -> Vec<(u32, Vec<Vec<u32>>)> {
    let is_wanted = |blocks: &u32| match given.cluster {
        0 => widths.iter().any(|width| is_worth_spreading(profile, (*width, *blocks), device)),
        cluster => cluster == *blocks,
    };
    let others = LazyCell::new(|| radix_combinations(profile, profile.axes.len() - 1, breadth));
    let (last_axis, mut found) = (LazyCell::new(|| LastAxis::of(profile)), Vec::new());
    for blocks in cluster_sizes(profile, device).filter(is_wanted) {
        if !given.radices.is_empty() {
            found.push((blocks, given.radices.clone()));
            continue;
        }
        for last in last_axis.choices(blocks, breadth) {
            let with_last = |others: &Vec<_>| [others, std::slice::from_ref(&last)].concat();
            found.extend(others.iter().map(|others| (blocks, with_last(others))));
        }
    }
    found
}

/// The radices of the last axis that start with each of its small factors. All sizes of cluster
/// choose among these.
pub(super) struct LastAxis<'a> {
    profile: &'a Profile,
    all: Vec<Vec<u32>>,
}

impl<'a> LastAxis<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let length = profile.axes.last().copied().unwrap_or(1);
        let starting_with = |first: u32| {
            let rests = match length / u64::from(first) {
                1 => vec![Vec::new()],
                rest => radix_choices(rest, profile.traits.takes_rader(), None),
            };
            rests.into_iter().map(move |rest| [vec![first], rest].concat())
        };
        let firsts = (2..=MAX_DIRECT_RADIX).filter(|first| length.is_multiple_of((*first).into()));
        Self { profile, all: firsts.flat_map(starting_with).collect() }
    }

    /// Those of which one radix can be spread over so many blocks, the likeliest first.
    pub fn choices(&self, blocks: u32, breadth: Breadth) -> Vec<Vec<u32>> {
        let (profile, least) = (self.profile, self.profile.traits.least_spread_radix(blocks));
        let mut choices: Vec<_> =
            self.all.iter().filter(|it| it[0].is_multiple_of(least)).collect();
        // A block stores as many neighbours of a row as it holds values of the first digit.
        let stores_runs =
            profile.axes.len() == 1 && !profile.store.columns && !profile.traits.is_convolution;
        let ideal = if stores_runs { MAX_DIRECT_RADIX } else { USUAL_SPREAD_RADIX };
        choices.sort_by_key(|radices| (radices.len(), radices[0].abs_diff(ideal)));
        choices.truncate(match breadth {
            None => 2,
            Some(Effort::Rapid) => 4,
            Some(_) => usize::MAX,
        });
        let mut choices: Vec<_> = choices.into_iter().cloned().collect();
        if !profile.cluster_meets(Side::Load) {
            choices.iter_mut().for_each(|radices| radices.rotate_left(1));
        }
        choices
    }
}
