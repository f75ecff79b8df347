"""JAX: its public functions."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from ..calls.operators import Library, Note, Operator
from ..calls.values import MAX_ELEMENTS, MAX_LISTED, Code, Tensor, literal
from .functions import bound_functions, find, function_operator, run_docstring, watching

MODULES: tuple[str, ...] = ("numpy", "numpy.linalg", "numpy.fft", "lax", "lax.linalg", "nn", "random", "image", "ops")
MODULES += ("scipy.linalg", "scipy.special", "scipy.signal", "scipy.ndimage")
LEFT_OUT = {
    "it reads or writes files, or prints": r"\.(load|save\w*|fromfile|\w*printoptions)$",
    "it waits for other devices": r"\.(p(sum|mean|max|min|permute|shuffle|swapaxes|broadcast|send|recv)\w*|\w*feed|all_\w+)$",
}


class Jax(Library):
    module = "jax"
    imports = "import jax\nimport numpy\n"
    public_modules = tuple(f"jax.{it}" for it in MODULES)
    # Each new call is compiled.
    seconds = 0.3
    function_cost = 25
    dtypes = ("float32", "int32", "complex64", "bool", "uint8", "float16", "uint32")
    forms = ("key",)
    dtype = "'{}'"
    compiled = "jax.jit(call)"
    assert_close = (
        "for pair in zip(jax.tree_util.tree_leaves(actual), jax.tree_util.tree_leaves(expected)):\n"
        "    numpy.testing.assert_allclose(*pair, rtol=1e-3, atol=1e-3)"
    )

    def __init__(self, on_gpu: bool = False) -> None:
        super().__init__(on_gpu)
        # Work that runs in the background would crash during some later call.
        os.environ.update(JAX_PLATFORMS="cuda" if on_gpu else "cpu", JAX_CPU_ENABLE_ASYNC_DISPATCH="0")
        if on_gpu:
            # Each process would otherwise take three quarters of the GPU's memory.
            os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
            self.ending, self.seconds = ("jax.block_until_ready(jax.live_arrays())",), 3
        self.by_identity: dict[int, Operator] = {}
        self.jax: Any = importlib.import_module("jax")

    def open_gpu(self, memory: int | None) -> None:
        self.jax.devices()

    def operators(self, imports: list[str]) -> list[Operator]:
        for name in imports:
            importlib.import_module(name)
        self.extensions = {name.split(".")[0] for name in imports}
        if imports:
            return [each for package in sorted(self.extensions) for each in bound_functions(self, package)]
        found: dict[int, Operator] = {}
        for module in (importlib.import_module(f"jax.{name}") for name in MODULES):
            for key, value in sorted(vars(module).items()):
                name = f"{module.__name__}.{key}"
                is_own = not key.startswith("_") and str(getattr(value, "__module__", "")).startswith("jax")
                if why := next((why for why, names in LEFT_OUT.items() if re.search(names, name)), None):
                    self.left_out[name] = why
                elif is_own and (operator := function_operator(self, name, value)):
                    for each in operator.parameters:
                        each.form = "key" if each.name == "key" else ""
                    found.setdefault(id(value), operator)
        self.by_identity = found
        return list(found.values())

    def families(self, name: str) -> list[str]:
        found = find(self, name) or find(self, f"jax.numpy.{name.split('.')[-1]}" if name.count(".") < 2 else "")
        operator = self.by_identity.get(id(found))
        return [operator.family] if operator else []

    def tensor(self, tensor: Tensor) -> str:
        if tensor.form:
            return "jax.random.key(0)"
        varied = tensor._replace(elements=tensor.elements or (() if tensor.is_integral else (0.5, 0.25, 0.75)))
        held = ", ".join(literal(each) for each in varied.held())
        return f"jax.device_put(numpy.resize(numpy.array([{held}], '{tensor.dtype}'), {list(tensor.shape)}))"

    def describe(self, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [self.describe(item) for item in value]
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, type):
            return Code(repr(self.jax.numpy.dtype(value).name))
        if str(value.dtype).startswith("key"):
            return Tensor((), form="key")
        if value.size > MAX_ELEMENTS:
            raise TypeError(value.shape)
        plain = Tensor(tuple(value.shape), str(value.dtype))
        if plain.numel > MAX_LISTED or "complex" in plain.dtype:
            return plain._replace(elements=(0,) * plain.is_integer)
        return plain._replace(
            elements=tuple(round(each, 4) for each in importlib.import_module("numpy").ravel(value).tolist())
        )

    def recording(self, operators: list[Operator], note: Note) -> Any:
        return watching(operators, note)

    def examples(self, operators: list[Operator], note: Note) -> Iterator[Callable[[], object]]:
        def run(operator: Operator, docstring: str) -> None:
            with contextlib.suppress(ValueError), watching([operator], note):
                run_docstring(docstring, "import jax, jax.numpy as jnp, numpy as np\nfrom jax import lax")

        for operator in operators:
            if ">>>" in (docstring := find(self, operator.callee).__doc__ or ""):
                yield functools.partial(run, operator, docstring)
