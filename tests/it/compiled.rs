//! Checks that `torch.compile` loses: the gate in both directions, the patches, `explain`, and extensions.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{PROJECT, Run, Scratch, text};

const KERNELS: &str = "aten/src/ATen/native/Blend.cpp";
const DECOMPOSITIONS: &str = "torch/_decomp/decompositions.py";
const META: &str = "torch/_meta_registrations.py";

fn copy(from: &Path, name: &str, scratch: &Scratch) {
    match from.read_dir() {
        Ok(entries) => entries.map(Result::unwrap).for_each(|entry| {
            copy(&entry.path(), format!("{name}/{}", entry.file_name().display()).trim_start_matches('/'), scratch)
        }),
        Err(_) => _ = scratch.write(name, std::fs::read(from).unwrap()),
    }
}

fn library() -> Scratch {
    let repo = Scratch::repo();
    copy(&Path::new(PROJECT).join("tests/fixtures/pytorch"), "", &repo);
    repo.commit("Add the library");
    repo
}

fn replace(repo: &Scratch, path: &str, old: &str, new: &str) {
    let source = String::from_utf8(repo.read(path)).unwrap();
    assert!(source.contains(old), "{path} lacks {old}");
    repo.write(path, source.replacen(old, new, 1));
}

fn lost(run: &Run) -> Vec<String> {
    let findings = run.findings().into_iter().filter(|it| it["rule"] == "lost-under-compile");
    findings.map(|it| format!("{}: {}", text(&it["function"]), text(&it["condition"]))).collect()
}

#[test]
fn a_new_eager_check_is_reported_in_the_python_version_that_lacks_it() {
    let repo = library();
    replace(
        &repo,
        KERNELS,
        "  check_same_length(first",
        "  TORCH_CHECK(second.dim() == 1, \"no vector\");\n  check_same_length(first",
    );
    let run = repo.review("scan --ungrouped");
    assert_eq!(lost(&run), ["blend: b.dim() == 1"]);
    assert_eq!(run.findings()[0]["path"], DECOMPOSITIONS);

    replace(&repo, DECOMPOSITIONS, "    total = a + b", "    torch._check(len(b.shape) == 1)\n    total = a + b");
    assert_eq!(lost(&repo.review("scan --ungrouped")), [""; 0]);
}

#[test]
fn a_new_check_in_a_helper_or_in_a_kernel_behind_a_stub_counts_too() {
    let repo = library();
    replace(
        &repo,
        KERNELS,
        "  TORCH_CHECK(a.size(0)",
        "  TORCH_CHECK(a.scalar_type() == b.scalar_type(), \"dtypes\");\n  TORCH_CHECK(a.size(0)",
    );
    replace(
        &repo,
        "aten/src/ATen/native/cpu/SoftenKernel.cpp",
        "  if (at::is",
        "  TORCH_CHECK(width <= 8.5, \"too wide\");\n  if (at::is",
    );
    assert_eq!(lost(&repo.review("scan --ungrouped")), ["soften: width <= 8.5", "blend: a.dtype == b.dtype"]);
}

#[test]
fn a_new_decomposition_is_reported_unless_the_meta_function_has_the_check() {
    let repo = library();
    let decomposition = "import torch\n\n\n@register_decomposition([aten.bands])\ndef bands(x, count, margins):\n    return x * count\n";
    repo.write("torch/_inductor/decomposition.py", decomposition);
    assert_eq!(lost(&repo.review("scan --ungrouped")), ["bands: all(margins[i] >= 0 for i in range(len(margins)))"]);

    replace(
        &repo,
        META,
        "    return self.new_empty((",
        "    for margin in margins:\n        torch._check(margin >= 0)\n    return self.new_empty((",
    );
    assert_eq!(lost(&repo.review("scan --ungrouped")), [""; 0]);
}

#[test]
fn a_change_that_leaves_the_checks_alone_reports_no_old_finding() {
    let repo = library();
    replace(&repo, DECOMPOSITIONS, "total = a + b", "total = b + a");
    assert_eq!(lost(repo.review("scan").assert(0, "findings")), [""; 0]);
}

