"""The arguments of a PyTorch operator as plain data, which can be varied and written as source."""

from __future__ import annotations

import dataclasses
import importlib
import math
from typing import Any

MAX_LISTED = 24
MAX_ELEMENTS = 4096

torch: Any = importlib.import_module("torch")
Arguments = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    dtype: str = "float32"
    # Repeated to fill the shape. With none, a floating-point tensor is random, between 0 and 1.
    elements: tuple[float, ...] = ()

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def is_integral(self) -> bool:
        return "float" not in self.dtype and "complex" not in self.dtype

    def __repr__(self) -> str:
        shape, dtype = list(self.shape), "" if self.dtype == "float32" else f", dtype=torch.{self.dtype}"
        if not self.elements:
            return f"torch.{'ones' if self.is_integral else 'rand'}({shape}{dtype})"
        convert = bool if self.dtype == "bool" else int if self.is_integral else float
        elements = [convert(self.elements[at % len(self.elements)]) for at in range(min(self.count, MAX_ELEMENTS))]
        if len(set(elements)) <= 1 or self.count > MAX_LISTED:
            return f"torch.full({shape}, {convert(self.elements[0])}{dtype})"
        return f"torch.tensor({elements}{dtype})" + (f".reshape({shape})" if len(shape) > 1 else "")


def describe(value: Any) -> Any:
    """Raises TypeError for a value that cannot be written back."""
    if isinstance(value, torch.Tensor):
        if value.layout != torch.strided or value.is_nested or value.is_quantized or value.numel() > MAX_ELEMENTS:
            raise TypeError(value.layout)
        plain = Tensor(tuple(value.shape), str(value.dtype).removeprefix("torch."))
        if not plain.is_integral:
            return plain
        return dataclasses.replace(
            plain, elements=tuple(value.flatten().tolist()) if plain.count <= MAX_LISTED else (0,)
        )
    if isinstance(value, (list, tuple)):
        return [describe(item) for item in value]
    if isinstance(value, torch.device):
        return "cpu"
    is_finite = not isinstance(value, (float, complex)) or math.isfinite(abs(value))
    kinds = (int, float, complex, str, torch.dtype, torch.layout, torch.memory_format)
    if value is None or isinstance(value, kinds) and is_finite:
        return value
    raise TypeError(type(value))


def tensors(value: Any) -> list[Tensor]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [each for item in value for each in tensors(item)]
    return [value] if isinstance(value, Tensor) else []


def build(arguments: Arguments) -> Arguments:
    torch.default_generator.manual_seed(0)
    return {name: eval(repr(value), {"torch": torch}) for name, value in arguments.items()}


@dataclasses.dataclass
class Operator:
    """One overload, by its path below `torch.ops`."""

    path: str

    def __post_init__(self) -> None:
        namespace, name, *overload = self.path.split(".")
        self.name = name
        self.overload = getattr(getattr(getattr(torch.ops, namespace), name), overload[0] if overload else "default")
        self.parameters = list(self.overload._schema.arguments)

    def __call__(self, values: Arguments) -> Any:
        positional = [values[each.name] for each in self.parameters if not each.kwarg_only]
        return self.overload(
            *positional, **{each.name: values[each.name] for each in self.parameters if each.kwarg_only}
        )

    def source(self, arguments: Arguments, replaced: dict[str, str] | None = None) -> str:
        """The call, on the variables that `setup` makes. `replaced` has other source for some arguments."""
        parts, by_name = [], False
        for each in self.parameters:
            value = arguments[each.name]
            is_default = each.has_default_value() and repr(value) == repr(each.default_value)
            by_name = by_name or each.kwarg_only or is_default
            text = (replaced or {}).get(each.name) or (variable(each.name) if tensors(value) else repr(value))
            parts += [] if is_default else [f"{each.name}={text}" if by_name and each.name != "from" else text]
        path = self.path if self.path.count(".") > 1 else f"{self.path}.default"
        return f"torch.ops.{path}({', '.join(parts)})"


def variable(name: str) -> str:
    return f"{name}_" if name in ("self", "torch", "call", "from", "lambda", "expected", "actual") else name


def setup(arguments: Arguments) -> str:
    return "".join(f"{variable(name)} = {value!r}\n" for name, value in arguments.items() if tensors(value))
