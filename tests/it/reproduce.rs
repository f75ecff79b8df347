//! `reproduce` on a stand-in for the library. `tests/tools` has the real library and the sandbox.

use serde_json::{Value, json};

use crate::endpoint::{Response, Server};
use crate::support::{Run, Scratch, program, run, text};

const KERNELS: &str = r#"#include <ATen/ATen.h>
int64_t part_size(const at::Tensor& self, int64_t parts) {
  TORCH_CHECK(self.dim() == 3 && self.size(1) == 5);
  return self.numel() / parts;
}
int64_t guarded(const at::Tensor& self, int64_t parts) { return self.numel() / parts; }
int64_t lenient(const at::Tensor& self, int64_t parts) { return self.numel() / parts; }
int64_t unbuilt(const at::Tensor& self, int64_t parts) { return self.numel() / parts; }
int64_t tabled_cpu(const at::Tensor& self, at::IntArrayRef window) { return window[1]; }
TORCH_LIBRARY(demo, m) {
  m.def("part_size(Tensor self, int parts) -> int");
  m.def("guarded", guarded);
  m.def("lenient", lenient);
  m.def("unbuilt", unbuilt);
}
TORCH_LIBRARY_IMPL(demo, CPU, m) { m.impl("part_size", TORCH_FN(part_size)); }
"#;
const TABLE: &str = "\n- func: tabled(Tensor self, int[2] window=1) -> int\n  dispatch:\n    CPU: tabled_cpu\n";
/// `FIXED` is replaced, to make the two builds.
const LIBRARY: &str = r#"import os, signal, types
def need(holds, message):
    if not holds:
        raise RuntimeError(message)
def part_size(x, parts):
    need(len(x) == 3 and x[1] == 5, "wrong shape")
    need(parts or not FIXED, "parts is zero")
    parts or os.kill(os.getpid(), signal.SIGFPE)
def tabled(x, window=[1, 1]):
    need(len(window) > 1, "size > 1 INTERNAL ASSERT FAILED at a.cpp:1")
def guarded(x, parts):
    need(parts, "parts must not be zero here")
def on_gpu():
    assert False, "Torch not compiled with CUDA enabled"
Tensor = ones = list
demo = types.SimpleNamespace(part_size=part_size, guarded=guarded, lenient=lambda x, parts: 0)
ops = types.SimpleNamespace(demo=demo, aten=types.SimpleNamespace(tabled=tabled))
"#;
const SUITE: &str = "import unittest\nimport torch\n\n\nclass Other(unittest.TestCase):\n  def testOnes(self):\n    torch.ones([1])\n\n\n\
class Parts(unittest.TestCase):\n  def cube(self):\n    return torch.ones([1, 5, 1])\n\n  def testPartSize(self):\n    torch.ops.demo.part_size(self.cube(), 1)\n\n\n\
class Template(unittest.TestCase):\n  def testPartSize(self, device):\n    torch.ops.demo.part_size(self.cube(), 1)\n";
const CRASH: &str = "torch.ops.demo.part_size(torch.ones([1, 5, 1]), 0)";

fn project() -> Scratch {
    let repo = Scratch::repo();
    repo.write("ops/op.cpp", KERNELS).write("ops/native_functions.yaml", TABLE).write("test/test_ops.py", SUITE);
    repo.write(".buggy/torch.py", LIBRARY.replace("FIXED", "False"))
        .write(".fixed/torch.py", LIBRARY.replace("FIXED", "True"));
    for build in [".buggy", ".fixed"] {
        let made = run(std::process::Command::new("python3").current_dir(repo.root()).args([
            "-m",
            "venv",
            "--without-pip",
            &format!("{build}/env"),
        ]));
        made.assert(0, "");
        let lib = repo.path(&format!("{build}/env/lib")).read_dir().unwrap().next().unwrap().unwrap().path();
        std::fs::rename(repo.path(&format!("{build}/torch.py")), lib.join("site-packages/torch.py")).unwrap();
    }
    repo
}

fn reproduce(repo: &Scratch, arguments: &str) -> Run {
    repo.run(&format!("reproduce --python .buggy/env/bin/python --unsandboxed {arguments}"))
}

fn column(rows: &Value, name: &str) -> Vec<String> {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row.pointer(name).map_or(String::new(), |value| value.to_string().replace('"', "")))
        .collect()
}