#[test]
fn a_patch_raises_the_same_type_of_error_and_follows_the_checks_that_are_there() {
    let repo = library();
    repo.review("audit --fix");
    let patched = String::from_utf8(repo.read(DECOMPOSITIONS)).unwrap();
    let order = [
        "torch._check_value(width > 0, lambda: \"soften: the width must be positive\")",
        "lambda: \"blend: expected a vector\")",
        "a.size(0) == b.size(0),",
        "weight is None or weight.dim() == 0,",
        "total = a + b",
    ];
    let positions = order.map(|code| patched.find(code).unwrap_or_else(|| panic!("no {code} in {patched}")));
    assert!(positions.is_sorted() && !patched.contains("_assert_async"), "{patched}");

    repo.review("audit --fix --unsafe-fixes");
    let patched = String::from_utf8(repo.read(DECOMPOSITIONS)).unwrap();
    assert!(
        patched.contains("_assert_async(") && patched.contains("((chances >= 0) & (chances <= 1)).all(),"),
        "{patched}"
    );
}

#[test]
fn tests_of_sizes_are_joined_without_a_guard() {
    let repo = library();
    replace(&repo, KERNELS, "a.size(0) == b.size(0),", "a.size(0) == b.size(0) || b.size(0) == 1,");
    let diff = repo.run("audit torch --no-precedents --format patch").stdout;
    assert!(diff.contains("(a.size(0) == b.size(0)) | (b.size(0) == 1),"), "{diff}");
}

#[test]
fn a_check_after_an_early_return_keeps_that_exemption() {
    let repo = library();
    replace(
        &repo,
        KERNELS,
        "  TORCH_CHECK(steps > 0",
        "  if (self.dim() == 3) {\n    return self.clone();\n  }\n  TORCH_CHECK(steps > 0",
    );
    assert_eq!(lost(&repo.review("audit torch/_inductor")), ["running_peak: x.dim() == 3 or steps > 0"]);
}

#[test]
fn the_patch_of_an_operator_that_other_decompositions_call_is_only_suggested() {
    let repo = library();
    replace(&repo, DECOMPOSITIONS, "return x * 0.5**times", "return aten.soften(x, times)");
    let findings = repo.review("audit torch/_decomp --ungrouped").findings();
    let checked: Vec<&Value> =
        findings.iter().filter(|it| it["function"] == "soften").map(|it| &it["fix"]["checked"]).collect();
    assert_eq!(checked, [&json!(false); 2]);
}

#[test]
fn explain_shows_which_version_enforces_what() {
    let repo = library();
    let overload = &repo.run("explain torch.bands --format json").json()["overloads"][0];
    let row = |it: &Value| {
        let verdicts: Vec<&str> = it["versions"].as_array().unwrap().iter().map(|it| text(&it["verdict"])).collect();
        format!("{}: {} {}", text(&it["condition"]), verdicts.join(" "), it["on_every_path"])
    };
    assert_eq!(
        overload["conditions"].as_array().unwrap().iter().map(row).collect::<Vec<_>>(),
        [
            "count >= 0: enforced credited true",
            "self.dim() >= 2: enforced credited true",
            "all(margins[i] >= 0 for i in range(len(margins))): open credited true",
            "count <= 63: open credited false",
        ]
    );
    repo.run("explain aten.soften.default").assert(0, "lost  width > 0  (Soften.cpp:4)");
    repo.run("explain halve").assert(0, "It is made of other operators");
    repo.run("explain softer").assert(2, "`soften`");
    Scratch::folder().run("explain soften").assert(2, "there is no rule `soften`");
}

