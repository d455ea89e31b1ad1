//! A table of problems: its header, and the rows under it.

use super::file::Line;
use super::request::{FIELDS, Request};
use super::{List, Options, numbers};
use crate::failure::{Failure, Result};
use crate::output::excerpt;
use std::io::Cursor;

/// A table needs one of these columns.
const SUBJECTS: [&str; 3] = ["lengths", "shapes", "problem"];

const DELIMITERS: &[u8] = b",;\t| ";

pub struct Table<'t> {
    header: Line<'t>,
    delimiter: u8,
    /// As written, with the field that each stands for.
    columns: Vec<(String, Option<&'static str>)>,
    /// Reads from the header on.
    reader: csv::Reader<Cursor<&'t str>>,
    /// How many bytes of the file follow the last row that was read, if any was.
    bytes_left: Option<usize>,
}

fn field_named(heading: &str) -> Option<&'static str> {
    let plain = |name: &str| name.to_lowercase().replace(|sign: char| !sign.is_alphanumeric(), "");
    let heading = plain(heading);
    let heading = match heading.as_str() {
        "token" => "problem",
        "axis" => "axe",
        other => other.trim_end_matches('s'),
    };
    let mut fields = SUBJECTS.into_iter().chain(FIELDS).chain(["group"]);
    fields.find(|field| plain(field).trim_end_matches('s') == heading)
}

fn is_subject(field: Option<&str>) -> bool {
    field.is_some_and(|field| SUBJECTS.contains(&field))
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<Cursor<&str>> {
    /// Each row is sought anew, which fills the buffer again, so it is about a row long.
    const BUFFER_BYTES: usize = 256;
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).buffer_capacity(BUFFER_BYTES);
    builder.from_reader(Cursor::new(text))
}

/// Columns that are lined up with spaces have no empty cells.
fn cells(record: &csv::StringRecord, delimiter: u8) -> Vec<&str> {
    record.iter().map(str::trim).filter(|cell| delimiter != b' ' || !cell.is_empty()).collect()
}

/// The column of the text, counted in characters, at which each of these cells starts.
fn starts<'a>(text: &'a str, cells: impl Iterator<Item = &'a str>) -> impl Iterator<Item = usize> {
    cells.scan(0, move |searched, cell| {
        let start = *searched + text[*searched..].find(cell)?;
        *searched = start + cell.len();
        Some(text[..start].chars().count())
    })
}

impl<'t> Table<'t> {
    /// The table under this line, if it is a header. `#` alone can head a column of row numbers.
    pub fn under(line: Line<'t>) -> Option<Self> {
        let is_heading = |table: &Self| table.columns[0].0 == "#";
        Self::headed(line, line.text).filter(|table| !line.is_comment() || is_heading(table))
    }

    /// The table under a comment that names two columns or more, as NumPy's `savetxt` writes it.
    pub fn under_comment(line: Line<'t>) -> Option<Self> {
        let headings = line.text.trim_start().trim_start_matches('#');
        Self::headed(line, headings).filter(|table| table.fields().count() > 1)
    }

    /// The delimiter is the one that reveals the most known columns, and then the most columns.
    fn headed(header: Line<'t>, headings: &str) -> Option<Self> {
        // The commas of an expression separate no columns.
        if super::is_text_form(headings.trim_start_matches([' ', '"'])) {
            return None;
        }
        // A quick test, since a log has a comment for each problem.
        headings
            .split(|sign: char| !sign.is_alphabetic())
            .find(|word| is_subject(field_named(word)))?;
        let readings = DELIMITERS.iter().filter_map(|&delimiter| {
            let record = reader(headings, delimiter).records().next()?.ok()?;
            let cells = cells(&record, delimiter).into_iter();
            let columns = cells.map(|cell| (cell.to_owned(), field_named(cell))).collect();
            let reader = reader(header.onwards, delimiter);
            let table = Self { header, delimiter, columns, reader, bytes_left: None };
            let is_prose = delimiter == b' ' && table.fields().count() < table.columns.len();
            let has_subject = table.fields().any(|field| is_subject(Some(field)));
            (has_subject && !is_prose).then_some(table)
        });
        readings
            .min_by_key(|table| std::cmp::Reverse((table.fields().count(), table.columns.len())))
    }

