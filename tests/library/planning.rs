//! What the planner promises of the recipes that it lists, picks and accepts.

use crate::execution::interpreter;
use crate::harness::{check, h100, space};
use fftune::internal::devices::DeviceDescription;
use fftune::internal::methods::{DeviceInternals, PlanInternals};
use fftune::internal::recipes::{Launch, PlanOptions, Scheme};
use fftune::internal::search::{Effort, SearchSpace};
use fftune::{Device, Error, Problem, Recipe};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use rayon::prelude::*;
use std::collections::{BTreeSet, HashSet};

fn problem(text: &str) -> Problem {
    text.parse().unwrap()
}

#[test]
fn every_listed_tree_is_right() {
    let problems = [
        "c2c:f32:24:batch=2",
        "r2c:f64:24:in",
        "c2r:f32:15",
        "c2c:f64:6x4:in",
        "r2c:f32:8x6",
        "c2r:f64:8x6:in",
        "c2c:f32:4x6x2",
        "r2c:f32:4x4x3:in",
        "c2r:f64:4x4x3",
    ];
    problems.map(problem).par_iter().for_each(|problem| {
        let device = interpreter("tiny");
        let mut distinct = HashSet::new();
        let mut trees = space(problem, device.description()).trees(Effort::Rapid);
        trees.retain(|tree| distinct.insert(tree.schedule.launches.clone()));
        assert!(trees.len() > 3, "{problem}");
        trees.iter().for_each(|tree| check(&device, problem, tree));
    });
}

#[test]
fn every_tree_of_the_shortest_lengths_is_right() {
    for device in [interpreter("tiny"), Device::cpu().unwrap()] {
        for kind in ["c2c", "r2c", "c2r"] {
            for layout in ["1", "2", "2:in", "2:batch=2", "4", "1x2", "2x1", "2x2", "2x1x2"] {
                let problem = problem(&format!("{kind}:f32:{layout}"));
                let trees = space(&problem, device.description()).trees(Effort::Rapid);
                assert!(!trees.is_empty(), "{problem}");
                trees.iter().for_each(|tree| check(&device, &problem, tree));
            }
        }
    }
}

#[test]
fn the_list_has_every_scheme_and_each_fusion_on_and_off() {
    let device = h100();
    let listed = |text: &str| space(&problem(text), &device).trees(Effort::Normal);
    let roots = |text: &str| {
        listed(text).iter().map(|tree| tree.recipe.0.scheme.name()).collect::<BTreeSet<_>>()
    };
    assert_eq!(
        roots("c2c:f32:4096"),
        ["BLUESTEIN", "L1D_CC", "L1D_CR", "L1D_CRT", "L1D_TRTRT", "STOCKHAM"].into()
    );
    assert_eq!(roots("c2c:f32:32x32"), ["2D_PARTIAL", "2D_RC", "2D_RTRT", "2D_SINGLE"].into());
    assert_eq!(
        roots("c2c:f32:8x8x8"),
        ["3D_BLOCK_CR", "3D_BLOCK_RC", "3D_PARTIAL", "3D_RC", "3D_RTRT", "3D_SINGLE", "3D_TRTRTR"]
            .into()
    );
    let cases = [
        ("c2c:f32:8x8x8", "TR RT_Z_XY RT_XY_Z"),
        ("c2c:f32:32x32", "RT"),
        ("r2c:f32:16x8x8", "R2C_TRANSPOSE STOCKHAM_R2C_TRANSPOSE"),
        ("c2r:f32:16x8", "TRANSPOSE_C2R"),
    ];
    for (text, fusions) in cases {
        let trees = listed(text);
        for fusion in fusions.split(' ') {
            let states: HashSet<_> =
                trees.iter().map(|tree| tree.schedule.fusions.contains(&fusion)).collect();
            assert_eq!(states.len(), 2, "{fusion} in {text}");
        }
    }
}

