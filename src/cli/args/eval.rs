//! The flags of `eval`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{Intake, LibraryBuild, Model, Running, Store};
use crate::base::finding::Confidence;
use crate::eval::halves::Halves;
use crate::eval::paper::{Detector, Part};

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

#[derive(Subcommand)]
pub enum Eval {
    /// Rerun the paper's evaluation: its 92 buggy and 135 clean changes, repair, and its JAX study
    Paper(Paper),
    /// Does it flag real checker bugs before their fix, and not after?
    Pairs(Benchmark),
    /// The same for fixes that `history --pairs` mined, in an open half and a sealed half
    Mined(Mined),
    /// The same for checks that a later release of PyTorch or TensorFlow added
    Releases(Releases),
    /// What a model's claims add to the analysis on mined fixes, and are its patches right?
    Agents(Benchmark),
    /// When one of a library's checks is deleted, does it ask for that check again?
    Deleted(Deleted),
    /// Do a tree's checked patches compile, and accept the calls that work?
    Patches(Patches),
    /// Does the guided bug report understand its reporters, and end in a script that fails?
    Intake(Intake),
    /// Is it quiet on ordinary commits?
    Noise(Noise),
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
pub struct Split {
    /// Which half to run; the sealed half prints totals only
    #[arg(long, value_enum, default_value_t = Halves::Both)]
    pub half: Halves,
    /// Exit with 0, not 3, although some cases could not be scored
    #[arg(long)]
    pub allow_incomplete: bool,
}

#[derive(Args)]
pub struct Mined {
    #[command(flatten)]
    pub cases: Cases,
    #[command(flatten)]
    pub split: Split,
    #[command(flatten)]
    pub retrieval: Indexed,
}

#[derive(Args)]
pub struct Indexed {
    /// Use the fixes of this index that are older than each case [default: none]
    #[arg(long, value_name = "DIR|URL")]
    pub index: Option<String>,
}

#[derive(Args)]
pub struct Releases {
    /// The cases, as JSON lines [default: the built-in manifest]
    pub manifest: Option<PathBuf>,
    /// The folder that holds the source of each release, named as in pytorch-2.6.0
    #[arg(long, value_name = "DIR")]
    pub sources: PathBuf,
    /// Exit with 0, not 3, although some cases could not be scored
    #[arg(long)]
    pub allow_incomplete: bool,
}

#[derive(Args)]
pub struct Deleted {
    /// The files and folders to take checks from, relative to --repo [default: all]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The library's source, or a bare clone of it
    #[arg(long, value_name = "DIR")]
    pub repo: PathBuf,
    /// Read this revision, not the files on disk [default for a bare clone: HEAD]
    #[arg(long, value_name = "REV")]
    pub rev: Option<String>,
    /// How many checks to draw, for both halves together
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    pub cases: u32,
    /// Chooses the checks
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Analyse every function of a case's file, not only those that its check may protect; this is slower
    #[arg(long)]
    pub whole_files: bool,
    #[command(flatten)]
    pub split: Split,
}

#[derive(Args)]
pub struct Patches {
    /// The files and folders to patch, relative to --repo; nothing is written [default: all]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The library's source
    #[arg(long, value_name = "DIR")]
    pub repo: PathBuf,
    /// The least confidence of a finding that gets a patch
    #[arg(long, value_enum, default_value = "low")]
    pub min_confidence: Confidence,
    #[command(flatten)]
    pub build: LibraryBuild,
}

#[derive(Args)]
pub struct Noise {
    #[command(flatten)]
    pub benchmark: Benchmark,
    /// Scan N fresh commits from the manifest's repositories, in place of the manifest's own
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub draw: Option<u32>,
    /// Chooses the fresh commits
    #[arg(long, value_name = "N", default_value_t = 0, requires = "draw")]
    pub seed: u64,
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
    #[command(flatten)]
    pub retrieval: Indexed,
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
