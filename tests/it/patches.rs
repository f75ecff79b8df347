//! Which patches are checked, and how they read. A checked patch must refuse no call that worked.

use crate::support::{Scratch, text};

const TORCH: &str = "#include <ATen/ATen.h>\n\n";
const TENSORFLOW: &str = "#include \"tensorflow/core/framework/op_kernel.h\"\n\n";

/// What `audit FLAGS` makes of one file, and the caveats of its suggestions.
fn fixed_with(flags: &str, path: &str, source: &str) -> (String, Vec<String>) {
    let scratch = Scratch::folder();
    let run = scratch.write(path, source).review(&format!("audit --min-confidence low --fail-on never {flags}"));
    assert!(!run.findings().is_empty(), "no finding in {source}");
    let caveats = run.findings().iter().filter_map(|it| Some(it["fix"]["caveat"].as_str()?.to_owned())).collect();
    (String::from_utf8(scratch.read(path)).unwrap(), caveats)
}

fn fixed(path: &str, source: &str) -> String {
    fixed_with("--fix", path, source).0
}

fn torch(parameters: &str, body: &str) -> String {
    let registration = "TORCH_LIBRARY_IMPL(ops, CPU, m) {\n  m.impl(\"blend\", blend_out_cpu);\n}\n";
    format!("{TORCH}int64_t blend_out_cpu({parameters}) {{\n{body}}}\n\n{registration}")
}

fn tensorflow(signature: &str, body: &str) -> String {
    format!("{TENSORFLOW}class BlendOp : public OpKernel {{\n  void {signature} override {{\n{body}  }}\n}};\n")
}

#[test]
fn a_check_that_may_refuse_a_working_call_is_not_applied() {
    let bodies = [
        // Code that is out of sight decides whether the use is reached.
        "  for (int i = 0; i < 4; i++) {\n    if (is_done(i)) break;\n    total += sizes[2];\n  }\n  return 0;\n",
        // A real number can be divided by zero.
        "  return static_cast<scalar_t>(self.numel()) / parts + self.numel() % 3;\n",
        // The build decides it.
        "  int64_t n = self.numel();\n  int64_t m = n +\n#ifdef FAST\n  n / parts +\n#endif\n  1;\n  return m;\n",
    ];
    for body in bodies {
        let source = torch("const Tensor& self, IntArrayRef sizes, int64_t parts", body);
        let scratch = Scratch::folder();
        scratch.write("op.cpp", &source).review("audit --fix --min-confidence low");
        let after = String::from_utf8(scratch.read("op.cpp")).unwrap();
        let entry = after.split("for (").next().unwrap();
        assert!(!entry.contains("TORCH_CHECK"), "{after}");
    }
}

#[test]
fn a_check_keeps_the_conditions_under_which_the_use_is_reached() {
    let cases = [
        ("  if (dim == 0) {\n    return sizes[1];\n  }\n  return 0;\n", "  if (dim == 0) {\n    TORCH_CHECK(\n"),
        ("  if (dim == 0) {\n    return 0;\n  }\n  return sizes[1];\n", "    return 0;\n  }\n  TORCH_CHECK(\n"),
        ("  return dim == 0 ? sizes[1] : 0;\n", "dim != 0 || sizes.size() >= 2,"),
        ("  return dim > 0 && sizes[1] > 0;\n", "!(dim > 0) || sizes.size() >= 2,"),
    ];
    for (body, expected) in cases {
        let after = fixed("op.cpp", &torch("IntArrayRef sizes, int64_t dim", body));
        assert!(after.contains(expected), "{after}");
    }
}

#[test]
fn a_value_that_is_read_only_later_needs_its_check_only_there() {
    let body = "  int64_t depth = sizes[2];\n  if (is_flat) {\n    return 0;\n  }\n  return depth;\n";
    let source = torch("IntArrayRef sizes, bool is_flat", body);
    let (after, caveats) = fixed_with("--fix", "op.cpp", &source);
    assert_eq!((after, caveats.len()), (source.clone(), 1));
    assert!(caveats[0].contains("not proven"), "{caveats:?}");
    assert!(fixed_with("--fix --unsafe-fixes", "op.cpp", &source).0.contains("sizes.size() >= 3"));
}

