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
