"""Tests against the real tools that run or read the gate. `.ci/run` installs them and sets TENSORGUARD."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

PROJECT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ["TENSORGUARD"]).resolve()
GUARD = '  TORCH_CHECK(parts > 0, "parts must be positive");\n'
# A sketch of one real operator: its declaration, and the read that it does not check.
BOXES_DECLARATION = """REGISTER_OP("DrawBoundingBoxes")
    .Input("images: T").Input("boxes: float").Output("output: T").Attr("T: {float, half} = DT_FLOAT");
"""
BOXES_KERNEL = """#include "tensorflow/core/framework/op_kernel.h"
namespace tensorflow {
class BoxesOp : public OpKernel {
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* context) override {
    const Tensor& pictures = context->input(0);
    const int64_t channels = pictures.dim_size(3);
    OP_REQUIRES(context, channels == 3, errors::InvalidArgument("three channels"));
    OP_REQUIRES(context, context->input(1).dims() == 3, errors::InvalidArgument("a batch of boxes"));
  }
};
REGISTER_KERNEL_BUILDER(Name("DrawBoundingBoxes").Device(DEVICE_CPU), BoxesOp);
}
"""


def operator(name, guard=""):
    return (
        f"int64_t {name}(const at::Tensor& self, int64_t parts) {{\n{guard}  return self.numel() / parts;\n}}\n\n"
        f'TORCH_LIBRARY_FRAGMENT(demo, m) {{\n  m.def("{name}", {name});\n}}\n\n'
    )


class Folder:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)

    def run(self, *command, status=0, **variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GITHUB_", "CI_", "PRE_COMMIT_"))}
        identity = {f"GIT_{who}_{key}": "test" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
        search = {"PATH": f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}"}
        environment = inherited | identity | search | {name: str(value) for name, value in variables.items()}
        done = subprocess.run(command, cwd=self.path, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)
        return self

    def commit(self):
        self.run("git", "add", "-A")
        self.run("git", "commit", "-qm", "Change")
        return self.run("git", "rev-parse", "HEAD").strip()


@pytest.fixture
def repo(tmp_path):
    folder = Folder(tmp_path / "repo")
    folder.run("git", "init", "-qb", "main")
    folder.write("op.cpp", operator("first", GUARD) + operator("second", GUARD)).commit()
    return folder


@pytest.fixture
def tensorflow_repo(repo):
    repo.write("tensorflow/core/ops/ops.cc", BOXES_DECLARATION)
    return repo.write("tensorflow/core/kernels/boxes.cc", BOXES_KERNEL)


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def leave_out(folder, _names):
    return [".git", "target"] if Path(folder) == PROJECT else []


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """The project's files as they are now, in a repository of their own."""
    copy = Folder(tmp_path_factory.mktemp("project"))
    shutil.copytree(PROJECT, copy.path, ignore=leave_out, dirs_exist_ok=True)
    copy.run("git", "init", "-qb", "main")
    copy.revision = copy.commit()
    return copy
