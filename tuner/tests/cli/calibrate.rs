//! `tune calibrate`, on the stand-in whose kernels run on the host and whose times are made up.

use super::*;
use std::io::{BufRead, BufReader};

/// The description keeps the pipelines' data small, and so quick to compute.
const DEVICE: &str = "--description small.json --db a.db";
const PLANNED: &str = "explain c2c:f32:32x32:batch=4096 --json";

fn site() -> Site {
    let site = Site::new();
    site.build_stand_in("running");
    site.write("small.json", r#"{"cache_bytes": 32768, "compute_units": 4}"#);
    let problem = |step| format!("c2c:f32:{}:batch=64\n", 8 * step);
    site.write("list.txt", &String::from_iter((1..=28).map(problem)));
    site
}

fn calibrate(site: &Site, options: &str) -> Command {
    site.on_stand_in(&format!("calibrate {DEVICE} --problems list.txt --kernels 6 {options}"))
}

fn outcome(command: &mut Command) -> Value {
    Ran::of(command.arg("--json")).exits(0).objects().remove(0)
}

fn ok(site: &Site, arguments: &str) -> Ran {
    Ran::of(&mut site.on_stand_in(&format!("{arguments} {DEVICE}"))).exits(0)
}

fn offers_pipelines(site: &Site) -> bool {
    ok(site, &PLANNED.replace("explain", "candidates")).out.contains("lag=")
}

/// Sends a signal once the step has begun.
fn interrupt(site: &Site, step: &str, signal: i32) -> Ran {
    let mut command = calibrate(site, "");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(notes.any(|line| line.contains(step)), "{step} never began");
    // SAFETY: the child has not been waited for, so the number is still its own.
    unsafe { libc::kill(child.id() as i32, signal) };
    let notes = Vec::from_iter(notes).join("\n");
    Ran { notes, ..child.wait_with_output().unwrap().into() }
}

#[test]
#[ignore = "needs HIP's headers and a C++ compiler"]
fn hip_stand_in_is_calibrated_through_interruptions() {
    let site = site();
    ok(&site, "devices").says("to HIP stand-in 0 and HIP stand-in 1");
    interrupt(&site, "trying pipelines", libc::SIGINT).exits(1).says("the same command resumes");
    interrupt(&site, "trying pipelines", libc::SIGKILL).exits(-1);
    assert!(!offers_pipelines(&site));

    let short = outcome(&mut calibrate(&site, "--budget 1ms"));
    assert_eq!((&short["status"], &short["pipelines"]), (&"unfinished".into(), &"passed".into()));
    assert!(short["verified"] == 0 && offers_pipelines(&site), "{short}");

    let whole = outcome(&mut calibrate(&site, "--send sent.txt.gz"));
    assert!(whole["status"] == "calibrated" && whole["stored"] == true, "{whole}");
    assert!(whole["problems"] == 24 && whole["held_out"] == 4, "{whole}");
    assert!(whole["gain"].as_f64() > Some(1.05), "{whole}");
    ok(&site, "devices").says("problems to HIP stand-in 1.");
    ok(&site, "db check").says("1 correction");

    let again = outcome(&mut calibrate(&site, ""));
    assert!(again["new_problems"] == 0 && again["gain"] == whole["gain"], "{again}");

    site.ok("db import sent.txt.gz --db received.db");
    assert_eq!(site.ok("db export --db received.db").out, site.ok("db export --db a.db").out);
}

#[test]
#[ignore = "needs HIP's headers and a C++ compiler"]
fn hip_stand_in_with_a_rare_race_is_calibrated_without_pipelines() {
    let site = site();
    Ran::of(calibrate(&site, "").env("STAND_IN_FAULT", "racy-pipelines"))
        .exits(0)
        .says("gave other bits than the first")
        .says("pipelines failed, and are not used")
        .says("the correction is stored");
    assert!(!offers_pipelines(&site));

    assert_eq!(outcome(&mut calibrate(&site, ""))["pipelines"], "failed");
    let rechecked = outcome(&mut calibrate(&site, "--recheck"));
    assert!(rechecked["pipelines"] == "passed" && rechecked["verified"] == 16, "{rechecked}");
}

#[test]
#[ignore = "needs HIP's headers and a C++ compiler"]
fn hip_stand_in_keeps_no_correction_whose_plans_are_slower() {
    let site = site();
    outcome(&mut calibrate(&site, ""));
    let file = rusqlite::Connection::open(site.path("a.db")).unwrap();
    file.execute_batch("DELETE FROM corrections").unwrap();
    Ran::of(calibrate(&site, "").env("STAND_IN_FAULT", "changed-taste"))
        .exits(0)
        .says("plans are 1.000 times as fast")
        .says("so it is not stored");
    assert!(!site.ok("db export --db a.db").out.contains("correction"));
}

#[test]
#[ignore = "needs HIP's headers"]
fn hip_stand_in_with_wrong_results_is_not_calibrated() {
    let site = site();
    site.build_stand_in("checking");
    Ran::of(&mut calibrate(&site, "")).exits(1).says("nothing is calibrated");
    assert!(!site.ok("db export --db a.db").out.contains("calibration"));

    site.write("list.txt", "c2c:f32:8\n");
    Ran::of(&mut calibrate(&site, "")).exits(2).says("needs 18 different problems");
    Ran::of(&mut calibrate(&site, "--send a.db")).exits(2).says("a.db");
    Ran::of(&mut calibrate(&site, "--units 8")).exits(2).says("NVIDIA");
}

#[test]
fn only_a_gpu_is_calibrated() {
    let site = Site::new();
    site.run("calibrate --backend cpu").exits(3).says("only a GPU");
    site.run("calibrate --backend interpreter --arch sm_80").exits(2).says("never timed");
    assert_eq!(site.0.path().read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn gpu_part_is_calibrated_under_a_name_of_its_own() {
    let site = Site::new();
    let mut command = site.command("calibrate --units 16 --budget 20s --db a.db");
    let outcome = outcome(command.envs(std::env::vars_os()));
    assert!(outcome["verified"] == 16 && outcome["pipelines"] == "passed", "{outcome}");
    site.ok("db export --db a.db").says("16 units");
}
