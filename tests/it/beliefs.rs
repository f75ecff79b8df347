//! A check that similar functions have, and that no use shows to be needed.

use serde_json::{Value, json};

use crate::support::{Scratch, text};

const SHARED: &str = "  TORCH_CHECK(boxes.dim() == 2, \"boxes must be a matrix\");
  TORCH_CHECK(scores.dim() == 1, \"scores must be a vector\");
  TORCH_CHECK(limit > 0, \"limit must be positive\");
";
const COLUMNS: &str = "  TORCH_CHECK(boxes.size(1) == 4, \"a box has 4 numbers\");\n";

/// The findings in two operators that differ in their checks. The first has all of them.
fn findings(checks: &str) -> Vec<Value> {
    let operator = |name: &str, checks: &str| {
        format!(
            "Tensor {name}(const Tensor& boxes, const Tensor& scores, int64_t limit) {{\n{checks}  const int64_t count = boxes.size(0);\n  \
             Tensor kept = at::empty({{count}}, boxes.options());\n  \
             {name}_kernel<<<8, 64>>>(count, limit, scores.size(0), boxes.size(1));\n  return kept;\n}}\n\n"
        )
    };
    let source = format!(
        "#include <ATen/ATen.h>\n\n{}{}TORCH_LIBRARY(demo, m) {{\n  m.def(\"keep_best\", keep_best);\n  m.def(\"keep_first\", keep_first);\n}}\n",
        operator("keep_best", &format!("{SHARED}{COLUMNS}")),
        operator("keep_first", checks)
    );
    Scratch::folder().write("boxes.cu", source).review("audit --min-confidence low --ungrouped").findings()
}

#[test]
fn the_one_check_that_a_similar_operator_lacks_is_reported_with_its_evidence() {
    let [finding] = &findings(SHARED)[..] else { panic!("{:#?}", findings(SHARED)) };
    let facts = ["rule", "function", "confidence"].map(|field| text(&finding[field]));
    assert_eq!(facts, ["unchecked-twin", "keep_first", "medium"]);
    assert_eq!((&finding["evidence"], &finding["fix"]["checked"]), (&json!(["peer"]), &json!(false)));
    assert_eq!(finding["related"][0]["note"], "`keep_best` has this check");
}

#[test]
fn a_check_in_other_words_is_not_missing() {
    let reworded =
        "  const int64_t numbers = boxes.size(1);\n  TORCH_CHECK(numbers > 3 && numbers < 5, \"bad box\");\n";
    assert_eq!(findings(&format!("{SHARED}{reworded}")), [] as [Value; 0]);
}

#[test]
fn functions_that_share_few_checks_give_only_low_findings() {
    let found = findings(SHARED.split_inclusive('\n').next().unwrap());
    assert!(!found.is_empty() && found.iter().all(|finding| finding["confidence"] == "low"), "{found:#?}");
}