#[test]
fn a_fusion_that_is_off_leaves_its_own_kernel() {
    let (problem, device) = (problem("c2c:f32:64x48"), h100());
    let names = |recipe: &str| {
        let launches =
            space(&problem, &device).complete(&recipe.parse().unwrap()).unwrap().schedule.launches;
        launches.iter().flat_map(|launch| launch.names.clone()).collect::<Vec<_>>()
    };
    assert_eq!(
        names("2D_RTRT[_, _(fuse=off), _, _(fuse=off)]"),
        ["STOCKHAM", "TRANSPOSE", "STOCKHAM", "TRANSPOSE"]
    );
    assert_eq!(names("2D_RTRT[_, _(fuse=previous), _, _(fuse=previous)]"), ["SBRC", "SBRC"]);
    assert_eq!(
        names("2D_RTRT[_, _(fuse=next), _, _(fuse=off)]"),
        ["STOCKHAM", "SBCR", "TRANSPOSE"]
    );
}

#[test]
fn packed_complex_data_needs_at_most_one_array_of_work() {
    let lengths = [
        "4194304",
        "14348907",
        "4294967296",
        "65536x300",
        "300x65536",
        "40000x40000",
        "8192x4x40000",
        "243x243x243",
    ];
    for device in [
        h100(),
        DeviceDescription::named("gfx90a").unwrap(),
        DeviceDescription::named("cpu").unwrap(),
    ] {
        for options in lengths.iter().flat_map(|lengths| {
            ["in", "out", "in:itype=CP"].map(|options| format!("{lengths}:batch=3:{options}"))
        }) {
            let problem = problem(&format!("c2c:f64:{options}"));
            let work_bytes = space(&problem, &device).best().unwrap().schedule.work_bytes;
            assert!(
                work_bytes <= 3 * 16 * problem.points() + (1 << 20),
                "{problem} on {}: {work_bytes}",
                device.arch
            );
        }
    }
}

#[test]
fn a_cap_on_work_memory_is_kept_or_refused() {
    let (device, options) =
        (h100(), PlanOptions { max_work_bytes: Some(0), ..PlanOptions::default() });
    let capped = |text: &str| {
        SearchSpace { options: &options, ..space(&problem(text), &device) }
            .best()
            .map(|best| best.schedule.work_bytes)
    };
    assert_eq!(capped("c2c:f32:65536:batch=512"), Ok(0));
    assert_eq!(capped("c2c:f32:256x256x256:in"), Ok(0));
    assert_eq!(capped("c2c:f32:65536:in"), Ok(0), "a cluster holds it");
    assert!(capped("c2c:f32:1048576:in").unwrap_err().to_string().contains("work memory"));
}

#[test]
fn a_recipe_for_packed_data_is_refused_for_strided_data() {
    for device in [interpreter("sm_90"), Device::cpu().unwrap()] {
        let (packed, strided) =
            (problem("r2c:f64:486x3"), problem("r2c:f64:486x3:istride=2x972:ostride=2x488"));
        let recipe = space(&packed, device.description())
            .complete(&"REAL_2D_EVEN".parse().unwrap())
            .unwrap()
            .recipe;
        let space = space(&strided, device.description());
        assert!(matches!(space.complete(&recipe), Err(Error::IllegalRecipe(_))));
        check(&device, &strided, &space.best().unwrap());
    }
}

#[test]
fn pipelines_are_offered_only_where_they_were_verified() {
    let problem = problem("c2c:f32:65536:batch=512");
    let pipelined = |device: &DeviceDescription| {
        space(&problem, device)
            .trees(Effort::Rapid)
            .into_iter()
            .find(|tree| tree.schedule.fusions.contains(&"PIPELINE"))
    };
    let unverified = DeviceDescription { pipelining_verified: false, ..h100() };
    assert!(pipelined(&unverified).is_none());
    let refusal =
        space(&problem, &unverified).complete(&pipelined(&h100()).unwrap().recipe).unwrap_err();
    assert!(refusal.to_string().contains("not been verified"), "{refusal}");
}

#[test]
fn a_kernel_that_is_legal_only_within_its_pipeline_is_read_back() {
    let recipe = "REAL_USING_COMPLEX[_, L1D_CRT(split=51 pitch=6)[STOCKHAM(radices=3x17 threads=2 width=12), \
        STOCKHAM(lag=1 radices=3 threads=25 width=50), TRANSPOSE(fuse=off threads=25 width=64 half)], _]";
    let (problem, device) = (problem("c2r:f64:153:istride=2"), interpreter("sm_90"));
    check(
        &device,
        &problem,
        &space(&problem, device.description()).complete(&recipe.parse().unwrap()).unwrap(),
    );
}

