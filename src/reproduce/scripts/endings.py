"""Tells apart the ways in which a call can end."""

from __future__ import annotations

import itertools
import re
import traceback
import unittest

OUT_OF_MEMORY = (
    "MemoryError",
    "bad_alloc",
    "allocate memory",
    "OOM when allocating",
    "unable to grow",
    "than max_size",
    "out of memory",
    "ALLOC_FAILED",
)
FATAL_WORDS = ("Check failed", " F ", "Assertion", "what():", "free()", "malloc()", "corrupt")
ACCIDENTS = "AssertionError: |IndexError: (list|tuple) index out of range"
# After one of these the device refuses all work. A launch that is refused, as for an empty grid, is an ordinary error.
DEVICE_ERRORS = "device-side assert triggered|illegal (memory access|instruction)|misaligned address|address space"
DEVICE_ERRORS += "|unspecified launch failure|CUDA_ERROR_(ASSERT|ILLEGAL|MISALIGNED|INVALID_ADDRESS|LAUNCH_FAILED)"
MISTAKES = (SyntaxError, ImportError, NameError, AttributeError, SystemExit, unittest.SkipTest)
CANNOT_WORK = (
    "positional argument",
    "keyword arg",
    "invalid combination of arguments",
    "is missing value for argument",
    "Expected a value of type",
    "argument(s) but received",
    "not compiled with",
    "no NVIDIA driver",
    "No CUDA GPUs",
)


def describe(error: BaseException) -> str:
    # TensorFlow opens each message with the name of a graph node.
    return f"{type(error).__name__}: " + re.sub(r"{{.*?}} ?", "", str(error))


def classify(error: BaseException, file: str) -> tuple[str, str]:
    """The outcome and the message of an error that the code of `file` got."""
    message = describe(error)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    below = list(itertools.takewhile(lambda frame: frame.f_code.co_filename != file, reversed(frames)))
    is_checked = any("assert" in frame.f_code.co_name.lower() or "__unittest" in frame.f_globals for frame in below)
    if "INTERNAL ASSERT FAILED" in message:
        return "internal_assert", describe(is_checked and error.__context__ or error)
    if "CUDA" in message and re.search(DEVICE_ERRORS, message):
        return "device_error", message
    if any(word in message for word in OUT_OF_MEMORY):
        return "over_limit", message
    if isinstance(error, AssertionError) and (is_checked or not below):
        return "failed_assertion", message
    # A library never raises these on purpose. An assert that has a message, though, is how it rejects an input.
    is_accident = isinstance(error, (ZeroDivisionError, UnboundLocalError)) or re.fullmatch(ACCIDENTS, message)
    if is_accident and below:
        return "internal_assert", message
    # An error of a compiled function has no frame of its own, so mistakes in the test are recognised by type.
    is_mistake = is_accident or isinstance(error, MISTAKES) or any(words in message for words in CANNOT_WORK)
    return "broken" if is_mistake else "clean_error", message


def with_device_assertion(message: str, output: str) -> str:
    """An error says only that some assertion on the device failed. Which one it was is printed."""
    found = re.findall(r"([^\s:]+:\d+): .*block: .*(Assertion .*)", output)
    first = message.split("\n")[0]
    return ": ".join([first, *found[-1]]) if found else first


def last_words(signal_name: str, output: str) -> str:
    """The message of a process that a signal killed, from what it printed."""
    fatal_lines = [line for line in output.splitlines() if any(word in line for word in FATAL_WORDS)]
    return ": ".join([signal_name, *(line.split("] ", 1)[-1] for line in fatal_lines[-1:])])
