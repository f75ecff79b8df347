"""An operator, what its parameters take, and the source of a call of it."""

from __future__ import annotations

import dataclasses
import functools
import keyword
import re
from collections.abc import Callable, Iterator
from typing import Any

from .values import Arguments, Code, Made, Tensor, literal, tensors

# The default of a parameter that has none, and of one whose default cannot be written.
REQUIRED = Code("required")
OMITTED = Code("...")
TAKEN = {"self", "torch", "tf", "jax", "numpy", "call", "expected", "actual", "result", "list", "range", "float", "os"}

Program = tuple[str, ...]
Note = Callable[[str, Arguments], None]


@dataclasses.dataclass
class Parameter:
    name: str
    # One of tensor, int, float, bool, str and choice.
    kind: str
    is_list: bool = False
    length: int | None = None
    is_optional: bool = False
    default: Any = REQUIRED
    by_name: bool = False
    is_written: bool = False
    is_out: bool = False
    choices: tuple[Any, ...] = ()
    # The dtypes that a tensor may have, likeliest first. Tensors of one group have the same.
    dtypes: tuple[str, ...] = ()
    group: str = ""
    form: str = ""
    # For a handle: what a caller may pass by mistake, by aspect. Each is a statement that replaces `$`.
    mistakes: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    # The rank that its documentation gives.
    rank: int | None = None


@dataclasses.dataclass(eq=False)
class Operator:
    """One overload. Those that share a `family` count as one operator."""

    library: Library
    family: str
    callee: str
    parameters: list[Parameter]
    # The forms of its first tensor that select a kernel.
    forms: tuple[str, ...] = ("",)
    # How many ordinary calls one call of it costs.
    cost: int = 1
    # Its result depends on nothing but the values of its arguments.
    is_pure: bool = True
    # What follows a call to select the results that do so.
    pure_part: str = ""
    imports: str = ""
    # `{setup}` and `{call}` stand for those parts of a program, if they need something around them.
    frame: str = ""
    # A statement that uses the result, `made`, if the kernel does its work only then.
    then: str = ""

    @property
    def name(self) -> str:
        return self.family.rsplit(".", 1)[-1]

    @functools.cached_property
    def named(self) -> dict[str, Parameter]:
        return {each.name: each for each in self.parameters}

    def setup(self, arguments: Arguments) -> list[str]:
        """The statements that make the tensors, each in a variable."""
        lines: list[str] = []
        for name, value in arguments.items():
            if isinstance(value, Made):
                text = re.sub(r"#(\d)", functools.partial(self.library.part, value), value.lines)
                lines += text.replace("$", variable(name)).splitlines()
            elif tensors(value):
                lines.append(f"{variable(name)} = {self.library.source(value)}")
        return lines

    def source(self, arguments: Arguments, replaced: dict[str, str] | None = None) -> str:
        """The call, on the variables that `setup` makes. `replaced` has other source for some arguments."""
        parts, by_name = [], False
        positional = [at for at, each in enumerate(self.parameters) if keyword.iskeyword(each.name)]
        for at, each in enumerate(self.parameters):
            value = arguments[each.name]
            is_default = type(value) is type(each.default) and value == each.default
            is_default = is_default and (each.by_name or at > max(positional, default=-1))
            by_name = by_name or each.by_name or is_default
            if not is_default:
                has_variable = isinstance(value, Made) or tensors(value)
                text = variable(each.name) if has_variable else self.library.source(value)
                text = replaced.get(each.name, text) if replaced else text
                parts.append(f"{each.name}={text}" if by_name else text)
        return f"{self.callee}({', '.join(parts)})"

    def program(self, arguments: Arguments, target: str = "") -> Program:
        """`target` is the variable that gets the result."""
        setup, call = self.setup(arguments), self.source(arguments)
        if self.frame:
            return (self.frame.format(setup="".join(f"    {line}\n" for line in setup), call=call),)
        if self.then:
            return (*setup, f"made = {call}", self.then)
        return (*setup, f"{target} = {call}" if target else call, *self.library.ending)

    def is_own(self, statement: int, program: Program) -> bool:
        """Whether a statement is the call or comes after it. An earlier one calls some other operator."""
        return bool(self.frame) or statement >= len(program) - 1 - (1 if self.then else len(self.library.ending))


class Library:
    """What the prober needs to know of a library."""

    module = ""
    imports = ""
    # Where its users find its functions.
    public_modules: tuple[str, ...] = ()
    # Run before the random tensors of a program are made, and after its call.
    seed = ""
    ending: Program = ()
    # The processor time that a small call may take.
    seconds = 0.15
    dtypes: tuple[str, ...] = ("float32", "int64", "int32", "float64", "complex64", "bool", "uint8", "float16")
    forms: tuple[str, ...] = ()
    dtype = "{}"
    # How the source of a tensor begins that no call can change, and that so is made only once.
    constant = "\0"
    # The cost of a call of one of its Python functions.
    function_cost = 1
    # Templates for the comparisons. A library that lacks one has no such comparison.
    compiled = ""
    assert_close = ""
    strided = ""
    padded = ""

    def __init__(self, on_gpu: bool = False) -> None:
        self.on_gpu = on_gpu
        self.left_out: dict[str, str] = {}
        # The packages that were imported beside it.
        self.extensions: set[str] = set()
        self._sources: dict[Tensor, str] = {}

    def operators(self, imports: list[str]) -> list[Operator]:
        """Imports these modules, and gives their operators, or all of the library's if there are none."""
        raise NotImplementedError

    def families(self, name: str) -> list[str]:
        """The families that a name may stand for."""
        raise NotImplementedError

    def tensor(self, tensor: Tensor) -> str:
        raise NotImplementedError

    def describe(self, value: Any) -> Any:
        """A value of the library as plain data. Raises TypeError for one that cannot be written back."""
        raise NotImplementedError

    def examples(self, operators: list[Operator], note: Note) -> Iterator[Callable[[], object]]:
        """Work that makes the library's own calls of `operators`, and gives each one that returns to `note`."""
        return iter(())

    def recording(self, operators: list[Operator], note: Note) -> Any:
        """A context in which each call of `operators` that returns is given to `note`."""
        raise NotImplementedError

    def warm(self, compiles: bool) -> None:
        """Does once what each process would otherwise do at its first call."""

    def open_gpu(self, memory: int | None) -> None:
        """Starts the GPU in this process, and limits the bytes that its tensors take there."""

    def may_compile(self, operator: Operator, arguments: Arguments) -> Program | None:
        """A quick program that fails if the compiler would refuse the call."""
        return None

    def public_call(self, operator: Operator, arguments: Arguments) -> tuple[str, str] | None:
        """The name under which the library's table of tests may know the operator, and a call by that name."""
        return None

    def source(self, value: Any) -> str:
        if isinstance(value, Tensor):
            if value not in self._sources:
                self._sources = self._sources if len(self._sources) < 1 << 13 else {}
                self._sources[value] = self.tensor(value)
            return self._sources[value]
        if isinstance(value, list):
            return f"[{', '.join(map(self.source, value))}]"
        return value.text if isinstance(value, Code) else literal(value)

    def part(self, made: Made, hole: re.Match[str]) -> str:
        return self.source(made.parts[int(hole[1])])


def variable(name: str) -> str:
    return f"{name}_" if name in TAKEN or keyword.iskeyword(name) else name


def lines(program: Any) -> str:
    return "".join(f"{line}\n" for line in program)
