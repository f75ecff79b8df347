"""Runs programs in a child process, which is forked again whenever one of them kills it."""

# Its purpose is to run generated code and to report whatever that raises.
# ruff: noqa: S102, BLE001

from __future__ import annotations

import contextlib
import functools
import gc
import mmap
import os
import pickle
import random
import resource
import signal
import tempfile
import traceback
from collections.abc import Sequence
from typing import IO, Any, NamedTuple, NoReturn

from ..endings import classify, last_words, with_device_assertion
from ..process import TASK_SECONDS, limit_memory
from .operators import Library, Operator, Program
from .stacks import Trace
from .values import Arguments, Tensor

FILE = "<call>"
MAX_MESSAGE_CHARS = 700
MAX_REPLY_BYTES = 8 << 20
MAX_FILE_BYTES = 64 << 20
# Libraries such as cuBLAS and cuDNN are loaded by the first call that needs them.
GPU_LIBRARY_BYTES = 2 << 30
# A call that waits uses no processor, so it is stopped by the clock, after this many times its limit.
PATIENCE = 4
LIMIT_SIGNALS = (signal.SIGPROF, signal.SIGALRM, signal.SIGKILL, signal.SIGXFSZ)
FAILURES = ("signal", "internal_assert", "device_error")
FATAL = ("signal", "timeout", "device_error")


class Ending(NamedTuple):
    outcome: str
    message: str = ""
    # The library's functions in which it failed, innermost first.
    stack: tuple[str, ...] = ()
    # What the program left in `result`, as plain data.
    results: Any = None
    # The position of the statement at which it failed.
    statement: int = 0


class Limits(NamedTuple):
    seconds: float
    # `None` is for a call that must fail as it would outside, where a large allocation succeeds.
    memory: int | None = 256 << 20


