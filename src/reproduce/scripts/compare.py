"""Prints a verdict on each finding that only a comparison can show, since no call of it crashes."""

import functools
import importlib
import logging
import mmap
import os
import random
import signal

from .process import IMPORT_SECONDS, Json, hide_gpu, reply, run_tasks, serve

# A call that was meant to be valid may crash. The search then begins again from another seed.
SEEDS = 3


def answer(request: Json) -> None:
    signal.alarm(IMPORT_SECONDS)
    hide_gpu()
    for name in ["torch", *request["imports"]]:
        importlib.import_module(name)
    from . import compiled, outputs
    from .libraries import op_infos, pytorch

    logging.disable()
    tasks = request["tasks"]
    op_infos.infos()
    if any(task["check"] for task in tasks):
        pytorch.compiler_problem()
    is_done = mmap.mmap(-1, len(tasks))

    def attempt(at: int, seed: int) -> None:
        if not is_done[at]:
            confirm = compiled.confirm if tasks[at]["check"] else outputs.confirm
            verdict = confirm(tasks[at], random.Random(seed))
            reply({"finding": tasks[at]["finding"], **verdict.as_json()})
            if verdict.verdict == "refuted" and seed == 0:
                # An earlier bad call may have left the process in a state in which every call fails.
                os._exit(0)
            is_done[at] = True

    run_tasks([functools.partial(attempt, at, seed) for at in range(len(tasks)) for seed in range(SEEDS)])


if __name__ == "__main__":
    serve(answer)
