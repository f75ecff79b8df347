"""Records the native stack of a crash, and names its functions. It needs Linux, and a library with its symbols."""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
import re
import signal
import struct
import sys
from typing import Any

DEPTH = 96
CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT, signal.SIGTRAP)
SYMBOL_TABLES = (2, 11)
# Functions that any kernel may call or be called by, and that so say nothing of which kernel is at fault.
PLUMBING = re.compile(
    r"(std|__gnu_cxx|__cxxabiv1|Eigen|c10|absl|tsl|pybind11|google|dnnl|ideep|llvm|fbgemm|gemmlowp)::"
    r"|at::(_ops|vec|internal|detail|impl|cpu|redispatch|composite\w+|Tensor\w*|wrapper_\w+|\w+$|native::(\w+::)?"
    r"(basic_loop|vectorized_loop|cpu_kernel\w*|VectorizedLoop2d))|torch::(autograd|jit|ADInplaceOrView|impl|detail)::"
    r"|tensorflow::((Partial)?Tensor(Shape\w*|Buffer)?|OpKernel\w+|Op\w*List|ThreadPoolDevice|Eager\w+|Shard\w*|gtl"
    r"|KernelAndDevice\w*|\w*Executor\w*|\w*FunctionLibraryRuntime\w*|ExecuteNode|CustomDeviceOpHandler|internal)\b"
    r"|.*::~|(mkl|dnnl|fbgemm|xnn|Sleef|cblas)_|[sdcz][a-z]{3,5}_$|TFE?_|__cxa_|at::detail|tensorflow::\w*Allocator"
)
SYSTEM = re.compile(
    r"/(lib(c|m|ffi|gcc_s|stdc\+\+|gomp|omp|torch_python|python)\b|python[\d.]*$|lib-dynload/|_pywrap|libpython)"
)


class Place(ctypes.Structure):
    """What `dladdr` fills in."""

    _fields_ = (("file", ctypes.c_char_p), ("base", ctypes.c_size_t), ("", ctypes.c_size_t * 2))


@functools.cache
def runtime(name: str | None) -> Any:
    return ctypes.CDLL(name)


class Trace:
    """Memory that a crashing child shares with its parent: the signal, then the addresses of the stack."""

    def __init__(self) -> None:
        self.words = (ctypes.c_size_t * (2 + DEPTH)).from_buffer(mmap.mmap(-1, 8 * (2 + DEPTH)))
        self.handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(self.record)
        self.addresses = ctypes.byref(self.words, 16)
        if sys.platform == "linux":
            # The first call loads the unwinder, which a process with a damaged heap could not do.
            runtime(None).backtrace(self.addresses, 1)

    def install(self) -> None:
        self.words[0] = self.words[1] = 0
        for number in CRASHES if sys.platform == "linux" else ():
            runtime(None).signal(number, self.handler)

    def record(self, number: int) -> None:
        self.words[0] = number
        self.words[1] = runtime(None).backtrace(self.addresses, DEPTH)
        os._exit(1)

    def functions(self) -> tuple[str, ...]:
        """The library's own, innermost first. A forked child has its libraries at the same addresses."""
        return tuple(dict.fromkeys(filter(None, map(function_at, self.words[2 : 2 + self.words[1]]))))


@functools.cache
def symbols(path: bytes) -> tuple[bytes, Any, Any]:
    """The addresses of a 64-bit ELF file's symbols, the offsets of their names, and the text of those."""
    with open(path, "rb") as file:
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    start, size, count = struct.unpack_from("=Q10xHH", data, 0x28)
    sections = [struct.unpack_from("=4xI16xQQI", data, start + size * at) for at in range(count)]
    _, offset, length, link = min(section for section in sections if section[0] in SYMBOL_TABLES)
    table = data[offset : offset + length]
    return table.cast("Q")[1::3].tobytes(), table.cast("I")[::6], data[sections[link][1] :]


@functools.cache
def function_at(address: int) -> str | None:
    place, enclosing = Place(), runtime("libgcc_s.so.1")._Unwind_FindEnclosingFunction
    if not runtime(None).dladdr(ctypes.c_void_p(address), ctypes.byref(place)) or not os.path.isfile(place.file):
        return None
    enclosing.restype = ctypes.c_void_p
    start = None if SYSTEM.search(place.file.decode()) else enclosing(ctypes.c_void_p(address))
    if not start:
        return None
    addresses, names, text = symbols(place.file)
    wanted = struct.pack("=Q", start - place.base)
    at = addresses.find(wanted)
    while at > 0 and (at % 8 or not names[at // 8]):
        at = addresses.find(wanted, at + 1)
    name = plain(demangled(text[names[at // 8] :][:8192].tobytes().split(b"\0")[0])) if at >= 0 else ""
    return None if PLUMBING.match(name) else name


def demangled(symbol: bytes) -> str:
    demangle = runtime("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p
    return bytes(demangle(symbol.split(b".")[0], None, None, None) or symbol).decode(errors="replace")


def plain(name: str) -> str:
    """A function's name without types. A lambda has the name of the function that holds it."""
    name = re.sub(r"\(anonymous namespace\)::|\b(DEFAULT|AVX\w+)::|\[abi:\w+\]|operator[<>-]+", "", name)
    name, count = re.sub(r"operator(\(\)| [\w ]+)", "operator", name), 1
    while count:
        name, count = re.subn(r"<[^<>]*>", "", name)
    return name.split("(")[0].split(" ")[-1].removesuffix("::operator")
