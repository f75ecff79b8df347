"""`--gpu`, on an extension that is built for the test. CUDA_PYTHON names a Python with PyTorch, nvcc and a GPU of 24 GB."""

import json
import os

import pytest

pytestmark = pytest.mark.skipif("CUDA_PYTHON" not in os.environ, reason="needs a GPU")

KERNELS = """#include <ATen/ATen.h>
#include <torch/library.h>

__global__ void double_rows_kernel(const float* input, float* output, int width) {
  const int row = blockIdx.x;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    output[row * width + i] = 2 * input[row * width + i];
  }
}

at::Tensor double_rows(const at::Tensor& self) {
  TORCH_CHECK(self.dim() == 2 && self.numel() > 0 && self.is_contiguous(), "expected a dense matrix");
  at::Tensor result = at::zeros_like(self);
  double_rows_kernel<<<self.size(0), 32>>>(self.data_ptr<float>(), result.data_ptr<float>(), self.size(1));
  return result;
}

__global__ void pick_kernel(const float* input, float* output, int64_t index) {
  *output = input[index];
}

at::Tensor pick(const at::Tensor& self, int64_t index) {
  TORCH_CHECK(self.numel() > 0 && self.is_contiguous(), "expected a dense tensor");
  at::Tensor result = at::zeros({}, self.options());
  pick_kernel<<<1, 1>>>(self.data_ptr<float>(), result.data_ptr<float>(), index);
  return result;
}

TORCH_LIBRARY(rows, m) {
  m.def("double_rows(Tensor self) -> Tensor");
  m.def("pick(Tensor self, int index) -> Tensor");
}

TORCH_LIBRARY_IMPL(rows, CUDA, m) {
  m.impl("double_rows", double_rows);
  m.impl("pick", pick);
}
"""
BUILD = """from torch.utils.cpp_extension import load
load("rows", ["rows.cu"], build_directory="built", is_python_module=False)
"""
LOADER = """import os, torch
torch.ops.load_library(os.path.join(os.path.dirname(__file__), "rows.so"))
"""


class Extension:
    def __init__(self, repo):
        self.repo, self.python = repo, os.environ["CUDA_PYTHON"]
        repo.write("rows.cu", KERNELS).write("built/row_ops.py", LOADER).write(".gitignore", "built\n")
        self.build()

    def build(self):
        self.repo.run(self.python, "-c", BUILD)

    def report(self, *arguments, status):
        on_build = ["--gpu", "--python", self.python, "--import", "row_ops", "--format", "json"]
        return json.loads(self.repo.run("tensorguard", *arguments, *on_build, status=status, PYTHONPATH="built"))

    def run(self, code, status):
        self.repo.write("away/call.py", code).run(self.python, "away/call.py", status=status, PYTHONPATH="built")


def test_an_overflow_is_confirmed_and_its_test_passes_with_the_patch(repo):
    extension, audit = Extension(repo), ["tensorguard", "audit", "--rule", "index-overflow", "--no-precedents"]
    repo.write("built/found.json", repo.run(*audit, "--format", "json"))
    report = extension.report("reproduce", "--findings", "built/found.json", status=1)
    assert {finding["trial"]["verdict"] for finding in report["findings"]} == {"confirmed"}
    test = report["tests"][0]
    extension.run(test["control"], status=0)
    extension.run(test["code"], status=1)
    repo.run(*audit, "--fix", "--unsafe-fixes")
    extension.build()
    extension.run(test["code"], status=0)


def test_a_probe_reports_an_illegal_access(repo):
    extension = Extension(repo)
    failures = extension.report("probe", "rows::pick", status=1)["failures"]
    failure = next(each for each in failures if each["outcome"] == "device_error")
    assert failure["argument"] == "index" and "illegal memory access" in failure["message"]
    extension.run(failure["control"], status=0)
    extension.run(failure["code"], status=1)
