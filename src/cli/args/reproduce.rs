//! The flags of `reproduce`.

use std::path::PathBuf;

use clap::Args;

use super::{Model, output};
use crate::policy::config::Level;
use crate::report::Format;

#[derive(Args)]
#[command(group = clap::ArgGroup::new("subject").required(true).multiple(true))]
pub struct Reproduce {
    /// A finding's fingerprint; may be repeated
    #[arg(long, value_name = "FINGERPRINT", group = "subject")]
    pub finding: Vec<String>,
    /// The JSON of an audit or a scan; - reads standard input
    #[arg(long, value_name = "FILE", group = "subject")]
    pub findings: Option<PathBuf>,
    /// A bug report, as text or Markdown; - reads standard input
    #[arg(long, value_name = "FILE", group = "subject", conflicts_with_all = ["finding", "findings", "paths"])]
    pub report: Option<PathBuf>,
    /// Where to look for --finding, relative to --repo [default: everywhere]
    #[arg(value_name = "PATH", conflicts_with = "findings")]
    pub paths: Vec<PathBuf>,
    /// The library's source and tests [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,
    /// The Python that has your build of the library
    #[arg(long, value_name = "PATH", default_value = "python3")]
    pub python: PathBuf,
    /// One with the fix; a test counts only if it passes there
    #[arg(long, value_name = "PATH")]
    pub fixed_python: Option<PathBuf>,
    /// A folder of your own candidates, as .py files
    #[arg(long, value_name = "DIR")]
    pub candidates: Option<PathBuf>,
    /// `never` makes the exit status 0 although a finding is confirmed
    #[arg(long, value_enum, default_value = "high")]
    pub fail_on: Level,
    /// Also write the results to a file, in any format; may be repeated
    #[arg(long, value_name = "FORMAT=FILE", value_parser = output, conflicts_with = "dry_run")]
    pub output: Vec<(Format, PathBuf)>,
    #[command(flatten)]
    pub running: Running,
}

#[derive(Args)]
pub struct Running {
    /// A module to load before each test, such as the extension that registers an operator; may be repeated
    #[arg(long = "import", value_name = "MODULE")]
    pub imports: Vec<String>,
    /// Seconds for one test, after the library is imported
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    pub timeout: u32,
    /// Memory for one test, beyond what the import took
    #[arg(long, value_name = "MIB", default_value_t = 4096, value_parser = clap::value_parser!(u32).range(16..))]
    pub memory: u32,
    /// Show tests only if more than this many fail in the same way
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub agreement: usize,
    /// How many tests the model is asked for
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub samples: u32,
    /// Let tests use the GPU, and run those of 32-bit overflows, which may take all of its memory
    #[arg(long)]
    pub gpu: bool,
    /// Where there is no sandbox, run code from a report or a model all the same, with your rights
    #[arg(long)]
    pub unsandboxed: bool,
    /// Exit with 0, not 3, when candidates could not be had or run
    #[arg(long)]
    pub allow_incomplete: bool,
    #[command(flatten)]
    pub model: Model,
}
