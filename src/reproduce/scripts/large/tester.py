"""Finds a call that launches a kernel, makes it large, and runs it on a GPU if there is one."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import multiprocessing
import random
import re
import time
from collections.abc import Iterator

from ..calls.executor import Ending, Executor, Limits
from ..calls.operators import Operator, Program, lines
from ..calls.search import is_solid
from ..calls.values import Arguments, simplified, with_dtype
from ..libraries.pytorch import PyTorch
from ..probe.controls import find_controls, promise
from ..probe.trials import Knowledge, Progress, Trials
from ..trial import Test, Verdict
from .growth import Growth, growths

SMALL, LARGE = Limits(10), Limits(20, None)
SEARCH_SECONDS = 60
MAX_CALLS = 24
MAX_GROWTHS = 2
# It is a length that no sample has, so that only the axes which were meant to grow can match.
TRIAL_LENGTH = 37
# A signed offset wraps at the first, and an unsigned one at the second.
BITS = (31, 32)
# A call of this size must pass, or what fails is some other limit of the operator.
CONTROL_BITS = 29
# The testers of a run inherit it. Each holds it while its tensors are large.
TURN = multiprocessing.get_context("fork").Lock()
SKIP = 'if not torch.cuda.is_available():\n    self.skipTest("needs a GPU")\n'
PROFILED = """with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    {call}
    torch.cuda.synchronize()
result = ' '.join(each.name for each in profile.events())"""


class Tester:
    def __init__(self, executor: Executor, knowledge: Knowledge) -> None:
        self.library, self.knowledge, self.executor = executor.library, knowledge, executor
        self.valid_calls = functools.cache(self.find_valid_calls)

    def run(self, program: Program, limits: Limits = SMALL) -> Ending:
        return self.executor.run([program], limits)[0]

    def find_valid_calls(self, operator: Operator) -> list[Arguments]:
        """In float16 where the operator has it, which halves the memory."""
        search = Trials(self.executor, self.knowledge, Progress(), random.Random(0))
        search.begin(time.monotonic() + SEARCH_SECONDS)
        calls = [*find_controls(search, operator, ""), *self.knowledge.examples.get(operator.callee, [])]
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

    def enlarged(self, growth: Growth, gains: list[int], least_bits: int) -> Verdict:
        """Each tensor in turn passes each limit, from the least memory to the most. One below `least_bits` refutes nothing."""
        verdict = Verdict(
            "out_of_reach", "its test is past this GPU's limits on memory, time or blocks", growth.operator
        )
        for bits, gain in sorted(itertools.product(BITS, gains), key=lambda it: 2 ** it[0] / it[1]):
            ending = self.run(growth.program(added(bits, gain)), LARGE)
            size, first_line = f"with more than 2^{bits} elements", ending.message.split("\n")[0]
            if ending.outcome in ("failed_assertion", "device_error"):
                if self.run(growth.program(added(CONTROL_BITS, gain)), LARGE).outcome != "passed":
                    break
                what = first_line if ending.outcome == "device_error" else "the result is wrong, with no error"
                return Verdict("confirmed", f"{size}: {what}", growth.operator, test_of(growth, added(bits, gain)))
            # A launch that is refused, as for too many blocks, never gets to the offset.
            if ending.outcome not in ("passed", "clean_error") or "CUDA error" in first_line:
                break
            what = "the result is right" if ending.outcome == "passed" else first_line
            verdict = Verdict("refuted", f"{size}: {what}", growth.operator) if bits >= least_bits else verdict
        return verdict

    def verdict(self, operators: list[Operator], kernel: str | None, bits: int) -> Verdict:
        """`bits` says where the finding expects the offset to wrap."""
        launching = " that launches this kernel" * bool(kernel and self.library.on_gpu)
        best = Verdict("out_of_reach", f"no valid call{launching} was found that can be made large")
        found = (each for operator in operators for each in self.sound_growths(operator, kernel))
        for growth, gains in itertools.islice(found, MAX_GROWTHS):
            if not self.library.on_gpu:
                test = test_of(growth, added(bits, gains[0]))
                return Verdict("out_of_reach", "its test needs a GPU, and was not run", growth.operator, test)
            with TURN:
                verdict = self.enlarged(growth, gains, bits)
                # The next tester may need all of the memory.
                self.executor.stop()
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
