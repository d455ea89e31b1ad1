//! `db/regenerate` and the scripts that it runs, in a copy of the checkout whose lists are tiny, on the `cpu` back end.

use super::*;
use std::os::unix::fs::PermissionsExt;

/// `tune`, with small problems in place of the script's own. The host cannot be fitted.
const SMALL_TUNE: &str = r#"#!/bin/bash
[ "$1 $2" != "db fit" ] || exit "${FIT_STATUS:-0}"
if [[ $* = *--pipelines* ]]; then set -- "${@:1:8}" --arch cpu --lengths 4; fi
if [[ $* = *--scheme* ]]; then exec "$REAL_TUNE" "$@" < <(head -n 2 | sed -E 's/:batch=.*//'); fi
exec "$REAL_TUNE" "$@"
"#;

fn checkout() -> Site {
    let (site, mut copy) = (Site::new(), Command::new("cp"));
    copy.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).arg("--parents");
    copy.args(["db/regenerate", "db/measure", "db/ship", "db/gfx.tuning", "benches/suite"]);
    Ran::of(copy.arg(site.0.path())).exits(0);
    std::fs::create_dir(site.0.path().join("benches/lists")).unwrap();
    for (list, length) in
        [("suite", 6), ("lists/training", 8), ("lists/workloads", 10), ("lists/layouts", 12)]
    {
        site.write(&format!("benches/{list}.csv"), &format!("lengths,kind\n{length},c2c\n"));
    }
    site.write("tune", SMALL_TUNE);
    std::fs::set_permissions(site.0.path().join("tune"), PermissionsExt::from_mode(0o755)).unwrap();
    site
}

fn script(site: &Site, line: &str, fit_status: &str) -> Ran {
    let mut command = site.program("bash");
    command.args(line.split(' ')).env("PATH", "/usr/bin:/bin");
    Ran::of(command.env("TUNE", "./tune").env("REAL_TUNE", TUNE).env("FIT_STATUS", fit_status))
}

fn shipped_problems(site: &Site) -> Vec<String> {
    site.ok("db import db/cpu.tuning --db shipped.db");
    column(&site.json("db list --db shipped.db"), "problem").into_iter().map(Into::into).collect()
}

#[test]
fn the_quick_form_goes_on_after_a_failure_and_leaves_one_file() {
    let site = checkout();
    let ran = script(&site, "db/regenerate --quick cpu", "1").exits(1).says("\ntuned plans: ");
    assert_eq!(ran.out.matches("FAILED").count(), 1, "{ran:#?}");
    let mut unpack = Command::new("tar");
    Ran::of(unpack.current_dir(&site.0).args(["-xf", "target/quick/fftune-cpu.tar.gz"])).exits(0);
    site.ok("db import fftune-cpu/measured.txt --db received.db");
    assert_eq!(site.json("db list --db received.db").len(), 3);
    assert!(!site.0.path().join("db/cpu.tuning").exists());
}

#[test]
fn the_full_form_ships_the_winners_of_the_suite_and_the_workloads() {
    let site = checkout();
    site.ok("--arch cpu --kernels 1 --db target/defaults/all.db 20");
    script(&site, "db/regenerate cpu", "0").exits(0).says("untuned plans: ");
    assert_eq!(site.json("db list --db target/defaults/all.db").len(), 3);
    assert_eq!(shipped_problems(&site), ["c2c:f32:10:batch=1:out", "c2c:f32:6:batch=1:out"]);
}

#[test]
fn measuring_resumes_from_what_is_committed() {
    let site = checkout();
    script(&site, "db/measure cpu first suite=1m", "0").exits(0).says("1 tuned");
    site.write("benches/suite.csv", "lengths,kind\n6,c2c\n14,c2c\n");
    script(&site, "db/measure cpu second suite", "0").exits(0).says("searches again), 1 tuned");
    script(&site, "db/measure cpu third everyday", "0").exits(2).says("there is no list everyday");
    script(&site, "db/ship cpu", "0").exits(0);
    assert_eq!(shipped_problems(&site), ["c2c:f32:14:batch=1:out", "c2c:f32:6:batch=1:out"]);
}

#[test]
fn measuring_resumes_from_what_a_killed_run_left() {
    let site = checkout();
    let killing = SMALL_TUNE.replace("[ \"$1 $2\"", "[ $2 != export ] || exit 137\n[ \"$1 $2\"");
    site.write("tune", &killing);
    script(&site, "db/measure cpu scratch suite", "0").exits(137).says("1 tuned");
    site.write("tune", SMALL_TUNE);
    script(&site, "db/measure cpu scratch suite", "0").exits(0).says("searches again)");
    script(&site, "db/ship cpu", "0").exits(0);
    assert_eq!(shipped_problems(&site), ["c2c:f32:6:batch=1:out"]);
}

#[test]
fn the_workloads_give_way_to_the_suite_and_ship_launches_only_beside_a_training_list() {
    let site = checkout();
    site.write("benches/lists/workloads.csv", "lengths,kind\n6,c2c\n10,c2c\n");
    script(&site, "db/measure cpu scratch suite workloads", "0").exits(0);
    // A merge alone would keep the faster winner.
    let hasten = r"file=$(echo measurements/cpu/*/workloads.txt.gz)
        zcat $file | sed -E 's/^(winner(\t[^\t]*){2})\t[^\t]*/\1\t0.00125/' | gzip >new; mv new $file";
    site.write("hasten", hasten);
    script(&site, "hasten", "0").exits(0);
    let shipped = |kind: &str| {
        let text = std::fs::read_to_string(site.0.path().join("db/cpu.tuning")).unwrap();
        text.lines().filter(|line| line.starts_with(kind)).map(String::from).collect::<Vec<_>>()
    };
    script(&site, "db/ship cpu", "0").exits(0);
    let is_hastened =
        |length| shipped(&format!("winner\tc2c:f32:{length}:"))[0].contains("0.00125");
    assert_eq!([6, 10].map(is_hastened), [false, true]);

    let without_training = shipped("kernel").len();
    script(&site, "db/measure cpu scratch training", "0").exits(0);
    script(&site, "db/ship cpu", "0").exits(0);
    assert!(shipped("kernel").len() > without_training);
}
