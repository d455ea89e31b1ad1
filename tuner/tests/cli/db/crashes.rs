//! What the tuner has reported as stored stays stored.

use super::*;
use std::io::{BufRead, BufReader, Read};
use std::time::Duration;

pub fn tuning(lengths: impl Iterator<Item = u64>) -> String {
    let lengths: Vec<_> = lengths.map(|length| length.to_string()).collect();
    format!("--backend cpu --mode rapid --json --db a.db --lengths {}", lengths.join(" "))
}

/// Returns how many problems were reported as stored.
#[track_caller]
pub fn expect_stored(site: &Site, printed: &str) -> usize {
    let lines = printed.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let reported: Vec<_> =
        lines.filter(|line| line["status"] == "tuned" || line["status"] == "kept").collect();
    let listed = site.json("db list --db a.db");
    for problem in column(&reported, "problem") {
        assert!(column(&listed, "problem").contains(&problem), "{problem} is lost");
    }
    site.ok("db check --db a.db");
    reported.len()
}

#[test]
fn thirty_two_tuners_fill_one_new_file() {
    let site = Site::new();
    let start = |length| {
        let mut command = site.command(&tuning(length..length + 1));
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let children: Vec<_> = (2..34).map(start).collect();
    let finish =
        |child: std::process::Child| Ran::from(child.wait_with_output().unwrap()).exits(0).out;
    assert_eq!(expect_stored(&site, &children.into_iter().map(finish).collect::<String>()), 32);
}

#[test]
fn a_killed_tuner_loses_nothing_that_it_reported() {
    let site = Site::new();
    for (round, delay_ms) in (0..).zip([0, 1, 3, 10, 30, 100]) {
        let mut command = site.command(&tuning((2..40).map(|length| length + round * 40)));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (mut reader, mut printed) =
            (BufReader::new(child.stdout.take().unwrap()), String::new());
        reader.read_line(&mut printed).unwrap();
        std::thread::sleep(Duration::from_millis(delay_ms));
        child.kill().unwrap();
        child.wait().unwrap();
        reader.read_to_string(&mut printed).unwrap();
        assert!(expect_stored(&site, &printed) > 0);
    }
}

#[test]
fn a_full_disk_loses_nothing_that_was_reported() {
    let site = Site::new();
    site.database("a.db", "");
    // A limit on the size of files makes writes fail as on a full disk, and needs no mount.
    let blocks = site.read("a.db").len() / 512 + 8;
    let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" \"$@\"");
    let mut limited = site.program("/bin/sh");
    limited.args(["-c", &script, TUNE]).args(tuning(2..200).split(' '));
    let stored =
        expect_stored(&site, &Ran::of(&mut limited).exits(1).says("a.db").says("full").out);
    assert!((1..198).contains(&stored), "{stored}");
    site.ok(&tuning(200..201));
}
