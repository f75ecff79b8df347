//! The commands and their flags. Scripts depend on these names.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::agents::Strategy;
use crate::change::paths::Category;
use crate::eval::paper::{Detector, Part};
use crate::finding::Confidence;
use crate::index::{Device, Precision};
use crate::policy::config::Level;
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
    /// Make a failing test from a finding or a bug report, and run it on your build
    Reproduce(Reproduce),
    /// Find the commit that brought in the bug which a commit fixes
    Origin(Origin),
    /// Study the checker fixes and the refactorings of a range of commits
    History(History),
    /// Build or query the index of past changes
    Index(Index),
    /// Score the tool on a benchmark
    #[command(subcommand)]
    Eval(Eval),
    /// Print a rule's page, or list the rules
    Explain { rule: Option<String> },
    /// Show what is installed, and where
    Doctor(Doctor),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Scan {
    /// A commit; each commit of A..B; or the net change of A...B [default: uncommitted work, else a CI job's change, else HEAD]
    #[arg(value_name = "REV", conflicts_with_all = ["staged", "diff"])]
    pub revision: Option<String>,
    /// Review the pull request, merge request or push that this CI job is for
    #[arg(long, conflicts_with_all = ["revision", "staged", "diff", "max_count", "checker_related"])]
    pub ci: bool,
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
    /// Review only what the paper would select: a message with its keywords, at most 10 files, hunks of at most 15 changed lines
    #[arg(long, conflicts_with_all = ["staged", "diff"])]
    pub checker_related: bool,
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
    /// Give each finding the commit that brought it in
    #[arg(long)]
    pub origin: bool,
    /// Accept the findings: record them in the baseline, in place of what it had for these files
    #[arg(long, conflicts_with_all = ["fix", "no_baseline"])]
    pub write_baseline: bool,
    #[command(flatten)]
    pub review: Review,
}

#[derive(Args)]
pub struct Check {
    /// The files; @FILE names a file that lists them, one on each line
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Review what they changed since the merge base with this revision [default: from the CI's environment]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    #[command(flatten)]
    pub review: Review,
}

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
    /// Where there is no sandbox, run code from a report or a model all the same, with your rights
    #[arg(long)]
    pub unsandboxed: bool,
    /// Exit with 0, not 3, when candidates could not be had or run
    #[arg(long)]
    pub allow_incomplete: bool,
    #[command(flatten)]
    pub model: Model,
}

#[derive(Args)]
pub struct Reports {
    /// The cases, as JSON lines [default: the built-in manifest]
    pub manifest: Option<PathBuf>,
    /// For the cases whose library starts with NAME: its source, its Python, and one with the fixes; may be repeated
    #[arg(long, value_name = "NAME=SOURCE,PYTHON[,FIXED]", required = true, value_parser = library)]
    pub library: Vec<(String, Vec<PathBuf>)>,
    #[command(flatten)]
    pub running: Running,
}

fn library(text: &str) -> Result<(String, Vec<PathBuf>), &'static str> {
    let read = text
        .split_once('=')
        .map(|(name, paths)| (name.to_owned(), paths.split(',').map(PathBuf::from).collect::<Vec<_>>()));
    read.filter(|(_, paths)| (2..=3).contains(&paths.len())).ok_or("write it as in pytorch=src/pytorch,venv/bin/python")
}

#[derive(Args)]
pub struct Origin {
    /// The commit that fixes the bug
    pub fix: String,
    /// The repository, which may be bare
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub repo: PathBuf,
    /// Trace only what the fix does to this file
    #[arg(long, value_name = "PATH")]
    pub path: Option<String>,
    /// Plain SZZ, to compare with: blame the deleted lines as they stand, newest first
    #[arg(long)]
    pub plain: bool,
}

#[derive(Args)]
pub struct History {
    /// The newest commit, or a range A..B
    #[arg(value_name = "REV", default_value = "HEAD")]
    pub revision: String,
    /// Only the newest N commits, merges included
    #[arg(long, short = 'n', value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_count: Option<u32>,
    /// The repository, which may be bare
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub repo: PathBuf,
    /// Also write the results to a file, as text, json, csv or html; may be repeated
    #[arg(long, value_name = "FORMAT=FILE", value_parser = output)]
    pub output: Vec<(Format, PathBuf)>,
    /// Exit with 0, not 3, when the clone lacks history that is needed
    #[arg(long)]
    pub allow_incomplete: bool,
}

fn output(text: &str) -> Result<(Format, PathBuf), String> {
    let (format, file) =
        text.split_once('=').filter(|(_, file)| !file.is_empty()).ok_or("write it as in sarif=results.sarif")?;
    Ok((
        Format::from_str(format, false).map_err(|_| format!("`{format}` is not one of --format's values"))?,
        file.into(),
    ))
}

