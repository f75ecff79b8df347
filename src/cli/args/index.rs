//! The flags of `index`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::Store;
use crate::index::{Device, Precision};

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
