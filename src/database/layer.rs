//! One tuning file among several, opened for lookups that never fail and never stall.

use super::file::{self, Access};
use super::patience::Patience;
use super::stored::{self, Record};
use crate::cache::lock;
use crate::folders::expand_home;
use rusqlite::{Connection, ErrorCode, MAIN_DB, Params};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Long enough for a tuner to commit a problem.
const PATIENCE: Duration = Duration::from_millis(200);
/// A file that stayed locked is left alone for this long, since one plan makes hundreds of lookups.
const REST: Duration = Duration::from_secs(5);
const MAX_WARNINGS: usize = 256;

static DEFAULTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/defaults.db"));

/// Something in a tuning file that could not be used. Planning went on without it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// The file, or a name in angle brackets for one in memory.
    pub file: PathBuf,
    /// What is wrong.
    pub cause: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.file.display(), self.cause)
    }
}

pub(super) struct Layer {
    pub name: PathBuf,
    /// Whether it holds the defaults that are built in.
    pub is_shipped: bool,
    state: Mutex<State>,
    warnings: Mutex<Vec<Warning>>,
}

struct State {
    /// `None` once the file has proved unusable.
    connection: Option<Connection>,
    resting_until: Option<Instant>,
}

impl Layer {
    pub fn of_file(path: &Path) -> Self {
        let open = |path: PathBuf| file::open(&path, Access::Look, Patience::of(PATIENCE));
        Self::new(path, expand_home(path).and_then(open))
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self::new("<bytes>".as_ref(), file::open_bytes(bytes))
    }

    pub fn of_defaults() -> Self {
        let opened = Connection::open_in_memory().and_then(|mut connection| {
            connection.deserialize_bytes(MAIN_DB, DEFAULTS)?;
            Ok(connection)
        });
        Self { is_shipped: true, ..Self::new("<defaults>".as_ref(), opened.map_err(file::cause)) }
    }

    fn new(name: &Path, opened: Result<Connection, String>) -> Self {
        let state = Mutex::new(State { connection: None, resting_until: None });
        let warnings = Mutex::default();
        let layer = Self { name: name.to_owned(), is_shipped: false, state, warnings };
        match opened {
            Ok(connection) => lock(&layer.state).connection = Some(connection),
            Err(cause) => layer.warn(format!("{cause}; it is not used")),
        }
        layer
    }

    /// The answer to a query, or an empty one and a warning.
    pub fn ask<T: Default>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> T {
        let mut state = lock(&self.state);
        let resting = state.resting_until.is_some_and(|end| Instant::now() < end);
        let Some(connection) = state.connection.as_ref().filter(|_| !resting) else {
            return T::default();
        };
        query(connection).unwrap_or_else(|error| {
            match error.sqlite_error_code() {
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                    state.connection = None;
                }
                Some(_) => state.resting_until = Some(Instant::now() + REST),
                // One row has a value of the wrong type. The others may be good.
                None => {}
            }
            drop(state);
            self.warn(file::cause(error));
            T::default()
        })
    }

    /// The rows that `clauses` pick, from `WHERE` on. One that cannot be read costs a warning.
    pub fn select<R: Record>(&self, clauses: &str, parameters: impl Params) -> Vec<R> {
        let mut unreadable = Vec::new();
        let rows =
            self.ask(|connection| stored::select(connection, clauses, parameters, &mut unreadable));
        unreadable.into_iter().for_each(|row| self.warn(format!("{}; it is not used", row.fault)));
        rows
    }

    /// Reports each cause once.
    pub fn warn(&self, cause: String) {
        let warning = Warning { file: self.name.clone(), cause };
        let mut warnings = lock(&self.warnings);
        if warnings.len() < MAX_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning.clone());
            drop(warnings);
            tracing::warn!("{warning}");
        }
    }

    pub fn warnings(&self) -> Vec<Warning> {
        lock(&self.warnings).clone()
    }
}
