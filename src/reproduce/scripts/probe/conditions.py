"""Finds the condition that the failing calls break, and that the passing ones keep."""

from __future__ import annotations

import math
import operator as comparisons
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..calls.operators import OMITTED
from ..calls.values import Arguments, Code, Made, Tensor, is_int, tensors

INT32_MAX = 2**31 - 1
# A read this far out of bounds seldom crashes, so a call that passes with one does not refute a bound.
SILENT_MARGIN = 1 << 12
TESTS = {"==": comparisons.eq, "!=": comparisons.ne, "<": comparisons.lt, "<=": comparisons.le}
TESTS |= {">": comparisons.gt, ">=": comparisons.ge}
AXES = re.compile(r"(^|_)(dims?\d?|axis|axes|perm)$|^_\d$")
PER_AXIS = re.compile("shape|size|num|dims|pad|perm|stride|begin|end|multiples")
VIEWS = ("expanded", "transposed")
EXTENTS = ("size", "numel", "length")


class Measure(NamedTuple):
    """One number, or one word, that a call gives."""

    # One of rank, shape, size, numel, length, value, least, greatest, dtype, form, present, finite, contiguous, handles.
    kind: str
    argument: str
    # For a size: the axis, or the measure that gives it. The rank of a tensor gives its last axis.
    axis: Any = None
    # The position in a list.
    item: int | None = None
    is_negated: bool = False

    def of(self, call: Arguments) -> Any:
        """None where the call has no such thing."""
        value = call.get(self.argument)
        if self.kind == "handles":
            return value.handles if isinstance(value, Made) else 1
        value = value.parts[0] if isinstance(value, Made) and value.parts else value
        if self.item is not None:
            value = value[self.item] if isinstance(value, list) and self.item < len(value) else None
        if self.kind == "present":
            return value is not None and value != OMITTED
        if self.kind in ("least", "greatest", "finite"):
            items = value.held()[: value.numel] if isinstance(value, Tensor) else value
            items = [it for it in (items if isinstance(items, list) else [items]) if isinstance(it, (int, float))]
            if self.kind == "finite":
                return all(map(math.isfinite, items))
            return (min if self.kind == "least" else max)(items, default=None)
        if not isinstance(value, Tensor):
            if self.kind == "length":
                return len(value) if isinstance(value, list) else None
            is_plain = self.kind == "value" and value is not None and not isinstance(value, (list, Made))
            return (value.text if isinstance(value, Code) else value) if is_plain else None
        if self.kind == "size":
            axis = self.axis.of(call) if isinstance(self.axis, Measure) else self.axis
            axis = axis - 1 if isinstance(self.axis, Measure) and self.axis.kind == "rank" and axis else axis
            return value.shape[axis] if is_int(axis) and -len(value.shape) <= axis < len(value.shape) else None
        rank = -len(value.shape) if self.is_negated else len(value.shape)
        if self.kind == "contiguous":
            return value.form not in VIEWS
        if self.kind == "form" and value.form in VIEWS:
            return ""
        return {"rank": rank, "numel": value.numel, "shape": value.shape, "dtype": value.dtype, "form": value.form}.get(
            self.kind
        )

    def __str__(self) -> str:
        name = self.argument + ("" if self.item is None else f"[{self.item}]")
        axis = f"{self.axis} - 1" if isinstance(self.axis, Measure) and self.axis.kind == "rank" else self.axis
        words = {"size": f"{name}.shape[{axis}]", "rank": f"{'-' * self.is_negated}{name}.ndim", "value": name}
        words |= {
            "dtype": f"{name}.dtype",
            "shape": f"{name}.shape",
            "least": f"min({name})",
            "greatest": f"max({name})",
            "handles": f"numel({name})",
        }
        return words.get(self.kind) or f"{self.kind.replace('length', 'len')}({name})"

    def as_json(self) -> dict[str, Any]:
        axis = self.axis.as_json() if isinstance(self.axis, Measure) else self.axis
        return self._asdict() | {"kind": self.kind.replace("handles", "numel"), "axis": axis}


