//! Tuning on the `cpu` back end.

use super::*;
use std::io::{BufRead, BufReader};

const TUNING: &str = "--backend cpu --mode rapid --kernels 6 --db a.db";

#[test]
fn winners_are_stored_used_and_kept() {
    let site = Site::new();
    let tuning = format!("{TUNING} --lengths 64 12x10 64 --batch 4");
    let first = site.json(&format!("{tuning} --trace trace.jsonl"));
    assert_eq!(column(&first, "status"), ["tuned", "tuned"]);
    let figure = |field: &str| first[1][field].as_f64().unwrap();
    assert!(figure("time_us") <= figure("default_us") && figure("candidates") > 1.0);
    let candidates: u64 = first.iter().map(|object| object["candidates"].as_u64().unwrap()).sum();
    assert_eq!(site.read("trace.jsonl").lines().count() as u64, candidates);

    let explained =
        site.json("explain --arch cpu --db a.db --lengths 64 12x10 --batch 4 --inverse");
    assert_eq!(column(&explained, "source"), ["measured"; 2]);
    assert_eq!(column(&explained, "recipe"), column(&first, "recipe"));
    assert_eq!(column(&site.json(&tuning), "status"), ["kept"; 2]);
    site.ok(&format!("{tuning} --retune")).says("2 tuned").says("speed-up");
}

#[test]
fn a_scheme_or_a_recipe_confines_the_search() {
    let site = Site::new();
    let within = site.json(&format!("{TUNING} --lengths 256 --scheme L1D_TRTRT"));
    assert!(column(&within, "recipe")[0].starts_with("L1D_TRTRT"));
    let exact = site.json(&format!("{TUNING} --lengths 1024 --recipe L1D_CC(split=8)"));
    assert!(
        column(&exact, "recipe")[0].starts_with("L1D_CC(split=8") && exact[0]["candidates"] == 1
    );

    let ran = site.run(&format!("{TUNING} --json --lengths 64 8x8 --scheme 2D_RC")).exits(2);
    assert_eq!(column(&ran.objects(), "status"), ["failed", "tuned"]);
}

#[test]
fn what_the_budget_leaves_unfinished_is_resumed() {
    let site = Site::new();
    site.ok(&format!("{TUNING} --lengths 16"));
    let statuses = |options| {
        column(&site.json(&format!("{TUNING} --lengths 16 32 {options}")), "status").join(" ")
    };
    assert_eq!(statuses("--budget 0s"), "kept unfinished");
    assert_eq!(statuses("--budget 10m"), "kept tuned");
}

#[test]
fn an_exhaustive_search_goes_further_and_ends_with_its_space() {
    let site = Site::new();
    let candidates = |mode| {
        let tuning = format!(
            "--backend cpu --db a.db --retune --lengths 4 --batch 64 --scheme STOCKHAM --kernels 2 --mode {mode}"
        );
        site.json(&tuning)[0]["candidates"].as_u64().unwrap()
    };
    assert!(candidates("exhaustive") > candidates("normal"));
}

#[test]
fn a_slurm_array_task_tunes_its_shard() {
    let site = Site::new();
    let variables = [("ID", "4"), ("MIN", "3"), ("MAX", "5"), ("STEP", "1"), ("COUNT", "3")];
    let mut command = site.command(&format!("{TUNING} --json --lengths 1 2 3 4 5"));
    command.envs(variables.map(|(name, value)| (format!("SLURM_ARRAY_TASK_{name}"), value)));
    let objects = Ran::of(&mut command).exits(0).says("2/3").objects();
    assert_eq!(column(&objects, "problem"), ["c2c:f32:2:batch=1:out", "c2c:f32:5:batch=1:out"]);
}

