"""Small random changes to the arguments of an operator."""

from __future__ import annotations

import random
from typing import Any

from .operators import OMITTED, Operator
from .starts import WORDS, plan_for, value_for
from .values import MAX_ELEMENTS, Arguments, Made, Tensor, tensors, with_dtype, with_tensors

DTYPES = ["int64", "float32", "float64", "int32", "complex64", "bool", "uint8", "float16"]
NUMBERS = [-1, 0, 1, 2, 3, 4, 7, -3, 100]


def varied_shape(shape: tuple[int, ...], others: list[Tensor], rng: random.Random) -> tuple[int, ...]:
    at = rng.randrange(len(shape)) if shape else 0
    size = shape[at] if shape else 2
    resized = [
        (*shape[:at], new, *shape[at + 1 :]) for new in (0, 1, 1, size + 1, size + 1, max(size - 1, 0), 2 * size)
    ]
    reranked = [
        (),
        shape[1:],
        shape[:-1],
        (1, *shape),
        (*shape, 1),
        (2, *shape),
        (*shape, 2),
        (1,),
        (size,),
        (size, size),
    ]
    return rng.choice([*resized, *reranked, *[other.shape for other in others]])


def varied(value: Any, aspect: str, others: list[Tensor], rng: random.Random) -> Any:
    """`value` with a small change. For a tensor, that is to its `aspect`: shape, dtype or elements."""
    if isinstance(value, Tensor):
        if aspect == "dtype":
            return value._replace(dtype=rng.choice(DTYPES))
        if aspect == "elements":
            return value._replace(elements=(rng.choice(NUMBERS[:3] if value.dtype == "uint8" else NUMBERS),))
        changed = value._replace(shape=varied_shape(value.shape, others, rng))
        return changed if changed.numel <= MAX_ELEMENTS else value
    if isinstance(value, Made) and value.parts:
        at = rng.randrange(len(value.parts))
        part = varied(value.parts[at], aspect, others, rng)
        return value._replace(parts=(*value.parts[:at], part, *value.parts[at + 1 :]))
    if isinstance(value, list):
        if not value:
            return [rng.choice(NUMBERS)] * rng.randint(1, 4)
        at = rng.randrange(len(value))
        item = varied(value[at], aspect, others, rng)
        one = [*value[:at], item, *value[at + 1 :]]
        return rng.choice([one, one, one, [item] * len(value), value[:-1], [*value, value[-1]], []])
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return rng.choice([*NUMBERS, value + 1, value - 1])
    if isinstance(value, float):
        return rng.choice([-1.0, 0.0, 0.5, 1.0, 2.0])
    return rng.choice(WORDS) if isinstance(value, str) else value


def retyped(operator: Operator, arguments: Arguments, name: str, dtype: str) -> Arguments:
    """Gives `name` another dtype, and so the tensors that must have the same."""
    group = operator.named[name].group
    names = [each.name for each in operator.parameters if group and each.group == group] or [name]
    return arguments | {each: with_tensors(arguments[each], lambda it: it._replace(dtype=dtype)) for each in names}


def vary(operator: Operator, arguments: Arguments, name: str, aspect: str, rng: random.Random) -> Arguments:
    value, parameter = arguments[name], operator.named[name]
    if aspect == "dtype" and parameter.dtypes:
        return retyped(operator, arguments, name, rng.choice(parameter.dtypes))
    if aspect == "dtype" and tensors(value) and rng.random() < 0.5:
        dtype = rng.choice(DTYPES)
        return {other: with_dtype(each, dtype) for other, each in arguments.items()}
    if isinstance(value, Tensor) and aspect == "shape" and rng.random() < 0.3:
        # Tensors of one shape often have to keep it.
        shape = varied(value, aspect, [], rng).shape
        alike = {
            other: each for other, each in arguments.items() if isinstance(each, Tensor) and each.shape == value.shape
        }
        return arguments | {other: each._replace(shape=shape) for other, each in alike.items()}
    if isinstance(value, Tensor) and aspect == "sizes" and value.shape:
        # The same holds for one size that several tensors share.
        old, new = rng.choice(value.shape), rng.choice([1, 1, 2, 3])
        own = {other: each for other, each in arguments.items() if isinstance(each, Tensor)}
        shapes = {other: tuple(new if size == old else size for size in each.shape) for other, each in own.items()}
        return arguments | {other: each._replace(shape=shapes[other]) for other, each in own.items()}
    is_chosen = parameter.choices and (
        rng.random() < 0.6 or parameter.kind == "choice" and not isinstance(value, (Made, list))
    )
    if value is None or value in ([], OMITTED) or is_chosen:
        return arguments | {name: value_for(operator, parameter, plan_for(operator, "", rng), rng)}
    return arguments | {name: varied(value, aspect, tensors(arguments), rng)}