class Condition(NamedTuple):
    left: Measure
    test: str
    right: Any
    # A kernel often returns at once for an empty tensor, and then needs nothing of its other arguments.
    unless_empty: str | None = None

    def sides(self, call: Arguments) -> tuple[Any, Any]:
        return self.left.of(call), self.right.of(call) if isinstance(self.right, Measure) else self.right

    def holds(self, call: Arguments) -> bool | None:
        if self.unless_empty and Measure("numel", self.unless_empty).of(call) == 0:
            return True
        left, right = self.sides(call)
        try:
            return None if left is None or right is None else bool(TESTS[self.test](left, right))
        except TypeError:
            return None

    def refuses(self, call: Arguments) -> bool:
        """A check of the condition also fails where it asks a tensor for a computed axis that the tensor lacks."""
        sizes = [it for it in (self.left, self.right) if isinstance(it, Measure) and isinstance(it.axis, Measure)]
        is_lacking = any(isinstance(call.get(it.argument), Tensor) and it.of(call) is None for it in sizes)
        return is_lacking or self.holds(call) is False

    def __str__(self) -> str:
        name = self.left.argument
        if self.unless_empty:
            return f"numel({self.unless_empty}) == 0 or {self._replace(unless_empty=None)}"
        if self.left.kind == "present":
            return f"{name} is {'not ' * self.right}None"
        if self.left.kind == "form":
            return f"{name} is {'not ' * (self.test == '!=')}{self.right or 'dense'}"
        if self.left.kind in ("finite", "contiguous"):
            return f"{name} is {self.left.kind}"
        is_word = isinstance(self.right, str) and self.left.kind == "value"
        return f"{self.left} {self.test} {self.right!r}" if is_word else f"{self.left} {self.test} {self.right}"

    def as_json(self, bad: Arguments) -> dict[str, Any]:
        right = self.right.as_json() if isinstance(self.right, Measure) else self.right
        right = None if isinstance(right, (float, bytes)) else right
        word = self.left.of(bad) if self.left.kind == "form" else None
        sides = {"left": self.left.as_json(), "test": self.test, "right": right}
        return sides | {"broken_by": word, "unless_empty": self.unless_empty, "text": str(self)}


def measures(name: str, value: Any, item: int | None = None) -> Iterator[Measure]:
    if isinstance(value, Made) and value.handles != 1:
        yield Measure("handles", name)
    value = value.parts[0] if isinstance(value, Made) and value.parts else value
    if isinstance(value, Tensor):
        yield from (Measure(kind, name, item=item) for kind in ("form", "contiguous", "dtype", "rank", "shape"))
        yield from (Measure("size", name, axis, item) for axis in range(len(value.shape)) if len(value.shape) > 1)
        yield from (Measure(kind, name, item=item) for kind in ("numel", "finite", "least", "greatest"))
    elif isinstance(value, list) and item is None:
        yield from (Measure(kind, name) for kind in ("length", "finite", "least", "greatest"))
        for at, each in enumerate(value[:6]):
            yield from measures(name, each, at)
    elif value is not None:
        yield from (Measure(kind, name, item=item) for kind in ("finite", "value"))


def computed_axes(call: Arguments) -> list[Measure]:
    """The axis that an argument names, and the last one of each tensor of indices."""
    named = [Measure("value", name) for name, value in call.items() if is_int(value) and AXES.search(name)]
    indices = [name for name, value in call.items() if isinstance(value, Tensor) and value.is_integer]
    return named + [Measure("rank", name) for name in indices if not PER_AXIS.search(name)]


def others(left: Measure, call: Arguments) -> list[Measure]:
    """What `left` may be compared with, likeliest first."""
    axes = [it for it in computed_axes(call) if it.kind == "value" or it.argument == left.argument or it == left.axis]
    names = [name for name, value in call.items() if isinstance(value, Tensor) and name != left.argument]
    computed = [Measure("size", name, axis) for axis in axes for name in names]
    plain = [each for name, value in call.items() for each in measures(name, value)]
    own = [it for it in plain if (it.argument, it.item) != (left.argument, left.item) or it.kind == left.kind == "size"]
    own = [it for it in own if not isinstance(it.of(call), bool) and (it.item is None or it.item == left.item)]
    # Sizes that must match are most often on the same axis.
    own.sort(key=lambda each: each.kind == "size" and each.axis != left.axis)
    return [each for each in computed + own if each != left]


