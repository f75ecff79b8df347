"""Runs tensorguard for the benchmarks."""

import argparse
import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
EXAMPLE_SCAN = [
    "scan",
    "--repo",
    ROOT,
    "--diff",
    ROOT / "examples/pooling/add-operator.patch",
    "--fail-on",
    "never",
    "--index",
]


@dataclass
class Run:
    json: Any
    seconds: float
    # Mapped files count too, though the system can take those pages back.
    peak_mb: int
    # Without them; 0 where there is no /proc.
    own_mb: int


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--program", default="tensorguard", help="a release build")
    return arguments


def most_own_mb(pid: int) -> int:
    """Watches a process until it ends. The system keeps no peak of this."""
    status, most = Path(f"/proc/{pid}/status"), 0
    with suppress(OSError):
        while found := re.search(r"RssAnon:\s*(\d+)", status.read_text()):
            most = max(most, int(found[1]))
            time.sleep(0.02)
    return most // 1024


def run(program: str, *arguments: object) -> Run:
    command = [program, *map(str, arguments), "--format", "json"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process, ThreadPoolExecutor(1) as watcher:
        assert process.stdout
        own = watcher.submit(most_own_mb, process.pid)
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"{' '.join(command)} exited with {process.returncode}")
    return Run(json.loads(output), seconds, usage.ru_maxrss // 1024, own.result())


def export(program: str, index: Path, file: Path) -> Iterator[dict[str, Any]]:
    """The header of an index's export, then its changes."""
    run(program, "index", "export", file, "--index", index)
    with file.open(encoding="utf-8") as lines:
        yield from map(json.loads, lines)
    file.unlink()
