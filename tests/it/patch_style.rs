//! Patches that a maintainer could merge as they are: what they replace, and how they are worded.

use crate::support::{Scratch, text};

/// The file after `audit --fix`, and the caveats of its suggestions.
fn fixed(scratch: &Scratch, path: &str, source: &str) -> (String, Vec<String>) {
    let run = scratch.write(path, source).review("audit --fix --ungrouped --min-confidence low --fail-on never");
    let caveats = run.findings().iter().filter_map(|it| Some(it["fix"]["caveat"].as_str()?.to_owned())).collect();
    let after = String::from_utf8(scratch.read(path)).unwrap();
    (after.split_whitespace().collect::<Vec<_>>().join(" ").replace("\" \"", "").replace("( ", "("), caveats)
}

fn aten(arguments: &str, parameters: &str, body: &str) -> (String, Vec<String>) {
    aten_below("", arguments, parameters, body)
}

fn aten_below(helpers: &str, arguments: &str, parameters: &str, body: &str) -> (String, Vec<String>) {
    let scratch = Scratch::folder();
    scratch.write(
        "native_functions.yaml",
        format!("- func: blend({arguments}) -> int\n  dispatch:\n    CPU: blend_cpu\n"),
    );
    fixed(
        &scratch,
        "op.cpp",
        &format!("#include <ATen/ATen.h>\n\n{helpers}int64_t blend_cpu({parameters}) {{\n{body}}}\n"),
    )
}

fn kernel(members: &str, body: &str) -> (String, Vec<String>) {
    let scratch = Scratch::folder();
    let declaration = r#"REGISTER_OP("Blend").Input("images: float").Input("mask: float").Input("parts: N * float").Attr("N: int").Attr("rows: int");"#;
    scratch.write("ops/blend_ops.cc", declaration);
    let source = format!(
        "#include \"tensorflow/core/framework/op_kernel.h\"\n\nclass BlendOp : public OpKernel {{\n{members}\n  \
         void Compute(OpKernelContext* ctx) override {{\n{body}  }}\n}};\n\n\
         REGISTER_KERNEL_BUILDER(Name(\"Blend\").Device(DEVICE_CPU), BlendOp);\n"
    );
    fixed(&scratch, "kernels/blend_op.cc", &source)
}

#[test]
fn a_run_of_assertions_becomes_a_run_of_checks() {
    let body = "    const int64_t count = ctx->input(0).NumElements();\n    const int64_t width = plan_width();\n    \
                CHECK_GT(count, 0);\n    CHECK_GT(width, 0);\n    prepare();\n    CHECK_LT(width, 9);\n";
    let (after, _) = kernel("", body);
    assert!(
        after.contains("(ctx, count > 0, errors::InvalidArgument(\"Blend: images must not be empty\"));"),
        "{after}"
    );
    assert!(after.contains("OP_REQUIRES(ctx, width > 0,") && !after.contains("CHECK_GT"), "{after}");
    assert!(after.contains("CHECK_LT(width, 9);"), "{after}");
}

#[test]
fn a_replaced_assertion_keeps_its_test_and_speaks_of_the_arguments() {
    let body = "  const int64_t count = self.numel();\n  AT_ASSERT(other.numel() == count);\n  return count;\n";
    let (after, _) = aten("Tensor self, Tensor other", "const Tensor& self, const Tensor& other", body);
    assert!(
        after.contains("TORCH_CHECK(other.numel() == count, \"blend: expected ") && !after.contains("AT_ASSERT"),
        "{after}"
    );
    assert!(!after.split('"').nth(1).unwrap().contains("count"), "{after}");
}

#[test]
fn an_assertion_of_a_layout_or_a_flag_is_replaced_only_if_a_user_can_break_it() {
    let two = |body: &str| {
        aten("Tensor self, Tensor mask, bool train", "const Tensor& t, const SparseTensor& m, bool train", body).0
    };
    let after =
        two("  AT_ASSERT(m.is_sparse());\n  use(t);\n  TORCH_INTERNAL_ASSERT(!train, \"no training\");\n  return 0;\n");
    assert!(after.contains("TORCH_CHECK(m.is_sparse(), \"blend: mask must be a sparse COO tensor\");"), "{after}");
    assert!(after.contains("TORCH_CHECK(!train, \"no training\");"), "{after}");
    let unended = two("  AT_ASSERT(m.is_sparse())\n  AT_ASSERT(t.is_nested())\n  return 0;\n");
    assert!(unended.contains("(t.is_nested(), \"blend: self must be") && !unended.contains("AT_ASSERT"), "{unended}");
    let sharing_a_line = two("  AT_ASSERT(!train); return 0;\n");
    assert!(sharing_a_line.contains("TORCH_CHECK(!train,"), "{sharing_a_line}");
    // The message would name `m`, which a user does not know.
    assert!(!two("  AT_ASSERT(m.is_sparse()); return 0;\n").contains("TORCH_CHECK"));
    let safe = [
        two("  if (!m.is_sparse()) {\n    return 0;\n  }\n  AT_ASSERT(m.is_sparse());\n  return 1;\n"),
        two("  auto dense = t.contiguous();\n  AT_ASSERT(dense.is_contiguous());\n  return 1;\n"),
        two("  check_inputs(t);\n  AT_ASSERT(t.scalar_type() == kFloat);\n  return 1;\n"),
        // The dispatcher chose the kernel by this tensor's layout.
        aten("Tensor self", "const Tensor& self", "  AT_ASSERT(self.is_sparse());\n  return 1;\n").0,
    ];
    for after in safe {
        assert!(after.contains("AT_ASSERT"), "{after}");
    }
}

