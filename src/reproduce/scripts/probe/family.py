"""One round of probing on the overloads of one operator."""

from __future__ import annotations

import random
from collections.abc import Iterator

from ..calls.executor import FATAL, Ending, Executor
from ..calls.operators import Operator
from ..calls.relatives import without_outputs
from ..calls.search import is_solid
from ..calls.values import MAX_ELEMENTS, Arguments, Tensor, tensors
from ..calls.variation import vary
from .comparisons import Comparer
from .controls import MAX_CONTROLS, find_controls
from .edges import edges, magnified
from .explanation import condition_of, explain
from .recording import Recording
from .trials import Knowledge, Progress, Trials, differences

RANDOM_CALLS = 40
# A later round takes this many controls, and only a few calls of each aspect.
LATER_CONTROLS = 3
MAX_MAGNIFIED = 4
# A passing call that differs in one of these takes another way through the kernel, so it is a new control.
NEW_WAYS = ("given", "flag", "choice", "dtype", "form", "absent")


class Round(Trials):
    def __init__(self, executor: Executor, knowledge: Knowledge, progress: Progress, rng: random.Random) -> None:
        super().__init__(executor, knowledge, progress, rng)
        self.recording = Recording(executor)

    def probe(self, family: list[Operator], deadline: float) -> None:
        self.begin(deadline)
        for operator in sorted(family, key=lambda it: (any(each.is_out for each in it.parameters), it.callee)):
            for form in operator.forms:
                self.passing, self.failing, self.refused, self.overruns = [], [], [], {}
                controls = self.progress.controls.setdefault((operator.callee, form), [])
                self.is_first = is_new = not controls
                controls += find_controls(self, operator, form) if is_new else []
                for _ in range(min(len(controls), 1 if is_new else LATER_CONTROLS)):
                    control = controls[0]
                    self.explore(operator, form, controls)
                    if self.knowledge.records and is_new and not without_outputs(operator, self.knowledge.by_stem):
                        self.recording.add(operator, control, self.refused)

    def explore(self, operator: Operator, form: str, controls: list[Arguments]) -> None:
        control, comparer = controls[0], Comparer(self.executor, operator)
        plain = without_outputs(operator, self.knowledge.by_stem)
        if self.is_first:
            for call in self.knowledge.proposals.get(operator.callee, []):
                self.observe(operator, [call])
        self.try_edges(operator, form, controls, comparer, only_outputs=bool(plain))
        explain(self, operator, controls)
        if not plain:
            self.try_at_random(operator, controls)
            explain(self, operator, controls)
        if not self.is_over():
            whole = self.with_whole_outputs(operator, control) if plain else control
            found = [*comparer.layouts(whole, plain)] if (operator.callee, "strided") not in self.progress.spent else []
            self.progress.spent |= {(operator.callee, "strided")} if found else set()
            found += comparer.compiled(control, self.refused) if self.knowledge.compiles and not plain else []
            for failure in filter(None, found):
                if failure.outcome == "lost_check":
                    failure.condition = condition_of(self, failure, [failure.call])
                self.add(failure)
        controls.append(controls.pop(0))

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
                    failure.condition = condition_of(self, failure, [])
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


def errors(operator: Operator, calls: list[Arguments], endings: list[Ending]) -> Iterator[tuple[Arguments, str]]:
    for call, ending in zip(calls, endings):
        if ending.outcome == "clean_error" and operator.is_own(ending.statement, operator.program(call)):
            yield call, ending.message
