//! Tells from a diff and its message whether a change looks like a checker fix.

use super::likelihood::Evidence;
use crate::base::source::identifiers;
use crate::change::paths::{categories, is_source};

const GUARD_WORDS: [&str; 8] =
    ["check", "require", "assert", "ensure", "enforce", "validate", "verify", "invalidargument"];
/// A larger change is a feature or a refactoring that happens to hold checks.
const MAX_CHANGED_LINES: usize = 60;
pub const MAX_FILES: usize = 10;

/// What a line of a diff is, the most telling first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    AddedGuard,
    RemovedGuard,
    Changed,
    Context,
}

pub fn opens_guard(code: &str) -> bool {
    let callee = code.split('(').next().unwrap_or("");
    let is_check_call = code.contains('(') && identifiers(callee).count() <= 3 && !callee.starts_with("def ");
    let names_check = || GUARD_WORDS.iter().any(|word| callee.to_lowercase().contains(word));
    let returns_error = code.starts_with("return ") && ["Error", "errors::"].iter().any(|word| callee.contains(word));
    !code.starts_with(['#', '/', '*'])
        && (["raise ", "throw ", "assert "].iter().any(|keyword| code.starts_with(keyword))
            || returns_error
            || is_check_call && names_check())
}

/// The lines of a diff that hold code, without their marks. A guard includes its `if` and its continuation lines.
pub fn classify(diff: &str) -> Vec<(Role, &str)> {
    let marked =
        diff.lines().filter_map(|line| line.split_at_checked(1)).filter(|(mark, _)| ["+", "-", " "].contains(mark));
    let lines: Vec<(&str, &str)> =
        marked.map(|(mark, code)| (mark, code.trim())).filter(|(_, code)| !code.is_empty()).collect();
    let mut in_guard = vec![false; lines.len()];
    // Each side is code of its own, in which parentheses balance.
    for other_side in ["+", "-"] {
        let mut depth = 0;
        for (index, (_, code)) in lines.iter().enumerate().filter(|(_, line)| line.0 != other_side) {
            if depth > 0 || opens_guard(code) {
                let is_test = |before: &usize| {
                    ["if ", "if(", "elif "].iter().any(|keyword| lines[*before].1.starts_with(keyword))
                };
                let first = (index.saturating_sub(3)..index).find(is_test).filter(|_| depth == 0).unwrap_or(index);
                in_guard[first..=index].fill(true);
                depth = if code.ends_with(';') {
                    0
                } else {
                    (depth + code.matches('(').count()).saturating_sub(code.matches(')').count())
                };
            }
        }
    }
    let role = |((mark, code), in_guard)| match (mark, in_guard) {
        (" ", _) => (Role::Context, code),
        ("+", true) => (Role::AddedGuard, code),
        (_, true) => (Role::RemovedGuard, code),
        _ => (Role::Changed, code),
    };
    lines.into_iter().zip(in_guard).map(role).collect()
}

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
    // A change that is little else than new checks needs no telling message.
    let is_only_new_checks = removed == 0 && 4 * added >= 3 * changed;
    is_library_code(path)
        && is_small_guard_change
        && (is_only_new_checks || Evidence { message: Some(message), files_in_commit, diff }.is_fix())
}

/// Whether a fix's subject, or a guard that it adds, has the words of a check on `property`.
#[cfg(feature = "index")]
pub fn speaks_of(property: crate::base::finding::Property, subject: &str, diff: &str) -> bool {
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
