//! The text that programs parse, print and serialise.

use fftune::{ArrayType, BackendKind, Direction, Kind, Placement, Problem, Selection, Source};
use serde_json::json;
use std::fmt::{Debug, Display};
use std::str::FromStr;

#[track_caller]
pub fn print_as_they_parse<T: FromStr<Err: Debug> + Display>(texts: &str) {
    for text in texts.split_whitespace() {
        assert_eq!(text.parse::<T>().unwrap().to_string(), text);
    }
}

#[test]
fn names_stay() {
    print_as_they_parse::<Kind>("c2c r2c c2r");
    print_as_they_parse::<Direction>("forward inverse");
    print_as_they_parse::<Placement>("in out");
    print_as_they_parse::<ArrayType>("CI CP R HI HP");
    print_as_they_parse::<BackendKind>("cuda hip cpu interpreter");
}

/// Tuning files are keyed by this text.
#[test]
fn the_text_of_problems_stays() {
    print_as_they_parse::<Problem>(
        "c2c:f32:1:batch=1:out
         c2c:f32:256x128:batch=4:out
         c2c:f32:8x1x4:batch=2:in
         c2c:f64:4x6:batch=5:out:istride=30x5:idist=1
         r2c:f32:9x4x3:batch=2:in
         r2c:f64:486:batch=3:out:istride=2:idist=980:ostride=2:odist=500
         c2r:f32:16:batch=1:out:itype=HP",
    );
    let text = "c2c:f32:64:batch=1:out:inverse:itype=CP:ioffset=1/5:scale=0.5:overwrite-input";
    let problem: Problem = text.parse().unwrap();
    assert_eq!(json!(problem), text);
    assert_eq!(problem.key(), "c2c:f32:64:batch=1:out:itype=CP:overwrite-input");
    assert_eq!("c2c:single:64".parse(), Problem::c2c([64]).build());
}

#[test]
fn serialised_values_stay() {
    let selection =
        Selection { backend: Some(BackendKind::Hip), arch: Some("gfx90a".into()), index: Some(1) };
    assert_eq!(json!(selection), json!({"backend": "hip", "arch": "gfx90a", "index": 1}));
    for name in ["given", "measured", "nearby", "composed", "imported", "model"] {
        assert_eq!(serde_json::from_value::<Source>(json!(name)).unwrap().to_string(), name);
    }
}
