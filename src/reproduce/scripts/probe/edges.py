"""The ways of breaking one thing in a valid call."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from ..calls.operators import OMITTED, Operator, Parameter, variable
from ..calls.values import MAX_LISTED, Arguments, Code, Made, Tensor, fits, is_int, tensors, with_dtype, with_tensors
from ..calls.variation import retyped

# An index this large is far enough past any small buffer to crash, and still fits in 32 bits.
FAR = 2**30
# In each row the mildest value comes first, since the first that fails says the most about the missing bound.
NUMBERS = {
    "zero": [0],
    "negative": [-1, -9, -FAR, -(2**31), -(2**62), -(2**63)],
    "large": [5, 100, FAR, 2**31 - 1, 2**31, 2**32, 2**62, 2**63 - 1],
}
REALS = {"zero": [0.0], "negative": [-1.0, -1e30], "large": [1e10, 1e30, math.inf], "nan": [math.nan, 1e-30]}
SHAPES = ("lower rank", "higher rank", "empty", "empty axis added", "vast")
HANDLES = {"several handles": 2, "no handle": 0}
MAX_AXES = 5
LARGE_COUNT = 1 << 21

Group = tuple[str, list[Any]]


def number_edges(value: Any) -> Iterator[Group]:
    table: dict[str, Any] = NUMBERS if is_int(value) else REALS
    yield from table.items()
    if is_int(value):
        yield "near", [value + 1, value - 1]


def element_edges(items: list[Any], dtype: str) -> Iterator[Group]:
    """Lists like `items`, in which all, the first or the last has an edge value."""
    is_integer = "int" in dtype
    table: dict[str, Any] = NUMBERS if is_integer else REALS
    places = sorted({0, 1, len(items) - 2, len(items) - 1} & set(range(len(items)))) if len(items) > 1 else []
    for aspect, numbers in table.items():
        own = [number for number in numbers if not is_integer or fits(number, dtype)]
        few = own[:1] + own[2::2]
        single = [[*items[:at], number, *items[at + 1 :]] for number in few for at in places]
        yield aspect, sorted([*([it] * len(items) for it in own), *single], key=lambda it: max(map(abs, it), default=0))
    if is_integer and len(items) > 1:
        # These sums wrap around to that of `items`.
        top = 2**63 - 1 if fits(2**32, dtype) else 2**31 - 1
        yield "wrapping", [[top, top, sum(items[:3]) + 2, *items[3:]], [top // 2 + 1] * 4 + items]
        yield "order", [items[::-1]]


def tensor_edges(tensor: Tensor) -> Iterator[Group]:
    shape, axes = tensor.shape, range(min(len(tensor.shape), MAX_AXES))

    pairs = {(axis, other) for axis in (*axes[:1], *axes[-1:]) for other in axes if other != axis}

    def shaped(*shapes: tuple[int, ...]) -> list[Tensor]:
        return [tensor._replace(shape=each) for each in shapes]

    yield "lower rank", shaped(shape[1:], shape[:-1], shape[:1], ())
    yield "higher rank", shaped((*shape, 2), (1, *shape), (*shape, 1, 1), (*shape, *(1,) * 7))
    empty = [tensor.resized(axis, 0) for axis in axes]
    yield "empty", [*empty, *shaped((0,) * len(shape), (0,), (0, 0))]
    # Every size that the kernel looks at is as before, and the tensor has no memory.
    yield "empty axis added", shaped((*shape, 0))
    # An empty tensor can have any sizes, whose products then overflow.
    vast = [tensor.resized(axis, 0).resized(other, size) for axis, other in sorted(pairs) for size in (2**31, 2**62)]
    yield "vast", [*vast, *shaped(*((*(2**31,) * axis, 0, *(2**31,) * (len(shape) - axis - 1)) for axis in axes[:2]))]
    yield "shorter", [tensor.resized(axis, size) for axis in axes for size in {1, shape[axis] - 1} if size > 0]
    yield "longer", [tensor.resized(axis, shape[axis] + more) for axis in axes for more in (1, 30)]
    if tensor.dtype == "string":
        yield "text", [tensor._replace(elements=(text,)) for text in ("", b"\xff\xfe", "-1", "%s{}(", "a" * 300)]
    elif tensor.dtype != "bool" and tensor.numel:
        held = (tensor.held() or [0.5]) * MAX_LISTED
        is_listed = tensor.numel <= MAX_LISTED and tensor.is_integer and not tensor.dtype.startswith("q")
        for aspect, lists in element_edges(held[: tensor.numel if is_listed else 1], tensor.dtype):
            flat = [((len(it),) if aspect == "wrapping" and len(shape) == 1 else shape, tuple(it)) for it in lists]
            yield aspect, [tensor._replace(shape=own, elements=elements) for own, elements in flat]


def list_edges(items: list[Any]) -> Iterator[Group]:
    yield "fewer", [items[:-1], items[:1], []]
    yield "more", [[*items, *items[-1:]], items * 2 + items[:1] * 6]
    if items and all(map(is_int, items)):
        yield from element_edges(items, "int64")
    elif items:
        for at in {0, len(items) - 1}:
            for aspect, values in value_edges(items[at]):
                yield aspect, [[*items[:at], value, *items[at + 1 :]] for value in values]
        # The tensors of a list are often checked against each other, and for nothing else.
        for aspect, values in value_edges(items[0]) if len(items) > 1 else ():
            yield f"all {aspect}", [[value] * len(items) for value in values if aspect in SHAPES]


def value_edges(value: Any) -> Iterator[Group]:
    if isinstance(value, Tensor):
        yield from tensor_edges(value)
    elif isinstance(value, Made):
        for at, part in enumerate(value.parts):
            for aspect, parts in value_edges(part):
                yield aspect, [value._replace(parts=(*value.parts[:at], it, *value.parts[at + 1 :])) for it in parts]
    elif isinstance(value, list):
        yield from list_edges(value)
    elif isinstance(value, bool):
        yield "flag", [not value]
    elif isinstance(value, (int, float)):
        yield from number_edges(value)
    elif isinstance(value, str):
        yield "text", ["", "unknown", "\0"]


def absent_edges(parameter: Parameter, call: Arguments) -> Iterator[Group]:
    """Values for an argument that the valid call leaves out."""
    sizes = sorted({size for each in tensors(call) for size in each.shape}, reverse=True)[:3]
    if parameter.kind == "tensor":
        shapes = [*(each.shape for each in tensors(call)[:3]), *((size,) for size in sizes), (), (0,)]
        dtypes = parameter.dtypes[:1] or ("float32", "int64")
        given = [Tensor(shape, dtype, (0,) * ("int" in dtype)) for shape in shapes for dtype in dtypes]
        yield "given", [[each] if parameter.is_list else each for each in given]
    elif parameter.kind in ("int", "float"):
        for aspect, numbers in [("given", [1, *sizes]), *number_edges(1 if parameter.kind == "int" else 1.0)]:
            lengths = [parameter.length] if parameter.length else [1, 2, 4]
            yield aspect, [[it] * length for it in numbers for length in lengths] if parameter.is_list else numbers


def mistaken_handles(operator: Operator, name: str, value: Any) -> Iterator[Group]:
    if isinstance(value, (Made, Tensor)):
        valid = value if isinstance(value, Made) else Made("$ = #0", (value,))
        for aspect, statements in operator.named[name].mistakes.items():
            count = HANDLES.get(aspect, 1)
            yield aspect, [valid._replace(lines=f"{valid.lines}\n{each}", handles=count) for each in statements]


def edges(operator: Operator, call: Arguments, names: list[str]) -> Iterator[tuple[str, str, list[Arguments]]]:
    """For each of these arguments and each aspect of it, the calls that differ from `call` in that."""
    for name in names:
        value, parameter = call[name], operator.named[name]
        shape = value.shape if isinstance(value, Tensor) else None
        alike = [other for other, each in call.items() if isinstance(each, Tensor) and each.shape == shape]
        is_absent = value is None or value in ([], OMITTED)
        groups = [*(absent_edges(parameter, call) if is_absent else value_edges(value))]
        groups += [("absent", [None])] * parameter.is_optional
        groups += [("choice", [[it] if parameter.is_list else it for it in parameter.choices[:8]])]
        groups += mistaken_handles(operator, name, value)
        if isinstance(value, Tensor):
            forms = [form for form in ("", *operator.library.forms) if not parameter.form]
            groups.append(("form", [value._replace(form=form) for form in forms]))
            earlier = list(call)[: list(call).index(name)]
            aliases = [Code(variable(it)) for it in earlier if isinstance(call[it], Tensor)]
            groups.append(("alias", aliases if parameter.is_written else []))
        for aspect, values in groups:
            yield name, aspect, [call | {name: each} for each in values if each != value]
            # Tensors of one shape are often checked against each other, and for nothing else.
            if len(alike) > 1 and name == alike[0] and aspect in SHAPES:
                yield (
                    name,
                    f"all {aspect}",
                    [call | {it: call[it]._replace(shape=each.shape) for it in alike} for each in values],
                )
        if tensors(value):
            yield name, "dtype", list(dtype_edges(operator, call, name))
    for size in sorted({size for each in tensors(call) for size in each.shape})[:3]:
        yield f"size {size}", "empty", [with_size(call, size, 0)]


def dtype_edges(operator: Operator, call: Arguments, name: str) -> Iterator[Arguments]:
    parameter = operator.named[name]
    if parameter.form or not parameter.dtypes:
        for dtype in ("float64", "int64", "int32", "float16", "uint8", "bool", "complex64"):
            yield call | {name: with_tensors(call[name], lambda each, own=dtype: each._replace(dtype=own))}
            if tensors(call[name]) == tensors(call)[:1]:
                yield {other: with_dtype(value, dtype) for other, value in call.items()}
    elif name == next(each.name for each in operator.parameters if each.group == parameter.group):
        yield from (retyped(operator, call, name, dtype) for dtype in parameter.dtypes[:9])


def with_size(call: Arguments, old: int, new: int) -> Arguments:
    """Each size `old` becomes `new`."""

    def change(tensor: Tensor) -> Tensor:
        return tensor._replace(shape=tuple(new if size == old else size for size in tensor.shape))

    return dict(with_tensors(call, change))


def magnified(valid: Arguments, name: str, axis: int) -> Arguments | None:
    """A call in which one axis is so long that a tensor which should match it is overrun by megabytes."""
    tensor = valid[name]
    others = [each for other, value in valid.items() if other != name for each in tensors(value)]
    if not others or not tensor.numel or tensor.form not in ("", "variable", "reference"):
        return None
    large = tensor.resized(axis, LARGE_COUNT * tensor.shape[axis] // tensor.numel)
    return valid | {name: large._replace(elements=tuple(tensor.held()[-1:]) or (1,))}
