//! The command line.

mod problems;

pub use problems::ProblemArguments;

use std::path::PathBuf;

/// Options that every command takes.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Device, files and output")]
pub struct Common {
    /// The architecture, such as sm_90, gfx90a or cpu [default: the first GPU's, else cpu]
    #[arg(long, global = true)]
    pub arch: Option<String>,
    /// A tuning file; repeatable, and the first is the one that is written
    #[arg(long, global = true, value_name = "FILE")]
    pub db: Vec<PathBuf>,
    /// Leaves out the tuning files that are built in
    #[arg(long, global = true)]
    pub no_defaults: bool,
    /// Prints one JSON object a line
    #[arg(long, global = true)]
    pub json: bool,
}
