"""First guesses at an operator's arguments, from the types and the names of its parameters."""

from __future__ import annotations

import random
import re
from typing import Any, NamedTuple

from .operators import REQUIRED, Operator, Parameter
from .values import Arguments, Code, Tensor

WORDS = ["none", "sum", "mean", "valid", "tanh", "constant", "L", "max", "same", "fro", "ij", "relu", "unknown"]
INDICES = re.compile(r"ind(ex|ices|ptr)|idx|\bids?\b|_ids|offsets|target|pivots|perm|argmax|label|segment|mapping")
SPLITS = re.compile(r"splits|indptr|offsets|crow_|ccol_|row_partition|compressed_ind")
SIZES = re.compile(r"shape|sizes?$|lengths|_len$|seq_len|dims$")
SCALARS = re.compile(
    r"^(lr|alpha|beta\d?|epsilon|rho|momentum|l\d|k|n)(_|$)|(^|_)(min|max|num|axis|dim|rate|threshold|step|decay|count"
    r"|scale|zero_points?|start|stop|limit|delta|depth|seed2|tag|tol|level|position|alg|algorithm|default)(_|$)"
)
VECTORS = re.compile(r"bias|mean|var(iance)?$|invstd|values|gamma|offset|seed|key|counter|axes|strides|begin|end$|^b")


class Plan(NamedTuple):
    """What the arguments of one guess have in common."""

    rank: int
    size: int
    number: int
    form: str
    # How likely each argument is to follow what its name and its documentation suggest.
    trust: float


def plan_for(operator: Operator, form: str, rng: random.Random, is_first: bool = False) -> Plan:
    spatial = re.search(r"([123])[dD]|(Pool|Conv|[iI]mage|Resize|Norm|LRN|Space|conv)", operator.name)
    usual = (2 + int(spatial[1]) if spatial[1] else 4) if spatial else 2
    if is_first:
        return Plan(usual, 2, 1, form, 1)
    rank = rng.choice([usual, usual, usual, 0, 1, 1, 2, 3, 4, 5])
    return Plan(rank, rng.choice([2, 2, 2, 1, 3, 4]), rng.choice([0, 1, 1, 1, 2]), form, rng.choice([1, 0.9, 0.5, 0]))


def tensor_for(operator: Operator, parameter: Parameter, plan: Plan, rng: random.Random) -> Tensor:
    name, size = parameter.name.lower(), plan.size
    is_trusted = rng.random() < plan.trust
    is_count = is_trusted and bool(INDICES.search(name) or SIZES.search(name) or SPLITS.search(name))
    wanted = "int64" if is_count else "bool" if is_trusted and "mask" in name else "float32"
    dtypes = parameter.dtypes or (wanted,)
    dtype = wanted if wanted in dtypes and not parameter.group else dtypes[0]
    rank = plan.rank if plan.trust or rng.random() < 0.7 else rng.choice([0, 1, 1, 2])
    tensor = Tensor((size,) * rank, dtype, (plan.number,) if "int" in dtype else (), parameter.form)
    if not is_trusted:
        return tensor
    is_sparse = any(each.name == parameter.name.replace("indices", "values") for each in operator.parameters)
    if "int" in dtype and SPLITS.search(name):
        return tensor._replace(shape=(size + 1,), elements=tuple(range(size + 1)))
    if "int" in dtype and "indices" in name and is_sparse and parameter.rank in (None, 2):
        return tensor._replace(shape=(size, rank), elements=tuple(row for row in range(size) for _ in range(rank)))
    if "int" in dtype and SIZES.search(name) and parameter.rank != 0:
        return tensor._replace(shape=(size if "len" in name else rank,), elements=(size,))
    if parameter.rank is not None:
        rank = parameter.rank
    elif SCALARS.search(name) or parameter.dtypes and not parameter.group and rng.random() < 0.6:
        rank = 0
    elif VECTORS.search(name) or is_count and rng.random() < 0.5:
        rank = 1
    elements: tuple[Any, ...] = tensor.elements
    if "int" in dtype and (is_count or re.search("axis|dim|pad|crop|begin|start", name)):
        elements = (int("pivots" in name),)
    elif dtype == "string":
        # The empty string is a valid message of any protocol buffer.
        elements = (rng.choice(["", "a", "1", *parameter.choices]),)
    elif not tensor.is_integral and re.search(r"(^|_)(min|max)", name):
        elements = (float("max" in name),)
    return tensor._replace(shape=(size,) * rank, elements=elements)


def item_for(operator: Operator, parameter: Parameter, plan: Plan, rng: random.Random) -> Any:
    name = parameter.name.lower()
    if parameter.kind == "tensor":
        return tensor_for(operator, parameter, plan, rng)
    if parameter.choices and (parameter.kind == "choice" or rng.random() < 0.8):
        return rng.choice(parameter.choices) if rng.random() < 1.3 - plan.trust else parameter.choices[0]
    if parameter.kind == "int" and rng.random() < plan.trust:
        if re.search("stride|dilation|group|rates|ksize|kernel", name):
            return 1
        if re.search("pad|dim|axis|offset|zero_point", name):
            return 0
        return plan.size if re.search("size|shape|channels|^num|^[nmc]$", name) else plan.number
    numbers = {"int": plan.number, "float": 0.5, "bool": rng.random() < 1.1 - plan.trust, "str": rng.choice(WORDS)}
    return numbers.get(parameter.kind, Code("None"))


def value_for(operator: Operator, parameter: Parameter, plan: Plan, rng: random.Random) -> Any:
    """A value that is neither the default nor None."""
    item = item_for(operator, parameter, plan, rng)
    if not parameter.is_list:
        return item
    length = rng.choice([plan.rank, plan.rank, max(plan.rank - 2, 1), 1]) if parameter.kind == "int" else 1
    return [item] * (parameter.length or length)


def start(operator: Operator, plan: Plan, rng: random.Random) -> Arguments:
    """Arguments of the right types, which may or may not be valid."""
    arguments: Arguments = {}
    form, dtypes = plan.form, dict[str, str]()
    for each in operator.parameters:
        if each.default != REQUIRED and rng.random() < 0.7 + 0.3 * plan.trust:
            arguments[each.name] = each.default
        elif each.is_optional and rng.random() < 0.3 + 0.4 * plan.trust:
            arguments[each.name] = None
        elif each.kind == "tensor":
            tensor = Tensor((0,)) if each.is_out else tensor_for(operator, each, plan, rng)
            dtype = dtypes.setdefault(each.group, tensor.dtype) if each.group else tensor.dtype
            tensor = tensor._replace(dtype=dtype, form=tensor.form or ("" if tensor.is_integral else form))
            form = form if rng.random() < 0.5 else ""
            arguments[each.name] = [tensor] * (each.length or 1) if each.is_list else tensor
        else:
            arguments[each.name] = value_for(operator, each, plan, rng)
    return arguments
