"""Looks for a call whose result changes with how its tensors lie in memory."""

from __future__ import annotations

import contextlib
import dataclasses
import random
import re
from collections.abc import Iterator

from .process import Json, in_child
from .trial import Test, Verdict, run
from .valid import valid_calls
from .values import Arguments, Operator, Tensor, build, describe, setup, torch, variable

MAX_CALLS = 8
SEED = "torch.manual_seed(0)\n"
SYNONYMS = {"input": "self", "output": "out", "result": "out", "dy": "gradout", "gamma": "weight", "beta": "bias"}


def with_outputs(operator: Operator) -> tuple[Operator, Operator | None]:
    """The overload that returns its results, and the one that writes them to `out=`."""
    packet, path = operator.overload.overloadpacket, ".".join(operator.path.split(".")[:2])
    inputs = [(each.name, str(each.type)) for each in operator.parameters if not each.is_out]
    overloads = [Operator(f"{path}.{name}") for name in packet.overloads()]
    alike = [
        other
        for other in overloads
        if [(each.name, str(each.type)) for each in other.parameters if not each.is_out] == inputs
    ]
    has_out = {any(each.is_out for each in other.parameters): other for other in alike}
    return has_out.get(False, operator), has_out.get(True)


def chosen(names: list[str], subject: str) -> list[str]:
    """Those of the schema's `names` that the kernel's variable `subject` stands for."""
    bare = re.sub(r"^mb_|_(r|t|opt|maybe_owned)$|_", "", subject).lower()
    found = [name for name in names if name.replace("_", "").lower() == bare]
    return found or [name for name in names if name.replace("_", "") == SYNONYMS.get(bare)]


def comparison(call: Arguments, expected: str, change: str, actual: str, written: str) -> str:
    """`written` lists what the call changes beside its result."""
    body = f"{setup(call)}{SEED * bool(written)}expected = {expected}{written and f', {written}.clone()'}\n{change}\n"
    body += f"{SEED * bool(written)}try:\n    actual = {actual}{written and f', {written}'}\n"
    return (
        body
        + "except RuntimeError:\n    return  # To refuse the call is right too.\ntorch.testing.assert_close(actual, expected, equal_nan=True)\n"
    )


def layout_tests(
    plain: Operator, out: Operator | None, call: Arguments, task: Json
) -> Iterator[tuple[str, str, str, str]]:
    """Each is a name, an argument, a test's body, and the same without the unusual tensor."""
    subject, inputs = task["subjects"][0], [name for name, value in call.items() if isinstance(value, Tensor)]
    written = [each.name for each in plain.parameters if each.alias_info and each.alias_info.is_write]
    outs = [each.name for each in out.parameters if each.is_out] if out else []
    results = dict(zip(outs, describe(torch.utils._pytree.tree_leaves(plain(build(call))))))
    whole = call | {name: dataclasses.replace(result, elements=(0,)) for name, result in results.items()}

    def both(name: str, operator: Operator, change: str) -> tuple[str, str, str]:
        own = whole if operator is out else call
        kept = variable(name) if name in written else ""
        first = plain.source(call, {other: f"{variable(other)}.clone()" for other in written if other != name})
        bodies = (comparison(own, first, each, operator.source(own), kept) for each in (change, "pass"))
        return name, next(bodies), next(bodies)

    def strided(name: str) -> str:
        own = variable(name)
        return f"{own} = torch.stack([{own}, torch.zeros_like({own})], -1)[..., 0]"

    if task["rule"] == "assumed-layout":
        yield from (("strided", *both(name, plain, strided(name))) for name in chosen(inputs, subject))
        return
    named = chosen(outs + written, subject)
    if out and not named and (overlapping := chosen(inputs, subject)):
        pairs = [(name, other) for name in overlapping for other in outs if results[other].shape == call[name].shape]
        yield from (("overlapping", *both(name, out, f"{variable(other)} = {variable(name)}")) for name, other in pairs)
        return
    for name in named or outs[:1]:
        yield "strided", *both(name, out if out and name in outs else plain, strided(name))


def short_companion(operator: Operator, call: Arguments, name: str) -> Test | None:
    """A call with one element in `name`, if its result depends on the memory after that element."""
    tensor = call[name]

    def short(fill: int) -> str:
        return f"{Tensor((tensor.count + 1,), tensor.dtype, (fill,))!r}[:1].fill_(1).view({[1] * len(tensor.shape)})"

    def differs() -> bool:
        results = [operator(build(call) | {name: eval(short(fill), {"torch": torch})}) for fill in (1, 1, 0)]
        torch.testing.assert_close(results[0], results[1], equal_nan=True)
        with contextlib.suppress(AssertionError):
            torch.testing.assert_close(results[0], results[2], equal_nan=True)
            return False
        return True

    body = setup({other: value for other, value in call.items() if other != name}) + f"{variable(name)} = {short(0)}\n"
    body += f"with self.assertRaises((RuntimeError, ValueError, IndexError)):\n    {operator.source(call)}\n"
    return (
        Test(f"test_{operator.name.strip('_')}_rejects_short_{name}", body, operator, call, name)
        if in_child(differs)
        else None
    )


def confirm(task: Json, rng: random.Random) -> Verdict:
    verdict = Verdict("out_of_reach", "no valid call was found that passes this tensor")
    for plain, out in map(with_outputs, map(Operator, task["operators"])):
        # Tensors whose sizes differ have more ways to go wrong.
        calls = [
            call
            for call in valid_calls(plain, rng)
            if any(isinstance(each, Tensor) and each.count > 3 for each in call.values())
        ]
        for call in calls[:: max(len(calls) // MAX_CALLS, 1)]:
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