#[test]
fn a_patch_of_one_function_does_not_vouch_for_a_patch_of_another() {
    let helper = "int64_t depth_of(IntArrayRef sizes, bool is_flat) {\n  int64_t depth = sizes[2];\n  return is_flat ? 0 : depth;\n}\n";
    let body = "  int64_t own = sizes[2];\n  depth_of(sizes, is_flat);\n  return is_flat ? 0 : own;\n";
    let source = torch("IntArrayRef sizes, bool is_flat", body).replace(TORCH, &format!("{TORCH}{helper}"));
    assert_eq!(fixed("op.cpp", &source), source);
}

#[test]
fn the_check_stands_at_the_entry_and_speaks_of_the_operator_and_its_argument() {
    let body = "  auto shape = self.sizes();\n  int64_t channels = self.size(-1);\n  return shape[0] / channels;\n";
    let after = fixed("op.cpp", &torch("const Tensor& self", &format!("  TORCH_CHECK(self.dim() == 2);\n{body}")));
    let check = "  TORCH_CHECK(
      self.size(-1) > 0,
      \"blend: the size of the last dimension of self must be positive, but got \",
      self.size(-1));\n";
    assert!(after.contains(&format!("== 2);\n{check}{body}")), "{after}");
}

#[test]
fn nothing_comes_between_a_pragma_and_its_loop_or_into_a_hot_loop() {
    let hot =
        "#pragma omp parallel for\n  for (int64_t i = 0; i < self.numel(); i++) {\n    out[i] = i % parts;\n  }\n";
    let body = format!("  int64_t* out = self.data_ptr<int64_t>();\n{hot}  return 0;\n");
    let after = fixed("op.cpp", &torch("const Tensor& self, int64_t parts", &body));
    assert!(after.contains(hot) && after.contains("self.numel() <= 0 || parts != 0"), "{after}");
}

#[test]
fn elements_are_checked_once_before_the_loop() {
    let hot = "  for (int64_t i = 0; i < index.numel(); i++) {\n    total += values[positions[i]];\n  }\n";
    let head = "  const int64_t* values = self.data_ptr<int64_t>();\n  const int64_t* positions = index.data_ptr<int64_t>();\n";
    let source = torch(
        "const Tensor& self, const Tensor& index",
        &format!("{head}  int64_t total = 0;\n{hot}  return total;\n"),
    );
    let after = fixed_with("--fix --unsafe-fixes", "op.cpp", &source).0;
    let (before_loop, _) = after.split_once(hot).expect(&after);
    assert!(before_loop.contains("for (int64_t i = 0; i < index.numel(); ++i) {\n    TORCH_CHECK("), "{after}");
}

#[test]
fn a_statement_without_braces_keeps_its_condition() {
    let body = "  if (is_split)\n    return self.numel() / parts;\n  return 0;\n";
    let after = fixed("op.cpp", &torch("const Tensor& self, int64_t parts, bool is_split", body));
    assert!(after.contains(body) && after.contains("!is_split || parts != 0"), "{after}");
}

#[test]
fn an_asynchronous_kernel_gets_a_check_of_its_own_with_the_callback() {
    let status = "    OP_REQUIRES_OK_ASYNC(ctx, Validate(ctx->num_inputs()), done);\n";
    let body =
        format!("    const Tensor& boxes = ctx->input(0);\n{status}    Use(boxes.matrix<float>());\n    done();\n");
    let after = fixed("op.cc", &tensorflow("ComputeAsync(OpKernelContext* ctx, DoneCallback done)", &body));
    let check = "    OP_REQUIRES_ASYNC(ctx, boxes.dims() == 2,
                      errors::InvalidArgument(
                          \"Blend: boxes must have 2 dimensions, but got \",
                          boxes.dims()),
                      done);\n";
    assert!(after.contains(&format!("{status}{check}")), "{after}");
}

