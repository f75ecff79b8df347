"""Prints a verdict on each finding of a 32-bit overflow. Without a GPU, its test is written and not run."""

from __future__ import annotations

import collections
import concurrent.futures
import functools
import multiprocessing
import signal

from ..calls.executor import Executor, require_gpu
from ..calls.operators import Operator
from ..calls.relatives import stem
from ..libraries.pytorch import PyTorch
from ..probe.examples import collect
from ..probe.trials import Knowledge
from ..process import IMPORT_SECONDS, Json, reply, serve
from .tester import BITS, Tester

# What the workers inherit when they are forked.
OPERATORS: dict[str, Operator] = {}
KNOWLEDGE = Knowledge(collections.defaultdict(list), {}, {}, False)


@functools.cache
def tester() -> Tester:
    return Tester(Executor.of(list(OPERATORS.values())), KNOWLEDGE)


def work(names: tuple[str, ...], kernel: str | None, bits: int) -> Json:
    verdict = tester().verdict([OPERATORS[name] for name in names], kernel, bits)
    tester().executor.stop()
    return verdict.as_json()


def overloads(names: list[str]) -> tuple[str, ...]:
    """A structured kernel is registered under the overload that has `out=`, and the others lead to it too."""
    given = [
        OPERATORS[it] for name in names for it in (f"torch.ops.{name}", f"torch.ops.{name}.default") if it in OPERATORS
    ]
    related = [it for each in given for it in KNOWLEDGE.by_stem[stem(each.name)] if it.family == each.family]
    return tuple(
        dict.fromkeys(it.callee for it in given + related if not any(each.is_written for each in it.parameters))
    )


def answer(request: Json) -> None:
    signal.alarm(IMPORT_SECONDS)
    library = PyTorch(request["on_gpu"])
    for each in library.operators([]) + (library.operators(request["imports"]) if request["imports"] else []):
        OPERATORS[each.callee] = each
        KNOWLEDGE.by_stem[stem(each.name)].append(each)
    signal.alarm(0)
    if library.on_gpu:
        require_gpu(library)
    # The findings of one kernel share their test.
    findings = collections.defaultdict(list)
    for task in request["tasks"]:
        bits = max(BITS) if f"2^{max(BITS)}" in str(task["example"]) else min(BITS)
        findings[overloads(task["operators"]), task["kernel"], bits].append(task["finding"])
    stems = sorted({stem(OPERATORS[name].name) for names, _, _ in findings for name in names})
    related = [each for own in stems for each in KNOWLEDGE.by_stem[own]]
    KNOWLEDGE.examples = collect(library, related, [], request["jobs"], float("inf"))
    library.warm(compiles=False)
    with concurrent.futures.ProcessPoolExecutor(request["jobs"], multiprocessing.get_context("fork")) as pool:
        started = {pool.submit(work, *key): own for key, own in findings.items()}
        for done in concurrent.futures.as_completed(started):
            for finding in started[done]:
                reply({"finding": finding, **done.result()})


if __name__ == "__main__":
    serve(answer)
