//! `judge`: is a stated condition enforced, and is it needed?

use serde_json::{Value, json};

use crate::support::{Scratch, text};

const HELPERS: &str = "\
#include <ATen/ATen.h>

static void require_positive(int64_t count) {
  TORCH_CHECK(count > 0, \"count must be positive\");
}

int64_t in_function(const at::Tensor& self, int64_t parts) {
  TORCH_CHECK(self.dim() == 2 && self.scalar_type() == at::kFloat);
  TORCH_CHECK(parts > 0, \"parts must be positive\");
  return self.numel() / parts;
}

int64_t in_helper(const at::Tensor& self, int64_t parts) {
  require_positive(parts);
  return self.numel() / parts;
}

int64_t behind_unresolved(const at::Tensor& self, int64_t parts) {
  vendor::prepare_split(self, parts);
  return self.numel() / parts;
}

int64_t too_late(const at::Tensor& self, int64_t parts) {
  const int64_t size = self.numel() / parts;
  TORCH_CHECK(parts > 0);
  return size;
}

int64_t on_one_path(const at::Tensor& self, int64_t parts, bool strict) {
  if (strict) {
    TORCH_CHECK(parts > 0);
  }
  TORCH_INTERNAL_ASSERT_DEBUG_ONLY(parts > 0);
  return self.numel() / parts;
}

int64_t returns_early(const at::Tensor& self, int64_t parts) {
  if (parts == 0) {
    return 0;
  }
  return self.numel() / parts;
}

void spread_cpu(const at::Tensor& self, int64_t steps) {
  TORCH_CHECK(steps >= 0);
}

void spread_cuda(const at::Tensor& self, int64_t steps) {}
";

fn judge(scratch: &Scratch, path: &str, claims: &[(&str, &str)]) -> Vec<Value> {
    let claim =
        |(function, condition): &(&str, &str)| json!({"path": path, "function": function, "condition": condition});
    scratch.write("claims.json", claims.iter().map(claim).collect::<Value>().to_string());
    let run = scratch.run("judge --claims claims.json --repo . --format json");
    run.assert(0, "verdicts").json()["verdicts"].as_array().unwrap().clone()
}

/// The verdict, what backs it, and the evidence that the condition is needed.
fn brief(verdict: &Value) -> String {
    let detail = match text(&verdict["verdict"]) {
        "enforced" => format!("{}:{}", text(&verdict["by"]["path"]), verdict["by"]["line"]),
        "open" => text(&verdict["example"]).to_owned(),
        _ => text(&verdict["reason"]).to_owned(),
    };
    let needed: Vec<&str> = verdict["needed"].as_array().unwrap().iter().map(text).collect();
    format!("{} {detail} [{}]", text(&verdict["verdict"]), needed.join(" "))
}

#[track_caller]
fn expect(scratch: &Scratch, path: &str, cases: &[(&str, &str, &str)]) {
    let claims: Vec<_> = cases.iter().map(|(function, condition, _)| (*function, *condition)).collect();
    let verdicts: Vec<String> = judge(scratch, path, &claims).iter().map(brief).collect();
    assert_eq!(verdicts, cases.iter().map(|case| case.2).collect::<Vec<_>>());
}

#[test]
fn a_check_counts_in_the_function_or_a_helper_if_it_always_runs_in_time() {
    let scratch = Scratch::folder();
    scratch.write("op.cpp", HELPERS);
    expect(
        &scratch,
        "op.cpp",
        &[
            ("in_function", "parts != 0", "enforced op.cpp:9 [use]"),
            ("in_function", "self.sizes().size() >= 1", "enforced op.cpp:8 []"),
            ("in_function", "self.scalar_type() == at::kFloat", "enforced op.cpp:8 []"),
            ("in_function", "self.dtype() == ScalarType::Float", "enforced op.cpp:8 []"),
            ("in_function", "parts > 1", "open parts = 1 [use]"),
            ("in_function", "self.is_contiguous()", "open !self.is_contiguous() []"),
            ("in_helper", "parts > 0", "enforced op.cpp:4 [use]"),
            ("in_helper", "self.scalar_type() == at::kFloat", "open self.scalar_type() != at::kFloat []"),
            ("behind_unresolved", "parts > 0", "unknown unresolved_call [use]"),
            ("too_late", "parts > 0", "open parts = 0 [use]"),
            ("on_one_path", "parts > 0", "open parts = 0 [use]"),
            ("on_one_path", "!strict || parts > 0", "enforced op.cpp:31 []"),
            ("returns_early", "parts != 0", "enforced op.cpp:38 [use]"),
            ("spread_cuda", "steps >= 0", "open steps = -1 [peer]"),
        ],
    );
}

fn caller(name: &str, guard: &str) -> String {
    format!(
        "#include <ATen/ATen.h>\n#include \"shared/split.h\"\nint64_t {name}(const at::Tensor& self, int64_t count) {{\n{guard}\n  return split(self, count);\n}}\n\
         TORCH_LIBRARY_FRAGMENT(demo, m) {{\n  m.def(\"{name}\", {name});\n}}\n"
    )
}

#[test]
fn a_check_counts_in_the_callers_only_if_each_has_it() {
    let (scratch, guard) = (Scratch::folder(), "  TORCH_CHECK(count >= 1);");
    scratch
        .write("shared/split.h", "int64_t split(const at::Tensor& self, int64_t parts);\n")
        .write("shared/split.cpp", "#include <ATen/ATen.h>\n#include \"shared/split.h\"\nint64_t split(const at::Tensor& self, int64_t parts) {\n  return self.numel() / parts;\n}\n")
        .write("shared/near.cpp", caller("near", guard))
        .write("ops/deep/far.cpp", caller("far", guard));
    let verdict = || judge(&scratch, "shared/split.cpp", &[("split", "parts > 0")]).remove(0);
    assert_eq!((text(&verdict()["verdict"]), &verdict()["by"]["line"]), ("enforced", &json!(4)));
    scratch.write("ops/deep/far.cpp", caller("far", ""));
    assert_eq!(brief(&verdict()), "open parts = 0 [use]");
    assert_eq!(verdict()["caller"], json!({"path": "ops/deep/far.cpp", "line": 5}));
    scratch.write("ops/deep/far.cpp", caller("far", "  vendor::validate(count);"));
    assert_eq!(brief(&verdict()), "unknown unresolved_call [use]");
    scratch.write(
        "ops/deep/far.cpp",
        caller("far", "").replace("split(self, count)", "pool().submit(split, self, count)"),
    );
    assert_eq!(brief(&verdict()), "unknown unfollowed_caller [use]");
}

#[test]
fn a_kernel_is_judged_on_its_inputs_and_attributes() {
    let scratch = Scratch::folder();
    scratch.write(
        "kernel.cc",
        "\
#include \"tensorflow/core/framework/op_kernel.h\"
Status RequireMatrix(const Tensor& input) {
  if (input.dims() != 2) return errors::InvalidArgument(\"not a matrix\");
  return OkStatus();
}
class TileOp : public OpKernel {
 public:
  explicit TileOp(OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr(\"width\", &width_));
    OP_REQUIRES(context, width_ > 0, errors::InvalidArgument(\"bad width\"));
  }
  void Compute(OpKernelContext* context) override {
    const Tensor& rows = context->input(0);
    const Tensor& scale = context->input(1);
    OP_REQUIRES_OK(context, RequireMatrix(rows));
    total_ = rows.dim_size(1) / width_ * scale.dim_size(0);
  }
 private:
  int width_;
  int total_;
};
",
    );
    expect(
        &scratch,
        "kernel.cc",
        &[
            ("TileOp::Compute", "rows.dims() == 2", "enforced kernel.cc:3 [use]"),
            ("Compute", "context->input(0).dims() > 1", "enforced kernel.cc:3 [use]"),
            ("TileOp::Compute", "width_ > 0", "enforced kernel.cc:10 [use]"),
            ("TileOp::Compute", "scale.dims() >= 1", "open scale.dims() = 0 [use]"),
            ("RequireMatrix", "input.dims() == 2", "enforced kernel.cc:3 []"),
        ],
    );
}

#[test]
fn users_can_call_any_public_python_function() {
    let scratch = Scratch::folder();
    scratch.write(
        "lib.py",
        "\
import jax

def _rows(x, parts: int):
  return x.shape[0] // parts

def columns(x, parts: int):
  return x.shape[0] // parts

def split(x, parts: int):
  if parts < 1:
    raise ValueError(parts)
  return _rows(x, parts), columns(x, parts)
",
    );
    expect(
        &scratch,
        "lib.py",
        &[
            ("split", "parts >= 1", "enforced lib.py:10 [use]"),
            ("_rows", "parts >= 1", "enforced lib.py:10 [use]"),
            ("columns", "parts >= 1", "open parts = 0 [use]"),
            ("split", "x.ndim > 0", "open x.ndim = 0 [use]"),
        ],
    );
    scratch.run("judge --claims claims.json").assert(0, "lib.py:10");
}

#[test]
fn a_malformed_claim_is_refused_with_its_number_and_a_remedy() {
    let scratch = Scratch::folder();
    scratch.write("op.cpp", HELPERS).write("notes.txt", "");
    let claim = |path: &str, function: &str, condition: &str| json!({"path": path, "function": function, "condition": condition});
    let cases = [
        (claim("gone.cpp", "in_helper", "parts > 0"), "there is no file"),
        (claim("../op.cpp", "in_helper", "parts > 0"), "outside the repository"),
        (claim("notes.txt", "in_helper", "parts > 0"), "not C++, CUDA or Python"),
        (claim("op.cpp", "in_helpre", "parts > 0"), "did you mean `in_helper`?"),
        (claim("op.cpp", "in_helper", "parts >"), "not one C++ expression"),
        (claim("op.cpp", "in_helper", ""), "not one C++ expression"),
        (claim("op.cpp", "in_helper", "parts > 0; } void g() { return 1"), "not one C++ expression"),
        (claim("op.cpp", "in_helper", "parts = 0"), "write `==`"),
        (claim("op.cpp", "in_helper", "part > 0"), "did you mean `parts`?"),
        (claim("op.cpp", "in_helper", "1 > 0"), "names no parameter"),
        (claim("op.cpp", "in_helper", &"parts + ".repeat(999)), "limit"),
        (json!({"path": "op.cpp", "function": "in_helper"}), "missing field `condition`"),
    ];
    for (bad, says) in cases {
        scratch.write("claims.json", json!([claim("op.cpp", "in_helper", "parts > 0"), bad]).to_string());
        let run = scratch.run("judge --claims claims.json --format json");
        assert!(run.assert(2, says).assert(2, "claim 2").assert(2, "help:").stdout.is_empty());
    }
    scratch.write("claims.json", "{\"path\": 1").run("judge --claims claims.json").assert(2, "a JSON list");
    scratch.run("judge --claims gone.json").assert(2, "cannot read");
}
