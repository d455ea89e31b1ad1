//! A list file, line by line: problems, tables, comments and titles.
//!
//! A line is first read as a problem, or as a row of the table above it. Only a line that gives no
//! problem can be a header, so a group may be called `lengths`.

use super::numbers::Origin;
use super::table::Table;
use super::{List, check_count, is_complete, without_comment};
use crate::failure::{Failure, Result};
use crate::output::excerpt;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use std::io::Read;
use std::path::Path;

const MAX_BYTES: u64 = 64 << 20;

/// How many lines of titles may stand above the first header.
const MAX_TITLE_LINES: usize = 50;

/// A row that starts with one of these is not a comment.
const SPREADSHEET_ERRORS: [&str; 7] =
    ["#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"];

const IS_TITLE: &str = "is taken as a title";

/// A line that is not blank.
#[derive(Clone, Copy)]
pub struct Line<'t> {
    /// Counted from 1.
    number: usize,
    pub text: &'t str,
    /// From its start to the end of the file, since a quoted cell can hold line breaks.
    pub onwards: &'t str,
}

impl Line<'_> {
    pub fn is_comment(&self) -> bool {
        let start = self.text.trim_start().trim_start_matches('"');
        let starts_with_any = |marks: &[&str]| marks.iter().any(|mark| start.starts_with(mark));
        starts_with_any(&["#", "//", "```"]) && !starts_with_any(&SPREADSHEET_ERRORS)
    }

    /// Without its comment, and the empty cells and quotation marks that a spreadsheet adds.
    fn bare(&self) -> &str {
        let text = Some(without_comment(self.text)).filter(|text| !text.is_empty());
        text.unwrap_or(self.text).trim_matches([',', ';', '\t', ' ', '"'])
    }

    fn name_in(&self, failure: Failure) -> Failure {
        failure.about(format_args!("line {}", self.number))
    }
}

fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut rest = text;
    let all = text.split_inclusive('\n').zip(1..).map(move |(text, number)| {
        let onwards = rest;
        rest = &rest[text.len()..];
        Line { number, text: text.trim_end_matches('\n'), onwards }
    });
    let is_filler = |sign: char| sign.is_whitespace() || ",;|\"\u{1a}".contains(sign);
    all.filter(move |line| !line.text.chars().all(is_filler))
}

struct Reader<'l, 'a, 't> {
    list: &'l mut List<'a>,
    name: &'l str,
    table: Option<Table<'t>>,
    /// Whether the file starts with a table, apart from titles. If not, a comment can be a header.
    has_plain_header: bool,
    /// Lines that could not be read. They are titles if a header comes next, and else errors.
    unread: Vec<(Line<'t>, Failure)>,
}

impl<'t> Reader<'_, '_, 't> {
    fn read(mut self, text: &'t str) -> Result {
        check_count(lines(text).filter(|line| !line.is_comment()).count())?;
        for line in lines(text) {
            if self.table.as_ref().is_some_and(|table| table.has_read(line)) {
                continue;
            }
            let problems_before = self.list.entries.len();
            let outcome = self.read_problems(line);
            if outcome.is_ok() && self.list.entries.len() > problems_before {
                self.refuse_unread()?;
                continue;
            }
            self.list.entries.truncate(problems_before);
            match (self.header(line), outcome) {
                (Some(table), _) => self.start(table).map_err(|failure| line.name_in(failure))?,
                (None, Ok(())) => {}
                (None, Err(failure)) => {
                    self.unread.push((line, failure));
                    if !self.could_be_title(line) || self.unread.len() > MAX_TITLE_LINES {
                        self.refuse_unread()?;
                    }
                }
            }
        }
        self.refuse_unread()
    }

    fn read_problems(&mut self, line: Line<'t>) -> Result {
        match &mut self.table {
            Some(_) if line.is_comment() => self.read_comment_in_table(line),
            None if line.is_comment() => Ok(()),
            Some(table) if !(table.may_be_a_mere_comment() && is_complete(line.bare())) => {
                table.read_row(line, self.list)
            }
            // Above the first header, a line such as `2026` is no length.
            None if self.has_plain_header && !is_complete(line.bare()) => {
                if Table::under(line).is_none() {
                    self.note(line, IS_TITLE);
                }
                Ok(())
            }
            _ => self.list.add_line(line.bare(), Origin::File),
        }
    }

    /// A label such as `#1` makes a row look like a comment. Quotation marks say that it is a row.
    fn read_comment_in_table(&mut self, line: Line<'t>) -> Result {
        let Some(table) = &mut self.table else { return Ok(()) };
        if table.is_row(line) {
            if line.text.trim_start().starts_with('"') {
                return table.read_row(line, self.list);
            }
            self.note(line, "is taken as a comment, since its first cell is not quoted");
        }
        Ok(())
    }

    fn header(&self, line: Line<'t>) -> Option<Table<'t>> {
        let in_comment = || Table::under_comment(line).filter(|_| !self.has_plain_header);
        Table::under(line).or_else(in_comment)
    }

    /// Whatever looks like a faulty row must stay an error.
    fn could_be_title(&self, line: Line) -> bool {
        let is_prose = line.bare().starts_with(char::is_alphabetic) && !is_complete(line.bare());
        self.table.as_ref().map_or(is_prose, |table| {
            table.may_be_a_mere_title() || is_prose && table.is_one_cell(line)
        })
    }

    fn start(&mut self, table: Table<'t>) -> Result {
        for (line, _) in std::mem::take(&mut self.unread) {
            self.note(line, IS_TITLE);
        }
        table.check()?;
        if let Some(headings) = table.unknown_headings() {
            self.list.notes.insert(format!("{}: ignoring the columns {headings}", self.name));
        }
        self.table = Some(table);
        Ok(())
    }

    fn refuse_unread(&self) -> Result {
        self.unread.first().map_or(Ok(()), |(line, failure)| Err(line.name_in(failure.clone())))
    }

    fn note(&mut self, line: Line, remark: &str) {
        let (name, text) = (self.name, excerpt(line.text.trim_end_matches([',', ';', '\t'])));
        self.list.notes.insert(format!("{name}: line {} {remark}: {text}", line.number));
    }
}

impl List<'_> {
    /// `-` is standard input.
    pub fn add_file(&mut self, path: &Path) -> Result {
        let name = if path == "-" { "standard input".into() } else { path.to_string_lossy() };
        let mut bytes = Vec::new();
        crate::input::open(path)
            .and_then(|source| source.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(Failure::bad_input)
            .and_then(|_| self.add_bytes(&name, &bytes))
            .map_err(|failure| failure.about(&name))
    }

    pub fn add_bytes(&mut self, name: &str, bytes: &[u8]) -> Result {
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Failure::bad_input("the list is past the limit of 64 MiB"));
        }
        let text = &decode(&self.mend_log(name, bytes))?;
        let has_plain_header = lines(text)
            .map(|line| (line, Table::under(line).is_some()))
            .filter(|(line, is_header)| *is_header || !line.is_comment())
            .take(MAX_TITLE_LINES)
            .any(|(_, is_header)| is_header);
        Reader { list: self, name, table: None, has_plain_header, unread: Vec::new() }.read(text)
    }
}

/// Text with `\n` between its lines. Files joined by `cat` have byte-order marks between them.
fn decode(bytes: &[u8]) -> Result<String> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let (text, ..) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    if text.contains('\0') {
        return Err(Failure::bad_input(
            "this is not a text file, or is UTF-16 without a byte-order mark; save it as CSV in UTF-8",
        ));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n").replace(['\u{feff}', '\u{200b}'], ""))
}
