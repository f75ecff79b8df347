"""Makes a failing script small."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator

from ..calls.operators import Program

# A whole number that stands by itself, and is no part of a name, a fraction or a power.
NUMBER = r"(?<![\w.*])({})(?![\w.]|\*\*)"


def without_keywords(step: str) -> Iterator[str]:
    for number in range(step.count("=")):
        tree = ast.parse(step)
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        for call, keyword in [(own, each) for own in calls for each in own.keywords][number : number + 1]:
            call.keywords.remove(keyword)
            yield ast.unparse(tree)


def smaller(steps: Program) -> Iterator[Program]:
    """Scripts with a step less, with smaller sizes, or with a keyword argument less."""
    for at in reversed(range(len(steps) - 1)):
        yield steps[:at] + steps[at + 1 :]
    sizes = {int(each) for step in steps[:-1] for each in re.findall(NUMBER.format(r"\d{1,7}"), step)}
    for old in sorted(sizes, reverse=True):
        for new in (size for size in (2, 4) if size < old):
            yield tuple(re.sub(NUMBER.format(old), str(new), step) for step in steps)
    for at, step in enumerate(steps):
        yield from ((*steps[:at], each, *steps[at + 1 :]) for each in without_keywords(step))


def shrunk(steps: Program, still_fails: Callable[[Program], bool], has_time: Callable[[], bool]) -> Program:
    tried = set[Program]()
    while has_time() and (candidate := next((each for each in smaller(steps) if each not in tried), None)):
        tried.add(candidate)
        steps = candidate if still_fails(candidate) else steps
    return steps
