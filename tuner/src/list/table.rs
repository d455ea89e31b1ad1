//! Problem lists that have a header.

use super::request::{FIELDS, Request};
use super::{List, numbers};
use crate::failure::{Failure, Result};
use crate::output::excerpt;

/// A table needs one of these columns.
const SUBJECTS: [&str; 3] = ["lengths", "shapes", "problem"];

/// How far down a header is looked for, in lines that are not empty.
const HEADER_LINES: usize = 50;

pub struct Header {
    /// Counted from 0.
    pub line: usize,
    delimiter: u8,
    /// As written, with the field that each stands for.
    columns: Vec<(String, Option<&'static str>)>,
}

fn field_named(heading: &str) -> Option<&'static str> {
    let plain = |name: &str| name.to_lowercase().replace(|sign: char| !sign.is_alphanumeric(), "");
    let heading = plain(heading);
    let heading = if heading == "token" { "problem" } else { heading.trim_end_matches('s') };
    let mut fields = SUBJECTS.into_iter().chain(FIELDS).chain(["group"]);
    fields.find(|field| plain(field).trim_end_matches('s') == heading)
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes())
}

/// Columns that are lined up with spaces have no empty cells.
fn cells(record: &csv::StringRecord, delimiter: u8) -> Vec<&str> {
    record.iter().map(str::trim).filter(|cell| delimiter != b' ' || !cell.is_empty()).collect()
}

impl Header {
    /// The line that names the most columns. A title may well hold one of their names.
    pub fn find(lines: &[&str]) -> Option<Self> {
        let filled = lines.iter().enumerate().filter(|(_, text)| !text.is_empty());
        let readings = filled.take(HEADER_LINES).flat_map(|(line, text)| {
            b",;\t| ".iter().filter_map(move |delimiter| Self::read(line, text, *delimiter))
        });
        readings.min_by_key(|header| std::cmp::Reverse(header.fields().count()))
    }

    fn read(line: usize, text: &str, delimiter: u8) -> Option<Self> {
        let record = reader(text, delimiter).records().next()?.ok()?;
        let columns =
            cells(&record, delimiter).into_iter().map(|cell| (cell.to_owned(), field_named(cell)));
        let header = Self { line, delimiter, columns: columns.collect() };
        let is_prose = delimiter == b' ' && header.fields().count() < header.columns.len();
        let has_subject = header.fields().any(|field| SUBJECTS.contains(&field));
        (has_subject && !is_prose).then_some(header)
    }

    fn fields(&self) -> impl Iterator<Item = &'static str> {
        self.columns.iter().filter_map(|(_, field)| *field)
    }

    /// Reads the rows, which are the lines after the header.
    pub fn read_rows(&self, name: &str, rows: &[&str], list: &mut List) -> Result {
        self.check(name, list)
            .map_err(|failure| failure.about(format_args!("line {}", self.line + 1)))?;
        let text = rows.join("\n");
        let mut reader = reader(&text, self.delimiter);
        let (mut line, mut counted) = (self.line + 2, 0);
        let mut record = csv::StringRecord::new();
        while reader.read_record(&mut record).map_err(Failure::bad_input)? {
            let end = reader.position().byte() as usize;
            let raw = text[counted..end].trim_start_matches('\n');
            line += end - counted - raw.len();
            let outcome = if raw.trim_end().contains('\n') && raw.matches('"').count() % 2 == 1 {
                Err(Failure::bad_input("a quotation mark is never closed"))
            } else {
                self.read_row(&cells(&record, self.delimiter), list)
            };
            outcome.map_err(|failure| failure.about(format_args!("line {line}")))?;
            line += raw.matches('\n').count();
            counted = end;
        }
        Ok(())
    }

    fn check(&self, name: &str, list: &mut List) -> Result {
        let mut seen = Vec::new();
        for field in self.fields() {
            if seen.contains(&field) {
                return Err(Failure::bad_input(format!("there are two `{field}` columns")));
            }
            seen.push(field);
        }
        let unknown =
            self.columns.iter().filter(|(text, field)| field.is_none() && !text.is_empty());
        let unknown: Vec<_> = unknown.take(20).map(|(text, _)| excerpt(text)).collect();
        if !unknown.is_empty() {
            list.notes.insert(format!("{name}: ignoring the columns {}", unknown.join(", ")));
        }
        Ok(())
    }

    /// The cells that are not empty, up to a comment, or nothing for a repeat of the header.
    fn request<'a>(&self, cells: &[&'a str]) -> Result<Request<'a>> {
        let mut request = Request::new();
        let repeats =
            |(cell, (heading, _)): (&&str, &(String, _))| cell.eq_ignore_ascii_case(heading);
        if cells.iter().zip(&self.columns).all(repeats) {
            return Ok(request);
        }
        for (index, cell) in cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            match self.columns.get(index) {
                Some((_, Some("group"))) => drop(request.insert("group", cell)),
                Some((_, Some(field))) => {
                    if cell.starts_with('#') && !cell.starts_with("# ") {
                        let reason = format!("invalid {field}: {} is not a value", excerpt(cell));
                        return Err(Failure::BadInput(reason));
                    }
                    let value = super::without_comment(cell).trim_matches('"');
                    if !value.is_empty() {
                        request.insert(field, value);
                    }
                    if cell.contains('#') {
                        break;
                    }
                }
                Some((heading, None)) if !heading.is_empty() || index == 0 => {}
                _ if cell.starts_with('#') => break,
                _ => {
                    return Err(Failure::bad_input(format!(
                        "{} is under no heading: is there a thousands separator, or a comma that needs quotes?",
                        excerpt(cell)
                    )));
                }
            }
        }
        Ok(request)
    }

    fn read_row(&self, cells: &[&str], list: &mut List) -> Result {
        let mut request = self.request(cells)?;
        if request.is_empty() {
            return Ok(());
        }
        let group = request.remove("group");
        match SUBJECTS.map(|subject| request.remove(subject)) {
            [Some(lengths), None, None] => {
                list.add_lengths(&numbers::dimensions("lengths", lengths)?, &request, group)
            }
            [None, Some(shape), None] => {
                list.add_shape(numbers::dimensions("shapes", shape)?, &request, group)
            }
            [None, None, Some(text)] => list.add_complete(text, &request, group),
            [None, None, None] => Err(Failure::bad_input("invalid lengths: the cell is empty")),
            _ => Err(Failure::bad_input("give only one of `lengths`, `shapes` and `problem`")),
        }
    }
}
