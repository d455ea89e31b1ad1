//! Problems with expressions, sums and integer input, through every command.

use super::run::{array, run_at, save, site_with_array};
use super::*;

const WELCH: &str =
    "64 --kind r2c --batch 12 --idist 16 --load x*w --store abs2(x) --operand w=real[64] --sum 0";
const WELCH_TEXT: &str =
    "r2c:f32:64:batch=12:out:idist=16:load=x*w:store=abs2(x):operand.w=real[64]:sum=0";
/// It has signs that mean something to CSV, HTML and a shell.
const MASKED: &str = "c2c:f32:16:batch=4:out:store=where(abs(x)<script,x,-x/2):operand.script=real";

fn problems(site: &Site, arguments: &str) -> Vec<String> {
    let plans = site.json(&format!("explain --arch cpu {arguments}"));
    column(&plans, "problem").into_iter().map(String::from).collect()
}

#[test]
fn options_columns_and_lines_give_the_same_problems() {
    let site = Site::new();
    assert_eq!(problems(&site, WELCH), [WELCH_TEXT]);
    site.write(
        "list.csv",
        "Kind,Lengths,Batch,idist,odist,Load,Store,Operands,Sum,Overlap add,istorage\n\
         r2c,64,12,16,,x * w,abs2(x),w=real[64],0.0,no,\n\
         ,16,4,,,,\"where(abs(x) < script, x, -x / 2)\",script=real,,,\n\
         c2r,8,3,,2,-x*s,x*w,\"s = complex, w=u8[3, 8]\",,yes,i16\n",
    );
    let istft = "c2r:f32:8:batch=3:out:istorage=i16:odist=2:load=-x*s:store=x*w\
                 :operand.s=complex:operand.w=u8[3x8]:overlap-add";
    assert_eq!(problems(&site, "--problems list.csv"), [WELCH_TEXT, MASKED, istft]);
    let named_like_a_column = "conv:f32:8:batch=1:out:spectrum=where(x,shape,0):operand.shape=real";
    site.write("lines.txt", &format!("{named_like_a_column}\n\"{MASKED}\"\n8\n"));
    let lines = problems(&site, "--problems lines.txt");
    assert_eq!(lines, [named_like_a_column, MASKED, "c2c:f32:8:batch=1:out"]);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let site = Site::new();
    site.write("list.csv", "lengths,store,batch\n8,max(abs(x),1)\n");
    for (arguments, cause) in [
        ("8 --load x*w", "x*<HERE>w"),
        ("8 --load x*w --operand w", "is not like w=real[400]"),
        ("8 --load x*w --operand w=w.npy", "only `tune run` takes data"),
        ("8 --load x*w --operand w=real[5]", "does not broadcast"),
        ("8 --batch 2 --sum 1", "axis 1 is transformed"),
        ("8 --batch 2 --sum all", "invalid sum"),
        ("8 --spectrum x", "it is for conv and rconv"),
        ("--problems list.csv", "line 2"),
    ] {
        site.run(&format!("verify --arch cpu {arguments}")).exits(2).says(cause);
    }
}

#[test]
fn every_candidate_is_verified_on_the_host() {
    let rows =
        Site::new().json(&format!("verify {WELCH} --arch cpu --all-candidates --mode rapid"));
    assert!(rows.len() > 2 && rows.iter().all(|row| row["ok"] == true), "{rows:?}");
}

#[test]
fn the_list_for_the_sanitizer_is_right_fused_and_not() {
    let site = Site::new();
    site.write("list.csv", include_str!("../../../benches/lists/expressions.csv"));
    let device = "--arch sm_90 --backend interpreter";
    let rows =
        site.json(&format!("verify --problems list.csv {device} --all-candidates --mode rapid"));
    assert!(rows.iter().all(|row| row["ok"] == true), "{rows:?}");
    let recipes = column(&rows, "recipe").concat();
    for part in ["MAP(fuse=next", "MAP(fuse=previous", "MAP(fuse=off", "SUM("] {
        assert!(recipes.contains(part), "{part}");
    }
}

