//! Moves rows between structs, SQL and fields of text.

use rusqlite::types::{FromSql, ToSql};
use rusqlite::{Connection, Params, params_from_iter};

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
    /// The primary key. Without one, only rows that are equal in every column count as one.
    const KEY: Option<&str>;
    /// Expressions of a row `@`. Of two rows with one key, the one with the lower values stays.
    const PREFERENCE: &[&str] = &[];
}

pub(super) fn parse_field<T: Field>(name: &str, text: Option<&String>) -> Result<T, String> {
    let text = text.map_or("", String::as_str);
    T::parse(text).ok_or_else(|| format!("{name} must be {}, not {:.40?}", T::EXPECTED, text))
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

/// The rows that `clauses` pick, from `WHERE` on.
pub fn select<R: Record>(
    connection: &Connection,
    clauses: &str,
    parameters: impl Params,
) -> rusqlite::Result<Vec<R>> {
    let sql = format!("SELECT {} FROM {} {clauses}", R::names().join(", "), R::TABLE);
    connection
        .prepare_cached(&sql)?
        .query_map(parameters, |row| R::from_row(row, &mut 0))?
        .collect()
}

/// A term for each column, from its name and the number of its parameter.
fn each<R: Record>(term: impl Fn(&str, usize) -> String, separator: &str) -> String {
    let terms: Vec<_> =
        R::names().into_iter().zip(1..).map(|(name, slot)| term(name, slot)).collect();
    terms.join(separator)
}

fn is_equal<R: Record>() -> String {
    each::<R>(|name, slot| format!("{name} IS ?{slot}"), " AND ")
}

fn merge_statement<R: Record>() -> String {
    let table = R::TABLE;
    let slots = each::<R>(|_, slot| format!("?{slot}"), ", ");
    let insert = format!("INSERT INTO {table} ({})", R::names().join(", "));
    let Some(key) = R::KEY else {
        let equal = is_equal::<R>();
        return format!(
            "{insert} SELECT {slots} WHERE NOT EXISTS (SELECT 1 FROM {table} WHERE {equal})"
        );
    };
    // Every column breaks ties, so that no two different rows rank the same.
    let ties = each::<R>(|name, _| format!("ifnull(@.{name}, 0)"), ", ");
    let rank = [R::PREFERENCE, &[ties.as_str()]].concat().join(", ");
    format!(
        "{insert} VALUES ({slots}) ON CONFLICT ({key}) DO UPDATE SET {} WHERE ({}) < ({})",
        each::<R>(|name, slot| format!("{name} = ?{slot}"), ", "),
        rank.replace('@', "excluded"),
        rank.replace('@', table),
    )
}

fn execute<R: Record>(connection: &Connection, sql: &str, rows: &[R]) -> rusqlite::Result<()> {
    let mut statement = connection.prepare_cached(sql)?;
    rows.iter().try_for_each(|row| statement.execute(params_from_iter(row.values())).map(drop))
}

pub(super) fn merge<R: Record>(connection: &Connection, rows: &[R]) -> rusqlite::Result<()> {
    execute(connection, &merge_statement::<R>(), rows)
}

pub(super) fn remove<R: Record>(connection: &Connection, rows: &[R]) -> rusqlite::Result<()> {
    execute(connection, &format!("DELETE FROM {} WHERE {}", R::TABLE, is_equal::<R>()), rows)
}
