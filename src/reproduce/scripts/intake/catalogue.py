"""Lists a library's operators with their public names, their summaries, and the examples in their docstrings."""

from __future__ import annotations

import collections
import contextlib
import doctest
import inspect
import platform
import re
import signal
import sys
from collections.abc import Iterator
from typing import Any

from ..calls.operators import Library, Operator
from ..calls.records import call_record
from ..calls.relatives import stem
from ..libraries.functions import find, function_operator
from ..libraries.selection import load, select
from ..process import IMPORT_SECONDS, Json, reply, serve

MAX_SUMMARY_CHARS = 360
MAX_NAMES = 8
# A function that leads to more operators than this is no name for any of them.
MAX_REACHED = 24


def public_members(library: Library) -> Iterator[tuple[str, Any]]:
    for module in library.public_modules:
        owner = find(library, module) or sys.modules[library.module]
        for key in dir(owner):
            with contextlib.suppress(Exception):
                if not key.startswith("_") and not key.endswith("_") and callable(member := getattr(owner, key)):
                    yield f"{module}.{key}", member


def summary(docstring: str) -> str:
    """The opening prose, without a signature or markup."""
    prose = re.split(r"\n\s*(?:Args|Arguments|Examples?|For example|Shape|Returns):|>>>|```|\.\. \w+::", docstring)[0]
    prose = re.sub(r"\A\s*[\w.]+\(.*?\)( -> [^\n]+)?\n", "", prose, flags=re.DOTALL)
    return " ".join(re.sub(r":math:`.*?`|:\w+:|[`~*\\]|TODO: add doc\.", "", prose).split())[:MAX_SUMMARY_CHARS]


def examples(docstring: str) -> str:
    with contextlib.suppress(ValueError):
        return "".join(each.source for each in doctest.DocTestParser().get_examples(docstring))
    return ""


def signature(operator: Operator) -> Json:
    return call_record(operator, {each.name: each.default for each in operator.parameters}, whole=())


def function_signature(library: Library, name: str, member: Any) -> Json | None:
    """Annotations say too little of what a Python function takes, so only its tensors keep their kind."""
    operator = function_operator(library, name, member) if inspect.isfunction(member) else None
    if not operator:
        return None
    operator.callee, operator.imports = name, ""
    for each in operator.parameters:
        if each.kind != "tensor":
            each.kind, each.is_list = "any", False
    return signature(operator)


def answer(request: Json) -> None:
    signal.alarm(IMPORT_SECONDS)
    library = load(request["library"], on_gpu=False)
    chosen, resolved = select(library, library.operators([]), request["names"])
    if unknown := [name for name, families in resolved.items() if not families]:
        raise ValueError(f"the build has no operator or function `{unknown[0]}`")
    families: dict[str, list[Operator]] = collections.defaultdict(list)
    for each in sorted(chosen, key=lambda it: (any(own.is_out or own.is_written for own in it.parameters), it.callee)):
        families[each.family].append(each)
    names, docstrings, functions = collections.defaultdict(list), {}, list[Json]()
    for name, member in public_members(library):
        docstrings[name] = inspect.getdoc(member) or ""
        with contextlib.suppress(Exception):
            functions += filter(None, [function_signature(library, name, member)])
            reached = library.families(name)
            for family in reached if len(reached) <= MAX_REACHED else ():
                names[family].append(name)
    summaries = {}
    for family, (first, *_) in families.items():
        namesakes = [name for name in names[family] if stem(name.rsplit(".", 1)[-1]) == stem(first.name)]
        names[family] = list(dict.fromkeys(namesakes + names[family]))
        own = [docstrings[name] for name in names[family]] + [inspect.getdoc(find(library, family)) or ""]
        summaries[family] = max(map(summary, own[:3] + own[-1:]), key=len)
    # A backward or private operator has no words of its own, so it takes those of its relative.
    named = sorted(
        ((families[family][0].name, text) for family, text in summaries.items() if text), key=lambda it: -len(it[0])
    )
    related = {stem(name): f"Related to {name}: {text}" for name, text in named}
    operators = [
        {
            "name": family,
            "public_names": names[family][:MAX_NAMES],
            "summary": summaries[family] or related.get(stem(first.name), ""),
            "signature": signature(first),
        }
        for family, (first, *_) in families.items()
    ]
    build = {"module": library.module, "release": str(sys.modules[library.module].__version__)}
    build |= {"python": platform.python_version(), "platform": f"{platform.system()} {platform.machine()}"}
    reply(
        {
            "build": build,
            "operators": operators,
            "functions": functions,
            "examples": [*filter(None, map(examples, set(docstrings.values())))],
        }
    )


if __name__ == "__main__":
    serve(answer)
