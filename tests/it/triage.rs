//! Picking rules and findings, and the short forms of a report.

use serde_json::json;

use crate::support::{Scratch, operator, text};

/// A zero divisor in one folder, and in another a function with two of them and a short list.
fn library() -> Scratch {
    let scratch = Scratch::folder();
    let tiles = operator("  const auto first = steps[2] + 8 / rows;\n")
        .replace("parts) {", "parts, int rows, at::IntArrayRef steps) {");
    scratch.write("cpu/part.cpp", operator("").replace("  return", "  /* é */ return")).write("cuda/tile.cpp", tiles);
    scratch
}

#[test]
fn concise_has_one_line_for_each_finding_and_the_counts_go_to_the_log() {
    let audit = library().run("audit --no-precedents --format concise");
    let lines: Vec<&str> = audit.assert(1, "").stdout.lines().collect();
    assert_eq!(
        (lines.len(), lines[0]),
        (3, "cpu/part.cpp:4:18: high[zero-divisor] `parts` may be zero, and is a divisor")
    );
    assert!(
        audit.stderr.contains("By rule: 2 zero-divisor, 1 empty-input\nBy folder: 2 cuda, 1 cpu\n"),
        "{}",
        audit.stderr
    );
    library().run("audit --no-precedents").assert(1, "By folder: 2 cuda, 1 cpu");
    assert_eq!(library().review("audit").json()["summary"]["by_rule"], json!({"zero-divisor": 2, "empty-input": 1}));
}

#[test]
fn a_rule_can_be_picked() {
    let scratch = library();
    assert_eq!(scratch.review("audit --rule empty-input").rules(), ["empty-input high"]);
    assert_eq!(scratch.review("audit --rule empty-input --rule zero-divisor").findings().len(), 3);
    assert!(scratch.review("audit --rule assumed-rank").assert(0, "").findings().is_empty());
    scratch.review("audit --rule zero-divsor").assert(2, "zero-divisor");
    scratch.review("audit --rule zero-divisor --write-baseline").assert(2, "cannot be used with");
}

#[test]
fn a_finding_can_be_picked_and_fixed_with_those_that_it_stands_for() {
    let all = library().review("audit --rule zero-divisor").json();
    let (lead, other) = (text(&all["findings"][1]["fingerprint"]), text(&all["findings"][1]["also"][0]["fingerprint"]));
    for (flags, checks) in [(lead.to_owned(), 2), (format!("{lead} --ungrouped"), 1), (other.to_owned(), 1)] {
        let scratch = library();
        scratch.review(&format!("audit --fix --unsafe-fixes --finding {flags}")).assert(0, "");
        let count = |path| String::from_utf8(scratch.read(path)).unwrap().matches("TORCH_CHECK").count();
        assert_eq!((count("cuda/tile.cpp"), count("cpu/part.cpp")), (checks, 0), "{flags}");
    }
    library().review("audit --finding 0123456789abcdef").assert(2, "has no finding 0123456789abcdef");
}
