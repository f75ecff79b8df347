"""Python functions as operators: their parameters, their docstrings' examples, and the names that they lead to."""

from __future__ import annotations

import contextlib
import doctest
import functools
import inspect
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

from ..calls.operators import OMITTED, REQUIRED, Library, Note, Operator, Parameter
from ..calls.values import Code

MAX_DEPTH = 4
COUNTS = re.compile(r"(^|_)(n|k|m|axis|dim|dimension|num|size|count|groups|steps|stride|rank|length|depth|ndim)(_|$)")
SHAPES = re.compile(r"shape|axes|dimensions|sizes|strides|_dims|permutation")
KINDS = {"Array|Tensor": "tensor", "DType|dtype": "choice", "bool": "bool", "int|SupportsInt|Axis|Shape|DimSize": "int"}
KINDS |= {"[fF]loat": "float", "str": "str"}
USUAL_NAMES = {"tf": "tensorflow", "jnp": "jax.numpy", "lax": "jax.lax", "F": "torch.nn.functional", "nn": "torch.nn"}
USUAL_NAMES |= {"Tensor": "torch.Tensor"}


def find(library: Library, name: str) -> Any:
    """The object of a dotted name, among the modules that are loaded. A name from a report never imports one."""
    first, *rest = name.split(".")
    first, *rest = [*USUAL_NAMES.get(first, first).split("."), *rest]
    found: Any = sys.modules.get(first)
    is_standard = "site-packages" not in str(getattr(found, "__file__", "")) and first not in library.extensions
    if not rest or is_standard and first != library.module:
        return None
    for part in rest:
        found = getattr(found, part, None) if not part.startswith("__") else None
    return found


def names_reached(function: Any, package: str, is_operator: Any) -> list[str]:
    """The nearest names of operators that the code of `function` uses, itself or through the package's functions."""
    level, seen = [function], set[int]()
    for _ in range(MAX_DEPTH):
        found, deeper = list[str](), list[Any]()
        for each in level:
            each = inspect.unwrap(getattr(each, "forward", each) if isinstance(each, type) else each)
            code, scope = getattr(each, "__code__", None), getattr(each, "__globals__", {})
            if id(each) in seen or not str(getattr(each, "__module__", None) or package).startswith(package):
                continue
            seen.add(id(each))
            found += filter(is_operator, [getattr(each, "__name__", "")])
            if code:
                used = [it for own in (code, *code.co_consts) if isinstance(own, types.CodeType) for it in own.co_names]
                found += filter(is_operator, used)
                modules = [scope[it] for it in used if isinstance(scope.get(it), types.ModuleType)]
                deeper += [vars(owner)[it] for owner in modules for it in used if it in vars(owner)]
                deeper += [scope[it] for it in used if it in scope]
                deeper += [cell.cell_contents for cell in each.__closure__ or ()]
        if found:
            # A wrapper may call others to prepare the arguments of the operator that it is named after.
            own = str(getattr(function, "__name__", "")).lower().removesuffix("_v2")
            return list(dict.fromkeys([name for name in found if own in name] or found))
        level = [each for each in deeper if inspect.isroutine(each)]
    return []


def signature_of(function: Any) -> list[tuple[str, str, Any, bool]]:
    """Each parameter's name, annotation and default, and whether it is passed by name."""
    # A universal function, such as `jnp.add`, takes `*args` and says how many.
    if isinstance(count := getattr(function, "nin", None), int):
        return [(f"x{at + 1}", "", inspect.Parameter.empty, False) for at in range(count)]
    with contextlib.suppress(ValueError, TypeError):
        plain = [it for it in inspect.signature(function).parameters.values() if it.kind is not it.VAR_KEYWORD]
        return [
            (it.name, "" if it.annotation is it.empty else str(it.annotation), it.default, it.kind is it.KEYWORD_ONLY)
            for it in plain
        ]
    # pybind11 gives the signature only as the first line of the docstring.
    head = re.match(r"\w+\((.*)\) ->", function.__doc__ or "")
    if not head or "*args" in head[1]:
        raise ValueError(function)
    parts = re.findall(r"(\w+): ((?:[^,=\[]|\[.*?\])+)(=)?", head[1])
    return [(name, ty, OMITTED if has_default else inspect.Parameter.empty, False) for name, ty, has_default in parts]


