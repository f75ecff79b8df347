"""`reproduce` on a real PyTorch, with sketches of its source that state facts about it."""

import json
import os

import pytest

TABLE = """- func: smooth_l1_loss(Tensor self, Tensor target, int reduction=Mean, float beta=1.0) -> Tensor
  dispatch:
    CPU, CUDA: bent_loss
- func: huber_loss(Tensor self, Tensor target, int reduction=Mean, float delta=1.0) -> Tensor
  dispatch:
    CPU, CUDA: clipped_loss
- func: softshrink(Tensor self, Scalar lambd=0.5) -> Tensor
  dispatch:
    CPU, CUDA: shrink
- func: avg_pool3d.out(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None, *, Tensor(a!) out) -> Tensor(a!)
  dispatch:
    CPU: average_out
- func: _masked_softmax(Tensor self, Tensor mask, int? dim=None, int? mask_type=None) -> Tensor
  dispatch:
    CPU: masked_shares
- func: reflection_pad1d(Tensor self, SymInt[2] padding) -> Tensor
  dispatch:
    CUDA: mirror_cuda
"""
KERNELS = """#include <ATen/ATen.h>
Tensor bent_loss(const Tensor& input, const Tensor& target, int64_t reduction, double beta) {
  TORCH_CHECK(beta >= 0);
  return input;
}
Tensor clipped_loss(const Tensor& input, const Tensor& target, int64_t reduction, double delta) {
  TORCH_CHECK(delta > 0);
  return input;
}
Tensor shrink(const Tensor& input, const Scalar& lambd) {
  TORCH_CHECK(input.dim() <= 1);
  return input;
}
Tensor& average_out(const Tensor& input, IntArrayRef window, IntArrayRef stride, IntArrayRef padding, bool rounds_up,
                    bool counts_padding, std::optional<int64_t> divisor, Tensor& output) {
  float* means = output.data_ptr<float>();
  for (int64_t i = 0; i < output.numel(); ++i) means[i] = 0;
  return output;
}
Tensor masked_shares(const Tensor& input, const Tensor& mask, std::optional<int64_t> dim, std::optional<int64_t> kind) {
  const Tensor dense = input.contiguous();
  Tensor result = at::empty_like(input);
  float* shares = result.data_ptr<float>();
  for (int64_t i = 0; i < dense.numel(); ++i) shares[i] = i;
  return result;
}
"""
ON_GPU = """#include <ATen/ATen.h>
__global__ void mirror_kernel(float* rows, int width) {
  rows[blockIdx.x * width] = 0;
}
Tensor mirror_cuda(const Tensor& self, IntArrayRef padding) {
  Tensor result = at::empty_like(self);
  mirror_kernel<<<64, 1>>>(result.data_ptr<float>(), 4);
  return result;
}
"""
DECOMPOSITIONS = """import torch
table = get_decompositions([aten.smooth_l1_loss, aten.huber_loss, aten.softshrink])

@register_decomposition(aten.smooth_l1_loss)
def bent(x, target, reduction, beta):
    return x - target

@register_decomposition(aten.huber_loss)
def clipped(x, target, reduction, delta):
    return x - target

@register_decomposition(aten.softshrink)
def shrink(x, lambd):
    return x - lambd
"""


@pytest.fixture
def python():
    return os.environ["TORCH_PYTHON"]


def test_findings_that_end_in_no_crash_are_tried_by_comparison(repo, python):
    native = "aten/src/ATen/native"
    repo.write(f"{native}/native_functions.yaml", TABLE).write(f"{native}/Loss.cpp", KERNELS)
    repo.write(f"{native}/cuda/Pad.cu", ON_GPU).write("torch/_decomp/decompositions.py", DECOMPOSITIONS)
    repo.write("found.json", repo.run("tensorguard", "audit", "--no-precedents", "--format", "json"))
    command = ["reproduce", "--findings", "found.json", "--python", python, "--format", "json"]
    report = json.loads(repo.run("tensorguard", *command, status=1))
    trials = {finding["function"]: finding["trial"] for finding in report["findings"]}

    assert {function: trial["verdict"] for function, trial in trials.items()} == {
        "bent": "confirmed",
        "average_out": "confirmed",
        "masked_shares": "confirmed",
        # The real decomposition has this check, and the real kernel lacks the next.
        "clipped": "refuted",
        "shrink": "refuted",
        "mirror_kernel": "out_of_reach",
    }
    assert "computes a result" in trials["bent"]["detail"] and "eager mode accepts" in trials["shrink"]["detail"]
    assert "was not run" in trials["mirror_kernel"]["detail"] and "2**32" in trials["mirror_kernel"]["test"]

    assert len(report["tests"]) == 3
    prefix = os.path.dirname(os.path.dirname(python))
    for test in report["tests"]:
        repo.write("away/control.py", test["control"]).run(python, "away/control.py")
        repo.write("away/test.py", test["code"]).run(python, "away/test.py", status=1, CONDA_PREFIX=prefix)
