//! Decides whether to show any test, and in which order: LIBRO's second algorithm.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::run::{Ending, Outcome};
use crate::base::source::{identifiers, is_word_char};

/// How reports speak of each failure, beside its own name.
const SYNONYMS: [(&str, &[&str]); 5] = [
    ("sigsegv", &["segfault", "segmentation"]),
    ("sigfpe", &["floating point exception", "floating-point exception", "division by zero"]),
    ("sigabrt", &["abort", "check fail", "check-fail"]),
    ("sigbus", &["bus error"]),
    ("internal assert", &["internal_assert"]),
];
/// A message counts as quoted if the report has this many of its words in a row.
const QUOTED_WORDS: usize = 4;

/// A test that fails on the buggy build.
pub struct Failing<'a> {
    pub ending: &'a Ending,
    pub tokens: Vec<String>,
    /// Something other than agreement speaks for it.
    pub is_vouched_for: bool,
    /// The report names the argument that it gets wrong.
    pub has_named_subject: bool,
}

/// A failure's first line, without what differs from run to run and from input to input.
pub fn normalised(message: &str) -> String {
    let words =
        message.lines().next().unwrap_or("").split_whitespace().map(|word| if word.contains('/') { "" } else { word });
    words.flat_map(identifiers).collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Whether `report` speaks of this failure: its signal, or some of its message.
pub fn is_told(ending: &Ending, report: &str) -> bool {
    let (message, told) = (normalised(&ending.message), normalised(&report.replace('\n', " ")));
    let report = report.to_lowercase();
    let is_named = |(name, others): &(&str, &[&str])| {
        message.contains(name) && others.iter().chain([name]).any(|word| report.contains(word))
    };
    // The first word is the type, which nearly every error shares.
    let words: Vec<&str> = message.split(' ').skip(1).collect();
    let is_quoted =
        words.len() > 1 && words.windows(QUOTED_WORDS.min(words.len())).any(|run| told.contains(&run.join(" ")));
    is_quoted || SYNONYMS.iter().any(is_named)
}

/// Whether the test expects an error or a value that the report speaks of.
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
/// There are none unless some cluster is larger than `agreement`, or has a test that is vouched for.
pub fn rank(tests: &[Failing], report: &str, agreement: usize) -> Vec<(usize, usize)> {
    let mut clusters: Vec<((Outcome, String), Vec<usize>)> = vec![];
    for (at, test) in tests.iter().enumerate() {
        let failure = (test.ending.outcome, normalised(&test.ending.message));
        match clusters.iter_mut().find(|(known, _)| *known == failure) {
            Some((_, members)) => members.push(at),
            None => clusters.push((failure, vec![at])),
        }
    }
    if clusters.iter().all(|(_, members)| members.len() <= agreement) && !tests.iter().any(|test| test.is_vouched_for) {
        return vec![];
    }
    let (mut seen, mut sorted) = (FxHashSet::default(), vec![]);
    for (_, mut members) in clusters {
        let (size, is_told) = (members.len(), is_told(tests[members[0]].ending, report));
        let shortest = members.iter().map(|at| tests[*at].tokens.len()).min();
        members.retain(|at| seen.insert(&tests[*at].tokens));
        members.sort_by_key(|at| (!shows_report(&tests[*at], report), tests[*at].tokens.len()));
        sorted.push(((!is_told, Reverse(size), shortest), members));
    }
    sorted.sort_by_key(|(merit, _)| *merit);
    let turn = |turn: usize| {
        sorted.iter().filter_map(move |((_, Reverse(size), _), members)| Some((*members.get(turn)?, *size)))
    };
    (0..tests.len()).flat_map(turn).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranked(tests: &[(&str, &str)], report: &str, agreement: usize) -> Vec<(usize, usize)> {
        let endings: Vec<Ending> =
            tests.iter().map(|test| Ending { outcome: Outcome::Signal, message: test.0.into() }).collect();
        let failing = |(ending, (_, code)): (_, &(&str, &str))| Failing {
            ending,
            tokens: code.split(' ').map(str::to_owned).collect(),
            is_vouched_for: *code == "vouched",
            has_named_subject: false,
        };
        rank(&endings.iter().zip(tests).map(failing).collect::<Vec<_>>(), report, agreement)
    }

    #[test]
    fn the_largest_cluster_must_exceed_the_threshold() {
        let tests =
            [("SIGABRT: size 3 at 0x7f in /tmp/a", "a"), ("SIGABRT: size 41 at 0x10 in /tmp/b", "a"), ("SIGFPE", "b")];
        // A duplicate counts for agreement, and is shown once.
        assert_eq!(ranked(&tests, "", 1), [(0, 2), (2, 1)]);
        assert_eq!(ranked(&tests, "", 2), []);
        assert_eq!(ranked(&[("SIGFPE", "b")], "", 1), []);
        assert_eq!(ranked(&[("SIGFPE", "vouched")], "", 9), [(0, 1)]);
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
