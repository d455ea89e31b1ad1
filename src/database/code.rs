//! Compiled kernels, stored with the winners that need them, or for an untuned problem.

use super::layer::Layer;
use super::stored::rows::{OF_PROBLEM, Origin, Winner};
use rusqlite::{Connection, OptionalExtension, params};
use sha2::{Digest, Sha256};
use std::sync::Arc;

/// The key, the compiler and the bytes of a kernel.
pub type Code = (String, String, Arc<[u8]>);

/// The model in the link of code that was compiled ahead for an architecture. It has no winner.
const ANY_MODEL: &str = "";

fn checksum(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// The checksum and the bytes under a key.
fn stored(connection: &Connection, key: &str) -> rusqlite::Result<Option<(String, Vec<u8>)>> {
    let mut query = connection
        .prepare_cached("SELECT checksum, CAST(bytes AS BLOB) FROM code WHERE key = ?")?;
    query.query_row([key], |row| row.try_into()).optional()
}

pub(super) fn find(layer: &Layer, key: &str) -> Option<Vec<u8>> {
    let (stored_checksum, bytes) = layer.ask(|connection| stored(connection, key))?;
    if checksum(&bytes) != stored_checksum {
        layer.warn(format!("the compiled code {key:.12} fails its checksum and is not used"));
        return None;
    }
    Some(bytes)
}

/// Fresh code replaces what has its key, which may be damaged.
fn add(connection: &Connection, key: &str, compiler: &str, bytes: &[u8]) -> rusqlite::Result<()> {
    let mut insert = connection.prepare_cached("REPLACE INTO code VALUES (?, ?, ?, ?)")?;
    insert.execute(params![key, compiler, checksum(bytes), bytes]).map(drop)
}

/// Calls `visit` with the key, the compiler and, if its checksum holds, the code of each row.
fn each(
    connection: &Connection,
    mut visit: impl FnMut(&str, &str, Option<&[u8]>) -> rusqlite::Result<()>,
) -> rusqlite::Result<()> {
    let mut query = connection.prepare("SELECT key, compiler, checksum, bytes FROM code")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let text = |column| row.get::<_, String>(column);
        let stored_checksum = text(2).unwrap_or_default();
        let bytes = row.get_ref(3)?.as_blob().ok();
        visit(&text(0)?, &text(1)?, bytes.filter(|bytes| checksum(bytes) == stored_checksum))?;
    }
    Ok(())
}

pub(super) fn damaged(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    let mut keys = Vec::new();
    each(connection, |key, _, bytes| {
        keys.extend(bytes.is_none().then(|| key.to_owned()));
        Ok(())
    })?;
    Ok(keys)
}

/// Copies the sound code. Of two builds with one key, the lower checksum stays, whichever came first.
pub(super) fn merge(from: &Connection, into: &Connection) -> rusqlite::Result<()> {
    each(from, |key, compiler, bytes| {
        let Some(bytes) = bytes else { return Ok(()) };
        let stays = stored(into, key)?
            .is_some_and(|(sum, rival)| sum == checksum(&rival) && sum <= checksum(bytes));
        if stays { Ok(()) } else { add(into, key, compiler, bytes) }
    })?;
    let mut link = into.prepare("INSERT OR IGNORE INTO winner_code VALUES (?, ?, ?, ?, ?)")?;
    let mut links = from.prepare("SELECT arch, problem, model, recipe, key FROM winner_code")?;
    for row in
        links.query_map([], |row| <(String, String, String, String, String)>::try_from(row))?
    {
        link.execute(row?)?;
    }
    Ok(())
}

pub(super) fn remove_damaged(connection: &Connection) -> rusqlite::Result<usize> {
    let remove = |key| connection.execute("DELETE FROM code WHERE key = ?", [key]);
    damaged(connection)?.into_iter().map(remove).sum()
}

/// Forgets which code the winner of this problem needs, and returns whether there was any.
pub(super) fn unlink(
    connection: &Connection,
    (origin, winner): &(Origin, Winner),
) -> rusqlite::Result<bool> {
    let mut delete = connection.prepare_cached(&format!("DELETE FROM winner_code {OF_PROBLEM}"))?;
    Ok(delete.execute([&origin.arch, &winner.problem, &origin.model])? > 0)
}

/// Adds code, and notes that a recipe for a problem needs it.
pub(super) fn link(
    connection: &Connection,
    [arch, problem, model, recipe]: [&str; 4],
    code: &[Code],
) -> rusqlite::Result<()> {
    let mut link =
        connection.prepare_cached("INSERT OR IGNORE INTO winner_code VALUES (?, ?, ?, ?, ?)")?;
    code.iter().try_for_each(|(key, compiler, bytes)| {
        add(connection, key, compiler, bytes)?;
        link.execute([arch, problem, model, recipe, key]).map(drop)
    })
}

pub(super) fn link_untuned(
    connection: &Connection,
    [arch, problem, recipe]: [&str; 3],
    code: &[Code],
) -> rusqlite::Result<()> {
    link(connection, [arch, problem, ANY_MODEL, recipe], code)
}

pub(super) fn unlink_untuned(connection: &Connection, arch: &str) -> rusqlite::Result<usize> {
    connection.execute("DELETE FROM winner_code WHERE arch = ? AND model = ?", [arch, ANY_MODEL])
}

/// Removes the code that no winner needs, unless it was compiled ahead.
pub(super) fn remove_unused(connection: &Connection) -> rusqlite::Result<usize> {
    connection.execute(
        "DELETE FROM winner_code AS link WHERE model <> ? AND NOT EXISTS (
            SELECT 1 FROM winners WHERE
            (arch, problem, model, recipe) = (link.arch, link.problem, link.model, link.recipe))",
        [ANY_MODEL],
    )?;
    remove_unlinked(connection)
}

pub(super) fn remove_unlinked(connection: &Connection) -> rusqlite::Result<usize> {
    connection.execute("DELETE FROM code WHERE key NOT IN (SELECT key FROM winner_code)", [])
}
