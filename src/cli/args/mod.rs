//! The commands and their flags. Scripts depend on these names.

mod common;
mod eval;
mod history;
mod index;
mod judge;
mod model;
mod probe;
mod reproduce;
mod review;
mod serve;

use clap::{Args, Parser, Subcommand};
pub use common::*;
pub use eval::*;
pub use history::*;
pub use index::*;
pub use judge::*;
pub use model::*;
pub use probe::*;
pub use reproduce::*;
pub use review::*;
pub use serve::*;

use crate::report::Format;

const EXIT_STATUSES: &str =
    "Exit status: 0 reviewed and nothing blocks; 1 a finding blocks; 2 could not run; 3 the review is incomplete.";

#[derive(Parser)]
#[command(version, about, after_help = EXIT_STATUSES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// How results are printed; every command has text and json
    #[arg(long, global = true, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Log each file's dialect, related files and time
    #[arg(long, short, global = true)]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Review a change, and report the checker bugs that it brings in
    Scan(Scan),
    /// Review whole files
    Audit(Audit),
    /// Review the files that a hook names: their change, or each whole where it has none
    Check(Check),
    /// Say whether the code enforces each of a list of conditions
    Judge(Judge),
    /// Make a failing test from a finding or a bug report, and run it on your build
    Reproduce(Reproduce),
    /// Call the operators of a build with bad inputs, and explain the calls that fail
    Probe(Probe),
    /// Find the commit that brought in the bug which a commit fixes
    Origin(Origin),
    /// Study the checker fixes and the refactorings of a range of commits
    History(History),
    /// Build or query the index of past changes
    Index(Index),
    /// Score the tool on a benchmark
    #[command(subcommand)]
    Eval(Eval),
    /// Print a rule's page, list the rules, or show which version of a PyTorch operator enforces what
    Explain(Explain),
    /// Serve the Model Context Protocol to a coding agent, on standard input and output
    Mcp(Mcp),
    /// Serve the Language Server Protocol to an editor, on standard input and output
    Lsp {
        /// Some editors pass this by themselves
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Serve a guided bug report in the browser, which ends in a failing script
    Serve(Serve),
    /// Show what is installed, and where
    Doctor(Doctor),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Explain {
    /// A rule's id, or an operator such as addmm, aten.add.Tensor or torch.linalg.cross
    #[arg(value_name = "RULE|OPERATOR")]
    pub name: Option<String>,
    /// The repository that declares the operator [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub repo: Option<std::path::PathBuf>,
}

#[derive(Args)]
pub struct Mcp {
    /// The repository, outside which no source is read [default: the current one]
    #[arg(long, value_name = "DIR")]
    pub repo: Option<std::path::PathBuf>,
    /// The Python that has your build of the library; it adds the tool `probe`
    #[arg(long, value_name = "PATH")]
    pub python: Option<std::path::PathBuf>,
    /// A module to load before each call, such as the extension that registers an operator; may be repeated
    #[arg(long = "import", value_name = "MODULE", requires = "python")]
    pub imports: Vec<String>,
    #[command(flatten)]
    pub store: Store,
}

#[derive(Args)]
pub struct Doctor {
    /// Install what is missing
    #[arg(long)]
    pub setup: bool,
    #[command(flatten)]
    pub store: Store,
}
