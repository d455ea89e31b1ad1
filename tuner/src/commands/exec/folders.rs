//! Folders whose paths go into the program's environment.
//!
//! A process that the program starts may outlive `tune`, and will still load code from one and
//! write to another. So they are never removed, and nobody else may be able to replace them.

use crate::failure::{Failure, Result};
use std::fs::DirBuilder;
use std::io::{self, Error};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

const WRITABLE_BY_OTHERS: u32 = 0o022;
/// In a folder with this bit, such as `/tmp`, only an entry's owner can replace it.
const STICKY: u32 = 0o1000;

fn user() -> u32 {
    // SAFETY: it takes no argument, and cannot fail.
    unsafe { libc::geteuid() }
}

pub fn in_cache() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    // A service's home may be named, but not meant to exist.
    let usual = || std::env::home_dir().filter(|home| home.is_absolute() && home.is_dir());
    Some(named.or_else(|| Some(usual()?.join(".cache")))?.join("fftune"))
}

/// For a user who can write nowhere else, as in a container.
pub fn last_resorts() -> [PathBuf; 2] {
    [std::env::temp_dir(), "/tmp".into()].map(|parent| parent.join(format!("fftune-{}", user())))
}

/// Makes the folder if need be, and returns its path without links.
pub fn make_protected(folder: &Path, library: &Path) -> io::Result<PathBuf> {
    // Under sudo, this keeps root's folders out of another user's home.
    protected(folder.ancestors().find(|step| step.exists()).unwrap_or(folder), library)?;
    DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
    protected(folder, library)
}

/// Its path without links, if only the user can change what that leads to, or someone who could
/// replace the library anyway.
pub fn protected(folder: &Path, library: &Path) -> io::Result<PathBuf> {
    let installers = library.ancestors().filter_map(|path| Some(path.metadata().ok()?.uid()));
    let trusted: Vec<_> = installers.chain([0, user()]).collect();
    let resolved = folder.canonicalize()?;
    // The way to the folder counts too, or a link of someone else's could choose any of the user's.
    let steps = resolved.ancestors().chain(folder.ancestors().filter(|step| step.is_symlink()));
    for step in steps.filter(|step| !library.starts_with(step)) {
        let details = step.symlink_metadata()?;
        let is_open = details.is_dir()
            && details.mode() & WRITABLE_BY_OTHERS != 0
            && details.mode() & STICKY == 0;
        if is_open || !trusted.contains(&details.uid()) {
            return Err(Error::other(format!("other users can write to {}", step.display())));
        }
    }
    Ok(resolved)
}

/// The outcome in the first place where `attempt` works.
pub fn first_usable<T>(
    places: impl IntoIterator<Item = PathBuf>,
    attempt: impl Fn(&Path) -> io::Result<T>,
) -> Result<T> {
    let mut causes = String::new();
    for place in places {
        match attempt(&place) {
            Ok(outcome) => return Ok(outcome),
            Err(error) => causes += &format!("\n  {}: {error}", place.display()),
        }
    }
    Err(Failure::Failed(format!(
        "set XDG_CACHE_HOME to a folder that only you can write to. These will not do:{causes}"
    )))
}
