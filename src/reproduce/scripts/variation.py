"""Makes and varies the arguments of a PyTorch operator."""

import dataclasses
import random
from typing import Any

from .values import MAX_ELEMENTS, Arguments, Operator, Tensor, tensors, torch

DTYPES = ["int64", "float32", "float64", "int32", "complex64", "bool", "uint8", "float16"]
NUMBERS = [-1, 0, 1, 2, 3, 4, 7, -3, 100]
WORDS = ["none", "sum", "mean", "valid", "tanh", "constant", "L", "unknown"]
WORDS_FOR_INDICES = ("index", "indices", "offset", "target", "pivots", "lengths")


def start(operator: Operator, rng: random.Random) -> Arguments:
    """Arguments of the right types, which may or may not be valid."""
    rank, size, number = rng.choice([0, 1, 2, 2, 3, 4, 4, 5]), rng.choice([2, 3, 4]), rng.choice([0, 1, 1, 2])

    def value(each: Any) -> Any:
        ty = str(each.real_type)
        if each.has_default_value() and rng.random() < 0.8 or ty.startswith("Optional") and rng.random() < 0.4:
            return each.default_value
        if "Tensor" in ty:
            is_index = any(word in each.name for word in WORDS_FOR_INDICES) and rng.random() < 0.8
            shape = (size,) * (rank if rng.random() < 0.7 else 1)
            tensor = (
                Tensor(shape, "int64", (0,))
                if is_index
                else Tensor(shape, "bool" if "mask" in each.name else "float32")
            )
            return [tensor] if "List" in ty else tensor
        choices: list[tuple[str, Any]] = [
            ("bool", rng.random() < 0.3),
            ("int", size if "size" in each.name and rng.random() < 0.6 else max(number, "stride" in each.name)),
            ("float", 0.5),
            ("number", rng.choice([1, 0.5, 2])),
            ("str", rng.choice(WORDS)),
            ("scalartype", torch.float32),
        ]
        one = next((choice for word, choice in choices if word in ty.lower()), None)
        return [one] * (each.N or rng.choice([rank, max(rank - 2, 1)])) if "List" in ty else one

    return {each.name: value(each) for each in operator.parameters}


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
            return dataclasses.replace(value, dtype=rng.choice(DTYPES))
        if aspect == "elements":
            return dataclasses.replace(
                value, elements=(rng.choice(NUMBERS[:3] if value.dtype == "uint8" else NUMBERS),)
            )
        changed = dataclasses.replace(value, shape=varied_shape(value.shape, others, rng))
        return changed if changed.count <= MAX_ELEMENTS else value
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


def with_dtype(value: Any, dtype: str) -> Any:
    if isinstance(value, list):
        return [with_dtype(item, dtype) for item in value]
    return dataclasses.replace(value, dtype=dtype) if isinstance(value, Tensor) and not value.is_integral else value


def vary(operator: Operator, arguments: Arguments, name: str, aspect: str, rng: random.Random) -> Arguments:
    value = arguments[name]
    if aspect == "dtype" and tensors(value) and rng.random() < 0.5:
        dtype = rng.choice(DTYPES)
        return {other: with_dtype(each, dtype) for other, each in arguments.items()}
    if isinstance(value, Tensor) and aspect == "shape" and rng.random() < 0.3:
        # Tensors of one shape often have to keep it.
        shape = varied(value, aspect, [], rng).shape
        alike = {
            other: each for other, each in arguments.items() if isinstance(each, Tensor) and each.shape == value.shape
        }
        return arguments | {other: dataclasses.replace(each, shape=shape) for other, each in alike.items()}
    if isinstance(value, Tensor) and aspect == "sizes" and value.shape:
        # The same holds for one size that several tensors share.
        old, new = rng.choice(value.shape), rng.choice([1, 1, 2, 3])
        own = {other: each for other, each in arguments.items() if isinstance(each, Tensor)}
        shapes = {other: tuple(new if size == old else size for size in each.shape) for other, each in own.items()}
        return arguments | {other: dataclasses.replace(each, shape=shapes[other]) for other, each in own.items()}
    fresh = start(operator, rng)[name] if value is None else varied(value, aspect, tensors(arguments), rng)
    return arguments | {name: fresh}
