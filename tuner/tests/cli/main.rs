//! Tests of the `tune` program, as users run it.

mod calibrate;
mod centre;
mod compiled_ahead;
mod compiling_children;
mod db;
mod descriptions;
mod emulator;
mod expressions;
mod library;
mod plans;
mod problems;
mod regenerate;
mod run;
mod tuning;

use serde_json::Value;
use std::process::{Command, Stdio};
use tempfile::TempDir;

const TUNE: &str = env!("CARGO_BIN_EXE_tune");

/// An empty working directory, which is also the home directory.
struct Site(TempDir);

#[derive(Debug)]
struct Ran {
    status: i32,
    out: String,
    notes: String,
}

impl Site {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env_clear().env("HOME", self.0.path()).stdin(Stdio::null());
        command
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(TUNE);
        command.args(arguments.split_whitespace());
        command
    }

    fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    #[track_caller]
    fn ok(&self, arguments: &str) -> Ran {
        self.run(arguments).exits(0)
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Vec<Value> {
        self.ok(&format!("{arguments} --json")).objects()
    }

    /// One of those in `tests/hip-stand-in`.
    fn build_stand_in(&self, name: &str) {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/hip-stand-in/build");
        Ran::of(Command::new(script).arg(name).arg(self.path("hip.so"))).exits(0);
    }

    fn on_stand_in(&self, arguments: &str) -> Command {
        let (mut command, library) = (self.command(arguments), self.path("hip.so"));
        command.env("FFTUNE_HIP", &library).env("FFTUNE_HIPRTC", &library);
        command.envs(std::env::var_os("PATH").map(|folders| ("PATH", folders)));
        command
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{self:#?}");
        self
    }

    /// On either stream.
    #[track_caller]
    fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.notes.contains(text), "no {text:?} in {self:#?}");
        self
    }

    fn objects(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let status = output.status.code().unwrap_or(-1);
        Self { status, out: text(output.stdout), notes: text(output.stderr) }
    }
}

fn column<'a>(objects: &'a [Value], field: &str) -> Vec<&'a str> {
    objects.iter().map(|object| object[field].as_str().unwrap()).collect()
}
