//! A check that is removed on purpose gets no comment, and one that is only lost does.

use crate::support::{GUARD, Scratch, operator};

/// The levels of what a scan finds when `path` goes from `before` to `after`, and `extra` is added beside it.
fn levels_after(path: &str, before: &str, after: &str, extra: &str) -> Vec<String> {
    let scratch = Scratch::repo();
    scratch.write(path, before).write("extra.py", "").commit("Start");
    let run = scratch.write(path, after).write("extra.py", extra).review("scan --min-confidence low");
    run.findings().iter().map(|finding| finding["confidence"].as_str().unwrap().to_owned()).collect()
}

/// Each case replaces the first `from` in `source` by its own text, and must get the level that it names, or no finding.
#[track_caller]
fn expect(path: &str, source: &str, from: &str, cases: &[(&str, &str)]) {
    assert!(source.contains(from), "{from}");
    for (to, level) in cases {
        assert_eq!(levels_after(path, source, &source.replacen(from, to, 1), "").join(" "), *level, "{to}");
    }
}

fn feature() -> String {
    (0..30).map(|n| format!("def pad_{n}(image):\n  return pad(image, {n})\n")).collect()
}

#[test]
fn a_check_that_names_one_more_case_is_low() {
    let source = "#include <ATen/ATen.h>\nvoid blur(const at::Tensor& image, bool is_fast) {\n  \
                  TORCH_CHECK(image.scalar_type() == at::kFloat, \"bad type\");\n  convolve(image, is_fast);\n}\n";
    let cases = [("kFloat || image.scalar_type() == at::kHalf", "low"), ("kFloat || is_fast", "medium")];
    expect("blur.cpp", source, "kFloat", &cases);
    let always = "kFloat || image.scalar_type() != at::kHalf";
    expect("blur.cpp", &source.replace("==", "!="), "kFloat", &[(always, "medium high")]);
}

#[test]
fn a_check_that_another_function_gains_is_low() {
    let check = "  if mode != 'same':\n    raise ValueError('the mode must be same')\n";
    let source = format!("def blur(image, mode):\n{check}  return convolve(image, mode)\n");
    let inner = "  def again(kind):\n    if kind != 'same':\n      raise ValueError('another text')\n";
    expect("blur.py", &source, check, &[(&inner.replace("kind", "mode"), "low"), (inner, "medium")]);
    let helper = "def plan(kind):\n  if kind not in KINDS:\n    raise ValueError('the mode must be same')\n";
    assert_eq!(levels_after("blur.py", &source, &source.replace(check, ""), helper), ["medium"]);
}

#[test]
fn a_check_that_goes_with_its_branch_is_low() {
    let (test, check) = ("  if is_old():\n", "    if mode != 'same':\n      raise ValueError('bad mode')\n");
    let work = "    return slowly(image)\n";
    let branch = [test, check, work].concat();
    let source = format!("def blur(image, mode):\n{branch}  return convolve(image, mode)\n");
    expect("blur.py", &source, &branch, &[("", "low"), (&[test, work].concat(), "medium")]);
    let (test, reworded) = ("  if pad is not None:\n", "  if pad:\n    return slow(image)\n");
    let padded = source.replace("  if is_old():\n", test).replace("blur(", "blur(pad, ");
    expect("blur.py", &padded, &[test, check, work].concat(), &[(reworded, "medium")]);
    let test = "  if is_old():\n";
    expect("blur.py", &source.replace(work, ""), &[test, check].concat(), &[("", "medium")]);
}

#[test]
fn a_check_of_a_parameter_that_goes_or_changes_its_type_is_not_lost() {
    let head = "const at::Tensor& gain) {\n  TORCH_CHECK(gain.numel() == 1, \"bad gain\");\n";
    let source = format!("#include <ATen/ATen.h>\nvoid blur({head}  convolve(gain);\n}}\n");
    expect("blur.cpp", &source, head, &[("double gain) {\n", "low"), ("at::Tensor gain) {\n", "medium")]);
    let head = ", space):\n  if space is None:\n    raise ValueError('no space')\n";
    let source = format!("def empty(shape{head}  return allocate(shape, space=ANY)\n");
    expect("empty.py", &source, head, &[("):\n", "")]);
}

