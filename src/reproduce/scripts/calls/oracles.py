"""Programs that fail by their own assertion if two ways of making one call disagree."""

from __future__ import annotations

from .operators import Operator, Program, variable
from .values import Arguments, Tensor

# Two fills that are far enough apart to change a result, and that are both valid as small indices.
FILLS = (0, 1)


def written(operator: Operator, call: Arguments) -> str:
    """What a call changes beside its result, to follow that result in a tuple."""
    own = [each.name for each in operator.parameters if each.is_written and not each.is_out]
    return "".join(f", {variable(name)}" for name in own if isinstance(call[name], Tensor))


def comparison(first: list[str], expected: str, second: list[str], actual: str, operator: Operator) -> Program:
    library = operator.library
    attempt = (
        f"try:\n    actual = {actual}\nexcept Exception:\n    actual = expected  # To refuse the call is right too."
    )
    statements = (*first, f"expected = {expected}", library.seed, *second, attempt, library.assert_close)
    return tuple(filter(None, statements))


def changed(plain: Operator, other: Operator, call: Arguments, change: str) -> Program:
    """`other` after the statement `change` must give what `plain` gives without it."""
    setup, kept = other.setup(call), plain.pure_part + written(plain, call)
    return comparison(setup, plain.source(call) + kept, [*setup, change], other.source(call) + kept, plain)


def strided(operator: Operator, name: str) -> str:
    return operator.library.strided.replace("$", variable(name))


def beyond(operator: Operator, call: Arguments, name: str) -> Program:
    """Neither the result nor the memory after the tensor `name` may depend on the other."""
    setup, source, padded = operator.setup(call), operator.source(call), operator.library.padded
    first, second = ([*setup, *padded.replace("$", variable(name)).format(fill=it).splitlines()] for it in FILLS)
    untouched = f"assert bool((memory[{call[name].numel}:] == {FILLS[1]}).all()), 'it wrote past `{name}`'"
    program = comparison(first, source, second, source, operator)
    return (*program, untouched) if ".copy_(" in padded else program


def function(operator: Operator, call: Arguments) -> str:
    return f"def call():\n    return {operator.source(call)}"


def compiled_refuses(operator: Operator, call: Arguments) -> Program:
    """For a call that eager mode refuses."""
    refusal = "try:\n    {}()\nexcept Exception:\n    pass\nelse:\n    raise AssertionError('{} accepts the call')"
    checks = [refusal.format(*each) for each in [("call", "eager mode"), (operator.library.compiled, "compiled code")]]
    return (*operator.setup(call), function(operator, call), *checks)


def compiled_agrees(operator: Operator, call: Arguments) -> Program:
    setup = [*operator.setup(call), function(operator, call)]
    return comparison(setup, "call()", setup, f"{operator.library.compiled}()", operator)
