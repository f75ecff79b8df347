"""Runs a reporter's steps. It tells the values after each, how they end, and the smallest script that ends so."""

from __future__ import annotations

import contextlib
import signal
import time
from typing import Any

from ..calls.executor import Ending, Executor, Limits
from ..calls.operators import Library, Program
from ..calls.values import MAX_LISTED, Tensor, literal
from ..libraries.selection import load
from ..probe.failures import MAX_FRAMES, cause_of
from ..process import IMPORT_SECONDS, Json, limit_memory, reply, serve
from .shrink import shrunk

MEMORY_BYTES = 4 << 30
MAX_VALUES = 200
FAILURES = ("signal", "internal_assert", "failed_assertion")


def tensor_record(library: Library, value: Any) -> Json:
    plain = Tensor((), "")
    with contextlib.suppress(Exception):
        plain = library.describe(value)
    dtype = getattr(value.dtype, "name", None) or str(value.dtype).rsplit(".", 1)[-1]
    if dtype in ("resource", "variant"):
        raise TypeError("a handle has the shape of a scalar, whatever it holds")
    form = "variable" if hasattr(value, "handle") else "" if "int" in plain.form else plain.form
    elements = [literal(each) for each in plain.elements] if plain.numel <= MAX_LISTED else []
    device = "cuda" if getattr(value, "is_cuda", False) else ""
    return {"shape": list(map(int, value.shape)), "dtype": dtype, "form": form, "device": device, "elements": elements}


def note_values(library: Library, step: int, scope: dict[str, Any]) -> None:
    values = {}
    for name, value in list(scope.items())[:MAX_VALUES]:
        with contextlib.suppress(Exception):
            values[name] = tensor_record(library, value)
    reply({"kind": "values", "step": step, "values": values})


def answer(request: Json) -> None:
    signal.alarm(IMPORT_SECONDS)
    library = load(request["library"], on_gpu=False)
    library.warm(compiles=False)
    executor = Executor(library, request["imports"])
    executor.scope["__name__"] = "__main__"
    executor.scope["_note_values"] = lambda step, scope: note_values(library, step, scope)
    limit_memory(MEMORY_BYTES, is_final=True)
    signal.alarm(0)
    limits = Limits(request["seconds"], None)

    def run(steps: Program) -> Ending:
        executor.restart()
        return executor.run([steps], limits)[0]

    def cause(ending: Ending) -> str:
        return cause_of(ending, request["operator"]) if ending.outcome in FAILURES else ""

    steps = tuple(request["steps"])
    if request["shrinks"]:
        ending = run(steps)
    else:
        ending = run(tuple(f"{step}\n_note_values({at}, globals())" for at, step in enumerate(steps)))
    if request["shrinks"] and cause(ending):
        deadline, steps = time.monotonic() + request["seconds"], steps[: ending.statement + 1]
        # A crash that depends on the heap may come by luck, so a smaller script must fail twice.
        steps = shrunk(
            steps,
            lambda it: all(cause(run(it)) == cause(ending) for _ in range(2)),
            lambda: time.monotonic() < deadline,
        )
    executor.stop()
    record = {"outcome": ending.outcome, "message": ending.message.split("\n\n")[0], "cause": cause(ending)}
    record_of_steps = {"stack": ending.stack[:MAX_FRAMES], "step": max(ending.statement, 0), "script": steps}
    reply({"kind": "ending", **record, **record_of_steps})


if __name__ == "__main__":
    serve(answer)
