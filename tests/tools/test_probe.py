"""`probe` on a real PyTorch and a real TensorFlow, with sketches of their source that state facts about them."""

import importlib
import json
import os
import runpy
import signal
import subprocess
import sys
import time

import pytest
from conftest import PROGRAM, PROJECT

NATIVE = "aten/src/ATen/native"
TABLE = """- func: pixel_shuffle(Tensor self, int upscale_factor) -> Tensor
  dispatch:
    CPU: pixel_shuffle_cpu
- func: channel_shuffle(Tensor self, SymInt groups) -> Tensor
  dispatch:
    CPU: channel_shuffle
"""
OTHER = """#include <ATen/ATen.h>
Tensor channel_shuffle(const Tensor& self, int64_t groups) {
  return regrouped(self, groups);
}
"""
SHUFFLE = """Tensor pixel_shuffle_cpu(const Tensor& input, int64_t factor) {
  return rearranged(input, factor);
}
"""
OP_INFOS = """import torch
from core import ErrorInput, OpInfo, SampleInput

op_db = [
    OpInfo(
        "nn.functional.pixel_shuffle",
        supports_out=False,
    ),
]
"""
CORE = """def SampleInput(*arguments):
    return arguments
def ErrorInput(sample, **expected):
    return sample
def OpInfo(name, **fields):
    return fields
"""
OPTIMISERS = """#include "tensorflow/core/framework/op_kernel.h"
namespace tensorflow {
class ApplyGradientDescentOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override { Descend(ctx); }
};
class ApplyAdagradOp : public OpKernel {
  void Compute(OpKernelContext* ctx) override { Adapt(ctx); }
};
}
"""
EXTENSION = """import ctypes, torch
library = torch.library.Library("demo", "DEF")
library.define("take(Tensor rows, Tensor index, str order) -> Tensor")
def take(rows, index, order):
    if order != "as given" or index.dtype != torch.int64 or rows.dim() != 1 or not rows.numel():
        raise ValueError("no")
    if index.numel() and index.max() >= len(rows):
        ctypes.string_at(8)
    return rows[index]
library.impl("take", take, "CPU")
library.define("take_untested(Tensor rows, Tensor index, str order) -> Tensor")
library.impl("take_untested", take, "CPU")
"""
EXTENSION_TESTS = """import unittest, torch, demo
class Take(unittest.TestCase):
    def test_last(self):
        torch.ops.demo.take(torch.ones(4), torch.tensor([0, 3]), "as given")
        torch.ops.demo.take(torch.ones(7), torch.tensor([6, 1, 1]), "as given")
"""
LOSS_TABLE = """- func: smooth_l1_loss(Tensor self, Tensor target, int reduction=Mean, float beta=1.0) -> Tensor
  dispatch:
    CPU: bent_loss
"""
LOSS = """#include <ATen/ATen.h>
Tensor bent_loss(const Tensor& input, const Tensor& target, int64_t reduction, double beta) {
  TORCH_CHECK(CHECKED);
  return input;
}
"""
DECOMPOSITION = """import torch
table = get_decompositions([aten.smooth_l1_loss])

@register_decomposition(aten.smooth_l1_loss)
def bent(x, target, reduction, beta):
    return x - target
"""
BINDING = """#include <pybind11/pybind11.h>
PYBIND11_MODULE(shares, m) {
  m.def("share", [](int total, int parts) { return total / parts; }, pybind11::arg("total"), pybind11::arg("parts"));
}
"""


@pytest.fixture
def torch_python():
    return os.environ["TORCH_PYTHON"]


def probe(repo, python, *arguments, status=1, **variables):
    command = ["tensorguard", "probe", *arguments, "--python", python, "--format", "json"]
    return json.loads(repo.run(*command, status=status, XDG_CACHE_HOME=repo.path.parent / "cache", **variables))


