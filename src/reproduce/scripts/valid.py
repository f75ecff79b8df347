"""Finds small calls of a PyTorch operator that eager mode accepts."""

from __future__ import annotations

import contextlib
import functools
import itertools
import random
import re
from typing import Any

from .op_infos import databases, recorder, samples
from .values import Arguments, Operator, build, describe, tensors, torch
from .variation import start, vary

MAX_INFOS = 8
MAX_SAMPLES = 40
MAX_CALLS = 12
ROUNDS = 3000
KNOWN: dict[str, list[Arguments]] = {}
AFFIXES = r"^_+|native_|slow_|_backward.*|_forward|_with_indices.*|_legit.*|_functional|_ex$|_data$|_+$|\dd$|^.*\."


def error_of(operator: Operator, arguments: Arguments) -> str | None:
    try:
        operator(build(arguments))
    except Exception as error:  # noqa: BLE001
        return f"{type(error).__name__}: {error}"
    return None


def stem(name: str) -> str:
    return re.sub(r"\dd$|_", "", re.sub(AFFIXES, "", name))


@functools.cache
def infos() -> list[Any]:
    """They need `expecttest` and `numpy`, which a build may lack."""
    try:
        return list(databases().op_db)
    except ImportError:
        return []


def related_infos(operator: Operator) -> list[Any]:
    own = stem(operator.name).replace("linalg", "")

    def distance(info: Any) -> int:
        names = [stem(info.name), stem(info.variant_test_name).replace("interpolate", "")]
        near = [
            abs(len(own) - len(name)) for name in names if len(name) > 2 and (own in name or name in own) or own == name
        ]
        return min(near, default=99) + (re.findall(r"\dd", info.name) != re.findall(r"\dd", operator.name))

    return sorted((info for info in infos() if distance(info) < 99), key=distance)[:MAX_INFOS]


def recorded(operator: Operator) -> list[Arguments]:
    """The calls of `operator` that PyTorch's own samples make, forward and backward."""
    calls: list[Arguments] = []

    def note(called: Any, values: list[Any]) -> None:
        if called.overloadpacket.__name__.rstrip("_") == operator.name.rstrip("_"):
            with contextlib.suppress(TypeError):
                given = dict(zip([each.name for each in called._schema.arguments], describe(values)))
                if all(each.name in given or each.is_out for each in operator.parameters):
                    calls.append({each.name: given.get(each.name) for each in operator.parameters})

    for info in related_infos(operator):
        with contextlib.suppress(Exception):
            for _, call in itertools.islice(samples(info, requires_grad="backward" in operator.name), MAX_SAMPLES):
                with contextlib.suppress(Exception), recorder(note):
                    outputs = [
                        each
                        for each in torch.utils._pytree.tree_leaves(call())
                        if getattr(each, "requires_grad", False)
                    ]
                    torch.autograd.backward(outputs, [torch.ones_like(each) for each in outputs])
    return calls


def valid_calls(operator: Operator, rng: random.Random) -> list[Arguments]:
    if operator.path not in KNOWN:
        KNOWN[operator.path] = search(operator, rng)
    return KNOWN[operator.path]


def search(operator: Operator, rng: random.Random) -> list[Arguments]:
    """The smallest come first. A call that gets a new error has passed more checks, so it is varied further."""
    distinct = {repr(call): call for call in recorded(operator) if all(each.count for each in tensors(call))}
    found = [call for call in distinct.values() if error_of(operator, call) is None]
    errors: dict[str, Arguments] = {}
    for _ in range(0 if found else ROUNDS):
        call = start(operator, rng)
        if errors and rng.random() < 0.7:
            call = list(errors.values())[max(rng.randrange(len(errors)) for _ in range(2))]
            call = vary(operator, call, rng.choice(list(call)), rng.choice(["shape", "shape", "dtype"]), rng)
        if not all(each.count for each in tensors(call)):
            continue
        error = error_of(operator, call)
        if error is not None:
            errors.setdefault(re.sub(r"[^a-zA-Z]", "", error)[:80], call)
        elif len(found := [*found, call]) >= MAX_CALLS:
            break
    # One element hides most mistakes, so such calls come last.
    sizes = [sum(each.count for each in tensors(call)) for call in found]
    order = sorted(range(len(found)), key=lambda at: (all(each.count == 1 for each in tensors(found[at])), sizes[at]))
    return [found[at] for at in order]
