//! What a tuning file holds, as rows and as text. `build.rs` shares this module, to embed `db/`.

pub mod condition;
mod record;
pub mod rows;
mod text;

pub use record::select;

use rows::{FittedCorrection, Imported, KernelTiming, Measurement, Origin, Rule, Winner};
use rusqlite::{Connection, Params};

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
    pub imported: Vec<Imported>,
    pub rules: Vec<Rule>,
}

/// A file need not have this table until a correction is stored in it.
pub fn corrections(
    connection: &Connection,
    clauses: &str,
    parameters: impl Params,
) -> rusqlite::Result<Vec<(Origin, FittedCorrection)>> {
    let has_table = connection.table_exists(None, "corrections")?;
    if has_table { select(connection, clauses, parameters) } else { Ok(Vec::new()) }
}

impl Contents {
    /// The number of rows.
    pub fn count(&self) -> usize {
        let timed = self.winners.len() + self.kernels.len() + self.measurements.len();
        timed + self.corrections.len() + self.imported.len() + self.rules.len()
    }

    pub(crate) fn read(connection: &Connection) -> rusqlite::Result<Self> {
        Ok(Self {
            winners: select(connection, "ORDER BY arch, model, transform, batch, problem", [])?,
            kernels: select(connection, "ORDER BY arch, model, shape, regime, leaves", [])?,
            measurements: select(connection, "ORDER BY problem, time_us", [])?,
            corrections: corrections(connection, "ORDER BY arch, model", [])?,
            imported: select(connection, "ORDER BY arch, transform, problem", [])?,
            rules: select(connection, "ORDER BY position, arch, condition, recipe", [])?,
        })
    }

    /// Adds these rows to a file. The outcome does not depend on the order of such calls.
    pub(crate) fn merge_into(&self, connection: &Connection) -> rusqlite::Result<()> {
        record::merge(connection, &self.winners)?;
        record::merge(connection, &self.kernels)?;
        record::merge(connection, &self.measurements)?;
        if !self.corrections.is_empty() {
            connection.execute_batch(SCHEMA)?;
            record::merge(connection, &self.corrections)?;
        }
        record::merge(connection, &self.imported)?;
        record::merge(connection, &self.rules)
    }

    pub(crate) fn remove_from(&self, connection: &Connection) -> rusqlite::Result<()> {
        record::remove(connection, &self.winners)?;
        record::remove(connection, &self.kernels)?;
        record::remove(connection, &self.measurements)?;
        if !self.corrections.is_empty() {
            record::remove(connection, &self.corrections)?;
        }
        record::remove(connection, &self.imported)?;
        record::remove(connection, &self.rules)
    }
}
