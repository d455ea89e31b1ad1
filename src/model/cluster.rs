//! What it costs a block to share its tile with a cluster.

use super::constants::Constants;
use super::profile::Profile;
use fftune_kernels::Spread;
use fftune_kernels::pass::Side;
use fftune_kernels::spec::Settings;
use fftune_kernels::traffic::Traffic;

/// The phases that span the cluster. They cost nothing where there is none.
#[derive(Default)]
pub(super) struct Meetings {
    /// For each byte that a block holds.
    pub cycles_a_byte: f64,
    pub latency_us: f64,
}

impl Meetings {
    pub fn of(profile: &Profile, settings: &Settings, constants: &Constants) -> Self {
        if settings.cluster_blocks() == 1 {
            return Self::default();
        }
        let members = f64::from(settings.cluster_blocks());
        let [sends, fetches] =
            [Side::Load, Side::Store].map(|side| f64::from(profile.cluster_meets(side)));
        let cycles_a_remote_byte =
            sends / constants.sent_bytes_a_cycle + fetches / constants.fetched_bytes_a_cycle;
        Self {
            cycles_a_byte: cycles_a_remote_byte * (1.0 - 1.0 / members),
            latency_us: sends * constants.sending_latency_us
                + fetches * constants.fetching_latency_us
                + members * constants.member_latency_us,
        }
    }
}

impl Profile {
    pub fn cluster_meets(&self, side: Side) -> bool {
        self.traits.cluster_meets(side, self.axes.len())
    }
}

/// On a side where the blocks do not meet, each moves its own points, which may be short pieces of a row.
pub(super) fn traffic_of_a_block(profile: &Profile, side: Side, spread: Option<Spread>) -> Traffic {
    let whole = if side == Side::Load { profile.load } else { profile.store };
    match spread.filter(|_| !whole.columns && !profile.cluster_meets(side)) {
        Some(spread) => Traffic { run: whole.run.min(spread.held_run(&profile.axes)), ..whole },
        None => whole,
    }
}
