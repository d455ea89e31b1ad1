//! What the environment says about tuning files.

use super::file::is_read_only;
use crate::folders::{expand_home, own_file, trusted_owners};
use std::collections::HashSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub const FILES: &str = "FFTUNE_DB";
pub const NO_DEFAULTS: &str = "FFTUNE_NO_DEFAULTS";
pub const PREFER_RULES: &str = "FFTUNE_PREFER_RULES";
/// What `XDG_DATA_DIRS` stands for when it is not set.
const USUAL_DATA_FOLDERS: &str = "/usr/local/share:/usr/share";

/// Colons go between the names, and `\:` is a colon within one.
fn split(list: &OsStr) -> Vec<PathBuf> {
    let mut names = Vec::<Vec<u8>>::new();
    for piece in list.as_bytes().split(|byte| *byte == b':') {
        match names.pop_if(|name| name.ends_with(b"\\")) {
            Some(start) => names.push([&start[..start.len() - 1], b":", piece].concat()),
            None => names.push(piece.to_vec()),
        }
    }
    names
        .into_iter()
        .filter(|name| !name.is_empty())
        .map(|name| OsString::from_vec(name).into())
        .collect()
}

/// The value of [`FILES`] that lists these.
pub fn join(files: &[PathBuf]) -> Result<OsString, String> {
    let escaped = |file: &PathBuf| {
        Vec::from_iter(file.as_os_str().as_bytes().split(|byte| *byte == b':')).join(&b"\\:"[..])
    };
    let list = OsString::from_vec(Vec::from_iter(files.iter().map(escaped)).join(&b':'));
    match split(&list) == files {
        true => Ok(list),
        false => Err(format!("in {FILES}, only the last name can end in a backslash")),
    }
}

/// A name that cannot be expanded stays, for whoever opens it to report.
pub fn listed_files() -> Vec<PathBuf> {
    let names = split(&env::var_os(FILES).unwrap_or_default());
    names.into_iter().map(|name| expand_home(&name).unwrap_or(name)).collect()
}

pub fn user_file() -> Option<PathBuf> {
    let directory = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let data = directory("XDG_DATA_HOME").or_else(|| Some(directory("HOME")?.join(".local/share")));
    Some(data?.join("fftune/tuning.db"))
}

/// The `share` folder of each prefix that this code is installed under: there may be two, as with a
/// program in a package of a Python environment. In a prefix such as `/tmp`, anyone could have made one.
fn installed_data_folders() -> Vec<PathBuf> {
    let Some(code) = own_file() else { return Vec::new() };
    let owners = trusted_owners(&code);
    let is_trusted = |path: &Path| path.metadata().is_ok_and(|it| owners.contains(&it.uid()));
    let holds_code = |folder: &&Path| ["bin", "lib", "lib64"].iter().any(|it| folder.ends_with(it));
    let folders = code.ancestors().filter(holds_code).map(|folder| folder.with_file_name("share"));
    folders.filter(|folder| is_trusted(folder) && is_trusted(&folder.join("fftune"))).collect()
}

/// `fftune/*.db` under each of the site's data folders, by name.
fn site_files() -> Vec<PathBuf> {
    let listed = env::var_os("XDG_DATA_DIRS").filter(|list| !list.is_empty());
    let listed = listed.unwrap_or(USUAL_DATA_FOLDERS.into());
    // A relative one would load code from whichever folder a program is started in.
    let listed = env::split_paths(&listed).filter(|folder| folder.is_absolute());
    let is_tuning_file = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().as_bytes();
        name.ends_with(b".db") && !name.starts_with(b".")
    };
    let within = |folder: PathBuf| {
        let entries = folder.join("fftune").read_dir().into_iter().flatten().flatten();
        let mut files = Vec::from_iter(entries.map(|entry| entry.path()).filter(is_tuning_file));
        files.sort();
        files
    };
    listed.chain(installed_data_folders()).flat_map(within).collect()
}

/// The files in [`FILES`], the user's own, and the site's, each once. The user's own goes before any
/// listed file that is read-only, since it holds what was tuned in that file's stead.
pub fn files() -> Vec<PathBuf> {
    let mut files = listed_files();
    if let Some(own) = user_file().filter(|path| path.exists() && !files.contains(path)) {
        files.insert(files.iter().position(|file| is_read_only(file)).unwrap_or(files.len()), own);
    }
    files.extend(site_files());
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    files
}

/// Opening a database cannot fail, so a value that means neither only warns.
pub fn is_on(variable: &str) -> bool {
    let value = env::var_os(variable).unwrap_or_default();
    match value.to_string_lossy().trim().to_lowercase().as_str() {
        "1" | "on" | "yes" | "true" => true,
        "" | "0" | "off" | "no" | "false" => false,
        other => {
            tracing::warn!("{variable} is ignored: {other:?} is neither 1 nor 0");
            false
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_keeps_colons_and_backslashes_in_its_names() {
        let files = ["/a:b.db", "::", r"c\d", r"e\:f", r"last\"].map(PathBuf::from);
        assert_eq!(join(&files).unwrap(), r"/a\:b.db:\:\::c\d:e\\:f:last\");
        assert_eq!(split(&join(&files).unwrap()), files);
        assert!(join(&[r"first\", "second"].map(PathBuf::from)).is_err());
    }
}
