"""Prints a verdict on each finding of a 32-bit overflow. Without a GPU, its test is written and not run."""

from __future__ import annotations

import collections
import dataclasses
import functools
import itertools
import random
import re
import signal
import time
from collections.abc import Iterator

from ..calls.executor import Ending, Executor, Limits, require_gpu
from ..calls.operators import Operator, Program, lines
from ..calls.relatives import stem
from ..calls.search import is_solid
from ..calls.values import Arguments, simplified, with_dtype
from ..libraries.pytorch import PyTorch
from ..probe.examples import collect
from ..probe.family import MAX_FORKS, Knowledge, Progress, Round, promise
from ..process import IMPORT_SECONDS, Json, reply, serve
from ..trial import Test, Verdict
from .growth import Growth, growths

SMALL, LARGE = Limits(10), Limits(60, None)
SEARCH_SECONDS = 60
MAX_CALLS = 24
MAX_GROWTHS = 3
# It is a length that no sample has, so that only the axes which were meant to grow can match.
TRIAL_LENGTH = 37
# A signed offset wraps at the first, and an unsigned one at the second.
BITS = (31, 32)
# A call of this size must pass, or what fails is some other limit of the operator.
CONTROL_BITS = 29
SKIP = 'if not torch.cuda.is_available():\n    self.skipTest("needs a GPU")\n'
PROFILED = """with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    {call}
    torch.cuda.synchronize()
result = ' '.join(each.name for each in profile.events())"""


class Tester:
    def __init__(self, library: PyTorch, knowledge: Knowledge, imports: str) -> None:
        self.library, self.knowledge, self.executor = library, knowledge, Executor(library, imports)
        self.valid_calls = functools.cache(self.find_valid_calls)

    def run(self, program: Program, limits: Limits = SMALL) -> Ending:
        return self.executor.run([program], limits)[0]

    def find_valid_calls(self, operator: Operator) -> list[Arguments]:
        """In float16 where the operator has it, which halves the memory."""
        search = Round(self.executor, self.knowledge, Progress(), random.Random(0))
        search.deadline, search.most_forks = time.monotonic() + SEARCH_SECONDS, self.executor.forks + MAX_FORKS
        self.executor.waits = 0
        calls = [*search.find_controls(operator, ""), *self.knowledge.examples.get(operator.callee, [])]
        distinct = {repr(call): call for call in map(simplified, calls) if is_solid(operator, call)}.values()
        found: list[Arguments] = []
        for call in sorted(distinct, key=lambda it: promise(operator, it))[:MAX_CALLS]:
            forms = (with_dtype(call, "float16"), call)
            found += itertools.islice((it for it in forms if self.run(operator.program(it)).outcome == "passed"), 1)
        return found

    def launches(self, operator: Operator, call: Arguments, kernel: str) -> bool:
        ending = self.run((*operator.setup(call), PROFILED.format(call=operator.source(call))))
        return bool(re.search(rf"\b{re.escape(kernel)}\b", str(ending.results)))

    def sound(self, growth: Growth) -> tuple[Growth, list[int]] | None:
        """`growth` with the results that it can compare, and what its tensors gain for each length that is added."""
        count, *gains = self.run(growth.measuring(TRIAL_LENGTH)).results or [0]
        alone = (dataclasses.replace(growth, compared=(at,)) for at in range(count))
        kept = [it.compared[0] for it in alone if self.run(it.program(str(TRIAL_LENGTH))).outcome == "passed"]
        grown = sorted({gain for gain in gains if gain > 0}, reverse=True)
        return (dataclasses.replace(growth, compared=tuple(kept)), grown) if kept and grown else None

    def sound_growths(self, operator: Operator, kernel: str | None) -> Iterator[tuple[Growth, list[int]]]:
        """One for each rank and choice of axes. Only a GPU can tell which calls launch `kernel`."""
        seen = set()
        for call in self.valid_calls(operator):
            if not (kernel and self.library.on_gpu) or self.launches(operator, call, kernel):
                for growth in growths(operator, call):
                    key = tuple((name, axis, len(call[name].shape)) for name, axis in growth.axes.items())
                    if key not in seen and (found := self.sound(growth)):
                        seen.add(key)
                        yield found

    def enlarged(self, growth: Growth, gains: list[int]) -> Verdict:
        """Each tensor in turn passes each limit, from the least memory to the most."""
        verdict = Verdict("out_of_reach", "its test does not fit into this GPU's memory or time", growth.operator)
        for bits, gain in sorted(itertools.product(BITS, gains), key=lambda it: 2 ** it[0] / it[1]):
            ending = self.run(growth.program(added(bits, gain)), LARGE)
            size, first_line = f"with more than 2^{bits} elements", ending.message.split("\n")[0]
            if ending.outcome in ("failed_assertion", "device_error"):
                if self.run(growth.program(added(CONTROL_BITS, gain)), LARGE).outcome != "passed":
                    break
                what = first_line if ending.outcome == "device_error" else "the result is wrong, with no error"
                return Verdict("confirmed", f"{size}: {what}", growth.operator, test_of(growth, added(bits, gain)))
            if ending.outcome not in ("passed", "clean_error"):
                break
            what = "the result is right" if ending.outcome == "passed" else first_line
            verdict = Verdict("refuted", f"{size}: {what}", growth.operator)
        # The next test may need all of the memory.
        self.executor.stop()
        return verdict

    def verdict(self, operators: tuple[Operator, ...], kernel: str | None, bits: int) -> Verdict:
        """`bits` says where the finding expects the offset to wrap. A GPU tries both limits."""
        launching = " that launches this kernel" * bool(kernel and self.library.on_gpu)
        best = Verdict("out_of_reach", f"no valid call{launching} was found that can be made large")
        found = (each for operator in operators for each in self.sound_growths(operator, kernel))
        for growth, gains in itertools.islice(found, MAX_GROWTHS):
            if not self.library.on_gpu:
                test = test_of(growth, added(bits, gains[0]))
                return Verdict("out_of_reach", "its test needs a GPU, and was not run", growth.operator, test)
            verdict = self.enlarged(growth, gains)
            if verdict.verdict == "confirmed":
                return verdict
            best = best if best.verdict == "refuted" else verdict
        return best


