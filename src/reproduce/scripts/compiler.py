"""Compiles one C++ file against the build's headers, for its syntax and types alone."""

import contextlib
import importlib.util
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

from .process import Json, reply, serve

SECONDS = 600
TENSORFLOW_DEPENDENCIES = ["gemmlowp", "com_googlesource_code_re2", "farmhash_archive/src"]
# Where a library keeps its headers, and the definitions with which its own kernels are built.
LIBRARIES = {
    "torch": (
        ["include", "include/torch/csrc/api/include"],
        ["-DAT_PER_OPERATOR_HEADERS", "-DCPU_CAPABILITY=DEFAULT", "-DCPU_CAPABILITY_DEFAULT"],
    ),
    "tensorflow": (["include", *(f"include/external/{name}" for name in TENSORFLOW_DEPENDENCIES)], []),
    "jaxlib": (["include"], []),
}


def build_flags() -> list[str]:
    flags, standards = [], ["17"]
    for name, (folders, definitions) in LIBRARIES.items():
        spec = importlib.util.find_spec(name)
        if spec and spec.origin:
            home = Path(spec.origin).parent
            flags += [f"-I{home / folder}" for folder in folders] + definitions
            with contextlib.suppress(OSError):
                standards += re.findall(r"-std=c\+\+(\d\d)", (home / "utils/cpp_extension.py").read_text())
    flags += [f"-I{sysconfig.get_path('include')}", f"-idirafter{sys.prefix}/include"]
    # Apple's compiler has no OpenMP.
    return [f"-std=c++{max(standards)}", *flags, *(["-fopenmp"] if sys.platform == "linux" else [])]


def source_flags(path: Path) -> list[str]:
    """The repository supplies the headers that the build does not ship."""
    root = os.environ["TENSORGUARD_SOURCE"]
    folders = [Path(root, parent, below) for parent in reversed(path.parents) for below in ("", "include")]
    return [f"-iquote{Path(root, path.parent)}", *(f"-idirafter{folder}" for folder in folders)] if root else []


def answer(request: Json) -> None:
    path = Path(request["path"])
    copy = Path("copy", path.name)
    copy.parent.mkdir()
    copy.write_text(request["text"])
    command = [*shlex.split(request["compiler"]), *build_flags(), *source_flags(path), *shlex.split(request["flags"])]
    command += ["-fsyntax-only", "-x", "c++", str(copy)]
    done = subprocess.run(command, capture_output=True, errors="replace", timeout=SECONDS, check=False)
    errors = re.findall(r"\berror: (.*)", done.stderr) or [f"the compiler ended with status {done.returncode}"]
    marks = re.findall(rf"warning: (?:#warning )?{request['mark']} (\d+)", done.stderr)
    reply({"error": errors[0] if done.returncode else None, "marks": [int(mark) for mark in marks]})


if __name__ == "__main__":
    serve(answer)