#[test]
fn a_check_neither_leaks_a_resource_nor_calls_a_callback_twice() {
    let (input, used) = ("    const Tensor& boxes = ctx->input(0);\n", "    Use(boxes.matrix<float>());\n");
    let held = "    OP_REQUIRES_OK(ctx, Lookup(&queue));\n    core::ScopedUnref unref(queue);\n";
    let after = fixed("op.cc", &tensorflow("Compute(OpKernelContext* ctx)", &[input, held, used].concat()));
    assert!(after.contains(held) && after.contains("boxes.dims() == 2"), "{after}");
    let body =
        [input, "    if (is_closed_) {\n      OP_REQUIRES_OK_ASYNC(ctx, Close(), done);\n      done();\n    }\n", used]
            .concat();
    let source = tensorflow("ComputeAsync(OpKernelContext* ctx, DoneCallback done)", &body);
    let after = fixed("op.cc", &source);
    assert!(!after.split("done();").nth(1).unwrap().contains("OP_REQUIRES"), "{after}");
}

#[test]
fn uses_of_one_input_share_one_check_for_the_only_rank_that_works() {
    let body = "    const Tensor& x = ctx->input(0);\n    const int64_t columns = x.dim_size(1);\n    Use(columns, x.tensor<float, 3>());\n";
    let after = fixed("op.cc", &tensorflow("Compute(OpKernelContext* ctx)", body));
    assert!(after.matches("OP_REQUIRES").count() == 1 && after.contains("x.dims() == 3,"), "{after}");
}

#[test]
fn a_helper_that_no_entry_is_seen_to_call_gets_only_a_suggestion() {
    let source = format!(
        "{TORCH}static int64_t share(const Tensor& self, int64_t parts) {{\n  return self.numel() / parts;\n}}\n"
    );
    let (after, caveats) = fixed_with("--fix", "op.cpp", &source);
    assert!(after == source && caveats[0].contains("operator's entry"), "{caveats:?}");
}

#[test]
fn facts_that_contradict_each_other_prove_no_patch() {
    let body = "  int64_t first = sizes[0];\n  TORCH_CHECK(parts > 2 * self.dim());\n  TORCH_CHECK(parts < 0);\n  return first;\n";
    let source = torch("const Tensor& self, IntArrayRef sizes, int64_t parts", body);
    assert_eq!(fixed("op.cpp", &source), source);
}

#[test]
fn a_later_check_of_the_same_value_is_moved_and_not_repeated() {
    let (rank, read) = ("  int64_t rank = self.dim();\n", "  int64_t last = sizes[rank - 1];\n");
    let (fits, check) =
        ("  TORCH_CHECK(rank <= sizes.size());\n", "  // Matrices only.\n  TORCH_CHECK(rank >= 2, \"too flat\");\n");
    let source =
        |body: [&str; 4]| torch("const Tensor& self, IntArrayRef sizes", &(body.concat() + "  return last;\n"));
    assert_eq!(fixed("op.cpp", &source([rank, fits, read, check])), source([rank, fits, check, read]));
}

#[test]
fn a_case_that_an_earlier_check_allows_is_not_refused_unasked() {
    let body = "  TORCH_CHECK(sizes.size() == 1 || sizes.size() == 2);\n  return sizes[1];\n";
    let (_, caveats) = fixed_with("--fix", "op.cpp", &torch("IntArrayRef sizes", body));
    assert!(caveats[0].contains("an earlier check allows"), "{caveats:?}");
}

#[test]
fn a_message_names_the_value_that_is_exempt() {
    for (exempt, expected) in [(-1, "dim must be at least -1,"), (-9, "dim must be non-negative unless dim == -9")] {
        let body = format!(
            "  TORCH_CHECK(dim < static_cast<int64_t>(sizes.size()));\n  return dim == {exempt} ? 1 : sizes[dim];\n"
        );
        let after = fixed("op.cpp", &torch("IntArrayRef sizes, int64_t dim", &body));
        assert!(after.contains(expected), "{after}");
    }
}

