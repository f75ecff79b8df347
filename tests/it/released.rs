//! The baseline, fingerprints, suppressions and configuration of release 2a5ea1f keep their meaning.
//!
//! A rule may learn or unlearn a case, so a finding may come or go. One that stays must keep its identity.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::endpoint::{Response, Server};
use crate::support::{GUARD, PROJECT, Run, Scratch, operator, program, run, text};

/// At least this share of the released findings must remain, or the tests would compare next to nothing.
const MIN_PERCENT_KEPT: usize = 75;

fn released(name: &str) -> PathBuf {
    Path::new(PROJECT).join("tests/released/2a5ea1f").join(name)
}

fn audit(arguments: &[&str]) -> Run {
    run(program(&released("project"))
        .args(["audit", "--repo", ".", "--ungrouped", "--no-precedents", "--format", "json"])
        .args(arguments))
}

/// The fingerprint of each finding, with its path, rule and function.
type Fingerprints = Vec<(String, String)>;

fn released_fingerprints() -> Fingerprints {
    let table = std::fs::read_to_string(released("fingerprints.tsv")).unwrap();
    table.lines().map(|line| line.split_once('\t').unwrap()).map(|(hash, place)| (hash.into(), place.into())).collect()
}

fn fingerprints(run: &Run) -> Fingerprints {
    let place = |finding: &Value| ["path", "rule", "function"].map(|field| text(&finding[field])).join("\t");
    run.findings().iter().map(|finding| (text(&finding["fingerprint"]).to_owned(), place(finding))).collect()
}

#[test]
fn findings_keep_their_fingerprints() {
    let (old, new) = (released_fingerprints(), fingerprints(&audit(&["--no-baseline"])));
    let (kept, gone): (Vec<_>, Vec<_>) = old.iter().partition(|finding| new.contains(finding));
    let replaces_one = |finding: &&(String, String)| !old.contains(finding) && gone.iter().any(|it| it.1 == finding.1);
    let rehashed: Vec<_> = new.iter().filter(replaces_one).collect();
    assert!(rehashed.is_empty(), "these have a new fingerprint: {rehashed:#?}");
    assert!(kept.len() * 100 >= old.len() * MIN_PERCENT_KEPT, "too many are gone: {gone:#?}");
}

#[test]
fn no_finding_that_the_baseline_accepted_comes_back() {
    let (old, all, with_baseline) = (released_fingerprints(), fingerprints(&audit(&["--no-baseline"])), audit(&[]));
    let shown = fingerprints(&with_baseline);
    for finding @ (_, place) in &shown {
        let count = |findings: &Fingerprints| findings.iter().filter(|other| other.1 == *place).count();
        let is_new = !old.contains(finding) && count(&shown) + count(&old) <= count(&all);
        assert!(is_new, "the baseline no longer accepts {finding:?}");
    }
    let accepted = with_baseline.json()["summary"]["baselined"].as_u64().unwrap() as usize;
    assert!(accepted * 100 >= old.len() * MIN_PERCENT_KEPT, "the baseline accepts only {accepted} findings");
}

#[test]
fn suppressions_still_apply_and_every_rule_id_is_still_known() {
    let run = audit(&["--no-baseline", "settings/suppressed.cpp", "settings/suppressed.py"]);
    assert_eq!(run.rules(), [""; 0]);
    let json = run.json();
    let reasons: Vec<&str> = json["suppressed"].as_array().unwrap().iter().map(|it| text(&it["reason"])).collect();
    assert_eq!(reasons, ["on the line above", "on the same line", "every released rule", "in Python"]);
}

#[test]
fn a_suppression_whose_finding_is_no_longer_reported_does_not_block() {
    let rules: std::collections::BTreeSet<String> =
        released_fingerprints().iter().map(|(_, place)| place.split('\t').nth(1).unwrap().to_owned()).collect();
    let comments: String =
        rules.iter().map(|rule| format!("  // tensorguard: ignore[{rule}] accepted once\n")).collect();
    let repo = Scratch::repo();
    repo.write("op.cpp", operator(&format!("{GUARD}{comments}")));
    for command in ["audit", "scan"] {
        assert_eq!(repo.review(command).assert(0, "").json()["summary"]["blocking"], 0);
    }
}

#[test]
fn the_keys_for_levels_paths_and_checks_still_work() {
    let run = audit(&["--no-baseline"]);
    let findings = run.findings();
    let distinct = |field: &str, accepts: &dyn Fn(&Value) -> bool| {
        let values = findings.iter().filter(|finding| accepts(finding)).map(|finding| text(&finding[field]));
        Vec::from_iter(values.collect::<std::collections::BTreeSet<_>>())
    };
    let confidences = |rule: &str| distinct("confidence", &|finding| finding["rule"] == rule);

    // `fail_on` lets high findings pass, and `min_confidence` shows low ones.
    assert_eq!((run.status, confidences("zero-divisor")[0]), (0, "high"));
    assert_eq!(confidences("unguarded-optional"), ["low"]);
    assert_eq!(confidences("misleading-message"), ["high"]);
    assert_eq!(confidences("assumed-rank"), ["low", "medium"]);
    assert_eq!(confidences("redundant-check"), [""; 0]);

    let is_about_paths = |finding: &Value| text(&finding["path"]).contains("/split");
    assert_eq!(distinct("path", &is_about_paths), ["settings/tests/split.cpp"]);

    let own = |rule: &str| distinct("function", &|it| it["path"] == "settings/own_checks.cpp" && it["rule"] == rule);
    assert_eq!(own("zero-divisor"), ["by_debugging", "by_weak_condition"]);
    assert_eq!(own("aborting-check"), ["by_aborting"]);
}

#[test]
fn the_keys_for_the_model_still_work() {
    let server = Server::start(|_| Response::new(400, "{}"));
    let ask = |flags: &[&str]| {
        audit(&[&["settings/tests/split.cpp", "--model", "config", "--llm-url", &server.origin], flags].concat())
    };
    ask(&["--reply-tokens", "3000"]).assert(2, "the context of 2000");
    ask(&[]);
    let request = &server.requests()[0];
    assert_eq!(request.body["model"], "released-model");
    assert!(!request.prompt().contains("step by step"), "{}", request.prompt());
}

/// That release did not look for a helper's callers in the folders below it, so it accepted this bug at the call alone.
#[test]
fn a_bug_that_was_accepted_at_a_call_does_not_come_back_at_the_use() {
    let caller = |name: &str| {
        format!(
            "#include <ATen/ATen.h>\n#include \"split.h\"\nint64_t {name}(const at::Tensor& self, int64_t parts) {{\n  return split(self, parts);\n}}\n\
             TORCH_LIBRARY(demo, m) {{\n  m.def(\"{name}\", {name});\n}}\n"
        )
    };
    let scratch = Scratch::folder();
    scratch
        .write(
            "split.h",
            "static inline int64_t split(const at::Tensor& self, int64_t parts) {\n  return self.numel() / parts;\n}\n",
        )
        .write("backend/op.cpp", caller("op"));
    let paths = || scratch.review("audit").findings().iter().map(|it| text(&it["path"]).to_owned()).collect::<Vec<_>>();
    assert_eq!(paths(), ["split.h"]);
    scratch.write("tensorguard-baseline.json", std::fs::read(released("baseline-of-a-call.json")).unwrap());
    assert_eq!(paths(), [""; 0]);
    scratch.write("backend/other.cpp", caller("other"));
    assert_eq!(paths(), ["backend/other.cpp"]);
}
