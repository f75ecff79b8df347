"""Makes `import` take given texts in place of the build's own files, and notes which patches are run."""

import ast
import builtins
import importlib.machinery
import linecache
import sys
import types
from collections.abc import Callable
from typing import Any

from .process import Json

MARKER = "__tensorguard_reached__"


def instrument(source: str, path: str, patches: list[Json]) -> types.CodeType:
    """Compiles `source` with a call of the marker before the statement of each patch that is in a function."""
    tree = ast.parse(source, path)
    functions = [node for node in ast.walk(tree) if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))]
    nodes = [node for function in functions for node in ast.walk(function)]
    blocks = [getattr(node, field, None) for node in nodes for field in ("body", "orelse", "finalbody")]
    statements = [(block, each) for block in blocks if isinstance(block, list) for each in block]
    for patch in patches:
        around = [(block, each) for block, each in statements if each.lineno <= patch["first"] <= each.end_lineno]
        if around:
            block, statement = max(around, key=lambda place: place[1].lineno)
            marker = ast.parse(f"{MARKER}({patch['finding']})").body[0]
            block.insert(block.index(statement), ast.increment_lineno(marker, statement.lineno - 1))
    return compile(tree, path, "exec", dont_inherit=True)


class Loader(importlib.machinery.SourceFileLoader):
    file: Json

    def get_code(self, fullname: str) -> types.CodeType:
        text = self.file["text"].removeprefix("\ufeff")
        # A tracing compiler reads a function's source.
        linecache.cache[self.path] = (len(text), None, text.splitlines(keepends=True), self.path)
        return instrument(text, self.path, self.file["patches"])


class Finder:
    def __init__(self, files: dict[str, Json]) -> None:
        self.files = files

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        specs = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None) if name in self.files else None
        if spec and spec.origin:
            spec.loader = loader = Loader(name, spec.origin)
            loader.file = self.files[name]
        return spec


def replace_modules(files: dict[str, Json], on_reached: Callable[[int], None]) -> None:
    setattr(builtins, MARKER, on_reached)
    sys.meta_path.insert(0, Finder(files))