#[derive(Args)]
pub struct Review {
    /// The repository, which may be bare [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,
    /// The least confidence that is shown; what blocks is always shown [default: medium]
    #[arg(long, value_enum)]
    pub min_confidence: Option<Confidence>,
    /// The least confidence that makes the exit status 1 [default: high]
    #[arg(long, value_enum)]
    pub fail_on: Option<Level>,
    /// Also write the results to a file, in any format; may be repeated
    #[arg(long, value_name = "FORMAT=FILE", value_parser = output, conflicts_with = "dry_run")]
    pub output: Vec<(Format, PathBuf)>,
    /// The configuration [default: tensorguard.toml at the repository's root]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The accepted findings [default: tensorguard-baseline.json at the repository's root]
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Report the accepted findings too
    #[arg(long, conflicts_with = "baseline")]
    pub no_baseline: bool,
    /// Apply checked patches to the work tree
    #[arg(long, conflicts_with = "dry_run")]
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
    /// Let a model's doubt keep a finding from blocking; text in the change can sway it
    #[arg(long, requires = "model")]
    pub trust_model: bool,
    #[command(flatten)]
    pub model: Model,
}

#[derive(Args)]
pub struct Store {
    /// The index: a folder, or a Qdrant server's URL [default: in the user's cache]
    #[arg(long, global = true, value_name = "DIR|URL")]
    pub index: Option<String>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Agents")]
pub struct Model {
    /// Turn the agents on, and send the reviewed source to this model; `config` is the one that tensorguard.toml names
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// An OpenAI-compatible endpoint [default: OPENAI_BASE_URL, else OpenAI]; OPENAI_API_KEY is its key
    #[arg(long, value_name = "URL", requires = "model")]
    pub llm_url: Option<String>,
    /// How the detection agent is prompted [default: cot]
    #[arg(long, value_enum)]
    pub strategy: Option<Strategy>,
    /// Seconds to wait for one reply, retries included
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    pub llm_timeout: u32,
    /// How often a request is tried again after a fault that may pass
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u32).range(..=100))]
    pub llm_retries: u32,
    /// How many requests run at a time
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=256))]
    pub llm_concurrency: u16,
    /// The model's limit on prompt and reply together [default: 32768, or 4096 on Ollama's port]
    #[arg(long, value_name = "TOKENS", requires = "model", value_parser = clap::value_parser!(u32).range(256..))]
    pub context_size: Option<u32>,
    /// The limit on one reply [default: 1500, or a quarter of the context]
    #[arg(long, value_name = "TOKENS", requires = "model", value_parser = clap::value_parser!(u32).range(1..))]
    pub reply_tokens: Option<u32>,
    /// Send no request that could take the run past this many tokens
    #[arg(long, value_name = "TOKENS", requires = "model")]
    pub token_budget: Option<usize>,
    /// Keep replies here, and ask for none twice [default: for eval, in the user's cache; else none]
    #[arg(long, value_name = "DIR", requires = "model")]
    pub reply_cache: Option<PathBuf>,
    /// Answer from the reply cache alone
    #[arg(long, requires = "model", conflicts_with = "dry_run")]
    pub replay: bool,
    /// Print the prompts and their size, and send nothing
    #[arg(long, requires = "model")]
    pub dry_run: bool,
    /// A folder of templates that replace the built-in ones of the same name
    #[arg(long, value_name = "DIR", requires = "model")]
    pub prompts: Option<PathBuf>,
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
    /// Write the whole index to one file
    Export { file: PathBuf },
    /// Add the changes of an exported index; those that are there already are kept
    Import {
        file: PathBuf,
        #[command(flatten)]
        cluster: Cluster,
    },
    /// Count what the index holds, and how much of it is embedded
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
    /// Clone and index the repositories that this file lists
    #[arg(long, value_name = "FILE", conflicts_with_all = ["repo", "rev", "since", "until", "max_count", "name"])]
    pub corpus: Option<PathBuf>,
    /// Where the corpus's clones are kept [default: in the user's cache]
    #[arg(long, value_name = "DIR", requires = "corpus")]
    pub clones: Option<PathBuf>,
    /// Stop when every change is searchable by its words, and the checker-related ones are embedded
    #[arg(long)]
    pub checker_only: bool,
    /// What runs the embedding model
    #[arg(long, value_enum, default_value_t = Device::Auto)]
    pub device: Device,
    /// The model's form [default: the index's; for a new one, int8 on a CPU and fp32 on CUDA]
    #[arg(long, value_enum)]
    pub precision: Option<Precision>,
    /// How often work is saved, and so about how much a killed build does again
    #[arg(long, value_name = "SECONDS", default_value_t = CHECKPOINT_SECONDS)]
    pub checkpoint: u64,
    /// Index only the I-th of N parts of the commits, so that N workers can fill one index
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<(u32, u32)>,
    #[command(flatten)]
    pub cluster: Cluster,
}

pub const CHECKPOINT_SECONDS: u64 = 30;

#[derive(Args)]
pub struct Cluster {
    /// How many shards a server gives the collection, if this makes it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub server_shards: Option<u32>,
    /// How many copies of each shard it keeps
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub server_replicas: Option<u32>,
}