#[test]
fn a_signal_stops_the_run_and_keeps_what_was_tuned() {
    for signal in ["-INT", "-TERM"] {
        let site = Site::new();
        let lengths: Vec<_> = (2..200).map(|length| length.to_string()).collect();
        let mut command = site.command(&format!("{TUNING} --json --lengths {}", lengths.join(" ")));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut objects = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let first = objects.next();
        Ran::of(site.program("/bin/sh").arg("-c").arg(format!("kill {signal} {}", child.id())))
            .exits(0);
        let objects: Vec<_> = first.into_iter().chain(objects).collect();
        Ran::from(child.wait_with_output().unwrap()).exits(1).says("signal");

        let statuses = column(&objects, "status");
        let tuned = statuses.iter().take_while(|status| **status == "tuned").count();
        assert_eq!(statuses[tuned..], vec!["unfinished"; lengths.len() - tuned]);
        assert_eq!(site.json("db list --db a.db").len(), tuned);
    }
}

#[test]
fn a_winner_in_a_later_file_is_kept() {
    let site = Site::new();
    let tuned = site.json(&format!("{TUNING} --lengths 16"));
    let both = site.json(&format!("--db mine.db {TUNING} --lengths 16 8"));
    assert_eq!(column(&both, "status"), ["kept", "tuned"]);
    assert_eq!(both[0]["recipe"], tuned[0]["recipe"]);
    assert_eq!(site.json("db list --db mine.db").len(), 1);
}

#[test]
fn the_smallest_search_times_what_a_rule_would_choose() {
    let site = Site::new();
    site.ok(&format!("{TUNING} 256 --recipe STOCKHAM"));
    site.write("a.tuning", "fftune-tuning\t1\nrule\t0\tcpu\trank=1 x=256\tL1D_TRTRT(split=2)\t\n");
    site.ok("db import a.tuning --db a.db");
    site.ok("--backend cpu --kernels 1 --db a.db --retune --trace trace.jsonl 256");
    let second = site.read("trace.jsonl").lines().nth(1).unwrap().unwrap();
    let second: Value = serde_json::from_str(&second).unwrap();
    assert!(second["step"] == "rule" && second["time_us"].is_f64(), "{second}");
    assert!(second["recipe"].as_str().unwrap().starts_with("L1D_TRTRT(split=2"), "{second}");
}

/// Root could write into the site's file, and must not either.
#[test]
fn a_read_only_site_file_is_used_but_never_written() {
    let site = Site::new();
    site.ok(&format!("{TUNING} 16"));
    Ran::of(Command::new("chmod").arg("a-w").arg(site.0.path().join("a.db"))).exits(0);
    let before = site.read("a.db");
    let mut command = site.command("--backend cpu --kernels 2 --json 16 8");
    let ran = Ran::of(command.env("FFTUNE_DB", "a.db")).exits(0).says("a.db is read-only");
    assert_eq!(column(&ran.objects(), "status"), ["kept", "tuned"]);
    assert!(site.read("a.db") == before);
    let own = site.json("db list --db .local/share/fftune/tuning.db");
    assert_eq!(column(&own, "problem"), ["c2c:f32:8:batch=1:out"]);
}

/// Tunes on a stand-in whose kernels take 5 ms and compute nothing, which is right for length 1 in
/// place. Also returns the times that are stored.
fn tune_with_fault(fault: &str) -> (Ran, Vec<f64>) {
    let site = Site::new();
    site.build_stand_in("timed");
    let mut command =
        site.on_stand_in("--backend hip --kernels 2 --db a.db c2c:f32:1:batch=999:in");
    let ran = Ran::of(command.env("STAND_IN_FAULT", fault));
    let file = rusqlite::Connection::open(site.0.path().join("a.db")).unwrap();
    let tables = ["winners", "kernels", "measurements"];
    let query = tables.map(|table| format!("SELECT time_us FROM {table} WHERE time_us NOT NULL"));
    let mut query = file.prepare(&query.join(" UNION ")).unwrap();
    (ran, query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect())
}

