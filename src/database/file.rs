//! Opens a tuning file, and says in plain words why when it cannot be used.

use super::journal;
use super::patience::Patience;
use super::stored::{FORMAT, SCHEMA};
use crate::cache::lock;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, Transaction, TransactionBehavior, ffi};
use std::ffi::CString;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

const APPLICATION_ID: i64 = i32::from_be_bytes(*b"fftu") as i64;
const MAGIC: &[u8] = b"SQLite format 3\0";
/// The bytes of the header that are 2 in a file in WAL mode, and 1 otherwise.
const JOURNAL_KIND: std::ops::Range<usize> = 18..20;

pub(super) const LOCKED: &str = "the file is locked by another process";
pub(super) const READ_ONLY: &str = "the file or its directory is read-only";
const INTERRUPTED: &str = "a write to the file was interrupted, which `tune db check` mends";

/// Closing any descriptor of a file drops all of this process's POSIX locks on it. So no header is
/// read behind SQLite's back while another thread is writing.
pub(super) static WRITING: Mutex<()> = Mutex::new(());

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    /// Changes nothing on disk.
    Look,
    /// Can write, and first undoes a write that was interrupted.
    Change,
    /// Likewise, and makes the file if there is none.
    Create,
}

pub(super) fn cause(error: rusqlite::Error) -> String {
    let Some(failure) = error.sqlite_error() else {
        return format!("the file is damaged ({error})");
    };
    match failure.code {
        _ if failure.extended_code.get() == ffi::SQLITE_READONLY_ROLLBACK => INTERRUPTED.into(),
        _ if failure.extended_code.get() == ffi::SQLITE_READONLY_DBMOVED => {
            "the file was moved or replaced while it was open".into()
        }
        ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked => LOCKED.into(),
        ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase => {
            format!("the file is damaged or truncated ({error})")
        }
        ErrorCode::DiskFull => "the disk is full".into(),
        ErrorCode::SystemIoFailure => format!("{error}; the disk may be full or over its quota"),
        ErrorCode::ReadOnly => READ_ONLY.into(),
        ErrorCode::CannotOpen => "the file or its journal cannot be opened or created".into(),
        _ => error.to_string(),
    }
}

pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn check_magic(start: &[u8]) -> Result<(), String> {
    if start.is_empty() || start.starts_with(MAGIC) {
        Ok(())
    } else if super::Contents::is_text(&String::from_utf8_lossy(start)) {
        Err("this is the text form, not SQLite: `tune db import` reads it".into())
    } else {
        Err("the file is not an SQLite database".into())
    }
}

pub(super) fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

/// Opens a file behind SQLite's back. Nothing but a regular one is opened: a pipe would block.
fn peek<T>(
    path: &Path,
    access: Access,
    look: impl FnOnce(&File) -> std::io::Result<T>,
) -> Result<T, String> {
    let _no_writer = lock(&WRITING);
    let file = match path.metadata() {
        Ok(file) if !file.is_file() => return Err("not a regular file".into()),
        Err(error) if error.kind() == ErrorKind::NotFound => match access {
            Access::Create => {
                File::options().read(true).append(true).create(true).mode(0o644).open(path)
            }
            _ => return Err("there is no such file".into()),
        },
        _ => File::open(path),
    };
    file.and_then(|file| look(&file)).map_err(|error| error.to_string())
}

fn header(file: &File) -> std::io::Result<Vec<u8>> {
    let mut header = Vec::new();
    file.take(100).read_to_end(&mut header)?;
    Ok(header)
}

/// Whether the file system grants locks, which Cray's DVS and some Lustre and NFS mounts do not.
/// SQLite would take their refusal for a disk error, or for another process's lock.
pub(super) fn has_locks(path: &Path, access: Access) -> Result<bool, String> {
    // SQLite itself never locks the first byte.
    let first_byte = libc::flock {
        l_type: libc::F_RDLCK as _,
        l_whence: libc::SEEK_SET as _,
        l_start: 0,
        l_len: 1,
        l_pid: 0,
    };
    peek(path, access, |file| {
        // SAFETY: the file is open, and the call only reads the structure.
        let status = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLK, &first_byte) };
        let error = std::io::Error::last_os_error().raw_os_error();
        Ok(status == 0 || matches!(error, Some(libc::EACCES | libc::EAGAIN | libc::EINTR)))
    })
}

fn connect(path: &Path, parameters: &str, flags: OpenFlags) -> Result<Connection, String> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let escaped: String = bytes.iter().map(|byte| format!("%{byte:02x}")).collect();
    let flags = flags | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Connection::open_with_flags(format!("file:{escaped}?{parameters}"), flags).map_err(cause)
}

