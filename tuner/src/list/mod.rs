//! Lists of problems, from options and from files as people save them.

mod bench_command;
mod file;
mod log;
pub mod numbers;
mod request;
mod table;
#[cfg(test)]
mod tests;
mod token;

pub use log::{Usage, calls_by_key, distinct, note_other_architectures};
pub use request::{Request, declarations};

use crate::failure::{Failure, Result};
use crate::output::{excerpt, note};
use fftune::{Direction, Kind, Problem, Transform};
use numbers::Origin;
use request::MODIFIERS;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

const MAX_PROBLEMS: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub problem: Problem,
    /// A label from the list, which is carried to the output.
    pub group: Option<String>,
    /// What an application's logs say of it.
    pub usage: Usage,
}

impl From<Problem> for Entry {
    fn from(problem: Problem) -> Self {
        Self { problem, group: None, usage: Usage::default() }
    }
}

/// The values of the options. They fill in what a problem leaves open, in every combination.
pub type Options = Vec<(&'static str, Vec<String>)>;

/// A list that is being read.
pub struct List<'a> {
    options: &'a Options,
    entries: Vec<Entry>,
    /// Each is printed once, at the end.
    notes: BTreeSet<String>,
    has_noted_a_shape: bool,
    usages: HashMap<Problem, Usage>,
}

pub fn check_count(problems: usize) -> Result {
    if problems > MAX_PROBLEMS {
        return Err(Failure::bad_input("the list is past the limit of 1,000,000 problems"));
    }
    Ok(())
}

impl<'a> List<'a> {
    pub fn new(options: &'a Options) -> Self {
        let (entries, notes, usages) = Default::default();
        Self { options, entries, notes, has_noted_a_shape: false, usages }
    }

    pub fn finish(mut self) -> Vec<Entry> {
        self.add_usages();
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
        self.entries.push(Entry { group: group.map(String::from), ..problem.into() });
        check_count(self.entries.len())
    }

    /// Whether a problem has a field with this ending, of its own or from the options.
    fn has_field(&self, stated: &Request, ending: &str) -> bool {
        let mut fields = stated.keys().chain(self.options.iter().map(|(field, _)| field));
        fields.any(|field| field.ends_with(ending))
    }

    pub fn add_lengths(
        &mut self,
        lengths: &[u64],
        stated: &Request,
        group: Option<&str>,
    ) -> Result {
        if lengths.len() > 1 && self.has_field(stated, "axes") {
            self.notes.insert(
                "axes are numbered as in NumPy, so axis 0 is the last of the lengths".into(),
            );
        }
        self.add(lengths, stated, group)
    }

    fn add(&mut self, lengths: &[u64], stated: &Request, group: Option<&str>) -> Result {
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
        for figure in ["stride", "extent"] {
            if shape.len() > 1 && self.has_field(stated, figure) {
                self.notes.insert(format!("{figure}s are read fastest first, also beside shapes"));
            }
        }
        shape.reverse();
        self.add(&shape, stated, group)
    }

    /// Adds a text form, rocfft-bench tokens or a rocfft-bench command.
    pub fn add_complete(&mut self, text: &str, stated: &Request, group: Option<&str>) -> Result {
        for problem in parse_complete(text)? {
            for mut request in self.combinations(stated, |field| MODIFIERS.contains(&field))? {
                for (field, _) in request.extract_if(.., |field, _| !MODIFIERS.contains(field)) {
                    self.notes.insert(format!("problems that state their own {field} keep it"));
                }
                self.push(request::finish(problem.to_builder(), &request)?, &request, group)?;
            }
        }
        Ok(())
    }

    /// A line of a list that has no header, or bare arguments.
    pub fn add_line(&mut self, line: &str, origin: Origin) -> Result {
        if is_complete(line) || line.contains(':') {
            return self.add_complete(line, &Request::new(), None);
        }
        if !line.starts_with(|first: char| first.is_ascii_digit() || "-([".contains(first)) {
            let other = match origin {
                Origin::File => "a header with a `lengths` column",
                Origin::CommandLine if Path::new(line).is_file() => {
                    "a command; a list goes after --problems"
                }
                Origin::CommandLine => "a command; see `tune --help`",
            };
            return Err(Failure::BadInput(format!(
                "{} is neither a problem nor {other}",
                excerpt(line)
            )));
        }
        let items = numbers::items("lengths", line, origin)?;
        check_count(items.len())?;
        if origin == Origin::File {
            self.note_if_like_a_shape(&items);
        }
        items.iter().try_for_each(|item| match numbers::is_tuple(item) {
            true => self.add_shape(numbers::shape(item)?, &Request::new(), None),
            false => self.add_lengths(&numbers::lengths(item)?, &Request::new(), None),
        })
    }

    /// Two or three plain numbers are as many problems, but may have been meant as one.
    pub fn note_if_like_a_shape(&mut self, items: &[String]) {
        let are_plain = items.iter().all(|item| item.parse::<u64>().is_ok());
        if are_plain && (2..=3).contains(&items.len()) && !self.has_noted_a_shape {
            self.has_noted_a_shape = true;
            let (count, apart, joined) = (items.len(), items.join(","), items.join("x"));
            self.notes
                .insert(format!("{apart} is read as {count} problems; {joined} would be one"));
        }
    }
}

/// Whether the text states whole problems, which options such as `--batch` do not change.
pub fn is_complete(text: &str) -> bool {
    token::find(text).next().is_some() || bench_command::find(text).is_some() || is_text_form(text)
}

fn is_text_form(text: &str) -> bool {
    text.split_once(':').is_some_and(|(kind, _)| kind.parse::<Transform>().is_ok())
}

/// Whether a complete problem has this value of a field.
pub fn states(problem: &Problem, field: &'static str, value: &str) -> bool {
    let with_value = || request::finish(problem.to_builder(), &Request::from([(field, value)]));
    match field {
        "kind" => value.parse() == Ok(problem.transform()),
        _ => MODIFIERS.contains(&field) || with_value().as_ref() == Ok(problem),
    }
}

fn parse_complete(text: &str) -> Result<Vec<Problem>> {
    // Its operands may have any names.
    if is_text_form(text) && text.contains('=') {
        return Ok(vec![text.parse()?]);
    }
    let tokens = token::find(text).map(token::parse).collect::<Result<Vec<_>>>()?;
    Ok(match bench_command::find(text) {
        _ if !tokens.is_empty() => tokens,
        Some(options) => vec![bench_command::parse(options)?],
        None => vec![text.parse()?],
    })
}

fn without_comment(text: &str) -> &str {
    text.split('#').next().unwrap_or_default().trim()
}
