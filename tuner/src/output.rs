//! Results on standard output and notes on standard error. Neither panics when its reader is gone.

use crate::failure::{Failure, Result};
use serde::Serialize;
use std::fmt::Display;
use std::io::{ErrorKind, Write};

/// Writes to standard output at once.
pub fn write(bytes: &[u8]) -> Result {
    let mut output = std::io::stdout().lock();
    output.write_all(bytes).and_then(|()| output.flush()).map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Failure::ClosedOutput,
        _ => Failure::failed(error).about("standard output"),
    })
}

pub fn line(text: impl Display) -> Result {
    write(format!("{text}\n").as_bytes())
}

pub fn json(value: &impl Serialize) -> Result {
    line(serde_json::to_string(value).map_err(Failure::failed)?)
}

/// Writes a line to standard error.
pub fn note(text: impl Display) {
    let _ = std::io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// Makes users' text safe for a terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Quotes the start of some text, which may be of any size.
pub fn excerpt(text: &str) -> String {
    format!("{:?}", text.chars().take(60).collect::<String>())
}

/// A figure with a fixed number of decimals, or a dash.
pub fn figure(value: Option<f64>, decimals: usize) -> String {
    value.map_or("-".into(), |value| format!("{value:.decimals$}"))
}

/// A time in the unit that suits it.
pub fn time_span(microseconds: f64) -> String {
    let units = [(3.6e9, "h"), (1e6, "s"), (1e3, "ms")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| microseconds.abs() >= *size).unwrap_or((1.0, "µs"));
    format!("{:.2} {unit}", microseconds / size)
}

/// A column's heading and width.
#[derive(Clone, Copy)]
pub enum Column {
    Left(&'static str, usize),
    Right(&'static str, usize),
}

/// A table whose rows appear as they become known.
pub struct Table {
    columns: Vec<Column>,
    has_heading: bool,
}

impl Table {
    pub fn new(columns: impl Into<Vec<Column>>) -> Self {
        Self { columns: columns.into(), has_heading: false }
    }

    pub fn row(&mut self, cells: &[impl AsRef<str>]) -> Result {
        if !std::mem::replace(&mut self.has_heading, true) {
            let heading = |&(Column::Left(heading, _) | Column::Right(heading, _))| heading;
            self.row(&self.columns.iter().map(heading).collect::<Vec<_>>())?;
        }
        let padded = self.columns.iter().zip(cells).map(|(column, cell)| {
            let cell = printable(cell.as_ref());
            match *column {
                Column::Left(heading, width) => format!("{cell:<0$}", width.max(heading.len())),
                Column::Right(heading, width) => format!("{cell:>0$}", width.max(heading.len())),
            }
        });
        line(padded.collect::<Vec<_>>().join("  ").trim_end())
    }
}
