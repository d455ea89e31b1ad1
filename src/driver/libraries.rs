//! Finds the vendors' shared libraries at run time.

pub use crate::folders::file_of;

use libloading::Library;
use std::ffi::c_void;
use std::path::{Path, PathBuf};

/// Where to look for one library.
pub struct LibrarySearch<'a> {
    /// Names the file or its folder. When it is set, nothing else is tried.
    pub variable: &'a str,
    /// File names, the preferred first.
    pub files: &'a [&'a str],
    /// Variables that name the root of an installation.
    pub roots: &'a [&'a str],
    /// Roots to try after the loader's path.
    pub usual_roots: &'a [&'a str],
}

/// A library that stays loaded: these keep threads and exit handlers, so unloading is unsafe.
#[derive(Clone, Copy)]
pub struct SharedLibrary(&'static Library);

impl LibrarySearch<'_> {
    /// The error says what was tried.
    pub fn open(&self) -> Result<SharedLibrary, String> {
        self.find(Vec::new(), Ok)
    }

    /// The first copy that `accept` takes. `last_folders` are tried after all other places.
    pub(crate) fn find<T>(
        &self,
        last_folders: Vec<PathBuf>,
        accept: impl Fn(SharedLibrary) -> Result<T, String>,
    ) -> Result<T, String> {
        let variable = self.variable;
        let within = |folder: PathBuf| self.files.iter().map(move |file| folder.join(file));
        let under = |root: PathBuf| ["lib64", "lib"].map(|folder| root.join(folder));
        let open = |path: PathBuf| {
            let failure = if path.exists() { Failure::Broken } else { Failure::Absent };
            SharedLibrary::open(&path).map_err(|cause| (failure, cause))
        };

        if let Some(path) = path_in(variable) {
            let paths = if path.is_dir() { within(path).collect() } else { vec![path] };
            return first_accepted(paths.into_iter().map(open), accept)
                .map_err(|cause| format!("{variable} is set: {cause}"));
        }
        // The application's own copy comes first: two GPU runtimes do not share their memory.
        let loaded = self.files.iter().filter_map(|file| already_loaded(file)).map(Ok);
        let roots = self.roots.iter().filter_map(|name| path_in(name));
        let usual_roots = self.usual_roots.iter().map(PathBuf::from);
        let paths = roots
            .flat_map(under)
            .flat_map(within)
            .chain(self.files.iter().map(PathBuf::from))
            .chain(usual_roots.flat_map(under).chain(last_folders).flat_map(within));
        first_accepted(loaded.chain(paths.map(open)), accept)
            .map_err(|cause| format!("{cause} (set {variable} to the library or its folder)"))
    }
}

/// The path that an environment variable holds, unless it is empty.
pub fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Why a place had no library for us. The earlier, the more it tells the user.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Failure {
    Unsuitable,
    Broken,
    Absent,
}

fn first_accepted<T>(
    libraries: impl Iterator<Item = Result<SharedLibrary, (Failure, String)>>,
    accept: impl Fn(SharedLibrary) -> Result<T, String>,
) -> Result<T, String> {
    let mut failures = Vec::new();
    for library in libraries {
        match library.and_then(|it| accept(it).map_err(|cause| (Failure::Unsuitable, cause))) {
            Ok(accepted) => return Ok(accepted),
            Err(failure) => failures.push(failure),
        }
    }
    let clearest = failures.into_iter().min_by(|a, b| a.0.cmp(&b.0));
    Err(clearest.map(|(_, cause)| cause).unwrap_or_default())
}

#[cfg(target_os = "linux")]
fn already_loaded(file: &str) -> Option<SharedLibrary> {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
    // SAFETY: with RTLD_NOLOAD no initialiser runs.
    let library = unsafe { libloading::os::unix::Library::open(Some(file), flags) }.ok()?;
    Some(SharedLibrary(Box::leak(Box::new(library.into()))))
}

#[cfg(not(target_os = "linux"))]
fn already_loaded(_: &str) -> Option<SharedLibrary> {
    None
}

impl SharedLibrary {
    pub fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: a vendor's library, or one that the user named, is trusted like the program.
        match unsafe { Library::new(path) } {
            Ok(library) => Ok(Self(Box::leak(Box::new(library)))),
            Err(error) => Err(std::error::Error::source(&error)
                .map_or_else(|| format!("{}: {error}", path.display()), ToString::to_string)),
        }
    }

    pub fn address(self, name: &str) -> Option<*const c_void> {
        // SAFETY: the address is only copied.
        unsafe { self.0.get::<*const c_void>(name) }.ok().map(|symbol| *symbol)
    }
}

/// Turns the address of the function `name` into a pointer that can be called.
///
/// # Safety
/// `F` must be a function pointer with the signature of that function.
pub unsafe fn function<F: Copy>(address: Option<*const c_void>, name: &str) -> Result<F, String> {
    const { assert!(size_of::<F>() == size_of::<*const c_void>()) };
    let address = address.filter(|address| !address.is_null());
    let address = address.ok_or_else(|| format!("the library is too old: it lacks {name}"))?;
    // SAFETY: the caller vouches for the type, and the address is not null.
    Ok(unsafe { std::mem::transmute_copy(&address) })
}

/// The text before the first NUL.
pub fn text_of(bytes: &[u8]) -> String {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim().to_owned()
}
