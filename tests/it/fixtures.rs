//! Audits `tests/fixtures`. A line that ends in `expect: RULE CONFIDENCE VIOLATION` must get that
//! finding and a checked patch, or only what a last word `suggested` or `unpatched` says. No other line may get one.

use std::path::Path;

use crate::support::{PROJECT, Scratch, text};

fn copy(from: &Path, name: &str, scratch: &Scratch, expected: &mut Vec<String>) {
    if from.is_dir() {
        for entry in from.read_dir().unwrap().map(Result::unwrap) {
            copy(
                &entry.path(),
                format!("{name}/{}", entry.file_name().display()).trim_start_matches('/'),
                scratch,
                expected,
            );
        }
        return;
    }
    let source = std::fs::read_to_string(from).unwrap();
    for (index, line) in source.lines().enumerate() {
        let findings = line.split_once(" expect: ").into_iter().flat_map(|(_, findings)| findings.split("; "));
        expected.extend(findings.map(|finding| format!("{name}:{} {finding}", index + 1)));
    }
    scratch.write(name, source);
}

fn fixtures() -> (Scratch, Vec<String>) {
    let (scratch, mut expected) = (Scratch::folder(), vec![]);
    copy(&Path::new(PROJECT).join("tests/fixtures"), "", &scratch, &mut expected);
    (scratch, expected)
}

fn audit(scratch: &Scratch) -> Vec<String> {
    let run = scratch.review("audit --ungrouped");
    assert_eq!(run.json()["skipped"], serde_json::json!([]));
    let describe = |finding: &serde_json::Value| {
        let [path, rule, confidence, violation] =
            ["path", "rule", "confidence", "violation"].map(|field| text(&finding[field]));
        let patch = match finding["fix"]["checked"].as_bool() {
            Some(true) => "",
            Some(false) => " suggested",
            None => " unpatched",
        };
        format!("{path}:{} {rule} {confidence} {violation}{patch}", finding["line"])
    };
    run.findings().iter().map(describe).collect()
}

#[test]
fn each_line_gets_the_findings_that_it_expects() {
    let (scratch, expected) = fixtures();
    let found = audit(&scratch);
    let absent = |from: &[String], other: &[String]| {
        from.iter().filter(|line| !other.contains(line)).cloned().collect::<Vec<_>>()
    };
    let (missed, noisy) = (absent(&expected, &found), absent(&found, &expected));
    assert!(missed.is_empty() && noisy.is_empty(), "missed: {missed:#?}\nnoisy: {noisy:#?}");
}

#[test]
fn one_fix_leaves_only_what_has_no_checked_patch() {
    let (scratch, expected) = fixtures();
    let is_left = |line: &&String| line.ends_with("unpatched") || line.ends_with("suggested");
    scratch.review("audit --fix");
    let left = audit(&scratch);
    assert!(
        left.iter().all(|line| is_left(&line)) && left.len() <= expected.iter().filter(is_left).count(),
        "{left:#?}"
    );
}

#[test]
fn suggestions_mend_their_findings_too() {
    let (scratch, expected) = fixtures();
    scratch.review("audit --fix --unsafe-fixes");
    let (left, unpatched) = (audit(&scratch), expected.iter().filter(|line| line.ends_with("unpatched")).count());
    assert!(left.iter().all(|line| line.ends_with("unpatched")) && left.len() <= unpatched, "{left:#?}");
}

#[test]
fn every_rule_has_a_page_a_row_in_the_manual_and_a_fixture() {
    let (scratch, expected) = fixtures();
    let manual = std::fs::read_to_string(Path::new(PROJECT).join("docs/rules.md")).unwrap();
    for rule in scratch.run("explain --format json").json()["rules"].as_array().unwrap() {
        let id = text(&rule["rule"]);
        assert!(
            scratch.run(&format!("explain {id}")).assert(0, text(&rule["summary"])).stdout.lines().count() > 5,
            "{id}"
        );
        assert!(manual.contains(&format!("| `{id}` |")), "docs/rules.md lacks {id}");
        // These need a change, an index, a model or a comment, and have tests of their own. The last is retired.
        let is_exempt = [
            "removed-check",
            "repeats-fixed-bug",
            "failing-call",
            "model-review",
            "bad-suppression",
            "unchecked-option",
        ]
        .contains(&id);
        assert!(is_exempt || expected.iter().any(|line| line.contains(id)), "no fixture expects {id}");
    }
}
