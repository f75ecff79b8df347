//! Benchmark manifests: one case on each line, as JSON.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::base::error::{Error, Explain, Result};

pub const FIX_PAIRS: &str = include_str!("../../eval/fix-pairs.jsonl");
pub const MINED_FIXES: &str = include_str!("../../eval/mined-fixes.jsonl");
pub const AGENT_FIXES: &str = include_str!("../../eval/agent-fixes.jsonl");
pub const RELEASE_PAIRS: &str = include_str!("../../eval/release-pairs.jsonl");
pub const REPORTED_BUGS: &str = include_str!("../../eval/reported-bugs.jsonl");
pub const CONVERSATIONS: &str = include_str!("../../eval/intake-conversations.jsonl");
pub const ORIGINS: &str = include_str!("../../eval/origins.jsonl");
pub const ORDINARY_COMMITS: &str = include_str!("../../eval/ordinary-commits.jsonl");

pub fn read<T: DeserializeOwned>(path: Option<&Path>, built_in: &str) -> Result<Vec<T>> {
    let remedy = "give a manifest in the form that docs/evaluation.md describes";
    let load = |path: &Path| {
        let failed = format!("cannot read {}", path.display());
        crate::base::text::read_text(path).explain(&failed, remedy)
    };
    let text = path.map_or_else(|| Ok(built_in.to_owned()), load)?;
    let lines = text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty());
    let parse = |(index, line): (usize, &str)| {
        serde_json::from_str(line)
            .explain(format_args!("line {} of the manifest is not a valid case", index + 1), remedy)
    };
    let cases = lines.map(parse).collect::<Result<Vec<T>>>()?;
    if cases.is_empty() { Err(Error::new("the manifest has no cases", remedy)) } else { Ok(cases) }
}
