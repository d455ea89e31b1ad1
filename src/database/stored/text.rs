//! The text form of a tuning file: a row a line, with tabs between fields.
//!
//! A `device` line gives the origin of the timed rows that follow it.

use super::record::{Fields, excerpt};
use super::rows::{Checked, Origin};
use super::{Contents, FORMAT};

const HEADER: &str = "fftune-tuning";
const ESCAPES: [(char, char); 4] = [('\\', '\\'), ('\t', 't'), ('\n', 'n'), ('\r', 'r')];

fn line(keyword: &str, row: &impl Fields) -> String {
    let mut line = keyword.to_owned();
    for field in row.fields() {
        line.push('\t');
        for character in field.chars() {
            match ESCAPES.iter().find(|(plain, _)| *plain == character) {
                Some((_, letter)) => line.extend(['\\', *letter]),
                None => line.push(character),
            }
        }
    }
    line.truncate(line.trim_end_matches('\t').len());
    line + "\n"
}

fn unescape(field: &str) -> Result<String, String> {
    let mut plain = String::with_capacity(field.len());
    let mut characters = field.chars();
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            let next = characters.next();
            let escape = ESCAPES.iter().find(|(_, letter)| Some(*letter) == next);
            character = escape.ok_or("a backslash must be followed by t, n, r or another")?.0;
        }
        plain.push(character);
    }
    Ok(plain)
}

fn checked<T: Fields + Checked>(fields: &[String]) -> Result<T, String> {
    T::from_fields(fields)?.checked()
}

fn sorted<T: PartialOrd>(rows: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut rows: Vec<T> = rows.into_iter().collect();
    // SQLite holds no NaN, and the parser takes none.
    rows.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    rows
}

/// The lines that are neither blank nor comments, with their numbers.
fn rows(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // Exports that are joined with `cat` each bring their own byte-order mark.
    let lines = text.lines().map(|line| line.trim_start_matches(['\u{feff}', ' ']));
    (1..).zip(lines).filter(|(_, line)| !line.trim().is_empty() && !line.starts_with('#'))
}

impl Contents {
    /// Whether this is how the text form starts.
    pub fn is_text(start: &str) -> bool {
        rows(start).next().is_some_and(|(_, line)| line.starts_with(HEADER))
    }

    /// The same rows give the same text, in whatever order they are.
    pub fn to_text(&self) -> String {
        let mut text = format!("{HEADER}\t{FORMAT}\n");
        text.extend(sorted(&self.rules).into_iter().map(|rule| line("rule", rule)));
        text.extend(sorted(&self.imported).into_iter().map(|row| line("imported", row)));
        let winners = self.winners.iter().map(|(origin, row)| (origin, 0, line("winner", row)));
        let kernels = self.kernels.iter().map(|(origin, row)| (origin, 1, line("kernel", row)));
        let tried = self.measurements.iter().map(|(origin, row)| (origin, 2, line("tried", row)));
        let fits =
            self.corrections.iter().map(|(origin, row)| (origin, 3, line("correction", row)));
        let peers = self.peers.iter().map(|(origin, row)| (origin, 4, line("peer", row)));
        let calibrations =
            self.calibrations.iter().map(|(origin, row)| (origin, 5, line("calibration", row)));
        let timed =
            winners.chain(kernels).chain(tried).chain(fits).chain(peers).chain(calibrations);
        let mut current = None;
        for (origin, _, row) in sorted(timed) {
            if current.replace(origin) != Some(origin) {
                text += &line("device", origin);
            }
            text += &row;
        }
        text
    }

    /// Reads and checks every line. The error names the first that is bad.
    pub fn from_text(text: &str) -> Result<Self, String> {
        if !Self::is_text(text) {
            return Err(format!("the text form starts with `{HEADER}`"));
        }
        let mut contents = Self::default();
        let mut origin = None;
        for (number, line) in rows(text) {
            let added = contents.add_line(line, &mut origin);
            added.map_err(|reason| format!("line {number}: {reason}"))?;
        }
        Ok(contents)
    }

    fn add_line(&mut self, line: &str, origin: &mut Option<Origin>) -> Result<(), String> {
        let (keyword, rest) = line.split_once('\t').unwrap_or((line, ""));
        // A spreadsheet pads every line to the longest with empty fields.
        let fields =
            rest.trim_end_matches('\t').split('\t').map(unescape).collect::<Result<Vec<_>, _>>()?;
        let device = || origin.clone().ok_or("a `device` line must come before a timed row");
        match keyword {
            HEADER => match rest.trim().parse::<i64>() {
                Ok(1..=FORMAT) => *origin = None,
                Ok(format) if format > FORMAT => {
                    return Err(format!("format {format} is from a newer version of fftune"));
                }
                _ => return Err(format!("{} is not a format number", excerpt(rest))),
            },
            "device" => *origin = Some(checked(&fields)?),
            "winner" => self.winners.push((device()?, checked(&fields)?)),
            "kernel" => self.kernels.push((device()?, checked(&fields)?)),
            "tried" => self.measurements.push((device()?, checked(&fields)?)),
            "correction" => self.corrections.push((device()?, checked(&fields)?)),
            "calibration" => self.calibrations.push((device()?, checked(&fields)?)),
            "peer" => self.peers.push((device()?, checked(&fields)?)),
            "imported" => self.imported.push(checked(&fields)?),
            "rule" => self.rules.push(checked(&fields)?),
            _ => {
                let start = excerpt(keyword);
                return Err(format!("{start} is not a kind of row; tabs go between fields"));
            }
        }
        Ok(())
    }
}