def added(bits: int, gain: int) -> str:
    return f"2**{bits} // {gain} + 1"


def test_of(growth: Growth, length: str) -> Test:
    operator = dataclasses.replace(growth.operator, library=PyTorch(on_gpu=True))
    body = SKIP + lines(dataclasses.replace(growth, operator=operator).program(length))
    return Test(
        f"test_{operator.name.strip('_')}_on_a_large_tensor", body, operator, growth.call, next(iter(growth.axes))
    )


def answer(request: Json) -> None:
    signal.alarm(IMPORT_SECONDS)
    library = PyTorch(request["on_gpu"])
    operators = library.operators([]) + (library.operators(request["imports"]) if request["imports"] else [])
    knowledge = Knowledge(collections.defaultdict(list), {}, {}, False)
    for each in operators:
        knowledge.by_stem[stem(each.name)].append(each)
    signal.alarm(0)
    if library.on_gpu:
        require_gpu(library)
    by_name = {each.callee.removeprefix("torch.ops.").removesuffix(".default"): each for each in operators}
    routes = [tuple(filter(None, map(by_name.get, task["operators"]))) for task in request["tasks"]]
    stems = sorted({stem(each.name) for route in routes for each in route})
    knowledge.examples = collect(library, [it for own in stems for it in knowledge.by_stem[own]], [], 1, float("inf"))
    library.warm(compiles=False)
    tester = Tester(library, knowledge, library.imports + "".join(f"import {it}\n" for it in request["imports"]))
    verdict = functools.cache(tester.verdict)
    for task, route in zip(request["tasks"], routes):
        # A structured kernel is registered under the overload that has `out=`, and the others lead to it too.
        named = [it for each in route for it in knowledge.by_stem[stem(each.name)] if it.family == each.family]
        plain = [it for it in dict.fromkeys([*route, *named]) if not any(each.is_written for each in it.parameters)]
        bits = max(BITS) if f"2^{max(BITS)}" in str(task["example"]) and not library.on_gpu else min(BITS)
        reply({"finding": task["finding"], **verdict(tuple(plain), task["kernel"], bits).as_json()})
    tester.executor.stop()


if __name__ == "__main__":
    serve(answer)
