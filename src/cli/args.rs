//! The commands and their flags. Scripts depend on these names.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::agents::Strategy;
use crate::change::paths::Category;
use crate::finding::Confidence;

const EXIT_STATUSES: &str =
    "Exit status: 0 reviewed and nothing blocks; 1 a finding blocks; 2 could not run; 3 the review is incomplete.";

#[derive(Parser)]
#[command(version, about, after_help = EXIT_STATUSES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// How results are printed
    #[arg(long, global = true, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Log each file's dialect, related files and time
    #[arg(long, short, global = true)]
    pub verbose: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    /// Review a change, and report the checker bugs that it brings in
    Scan(Scan),
    /// Review whole files
    Audit(Audit),
    /// Build or query the index of past changes
    Index(Index),
    /// Score the tool on a benchmark
    #[command(subcommand)]
    Eval(Eval),
    /// Print a rule's page, or list the rules
    Explain { rule: Option<String> },
    /// Show what is installed, and where
    Doctor(Doctor),
}

#[derive(Args)]
pub struct Scan {
    /// A commit; each commit of A..B; or the net change of A...B [default: uncommitted work, else HEAD]
    #[arg(value_name = "REV", conflicts_with_all = ["staged", "diff"])]
    pub revision: Option<String>,
    /// Review the staged change
    #[arg(long, conflicts_with = "diff")]
    pub staged: bool,
    /// Review a patch; - reads standard input
    #[arg(long, value_name = "FILE")]
    pub diff: Option<PathBuf>,
    /// Review only the newest N commits of a range, or the N that end at REV
    #[arg(long, short = 'n', value_name = "N", conflicts_with_all = ["staged", "diff"], value_parser = clap::value_parser!(u32).range(1..))]
    pub max_count: Option<u32>,
    /// Also show what the changed functions had before, and what the change fixed
    #[arg(long)]
    pub all_statuses: bool,
    #[command(flatten)]
    pub review: Review,
}

#[derive(Args)]
pub struct Audit {
    /// Files and folders, relative to --repo [default: all]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Read the files at this revision, not from the disk
    #[arg(long)]
    pub rev: Option<String>,
    #[command(flatten)]
    pub review: Review,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FailOn {
    Low,
    Medium,
    High,
    Never,
}

#[derive(Args)]
pub struct Review {
    /// The repository, which may be bare [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,
    /// The least confidence that is shown; what blocks is always shown
    #[arg(long, value_enum, default_value_t = Confidence::Medium)]
    pub min_confidence: Confidence,
    /// The least confidence that makes the exit status 1
    #[arg(long, value_enum, default_value_t = FailOn::High)]
    pub fail_on: FailOn,
    /// Apply checked patches to the work tree
    #[arg(long)]
    pub fix: bool,
    /// Exit with 0, not 3, when part of the review could not be done
    #[arg(long)]
    pub allow_incomplete: bool,
    /// Review these kinds of file too
    #[arg(long, value_enum, value_delimiter = ',', value_name = "KIND")]
    pub include: Vec<Category>,
    /// Leave out paths that match, in whole or in one component; * matches any text
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<String>,
    #[command(flatten)]
    pub store: Store,
    /// Skip retrieval; nothing is downloaded or loaded
    #[arg(long)]
    pub no_precedents: bool,
    #[command(flatten)]
    pub model: Model,
}

#[derive(Args)]
pub struct Store {
    /// The index: a folder, or a Qdrant server's URL [default: in the user's cache]
    #[arg(long, global = true, value_name = "DIR|URL")]
    pub index: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Agents")]
pub struct Model {
    /// Turn the agents on, and send the reviewed source to this model
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// An OpenAI-compatible endpoint [default: OPENAI_BASE_URL, else OpenAI]; OPENAI_API_KEY is its key
    #[arg(long, value_name = "URL", requires = "model")]
    pub llm_url: Option<String>,
    /// How the detection agent is prompted
    #[arg(long, value_enum, default_value_t = Strategy::Cot)]
    pub strategy: Strategy,
    /// Seconds to wait for one reply
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    pub llm_timeout: u32,
}

#[derive(Args)]
pub struct Index {
    #[command(subcommand)]
    pub command: IndexCommand,
    #[command(flatten)]
    pub store: Store,
}

#[derive(Subcommand)]
pub enum IndexCommand {
    /// Add a repository's history; changes that are there already are kept
    Build(Build),
    /// Count what the index holds
    Status,
    /// Find the changes most like a text
    Search {
        text: String,
        /// How many to print
        #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..=1000))]
        top: u16,
        /// Only changes that look like checker fixes
        #[arg(long)]
        checker_fixes: bool,
    },
}

#[derive(Args)]
pub struct Build {
    /// The repository, which may be bare
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub repo: PathBuf,
    /// The newest commit, or a range A..B
    #[arg(long, default_value = "HEAD")]
    pub rev: String,
    /// The first day, as YYYY-MM-DD in UTC
    #[arg(long, value_name = "DATE")]
    pub since: Option<jiff::civil::Date>,
    /// The last day
    #[arg(long, value_name = "DATE")]
    pub until: Option<jiff::civil::Date>,
    /// Only the newest N commits
    #[arg(long, short = 'n', value_name = "N")]
    pub max_count: Option<usize>,
    /// What precedents call the repository [default: from its origin, or its folder]
    #[arg(long)]
    pub name: Option<String>,
}

#[derive(Subcommand)]
pub enum Eval {
    /// Does it flag real checker bugs before their fix, and not after?
    Pairs(Benchmark),
    /// Is it quiet on ordinary commits?
    Noise(Benchmark),
}

#[derive(Args)]
pub struct Benchmark {
    /// The cases, as JSON lines [default: the built-in manifest]
    pub manifest: Option<PathBuf>,
    /// The folder of clones, as OWNER/NAME; missing ones are cloned
    #[arg(long, value_name = "DIR")]
    pub clones: PathBuf,
    /// Where missing clones come from
    #[arg(long, value_name = "URL", default_value = "https://github.com")]
    pub clone_from: String,
    /// Use the checker fixes among each clone's newest N commits as evidence, where they are older than the case
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "1000000")]
    pub history: Option<usize>,
    /// The least confidence that counts
    #[arg(long, value_enum, default_value_t = Confidence::Medium)]
    pub min_confidence: Confidence,
}

#[derive(Args)]
pub struct Doctor {
    /// Install what is missing
    #[arg(long)]
    pub setup: bool,
    #[command(flatten)]
    pub store: Store,
}
