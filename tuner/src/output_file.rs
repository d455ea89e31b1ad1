//! Writes a file that the user named, without ever destroying what was there for nothing.

use crate::db::files::is_tuning_file;
use crate::failure::{Failure, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use std::fs::{File, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// `--output my.db` is an easy slip, and measurements are costly.
pub fn refuse_tuning_file(path: &Path) -> Result {
    if is_tuning_file(path) {
        let reason = "it is a database, not a file for output, and is left as it is";
        return Err(Failure::bad_input(reason).about(path.display()));
    }
    Ok(())
}

/// The file gets all of the parts, or stays as it was.
pub fn write(path: &Path, parts: &[&[u8]]) -> Result {
    refuse_tuning_file(path)?;
    replace(path, parts).map_err(|failure| failure.about(path.display()))
}

/// Likewise for a tuning file's text form, which takes the place of an earlier one. The same text
/// gives the same bytes. A name that ends in `.gz` has it gzipped.
pub fn write_rows(path: &Path, text: &str) -> Result {
    let gzipped = || {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).map_err(Failure::failed)
    };
    let bytes = path.extension().is_some_and(|it| it == "gz").then(gzipped).transpose()?;
    let bytes = bytes.as_deref().unwrap_or(text.as_bytes());
    replace(path, &[bytes]).map_err(|failure| failure.about(path.display()))
}

fn replace(path: &Path, parts: &[&[u8]]) -> Result {
    let fill = |mut file: &File| parts.iter().try_for_each(|part| file.write_all(part));
    // A symbolic link stays, and its target is replaced.
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    // Opening shows that the user may write it, which a rename would not ask.
    let old = match File::options().write(true).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        opened => Some(opened.map_err(Failure::bad_input)?),
    };
    let old_permissions = match &old {
        // A pipe or a device has no contents to keep.
        Some(stream) if !target.is_file() => return fill(stream).map_err(Failure::failed),
        Some(file) => Some(file.metadata().map_err(Failure::failed)?.permissions()),
        None => None,
    };
    // As for any new file, the umask narrows these.
    let for_anyone = Permissions::from_mode(0o666);
    let folder = target.parent().unwrap_or(Path::new("."));
    let draft = match (tempfile::Builder::new().permissions(for_anyone).tempfile_in(folder), old) {
        // In a read-only folder, a file can only be written where it is.
        (Err(error), Some(file)) if error.kind() == ErrorKind::PermissionDenied => {
            return file.set_len(0).and_then(|()| fill(&file)).map_err(Failure::failed);
        }
        // The error's own text would name the draft.
        (draft, _) => draft.map_err(|error| Failure::bad_input(error.kind()))?,
    };
    if let Some(permissions) = old_permissions {
        draft.as_file().set_permissions(permissions).map_err(Failure::failed)?;
    }
    // A network file system may report a full disk only at the sync.
    fill(draft.as_file()).and_then(|()| draft.as_file().sync_all()).map_err(Failure::failed)?;
    draft.persist(&target).map(drop).map_err(|error| Failure::failed(error.error))
}
