"""Loads a library, and finds the operators that a user names."""

from __future__ import annotations

import importlib

from ..calls.operators import Library, Operator
from .functions import find, function_operator

CLASSES = {
    "torch": ("pytorch", "PyTorch"),
    "tensorflow": ("tensorflow", "TensorFlow"),
    "tensorflow-onednn": ("tensorflow", "WithOneDnn"),
    "jax": ("jax", "Jax"),
}


def load(name: str, on_gpu: bool) -> Library:
    module, own = CLASSES[name]
    library: Library = getattr(importlib.import_module(f"{__package__}.{module}"), own)(on_gpu)
    return library


def select(
    library: Library, operators: list[Operator], names: list[str]
) -> tuple[list[Operator], dict[str, list[str]]]:
    """The operators to probe, and the families that each name stands for. With no names, those are all."""
    known = {each.family for each in operators} | set(library.left_out)
    resolved: dict[str, list[str]] = {}
    for name in names:
        families = library.families(name)
        resolved[name] = [family for family in dict.fromkeys([name, *families]) if family in known]
        # A function that leads to no operator that can be told is probed as it is.
        if not resolved[name] and not families and (own := function_operator(library, name, find(library, name))):
            operators, resolved[name] = [*operators, own], [own.family]
    wanted = {family for families in resolved.values() for family in families}
    return [each for each in operators if each.family in wanted or not names], resolved
