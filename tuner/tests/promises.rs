//! Uses all of this crate's API in release 0.2.0, so that a break stops it from compiling.
//! Never edit it to make a change pass. `docs/compatibility.md` says what is promised.

// Types are written out because they are what is checked.
#![allow(clippy::type_complexity)]

use fftune::{Device, Problem, Recipe};
use fftune_tuner::{Failure, Mode, Progress, Report, Result, Status, Tuner, Winner};
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

fn _tuner<File: AsRef<Path>, Callback: FnMut(Progress)>() {
    let _: fn(&Device) -> Tuner = Tuner::new;
    let _: fn(Tuner, Mode) -> Tuner = Tuner::mode;
    let _: fn(Tuner, Duration) -> Tuner = Tuner::budget;
    let _: fn(Tuner, File) -> Tuner = Tuner::file;
    let _: fn(Tuner, bool) -> Tuner = Tuner::retune;
    let _: fn(Tuner, File) -> Tuner = Tuner::worker;
    let _: fn(Tuner) -> Tuner = Tuner::in_process;
    let _: fn(Tuner, Arc<AtomicBool>) -> Tuner = Tuner::cancel_on;
    let _: fn(&Tuner, &Problem) -> Result<Report> = Tuner::tune;
    let _: fn(&Tuner, &[Problem], Callback) -> Result<Vec<Report>> = Tuner::tune_all;
}

fn _report(report: Report) -> (Status, Option<Winner>, usize, usize, f64, Vec<String>) {
    let Report { status, winner, candidates, skipped, seconds, warnings, .. } = report;
    (status, winner, candidates, skipped, seconds, warnings)
}

fn _winner(winner: Winner) -> (Recipe, f64, Option<f64>, f64, Mode) {
    let Winner { recipe, time_us, default_us, spread, mode, .. } = winner;
    (recipe, time_us, default_us, spread, mode)
}

fn _progress(progress: Progress<'_>) -> Option<(usize, Option<f64>, &str, Option<&Report>)> {
    match progress {
        Progress::Tried { index, time_us, trace, .. } => Some((index, time_us, trace, None)),
        Progress::Finished { index, report, .. } => Some((index, None, "", Some(report))),
        _ => None,
    }
}

fn _statuses(text: fn() -> String) -> ([Status; 4], [Failure; 2]) {
    let failed = Status::Failed(Failure::Failed(text()));
    let others = [Failure::BadInput(text()), Failure::Unavailable(text())];
    ([Status::Tuned, Status::Kept, Status::Unfinished, failed], others)
}

const _: () = {
    const fn is_shared<T: Clone + Debug + Send + Sync>() {}
    const fn is_data<T: Clone + Debug + PartialEq + Send + Sync + 'static>() {}
    const fn is_error<T: std::error::Error + Eq + From<fftune::Error>>() {}
    is_shared::<(Tuner, Progress)>();
    is_data::<(Mode, Status, Report, Winner, Failure)>();
    is_error::<Failure>();
};

#[test]
fn modes_keep_their_order_and_their_default() {
    assert_eq!([Mode::Rapid, Mode::Normal, Mode::Exhaustive].map(|mode| mode as u8), [0, 1, 2]);
    assert_eq!(Mode::default(), Mode::Normal);
}
