//! The figures at the top of each part, which must not rest on noisy times.

use crate::db::files::counted;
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
