"""Collects the valid calls that a library's own samples, docstrings and tests make."""

from __future__ import annotations

import collections
import contextlib
import functools
import importlib.util
import os
import pickle
import runpy
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from ..calls.operators import Library, Operator
from ..calls.values import Arguments, Tensor
from ..process import run_tasks

SECONDS_FOR_ONE = 20
MAX_OF_A_KIND = 2
MAX_OF_AN_OPERATOR = 60


def kind(value: Any) -> Any:
    """Calls of one kind take the same way through a kernel."""
    if isinstance(value, Tensor):
        return len(value.shape), value.is_integral, value.form, min(value.numel, 2)
    if isinstance(value, list):
        return tuple(map(kind, value[:3]))
    return (value > 0) - (value < 0) if isinstance(value, (int, float)) else str(value)[:40]


def run_test_file(path: str) -> None:
    sys.argv = [path]
    if importlib.util.find_spec("pytest"):
        flags = ["--quiet", "--capture=no", "-p", "no:cacheprovider", "--import-mode=importlib", "-o", "addopts="]
        importlib.import_module("pytest").main([path, *flags])
    else:
        cases = [
            it for it in runpy.run_path(path).values() if isinstance(it, type) and issubclass(it, unittest.TestCase)
        ]
        unittest.TestSuite(map(unittest.defaultTestLoader.loadTestsFromTestCase, cases)).run(unittest.TestResult())


def collect(
    library: Library, operators: list[Operator], tests: list[str], jobs: int, deadline: float
) -> dict[str, list[Arguments]]:
    """The calls of each overload. Whatever finds them is loaded in a child, so that later forks stay cheap."""
    calls: list[tuple[str, Arguments]] = []
    counts: collections.Counter[Any] = collections.Counter()
    wanted, files = {each.callee for each in operators}, list[IO[bytes]]()

    def note(callee: str, call: Arguments) -> None:
        key = callee, tuple(map(kind, call.values()))
        if callee in wanted and counts[key] < MAX_OF_A_KIND:
            counts[key] += 1
            pickle.dump((callee, call), files[-1])
            files[-1].flush()

    def recorded_test(path: str) -> None:
        with library.recording(operators, note):
            run_test_file(path)

    def task(folder: str, number: int, work: Callable[[], object]) -> None:
        if time.monotonic() < deadline:
            counts.clear()
            with open(f"{folder}/{number:06}", "wb") as file:
                files.append(file)
                work()

    with tempfile.TemporaryDirectory() as folder:
        if (process := os.fork()) == 0:
            try:
                works: list[Callable[[], object]] = [
                    *library.examples(operators, note),
                    *(functools.partial(recorded_test, it) for it in tests),
                ]
                tasks = [functools.partial(task, folder, number, work) for number, work in enumerate(works)]
                for job in range(min(jobs, len(tasks))):
                    if os.fork() == 0:
                        run_tasks(tasks[job::jobs], SECONDS_FOR_ONE)
                        break
                with contextlib.suppress(ChildProcessError):
                    while True:
                        os.wait()
            finally:
                os._exit(0)
        os.waitpid(process, 0)
        for path in sorted(Path(folder).iterdir()):
            with path.open("rb") as file, contextlib.suppress(EOFError, pickle.UnpicklingError):
                while True:
                    calls.append(pickle.load(file))
    by_callee: dict[str, dict[str, Arguments]] = collections.defaultdict(dict)
    for callee, call in calls:
        by_callee[callee].setdefault(repr(call), call)
    return {name: list(own.values())[:: len(own) // MAX_OF_AN_OPERATOR + 1] for name, own in by_callee.items()}
