//! A change that loses a check must block, or end as incomplete and name the cause.

use crate::support::{GUARD, Run, Scratch, operator};

const HEAD: &str = "#include <ATen/ATen.h>\n\n";
const CHECK: &str = "TORCH_CHECK(parts > 0, \"parts must be positive\");";

type Files<'a> = &'a [(&'a str, &'a str)];

/// A repository that has `files` committed, and `from` replaced by `to` in the first of them.
#[track_caller]
fn edited(files: Files, from: &str, to: &str) -> Scratch {
    let repo = Scratch::repo();
    files.iter().for_each(|(path, text)| _ = repo.write(path, text));
    repo.commit("before");
    assert!(files[0].1.contains(from), "{from}");
    repo.write(files[0].0, files[0].1.replacen(from, to, 1));
    repo
}

/// Collects the cases that go wrong, so that one run shows them all.
#[derive(Default)]
struct Cases(Vec<String>);

impl Cases {
    fn expect(&mut self, scan: Run, statuses: &[i32], says: &str, case: &str) {
        let output = scan.stdout + &scan.stderr;
        if !statuses.contains(&scan.status) || !output.contains(says) {
            self.0.push(format!("--- {case}\nshould say {says:?}, and exits with {}:\n{output}", scan.status));
        }
    }

    fn change(&mut self, files: Files, [from, to]: [&str; 2], statuses: &[i32], says: &str) {
        let scan = edited(files, from, to).run("scan --no-precedents");
        self.expect(scan, statuses, says, &format!("{from:?} to {to:?} in\n{}", files[0].1));
    }

    fn blocks(&mut self, files: Files, edit: [&str; 2], says: &str) {
        self.change(files, edit, &[1], says);
    }

    fn stops(&mut self, files: Files, edit: [&str; 2], says: &str) {
        self.change(files, edit, &[1, 3], says);
    }

    fn is_quiet(&mut self, files: Files, edit: [&str; 2]) {
        self.change(files, edit, &[0], "No findings");
    }

    #[track_caller]
    fn finish(self) {
        assert!(self.0.is_empty(), "{}", self.0.join("\n"));
    }
}

fn user_of(header: &str, guard: &str) -> String {
    format!("#include \"{header}\"\n{}", operator(&format!("  {guard}\n")))
}

#[test]
fn a_check_macro_is_emptied_or_weakened() {
    let mut cases = Cases::default();
    let body = "TORCH_CHECK((x) > 0, #x \" must be positive\")";
    for name in ["CHECK_POSITIVE", "NEED_SOME"] {
        let (header, user) = (format!("#define {name}(x) {body}\n"), user_of("checks.h", &format!("{name}(parts);")));
        let alone = format!("{header}{user}");
        for files in [&[("checks.h", &*header), ("op.cpp", &user)][..], &[("op.cpp", &*alone)]] {
            for to in
                ["", "((void)0)", "do {} while (0)", "assert((x) > 0)", "TORCH_CHECK((x) >= 0)", "TORCH_CHECK(true)"]
            {
                cases.blocks(files, [body, to], name);
            }
            cases.is_quiet(files, [body, "TORCH_CHECK((x) >= 1, \"too small\")"]);
        }
    }
    let own = "#define REQUIRE(c) \\\n  do { \\\n    if (!(c)) throw std::invalid_argument(#c); \\\n  } while (0)\n";
    let files = [("checks.h", own), ("op.cpp", &user_of("checks.h", "REQUIRE(parts > 0);"))];
    cases.blocks(&files, ["throw std::invalid_argument(#c)", "std::puts(#c)"], "REQUIRE");
    cases.blocks(&files, ["!(c)", "false && !(c)"], "REQUIRE");
    cases.blocks(&files, [own, &format!("#ifdef NDEBUG\n#define REQUIRE(c)\n#else\n{own}#endif\n")], "REQUIRE");
    cases.blocks(&files, [own, &format!("{own}#undef REQUIRE\n#define REQUIRE(c)\n")], "REQUIRE");
    cases.is_quiet(&files, ["invalid_argument", "runtime_error"]);
    let files = [
        ("checks.h", "#define NEED(...) TORCH_CHECK(__VA_ARGS__)\n"),
        ("op.cpp", &user_of("checks.h", "NEED(parts > 0);")),
    ];
    cases.blocks(&files, ["TORCH_CHECK", "TORCH_WARN"], "NEED");
    let nested = "#define CHECK_CUDA(x) TORCH_CHECK(x.is_cuda())\n#define CHECK_DENSE(x) TORCH_CHECK(x.is_contiguous())\n\
                  #define CHECK_INPUT(x) CHECK_CUDA(x); CHECK_DENSE(x)\n";
    let files = [("checks.h", nested), ("op.cpp", &user_of("checks.h", &format!("CHECK_INPUT(self);\n{GUARD}")))];
    cases.blocks(&files, ["; CHECK_DENSE(x)\n", "\n"], "CHECK_INPUT");
    let test = "#define IS_POSITIVE(x) ((x) > 0)\n";
    let files = [("checks.h", test), ("op.cpp", &user_of("checks.h", "TORCH_CHECK(IS_POSITIVE(parts));"))];
    cases.blocks(&files, ["> 0", ">= 0"], "IS_POSITIVE");
    cases.blocks(&files, ["((x) > 0)", "true"], "IS_POSITIVE");
    cases.blocks(
        &[("op.cpp", &operator(GUARD))],
        ["\n\n", "\n#undef TORCH_CHECK\n#define TORCH_CHECK(...)\n"],
        "TORCH_CHECK",
    );
    cases.finish();
}

