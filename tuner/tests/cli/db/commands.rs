//! `tune db`, and the files that the other commands find.

use super::*;

const TUNING: &str = "--backend cpu --mode rapid --lengths 16";

#[test]
fn a_tuned_file_round_trips_through_text() {
    let site = Site::new();
    site.ok(&format!("{TUNING} 8x8 --db a.db"));
    let text = site.ok("db export --db a.db").out;
    assert!(
        ["\nwinner\t", "\nkernel\t", "\ntried\t"].iter().all(|row| text.contains(row)),
        "{text}"
    );
    site.write("a.tuning", &text);
    let piped = std::fs::File::open(site.0.path().join("a.tuning")).unwrap();
    Ran::of(site.command("db import - a.tuning a.db --db b.db").stdin(piped)).exits(0);
    assert_eq!(site.ok("db export --db b.db").out, text);
    site.ok("db diff a.db b.db").says("same rows");
    site.ok("db check --db b.db").says("b.db: ok; 2 winners");
    assert_eq!(site.json("explain --arch cpu --lengths 8x8 --db b.db")[0]["source"], "measured");
}

#[test]
fn export_can_keep_to_what_planning_reads() {
    let site = Site::new();
    let kernel = |bytes, time_us, width| {
        format!("kernel\tshape\tcache full unit\t{bytes}\t{time_us}\t0\tSTOCKHAM(width={width})\n")
    };
    let tried = "tried\tc2c:f32:64:batch=1:out\tok\t2\t0\t9\t\tSTOCKHAM\n";
    site.database("a.db", &[&kernel(10, 2, 1), &kernel(20, 3, 2), tried].concat());
    let text = site.ok("db export --db a.db --no-measurements --fastest-kernels").out;
    assert_eq!(text, format!("{HEAD}{}", kernel(20, 3, 2)));
    assert_eq!(site.ok("db export --db a.db --arch cpu").out, "fftune-tuning\t1\n");
}

#[test]
fn merge_keeps_the_faster_winner_in_either_order_and_diff_shows_it() {
    let site = Site::new();
    site.database("a.db", &(winner(64, 5.0, "STOCKHAM") + &winner(32, 1.0, "STOCKHAM")));
    site.database("b.db", &(winner(64, 4.0, "L1D_CC") + &winner(16, 1.0, "STOCKHAM")));
    site.ok("db merge a.db b.db --db ab.db").says("3 winners");
    site.ok("db merge b.db a.db ab.db --db ba.db");
    site.ok("db merge ba.db --db ba.db");
    assert_eq!(site.ok("db export --db ab.db").out, site.ok("db export --db ba.db").out);
    assert_eq!(
        column(&site.json("db list --db ab.db"), "recipe"),
        ["STOCKHAM", "STOCKHAM", "L1D_CC"]
    );
    let changes = site.json("db diff a.db b.db");
    assert_eq!(column(&changes, "change"), ["added", "removed", "changed"]);
    assert_eq!([&changes[2]["old_us"], &changes[2]["new_us"]], [5.0, 4.0]);
    site.ok("db diff a.db b.db").says("1.25");
    site.run("db diff").exits(2);
    site.run("db diff site.db b.db").exits(2).says("give one file, as in `tune db diff b.db`");
}

#[test]
fn no_merge_brings_back_a_winner_that_was_retuned() {
    for files in ["--db new.db", "--db apart.db --db new.db"] {
        let site = Site::new();
        site.ok(&format!("{TUNING} --db old.db"));
        site.sql("old.db", "UPDATE winners SET time_us = 0.0005");
        site.ok("db merge old.db --db new.db");
        let retuned = site.json(&format!("{TUNING} --retune {files}")).remove(0);
        let new = files.split(' ').nth(1).unwrap();
        site.ok(&format!("db prune --measurements --db {new}"));
        site.write("new.tuning", &site.ok(&format!("db export --db {new}")).out);
        for (sources, target) in [
            ("old.db new.tuning", "a.db"),
            ("new.tuning old.db", "b.db"),
            ("old.db", new),
            (new, "old.db"),
        ] {
            site.ok(&format!("db merge {sources} --db {target}"));
            assert_eq!(
                site.json(&format!("db list --db {target}"))[0]["time_us"],
                retuned["time_us"]
            );
        }
    }
}

