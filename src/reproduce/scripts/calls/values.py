"""The arguments of an operator as plain data, which can be varied and written as source."""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

MAX_LISTED = 36
MAX_ELEMENTS = 4096

Arguments = dict[str, Any]


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    dtype: str = "float32"
    # Repeated to fill the shape. With none, a floating-point tensor is random, and any other holds ones.
    elements: tuple[Any, ...] = ()
    # Empty for a dense tensor. Each library names its other forms, such as `sparse` or `variable`.
    form: str = ""

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def is_integral(self) -> bool:
        return "float" not in self.dtype and "complex" not in self.dtype

    @property
    def is_integer(self) -> bool:
        return "int" in self.dtype

    def held(self) -> list[Any]:
        """Each element, or one that stands for all, or none if they are random."""
        if not self.elements:
            return [converted(1, self.dtype)] if self.is_integral else []
        listed = [self.elements[at % len(self.elements)] for at in range(self.numel if self.numel <= MAX_LISTED else 1)]
        own = listed if len(set(listed)) > 1 else [self.elements[0]]
        return [converted(each, self.dtype) for each in own]

    def resized(self, axis: int, size: int) -> Tensor:
        return self._replace(shape=(*self.shape[:axis], size, *self.shape[axis + 1 :]))


class Code(NamedTuple):
    """Source for a value that is not varied, such as a dtype."""

    text: str


class Made(NamedTuple):
    """A value that statements make, such as a queue. In `lines`, `$` is its variable and `#0` is its first part."""

    lines: str
    parts: tuple[Any, ...] = ()
    # How many handles the value holds.
    handles: int = 1


def tensors(value: Any) -> list[Tensor]:
    if isinstance(value, Tensor):
        return [value]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [each for item in items for each in tensors(item)]


def with_tensors(value: Any, change: Any) -> Any:
    """`value` with `change` made to each tensor in it."""
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, dict):
        return {name: with_tensors(item, change) for name, item in value.items()}
    return [with_tensors(item, change) for item in value] if isinstance(value, list) else value


def with_dtype(value: Any, dtype: str) -> Any:
    """Only floating-point tensors change, since the others are often indices."""
    return with_tensors(value, lambda each: each if each.is_integral else each._replace(dtype=dtype))


def simplified(call: Arguments) -> Arguments:
    """Floating-point tensors become random, which is shorter to write."""
    return dict(with_tensors(call, lambda each: each if each.is_integral else each._replace(elements=())))


def is_int(value: Any) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def fits(number: int, dtype: str) -> bool:
    bits = int("".join(re.findall(r"\d+$", dtype)) or 1)
    return bool(0 <= number < 2**bits if "uint" in dtype else -(2 ** (bits - 1)) <= number < 2 ** (bits - 1))


def literal(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if is_int(value) and abs(value) > 1 << 16:
        for power, rest in [(abs(value), ""), (value + 1, " - 1")]:
            if power > 0 and power & (power - 1) == 0:
                return f"{'-' * (value < 0)}2**{power.bit_length() - 1}{rest}"
    return f"[{', '.join(map(literal, value))}]" if isinstance(value, list) else repr(value)


def converted(value: Any, dtype: str) -> Any:
    """`value` as an element of a tensor of `dtype`, which may not be the dtype that it was made for."""
    if dtype == "string" or isinstance(value, (str, bytes)):
        return (value if isinstance(value, (str, bytes)) else "a") if dtype == "string" else 1
    if dtype == "bool":
        return bool(value)
    return (int(value) if math.isfinite(value) else 0) if "int" in dtype else float(value)
