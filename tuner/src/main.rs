//! The `tune` program.

mod arguments;
mod db;
mod failure;
mod list;
mod output;
mod peer;
mod report;
mod verify;

use arguments::{Common, ProblemArguments};
use clap::{CommandFactory, Parser, Subcommand};
use failure::{Failure, Result};
use std::process::ExitCode;

/// Finds the fastest FFT plans for a device, and stores them for the fftune library.
#[derive(Parser)]
#[command(name = "tune", version)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    problems: ProblemArguments,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// Looks after tuning files
    #[command(subcommand)]
    Db(db::Command),
    /// Writes one self-contained HTML page with speed-ups, candidates and winning trees
    Report(report::Options),
    /// Prints a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn run(arguments: Arguments) -> Result {
    let _common = &arguments.common;
    match arguments.command {
        None => {
            arguments.problems.entries()?.iter().try_for_each(|entry| output::line(&entry.problem))
        }
        Some(Command::Db(command)) => db::run(&command, &arguments.common),
        Some(Command::Report(options)) => report::run(&options, &arguments.common),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "tune", &mut script);
            output::write(&script)
        }
    }
}

fn main() -> ExitCode {
    let _ = tracing::subscriber::set_global_default(output::Warnings);
    match run(Arguments::parse()) {
        Ok(()) | Err(Failure::ClosedOutput) => ExitCode::SUCCESS,
        Err(failure) => {
            output::note(format_args!("error: {failure}"));
            ExitCode::from(failure.exit_status())
        }
    }
}
