"""Applies the checked patches of `lost-under-compile` to a copy of an installed PyTorch, and compiles calls with it.

Each confirming test of a patched finding must pass afterwards. Five of PyTorch's own sample calls of each patched
operator must still compile and agree with eager mode, with static and with dynamic shapes. One sample of every OpInfo,
in each dtype, must still trace. A call that fails is made again without the patches, and counts if it works there.
The source must be that of the installed release. Exits with 1 if a test still fails or a call is broken.
"""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import parser, run

WORKER = Path(__file__).resolve().with_name("compiled_calls.py")
VERSIONS = ["_meta_registrations.py", "_decomp", "_refs", "_inductor/decomposition.py", "_inductor/lowering.py"]


def patch(program: str, source: Path, python: str, work: Path) -> list[Any]:
    """Makes `work/after/torch`, and returns the findings whose patches it has."""
    copy, patched = work / "source", work / "after/torch"
    for folder in ["torch", "aten"]:
        shutil.copytree(source / folder, copy / folder)
    flags = ["--fix", "--ungrouped", "--no-precedents", "--fail-on", "never", "--allow-incomplete"]
    findings = run(program, "audit", "--repo", copy, *flags, *(f"torch/{it}" for it in VERSIONS)).json["findings"]
    applied = [it for it in findings if it["fix"] and it["fix"]["applied"]]
    locate = "import importlib.util as it; print(it.find_spec('torch').origin)"
    installed = Path(subprocess.check_output([python, "-I", "-c", locate], text=True).strip()).parent
    shutil.copytree(installed, patched, copy_function=os.symlink)
    for path in {it["path"] for it in applied}:
        if (installed.parent / path).read_text() != (source / path).read_text():
            raise SystemExit(f"{path} differs from the installed file; give the source of that release")
        (patched.parent / path).unlink()
        shutil.copy(copy / path, patched.parent / path)
    return [it for it in applied if it["eager_check"]]


def outcomes(python: str, folder: Path, request: dict[str, Any]) -> dict[str, str]:
    """`folder` goes first on the search path. Only built code is cached, since a cached graph would skip the patches."""
    folder.mkdir(exist_ok=True)
    variables = os.environ | {"PYTHONPATH": str(folder), "OMP_NUM_THREADS": "1", "TORCHINDUCTOR_FX_GRAPH_CACHE": "0"}
    shares = os.cpu_count() or 1

    def share(number: int) -> dict[str, str]:
        answer = folder / f"outcomes{number}.json"
        own = json.dumps(request | {"share": [number, shares], "answer": str(answer)})
        with (folder / f"log{number}").open("w") as log:
            subprocess.run([python, WORKER], input=own, env=variables, stdout=log, stderr=log, text=True, check=True)
        return dict(json.loads(answer.read_text()))

    with ThreadPoolExecutor(shares) as pool:
        return {name: outcome for own in pool.map(share, range(shares)) for name, outcome in own.items()}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("source", type=Path, help="the root of PyTorch's repository")
    arguments.add_argument("python", help="a Python with that PyTorch, numpy and expecttest")
    arguments.add_argument("trials", type=Path, help="the JSON that `reproduce` gave for the findings")
    arguments.add_argument("work", type=Path, help="a new folder for the copies")
    args = arguments.parse_args()
    work, python = args.work.resolve(), os.path.abspath(args.python)
    work.mkdir()
    findings = patch(args.program, args.source, python, work)
    names = {it["fingerprint"]: f"{it['function']}: {it['condition']}" for it in findings}
    candidates = json.loads(args.trials.read_text())["candidates"]
    tests = {names[it["finding"]]: it["code"] for it in candidates if it["finding"] in names}
    operators = sorted({it["eager_check"]["operator"].split(".")[1].rstrip("_") for it in findings})
    request = {"tests": tests, "operators": operators, "only": None}
    after = outcomes(python, work / "after", request)
    failed = [name for name, outcome in after.items() if outcome != "passed"]
    before = outcomes(python, work / "before", request | {"tests": {}, "only": failed})
    wrong = [name for name in failed if name.startswith("test") or before.get(name) == "passed"]

    print(f"{len(findings)} checked patches of {len(operators)} operators")
    for kind in ["test", "static", "dynamic", "trace"]:
        own, bad = ([name for name in each if name.startswith(kind)] for each in (after, wrong))
        passed = sum(after[name] == "passed" for name in own)
        print(f"{kind}: {passed} of {len(own)} pass; {len(own) - passed - len(bad)} fail without the patches too")
    print("no sample calls:", *(it for it in operators if f"static {it}" not in after))
    for name in wrong:
        print(f"wrong: {name}: {after[name]}")
    raise SystemExit(bool(wrong) or not tests)


if __name__ == "__main__":
    main()
