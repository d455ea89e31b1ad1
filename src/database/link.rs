//! A store's way to its file: through SQLite's locks, or through drafts where there are none.

use super::draft::{self, Draft};
use super::file::{self, Access, LOCKED, WRITING, beside, cause};
use super::patience::Patience;
use crate::cache::lock;
use rusqlite::{Connection, Transaction, TransactionBehavior};
use std::path::{Path, PathBuf};

type Result<T> = std::result::Result<T, String>;

pub(super) struct Link {
    /// Of the file itself, since a rename would replace a symbolic link.
    path: PathBuf,
    patience: Patience,
    /// `None` where locks do not work. Each write then makes a new file.
    connection: Option<Connection>,
}

impl Link {
    pub fn open(path: &Path, access: Access, patience: Patience) -> Result<Self> {
        let connection = match file::has_locks(path, access)? {
            true => Some(file::open(path, access, patience.clone())?),
            false => None,
        };
        let path = path.canonicalize().map_err(|error| error.to_string())?;
        let link = Self { path, patience, connection };
        match &link.connection {
            // Only `EXTRA` syncs the removal of the journal, which is what commits.
            Some(connection) => {
                connection.pragma_update(None, "synchronous", "EXTRA").map_err(cause)?
            }
            None if access == Access::Create && file::length(&link.path) == 0 => {
                link.change_draft(|_| Ok(()))?
            }
            None => {}
        }
        Ok(link)
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        match &self.connection {
            Some(connection) => query(connection),
            None => query(&file::open(&self.path, Access::Look, self.patience.clone())?),
        }
        .map_err(cause)
    }

    /// Makes all of the change, or none.
    pub fn write<T>(&self, change: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.change(|connection| {
            let transaction =
                Transaction::new_unchecked(connection, TransactionBehavior::Immediate)
                    .map_err(cause)?;
            let outcome = change(&transaction).map_err(cause)?;
            // From here on our journal keeps a draft from being started.
            if self.connection.is_some() && draft::is_under_way(&self.path) {
                return Err("a machine on which locks do not work is writing the file".into());
            }
            transaction.commit().map_err(cause)?;
            Ok(outcome)
        })
    }

    /// Gives free pages back to the file system.
    pub fn compact(&self) -> Result<()> {
        self.change(|connection| connection.execute_batch("VACUUM").map_err(cause))
    }

    fn change<T>(&self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let Some(connection) = &self.connection else { return self.change_draft(change) };
        let _writing = lock(&WRITING);
        change(connection)
    }

    fn change_draft<T>(&self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let failed = |error| {
            format!("locks do not work here, and a copy cannot take the file's place: {error}")
        };
        if file::is_read_only(&self.path) {
            return Err(file::READ_ONLY.into());
        }
        let mut wait = self.patience.start(&self.path);
        let draft = loop {
            match Draft::claim(&self.path).map_err(failed)? {
                Some(draft) => break draft,
                None if wait() => {}
                None => {
                    return Err(format!(
                        "{LOCKED}, which has a copy in {}-draft",
                        self.path.display()
                    ));
                }
            }
        };
        self.refuse_journal()?;
        draft.copy_from(&self.path).map_err(failed)?;
        let outcome = change(&file::open_draft(&draft.path())?)?;
        self.refuse_journal()?;
        draft.replace(&self.path).map_err(failed)?;
        Ok(outcome)
    }

    /// Only a lock could tell whether its writer is alive, and it would not fit the new file.
    fn refuse_journal(&self) -> Result<()> {
        let journals = ["-journal", "-wal"].map(|suffix| beside(&self.path, suffix));
        journals.iter().find(|journal| journal.exists()).map_or(Ok(()), |journal| {
            Err(format!(
                "locks do not work here, and {} shows a write that is under way elsewhere or was \
                 interrupted; `tune db merge` can copy the rows into a new file",
                journal.display()
            ))
        })
    }
}
