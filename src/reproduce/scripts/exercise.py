"""Makes calls on one version of some Python files, and prints how each that concerns a patch ended.

With `only`, it makes the calls of these tasks and prints them all.
"""

# Its purpose is to run arbitrary code and to report whatever that raises.
# ruff: noqa: BLE001

import ast
import contextlib
import doctest
import functools
import importlib
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Union

from .libraries.op_infos import Calls, databases, samples
from .loader import replace_modules
from .process import IMPORT_SECONDS, Json, reply, run_tasks, serve

# The rest of an operator's samples are run only if one of the first gets to a patch.
FIRST_SAMPLES = 8
# Examples in docstrings take these names for granted.
ALIASES = {
    "torch": "torch",
    "nn": "torch.nn",
    "F": "torch.nn.functional",
    "tf": "tensorflow",
    "jax": "jax",
    "jnp": "jax.numpy",
    "lax": "jax.lax",
    "np": "numpy",
}

Definition = Union[ast.FunctionDef, ast.ClassDef]  # noqa: UP007, since a build may have Python 3.9


class Task(NamedTuple):
    name: str
    calls: Calls
    patience: int = sys.maxsize
    # The patches to blame for a failure, where the calls only compile them.
    suspects: Sequence[int] = ()


def single(name: str, call: Callable[[], object], suspects: Sequence[int] = ()) -> Task:
    return Task(name, iter([(name, call)]), suspects=suspects)


def examples(module: str, owner: str, docstring: str) -> Calls:
    scope = {alias: sys.modules[name] for alias, name in ALIASES.items() if name in sys.modules}
    scope |= vars(sys.modules[module])
    for number, example in enumerate(doctest.DocTestParser().get_examples(docstring), 1):
        yield f"example {number} of {owner}, `{example.source.strip()}`", functools.partial(exec, example.source, scope)


def script(module: str, function: str) -> None:
    sys.modules["torch"].jit.script(vars(sys.modules[module])[function])


def held_by(node: Definition, patches: list[Json]) -> list[int]:
    return [patch["finding"] for patch in patches if node.lineno <= patch["first"] <= (node.end_lineno or 0)]


def leading_to(patches: list[Json], definitions: list[Definition]) -> list[Definition]:
    """The functions and classes that hold a patch, and those that name one of these, at any remove."""
    found = [each for each in definitions if held_by(each, patches)]
    names = {
        each: {getattr(node, "id", None) or getattr(node, "attr", None) for node in ast.walk(each)}
        for each in definitions
        if each not in found
    }
    for known in found:
        found += [each for each in [*names] if known.name in names[each] and names.pop(each)]
    return found


def tasks(request: Json) -> Iterator[Task]:
    for call in request["calls"]:
        yield single(call["name"], functools.partial(exec, call["code"], {}))
    files = {module: file for module, file in request["files"].items() if module in sys.modules}
    for module, file in files.items():
        tree = ast.parse(file["text"].removeprefix("\ufeff"))
        definitions = [node for node in ast.walk(tree) if isinstance(node, (ast.FunctionDef, ast.ClassDef))]
        for node in definitions if "only" in request else leading_to(file["patches"], definitions):
            name = f"{module} {definitions.index(node)}"
            yield Task(name, examples(module, node.name, ast.get_docstring(node) or ""))
            if "torch" in sys.modules and isinstance(node, ast.FunctionDef) and node in tree.body:
                name = f"`torch.jit.script({module}.{node.name})`"
                yield single(name, functools.partial(script, module, node.name), held_by(node, file["patches"]))
    if any(module.split(".")[0] == "torch" for module in files):
        with contextlib.suppress(ImportError):
            # Calls on the meta device run the shape functions and decompositions that are written in Python.
            runs = [(info, device) for info in databases().op_db for device in ("cpu", "meta")]
            for info, device in runs + [(info, "cpu") for info in databases().python_ref_db]:
                yield Task(f"{info.full_name} {device}", samples(info, device), FIRST_SAMPLES)


def raised_by(error: BaseException, files: dict[str, Json]) -> list[int]:
    """The innermost patch on the stack of `error`, if there is one."""
    places = [
        (files.get(frame.f_globals.get("__name__", "")), line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    patches = [(patch, line) for file, line in places if file for patch in file["patches"]]
    return [patch["finding"] for patch, line in patches if patch["first"] <= line <= patch["last"]][-1:]


def answer(request: Json) -> None:
    reached: set[int] = set()
    only = request.get("only")

    def perform(task: Task) -> None:
        is_relevant = only is not None
        for number, (name, call) in enumerate(task.calls, 1):
            reached.clear()
            try:
                call()
                failure, patches = None, [*reached]
            except BaseException as error:
                failure = f"{type(error).__name__}: {error}"[:1000].encode(errors="replace").decode()
                patches = raised_by(error, request["files"]) or [*reached] or [*task.suspects]
            if patches or only is not None:
                is_relevant = True
                reply({"task": task.name, "call": name, "error": failure, "patches": patches})
            if number >= task.patience and not is_relevant:
                break

    # The source goes last on the path, so that it does not hide the library's build.
    source = os.environ["TENSORGUARD_SOURCE"]
    sys.path += [source, os.path.join(source, "src")] if source else []
    replace_modules(request["files"], reached.add)
    signal.alarm(IMPORT_SECONDS)
    for module in [*request["imports"], *request["files"]]:
        own = [patch["finding"] for patch in request["files"].get(module, {}).get("patches", [])]
        perform(single(f"`import {module}`", functools.partial(importlib.import_module, module), own))
    run_tasks([functools.partial(perform, task) for task in tasks(request) if only is None or task.name in only])


if __name__ == "__main__":
    serve(answer)
