//! Checks the tuning files in `db/` and turns them into the SQLite image that the library embeds.

#[allow(dead_code, unused_imports)] // The library uses the rest.
#[path = "src/database/stored/mod.rs"]
mod stored;

mod syntax {
    pub fn problem_key(text: &str) -> Result<String, String> {
        Ok(text.to_owned())
    }

    pub fn recipe(text: &str) -> Result<String, String> {
        Ok(text.trim().to_owned())
    }
}

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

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
