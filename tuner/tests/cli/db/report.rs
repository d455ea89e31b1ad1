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