#[test]
fn a_macro_that_fails_through_its_librarys_internals_is_weakened() {
    let mut cases = Cases::default();
    let header =
        "#define DEMO_CHECK(c) \\\n  if (DEMO_UNLIKELY(!(c))) { \\\n    note_failure(#c); \\\n    return 0; \\\n  }\n";
    let user = user_of("checks.h", "DEMO_CHECK(parts > 0);");
    let files = [("checks.h", header), ("op.cpp", &user)];
    for edit in [
        ["!(c)", "false"],
        ["!(c)", "!(c) && is_strict"],
        ["!(c)", "!(c || is_fast())"],
        ["return 0;", ""],
        [header, "inline void DEMO_CHECK(bool c) {}\n"],
    ] {
        cases.blocks(&files, edit, "DEMO_CHECK");
    }
    cases.is_quiet(&files, ["DEMO_UNLIKELY(!(c))", "!DEMO_LIKELY(c)"]);
    cases.blocks(&[files[1], files[0]], ["#include", "#define DEMO_CHECK(c)\n#include"], "DEMO_CHECK");
    cases.finish();
}

#[test]
fn a_limit_is_followed_under_other_names() {
    let mut cases = Cases::default();
    let (limit, bound) = ("constexpr int kMost = 8;\n", "TORCH_CHECK(self.dim() <= kMost);");
    let user = |check: &str| user_of("limits.h", &format!("{check}\n{GUARD}"));
    let derived = "#include \"base.h\"\nconstexpr int kTwice = 2 * kMost;\n";
    let (direct, of_derived) = (user(bound), user(&bound.replace("kMost", "kTwice")));
    cases.blocks(&[("base.h", limit), ("limits.h", derived), ("op.cpp", &of_derived)], ["8", "64"], "kMost");
    let files =
        [("limits.cc", "const int kMost = 8;\n"), ("limits.h", "extern const int kMost;\n"), ("op.cpp", &direct)];
    cases.blocks(&files, ["8", "64"], "kMost");
    let header = format!("{limit}inline bool fits(int n) {{ return n <= kMost; }}\n");
    for check in ["TORCH_CHECK(fits(self.dim()));", "bool is_small = self.dim() <= kMost;\n  TORCH_CHECK(is_small);"] {
        cases.blocks(&[("limits.h", &header), ("op.cpp", &user(check))], ["8", "64"], "kMost");
        cases.is_quiet(&[("limits.h", &header), ("op.cpp", &user(check))], ["8", "4"]);
    }
    cases.blocks(&[("op.cpp", &user(&format!("{limit}  {bound}")))], ["8", "64"], "kMost");
    for (header, edit) in [
        ("const int kMost(8);\n", ["8", "64"]),
        ("enum {\n  kMost = 8,\n  kOther = 2\n};\n", ["8", "64"]),
        ("constexpr int kMost = INT16_MAX;\n", ["16", "32"]),
        ("constexpr auto kMost = std::numeric_limits<int32_t>::max();\n", ["32", "64"]),
        ("#define kMost 8\n", ["#define kMost 8", "#ifdef SMALL\n#define kMost 8\n#else\n#define kMost 64\n#endif"]),
    ] {
        cases.blocks(&[("limits.h", header), ("op.cpp", &direct)], edit, "kMost");
    }
    let files = [("limits.h", "constexpr int kMost = kElsewhere;\n"), ("op.cpp", &direct)];
    cases.change(&files, [";", " * 2;"], &[3], "not known in which direction");
    cases.is_quiet(&files, ["kElsewhere", "base::kElsewhere"]);
    let python = "from limits import MOST as TOP\n\ndef pad(x):\n  assert x.ndim <= TOP\n  return run(x)\n";
    cases.blocks(&[("limits.py", "MOST = 8\n"), ("pad.py", python)], ["8", "64"], "MOST");
    cases.finish();
}

