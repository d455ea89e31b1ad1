//! The one list of the small changes that can be made to a launch's settings.

use super::clusters::{LastAxis, cluster_sizes};
use super::effort::Effort;
use super::ranking::{SHORTLIST, ranked};
use super::retune::{Retuner, Tuning};
use super::settings::{can_widen, radix_choices, thread_choices, width_choices};
use crate::description::Family;
use crate::known_devices::PORTABLE_CLUSTER_BLOCKS;
use crate::model::{Occupancy, Profile, stages};
use fftune_kernels::spec::Settings;
use std::cell::LazyCell;
use std::collections::BTreeSet;

/// What tells a better neighbour from a worse one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Judge {
    /// The cost model. It is cheap, but knows only what its correction has seen.
    Estimates,
    /// The device. It sees everything, but each neighbour costs a compile. With the registers that a
    /// thread of the compiled kernel has, if they are known.
    Times(Option<u32>),
}

/// A number is that of a pass.
#[derive(Clone, Copy)]
pub(super) enum Change {
    /// Other radices for a pass and an axis, each with the tile that suits them.
    RadicesAndTile(usize, usize),
    /// Other threads, each with the widths that suit them.
    Tile,
    Streaming,
    Admitting,
    Ushering,
    Keeping,
    TwiddleProducts(usize),
    Lag,
    Prefetch,
    HalveLag,
    ResidentBlocks,
    Threads,
    /// The nearest numbers of blocks to spread the tile over, each with what suits it.
    Cluster,
    Width(usize),
    Radices(usize),
    Switches(usize),
}

/// The entries on either side of `current` in a sorted list, nearest first.
fn around(sorted: Vec<u32>, current: u32, each_way: usize) -> Vec<u32> {
    let mut below = sorted.iter().rev().filter(|value| **value < current);
    let mut above = sorted.iter().filter(|value| **value > current);
    (0..each_way).flat_map(|_| [below.next(), above.next()]).flatten().copied().collect()
}

/// The likeliest gains first. Times need no change that picks a whole tile anew, since `variants` has
/// those.
pub(super) fn changes(launch: &Retuner, judge: Judge) -> Vec<Change> {
    use Change::*;
    let passes = 0..launch.profiles.len();
    let each = |change: fn(usize) -> Change| passes.clone().map(change).collect::<Vec<_>>();
    if launch.model().device.family == Family::Cpu {
        return each(Width);
    }
    let shared = [vec![Admitting, Streaming], each(TwiddleProducts), vec![Lag, Prefetch]].concat();
    if judge == Judge::Estimates {
        let axes = |pass: usize| {
            (0..launch.profiles[pass].axes.len()).map(move |axis| RadicesAndTile(pass, axis))
        };
        let finer = [each(Width), vec![ResidentBlocks], each(Radices), shared].concat();
        let rarer = [vec![Threads, Cluster], each(Switches)].concat();
        return passes.flat_map(axes).chain([Tile]).chain(finer).chain(rarer).collect();
    }
    let launch_wide = vec![Keeping, Ushering, HalveLag, ResidentBlocks, Threads, Cluster];
    [shared, launch_wide, each(Width), each(Radices), each(Switches)].concat()
}

/// The settings that are one change away from `centre`.
pub(super) struct Neighbourhood<'a> {
    pub launch: &'a Retuner<'a>,
    pub centre: &'a Tuning,
    pub judge: Judge,
}

