"""A test that compares two ways of making one call, and the verdict on a finding."""

from __future__ import annotations

import dataclasses
import textwrap
import unittest

from .calls.operators import Operator, lines
from .calls.values import Arguments
from .libraries.pytorch import torch
from .process import Json, in_child


@dataclasses.dataclass
class Test:
    name: str
    body: str
    operator: Operator
    # The valid call that it was made from, and the argument in which the two differ.
    control: Arguments
    subject: str


@dataclasses.dataclass
class Verdict:
    verdict: str
    detail: str
    operator: Operator | None = None
    test: Test | None = None

    def as_json(self) -> Json:
        described: Json = {"verdict": self.verdict, "detail": self.detail}
        described["operator"] = self.operator and self.operator.callee.removesuffix(".default")
        if test := self.test:
            control = lines(test.operator.program(test.control))
            described["test"] = {"name": test.name, "body": test.body, "control": control, "subject": test.subject}
        return described


def run(test: Test) -> bool:
    """Whether the test fails by its own assertion. Compiled code may abort, so it runs in a process of its own."""

    def fails() -> bool:
        namespace = {"torch": torch}
        exec(f"def test(self):\n{textwrap.indent(test.body, '    ')}", namespace)  # noqa: S102
        try:
            namespace["test"](unittest.TestCase())
        except AssertionError as error:
            return (
                "not raised" in str(error)
                or "not close" in str(error)
                or "not equal" in str(error)
                or "wrote past" in str(error)
            )
        return False

    return in_child(fails)