    fn fields(&self) -> impl Iterator<Item = &'static str> {
        self.columns.iter().filter_map(|(_, field)| *field)
    }

    pub fn check(&self) -> Result {
        let mut seen = Vec::new();
        for field in self.fields() {
            if seen.contains(&field) {
                return Err(Failure::bad_input(format!("there are two `{field}` columns")));
            }
            seen.push(field);
        }
        Ok(())
    }

    pub fn unknown_headings(&self) -> Option<String> {
        let unknown =
            self.columns.iter().filter(|(text, field)| field.is_none() && !text.is_empty());
        let unknown: Vec<_> = unknown.take(20).map(|(text, _)| excerpt(text)).collect();
        (!unknown.is_empty()).then(|| unknown.join(", "))
    }

    /// As `Lengths` may be, until a row follows.
    pub fn may_be_a_mere_title(&self) -> bool {
        self.fields().count() == 1 && self.bytes_left.is_none()
    }

    /// As `# lengths, batch` may be, above problems in their text form.
    pub fn may_be_a_mere_comment(&self) -> bool {
        self.header.is_comment() && self.fields().all(|field| field != "problem")
    }

    /// Whether the line is within a quoted cell of the last row.
    pub fn has_read(&self, line: Line) -> bool {
        self.bytes_left.is_some_and(|left| line.onwards.len() > left)
    }

    pub fn is_one_cell(&self, line: Line) -> bool {
        let delimiter = char::from(self.delimiter);
        !line.text.trim().trim_matches(delimiter).contains(delimiter)
    }

    /// Whether the line would give a problem.
    pub fn is_row(&mut self, line: Line) -> bool {
        let (options, bytes_left) = (Options::new(), self.bytes_left);
        let mut trial = List::new(&options);
        let is_row = self.read_row(line, &mut trial).is_ok() && !trial.entries.is_empty();
        self.bytes_left = bytes_left;
        is_row
    }

    pub fn read_row(&mut self, line: Line, list: &mut List) -> Result {
        let start = self.header.onwards.len() - line.onwards.len();
        let (mut position, mut record) = (csv::Position::new(), csv::StringRecord::new());
        position.set_byte(start as u64);
        self.reader.seek(position).map_err(Failure::bad_input)?;
        self.reader.read_record(&mut record).map_err(Failure::bad_input)?;
        let text = &line.onwards[..self.reader.position().byte() as usize - start];
        if text.trim_end().contains('\n') && text.matches('"').count() % 2 == 1 {
            return Err(Failure::bad_input("a quotation mark is never closed"));
        }
        let cells = cells(&record, self.delimiter);
        if self.delimiter == b' ' {
            self.check_alignment(line.text, &cells)?;
        }
        self.add_row(&cells, list)?;
        self.bytes_left = Some(line.onwards.len() - text.len());
        Ok(())
    }

    /// Spaces cannot mark a cell as empty, so a gap in a row would shift the cells after it.
    fn check_alignment(&self, text: &str, cells: &[&str]) -> Result {
        let cells: Vec<_> =
            cells.iter().copied().take_while(|cell| !cell.starts_with('#')).collect();
        if cells.len() >= self.columns.len() {
            return Ok(());
        }
        let headings = self.columns.iter().map(|(heading, _)| heading.as_str());
        let next_headings = starts(self.header.text, headings).skip(1);
        let places = starts(text, cells.iter().copied()).zip(next_headings);
        let mut end = 0;
        for ((cell, (heading, _)), (start, next_heading)) in
            cells.iter().zip(&self.columns).zip(places)
        {
            let follows_a_gap = start > end + 1;
            end = start + cell.chars().count();
            if follows_a_gap && end > next_heading {
                return Err(Failure::bad_input(format!(
                    "{} is not under `{heading}`, and spaces cannot mark a cell as empty: \
                     fill it in, or separate the columns with commas",
                    excerpt(cell)
                )));
            }
        }
        Ok(())
    }

    /// The cells that are not empty, up to a comment.
    fn request<'a>(&self, cells: &[&'a str]) -> Result<Request<'a>> {
        let mut request = Request::new();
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

    fn add_row(&self, cells: &[&str], list: &mut List) -> Result {
        let mut request = self.request(cells)?;
        if request.is_empty() {
            return Ok(());
        }
        let group = request.remove("group");
        match SUBJECTS.map(|subject| request.remove(subject)) {
            [Some(lengths), None, None] => {
                list.add_lengths(&numbers::lengths(lengths)?, &request, group)
            }
            [None, Some(shape), None] => list.add_shape(numbers::shape(shape)?, &request, group),
            [None, None, Some(text)] => list.add_complete(text, &request, group),
            [None, None, None] => Err(Failure::bad_input("invalid lengths: the cell is empty")),
            _ => Err(Failure::bad_input("give only one of `lengths`, `shapes` and `problem`")),
        }
    }
}
