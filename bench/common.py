"""Runs tensorguard for the benchmarks."""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

EXAMPLE = Path(__file__).parent.parent / "examples/pooling/add-operator.patch"
EXAMPLE_SCAN = ["scan", "--diff", EXAMPLE, "--fail-on", "never", "--index"]


@dataclass
class Run:
    json: Any
    seconds: float
    # Mapped files count too, though the system can take those pages back.
    peak_mb: int


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--program", default="tensorguard", help="a release build")
    return arguments


def run(program: str, *arguments: object) -> Run:
    command = [program, *map(str, arguments), "--format", "json"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"{' '.join(command)} exited with {process.returncode}")
    return Run(json.loads(output), time.perf_counter() - started, usage.ru_maxrss // 1024)


def export(program: str, index: Path, file: Path) -> Iterator[dict[str, Any]]:
    """The header of an index's export, then its changes."""
    run(program, "index", "export", file, "--index", index)
    with file.open(encoding="utf-8") as lines:
        yield from map(json.loads, lines)
    file.unlink()
