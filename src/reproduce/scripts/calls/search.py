"""Searches for a call that the library accepts, led by its error messages."""

from __future__ import annotations

import dataclasses
import functools
import random
import re
from collections.abc import Callable, Iterable
from typing import Any

from .executor import Ending
from .operators import Operator
from .starts import plan_for, start, value_for
from .values import MAX_ELEMENTS, Arguments, Made, Tensor, is_int, tensors, with_dtype, with_tensors
from .variation import retyped, vary

BATCH = 10
RANKS = {"scalar": 0, "vector": 1, "matri": 2, "one-dim": 1, "two-dim": 2, "four-dim": 4}
DTYPES = {"long": "int64", "int": "int32", "double": "float64", "byte": "uint8", "char": "int8", "half": "float16"}
DTYPES |= {"float": "float32", "complex": "complex64", "complexfloat": "complex64", "integral": "int64"}
DTYPES |= {"integer": "int64", "boolean": "bool"}
FORMS = {"sparse": "sparse", "csr": "sparse_csr", "mkldnn": "mkldnn", "nested": "nested", "quantized": "quint8"}
FORMS |= {"per_channel": "per_channel", "perchannel": "per_channel", "qint8": "qint8", "quint8": "quint8"}
SYNONYMS = {"self": "input", "gradoutput": "grad", "ksize": "window", "kernelsize": "kernel", "outbackprop": "grad"}
AXIS = re.compile(r"(?:size\(|dims?\(|shape\[|[dD]imension )(\d)")
# A call with one of these errors has passed none of the kernel's checks, however new the error is.
BEFORE_THE_KERNEL = re.compile(r"[aA]ttr '\w+' of|Could not find device|cannot compute|Cannot convert|NodeDef expected")
# No call of this overload can work, whatever its arguments.
HOPELESS = re.compile(r"not compiled with|not built with|is not available in GraphDef|has been removed|not enabled")

Run = Callable[[list[Arguments]], list[Ending]]


@dataclasses.dataclass
class Hints:
    """What an error message says."""

    names: list[str]
    numbers: list[int]
    axes: list[int]
    dtypes: list[str]
    forms: list[str]
    words: list[str]


@dataclasses.dataclass
class Lead:
    """A call that got an error which none got before. It may have passed more checks than they did."""

    call: Arguments
    hints: Hints
    depth: int
    tries: int = 0


@functools.lru_cache(1 << 10)
def gist(message: str) -> str:
    first = message.split("\n")[0]
    return "".join(AXIS.findall(first)[:1]) + re.sub(r"\[[^\]]*\]|[^a-zA-Z]", "", first)[:120]


def hints_in(operator: Operator, message: str) -> Hints:
    text = re.sub(r"\[Op:.*|^\w+: |\[\[.*|/job:\S+", "", message[:400]).lower().replace(operator.name.lower(), "")
    words = re.findall(r"\w+", text)
    joined = {"".join(words[at : at + count]).replace("_", "") for at in range(len(words)) for count in (1, 2, 3)}
    bare = {each.name: each.name.lower().replace("_", "") for each in operator.parameters}
    names = [name for name, own in bare.items() if {own, own + "s", own[:-1], SYNONYMS.get(own)} & joined]
    # The first one that a message names is most often the one at fault.
    names += sorted(names, key=lambda name: (text + name.lower()).index(name.lower()))[:1] * 2
    names = names or [name for name in bare if any(len(it) > 3 and it in text for it in name.lower().split("_"))]
    numbers = [rank for word, rank in RANKS.items() if word in text] * 3
    numbers += [int(it) for it in re.findall(r"(?<![\w.])\d{1,2}(?![\d.]\d|\d)", re.sub(r"\[[\d, ]*\]", "", text))]
    dtypes = [DTYPES.get(word, word) for word in words if DTYPES.get(word, word) in operator.library.dtypes]
    forms = [form for word, form in FORMS.items() if word in text and form in operator.library.forms]
    quoted = re.findall(r"""['"`](\w{1,20})['"`]|\b([A-Z_]{3,})\b""", message) + re.findall(r"(\w+)(?:,| or )()", text)
    return Hints(
        names, numbers, [*map(int, AXIS.findall(text))], dtypes, forms, [first or second for first, second in quoted]
    )


