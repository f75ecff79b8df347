"""Finds small calls of a PyTorch operator that eager mode accepts, in the process that will use them."""

from __future__ import annotations

import contextlib
import random
from typing import Any

from .calls.executor import Ending
from .calls.operators import Operator, lines, variable
from .calls.search import is_solid, search
from .calls.values import Arguments, simplified, tensors
from .libraries import op_infos
from .libraries.pytorch import PyTorch, torch

MAX_SAMPLES = 40
SEARCHES = 6
SEARCH_CALLS = 500
LIBRARY = PyTorch()
KNOWN: dict[str, list[Arguments]] = {}


def overload_of(operator: Operator) -> Any:
    return eval(operator.callee, {"torch": torch})


def build(arguments: Arguments) -> Arguments:
    torch.default_generator.manual_seed(0)
    return {name: eval(LIBRARY.source(value), {"torch": torch}) for name, value in arguments.items()}


def invoke(operator: Operator, arguments: Arguments, values: Arguments) -> Any:
    """Makes the call `arguments`, with `values` for its tensors."""
    return eval(operator.source(arguments), {"torch": torch} | {variable(name): it for name, it in values.items()})


def setup(operator: Operator, arguments: Arguments) -> str:
    return lines(operator.setup(arguments))


def error_of(operator: Operator, arguments: Arguments) -> str | None:
    try:
        invoke(operator, arguments, build(arguments))
    except Exception as error:  # noqa: BLE001
        return f"{type(error).__name__}: {error}"
    return None


def recorded(operator: Operator) -> list[Arguments]:
    """The calls that PyTorch's own samples make of `operator`, or of an overload with the same inputs."""
    calls: list[Arguments] = []

    def note(called: Any, values: list[Any]) -> None:
        if called.overloadpacket.__name__.rstrip("_") == operator.name.rstrip("_"):
            with contextlib.suppress(TypeError):
                given = dict(zip([each.name for each in called._schema.arguments], LIBRARY.describe(values)))
                if all(each.name in given or each.is_out for each in operator.parameters):
                    calls.append(simplified({each.name: given.get(each.name) for each in operator.parameters}))

    for info in op_infos.related_infos(operator.name):
        with contextlib.suppress(Exception):
            run = op_infos.run_backward if "backward" in operator.name else op_infos.run_forward
            run(info, note, MAX_SAMPLES)
    return calls


def valid_calls(operator: Operator, rng: random.Random) -> list[Arguments]:
    """The smallest come first."""

    def run(calls: list[Arguments]) -> list[Ending]:
        errors = [error_of(operator, call) for call in calls]
        return [Ending("passed") if error is None else Ending("clean_error", error) for error in errors]

    def order(call: Arguments) -> tuple[bool, int]:
        # One element hides most mistakes, so such calls come last.
        return all(each.numel == 1 for each in tensors(call)), sum(each.numel for each in tensors(call))

    if operator.callee not in KNOWN:
        distinct = {repr(call): call for call in recorded(operator)}.values()
        found = [call for call in distinct if error_of(operator, call) is None and is_solid(operator, call)]
        for _ in range(0 if found else SEARCHES):
            found += search(operator, "", [], run, SEARCH_CALLS, rng)
        dense = [call for call in found if is_solid(operator, call) and not any(each.form for each in tensors(call))]
        KNOWN[operator.callee] = sorted(dense, key=order)
    return KNOWN[operator.callee]
