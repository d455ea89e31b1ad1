//! `benches/amd/emulate.py`, with a stand-in for the emulator.

use super::*;

#[test]
#[ignore = "needs hiprtc, and the Python of .ci/toolchains"]
fn hiprtc_plans_that_crash_the_emulator_are_each_named() {
    let site = Site::new();
    let mut compile = site.command("compile 8 12 --arch gfx90a --recipe STOCKHAM --out .");
    Ran::of(compile.envs(std::env::vars_os())).exits(0);
    std::fs::create_dir_all(site.0.path().join("test/mockgpu/amd")).unwrap();
    site.write("test/__init__.py", "");
    site.write("test/mockgpu/amd/emu.py", "import os; os.kill(os.getpid(), 9)");

    let python = std::env::var("FFTUNE_TOOLCHAINS").unwrap() + "/python/bin/python";
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/amd/emulate.py");
    let plans = [8, 12].map(|length| format!("c2c_f32_{length}_batch1_out.json"));
    let ran = Ran::of(site.program(&python).args(["-B", script, "."]).args(plans))
        .exits(1)
        .says("FAILED gfx90a c2c:f32:8:batch=1:out (STOCKHAM) with STOCKHAM")
        .says("FAILED gfx90a c2c:f32:12:batch=1:out (STOCKHAM) with STOCKHAM")
        .says("0 of 2 plans match");
    assert_eq!(ran.out.matches("the emulator crashed").count(), 2);
}
