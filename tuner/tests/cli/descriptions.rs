//! Devices that are named by a product, described by a file, or part of another.

use super::*;

/// The H100 has a cluster for the one, and a pipeline for the other.
const CANDIDATES: &str = "candidates --lengths 32768 512x512 --batch 512 --no-defaults";
const FEATURES_OFF: &str =
    r#"{"cluster_blocks": 1, "overlaps_launches": false, "pipelining_verified": false}"#;

fn has_features(ran: Ran) -> [bool; 2] {
    let plans = ran.exits(0).out;
    ["cluster=", "lag="].map(|feature| plans.contains(feature))
}

fn estimate(site: &Site, options: &str) -> f64 {
    let plan = site.json(&format!("explain --lengths 1024 --batch 30000 --no-defaults {options}"));
    plan[0]["estimated_us"].as_f64().unwrap()
}

#[test]
fn an_architecture_goes_by_its_products_and_its_compilers_names() {
    let site = Site::new();
    for (arch, names) in [
        ("sm_90", &["sm_90a", "h100", "H200", "compute_90", "9.0"][..]),
        ("gfx90a", &["MI250X", "gfx90a:sramecc+:xnack-"]),
        ("sm_103", &["B300"]),
        ("sm_121", &["gb10"]),
        ("gfx1151", &["8060S"]),
    ] {
        let expected = estimate(&site, &format!("--arch {arch}"));
        for name in names {
            assert_eq!(estimate(&site, &format!("--arch {name}")), expected, "{name}");
        }
    }
    site.run("explain --arch h1000 --lengths 8").exits(2).says("h1000");
}

#[test]
fn a_file_switches_features_off_by_option_or_by_variable() {
    let (site, plans) = (Site::new(), format!("{CANDIDATES} --arch sm_90 --json"));
    site.write("off.json", FEATURES_OFF);
    assert_eq!(has_features(site.run(&plans)), [true; 2]);
    assert_eq!(has_features(site.run(&format!("{plans} --description off.json"))), [false; 2]);
    let by_variable = Ran::of(site.command(&plans).env("FFTUNE_DESCRIPTION", "off.json"));
    assert_eq!(has_features(by_variable), [false; 2]);
}

#[test]
fn a_new_architecture_needs_only_a_file() {
    let site = Site::new();
    let known = include_str!("../../../db/devices/sm_120.json");
    site.write("new.json", &format!("\u{feff}{}", known.replace("sm_120", "sm_150")));
    site.run("explain --arch sm_150 --lengths 8").exits(2);
    assert_eq!(estimate(&site, "--description new.json"), estimate(&site, "--arch sm_120"));
    site.ok("verify --backend interpreter --description new.json --lengths 60 --batch 3");
    site.run("explain --arch sm_80 --description new.json 8").exits(2).says("does not describe");
}

#[test]
fn a_bad_description_is_refused_with_the_cause() {
    let (site, explain) = (Site::new(), "explain --arch sm_80 --description bad.json 8");
    site.run(explain).exits(2).says("bad.json");
    for (text, cause) in [
        ("", "line 1"),
        ("[]", "expected a map"),
        (r#"{"compute_unit": 4}"#, "compute_unit"),
        (r#"{"compute_units": "4"}"#, "compute_units"),
        (r#"{"compute_units": 0}"#, "compute_units is 0"),
        (r#"{"memory_bandwidth": -1}"#, "memory_bandwidth"),
        (r#"{"cluster_blocks": 8}"#, "from sm_90 on"),
        (r#"{"family": "hip"}"#, "bad.json"),
        (&" ".repeat(70_000), "64 KiB"),
    ] {
        site.write("bad.json", text);
        site.run(explain).exits(2).says(cause);
    }
}

#[test]
fn a_part_of_a_gpu_is_planned_as_a_model_of_its_own() {
    let site = Site::new();
    assert!(estimate(&site, "--arch sm_90 --units 16") > 2.0 * estimate(&site, "--arch sm_90"));
    let source = |options: &str| {
        let plan = site.json(&format!("explain --arch sm_90 c2c:f32:1024:batch=16384 {options}"));
        plan[0]["source"].clone()
    };
    assert!(source("") == "measured" && source("--units 16") != "measured");
    for refused in ["sm_90 --units 0", "sm_90 --units 133", "gfx90a --units 8", "cpu --units 1"] {
        site.run(&format!("explain 8 --arch {refused}")).exits(2).says("units");
    }
}
