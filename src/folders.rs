//! Where the user's files and this installation are, and whether others could change them.

use std::env;
use std::ffi::c_void;
use std::fs::DirBuilder;
use std::io::{self, Error};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

const WRITABLE_BY_OTHERS: u32 = 0o022;
/// In a folder with this bit, such as `/tmp`, only an entry's owner can replace it.
const STICKY: u32 = 0o1000;

pub fn user() -> u32 {
    // SAFETY: it takes no argument, and cannot fail.
    unsafe { libc::geteuid() }
}

/// The user's folder for what fftune can make again.
pub fn in_cache() -> Option<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    // A service's home may be named, but not meant to exist.
    let usual = || env::home_dir().filter(|home| home.is_absolute() && home.is_dir());
    Some(named.or_else(|| Some(usual()?.join(".cache")))?.join("fftune"))
}

/// Replaces a leading `~`, which a shell leaves in quotation marks and in `--db=~/my.db`.
pub fn expand_home(name: &Path) -> Result<PathBuf, String> {
    if let Ok(rest) = name.strip_prefix("~") {
        let home = env::home_dir().filter(|home| home.is_absolute());
        return Ok(home.ok_or("there is no home folder for ~ to stand for")?.join(rest));
    }
    let folder = name.parent().and_then(|parent| parent.iter().next());
    match folder.filter(|it| it.as_bytes().starts_with(b"~") && !Path::new(it).exists()) {
        Some(user) => Err(format!("only a shell expands {}: give the whole path", user.display())),
        None => Ok(name.to_owned()),
    }
}

/// The file that holds a loaded function.
#[allow(clippy::not_unsafe_ptr_arg_deref, reason = "dladdr only compares the address")]
pub fn file_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: all zeros is a valid `Dl_info`, and the name lives as long as its library.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null();
        let name = found.then(|| std::ffi::CStr::from_ptr(info.dli_fname))?;
        Some(std::ffi::OsStr::from_bytes(name.to_bytes()).into())
    }
}

/// The library or the program that this code is in, without links.
pub fn own_file() -> Option<PathBuf> {
    // The loader names a program as it was called, which need not be a path.
    let library = file_of(own_file as *const c_void).filter(|file| file.is_absolute());
    library.or_else(|| env::current_exe().ok())?.canonicalize().ok()
}

/// The user, root, and those who could replace the library anyway.
pub fn trusted_owners(library: &Path) -> Vec<u32> {
    let installers = library.ancestors().filter_map(|path| Some(path.metadata().ok()?.uid()));
    installers.chain([0, user()]).collect()
}

/// Makes a folder that others cannot write, whatever the umask.
pub fn make_own(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o755).create(folder)
}

/// Makes the folder if need be, and returns its path without links.
pub fn make_protected(folder: &Path, library: &Path) -> io::Result<PathBuf> {
    // Under sudo, this keeps root's folders out of another user's home.
    protected(folder.ancestors().find(|step| step.exists()).unwrap_or(folder), library)?;
    make_own(folder)?;
    protected(folder, library)
}

/// Its path without links, if only the user can change what that leads to, or someone who could
/// replace the library anyway.
pub fn protected(folder: &Path, library: &Path) -> io::Result<PathBuf> {
    let trusted = trusted_owners(library);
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
