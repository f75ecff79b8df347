//! Macros and helpers of the libraries, against what their headers say.

use serde_json::json;

use crate::support::{Scratch, text};

const AUDIT: &str = "audit --min-confidence low";
const TORCH: &str = "#include <ATen/ATen.h>\nvoid op(const at::Tensor& t, const at::Tensor& u, int64_t n) {\n";
const EXECUTORCH: &str = "#include <executorch/runtime/kernel/kernel_includes.h>\n\
    Tensor& op_out(KernelRuntimeContext& ctx, const Tensor& t, const Tensor& u, int64_t n, Tensor& out) {\n";
const LITE: &str = "TfLiteStatus Prepare(TfLiteContext* context, TfLiteNode* node) {\n  const TfLiteTensor* t;\n  \
    TF_LITE_ENSURE_OK(context, GetInputSafe(context, node, 0, &t));\n";
const TENSORFLOW: &str = "class Op : public OpKernel {\n void Compute(OpKernelContext* ctx) override {\n  const Tensor& t = ctx->input(0);\n";

fn project(start: &str, body: &str) -> Scratch {
    let scratch = Scratch::folder();
    scratch.write("op.cpp", format!("{start}  {body}\n}}\n{}", if start == TENSORFLOW { "};\n" } else { "" }));
    scratch
}

fn rules(start: &str, body: &str) -> Vec<String> {
    project(start, body).review(AUDIT).findings().iter().map(|finding| text(&finding["rule"]).to_owned()).collect()
}

#[test]
fn helpers_enforce_what_their_definitions_do() {
    let same_shape = "ET_KERNEL_CHECK(ctx, tensors_have_same_shape(t, u), InvalidArgument, out);";
    let cases = [
        (TORCH, "checkDim(\"op\", t, \"t\", 1, 3);", "t.dim() == 3", "enforced"),
        (TORCH, "checkDim(\"op\", t, \"t\", 1, 3);", "t.dim() == 1", "open"),
        (TORCH, "checkDim(\"op\", TensorArg(t, \"t\", 1), 3);", "t.dim() == 3", "enforced"),
        (TORCH, "checkSize(\"op\", TensorArg(t, \"t\", 1), 1, 4);", "t.dim() > 1 && t.size(1) == 4", "enforced"),
        (TORCH, "checkSize(\"op\", TensorArg(t, \"t\", 1), {n, 4});", "t.dim() == 2 && t.size(1) == 4", "enforced"),
        (TORCH, "c10::size_from_dim_(n, t.sizes());", "n <= t.dim()", "open"),
        (TORCH, "c10::size_to_dim_(n, t.sizes());", "n <= t.dim()", "enforced"),
        (TORCH, "c10::size_between_dim_(0, n, t.sizes());", "n < t.dim()", "enforced"),
        (TORCH, "c10::canonical_axis_index_(n, t.dim());", "n < t.dim()", "enforced"),
        (TORCH, "safe_downcast<int, int64_t>(n);", "n >= -2147483648 && n <= 2147483647", "enforced"),
        (TORCH, "checked_convert<int64_t>(n, \"n\");", "n <= 2147483647", "open"),
        (TORCH, "TORCH_CHECK(t.dim() == 5); adaptive_pool_empty_output_check(t, \"op\");", "t.size(1) > 0", "enforced"),
        (TORCH, "TORCH_CHECK(t.dim() == 2); adaptive_pool_empty_output_check(t, \"op\");", "t.size(0) > 0", "open"),
        (EXECUTORCH, same_shape, "t.numel() == u.numel()", "enforced"),
        (EXECUTORCH, same_shape, "t.dim() == u.dim()", "open"),
    ];
    let is_wrong = |(start, body, condition, expected): &&(&str, &str, &str, &str)| {
        let function = if *start == EXECUTORCH { "op_out" } else { "op" };
        let scratch = project(start, body);
        scratch.write(
            "claims.json",
            json!([{"path": "op.cpp", "function": function, "condition": condition}]).to_string(),
        );
        scratch.run("judge --claims claims.json --format json").json()["verdicts"][0]["verdict"] != *expected
    };
    assert_eq!(cases.iter().filter(is_wrong).collect::<Vec<_>>(), Vec::<&_>::new());
}