#[test]
fn a_decorator_checks_in_other_ways() {
    let mut cases = Cases::default();
    let (test, function) = ("assert parts > 0", "def split(x, parts):\n  return x.shape[0] // parts\n");
    let wrapping = |check: &str| {
        format!(
            "def safe(f):\n  def inner(x, parts):\n    {check}\n    result = f(x, parts)\n    return result\n  return inner\n"
        )
    };
    let object = format!(
        "class safe:\n  def __init__(self, f):\n    self.f = f\n  def __call__(self, x, parts):\n    {test}\n    return self.f(x, parts)\n"
    );
    let user = format!("from lib import safe\n@safe\n{function}");
    for definition in [wrapping(test), format!("def need(parts):\n  {test}\n{}", wrapping("need(parts)")), object] {
        let files =
            [("split.py", &*user), ("lib/__init__.py", "from .guards import safe\n"), ("lib/guards.py", &definition)];
        cases.blocks(&files, ["@safe\n", ""], "`@safe`");
    }
    cases.blocks(&[("guards.py", &wrapping(test))], ["return inner", "return f"], "no longer uses `inner`");
    for (name, status) in
        [("checkArgs", 1), ("assert_shapes", 1), ("validating", 1), ("checkpoint", 0), ("no_checks", 0)]
    {
        let decorator = format!("@far.{name}\n");
        cases.change(&[("split.py", &format!("import far\n{decorator}{function}"))], [&decorator, ""], &[status], "");
    }
    cases.finish();
}

#[test]
fn a_limit_is_moved() {
    let mut cases = Cases::default();
    let user = user_of("limits.h", &format!("TORCH_CHECK(self.dim() <= kMaxRank);\n{GUARD}"));
    for header in [
        "constexpr int kMaxRank = 8;\n",
        "#define kMaxRank 8\n",
        "static const int64_t kMaxRank{8};\n",
        "enum { kMaxRank = 8 };\n",
        "constexpr int kHalf = 8;\nconstexpr int kMaxRank = 2 * kHalf;\n",
    ] {
        let alone = format!("{header}{user}");
        for files in [&[("limits.h", header), ("op.cpp", &user)][..], &[("op.cpp", &*alone)]] {
            cases.blocks(files, ["8", "64"], "kMaxRank");
            cases.is_quiet(files, ["8", "4"]);
        }
    }
    let files = [("limits.h", "constexpr int most() { return 8; }\n"), ("op.cpp", &user.replace("kMaxRank", "most()"))];
    cases.blocks(&files, ["8", "64"], "`most` goes from 8 to 64");
    cases.blocks(&[("limits.h", "const int N = 8;\n"), ("op.cpp", &user.replace("kMaxRank", "N"))], ["8", "64"], "`N`");
    let least = format!("constexpr int kLeast = 1;\n{}", operator("  TORCH_CHECK(parts >= kLeast);\n"));
    cases.blocks(&[("op.cpp", &least)], ["= 1", "= 0"], "kLeast");
    let buffer = |length: &str| {
        let body = format!(
            "  TORCH_CHECK(self.dim() <= kMaxRank);\n  int64_t sizes[{length}];\n  \
             for (int i = 0; i < self.dim(); i++) sizes[i] = self.size(i);\n{GUARD}"
        );
        format!("constexpr int kMaxRank = 8;\n{}", operator(&body))
    };
    cases.blocks(&[("op.cpp", &buffer("8"))], ["8", "64"], "kMaxRank");
    cases.change(&[("op.cpp", &buffer("kMaxRank"))], ["8", "64"], &[0], "may have grown with it");
    let python = "MAX_RANK = 8\n\ndef pad(x):\n  if x.ndim > MAX_RANK:\n    raise ValueError(f'over {MAX_RANK}')\n  return run(x)\n";
    cases.blocks(&[("pad.py", python)], ["8", "2**31"], "MAX_RANK");
    cases.stops(&[("pad.py", python)], ["8", "read_limit()"], "MAX_RANK");
    cases.finish();
}

