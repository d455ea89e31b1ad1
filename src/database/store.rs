//! One tuning file, opened to be changed. Each change is one transaction, on disk when it returns.

use super::advisor::regime_text;
use super::code::{self, Code};
use super::file::Access;
use super::link::Link;
use super::patience::Patience;
use super::stored::rows::{
    Checked, KernelTiming, LEAF_SEPARATOR, Measurement, OF_PROBLEM, Origin, PeerTiming, Winner,
};
use super::stored::{Contents, Record, SCHEMA, replace, select};
use crate::description::DeviceDescription;
use crate::error::{Error, Result};
use crate::folders::expand_home;
use crate::model::{KernelKey, MeasuredKernel, Regime};
use crate::problem::Problem;
use crate::recipe::Recipe;
use crate::search::Effort;
use rusqlite::Connection;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// Many tuners may share one file, on a slow disk.
const PATIENCE_TO_WRITE: Duration = Duration::from_secs(60);
const PATIENCE_TO_READ: Duration = Duration::from_secs(5);
/// Enough of a compiler's log to see the cause.
const MAX_DETAIL: usize = 1000;

/// What tuning one problem, or sweeping some kernels, has found.
#[derive(Clone, Debug, Default)]
pub struct Tuned {
    /// It replaces the file's winner for its problem, even a faster one. `None` leaves that alone.
    pub winner: Option<Winner>,
    /// The winners of other files that it replaces too, should those be merged with this one.
    pub replaces: Vec<(Origin, Winner)>,
    /// Leaves a faster winner in the file after all, for a search that did not know of one.
    pub yields_to_faster: bool,
    /// Of each of the winner's kernels.
    pub code: Vec<Code>,
    pub kernels: Vec<KernelTiming>,
    pub measurements: Vec<Measurement>,
}

/// To keep the text form short. No timer resolves a nanosecond.
fn rounded_time(time_us: f64) -> f64 {
    ((time_us * 1e3).round() / 1e3).max(1e-3)
}

fn rounded_spread(spread: f64) -> f64 {
    if spread.is_finite() { (spread.abs() * 1e4).round() / 1e4 } else { 0.0 }
}

impl Winner {
    pub fn new(
        problem: &Problem,
        device: &DeviceDescription,
        recipe: &Recipe,
        time_us: f64,
        default_us: Option<f64>,
        spread: f64,
        effort: Effort,
    ) -> Self {
        Self {
            problem: problem.key(),
            regime: regime_text(Regime::of(problem, device)),
            time_us: rounded_time(time_us),
            default_us: default_us.filter(|time| time.is_finite()).map(rounded_time),
            spread: rounded_spread(spread),
            effort: format!("{effort:?}").to_lowercase(),
            recipe: recipe.to_string(),
            ..Self::default()
        }
    }
}

impl KernelTiming {
    pub fn new(key: &KernelKey, kernel: &MeasuredKernel, spread: f64) -> Self {
        let leaves: Vec<_> = kernel.leaves.iter().map(ToString::to_string).collect();
        Self {
            shape: key.shape.clone(),
            regime: regime_text(key.regime),
            bytes: kernel.bytes.max(1) as i64,
            time_us: rounded_time(kernel.time_us),
            spread: rounded_spread(spread),
            leaves: leaves.join(LEAF_SEPARATOR),
        }
    }
}

impl PeerTiming {
    pub fn new(problem: &Problem, peer: &str, peer_us: f64, recipe: &Recipe, time_us: f64) -> Self {
        Self {
            problem: problem.key(),
            peer: peer.to_owned(),
            peer_us: rounded_time(peer_us),
            time_us: rounded_time(time_us),
            recipe: recipe.to_string(),
        }
    }
}

impl Measurement {
    /// The status of a candidate that ran.
    pub const OK: &str = "ok";
    /// The status of a former winner. It keeps a merge from bringing that back.
    pub const REPLACED: &str = "replaced";

    /// The status of the row that has the spread of a peer timing. Its detail is the peer's name.
    pub const COMPARED: &str = "compared";

