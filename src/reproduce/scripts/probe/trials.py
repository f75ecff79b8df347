"""What is known of an operator, and what the calls of one round add to it."""

from __future__ import annotations

import dataclasses
import random
import time

from ..calls.executor import FAILURES, Ending, Executor, Limits
from ..calls.operators import Operator
from ..calls.values import Arguments
from .conditions import Condition
from .failures import Failure

# Budgets count calls and processes, and not time, so that a seed gives the same run again.
MAX_FORKS = 36
# A call that waits, as on an empty queue, costs far more than any other.
MAX_WAITS = 2


@dataclasses.dataclass
class Progress:
    """What the rounds so far have learnt of an operator."""

    # By overload and form. Each round starts from the first, and moves it to the end.
    controls: dict[tuple[str, str], list[Arguments]] = dataclasses.field(default_factory=dict)
    # The forms, arguments and aspects that have crashed or hung, and the failures that are known.
    spent: set[tuple[str, ...]] = dataclasses.field(default_factory=set)
    conditions: list[Condition] = dataclasses.field(default_factory=list)
    last_error: str = ""


@dataclasses.dataclass
class Knowledge:
    """What is known of all operators before the first round."""

    by_stem: dict[str, list[Operator]]
    # The library's own calls, and those that the analysis proposes, by overload.
    examples: dict[str, list[Arguments]]
    proposals: dict[str, list[Arguments]]
    compiles: bool
    records: bool = False


class Trials:
    """Runs the calls of one round within its budgets, and keeps how they ended."""

    def __init__(self, executor: Executor, knowledge: Knowledge, progress: Progress, rng: random.Random) -> None:
        self.executor, self.knowledge, self.progress, self.rng = executor, knowledge, progress, rng
        self.failures: list[Failure] = []
        self.deadline, self.most_forks, self.is_first = float("inf"), 0, True
        self.passing: list[Arguments] = []
        self.failing: list[tuple[Arguments, Ending]] = []
        self.refused: list[tuple[str, Arguments, str]] = []
        # The calls that pass, and go past the end of each argument.
        self.overruns: dict[str, list[Arguments]] = {}

    def begin(self, deadline: float) -> None:
        """Sets its budgets of time, processes and waits."""
        self.deadline, self.most_forks = deadline, self.executor.forks + MAX_FORKS
        self.executor.waits = 0

    def is_over(self) -> bool:
        is_spent = self.executor.forks >= self.most_forks or self.executor.waits >= MAX_WAITS
        return is_spent or time.monotonic() > self.deadline

    def run(self, operator: Operator, calls: list[Arguments], target: str = "") -> list[Ending]:
        if self.is_over() or not calls:
            return []
        limits = Limits(operator.library.seconds * operator.cost**0.25)
        return self.executor.call(operator, calls, limits, target)

    def observe(self, operator: Operator, calls: list[Arguments]) -> list[Ending]:
        endings = self.run(operator, calls)
        for call, ending in zip(calls, endings):
            if ending.outcome == "passed":
                self.passing.append(call)
            elif ending.outcome in FAILURES:
                self.failing.append((call, ending))
        return endings

    def is_known_to_fail(self, call: Arguments) -> bool:
        return any(condition.holds(call) is False for condition in self.progress.conditions)

    def add(self, failure: Failure) -> None:
        if (key := (failure.cause, failure.argument, "reported")) not in self.progress.spent:
            self.progress.spent.add(key)
            self.failures.append(failure)


def differences(first: Arguments, second: Arguments) -> list[str]:
    return [name for name in first if first[name] is not second[name] and repr(first[name]) != repr(second[name])]