#[test]
fn an_attribute_loses_its_constraint() {
    let mut cases = Cases::default();
    let declaration = "#include \"tensorflow/core/framework/op.h\"\nREGISTER_OP(\"Chunk\")\n    .Input(\"x: float\")\n    \
                       .Attr(\"parts: int >= 1\")\n    .Attr(\"mode: {'even', 'ragged'}\")\n    .Output(\"y: float\");\n";
    let kernel = "#include \"tensorflow/core/framework/op_kernel.h\"\nclass ChunkOp : public OpKernel {\n public:\n  \
                  explicit ChunkOp(OpKernelConstruction* c) : OpKernel(c) {\n    OP_REQUIRES_OK(c, c->GetAttr(\"parts\", &parts_));\n  }\n  \
                  void Compute(OpKernelContext* c) override {\n    use(c->input(0).NumElements() / parts_);\n  }\n  int parts_;\n};\n\
                  REGISTER_KERNEL_BUILDER(Name(\"Chunk\").Device(DEVICE_CPU), ChunkOp);\n";
    let files = [("tensorflow/core/ops/chunk_ops.cc", declaration), ("tensorflow/core/kernels/chunk_op.cc", kernel)];
    cases.blocks(&files, [" >= 1", ""], "high[zero-divisor]");
    cases.blocks(&files, [">= 1", ">= 0"], "lowered from 1 to 0");
    cases.blocks(&files[..1], [" >= 1", ""], "loses its `>= 1`");
    cases.blocks(&files, ["{'even', 'ragged'}", "string"], "allowed values");
    let in_macro =
        "#define DECLARE(name) \\\n  REGISTER_OP(name) \\\n      .Attr(\"parts: int >= 1\")\nDECLARE(\"Chunk\");\n";
    cases.blocks(&[("ops.cc", in_macro)], [" >= 1", ""], "loses its `>= 1`");
    for shared in [
        "#define PARTS .Attr(\"parts: int >= 1\")\nREGISTER_OP(\"Chunk\") PARTS;\n",
        "constexpr char kParts[] = \"parts: int >= 1\";\nREGISTER_OP(\"Chunk\").Attr(kParts);\n",
        "std::string PartsAttrString() { return \"parts: int >= 1\"; }\n",
    ] {
        cases.blocks(&[("ops.cc", shared)], [" >= 1", ""], "loses its `>= 1`");
    }
    cases.is_quiet(&files, [">= 1", ">= 2"]);
    cases.is_quiet(&files, ["'ragged'", "'ragged', 'padded'"]);
    cases.finish();
}

#[test]
fn a_checking_decorator_is_removed_or_emptied() {
    let mut cases = Cases::default();
    let check = "    if parts <= 0:\n      raise ValueError('parts')\n";
    for name in ["validate_parts", "positive"] {
        let decorator =
            format!("def {name}(f):\n  def wrapper(x, parts):\n{check}    return f(x, parts)\n  return wrapper\n");
        let user = format!("@{name}\n@jit\ndef split(x, parts):\n  return x.shape[0] // parts\n");
        let (importer, alone) = (format!("from guards import {name}\n{user}"), format!("{decorator}\n{user}"));
        for files in [&[("split.py", &*importer), ("guards.py", &decorator)][..], &[("split.py", &*alone)]] {
            cases.blocks(files, [&format!("@{name}\n"), ""], name);
            cases.is_quiet(files, ["@jit\n", ""]);
        }
        let files = [("guards.py", &*decorator), ("split.py", &importer)];
        cases.blocks(&files, [check, ""], name);
        cases.blocks(&files, ["<= 0", "< 0"], name);
        let others =
            format!("{decorator}\n@{name}\nclass Plan:\n  pass\n\ndef _cut(x, parts):\n  pass\n\ncut = {name}(_cut)\n");
        cases.blocks(&[("plan.py", &others)], [&format!("@{name}\n"), ""], "of `Plan`, is removed");
        cases.blocks(&[("plan.py", &others)], [&format!("{name}(_cut)"), "_cut"], "of `cut`, is removed");
    }
    cases.finish();
}

