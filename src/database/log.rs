//! The opt-in log of the problems that an application plans, for `tune --problems`.

use super::layer::lock;
use crate::problem::Problem;
use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

/// Past this many lines the memory of them starts afresh, and some are logged twice.
const MAX_REMEMBERED: usize = 1 << 14;

static LOGGED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static WARNED: AtomicBool = AtomicBool::new(false);

/// Appends are not atomic between the clients of an NFS server, so each can have its own file.
fn expand(pattern: &str) -> PathBuf {
    let path = pattern.replace("%p", &std::process::id().to_string());
    if !path.contains("%h") {
        return path.into();
    }
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    path.replace("%h", host.trim()).into()
}

/// Appends the problem to the file that `FFTUNE_LOG_PROBLEMS` names, if any, once in each process.
pub fn log_problem(problem: &Problem) {
    let Some(name) = std::env::var_os("FFTUNE_LOG_PROBLEMS").filter(|name| !name.is_empty()) else {
        return;
    };
    let line = format!("{problem}\n");
    let mut logged = lock(&LOGGED);
    if logged.len() == MAX_REMEMBERED {
        logged.clear();
    }
    if !logged.insert(line.clone()) {
        return;
    }
    drop(logged);
    let path = name.to_str().map_or_else(|| PathBuf::from(&name), expand);
    // One write in append mode, so that the lines of many processes do not mix.
    let file = std::fs::File::options().append(true).create(true).open(&path);
    if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes()))
        && !WARNED.swap(true, Ordering::Relaxed)
    {
        tracing::warn!("{}: problems cannot be logged: {error}", path.display());
    }
}