#[test]
fn an_early_return_counts_only_where_it_guards() {
    let source = |test: &str, name: &str, result: &str| {
        let exit = format!("  if ({test}) {{\n    return {result};\n  }}\n");
        (format!("#include <ATen/ATen.h>\nbool {name}(int64_t rows) {{\n{exit}  return convolve(rows);\n}}\n"), exit)
    };
    for (test, name, result, level) in [
        ("rows < 1", "blur", "nothing(rows)", "medium"),
        ("rows >= 4", "is_supported", "false", "low"),
        ("rows >= 4", "check_rows", "false", "medium"),
    ] {
        let (source, exit) = source(test, name, result);
        expect("blur.cpp", &source, &exit, &[("", level)]);
    }
}

#[test]
fn a_result_for_a_special_case_is_no_check() {
    for (test, level) in [("rows == 3", "low"), ("rows == 0", "medium")] {
        let exit = format!("  if {test}:\n    return quickly(rows)\n");
        expect("blur.py", &format!("def blur(rows):\n{exit}  return convolve(rows)\n"), &exit, &[("", level)]);
    }
}

#[test]
fn a_list_of_cases_that_changes_loses_no_check() {
    let source = "def blur(image, mode):\n  if mode not in ('same', 'full'):\n    raise ValueError('bad')\n  return convolve(image, mode)\n";
    expect("blur.py", source, "'full'", &[("'full', 'valid'", "low")]);
    expect("blur.py", source, "'full')", &[("'full') and image > 0", "medium")]);
    let last = "  else:\n    raise ValueError('bad')\n";
    let source =
        format!("def blur(mode):\n  if mode == 1:\n    pad()\n  elif mode == 2:\n    crop()\n{last}  convolve(mode)\n");
    expect("blur.py", &source, last, &[(&format!("  elif mode == 3:\n    wrap()\n{last}"), "low"), ("", "medium")]);
}

#[test]
fn a_check_that_goes_with_the_class_that_it_tested_is_low() {
    let check = "  if isinstance(layout, Tiled):\n    raise TypeError('bad layout')\n";
    let source = format!("class Tiled:\n  pass\ndef blur(layout):\n{check}  return convolve(layout)\n");
    let after = source.replace(check, "");
    assert_eq!(levels_after("blur.py", &source, &after, ""), ["medium"]);
    assert_eq!(levels_after("blur.py", &source, &after.replace("class Tiled:\n  pass\n", ""), ""), ["low"]);
}

#[test]
fn a_status_is_lost_only_where_nothing_takes_its_place() {
    let step = "  TF_RETURN_IF_ERROR(view.Collect(*graph));\n";
    let source = format!(
        "#include \"tensorflow/core/graph.h\"\nStatus Run(Graph* graph) {{\n  View view;\n{step}  return Finish(graph, view);\n}}\n"
    );
    expect(
        "run.cc",
        &source,
        step,
        &[(&step.replace("view.Collect(*graph", "Gather("), "low"), ("  view.Collect(*graph);\n", "medium")],
    );
}

#[test]
fn a_check_that_an_unknown_macro_makes_now_is_low() {
    let source = "#include <ATen/ATen.h>\nvoid blur(int64_t mode) {\n  TORCH_CHECK(mode < 2);\n  convolve(mode);\n}\n";
    let after = levels_after("blur.cpp", source, &source.replace("TORCH_CHECK", "OWN_CHECK"), "");
    assert!(after.iter().all(|level| level == "low"), "{after:?}");
    expect("blur.cpp", source, "TORCH_CHECK", &[("OWN_DCHECK", "medium")]);
}

#[test]
fn an_unchanged_check_is_lost_only_behind_something_new() {
    let source = "#include <ATen/ATen.h>\nvoid blur(const at::Tensor& image, int64_t width) {\n  \
                  const bool is_done = false;\n  if (is_done) return;\n  \
                  const int64_t span = width + 2;\n  TORCH_CHECK(span < 9, \"too wide\");\n  convolve(image, width);\n}\n";
    expect("blur.cpp", source, "width + 2", &[("width + 1", "medium"), ("width + 3", "")]);
    let check = "TORCH_CHECK(span < 9, \"too wide\");";
    expect("blur.cpp", source, check, &[(&format!("if (is_strict()) {check}"), "medium")]);
    expect("blur.cpp", source, "false", &[("width > 20", "medium")]);
    expect("blur.cpp", source, "return;", &[("return;\n  if (width > 20) return;", "medium")]);
}