#[test]
fn fused_and_unfused_are_timed_and_the_winner_survives_every_form() {
    let site = Site::new();
    let tuned = site.json(&format!("{MASKED} --arch cpu --mode rapid --db a.db")).remove(0);
    assert_eq!(tuned["status"], "tuned");
    let text = site.ok("db export --db a.db").out;
    let was_timed = |fuse: &str| {
        let mut tried = text.lines().filter(|line| line.starts_with("tried"));
        tried.any(|line| line.contains(MASKED) && line.contains(&format!("MAP(fuse={fuse}")))
    };
    assert!(was_timed("prev") && was_timed("off"), "{text}");

    site.write("a.tuning", &text);
    site.ok("db import a.tuning --db b.db");
    site.ok("db merge b.db --db c.db");
    site.ok("db check --db c.db");
    assert_eq!(site.ok("db export --db c.db").out, text);
    assert_eq!(column(&site.json("db list --db c.db"), "problem"), [MASKED]);
    let plan = site.json(&format!("explain {MASKED} --arch cpu --db c.db")).remove(0);
    assert_eq!((&plan["source"], &plan["recipe"]), (&"measured".into(), &tuned["recipe"]));
    let page = site.ok("report --db c.db --out -").says("abs(x)&lt;script").out;
    assert!(!page.contains("<script"));
}

#[test]
fn a_benchmark_says_that_there_is_no_peer() {
    let bench = format!("bench {WELCH} --arch cpu --against rustfft --sample-for 1ms --json");
    let row = Site::new().ok(&bench).says("RustFFT was not timed: it has no equivalent").objects();
    assert_eq!(column(&row, "problem"), [WELCH_TEXT]);
    assert!(row[0]["peer_us"].is_null() && row[0]["floor_us"].as_f64() > Some(0.0));
}

#[test]
fn in_a_benchmark_store_before_a_problem_keeps_the_times() {
    let site = Site::new();
    let bench = "bench --arch cpu --against rustfft --sample-for 1ms --db a.db --store 16";
    site.ok(bench).says("storing the times");
    site.ok("db export --db a.db").says("peer\tc2c:f32:16:");
}

#[test]
fn run_takes_files_and_numbers_and_shapes_its_output() {
    let site = site_with_array("<f8", "(2, 2)", &[1., 2., 3., 5.]);
    save(&site, "w.npy", "<f4", "(3, 1, 1)", bytemuck::cast_slice(&[1f32, 2., 10.]));
    save(&site, "m.npy", "|b1", "(2,)", &[1, 0]);
    let run = |arguments: &str| run_at(&site, &format!("--axes -1 {arguments}")).unwrap();
    let broadcast = "--load x*w --store real(x) --operand w=w.npy";
    let rows = [3., -1., 8., -2., 6., -2., 16., -4., 30., -10., 80., -20.];
    assert_eq!(run(broadcast), array("<f8", "(3,2,2,)", &rows));
    assert_eq!(
        run(&format!("{broadcast} --sum 0")),
        array("<f8", "(2,2,)", &[39., -13., 104., -26.])
    );
    let summed = [11., -3., 22., -6., 110., -30.];
    assert_eq!(run(&format!("{broadcast} --sum -2")), array("<f8", "(3,2,)", &summed));
    let masked = run("--store where(m,x*s,0) --operand m=m.npy --operand s=1+2j");
    assert_eq!(masked, array("<c16", "(2,2,)", &[3., 6., 0., 0., 8., 16., 0., 0.]));

    let frames = "r2c:f64:2:batch=2:odist=1:store=real(x)*m:operand.m=real[2]:overlap-add";
    let added = run_at(&site, &format!("{frames} --operand m=m.npy")).unwrap();
    assert_eq!(added, array("<f8", "(3,)", &[3., 8., 0.]));
    for (operands, cause) in [
        ("", "m has no data: give --operand m=FILE.npy"),
        ("--operand m=2", "m is real[2], but was given a number"),
        ("--operand m=w.npy", "float32 in shape (3, 1, 1)"),
        ("--operand m=m.npy --operand m=m.npy", "given twice"),
        ("--operand m=m.npy --operand v=1", "has no \"v\""),
        ("--operand m=missing.npy", "missing.npy"),
    ] {
        run_at(&site, &format!("{frames} {operands}")).unwrap_err().exits(2).says(cause);
    }
}

#[test]
fn run_reads_integers_as_they_are_stored() {
    let site = Site::new();
    save(&site, "a.npy", "<i2", "(2, 2)", bytemuck::cast_slice(&[-300i16, 1, 2, 5]));
    let pairs = run_at(&site, "--kind c2c --istorage i16 --precision f64").unwrap();
    assert_eq!(pairs, array("<c16", "(2,)", &[-298., 6., -302., -4.]));
    let reals = run_at(&site, "--kind c2c --itype R --istorage i16 --batch 2").unwrap();
    assert_eq!(reals, array("<c8", "(2,2,)", &[-299., 0., -301., 0., 7., 0., -3., 0.]));
    run_at(&site, "--istorage i8").unwrap_err().exits(2).says("i8 does not hold all");
}
