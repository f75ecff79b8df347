"""Says what tells one build of PyTorch from another, without importing it."""

import importlib.util
from pathlib import Path

from .process import Json, reply, serve


def answer(_request: Json) -> None:
    spec = importlib.util.find_spec("torch")
    if not spec or not spec.origin:
        raise ModuleNotFoundError("the build has no torch")
    home = Path(spec.origin).parent
    files = sorted([*home.glob("*.py"), *home.glob("*.so"), *home.glob("lib/*torch*")])
    reply({str(file): file.stat().st_mtime_ns for file in files})


if __name__ == "__main__":
    serve(answer)