/// Only to look, unless [`has_locks`].
pub(super) fn open(path: &Path, access: Access, patience: Patience) -> Result<Connection, String> {
    let header = peek(path, access, header)?;
    check_magic(&header)?;
    // SQLite keeps its journal beside the file itself, not beside a link to it. It also gives a
    // meaning to relative names such as `:memory:`.
    let path = &path.canonicalize().map_err(|error| error.to_string())?;
    let journal = beside(path, "-journal");
    let rolled_back = || {
        let _no_writer = lock(&WRITING);
        open_bytes(&journal::rolled_back(path, &journal).ok_or(INTERRUPTED)?)
    };
    let mut connection = if access == Access::Look {
        // Thousands of ranks may open a published file at once, and locks on NFS do not scale.
        let published =
            path.metadata().is_ok_and(|file| file.permissions().readonly()) && !journal.exists();
        // Even a reader of a file in WAL mode would create two more beside it.
        let unused_wal =
            header.get(JOURNAL_KIND) == Some(&[2, 2]) && !beside(path, "-shm").exists();
        let takes_locks = !published && !unused_wal && has_locks(path, access)?;
        if !takes_locks && journal::has_pages_to_restore(&journal) {
            return rolled_back();
        }
        connect(
            path,
            if takes_locks { "" } else { "immutable=1" },
            OpenFlags::SQLITE_OPEN_READ_ONLY,
        )?
    } else {
        connect(path, "", OpenFlags::SQLITE_OPEN_READ_WRITE)?
    };
    connection.busy_handler(Some(patience.into_busy_handler(path.clone()))).map_err(cause)?;
    if access == Access::Create {
        create_if_empty(&connection, path).map_err(cause)?;
    }
    match identify(&connection, || length(path)) {
        Err(cause) if cause == INTERRUPTED && access == Access::Look => rolled_back(),
        verdict => verdict.map(|()| connection),
    }
}

/// Opens a copy that nobody else knows of, and that is thrown away unless all goes well.
pub(super) fn open_draft(path: &Path) -> Result<Connection, String> {
    check_magic(&peek(path, Access::Change, header)?)?;
    let connection = connect(path, "nolock=1", OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection
        .execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")
        .map_err(cause)?;
    create_if_empty(&connection, path).map_err(cause)?;
    identify(&connection, || length(path))?;
    Ok(connection)
}

pub(super) fn open_bytes(bytes: &[u8]) -> Result<Connection, String> {
    check_magic(&bytes[..bytes.len().min(100)])?;
    let mut connection = Connection::open_in_memory().map_err(cause)?;
    if !bytes.is_empty() {
        let (header, rest) = bytes.split_at(bytes.len().min(JOURNAL_KIND.end));
        let mut header = header.to_vec();
        // SQLite cannot open an image in memory that says it is in WAL mode.
        header.iter_mut().skip(JOURNAL_KIND.start).for_each(|kind| *kind = 1);
        let image = header.as_slice().chain(rest);
        connection.deserialize_read_exact(MAIN_DB, image, bytes.len(), true).map_err(cause)?;
    }
    identify(&connection, || bytes.len() as u64)?;
    Ok(connection)
}

fn pragma(connection: &Connection, name: &str) -> rusqlite::Result<i64> {
    connection.pragma_query_value(None, name, |row| row.get(0))
}

fn create_if_empty(connection: &Connection, path: &Path) -> rusqlite::Result<()> {
    let _writing = lock(&WRITING);
    if pragma(connection, "page_count")? > 0 {
        return Ok(());
    }
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    // Another process may have got there first.
    if length(path) == 0 {
        transaction.execute_batch(SCHEMA)?;
    }
    transaction.commit()
}

/// Checks that the file is ours, whole and of a known format, in a time that does not grow with it.
fn identify(connection: &Connection, length: impl Fn() -> u64) -> Result<(), String> {
    let snapshot = connection.unchecked_transaction().map_err(cause)?;
    let read = |name| pragma(&snapshot, name).map_err(cause);
    let (owner, format) = (read("application_id")?, read("user_version")?);
    let expected_length = read("page_count")? * read("page_size")?;
    let in_wal = || snapshot.pragma_query_value(None, "journal_mode", |row| row.get(0));
    if length() == 0 {
        Err("the file is empty".into())
    } else if (length() as i64) < expected_length && in_wal() != Ok("wal".to_owned()) {
        Err("the file is truncated".into())
    } else if owner != APPLICATION_ID || format < 1 {
        Err("the file is an SQLite database, but not one of fftune's".into())
    } else if format > FORMAT {
        Err(format!("format {format} is from a newer version of fftune; this one reads {FORMAT}"))
    } else {
        let all_tables =
            "SELECT 1 FROM winners, kernels, measurements, imported, rules, code, winner_code";
        snapshot.prepare(all_tables).map(drop).map_err(cause)
    }
}

/// Whether the file is marked so, which root could ignore, or this user may not write it or its
/// journal. It is not opened to find out, since closing it would drop SQLite's locks on it.
pub(super) fn is_read_only(path: &Path) -> bool {
    let is_denied = |path: &Path| {
        let Ok(text) = CString::new(path.as_os_str().as_encoded_bytes()) else { return false };
        // SAFETY: the text ends in a NUL.
        path.exists() && unsafe { libc::access(text.as_ptr(), libc::W_OK) } != 0
    };
    let is_marked = path.metadata().is_ok_and(|file| file.permissions().readonly());
    is_marked || is_denied(path) || path.parent().is_some_and(is_denied)
}
