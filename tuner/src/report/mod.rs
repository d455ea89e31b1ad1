//! `tune report`: one HTML page, with no script and nothing to fetch.

mod headline;
mod peers;
mod plots;

use crate::arguments::{Common, path};
use crate::db::files::{self, counted};
use crate::failure::Result;
use crate::output::{self, figure};
use fftune::Recipe;
use fftune::internal::recipes::Node;
use fftune::internal::stored::{Contents, Measurement, Origin, Winner};
use headline::{Headline, is_noisy, total_saving};
use peers::Comparison;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

const STYLE: &str = include_str!("style.css");
/// Of the failed candidates of one problem.
const MAX_FAILURES_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Options {
    /// The page to write; `-` is standard output
    #[arg(long, value_name = "FILE.html", value_parser = path())]
    out: PathBuf,
}

fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('"', "&quot;").replace('\'', "&#39;")
}

fn times(factor: Option<f64>) -> String {
    factor.map_or("-".into(), |factor| format!("{factor:.2}×"))
}

fn calls_remark(calls: u64) -> String {
    if calls == 0 { String::new() } else { format!(", {}", counted(calls as usize, "call")) }
}

fn problem_cell(problem: &str, remark: &str, spread: f64) -> String {
    let noise = format!(", noisy: spread {:.0}%", 100.0 * spread);
    let remark = &format!("{remark}{}", if is_noisy(spread) { &noise } else { "" });
    let problem = escape(problem).replace(':', ":<wbr>");
    format!("<td><code>{problem}</code><br><small>{}</small></td>", escape(remark))
}

/// What the files hold about one device model.
#[derive(Default)]
struct Device<'a> {
    contests: Vec<Contest<'a>>,
    /// By the other library's name.
    comparisons: BTreeMap<&'a str, Vec<Comparison<'a>>>,
}

/// A winner with the candidates that it was chosen from.
struct Contest<'a> {
    origin: &'a Origin,
    winner: &'a Winner,
    candidates: Vec<&'a Measurement>,
    /// In an application's log, or 0.
    calls: u64,
}

impl Contest<'_> {
    fn speed_up(&self) -> Option<f64> {
        self.winner.default_us.map(|default_us| default_us / self.winner.time_us)
    }

    fn failures(&self) -> impl Iterator<Item = &&Measurement> {
        self.candidates.iter().filter(|candidate| candidate.time_us.is_none())
    }
}

fn tree(node: &Node) -> String {
    let label = Node { children: Vec::new(), ..node.clone() }.to_string();
    let options = label[node.scheme.name().len()..].trim_matches(['(', ')']);
    let children: String = node.children.iter().map(tree).collect();
    let children = if children.is_empty() { children } else { format!("<ul>{children}</ul>") };
    format!("<li><b>{}</b> <span>{}</span>{children}</li>", node.scheme.name(), escape(options))
}

fn failure_list(contest: &Contest) -> String {
    let count = contest.failures().count();
    if count == 0 {
        return String::new();
    }
    let item = |failure: &&Measurement| {
        let [status, detail, recipe] =
            [&failure.status, &failure.detail, &failure.recipe].map(|text| escape(text));
        format!("<li><b>{status}</b> {detail}<br><code>{recipe}</code></li>")
    };
    let items: String = contest.failures().take(MAX_FAILURES_SHOWN).map(item).collect();
    format!("<details><summary>{count} failed</summary><ul>{items}</ul></details>")
}

fn row(contest: &Contest, best_speed_up: f64) -> String {
    let Contest { origin, winner, candidates, calls } = contest;
    let recipe = match winner.recipe.parse() {
        Ok(Recipe(root)) => format!("<ul class=tree>{}</ul>", tree(&root)),
        Err(_) => format!("<code>{}</code>", escape(&winner.recipe)),
    };
    let slowdowns =
        candidates.iter().filter_map(|candidate| Some(candidate.time_us? / winner.time_us));
    format!(
        "<tr>{}\
         <td class=number>{}</td><td class=number>{:.2}<br><small>±{:.1}%</small></td>\
         <td>{}</td><td>{}<br><small>{} timed</small>{}</td><td>{recipe}</td></tr>\n",
        problem_cell(
            &winner.problem,
            &format!("{}, {}{}", winner.effort, origin.date, calls_remark(*calls)),
            winner.spread
        ),
        figure(winner.default_us, 2),
        winner.time_us,
        100.0 * winner.spread,
        contest.speed_up().map_or("-".into(), |speed_up| plots::bar(speed_up, best_speed_up)),
        plots::strip(slowdowns, contest.speed_up()),
        candidates.len() - contest.failures().count(),
        failure_list(contest),
    )
}

fn tuning_part(contests: &mut [Contest]) -> String {
    if contests.is_empty() {
        return String::new();
    }
    let natural = |problem: fftune::Problem| (problem.lengths().len(), problem.points());
    contests.sort_by_cached_key(|contest| contest.winner.problem.parse().ok().map(natural));
    let mut speed_ups: Vec<_> = contests.iter().filter_map(Contest::speed_up).collect();
    speed_ups.sort_by(|a, b| b.total_cmp(a));
    let best = speed_ups.first().copied();
    let candidates: usize = contests.iter().map(|contest| contest.candidates.len()).sum();
    let headline =
        Headline::of(contests.iter().filter_map(|it| Some((it.speed_up()?, it.winner.spread))));
    let figures = headline.boxes(&[
        (contests.len().to_string(), "problems tuned"),
        (times(headline.geometric_mean()), "speed-up, geometric mean"),
        (times(headline.speed_ups.iter().copied().reduce(f64::max)), "largest speed-up"),
        (candidates.to_string(), "candidates on record"),
    ]);
    let saved_us = |it: &Contest| Some((it.calls, it.winner.default_us? - it.winner.time_us));
    let saving = total_saving(contests.iter().filter_map(saved_us));
    let rows: String = contests.iter().map(|contest| row(contest, best.unwrap_or(1.0))).collect();
    format!(
        "<h3>What tuning gained</h3><p>A speed-up compares the winner with the plan that was in use \
         before tuning. Each <span class=candidate-key>tick</span> is a candidate, and the \
         <span class=default-key>diamond</span> is that earlier plan.</p>\
         {figures}{saving}{}<div class=scroll><table><thead><tr><th>Problem</th>\
         <th class=number>Default µs</th><th class=number>Tuned µs</th><th>Speed-up</th>\
         <th>Candidates against the winner{}</th><th>Winning tree</th></tr></thead>\n\
         <tbody>{rows}</tbody></table></div>",
        plots::ranking(&speed_ups),
        plots::strip_axis(),
    )
}

