//! Runs hiprtc in a child process, where it works side by side and a crash costs one kernel.

use super::{CompiledCode, KernelSource};
use crate::error::{Error, Result};
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

const ARGUMENT: &str = "--compile-one-kernel";

static OWN_PROGRAM: OnceLock<PathBuf> = OnceLock::new();

#[derive(Serialize, Deserialize)]
enum Reply {
    Code(CompiledCode),
    Unavailable(String),
    Failed(String),
}

/// Makes this program its own compiling child. Call it first in `main`: in a child, it does the
/// work and exits.
pub fn compile_in_child_processes() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == ARGUMENT) {
        std::process::exit(i32::from(serve().is_err()));
    }
    if let Ok(program) = std::env::current_exe() {
        OWN_PROGRAM.get_or_init(|| program);
    }
}

/// An application can name the `tune` program to get the same protection.
pub fn program() -> Option<PathBuf> {
    let named = || std::env::var_os("FFTUNE_COMPILE_WITH").filter(|path| !path.is_empty());
    OWN_PROGRAM.get().cloned().or_else(|| named().map(PathBuf::from))
}

fn serve() -> std::io::Result<()> {
    let source: KernelSource = serde_json::from_reader(std::io::stdin().lock())?;
    let reply = match source.compile_here() {
        Ok(code) => Reply::Code(code),
        Err(Error::Unavailable(cause)) => Reply::Unavailable(cause),
        Err(Error::Compile(log)) => Reply::Failed(log),
        Err(error) => Reply::Failed(error.to_string()),
    };
    // On a line of its own, after whatever the compiler printed.
    writeln!(std::io::stdout(), "\n{}", serde_json::to_string(&reply)?)
}

pub fn compile(program: &Path, source: &KernelSource) -> Result<CompiledCode> {
    let run = || {
        let mut child = Command::new(program)
            .arg(ARGUMENT)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        if let Some(mut input) = child.stdin.take() {
            // If the child dies before it has read this, its exit status says more.
            input.write_all(&serde_json::to_vec(source)?).ok();
        }
        child.wait_with_output()
    };
    let output = run().map_err(|error: std::io::Error| {
        Error::Unavailable(format!("cannot run {} to compile: {error}", program.display()))
    })?;
    let mut lines = output.stdout.rsplit(|&byte| byte == b'\n');
    match lines.find_map(|line| serde_json::from_slice(line).ok()) {
        Some(Reply::Code(code)) => Ok(code),
        Some(Reply::Unavailable(cause)) => Err(Error::Unavailable(cause)),
        Some(Reply::Failed(log)) => Err(Error::Compile(log)),
        None => {
            let log = String::from_utf8_lossy(&output.stderr);
            let cause = log.trim().lines().next().unwrap_or("it printed nothing");
            Err(Error::Compile(format!("hiprtc crashed ({}): {cause}", output.status)))
        }
    }
}