#[test]
fn a_check_under_new_names_with_its_old_message_is_not_commented_on() {
    let body = "  auto shift = amount.toLong();\n  TORCH_CHECK(shift < 32, \"the shift must be below 32\");\n";
    let source = format!("#include <ATen/ATen.h>\nvoid blur(const Scalar& amount) {{\n{body}  convolve(amount);\n}}\n");
    let reworded = "  TORCH_CHECK(bits(amount) < 32, \"the shift must be below 32\");\n";
    let after = levels_after("blur.cpp", &source, &source.replace(body, reworded), "");
    assert!(after.iter().all(|level| level == "low"), "{after:?}");
    expect("blur.cpp", &source, body, &[("", "medium")]);
    let source =
        "def add(x, y):\n  if not is_real(y):\n    raise TypeError('the inputs must be real')\n  return x + y\n";
    expect("add.py", source, "is_real(y)", &[("is_real(x)", "medium")]);
}

#[test]
fn an_assert_that_goes_with_a_feature_is_low() {
    let source = |check: &str| format!("def blur(image, width):\n{check}  return convolve(image, width)\n");
    let (comments, docstring) =
        (feature().replace('\n', " ").replace("def", "\n# def"), format!("'''\n{}'''\n", feature()));
    for (extra, level) in [("", "medium"), (&*feature(), "low"), (&comments, "medium"), (&docstring, "medium")] {
        assert_eq!(levels_after("blur.py", &source("  assert width < 9\n"), &source(""), extra), [level]);
    }
}

#[test]
fn a_check_that_is_only_quoted_in_a_comment_has_not_moved() {
    let source = |check: &str| format!("def blur(image, width):\n{check}  return convolve(image, width)\n");
    let (before, after) = (source("  if width > 9:\n    raise ValueError('too wide')\n"), source(""));
    let helper = "def plan(width):\n  if width > 9:\n    raise ValueError('another text')\n";
    assert!(levels_after("blur.py", &before, &after, helper).is_empty());
    assert_eq!(levels_after("blur.py", &before, &after, "LIMIT = None  # It was width > 9.\n"), ["medium"]);
}

#[test]
fn no_sign_of_intent_excuses_a_check_that_a_use_needs() {
    let helper = "def plan(n):\n  if n < 1:\n    raise ValueError('parts must be positive')\n";
    assert_eq!(levels_after("op.cpp", &operator(GUARD), &operator(""), helper), ["high"]);
}

#[test]
fn one_more_trusted_length_comments_and_the_first_blocks() {
    let source = |terms: &str| {
        format!(
            "#include <ATen/ATen.h>\nint64_t total(IntArrayRef a, IntArrayRef b, IntArrayRef c) {{\n  int64_t sum = 0;\n  \
             for (size_t i = 0; i < a.size(); i++) {{\n{terms}  }}\n  return sum;\n}}\n\
             TORCH_LIBRARY(demo, m) {{ m.def(\"total\", total); }}\n"
        )
    };
    let [a, b, c] = ["a", "b", "c"].map(|name| format!("    sum += {name}[i];\n"));
    for (before, level) in [(a, "high"), (b, "medium")] {
        assert_eq!(levels_after("total.cpp", &source(&before), &source(&(before.clone() + &c)), ""), [level]);
    }
}

#[test]
fn a_check_that_goes_as_its_case_is_handled_is_low() {
    let source = |body: &str| format!("def blur(image, mode):\n{body}  return convolve(image, mode)\n");
    let check = "  if mode != 'same':\n    raise ValueError('bad mode')\n";
    let wider = "  if mode != 'same' and mode != 'full':\n    raise ValueError('bad mode')\n";
    let feature = feature();
    let cases = [
        ("", "", "medium"),
        ("", &*feature, "medium"),
        ("  print('odd mode', mode)\n", "", "medium"),
        ("  image = pad_for(image, mode)\n", "", "low"),
        (wider, "", "medium"),
        (wider, &*feature, "low"),
    ];
    for (body, extra, level) in cases {
        assert_eq!(levels_after("blur.py", &source(check), &source(body), extra), [level], "{body}");
    }
}