def reshaped(tensor: Tensor, number: int, others: list[Tensor], rng: random.Random) -> Tensor:
    """`tensor` with `number` as its rank, as one of its sizes or as its elements, or with another's shape."""
    shape, other, roll = tensor.shape, rng.choice(others).shape, rng.random()
    size = rng.choice(shape or other or (2,))
    if roll < 0.4 and number <= 6:
        kept = (*shape, *(size,) * number)[:number] if rng.random() < 0.6 else ((size,) * number + shape)[len(shape) :]
        return tensor._replace(shape=kept[len(kept) - number :])
    if roll < 0.7 and shape:
        return tensor.resized(rng.randrange(len(shape)), number or 1)
    if roll < 0.85 and tensor.is_integer:
        whole = [(number,), (number,), (0,), tuple(range(tensor.numel or 1)), (0, number), (number, 1)]
        if len(shape) == 1 and other and rng.random() < 0.4:
            return tensor._replace(shape=(len(other),), elements=other)
        return tensor._replace(elements=rng.choice(whole))
    if roll < 0.75:
        identity = (1.0, *[0.0] * (shape or (1,))[-1])
        return tensor._replace(elements=rng.choice([(0.0,), (1.0,), (-1.0,), identity, tuple(range(tensor.numel + 1))]))
    return tensor._replace(shape=rng.choice([other, other, other[:1], other[1:2], other[-1:], other[1:], other[:-1]]))


def steered(value: Any, number: int, others: list[Tensor], rng: random.Random) -> Any:
    if isinstance(value, Tensor):
        changed = reshaped(value, number, others or [value], rng)
        return changed if changed.numel <= MAX_ELEMENTS else value
    if isinstance(value, Made) and value.parts:
        return value._replace(parts=(steered(value.parts[0], number, others, rng), *value.parts[1:]))
    if isinstance(value, list) and value:
        at, roll = rng.randrange(len(value)), rng.random()
        item = steered(value[at], number, others, rng)
        if roll < 0.4 and number <= 8:
            return (value * number)[:number]
        if roll < 0.55 and others and is_int(item):
            shape = list(rng.choice(others).shape)
            return rng.choice([shape, shape[2:], shape[-1:]])
        return [item] * len(value) if roll < 0.8 else [*value[:at], item, *value[at + 1 :]]
    return number if is_int(value) else float(number) if isinstance(value, float) else value


