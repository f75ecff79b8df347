//! `--python` and `eval patches`, on a stand-in for the library. `tests/tools` has the real library.

use serde_json::{Value, json};

use crate::support::{Run, Scratch, program, run, text};

const HEADER: &str = r#"#pragma once
#include <cstdint>
namespace at { struct Tensor { int64_t numel() const; }; }
struct Library { template <class F> void def(const char*, F); };
template <class... Parts> void fail(Parts...);
#define TORCH_CHECK(holds, ...) if (!(holds)) fail(__VA_ARGS__)
#define TORCH_LIBRARY_FRAGMENT(name, m) template <class = void> void name(Library& m, char (*)[__LINE__])
"#;
const LIBRARY: &str = r#"import types
def divide(x, parts):
    return len(x) // parts
Tensor = ones = list
ops = types.SimpleNamespace(demo=types.SimpleNamespace(good=divide, last=divide))
ops.aten = types.SimpleNamespace(share=divide, portion=divide)
"#;
const PYTHON: &str = r#"import torch


def window_count(x: torch.Tensor, width: int) -> int:
    return len(x) // width


def chunk_count(x: torch.Tensor, width: int) -> int:
    """
    >>> class Any(int):
    ...     def __rfloordiv__(self, other):
    ...         return 1
    >>> chunk_count([1], Any(0))
    """
    return len(x) // width


def part_count(x: torch.Tensor, width: int) -> int:
    import missing_module
    return len(x) // width
"#;

fn kernel(name: &str) -> String {
    format!(
        "int64_t {name}(const at::Tensor& self, int64_t parts) {{\n  return self.numel() / parts;\n}}\n\
         TORCH_LIBRARY_FRAGMENT(demo, m) {{\n  m.def(\"{name}\", {name});\n}}\n"
    )
}

/// A repository, with a build that Python finds through `PYTHONPATH`.
fn project() -> Scratch {
    let (repo, head) = (Scratch::repo(), "#include <ATen/ATen.h>\n");
    let [good, hidden, poisoned, last, broken] = ["good", "hidden", "poisoned", "last", "broken"].map(kernel);
    let poisoned = format!(
        "#pragma push_macro(\"TORCH_CHECK\")\n#undef TORCH_CHECK\n{poisoned}#pragma pop_macro(\"TORCH_CHECK\")\n"
    );
    repo.write("ops/op.cpp", format!("{head}{good}#ifdef USE_VENDOR\n{hidden}#endif\n{poisoned}{last}"));
    repo.write("ops/vendor.cpp", format!("{head}#include <vendor.h>\n{broken}")).write("counts.py", PYTHON);
    repo.write(".build/torch/__init__.py", LIBRARY).write(".build/torch/include/ATen/ATen.h", HEADER);
    repo
}

fn on_build(repo: &Scratch, arguments: &str, variables: &[(&str, &str)]) -> Run {
    let mut command = program(repo.root());
    command.env("PYTHONPATH", repo.path(".build")).env_remove("CXX").env_remove("CXXFLAGS").envs(variables.to_vec());
    run(command.args(arguments.split(' ')).args(["--python", "python3"]))
}

fn audit(repo: &Scratch, arguments: &str, variables: &[(&str, &str)]) -> impl Fn(&str) -> Value + use<> {
    let arguments = format!("audit {arguments} --min-confidence low --no-precedents --format json");
    let findings = on_build(repo, &arguments, variables).findings();
    move |function| findings.iter().find(|finding| finding["function"] == function).unwrap().clone()
}

#[track_caller]
fn assert_patch(finding: Value, checked: bool, verified: &[&str], says: &str) {
    let fix = &finding["fix"];
    assert_eq!((&fix["checked"], &fix["verified"]), (&json!(checked), &json!(verified)), "{finding:#}");
    assert!(format!("{} {}", fix["caveat"], finding["notes"]).contains(says), "{finding:#}");
}

