//! Puts the C library into a program, under its own name and the vendors'.

use super::folders;
use crate::failure::{Failure, Result};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Error, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

const LIBRARY: &str = "libfftune_c.so";
const NAMES_FOLDER: &str = "vendor-names";
/// What programs open. The library takes each name that it finds in `vendor-names/` beside itself.
const VENDOR_NAMES: [&str; 8] = [
    "libcufft.so",
    "libcufft.so.10",
    "libcufft.so.11",
    "libcufft.so.12",
    "libhipfft.so",
    "libhipfft.so.0",
    "librocfft.so",
    "librocfft.so.0",
];

pub fn find_library() -> Result<PathBuf> {
    let program = std::env::current_exe().map_err(Failure::failed)?;
    let places = ["", "../lib"].map(|folder| program.with_file_name(folder).join(LIBRARY));
    places.iter().find_map(|place| place.canonicalize().ok()).ok_or_else(|| {
        Failure::Unavailable(format!(
            "the C library is neither {} nor {}. In fftune's source, `bindings/install PREFIX` \
             installs it together with tune",
            places[0].display(),
            places[1].display()
        ))
    })
}

/// Each link of the folder with its target. Only the first depends on where the library is.
fn links(folder: &Path, library: &Path) -> impl Iterator<Item = (PathBuf, PathBuf)> + use<> {
    let names = folder.join(NAMES_FOLDER);
    let to_names = VENDOR_NAMES.map(|name| (names.join(name), Path::new("..").join(LIBRARY)));
    [(folder.join(LIBRARY), library.to_owned())].into_iter().chain(to_names)
}

/// The folder's path for `LD_PRELOAD`, if it is protected and all of its links lead to the library.
fn checked(folder: &Path, library: &Path) -> io::Result<PathBuf> {
    let folder = folders::protected(&folder.join(NAMES_FOLDER), library)?.with_file_name("");
    refuse_separators(&folder)?;
    let is_wrong = |(link, _): &(PathBuf, _)| !link.canonicalize().is_ok_and(|it| it == library);
    match links(&folder, library).find(is_wrong) {
        Some((link, _)) => Err(Error::other(format!("{} is not the library", link.display()))),
        None => Ok(folder),
    }
}

fn refuse_separators(folder: &Path) -> io::Result<()> {
    match folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
        true => Err(Error::other("LD_PRELOAD has no way to quote a space, a colon or a $")),
        false => Ok(()),
    }
}

/// Many ranks may do this at once. Each makes what is missing, and nothing is ever removed.
fn filled(folder: &Path, library: &Path) -> io::Result<PathBuf> {
    refuse_separators(folder)?;
    folders::make_protected(&folder.join(NAMES_FOLDER), library)?;
    for (link, target) in links(folder, library) {
        match symlink(target, link) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    checked(folder, library)
}

/// The one that `bindings/install` made, or else one of the user's for this copy of the library.
/// Links name the library by its path, so they hold when it is upgraded.
fn folder_of_links(library: &Path) -> Result<PathBuf> {
    let installed = library.with_file_name("fftune/preload");
    if let Ok(folder) = checked(&installed, library) {
        return Ok(folder);
    }
    let mut hasher = DefaultHasher::new();
    library.hash(&mut hasher);
    let within = |parent: PathBuf| parent.join(format!("preload-{:016x}", hasher.finish()));
    let places = folders::in_cache().map(within).into_iter().chain([installed]);
    let places = places.chain(folders::last_resorts().map(within));
    folders::first_usable(places, |folder| filled(folder, library))
}

/// The program's `LD_PRELOAD`.
pub fn variable(library: &Path) -> Result<OsString> {
    let ours = folder_of_links(library)?.join(LIBRARY);
    // What is preloaded already comes first: a sanitizer insists on that. But the loader would keep
    // only the first mention of our library, which has no names beside it.
    let earlier = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    let earlier = earlier.as_bytes().split(|byte| b" :".contains(byte));
    let others = earlier.filter(|path| !path.is_empty() && !path.ends_with(LIBRARY.as_bytes()));
    let paths: Vec<_> = others.chain([ours.as_os_str().as_bytes()]).collect();
    Ok(OsString::from_vec(paths.join(&b':')))
}
