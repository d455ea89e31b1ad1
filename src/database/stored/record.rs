//! Moves rows between structs, SQL and fields of text.

use rusqlite::types::{FromSql, ToSql, ValueRef};
use rusqlite::{Connection, Params, params_from_iter};
use std::collections::HashSet;

/// The type of a column.
pub trait Field: FromSql + ToSql {
    const EXPECTED: &str;
    fn parse(text: &str) -> Option<Self>;
    fn print(&self) -> String;
}

impl Field for String {
    const EXPECTED: &str = "text";
    fn parse(text: &str) -> Option<Self> {
        Some(text.to_owned())
    }
    fn print(&self) -> String {
        self.clone()
    }
}

impl Field for i64 {
    const EXPECTED: &str = "a whole number";
    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }
    fn print(&self) -> String {
        self.to_string()
    }
}

impl Field for f64 {
    const EXPECTED: &str = "a finite number";
    fn parse(text: &str) -> Option<Self> {
        text.parse().ok().filter(|number: &f64| number.is_finite())
    }
    fn print(&self) -> String {
        self.to_string()
    }
}

impl Field for Option<f64> {
    const EXPECTED: &str = "a finite number or nothing";
    fn parse(text: &str) -> Option<Self> {
        if text.is_empty() { Some(None) } else { f64::parse(text).map(Some) }
    }
    fn print(&self) -> String {
        self.as_ref().map(f64::print).unwrap_or_default()
    }
}

/// Some neighbouring columns of a table.
pub trait Columns: Sized {
    fn names() -> Vec<&'static str>;
    fn values(&self) -> Vec<&dyn ToSql>;
    /// Reads from column `next` on, and advances it.
    fn from_row(row: &rusqlite::Row, next: &mut usize) -> rusqlite::Result<Self>;
}

/// Columns as the fields of a line. Those that follow from the others are left out.
pub trait Fields: Sized {
    fn fields(&self) -> Vec<String>;
    fn from_fields(fields: &[String]) -> Result<Self, String>;
}

/// A whole row.
pub trait Record: Columns {
    const TABLE: &str;
    /// The columns that tell one row from another.
    const KEY: &str;
    /// Expressions of a row `@`. Of two rows with one key, the one with the lower values stays.
    const PREFERENCE: &[&str] = &[];
    /// Whether the table came after the first files, which get it with its first row.
    const MAY_BE_ABSENT: bool = false;
}

/// A row that is left out, because a value in it is of the wrong type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unreadable {
    /// Empty if that cannot be read either.
    pub arch: String,
    /// Which row it is, and what is wrong with it.
    pub fault: String,
}

/// Quotes the start of some text, which may be of any size.
pub(super) fn excerpt(text: &str) -> String {
    let start = format!("{text:.40}");
    format!("{start:?}")
}

pub(super) fn parse_field<T: Field>(name: &str, text: Option<&String>) -> Result<T, String> {
    let text = text.map_or("", String::as_str);
    T::parse(text).ok_or_else(|| format!("{name} must be {}, not {}", T::EXPECTED, excerpt(text)))
}