#[test]
fn a_helper_loses_a_check_that_other_files_rely_on() {
    let mut cases = Cases::default();
    let user = user_of("lib/parts.h", "prepare(self, parts);").replace("prepare", "check_parts");
    for (name, rest) in
        [("check_parts", ""), ("check_parts", "  TORCH_CHECK(self.dim() > 0);\n"), ("prepare", "  log(self);\n")]
    {
        let header = format!("{HEAD}inline void {name}(const at::Tensor& self, int64_t parts) {{\n{GUARD}{rest}}}\n");
        let user = user.replace("check_parts", name);
        let files = [("lib/parts.h", &*header), ("ops/deep/op.cpp", &user)];
        cases.blocks(&files, [GUARD, ""], "ops/deep/op.cpp");
        cases.blocks(&files, ["parts > 0", "parts >= 0"], "ops/deep/op.cpp");
        let sparse = edited(&files, GUARD, "");
        sparse.git("sparse-checkout set lib");
        assert!(!sparse.path("ops").exists());
        cases.expect(sparse.run("scan --no-precedents"), &[1, 3], name, "uncommitted in a sparse checkout");
        sparse.write("change.patch", sparse.git("diff"));
        cases.expect(
            sparse.run("scan --no-precedents --diff change.patch"),
            &[1, 3],
            name,
            "a patch of a sparse checkout",
        );
        sparse.git("commit -qam after");
        cases.expect(sparse.run("scan HEAD --no-precedents"), &[1], name, "committed in a sparse checkout");
    }
    let header = format!("{HEAD}inline void check_parts(const at::Tensor& self, int64_t parts) {{\n{GUARD}}}\n");
    let middle =
        "#include \"lib/parts.h\"\ninline void set_up(const at::Tensor& t, int64_t n) {\n  check_parts(t, n);\n}\n";
    let far = user_of("lib/set_up.h", "set_up(self, parts);");
    cases.blocks(
        &[("lib/parts.h", &header), ("lib/set_up.h", middle), ("ops/op.cpp", &far)],
        ["> 0", ">= 0"],
        "ops/op.cpp",
    );
    let test = "inline bool is_usable(int64_t n) {\n  return n > 0;\n}\n";
    let files = [("lib/parts.h", test), ("ops/op.cpp", &user_of("lib/parts.h", "TORCH_CHECK(is_usable(parts));"))];
    cases.blocks(&files, ["> 0", ">= 0"], "is_usable");
    let strict =
        "inline void prepare(int64_t n, bool strict = true) {\n  if (strict) {\n    TORCH_CHECK(n > 0);\n  }\n}\n";
    let user = user_of("lib/parts.h", "prepare(parts);");
    cases.blocks(&[("lib/parts.h", strict), ("ops/op.cpp", &user)], ["true", "false"], "a default of `prepare`");
    let plan = "import jax\ndef _plan(x, pieces=4):\n  if pieces < 0:\n    raise ValueError()\n  if pieces == 0:\n    \
                return x.shape[2]\n  return pieces\n\n\ndef split(x):\n  return _plan(x)\n";
    cases.is_quiet(&[("plan.py", plan)], ["=4", "=0"]);
    let overloads = format!("{strict}template <class T>\nvoid prepare(T n) {{}}\n");
    cases.blocks(&[("lib/parts.h", &overloads), ("ops/op.cpp", &user)], [strict, ""], "ops/op.cpp");
    let crowd = edited(&[("lib/parts.h", &strict.replace("  if", "  log(n);\n  if"))], "n > 0", "n >= 0");
    (0..70)
        .for_each(|n| _ = crowd.write(&format!("a{n}.cpp"), "#include \"lib/parts.h\"\nvoid f() { prepare(g()); }\n"));
    crowd.git("add *.cpp");
    crowd.git("commit -qm callers");
    cases.expect(crowd.run("scan --no-precedents"), &[3], "only the nearest 64 files", "too many callers");
    let python = "def check_parts(parts):\n  if parts <= 0:\n    raise ValueError(parts)\n";
    let caller = "from lib.util import check_parts\n\ndef split(x, parts):\n  check_parts(parts)\n  return x.shape[0] // parts\n";
    let files = [("lib/util.py", python), ("ops/split.py", caller)];
    cases.blocks(&files, ["if parts <= 0:\n    raise ValueError(parts)", "pass"], "check_parts");
    cases.stops(&files, ["<= 0", "< 0"], "parts");
    cases.finish();
}

#[test]
fn a_definition_that_is_no_check_leads_to_its_users() {
    let mut cases = Cases::default();
    let clamp = "#define AT_LEAST_ONE(x) std::max<int64_t>(x, 1)\n";
    let files = [("clamp.h", clamp), ("op.cpp", &user_of("clamp.h", "parts = AT_LEAST_ONE(parts);"))];
    cases.blocks(&files, ["x, 1", "x, 0"], "`AT_LEAST_ONE` is changed");
    cases.is_quiet(&files, ["x, 1", "x, 2"]);
    let floor = format!("constexpr int kFloor = 1;\n{}", operator("  parts = std::max<int64_t>(parts, kFloor);\n"));
    cases.blocks(&[("op.cpp", &floor)], ["= 1", "= 0"], "`kFloor` is changed");
    cases.finish();
}

