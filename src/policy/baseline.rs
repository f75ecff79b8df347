//! The findings that a project has accepted for now.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::finding::Finding;

pub const FILE: &str = "tensorguard-baseline.json";
pub const REMEDY: &str = "write it again with `tensorguard audit --write-baseline`";
const FORMAT_VERSION: u32 = 1;

/// A finding apart from its file and its line.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Gap {
    function: String,
    rule: String,
    /// A hash of what is wrong.
    gap: String,
}

impl Gap {
    fn of(finding: &Finding) -> Self {
        let gap = crate::base::source::sha256_hex(finding.predicate.as_bytes())[..16].to_owned();
        Self { function: finding.function.clone(), rule: finding.rule.to_owned(), gap }
    }
}

#[derive(Serialize, Deserialize)]
struct Entry {
    path: String,
    #[serde(flatten)]
    gap: Gap,
    count: usize,
}

#[derive(Deserialize)]
struct File {
    findings: Vec<Entry>,
}

/// For each gap, how many times each file has it.
#[derive(Default, Clone)]
pub struct Baseline(BTreeMap<Gap, BTreeMap<String, usize>>);

impl Baseline {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = crate::base::source::plain_text(bytes)?;
        let json: serde_json::Value = serde_json::from_str(&text).map_err(|error| error.to_string())?;
        if json["version"] != FORMAT_VERSION {
            return Err(format!("it has format {}, and this release reads format {FORMAT_VERSION}", json["version"]));
        }
        let mut baseline = Self::default();
        for Entry { path, gap, count } in
            serde_json::from_value::<File>(json).map_err(|error| error.to_string())?.findings
        {
            baseline.0.entry(gap).or_default().insert(path, count);
        }
        Ok(baseline)
    }

    /// One finding a line, in order of path, so that it merges well.
    pub fn to_text(&self) -> String {
        let entries = self.0.iter().flat_map(|(gap, files)| {
            files.iter().map(|(path, count)| Entry { path: path.clone(), gap: gap.clone(), count: *count })
        });
        let mut lines: Vec<String> = entries.map(|entry| format!("\n  {}", serde_json::json!(entry))).collect();
        lines.sort();
        format!("{{\"version\": {FORMAT_VERSION}, \"findings\": [{}\n]}}\n", lines.join(","))
    }

    pub fn add(&mut self, finding: &Finding) {
        let count = self.0.entry(Gap::of(finding)).or_default().entry(finding.at.file.path.clone()).or_default();
        *count = (*count).max(finding.ordinal + 1);
    }

    /// Takes over the entries of `older` for the files that `is_kept`.
    pub fn inherit(&mut self, older: Self, is_kept: impl Fn(&str) -> bool) {
        for (gap, files) in older.0 {
            self.0.entry(gap).or_default().extend(files.into_iter().filter(|(path, _)| is_kept(path)));
        }
    }

    /// An entry for a file that no longer `exists` serves wherever the function now is.
    pub fn covers(&self, finding: &Finding, exists: impl Fn(&str) -> bool) -> bool {
        let mut files = self.0.get(&Gap::of(finding)).into_iter().flatten();
        files.any(|(path, count)| finding.ordinal < *count && (*path == finding.at.file.path || !exists(path)))
    }
}
