//! Shows each step of a calibration: a line as it starts, and on a terminal a count as it goes.

use crate::output::note;
use fftune_tuner::calibration::Step;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::time::{Duration, Instant};

pub struct Progress {
    bar: ProgressBar,
    start: Instant,
}

impl Progress {
    pub fn new(start: Instant) -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} so far{wide_msg}");
        let bar = ProgressBar::new_spinner()
            .with_style(style.expect("the template is a constant"))
            .with_finish(ProgressFinish::AndClear);
        Self { bar, start }
    }

    pub fn show(&self, step: Step, problems_done: usize) {
        if problems_done > 0 {
            return self.bar.set_message(format!(", {problems_done} problems in this step"));
        }
        let doing = match step {
            Step::Verifying => "verifying results",
            Step::Rates => "measuring memory, cache and arithmetic",
            Step::Pipelines => "trying pipelines",
            Step::Measuring => "timing plans",
            Step::Fitting => "fitting the cost model",
            Step::Trial => "trying it on other problems",
        };
        self.bar.set_message("");
        self.bar.enable_steady_tick(Duration::from_millis(250));
        self.bar.suspend(|| {
            note(format_args!("{:5.0} s  {doing}", self.start.elapsed().as_secs_f64()))
        });
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}
