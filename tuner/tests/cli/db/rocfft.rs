//! The importer of rocFFT's solution maps, on small maps in their format.

use super::*;
use serde_json::json;

/// Builds a map for gfx90a, naming each inner node after its place in the list.
#[derive(Default)]
struct Map(Vec<Value>);

impl Map {
    fn add(&mut self, token: &str, solution: Value) -> String {
        let token = if token.is_empty() { format!("node_{}", self.0.len()) } else { token.into() };
        self.0
            .push(json!({"Problem": {"arch": "gfx90a", "token": token}, "Solutions": [solution]}));
        token
    }

    fn node(&mut self, token: &str, scheme: &str, children: &[&str]) -> String {
        let reference = |child| json!({"child_token": child, "child_option": 0});
        let solution = json!({
            "sol_node_type": if scheme == "NONE" { "SOL_DUMMY" } else { "SOL_INTERNAL_NODE" },
            "using_scheme": format!("CS_{scheme}"),
            "solution_childnodes": children.iter().map(reference).collect::<Vec<_>>(),
        });
        self.add(token, solution)
    }

    fn kernel(
        &mut self,
        scheme: &str,
        lengths: [u32; 2],
        factors: &[u32],
        tpt: u32,
        tpb: u32,
    ) -> String {
        let config = json!({"factors": factors, "tpt": [tpt, 0], "tpb": tpb, "wgs": tpt * tpb, "half_lds": false});
        let key = json!({"lengths": lengths, "kernelConfig": config});
        let kernel = self.add("", json!({"sol_node_type": "SOL_KERNEL_ONLY", "kernel_key": key}));
        self.node("", &format!("KERNEL_{scheme}"), &[&kernel])
    }

    fn import(&self, site: &Site) -> Ran {
        site.write("map.dat", &json!({"Version": 3, "Data": self.0}).to_string());
        site.run("db import map.dat --db a.db")
    }
}

/// Checks that the imported recipe has these parts, in this order.
#[track_caller]
fn expect_parts(site: &Site, problem: &str, parts: &[&str]) {
    let plan = site
        .json(&format!("explain --arch gfx90a --no-defaults --db a.db --problem {problem}"))
        .remove(0);
    assert_eq!(plan["source"], "imported");
    let mut rest = plan["recipe"].as_str().unwrap();
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part} in {plan}")).1;
    }
}

#[test]
fn trees_keep_their_schemes_splits_and_kernels() {
    let (site, mut map) = (Site::new(), Map::default());
    let columns = map.kernel("STOCKHAM_BLOCK_CC", [48, 0], &[3, 4, 4], 4, 16);
    let rows = map.kernel("STOCKHAM_BLOCK_RC", [90, 0], &[5, 2, 9], 10, 8);
    map.node("4320_dp_op_complex", "L1D_CC", &[&columns, &rows]);
    let builtin = map.add("", json!({"sol_node_type": "SOL_BUILTIN_KERNEL"}));
    let transpose = map.node("", "KERNEL_TRANSPOSE", &[&builtin]);
    map.node(
        "4320_sp_ip_complex",
        "L1D_TRTRT",
        &[&transpose, &rows, &transpose, &columns, &transpose],
    );
    let turned = map.kernel("STOCKHAM_TRANSPOSE_Z_XY", [48, 0], &[6, 8], 8, 8);
    map.node("48_48_48_sp_op_complex", "3D_BLOCK_RC", &[&turned, &turned, &columns, &transpose]);
    let half = map.kernel("STOCKHAM", [20, 0], &[5, 4], 4, 16);
    let real = map.node("", "REAL_TRANSFORM_EVEN", &[&half]);
    map.node("40_90_48_sp_op_real_fwd", "REAL_3D_EVEN", &[&real, &columns, &rows]);
    map.node("40_90_48_sp_op_real_bwd", "REAL_3D_EVEN", &[&columns, &rows, &real]);
    let plane = map.kernel("2D_SINGLE", [12, 20], &[3, 4, 2, 10], 60, 1);
    map.node("40_12_48_dp_op_real_bwd", "REAL_3D_EVEN", &[&columns, &plane]);
    map.node("20_sp_ip_complex", "NONE", &[]);
    map.import(&site).exits(0).says("6 of 6 root problems").says("15 of their 15 kernels");

    let split = [
        "L1D_CC(split=48)",
        "radices=3x4x4 threads=64 width=16",
        "radices=5x2x9 threads=80 width=8",
    ];
    expect_parts(&site, "c2c:f64:4320", &split);
    expect_parts(&site, "c2c:f64:4320:batch=500", &split);
    expect_parts(&site, "c2c:f32:4320:in", &["L1D_TRTRT(split=90)", "5x2x9", "3x4x4"]);
    expect_parts(
        &site,
        "c2c:f32:48x48x48",
        &["rotation=Z_XY", "6x8", "fuse=previous", "3x4x4", "fuse=off"],
    );
    expect_parts(&site, "r2c:f32:40x90x48", &["REAL_3D_EVEN", "5x4", "5x2x9", "3x4x4"]);
    expect_parts(&site, "c2r:f32:40x90x48", &["REAL_3D_EVEN", "3x4x4", "5x2x9", "5x4"]);
    expect_parts(&site, "c2r:f64:40x12x48", &["3x4x4", "2D_SINGLE(radices=2x10/3x4"]);
    assert!(site.json("db list --db a.db").iter().all(|row| row["time_us"].is_null()));
    site.ok("db check --db a.db");
}

#[test]
fn whatever_is_dropped_is_reported() {
    let (site, mut map) = (Site::new(), Map::default());
    let too_many_threads = map.kernel("STOCKHAM_BLOCK_CC", [64, 0], &[2, 8, 4], 32, 64);
    let wrong_factors = map.kernel("STOCKHAM_BLOCK_RC", [64, 0], &[5, 5], 8, 8);
    let spelled_out = "4096_sp_op_complex_fwd_batch_3_istride_1_ostride_1_idist_4100_odist_4096_ioffset_0_ooffset_0";
    map.node(spelled_out, "L1D_CC", &[&too_many_threads, &wrong_factors]);
    map.node("64_half_op_complex", "L1D_CC", &[]);
    map.node("81_sp_op_complex", "UNHEARD_OF", &[]);
    map.node("100_sp_op_complex", "L1D_CC", &["100_sp_op_complex"]);
    map.node("121_sp_op_complex", "L1D_CC", &["absent"]);
    let ran = map.import(&site).exits(0).says("1 of 5 root problems").says("1 of their 2 kernels");
    ran.says("dropped tpt")
        .says("dropped the factors")
        .says("precision")
        .says("UNHEARD_OF")
        .says("200 nodes")
        .says("absent");
    expect_parts(&site, "c2c:f32:4096:batch=3:idist=4100", &["L1D_CC(split=64)", "2x8x4"]);
}

#[test]
fn a_map_that_is_cut_short_or_of_another_version_is_refused() {
    let site = Site::new();
    for (text, cause) in
        [(r#"{"Version":3,"Data":[{"#, "EOF"), (r#"{"Version":4,"Data":0}"#, "version 4")]
    {
        site.write("map.dat", text);
        site.run("db import map.dat --db a.db").exits(2).says("map.dat").says(cause);
    }
    assert!(!site.0.path().join("a.db").exists());
}
