//! A computing centre's routine: logs from many ranks, a site's files, and a login node without a GPU.

use super::*;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

const TUNING: &str = "--backend cpu --mode rapid --kernels 1";
const RARE: &str = "c2c:f32:64:batch=1:out";
const FREQUENT: &str = "c2c:f32:32:batch=1:out";

fn log(arch: &str) -> String {
    let calls = |count, problem| format!("# calls: {count} of {problem} on {arch} (model)\n");
    format!("# started\n{RARE}\n{FREQUENT}\n{}{}# finished\n", calls(1, RARE), calls(300, FREQUENT))
}

fn site_with_logs() -> Site {
    let site = Site::new();
    site.write("all.log", &log("cpu").repeat(64));
    site
}

#[test]
fn each_logged_problem_is_tuned_once_and_the_costliest_first() {
    let site = site_with_logs();
    let mut command = site.command(&format!("{TUNING} --problems - --budget 5m --db a.db --json"));
    let tuned = Ran::of(command.stdin(std::fs::File::open(site.path("all.log")).unwrap()));
    let tuned = tuned.exits(0).objects();
    assert_eq!(column(&tuned, "problem"), [FREQUENT, RARE]);
    assert!(tuned[0]["calls"] == 64 * 300 && tuned[1]["calls"] == 64);

    site.ok("report --db a.db --out page.html");
    assert!(String::from_utf8(site.read("page.html")).unwrap().contains("the 19264 logged calls"));
}

#[test]
fn shards_share_out_the_distinct_problems() {
    let site = site_with_logs();
    let inverse = "c2c:f32:32:batch=1:out:inverse";
    site.write("more.log", &format!("{inverse}\n"));
    let shard = |number| {
        site.json(&format!(
            "{TUNING} --problems all.log more.log --shard {number}/2 --db {number}.db"
        ))
    };
    assert_eq!(column(&shard(1), "problem"), [FREQUENT, inverse]);
    assert_eq!(column(&shard(2), "problem"), [RARE]);
}

#[test]
fn bench_times_each_logged_problem_once_and_adds_up_the_calls() {
    let site = site_with_logs();
    let bench = "bench --backend cpu --against rustfft --sample-for 1ms --problems all.log";
    assert_eq!(column(&site.json(bench), "problem"), [FREQUENT, RARE]);
    site.ok(&format!("{bench} --store --db a.db")).says("saved over the 19264 logged calls");
    site.ok("report --db a.db --out page.html");
    assert!(String::from_utf8(site.read("page.html")).unwrap().contains("19200 calls"));
}

#[test]
fn a_torn_line_costs_a_note_and_nothing_else_wherever_it_ends() {
    let (site, whole) = (Site::new(), log("cpu"));
    for torn in ["c2c:f", "c2c:f32:12", "c2c:f32:128:batch=", "# calls: 7 of c2c:f3", "\0\0\0\0"] {
        for text in [format!("{whole}{torn}"), format!("{whole}{torn}{whole}")] {
            site.write("all.log", &text);
            let ran = site.ok("explain --arch cpu --problems all.log --json").says("7 is torn");
            let objects = ran.objects();
            assert!(column(&objects, "problem").iter().all(|it| [RARE, FREQUENT].contains(it)));
        }
    }
    site.write("typed.txt", "c2c:f32:64\nc2c:f32:32\nc2c:f\n");
    site.run("explain --arch cpu --problems typed.txt").exits(2).says("line 3");
}

#[test]
fn lines_from_another_architecture_get_a_note() {
    let site = Site::new();
    site.write("all.log", &log("gfx90a"));
    for command in [&format!("{TUNING} --db a.db"), "bench --backend cpu --sample-for 1ms"] {
        let ran = site.ok(&format!("{command} --problems all.log"));
        assert_eq!(ran.notes.matches("logged on gfx90a, and is measured on cpu").count(), 2);
    }
}

/// Leaves a winner of length 64 in the file, by this scheme.
fn tune_by(site: &Site, scheme: &str, file: &str) {
    site.ok(&format!("{TUNING} {RARE} --scheme {scheme} --db {file}"));
}