def next_try(operator: Operator, call: Arguments, hints: Hints, rng: random.Random) -> Arguments:
    """`call` with one change, most often one that the hints suggest."""
    name = rng.choice(hints.names if hints.names and rng.random() < 0.75 else list(call))
    value, parameter, roll = call[name], operator.named[name], rng.random()
    if hints.dtypes and roll < 0.6 and tensors(value):
        dtype = rng.choice(hints.dtypes)
        if roll < 0.15 and not parameter.dtypes:
            return {other: with_dtype(each, dtype) for other, each in call.items()}
        if dtype in (parameter.dtypes or [dtype]):
            return retyped(operator, call, name, dtype)
    if hints.forms and 0.4 < roll < 0.8 and tensors(value):
        form = rng.choice([*hints.forms, ""])
        return call | {name: with_tensors(value, lambda each: each._replace(form=form, dtype="float32"))}
    if hints.words and isinstance(value, Tensor) and value.dtype == "string" and roll < 0.3:
        return call | {name: value._replace(elements=(rng.choice(["", *hints.words]),))}
    if hints.words and parameter.kind == "str" and roll < 0.5:
        return call | {name: [rng.choice(hints.words)] if parameter.is_list else rng.choice(hints.words)}
    is_sized = isinstance(value, Tensor) and hints.axes and hints.axes[0] < len(value.shape)
    if is_sized and name in hints.names and rng.random() < 0.6:
        return call | {name: value.resized(hints.axes[0], rng.choice(hints.numbers[-2:] or [1]))}
    roll = rng.random()
    if roll < 0.08:
        return call | {name: None if parameter.is_optional else start(operator, plan_for(operator, "", rng), rng)[name]}
    if roll < 0.8 and value is not None:
        number = rng.choice(hints.numbers if hints.numbers and rng.random() < 0.7 else [0, 1, 1, 2, 2, 3, 4])
        changed = steered(value, number, tensors(call), rng)
        # Arguments that were alike often have to stay so.
        alike = [other for other in call if call[other] == value and operator.named[other].kind == parameter.kind]
        alike = [other for other in alike if other == name or other in hints.names or roll < 0.15]
        if changed != value:
            return call | dict.fromkeys(alike if roll < 0.3 else [name], changed)
    if value is None:
        return call | {name: value_for(operator, parameter, plan_for(operator, "", rng), rng)}
    return vary(operator, call, name, rng.choice(["shape", "shape", "sizes", "dtype", "elements"]), rng)


def search(
    operator: Operator, form: str, seeds: Iterable[Arguments], run: Run, calls: int, rng: random.Random
) -> list[Arguments]:
    """The first batch of calls that pass, within about `calls`. `run` may stop early, and gives nothing when spent."""
    guesses = [start(operator, plan_for(operator, form, rng, at < 2), rng) for at in range(BATCH)]
    batch, leads, seen, depth = [*seeds, *guesses], dict[str, Lead](), set[str](), 0
    hollow: list[Arguments] = []
    for turn in range(max(calls // BATCH, 1) if operator.parameters else 1):
        batch = [call for call in batch if (key := repr(call)) not in seen and not seen.add(key)]  # type: ignore[func-returns-value]
        endings = run(batch) if batch else []
        if batch and not endings:
            break
        passed = [call for call, ending in zip(batch, endings) if ending.outcome == "passed"]
        passed = [call for call in passed if not form or any(each.form for each in tensors(call))]
        # A kernel often returns at once for an empty tensor, so such a call is only a last resort.
        if found := [call for call in passed if is_solid(operator, call)]:
            return found
        hollow += passed
        if turn == 0 and all(HOPELESS.search(ending.message) for ending in endings):
            break
        for call, ending in zip(batch, endings):
            key = gist(ending.message)
            if ending.outcome != "passed" and key not in leads:
                is_poor = ending.outcome in ("signal", "timeout") or bool(BEFORE_THE_KERNEL.search(ending.message))
                leads[key] = Lead(call, hints_in(operator, ending.message), depth + 1, 6 * is_poor)
            elif key in leads and is_solid(operator, call) and rng.random() < 0.1:
                # Two checks with one message, or one check of two arguments, need two changes.
                leads[key].call = call
        batch = batch[len(endings) :]
        if turn % 8 == 7 or not leads:
            batch, depth = batch + [start(operator, plan_for(operator, form, rng), rng) for _ in range(BATCH)], 0
        else:
            lead = min(leads.values(), key=lambda it: it.tries - 0.6 * it.depth + rng.random())
            lead.tries, depth = lead.tries + 1, lead.depth
            batch += [next_try(operator, lead.call, lead.hints, rng) for _ in range(BATCH * bool(lead.call))]
    return hollow[:1]


def is_solid(operator: Operator, call: Arguments) -> bool:
    own = [value for name, value in call.items() if operator.named[name].kind == "tensor"]
    inputs = {name: value for name, value in call.items() if not operator.named[name].is_out}
    return [] not in own and all(each.numel for each in tensors(inputs))
