//! Writing, merging and the text form.

use super::*;
use fftune::internal::methods::DatabaseInternals;
use fftune::internal::stored::Measurement;
use proptest::prelude::*;

const TEXT: &str = "c2c:f32:65536:batch=1:out";

fn with_code(recipe: &str, time_us: f64, key: &str) -> Tuned {
    let code = vec![(key.into(), "no compiler".into(), key.as_bytes().into())];
    Tuned { code, ..won(&gpu(), TEXT, recipe, time_us) }
}

#[test]
fn retuning_replaces_a_faster_winner_and_its_code_but_keeps_the_measurements() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("new/directory/a.db");
    for (recipe, time_us, key) in
        [("L1D_CC(split=128)", 5.0, "old"), ("L1D_CC(split=512)", 9.0, "new")]
    {
        let timed = Measurement::timed(&problem(TEXT), &recipe.parse().unwrap(), time_us, 0.0, 20);
        commit(
            &path,
            &gpu(),
            &Tuned { measurements: vec![timed], ..with_code(recipe, time_us, key) },
        );
    }
    let store = Store::open(&path).unwrap();
    assert_eq!(store.winner(&problem(TEXT), &gpu()).unwrap().unwrap().1.time_us, 9.0);
    assert_eq!(store.winner(&problem(TEXT), &device("gfx90a", "sibling")).unwrap(), None);
    let measurements = store.contents().unwrap().measurements;
    assert_eq!(measurements.iter().filter(|(_, row)| row.is_candidate()).count(), 2);
    let database = only(&[&path]);
    assert_eq!((database.code("old"), database.code("new")), (None, Some(b"new".to_vec())));
}

#[test]
fn a_search_that_knew_of_no_winner_leaves_a_faster_one_and_its_code() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("a.db");
    for (time_us, key) in [(7.0, "first"), (5.0, "fastest"), (9.0, "last")] {
        let tuned = Tuned { yields_to_faster: true, ..with_code("L1D_CC", time_us, key) };
        commit(&path, &gpu(), &tuned);
    }
    let (_, winner) = Store::open(&path).unwrap().winner(&problem(TEXT), &gpu()).unwrap().unwrap();
    assert_eq!(winner.time_us, 5.0);
    let has_code = ["first", "fastest", "last"].map(|key| only(&[&path]).code(key).is_some());
    assert_eq!(has_code, [false, true, false]);
}

#[test]
fn code_that_fails_its_checksum_is_not_used_and_a_merge_mends_it() {
    let folder = TempDir::new().unwrap();
    let [path, sound] = ["a.db", "b.db"].map(|name| folder.path().join(name));
    commit(&path, &gpu(), &with_code("L1D_CC", 5.0, "key"));
    commit(&sound, &gpu(), &with_code("L1D_CC", 5.0, "key"));
    sql(&path, "UPDATE code SET bytes = x'00'");
    let database = only(&[&path]);
    assert_eq!(database.code("key"), None);
    assert!(database.warnings()[0].cause.contains("checksum"));
    let store = Store::open(&path).unwrap();
    assert_eq!(store.damaged_code().unwrap(), ["key"]);
    store.merge_code(&Store::open(sound).unwrap()).unwrap();
    assert_eq!(database.code("key"), Some(b"key".to_vec()));
}

#[test]
fn a_bad_row_of_text_is_named_by_its_line() {
    let device = "device\tcpu\timaginary\t2\t\t\t1\t2026-01-01";
    let winner = "winner\tc2c:f32:64\tcache sparse unit\t1.5\t\t0.01\trapid\tSTOCKHAM";
    let parse =
        |rows: &str| Contents::from_text(&format!("\u{feff}fftune-tuning\t1\r\n# note\r\n{rows}"));
    assert_eq!(
        parse(&format!("{device}  \r\n{winner} \r\n")).unwrap().winners[0].1.transform,
        "c2c:f32:64"
    );
    assert!(parse(winner).unwrap_err().starts_with("line 3: a `device` line"));
    for (good, bad, cause) in [
        ("1.5", "fast", "time_us"),
        ("1.5", "-1", "above 0"),
        ("1.5", "NaN", "finite"),
        (":64", ":0", "lengths"),
        ("sparse", "busy", "regime"),
        ("rapid", "quick", "effort"),
        ("STOCKHAM", "STOCKHOLM", "scheme"),
        ("STOCKHAM", "STOCKHAM\tmore", "too many"),
        ("winner\t", "winner ", "tabs"),
    ] {
        let error = parse(&format!("{device}\n{}", winner.replace(good, bad))).unwrap_err();
        assert!(error.starts_with("line 4") && error.contains(cause), "{error}");
    }
    for condition in ["colour=red", "x=many", "x<>3", "kind=c2x", "plane=FLAT", "packed<yes", "x"] {
        let error = parse(&format!("rule\t1\t*\t{condition}\t2D_RC")).unwrap_err();
        assert!(error.contains(condition), "{error}");
    }
    assert!(Contents::from_text("fftune-tuning\t2\n").unwrap_err().contains("newer"));
}

