"""Runs random operators before and after `--fix`. Every call that worked must give what it gave."""

import json
import os
import sys

import pytest
from conftest import Folder
from random_operators import Cpp, Python

SEED = int(os.environ.get("PATCH_SAFETY_SEED", "15"))
NAMES = [f"op{number}" for number in range(int(os.environ.get("PATCH_SAFETY_OPERATORS", "150")))]

# Each harness prints one line for each call: the operator, the arguments, and the result or "failed".
ATEN = r"""
#include <algorithm>
#include <csetjmp>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <vector>
struct Refused {};
sigjmp_buf start;
long steps;
void crash(int) { siglongjmp(start, 1); }
namespace std {
template <class T> struct bounded : vector<T> {
  T operator[](int64_t at) const { if (at < 0 || at >= (int64_t)this->size()) crash(0); return this->at(at); }
};
}
#define vector bounded
#define for(...) for (__VA_ARGS__) if (++steps > 200) crash(0); else
#define while(test) while (++steps > 200 ? (crash(0), false) : (test))
#define TORCH_CHECK(test, ...) if (!(test)) throw Refused()
namespace c10 {
struct irange {
  struct at { int64_t i; int64_t operator*() { return i; } void operator++() { i++; } bool operator!=(at end) { return i < end.i; } };
  int64_t last;
  irange(int64_t last) : last(last) {}
  at begin() { return {0}; }
  at end() { return {last}; }
};
}
int64_t hidden(int64_t a, int64_t b) { return (a + b) % 3; }
void adjust(int64_t& value) { value += value == 0; }
int64_t take(int64_t& value) { return value++; }
void adjust_through(int64_t* value) { *value = 0; }
template <class F> void maybe_run(F step, int64_t axis) { if (axis == 1) step(); }
struct Library {
  template <class F> void def(const char* name, F op) {
    for (int call = 0; call < 640; call++, steps = 0) {
      std::vector<int64_t> sizes;
      sizes.assign(call % 5, call / 5 % 2 * 2);
      printf("%s(%d x %d, %d, %d, %d) ", name, call % 5, call / 5 % 2 * 2, call / 10 % 8 - 2, call / 80 % 4 - 1, call / 320);
      if (sigsetjmp(start, 1)) { puts("failed"); continue; }
      try { printf("%ld\n", op(sizes, call / 10 % 8 - 2, call / 80 % 4 - 1, call / 320)); } catch (Refused) { puts("failed"); }
    }
  }
};
#define TORCH_LIBRARY(name, m) void run(Library m); int main() { signal(SIGILL, crash); signal(SIGTRAP, crash); run({}); } void run(Library m)
"""

PYTHON_HARNESS = """
import itertools, ops
for name in (name for name in dir(ops) if name.startswith("op")):
    for length, size, *rest in itertools.product(range(5), (0, 2), range(-2, 4), range(-1, 3), (False, True)):
        try:
            result = getattr(ops, name)([size] * length, *rest)
        except (ArithmeticError, IndexError, ValueError, NameError):
            result = "failed"
        print(f"{name}{(length, size, *rest)}", result)
"""


def cpp(folder):
    folder.write("lib/ops.cpp", Cpp(SEED).module(NAMES)).write("include/ATen/ATen.h", ATEN)

    def run():
        # Without the trap, the compiler turns `0 / n` into 0, and a division by zero seems to work.
        trap = ["-fsanitize=integer-divide-by-zero", "-fsanitize-undefined-trap-on-error"]
        folder.run("c++", "-std=c++17", "-w", "-fwrapv", *trap, "-Iinclude", "lib/ops.cpp", "-o", "ops")
        return folder.run("./ops")

    return run


def python(folder):
    elsewhere = "def hidden(a, b):\n  return (a + b) % 3\n\ndef grow(sizes):\n  sizes.append(1)\n"
    folder.write("lib/ops.py", Python(SEED).module(NAMES)).write("elsewhere.py", elsewhere).write("jax.py", "")
    return lambda: folder.run(sys.executable, "-B", "-c", PYTHON_HARNESS, PYTHONPATH="lib")


@pytest.mark.parametrize("language", [cpp, python])
def test_a_checked_patch_refuses_no_call_that_worked(tmp_path, language):
    folder = Folder(tmp_path)
    run = language(folder)
    before = run().splitlines()
    flags = ["--repo", "lib", "--no-precedents", "--min-confidence", "low", "--fail-on", "never", "--format", "json"]
    first, second = (json.loads(folder.run("tensorguard", "audit", "--fix", *flags))["summary"] for _ in range(2))
    assert first["fixes_applied"] >= len(NAMES) // 5 and second["fixes_applied"] == 0
    pairs = zip(before, run().splitlines(), strict=True)
    broken = {old.split("(")[0]: old for old, new in pairs if old != new and not old.endswith("failed")}
    assert not broken
