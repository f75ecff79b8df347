//! The findings that a project has accepted for now.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::finding::Finding;

pub const FILE: &str = "tensorguard-baseline.json";
pub const REMEDY: &str = "write it again with `tensorguard audit --write-baseline`";
pub const FORMAT_VERSION: u32 = 1;

/// What identifies a finding, whichever file and line it is in.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Key {
    function: String,
    rule: String,
    /// A hash of the condition that is not checked.
    #[serde(rename = "gap")]
    condition_hash: String,
}

impl Key {
    fn of(finding: &Finding) -> Self {
        let condition_hash = crate::base::source::sha256_hex(finding.predicate.as_bytes())[..16].to_owned();
        Self { function: finding.function.clone(), rule: finding.rule.to_owned(), condition_hash }
    }
}

#[derive(Serialize, Deserialize)]
struct Entry {
    path: String,
    #[serde(flatten)]
    key: Key,
    count: usize,
}

#[derive(Deserialize)]
struct File {
    findings: Vec<Entry>,
}

/// For each key, how many such findings each file has.
#[derive(Default, Clone)]
pub struct Baseline(BTreeMap<Key, BTreeMap<String, usize>>);

impl Baseline {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = crate::base::text::plain_text(bytes)?;
        let json: serde_json::Value = serde_json::from_str(&text).map_err(|error| error.to_string())?;
        if json["version"] != FORMAT_VERSION {
            return Err(format!("it has format {}, and this release reads format {FORMAT_VERSION}", json["version"]));
        }
        let mut baseline = Self::default();
        for Entry { path, key, count } in
            serde_json::from_value::<File>(json).map_err(|error| error.to_string())?.findings
        {
            baseline.0.entry(key).or_default().insert(path, count);
        }
        Ok(baseline)
    }

    /// As the file has them.
    pub fn entries(&self) -> Vec<serde_json::Value> {
        let entries = self.0.iter().flat_map(|(key, files)| {
            files.iter().map(|(path, count)| Entry { path: path.clone(), key: key.clone(), count: *count })
        });
        entries.map(|entry| serde_json::json!(entry)).collect()
    }

    /// Writes one finding on each line, sorted by path, so that git can merge the file.
    pub fn to_text(&self) -> String {
        let mut lines: Vec<String> = self.entries().iter().map(|entry| format!("\n  {entry}")).collect();
        lines.sort();
        format!("{{\"version\": {FORMAT_VERSION}, \"findings\": [{}\n]}}\n", lines.join(","))
    }

    pub fn add(&mut self, finding: &Finding) {
        let count = self.0.entry(Key::of(finding)).or_default().entry(finding.at.file.path.clone()).or_default();
        *count = (*count).max(finding.ordinal + 1);
    }

    /// Copies the entries of `older` for the files that `is_kept` accepts.
    pub fn inherit(&mut self, older: Self, is_kept: impl Fn(&str) -> bool) {
        for (key, files) in older.0 {
            self.0.entry(key).or_default().extend(files.into_iter().filter(|(path, _)| is_kept(path)));
        }
    }

    /// Whether an entry under a former rule of `finding` fits none of the `current` findings, and so stands for this one.
    pub fn covers_as_before<'f>(&self, finding: &Finding, current: impl Iterator<Item = &'f Finding> + Clone) -> bool {
        crate::rules::former_rules(finding.rule).iter().any(|rule| {
            let first =
                Key { function: finding.function.clone(), rule: (*rule).to_owned(), condition_hash: String::new() };
            let entries =
                self.0.range(&first..).take_while(|(key, _)| key.function == first.function && key.rule == first.rule);
            let mut here = entries.filter(|(_, files)| files.contains_key(&finding.at.file.path));
            here.any(|(key, _)| current.clone().all(|other| other.function != key.function || Key::of(other) != *key))
        })
    }

    /// If the file of an entry no longer exists, the entry applies to the function in whichever file it now is.
    pub fn covers(&self, finding: &Finding, exists: impl Fn(&str) -> bool) -> bool {
        let mut files = self.0.get(&Key::of(finding)).into_iter().flatten();
        files.any(|(path, count)| finding.ordinal < *count && (*path == finding.at.file.path || !exists(path)))
    }
}
