//! The files of the paper's replication package, from a folder or from where its authors published them.

use std::path::PathBuf;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::agents::Shot;
use crate::base::cache::{cache_folder, download, setting};
use crate::base::error::{Error, Explain, Result};
use crate::base::source::sha256_hex;
use crate::base::text::decode;

const COMMIT: &str = "37c9024afa9ac93668e68e80e29953e7d45c3d5e";
const PUBLISHED: &str = "https://raw.githubusercontent.com/icsecs1992/TensorGuard";
const MAX_FILE_BYTES: u64 = 64 << 20;
const REMEDY: &str = "give --data a checkout of github.com/icsecs1992/TensorGuard";

pub const LIBRARIES: [&str; 2] = ["pytorch", "tensorflow"];
const TEST: [File; 2] = [
    File(
        "data/test data/filter2/pytorch_test_data.json",
        "96639fde98d1d05883ab4dc274e8247b92605e86ee51fbaa93b89c7091fb3821",
    ),
    File(
        "data/test data/filter2/tensorflow_test_data.json",
        "63aa6e0c4d5810f138a59f2206f460d0cec5c4099fabc33d7eac917d1120bf43",
    ),
];
const JAX: File =
    File("data/new_bug_data/jax_test_data.json", "f07cb7deecc98ee36c11991242661513bcf69a4891b70a86554039d51c7a9ccc");
const EXAMPLES: File = File("data/rule_set.json", "fd27e101d349b610f297fc192ebf230576e5f3c557ea8d5f56f7ef2fd4e870ac");
const TUNING: [&str; 2] = ["tuning/pytorch.json", "tuning/tensorflow.json"];

/// A path in the package, and its hash.
struct File(&'static str, &'static str);

/// One hunk of a commit. Its label is the commit's.
#[derive(Clone)]
pub struct Change {
    pub library: &'static str,
    pub commit: String,
    pub time: i64,
    pub message: String,
    pub files_in_commit: usize,
    pub path: String,
    pub hunk: String,
    pub is_buggy: bool,
}

#[derive(Deserialize)]
struct Commit {
    commit_link: String,
    message: String,
    date: String,
    label: Option<Label>,
    changes: Vec<ChangedFile>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum Label {
    Yes,
    No,
}

#[derive(Deserialize)]
struct ChangedFile {
    path: String,
    patches: Vec<Patch>,
}

#[derive(Deserialize)]
struct Patch {
    hunk: String,
}

#[derive(Deserialize)]
pub struct Example {
    #[serde(rename = "Deleted lines")]
    deleted: String,
    #[serde(rename = "Added lines")]
    added: String,
    #[serde(rename = "Label")]
    label: Label,
    #[serde(rename = "Commit message")]
    message: String,
    commit_link: String,
}

impl Example {
    pub fn is_of(&self, change: &Change) -> bool {
        self.commit_link.contains(&change.commit)
    }

    pub fn shot(&self, with_message: bool) -> Shot {
        let hunk = format!("{}\n{}", self.deleted, self.added).trim_start_matches('\n').to_owned();
        Shot { message: with_message.then(|| self.message.clone()), hunk, is_bug: self.label == Label::Yes }
    }
}

impl Change {
    /// What git put after the hunk's `@@`.
    pub fn heading(&self) -> &str {
        self.hunk.lines().next().and_then(|header| header.splitn(3, "@@").nth(2)).unwrap_or("").trim()
    }

    /// The hunk's lines without those marked `other`.
    fn side(&self, other: char) -> String {
        let lines = self.hunk.lines().skip(1).filter(|line| !line.starts_with([other, '\\']));
        lines.map(|line| format!("{}\n", line.get(1..).unwrap_or(""))).collect()
    }

    pub fn before(&self) -> String {
        self.side('+')
    }

