"""Prints each different ATen call that PyTorch's OpInfo samples make, forward and backward, and that returns."""

import contextlib
import functools
import signal
import sys
from typing import Any

from .libraries.op_infos import databases, run_backward, run_forward
from .process import IMPORT_SECONDS, Json, reply, run_tasks, serve

MAX_ELEMENTS = 256


def encode(value: Any) -> Any:
    """An argument as JSON. Raises an error for a tensor that another kernel than the dense CPU one would get."""
    torch = sys.modules["torch"]
    if isinstance(value, torch.Tensor):
        if value.layout != torch.strided or value.is_nested or value.is_quantized or not value.is_cpu:
            raise TypeError(value.layout)
        is_listed = value.dtype in (torch.int32, torch.int64) and value.numel() <= MAX_ELEMENTS
        data = value.flatten().tolist() if is_listed else []
        return {"shape": list(value.shape), "dtype": str(value.dtype).removeprefix("torch."), "data": data}
    if isinstance(value, (list, tuple)):
        return [encode(item) for item in value]
    return value if value is None or isinstance(value, (int, str)) else {"code": type(value).__name__}


def answer(_request: Json) -> None:
    signal.alarm(IMPORT_SECONDS)
    infos, seen = databases().op_db, set()

    def note(operator: Any, values: list[Any]) -> None:
        name = f"torch.ops.{operator._schema.name.replace('::', '.')}.{operator._schema.overload_name}".rstrip(".")
        with contextlib.suppress(TypeError):
            call = {"callee": name, "arguments": encode(values)}
            if str(call) not in seen:
                seen.add(str(call))
                reply(call)

    run_tasks([functools.partial(run, info, note) for run in (run_forward, run_backward) for info in infos])


if __name__ == "__main__":
    serve(answer)
