//! The lists in `benches/`, against the defaults for the H100.

use super::*;
use std::collections::HashSet;

fn explained(site: &Site, list: &str) -> Vec<Value> {
    let path = format!("{}/../benches/{list}.csv", env!("CARGO_MANIFEST_DIR"));
    let mut command = site.command("explain --arch sm_90 --json --problems");
    Ran::of(command.arg(path)).exits(0).objects()
}

fn lengths(objects: &[Value]) -> HashSet<&str> {
    column(objects, "problem").into_iter().filter_map(|text| text.split(':').nth(2)).collect()
}

#[test]
fn the_suite_and_the_workloads_are_all_measured() {
    for list in ["suite", "lists/workloads"] {
        let plans = explained(&Site::new(), list);
        assert_eq!(HashSet::from_iter(column(&plans, "source")), HashSet::from(["measured"]));
    }
}

#[test]
fn the_unseen_lengths_are_in_no_winner_and_were_not_fitted_to() {
    let site = Site::new();
    let unseen = explained(&site, "lists/unseen");
    assert_eq!(unseen.len(), 30);
    for seen in [site.json("db list"), explained(&site, "lists/training")] {
        assert!(lengths(&seen).is_disjoint(&lengths(&unseen)));
    }
}
