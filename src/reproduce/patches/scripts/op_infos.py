"""The sample inputs with which PyTorch tests its operators."""

import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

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
