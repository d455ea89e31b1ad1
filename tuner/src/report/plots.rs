//! The report's plots, as inline SVG.

use std::collections::BTreeSet;

const STRIP_WIDTH: f64 = 280.0;
const STRIP_MARGIN: f64 = 16.0;
/// The strip's scale is logarithmic, and ends at 2 to this power. Slower candidates sit at its end.
const STRIP_DOUBLINGS: i32 = 3;

fn svg(width: f64, height: f64, label: &str, shapes: &str) -> String {
    format!(
        "<svg role=img aria-label=\"{label}\" width={width} height={height} \
         viewBox=\"0 0 {width} {height}\">{shapes}</svg>"
    )
}

fn strip_position(slowdown: f64) -> i64 {
    let share = slowdown.log2() / f64::from(STRIP_DOUBLINGS);
    (STRIP_MARGIN + share.clamp(-0.04, 1.0) * (STRIP_WIDTH - 2.0 * STRIP_MARGIN)).round() as i64
}

pub fn strip_axis() -> String {
    let label = |doublings| {
        let slowdown = 2f64.powi(doublings);
        let more = if doublings == STRIP_DOUBLINGS { "≥" } else { "" };
        format!(
            "<text x={} y=12 text-anchor=middle>{more}{slowdown}×</text>",
            strip_position(slowdown)
        )
    };
    let labels: String = (0..=STRIP_DOUBLINGS).map(label).collect();
    format!("<br>{}", svg(STRIP_WIDTH, 14.0, "scale", &labels))
}

/// A tick for each candidate, and a diamond for the default.
pub fn strip(slowdowns: impl Iterator<Item = f64>, default: Option<f64>) -> String {
    let grid = (0..=STRIP_DOUBLINGS).map(|doublings| strip_position(2f64.powi(doublings)));
    let grid: String = grid.map(|x| format!("M{x} 0v28")).collect();
    let positions: BTreeSet<_> = slowdowns.map(strip_position).collect();
    let ticks: String = positions.iter().map(|x| format!("M{x} 11v14")).collect();
    let diamond =
        default.map(|slowdown| format!("M{} 0l5 5l-5 5l-5 -5z", strip_position(slowdown)));
    let shapes = format!(
        "<path class=grid d=\"{grid}\"/><path class=candidate d=\"{ticks}\"/><path class=default d=\"{}\"/>",
        diamond.unwrap_or_default()
    );
    svg(STRIP_WIDTH, 28.0, "the spread of the candidates", &shapes)
}

/// A bar that grows from a speed-up of 1, with its figure.
pub fn bar(speed_up: f64, best: f64) -> String {
    let length = 70.0 * (speed_up.ln() / best.max(2.0).ln()).clamp(0.01, 1.0);
    let shapes = format!("<rect class=gain y=2 width={length:.1} height=10 />");
    format!("<span class=speed-up>{speed_up:.2}× {}</span>", svg(70.0, 12.0, "speed-up", &shapes))
}

/// A column for each speed-up, which are in descending order.
pub fn ranking(speed_ups: &[f64]) -> String {
    const LEFT: f64 = 44.0;
    const WIDTH: f64 = 700.0;
    const TOP: f64 = 10.0;
    const BASE: f64 = 130.0;
    let Some(best) = speed_ups.first().filter(|_| speed_ups.len() > 1) else {
        return String::new();
    };
    let ceiling = (best * 4.0).ceil().max(5.0) / 4.0;
    let height = |speed_up: f64| (BASE - TOP) * speed_up / ceiling;
    let mut shapes = String::new();
    // More columns than pixels would show nothing more.
    let shown: Vec<_> =
        speed_ups.iter().step_by(speed_ups.len().div_ceil(WIDTH as usize)).collect();
    let step = (WIDTH / shown.len() as f64).min(40.0);
    for (index, speed_up) in shown.iter().enumerate() {
        let (x, height) = (LEFT + step * index as f64, height(**speed_up));
        shapes += &format!(
            "<rect class=gain x={x:.1} y={:.1} width={:.1} height={height:.1}><title>{speed_up:.2}×</title></rect>",
            BASE - height,
            0.85 * step
        );
    }
    for level in [1.0, ceiling] {
        let (y, length) = (BASE - height(level), step * shown.len() as f64);
        shapes += &format!(
            "<path class=level d=\"M{LEFT} {y:.1}h{length:.0}\"/><text x=38 y={:.1} text-anchor=end>{level}×</text>",
            y + 4.0
        );
    }
    shapes += &format!("<text x={LEFT} y=146>Problems, by speed-up</text>");
    format!("<div class=scroll>{}</div>", svg(LEFT + WIDTH, 150.0, "speed-ups", &shapes))
}
