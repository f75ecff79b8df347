"""Finds the valid calls from which a round starts."""

from __future__ import annotations

from collections.abc import Iterator

from ..calls.executor import Ending
from ..calls.operators import Operator
from ..calls.relatives import borrowed, in_form, relatives
from ..calls.search import is_solid, search
from ..calls.values import Arguments, simplified, tensors
from .trials import Trials

SEARCH_CALLS = 500
FORM_SEARCH_CALLS = 60
MAX_SEARCH_FORKS = 18
MAX_CONTROLS = 10


def promise(operator: Operator, call: Arguments) -> tuple[bool, bool, bool, int, int]:
    """Lower is better. A tensor that is empty, has one element or is left out hides mistakes.

    So does one of strings, since results are compared, and compiled, only for numbers.
    """
    has_strings = any(each.dtype == "string" for each in tensors(call))
    counts = [each.numel for each in tensors(call)]
    absent = sum(call[each.name] is None for each in operator.parameters if each.kind == "tensor")
    return not is_solid(operator, call), has_strings, max(counts, default=2) < 4, absent, sum(counts)


def find_controls(trials: Trials, operator: Operator, form: str) -> list[Arguments]:
    known = trials.knowledge.examples.get(operator.callee, [])
    dense = sorted(known, key=lambda call: promise(operator, call))[: 2 * MAX_CONTROLS]
    if form:
        dense = trials.progress.controls.get((operator.callee, ""), dense)[:4]
        dense = [in_form(call, form, trials.rng) for call in dense for _ in range(2)]
    for calls in ([simplified(call) for call in dense], dense):
        passed = [call for call, ending in zip(calls, trials.observe(operator, calls)) if ending.outcome == "passed"]
        if any(is_solid(operator, call) for call in passed):
            return passed[:MAX_CONTROLS]
    most_forks = trials.executor.forks + MAX_SEARCH_FORKS

    def run(calls: list[Arguments]) -> list[Ending]:
        endings = trials.observe(operator, calls) if trials.executor.forks < most_forks else []
        trials.progress.last_error = endings[-1].message if endings else trials.progress.last_error
        return endings

    # Once an operator has a valid call, its other overloads and forms are worth less.
    budget = FORM_SEARCH_CALLS if any(trials.progress.controls.values()) else SEARCH_CALLS
    seeds = [*dense, *trials.knowledge.proposals.get(operator.callee, []), *borrow(trials, operator, form)]
    found = search(operator, form, seeds, run, int(budget / operator.cost**0.5), trials.rng)
    return sorted(found, key=lambda call: promise(operator, call))[:3]


def borrow(trials: Trials, operator: Operator, form: str) -> Iterator[Arguments]:
    for other in relatives(operator, trials.knowledge.by_stem):
        calls = trials.progress.controls.get((other.callee, "")) or trials.knowledge.examples.get(other.callee)
        if not calls and other.family != operator.family and not any(trials.progress.controls.values()):
            calls = search(other, "", [], lambda it, own=other: trials.run(own, it), 150 // other.cost, trials.rng)  # type: ignore[misc]
        calls = sorted(calls or [], key=lambda call, own=other: promise(own, call))[:3]  # type: ignore[misc]
        for call, ending in zip(calls, trials.run(other, calls, "result")):
            if ending.outcome == "passed":
                yield from (borrowed(operator, form, call, ending.results or [], trials.rng) for _ in range(2))