#[test]
fn real_steps_and_chirps_cost_no_pass_of_their_own() {
    let device = h100();
    let cases = [
        ("r2c:f32:400:batch=100000", 1),
        ("c2r:f32:128x128:batch=4000", 1),
        ("r2c:f32:262144:batch=200", 2),
        ("c2r:f32:262144:batch=200", 2),
        ("r2c:f32:5132:batch=9000", 1),
        ("c2c:f32:196597:batch=100", 3),
    ];
    for (text, passes) in cases {
        let launches = space(&problem(text), &device).best().unwrap().schedule.launches;
        assert_eq!(
            launches.iter().map(|launch| launch.names.len()).sum::<usize>(),
            passes,
            "{text}"
        );
    }
}

#[test]
fn the_largest_problems_get_kernels() {
    for text in [
        "c2c:f32:4294967296:batch=256:in",
        "r2c:f64:4294967291",
        "c2r:f32:4294967294",
        "c2c:f32:2:batch=549755813888",
        "c2c:f64:8192x8192x8192",
        "c2c:f32:64:istride=17000000000",
    ] {
        for launch in space(&problem(text), &h100()).best().unwrap().schedule.launches {
            assert!(
                launch.spec.generate().is_ok() && launch.spec.blocks(launch.outer_count) > 0,
                "{text}"
            );
        }
    }
}

#[test]
fn variants_and_neighbours_change_one_launch() {
    let (problem, device) = (problem("c2c:f32:256x256x512:batch=2"), h100());
    let space = space(&problem, &device);
    let base = space
        .complete(&"3D_RC[2D_RC[STOCKHAM(lag=4000), STOCKHAM], STOCKHAM]".parse().unwrap())
        .unwrap();
    for launch in 0..2 {
        let (variants, neighbours) =
            (space.variants(&base, launch, Effort::Normal, 12), space.neighbours(&base, launch));
        assert!(variants.len() > 8 && neighbours.len() > 8);
        for other in variants.iter().chain(&neighbours) {
            assert_ne!(other.schedule.launches[launch].spec, base.schedule.launches[launch].spec);
            assert_eq!(
                other.schedule.launches[1 - launch].spec,
                base.schedule.launches[1 - launch].spec
            );
        }
    }
}

/// Well-formed recipes, most of them absurd.
fn any_recipe() -> impl Strategy<Value = String> {
    let number = prop_oneof![0..70_u64, Just(4294967295), Just(4294967291), Just(u64::MAX)];
    let key = prop::sample::select(
        &[
            "split",
            "padded",
            "pitch",
            "lag",
            "threads",
            "width",
            "blocks",
            "radices",
            "radices=2x",
            "radices=8/",
        ][..],
    );
    let option = prop_oneof![
        (key, number).prop_map(|(key, number)| format!(
            "{key}{}{number}",
            if key.contains('=') { "" } else { "=" }
        )),
        prop::sample::select(
            &[
                "half",
                "stage-in",
                "fuse=off",
                "fuse=next",
                "fuse=previous",
                "axes=rows",
                "rotation=XY_Z"
            ][..]
        )
        .prop_map(String::from),
    ];
    let node = (prop::sample::select(Scheme::ALL), prop::collection::vec(option, 0..3))
        .prop_map(|(scheme, options)| format!("{}({})", scheme.name(), options.join(" ")));
    let child = prop_oneof![node.clone(), Just("_".to_string())];
    (node, prop::collection::vec(child, 0..4)).prop_map(|(node, children)| {
        if children.is_empty() { node } else { format!("{node}[{}]", children.join(",")) }
    })
}

#[test]
fn any_recipe_is_refused_or_right() {
    let problems =
        ["c2c:f32:16:batch=3", "r2c:f32:16", "c2c:f64:8x8:in", "c2r:f32:8x4x2", "c2c:f32:2x4x4"];
    let (devices, texts) = ([Device::cpu().unwrap(), interpreter("tiny")], any_recipe());
    let (mut runner, mut accepted) = (prop::test_runner::TestRunner::deterministic(), 0);
    for _ in 0..3000 {
        let Ok(recipe) = texts.new_tree(&mut runner).unwrap().current().parse::<Recipe>() else {
            continue;
        };
        for (device, problem) in
            devices.iter().flat_map(|device| problems.map(|text| (device, problem(text))))
        {
            if let Ok(candidate) = space(&problem, device.description()).complete(&recipe) {
                check(device, &problem, &candidate);
                accepted += 1;
            }
        }
    }
    assert!(accepted > 100, "only {accepted} were accepted");
}

