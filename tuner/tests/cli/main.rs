//! Tests of the `tune` program, as users run it.

mod db;
