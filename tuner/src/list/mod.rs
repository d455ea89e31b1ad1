//! Lists of problems, from options and from files as people save them.

pub mod numbers;
mod request;
mod table;
#[cfg(test)]
mod tests;
mod token;

pub use request::Request;

use crate::failure::{Failure, Result};
use crate::output::{excerpt, note};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use fftune::{Direction, Kind, Problem};
use numbers::Origin;
use request::MODIFIERS;
use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

const MAX_BYTES: u64 = 64 << 20;
const MAX_PROBLEMS: usize = 1_000_000;

/// A row that starts with one of these is not a comment.
const SPREADSHEET_ERRORS: [&str; 7] =
    ["#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"];

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub problem: Problem,
    /// A label from the list, which is carried to the output.
    pub group: Option<String>,
}

/// The values of the options. They fill in what a problem leaves open, in every combination.
pub type Options = Vec<(&'static str, Vec<String>)>;

/// A list that is being read.
pub struct List<'a> {
    options: &'a Options,
    entries: Vec<Entry>,
    /// Each is printed once, at the end.
    notes: BTreeSet<String>,
}

pub fn check_count(problems: usize) -> Result {
    if problems > MAX_PROBLEMS {
        return Err(Failure::bad_input("the list is past the limit of 1,000,000 problems"));
    }
    Ok(())
}

impl<'a> List<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, entries: Vec::new(), notes: BTreeSet::new() }
    }

    pub fn finish(self) -> Vec<Entry> {
        self.notes.iter().for_each(|text| note(format_args!("note: {text}")));
        self.entries
    }

    /// The stated fields with every combination of the options that `applies` lets through.
    fn combinations<'r>(
        &mut self,
        stated: &Request<'r>,
        applies: impl Fn(&str) -> bool,
    ) -> Result<Vec<Request<'r>>>
    where
        'a: 'r,
    {
        let mut requests = vec![stated.clone()];
        for (field, values) in self.options {
            if stated.contains_key(field) || !applies(field) {
                self.notes.insert(format!("problems that state their own {field} keep it"));
                continue;
            }
            check_count(self.entries.len() + requests.len() * values.len())?;
            let with_each_value = |request: &Request<'r>| {
                let request = request.clone();
                values.iter().map(move |value| {
                    request.clone().into_iter().chain([(*field, value.as_str())]).collect()
                })
            };
            requests = requests.iter().flat_map(with_each_value).collect();
        }
        Ok(requests)
    }

    fn push(&mut self, problem: Problem, request: &Request, group: Option<&str>) -> Result {
        let direction = request.get("direction").and_then(|text| text.parse::<Direction>().ok());
        if problem.kind() != Kind::C2c
            && direction.is_some_and(|asked| asked != problem.direction())
        {
            self.notes.insert("r2c is always forward, and c2r always inverse".into());
        }
        self.entries.push(Entry { problem, group: group.map(String::from) });
        check_count(self.entries.len())
    }

    pub fn add_lengths(
        &mut self,
        lengths: &[u64],
        stated: &Request,
        group: Option<&str>,
    ) -> Result {
        for request in self.combinations(stated, |_| true)? {
            self.push(request::build(lengths, &request)?, &request, group)?;
        }
        Ok(())
    }

    pub fn add_shape(
        &mut self,
        mut shape: Vec<u64>,
        stated: &Request,
        group: Option<&str>,
    ) -> Result {
        let mut fields = stated.keys().chain(self.options.iter().map(|(field, _)| field));
        if shape.len() > 1 && fields.any(|field| field.ends_with("stride")) {
            self.notes.insert("strides are read fastest first, also beside shapes".into());
        }
        shape.reverse();
        self.add_lengths(&shape, stated, group)
    }

    /// Adds a text form or a rocfft-bench token.
    pub fn add_complete(&mut self, text: &str, stated: &Request, group: Option<&str>) -> Result {
        let problem = match token::find(text) {
            Some(token) => token::parse(&token)?,
            None => text.parse()?,
        };
        for mut request in self.combinations(stated, |field| MODIFIERS.contains(&field))? {
            for (field, _) in request.extract_if(.., |field, _| !MODIFIERS.contains(field)) {
                self.notes.insert(format!("problems that state their own {field} keep it"));
            }
            self.push(request::finish(problem.to_builder(), &request)?, &request, group)?;
        }
        Ok(())
    }

    /// `-` is standard input.
    pub fn add_file(&mut self, path: &Path) -> Result {
        let is_standard_input = path == Path::new("-");
        let name = if is_standard_input { "standard input".into() } else { path.to_string_lossy() };
        let mut bytes = Vec::new();
        let mut read = |source: &mut dyn Read| source.take(MAX_BYTES + 1).read_to_end(&mut bytes);
        let outcome = if is_standard_input {
            read(&mut std::io::stdin())
        } else {
            std::fs::File::open(path).and_then(|mut file| read(&mut file))
        };
        outcome
            .map_err(Failure::bad_input)
            .and_then(|_| self.add_bytes(&name, &bytes))
            .map_err(|failure| failure.about(&name))
    }

    fn add_bytes(&mut self, name: &str, bytes: &[u8]) -> Result {
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Failure::bad_input("the list is past the limit of 64 MiB"));
        }
        let text = decode(bytes)?;
        let lines: Vec<_> =
            text.split('\n').map(|line| if is_void(line) { "" } else { line }).collect();
        let header = table::Header::find(&lines);
        let (above, rows) = match &header {
            Some(header) => (&lines[..header.line], &lines[header.line + 1..]),
            None => (&lines[..], &[][..]),
        };
        let listed = if header.is_some() { rows } else { above };
        check_count(listed.iter().filter(|line| !line.is_empty()).count())?;
        for (index, line) in above.iter().enumerate().filter(|(_, line)| !line.is_empty()) {
            let line = Some(without_comment(line)).filter(|rest| !rest.is_empty()).unwrap_or(line);
            let line = line.trim_matches([',', ';', '\t', ' ', '"']);
            if header.is_some() && !is_complete(line) {
                self.notes.insert(format!(
                    "{name}: line {} is taken as a title: {}",
                    index + 1,
                    excerpt(line)
                ));
            } else {
                self.add_line(line)
                    .map_err(|failure| failure.about(format_args!("line {}", index + 1)))?;
            }
        }
        header.map_or(Ok(()), |header| header.read_rows(name, rows, self))
    }

    /// A line of a list without a header.
    fn add_line(&mut self, line: &str) -> Result {
        if is_complete(line) || line.contains(':') {
            return self.add_complete(line, &Request::new(), None);
        }
        if !line.starts_with(|first: char| first.is_ascii_digit() || first == '-') {
            return Err(Failure::bad_input(format!(
                "{} is neither a problem nor a header with a `lengths` column",
                excerpt(line)
            )));
        }
        let items = numbers::items("lengths", line, Origin::File)?;
        check_count(items.len())?;
        items.iter().try_for_each(|item| {
            self.add_lengths(&numbers::dimensions("lengths", item)?, &Request::new(), None)
        })
    }
}

