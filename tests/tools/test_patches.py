"""`--python` on real builds."""

import json
import os

# The real `tril` takes a diagonal of 0, and the real `chunk` takes no count of 0.
TABLE = "\n- func: tril(Tensor self, int diagonal=0) -> Tensor\n\n- func: chunk(Tensor self, int chunks, int dim=0) -> Tensor[]\n"
NATIVE = """#include <ATen/core/Tensor.h>
namespace at::native {
int64_t tril(const Tensor& self, int64_t diagonal) {
  return self.numel() / diagonal;
}
int64_t chunk(const Tensor& self, int64_t chunks, int64_t dim) {
  return self.numel() / chunks;
}
}
"""


def fixes(repo, python, **variables):
    flags = ["--no-precedents", "--fail-on", "never", "--format", "json", "--python", python]
    result = json.loads(repo.run("tensorguard", "audit", *flags, **variables))
    assert "no sandbox" not in str(result["summary"]["notes"])
    return [finding["fix"] for finding in result["findings"]]


def test_a_patch_is_compiled_and_tried_on_the_real_tensorflow(tensorflow_repo):
    [fix] = fixes(tensorflow_repo, os.environ["TENSORFLOW_PYTHON"])
    assert fix["checked"] and fix["verified"] == ["proof", "compiler", "valid_calls"]


def test_a_patch_that_refuses_an_op_info_sample_is_a_suggestion(repo, tmp_path):
    repo.write("aten/src/ATen/native/native_functions.yaml", TABLE).write("aten/src/ATen/native/Parts.cpp", NATIVE)
    tril, chunk = fixes(repo, os.environ["TORCH_PYTHON"], TENSORGUARD_CACHE=tmp_path / "cache")
    assert not tril["checked"] and "it refuses `torch.ops.aten.tril(" in tril["caveat"]
    assert chunk["checked"] and chunk["verified"] == ["proof", "compiler", "valid_calls"]