fn section(arch: &str, model: &str, mut device: Device) -> String {
    let software = |origin: &Origin| {
        let parts = [
            (&origin.compute_units.to_string(), "compute units"),
            (&origin.driver, "driver"),
            (&origin.compiler, "compiler"),
            (&origin.generator.to_string(), "kernel generator"),
        ];
        let known = parts.iter().filter(|(value, _)| !value.is_empty());
        known
            .map(|(value, label)| format!("{label}: {}", escape(value)))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let origins = device.comparisons.values().flatten().map(|comparison| comparison.origin);
    let origins = origins.chain(device.contests.iter().map(|contest| contest.origin));
    let software = Vec::from_iter(origins.map(software).collect::<BTreeSet<_>>()).join("<br>");
    let against = device.comparisons.iter_mut().map(|(peer, rows)| peers::part(peer, rows));
    format!(
        "<section><h2>{} <small>{}</small></h2><p><small>{software}</small></p>{}{}</section>\n",
        escape(model),
        escape(arch),
        against.collect::<String>(),
        tuning_part(&mut device.contests),
    )
}

fn page<'a>(contents: &'a Contents) -> String {
    let mut candidates = BTreeMap::<_, Vec<_>>::new();
    for (origin, row) in contents.measurements.iter().filter(|(_, row)| row.is_candidate()) {
        candidates.entry([&origin.arch, &origin.model, &row.problem]).or_default().push(row);
    }
    let mut called = Vec::from_iter(
        contents.measurements.iter().filter(|(_, row)| row.status == Measurement::CALLED),
    );
    // Merged files can have several counts for a problem, of which the newest stays.
    called.sort_by_key(|(origin, row)| (&origin.date, row.samples));
    let count = |(origin, row): &'a (Origin, Measurement)| {
        ([&origin.arch, &origin.model, &row.problem], row.samples.unsigned_abs())
    };
    let calls = BTreeMap::from_iter(called.into_iter().map(count));
    let (mut devices, mut winning) = (BTreeMap::<_, Device>::new(), BTreeMap::new());
    for (origin, winner) in &contents.winners {
        let key = [&origin.arch, &origin.model, &winner.problem];
        winning.insert(key, &winner.recipe);
        let (candidates, calls) =
            (candidates.remove(&key).unwrap_or_default(), *calls.get(&key).unwrap_or(&0));
        let contest = Contest { origin, winner, candidates, calls };
        devices.entry((&origin.arch, &origin.model)).or_default().contests.push(contest);
    }
    let compared =
        contents.measurements.iter().filter(|(_, row)| row.status == Measurement::COMPARED);
    let mut spreads = BTreeMap::<_, Vec<_>>::new();
    compared.for_each(|row| spreads.entry(&row.1.problem).or_default().push(row));
    for (origin, timing) in &contents.peers {
        let of_timing = |(own, row): &&(Origin, Measurement)| {
            row.spread.filter(|spread| {
                own == origin && *row == Measurement::of_comparison(timing, *spread)
            })
        };
        let spread = spreads.get(&timing.problem).into_iter().flatten().find_map(of_timing);
        let key = [&origin.arch, &origin.model, &timing.problem];
        let winner = winning.get(&key);
        let is_outdated = winner.is_some_and(|recipe| **recipe != timing.recipe);
        let device = devices.entry((&origin.arch, &origin.model)).or_default();
        device.comparisons.entry(&timing.peer).or_default().push(Comparison {
            origin,
            timing,
            is_outdated,
            calls: *calls.get(&key).unwrap_or(&0),
            spread: spread.unwrap_or(0.0),
        });
    }
    let sections = devices.into_iter().map(|((arch, model), device)| section(arch, model, device));
    let hint = match contents.peers.is_empty() {
        true => " <code>tune bench --against cufft --store</code> adds a comparison with cuFFT.",
        false => "",
    };
    let unfinished = match candidates.len() {
        0 => String::new(),
        count => format!(" Measured, but without a winner: {}.", counted(count, "problem")),
    };
    format!(
        "<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\
         <title>fftune: tuning report</title><style>{STYLE}</style></head>\n<body><h1>Tuning report</h1>\
         <p>From {}.{unfinished}{hint}</p>\n{}</body></html>\n",
        files::summary(contents),
        sections.collect::<String>(),
    )
}

pub fn run(Options { out }: &Options, common: &Common) -> Result {
    let contents = files::merged(common)?;
    if out == "-" {
        return output::write(page(&contents).as_bytes());
    }
    crate::output_file::write(out, &[page(&contents).as_bytes()])?;
    output::note(format_args!(
        "wrote {}: {}",
        out.display(),
        counted(contents.winners.len(), "winner")
    ));
    Ok(())
}
