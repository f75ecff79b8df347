"""Runs tests, each in a child process with limits. Requests and replies are lines of JSON.

The library is imported once, here, so that a child costs a fork and its limits leave the import out.
"""

# Its purpose is to run arbitrary code and to report whatever that raises.
# ruff: noqa: S102, BLE001

import contextlib
import importlib
import inspect
import json
import linecache
import os
import re
import resource
import select
import shutil
import signal
import sys
import tempfile
import time
import types
import unittest
from typing import Any, NoReturn

from .endings import OUT_OF_MEMORY, classify, describe, last_words
from .process import forbid_cores, limit_memory

MAX_OUTPUT_BYTES = 1 << 20
MAX_FILE_BYTES = 64 << 20
MAX_MESSAGE_CHARS = 2000
TEST_FILE = "candidate.py"
LIMIT_SIGNALS = (signal.SIGKILL, signal.SIGXFSZ, signal.SIGXCPU)

Job = dict[str, Any]
Result = dict[str, str]


def result(outcome: str, message: str = "") -> Result:
    return {"outcome": outcome, "message": message[:MAX_MESSAGE_CHARS].encode(errors="replace").decode()}


class Errors(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.raised: list[BaseException] = []

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        self.raised += [err[1]] if err else []

    addFailure = addError

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        self.addError(test, err)

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        self.raised.append(unittest.SkipTest(reason))


def execute(source: str, module: types.ModuleType, file: str) -> None:
    # A tracing compiler reads a function's source.
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    exec(compile(source, file, "exec"), vars(module))


def call_test(module: types.ModuleType, name: str, errors: Errors) -> None:
    """Runs the test of this name, wherever the module has it, unless it needs arguments."""
    owners = [each for each in vars(module).values() if isinstance(each, type) and name in vars(each)]
    if owners and issubclass(owners[0], unittest.TestCase):
        unittest.TestSuite([owners[0](name)]).run(errors)
        return
    owner = owners[0]() if owners else module
    test, set_up = getattr(owner, name, None), getattr(owner, "setup_method", None)
    if set_up:
        set_up(*[test][: len(inspect.signature(set_up).parameters)])
    if test and all(each.default is not each.empty for each in inspect.signature(test).parameters.values()):
        test()


def perform(job: Job) -> Result:
    """Runs `source`, which only prepares. Then the method `test` of `suite`, or the code `call` and its test `then`."""
    file = job.get("path") or TEST_FILE
    is_script = "then" in job and not re.search(r"\.main\(|run_tests\(", job["call"])
    module = types.ModuleType("__main__" if is_script else "candidate")
    module.__file__, sys.argv, sys.modules["candidate"] = file, [file], module
    sys.path[:0] = [os.path.dirname(file)] if file != TEST_FILE else []
    try:
        execute(job["source"], module, file)
        case = vars(module)[job["suite"]](job["test"]) if "test" in job else None
    except BaseException as error:
        return result("unprepared", describe(error))
    errors = Errors()
    try:
        if case:
            unittest.TestSuite([case]).run(errors)
        else:
            execute(job["call"], module, file)
            call_test(module, job.get("then", ""), errors)
    except BaseException as error:
        errors.raised.append(error)
    return result(*classify(errors.raised[0], file)) if errors.raised else result("passed")


def child(jobs: list[Job], memory: int, scratch: str, output: int, results: int) -> NoReturn:
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.chdir(scratch)
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = scratch
    forbid_cores()
    resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES))
    limit_memory(memory, is_final=True)
    for job in jobs:
        done = perform(job)
        os.write(results, json.dumps(done).encode() + b"\n")
        if done["outcome"] == "passed":
            break
    os._exit(0)


def result_of_exit(status: int, output: str) -> Result:
    if not os.WIFSIGNALED(status):
        return result("broken", f"it exited with status {os.WEXITSTATUS(status)} before its end")
    number = signal.Signals(os.WTERMSIG(status))
    if number in LIMIT_SIGNALS or number == signal.SIGABRT and any(word in output[-500:] for word in OUT_OF_MEMORY):
        return result("over_limit", f"{number.name} at a limit on memory or files")
    return result("signal", last_words(number.name, output))


def supervise(jobs: list[Job], seconds: float, memory: int) -> list[Result]:
    """The results of `jobs` in one child, up to the first that passes or ends it."""
    scratch = tempfile.mkdtemp(dir=os.getcwd())
    (output, output_end), (results, results_end) = os.pipe(), os.pipe()
    process = os.fork()
    if process == 0:
        try:
            child(jobs, memory, scratch, output_end, results_end)
        finally:
            os._exit(1)
    os.close(output_end)
    os.close(results_end)
    read, pipes, deadline = {output: b"", results: b""}, [output, results], time.monotonic() + seconds
    stopped, status = None, None
    while not stopped:
        ready = select.select(pipes, [], [], 0 if status is not None else 0.05 if pipes else 0.001)[0]
        for pipe in ready:
            more = os.read(pipe, 1 << 16)
            read[pipe] += more
            pipes = pipes if more else [other for other in pipes if other != pipe]
        if status is not None and not ready:
            break
        if status is None and (ended := os.waitpid(process, os.WNOHANG))[0]:
            status = ended[1]
        elif sum(map(len, read.values())) > MAX_OUTPUT_BYTES:
            stopped = result("over_limit", f"it printed more than {MAX_OUTPUT_BYTES >> 20} MiB")
        elif time.monotonic() > deadline:
            stopped = result("timeout", f"it ran for more than {seconds} s")
    with contextlib.suppress(OSError):
        os.killpg(process, signal.SIGKILL)
    if status is None:
        status = os.waitpid(process, 0)[1]
    os.close(output)
    os.close(results)
    shutil.rmtree(scratch, ignore_errors=True)
    done: list[Result] = [json.loads(line) for line in read[results].splitlines()]
    if len(done) < len(jobs) and all(each["outcome"] != "passed" for each in done):
        done.append(stopped or result_of_exit(status, read[output].decode(errors="replace")))
    return done


def main() -> None:
    replies = os.dup(1)
    os.dup2(2, 1)
    # The source goes last on the path, so that it does not hide the library's build.
    source = os.environ["TENSORGUARD_SOURCE"]
    sys.path += [source, os.path.join(source, "src")] if source else []
    try:
        for name in sys.argv[1:]:
            importlib.import_module(name)
        reply = [result("passed")]
    except BaseException as error:
        reply = [result("unprepared", describe(error))]
    os.write(replies, json.dumps(reply).encode() + b"\n")
    for line in sys.stdin:
        with open(replies, "w", closefd=False) as stream:
            print(json.dumps(supervise(**json.loads(line))), file=stream)


main()
