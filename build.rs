//! Checks the tuning files in `db/` and turns them into the SQLite image that the library embeds.

#[allow(dead_code, unused_imports)] // The library uses the rest.
#[path = "src/database/stored/mod.rs"]
mod stored;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Checks the shape and the words of problems and recipes. The library's parsers would need the
/// kernel crate and RustFFT compiled a second time, so a test does the rest: it lowers every recipe.
mod syntax {
    const SCHEMES: &str = include_str!("src/recipe/mod.rs");
    const OPTIONS: &str = include_str!("src/recipe/text.rs");
    const TERMS: &str = include_str!("src/planner/correction/terms.rs");

    fn is_quoted_in(source: &str, word: &str) -> bool {
        source.contains(&format!("\"{word}\""))
    }

    pub fn problem_key(text: &str) -> Result<String, String> {
        let is_count = |text: &str| text.parse::<u64>().is_ok_and(|count| count > 0);
        match text.split(':').collect::<Vec<_>>()[..] {
            ["c2c" | "r2c" | "c2r", "f32" | "f64", lengths, batch, "in" | "out", ..]
                if lengths.splitn(3, 'x').all(is_count)
                    && batch.strip_prefix("batch=").is_some_and(is_count) =>
            {
                Ok(text.to_owned())
            }
            _ => Err(format!("{text:?} is not a problem as `tune db export` writes it")),
        }
    }

    /// The text after one node, if there is one.
    fn after_node(text: &str) -> Option<&str> {
        let (scheme, mut rest) =
            text.split_at(text.find(['(', '[', ']', ',']).unwrap_or(text.len()));
        is_quoted_in(SCHEMES, scheme).then_some(())?;
        if let Some(inside) = rest.strip_prefix('(') {
            let (options, after) = inside.split_once(')')?;
            let is_known = |option: &str| {
                let (name, value) = option.split_once('=').unwrap_or((option, "0"));
                let is_numbers = value.split(['x', '/']).all(|part| part.parse::<u64>().is_ok());
                is_quoted_in(OPTIONS, name) && (is_numbers || is_quoted_in(OPTIONS, value))
            };
            rest = options.split(' ').all(is_known).then_some(after)?;
        }
        let Some(children) = rest.strip_prefix('[') else { return Some(rest) };
        rest = after_node(children)?;
        while let Some(sibling) = rest.strip_prefix(", ") {
            rest = after_node(sibling)?;
        }
        rest.strip_prefix(']')
    }

    pub fn weights(text: &str) -> Result<String, String> {
        let numbers = |word: &str| {
            let (name, weights) = word.split_once('=')?;
            let is_number = |weight: &str| weight.parse().is_ok_and(f32::is_finite);
            let is_known = name == "output" || is_quoted_in(TERMS, name);
            (is_known && weights.split(',').all(is_number)).then(|| weights.split(',').count())
        };
        match text.split(' ').filter(|word| *word != "|").map(numbers).collect::<Option<Vec<_>>>() {
            Some(counts) if counts.iter().all(|count| *count == counts[0]) => Ok(text.to_owned()),
            _ => Err("the weights are not as `tune db fit` writes them".into()),
        }
    }

    pub fn recipe(text: &str) -> Result<String, String> {
        match after_node(text.trim()) {
            Some("") => Ok(text.trim().to_owned()),
            _ => Err(format!("{text:?} is not a recipe as `tune db export` writes it")),
        }
    }
}

fn add(connection: &rusqlite::Connection, file: &Path) -> Result<(), Box<dyn Error>> {
    Ok(stored::Contents::from_text(&fs::read_to_string(file)?)?.merge_into(connection)?)
}

fn embed() -> Result<(), Box<dyn Error>> {
    let mut files: Vec<_> =
        fs::read_dir("db")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "tuning"));
    files.sort();
    let mut connection = rusqlite::Connection::open_in_memory()?;
    connection.execute_batch(stored::SCHEMA)?;
    for file in files {
        add(&connection, &file).map_err(|error| format!("{}: {error}", file.display()))?;
    }
    connection.execute_batch("VACUUM")?;
    let image =
        PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?).join("defaults.db");
    Ok(fs::write(image, &*connection.serialize(rusqlite::MAIN_DB)?)?)
}

fn main() {
    println!("cargo::rerun-if-changed=db");
    if let Err(error) = embed() {
        println!("cargo::error={error}");
    }
}
