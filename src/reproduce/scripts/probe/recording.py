"""What a round adds to execution data: an operator's valid calls, the calls that it refuses, and those that fail."""

from __future__ import annotations

import re

from ..calls.executor import Executor
from ..calls.operators import Operator
from ..calls.records import argument_record, call_record
from ..calls.values import Arguments
from ..process import Json
from .confirm import Confirmer
from .failures import MAX_FRAMES, Failure

MAX_REFUSALS = 40
MAX_MESSAGE_CHARS = 240


class Recording:
    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self.calls: list[Json] = []

    def public_name(self, operator: Operator, call: Arguments, outcome: str) -> str | None:
        """The public function with which `call` ends as it does with the operator."""
        public = operator.library.public_call(operator, call)
        ending = public and Confirmer(self.executor, operator).run((*operator.setup(call), public[1]))
        return public[0] if public and ending and ending.outcome == outcome else None

    def add(self, operator: Operator, control: Arguments, refused: list[tuple[str, Arguments, str]]) -> None:
        """One refusal is kept for each argument and each wording of an error."""
        refusals: dict[tuple[str, str], Json] = {}
        for name, call, message in refused:
            first = message.split("\n")[0][:MAX_MESSAGE_CHARS]
            if sum(repr(call[each]) != repr(control[each]) for each in control) == 1:
                refusal = {"argument": argument_record(operator, name, call), "message": first}
                refusals.setdefault((name, re.sub(r"[1-9]\d*|\[.*?\]", "", first)), refusal)
        call = call_record(operator, control, self.public_name(operator, control, "passed"))
        self.calls.append({"call": call, "refusals": list(refusals.values())[:MAX_REFUSALS]})

    def failure(self, failure: Failure) -> Json:
        operator, (failing, passing) = failure.operator, failure.programs or (None, None)
        public = failure.public_name and not failing and self.public_name(operator, failure.call, failure.outcome)
        return {
            "outcome": failure.outcome,
            "message": failure.ending.message.split("\n\n")[0],
            "cause": failure.cause,
            "stack": failure.ending.stack[:MAX_FRAMES],
            "argument": failure.argument,
            "condition": failure.condition and str(failure.condition),
            "call": call_record(operator, failure.call, public or None, failing),
            "control": call_record(operator, failure.control, public or None, passing),
        }