#[test]
fn a_tensor_in_braces_keeps_its_own_rank() {
    let body = "  TensorArg arg{self, \"self\", 1};\n  TORCH_CHECK(sizes.size() == arg->dim());\n  return sizes[1];\n";
    let after = fixed("op.cpp", &torch("const Tensor& self, IntArrayRef sizes", body));
    assert!(after.contains("sizes.size() >= 2"), "{after}");
}

#[test]
fn a_check_among_debugging_code_is_only_a_suggestion() {
    let body = "#ifndef NDEBUG\n  int64_t share = self.numel() / parts;\n#endif\n  return 0;\n";
    let source = torch("const Tensor& self, int64_t parts", body);
    let (after, caveats) = fixed_with("--fix", "op.cpp", &source);
    assert!(after == source && caveats[0].contains("debugging code"), "{after}{caveats:?}");
}

#[test]
fn a_message_takes_its_names_from_the_declaration_and_never_names_a_helper() {
    let schemas =
        "- func: blend(Tensor self, int[] factors, int[] stride=[]) -> Tensor\n  dispatch:\n    CPU: mix_fast\n";
    let helper = "static int64_t pick(const Tensor& x, IntArrayRef list) {\n  return x.numel() / list[0];\n}\n\n";
    let outcome = |helper: &str, value: &str| {
        let source = format!(
            "{TORCH}{helper}int64_t mix_fast(const Tensor& x, IntArrayRef f, IntArrayRef s) {{\n  return {value};\n}}\n"
        );
        let (scratch, path) = (Scratch::folder(), "aten/src/ATen/native/Blend.cpp");
        scratch.write("aten/src/ATen/native/native_functions.yaml", schemas).write(path, &source);
        assert!(!scratch.review("audit --fix --min-confidence low --fail-on never").findings().is_empty());
        String::from_utf8(scratch.read(path)).unwrap()
    };
    assert!(outcome("", "f[0]").contains("\"blend: factors must not be empty\""));
    assert!(!outcome("", "s[0]").contains("TORCH_CHECK"));
    assert!(!outcome("", "lookup(std::to_string(x.sizes()[1]))").contains("TORCH_CHECK"));
    assert!(!outcome(helper, "pick(x, f)").contains("\"pick:"));
}

#[test]
fn python_is_checked_after_its_conversion() {
    let source =
        "import jax.numpy as jnp\n\ndef last_size(a: ArrayLike):\n  a = jnp.asarray(a)\n  return a.shape[-1]\n";
    let after = fixed("sizes.py", source);
    assert!(after.contains("  a = jnp.asarray(a)\n  if "), "{after}");
}

#[test]
fn python_that_is_traced_compiled_or_caught_is_left_alone() {
    let sources = [
        "import triton\n\n@triton.jit\ndef kernel(size: int, parts: int):\n  return size // parts\n",
        "import jax\n\n@jax.jit\ndef share(size: int, parts: int):\n  return size // parts\n",
        "import torch\n\nclass Pool:\n  def forward(self, x: torch.Tensor):\n    return x.shape[1]\n",
        "import jax\n\ndef second(x: jax.Array):\n  return x.shape[1]\n\ndef first(x):\n  try:\n    return second(x)\n  except IndexError:\n    return 0\n",
        "import jax\n\ndef second(x: jax.Array):\n  try:\n    return x.shape[1]\n  except IndexError:\n    return 0\n",
    ];
    for source in sources {
        let scratch = Scratch::folder();
        scratch.write("ops.py", source).review("audit --fix --min-confidence low");
        assert_eq!(String::from_utf8(scratch.read("ops.py")).unwrap(), source);
    }
}

