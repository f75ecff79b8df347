//! The flags of `judge`.

use std::path::PathBuf;

use clap::Args;

#[derive(Args)]
pub struct Judge {
    /// A JSON list of {path, function, condition}; - reads standard input
    #[arg(long, value_name = "FILE")]
    pub claims: PathBuf,
    /// The repository, which may be bare [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,
    /// The configuration [default: tensorguard.toml at the repository's root]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}
