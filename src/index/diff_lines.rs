//! Classifies the lines of a diff as guards, other changes or context. It reads text, and uses no parser.

use crate::base::source::identifiers;

const GUARD_WORDS: [&str; 8] =
    ["check", "require", "assert", "ensure", "enforce", "validate", "verify", "invalidargument"];

/// What a line of a diff is. The order is from the most informative to the least.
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

/// Returns the role and code of each non-empty line of a diff. A guard includes its `if` and its continuation lines.
pub fn classify(diff: &str) -> Vec<(Role, &str)> {
    let marked =
        diff.lines().filter_map(|line| line.split_at_checked(1)).filter(|(mark, _)| ["+", "-", " "].contains(mark));
    let lines: Vec<(&str, &str)> =
        marked.map(|(mark, code)| (mark, code.trim())).filter(|(_, code)| !code.is_empty()).collect();
    let mut in_guard = vec![false; lines.len()];
    // The old and new sides are scanned separately, because parentheses balance only within one side.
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
