//! The `tune` program: a command line for the library in `lib.rs`, and for tuning files.

mod arguments;
mod commands;
mod db;
mod input;
mod list;
mod npy;
mod output;
mod output_file;
mod report;
mod signals;
mod tally;

use arguments::Common;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use commands::Subjects;
use failure::{Failure, Result};
use fftune_tuner::{choosing, compiler, failure, peer, worker};
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  tune calibrate                                         fit all plans to this GPU, in two minutes
  tune 8192 256x256 --batch 64 --db my.db                tune two problems into my.db
  tune --problems list.csv --budget 10m --db my.db       run it again to resume
  tune explain 8192 --batch 64 --db my.db                which plan the library uses, and why
  tune candidates 65536 --arch gfx90a                    needs no GPU
  tune verify 1000 --kind r2c,c2r --precision f32,f64
  tune bench 96x96x96 --against cufft
  tune run --input signal.npy --output spectrum.npy

Exit status: 0 done, 1 failed, 2 bad input, 3 no such device or compiler.";

/// Finds the fastest FFT plans for a device, and stores them for the fftune library.
///
/// Without a command, it tunes the problems: it searches, times, verifies and stores the winners.
#[derive(Parser)]
#[command(name = "tune", version, after_help = EXAMPLES, arg_required_else_help = true)]
#[command(subcommand_precedence_over_arg = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    tuning: commands::tuning::Arguments,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// Verifies this GPU, tries pipelines, measures, and fits the cost model
    ///
    /// Problems that are never tuned then get plans that suit this GPU. It says what was gained on
    /// problems that it did not learn from, and stores no model that does worse on those.
    #[command(
        after_help = "Examples:\n  tune calibrate\n  tune calibrate --budget 10m --db site.db --send to-fftune.txt.gz"
    )]
    Calibrate(commands::calibrate::Arguments),
    /// Shows the plan that the library would use, and where it came from
    #[command(after_help = "Example:\n  tune explain 200x200x200 --precision f64 --arch gfx90a")]
    Explain(Subjects),
    /// Lists the plan trees, each with its default kernel settings
    #[command(after_help = "Example:\n  tune candidates 65536 --scheme L1D_CC --arch sm_90")]
    Candidates(Subjects),
    /// Compiles kernels with no GPU: into a tuning file, or with their source and launches into a folder
    #[command(after_help = "Examples:
  tune compile --problems problems.log --arch gfx90a --db site.db
  tune compile 4096 --arch gfx90a --out kernels")]
    Compile(commands::compile::Arguments),
    /// Checks results against a reference
    #[command(after_help = "Example:\n  tune verify 30x20 --all-candidates --backend interpreter")]
    Verify(commands::verify::Arguments),
    /// Transforms a NumPy file
    #[command(
        after_help = "Example:\n  tune run --lengths 1024 --batch 8 --input a.npy --output b.npy"
    )]
    Run(commands::run::Arguments),
    /// Times our plan, a peer and a plain copy in turn
    #[command(
        after_help = "Example:\n  tune bench --problems benches/suite.csv --against cufft --db my.db"
    )]
    Bench(commands::bench::Arguments),
    /// Runs a program on fftune in place of cuFFT, hipFFT or rocFFT, and says what it used
    #[command(after_help = "Examples:
  tune exec -- python train.py
  tune exec --learn --budget 5m -- python train.py
  mpirun -np 4 tune exec --log-dir logs -- ./simulation")]
    Exec(commands::exec::Arguments),
    /// Prints the fastest length at or above each given one
    #[command(after_help = "Example:\n  tune fastest-length 1009 5132 --kind r2c --arch sm_90")]
    FastestLength(commands::fastest_length::Arguments),
    /// Looks after tuning files
    #[command(subcommand)]
    Db(db::Command),
    /// Writes one self-contained HTML page with speed-ups, candidates and winning trees
    Report(report::Options),
    /// Lists the devices and libraries that were found, and why any was not
    Devices,
    /// Prints a completion script for a shell
    #[command(
        after_help = "Example:\n  tune completions bash > ~/.local/share/bash-completion/completions/tune"
    )]
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Worker { selection: String, seed: u64 },
}

/// Refuses tuning's own options before a command, which would silently not get them.
fn parse() -> std::result::Result<CommandLine, clap::Error> {
    let mut definition = CommandLine::command();
    let matches = definition.try_get_matches_from_mut(std::env::args_os())?;
    let is_misplaced = |option: &&clap::Arg| {
        !option.is_global_set()
            && matches.ids().any(|id| id == option.get_id())
            && matches.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    let misplaced = definition.get_arguments().find(is_misplaced);
    if let (Some(command), Some(argument)) = (matches.subcommand_name(), misplaced) {
        let name = argument.get_long().map_or("problems".into(), |long| format!("--{long}"));
        let message = format!("{name} must come after `{command}`");
        return Err(definition.error(ErrorKind::ArgumentConflict, message));
    }
    CommandLine::from_arg_matches(&matches)
}

fn run(CommandLine { command, tuning, common }: &CommandLine) -> Result {
    common.read_description()?;
    match command {
        None => commands::tuning::run(tuning, common),
        Some(Command::Calibrate(arguments)) => commands::calibrate::run(arguments, common),
        Some(Command::Explain(arguments)) => commands::explain::explain(arguments, common),
        Some(Command::Candidates(arguments)) => commands::explain::candidates(arguments, common),
        Some(Command::Compile(arguments)) => commands::compile::run(arguments, common),
        Some(Command::Verify(arguments)) => commands::verify::run(arguments, common),
        Some(Command::Run(arguments)) => commands::run::run(arguments, common),
        Some(Command::Bench(arguments)) => commands::bench::run(arguments, common),
        Some(Command::Exec(arguments)) => commands::exec::run(arguments, common),
        Some(Command::FastestLength(arguments)) => commands::fastest_length::run(arguments, common),
        Some(Command::Db(command)) => db::run(command, common),
        Some(Command::Report(options)) => report::run(options, common),
        Some(Command::Devices) => commands::devices::run(common),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut CommandLine::command(), "tune", &mut script);
            output::write(&script)
        }
        Some(Command::Worker { selection, seed }) => {
            // The parent hears the signals too, and decides.
            signals::catch()?;
            worker::serve_device(selection, common.units, *seed)
        }
    }
}

fn main() -> ExitCode {
    fftune::internal::code::compile_in_child_processes();
    let _ = tracing::subscriber::set_global_default(fftune::internal::process::Warnings(|line| {
        output::note(line)
    }));
    match run(&parse().unwrap_or_else(|error| error.exit())) {
        Ok(()) | Err(Failure::ClosedOutput) => ExitCode::SUCCESS,
        Err(failure) => {
            output::note(format_args!("error: {failure}"));
            ExitCode::from(failure.exit_status())
        }
    }
}
