//! Changes a file where locks do not work: a copy is changed, and then takes the file's place.
//!
//! The copy lies in the folder `FILE-draft`, which has room for one: a rename onto a folder fails
//! unless that is empty. A writer whose copy was taken for abandoned has nothing left to rename, so
//! it cannot undo the work of the next.

use super::file::beside;
use super::log::host;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A copy that was not written for this long is a killed writer's.
const ABANDONED_AFTER: Duration = Duration::from_secs(30);

/// The right to replace a file. Dropping it leaves the file as it was.
pub(super) struct Draft {
    folder: PathBuf,
    name: String,
    copy: File,
}

fn folder_of(file: &Path) -> PathBuf {
    beside(file, "-draft")
}

/// Whether a writer has a draft of the file. One that was abandoned is removed.
pub(super) fn is_under_way(file: &Path) -> bool {
    let is_abandoned = |copy: &Path| {
        let age = copy.metadata().and_then(|it| it.modified()).map(|written| written.elapsed());
        matches!(age, Ok(Ok(age)) if age > ABANDONED_AFTER)
    };
    let copies = folder_of(file).read_dir().into_iter().flatten().flatten();
    copies
        .map(|entry| entry.path())
        .any(|copy| !is_abandoned(&copy) || fs::remove_file(copy).is_err())
}

impl Draft {
    /// `None` while another writer has one.
    pub fn claim(file: &Path) -> io::Result<Option<Self>> {
        if is_under_way(file) {
            return Ok(None);
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let name = format!("fftune-{}-{}-{now}", host(), std::process::id());
        let folder = file.with_file_name(format!(".{name}"));
        fs::create_dir(&folder)?;
        let copy =
            File::create_new(folder.join(&name)).inspect_err(|_| _ = fs::remove_dir(&folder))?;
        let mut draft = Self { folder, name, copy };
        match fs::rename(&draft.folder, folder_of(file)) {
            Ok(()) => draft.folder = folder_of(file),
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists
                ) =>
            {
                return Ok(None);
            }
            Err(error) => return Err(error),
        }
        Ok(Some(draft))
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    pub fn copy_from(&self, file: &Path) -> io::Result<()> {
        let mut original = File::open(file)?;
        let details = original.metadata()?;
        // Only a member may keep the group, and only root the owner.
        _ = fchown(&self.copy, None, Some(details.gid()));
        _ = fchown(&self.copy, Some(details.uid()), None);
        self.copy.set_permissions(details.permissions())?;
        io::copy(&mut original, &mut &self.copy).map(drop)
    }

    pub fn replace(self, file: &Path) -> io::Result<()> {
        self.copy.sync_all()?;
        fs::rename(self.path(), file)?;
        // As in SQLite, since some file systems cannot sync a folder.
        _ = File::open(file.with_file_name("")).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        _ = fs::remove_file(self.path());
        _ = fs::remove_dir(&self.folder);
    }
}