def test_failures_repeat_outside_the_tool_and_from_the_seed(repo, torch_python):
    names = ["torch.nn.functional.pixel_shuffle", "aten::batch_norm_update_stats", "Tensor.neg"]
    result = probe(repo, torch_python, *names)
    assert (result["operators"], result["reached"]) == (3, 3)
    found = {(each["operator"].split(".")[-1], each["outcome"], each["argument"]): each for each in result["failures"]}
    crash, silent = (
        found["pixel_shuffle", "signal", "upscale_factor"],
        found["batch_norm_update_stats", "wrong_result", "running_var"],
    )
    assert crash["condition"] == "upscale_factor <= 2147483647" and "check_pixel_shuffle_shapes" in crash["cause"]
    assert all(name != "neg" or outcome != "wrong_result" for name, outcome, _ in found)
    for failure, status in [(crash, -signal.SIGFPE), (silent, 1)]:
        repo.run(torch_python, "-c", failure["control"])
        repo.run(torch_python, "-c", failure["code"], status=status)
    assert probe(repo, torch_python, names[0])["failures"] == [
        each for each in result["failures"] if "pixel" in each["operator"]
    ]


def test_a_failure_becomes_a_finding_with_a_patch_and_an_error_input(repo, torch_python):
    repo.write(f"{NATIVE}/native_functions.yaml", TABLE).write(f"{NATIVE}/Shuffle.cpp", OTHER + SHUFFLE)
    repo.write("infos/table.py", OP_INFOS).write("infos/core.py", CORE).commit()
    result = probe(repo, torch_python, "pixel_shuffle", "--repo", ".", "--fix", "--output", "patch=../tests.patch")
    [finding] = [each for each in result["findings"] if each["property"] == "overflow"]
    assert (finding["function"], finding["evidence"]) == ("pixel_shuffle_cpu", ["run"])
    assert finding["condition"] == "factor <= std::numeric_limits<int32_t>::max()"
    # A condition that only runs support is not applied.
    assert not finding["fix"]["checked"] and repo.run("git", "status", "--short") == ""

    repo.run("git", "apply", "../tests.patch")
    replay = (
        "import table\nfor call in table.op_db[0]['error_inputs_func'](None, 'cpu'): table.torch.pixel_shuffle(*call)"
    )
    repo.run(torch_python, "-c", replay, status=-signal.SIGFPE, PYTHONPATH="infos")
    probe(repo, torch_python, "pixel_shuffle", "--repo", ".", "--fix", "--unsafe-fixes", status=0)
    assert "factor <= std::numeric_limits" in (repo.path / NATIVE / "Shuffle.cpp").read_text()


def test_a_scan_blocks_on_a_new_operator_that_crashes_and_not_on_an_old_one(repo, torch_python):
    scan = ["tensorguard", "scan", "--no-precedents", "--python", torch_python]
    repo.write(f"{NATIVE}/native_functions.yaml", TABLE).write(f"{NATIVE}/Shuffle.cpp", OTHER).commit()
    repo.write(f"{NATIVE}/Shuffle.cpp", OTHER + SHUFFLE)
    assert "high[failing-call]" in repo.run(*scan, status=1)
    assert "failing-call" not in repo.run(*scan, "--probe-seconds", "0")
    repo.commit()
    repo.write(f"{NATIVE}/Shuffle.cpp", OTHER + SHUFFLE.replace("rearranged", "shuffled"))
    assert "may be older than the change" in repo.run(*scan)


def test_an_extension_gets_its_valid_calls_from_its_tests(repo, torch_python):
    repo.write("demo/__init__.py", EXTENSION).write("test/test_take.py", EXTENSION_TESTS)
    alone = probe(repo, torch_python, "--import", "demo", status=3, PYTHONPATH=repo.path)
    assert alone["reached"] == 0 and "no valid call" in alone["skipped"][0]["reason"]
    result = probe(repo, torch_python, "--import", "demo", "--repo", ".", PYTHONPATH=repo.path)
    conditions = [(each["operator"].split(".")[-1], each["condition"]) for each in result["failures"]]
    assert {("take", "numel(rows) > max(index)"), ("take_untested", "numel(rows) > max(index)")} <= set(conditions)


def test_a_handle_of_the_wrong_shape_is_tried(repo):
    python = os.environ["TENSORFLOW_PYTHON"]
    failure = probe(repo, python, "tf.raw_ops.LookupTableSizeV2")["failures"][0]
    assert (failure["outcome"], failure["argument"]) == ("signal", "table_handle")
    assert failure["condition"] == "numel(table_handle) == 1"
    repo.run(python, "-c", failure["control"])
    repo.run(python, "-c", failure["code"], status=-signal.SIGABRT)