fn is_complete(line: &str) -> bool {
    token::find(line).is_some()
        || line.split_once(':').is_some_and(|(kind, _)| kind.parse::<Kind>().is_ok())
}

fn without_comment(text: &str) -> &str {
    text.split('#').next().unwrap_or_default().trim()
}

/// A comment, a blank line or a row of empty cells.
fn is_void(line: &str) -> bool {
    let rest =
        line.trim_start_matches(|sign: char| sign.is_whitespace() || ",;|\"\u{1a}".contains(sign));
    let start = line.trim_start().trim_start_matches('"');
    let starts_with_any = |marks: &[&str]| marks.iter().any(|mark| start.starts_with(mark));
    rest.is_empty() || starts_with_any(&["#", "//", "```"]) && !starts_with_any(&SPREADSHEET_ERRORS)
}

/// Text with `\n` between its lines. A byte-order mark overrides the guess at the encoding.
fn decode(bytes: &[u8]) -> Result<String> {
    let guess = match bytes {
        [0, _, ..] => UTF_16BE,
        [_, 0, ..] => UTF_16LE,
        _ if std::str::from_utf8(bytes).is_ok() => UTF_8,
        _ => WINDOWS_1252,
    };
    let (text, ..) = guess.decode(bytes);
    if text.contains('\0') {
        return Err(Failure::bad_input("this is not a text file; save a spreadsheet as CSV"));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n").replace(['\u{feff}', '\u{200b}'], ""))
}