class Executor:
    def __init__(self, library: Library, imports: str) -> None:
        self.library, self.scope = library, dict[str, Any]()
        exec(imports, self.scope)
        self.trace, self.replies = Trace(), mmap.mmap(-1, MAX_REPLY_BYTES)
        self.reached = memoryview(mmap.mmap(-1, 8)).cast("q")
        self.output = tempfile.TemporaryFile()  # noqa: SIM115
        self.child: tuple[int, IO[bytes], int] | None = None
        self.forks = self.waits = 0
        self.constant = functools.lru_cache(1 << 8)(lambda source: eval(compiled(source, "eval"), self.scope))

    @classmethod
    def of(cls, operators: Sequence[Operator]) -> Executor:
        """One that has imported what each of `operators` needs."""
        library = operators[0].library
        return cls(library, library.imports + "".join(dict.fromkeys(each.imports for each in operators)))

    def restart(self, layout: int = 0) -> None:
        """Starts a new child. Each `layout` gives it another heap, so that a crash by luck is not repeated."""
        self.stop()
        self.output.seek(0)
        self.output.truncate()
        (requests, sending), (receiving, done) = os.pipe(), os.pipe()
        process = os.fork()
        if process == 0:
            os.close(sending)
            self.serve(os.fdopen(requests, "rb"), done, layout)
        os.close(requests)
        os.close(done)
        self.child, self.forks = (process, os.fdopen(sending, "wb"), receiving), self.forks + 1

    def stop(self) -> int:
        if not self.child:
            return 0
        (process, requests, receiving), self.child = self.child, None
        os.kill(process, signal.SIGKILL)
        requests.close()
        os.close(receiving)
        return os.waitpid(process, 0)[1]

    def run(self, programs: Sequence[Program], limits: Limits) -> list[Ending]:
        """How each program ends, up to the first that ends the process."""
        if not self.child:
            self.restart()
        assert self.child
        _, requests, receiving = self.child
        self.replies[:8] = bytes(8)
        try:
            pickle.dump((programs, tuple(limits)), requests)
            requests.flush()
        except BrokenPipeError:
            requests.raw.close()  # type: ignore[attr-defined]
        is_alive = os.read(receiving, 1)
        self.replies.seek(0)
        count = int.from_bytes(self.replies.read(8), "little")
        endings = [Ending(*pickle.loads(self.replies.read(self.next_size()))) for _ in range(count)]
        if endings and endings[-1].outcome == "device_error":
            self.stop()
            endings[-1] = endings[-1]._replace(message=with_device_assertion(endings[-1].message, self.printed()))
        elif not is_alive:
            endings[len(programs) - 1 :] = []
            endings.append(self.ending_of_exit(self.stop()))
        return endings

    def call(self, operator: Operator, calls: list[Arguments], limits: Limits, target: str = "") -> list[Ending]:
        """A failure while the arguments are made is not the operator's. If it ends the process, it counts as a timeout."""
        programs = [operator.program(call, target) for call in calls]
        endings = self.run(programs, limits)
        for at, (ending, program) in enumerate(zip(endings, programs)):
            if ending.outcome in FAILURES and not operator.is_own(ending.statement, program):
                endings[at] = Ending("timeout" if ending.outcome in FATAL else "broken", ending.message)
        return endings

    def next_size(self) -> int:
        return int.from_bytes(self.replies.read(4), "little")

    def printed(self) -> str:
        """The end of the child's standard error."""
        self.output.seek(max(0, os.fstat(self.output.fileno()).st_size - 2000))
        return self.output.read().decode(errors="replace")

    def ending_of_exit(self, status: int) -> Ending:
        number = self.trace.words[0] or (os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0)
        self.waits += number == signal.SIGALRM
        if not number or number in LIMIT_SIGNALS:
            return Ending("timeout", "it ran past a limit, or ended the process itself")
        message = last_words(signal.Signals(number).name, self.printed())
        return Ending("signal", message[:MAX_MESSAGE_CHARS], self.trace.functions(), None, self.reached[0] - 1)

    def serve(self, requests: IO[bytes], done: int, layout: int) -> NoReturn:
        try:
            gc.disable()
            os.dup2(self.output.fileno(), 2)
            resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES))
            self.trace.install()
            rng = random.Random(layout)
            self.scope["_ballast"] = [bytes(rng.randrange(600, 60000)) for _ in range(200 * bool(layout))][::2]
            memory: int | None = 0
            while True:
                programs, (seconds, wanted) = pickle.load(requests)
                if wanted != memory:
                    self.limit(memory := wanted)
                self.replies.seek(8)
                for count, program in enumerate(programs, 1):
                    ending = self.perform(program, seconds)
                    reply = pickle.dumps(tuple(ending))
                    self.replies.write(len(reply).to_bytes(4, "little") + reply)
                    self.replies[:8] = count.to_bytes(8, "little")
                    # A device that has failed refuses all further work.
                    if ending.outcome == "device_error":
                        os._exit(1)
                signal.setitimer(signal.ITIMER_REAL, 0)
                signal.setitimer(signal.ITIMER_PROF, 0)
                os.write(done, b".")
        finally:
            os._exit(1)

    def limit(self, memory: int | None) -> None:
        if self.library.on_gpu:
            # If it fails, so does the first program, which says why.
            with contextlib.suppress(Exception):
                self.library.open_gpu(memory)
        limit_memory(memory and memory + GPU_LIBRARY_BYTES * self.library.on_gpu)

    def perform(self, program: Program, seconds: float) -> Ending:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.setitimer(signal.ITIMER_REAL, seconds * PATIENCE)
        scope = dict(self.scope)
        try:
            for number, statement in enumerate((self.library.seed, *program)):
                self.reached[0] = number
                name, _, value = statement.partition(" = ")
                if value.startswith(self.library.constant) and name.isidentifier():
                    scope[name] = self.constant(value)
                else:
                    exec(compiled(statement), scope)
            return Ending("passed", results=self.results(scope["result"]) if "result" in scope else None)
        except BaseException as error:
            outcome, message = classify(error, FILE)
            frames = traceback.extract_tb(error.__traceback__)[:1:-1] if outcome == "internal_assert" else []
            stack = tuple(f"{frame.filename}:{frame.lineno}" for frame in frames if "INTERNAL ASSERT" not in message)
            return Ending(
                outcome, message[:MAX_MESSAGE_CHARS].encode(errors="replace").decode(), stack, None, self.reached[0] - 1
            )
        finally:
            scope.clear()

    def results(self, result: Any) -> list[Any]:
        described = []
        for each in result if isinstance(result, tuple) else [result]:
            try:
                described.append(self.library.describe(each))
            except Exception:
                described.append(None)
        return described


def require_gpu(library: Library) -> None:
    """Where the GPU does not work, every call would seem to be refused."""
    executor, program = Executor(library, library.imports), (library.source(Tensor((2,))), *library.ending)
    ending = executor.run([program], Limits(TASK_SECONDS))[0]
    executor.stop()
    if ending.outcome != "passed":
        raise RuntimeError(f"--gpu was given, and this build cannot use the GPU: {ending.message}")


@functools.lru_cache(1 << 12)
def compiled(source: str, mode: str = "exec") -> Any:
    return compile(source, FILE, mode)
