"""Looks for a call that eager mode refuses by one check, and that `torch.compile` accepts."""

from __future__ import annotations

import importlib
import itertools
import random
import re
from collections.abc import Iterator
from typing import Any

from .calls.operators import Operator, variable
from .calls.values import Arguments, tensors
from .calls.variation import vary
from .libraries.pytorch import compiler_problem, torch
from .process import Json
from .trial import Test, Verdict, run
from .valid import LIBRARY, build, error_of, invoke, overload_of, setup, valid_calls

ROUNDS = 2500
MAX_TRACED = 24
MAX_COMPILED = 3
EXPECTATION = "with self.assertRaises((RuntimeError, ValueError, IndexError, TypeError)):"

Pair = tuple[Arguments, Arguments]


class EagerAccepts(Exception):
    """The condition is not one of the operator's."""


def holds(condition: str, call: Arguments) -> bool | None:
    try:
        values = build(call)
        return bool(
            eval(re.sub(r"\bfrom\b", "from_", condition), {"torch": torch, "from_": values.get("from"), **values})
        )
    except Exception:  # noqa: BLE001
        return None


def bad_calls(operator: Operator, check: Json, valid: list[Arguments], rng: random.Random) -> Iterator[Pair]:
    """Calls that break the condition and get its error, each with the valid call that it was made from."""
    condition, opening, seen = check["condition"], check["opening"], set()
    aspect = "elements" if check["is_about_values"] else "dtype" if ".dtype" in condition else "shape"
    for round_ in range(ROUNDS):
        control = near = valid[min(rng.randrange(len(valid)), round_ // 10)]
        for _ in range(rng.randint(0, 2) if round_ > 10 else 0):
            near = vary(operator, near, rng.choice(list(near)), rng.choice(["shape", "sizes", "sizes", "dtype"]), rng)
        call = vary(operator, near, rng.choice(check["arguments"]), aspect, rng)
        if repr(call) in seen:
            continue
        seen.add(repr(call))
        if holds(condition, call) is not False:
            continue
        error = error_of(operator, call)
        # Without the check's own words, only the change of its arguments shows that the error is the check's.
        if error is None and not opening and all(each.numel for each in tensors(call)):
            raise EagerAccepts(operator.source(call))
        if error is None or "INTERNAL ASSERT" in error:
            continue
        if opening in error if opening else holds(condition, near) and error_of(operator, near) is None:
            yield call, control if opening else near


def trace(operator: Operator, arguments: Arguments) -> bool | None:
    """None if tracing refuses the call. Otherwise, whether Inductor's decompositions leave the operator in the graph."""
    table = importlib.import_module("torch._inductor.decomposition").select_decomp_table()
    make_fx = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx
    values = build(arguments)
    names = [name for name, value in arguments.items() if tensors(value)]
    try:
        traced = make_fx(lambda *own: invoke(operator, arguments, dict(zip(names, own))), table, tracing_mode="fake")
        graph = traced(*[values[name] for name in names]).graph
    except Exception:  # noqa: BLE001
        return None
    return any(node.target is overload_of(operator) for node in graph.nodes)


def test_of(operator: Operator, check: Json, call: Arguments, control: Arguments, only_shape: bool) -> Test:
    written = [each.name for each in operator.parameters if each.is_written]
    copies = {name: f"{variable(name)}.clone()" for name in written if only_shape and not isinstance(call[name], list)}
    returns = overload_of(operator)._schema.returns
    suffix = ("[0].shape" if len(returns) > 1 or "List" in str(returns[0].type) else ".shape") if only_shape else ""
    body = f"{setup(operator, call)}\ndef call():\n    return {operator.source(call, copies)}{suffix}\n\n"
    body += f"{EXPECTATION}\n    call()\n{EXPECTATION}\n    torch.compile(call, fullgraph=True)()\n"
    subject = check["arguments"][0].strip("_")
    return Test(f"test_compiled_{operator.name.strip('_')}_rejects_bad_{subject}", body, operator, control, subject)


def confirm(task: Json, rng: random.Random) -> Verdict:
    check, operator = task["check"], LIBRARY.overload(task["check"]["operator"])
    if problem := compiler_problem():
        return Verdict("out_of_reach", problem)
    if not (valid := valid_calls(operator, rng)):
        return Verdict("out_of_reach", "no valid call was found", operator)
    traced: dict[Any, tuple[Any, Arguments, Arguments]] = {}
    try:
        bad = list(itertools.islice(bad_calls(operator, check, valid, rng), MAX_TRACED))
    except EagerAccepts:
        return Verdict("refuted", "eager mode accepts a call that breaks the condition", operator)
    for call, control in bad:
        if (is_kept := trace(operator, call)) is not None:
            forms = [(each.dtype, len(each.shape), each.numel == 0) for each in tensors(call)]
            numbers = [value for name, value in call.items() if name in check["arguments"] and not tensors(value)]
            order = (is_kept, any(each.numel == 0 for each in tensors(call)), len(traced))
            traced.setdefault(repr((is_kept, forms, numbers)), (order, call, control))
        if traced and not check["computes"]:
            break
    if not bad:
        return Verdict("out_of_reach", "no call was found that gets the eager check's error", operator)
    ranked = [(call, control) for _, call, control in sorted(traced.values(), key=lambda each: each[0])]
    # A lowering often has a path of its own for scalars.
    flattest = sorted(ranked, key=lambda each: sum(len(tensor.shape) for tensor in tensors(each[0])))[:1]
    whole = (
        [each for each in ranked[: MAX_COMPILED - 1] if each not in flattest] + flattest if check["computes"] else []
    )
    shapes = [] if check["is_about_values"] or not overload_of(operator)._schema.returns else ranked[:2]
    for only_shape, (call, control) in [(False, each) for each in whole] + [(True, each) for each in shapes]:
        torch._dynamo.reset()
        test = test_of(operator, check, call, control, only_shape)
        if run(test):
            outcome = "accepts it where only its shape is used" if only_shape else "computes a result"
            error = (error_of(operator, call) or "").splitlines()[0]
            return Verdict("confirmed", f"torch.compile {outcome}, and eager mode raises {error}", operator, test)
    return Verdict("refuted", f"torch.compile refuses the bad calls too, of which {len(bad)} were tried", operator)