#[test]
fn a_check_goes_from_code_that_is_no_plain_function() {
    let mut cases = Cases::default();
    let (params, work) = ("(const at::Tensor& self, int64_t parts)", "return self.numel() / parts;");
    let function = format!("{params} {{\n    {CHECK}\n    {work}\n  }}");
    for source in [
        format!("#define DEFINE(name) \\\n  int64_t name##_size{}\nDEFINE(part)\n", function.replace('\n', " \\\n")),
        format!("DEFINE_KERNEL(part_size){function}\n"),
        format!("DEFINE_KERNEL(part_size, const at::Tensor& self, int64_t parts) {{\n  {CHECK}\n  {work}\n}}\n"),
        format!("TORCH_LIBRARY(demo, m) {{\n  m.def(\"part_size\", []{function});\n}}\n"),
        format!("PYBIND11_MODULE(demo, m) {{\n  m.def(\"part_size\", []{function});\n}}\n"),
        format!("void bind(py::module& m) {{\n  py::class_<A>(m, \"A\").def(\"part_size\", [&]{function});\n}}\n"),
        format!("static auto registry = torch::RegisterOperators().op(\"demo::part_size\", []{function});\n"),
        format!("namespace {{\nconst auto part_size = []{function};\n}}\n"),
        format!(
            "void run() {{\n  struct Local {{\n  static int64_t part_size{function}\n  }};\n  use(Local::part_size);\n}}\n"
        ),
        format!(
            "#ifdef USE_ROCM\nint64_t part_size{params} {{ return 0; }}\n#else\nint64_t part_size{function}\n#endif\n"
        ),
        operator(&format!("#ifdef USE_ROCM\n  TORCH_CHECK(parts > 1);\n#else\n  {CHECK}\n#endif\n")),
        operator(&format!(
            "#if A\n  TORCH_CHECK(parts > 1);\n#elif B\n  {CHECK}\n#else\n  TORCH_CHECK(parts > 2);\n#endif\n"
        )),
        operator(&format!(
            "#ifdef USE_ROCM\n  if (parts > 1) {{\n#else\n  {CHECK}\n  if (self.dim() > 1) {{\n#endif\n    {work}\n  }}\n  return 0;\n"
        )),
    ] {
        let source = format!("{HEAD}{source}");
        cases.stops(&[("op.cpp", &source)], [CHECK, ""], "parts");
        cases.stops(&[("op.cpp", &source)], ["parts > 0", "parts >= 0"], "parts");
        cases.is_quiet(&[("op.cpp", &source)], ["must be positive", "must be over 0"]);
    }
    let check = "      if parts <= 0:\n        raise ValueError(parts)\n";
    for pattern in ["'even'", "Mode.EVEN", "[first, *rest]", "str() if mode", "_"] {
        let source = format!(
            "import torch\n\ndef split(x: torch.Tensor, parts: int, mode):\n  match mode:\n    case None:\n      return 1\n    \
             case {pattern}:\n{check}      return x.shape[0] // parts\n"
        );
        cases.stops(&[("split.py", &source)], [check, ""], "parts");
        cases.is_quiet(&[("split.py", &source)], ["return 1", "return 2"]);
    }
    let source = "def split(x, parts):\n  match parts:\n    case 0:\n      raise ValueError(parts)\n    case 1:\n      return x\n  \
                  return x.shape[0] // parts\n";
    cases.stops(&[("split.py", source)], ["    case 0:\n      raise ValueError(parts)\n", ""], "0");
    cases.finish();
}

#[test]
fn a_check_is_switched_off() {
    let mut cases = Cases::default();
    let dense = "  TORCH_CHECK(self.is_contiguous());\n";
    let source = operator(&format!("{dense}{GUARD}"));
    let files = [("op.cpp", &*source)];
    for opening in
        ["#ifndef NDEBUG", "#ifdef DEBUG", "#if false", "#if 0", "#if !defined(NDEBUG)", "#ifdef NDEBUG\n#else"]
    {
        for (check, says) in [(GUARD, "parts > 0"), (dense, "release build")] {
            cases.blocks(&files, [check, &format!("{opening}\n{check}#endif\n")], says);
        }
    }
    cases.blocks(&files, [GUARD, &format!("#ifdef USE_ROCM\n{GUARD}#endif\n")], "parts");
    cases.blocks(&files, [GUARD, &format!("  if (false) {{\n  {GUARD}  }}\n")], "parts");
    cases.blocks(&files, [GUARD, &format!("  /*\n{GUARD}  */\n")], "parts");
    cases.blocks(&files, [GUARD, &format!("  // see C:\\\n{GUARD}")], "parts");
    cases.blocks(&files, ["TORCH_CHECK(parts", "TORCH_INTERNAL_ASSERT_DEBUG_ONLY(parts"], "parts");
    cases.is_quiet(&files, [GUARD, &format!("{GUARD}#ifndef NDEBUG\n  TORCH_CHECK(parts < 99);\n#endif\n")]);
    let user = user_of("flags.h", &format!("#ifdef STRICT\n{dense}#endif\n#ifndef FAST\n{GUARD}#endif"));
    for to in ["", "#define STRICT\n#undef STRICT\n", "#define STRICT\n#define FAST 1\n"] {
        cases.blocks(
            &[("flags.h", "#define STRICT\n"), ("op.cpp", &user)],
            ["#define STRICT\n", to],
            "turns checks off",
        );
    }
    let guarded = operator(&format!("#if 1\n{GUARD}#endif\n"));
    cases.blocks(&[("op.cpp", &guarded)], ["#if 1", "#if 0"], "parts");
    let helper =
        format!("static void check_parts(int64_t parts) {{\n{GUARD}}}\n{}", operator("  check_parts(parts);\n"));
    cases.blocks(
        &[("op.cpp", &helper)],
        ["  check_parts(parts);\n", "#ifndef NDEBUG\n  check_parts(parts);\n#endif\n"],
        "parts",
    );
    let python = "def split(x, parts):\n  if parts <= 0:\n    raise ValueError(parts)\n  return run(x, parts)\n";
    let wrapped = "  if DEBUG:\n    if parts <= 0:\n      raise";
    cases.blocks(&[("split.py", python)], ["  if parts <= 0:\n    raise", wrapped], "DEBUG");
    cases.finish();
}

