//! Decides whether to show any test, and in which order: LIBRO's second algorithm.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::message::{is_mentioned_in, normalised};
use super::run::{Outcome, RunResult};
use crate::base::source::is_word_char;

/// A test that fails on the buggy build.
pub struct Failing<'a> {
    pub result: &'a RunResult,
    pub tokens: Vec<String>,
    /// It is trusted even if no other test fails in the same way.
    pub is_corroborated: bool,
    /// The report names the argument to which the test gives a bad value.
    pub has_named_subject: bool,
}

/// Whether the test expects an error or a value that the report mentions.
fn shows_report(test: &Failing, report: &str) -> bool {
    let is_behaviour = |token: &&String| {
        token.ends_with("Error") || token.ends_with("Exception") || token.starts_with('"') && token.len() > 5
    };
    test.has_named_subject
        || test
            .tokens
            .iter()
            .filter(is_behaviour)
            .any(|token| report.contains(token.trim_matches(|c| !is_word_char(c))))
}

/// The positions of the tests to show, best first, each with the size of its cluster.
/// There are none unless some cluster is larger than `agreement`, or has a corroborated test.
pub fn rank(tests: &[Failing], report: &str, agreement: usize) -> Vec<(usize, usize)> {
    let mut clusters: Vec<((Outcome, String), Vec<usize>)> = vec![];
    for (at, test) in tests.iter().enumerate() {
        let failure = (test.result.outcome, normalised(&test.result.message));
        match clusters.iter_mut().find(|(known, _)| *known == failure) {
            Some((_, members)) => members.push(at),
            None => clusters.push((failure, vec![at])),
        }
    }
    if clusters.iter().all(|(_, members)| members.len() <= agreement) && !tests.iter().any(|test| test.is_corroborated)
    {
        return vec![];
    }
    let (mut seen, mut sorted) = (FxHashSet::default(), vec![]);
    for (_, mut members) in clusters {
        let (size, is_mentioned_in) = (members.len(), is_mentioned_in(&tests[members[0]].result.message, report));
        let shortest = members.iter().map(|at| tests[*at].tokens.len()).min();
        members.retain(|at| seen.insert(&tests[*at].tokens));
        members.sort_by_key(|at| (!shows_report(&tests[*at], report), tests[*at].tokens.len()));
        sorted.push(((!is_mentioned_in, Reverse(size), shortest), members));
    }
    sorted.sort_by_key(|(priority, _)| *priority);
    let turn = |turn: usize| {
        sorted.iter().filter_map(move |((_, Reverse(size), _), members)| Some((*members.get(turn)?, *size)))
    };
    (0..tests.len()).flat_map(turn).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranked(tests: &[(&str, &str)], report: &str, agreement: usize) -> Vec<(usize, usize)> {
        let results: Vec<RunResult> =
            tests.iter().map(|test| RunResult { outcome: Outcome::Signal, message: test.0.into() }).collect();
        let failing = |(result, (_, code)): (_, &(&str, &str))| Failing {
            result,
            tokens: code.split(' ').map(str::to_owned).collect(),
            is_corroborated: *code == "corroborated",
            has_named_subject: false,
        };
        rank(&results.iter().zip(tests).map(failing).collect::<Vec<_>>(), report, agreement)
    }

    #[test]
    fn the_largest_cluster_must_exceed_the_threshold() {
        let tests =
            [("SIGABRT: size 3 at 0x7f in /tmp/a", "a"), ("SIGABRT: size 41 at 0x10 in /tmp/b", "a"), ("SIGFPE", "b")];
        // A duplicate counts for agreement, and is shown once.
        assert_eq!(ranked(&tests, "", 1), [(0, 2), (2, 1)]);
        assert_eq!(ranked(&tests, "", 2), []);
        assert_eq!(ranked(&[("SIGFPE", "b")], "", 1), []);
        assert_eq!(ranked(&[("SIGFPE", "corroborated")], "", 9), [(0, 1)]);
    }

    #[test]
    fn clusters_go_by_report_then_size_then_brevity_and_take_turns() {
        let tests = [
            ("SIGBUS", "a b c"),
            ("SIGILL", "d"),
            ("SIGFPE", "e f g"),
            ("SIGFPE", "h"),
            ("SIGFPE", "i j k ValueError"),
            ("SIGSEGV", "l m n o"),
            ("SIGSEGV", "p q"),
        ];
        let order = |report| ranked(&tests, report, 1).into_iter().map(|(at, _)| at).collect::<Vec<_>>();
        assert_eq!(order(""), [3, 6, 1, 0, 2, 5, 4]);
        assert_eq!(order("A segfault, where a ValueError is due."), [6, 4, 1, 0, 5, 3, 2]);
    }
}
