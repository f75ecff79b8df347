"""Ways to make a small call large, so that its result still ends in the small call's."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator

from ..calls.operators import Operator, Program, variable
from ..calls.values import Arguments, Tensor, is_int, tensors

# The later axes of a tensor are seldom independent of each other.
GROWN_AXES = 2
LENGTHENED = """def lengthened(tensor, axis):
    large = tensor.new_zeros([size + added * (at == axis) for at, size in enumerate(tensor.shape)])
    large.narrow(axis, added, tensor.size(axis)).copy_(tensor)
    return large"""
# Atomic sums come out in any order, so the comparison is loose. An offset that wraps gives zeros or other rows.
SAME_END = """for small, large in [{pairs}]:
    end = large[tuple(slice(-size, None) for size in small.shape)]
    torch.testing.assert_close(end, small, rtol=2e-2, atol=1e-4)"""


def results(call: str) -> str:
    return f"torch.utils._pytree.tree_leaves({call})"


@dataclasses.dataclass(frozen=True)
class Growth:
    """Zeros are put before the tensors of a call, each along one axis."""

    operator: Operator
    call: Arguments
    axes: dict[str, int]
    # The numbers that repeat the length of those axes.
    numbers: tuple[str, ...] = ()
    # The results that end in the small call's. A mean over the batch, for one, does not.
    compared: tuple[int, ...] = ()

    def enlarging(self, added: str) -> Program:
        return (
            *self.operator.setup(self.call),
            f"expected = {results(self.operator.source(self.call))}",
            f"added = {added}",
            LENGTHENED,
            *(f"{variable(name)} = lengthened({variable(name)}, {axis})" for name, axis in self.axes.items()),
            f"actual = {results(self.operator.source(self.call, self.larger_numbers()))}",
        )

    def larger_numbers(self) -> dict[str, str]:
        return {name: f"{self.call[name]} + added" for name in self.numbers}

    def program(self, added: str) -> Program:
        pairs = ", ".join(f"(expected[{at}], actual[{at}])" for at in self.compared)
        return (*self.enlarging(added), SAME_END.format(pairs=pairs), *self.operator.library.ending)

    def measuring(self, added: int) -> Program:
        """Its result is the number of results, and then how many elements each tensor gains for one that is added."""
        gains = [f"({variable(name)}.numel() - {self.call[name].numel}) // added" for name in self.axes]
        gains.append("*((large.numel() - small.numel()) // added for small, large in zip(expected, actual))")
        return (*self.enlarging(str(added)), f"result = (len(actual), {', '.join(gains)})")


def growths(operator: Operator, call: Arguments) -> Iterator[Growth]:
    """Guesses at which axes go together. Only a run tells whether one is right."""
    own = {name: it for name, it in call.items() if isinstance(it, Tensor) and not it.form}
    if not own or len(own) < len(tensors(call)):
        return
    lead = max(own, key=lambda name: own[name].numel)
    for axis, size in enumerate(own[lead].shape[:GROWN_AXES]):
        aligned = {name: axis for name, it in own.items() if it.shape[axis : axis + 1] == (size,)}
        anywhere = {name: it.shape.index(size) for name, it in own.items() if size in it.shape} | aligned
        same_rank = {name: axis for name in aligned if len(own[name].shape) == len(own[lead].shape)}
        choices = {repr(it): it for it in (aligned, anywhere, same_rank, {lead: axis})}.values()
        numbers = [(name,) for name, it in call.items() if is_int(it) and it == size]
        for axes, repeated in itertools.product(choices, [(), *numbers]):
            yield Growth(operator, call, axes, repeated)
