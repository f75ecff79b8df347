"""Says what tells one build of some modules from another, without importing them."""

import importlib.util
from pathlib import Path

from .process import Json, reply, serve


def answer(request: Json) -> None:
    for name in request["modules"]:
        spec = importlib.util.find_spec(name.split(".")[0])
        if not spec:
            raise ModuleNotFoundError(f"the build has no {name}")
        homes = [Path(home) for home in spec.submodule_search_locations or []]
        files = [file for home in homes for pattern in ("*.py", "*.so*", "lib/*torch*") for file in home.glob(pattern)]
        reply(
            {str(file): file.stat().st_mtime_ns for file in sorted(files or [Path(spec.origin or "")]) if file.exists()}
        )


if __name__ == "__main__":
    serve(answer)
