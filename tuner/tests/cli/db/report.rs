//! `tune report`.

use super::*;

#[test]
fn the_page_has_speed_ups_candidates_and_trees_and_keeps_text_as_text() {
    let site = Site::new();
    let tried = |status, time, detail| {
        format!("tried\tc2c:f32:64:batch=1:out\t{status}\t{time}\t\t0\t{detail}\tSTOCKHAM\n")
    };
    let rows = [
        winner(64, 10.0, "L1D_CC(split=8)[STOCKHAM(width=4), STOCKHAM]"),
        winner(32, 2.5, "STOCKHAM"),
        tried("ok", "10", ""),
        tried("ok", "20", ""),
        tried("compile", "", "<script>alert(1)</script>"),
    ];
    site.database("a.db", &rows.concat());
    site.sql("a.db", "UPDATE winners SET driver = '<img src=x>'");
    site.ok("report --db a.db --out page.html");
    let page = String::from_utf8(site.read("page.html")).unwrap();
    for expected in [
        "2.00×",
        "8.00×",
        "<b>4.00×</b>",
        "2 timed",
        "1 failed",
        "<b>L1D_CC</b>",
        "&lt;script&gt;",
        "<svg",
    ] {
        assert!(page.contains(expected), "{expected}");
    }
    assert!(!["<script", "<img", "http", "NaN"].iter().any(|text| page.contains(text)));
}

#[test]
fn an_empty_file_gives_a_page_and_a_tuning_file_is_never_the_page() {
    let site = Site::new();
    site.database("a.db", "");
    site.ok("report --db a.db --out -").says("no rows");
    site.run("report --db a.db --out a.db").exits(2);
    site.ok("db check --db a.db");
}

#[test]
fn the_gain_over_a_peer_is_sorted_by_time_saved() {
    let site = Site::new();
    let peer = |length, peer_us, time_us| {
        format!("peer\tc2c:f32:{length}:batch=1:out\t<i>FFT\t{peer_us}\t{time_us}\tSTOCKHAM\n")
    };
    let rows = [peer(16, 8, 2), peer(32, 1, 2), peer(64, 200, 100), winner(64, 90.0, "L1D_CC")];
    site.database("a.db", &rows.concat());
    let page = site.ok("report --db a.db --out -").out;
    let expected = [
        "Against &lt;i&gt;FFT",
        "2 of 3",
        "1.59×",
        "not with the tuned plan",
        ">100.00</td><td><span class=speed-up>2.00×",
        ">6.00</td><td><span class=speed-up>4.00×",
        "slower\">-1.00",
    ];
    assert!(expected.map(|text| page.find(text).expect(text)).is_sorted());
}

#[test]
fn a_headline_leaves_out_noisy_rows_or_says_that_it_has_no_others() {
    let noisy_winner = winner(32, 0.2, "STOCKHAM").replace("0.01", "2.27");
    let peer = |length, peer_us, spread| {
        let problem = format!("c2c:f32:{length}:batch=1:out");
        format!(
            "peer\t{problem}\tOtherFFT\t{peer_us}\t1\tSTOCKHAM\n\
             tried\t{problem}\tcompared\t1\t{spread}\t0\tOtherFFT\tSTOCKHAM\n"
        )
    };
    for (noisy, steady) in
        [(noisy_winner, winner(64, 10.0, "STOCKHAM")), (peer(32, 100, 2.27), peer(64, 2, 0.01))]
    {
        let site = Site::new();
        let page = || site.ok("report --db a.db --out -").says("noisy: spread 227%");
        site.database("a.db", &noisy);
        page().says("<b>100.00×</b>").says("rest on 1 noisy problem, with a spread of up to 227%");
        site.database("a.db", &steady);
        site.ok("db prune --measurements --db a.db");
        let page = page().says("<b>2.00×</b>speed-up, geometric mean").says("leave out 1 noisy");
        assert!(!page.out.contains("<b>100.00×</b>"));
    }
}

#[test]
fn bench_stores_the_peers_time_only_when_asked_and_also_in_an_old_file() {
    let site = Site::new();
    site.database("a.db", &winner(64, 5.0, "STOCKHAM"));
    site.sql("a.db", "DROP TABLE peers");
    let before = site.ok("db export --db a.db").out;
    let bench = "bench 16 r2c:f32:16 --arch cpu --against rustfft --sample-for 1ms --db a.db";
    site.ok(bench).says("RustFFT was not timed");
    site.ok("db prune --db a.db");
    assert_eq!(site.ok("db export --db a.db").out, before);

    site.ok(&format!("{bench} --store"));
    let timed = site.json(&format!("{bench} --store")).remove(0);
    let text = site.ok("db export --db a.db").out;
    assert!(before.lines().all(|line| text.contains(line)));
    let rows: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("peer\t")).collect();
    let [row] = rows[..] else { panic!("{text}") };
    let fields: Vec<_> = row.split('\t').collect();
    assert_eq!(fields[..2], ["c2c:f32:16:batch=1:out", "RustFFT"]);
    for (field, name) in [(fields[2], "peer_us"), (fields[3], "time_us")] {
        assert!((field.parse::<f64>().unwrap() - timed[name].as_f64().unwrap()).abs() <= 1e-3);
    }
    site.write("a.tuning", &text);
    site.ok("db import a.tuning --db b.db").says("1 peer timing");
    site.sql("b.db", "UPDATE measurements SET spread = 0.5");
    site.ok("report --db b.db --out -").says("Against RustFFT").says("noisy: spread 50%");
    site.ok("db prune --db b.db --before 9999-01-01").says("1 peer timing");
    site.run("bench 16 --arch cpu --store").exits(2).says("--against");
}
