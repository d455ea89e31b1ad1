//! Folders whose paths go into the program's environment.
//!
//! A process that the program starts may outlive `tune`, and will still load code from one and
//! write to another. So they are never removed, and nobody else may be able to replace them.

pub use fftune::internal::process::folders::{in_cache, make_protected, protected};

use crate::failure::{Failure, Result};
use fftune::internal::process::folders::user;
use std::io;
use std::path::{Path, PathBuf};

/// For a user who can write nowhere else, as in a container.
pub fn last_resorts() -> [PathBuf; 2] {
    [std::env::temp_dir(), "/tmp".into()].map(|parent| parent.join(format!("fftune-{}", user())))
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
