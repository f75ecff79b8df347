"""Writes a test of an operator on more than 2^32 elements, for a GPU."""

import contextlib
import random
import unittest

from .calls.operators import Operator, variable
from .calls.values import Arguments, Tensor, tensors
from .libraries.pytorch import torch
from .process import Json
from .trial import Test, Verdict
from .valid import LIBRARY, setup, valid_calls

MAX_CALLS = 30
ELEMENTS = "2**32"


def body_of(operator: Operator, call: Arguments, batched: list[str], elements: str, device: str) -> str:
    """It repeats a small batch, so the end of the large result must be the small result."""
    moved = "".join(
        f"{variable(name)} = {variable(name)}.to({device!r})\n"
        for name, value in call.items()
        if isinstance(value, Tensor)
    )
    body = f"{setup(operator, call)}{moved}expected = torch.utils._pytree.tree_leaves({operator.source(call)})[0]\n"
    body += f"copies = {elements} // {max(call[name].numel for name in batched)} + 1\n"
    body += "".join(
        f"{variable(name)} = {variable(name)}.repeat({['copies'] + [1] * (len(call[name].shape) - 1)})\n".replace(
            "'", ""
        )
        for name in batched
    )
    body += f"actual = torch.utils._pytree.tree_leaves({operator.source(call)})[0]\n"
    return (
        body
        + "self.assertEqual(len(actual), copies * len(expected))\ntorch.testing.assert_close(actual[-len(expected) :], expected)\n"
    )


def confirm(task: Json, rng: random.Random) -> Verdict:
    for operator in map(LIBRARY.overload, task["operators"]):
        for call in valid_calls(operator, rng)[:MAX_CALLS]:
            largest = max(tensors(call), key=lambda each: each.numel, default=Tensor(()))
            alike = [
                name
                for name, each in call.items()
                if isinstance(each, Tensor) and each.shape[:1] == largest.shape[:1] != ()
            ]
            for batched in filter(None, [alike, alike[:1]]):
                with contextlib.suppress(Exception):
                    # The same test at a small size must pass on the CPU, or the first axis is no batch.
                    small = body_of(operator, call, batched, str(2 * largest.numel), "cpu")
                    exec(small, {"torch": torch, "self": unittest.TestCase()})  # noqa: S102
                    body = 'if not torch.cuda.is_available():\n    self.skipTest("needs a GPU")\n' + body_of(
                        operator, call, batched, ELEMENTS, "cuda"
                    )
                    test = Test(f"test_{operator.name.strip('_')}_on_a_large_batch", body, operator, call, batched[0])
                    return Verdict("out_of_reach", "its test needs a GPU, and was not run", operator, test)
    return Verdict("out_of_reach", "it needs a GPU, and no call was found whose batch can be made large")