/// Rows drawn from few values, so that keys collide and times tie.
fn some_rows() -> impl Strategy<Value = Contents> {
    let row = (1..3, 1..3, 1..3, 1..3, 1..3, any::<bool>(), "[a'\t\n\r\\\\#é ]{0,3}");
    proptest::collection::vec(row, 1..6).prop_map(|rows| {
        let mut all = Vec::new();
        for (generator, day, batch, time, width, has_default, detail) in rows {
            let (problem, recipe) =
                (format!("c2c:f32:64:batch={batch}"), format!("STOCKHAM(width={width})"));
            let default = if has_default { "3.25" } else { "" };
            let text = format!(
                "fftune-tuning\t1\ndevice\tcpu\timaginary\t2\t\t\t{generator}\t2026-01-0{day}\n\
                 winner\t{problem}\tcache sparse unit\t{time}\t{default}\t0\trapid\t{recipe}\n\
                 kernel\tshape\tcache sparse unit\t{batch}\t{time}\t0\t{recipe}\n\
                 tried\t{problem}\tok\t{default}\t\t0\t\t{recipe}\n\
                 peer\t{problem}\tOtherFFT\t{width}\t{time}\t{recipe}\n\
                 imported\tcpu\t{problem}\t{recipe}\nrule\t{batch}\t*\t\t{recipe}\n"
            );
            let mut contents = Contents::from_text(&text).unwrap();
            contents.measurements[0].1.detail.clone_from(&detail);
            contents.rules[0].note = detail;
            all.push(contents);
        }
        Contents::merged(&all).unwrap()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn merging_gives_the_same_text_in_any_order(a in some_rows(), b in some_rows(), c in some_rows()) {
        let merge = |parts: &[&Contents]| {
            Contents::merged(&parts.iter().copied().cloned().collect::<Vec<_>>()).unwrap()
        };
        let text = merge(&[&a, &b, &c]).to_text();
        prop_assert_eq!(&merge(&[&c, &b, &a, &b]).to_text(), &text);
        prop_assert_eq!(&merge(&[&b, &merge(&[&c, &a])]).to_text(), &text);
        let read_back = Contents::from_text(&text).unwrap();
        prop_assert_eq!(merge(&[&read_back]).rules, merge(&[&a, &b, &c]).rules);
        prop_assert_eq!(read_back.to_text(), text);
    }
}

#[test]
fn a_file_of_format_1_stays_readable() {
    let bytes = include_bytes!("../../fixtures/format-1.db");
    let database = Database::builder().bytes(bytes).defaults(false).open();
    let (_, contents) = database.contents().remove(0);
    assert_eq!(contents.to_text(), include_str!("../../fixtures/format-1.tuning"));
    assert_eq!(database.code("some key").unwrap(), b"no code");
    let (origin, winner) = &contents.winners[0];
    let device = device(&origin.arch, &origin.model);
    assert_eq!(chosen(&database, &device, &winner.problem).1, Source::Measured);

    let folder = TempDir::new().unwrap();
    let path = folder.path().join("a.db");
    std::fs::write(&path, bytes).unwrap();
    commit(&path, &gpu(), &won(&gpu(), TEXT, "L1D_CC", 1.0));
    assert_eq!(Store::open(&path).unwrap().contents().unwrap().count(), contents.count() + 1);
}