def candidates(left: Measure, valid: Arguments, bad: Arguments) -> Iterator[Condition]:
    """The conditions on a measure in which the two calls differ, likeliest first."""
    good, wrong, rest = left.of(valid), left.of(bad), others(left, valid)

    is_axis = bool(AXES.search(left.argument)) and not (left.argument[0] == "_" and tensors(valid[left.argument]))

    def with_kinds(test: str, *kinds: str) -> Iterator[Condition]:
        return (Condition(left, test, each) for kind in kinds for each in rest if each.kind == kind)

    if left.kind in ("present", "finite", "contiguous"):
        yield Condition(left, "==", good)
    elif left.kind == "handles":
        yield from (Condition(left, "==", 1), Condition(left, ">", 0))
    elif left.kind == "shape":
        yield from with_kinds("==", "shape")
    elif not all(isinstance(it, (int, float)) and not isinstance(it, bool) for it in (good, wrong)):
        yield from with_kinds("==", *[left.kind] * (left.kind == "dtype"))
        yield from (Condition(left, "==", good), Condition(left, "!=", wrong))
    elif left.kind == "rank":
        yield Condition(left, "==", good)
        yield from with_kinds("==", "rank")
        bounds = range(good, wrong, 1 if wrong > good else -1)
        yield from (Condition(left, "<=" if wrong > good else ">=", it) for it in bounds)
        yield from with_kinds(">=" if wrong < good else "<=", "rank", "length")
    elif left.kind in EXTENTS:
        tensor = valid[left.argument]
        # A list, or a vector of integers, often has one item for each axis. Other sizes are as the caller likes.
        is_per_axis = (
            left.kind == "length" or isinstance(tensor, Tensor) and tensor.is_integer and PER_AXIS.search(left.argument)
        )
        kinds = (*EXTENTS, *["rank"] * bool(is_per_axis), "value")
        kinds = ("length", "rank") if left.kind == "length" else kinds
        for test in ("==", ">=" if wrong < good else "<="):
            yield from [Condition(left, test, good)] * (left.kind == "length" and not tensors(tensor))
            yield from with_kinds(test, *kinds)
            yield from [Condition(left, test, good)] * bool(is_per_axis and test == "==" or good == 1 and wrong != 0)
        yield from (Condition(left, ">", it) for it in (0, 1))
        # It is indexed by the elements of another tensor.
        indices = [it for it in rest if it.kind == "greatest" and tensors(valid[it.argument])]
        yield from (Condition(left, test, it) for it in indices for test in (">", ">="))
    elif wrong < good and left.kind != "greatest":
        ranks = [each._replace(is_negated=True) for each in rest if each.kind == "rank" and is_axis]
        yield from (Condition(left, ">=", each) for each in ranks)
        yield from (Condition(left, *each) for each in [(">=", 0), (">", 0), ("!=", 0), (">=", -1), (">=", -INT32_MAX)])
        yield from with_kinds(">", "greatest")
        yield from with_kinds(">=", *EXTENTS, "greatest")
    elif wrong > good and left.kind != "least":
        yield from with_kinds("<", *["rank"] * is_axis)
        yield Condition(left, "<=", INT32_MAX)
        for test in ("<", "<=", "=="):
            yield from with_kinds(test, "size", "numel", "value", "length")
        yield Condition(left, "<", INT32_MAX)


class Evidence(NamedTuple):
    """The calls of one overload."""

    # Those that the library's own tests and examples make.
    trusted: list[Arguments]
    passing: list[Arguments]
    failing: list[Arguments]
    # The failure goes away when the elements of the other integer tensors are zero.
    is_about_indices: bool = False
    # Runs a passing call, and tells whether it keeps within the tensor that the condition is about.
    stays_within: Callable[[Arguments], bool] = lambda _: False


def bounds_indices(condition: Condition) -> bool:
    return isinstance(condition.right, Measure) and condition.right.kind == "greatest"


