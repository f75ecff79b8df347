"""The sample inputs with which PyTorch tests its operators."""

from __future__ import annotations

import contextlib
import functools
import importlib
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..calls.relatives import stem

MAX_INFOS = 8
MAX_DRAWN = 40

Calls = Iterator[tuple[str, Callable[[], object]]]


def databases() -> Any:
    return importlib.import_module("torch.testing._internal.common_methods_invocations")


def samples(info: Any, device: str = "cpu", requires_grad: bool = False) -> Calls:
    torch = sys.modules["torch"]
    torch.manual_seed(0)
    dtype = min(info.supported_dtypes("cpu"), key=lambda dtype: (dtype != torch.float32, str(dtype)))
    for number, sample in enumerate(info.sample_inputs(device, dtype, requires_grad=requires_grad)):
        name = f"sample {number} of the OpInfo {info.full_name} on {device}"
        yield name, functools.partial(info, sample.input, *sample.args, **sample.kwargs)


def recorder(note: Callable[[Any, list[Any]], None]) -> Any:
    """A dispatch mode that gives `note` each ATen call that returns, with all its arguments in the schema's order."""
    torch = sys.modules["torch"]
    composite = torch._C.DispatchKey.CompositeImplicitAutograd

    def dispatch(mode: Any, operator: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        rest = [kwargs.get(each.name, each.default_value) for each in operator._schema.arguments[len(args) :]]
        written = operator._schema.is_mutable
        values = [each.clone() if written and isinstance(each, torch.Tensor) else each for each in [*args, *rest]]
        if torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), composite):
            with mode:
                result = operator._op_dk(composite, *args, **kwargs)
        else:
            result = operator(*args, **kwargs)
        note(operator, values)
        return result

    base = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode
    # Without `_should_skip_dynamo`, newer releases would import the compiler for it.
    members = {"__torch_dispatch__": dispatch, "_should_skip_dynamo": classmethod(lambda _: False)}
    return type("Recorder", (base,), members)()


def run_forward(info: Any, note: Callable[[Any, list[Any]], None], count: int | None = None) -> None:
    torch = sys.modules["torch"]
    for _, call in spread(samples(info), count):
        # Only without autograd does a composite operator get to a dispatch mode whole.
        with contextlib.suppress(Exception), torch.inference_mode(), recorder(note):
            call()


def run_backward(info: Any, note: Callable[[Any, list[Any]], None], count: int | None = None) -> None:
    torch = sys.modules["torch"]
    for _, call in spread(samples(info, requires_grad=True), count) if info.supports_autograd else ():
        with contextlib.suppress(Exception):
            leaves = torch.utils._pytree.tree_leaves(call())
            outputs = [each for each in leaves if getattr(each, "requires_grad", False)]
            gradients = [torch.ones_like(each) for each in outputs]
            with recorder(note):
                torch.autograd.backward(outputs, gradients)


def run_module(info: Any, note: Callable[[Any, list[Any]], None], count: int) -> None:
    """Some operators, such as those of recurrent layers, are called only by a module."""
    torch = sys.modules["torch"]
    torch.manual_seed(0)
    for sample in info.module_inputs_func(info, "cpu", torch.float32, requires_grad=False, training=False)[:count]:
        with contextlib.suppress(Exception), torch.inference_mode():
            module = info.module_cls(*sample.constructor_input.args, **sample.constructor_input.kwargs).eval()
            with recorder(note):
                module(*sample.forward_input.args, **sample.forward_input.kwargs)


def module_infos() -> list[Any]:
    try:
        return list(importlib.import_module("torch.testing._internal.common_modules").module_db)
    except ImportError:
        return []


def spread(calls: Calls, count: int | None) -> Iterable[tuple[str, Callable[[], object]]]:
    """About `count` of the first calls, or all of them."""
    if count is None:
        return calls
    first = list(itertools.islice(calls, MAX_DRAWN))
    return first[:: len(first) // (count + 1) + 1]


@functools.cache
def infos() -> list[Any]:
    """They need `expecttest` and `numpy`, which a build may lack."""
    try:
        return list(databases().op_db)
    except ImportError:
        return []


def related_infos(name: str) -> list[Any]:
    """Those that are the likeliest to call the operator `name`."""
    own = bare(name).replace("linalg", "")

    def distance(info: Any) -> int:
        names = [bare(info.name), bare(info.variant_test_name).replace("interpolate", "")]
        near = [abs(len(own) - len(it)) for it in names if len(it) > 2 and (own in it or it in own) or own == it]
        return min(near, default=99) + (re.findall(r"\dd", info.name) != re.findall(r"\dd", name))

    return sorted((info for info in infos() if distance(info) < 99), key=distance)[:MAX_INFOS]


def bare(name: str) -> str:
    return re.sub(r"\dd$", "", stem(name))