/// Parts may be counted from 0 or from 1, since N/N is 0/N.
fn shard(text: &str) -> Result<(u32, u32), &'static str> {
    let numbers =
        text.split_once('/').and_then(|(part, parts)| Some((part.parse::<u32>().ok()?, parts.parse::<u32>().ok()?)));
    let (part, parts) =
        numbers.filter(|(part, parts)| *parts > 0 && part <= parts).ok_or("write it as in 2/8, with I at most N")?;
    Ok((part % parts, parts))
}

#[derive(Subcommand)]
pub enum Eval {
    /// Rerun the paper's evaluation: its 92 buggy and 135 clean changes, repair, and its JAX study
    Paper(Paper),
    /// Does it flag real checker bugs before their fix, and not after?
    Pairs(Benchmark),
    /// Is it quiet on ordinary commits?
    Noise(Benchmark),
    /// Would the gate have named each bug at the commit that brought it in?
    Gate(Benchmark),
    /// Does `origin` name the commit that reading the history found?
    Origins(Cases),
    /// Does a bug's summary find its fix in the repository's history?
    Retrieval(Retrieval),
    /// Are bug reports reproduced, and how high is the right test ranked?
    Reproduce(Reports),
    /// How quick is a search of an index, and how near to exact?
    Search(Searches),
}

#[derive(Args)]
pub struct Cases {
    /// The cases, as JSON lines [default: the built-in manifest]
    pub manifest: Option<PathBuf>,
    /// The folder of clones, as OWNER/NAME; missing ones are cloned
    #[arg(long, value_name = "DIR")]
    pub clones: PathBuf,
    /// Where missing clones come from
    #[arg(long, value_name = "URL", default_value = "https://github.com")]
    pub clone_from: String,
}

#[derive(Args)]
pub struct Retrieval {
    #[command(flatten)]
    pub cases: Cases,
    /// Whose cases to run
    #[arg(long, value_name = "OWNER/NAME", value_delimiter = ',', default_value = "jax-ml/jax,pytorch/FBGEMM")]
    pub repos: Vec<String>,
    /// Where each repository's index is built and kept, as OWNER+NAME [default: in the user's cache]
    #[arg(long, value_name = "DIR")]
    pub indexes: Option<PathBuf>,
    /// Embed only the checker-related changes, which is quicker and handicaps dense search
    #[arg(long)]
    pub checker_only: bool,
}

#[derive(Args)]
pub struct Searches {
    /// The cases whose summaries are the queries, as JSON lines [default: the built-in manifest]
    pub manifest: Option<PathBuf>,
    #[command(flatten)]
    pub store: Store,
}

#[derive(Args)]
pub struct Benchmark {
    #[command(flatten)]
    pub cases: Cases,
    /// Use the checker fixes among each clone's newest N commits as evidence, where they are older than the case
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "1000000")]
    pub history: Option<usize>,
    /// The least confidence that counts
    #[arg(long, value_enum, default_value_t = Confidence::Medium)]
    pub min_confidence: Confidence,
    /// Exit with 0 although a model left questions unanswered
    #[arg(long)]
    pub allow_incomplete: bool,
    #[command(flatten)]
    pub model: Model,
}

#[derive(Args)]
pub struct Paper {
    /// The paper's replication package [default: its files are downloaded and checked]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// What to run [default: all]
    #[arg(long, value_enum, value_delimiter = ',', value_name = "PART")]
    pub parts: Vec<Part>,
    /// Run only these, beside the two baselines [default: builtin, and with --model all]
    #[arg(long, value_enum, value_delimiter = ',', value_name = "NAME")]
    pub detectors: Vec<Detector>,
    /// Withhold commit messages
    #[arg(long)]
    pub no_messages: bool,
    /// How often a model is asked about each labelled change
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=100))]
    pub runs: u32,
    /// Chooses the few-shot examples, the sample and the resamples
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Only N random changes of each library
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub sample: Option<u32>,
    /// Repair the changes that this detector flags
    #[arg(long, value_enum, value_name = "NAME", default_value_t = Detector::Builtin)]
    pub repair_flagged_by: Detector,
    /// Give the patch agent no root cause
    #[arg(long, requires = "model")]
    pub no_root_cause: bool,
    /// Give the agents nothing from the index
    #[arg(long, visible_alias = "no-retrieval")]
    pub no_precedents: bool,
    /// Write each patch beside the developer's, as HTML
    #[arg(long, value_name = "FILE")]
    pub page: Option<PathBuf>,
    /// Write precision against recall, as SVG
    #[arg(long, value_name = "FILE")]
    pub chart: Option<PathBuf>,
    /// Fit builtin's weights to the tuning set in --data, and run nothing else
    #[arg(long, conflicts_with_all = ["model", "parts", "detectors", "sample", "page", "chart"])]
    pub tune: bool,
    /// Exit with 0 although a model left questions unanswered
    #[arg(long)]
    pub allow_incomplete: bool,
    #[command(flatten)]
    pub store: Store,
    #[command(flatten)]
    pub model: Model,
}

#[derive(Args)]
pub struct Doctor {
    /// Install what is missing
    #[arg(long)]
    pub setup: bool,
    #[command(flatten)]
    pub store: Store,
}