#[test]
fn one_bad_file_leaves_the_target_as_it_was() {
    let site = Site::new();
    site.database("a.db", &winner(64, 5.0, "STOCKHAM"));
    site.write("good.tuning", &(HEAD.to_owned() + &winner(32, 1.0, "STOCKHAM")));
    site.write("bad.tuning", &(HEAD.to_owned() + &winner(32, 1.0, "STOCKHAM(")));
    site.write("notes.txt", "my notes");
    let before = site.read("a.db");
    for (bad, cause) in [
        ("bad.tuning", "line 3"),
        ("notes.txt", "is not"),
        ("gone", "No such file"),
        (".", "directory"),
    ] {
        site.run(&format!("db import good.tuning {bad} --db a.db")).exits(2).says(bad).says(cause);
    }
    assert!(site.read("a.db") == before);
}

#[test]
fn no_command_overwrites_a_file_that_is_foreign_newer_or_damaged() {
    let site = Site::new();
    for name in ["good.db", "newer.db", "cut.db"] {
        site.database(name, &winner(64, 5.0, "STOCKHAM"));
    }
    site.sql("newer.db", "PRAGMA user_version = 99");
    site.sql("foreign.db", "CREATE TABLE bookmarks (address)");
    std::fs::write(site.0.path().join("cut.db"), &site.read("cut.db")[..6000]).unwrap();
    site.write("notes.txt", "my notes");
    for name in ["newer.db", "foreign.db", "cut.db", "notes.txt"] {
        let before = site.read(name);
        for command in [TUNING, "db merge good.db", "db prune --code", "db check"] {
            site.run(&format!("{command} --db {name}")).exits(1).says(name);
        }
        site.ok(&format!("explain --arch cpu --lengths 64 --db {name}")).says("warning").says(name);
        assert!(site.read(name) == before, "{name}");
    }
}

#[test]
fn check_finds_illegal_rows_and_prune_removes_only_those() {
    let site = Site::new();
    let tried = "tried\tc2c:f32:64:batch=1:out\tok\t2\t0\t9\t\tL1D_CC(split=7)\n";
    site.database(
        "a.db",
        &(winner(64, 5.0, "L1D_CC(split=7)") + &winner(32, 1.0, "STOCKHAM") + tried),
    );
    site.sql("a.db", "INSERT INTO code VALUES ('some key', '', 'no checksum', x'00')");
    site.run("db check --db a.db").exits(1).says("c2c:f32:64").says("checksum").says("2 errors");
    site.ok("db prune --db a.db --dry-run").says("would remove 1 winner");
    site.ok("db prune --db a.db").says("removed 1 winner and 1 compiled kernel");
    site.ok("db check --db a.db").says("ok; 1 winner, 1 measurement");
    site.ok("db prune --db a.db --measurements").says("removed 1 measurement and");
    site.run("db prune --db a.db --before yesterday").exits(2);
    site.ok("db prune --db a.db --model imaginary --arch cpu").says("no rows");
    site.ok("db prune --db a.db --before 2026-01-02").says("1 winner");
}

#[test]
fn a_value_of_the_wrong_type_spoils_only_its_row() {
    let tried = "tried\tc2c:f32:64:batch=1:out\tok\t2\t0\t9\t\tSTOCKHAM\n";
    let rule = "rule\t1\t*\trank=2\t2D_RC\n";
    let rows = [&winner(64, 5.0, "STOCKHAM"), &winner(32, 1.0, "STOCKHAM"), tried, rule].concat();
    for (edit, fault) in [
        ("winners SET default_us = '' WHERE time_us = 5", "c2c:f32:64:batch=1:out', model"),
        ("winners SET problem = x'00' WHERE time_us = 5", "problem = a blob is of the wrong type"),
        ("measurements SET samples = 1.5", "samples = 1.5 is of the wrong type"),
        ("rules SET note = CAST(x'ff' AS TEXT)", "rules with arch = '*', position = 1"),
    ] {
        let site = Site::new();
        site.database("a.db", &rows);
        site.sql("a.db", &format!("UPDATE {edit}"));
        site.run("db check --db a.db").exits(1).says(fault).says("1 error");
        for command in ["db list", "db export", "report --out -"] {
            site.ok(&format!("{command} --db a.db")).says("warning").says(fault).says("32:");
        }
        site.ok("db merge a.db --db b.db").says(fault);
        site.ok("db prune --db a.db --dry-run").says("would remove 1 unreadable row");
        site.ok("db prune --db a.db").says(fault).says("removed 1 unreadable row");
        site.ok("db check --db a.db");
        site.ok("db diff a.db b.db").says("same rows");
    }
}

