"""Measures `probe` on one library: beside the blind prober with the same processor time, and outside the tool."""

import json
import os
import random
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import parser

Failure = dict[str, Any]


def busy_seconds() -> float:
    """The machine's, since the processes of a sandbox are not counted as children. So it must be otherwise idle."""
    user, nice, system, _idle, _waiting, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


def probe(program: str, python: str, seconds: int, seed: int) -> tuple[dict[str, Any], float]:
    before = busy_seconds()
    command = [program, "probe", "--python", python, "--seconds", str(seconds), "--seed", str(seed), "--format", "json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    return json.loads(done.stdout), busy_seconds() - before


def blind(path: Path, python: str, library: str, seconds: float) -> list[dict[str, Any]]:
    lanes = len(os.sched_getaffinity(0))

    def lane(number: int) -> Any:
        with tempfile.TemporaryDirectory() as scratch:
            sandbox = [
                "bwrap",
                "--unshare-all",
                "--die-with-parent",
                "--ro-bind",
                "/",
                "/",
                "--dev",
                "/dev",
                "--proc",
                "/proc",
            ]
            sandbox += ["--bind", scratch, scratch, "--chdir", scratch]
            arguments = [Path(__file__).resolve().with_name("blind_lane.py"), path.resolve(), library, number, lanes]
            variables = {"HOME": scratch, "TMPDIR": scratch, "OMP_NUM_THREADS": "1", "PATH": os.defpath}
            output = subprocess.check_output(
                [*sandbox, python, *map(str, [*arguments, seconds / lanes])], env=variables
            )
        return json.loads(output.splitlines()[-1])

    with ThreadPoolExecutor(lanes) as pool:
        return list(pool.map(lane, range(lanes)))


def counts(failures: list[Failure], aliases: dict[str, str]) -> dict[str, int]:
    """Overloads, in-place forms, aliases and versions count once. Of PyTorch, only ATen counts."""

    def name(failure: Failure) -> str:
        own = re.sub(r"_functional$|_copy$|V\d$|^Experimental", "", failure["operator"].split(".")[-1])
        return aliases.get(own, own)

    own = [it for it in failures if re.match(r"torch\.ops\.aten|tf\.", it["operator"])]
    signals = [it for it in own if it["outcome"] == "signal"]
    return {
        "operators with a signal": len({name(it) for it in signals}),
        "causes of signals": len({it["cause"] for it in signals}),
        "causes of signals and asserts": len(
            {it["cause"] for it in own if it["outcome"] in ("signal", "internal_assert")}
        ),
    }


def repeats(python: str, failure: Failure) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        control, code = (
            subprocess.run([python, "-c", failure[it]], cwd=scratch, capture_output=True, check=False, timeout=300)
            for it in ("control", "code")
        )
    words = b"INTERNAL ASSERT" if "INTERNAL ASSERT" in failure["message"] else b"Error"
    fails = code.returncode < 0 if failure["outcome"] == "signal" else code.returncode == 1 and words in code.stderr
    if not fails or control.returncode:
        print(f"not repeated: {failure['overload']}, {failure['cause']}: {code.returncode}, {control.returncode}")
    return fails and control.returncode == 0


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("library", choices=["torch", "tensorflow"])
    arguments.add_argument("--python", required=True, help="one that has only this library")
    arguments.add_argument("--blind", type=Path, help="the blind prober's script")
    arguments.add_argument("--seconds", type=int, default=240)
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--again", type=int, default=50, help="how many failures to draw and run outside the tool")
    arguments.add_argument("--keep", type=Path, help="a file for the results of both tools")
    options = arguments.parse_args()

    result, seconds = probe(options.program, options.python, options.seconds, options.seed)
    failures = result["failures"]
    prefix = "torch.ops.aten." if options.library == "torch" else "tf."
    reached, *others = (
        [it for it in result[key] if it.startswith(prefix)] for key in ("reached_operators", "unreached", "untried")
    )
    print(
        f"{seconds:.0f} s of processor time; a valid call for {len(reached)} of {len(reached) + sum(map(len, others))}"
    )
    lanes = blind(options.blind, options.python, options.library, seconds) if options.blind else []
    theirs = [failure for lane in lanes for failure in lane["failures"]]
    if options.keep:
        options.keep.write_text(json.dumps({"probe": result, "blind": theirs}))
    aliases = lanes[0]["aliases"] if lanes else {}
    for (measure, own), other in zip(counts(failures, aliases).items(), counts(theirs, aliases).values()):
        print(f"{measure}: {own}" + (f", against {other}; {own / other:.2f} times" if other else ""), flush=True)
    drawn = random.Random(options.seed).sample(failures, min(options.again, len(failures)))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        print(
            f"repeated outside the tool: {sum(pool.map(lambda it: repeats(options.python, it), drawn))} of {len(drawn)}"
        )


if __name__ == "__main__":
    main()
