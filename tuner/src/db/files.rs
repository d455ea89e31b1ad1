//! Reads the files that a command names, in whichever form they are.

use super::rocfft;
use crate::arguments::Common;
use crate::failure::{Failure, Result};
use crate::{input, output};
use fftune::Database;
use fftune::internal::methods::DatabaseInternals;
use fftune::internal::stored::{Contents, Store};
use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_TEXT_BYTES: u64 = 1 << 30;
/// How much of a file is read to tell its form. The text form may start with comments.
const START_BYTES: u64 = 64 << 10;
const SQLITE_MAGIC: &[u8] = b"SQLite format 3";

/// The rows of one file.
pub struct File {
    pub name: PathBuf,
    pub contents: Contents,
    /// Only such a file can hold code.
    pub is_sqlite: bool,
}

/// A byte-order mark selects UTF-16, which is how PowerShell saves an export.
fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    (text, has_errors)
}

/// Whether the file is an SQLite database, or the text form of a tuning file.
pub fn is_tuning_file(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = |file: Box<dyn Read>| file.take(START_BYTES).read_to_end(&mut start);
    path.is_file()
        && input::open(path).and_then(read).is_ok()
        && (start.starts_with(SQLITE_MAGIC) || Contents::is_text(&decode(&start).0))
}

/// `None` for SQLite, which is not read as a stream.
fn read_text(path: &Path) -> Result<Option<String>> {
    let mut reader = input::open(path).map_err(Failure::bad_input)?;
    let mut bytes = Vec::new();
    reader.by_ref().take(START_BYTES).read_to_end(&mut bytes).map_err(Failure::bad_input)?;
    if bytes.starts_with(SQLITE_MAGIC) {
        let is_as_it_lies = |mut file: std::fs::File| {
            let mut start = [0; SQLITE_MAGIC.len()];
            file.read_exact(&mut start).is_ok() && start == SQLITE_MAGIC
        };
        return match path.is_file() && std::fs::File::open(path).is_ok_and(is_as_it_lies) {
            true => Ok(None),
            false => {
                Err(Failure::bad_input("an SQLite file cannot come through a pipe, or gzipped"))
            }
        };
    }
    if bytes.is_empty() {
        return Err(Failure::bad_input("the file is empty"));
    }
    let (start, _) = decode(&bytes);
    if !Contents::is_text(&start) && !rocfft::is_map(&start) {
        let forms = "an SQLite database, the text form of one, or a solution map of rocFFT's";
        return Err(Failure::bad_input(format!("the file is not {forms}")));
    }
    reader.take(MAX_TEXT_BYTES).read_to_end(&mut bytes).map_err(Failure::bad_input)?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        return Err(Failure::bad_input("the text is longer than the limit of 1 GiB"));
    }
    match decode(&bytes) {
        (text, false) => Ok(Some(text.into_owned())),
        (_, true) => Err(Failure::bad_input("the text is neither UTF-8 nor UTF-16")),
    }
}

pub fn read(path: &Path) -> Result<File> {
    let named = |failure: Failure| failure.about(path.display());
    // Opening undoes an interrupted write, which may have left anything at the start of the file.
    let is_interrupted = path.is_file() && path.with_file_name(journal_name(path)).exists();
    let text = if is_interrupted { None } else { read_text(path).map_err(named)? };
    let contents = match &text {
        None => Store::open(path).and_then(|store| store.contents()).map_err(Failure::bad_input)?,
        Some(text) if rocfft::is_map(text) => rocfft::import(text, path).map_err(named)?,
        Some(text) => Contents::from_text(text).map_err(Failure::bad_input).map_err(named)?,
    };
    Ok(File { name: path.to_owned(), contents, is_sqlite: text.is_none() })
}

fn journal_name(path: &Path) -> std::ffi::OsString {
    let mut name = path.file_name().unwrap_or_default().to_owned();
    name.push("-journal");
    name
}

