"""Turns the failing calls of a round into confirmed failures, each with its condition."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import time

from ..calls.operators import Operator
from ..calls.values import Arguments, Tensor, tensors
from .comparisons import Comparer
from .conditions import Condition, Evidence, separating
from .confirm import Confirmer
from .failures import Failure, cause_of
from .trials import MAX_FORKS, Trials, differences

# How many passing calls are run again for one failure, to see whether they passed by luck.
MAX_PADDED = 3


def explain(trials: Trials, operator: Operator, controls: list[Arguments]) -> None:
    """Makes a failure of each new cause among the failing calls, for each argument that brings it about."""
    confirmer, by_cause = Confirmer(trials.executor, operator), collections.defaultdict(list)
    for call, ending in trials.failing:
        control = min(controls, key=lambda it, own=call: len(differences(own, it)))  # type: ignore[misc]
        names = differences(call, control)
        by_cause[cause_of(ending, operator.family), names[0] if len(names) == 1 else ""].append((call, control, ending))
    trials.failing = []
    for (cause, name), found in sorted(by_cause.items(), key=lambda each: not each[0][1]):
        call, control, ending = min(found, key=lambda each: len(differences(*each[:2])))
        if (cause, name) in trials.progress.spent or not name and (cause,) in trials.progress.spent:
            continue
        if trials.is_known_to_fail(call) or trials.executor.forks > trials.most_forks + MAX_FORKS // 2:
            continue
        if time.monotonic() > trials.deadline + 5:
            return
        call, control, ending = confirmer.narrowed(call, control, ending)
        names = differences(call, control)
        if not names:
            continue
        failure = Failure(operator, ending.outcome, ending, call, control, names[0], "")
        calls = [each[0] for each in found]
        views = (dataclasses.replace(failure, argument=it) for it in names[:3])
        for view in itertools.chain(views, confirmer.without_options(failure)):
            if condition := condition_of(trials, view, calls):
                failure = dataclasses.replace(view, condition=condition, argument=condition.left.argument)
                break
        trials.progress.spent.add((cause, name))
        if confirmed := confirmer.confirmed(failure):
            trials.progress.spent |= {(cause,), (cause, failure.argument)}
            trials.progress.conditions += [confirmed.condition] if confirmed.condition else []
            trials.add(with_public_name(confirmed, confirmer))


def condition_of(trials: Trials, failure: Failure, failing: list[Arguments]) -> Condition | None:
    trusted = trials.knowledge.examples.get(failure.operator.callee, [])
    failing = failing + trials.overruns.get(failure.argument, [])
    comparer, name = Comparer(trials.executor, failure.operator), failure.argument
    tested: dict[int, bool] = {}

    def stays_within(call: Arguments) -> bool:
        if id(call) not in tested and len(tested) < MAX_PADDED and all(it.numel for it in tensors(call)):
            tested[id(call)] = comparer.stays_within(call, name)
        return tested.get(id(call), False)

    evidence = Evidence(trusted, trials.passing, failing, is_about_indices(trials, failure), stays_within)
    return separating(failure.argument, failure.control, failure.call, evidence)


def is_about_indices(trials: Trials, failure: Failure) -> bool:
    """Whether a short tensor is harmless once every index into it is zero."""
    call, name, comparer = failure.call, failure.argument, Comparer(trials.executor, failure.operator)
    own, valid = call[name], failure.control[name]
    if not isinstance(own, Tensor) or not isinstance(valid, Tensor) or not 0 < own.numel < valid.numel:
        return False
    indices = {other: it for other, it in call.items() if isinstance(it, Tensor) and it.is_integer and any(it.held())}
    zeroed = call | {other: it._replace(elements=(0,)) for other, it in indices.items() if other != name}
    return zeroed != call and comparer.stays_within(zeroed, name)


def with_public_name(failure: Failure, confirmer: Confirmer) -> Failure:
    operator = failure.operator
    if public := operator.library.public_call(operator, failure.control):
        ending = confirmer.run((*operator.setup(failure.control), public[1]))
        failure.public_name = public[0] if ending.outcome == "passed" else None
    return failure
