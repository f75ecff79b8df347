//! Which files are reviewed.

use crate::base::source::{Language, glob_matches, is_included_text};

const TEST_FOLDERS: &[&str] = &["test", "tests", "testing", "testdata", "test_data", "*_test", "*_tests"];
const VENDOR_FOLDERS: &[&str] = &[
    "third_party",
    "third-party",
    "thirdparty",
    "3rdparty",
    "vendor",
    "vendored",
    "external",
    "node_modules",
    "site-packages",
];
const GENERATED_FOLDERS: &[&str] = &["generated", "_generated", "__pycache__"];
const TEST_STEMS: &[&str] = &[
    "test",
    "tests",
    "conftest",
    "test_*",
    "*_test",
    "*_tests",
    "*_unittest",
    "*_test_*",
    "*_testutil*",
    "*-test",
    "*Test",
    "*Tests",
];
const GENERATED_STEMS: &[&str] = &["*_pb2", "*_pb2_grpc", "*_generated", "generated_*"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    Tests,
    Vendored,
    Generated,
}

#[derive(Debug, Clone, Default)]
pub struct PathFilter {
    /// Categories to review although they are left out by default.
    pub include: Vec<Category>,
    /// A file is left out if a pattern matches its whole path, or any one component.
    pub exclude: Vec<String>,
    /// If this has any patterns, a file must match one of them.
    pub only: Vec<String>,
}

impl PathFilter {
    /// Whether `path` is left out. `named` is the file or folder that the user asked for, and its own name is not
    /// held against it: naming `tests` reviews the tests.
    pub fn leaves_out(&self, path: &str, named: &str) -> bool {
        let own = path.strip_prefix(named).unwrap_or(path);
        self.exclude.iter().any(|pattern| matches(pattern, path))
            || !self.is_within(path)
            || categories(own).any(|category| !self.include.contains(&category))
    }

    pub fn is_within(&self, path: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|pattern| matches(pattern, path))
    }

    /// Whether a file with this text is left out as generated.
    pub fn is_generated_text(&self, text: &str) -> bool {
        !self.include.contains(&Category::Generated) && says_it_is_generated(text)
    }
}

/// Whether a comment in the first lines says that a program wrote the file.
pub fn says_it_is_generated(text: &str) -> bool {
    let declares = |line: &str| {
        let line = line.trim_start().to_ascii_lowercase();
        line.starts_with(['/', '#', '*'])
            && (line.contains("@generated") || line.contains("generated") && line.contains("do not edit"))
    };
    text.lines().take(20).any(declares)
}

fn matches(pattern: &str, path: &str) -> bool {
    let (is_rooted, pattern) =
        (pattern.starts_with(['.', '/']) && pattern.contains('/'), pattern.trim_start_matches("./").trim_matches('/'));
    // `**/` may stand for no folder at all.
    [pattern, &pattern.replace("**/", "")].iter().any(|pattern| {
        glob_matches(pattern, path)
            || glob_matches(&format!("{pattern}/*"), path)
            || !is_rooted && path.split('/').any(|part| glob_matches(pattern, part))
    })
}

pub fn is_source(path: &str) -> bool {
    Language::of(path).is_some()
}

pub fn is_header(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, suffix)| ["h", "hh", "hpp", "hxx", "h++", "cuh"].contains(&suffix))
        || is_included_text(path)
}

/// Whether a folder of this name holds tests, vendored code or generated code.
pub fn is_left_out_folder(name: &str) -> bool {
    [TEST_FOLDERS, VENDOR_FOLDERS, GENERATED_FOLDERS].into_iter().flatten().any(|pattern| glob_matches(pattern, name))
}

pub fn categories(path: &str) -> impl Iterator<Item = Category> {
    let (folders, file) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = file.split('.').next().unwrap_or("");
    let any = |patterns: &[&str], name: &str| patterns.iter().any(|pattern| glob_matches(pattern, name));
    let in_folder = |patterns: &[&str]| folders.split('/').any(|folder| any(patterns, folder));
    [
        (Category::Tests, in_folder(TEST_FOLDERS) || any(TEST_STEMS, stem)),
        (Category::Vendored, in_folder(VENDOR_FOLDERS)),
        (Category::Generated, in_folder(GENERATED_FOLDERS) || any(GENERATED_STEMS, stem) || file.contains(".pb.")),
    ]
    .into_iter()
    .filter_map(|(category, applies)| applies.then_some(category))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn components_decide_not_substrings() {
        let filter = PathFilter::default();
        for path in
            ["latest/op.cc", "src/attest.cc", "contest/a.py", "ops/generator.cc", "vendors_api.py", "fastest.cu"]
        {
            assert!(!filter.leaves_out(path, ""), "{path}");
        }
        for path in ["a/test/op.cc", "op_test.cu.cc", "test_op.py", "third_party/x/a.h", "a.pb.cc", "SparseTest.cpp"] {
            assert!(filter.leaves_out(path, ""), "{path}");
        }
    }

    #[test]
    fn what_the_user_names_is_reviewed() {
        let filter = PathFilter::default();
        assert!(!filter.leaves_out("tests/op.cc", "tests"));
        assert!(!filter.leaves_out("op_test.cc", "op_test.cc"));
        assert!(filter.leaves_out("src/tests/op.cc", "src"));
    }
}