    /// The status of the row whose `samples` are a problem's calls in an application's log.
    pub const CALLED: &str = "called";

    /// Whether a search tried it. The others are remarks on rows of other tables.
    pub fn is_candidate(&self) -> bool {
        ![Self::REPLACED, Self::COMPARED, Self::CALLED].contains(&self.status.as_str())
    }

    /// `spread` is the wider of the two libraries'.
    pub fn of_comparison(timing: &PeerTiming, spread: f64) -> Self {
        Self {
            problem: timing.problem.clone(),
            status: Self::COMPARED.into(),
            time_us: Some(timing.time_us),
            spread: Some(rounded_spread(spread)),
            samples: 0,
            detail: timing.peer.clone(),
            recipe: timing.recipe.clone(),
        }
    }

    fn of_replaced(winner: &Winner) -> Self {
        Self {
            problem: winner.problem.clone(),
            status: Self::REPLACED.into(),
            time_us: Some(winner.time_us),
            spread: Some(winner.spread),
            recipe: winner.recipe.clone(),
            ..Self::default()
        }
    }

    pub fn timed(
        problem: &Problem,
        recipe: &Recipe,
        time_us: f64,
        spread: f64,
        samples: usize,
    ) -> Self {
        Self {
            time_us: Some(rounded_time(time_us)),
            spread: Some(rounded_spread(spread)),
            samples: samples as i64,
            ..Self::failed(problem, recipe, Self::OK, "")
        }
    }

    /// `status` is a word such as `compile`, `fault`, `hang` or `wrong`.
    pub fn failed(problem: &Problem, recipe: &Recipe, status: &str, detail: &str) -> Self {
        Self {
            problem: problem.key(),
            status: status.to_owned(),
            detail: detail
                .chars()
                .filter(|character| *character != '\0')
                .take(MAX_DETAIL)
                .collect(),
            recipe: recipe.to_string(),
            ..Self::default()
        }
    }
}

impl Contents {
    /// What a new file would hold after merging these.
    pub fn merged(parts: &[Contents]) -> Result<Self> {
        let merged = Connection::open_in_memory().and_then(|connection| {
            connection.execute_batch(SCHEMA)?;
            Self::merge_all(parts, &connection)?;
            Self::read(&connection)
        });
        merged.map_err(|error| Error::invalid("row", error.to_string()))
    }
}

/// A tuning file that is known to be ours, of our format and undamaged. No other is ever written.
pub struct Store {
    path: PathBuf,
    link: Link,
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Store").field(&self.path).finish()
    }
}

impl Store {
    /// The path that a user means by this name.
    pub fn locate(name: &Path) -> Result<PathBuf> {
        expand_home(name).map_err(|cause| failure(name, cause))
    }

