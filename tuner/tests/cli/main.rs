//! Tests of the `tune` program, as users run it.

mod compiling_children;
mod db;
