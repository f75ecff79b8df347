"""A call that fails, with the valid call that it was made from."""

from __future__ import annotations

import dataclasses
import os
import re
from typing import Any

from ..calls.executor import Ending
from ..calls.operators import Operator, Program, lines
from ..calls.values import Arguments, Code, Made, Tensor
from ..process import Json
from .conditions import Condition

ASSERTION = re.compile(r'INTERNAL ASSERT FAILED at "?([^":]+)"?:(\d+)')
DEVICE_ASSERTION = re.compile(r"device-side assert triggered: ([^:]+):(\d+)")
DAMAGED_HEAP = re.compile(r"malloc|free\(\)|corrupt|munmap_chunk|realloc")
MAX_FRAMES = 12


@dataclasses.dataclass
class Failure:
    operator: Operator
    outcome: str
    ending: Ending
    call: Arguments
    control: Arguments
    # The argument in which the two differ, and how.
    argument: str
    aspect: str
    # For a comparison: the program that fails, and the one that passes.
    programs: tuple[Program, Program] | None = None
    condition: Condition | None = None
    # The name in the library's table of tests under which the same call fails in the same way.
    public_name: str | None = None
    # For a lost check: the error that eager mode gives.
    eager_error: str | None = None

    @property
    def cause(self) -> str:
        return (
            f"{self.operator.family}: {self.aspect}" if self.programs else cause_of(self.ending, self.operator.family)
        )

    def as_json(self) -> Json:
        operator, library = self.operator, self.operator.library
        failing, passing = self.programs or (operator.program(self.call), operator.program(self.control))

        def whole(program: Program) -> str:
            is_random = "rand" in lines(program)
            return library.imports + operator.imports + lines([library.seed] * is_random) + lines(program)

        setup = [] if operator.frame or self.programs else operator.setup(self.call)
        place = place_of(self.ending)
        return {
            "family": operator.family,
            "operator": operator.callee,
            "outcome": self.outcome,
            "message": self.ending.message.split("\n\n")[0],
            "cause": self.cause,
            "stack": self.ending.stack[:MAX_FRAMES],
            "place": place and {"path": place[0], "line": place[1]},
            "argument": self.argument,
            "aspect": self.aspect,
            "condition": self.condition and self.condition.as_json(self.call),
            "parameters": list(operator.named),
            "arguments": [plain(self.call[name]) for name in operator.named],
            "valid_arguments": [plain(self.control[name]) for name in operator.named],
            "code": whole(failing),
            "control": whole(passing),
            "imports": library.imports + operator.imports,
            "setup": lines(setup),
            "call": lines(failing[len(setup) :]),
            "public_name": self.public_name,
            "eager_error": self.eager_error,
        }


def place_of(ending: Ending) -> tuple[str, int] | None:
    """The file and the line of an internal assert, as the build knows them."""
    found = ASSERTION.search(ending.message) or DEVICE_ASSERTION.search(ending.message)
    found = found or re.fullmatch(r"(.*\.py):(\d+)", "".join(ending.stack[:1]))
    return (found[1], int(found[2])) if found else None


def cause_of(ending: Ending, family: str) -> str:
    """Failures with one cause fail in the same way at the same place, whichever operator was called."""
    if place := place_of(ending):
        return f"assert at {os.path.basename(place[0])}:{place[1]}"
    # Which error a stray access gives depends on where it lands.
    if ending.outcome == "device_error":
        return f"fault of the device in {family}"
    if DAMAGED_HEAP.search(ending.message):
        return f"damaged heap in {family}"
    words = re.sub(r"\(.*vs\..*|[-\d]{2,}|\b\d\b|\[.*", "", ending.message.split("\n")[0])
    return f"{' '.join(words.split())[:80]} in {ending.stack[0] if ending.stack else family}"


def plain(value: Any) -> Any:
    """An argument as the analysis reads it."""
    if isinstance(value, Tensor):
        held = value.held() if value.is_integer else []
        return {"shape": value.shape, "dtype": value.dtype, "form": value.form, "data": [int(it) for it in held]}
    if isinstance(value, list):
        return [plain(item) for item in value]
    is_plain = value is None or isinstance(value, (int, str))
    return value if is_plain else {"code": value.text if isinstance(value, Code) else "?" * isinstance(value, Made)}