#[test]
fn a_fake_function_is_compared_with_the_kernel_of_its_extension() {
    let kernel = r#"#include <ATen/ATen.h>
at::Tensor pack_cuda(const at::Tensor& rows, int64_t bits) {
  TORCH_CHECK(rows.dim() == 2, "expected a matrix");
  TORCH_CHECK(bits == 4 || bits == 8, "expected 4 or 8 bits");
  return at::empty_like(rows);
}
TORCH_LIBRARY(packing, m) { m.def("pack(Tensor rows, int bits) -> Tensor"); }
TORCH_LIBRARY_IMPL(packing, CUDA, m) { m.impl("pack", &pack_cuda); }
"#;
    let fake = |check: &str| format!("def fake_pack(x, bits):\n{check}    return torch.empty_like(x)\n");
    let (folder, checking) = (Scratch::folder(), fake("    torch._check(x.dim() == 2)\n"));
    folder.write("csrc/pack.cu", kernel);
    for registered in [
        format!("@torch.library.register_fake(\"packing::pack\")\n{checking}"),
        format!("{checking}\n\ndef set_up():\n    impl_abstract(\"packing::pack\", fake_pack)\n"),
    ] {
        folder.write("packing/ops.py", format!("import torch\n\n\n{registered}"));
        assert_eq!(lost(&folder.review("audit")), ["fake_pack: bits == 4 or bits == 8"]);
    }
    // Most fake functions leave all checks to the kernel, which still runs.
    folder.write("packing/ops.py", format!("import torch\n\n\n@register_fake(\"packing::pack\")\n{}", fake("")));
    assert_eq!(lost(&folder.review("audit")), [""; 0]);
    assert_eq!(lost(&folder.review("audit --min-confidence low --ungrouped")).len(), 2);
}

#[test]
fn an_xla_kernel_is_compared_with_the_eager_kernel_of_its_operator() {
    let class = |base: &str, check: &str, method: &str| {
        format!(
            "#include \"tensorflow/core/framework/op_kernel.h\"\nclass Bin{base} : public {base} {{\n  \
            explicit Bin{base}(OpKernelConstruction* c) : {base}(c) {{\n    \
            OP_REQUIRES_OK(c, c->GetAttr(\"bins\", &bins_));\n    {check}\n  }}\n  {method}\n  int bins_;\n}};\n"
        )
    };
    let check = r#"OP_REQUIRES(c, bins_ > 1, errors::InvalidArgument("too few bins"));"#;
    let compute = r#"void Compute(OpKernelContext* c) { OP_REQUIRES(c, c->input(0).dims() == 1, errors::InvalidArgument("no vector")); }"#;
    let folder = Scratch::folder();
    let eager =
        class("OpKernel", check, compute) + r#"REGISTER_KERNEL_BUILDER(Name("Bin").Device(DEVICE_CPU), BinOpKernel);"#;
    folder.write("tensorflow/core/kernels/bin_op.cc", eager);
    let lost_with = |check: &str, body: &str, shapes: &str| {
        let compile = format!("void Compile(XlaOpKernelContext* c) {{ {body} c->SetOutput(0, c->Input(0)); }}");
        let compiled = class("XlaOpKernel", check, &compile) + r#"REGISTER_XLA_OP(Name("Bin"), BinXlaOpKernel);"#;
        folder.write("tensorflow/compiler/tf2xla/kernels/bin_op.cc", compiled);
        let declaration =
            format!(r#"REGISTER_OP("Bin").Input("values: float").Attr("bins: int").SetShapeFn({shapes});"#);
        folder.write("tensorflow/core/ops/bin_ops.cc", declaration);
        let findings = folder.review("audit --min-confidence low --ungrouped").findings();
        let lost = findings.iter().filter(|it| it["rule"] == "lost-under-compile");
        lost.map(|it| format!("{} {}", text(&it["subjects"][0]), text(&it["confidence"]))).collect::<Vec<_>>()
    };
    assert_eq!(lost_with("", "", "shape_inference::UnchangedShape"), ["bins medium", "values low"]);
    assert_eq!(lost_with("", "", "BinShape"), ["bins low", "values low"]);
    let rank = r#"OP_REQUIRES(c, TensorShapeUtils::IsVector(c->InputShape(0)), errors::InvalidArgument("no vector"));"#;
    assert_eq!(lost_with(check, rank, "shape_inference::UnchangedShape"), [""; 0]);
}
