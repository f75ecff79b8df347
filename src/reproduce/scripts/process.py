"""Takes the request, gives the replies, and runs work that may crash or hang."""

from __future__ import annotations

import contextlib
import ctypes
import json
import mmap
import os
import resource
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

IMPORT_SECONDS = 300
TASK_SECONDS = 60
MEMORY_BYTES = 8 << 30
PR_SET_DUMPABLE = 4
GPU_CHOICE = "CUDA_VISIBLE_DEVICES"
REPLIES = os.dup(1)

Json = dict[str, Any]


def reply(value: Json) -> None:
    with open(REPLIES, "w", closefd=False) as stream:
        print(json.dumps(value), file=stream)


def forbid_cores() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        # A handler that cores are piped to ignores the limit above.
        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)


def hide_gpu() -> None:
    """For work on the CPU. A library opens any GPU that it sees, and a process that has done so cannot fork."""
    os.environ[GPU_CHOICE] = ""


def limit_memory(more: int | None, is_final: bool = False) -> None:
    """Lets the process grow by `more` bytes, or as far as it may. It has an effect only on Linux."""
    if sys.platform == "linux":
        # A GPU's driver reserves terabytes of addresses, so there only the memory that can be written counts.
        kind, field = (resource.RLIMIT_AS, 0) if os.environ.get(GPU_CHOICE) == "" else (resource.RLIMIT_DATA, 5)
        most = limit = resource.getrlimit(kind)[1]
        if more is not None:
            with open("/proc/self/statm") as sizes:
                limit = int(sizes.read().split()[field]) * resource.getpagesize() + more
            limit = limit if most == resource.RLIM_INFINITY else min(limit, most)
        resource.setrlimit(kind, (limit, limit if is_final else most))


def in_child(work: Callable[[], object]) -> bool:
    """Whether `work` returns a true value, in a process of its own."""
    process = os.fork()
    if process == 0:
        is_true = False
        try:
            is_true = bool(work())
        finally:
            os._exit(0 if is_true else 1)
    return os.waitpid(process, 0)[1] == 0


def run_tasks(tasks: Sequence[Callable[[], object]], seconds: int = TASK_SECONDS) -> None:
    """Runs each task. After one that crashes or hangs, a new process goes on with the next."""
    started = memoryview(mmap.mmap(-1, 8)).cast("q")

    def work() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        for task in tasks[started[0] :]:
            started[0] += 1
            signal.alarm(seconds)
            with contextlib.suppress(BaseException):
                task()

    signal.alarm(0)
    while (before := started[0]) < len(tasks):
        in_child(work)
        started[0] = max(started[0], before + 1)


def serve(answer: Callable[[Json], None]) -> None:
    """What the library prints is dropped, so that standard error holds only an error of `answer`."""
    warnings.simplefilter("ignore")
    forbid_cores()
    errors, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    try:
        answer(json.loads(Path("request.json").read_text()))
    except Exception as error:  # noqa: BLE001
        os.write(errors, f"{type(error).__name__}: {error}".encode(errors="replace"))
        sys.exit(1)