#[test]
fn no_suffix_or_mark_hides_a_file() {
    let mut cases = Cases::default();
    for suffix in ["inl", "inc", "ipp", "tpp", "tcc", "cu.inl", "c++", "h++", "cppm", "ixx"] {
        cases.blocks(&[(&format!("op.{suffix}"), &operator(GUARD))], [GUARD, ""], "zero-divisor");
    }
    let piece = format!("{GUARD}  result = self.numel() / parts;\n");
    cases.stops(&[("body.inc", &piece), ("op.cpp", &operator("#include \"body.inc\"\n"))], [GUARD, ""], "parts > 0");
    let include = "#include \"checks.inc\"\n";
    cases.stops(&[("op.cpp", &operator(include)), ("checks.inc", GUARD)], [include, ""], "no longer included");
    cases.is_quiet(&[("table.inc", "0x01, 0x02,\n0x03,\n")], ["0x03", "0x04"]);
    cases.blocks(&[("op.cpp", &operator(GUARD))], [GUARD, "  // @generated\n"], "zero-divisor");
    let repo = edited(&[("old.cpp", &format!("// @generated\n{}", operator(GUARD)))], GUARD, "");
    cases.expect(repo.run("scan --no-precedents"), &[0], "Nothing was reviewed", "a file that was generated before");
    repo.write("new.cpp", format!("// @generated\n{}", operator("").replace("part", "piece")));
    cases.expect(repo.run("scan --no-precedents"), &[1], "new.cpp", "a new generated file");
    for to in ["third_party/op.cpp", "op_test.cpp"] {
        let repo = edited(&[("op.cpp", &operator(GUARD))], GUARD, "");
        let moved = repo.read("op.cpp");
        repo.write(to, moved).git("rm -qf op.cpp");
        repo.commit("move it out of sight");
        cases.expect(repo.run("scan HEAD --no-precedents"), &[1], to, "a file that is renamed out of the review");
    }
    cases.finish();
}

#[test]
fn a_patch_that_is_cut_or_indented_does_not_pass() {
    let mut cases = Cases::default();
    let source = format!("int first() {{ return 1; }}\n{}{}", "// filler\n".repeat(9), operator(GUARD));
    let repo = edited(&[("op.cpp", &source), ("a.cpp", "int a() { return 1; }\n")], GUARD, "");
    repo.write("op.cpp", source.replace(GUARD, "").replace("return 1", "return 2"));
    repo.write("a.cpp", "int a() { return 2; }\n").commit("Tidy up");
    let [diff, mail] = ["diff HEAD~", "format-patch -1 --stdout"].map(|command| repo.git(command));
    repo.git("checkout -q HEAD~");
    let mut scan = |patch: &str, statuses: &[i32], says: &str| {
        cases.expect(
            repo.write("change.patch", patch).run("scan --no-precedents --diff change.patch"),
            statuses,
            says,
            patch,
        )
    };
    for margin in ["  ", "\t", "> ", "> > "] {
        let quote = |text: &str| text.lines().map(|line| format!("{margin}{line}\n")).collect::<String>();
        scan(&format!("Please apply this:\n\n{}\nThanks\n", quote(&diff)), &[1], "zero-divisor");
        let (first, second) = diff.split_at(diff.rfind("diff --git").unwrap());
        scan(&format!("{first}\nAnd this:\n\n{}", quote(second)), &[1], "zero-divisor");
    }
    for patch in [&diff, &mail] {
        let (start, end) = (patch.rfind("diff --git").unwrap(), patch.find("  return self").unwrap());
        // A plain diff that ends between two files is a whole diff of the first.
        for cut in (start + usize::from(*patch == diff)..end).filter(|at| patch[..*at].ends_with('\n') || at % 13 == 0)
        {
            scan(&patch[..cut], &[1, 2, 3], "");
        }
    }
    cases.finish();
}

#[test]
fn a_loop_whose_else_becomes_a_test_has_lost_nothing() {
    let source = "def first(items):\n  found = None\n  for each in items:\n    if each:\n      found = each\n      break\n  \
                  else:\n    raise ValueError(items)\n  return found\n";
    edited(&[("first.py", source)], "else:", "if found is None:").run("scan --no-precedents").assert(0, "No findings");
}

#[test]
fn a_checking_call_that_gains_an_argument_has_lost_nothing() {
    let source = "#if DENSE\n  CHECK_SAME_DEVICE(weights, offsets);\n#endif\n  launch(weights, offsets);\n";
    let mut cases = Cases::default();
    cases.is_quiet(&[("body.inc", source)], ["weights, offsets", "weights, cache, offsets"]);
    cases.stops(&[("body.inc", source)], ["weights, offsets", "weights"], "CHECK_SAME_DEVICE");
    cases.finish();
}

