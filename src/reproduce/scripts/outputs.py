"""Looks for a call whose result changes with how its tensors lie in memory."""

from __future__ import annotations

import dataclasses
import random
import re
from collections.abc import Iterator

from .calls.operators import Operator, lines, variable
from .calls.oracles import beyond, changed, strided
from .calls.values import Arguments, Tensor
from .libraries.pytorch import torch
from .process import Json
from .trial import Test, Verdict, run
from .valid import LIBRARY, build, invoke, overload_of, setup, valid_calls

MAX_CALLS = 8
SYNONYMS = {"input": "self", "output": "out", "result": "out", "dy": "gradout", "gamma": "weight", "beta": "bias"}


def with_outputs(operator: Operator) -> tuple[Operator, Operator | None]:
    """The overload that returns its results, and the one that writes them to `out=`."""
    path = ".".join(operator.callee.split(".")[2:4])

    def inputs(own: Operator) -> list[tuple[str, str]]:
        return [(each.name, str(each.type)) for each in overload_of(own)._schema.arguments if not each.is_out]

    overloads = [LIBRARY.overload(f"{path}.{name}") for name in overload_of(operator).overloadpacket.overloads()]
    alike = [other for other in overloads if inputs(other) == inputs(operator)]
    has_out = {any(each.is_out for each in other.parameters): other for other in alike}
    return has_out.get(False, operator), has_out.get(True)


def chosen(names: list[str], subject: str) -> list[str]:
    """Those of the schema's `names` that the kernel's variable `subject` stands for."""
    bare = re.sub(r"^mb_|_(r|t|opt|maybe_owned)$|_", "", subject).lower()
    found = [name for name in names if name.replace("_", "").lower() == bare]
    return found or [name for name in names if name.replace("_", "") == SYNONYMS.get(bare)]


def layout_tests(
    plain: Operator, out: Operator | None, call: Arguments, task: Json
) -> Iterator[tuple[str, str, str, str]]:
    """Each is a name, an argument, a test's body, and the same without the unusual tensor."""
    subject, inputs = task["subjects"][0], [name for name, value in call.items() if isinstance(value, Tensor)]
    written = [each.name for each in plain.parameters if each.is_written]
    outs = [each.name for each in out.parameters if each.is_out] if out else []
    results = dict(zip(outs, LIBRARY.describe(torch.utils._pytree.tree_leaves(invoke(plain, call, build(call))))))
    whole = call | {name: result._replace(elements=(0,)) for name, result in results.items()}

    def both(name: str, operator: Operator, change: str) -> tuple[str, str, str]:
        own = whole if operator is out else call
        bodies = (lines([LIBRARY.seed, *changed(plain, operator, own, each)]) for each in (change, ""))
        return name, next(bodies), next(bodies)

    if task["rule"] == "assumed-layout":
        for name in chosen(inputs, subject):
            # A tensor with gaps gives `empty_like` no strides, and a transposed one does.
            transposed = f"{variable(name)} = {variable(name)}.transpose(0, -1).contiguous().transpose(0, -1)"
            yield "strided", *both(name, plain, strided(plain, name))
            yield "transposed", *both(name, plain, transposed)
        return
    named = chosen(outs + written, subject)
    if out and not named and (overlapping := chosen(inputs, subject)):
        pairs = [(name, other) for name in overlapping for other in outs if results[other].shape == call[name].shape]
        yield from (("overlapping", *both(name, out, f"{variable(other)} = {variable(name)}")) for name, other in pairs)
        return
    for name in named or outs[:1]:
        yield "strided", *both(name, out if out and name in outs else plain, strided(plain, name))


def short_companion(operator: Operator, call: Arguments, name: str) -> Test | None:
    """A call with one element in `name`, if its result depends on the memory after that element."""
    short = call | {name: call[name]._replace(shape=(1,) * len(call[name].shape))}
    tests = [
        Test("", lines([LIBRARY.seed, *beyond(operator, each, name)]), operator, call, name) for each in (short, call)
    ]
    if not run(tests[0]) or run(tests[1]):
        return None
    body = f"{setup(operator, short)}with self.assertRaises((RuntimeError, ValueError, IndexError)):\n    {operator.source(call)}\n"
    return Test(f"test_{operator.name.strip('_')}_rejects_short_{name}", body, operator, call, name)


def with_clear_masks(calls: list[Arguments]) -> list[Arguments]:
    """Adds the calls again with their masks cleared, since a mask that is all set may hide every element."""
    cleared = (
        {
            name: it._replace(elements=(0,)) if isinstance(it, Tensor) and it.dtype == "bool" else it
            for name, it in call.items()
        }
        for call in calls
    )
    return calls + [call for call in cleared if call not in calls]


def confirm(task: Json, rng: random.Random) -> Verdict:
    verdict = Verdict("out_of_reach", "no valid call was found that passes this tensor")
    for plain, out in map(with_outputs, map(LIBRARY.overload, task["operators"])):
        # Tensors whose sizes differ have more ways to go wrong.
        calls = [
            call
            for call in valid_calls(plain, rng)
            if any(isinstance(each, Tensor) and each.numel > 3 for each in call.values())
        ]
        for call in with_clear_masks(calls[:: max(len(calls) // MAX_CALLS, 1)]):
            if task["rule"] == "mismatched-sizes":
                for name in chosen(
                    [name for name, value in call.items() if isinstance(value, Tensor)], task["subjects"][0]
                ):
                    if test := short_companion(plain, call, name):
                        return Verdict(
                            "confirmed",
                            f"there is no error, and the result depends on the memory past `{name}`",
                            plain,
                            test,
                        )
                continue
            for kind, name, body, control in layout_tests(plain, out, call, task):
                test = Test(f"test_{plain.name.strip('_')}_with_{kind}_{name}", body, plain, call, name)
                if run(test) and not run(dataclasses.replace(test, body=control)):
                    return Verdict(
                        "confirmed", f"there is no error, and the result is wrong where `{name}` is {kind}", plain, test
                    )
                verdict = Verdict(
                    "refuted", f"where `{name}` is {kind}, the call is refused or its result is right", plain
                )
    return verdict