def parameter_of(library: Library, name: str, annotation: str, default: Any, by_name: bool) -> Parameter:
    is_plain = default is None or type(default) in (bool, int, float, str)
    written = f"{annotation} {type(default).__name__}" if is_plain else annotation
    guess = "int" if COUNTS.search(name) or SHAPES.search(name) else "choice" if "dtype" in name else "tensor"
    kind = next((kind for words, kind in KINDS.items() if re.search(words, written)), None)
    is_list = bool(
        re.match(r"(typing\.|collections\.abc\.)?(Optional\[)?(Sequence|[Ll]ist|tuple|(core\.)?Shape)", annotation)
    )
    default = REQUIRED if default is inspect.Parameter.empty else default if is_plain else OMITTED
    if kind is None and (annotation and "Any" not in annotation or default != REQUIRED and guess == "tensor"):
        return Parameter(name, "choice", default=default, by_name=by_name)
    choices = (
        tuple(Code(library.dtype.format(it)) for it in ("float32", "int32")) if (kind or guess) == "choice" else ()
    )
    is_list = is_list or not annotation and bool(SHAPES.search(name))
    is_optional = "None" in written or "Optional" in written
    return Parameter(name, kind or guess, is_list, None, is_optional, default, by_name, choices=choices)


def function_operator(library: Library, name: str, function: Any) -> Operator | None:
    if not callable(function) or isinstance(function, type) or not re.fullmatch(r"[\w.]+", name):
        return None
    try:
        parameters = [parameter_of(library, *each) for each in signature_of(function)]
    except ValueError:
        return None
    first, *rest = name.split(".")
    callee = ".".join([USUAL_NAMES.get(first, first), *rest])
    module = max((it for it in sys.modules if callee.startswith(f"{it}.")), key=len, default=library.module)
    imports = "" if module == library.module and f"import {module}\n" in library.imports else f"import {module}\n"
    return Operator(library, callee, callee, parameters, cost=library.function_cost, imports=imports)


def bound_functions(library: Library, package: str) -> Iterator[Operator]:
    """The functions that the compiled modules of `package` define."""
    for name, module in sorted(sys.modules.items()):
        if name.split(".")[0] == package and str(getattr(module, "__file__", "")).endswith((".so", ".pyd")):
            own = [(key, value) for key, value in vars(module).items() if inspect.isbuiltin(value)]
            yield from filter(None, (function_operator(library, f"{name}.{key}", value) for key, value in own))


@contextlib.contextmanager
def watching(operators: list[Operator], note: Note) -> Iterator[None]:
    """Replaces each function by one that notes the calls which return."""

    def watched(operator: Operator, function: Any, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        with contextlib.suppress(Exception):
            given = dict(zip(operator.named, args)) | kwargs
            if len(given) == len(args) + len(kwargs) and set(given) <= set(operator.named):
                call = {name: operator.library.describe(value) for name, value in given.items()}
                note(operator.callee, {it.name: call.get(it.name, it.default) for it in operator.parameters})
        return result

    with contextlib.ExitStack() as stack:
        for operator in operators:
            module, name = operator.callee.rsplit(".", 1)
            if function := getattr(sys.modules.get(module), name, None):
                stack.callback(setattr, sys.modules[module], name, function)
                setattr(sys.modules[module], name, functools.partial(watched, operator, function))
        yield


def run_docstring(text: str, imports: str) -> None:
    scope: dict[str, Any] = {}
    for source in [imports, *(each.source for each in doctest.DocTestParser().get_examples(text))]:
        with contextlib.suppress(Exception):
            exec(source, scope)  # noqa: S102