#[test]
fn a_run_of_assertions_goes_on_past_a_declaration_for_those_of_a_parameter() {
    let body = "  AT_ASSERT(self.dim() == 2);\n  auto plan = make_plan();\n  AT_ASSERT(plan.is_ready());\n  \
                AT_ASSERT(plan.is_flat() || rate < 0.5, \"rate is too high\");\n  return 0;\n";
    let (after, _) = aten("Tensor self, float rate", "const Tensor& self, double rate", body);
    assert!(after.contains("AT_ASSERT(plan.is_ready());") && after.matches("TORCH_CHECK").count() == 2, "{after}");
}

#[test]
fn an_input_that_may_be_left_empty_is_not_refused_unasked() {
    let body = "    const Tensor& mask = ctx->input(1);\n    if (mask.NumElements() > 0) {\n      note_mask();\n    }\n    \
                apply(mask.scalar<float>()());\n";
    let (after, caveats) = kernel("", body);
    assert!(!after.contains("OP_REQUIRES") && caveats.concat().contains("should handle"), "{after}{caveats:?}");
}

#[test]
fn a_check_stands_outside_the_branches_if_they_all_need_it() {
    let outcome = |other: &str| {
        let body = format!("  if (is_fast) {{\n    return sizes[0];\n  }} else {{\n    return {other};\n  }}\n");
        aten("int[] sizes, bool is_fast", "IntArrayRef sizes, bool is_fast", &body).0
    };
    let both = outcome("sizes[0] + 1");
    assert!(both.contains("empty\"); if (is_fast)") && both.matches("TORCH_CHECK").count() == 1, "{both}");
    assert!(outcome("0").contains("if (is_fast) { TORCH_CHECK("));
}

#[test]
fn a_check_that_some_calls_get_round_is_not_repeated_unasked() {
    let body = "  if (is_strict) {\n    TORCH_CHECK(sizes.size() > 0, \"no sizes\");\n  }\n  return sizes[0];\n";
    let (after, caveats) = aten("int[] sizes, bool is_strict", "IntArrayRef sizes, bool is_strict", body);
    assert!(after.matches("TORCH_CHECK").count() == 1 && caveats.concat().contains("get round"), "{after}{caveats:?}");
}

#[test]
fn a_check_that_records_its_error_and_goes_on_gets_a_return() {
    let body = "    const Tensor& mask = ctx->input(1);\n    if (!TensorShapeUtils::IsScalar(mask.shape())) {\n      \
                ctx->CtxFailure(errors::InvalidArgument(\"bad mask\"));\n    }\n    apply(mask.scalar<float>()());\n";
    let (after, _) = kernel("", body);
    assert!(after.contains("\"bad mask\")); return; }") && !after.contains("OP_REQUIRES"), "{after}");
}

#[test]
fn no_return_is_put_outside_the_branch_that_records_the_error() {
    let body = "    const Tensor& mask = ctx->input(1);\n    if (is_lax_) {\n      \
                if (mask.dims() != 0) { ctx->CtxFailure(errors::InvalidArgument(\"bad mask\")); }\n    } else {\n      \
                OP_REQUIRES(ctx, mask.dims() == 0, errors::InvalidArgument(\"bad mask\"));\n    }\n    apply(mask.scalar<float>()());\n";
    let (after, _) = kernel("", body);
    assert!(!after.contains("return;"), "{after}");
}

#[test]
fn an_input_is_known_by_a_constant_member() {
    let (after, _) = kernel("  const int kMask = 1;", "    apply(ctx->input(kMask).scalar<float>()());\n");
    assert!(after.contains("Blend: mask must have exactly 1 element"), "{after}");
    let (after, _) = kernel("  int chosen = 1;", "    apply(ctx->input(chosen).scalar<float>()());\n");
    assert!(!after.contains("OP_REQUIRES"), "{after}");
}

