//! The opt-in log of the problems that an application uses, for `tune --problems` and `tune exec`.
//!
//! A problem is a line of its own. All else is written as comments, so the log is a plain list.

use crate::cache::lock;
use crate::folders::expand_home;
use crate::problem::Problem;
use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once};

/// Names the user's log.
const VARIABLE: &str = "FFTUNE_LOG_PROBLEMS";
/// Names a second log, for the summary of `tune exec`. It is never made here: once `tune` has read
/// and removed it, a process that lives on has nobody to tell.
const SUMMARY_VARIABLE: &str = "FFTUNE_EXEC_LOG";
const REACHED: &str = "# reached";
/// Past this many lines the memory of them starts afresh, and some are logged twice.
const MAX_REMEMBERED: usize = 1 << 14;

static LOGGED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static WARNED: AtomicBool = AtomicBool::new(false);

/// One line of the log.
#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    /// The problem was planned.
    Problem(Problem),
    /// It was executed this many more times, on this architecture, with a recipe from this source.
    Calls { calls: u64, problem: Problem, arch: String, source: String },
    /// Something went to the vendor's library: what, and why.
    Vendor(String),
    /// The C library was asked about a plan, which may never be executed.
    Reached,
}

impl Line {
    /// `None` for other comments, and for a line that was cut short.
    pub fn parse(line: &str) -> Option<Self> {
        if line == REACHED {
            return Some(Self::Reached);
        }
        if let Some(what) = line.strip_prefix("# vendor: ") {
            return Some(Self::Vendor(what.into()));
        }
        let Some(rest) = line.strip_prefix("# calls: ") else {
            return line.parse().ok().map(Self::Problem);
        };
        let (calls, rest) = rest.split_once(" of ")?;
        let (problem, rest) = rest.split_once(" on ")?;
        let (arch, source) = rest.strip_suffix(')')?.split_once(" (")?;
        let (calls, problem) = (calls.parse().ok()?, problem.parse().ok()?);
        Some(Self::Calls { calls, problem, arch: arch.into(), source: source.into() })
    }
}

impl fmt::Display for Line {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Problem(problem) => write!(formatter, "{problem}"),
            Self::Calls { calls, problem, arch, source } => {
                write!(formatter, "# calls: {calls} of {problem} on {arch} ({source})")
            }
            Self::Vendor(what) => write!(formatter, "# vendor: {}", what.replace('\n', " ")),
            Self::Reached => formatter.write_str(REACHED),
        }
    }
}

/// The name of this machine.
pub fn host() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().into()
}

/// Appends are not atomic between the clients of an NFS server, so each can have its own file.
fn expand(pattern: &str) -> PathBuf {
    let path = pattern.replace("%p", &std::process::id().to_string());
    if path.contains("%h") { path.replace("%h", &host()).into() } else { path.into() }
}

fn name(variable: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(variable).filter(|name| !name.is_empty())
}

fn users_log() -> Option<std::ffi::OsString> {
    name(VARIABLE).filter(|log| Some(log) != name(SUMMARY_VARIABLE).as_ref())
}

/// The variables that `tune exec` sets to its log. It is the program's only one if the user has none.
pub fn summary_variables() -> impl Iterator<Item = &'static str> {
    users_log().is_none().then_some(VARIABLE).into_iter().chain([SUMMARY_VARIABLE])
}

/// Whether this process keeps a log.
pub fn is_on() -> bool {
    name(VARIABLE).or_else(|| name(SUMMARY_VARIABLE)).is_some()
}

/// Appends a line to each log that there is.
pub fn append(line: &Line) {
    if let Some(name) = users_log() {
        let path = name.to_str().map_or_else(|| PathBuf::from(&name), expand);
        let path = expand_home(&path).unwrap_or(path);
        write(&path, File::options().append(true).create(true).open(&path), line);
    }
    append_for_summary(line);
}

/// Appends a line to the log of `tune exec` alone.
pub fn append_for_summary(line: &Line) {
    let Some(path) = name(SUMMARY_VARIABLE) else { return };
    match File::options().append(true).custom_flags(libc::O_NOFOLLOW).open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        file => write(path.as_ref(), file, line),
    }
}

fn write(path: &Path, file: std::io::Result<File>, line: &Line) {
    // One write in append mode, so that the lines of many processes do not mix.
    if let Err(error) = file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()))
        && !WARNED.swap(true, Ordering::Relaxed)
    {
        tracing::warn!("{}: problems cannot be logged: {error}", path.display());
    }
}

/// Tells `tune exec`, once, that the program has reached the C library.
pub fn log_reached() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| append_for_summary(&Line::Reached));
}

/// Appends the problem to the log, if there is one, once in each process.
pub fn log_problem(problem: &Problem) {
    if !is_on() {
        return;
    }
    let mut logged = lock(&LOGGED);
    if logged.len() == MAX_REMEMBERED {
        logged.clear();
    }
    if logged.insert(problem.to_string()) {
        drop(logged);
        append(&Line::Problem(problem.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_read_back_and_others_are_passed_over() {
        let problem = Problem::r2c([8, 6]).batch(3).scale(0.5).build().unwrap();
        let (arch, source) = ("sm_90".into(), "like another (twice)".into());
        for line in [
            Line::Problem(problem.clone()),
            Line::Calls { calls: 12, problem, arch, source },
            Line::Vendor("cuFFT: half precision".into()),
            Line::Reached,
        ] {
            assert_eq!(Line::parse(&line.to_string()), Some(line));
        }
        for other in ["", "# a remark", "# calls: 12 of c2c:f32:8"] {
            assert_eq!(Line::parse(other), None);
        }
    }
}
