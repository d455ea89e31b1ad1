//! `tune db measure`, `ship` and `regenerate`, in a checkout whose lists are tiny, on the `cpu` back end.

use super::*;

const MEASURE: &str = "db measure --arch cpu --kernels 1";
const SHIP: &str = "db ship --arch cpu";

fn checkout() -> Site {
    let site = Site::new();
    for folder in ["benches/lists", "db/devices"] {
        std::fs::create_dir_all(site.path(folder)).unwrap();
    }
    for (list, length) in [("suite", 6), ("lists/workloads", 10), ("lists/layouts", 12)] {
        site.write(&format!("benches/{list}.csv"), &format!("lengths,kind\n{length},c2c\n"));
    }
    site
}

fn shipped(site: &Site, kind: &str) -> Vec<String> {
    let text = String::from_utf8(site.read("db/cpu.tuning")).unwrap();
    text.lines().filter(|line| line.starts_with(kind)).map(String::from).collect()
}

fn shipped_lengths(site: &Site) -> Vec<u64> {
    let length = |row: &String| row.split(':').nth(2).unwrap().parse().unwrap();
    shipped(site, "winner").iter().map(length).collect()
}

/// The folder of the one model that was measured.
fn only_folder(site: &Site, parent: &str) -> std::path::PathBuf {
    site.path(parent).read_dir().unwrap().next().unwrap().unwrap().path()
}

#[test]
fn measuring_resumes_from_what_is_committed() {
    let site = checkout();
    site.ok(&format!("{MEASURE} suite=1m")).says("1 tuned");
    site.write("benches/suite.csv", "lengths,kind\n6,c2c\n14,c2c\n");
    site.ok(&format!("{MEASURE} suite")).says("searches again), 1 tuned");
    site.ok(SHIP);
    assert_eq!(shipped_lengths(&site), [14, 6]);
}

#[test]
fn measuring_resumes_from_what_a_killed_run_left() {
    let site = checkout();
    site.ok(&format!("{MEASURE} workloads"));
    let draft = only_folder(&site, "target/measure").join("suite.db");
    Ran::of(site.command("--arch cpu --kernels 1 6 --db").arg(&draft)).exits(0);
    site.ok(&format!("{MEASURE} suite")).says("searches again)");
    site.ok(SHIP);
    assert!(shipped_lengths(&site) == [10, 6] && !draft.exists());
}

#[test]
fn the_workloads_give_way_to_the_suite_and_ship_launches_only_beside_a_training_list() {
    let site = checkout();
    site.write("benches/lists/workloads.csv", "lengths,kind\n6,c2c\n10,c2c\n");
    site.ok(&format!("{MEASURE} suite workloads"));
    // A merge alone would keep the faster winner.
    let hasten = r"zcat workloads.txt.gz | sed -E 's/^(winner(\t[^\t]*){2})\t[^\t]*/\1\t0.00125/' |
        gzip >new; mv new workloads.txt.gz";
    let folder = only_folder(&site, "measurements/cpu");
    Ran::of(Command::new("sh").args(["-c", hasten]).current_dir(&folder)).exits(0);
    site.ok(SHIP);
    let is_hastened =
        |length| shipped(&site, &format!("winner\tc2c:f32:{length}:"))[0].contains("0.00125");
    assert_eq!([6, 10].map(is_hastened), [false, true]);

    let without_training = shipped(&site, "kernel").len();
    std::fs::copy(folder.join("suite.txt.gz"), folder.join("training.txt.gz")).unwrap();
    site.ok(SHIP);
    assert!(shipped(&site, "kernel").len() > without_training);
}

#[test]
fn regenerating_verifies_measures_and_ships_without_the_owners_winners() {
    let site = checkout();
    site.ok("--arch cpu --kernels 1 20");
    let ran = site.ok("db regenerate --arch cpu --kernels 1 suite workloads");
    ran.says("verifying").says("timing the suite with the new defaults").says("measured");
    assert_eq!(shipped_lengths(&site), [10, 6]);
}

#[test]
fn only_a_checkout_and_its_own_lists_are_measured() {
    Site::new().run(MEASURE).exits(2).says("no checkout");
    checkout().run(&format!("{MEASURE} everyday")).exits(2).says("the lists are");
    checkout().run(&format!("{SHIP} --db a.db")).exits(2).says("invalid db");
}