impl Neighbourhood<'_> {
    /// Empty where the change does not apply. Some may be illegal, or the same as the centre.
    pub fn of(&self, change: Change) -> Vec<Tuning> {
        let now = &self.centre.settings;
        let with_lag = |lag: u32| Tuning { lag: Some(lag.max(1)), ..self.centre.clone() };
        match (change, self.centre.lag) {
            (Change::RadicesAndTile(pass, axis), _) => self.radices_and_tiles(pass, axis),
            (Change::Tile, _) => self.tiles(),
            (Change::Streaming, _) if self.may_change_streaming() => {
                vec![self.with_all(|settings| settings.streaming ^= true)]
            }
            (Change::Admitting, None) if self.launch.model().device.overlaps_launches => {
                vec![self.with_all(|settings| settings.admits_next ^= true)]
            }
            (Change::Ushering, None) if self.may_usher() => {
                vec![self.with_all(|settings| settings.ushers_next ^= true)]
            }
            (Change::Keeping, _) if self.may_keep() => {
                vec![self.with_all(|settings| settings.keeps_result ^= true)]
            }
            (Change::TwiddleProducts(pass), _)
                if now[pass].radices.iter().any(|axis| axis.len() > 1) =>
            {
                vec![self.with(pass, |settings| settings.twiddle_products ^= true)]
            }
            (Change::Lag, Some(lag)) => {
                [lag - lag / 4, lag.saturating_add(lag / 3)].map(with_lag).into()
            }
            (Change::HalveLag, Some(lag)) => vec![with_lag(lag / 2)],
            (Change::Prefetch, _) if self.may_change_prefetch() => {
                vec![self.with(0, |settings| settings.prefetch ^= true)]
            }
            (Change::ResidentBlocks, _) => self.resident_blocks(),
            (Change::Threads, _) => self.threads(),
            (Change::Cluster, _) => self.clusters(),
            (Change::Width(pass), _) => self.widths(pass),
            (Change::Radices(pass), _) => self.radices(pass),
            (Change::Switches(pass), _) => self.switches(pass),
            _ => Vec::new(),
        }
    }

    fn passes(&self) -> impl Iterator<Item = (&Profile, &Settings)> {
        self.launch.profiles.iter().zip(&self.centre.settings)
    }

    fn with(&self, pass: usize, change: impl FnOnce(&mut Settings)) -> Tuning {
        let mut tuning = self.centre.clone();
        change(&mut tuning.settings[pass]);
        tuning
    }

    fn with_all(&self, change: impl Fn(&mut Settings)) -> Tuning {
        let mut tuning = self.centre.clone();
        tuning.settings.iter_mut().for_each(change);
        tuning
    }

    /// For a change to what a block needs, which lets another number of blocks fit.
    fn resized(&self, pass: usize, change: impl FnOnce(&mut Settings)) -> Tuning {
        self.launch.settled(self.with(pass, change).settings)
    }

    /// A correction has not seen what it does to operands, or to an input that is needed again.
    /// Data that fits the cache gains nothing on average, and the caller's next kernel wants it there.
    fn may_change_streaming(&self) -> bool {
        let Retuner { finisher, profiles, .. } = self.launch;
        self.judge != Judge::Estimates
            || (!finisher.picker.regime.fits_cache
                && profiles.iter().all(|it| it.formulas.is_none()))
    }

    fn may_usher(&self) -> bool {
        let Retuner { finisher, .. } = self.launch;
        let is_short = finisher.picker.regime.fits_cache;
        self.launch.model().device.overlaps_launches && is_short && !self.launch.is_last()
    }

    fn may_keep(&self) -> bool {
        !self.launch.finisher.picker.regime.fits_cache && !self.launch.is_last()
    }

    fn may_change_prefetch(&self) -> bool {
        let Retuner { finisher, profiles, .. } = self.launch;
        !finisher.picker.regime.fits_cache
            && (self.judge != Judge::Estimates || profiles.len() == 1)
    }

    /// The best settings for a pass with these radices. A zero leaves threads or width open.
    fn refit(
        &self,
        pass: usize,
        radices: Vec<Vec<u32>>,
        threads: u32,
        width: u32,
    ) -> Option<Settings> {
        let cluster = self.centre.settings[pass].cluster_blocks();
        self.best_like(pass, Settings { radices, threads, width, cluster, ..Settings::default() })
    }

    fn best_like(&self, pass: usize, given: Settings) -> Option<Settings> {
        let (profile, model) = (&self.launch.profiles[pass], self.launch.model());
        let ranking = ranked(profile, &given, model, Some(Effort::Rapid), SHORTLIST);
        let (_, best) = ranking.into_iter().next()?;
        Some(Settings { cluster: if best.cluster > 1 { best.cluster } else { 0 }, ..best })
    }

    /// Only from a cluster: `variants` tries whether to have one.
    fn clusters(&self) -> Vec<Tuning> {
        let (profile, now) = (&self.launch.profiles[0], &self.centre.settings[0]);
        let device = self.launch.model().device;
        // Estimates miss how much room large clusters waste once they have to share compute units.
        let tiles = profile.tiles(now.width.max(1).into());
        let can_judge = |blocks: &u32| {
            self.judge != Judge::Estimates
                || *blocks <= PORTABLE_CLUSTER_BLOCKS
                || tiles <= (device.compute_units / blocks).into()
        };
        let sizes = cluster_sizes(profile, device).filter(|it| now.cluster > 1 && can_judge(it));
        let last_axis = LazyCell::new(|| LastAxis::of(profile));
        let possible = sizes.filter(|blocks| !last_axis.choices(*blocks, None).is_empty());
        let with = |cluster| {
            let Settings { width, streaming, prefetch, .. } = *now;
            let given = Settings { cluster, width, streaming, prefetch, ..Settings::default() };
            Some(self.launch.settled(vec![self.best_like(0, given)?]))
        };
        around(possible.collect(), now.cluster, 2).into_iter().filter_map(with).collect()
    }

    /// A cluster leaves the last axis only some radices.
    fn radix_choices(&self, pass: usize, axis: usize, effort: Effort) -> Vec<Vec<u32>> {
        let (profile, now) = (&self.launch.profiles[pass], &self.centre.settings[pass]);
        match now.cluster > 1 && axis + 1 == profile.axes.len() {
            true => LastAxis::of(profile).choices(now.cluster, Some(effort)),
            false => radix_choices(profile.axes[axis], profile.traits.takes_rader(), Some(effort)),
        }
    }

    /// Other radices need other threads, or in a pipeline, whose passes share those, another width.
    fn radices_and_tiles(&self, pass: usize, axis: usize) -> Vec<Tuning> {
        let now = &self.centre.settings[pass];
        let (threads, width) =
            if self.launch.profiles.len() == 1 { (0, now.width) } else { (now.threads, 0) };
        let with = |choice| {
            let mut radices = now.radices.clone();
            radices[axis] = choice;
            let refitted = self.refit(pass, radices, threads, width)?;
            Some(self.resized(pass, |settings| *settings = refitted))
        };
        self.radix_choices(pass, axis, Effort::Rapid).into_iter().filter_map(with).collect()
    }

    fn thread_counts(&self, widths: fn(u32) -> Vec<u32>, effort: Option<Effort>) -> Vec<u32> {
        let device = self.launch.model().device;
        let of_pass = |(profile, settings): (&Profile, &Settings)| {
            let stages = stages(profile, settings);
            let blocks = settings.cluster_blocks();
            let of_width =
                |width| thread_choices(profile, &stages, (width, blocks), device, effort);
            widths(settings.width).into_iter().flat_map(of_width).collect::<Vec<_>>()
        };
        BTreeSet::from_iter(self.passes().flat_map(of_pass)).into_iter().collect()
    }

    fn tiles(&self) -> Vec<Tuning> {
        let counts = match self.launch.profiles.len() {
            1 => vec![0],
            _ => self.thread_counts(|width| vec![width.div_ceil(2), width, 2 * width], None),
        };
        let with = |threads| {
            let refit =
                |(pass, now): (_, &Settings)| self.refit(pass, now.radices.clone(), threads, 0);
            let refitted = self.centre.settings.iter().enumerate().map(refit);
            Some(self.launch.settled(refitted.collect::<Option<_>>()?))
        };
        counts.into_iter().filter_map(with).collect()
    }

    fn threads(&self) -> Vec<Tuning> {
        let counts = self.thread_counts(|width| vec![width], Some(Effort::Normal));
        let with =
            |threads| self.launch.settled(self.with_all(|all| all.threads = threads).settings);
        around(counts, self.centre.settings[0].threads, 2).into_iter().map(with).collect()
    }

    /// Steps of a quarter. The compiler may use fewer registers than it is allowed, so that more
    /// blocks are resident than were asked for, and asking for those would change nothing.
    fn resident_blocks(&self) -> Vec<Tuning> {
        let ((profile, first), device) =
            ((&self.launch.profiles[0], &self.centre.settings[0]), self.launch.model().device);
        let occupancy = |(profile, settings): (&Profile, &Settings)| {
            Occupancy::of(profile, settings, &stages(profile, settings), device)
        };
        let room = |pass| occupancy(pass).map_or(1, |occupancy| occupancy.most_blocks as u32);
        let most = self.passes().map(room).min().unwrap_or(1);
        let fits = |resident_blocks, registers: u32| {
            let allowed = occupancy((profile, &Settings { resident_blocks, ..first.clone() }));
            allowed.is_some_and(|allowed| allowed.registers >= registers.into())
        };
        let resident = match self.judge {
            Judge::Times(Some(registers)) => {
                (1..=most).rfind(|blocks| fits(*blocks, registers)).unwrap_or(1)
            }
            _ => first.resident_blocks,
        };
        let step = resident.div_ceil(4).max(1);
        let fewer = resident.min(first.resident_blocks).saturating_sub(step);
        let with = |blocks: u32| self.with_all(|all| all.resident_blocks = blocks.clamp(1, most));
        match self.judge {
            // More blocks may spill, which only the compiler knows.
            Judge::Estimates => vec![with(fewer)],
            Judge::Times(_) => [resident + step, fewer, resident + 2 * step].map(with).into(),
        }
    }

    /// A pass that has its launch to itself keeps its threads for each line.
    fn widths(&self, pass: usize) -> Vec<Tuning> {
        let (profile, now) = (&self.launch.profiles[pass], &self.centre.settings[pass]);
        let with = |width: u32| {
            let scaled = (u64::from(now.threads) * u64::from(width) / u64::from(now.width)) as u32;
            let possible = 1..=self.launch.model().device.block_threads;
            let scales = profile.piping.is_none() && possible.contains(&scaled);
            let threads = if scales { scaled } else { now.threads };
            self.resized(pass, |settings| (settings.width, settings.threads) = (width, threads))
        };
        let nearest = |effort| around(width_choices(profile, Some(effort)), now.width, 1);
        [Effort::Rapid, Effort::Normal].into_iter().flat_map(nearest).map(with).collect()
    }

    /// The model's few favourites for the same tile.
    fn radices(&self, pass: usize) -> Vec<Tuning> {
        let (profile, now) = (&self.launch.profiles[pass], &self.centre.settings[pass]);
        let mut others = Vec::new();
        for axis in 0..profile.axes.len() {
            for radices in self.radix_choices(pass, axis, Effort::Normal) {
                let mut other = now.clone();
                other.radices[axis] = radices;
                let time_us =
                    self.launch.model().pass_us(profile, &other).filter(|_| other != *now);
                others.extend(time_us.map(|time_us| (time_us, other)));
            }
        }
        others.sort_by(|a, b| a.0.total_cmp(&b.0));
        let favourites = others.into_iter().take(2 + 2 * profile.axes.len());
        favourites.map(|(_, other)| self.resized(pass, |settings| *settings = other)).collect()
    }

    fn switches(&self, pass: usize) -> Vec<Tuning> {
        let (profile, now) = (&self.launch.profiles[pass], &self.centre.settings[pass]);
        let (Profile { load, store, cross, .. }, splits_pairs) =
            (profile, &profile.traits.splits_pairs);
        let device = self.launch.model().device;
        let exchanges = now.radices.concat().len() > 1;
        let transposes = load.columns != store.columns || cross.is_some();
        let can_skip = profile.traits.symmetry.is_some()
            || profile.traits.can_skip_padding(profile.axes.len());
        let flipped =
            |applies: bool, flip: fn(&mut Settings)| applies.then(|| self.with(pass, flip));
        let tunings = [
            exchanges.then(|| self.resized(pass, |settings| settings.exchange_in_parts ^= true)),
            flipped(!load.columns, |settings| settings.staged_load ^= true),
            flipped(
                !store.columns && (!splits_pairs || profile.traits.can_split_in_order),
                |settings| settings.staged_store ^= true,
            ),
            profile
                .traits
                .has_mirror_butterflies
                .then(|| self.resized(pass, |settings| settings.mirror_butterflies ^= true)),
            can_skip.then(|| self.resized(pass, |settings| settings.skips ^= true)),
            flipped(transposes, |settings| settings.diagonal ^= true),
            flipped(can_widen(profile, now, &stages(profile, now), device), |it| it.wide ^= true),
            flipped(exchanges || cross.is_some(), |settings| settings.padding ^= true),
        ];
        tunings.into_iter().flatten().collect()
    }
}