fn constructor(attribute: &str) -> String {
    format!(
        "  explicit BlendOp(OpKernelConstruction* c) : OpKernel(c) {{\n    OP_REQUIRES_OK(c, c->GetAttr(\"{attribute}\", &n_));\n  }}\n  int n_;"
    )
}

#[test]
fn a_list_of_inputs_has_the_length_that_its_attribute_gives() {
    let body = "    OpInputList parts;\n    OP_REQUIRES_OK(ctx, ctx->input_list(\"parts\", &parts));\n    CHECK_EQ(parts.size(), n_);\n";
    assert!(kernel(&constructor("N"), body).0.contains("CHECK_EQ"));
    assert!(!kernel(&constructor("rows"), body).0.contains("CHECK_EQ"));
}

#[test]
fn a_size_with_a_default_is_checked_where_the_user_gives_it() {
    let body = "    int rows;\n    if (n_ == -1) {\n      rows = natural_rows();\n    } else {\n      rows = n_;\n    }\n    \
                Tensor* out;\n    OP_REQUIRES_OK(ctx, ctx->allocate_output(0, TensorShape({rows, 3}), &out));\n";
    let (after, _) = kernel(&constructor("rows"), body);
    assert!(after.contains("n_ >= -1, errors::InvalidArgument(\"Blend: rows must be at least -1"), "{after}");
}

#[test]
fn a_size_is_tested_by_the_name_that_the_other_checks_use() {
    let body = "  const int64_t heads = self.size(2);\n  TORCH_CHECK(count > 0, \"bad count\");\n  \
                TORCH_CHECK(count % heads == 0, \"heads must divide count\");\n  return 0;\n";
    let (after, _) = aten("Tensor self, int count", "const Tensor& self, int64_t count", body);
    assert!(after.contains("TORCH_CHECK(heads > 0, \"blend: heads (dimension 2 of self) must be positive"), "{after}");
}

#[test]
fn a_check_that_falls_short_of_what_the_operator_means_is_only_a_suggestion() {
    let cases = [
        ("Tensor self", "const Tensor& self", "self.numel() / self.size(0)", "refuses an empty input"),
        ("Tensor self, Tensor[] hx", "const Tensor& self, TensorList hx", "hx[1].numel()", "not proven"),
        ("Tensor self", "const Tensor& self", "pool(self.sizes()[3], self)", "only a lower bound"),
        (
            "Tensor[] self, Tensor[] steps",
            "TensorList self, TensorList steps",
            "steps[0].numel()",
            "as long as the first",
        ),
    ];
    for (arguments, parameters, value, caveat) in cases {
        let (after, caveats) = aten(arguments, parameters, &format!("  return {value};\n"));
        assert!(!after.contains("TORCH_CHECK") && caveats.concat().contains(caveat), "{after}{caveats:?}");
    }
}

#[test]
fn a_count_that_the_file_wants_positive_is_not_merely_kept_from_zero() {
    let outcome = |rest: &str| {
        aten("int size, int groups", "int64_t size, int64_t groups", &format!("  return size / groups;\n{rest}"))
    };
    assert!(outcome("").0.contains("TORCH_CHECK(groups != 0,"));
    let (after, caveats) = outcome("}\n\nvoid verify(int64_t groups) {\n  TORCH_CHECK(groups > 0, \"bad groups\");\n");
    assert!(!after.contains("blend:") && caveats.concat().contains("not proven"), "{after}{caveats:?}");
}

#[test]
fn a_copied_check_is_mended_on_the_side_that_its_words_show_to_be_wrong() {
    let outcome = |test: &str, message: &str| {
        let scratch = Scratch::folder();
        let source = format!(
            "#include <ATen/ATen.h>\n\nvoid verify(const Tensor& weight, const Tensor& bias) {{\n  TORCH_CHECK({test}, {message});\n}}\n"
        );
        let run = scratch.write("op.cpp", source).review("audit --rule misleading-message");
        let added = |it: &serde_json::Value| text(&it["fix"]["diff"]).lines().nth_back(1).unwrap().to_owned();
        run.findings().first().map(|it| (added(it), it["fix"]["checked"] == true))
    };
    let mended = |code: &str, is_checked: bool| Some((format!("+  TORCH_CHECK({code});"), is_checked));
    let bias = "bias.dim() == 1, \"bias must be flat: \", bias.dim()";
    assert_eq!(outcome("bias.dim() == 1", "\"bias must be flat: \", weight.dim()"), mended(bias, true));
    assert_eq!(outcome("weight.dim() == 1", "\"bias must be flat: \", bias.dim()"), mended(bias, false));
    assert_eq!(outcome("bias.dim() == 1", "\"bias must fit weight: \", weight.dim()"), None);
    let rank = "bias.dim() == 3, \"bias must be 3-dimensional\"";
    assert_eq!(outcome("bias.dim() == 3", "\"bias must be 2-dimensional\""), mended(rank, true));
    assert_eq!(outcome("bias.dim() == 3", "\"bias must be 3-dimensional\""), None);
}

