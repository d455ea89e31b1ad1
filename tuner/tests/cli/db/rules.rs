//! rocFFT's hard-coded choices, as `tune explain` shows them for AMD devices.

use super::*;

const ALL: &str = "gfx906 gfx908 gfx90a gfx942 gfx1030 gfx1100";

fn plans(arch: &str, problems: &str) -> Vec<Value> {
    Site::new().json(&format!("explain --arch {arch} {problems} --prefer-rules"))
}

fn launches(plan: &Value) -> usize {
    plan["launches"].as_array().unwrap().len()
}

/// On each architecture, the recipe of each problem starts with `start`, by a rule.
#[track_caller]
fn expect(arches: &str, problems: &str, start: &str) {
    for (arch, plan) in arches
        .split(' ')
        .flat_map(|arch| plans(arch, problems).into_iter().map(move |plan| (arch, plan)))
    {
        let obeys = plan["recipe"].as_str().unwrap().starts_with(start);
        assert!(obeys && plan["source"] == "imported", "{arch}: expected {start}: {plan}");
    }
}

#[test]
fn long_lines_are_split_as_listed() {
    let splits = [
        (6561, 81),
        (8192, 64),
        (10000, 100),
        (10752, 96),
        (16384, 64),
        (16807, 343),
        (18816, 168),
        (21504, 168),
        (32256, 168),
        (32768, 128),
        (40000, 200),
        (65536, 256),
        (131072, 256),
    ];
    for (length, split) in splits {
        expect(
            ALL,
            &format!("--lengths {length} --precision f32,f64"),
            &format!("L1D_CC(split={split})"),
        );
    }
    expect(ALL, "--lengths 2500 --precision f64", "L1D_CC(split=50)");
    expect(ALL, "--lengths 4096 --precision f64", "L1D_CC(split=64)");
    assert_eq!(column(&plans("gfx90a", "--lengths 2500 4096 100000"), "source"), ["model"; 3]);
}

#[test]
fn two_lengths_have_exceptions() {
    expect("gfx906", "--lengths 262144 --precision f32,f64", "L1D_CRT(split=64)");
    expect("gfx908 gfx90a gfx942", "--lengths 262144 --precision f32,f64", "L1D_CC(split=512)");
    expect(ALL, "--lengths 43008", "L1D_CC(split=224)");
    expect("gfx906", "--lengths 43008 --precision f64", "L1D_TRTRT");
    expect("gfx908", "--lengths 43008 --precision f64", "L1D_CC(split=168)");
    expect("gfx90a gfx942", "--lengths 43008 --precision f64", "L1D_CC(split=224)");
}

#[test]
fn planes() {
    expect(ALL, "--lengths 16x16 64x64 72x75", "2D_SINGLE");
    expect(ALL, "--lengths 72x77 56x200 512x512", "2D_RC");
    expect(ALL, "--lengths 64x64 --precision f64", "2D_RC");
    expect(ALL, "--lengths 55x200 32x1024 --batch 1,100", "2D_RTRT");
}

#[test]
fn columns_to_rows_only_on_two_architectures_out_of_place_and_packed() {
    let volumes = "--lengths 200x200x200 100x100x100 56x336x336 --precision f32,f64";
    expect("gfx908 gfx90a", volumes, "3D_BLOCK_CR");
    expect("gfx906 gfx942", "--lengths 200x200x200", "3D_BLOCK_RC");
    expect("gfx90a", "--lengths 200x200x200 --placement in", "3D_BLOCK_RC");
    expect("gfx90a", "--lengths 200x200x200 --istride 1x208x41600", "3D_BLOCK_RC");
}

#[test]
fn volumes_by_planes_and_columns() {
    expect(ALL, "--lengths 56x336x336 --precision f64 --placement in", "3D_RC");
    expect(ALL, "--lengths 64x64x64 64x64x1024", "3D_RC[2D_SINGLE");
    expect(ALL, "--lengths 81x81x81 128x128x125", "3D_RC[2D_RC");
}

#[test]
fn volumes_that_transpose_first() {
    expect(ALL, "--lengths 240x84x240 240x112x240 240x168x240 --precision f32,f64", "3D_TRTRTR");
    expect(ALL, "--lengths 240x108x240 --precision f64", "3D_TRTRTR");
}

