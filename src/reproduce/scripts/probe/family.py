"""One round of probing on the overloads of one operator."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import random
import time
from collections.abc import Iterator

from ..calls.executor import FAILURES, FATAL, Ending, Executor, Limits
from ..calls.operators import Operator
from ..calls.relatives import borrowed, in_form, relatives
from ..calls.search import is_solid, search
from ..calls.values import MAX_ELEMENTS, Arguments, Tensor, simplified, tensors
from ..calls.variation import vary
from .comparisons import Comparer
from .conditions import Condition, Evidence, separating
from .confirm import Confirmer
from .edges import edges, magnified
from .failures import Failure, cause_of
from .recording import Recording

# Budgets count calls and processes, and not time, so that a seed gives the same run again.
SEARCH_CALLS = 500
FORM_SEARCH_CALLS = 60
RANDOM_CALLS = 40
MAX_FORKS = 36
MAX_SEARCH_FORKS = 18
# A later round takes this many controls, and only a few calls of each aspect.
LATER_CONTROLS = 3
# A call that waits, as on an empty queue, costs far more than any other.
MAX_WAITS = 2
MAX_CONTROLS = 10
MAX_MAGNIFIED = 4
# A passing call that differs in one of these takes another way through the kernel, so it is a new control.
NEW_WAYS = ("given", "flag", "choice", "dtype", "form", "absent")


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


def promise(operator: Operator, call: Arguments) -> tuple[bool, bool, int, int]:
    """Lower is better. A tensor that is empty, has one element or is left out hides mistakes."""
    counts = [each.numel for each in tensors(call)]
    absent = sum(call[each.name] is None for each in operator.parameters if each.kind == "tensor")
    return not is_solid(operator, call), max(counts, default=2) < 4, absent, sum(counts)


class Round:
    def __init__(self, executor: Executor, knowledge: Knowledge, progress: Progress, rng: random.Random) -> None:
        self.executor, self.knowledge, self.progress, self.rng = executor, knowledge, progress, rng
        self.failures: list[Failure] = []
        self.recording = Recording(executor)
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

    def probe(self, family: list[Operator], deadline: float) -> None:
        self.begin(deadline)
        for operator in sorted(family, key=lambda it: (any(each.is_out for each in it.parameters), it.callee)):
            for form in operator.forms:
                self.passing, self.failing, self.refused, self.overruns = [], [], [], {}
                controls = self.progress.controls.setdefault((operator.callee, form), [])
                self.is_first = is_new = not controls
                controls += self.find_controls(operator, form) if is_new else []
                for _ in range(min(len(controls), 1 if is_new else LATER_CONTROLS)):
                    control = controls[0]
                    self.explore(operator, form, controls)
                    if self.knowledge.records and is_new and not self.without_outputs(operator):
                        self.recording.add(operator, control, self.refused)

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

    def find_controls(self, operator: Operator, form: str) -> list[Arguments]:
        known = self.knowledge.examples.get(operator.callee, [])
        dense = sorted(known, key=lambda call: promise(operator, call))[: 2 * MAX_CONTROLS]
        if form:
            dense = self.progress.controls.get((operator.callee, ""), dense)[:4]
            dense = [in_form(call, form, self.rng) for call in dense for _ in range(2)]
        for calls in ([simplified(call) for call in dense], dense):
            passed = [call for call, ending in zip(calls, self.observe(operator, calls)) if ending.outcome == "passed"]
            if any(is_solid(operator, call) for call in passed):
                return passed[:MAX_CONTROLS]
        most_forks = self.executor.forks + MAX_SEARCH_FORKS

        def run(calls: list[Arguments]) -> list[Ending]:
            endings = self.observe(operator, calls) if self.executor.forks < most_forks else []
            self.progress.last_error = endings[-1].message if endings else self.progress.last_error
            return endings

        # Once an operator has a valid call, its other overloads and forms are worth less.
        budget = FORM_SEARCH_CALLS if any(self.progress.controls.values()) else SEARCH_CALLS
        seeds = [*dense, *self.knowledge.proposals.get(operator.callee, []), *self.borrow(operator, form)]
        found = search(operator, form, seeds, run, int(budget / operator.cost**0.5), self.rng)
        return sorted(found, key=lambda call: promise(operator, call))[:3]

    def borrow(self, operator: Operator, form: str) -> Iterator[Arguments]:
        for other in relatives(operator, self.knowledge.by_stem):
            calls = self.progress.controls.get((other.callee, "")) or self.knowledge.examples.get(other.callee)
            if not calls and other.family != operator.family and not any(self.progress.controls.values()):
                calls = search(other, "", [], lambda it, own=other: self.run(own, it), 150 // other.cost, self.rng)  # type: ignore[misc]
            calls = sorted(calls or [], key=lambda call, own=other: promise(own, call))[:3]  # type: ignore[misc]
            for call, ending in zip(calls, self.run(other, calls, "result")):
                if ending.outcome == "passed":
                    yield from (borrowed(operator, form, call, ending.results or [], self.rng) for _ in range(2))

    def explore(self, operator: Operator, form: str, controls: list[Arguments]) -> None:
        control, comparer = controls[0], Comparer(self.executor, operator)
        plain = self.without_outputs(operator)
        if self.is_first:
            for call in self.knowledge.proposals.get(operator.callee, []):
                self.observe(operator, [call])
        self.try_edges(operator, form, controls, comparer, only_outputs=bool(plain))
        self.explain(operator, controls)
        if not plain:
            self.try_at_random(operator, controls)
            self.explain(operator, controls)
        if not self.is_over():
            whole = self.with_whole_outputs(operator, control) if plain else control
            found = [*comparer.layouts(whole, plain)] if (operator.callee, "strided") not in self.progress.spent else []
            self.progress.spent |= {(operator.callee, "strided")} if found else set()
            found += comparer.compiled(control, self.refused) if self.knowledge.compiles and not plain else []
            for failure in filter(None, found):
                if failure.outcome == "lost_check":
                    failure.condition = self.condition(failure, [failure.call])
                self.add(failure)
        controls.append(controls.pop(0))

    def without_outputs(self, operator: Operator) -> Operator | None:
        """The overload that returns what `operator` writes to `out=`."""
        inputs = [(each.name, each.kind, each.is_list) for each in operator.parameters if not each.is_out]
        for other in relatives(operator, self.knowledge.by_stem) if len(inputs) < len(operator.parameters) else []:
            is_alike = [(each.name, each.kind, each.is_list) for each in other.parameters] == inputs
            if is_alike and other.callee.rsplit(".", 1)[0] == operator.callee.rsplit(".", 1)[0]:
                return other
        return None

    def with_whole_outputs(self, operator: Operator, call: Arguments) -> Arguments:
        results = [it for ending in self.run(operator, [call], "result") for it in ending.results or []]
        names = [each.name for each in operator.parameters if each.is_out]
        return call | {name: it._replace(elements=(0,)) for name, it in zip(names, results) if isinstance(it, Tensor)}

    def try_edges(
        self, operator: Operator, form: str, controls: list[Arguments], comparer: Comparer, only_outputs: bool
    ) -> None:
        control, spent = controls[0], self.progress.spent
        suspects: list[tuple[str, Arguments]] = []
        for name, aspect, calls in edges(operator, control, list(control)):
            is_output = name in operator.named and operator.named[name].is_out
            if (form, name, aspect) in spent or only_outputs and not is_output:
                continue
            calls = [call for call in calls if not self.is_known_to_fail(call)]
            calls = calls if operator.cost < 3 and self.is_first else self.rng.sample(calls, min(len(calls), 2))
            endings = self.observe(operator, calls)
            if endings and endings[-1].outcome in FATAL:
                spent.add((form, name, aspect))
            passed = [call for call, ending in zip(calls, endings) if ending.outcome == "passed"]
            self.refused += [(name, *it) for it in errors(operator, calls, endings) if name in control]
            if passed and aspect in NEW_WAYS and len(controls) < MAX_CONTROLS and is_solid(operator, passed[0]):
                is_same_form = aspect != "form" and passed[0] not in controls
                controls[1 if aspect in ("given", "flag") else len(controls) : 0] = passed[:1] * is_same_form
            if aspect in ("shorter", "longer", "lower rank") and isinstance(control[name], Tensor):
                suspects += [(name, call) for call in passed[: 5 if aspect == "longer" else 2]]
        flipped = {name: not value if isinstance(value, bool) else value for name, value in control.items()}
        is_new = self.is_first and len(differences(flipped, control)) > 1 and not only_outputs
        if is_new and [it.outcome for it in self.observe(operator, [flipped])] == ["passed"]:
            controls.insert(1, flipped)
        self.follow(operator, control, suspects, comparer)

    def follow(
        self, operator: Operator, control: Arguments, suspects: list[tuple[str, Arguments]], comparer: Comparer
    ) -> None:
        """A call that passes with sizes that do not match may have gone out of bounds. It is made to show."""
        grown: dict[tuple[str, int], Arguments | None] = {}
        for name, call in suspects if len(tensors(control)) > 1 else []:
            if call[name].numel < control[name].numel:
                key = (operator.family, name, "past the end")
                if key not in self.progress.spent and (failure := comparer.beyond(call, control, name)):
                    self.progress.spent.add(key)
                    # The sizes of other tensors that overrun this one are those that it must match.
                    longer = [it for other, it in suspects if other != name and it[other].numel > control[other].numel]
                    self.overruns[name] = [call, *(it for it in longer if comparer.reads_beyond(it, name))]
                    self.passing = [it for it in self.passing if it not in self.overruns[name]]
                    failure.condition = self.condition(failure, [])
                    self.add(failure)
            elif len(call[name].shape) == len(control[name].shape):
                axis = next((at for at, size in enumerate(call[name].shape) if size != control[name].shape[at]), 0)
                sizes = [
                    it for other in control if other != name for own in tensors(control[other]) for it in own.shape
                ]
                if call[name].shape and control[name].shape[axis] in sizes and not operator.named[name].is_out:
                    grown[name, axis] = magnified(control, name, axis)
        for (name, _), large in self.rng.sample(list(grown.items()), min(len(grown), MAX_MAGNIFIED)):
            if large and (name, "magnified") not in self.progress.spent:
                endings = self.observe(operator, [large])
                self.progress.spent |= {(name, "magnified") for it in endings if it.outcome in FATAL}

    def try_at_random(self, operator: Operator, controls: list[Arguments]) -> None:
        """Some failures need two things at once, such as an empty tensor and a size that matches it."""
        bases = controls + [call for call in self.passing if all(it.numel <= MAX_ELEMENTS for it in tensors(call))]
        count = RANDOM_CALLS // operator.cost * min(len(operator.parameters), 6) // 6
        for _ in range(count // 10 if operator.parameters else 0):
            base = self.rng.choice(controls if self.rng.random() < 0.4 else bases)
            for _ in range(self.rng.randrange(2)):
                aspect = self.rng.choice(["shape", "sizes", "dtype", "elements"])
                base = vary(operator, base, self.rng.choice(list(base)), aspect, self.rng)
            names = self.rng.sample(list(base), min(len(base), 3))
            groups = [
                calls
                for name, aspect, calls in edges(operator, base, names)
                if calls and not self.is_spent(name, aspect)
            ]
            calls = [self.rng.choice(self.rng.choice(groups)) for _ in range(10 * bool(groups))]
            self.observe(operator, [call for call in [base, *calls] if not self.is_known_to_fail(call)])

    def is_spent(self, name: str, aspect: str) -> bool:
        return ("", name, aspect) in self.progress.spent

    def is_known_to_fail(self, call: Arguments) -> bool:
        return any(condition.holds(call) is False for condition in self.progress.conditions)

    def explain(self, operator: Operator, controls: list[Arguments]) -> None:
        """Makes a failure of each new cause among the failing calls, for each argument that brings it about."""
        confirmer, by_cause = Confirmer(self.executor, operator), collections.defaultdict(list)
        for call, ending in self.failing:
            control = min(controls, key=lambda it, own=call: len(differences(own, it)))  # type: ignore[misc]
            names = differences(call, control)
            by_cause[cause_of(ending, operator.family), names[0] if len(names) == 1 else ""].append(
                (call, control, ending)
            )
        self.failing = []
        for (cause, name), found in sorted(by_cause.items(), key=lambda each: not each[0][1]):
            call, control, ending = min(found, key=lambda each: len(differences(*each[:2])))
            if (cause, name) in self.progress.spent or not name and (cause,) in self.progress.spent:
                continue
            if self.is_known_to_fail(call) or self.executor.forks > self.most_forks + MAX_FORKS // 2:
                continue
            if time.monotonic() > self.deadline + 5:
                return
            call, control, ending = confirmer.narrowed(call, control, ending)
            names = differences(call, control)
            if not names:
                continue
            failure = Failure(operator, ending.outcome, ending, call, control, names[0], "")
            calls = [each[0] for each in found]
            views = (dataclasses.replace(failure, argument=it) for it in names[:3])
            for view in itertools.chain(views, confirmer.without_options(failure)):
                if condition := self.condition(view, calls):
                    failure = dataclasses.replace(view, condition=condition, argument=condition.left.argument)
                    break
            self.progress.spent.add((cause, name))
            if confirmed := confirmer.confirmed(failure):
                self.progress.spent |= {(cause,), (cause, failure.argument)}
                self.progress.conditions += [confirmed.condition] if confirmed.condition else []
                self.add(self.with_public_name(confirmed, confirmer))

    def condition(self, failure: Failure, failing: list[Arguments]) -> Condition | None:
        trusted = self.knowledge.examples.get(failure.operator.callee, [])
        failing = failing + self.overruns.get(failure.argument, [])
        evidence = Evidence(trusted, self.passing, failing, self.is_about_indices(failure))
        return separating(failure.argument, failure.control, failure.call, evidence)

    def is_about_indices(self, failure: Failure) -> bool:
        """Whether a short tensor is harmless once every index into it is zero."""
        call, name, comparer = failure.call, failure.argument, Comparer(self.executor, failure.operator)
        own, valid = call[name], failure.control[name]
        if not isinstance(own, Tensor) or not isinstance(valid, Tensor) or not 0 < own.numel < valid.numel:
            return False
        indices = {
            other: it for other, it in call.items() if isinstance(it, Tensor) and it.is_integer and any(it.held())
        }
        zeroed = call | {other: it._replace(elements=(0,)) for other, it in indices.items() if other != name}
        return zeroed != call and comparer.stays_within(zeroed, name)

    def with_public_name(self, failure: Failure, confirmer: Confirmer) -> Failure:
        operator = failure.operator
        if public := operator.library.public_call(operator, failure.control):
            ending = confirmer.run((*operator.setup(failure.control), public[1]))
            failure.public_name = public[0] if ending.outcome == "passed" else None
        return failure

    def add(self, failure: Failure) -> None:
        if (key := (failure.cause, failure.argument, "reported")) not in self.progress.spent:
            self.progress.spent.add(key)
            self.failures.append(failure)


def differences(first: Arguments, second: Arguments) -> list[str]:
    return [name for name in first if first[name] is not second[name] and repr(first[name]) != repr(second[name])]


def errors(operator: Operator, calls: list[Arguments], endings: list[Ending]) -> Iterator[tuple[Arguments, str]]:
    for call, ending in zip(calls, endings):
        if ending.outcome == "clean_error" and operator.is_own(ending.statement, operator.program(call)):
            yield call, ending.message