#[test]
fn of_two_bounds_on_one_list_only_the_higher_is_written() {
    let body = "  auto first = inputs[1];\n  for (int i = 0; i < 2; ++i) {\n    use(inputs[3].size(i));\n  }\n  return first.numel();\n";
    let source = format!("#include <ATen/ATen.h>\n\nint64_t blend(std::vector<at::Tensor> inputs) {{\n{body}}}\n");
    let (after, _) = fixed(&Scratch::folder(), "op.cpp", &source);
    assert!(after.contains("inputs.size() >= 4") && after.matches("TORCH_CHECK").count() == 1, "{after}");
}

#[test]
fn a_repeated_check_is_not_deleted_if_it_was_meant_for_a_twin() {
    let check = "  TORCH_CHECK(boxes1.dim() == 2, \"bad boxes\");\n";
    for (second, left) in [("boxes2", 2), ("scores", 1)] {
        let parameters = format!("const Tensor& boxes1, const Tensor& {second}");
        let (after, _) = aten("Tensor a, Tensor b", &parameters, &format!("{check}{check}  return 0;\n"));
        assert_eq!(after.matches("TORCH_CHECK").count(), left, "{after}");
    }
}

#[test]
fn an_assertion_in_a_macro_is_not_repeated_unasked() {
    let source = "#include <ATen/ATen.h>\n#define CHECK_INPUT(x) AT_ASSERTM(x, \"bad input\")\n\n\
                  void blend(const Tensor& self) {\n  CHECK_INPUT(self.dim() == 2);\n}\n";
    let (after, caveats) = fixed(&Scratch::folder(), "op.cpp", source);
    assert!(!after.contains("TORCH_CHECK") && caveats.concat().contains("of a macro"), "{after}{caveats:?}");
}

const SPLIT: &str = "    const int64_t share = ctx->input(0).NumElements() / n_;\n    record(share);\n";

#[test]
fn an_attribute_is_checked_in_the_constructor() {
    let (after, _) = kernel(&constructor("rows"), SPLIT);
    assert!(after.contains("&n_)); OP_REQUIRES(c, n_ != 0, errors::InvalidArgument(\"Blend: rows must"), "{after}");
    assert_eq!(after.matches("n_ != 0").count(), 1, "{after}");
}

#[test]
fn an_attribute_is_checked_in_the_kernel_where_the_constructor_would_change_more() {
    let returns_early = format!("    if (ctx->input(0).NumElements() == 0) {{\n      return;\n    }}\n{SPLIT}");
    let is_reset = format!("{}\n  void Reset(int rows) {{\n    n_ = rows;\n  }}", constructor("rows"));
    let is_bounded = format!("    OP_REQUIRES(ctx, -4 <= n_, errors::InvalidArgument(\"too low\"));\n{SPLIT}");
    let plain = constructor("rows");
    for (after, _) in [kernel(&plain, &returns_early), kernel(&plain, &is_bounded), kernel(&is_reset, SPLIT)] {
        assert!(after.contains("OP_REQUIRES(ctx, n_ != 0") && !after.contains("OP_REQUIRES(c, n_"), "{after}");
    }
}

#[test]
fn a_later_check_is_not_repeated_unasked() {
    let patched = |later: &str| {
        let helper = "static void check_pair(const Tensor& a, const Tensor& b) {\n  \
                      TORCH_CHECK(a.dim() == 3 && b.dim() == a.dim(), \"bad pair\");\n}\n\n\
                      static int64_t launch(const Tensor& a, const Tensor& b, int64_t) {\n  check_pair(a, b);\n  return 0;\n}\n";
        let body = format!("  auto out = at::empty({{other.sizes()[2]}}, self.options());\n  return {later};\n");
        aten_below(helper, "Tensor self, Tensor other", "const Tensor& self, const Tensor& other", &body)
    };
    let (after, caveats) = patched("launch(self, other, out.numel())");
    assert!(
        !after.contains("other.dim()") && caveats == ["it repeats a check that comes later"],
        "{after} {caveats:?}"
    );
    assert!(patched("out.numel()").0.contains("TORCH_CHECK(other.dim() >= 3"));
}

