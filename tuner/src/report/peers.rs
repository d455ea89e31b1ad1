//! The part of the report that compares fftune with other libraries, from `tune bench --store`.

use super::headline::{Headline, total_saving};
use super::{calls_remark, escape, plots, problem_cell, times};
use fftune::internal::stored::{Origin, PeerTiming};

/// A problem that was timed with both libraries.
pub struct Comparison<'a> {
    pub origin: &'a Origin,
    pub timing: &'a PeerTiming,
    /// Whether the problem's winner is another plan than the one that was timed.
    pub is_outdated: bool,
    /// 0 if the file does not have it.
    pub spread: f64,
    /// In an application's log, or 0.
    pub calls: u64,
}

impl Comparison<'_> {
    fn saved_us(&self) -> f64 {
        self.timing.peer_us - self.timing.time_us
    }

    fn speed_up(&self) -> f64 {
        self.timing.peer_us / self.timing.time_us
    }

    fn row(&self, best_speed_up: f64) -> String {
        let remark = if self.is_outdated { ", not with the tuned plan" } else { "" };
        format!(
            "<tr>{}<td class=number>{:.2}</td><td class=number>{:.2}</td>\
             <td class=\"number{}\">{:.2}</td><td>{}</td></tr>\n",
            problem_cell(
                &self.timing.problem,
                &format!("{}{remark}{}", self.origin.date, calls_remark(self.calls)),
                self.spread
            ),
            self.timing.peer_us,
            self.timing.time_us,
            if self.saved_us() < 0.0 { " slower" } else { "" },
            self.saved_us(),
            plots::bar(self.speed_up(), best_speed_up),
        )
    }
}

/// The problems come by the time that their calls save, or else one run, so any losses are last.
pub fn part(peer: &str, comparisons: &mut [Comparison]) -> String {
    let all_saved_us = |it: &Comparison| it.saved_us() * it.calls.max(1) as f64;
    comparisons.sort_by(|a, b| all_saved_us(b).total_cmp(&all_saved_us(a)));
    let saving = total_saving(comparisons.iter().map(|it| (it.calls, it.saved_us())));
    let best = comparisons.iter().map(Comparison::speed_up).fold(1.0, f64::max);
    let headline = Headline::of(comparisons.iter().map(|it| (it.speed_up(), it.spread)));
    let speed_ups = &headline.speed_ups;
    let wins = speed_ups.iter().filter(|speed_up| **speed_up > 1.0).count();
    let figures = headline.boxes(&[
        (format!("{wins} of {}", speed_ups.len()), "problems are faster"),
        (times(headline.geometric_mean()), "speed-up, geometric mean"),
        (times(speed_ups.iter().copied().reduce(f64::min)), "lowest speed-up"),
    ]);
    let rows: String = comparisons.iter().map(|comparison| comparison.row(best)).collect();
    let peer = escape(peer);
    format!(
        "<h3>Against {peer}</h3><p>Both libraries were timed in turn, on the same data.</p>{figures}{saving}\
         <div class=scroll><table class=narrow><thead><tr><th>Problem</th>\
         <th class=number>{peer} µs</th><th class=number>fftune µs</th>\
         <th class=number>Saved µs</th><th>Speed-up</th></tr></thead>\n<tbody>{rows}</tbody></table></div>\n"
    )
}