fn suite_status(repo: &Scratch, build: &str) -> i32 {
    let mut python = std::process::Command::new(repo.path(&format!("{build}/env/bin/python")));
    run(python.current_dir(repo.path("test")).args(["-m", "unittest", "test_ops.Parts", "test_ops.Other"])).status
}

#[test]
fn findings_are_confirmed_refuted_or_left_and_every_format_says_so() {
    let repo = project();
    let audit = repo.review("audit");
    repo.write("audit.json", &audit.stdout);
    let json = reproduce(&repo, "--findings audit.json --format json").assert(1, "").json();
    assert_eq!(
        column(&json["findings"], "/trial/verdict"),
        ["confirmed", "refuted", "accepted", "out_of_reach", "confirmed"]
    );
    assert_eq!(column(&json["tests"], "/outcome"), ["signal", "internal_assert", "failed_assertion"]);
    assert_eq!(json["summary"]["confirmed_operators"], json!(["torch.ops.aten.tabled", "torch.ops.demo.part_size"]));
    assert!(text(&json["tests"][0]["control"]).contains(", 5, "));

    let one = format!("--finding {}", text(&audit.findings()[0]["fingerprint"]));
    for format in ["text", "sarif", "github", "gitlab", "rdjson", "markdown", "lintrunner", "html"] {
        reproduce(&repo, &format!("{one} --format {format}"))
            .assert(i32::from(format != "lintrunner"), "confirmed by a test");
    }
    let patch =
        reproduce(&repo, &format!("{one} ops --fixed-python .fixed/env/bin/python --fail-on never --format patch"));
    patch.assert(0, "\n+  def testPartSizeRejectsBadParts(self):\n+    self_ = torch.ones(");
    repo.write(".git/p", &patch.stdout).git("apply .git/p");
    assert_eq!([suite_status(&repo, ".buggy"), suite_status(&repo, ".fixed")], [-1, 0]);
    reproduce(&repo, &format!("{one} --fixed-python .buggy/env/bin/python")).assert(0, "fails on the fixed build too");
    reproduce(&repo, "--finding 0123").assert(2, "has no finding 0123");
}

#[test]
fn a_report_is_reproduced_from_its_words_or_its_code() {
    let repo = project();
    repo.write("words.md", "demo.part_size dies with a floating point exception if parts is 0.");
    let json = reproduce(&repo, "--report words.md --format json").assert(0, "").json();
    assert_eq!((&json["tests"][0]["origin"], &json["tests"][0]["message"]), (&json!("analysis"), &json!("SIGFPE")));

    let elsewhere = Scratch::folder();
    repo.write("code.md", format!("It dies.\r\n```python\r\n{CRASH}\r\n```\r\n"));
    let flags = format!("--report code.md --repo {} --fixed-python .fixed/env/bin/python", elsewhere.root().display());
    reproduce(&repo, &flags)
        .assert(0, "it passes on the fixed build")
        .assert(0, "| import torch")
        .assert(0, "with self.assertRaisesRegex");
    reproduce(&repo, "--report words.md --format sarif").assert(2, "use text, json or patch");
    repo.write("none.md", "It is slow.");
    reproduce(&repo, "--report none.md").assert(3, "nothing to run");
    repo.run("reproduce --report words.md --python nowhere").assert(2, "cannot run nowhere");

    let case = json!({"report": "a#1", "library": "demo 1", "text": "demo.part_size dies", "outcome": "SIGFPE", "subjects": ["parts"]});
    repo.write("cases.jsonl", case.to_string());
    repo.run("eval reproduce cases.jsonl --library demo=.,.buggy/env/bin/python").assert(0, "acc@1        1 of   1");
}