#[test]
fn a_rank_that_only_some_calls_need_says_which() {
    let body = "  return mode == 1 ? 0 : self.sizes()[2];\n";
    let (after, _) = aten("Tensor self, int mode", "const Tensor& self, int64_t mode", body);
    assert!(after.contains("self must have at least 3 dimensions unless mode == 1, but got"), "{after}");
}

#[test]
fn a_file_that_aligns_its_arguments_and_keeps_its_width_gets_a_check_that_does() {
    let source = "#include <torch/extension.h>\n\n\
                  int64_t rotated_feature_alignment_forward(const at::Tensor& best_boxes,\n                                          \
                  int64_t points) {\n  return best_boxes.sizes()[2] + points;\n}\n\n\
                  TORCH_LIBRARY(demo, m) { m.def(\"align\", rotated_feature_alignment_forward); }\n";
    let scratch = Scratch::folder();
    assert!(fixed(&scratch, "op.cpp", source).0.contains("best_boxes must have at least 3 dimensions"));
    let after = String::from_utf8(scratch.read("op.cpp")).unwrap();
    assert!(after.contains("  TORCH_CHECK(best_boxes.dim() >= 3,\n              \""), "{after}");
    assert!(after.lines().all(|line| line.len() <= 80), "{after}");
}

#[test]
fn an_assertion_whose_message_is_for_the_caller_becomes_a_check() {
    let is_replaced = |before: &str, message: &str| {
        let body = format!("{before}  TORCH_INTERNAL_ASSERT(has_plain_scheme(self), \"{message}\");\n  return 0;\n");
        let (after, _) = aten("Tensor self", "const Tensor& self", &body);
        !after.contains("TORCH_INTERNAL_ASSERT")
            && after.contains(&format!("TORCH_CHECK(has_plain_scheme(self), \"{message}"))
    };
    assert!(is_replaced("", "only plain schemes are supported"));
    assert!(!is_replaced("", "the scheme got lost"));
    assert!(!is_replaced("", "expected a plain scheme, please file an issue"));
    assert!(!is_replaced("  TORCH_CHECK(has_plain_scheme(self), \"no\");\n", "only plain schemes are supported"));
}

#[test]
fn a_check_that_a_branch_to_another_overload_gets_round_is_only_a_suggestion() {
    let patched = |passed: &str| {
        let helper = "template <class T>\nint64_t on_host(T given) {\n  return run(given);\n}\n";
        let body =
            format!("  if (rate.is_cpu()) {{\n    return on_host({passed});\n  }}\n  return parts[0].numel();\n");
        aten_below(helper, "Tensor[] parts, Tensor rate", "TensorList parts, const Tensor& rate", &body)
    };
    let (after, caveats) = patched("parts");
    assert!(!after.contains("TORCH_CHECK") && caveats[0].starts_with("an earlier branch hands"), "{after} {caveats:?}");
    assert!(patched("rate").0.contains("TORCH_CHECK(!parts.empty()"));
}

#[test]
fn a_check_in_a_static_helper_of_a_declared_operator_is_only_a_suggestion() {
    let helper = "static int64_t widest(const Tensor& self) {\n  return at::empty({self.sizes()[1]}).numel();\n}\n";
    let (after, caveats) = aten_below(helper, "Tensor self", "const Tensor& self", "  return widest(self);\n");
    assert!(!after.contains("TORCH_CHECK") && caveats[0].starts_with("it stands in a helper"), "{after} {caveats:?}");
}

#[test]
fn the_operator_is_spelt_as_the_other_messages_spell_it() {
    let body = "  TORCH_CHECK(self.is_cpu(), \"blend(): only on a CPU\");\n  return self.sizes()[2];\n";
    let (after, _) = aten("Tensor self", "const Tensor& self", body);
    assert!(after.contains("\"blend(): self must have at least 3"), "{after}");
}

#[test]
fn a_borrowed_tensor_is_the_tensor_and_one_at_the_same_address_has_its_shape() {
    let is_patched = |test: &str| {
        let body = format!(
            "  if ({test}) {{\n    return 0;\n  }}\n  auto held = c10::MaybeOwned<Tensor>::borrowed(self);\n  \
             TORCH_CHECK(out.dim() == 2, \"a matrix\");\n  return held->sizes()[1];\n"
        );
        aten("Tensor self, Tensor out", "const Tensor& self, const Tensor& out", &body).0.contains("self must have")
    };
    assert!(is_patched("out.is_cpu()"));
    assert!(!is_patched("&out != &self"));
}
