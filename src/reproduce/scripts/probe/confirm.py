"""Makes sure of a failure, and makes it small."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator

from ..calls.executor import Ending, Executor, Limits
from ..calls.operators import REQUIRED, Operator, Program
from ..calls.values import Arguments, tensors, with_tensors
from .edges import with_size
from .failures import DAMAGED_HEAP, Failure, cause_of

# The first call of a process is slower than the others.
SLOWER = 4
MAX_REVERTED = 8


class Confirmer:
    def __init__(self, executor: Executor, operator: Operator) -> None:
        self.executor, self.operator = executor, operator
        self.limits = Limits(SLOWER * operator.library.seconds * operator.cost**0.25, None)

    def run(self, program: Program) -> Ending:
        return self.executor.run([program], self.limits)[0]

    def ending(self, call: Arguments) -> Ending:
        return self.executor.call(self.operator, [call], self.limits)[0]

    def is_same(self, first: Ending, second: Ending) -> bool:
        family = self.operator.family
        return first.outcome == second.outcome and cause_of(first, family) == cause_of(second, family)

    def narrowed(self, call: Arguments, control: Arguments, ending: Ending) -> tuple[Arguments, Arguments, Ending]:
        """Takes back one difference from `control` after another, until one alone decides between the two calls."""
        differing = [name for name in call if repr(call[name]) != repr(control[name])]
        for name in differing[:MAX_REVERTED]:
            if sum(repr(call[each]) != repr(control[each]) for each in call) == 1:
                break
            nearer = call | {name: control[name]}
            result = self.ending(nearer)
            if result.outcome == "passed":
                return call, nearer, ending
            if result.outcome == ending.outcome:
                call, ending = nearer, result
        return call, control, ending

    def without_options(self, failure: Failure) -> Iterator[Failure]:
        """The failure beside other controls, in each of which the call leaves out one optional argument."""
        for each in self.operator.parameters:
            if each.is_optional and each.name != failure.argument and failure.call[each.name] is not None:
                control = failure.call | {each.name: None}
                if self.ending(control).outcome == "passed":
                    yield dataclasses.replace(failure, control=control, argument=each.name)

    def confirmed(self, failure: Failure) -> Failure | None:
        """The control must pass in a new process, and the call must fail there. A crash must do so again with another
        heap, and more often if it is one that depends on the heap."""
        ending = failure.ending
        by_luck = DAMAGED_HEAP.search(ending.message) or not ending.stack
        for layout in range(1, 2 if failure.outcome != "signal" else 4 if by_luck else 3):
            # A crash has ended the last process anyway.
            if failure.outcome != "internal_assert":
                self.executor.restart(layout)
            if layout == 1 and self.ending(failure.control).outcome != "passed":
                return None
            ending = self.ending(failure.call)
            if ending.outcome != failure.outcome:
                return None
            if layout == 1 and (smaller := self.shrunk(dataclasses.replace(failure, ending=ending))):
                return smaller
        return dataclasses.replace(failure, ending=ending)

    def shrunk(self, failure: Failure) -> Failure | None:
        """Simplifies the control while it passes. It is kept if the failing call, simplified alike, still fails."""
        if DAMAGED_HEAP.search(failure.ending.message) or not failure.ending.stack and failure.outcome == "signal":
            return None
        if failure.outcome == "signal":
            self.executor.restart(layout=2)
        pair = failure.call, failure.control
        shared = [it for it in self.operator.parameters if repr(pair[0][it.name]) == repr(pair[1][it.name])]
        optional = [it for it in shared if it.is_optional or it.default != REQUIRED]
        absent = [{it.name: None if it.default == REQUIRED else it.default} for it in optional]
        steps: list[Callable[..., Arguments]] = [lambda call, own=own: call | own for own in absent]
        steps.append(lambda call: with_tensors(call, lambda it: it if it.elements else it._replace(elements=(1,))))
        sizes = sorted({size for each in tensors(pair[1]) for size in each.shape if size > 3})
        steps += [lambda call, old=old, new=new: with_size(call, old, new) for new, old in enumerate(sizes, 4)]
        for step in steps:
            call, control = step(pair[0]), step(pair[1])
            keeps_condition = not failure.condition or failure.condition.holds(call) is False
            if control not in (pair[1], call) and keeps_condition and self.ending(control).outcome == "passed":
                pair = call, control
        if self.is_same(self.ending(pair[0]), failure.ending):
            return dataclasses.replace(failure, call=pair[0], control=pair[1])
        return None