#[test]
fn checks_that_end_the_process_are_not_taken_for_errors() {
    for (start, body) in [
        (TORCH, "TORCH_CHECK_EQ(t.dim(), 2);"),
        (TORCH, "TORCH_CHECK_GT(n, 0) << \"n\"; use(t.numel() / n);"),
        (LITE, "TFLITE_CHECK_EQ(NumDimensions(t), 2);"),
        (LITE, "TFLITE_CHECK_GE(NumDimensions(t), 2); use(SizeOfDimension(t, 1));"),
        (LITE, "TF_LITE_ASSERT_EQ(NumDimensions(t), 2);"),
        (TENSORFLOW, "QCHECK_EQ(t.dims(), 2);"),
    ] {
        assert_eq!(rules(start, body), ["aborting-check"], "{body}");
    }
    assert!(rules(TORCH, "CAFFE_ENFORCE_EQ(t.dim(), 2);").is_empty());

    // A project whose PyTorch throws there can say so.
    let newer = project(TORCH, "TORCH_CHECK_EQ(t.dim(), 2);");
    newer.write("tensorguard.toml", "[checks]\nraises = [\"TORCH_CHECK_EQ(a, b): a == b\"]\n");
    assert!(newer.review(AUDIT).findings().is_empty());
}

#[test]
fn a_list_of_the_stable_abi_is_a_list() {
    let found = |list: &str| rules(&TORCH.replace("int64_t n", &format!("{list} sizes")), "use(t.numel() + sizes[1]);");
    assert!(!found("at::IntArrayRef").is_empty());
    for list in ["torch::headeronly::IntHeaderOnlyArrayRef", "c10::HeaderOnlyArrayRef<int64_t>"] {
        assert_eq!(found(list), found("at::IntArrayRef"), "{list}");
    }
}

#[test]
fn a_runtime_shape_is_its_tensors_shape() {
    let matrix = "TF_LITE_ENSURE_EQ(context, NumDimensions(t), 2);";
    for (read, rule) in [
        ("use(GetTensorShape(t).Dims(1));", "assumed-rank"),
        ("use(RuntimeShape::ExtendedShape(4, GetTensorShape(t)));", "aborting-check"),
    ] {
        assert_eq!(rules(LITE, read), [rule]);
        assert!(rules(LITE, &format!("{matrix} {read}")).is_empty());
    }
}

#[test]
fn a_check_may_wait_until_a_tensor_is_resized() {
    let check = "TF_LITE_ENSURE_EQ(context, NumDimensions(t), 2);";
    let body = |put_off: &str| {
        format!(
            "if (IsConstantTensor(t)) {{ {check} }} else {{ {put_off} }}
             if (IsDynamicTensor(t)) {{ {check} }} use(SizeOfDimension(t, 1));"
        )
    };
    assert!(rules(LITE, &body("SetTensorToDynamic(t);")).is_empty());
    assert_eq!(rules(LITE, &body("")), ["assumed-rank"]);
}

#[test]
fn an_array_has_room_for_every_axis_only_in_executorch() {
    let copy = |count: &str| format!("int64_t sizes[16]; for (int i = 0; i < {count}; ++i) sizes[i] = 1;");
    assert_eq!(rules(TORCH, &copy("t.dim()")), ["unbounded-index"]);
    assert!(rules(EXECUTORCH, &copy("t.dim()")).is_empty());
    assert_eq!(rules(EXECUTORCH, &copy("t.numel()")), ["unbounded-index"]);
}

#[test]
fn an_eigen_map_spans_its_rows_and_columns() {
    let map = "const Tensor& u = ctx->input(1); ConstEigenMatrixMap view(u.flat<float>().data(), t.NumElements(), 2);";
    assert_eq!(rules(TENSORFLOW, map), ["mismatched-sizes"]);
    let same = "OP_REQUIRES(ctx, ctx->input(1).NumElements() == 2 * t.NumElements(), errors::InvalidArgument(\"u\"));";
    assert!(rules(TENSORFLOW, &format!("{same} {map}")).is_empty());
}

#[test]
fn setting_a_size_needs_its_axis() {
    let body = "TensorShape shape = t.shape(); shape.set_dim(1, 4);";
    assert_eq!(rules(TENSORFLOW, body).len(), 1);
    assert!(
        rules(TENSORFLOW, &format!("OP_REQUIRES(ctx, t.dims() == 2, errors::InvalidArgument(\"t\")); {body}"))
            .is_empty()
    );
}

#[test]
fn a_kernel_is_read_in_a_file_that_names_no_library() {
    let source = |limit: &str| {
        format!(
            "__global__ void clear_kernel(float* data, int width) {{\n  const int row = blockIdx.x;\n  \
             data[row * width + threadIdx.x] = 0;\n}}\n\
             void clear(float* data, int rows, int width) {{\n{limit}  clear_kernel<<<rows, 128>>>(data, width);\n}}\n"
        )
    };
    let rules =
        |source: String| Scratch::folder().write("clear.cu", source).review("audit --min-confidence low").rules();
    assert_eq!(rules(source("")), ["index-overflow low"]);
    assert_eq!(rules(format!("#include <ATen/ATen.h>\n{}", source(""))), ["index-overflow medium"]);
    assert_eq!(
        rules(source("  if (int64_t(rows) * width > INT32_MAX) throw std::length_error(\"large\");\n")),
        [""; 0]
    );
}
