//! `tune db`: looks after tuning files.

mod check;
mod defaults;
mod diff;
mod export;
pub mod files;
mod fit;
mod import;
mod list;
mod prune;
mod rocfft;

use crate::arguments::{Common, path};
use crate::failure::Result;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Lists the winners and the imported recipes
    List {
        /// Lists the rules instead
        #[arg(long)]
        rules: bool,
    },
    /// Prints tuning files as sorted text, without their compiled code
    Export(export::Options),
    /// Adds the text form, rocFFT's solution maps or other tuning files to the first --db
    Import {
        /// `-` is standard input
        #[arg(required = true, value_name = "FILE", value_parser = path())]
        files: Vec<PathBuf>,
    },
    /// Adds tuning files to the first --db, with the same result in any order
    ///
    /// Of two winners for a problem on one device model, one that --retune has replaced loses.
    /// Otherwise the one from the newer kernel generator stays, and then the faster.
    /// Every measurement is kept.
    Merge {
        #[arg(required = true, value_name = "FILE", value_parser = path())]
        files: Vec<PathBuf>,
    },
    /// Shows how the winners of two files differ, or those of one file from the defaults
    Diff {
        #[arg(value_name = "FILE", value_parser = path())]
        files: Vec<PathBuf>,
    },
    /// Looks for damage, illegal recipes and timings from an older kernel generator
    Check {
        #[arg(value_name = "FILE", value_parser = path())]
        files: Vec<PathBuf>,
    },
    /// Fits the cost model to one GPU's stored measurements, for better plans of untuned problems
    ///
    /// The correction is stored in the first --db, if it does better on problems that were held out.
    /// It needs no GPU where --arch describes the same device model.
    Fit,
    /// Removes the rows that meet all of the options, or with none those that cannot be used
    ///
    /// Each option narrows the others, and so does --arch. Code that no winner needs goes too.
    Prune(prune::Options),
    /// In a checkout: measures what measurements/ lacks for this machine's GPU, and adds it there
    Measure(defaults::measure::Options),
    /// In a checkout: rewrites the defaults in db/ from measurements/. It needs no GPU
    Ship(defaults::ship::Options),
    /// In a checkout: verifies this GPU, measures, ships, and times the suite before and after
    Regenerate(defaults::measure::Options),
}

pub fn run(command: &Command, common: &Common) -> Result {
    match command {
        Command::List { rules: false } => list::winners(common),
        Command::List { rules: true } => list::rules(common),
        Command::Export(options) => export::run(options, common),
        Command::Import { files } | Command::Merge { files } => import::run(files, common),
        Command::Diff { files } => diff::run(files, common),
        Command::Check { files } => check::run(files, common),
        Command::Measure(options) => defaults::measure::run(options, common),
        Command::Ship(options) => defaults::ship::run(options, common),
        Command::Regenerate(options) => defaults::regenerate::run(options, common),
        Command::Fit => fit::run(common),
        Command::Prune(options) => prune::run(options, common),
    }
}
