//! The flags of `origin` and `history`.

use std::path::PathBuf;

use clap::Args;

use super::output;
use crate::report::Format;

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
    /// Only mine fix pairs for `eval mined`, and add them to this manifest
    #[arg(long, value_name = "FILE", requires = "name", conflicts_with = "output")]
    pub pairs: Option<PathBuf>,
    /// The repository's name in that manifest
    #[arg(long, value_name = "OWNER/NAME", requires = "pairs")]
    pub name: Option<String>,
    /// Exit with 0, not 3, when the clone lacks history that is needed
    #[arg(long)]
    pub allow_incomplete: bool,
}