def may_pass_by_luck(condition: Condition, call: Arguments) -> bool:
    """Whether a call that breaks `condition` may have read a little out of bounds, and passed all the same."""
    left, (own, bound) = condition.left, condition.sides(call)
    if left.kind == "shape":
        return abs(math.prod(own) - math.prod(bound)) <= SILENT_MARGIN
    if left.kind not in (*EXTENTS, "rank", "value", "least", "greatest") or not is_int(own) or not is_int(bound):
        return False
    value = call[left.argument]
    is_index = isinstance(value, Tensor) and not PER_AXIS.search(left.argument)
    # A kernel may never use some of its indices, so those can be anything in a call that passes.
    if is_index and left.kind in ("least", "greatest") and bound != INT32_MAX or bounds_indices(condition):
        return True
    is_index = is_index or bool(AXES.search(left.argument) or re.search("index|offset", left.argument))
    return abs(own - bound) <= SILENT_MARGIN and (is_index or left.kind in (*EXTENTS, "rank"))


def is_too_short(condition: Condition, call: Arguments) -> bool:
    """Whether the call breaks `condition` by the size of a tensor, so that a read past its end would show."""
    own, bound = (math.prod(it) if isinstance(it, tuple) else it for it in condition.sides(call))
    is_size = condition.left.kind in ("size", "numel", "shape") and not bounds_indices(condition)
    return is_size and is_int(own) and is_int(bound) and own < bound


def tightness(condition: Condition, trusted: list[Arguments]) -> int:
    """At how many different values the library's own calls just keep a relation. One such value may be chance."""
    sides = {
        condition.sides(call) for call in trusted if isinstance(condition.right, Measure) and condition.holds(call)
    }
    gap = condition.test in ("<", ">")
    count = sum(abs(own - bound) == gap if is_int(own) and is_int(bound) else own == bound for own, bound in sides)
    return count if count > 1 and condition.left.kind not in ("least", "value") else 0


def kept_by(condition: Condition, trusted: list[Arguments], bad: Arguments) -> Condition | None:
    """The condition, if these calls keep it. If only those with an empty tensor break it, that tensor exempts them."""
    filled = [
        name for name, it in bad.items() if isinstance(it, Tensor) and it.numel and name != condition.left.argument
    ]
    forms = (condition._replace(unless_empty=name) for name in (None, *filled))
    return next((each for each in forms if not any(map(each.refuses, trusted))), None)


def separating(name: str, valid: Arguments, bad: Arguments, evidence: Evidence) -> Condition | None:
    """The best condition on the argument `name` that `valid` keeps and `bad` breaks."""
    own = dict.fromkeys([Measure("present", name), *measures(name, valid[name]), *measures(name, bad[name])])
    own |= dict.fromkeys(Measure("size", name, axis) for axis in computed_axes(valid) if axis.argument != name)
    differing = [it for it in own if it.of(valid) != it.of(bad) and it.of(bad) is not None]
    if any(each.kind == "rank" for each in differing):
        differing = [each for each in differing if each.kind != "size"]
    if tensors([valid[name], bad[name]]):
        differing = [each for each in differing if each.kind != "value"]
    best: tuple[tuple[int, ...], Condition] | None = None
    for left in differing:
        # An argument that the valid call lacks is compared with a mild value of its kind.
        # The greatest that passes is the least likely to have passed by luck.
        given = [it for it in evidence.passing if left.of(it)] if left.of(valid) is None else []
        model = max(given, key=left.of) if given and all(is_int(left.of(it)) for it in given) else [*given, valid][0]
        for own_condition in candidates(left, model, bad):
            if own_condition.holds(bad) is not False or not own_condition.holds(model):
                continue
            if not (condition := kept_by(own_condition, [valid, *evidence.trusted], bad)):
                continue
            lucky = []
            for call in evidence.passing:
                if condition.holds(call) is False:
                    lucky.append(call)
                    is_testable = is_too_short(condition, bad) and is_too_short(condition, call)
                    if not may_pass_by_luck(condition, call) or is_testable and evidence.stays_within(call):
                        break
            else:
                is_size = left.kind in (*EXTENTS, "shape", "rank")
                missed = sum(condition.holds(call) is not False for call in evidence.failing)
                is_apt = evidence.is_about_indices and bounds_indices(condition)
                tight = tightness(condition, evidence.trusted)
                score = (
                    not is_apt,
                    missed,
                    -tight,
                    condition != own_condition,
                    len(lucky) * is_size,
                    left.kind == "present",
                )
                best = min(filter(None, [best, (score, condition)]), key=lambda each: each[0])
    return best and best[1]