def test_a_condition_is_learnt_that_a_check_can_ask_of_every_valid_call(monkeypatch):
    monkeypatch.syspath_prepend(PROJECT / "src/reproduce")
    conditions = importlib.import_module("scripts.probe.conditions")
    tensor, measure = conditions.Tensor, conditions.Measure
    along_last = conditions.Condition(measure("size", "offsets", measure("rank", "rows")), ">", 0)
    assert not along_last.refuses({"offsets": tensor((3,)), "rows": tensor((4,))})
    assert along_last.refuses({"offsets": tensor((3,)), "rows": tensor((4, 2))})

    empty = {"rows": tensor((0,)), "offsets": tensor((0,), "int64")}
    valid = {"rows": tensor((4,)), "offsets": tensor((3,), "int64")}
    evidence = conditions.Evidence([valid, empty, valid | {"rows": tensor((2,))}], [], [])
    learnt = conditions.separating("offsets", valid, valid | {"offsets": empty["offsets"]}, evidence)
    assert str(learnt) == "numel(rows) == 0 or numel(offsets) > 0"

    # Only an empty index fails. A short one passes, and no run shows it to read past its end.
    valid = {"rows": tensor((4,)), "index": tensor((4,), "int64")}
    short, none = (valid | {"index": tensor((size,), "int64")} for size in (2, 0))
    evidence = conditions.Evidence([valid, {"rows": tensor((0,)), "index": none["index"]}], [short], [])
    assert str(conditions.separating("index", valid, none, evidence)) == "index.shape == rows.shape"
    harmless = evidence._replace(stays_within=lambda call: call is short)
    assert str(conditions.separating("index", valid, none, harmless)) == "numel(rows) == 0 or numel(index) > 0"

    # A count of 1 is too small as well, and passed by luck.
    valid = {"index": tensor((3,), "int64", (0, 1, 3)), "count": None}
    evidence = conditions.Evidence([valid], [valid | {"count": 1}, valid | {"count": 6}], [])
    assert str(conditions.separating("count", valid, valid | {"count": 2}, evidence)) == "count > max(index)"


def test_twins_are_one_finding(repo):
    repo.write("tensorflow/core/kernels/optimisers.cc", OPTIMISERS)
    names = ["ResourceApplyGradientDescent", "tf.raw_ops.ResourceApplyAdagrad"]
    result = probe(repo, os.environ["TENSORFLOW_PYTHON"], *names, "--repo", ".")
    assert result["operators"] == 2 and not result["skipped"]
    [lead] = [each for each in result["findings"] if each["property"] == "dtype"]
    assert {each["function"].split("::")[0] for each in [lead, *lead["also"]]} == {
        "ApplyGradientDescentOp",
        "ApplyAdagradOp",
    }


def test_a_report_that_names_a_public_function_is_reproduced(repo):
    repo.write("report.md", "tf.image.draw_bounding_boxes aborts if `images` is one image.")
    flags = ["--report", "report.md", "--python", os.environ["TENSORFLOW_PYTHON"], "--format", "json"]
    first = json.loads(repo.run("tensorguard", "reproduce", *flags))["tests"][0]
    assert first["outcome"] == "signal" and "DrawBoundingBoxes" in first["code"]


def test_a_killed_run_goes_on_from_its_journal(repo, torch_python):
    names, cache = (
        ["pixel_shuffle", "pixel_unshuffle", "col2im", "im2col", "segment_reduce"],
        repo.path.parent / "cache",
    )
    command = [PROGRAM, "probe", *names, "--python", torch_python, "--format", "json"]
    variables = os.environ | {"XDG_CACHE_HOME": str(cache)}
    with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL) as first:
        while not any(path.read_text().count("\n") > 1 for path in cache.rglob("*.jsonl")):
            assert first.poll() is None
            time.sleep(0.01)
        first.kill()
    resumed = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    assert "going on from" in resumed.stderr and not list(cache.rglob("*.jsonl"))
    assert json.loads(resumed.stdout)["failures"] == probe(repo, torch_python, *names)["failures"]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["torch.add", "--python", sys.executable], 2, "has no module torch"),
        (["torch.no_such_thing"], 2, "has no operator or function `torch.no_such_thing`"),
        (["os.remove"], 2, "has no operator or function"),
        (["--import", "no_such_module"], 2, "no_such_module"),
        (["--import", "json"], 2, "json has no operators"),
        (["from_file"], 3, "left out, since it reads or writes files"),
        (["--seconds", "1", "--fail-on", "never"], 3, "the time ran out"),
    ],
)
def test_what_cannot_be_probed_is_never_green(repo, torch_python, arguments, status, words):
    python = [] if "--python" in arguments else ["--python", torch_python]
    done = subprocess.run([PROGRAM, "probe", *arguments, *python], capture_output=True, text=True, check=False)
    assert done.returncode == status and words in done.stdout + done.stderr


