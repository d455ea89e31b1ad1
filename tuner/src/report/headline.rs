//! The figures at the top of each part, which must not rest on noisy times.

use crate::db::files::counted;
use crate::output::time_span;
use fftune_tuner::session::NOISY_SPREAD;

/// The speed-ups to take the figures from.
pub struct Headline {
    pub speed_ups: Vec<f64>,
    /// Says what became of the noisy rows, if there are any.
    remark: String,
}

pub fn is_noisy(spread: f64) -> bool {
    spread > NOISY_SPREAD
}

/// Each row is a problem's calls in an application's log, and the microseconds that one of them saves.
/// Nothing if no calls are known.
pub fn total_saving(rows: impl Iterator<Item = (u64, f64)>) -> String {
    let add = |(calls, saved_us): (u64, f64), (more, each_us): (u64, f64)| {
        (calls.saturating_add(more), saved_us + more as f64 * each_us)
    };
    match rows.fold((0, 0.0), add) {
        (0, _) => String::new(),
        (calls, saved_us) => {
            format!("<p>Saved over the {calls} logged calls: <b>{}</b>.</p>", time_span(saved_us))
        }
    }
}

impl Headline {
    /// Each row is a speed-up, and the spread of its times.
    pub fn of(rows: impl Iterator<Item = (f64, f64)>) -> Self {
        let (noisy, steady): (Vec<_>, Vec<_>) = rows.partition(|(_, spread)| is_noisy(*spread));
        let widest = noisy.iter().map(|(_, spread)| 100.0 * spread).reduce(f64::max);
        let remark = widest.map_or(String::new(), |widest| {
            let (verb, problems) = (
                if steady.is_empty() { "rest on" } else { "leave out" },
                counted(noisy.len(), "noisy problem"),
            );
            format!(
                "<p>These figures {verb} {problems}, with a spread of up to {widest:.0}%. \
                 Measure again on an idle device.</p>"
            )
        });
        let kept = if steady.is_empty() { noisy } else { steady };
        Self { speed_ups: kept.into_iter().map(|(speed_up, _)| speed_up).collect(), remark }
    }

    pub fn geometric_mean(&self) -> Option<f64> {
        let mean = || statrs::statistics::Statistics::geometric_mean(&self.speed_ups);
        (!self.speed_ups.is_empty()).then(mean)
    }

    /// Each figure is a value and its label.
    pub fn boxes(&self, figures: &[(String, &str)]) -> String {
        let boxes =
            figures.iter().map(|(value, label)| format!("<div><b>{value}</b>{label}</div>"));
        format!("<div class=figures>{}</div>{}", boxes.collect::<String>(), self.remark)
    }
}