#[test]
fn a_check_in_cpp_that_is_widened_for_a_new_feature_is_low() {
    let source =
        |check: &str| format!("#include <ATen/ATen.h>\nvoid blur(int64_t mode) {{\n{check}  convolve(mode);\n}}\n");
    let (check, wider) = ("  TORCH_CHECK(mode < 2, \"bad mode\");\n", "  TORCH_CHECK(mode < 3, \"bad mode\");\n");
    let feature: String = (0..30).map(|n| format!("void pad_{n}(float* image) {{ pad(image, {n}); }}\n")).collect();
    for (body, extra, level) in [(wider, "", "medium"), (wider, &*feature, "low"), ("", &*feature, "medium")] {
        assert_eq!(levels_after("blur.cpp", &source(check), &source(body), extra), [level], "{body}");
    }
}

#[test]
fn an_annotation_loses_no_check() {
    let source = |parameters: &str| {
        format!(
            "def wrap({parameters}):\n  if not -rank <= axis < rank:\n    raise ValueError('bad axis')\n  return axis + rank\n"
        )
    };
    assert_eq!(levels_after("axes.py", &source("axis, rank"), &source("axis: SupportsIndex, rank: int"), ""), [""; 0]);
}

#[test]
fn splitting_a_file_brings_no_old_bug_in_and_hides_no_new_one() {
    let helper = "inline int64_t share(int64_t count, int64_t parts) {\n  return count / parts;\n}\n";
    let entry = |name: &str| {
        format!(
            "#include <ATen/ATen.h>\nint64_t {name}(const at::Tensor& self, int64_t {name}s) {{\n  \
             return share(self.numel(), {name}s);\n}}\nTORCH_LIBRARY(demo, m) {{ m.def(\"{name}\", {name}); }}\n"
        )
    };
    let repo = Scratch::repo();
    repo.write("all.cpp", format!("{helper}{}", entry("part"))).commit("Start");
    repo.write("all.cpp", "").write("share.h", format!("#include <ATen/ATen.h>\n{helper}"));
    repo.write("part.cpp", format!("#include \"share.h\"\n{}", entry("part")));
    assert_eq!(repo.review("scan").rules(), [""; 0]);
    repo.write("group.cpp", format!("#include \"share.h\"\n{}", entry("group")));
    assert_eq!(repo.review("scan").rules(), ["zero-divisor high"]);
}

#[test]
fn a_caller_in_another_file_does_not_make_a_minor_fault_block() {
    let helper = "#include <ATen/ATen.h>\nint64_t first(const at::Tensor& sizes) {\n  return sizes.accessor<int64_t, 1>()[0];\n}\n";
    let entry = |body: &str| {
        format!(
            "#include <ATen/ATen.h>\n#include \"first.h\"\nint64_t lead(const at::Tensor& self) {{\n  return {body};\n}}\n\
             TORCH_LIBRARY(demo, m) {{ m.def(\"lead\", lead); }}\n"
        )
    };
    let repo = Scratch::repo();
    repo.write("lead.cpp", entry("0")).write("first.h", "").commit("Start");
    repo.write("lead.cpp", entry("first(self)")).write("first.h", helper);
    assert_eq!(repo.review("scan").rules(), ["empty-input medium"]);
}

#[test]
fn the_number_of_gradients_is_not_the_users_choice() {
    let source = |name: &str, check: &str| {
        format!(
            "#include <torch/autograd.h>\nvariable_list {name}(AutogradContext* ctx, variable_list grads) {{\n  {check};\n  return grads;\n}}\n"
        )
    };
    for (name, blocks) in [("backward", false), ("gather", true)] {
        let [before, after] =
            ["TORCH_CHECK(grads.size() == 1)", "TORCH_CHECK_EQ(grads.size(), 1)"].map(|it| source(name, it));
        assert_eq!(levels_after("op.cpp", &before, &after, "").contains(&"high".to_owned()), blocks, "{name}");
    }
}
