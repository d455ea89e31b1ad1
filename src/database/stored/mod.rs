//! What a tuning file holds, as rows and as text. `build.rs` shares this module, to embed `db/`.

pub mod condition;
mod measurements;
mod record;
pub mod rows;
mod text;

pub use record::{Record, Unreadable, replace, select};

use rows::{
    Calibration, FittedCorrection, Imported, KernelTiming, Measurement, Origin, PeerTiming, Rule,
    Winner,
};
use rusqlite::Connection;

/// The newest format that this version reads, and the one that it writes.
pub const FORMAT: i64 = 1;

pub const SCHEMA: &str = include_str!("../../../db/schema.sql");

/// Every row of a tuning file but its compiled code.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    pub winners: Vec<(Origin, Winner)>,
    pub kernels: Vec<(Origin, KernelTiming)>,
    pub measurements: Vec<(Origin, Measurement)>,
    pub corrections: Vec<(Origin, FittedCorrection)>,
    pub calibrations: Vec<(Origin, Calibration)>,
    pub peers: Vec<(Origin, PeerTiming)>,
    pub imported: Vec<Imported>,
    pub rules: Vec<Rule>,
    pub unreadable: Vec<Unreadable>,
}

impl Contents {
    /// The number of rows.
    pub fn count(&self) -> usize {
        let timed = self.winners.len() + self.kernels.len() + self.measurements.len();
        let learnt = self.corrections.len() + self.calibrations.len();
        timed + learnt + self.peers.len() + self.imported.len() + self.rules.len()
    }

    /// Keeps the timed rows that have such an origin.
    pub fn retain_timed(&mut self, is_wanted: impl Fn(&Origin) -> bool) {
        self.winners.retain(|(origin, _)| is_wanted(origin));
        self.kernels.retain(|(origin, _)| is_wanted(origin));
        self.measurements.retain(|(origin, _)| is_wanted(origin));
        self.corrections.retain(|(origin, _)| is_wanted(origin));
        self.calibrations.retain(|(origin, _)| is_wanted(origin));
        self.peers.retain(|(origin, _)| is_wanted(origin));
    }

    pub(crate) fn read(connection: &Connection) -> rusqlite::Result<Self> {
        let mut unreadable = Vec::new();
        macro_rules! by {
            ($order:literal) => {
                select(connection, concat!("ORDER BY ", $order), [], &mut unreadable)?
            };
        }
        Ok(Self {
            winners: by!("arch, model, transform, batch, problem"),
            kernels: by!("arch, model, shape, regime, leaves"),
            measurements: by!("problem, time_us"),
            corrections: by!("arch, model"),
            calibrations: by!("arch, model"),
            peers: by!("arch, model, problem, peer"),
            imported: by!("arch, transform, problem"),
            rules: by!("position, arch, condition, recipe"),
            unreadable,
        })
    }

    /// Adds the rows of several files to one. The outcome does not depend on their order.
    pub(crate) fn merge_all(parts: &[Self], connection: &Connection) -> rusqlite::Result<()> {
        // These come first, since they say which winners were replaced.
        parts.iter().try_for_each(|part| measurements::merge(connection, &part.measurements))?;
        parts.iter().try_for_each(|part| part.merge_keyed_rows(connection))
    }

    pub(crate) fn merge_into(&self, connection: &Connection) -> rusqlite::Result<()> {
        Self::merge_all(std::slice::from_ref(self), connection)
    }

    fn merge_keyed_rows(&self, connection: &Connection) -> rusqlite::Result<()> {
        record::merge(connection, &self.winners)?;
        record::merge(connection, &self.kernels)?;
        record::merge(connection, &self.corrections)?;
        record::merge(connection, &self.calibrations)?;
        record::merge(connection, &self.peers)?;
        record::merge(connection, &self.imported)?;
        record::merge(connection, &self.rules)
    }

    pub(crate) fn remove_from(&self, connection: &Connection) -> rusqlite::Result<()> {
        if !self.unreadable.is_empty() {
            let rows = &self.unreadable.iter().collect();
            record::remove_unreadable::<(Origin, Winner)>(connection, rows)?;
            record::remove_unreadable::<(Origin, KernelTiming)>(connection, rows)?;
            record::remove_unreadable::<(Origin, Measurement)>(connection, rows)?;
            record::remove_unreadable::<(Origin, FittedCorrection)>(connection, rows)?;
            record::remove_unreadable::<(Origin, Calibration)>(connection, rows)?;
            record::remove_unreadable::<(Origin, PeerTiming)>(connection, rows)?;
            record::remove_unreadable::<Imported>(connection, rows)?;
            record::remove_unreadable::<Rule>(connection, rows)?;
        }
        record::remove(connection, &self.winners)?;
        record::remove(connection, &self.kernels)?;
        measurements::remove(connection, &self.measurements)?;
        record::remove(connection, &self.corrections)?;
        record::remove(connection, &self.calibrations)?;
        record::remove(connection, &self.peers)?;
        record::remove(connection, &self.imported)?;
        record::remove(connection, &self.rules)
    }
}
