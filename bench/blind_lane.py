"""Runs one share of the blind prober for a fixed processor time, and prints its failures with their causes.

    PYTHON blind_lane.py BLIND_PROBE LIBRARY LANE LANES SECONDS

`probe.py` starts it, in a sandbox. The causes are found by the code that `probe` uses.
"""

import importlib
import json
import os
import random
import runpy
import sys
from pathlib import Path
from typing import Any

CALLS = 300


def aliases(library: str) -> dict[str, str]:
    """The operator that each of PyTorch's other names stands for."""
    infos = importlib.import_module("scripts.libraries.op_infos").infos() if library == "torch" else []
    return {alias.name.replace(".", "_"): info.name.replace(".", "_") for info in infos for alias in info.aliases}


def main() -> None:
    path, library, lane, lanes, seconds = sys.argv[1:]
    blind: dict[str, Any] = runpy.run_path(path)
    operators, scope = blind[f"{library}_operators"]()
    own, failed, seed = sorted(operators.items())[int(lane) :: int(lanes)], [], 0
    # It is shuffled, so that the last pass, which the time cuts short, is a fair sample.
    random.Random(0).shuffle(own)
    while sum(os.times()[:4]) < float(seconds):
        seed += 1
        for name, call in own:
            if sum(os.times()[:4]) < float(seconds):
                rng = random.Random(f"{seed} {name}")
                outcome, code = blind["outcome"]((call(blind["Draw"](rng)) for _ in range(CALLS)), scope)
                if outcome and (again := blind["outcome"]([code], scope)[0]):
                    failed.append((name, again, code))

    sys.path.insert(0, str(Path(__file__).parent.parent / "src/reproduce"))
    executor, failures = (importlib.import_module(f"scripts.{it}") for it in ("calls.executor", "probe.failures"))
    runner = executor.Executor(importlib.import_module("scripts.calls.operators").Library(), "")
    runner.scope |= scope
    described = []
    for name, outcome, code in failed:
        runner.restart()
        family = (
            f"torch.ops.aten.{name.split('.')[0].removesuffix('_')}" if library == "torch" else f"tf.raw_ops.{name}"
        )
        cause = failures.cause_of(runner.run([(code,)], executor.Limits(3, None))[0], family)
        kind = outcome if outcome == "internal_assert" else "signal"
        described.append({"operator": family, "outcome": kind, "cause": cause, "code": code})
    runner.stop()
    print(json.dumps({"failures": described, "passes": seed, "aliases": aliases(library)}))


if __name__ == "__main__":
    main()