#[test]
fn the_rotation_of_rows_written_rotated() {
    let check = |arches, problems, rotation| {
        let problems = format!("--lengths {problems} --placement out,in");
        expect(arches, &problems, &format!("3D_BLOCK_RC(rotation={rotation})"));
    };
    check(ALL, "128x128x128 256x256x256 50x192x240 192x100x192", "XY_Z");
    check("gfx906 gfx908 gfx90a", "192x192x192 49x192x240 81x240x112 192x192x200", "Z_XY");
    check("gfx942 gfx1030 gfx1100", "192x192x192", "XY_Z");
    check(ALL, "192x192x64", "XY_Z");
    check("gfx906", "192x192x128 512x192x32", "Z_XY");
    check("gfx908 gfx90a", "192x192x128 512x192x32", "XY_Z");
    check("gfx90a", "192x192x200 --precision f64", "XY_Z");
    check("gfx906 gfx908", "192x192x200 --precision f64", "Z_XY");
    let cubes = plans("gfx90a", "--lengths 128x128x128 --placement out,in");
    assert_eq!(cubes.iter().map(launches).collect::<Vec<_>>(), [3, 4]);
    assert!(column(&cubes, "recipe")[0].contains("diagonal"));
}

#[test]
fn transposes_are_fused_into_blocks_of_enough_rows_but_not_powers_of_two_in_3d() {
    let fusions = |problem: &str| plans("gfx90a", problem)[0]["fusions"].as_array().unwrap().len();
    // The rows along X are short, so the first transpose always goes.
    for precision in ["f32", "f64"] {
        assert_eq!(fusions(&format!("--lengths 32x1024 --precision {precision}")), 2);
        assert_eq!(fusions(&format!("--lengths 32x1080 --precision {precision}")), 1);
    }
    assert_eq!(fusions("--lengths 240x240x240 --scheme 3D_TRTRTR"), 3);
    assert_eq!(fusions("--lengths 256x256x256 --scheme 3D_TRTRTR"), 0);
}

#[test]
fn a_shipped_rule_yields_to_fewer_passes_and_a_users_own_does_not() {
    let site = Site::new();
    let explain =
        |options: &str| site.json(&format!("explain --arch gfx90a --batch 500 {options}"));
    let shorter = explain("--lengths 6561 8192 10000 16384 80x80 128x128");
    assert_eq!(shorter.iter().map(launches).collect::<Vec<_>>(), [1; 6]);
    assert_eq!(column(&shorter, "source"), ["model"; 6]);
    let as_short = &explain("--lengths 43008")[0];
    assert_eq!((&as_short["source"], &as_short["split"]), (&"imported".into(), &224.into()));

    site.database("own.db", "rule\t1\tgfx90a\trank=1 x=8192\tL1D_CC(split=128)\tmine\n");
    assert_eq!(explain("--lengths 8192 --db own.db")[0]["split"], 128);
}

#[test]
fn no_everyday_default_has_more_passes_than_the_models_or_a_partial_wavefront() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/lists/everyday.csv");
    let site = Site::new();
    site.write("list.csv", &std::fs::read_to_string(path).unwrap());
    let [default, modelled] = ["", "--no-defaults"]
        .map(|flag| site.json(&format!("explain --arch gfx90a --problems list.csv {flag}")));
    assert!(default.len() > 100 && default.len() == modelled.len());
    for (default, modelled) in default.iter().zip(&modelled) {
        assert!(launches(default) <= launches(modelled), "{default}");
        let is_whole = |launch: &Value| launch["threads"].as_u64().unwrap().is_multiple_of(64);
        assert!(default["launches"].as_array().unwrap().iter().all(is_whole), "{default}");
    }
}

#[test]
fn the_rules_are_for_amd_go_with_the_defaults_and_yield_to_a_measurement() {
    assert_eq!(
        column(&plans("gfx90a", "--lengths 8192 64x64 128x128x128 --no-defaults"), "source"),
        ["model"; 3]
    );
    assert_eq!(plans("sm_80", "--lengths 8192")[0]["source"], "model");
    let site = Site::new();
    site.database("a.db", &winner(8192, 5.0, "L1D_CC(split=128)"));
    assert_eq!(site.json("explain --arch gfx90a --lengths 8192 --db a.db")[0]["split"], 128);
}