#[test]
fn tuning_replaces_a_winner_that_cannot_be_read() {
    let site = Site::new();
    site.ok(&format!("{TUNING} --db a.db"));
    site.sql("a.db", "UPDATE winners SET default_us = ''");
    site.ok("explain 16 --arch cpu --db a.db").says("default_us = '' is of the wrong type");
    assert_eq!(site.json(&format!("{TUNING} --db a.db"))[0]["status"], "tuned");
    site.ok("db check --db a.db");
}

#[test]
fn an_export_imports_after_an_editor_or_a_spreadsheet_has_saved_it() {
    let text = HEAD.to_owned() + &winner(64, 5.0, "STOCKHAM");
    let utf_16 = format!("\u{feff}{text}").replace('\n', "\r\n");
    for saved in [
        format!("{}\n{text}", "# Tuned for Zoë\n".repeat(50)).into_bytes(),
        text.replace('\n', "\t\t\n").into_bytes(),
        format!("\u{feff}{text}\u{feff}{text}").into_bytes(),
        utf_16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        let site = Site::new();
        std::fs::write(site.0.path().join("a.tuning"), saved).unwrap();
        site.ok("db import a.tuning --db a.db");
        assert_eq!(site.ok("db export --db a.db").out, text);
        site.run(&format!("{TUNING} --trace a.tuning")).exits(2).says("left as it is");
    }
}

#[test]
fn explain_says_whether_a_time_was_measured() {
    let site = Site::new();
    let time_us = site.json(&format!("{TUNING} --db a.db"))[0]["time_us"].clone();
    let explain = "explain 16 c2c:f32:16:batch=2 --arch cpu --db a.db";
    let plans = site.json(explain);
    assert_eq!([&plans[0]["time_us"], &plans[1]["time_us"]], [&time_us, &Value::Null]);
    let measured = format!("time: {:.2} us, measured", time_us.as_f64().unwrap());
    site.ok(explain).says(&measured).says("us, estimated");
}

#[test]
fn timings_of_an_older_generator_are_flagged_but_used() {
    let site = Site::new();
    site.database("a.db", &winner(64, 5.0, "STOCKHAM"));
    site.sql(
        "a.db",
        &format!("UPDATE winners SET generator = {}", fftune_kernels::GENERATOR_VERSION - 1),
    );
    site.ok("db check --db a.db").says("older kernel generator");
    assert_eq!(site.json("explain --arch gfx90a --lengths 64 --db a.db")[0]["source"], "nearby");
    site.ok("db prune --db a.db --older-generator").says("1 winner");
}

#[test]
fn the_defaults_pass_their_own_check() {
    let site = Site::new();
    site.ok("db check").says("<defaults>: ok");
    assert!(column(&site.json("db list --rules"), "arch").contains(&"gfx90a"));
}

#[test]
fn files_come_from_the_options_or_else_the_environment_and_then_the_home() {
    let site = Site::new();
    let imported = |split| format!("imported\tgfx90a\tc2c:f32:65536\tL1D_CC(split={split})\n");
    let split = |list: &str, options: &str| {
        let mut command =
            site.command(&format!("explain --arch gfx90a --lengths 65536 --json {options}"));
        Ran::of(command.env("FFTUNE_DB", list)).exits(0).objects()[0]["split"].clone()
    };
    assert_eq!(split("", ""), 256);
    site.write("own.tuning", &(HEAD.to_owned() + &imported(64)));
    site.ok("db import own.tuning").says(".local/share/fftune/tuning.db");
    site.database("site.db", &imported(128));
    site.database("given.db", &imported(512));
    assert_eq!(split("", ""), 64);
    assert_eq!(split("gone.db::site.db:given.db", ""), 128);
    assert_eq!(split("site.db", "--db given.db"), 512);
    site.database("a:b.db", &imported(1024));
    assert_eq!(split(r"a\:b.db:site.db", ""), 1024);
}

#[test]
fn a_tilde_is_the_home_folder_in_every_name() {
    let site = Site::new();
    let home = site.0.path().join("home");
    let run = |list: &str, arguments: &str| {
        Ran::of(site.command(arguments).env("HOME", &home).env("FFTUNE_DB", list))
    };
    run("", &format!("{TUNING} --db ~/a.db")).exits(0);
    run("~/b.db", &format!("{TUNING} --trace=~/trace")).exits(0);
    run("", "db merge ~/a.db ~/b.db --db=~/c.db").exits(0).says("1 winner");
    run("~/c.db", "db list").exits(0).says("c2c:f32:16:");
    run("~/c.db", "report --out ~/page").exits(0);
    for (list, option) in [("gone.db:~/c.db", ""), ("", "--db ~/c.db")] {
        let plans = run(list, &format!("explain 16 --arch cpu --json {option}")).objects();
        assert_eq!(plans[0]["source"], "measured");
    }
    run("", &format!("{TUNING} --db ~other/a.db")).exits(2).says("only a shell expands ~other");
    run("~other/a.db", TUNING).exits(1).says("only a shell expands ~other");
    assert_eq!([site.0.path(), &home].map(|it| it.read_dir().unwrap().count()), [1, 5]);
}

