//! AMD's kernels are slow to compile, so they are kept: in the user's cache, or in a tuning file.

use super::*;

const PROBLEMS: &str = "--lengths 64 96 --batch 10";

fn kept_kernels(site: &Site) -> usize {
    let subfolders = site.path(".cache/fftune/kernels").read_dir().into_iter().flatten();
    subfolders.map(|entry| entry.unwrap().path().read_dir().unwrap().count()).sum()
}

/// `tune run` plans as any program does.
fn transform(site: &Site, options: &str) -> Command {
    let header =
        format!("{:117}\n", "{'descr': '<c8', 'fortran_order': False, 'shape': (10, 64), }");
    let array = [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &[0; 10 * 64 * 8]].concat();
    std::fs::write(site.path("in.npy"), array).unwrap();
    site.on_stand_in(&format!(
        "run --backend hip --lengths 64 --batch 10 --input in.npy --output out.npy {options}"
    ))
}

#[test]
#[ignore = "needs HIP's headers"]
fn hip_stand_in_runs_without_a_compiler_what_an_earlier_run_compiled() {
    let site = Site::new();
    site.build_stand_in("checking");
    Ran::of(transform(&site, "").env("FFTUNE_KERNEL_CACHE", "")).exits(0);
    assert_eq!(kept_kernels(&site), 0);
    Ran::of(transform(&site, "").env("FFTUNE_HIPRTC", "/nowhere")).exits(3);

    let all_at_once = Vec::from_iter((0..4).map(|_| transform(&site, "")));
    std::thread::scope(|scope| {
        for mut command in all_at_once {
            scope.spawn(move || Ran::of(&mut command).exits(0));
        }
    });
    assert!(kept_kernels(&site) > 0);
    Ran::of(transform(&site, "").env("FFTUNE_HIPRTC", "/nowhere")).exits(0);
}

#[test]
#[ignore = "needs HIP's headers"]
fn hip_stand_in_runs_without_a_compiler_what_was_compiled_into_a_tuning_file() {
    let site = Site::new();
    site.build_stand_in("checking");
    Ran::of(
        site.on_stand_in(&format!("compile {PROBLEMS} --db a.db")).env("FFTUNE_KERNEL_CACHE", ""),
    )
    .exits(0);
    assert_eq!(kept_kernels(&site), 0);
    Ran::of(transform(&site, "--db a.db").env("FFTUNE_HIPRTC", "/nowhere")).exits(0);
}

#[test]
#[ignore = "needs hiprtc"]
fn hiprtc_fills_a_tuning_file_on_a_machine_without_the_gpu() {
    let site = Site::new();
    let compiled = || {
        let mut command =
            site.command(&format!("compile --arch MI250X {PROBLEMS} --db a.db --json"));
        command.envs(std::env::var_os("FFTUNE_HIPRTC").map(|path| ("FFTUNE_HIPRTC", path)));
        Ran::of(&mut command).exits(0).objects()[0]["compiled"].as_u64().unwrap()
    };
    let first = compiled();
    assert!(first >= 2 && compiled() == 0);
    site.ok("db check --db a.db");
    assert!(site.json("db list --db a.db").is_empty(), "nothing was measured");

    site.ok("db prune --db a.db");
    assert_eq!(compiled(), 0);
    site.ok("db prune --code --arch gfx90a --db a.db");
    assert_eq!(compiled(), first);
}