def test_a_link_among_the_librarys_folders_does_not_cost_the_sandbox(repo, torch_python):
    # NVIDIA's containers have such a link.
    repo.write("driver/lib64/libdriver.so", "")
    (repo.path / "driver/lib").symlink_to("lib64")
    folders = os.pathsep.join(str(repo.path / it) for it in ("driver", "driver/lib"))
    arguments = ["Tensor.neg", "--fail-on", "never"]
    with_link, without = (probe(repo, torch_python, *arguments, status=0, LD_LIBRARY_PATH=it) for it in (folders, ""))
    assert with_link["summary"]["notes"] == without["summary"]["notes"]


def test_only_a_fault_of_the_device_is_a_device_error():
    endings = runpy.run_path(str(PROJECT / "src/reproduce/scripts/endings.py"))
    hint = "\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions."
    outcomes = {
        "invalid argument": "clean_error",
        "out of memory": "over_limit",
        "an illegal memory access was encountered": "device_error",
        "device-side assert triggered": "device_error",
    }
    assert {it: endings["classify"](RuntimeError(f"CUDA error: {it}{hint}"), "")[0] for it in outcomes} == outcomes
    printed = "/src/Pick.cu:15: pick: block: [0,0,0], thread: [1,0,0] Assertion `at < size` failed.\n"
    message = endings["with_device_assertion"](f"failed{hint}", printed[8:] + printed)
    assert message == "failed: /src/Pick.cu:15: Assertion `at < size` failed."


def test_a_pybind11_function_is_probed(repo, torch_python):
    repo.write("shares.cpp", BINDING)
    paths = "import sysconfig, torch; print(sysconfig.get_path('include'), torch.__path__[0] + '/include', sysconfig.get_path('data') + '/include')"
    includes = [f"-I{path}" for path in repo.run(torch_python, "-c", paths).split()]
    repo.run("c++", "-std=c++17", "-shared", "-fPIC", *includes, "shares.cpp", "-o", "shares.so")
    result = probe(repo, torch_python, "--import", "shares", PYTHONPATH=repo.path)
    [failure] = [each for each in result["failures"] if each["argument"] == "parts"]
    assert (failure["outcome"], failure["condition"]) == ("signal", "parts != 0")
    repo.run(torch_python, "-c", failure["code"], status=-signal.SIGFPE, PYTHONPATH=repo.path)


def test_compiled_code_that_accepts_a_refused_call_is_a_lost_check(repo):
    python, arguments = os.environ["TENSORFLOW_PYTHON"], ["tf.raw_ops.UnsortedSegmentSum", "tf.raw_ops.Neg"]
    failures = probe(repo, python, *arguments, "--against", "compile")["failures"]
    [lost, *_] = [each for each in failures if each["outcome"] == "lost_check"]
    assert (lost["operator"], lost["argument"]) == ("tf.raw_ops.UnsortedSegmentSum", "segment_ids")
    assert all("Neg" not in each["operator"] for each in failures)
    repo.run(python, "-c", lost["control"])
    repo.run(python, "-c", lost["code"], status=1)


@pytest.mark.parametrize(
    ("check", "rule"),
    [('beta >= 0, "smooth_l1_loss does not support negative"', "lost-under-compile"), ("true", "failing-call")],
)
def test_a_lost_check_is_placed_in_the_decomposition(repo, torch_python, check, rule):
    repo.write(f"{NATIVE}/native_functions.yaml", LOSS_TABLE).write(
        f"{NATIVE}/Loss.cpp", LOSS.replace("CHECKED", check)
    )
    repo.write("torch/_decomp/decompositions.py", DECOMPOSITION)
    result = probe(repo, torch_python, "aten::smooth_l1_loss", "--against", "compile", "--repo", ".", "--ungrouped")
    [finding] = [each for each in result["findings"] if "beta" in each["subjects"]]
    assert (finding["rule"], finding["function"], finding["condition"]) == (rule, "bent", "beta >= 0")
    assert finding["trial"]["verdict"] == "confirmed"
