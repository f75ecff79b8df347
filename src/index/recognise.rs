//! Tells from a diff and its message whether a change looks like a checker fix.

use super::diff_lines::{Role, classify};
use super::likelihood::Evidence;
use crate::change::paths::{categories, is_source};

/// A larger change is a feature or a refactoring that happens to hold checks.
const MAX_CHANGED_LINES: usize = 60;
pub const MAX_FILES: usize = 10;

pub fn is_library_code(path: &str) -> bool {
    is_source(path) && categories(path).next().is_none()
}

pub fn is_checker_related(path: &str, diff: &str) -> bool {
    is_library_code(path) && classify(diff).iter().any(|(role, _)| *role <= Role::RemovedGuard)
}

pub fn is_checker_fix(message: &str, files_in_commit: usize, path: &str, diff: &str) -> bool {
    let lines = classify(diff);
    let count = |role| lines.iter().filter(|line| line.0 == role).count();
    let (added, removed) = (count(Role::AddedGuard), count(Role::RemovedGuard));
    let changed = lines.len() - count(Role::Context);
    let is_small_guard_change =
        added > 0 && 4 * (added + removed) >= changed && changed <= MAX_CHANGED_LINES && files_in_commit <= MAX_FILES;
    // A change that is almost all new checks counts as a fix, whatever its message says.
    let is_only_new_checks = removed == 0 && 4 * added >= 3 * changed;
    is_library_code(path)
        && is_small_guard_change
        && (is_only_new_checks || Evidence { message: Some(message), files_in_commit, diff }.is_fix())
}

/// Whether a fix's subject, or a guard that it adds, has a word that is typical of checks on `property`.
#[cfg(feature = "index")]
pub fn mentions_property(property: crate::base::finding::Property, subject: &str, diff: &str) -> bool {
    use crate::base::finding::Property;
    let words: &[&str] = match property {
        Property::Rank => &["rank", "dim()", "dims()", "ndim", "isscalar", "isvector", "ismatrix"],
        Property::Shape => &["shape", "size"],
        Property::Size => &["size", "len", "numel"],
        Property::Empty => &["empty", "numel() >", "numelements() >"],
        Property::Index => &["bound", "index", "indices", "axis"],
        Property::Range => &["negative", "positive", "range", "> 0", ">= 0", "< 0", "<= 0"],
        Property::Zero => &["divi", "of zero", "be zero", "nonzero", "non-zero", "be positive", "!= 0"],
        Property::Overflow => &["overflow", "withstatus", "too large"],
        Property::Null => &["null", "none", "has_value", "defined()", "optional"],
        Property::Dtype => &["dtype", "scalar_type", "->type"],
        Property::Device => &["device", "is_cuda", "is_cpu"],
        Property::Layout => &["contiguous", "stride", "layout"],
        Property::Status => &["status", "_ok(", "if_error"],
        Property::Other => &[""],
    };
    let added = classify(diff).into_iter().filter(|line| line.0 == Role::AddedGuard).map(|line| line.1);
    added.chain([subject]).map(str::to_lowercase).any(|text| words.iter().any(|word| text.contains(word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fix_adds_or_changes_guards_and_little_else() {
        let check = " def f(n):\n+  if n < 1:\n+    raise ValueError(n)\n   return 8 // n\n";
        assert!(is_checker_fix("Tidy up", 1, "lib/a.py", check));
        assert!(is_checker_fix("Fix the bound", 2, "a.cc", " TORCH_CHECK(\n-    i <= n);\n+    i < n);\n"));
        assert!(!is_checker_fix("Fix the test", 1, "tests/a.py", check));
        assert!(!is_checker_fix("Fix a typo", 1, "a.cc", "-// chek\n+// check(x)\n"));
        assert!(!is_checker_fix("Add an operator", 1, "a.py", &format!("{check}{}", "+  x = g(x)\n".repeat(9))));
    }
}