#[test]
fn variables_do_what_no_defaults_and_prefer_rules_do() {
    let site = Site::new();
    for (problem, option, variable) in [
        ("4096 --batch 8192 --arch sm_90", "--no-defaults", "FFTUNE_NO_DEFAULTS"),
        ("8192 --batch 4096 --arch gfx90a", "--prefer-rules", "FFTUNE_PREFER_RULES"),
    ] {
        let plan = |option: &str, value: &str| {
            let mut command = site.command(&format!("explain --json {problem} {option}"));
            Ran::of(command.env(variable, value)).exits(0)
        };
        let (usual, changed) = (plan("", "").out, plan(option, "0").out);
        assert_ne!(usual, changed);
        assert_eq!(plan("", "1").out, changed);
        assert_eq!(plan("", "0").out, usual);
        assert_eq!(plan("", "perhaps").says("is ignored").out, usual);
    }
}

#[test]
fn planning_needs_no_home_and_writes_nothing_in_one() {
    let site = Site::new();
    let verify = "verify --backend cpu --lengths 64";
    let quiet =
        |command: &mut Command| assert!(!Ran::of(command).exits(0).notes.contains("warning"));
    quiet(&mut site.command(verify));
    quiet(site.command(verify).env_remove("HOME"));
    // Not even root can write beneath a file.
    quiet(site.command(verify).env("HOME", "/dev/null"));
    assert_eq!(std::fs::read_dir(&site.0).unwrap().count(), 0);
    Ran::of(site.command(TUNING).env_remove("HOME")).exits(2).says("--db");
}

/// The test runs itself as the application.
#[test]
fn the_problem_log_of_many_processes_can_be_tuned() {
    if std::env::var_os("IS_THE_APPLICATION").is_some() {
        let planner = fftune::Planner::new(&fftune::Device::cpu().unwrap());
        for text in ["c2c:f32:12", "r2c:f64:4x4:batch=3:in", "c2c:f32:12"] {
            planner.plan(&text.parse().unwrap()).unwrap();
        }
        return;
    }
    let site = Site::new();
    let start = |log: &str| {
        let mut command = site.program(std::env::current_exe().unwrap().to_str().unwrap());
        command.arg("the_problem_log_of_many_processes").stdout(Stdio::null());
        command.env("IS_THE_APPLICATION", "1").env("FFTUNE_LOG_PROBLEMS", log).spawn().unwrap()
    };
    let logs = ["own-%p.log", "no/such/directory.log"].into_iter().chain(["shared.log"; 8]);
    let mut children: Vec<_> = logs.map(start).collect();
    assert!(children.iter_mut().all(|child| child.wait().unwrap().success()));
    let lines = |name: &str| String::from_utf8(site.read(name)).unwrap().lines().count();
    assert_eq!((lines("shared.log"), lines(&format!("own-{}.log", children[0].id()))), (16, 2));
    site.ok("--backend cpu --mode rapid --problems shared.log --db a.db");
    assert_eq!(site.json("db list --db a.db").len(), 2);
}

#[test]
fn a_radix_of_zero_is_passed_over_named_and_pruned() {
    let site = Site::new();
    let (problem, recipe) = ("c2c:f32:64:batch=1:out", "STOCKHAM(radices=0)");
    site.database(
        "zero.db",
        &format!("rule\t1\tgfx*\trank=1\t{recipe}\n{}", winner(64, 2.5, recipe)),
    );
    site.run(&format!("explain --arch gfx90a {problem} --recipe {recipe}"))
        .exits(2)
        .says("no factorisation");
    site.ok(&format!("explain --arch gfx90a {problem} --db zero.db"))
        .says("rule 1 is not used: the recipe does not fit: radix 0");
    site.run("db check --db zero.db").exits(1).says(problem).says("rule 1 for gfx*");
    site.ok("db prune --db zero.db");
    assert!(!site.ok("db export --db zero.db").out.contains(recipe));
}