#[test]
fn only_the_patch_that_does_not_compile_is_held_back() {
    let repo = project();
    let finding = audit(&repo, "ops --fix", &[]);
    assert_patch(finding("good"), true, &["proof", "compiler", "valid_calls"], "");
    assert_patch(finding("last"), true, &["proof", "compiler", "valid_calls"], "");
    assert_patch(finding("poisoned"), false, &["proof"], "it does not compile");
    assert_patch(finding("hidden"), true, &["proof"], "preprocessor leaves it out");
    assert_patch(finding("broken"), true, &["proof"], "does not compile without it either");
    // A later pass of `--fix` finds the poisoned patch again, and must hold it back too.
    assert_eq!(String::from_utf8(repo.read("ops/op.cpp")).unwrap().matches("TORCH_CHECK(").count(), 3);
}

#[test]
fn the_compiler_and_its_flags_can_be_chosen() {
    let repo = project();
    let finding = audit(&repo, "ops/op.cpp", &[("CXXFLAGS", "-DUSE_VENDOR")]);
    assert_patch(finding("hidden"), true, &["proof", "compiler"], "no valid call was found");
    let finding = audit(&repo, "ops/op.cpp", &[("CXX", "no-such-compiler")]);
    assert_patch(finding("good"), true, &["proof", "valid_calls"], "install it, or set CXX");
}

#[test]
fn an_operators_calls_say_nothing_of_an_overload_with_more_arguments() {
    let repo = project();
    let table = ["share", "portion"].map(|name| format!("\n- func: {name}(Tensor self, int parts) -> int\n")).concat();
    let kernels = "#include <ATen/ATen.h>\nnamespace at::native {\n\
        int64_t share(const Tensor& self, int64_t parts) {\n  return self.numel() / parts;\n}\n\
        int64_t portion(const Tensor& self, int64_t parts, int64_t extra) {\n  return self.numel() / parts + extra;\n}\n}\n";
    repo.write("aten/src/ATen/native/native_functions.yaml", table).write("aten/src/ATen/native/Parts.cpp", kernels);
    let finding = audit(&repo, "aten", &[]);
    assert_patch(finding("share"), true, &["proof", "compiler", "valid_calls"], "");
    assert_patch(finding("portion"), true, &["proof", "compiler"], "no valid call was found");
}

#[test]
fn a_python_patch_is_run_on_a_copy() {
    let repo = project();
    let finding = audit(&repo, "counts.py", &[]);
    assert_patch(finding("window_count"), true, &["proof", "valid_calls"], "");
    assert_patch(finding("chunk_count"), false, &["proof"], "`chunk_count([1], Any(0))` works only without it");
    assert_patch(finding("part_count"), true, &["proof"], "no valid call was found");
    assert_eq!(repo.read("counts.py"), PYTHON.as_bytes());
}

#[test]
fn a_change_and_named_files_are_tested_too() {
    let repo = project();
    for command in ["scan", "check ops/op.cpp"] {
        on_build(&repo, &format!("{command} --no-precedents"), &[]).assert(1, "verified: proof, compiler, valid calls");
    }
    repo.run("audit --no-precedents --python no-such-python").assert(2, "cannot run no-such-python");
}

#[test]
fn eval_patches_counts_and_names_the_failures() {
    let repo = project();
    let before = repo.read("ops/op.cpp");
    let result = on_build(&repo, "eval patches --repo . --format json", &[]).json();
    let counts = ["checked", "suggestions", "compiled", "valid_calls", "second_fix"].map(|name| &result[name]);
    assert_eq!(json!(counts), json!([6, 0, 2, 3, []]), "{result:#}");
    let failures = result["failures"].as_array().unwrap().iter().map(|it| (text(&it["path"]), text(&it["test"])));
    assert_eq!(failures.collect::<Vec<_>>(), [("ops/op.cpp", "compiler"), ("counts.py", "valid_calls")]);
    on_build(&repo, "eval patches --repo . ops", &[]).assert(0, "failed: ops/op.cpp:19: it does not compile");
    assert_eq!(repo.read("ops/op.cpp"), before);
}