#[test]
fn each_ending_is_told_apart() {
    let repo = project();
    let cases = [
        (CRASH, "signal"),
        ("torch.ops.aten.tabled(torch.ones([1]), [])", "internal_assert"),
        ("def test_a(self):\n  self.assertEqual(torch.ones([1]), [2])", "failed_assertion"),
        ("torch.ops.demo.guarded(torch.ones([1]), 0)", "clean_error"),
        (
            "import torch\nclass TestIt:\n  def setup_method(self):\n    self.n = 0\n  def test_a(self):\n    torch.ops.demo.part_size([1, 5, 1], self.n)",
            "signal",
        ),
        ("from torch import *\nn = 1\ndef f():\n  global n\n  n -= 1\nf()\nops.demo.part_size([1, 5, 1], n)", "signal"),
        ("torch.on_gpu()", "broken"),
        ("torch.nothing()", "broken"),
        ("def (", "broken"),
        ("torch.ops.demo.guarded()", "broken"),
        ("import os\nos._exit(0)", "broken"),
        ("while True: pass", "timeout"),
        ("while True: print('x' * 9999)", "over_limit"),
        ("torch.ones([1])", "passed"),
    ];
    for (number, (code, _)) in cases.iter().enumerate() {
        repo.write(&format!("mine/{number:02}.py"), code);
    }
    let flags = "--report report.md --candidates mine --timeout 3 --agreement 3";
    let json = reproduce(repo.write("report.md", "It dies."), &format!("{flags} --format json")).json();
    assert_eq!(column(&json["candidates"], "/outcome"), cases.map(|case| case.1));
    assert!(json["tests"] == json!([]) && json["summary"]["notes"].to_string().contains("--agreement 0"), "{json}");
}

#[test]
fn a_test_joins_the_class_that_covers_it_and_gets_its_imports() {
    let repo = project();
    repo.write("tools/shapes.py", "def cube_of(n):\n    return [n, 5, n]\n").write("report.md", "It dies.");
    // Two modules define `zero`, so the commonest import decides.
    for (path, text) in
        [("a.py", "def zero(): return 1"), ("b.py", "def zero(): return 0"), ("c.py", "from a import zero")]
    {
        repo.write(&format!("test/{path}"), text);
    }
    repo.write("d.py", "from b import zero").write("e.py", "from b import (zero,)");
    repo.write(
        "mine/a.py",
        "def test_a(self):\n    self.cube()\n    torch.ops.demo.part_size(cube_of(len([1])), math.floor(zero()))",
    );
    let arguments =
        "reproduce --python .buggy/env/bin/python --report report.md --candidates mine --agreement 0 --format json";
    let json = repo.run(arguments).json();
    let test = &json["tests"][0];
    assert_eq!(
        ["outcome", "path", "class"].map(|name| test[name].as_str()),
        ["signal", "test/test_ops.py", "Parts"].map(Some),
        "{json}"
    );
    let imports: Vec<&str> =
        text(&test["patch"]).lines().filter(|line| line.starts_with('+') && line.contains("import")).collect();
    assert_eq!(imports, ["+from tools.shapes import cube_of", "+import math", "+from b import zero"]);
}

#[test]
fn a_models_samples_must_agree_and_need_a_sandbox_or_a_flag() {
    let repo = project();
    let server = Server::start(|request| {
        let code = [CRASH.to_owned(), format!("{CRASH}  # again"), format!("x = 1\n{CRASH}"), "no code at all".into()];
        Response::answer(json!({"test": code[request.number % 4]}))
    });
    repo.write("report.md", "It dies.\nTraceback (most recent call last):\n  File \"a.py\", line 1\n");
    let flags = format!("--report report.md --samples 4 {}", server.flags());
    let json = reproduce(&repo, &format!("{flags} --format json")).json();
    assert_eq!(column(&json["tests"], "/cluster_size"), ["3", "3"]);
    assert!(!text(&json["tests"][0]["code"]).contains("x = 1"));
    let first = server.requests().remove(0);
    let prompt = first.prompt();
    assert!(
        first.body["temperature"] == 0.7
            && prompt.contains("Example 2")
            && prompt.contains("Its stack trace:\n```\nTraceback")
    );
    reproduce(&repo, &flags).assert(0, "written by a model");

    let bare = format!("reproduce --python .buggy/env/bin/python {flags}");
    run(program(repo.root()).env("PATH", "/nowhere").args(bare.split(' ')))
        .assert(3, "were not run")
        .assert(3, "Ran 0 candidates");
}

#[test]
fn a_python_function_is_called_by_its_module() {
    let repo = project();
    repo.write(
        "src/pack/split.py",
        "import torch\n\n\ndef part(x: torch.Tensor, *, parts: int):\n    return len(x) // parts\n",
    );
    repo.write("audit.json", repo.review("audit src --min-confidence low").stdout);
    reproduce(&repo, "--findings audit.json").assert(1, "ZeroDivisionError").assert(1, "part(x, parts=0)");
    reproduce(&repo, "--findings audit.json --output json=audit.json").assert(2, "both an input and an output");
    repo.write("code.md", "```\nimport jax\njax.f()\n```");
    reproduce(&repo, "--report code.md").assert(2, "--python lacks the library");
}