    pub fn after(&self) -> String {
        self.side('-')
    }
}

/// Without a folder, files are downloaded once into the user's cache.
pub struct Package(pub Option<PathBuf>);

impl Package {
    fn bytes(&self, File(name, hash): &File) -> Result<Vec<u8>> {
        if let Some(folder) = &self.0 {
            let path = folder.join(name);
            let failed = format!("cannot read {}", path.display());
            if path.metadata().explain(&failed, REMEDY)?.len() > MAX_FILE_BYTES {
                return Err(Error::new(
                    format!("{failed}: it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20),
                    REMEDY,
                ));
            }
            return std::fs::read(&path).explain(&failed, REMEDY);
        }
        let path = cache_folder()?.join("paper").join(name);
        if let Some(bytes) = std::fs::read(&path).ok().filter(|bytes| sha256_hex(bytes) == *hash) {
            return Ok(bytes);
        }
        if setting("TENSORGUARD_OFFLINE").is_some() {
            return Err(Error::new("the paper's data is not in the cache, and TENSORGUARD_OFFLINE is set", REMEDY));
        }
        let base = setting("TENSORGUARD_PAPER_URL").map_or(PUBLISHED.into(), |url| url.to_string_lossy().into_owned());
        download(&format!("{}/{COMMIT}/{}", base.trim_end_matches('/'), name.replace(' ', "%20")), hash, &path, REMEDY)
    }

    fn read<T: DeserializeOwned>(&self, file: &File) -> Result<T> {
        let failed = format!("{} is not in the package's form", file.0);
        let (text, _) = decode(&self.bytes(file)?).explain(&failed, REMEDY)?;
        serde_json::from_str(text.trim_start_matches('\u{feff}')).explain(&failed, REMEDY)
    }

    /// One change for each hunk whose path lacks `test`, as the paper counts them.
    fn changes(&self, file: &File, library: &'static str) -> Result<Vec<Change>> {
        let mut changes = vec![];
        for commit in self.read::<Vec<Commit>>(file)? {
            let id = commit.commit_link.trim_end_matches('/').rsplit('/').next().unwrap_or("").to_owned();
            let time: jiff::Timestamp =
                commit.date.parse().explain(format_args!("commit {id} in {} has no valid date", file.0), REMEDY)?;
            if commit.label.is_none() && LIBRARIES.contains(&library) {
                return Err(Error::new(format!("commit {id} in {} has no label", file.0), REMEDY));
            }
            for changed in commit.changes.iter().filter(|changed| !changed.path.contains("test")) {
                changes.extend(changed.patches.iter().map(|patch| Change {
                    library,
                    commit: id.clone(),
                    time: time.as_second(),
                    message: commit.message.clone(),
                    files_in_commit: commit.changes.len(),
                    path: changed.path.clone(),
                    hunk: patch.hunk.clone(),
                    is_buggy: commit.label == Some(Label::Yes),
                }));
            }
        }
        if changes.is_empty() { Err(Error::new(format!("{} has no changes", file.0), REMEDY)) } else { Ok(changes) }
    }

    fn labelled(&self, files: &[File; 2]) -> Result<Vec<Change>> {
        Ok([self.changes(&files[0], LIBRARIES[0])?, self.changes(&files[1], LIBRARIES[1])?].concat())
    }

    pub fn test_set(&self) -> Result<Vec<Change>> {
        self.labelled(&TEST)
    }

    pub fn tuning_set(&self) -> Result<Vec<Change>> {
        if self.0.as_ref().is_none_or(|folder| !folder.join(TUNING[0]).exists()) {
            let remedy = format!(
                "give --data a folder with {} and {}: the package's filter1 commits from before 2024",
                TUNING[0], TUNING[1]
            );
            return Err(Error::new("the tuning set is not at hand", remedy));
        }
        self.labelled(&TUNING.map(|name| File(name, "")))
    }

    pub fn has_jax_set(&self) -> bool {
        self.0.as_ref().is_none_or(|folder| folder.join(JAX.0).exists())
    }

    pub fn jax_set(&self) -> Result<Vec<Change>> {
        self.changes(&JAX, "jax")
    }

    pub fn examples(&self) -> Result<Vec<Example>> {
        type Named<T> = std::collections::BTreeMap<String, T>;
        Ok(self.read::<Named<Named<Example>>>(&EXAMPLES)?.into_values().flat_map(Named::into_values).collect())
    }
}