pub fn defaults() -> impl Iterator<Item = File> {
    let layers = Database::embedded().contents().into_iter();
    layers.map(|(name, contents)| File { name, contents, is_sqlite: false })
}

/// Reads the files that are named, or else those that the library would consult, in turn.
pub fn each_as_it_is(named: &[PathBuf], common: &Common) -> impl Iterator<Item = Result<File>> {
    let named = [&common.db, named].concat();
    let defaults = (named.is_empty() && !common.no_defaults).then(defaults).into_iter().flatten();
    let paths = if named.is_empty() { Database::environment_files() } else { named };
    let files = paths.into_iter().map(|path| read(&path)).chain(defaults.map(Ok));
    files.map(|file| file.map(|file| file.narrowed(common)))
}

/// Likewise, with a warning for the rows that cannot be read.
pub fn each(named: &[PathBuf], common: &Common) -> impl Iterator<Item = Result<File>> {
    each_as_it_is(named, common).map(|file| file.map(File::without_unreadable_rows))
}

/// The rows of those files together.
pub fn merged(common: &Common) -> Result<Contents> {
    let mut parts = each(&[], common).map(|file| Ok(file?.contents)).collect::<Result<Vec<_>>>()?;
    if parts.len() == 1 { Ok(parts.remove(0)) } else { Ok(Contents::merged(&parts)?) }
}

impl File {
    /// Warns of the first, since one `UPDATE` can spoil thousands.
    pub fn without_unreadable_rows(mut self) -> Self {
        let unreadable = std::mem::take(&mut self.contents.unreadable);
        if let Some(first) = unreadable.first() {
            output::note(output::printable(&format!(
                "warning: {}: leaving out {}, which `tune db prune` removes: {}",
                self.name.display(),
                counted(unreadable.len(), "unreadable row"),
                first.fault,
            )));
        }
        self
    }

    /// Keeps the rows of `--arch`, if it is given.
    pub fn narrowed(mut self, common: &Common) -> Self {
        if let Some(arch) = &common.arch {
            let is_wanted = |other: &str| other.eq_ignore_ascii_case(arch);
            self.contents.retain_timed(|origin| is_wanted(&origin.arch));
            let Contents { imported, rules, unreadable, .. } = &mut self.contents;
            imported.retain(|row| is_wanted(&row.arch));
            rules.retain(|rule| is_wanted(&rule.arch));
            unreadable.retain(|row| is_wanted(&row.arch));
        }
        self
    }
}

/// The file that a command changes.
pub fn target(common: &Common) -> Result<PathBuf> {
    fftune_tuner::session::target(&common.db)
}

/// How many rows of each kind there are, in words.
pub fn summary(contents: &Contents) -> String {
    let counts = [
        (contents.winners.len(), "winner"),
        (contents.kernels.len(), "kernel timing"),
        (contents.measurements.len(), "measurement"),
        (contents.corrections.len(), "correction"),
        (contents.calibrations.len(), "calibration"),
        (contents.peers.len(), "peer timing"),
        (contents.imported.len(), "imported recipe"),
        (contents.rules.len(), "rule"),
        (contents.unreadable.len(), "unreadable row"),
    ];
    let present = counts.iter().filter(|(count, _)| *count > 0);
    let words: Vec<_> = present.map(|(count, noun)| counted(*count, noun)).collect();
    if words.is_empty() { "no rows".into() } else { words.join(", ") }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The same counts, for scripts.
pub fn counts(contents: &Contents) -> serde_json::Value {
    serde_json::json!({
        "winners": contents.winners.len(),
        "kernels": contents.kernels.len(),
        "measurements": contents.measurements.len(),
        "corrections": contents.corrections.len(),
        "calibrations": contents.calibrations.len(),
        "peers": contents.peers.len(),
        "imported": contents.imported.len(),
        "rules": contents.rules.len(),
        "unreadable": contents.unreadable.len(),
    })
}