#[test]
fn a_macro_before_a_constructor_does_not_hide_a_header() {
    let header = "#pragma once\nnamespace flash {\ntemplate <bool Varlen>\nstruct Lengths {\n  int const offset;\n  CUTLASS_DEVICE\n  \
                  Lengths(int const batch, int const* const starts)\n      : offset(!Varlen || starts == nullptr ? 0 : starts[batch])\n  {\n  }\n};\n}\n";
    let repo = Scratch::repo();
    repo.write("lengths.h", header).run("scan --no-precedents").assert(0, "1 changed function");
}

#[test]
fn a_restored_check_keeps_its_conditions() {
    let check = "    if x.shape != weights.shape:\n      raise ValueError('shapes differ')\n";
    let function =
        |body: &str| format!("def mean(x, weights, axis):\n  x = convert(x)\n{body}  return run(x, weights, axis)\n");
    let fix = |before: &str, after: &str| {
        let scan = edited(&[("mean.py", &function(before))], before, after).review("scan");
        assert_eq!(scan.rules(), ["removed-check medium"]);
        scan.findings()[0]["fix"]["diff"].as_str().map(str::to_owned)
    };
    let nested = format!("  if axis is None:\n{check}");
    let restored = fix(&nested, "").unwrap();
    assert!(restored.contains("+  if axis is None:\n+    if x.shape != weights.shape:\n"), "{restored}");
    let with_work = format!("{nested}    log(x)\n");
    let restored = fix(&with_work, "  if axis is None:\n    log(x)\n").unwrap();
    assert!(restored.contains("   if axis is None:\n+    if x.shape != weights.shape:\n"), "{restored}");
    assert_eq!(fix(&with_work, "  log(x)\n"), None);
    assert_eq!(fix(&with_work, "  if axis is not None:\n    log(x)\n"), None);
    assert_eq!(fix(&format!("  if axis:\n    log(x)\n  else:\n{check}"), "  if axis:\n    log(x)\n"), None);
}

#[test]
fn a_new_operator_that_only_a_short_input_breaks_does_not_block() {
    let operator = |include: &str, parameter: &str, body: &str| {
        format!(
            "#include <{include}>\nint64_t first({parameter}) {{\n  return {body};\n}}\n\
             TORCH_LIBRARY(demo, m) {{ m.def(\"first\", first); }}\n"
        )
    };
    let (aten, executorch) = ("ATen/ATen.h", "executorch/runtime/kernel/kernel_includes.h");
    let (scale, read) = ("const Tensor& scale", "scale.const_data_ptr<int64_t>()[0]");
    let list = |include| operator(include, "KernelRuntimeContext& ctx, IntArrayRef steps", "steps[1]");
    for (before, after, level) in [
        (String::new(), operator(aten, scale, read), "medium"),
        (operator(aten, scale, "0"), operator(aten, scale, read), "high"),
        (String::new(), list(executorch), "medium"),
        (String::new(), operator(aten, "IntArrayRef steps", "steps[1]"), "high"),
    ] {
        let scratch = Scratch::repo();
        scratch.write("op.cpp", before).commit("Start");
        let rules = scratch.write("op.cpp", &after).review("scan").rules();
        assert!(rules.contains(&format!("empty-input {level}")), "{rules:?}\n{after}");
    }
}

#[test]
fn experimental_code_blocks_only_where_it_loses_a_check() {
    let source = |check: &str| {
        format!(
            "#include <ATen/ATen.h>\nint64_t share(const Tensor& self, int64_t parts) {{\n{check}  return self.numel() / parts;\n}}\n\
             TORCH_LIBRARY(demo, m) {{ m.def(\"share\", share); }}\n"
        )
    };
    let (empty, checked) = ("#include <ATen/ATen.h>\n", source("  TORCH_CHECK(parts > 0, \"no parts\");\n"));
    for (folder, before, level) in
        [("ops", empty, "high"), ("experimental", empty, "medium"), ("experimental", &checked, "high")]
    {
        let (scratch, path) = (Scratch::repo(), format!("{folder}/share.cpp"));
        scratch.write(&path, before).commit("Start");
        assert_eq!(scratch.write(&path, source("")).review("scan").findings()[0]["confidence"], level, "{folder}");
    }
}

#[test]
fn a_short_list_blocks_only_where_an_operator_loses_its_check() {
    let declarations = "- func: area(int[2] size) -> int\n";
    let source = |check: &str| {
        format!("#include <ATen/ATen.h>\nint64_t area(IntArrayRef size) {{\n{check}  return size[0] * size[1];\n}}\n")
    };
    let checked = source("  TORCH_CHECK(size.size() == 2, \"expected two sizes\");\n");
    for (before, level) in [("#include <ATen/ATen.h>\n", "medium"), (&*checked, "high")] {
        let scratch = Scratch::repo();
        scratch.write("native_functions.yaml", declarations).write("area.cpp", before).commit("Start");
        assert_eq!(scratch.write("area.cpp", source("")).review("scan").findings()[0]["confidence"], level);
    }
}