#[test]
fn a_removed_check_is_put_back_unasked_only_if_a_use_needs_it_and_nothing_else_changed() {
    let check = "  TORCH_CHECK(parts > 0, \"bad parts\");\n";
    let version =
        |check: &str, result: &str| torch("const Tensor& self, int64_t parts", &format!("{check}  return {result};\n"));
    let cases = [
        ("self.numel() / parts", "self.numel() / parts", true, "parts > 0"),
        ("self.numel() / parts", "-self.numel() / parts", true, "parts != 0"),
        ("parts", "parts", false, "parts > 0"),
    ];
    for (old, new, is_checked, condition) in cases {
        let repo = Scratch::repo();
        repo.write("op.cpp", version(check, old)).commit("add");
        let run = repo.write("op.cpp", version("", new)).review("scan");
        let fix = &run.findings()[0]["fix"];
        assert!(fix["checked"] == is_checked && text(&fix["diff"]).contains(condition), "{fix}");
    }
}

#[test]
fn a_check_that_a_reviewer_would_send_back_is_only_a_suggestion() {
    let cases = [
        (
            "  TORCH_CHECK(self.is_cpu(), \"bad parts: \", parts);\n  return self.numel() / parts;\n",
            "an earlier check was meant to test this value",
        ),
        ("  return stride[1];\n", "it refuses one size for all axes"),
    ];
    for (body, caveat) in cases {
        let (scratch, source) =
            (Scratch::folder(), torch("const Tensor& self, IntArrayRef stride, int64_t parts", body));
        scratch.write("native_functions.yaml", "- func: blend(Tensor self, int[2] stride, int parts) -> int\n");
        let run = scratch.write("op.cpp", &source).review("audit --fix");
        assert!(text(&run.findings()[0]["fix"]["caveat"]).starts_with(caveat), "{}", run.stdout);
        assert_eq!(scratch.read("op.cpp"), source.as_bytes());
    }
}

#[test]
fn a_helper_of_one_operator_speaks_in_that_operators_name() {
    let source = format!(
        "{TORCH}int64_t share_of(const Tensor& self, int64_t parts) {{\n  const int64_t all = self.numel();\n  return all / parts;\n}}\n\n\
         int64_t blend(const Tensor& self, int64_t parts) {{\n  return share_of(self, parts);\n}}\n"
    );
    let scratch = Scratch::folder();
    scratch.write("native_functions.yaml", "- func: blend(Tensor self, int parts) -> int\n");
    scratch.write("op.cpp", source).review("audit --fix");
    let after = String::from_utf8(scratch.read("op.cpp")).unwrap();
    assert!(after.contains("\"blend: parts must"), "{after}");
}

#[test]
fn a_use_that_fails_on_the_spot_needs_its_check_although_its_value_is_read_only_later() {
    let body = "    const Tensor& steps = context->input(0);\n    const int64_t count = steps.scalar<int64_t>()();\n    \
                if (is_idle_) {\n      return;\n    }\n    advance(count);\n";
    let after = fixed("op.cc", &tensorflow("Compute(OpKernelContext* context)", body));
    assert!(after.contains("steps.NumElements() == 1"), "{after}");
}

#[test]
fn a_check_that_would_understate_a_declared_operator_is_only_a_suggestion() {
    let patch = |ty: &str, body: &str| {
        let scratch = Scratch::folder();
        let schema = format!("- func: blend({ty} window, int[] steps) -> int\n  dispatch:\n    CPU: blend_cpu\n");
        let source = format!("{TORCH}int64_t blend_cpu(IntArrayRef window, IntArrayRef steps) {{\n{body}}}\n");
        let run = scratch.write("native_functions.yaml", schema).write("op.cpp", source).review("audit");
        let fix = &run.findings()[0]["fix"];
        (text(&fix["diff"]).to_owned(), fix["checked"] == true)
    };
    let [(open, is_open_checked), (exact, is_exact_checked)] =
        ["int[]", "int[2]"].map(|ty| patch(ty, "  return window[1];\n"));
    assert!(open.contains("window.size() >= 2") && is_open_checked, "{open}");
    assert!(exact.contains("window.size() == 2") && !is_exact_checked, "{exact}");
    let each = "  int64_t sum = 0;\n  for (size_t i = 0; i < window.size(); ++i) {\n    sum += steps[i];\n  }\n  return sum;\n";
    let (ordered, is_checked) = patch("int[]", each);
    assert!(ordered.contains("window.size() <= steps.size()") && !is_checked, "{ordered}");
}
