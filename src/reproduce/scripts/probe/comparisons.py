"""Looks for calls that give a wrong result, or that only eager mode refuses."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from ..calls import oracles
from ..calls.executor import Executor, Limits
from ..calls.operators import Operator, Program
from ..calls.search import gist
from ..calls.values import MAX_ELEMENTS, Arguments, Tensor, tensors
from .conditions import Condition, Measure
from .failures import Failure

COMPILING = Limits(40, None)
MAX_COMPILED = 2


class Comparer:
    def __init__(self, executor: Executor, operator: Operator) -> None:
        self.executor, self.operator, self.library = executor, operator, operator.library
        self.limits = Limits(2 * self.library.seconds * operator.cost**0.25)

    def failure(
        self, programs: tuple[Program, Program], calls: tuple[Arguments, Arguments], name: str, aspect: str
    ) -> Failure | None:
        """The first program must fail by its assertion and the second pass, and both again in a new process."""
        limits = COMPILING if "compiled" in aspect else self.limits
        ending = self.executor.run(programs[:1], limits)[0]
        if ending.outcome != "failed_assertion" or "eager mode accepts" in ending.message:
            return None
        if self.executor.run(programs[1:], limits)[0].outcome != "passed":
            return None
        self.executor.restart(layout=1)
        if [each.outcome for each in self.executor.run(programs[::-1], limits)] != ["passed", "failed_assertion"]:
            return None
        outcome = "lost_check" if "accepts" in ending.message else "wrong_result"
        return Failure(self.operator, outcome, ending, *calls, name, aspect, programs)

    def applies(self, call: Arguments) -> bool:
        is_small = all(not each.form and each.numel <= MAX_ELEMENTS for each in tensors(call))
        return self.operator.is_pure and not self.operator.frame and is_small

    def layouts(self, call: Arguments, plain: Operator | None) -> Iterator[Failure | None]:
        """Each tensor in turn is strided. `plain` is the overload without `out=`, if this one has it."""
        if not self.library.strided or not self.applies(call):
            return
        for name, value in call.items():
            if isinstance(value, Tensor) and value.numel > 1 and self.operator.named[name].is_out == bool(plain):
                changes = oracles.strided(self.operator, name), ""
                first, second = (oracles.changed(plain or self.operator, self.operator, call, it) for it in changes)
                if failure := self.failure((first, second), (call, call), name, "strided"):
                    failure.condition = Condition(Measure("contiguous", name), "==", True)
                    yield failure

    def beyond(self, call: Arguments, control: Arguments, name: str) -> Failure | None:
        """`call` passes, although its tensor `name` may be too short."""
        if not self.can_pad(call, name) or not call[name].numel or self.operator.named[name].is_out:
            return None
        programs = oracles.beyond(self.operator, call, name), oracles.beyond(self.operator, control, name)
        return self.failure(programs, (call, control), name, "past the end")

    def can_pad(self, call: Arguments, name: str) -> bool:
        is_numeric = isinstance(call[name], Tensor) and call[name].dtype != "string"
        return bool(self.library.padded) and self.applies(call) and is_numeric

    def when_padded(self, call: Arguments, name: str) -> str:
        return self.executor.run([oracles.beyond(self.operator, call, name)], self.limits)[0].outcome

    def reads_beyond(self, call: Arguments, name: str) -> bool:
        return self.when_padded(call, name) == "failed_assertion"

    def stays_within(self, call: Arguments, name: str) -> bool:
        return self.can_pad(call, name) and self.when_padded(call, name) == "passed"

    def compiled(self, control: Arguments, refused: list[tuple[str, Arguments, str]]) -> Iterator[Failure | None]:
        """`refused` has calls that eager mode refuses, each with its bad argument and its error."""
        if not self.applies(control):
            return
        eager, compiled = self.operator.program(control), oracles.compiled_agrees(self.operator, control)
        yield self.failure((compiled, eager), (control, control), next(iter(control), ""), "compiled result")
        by_error = {gist(each[2]): each for each in reversed(refused) if self.applies(each[1])}
        tried = 0
        for name, call, error in by_error.values():
            trace = self.library.may_compile(self.operator, call)
            if tried < MAX_COMPILED and (not trace or self.executor.run([trace], COMPILING)[0].outcome == "passed"):
                tried += 1
                programs = oracles.compiled_refuses(self.operator, call), eager
                failure = self.failure(programs, (call, control), name, f"compiled with a bad {name}")
                yield failure and dataclasses.replace(failure, eager_error=error)