#[test]
fn a_candidate_serves_only_its_own_problem() {
    let (device, large) = (interpreter("tiny"), problem("c2c:f32:16:batch=9"));
    let candidate = space(&large, device.description()).best().unwrap();
    let stray = fftune::Plan::from_candidate(&device, &problem("c2c:f32:16"), &candidate);
    assert!(stray.unwrap_err().to_string().contains("is not one of c2c:f32:16"));
}

#[test]
fn planar_launches_have_kernel_keys_of_their_own() {
    let (device, shape) = (DeviceDescription::named("sm_90").unwrap(), "STOCKHAM f32 256");
    let (planar, interleaved) =
        (fftune::ArrayType::ComplexPlanar, fftune::ArrayType::ComplexInterleaved);
    for (input, output, traits) in [
        (interleaved, interleaved, ""),
        (planar, interleaved, " planar-in"),
        (planar, planar, " planar-in planar-out"),
    ] {
        let problem =
            Problem::c2c([256]).batch(64).input_type(input).output_type(output).build().unwrap();
        let space = space(&problem, &device);
        let (key, _) = space.kernel_key(&space.best().unwrap().schedule.launches[0]);
        assert_eq!(key.shape, format!("{shape}{traits}"));
    }
}

#[test]
fn admitting_the_next_kernel_is_dear_only_for_very_brief_blocks() {
    let (problem, device) = (problem("c2c:f32:16:batch=100000"), h100());
    let slowdown = |width: u32| {
        let estimate = |switch: &str| {
            let tile = format!("threads={} width={width} blocks=4", 4 * width);
            let recipe = format!("STOCKHAM(radices=4x4 {tile} pad {switch})").parse().unwrap();
            space(&problem, &device).complete(&recipe).unwrap().estimated_us
        };
        estimate("admit") / estimate("")
    };
    assert!(slowdown(8) > 1.1 && slowdown(64) == 1.0, "{} {}", slowdown(8), slowdown(64));
}

#[test]
fn only_a_brief_launch_ushers_in_the_next_of_its_plan() {
    let ushers = |text: &str, device: &DeviceDescription| -> Vec<_> {
        let best = space(&problem(text), device).best().unwrap();
        best.schedule
            .launches
            .iter()
            .map(|launch| launch.spec.passes[0].settings.ushers_next)
            .collect()
    };
    let (brief, device) = ("c2c:f32:30x36x40", DeviceDescription { cluster_blocks: 0, ..h100() });
    assert_eq!(ushers(brief, &device), [true, false]);
    assert_eq!(ushers("c2c:f32:120x128x160", &device), [false, false]);
    let in_turn = DeviceDescription { overlaps_launches: false, ..device };
    assert_eq!(ushers(brief, &in_turn), [false, false]);
}

#[test]
fn near_items_between_two_axes_are_visited_together() {
    let of_lengths = |lengths: [u64; 4]| Problem::c2r(lengths).axes([0, 1, 3]).build().unwrap();
    let (near, far) = (of_lengths([4, 56, 512, 125]), of_lengths([256, 56, 64, 25]));
    let device = h100();
    assert_eq!(space(&far, &device).best().unwrap().schedule.launches[0].outer_count, 56);
    for tree in space(&near, &device).trees(Effort::Rapid) {
        for Launch { spec, outer_count, .. } in &tree.schedule.launches {
            assert_eq!(*outer_count, 1);
            let (pass, items) = (&spec.passes[0].pass, spec.pipeline.as_ref());
            let item_strides = pass.load.view.strides.iter().rev();
            let mut item_strides = item_strides.take(items.map_or(0, |it| it.item_loops));
            assert!(item_strides.all(|stride| *stride >= 32), "{}", tree.recipe);
        }
    }
}
