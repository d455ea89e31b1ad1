//! `tune db prune` removes what was asked for, and nothing else.

use super::*;
use std::collections::BTreeSet;

const TABLES: [&str; 5] = ["winners", "kernels", "measurements", "peers", "code"];

/// Each selector, and the part of a device's name that it matches.
const SELECTORS: [(&str, &str); 4] = [
    ("--arch gfx908", "gfx908"),
    ("--model A", "/A/"),
    ("--before 2026-02-01", "2026-01-01"),
    ("--older-generator", "older"),
];

/// A row in each table for every combination of arch, model, date and generator. The driver's
/// column holds the name of that combination, and so does the key of the code.
fn fill(site: &Site) {
    let mut text = String::from("rule\t1\t*\trank=2\t2D_RC\n");
    for number in 0..16 {
        let pick = |bit: usize| number >> bit & 1;
        let (arch, model) = (["gfx908", "gfx90a"][pick(0)], ["A", "B"][pick(1)]);
        let (date, age) = (["2026-01-01", "2026-02-01"][pick(2)], ["older", "current"][pick(3)]);
        let generator = fftune_kernels::GENERATOR_VERSION as usize - 1 + pick(3);
        let (name, length) = (format!("{arch}/{model}/{date}/{age}"), number as u64 + 2);
        text += &format!(
            "device\t{arch}\t{model}\t104\t{name}\t\t{generator}\t{date}\n{}\
             kernel\tshape {length}\tcache full unit\t8\t1\t0\tSTOCKHAM\n\
             tried\tc2c:f32:{length}\tok\t2\t0\t9\t\tSTOCKHAM\n\
             peer\tc2c:f32:{length}\tOtherFFT\t2\t1\tSTOCKHAM\n",
            winner(length, 1.0, "STOCKHAM")
        );
    }
    site.database("full.db", &text);
    let checksum_of_nothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    site.sql(
        "full.db",
        &format!(
            "INSERT INTO code SELECT driver, '', '{checksum_of_nothing}', x'' FROM winners;
             INSERT INTO winner_code SELECT arch, problem, model, recipe, driver FROM winners"
        ),
    );
}

fn rows(site: &Site, name: &str) -> BTreeSet<(&'static str, String)> {
    let file = rusqlite::Connection::open(site.0.path().join(name)).unwrap();
    let of_table = |table| {
        let column = if table == "code" { "key" } else { "driver" };
        let mut query = file.prepare(&format!("SELECT {column} FROM {table}")).unwrap();
        let names = query.query_map([], |row| row.get(0)).unwrap();
        names.map(|name| (table, name.unwrap())).collect::<Vec<_>>()
    };
    TABLES.into_iter().flat_map(of_table).collect()
}

#[test]
fn every_selector_narrows_the_others() {
    let site = Site::new();
    fill(&site);
    let all = rows(&site, "full.db");
    assert_eq!(all.len(), 16 * TABLES.len());
    for (kinds, tables) in [
        ("", &TABLES[..]),
        ("--measurements", &["measurements"]),
        ("--code", &["code"]),
        ("--measurements --code", &["measurements", "code"]),
    ] {
        for choice in 0..1 << SELECTORS.len() {
            let chosen = (0..).zip(SELECTORS).filter(|(bit, _)| choice >> bit & 1 == 1);
            let (options, marks): (Vec<_>, Vec<_>) = chosen.map(|(_, selector)| selector).unzip();
            let only_tidies = kinds.is_empty() && choice < 2;
            let mut expected = all.clone();
            expected.retain(|(table, name)| {
                only_tidies || !tables.contains(table) || !marks.iter().all(|it| name.contains(it))
            });
            std::fs::write(site.0.path().join("a.db"), site.read("full.db")).unwrap();
            let command = format!("db prune --db a.db {kinds} {}", options.join(" "));
            site.ok(&command);
            assert_eq!(rows(&site, "a.db"), expected, "{command}");
        }
    }
    assert_eq!(site.json("db list --rules --db a.db").len(), 1);
}

#[test]
fn rows_that_cannot_be_used_stay_unless_they_are_selected() {
    let site = Site::new();
    site.database("a.db", &(winner(64, 5.0, "L1D_CC(split=7)") + &winner(32, 1.0, "STOCKHAM")));
    site.sql("a.db", "UPDATE winners SET default_us = '' WHERE time_us = 1");
    for options in ["--arch sm_90", "--model other", "--before 2020-01-01", "--measurements"] {
        site.ok(&format!("db prune --db a.db {options}")).says("removed no rows");
    }
    site.run("db check --db a.db").exits(1).says("2 errors");
    site.ok("db prune --db a.db --arch gfx90a").says("removed 1 winner, 1 unreadable row");
    site.ok("db check --db a.db").says("ok; no rows");
}

#[test]
fn a_dry_run_or_a_selector_that_makes_no_sense_removes_nothing() {
    let site = Site::new();
    fill(&site);
    let before = site.read("full.db");
    let prune = |options: &str| site.run(&format!("db prune --db full.db {options}"));
    prune("--model A --code --dry-run").exits(0).says("no rows and the code of 8 winners");
    prune("--before 2026-13-01").exits(2).says("no such day");
    prune("--older-generator --device 1").exits(2).says("--arch or --model");
    prune("--measurements --backend cuda").exits(2).says("--arch or --model");
    assert!(site.read("full.db") == before);
}
