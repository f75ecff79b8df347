//! The flags of `probe`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::output;
use crate::policy::config::Level;
use crate::report::Format;

#[derive(Clone, Copy, ValueEnum)]
pub enum Against {
    /// torch.compile, XLA or jax.jit
    Compile,
}

#[derive(Args)]
pub struct Probe {
    /// An operator, such as torch.linalg.ldl_solve, tf.raw_ops.AvgPool3DGrad or aten::add [default: all]
    #[arg(value_name = "OPERATOR")]
    pub operators: Vec<String>,
    /// The Python that has your build of the library
    #[arg(long, value_name = "PATH", default_value = "python3")]
    pub python: PathBuf,
    /// The source of that build; with it, each failure gets a place, a patch and a test
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,
    /// An extension, whose operators are probed in place of the library's; may be repeated
    #[arg(long = "import", value_name = "MODULE")]
    pub imports: Vec<String>,
    /// Also compare each operator with its compiled form
    #[arg(long, value_enum)]
    pub against: Option<Against>,
    /// Go on making calls for this long [default: two rounds over the operators]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub seconds: Option<u32>,
    /// Another seed makes other calls
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Let the sandbox see the GPU, and make the calls there
    #[arg(long)]
    pub gpu: bool,
    /// Apply checked patches to the work tree
    #[arg(long, requires = "repo")]
    pub fix: bool,
    /// With --fix, also apply the suggestions, which may refuse calls that work
    #[arg(long, requires = "fix")]
    pub unsafe_fixes: bool,
    /// Report each finding by itself, and not one for each cause
    #[arg(long)]
    pub ungrouped: bool,
    /// `never` makes the exit status 0 although a call fails
    #[arg(long, value_enum, default_value = "high")]
    pub fail_on: Level,
    /// Exit with 0, not 3, when operators could not be probed
    #[arg(long)]
    pub allow_incomplete: bool,
    /// Also write the results to a file, in any format; may be repeated
    #[arg(long, value_name = "FORMAT=FILE", value_parser = output)]
    pub output: Vec<(Format, PathBuf)>,
}