fn scheme_in_use(command: &mut Command) -> String {
    let plan = Ran::of(command.args(["explain", "--arch", "cpu", RARE, "--json"])).exits(0);
    let plan = &plan.objects()[0];
    plan[if plan["source"] == "measured" { "scheme" } else { "source" }].as_str().unwrap().into()
}

#[test]
fn a_retuned_winner_is_used_before_that_of_a_read_only_file() {
    let site = Site::new();
    tune_by(&site, "L1D_CC", "site.db");
    std::fs::set_permissions(site.path("site.db"), Permissions::from_mode(0o444)).unwrap();
    let command = |arguments: &str| {
        let mut command = site.command(arguments);
        command.env("FFTUNE_DB", site.path("site.db"));
        command
    };
    assert_eq!(scheme_in_use(&mut command("")), "L1D_CC");
    let retune = format!("{TUNING} {RARE} --retune --scheme STOCKHAM");
    Ran::of(&mut command(&retune)).exits(0).says("1 tuned");
    assert_eq!(scheme_in_use(&mut command("")), "STOCKHAM");
}

#[test]
fn site_folders_come_after_the_users_own_file_and_are_never_written() {
    let site = Site::new();
    tune_by(&site, "L1D_CC", "first/fftune/site.db");
    tune_by(&site, "L1D_CR", "second/fftune/site.db");
    let before = site.read("first/fftune/site.db");
    let command = |arguments: &str| {
        let folders = ["absent", "first", "second"].map(|name| site.path(name));
        let mut command = site.command(arguments);
        command.env("XDG_DATA_DIRS", std::env::join_paths(folders).unwrap());
        command
    };
    assert_eq!(scheme_in_use(site.command("").env("XDG_DATA_DIRS", "first")), "model");
    assert_eq!(scheme_in_use(&mut command("")), "L1D_CC");
    Ran::of(&mut command(&format!("{TUNING} {RARE} --retune --scheme STOCKHAM"))).exits(0);
    assert_eq!(scheme_in_use(&mut command("")), "STOCKHAM");
    assert_eq!(site.read("first/fftune/site.db"), before);
}

#[test]
fn an_installation_reads_the_files_under_its_prefix() {
    let site = Site::new();
    tune_by(&site, "L1D_CR", "prefix/share/fftune/site.db");
    std::fs::create_dir(site.path("prefix/bin")).unwrap();
    Ran::of(Command::new("cp").arg(TUNE).arg(site.path("prefix/bin"))).exits(0);
    let mut installed = site.program(site.path("prefix/bin/tune").to_str().unwrap());
    assert_eq!(scheme_in_use(&mut installed), "L1D_CR");
}

#[test]
fn one_file_is_compared_with_the_defaults_and_removes_none() {
    let site = Site::new();
    tune_by(&site, "STOCKHAM", "new.db");
    assert_eq!(column(&site.json("db diff new.db"), "problem"), [RARE]);
    assert!(!site.ok("db diff new.db").out.contains("removed"));
}

#[test]
fn an_absent_gpu_comes_with_what_can_be_done_without_it() {
    let site = Site::new();
    for command in ["", "bench", "verify"] {
        site.run(&format!("{command} --arch gfx90a --lengths 8192"))
            .exits(3)
            .says("tune compile PROBLEMS --arch gfx90a --db")
            .says("run this command on a machine that has one");
    }
}

#[test]
fn compressed_rows_and_lists_are_read() {
    let site = site_with_logs();
    tune_by(&site, "STOCKHAM", "a.db");
    let rows = site.ok("db export --db a.db").out;
    site.write("suite.txt", &rows);
    Ran::of(Command::new("gzip").arg(site.path("suite.txt")).arg(site.path("all.log"))).exits(0);
    site.ok("db import suite.txt.gz --db b.db");
    assert_eq!(site.ok("db export --db b.db").out, rows);
    site.ok("explain --arch cpu --problems all.log.gz").says(FREQUENT);

    let whole = site.read("suite.txt.gz");
    std::fs::write(site.path("cut.txt.gz"), &whole[..whole.len() - 4]).unwrap();
    site.run("db import cut.txt.gz --db c.db").exits(2).says("cut.txt.gz");
}