#[test]
#[ignore = "needs HIP's headers"]
fn hip_stand_in_is_timed_truly_whether_or_not_its_graphs_work() {
    for fault in ["", "empty-graphs", "no-capture"] {
        let (ran, times) = tune_with_fault(fault);
        let ran = ran.exits(0).says("1 tuned");
        assert_eq!(ran.notes.contains("graphs do not work"), !fault.is_empty(), "{ran:#?}");
        assert_eq!(times, [5000.0], "{fault}");
    }
}

#[test]
#[ignore = "needs HIP's headers"]
fn hip_stand_in_times_far_below_a_copy_are_never_stored() {
    for (fault, cause) in [("stopped-timer", "events or graphs"), ("idle-kernels", "their work")] {
        let (ran, times) = tune_with_fault(fault);
        ran.exits(1).says("copying half of its bytes takes").says(cause);
        assert_eq!(times, [0.0; 0], "{fault}");
    }
}

/// The stand-in checks each call and runs no kernel, so every result is wrong.
#[test]
#[ignore = "needs HIP's headers"]
fn hip_stand_in_devices_share_a_list_and_store_no_wrong_winner() {
    let site = Site::new();
    site.build_stand_in("checking");
    let failing = |arguments: &str| {
        let mut command = site.on_stand_in(&format!(
            "{arguments} --backend hip --json --lengths 8 16 32 8x8 16x8 8x4x4"
        ));
        let ran = Ran::of(&mut command).exits(1);
        assert!(!ran.notes.contains("died"), "{}", ran.notes);
        ran.objects()
    };
    let tuned = failing("--device 0,1 --mode rapid --kernels 8 --placement in --db a.db");
    assert_eq!(column(&tuned, "status"), ["failed"; 6]);
    assert!(site.json("db list --db a.db").is_empty());
    site.ok("db export --db a.db").says("stand-in 0").says("stand-in 1").says("wrong");
    assert!(
        failing("bench").iter().all(|object| object["ok"] == false && object["floor_us"].is_f64())
    );
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_tuning_stores_a_winner_that_bench_then_uses() {
    let site = Site::new();
    let json = |arguments: &str| {
        let mut command =
            site.command(&format!("{arguments} --lengths 65536 --batch 64 --db a.db --json"));
        Ran::of(command.envs(std::env::vars_os())).exits(0).objects().remove(0)
    };
    let (tuned, benched) = (json("--mode rapid"), json("bench"));
    assert_ne!(site.json("db list --db a.db")[0]["arch"], "cpu");
    assert_eq!((&benched["source"], &benched["recipe"]), (&"measured".into(), &tuned["recipe"]));
}

#[test]
fn unvouched_pipelines_need_the_flag_but_a_stored_winner_does_not() {
    const RECIPE: &str = "L1D_CR[STOCKHAM(lag=80),_]";
    const PROBLEM: &str = "c2c:f32:1024:batch=24:out";
    let site = Site::new();
    let verify = format!("verify --backend interpreter --arch gfx90a {PROBLEM}");
    site.run(&format!("{verify} --recipe {RECIPE}")).exits(2).says("not been verified");
    let verified = site.json(&format!("{verify} --recipe {RECIPE} --pipelines"));

    let model = fftune::internal::devices::DeviceDescription::named("gfx90a").unwrap().model;
    let (generator, recipe) = (fftune_kernels::GENERATOR_VERSION, column(&verified, "recipe")[0]);
    let device = format!("device\tgfx90a\t{model}\t110\tmade up\tmade up\t{generator}\t2026-01-01");
    let winner = format!("winner\t{PROBLEM}\tcache sparse unit\t9\t10\t0\trapid\t{recipe}");
    site.write("a.tuning", &format!("fftune-tuning\t1\n{device}\n{winner}\n"));
    site.ok("db import a.tuning --db a.db");
    site.ok("db prune --db a.db");
    assert_eq!(column(&site.json(&format!("{verify} --db a.db")), "recipe"), [recipe]);
}
