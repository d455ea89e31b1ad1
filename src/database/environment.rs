//! What the environment says about tuning files.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

pub const FILES: &str = "FFTUNE_DB";
pub const NO_DEFAULTS: &str = "FFTUNE_NO_DEFAULTS";
pub const PREFER_RULES: &str = "FFTUNE_PREFER_RULES";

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