/// Declares a struct whose fields are columns of the same names.
macro_rules! columns {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $type:ty,)*
    } $(derived { $($(#[$derived_doc:meta])* $derived:ident: $derived_type:ty,)* })?) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, PartialOrd)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
            $($($(#[$derived_doc])* pub $derived: $derived_type,)*)?
        }

        impl super::record::Columns for $name {
            fn names() -> Vec<&'static str> {
                vec![$(stringify!($field),)* $($(stringify!($derived),)*)?]
            }

            fn values(&self) -> Vec<&dyn rusqlite::ToSql> {
                vec![$(&self.$field,)* $($(&self.$derived,)*)?]
            }

            fn from_row(row: &rusqlite::Row, next: &mut usize) -> rusqlite::Result<Self> {
                let mut column = || std::mem::replace(next, *next + 1);
                Ok(Self { $($field: row.get(column())?,)* $($($derived: row.get(column())?,)*)? })
            }
        }

        impl super::record::Fields for $name {
            fn fields(&self) -> Vec<String> {
                vec![$(super::record::Field::print(&self.$field),)*]
            }

            // An editor may have trimmed empty fields from the end of the line.
            fn from_fields(fields: &[String]) -> Result<Self, String> {
                let mut fields = fields.iter();
                let row = Self {
                    $($field: super::record::parse_field(stringify!($field), fields.next())?,)*
                    $($($derived: Default::default(),)*)?
                };
                fields.next().map_or(Ok(row), |_| Err("the line has too many fields".into()))
            }
        }
    };
}
pub(super) use columns;

impl<A: Columns, B: Columns> Columns for (A, B) {
    fn names() -> Vec<&'static str> {
        [A::names(), B::names()].concat()
    }

    fn values(&self) -> Vec<&dyn ToSql> {
        [self.0.values(), self.1.values()].concat()
    }

    fn from_row(row: &rusqlite::Row, next: &mut usize) -> rusqlite::Result<Self> {
        Ok((A::from_row(row, next)?, B::from_row(row, next)?))
    }
}

/// Calls `visit` with each row that `clauses` pick, from `WHERE` on, and with what it reads as.
fn visit_rows<R: Record>(
    connection: &Connection,
    clauses: &str,
    parameters: impl Params,
    mut visit: impl FnMut(&rusqlite::Row, rusqlite::Result<R>) -> rusqlite::Result<()>,
) -> rusqlite::Result<()> {
    if R::MAY_BE_ABSENT && !connection.table_exists(None, R::TABLE)? {
        return Ok(());
    }
    let sql = format!("SELECT {} FROM {} {clauses}", R::names().join(", "), R::TABLE);
    let mut query = connection.prepare_cached(&sql)?;
    let mut rows = query.query(parameters)?;
    while let Some(row) = rows.next()? {
        visit(row, R::from_row(row, &mut 0))?;
    }
    Ok(())
}

/// The rows that `clauses` pick, from `WHERE` on.
///
/// SQLite lets any column hold any type, so an edit by hand can leave a row that cannot be read.
/// Each of those is added to `unreadable` instead.
pub fn select<R: Record>(
    connection: &Connection,
    clauses: &str,
    parameters: impl Params,
    unreadable: &mut Vec<Unreadable>,
) -> rusqlite::Result<Vec<R>> {
    let mut found = Vec::new();
    visit_rows(connection, clauses, parameters, |row, read| {
        match read {
            Ok(record) => found.push(record),
            Err(error) => unreadable.push(describe_unreadable::<R>(row, &error)),
        }
        Ok(())
    })?;
    Ok(found)
}

fn describe_unreadable<R: Record>(row: &rusqlite::Row, error: &rusqlite::Error) -> Unreadable {
    let assignment = |column: &str| {
        let value = match row.get_ref(column) {
            Ok(ValueRef::Text(text)) => format!("'{:.100}'", String::from_utf8_lossy(text)),
            Ok(ValueRef::Integer(number)) => number.to_string(),
            Ok(ValueRef::Real(number)) => number.to_string(),
            Ok(ValueRef::Blob(_)) => "a blob".into(),
            _ => "NULL".into(),
        };
        format!("{column} = {value}")
    };
    let fault = match error {
        rusqlite::Error::InvalidColumnType(_, column, _) => {
            format!("{} is of the wrong type", assignment(column))
        }
        other => other.to_string(),
    };
    let key: Vec<_> = R::KEY.split(", ").map(assignment).collect();
    let fault = format!("the row of {} with {}: {fault}", R::TABLE, key.join(", "));
    Unreadable { arch: row.get("arch").unwrap_or_default(), fault }
}

pub(super) fn remove_unreadable<R: Record>(
    connection: &Connection,
    rows: &HashSet<&Unreadable>,
) -> rusqlite::Result<()> {
    visit_rows::<R>(connection, "", [], |row, read| {
        if read.is_err_and(|error| rows.contains(&describe_unreadable::<R>(row, &error))) {
            let value = |column| row.get_ref_unwrap(column);
            let values = params_from_iter((0..R::names().len()).map(value));
            connection.prepare_cached(&delete_statement::<R>())?.execute(values)?;
        }
        Ok(())
    })
}

/// A term for each column, from its name and the number of its parameter.
fn each<R: Record>(term: impl Fn(&str, usize) -> String, separator: &str) -> String {
    let terms: Vec<_> =
        R::names().into_iter().zip(1..).map(|(name, slot)| term(name, slot)).collect();
    terms.join(separator)
}

fn delete_statement<R: Record>() -> String {
    let is_equal = each::<R>(|name, slot| format!("{name} IS ?{slot}"), " AND ");
    format!("DELETE FROM {} WHERE {is_equal}", R::TABLE)
}

pub(super) fn insert_statement<R: Record>() -> String {
    let slots = each::<R>(|_, slot| format!("?{slot}"), ", ");
    format!("INSERT INTO {} ({}) VALUES ({slots})", R::TABLE, R::names().join(", "))
}

fn merge_statement<R: Record>() -> String {
    let (insert, table, key) = (insert_statement::<R>(), R::TABLE, R::KEY);
    // Every column breaks ties, so that no two different rows rank the same.
    let ties = each::<R>(|name, _| format!("ifnull(@.{name}, 0)"), ", ");
    let rank = [R::PREFERENCE, &[ties.as_str()]].concat().join(", ");
    format!(
        "{insert} ON CONFLICT ({key}) DO UPDATE SET {} WHERE ({}) < ({})",
        each::<R>(|name, slot| format!("{name} = ?{slot}"), ", "),
        rank.replace('@', "excluded"),
        rank.replace('@', table),
    )
}

fn execute<R: Record>(connection: &Connection, sql: &str, rows: &[R]) -> rusqlite::Result<()> {
    // Without a row, the table may be absent.
    if rows.is_empty() {
        return Ok(());
    }
    let mut statement = connection.prepare_cached(sql)?;
    rows.iter().try_for_each(|row| statement.execute(params_from_iter(row.values())).map(drop))
}

fn create_table_for<R: Record>(connection: &Connection, rows: &[R]) -> rusqlite::Result<()> {
    if R::MAY_BE_ABSENT && !rows.is_empty() {
        connection.execute_batch(super::SCHEMA)
    } else {
        Ok(())
    }
}

pub(super) fn merge<R: Record>(connection: &Connection, rows: &[R]) -> rusqlite::Result<()> {
    create_table_for(connection, rows)?;
    execute(connection, &merge_statement::<R>(), rows)
}

pub(super) fn remove<R: Record>(connection: &Connection, rows: &[R]) -> rusqlite::Result<()> {
    execute(connection, &delete_statement::<R>(), rows)
}

/// Like [`merge`], but these rows win over any stored ones with their keys.
pub fn replace<R: Record>(connection: &Connection, rows: &[R]) -> rusqlite::Result<()> {
    create_table_for(connection, rows)?;
    execute(connection, &insert_statement::<R>().replacen("INSERT", "REPLACE", 1), rows)
}
