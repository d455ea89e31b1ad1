//! File systems on which locks fail, and waits for a lock.

use super::crashes::{expect_stored, tuning};
use super::*;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::SystemTime;

/// A site with a way to run `tune` on which every lock fails.
struct Lockless {
    site: Site,
    shim: tempfile::TempPath,
}

impl Lockless {
    /// Whatever could build this test has a C compiler, for SQLite.
    fn new(error: &str) -> Self {
        let shim = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/db/no_locks.c");
        let flags = ["-shared", "-fPIC", "-Wall", "-Werror", &format!("-DERROR={error}"), "-o"];
        Ran::of(Command::new("cc").arg(source).args(flags).arg(&shim)).exits(0);
        Self { site: Site::new(), shim }
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.site.command(arguments);
        command.env("LD_PRELOAD", &self.shim);
        command
    }

    fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.site.0.path().join(name)
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.site.0).unwrap().map(Result::unwrap);
        let mut names = Vec::from_iter(entries.map(|it| it.file_name().into_string().unwrap()));
        names.sort();
        names
    }

    /// As a writer has it, or leaves it when it is killed.
    fn draft(&self, written: SystemTime) {
        fs::create_dir_all(self.path("a.db-draft")).unwrap();
        fs::File::create(self.path("a.db-draft/copy")).unwrap().set_modified(written).unwrap();
    }
}

#[test]
fn every_command_works_where_locks_fail() {
    for error in ["ENOSYS", "ENOLCK", "524"] {
        let here = Lockless::new(error);
        let ok = |arguments: &str| here.run(arguments).exits(0);
        ok(&tuning(16..17));
        fs::set_permissions(here.path("a.db"), PermissionsExt::from_mode(0o660)).unwrap();
        assert_eq!(column(&ok(&tuning(16..18)).objects(), "status"), ["kept", "tuned"]);

        assert!(!ok("verify 16 --arch cpu --db a.db").notes.contains("warning"));
        let mut explain = here.command("explain 17 --arch cpu --json");
        assert_eq!(Ran::of(explain.env("FFTUNE_DB", "a.db")).objects()[0]["source"], "measured");

        std::os::unix::fs::symlink("b.db", here.path("link")).unwrap();
        ok("db merge a.db --db link").says("2 winners");
        ok("db diff a.db b.db").says("same rows");
        ok("db prune --measurements --db a.db");
        ok("bench 16 --arch cpu --against rustfft --sample-for 1ms --store --db a.db");
        ok("report --db a.db --out -").says("Against RustFFT");
        ok("db check a.db b.db");
        assert_eq!(here.site.json("db list --db a.db").len(), 2);
        assert_eq!(here.names(), ["a.db", "b.db", "link"]);
        assert_eq!(here.path("a.db").metadata().unwrap().permissions().mode() & 0o777, 0o660);
    }
}

#[test]
fn many_tuners_fill_one_new_file_without_locks() {
    let here = Lockless::new("ENOSYS");
    let start = |length| {
        let mut command = here.command(&tuning(length..length + 1));
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let children: Vec<_> = (2..18).map(start).collect();
    let ended = children.into_iter().map(|child| Ran::from(child.wait_with_output().unwrap()));
    let printed: String = ended.map(|ran| ran.exits(0).out).collect();
    assert_eq!(expect_stored(&here.site, &printed), 16);
    assert_eq!(here.names(), ["a.db"]);
}

#[test]
fn a_draft_keeps_other_writers_out_until_it_is_abandoned() {
    let here = Lockless::new("ENOLCK");
    here.site.database("a.db", &winner(64, 5.0, "STOCKHAM"));
    here.draft(SystemTime::now());
    here.site.run("db prune --model imaginary --db a.db").exits(1).says("is writing the file");
    here.run("db check --db a.db").exits(0).says("1 winner");
    here.draft(SystemTime::UNIX_EPOCH);
    here.run(&tuning(16..17)).exits(0);
    here.site.ok("db check --db a.db").says("2 winners");
    assert_eq!(here.names(), ["a.db", "rows.tuning"]);
}

#[test]
fn a_write_from_a_machine_with_locks_is_neither_seen_nor_spoilt() {
    let here = Lockless::new("524");
    here.site.database("a.db", &winner(64, 5.0, "STOCKHAM"));
    let writer = rusqlite::Connection::open(here.path("a.db")).unwrap();
    writer.execute_batch("BEGIN; UPDATE winners SET time_us = 7").unwrap();
    for _ in 0..2 {
        assert_eq!(here.run("db list --db a.db --json").objects()[0]["time_us"], 5.0);
        here.run(&tuning(16..17)).exits(1).says("locks do not work").says("a.db-journal");
        writer.cache_flush().unwrap();
    }
    writer.execute_batch("COMMIT").unwrap();
    assert_eq!(here.site.json("db list --db a.db")[0]["time_us"], 7.0);
}

#[test]
fn a_read_only_or_foreign_file_is_not_replaced() {
    let here = Lockless::new("ENOSYS");
    here.site.database("a.db", "");
    here.site.sql("foreign.db", "CREATE TABLE bookmarks (address)");
    fs::set_permissions(here.path("a.db"), PermissionsExt::from_mode(0o444)).unwrap();
    for (name, cause) in [("a.db", "read-only"), ("foreign.db", "not one of fftune's")] {
        let before = here.site.read(name);
        here.run(&format!("db import rows.tuning --db {name}")).exits(1).says(cause);
        assert!(here.site.read(name) == before);
    }
}

/// The file is let go as soon as the tuner has ended, or after half of the tuner's patience. So a
/// tuner that waits on succeeds.
fn expect_sigterm_to_end_the_wait(mut tuner: Command, let_go: impl FnOnce()) {
    let mut child = tuner.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(notes.any(|line| line.contains("waiting for another process")));
    Ran::of(Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())])).exits(0);
    let (sender, last_note) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(notes.last()));
    let last_note = last_note.recv_timeout(std::time::Duration::from_secs(30));
    let_go();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert!(last_note.unwrap().unwrap().contains("locked by another process"));
}

#[test]
fn sigterm_ends_a_wait_for_a_lock() {
    let site = Site::new();
    site.database("a.db", "");
    let holder = rusqlite::Connection::open(site.0.path().join("a.db")).unwrap();
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();
    expect_sigterm_to_end_the_wait(site.command(&tuning(16..17)), || drop(holder));
}

#[test]
fn sigterm_ends_a_wait_for_a_draft() {
    let here = Lockless::new("ENOSYS");
    here.site.database("a.db", "");
    here.draft(SystemTime::now() + std::time::Duration::from_secs(3600));
    let let_go = || fs::remove_dir_all(here.path("a.db-draft")).unwrap();
    expect_sigterm_to_end_the_wait(here.command(&tuning(16..17)), let_go);
}
