//! The flags of `scan`, `audit` and `check`.

use std::path::PathBuf;

use clap::Args;

use super::{Model, Store, output};
use crate::base::finding::Confidence;
use crate::change::paths::Category;
use crate::policy::config::Level;
use crate::report::Format;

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
    /// With --python, probe the operators that the change touches for at most this long; 0 turns it off
    #[arg(long, value_name = "N", default_value_t = 30, requires = "python")]
    pub probe_seconds: u32,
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
    #[arg(long, conflicts_with_all = ["fix", "no_baseline", "rules", "findings"])]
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
pub struct LibraryBuild {
    /// The Python that has your build of the library; checked patches are compiled and tried on valid calls there
    #[arg(long, value_name = "PATH")]
    pub python: Option<PathBuf>,
    /// A module to load before each call, such as the extension that registers an operator; may be repeated
    #[arg(long = "import", value_name = "MODULE", requires = "python")]
    pub imports: Vec<String>,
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
    /// Only this rule; may be repeated
    #[arg(long = "rule", value_name = "ID", value_parser = crate::rules::id_of)]
    pub rules: Vec<&'static str>,
    /// Only this finding, whatever its confidence, also for --fix; may be repeated
    #[arg(long = "finding", value_name = "FINGERPRINT")]
    pub findings: Vec<String>,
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
    /// With --fix, also apply the suggestions, which may refuse calls that work
    #[arg(long, requires = "fix")]
    pub unsafe_fixes: bool,
    /// Report each use by itself, and not one finding for each rule and function
    #[arg(long)]
    pub ungrouped: bool,
    #[command(flatten)]
    pub build: LibraryBuild,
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
    /// Let a model's doubt and its claims decide what blocks; text in the change can sway it
    #[arg(long, requires = "model")]
    pub trust_model: bool,
    #[command(flatten)]
    pub model: Model,
}
