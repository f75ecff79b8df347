"""Calls as execution data has them: each argument with the statements that make it."""

from __future__ import annotations

import keyword

from ..process import Json
from .operators import OMITTED, REQUIRED, Operator, Program, lines, variable
from .values import Arguments, Tensor


def argument_record(operator: Operator, name: str, call: Arguments) -> Json:
    parameter, library, value = operator.named[name], operator.library, call[name]
    setup, own = operator.setup({name: value}), variable(name)
    code = own
    if isinstance(value, Tensor) and setup[0].endswith(".handle"):
        # People keep the variable, and take its handle in the call.
        setup, code = [setup[0].removesuffix(".handle")], f"{own}.handle"
    elif isinstance(value, Tensor) and value.form and (dense := library.source(value._replace(form=""))) in setup[0]:
        setup = [f"{own} = {dense}", setup[0].replace(dense, own)]
    elif setup:
        setup = ["\n".join(setup)]
    is_unknown = value in (REQUIRED, OMITTED)
    record = {
        "name": name,
        "kind": parameter.kind,
        "is_list": parameter.is_list,
        "by_name": parameter.by_name,
        "is_default": value != REQUIRED and type(value) is type(parameter.default) and value == parameter.default,
        "code": code if setup else "" if is_unknown else library.source(value),
        "setup": setup,
    }
    return {key: each for key, each in record.items() if each}


def call_record(operator: Operator, call: Arguments, public: str | None = None, whole: Program | None = None) -> Json:
    """`public` is a public function that takes the same arguments. `whole` is a program that cannot be taken apart."""
    arguments = [argument_record(operator, name, call) for name in operator.named]
    # Python has no way to name these, so each one before them needs its place.
    for at, each in enumerate(operator.parameters):
        if keyword.iskeyword(each.name) and not arguments[at].get("is_default"):
            for earlier in arguments[:at]:
                earlier.pop("is_default", None)
    whole = operator.program(call) if operator.frame and whole is None else whole
    record = {
        "callee": f"{operator.library.module}.{public}" if public else operator.callee,
        "imports": operator.library.imports + operator.imports,
        "arguments": arguments,
        "then": operator.then,
        "program": whole and lines(whole),
    }
    return {key: each for key, each in record.items() if each}