    /// Opens a file, or makes it and its directory. Fails at once if it cannot be written.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::create_cancellable(path.as_ref(), || false)
    }

    /// Likewise. A wait for another process, now or in a later write, ends soon after `is_cancelled`.
    pub fn create_cancellable(
        path: &Path,
        is_cancelled: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Result<Self> {
        let path = &Self::locate(path)?;
        if let Some(directory) = path.parent() {
            std::fs::create_dir_all(directory).map_err(|error| failure(path, error))?;
        }
        let patience = Patience { limit: PATIENCE_TO_WRITE, is_cancelled: Arc::new(is_cancelled) };
        let store = Self::connect(path, Access::Create, patience)?;
        store.try_writing()?;
        Ok(store)
    }

    /// Opens a file that exists, and may be read-only. A write that was interrupted is undone.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::connect(&Self::locate(path.as_ref())?, Access::Change, Patience::of(PATIENCE_TO_READ))
    }

    fn connect(path: &Path, access: Access, patience: Patience) -> Result<Self> {
        let link = Link::open(path, access, patience).map_err(|cause| failure(path, cause))?;
        let store = Self { path: path.to_owned(), link };
        let verdict: String = store.read(|connection| {
            // A value out of range spoils only its row, and `tune db prune` must be able to reach it.
            connection.pragma_update(None, "ignore_check_constraints", true)?;
            let verdict = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            connection.pragma_update(None, "ignore_check_constraints", false)?;
            Ok(verdict)
        })?;
        if verdict != "ok" {
            let detail = verdict.lines().last().unwrap_or_default();
            return Err(failure(path, format!("the file is damaged ({detail})")));
        }
        Ok(store)
    }

    /// Starts a write and takes it back, so that nobody tunes for an hour with nowhere to store it.
    fn try_writing(&self) -> Result<()> {
        self.write(|connection| {
            connection.execute_batch(
                "SAVEPOINT trial; INSERT INTO winner_code VALUES ('', '', '', '', '');
                 ROLLBACK TO trial; RELEASE trial",
            )
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.link.read(query).map_err(|cause| failure(&self.path, cause))
    }

    fn write<T>(&self, change: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.link.write(change).map_err(|cause| failure(&self.path, cause))
    }

    /// The origin of what is measured today on this device.
    pub fn origin(
        &self,
        device: &DeviceDescription,
        driver: &str,
        compiler: &str,
    ) -> Result<Origin> {
        Ok(Origin {
            arch: device.arch.clone(),
            model: device.model.clone(),
            compute_units: device.compute_units.into(),
            driver: driver.to_owned(),
            compiler: compiler.to_owned(),
            generator: fftune_kernels::GENERATOR_VERSION.into(),
            date: self
                .read(|connection| connection.query_row("SELECT date()", [], |row| row.get(0)))?,
        })
    }

    /// What this file holds for the problem on this device model, if it can be read. Its recipe is
    /// not checked.
    pub fn winner(
        &self,
        problem: &Problem,
        device: &DeviceDescription,
    ) -> Result<Option<(Origin, Winner)>> {
        let key = [&device.arch, &problem.key(), &device.model];
        Ok(self.read(|connection| select(connection, OF_PROBLEM, key, &mut Vec::new()))?.pop())
    }

    /// Stores all of it, or nothing.
    pub fn commit(&self, origin: &Origin, tuned: &Tuned) -> Result<()> {
        let winner = self.checked(origin, tuned.winner.as_slice())?.pop();
        let contents = Contents {
            kernels: self.checked(origin, &tuned.kernels)?,
            measurements: self.checked(origin, &tuned.measurements)?,
            ..Contents::default()
        };
        self.write(|connection| {
            contents.merge_into(connection)?;
            winner.map_or(Ok(()), |winner| replace_winner(connection, winner, tuned))
        })
    }

    /// Stores the code of a plan that was not tuned, for every device of an architecture.
    pub fn add_code(
        &self,
        arch: &str,
        problem: &Problem,
        recipe: &Recipe,
        code: &[Code],
    ) -> Result<()> {
        if code.is_empty() {
            return Ok(());
        }
        let (problem, recipe) = (problem.key(), recipe.to_string());
        self.write(|connection| code::link_untuned(connection, [arch, &problem, &recipe], code))
    }

    /// Stores how often an application ran each problem, by its key, in place of any earlier count.
    pub fn replace_calls(&self, origin: &Origin, calls: &BTreeMap<String, u64>) -> Result<()> {
        let row = |(problem, calls): (&String, &u64)| Measurement {
            problem: problem.clone(),
            status: Measurement::CALLED.into(),
            samples: i64::try_from(*calls).unwrap_or(i64::MAX),
            recipe: "_".into(),
            ..Measurement::default()
        };
        if calls.is_empty() {
            return Ok(());
        }
        let measurements = self.checked(origin, &Vec::from_iter(calls.iter().map(row)))?;
        self.write(|connection| {
            let mut forget = connection
                .prepare(&format!("DELETE FROM measurements {OF_PROBLEM} AND status = ?"))?;
            for problem in calls.keys() {
                forget.execute([&origin.arch, problem, &origin.model, Measurement::CALLED])?;
            }
            Contents { measurements, ..Contents::default() }.merge_into(connection)
        })
    }

    /// Stores a correction, a calibration or a peer's timing, in place of the one with its key, even a better one.
    pub fn replace<T: Checked + Clone>(&self, origin: &Origin, row: T) -> Result<()>
    where
        (Origin, T): Record,
    {
        let rows = self.checked(origin, &[row])?;
        self.write(|connection| replace(connection, &rows))
    }

    fn checked<T: Checked + Clone>(&self, origin: &Origin, rows: &[T]) -> Result<Vec<(Origin, T)>> {
        let rows = rows.iter().map(|row| Ok((origin.clone().checked()?, row.clone().checked()?)));
        let rows: std::result::Result<_, String> = rows.collect();
        rows.map_err(|reason| failure(&self.path, format!("a row cannot be stored: {reason}")))
    }

    /// Every row but the code, as of one moment.
    pub fn contents(&self) -> Result<Contents> {
        self.read(|connection| Contents::read(&*connection.unchecked_transaction()?))
    }

    /// Adds rows: all or none, with the same outcome in any order.
    pub fn merge(&self, contents: &[Contents]) -> Result<()> {
        self.write(|connection| Contents::merge_all(contents, connection))
    }

    /// Adds the sound code of another file, likewise.
    pub fn merge_code(&self, other: &Store) -> Result<()> {
        other.read(|source| Ok(self.write(|connection| code::merge(source, connection))))?
    }

    /// The keys of the code that fails its checksum.
    pub fn damaged_code(&self) -> Result<Vec<String>> {
        self.read(code::damaged)
    }

    /// Removes `rows`, and the code of the winners in `code_of`, or all code if that is `None`. What
    /// was compiled ahead for the architecture `untuned_of` goes with it.
    /// Code that is damaged or that no winner needs goes too. Returns how many compiled kernels went.
    pub fn prune(
        &self,
        rows: &Contents,
        code_of: Option<&[(Origin, Winner)]>,
        untuned_of: Option<&str>,
    ) -> Result<usize> {
        let removed = self.write(|connection| {
            rows.remove_from(connection)?;
            untuned_of.map(|arch| code::unlink_untuned(connection, arch)).transpose()?;
            match code_of {
                None => connection.execute_batch("DELETE FROM winner_code")?,
                Some(winners) => {
                    winners.iter().try_for_each(|it| code::unlink(connection, it).map(drop))?
                }
            }
            Ok(code::remove_unused(connection)? + code::remove_damaged(connection)?)
        })?;
        self.link.compact().map_err(|cause| failure(&self.path, cause))?;
        Ok(removed)
    }
}

fn replace_winner(
    connection: &Connection,
    new: (Origin, Winner),
    tuned: &Tuned,
) -> rusqlite::Result<()> {
    let (Origin { arch, model, .. }, Winner { problem, recipe, time_us, .. }) = &new;
    let key = [arch, problem, model];
    let stored: Vec<(Origin, Winner)> = select(connection, OF_PROBLEM, key, &mut Vec::new())?;
    if tuned.yields_to_faster && stored.iter().any(|(_, old)| old.time_us < *time_us) {
        return Ok(());
    }
    connection.execute(&format!("DELETE FROM winners {OF_PROBLEM}"), key)?;
    let had_code = code::unlink(connection, &new)?;
    code::link(connection, [arch, problem, model, recipe], &tuned.code)?;
    if had_code {
        code::remove_unlinked(connection)?;
    }
    let replaced = stored.iter().chain(&tuned.replaces).filter(|old| **old != new);
    // A row that was spoilt by hand cannot be merged either, so it needs no mark.
    let mark = |(origin, old): &(Origin, Winner)| {
        origin.clone().checked().ok().zip(Measurement::of_replaced(old).checked().ok())
    };
    let measurements = replaced.filter_map(mark).collect();
    Contents { winners: vec![new], measurements, ..Contents::default() }.merge_into(connection)
}

fn failure(path: &Path, reason: impl ToString) -> Error {
    Error::Database { path: path.to_owned(), reason: reason.to_string() }
}
