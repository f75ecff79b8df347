"""Applies `audit --fix` to a copy of JAX or of PyTorch's Python, and makes the library's own test calls before and after.

The source must be that of the installed release. Exits with 1 if a call worked only before, or a second fix changes a file.
"""

import ast
import difflib
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

from common import parser, run

WORKER = Path(__file__).resolve().with_name("library_calls.py")
# JAX's numpy, lax and scipy tests are about the functions of these modules.
TESTED_MODULES = ["_src/numpy", "_src/lax", "_src/scipy", "_src/ops", "_src/util.py"]


def texts(package: Path) -> dict[str, str]:
    return {str(file.relative_to(package)): file.read_text() for file in package.rglob("*.py")}


def fix(program: str, package: Path) -> dict[str, str]:
    flags = ["--fix", "--min-confidence", "low", "--no-precedents", "--fail-on", "never", "--allow-incomplete"]
    findings = run(program, "audit", "--repo", package.parent, *flags).json["findings"]
    print(len({it["fix"]["diff"] for it in findings if it["fix"] and it["fix"]["applied"]}), "patches applied")
    return texts(package)


def written_lines(before: str, after: str) -> list[range]:
    changes = difflib.SequenceMatcher(None, before.splitlines(), after.splitlines()).get_opcodes()
    return [range(first + 1, max(last, first + 1) + 1) for kind, _, _, first, last in changes if kind != "equal"]


def functions(text: str) -> list[ast.FunctionDef]:
    return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]


def touched_and_callers(files: dict[str, str], places: dict[str, list[range]]) -> list[str]:
    names, callees = set(), []
    for path in (path for path in files if path.startswith(tuple(TESTED_MODULES))):
        for node in functions(files[path]):
            if any(node.lineno <= lines.start <= (node.end_lineno or 0) for lines in places.get(path, [])):
                names.add(node.name)
            calls = (each.func for each in ast.walk(node) if isinstance(each, ast.Call))
            callees.append((node.name, {getattr(it, "id", "") or getattr(it, "attr", "") for it in calls}))
    # Tests do not name a private function, so its callers stand for it.
    while more := {name for name, called in callees if any(it[0] == "_" for it in called & names)} - names:
        names |= more
    return sorted({re.sub(r"^_|_(impl|abstract_eval)$", "", name) for name in names})


def make_calls(python: str, folder: Path, request: dict[str, Any]) -> Any:
    """`folder` goes first on the search path."""
    folder.mkdir(exist_ok=True)
    (folder / "request.json").write_text(json.dumps(request))
    variables = os.environ | {"PYTHONPATH": str(folder), "PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1"}
    with (folder / "log").open("w") as log:
        subprocess.run([python, WORKER], cwd=folder, env=variables, stdout=log, stderr=log, check=True)
    return json.loads((folder / "answer.json").read_text())


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("library", choices=["jax", "torch"])
    arguments.add_argument("source", type=Path, help="the root of the library's repository")
    arguments.add_argument("python", help="a Python with the library, and pytest, absl-py and hypothesis or expecttest")
    arguments.add_argument("work", type=Path, help="a folder for the copies; it keeps the unpatched results for reuse")
    args = arguments.parse_args()
    work, source, python = args.work.resolve(), args.source.resolve(), os.path.abspath(args.python)
    copy, patched = work / "source" / args.library, work / "after" / args.library
    for folder in (copy, patched):
        shutil.rmtree(folder.parent, ignore_errors=True)
    shutil.copytree(source / args.library, copy, ignore=shutil.ignore_patterns("*.h", "*.cpp", "*.cu", "*.mm"))
    before, after, again = texts(copy), fix(args.program, copy), fix(args.program, copy)
    places = {path: written_lines(before[path], after[path]) for path in before if before[path] != after[path]}

    locate = f"import importlib.util as it; print(it.find_spec('{args.library}').origin)"
    installed = Path(subprocess.check_output([python, "-I", "-c", locate], text=True).strip()).parent
    shutil.copytree(installed, patched, copy_function=os.symlink)
    for path in places:
        if (installed / path).exists() and (installed / path).read_text() != before[path]:
            raise SystemExit(f"{path} differs from the installed file; give the source of that release")
        ast.parse(after[path], path)
        (patched / path).parent.mkdir(parents=True, exist_ok=True)
        (patched / path).unlink(missing_ok=True)
        (patched / path).write_text(after[path])

    request = {"library": args.library, "source": str(source), "names": touched_and_callers(after, places)}
    watched = {str(patched / path): [line for lines in each for line in lines] for path, each in places.items()}
    answer = make_calls(python, patched.parent, request | {"watched": watched, "skipped": []})
    kept = work / "before.json"
    old, new = json.loads(kept.read_text()) if kept.exists() else {}, answer["outcomes"]
    if new.keys() - old.keys():
        old |= make_calls(python, work / "before", request | {"watched": {}, "skipped": [*old]})["outcomes"]
        kept.write_text(json.dumps(old))

    broken = [call for call in new if old.get(call) == "passed" != new[call]]
    reached = {(path, line) for path, line in answer["reached"]}
    counts = Counter(
        any((str(patched / path), line) in reached for line in lines) for path in places for lines in places[path]
    )
    print(f"{len(places)} files changed in {counts.total()} places, and calls ran {counts[True]} of them")
    print(f"{len(new)} calls: {sum(old.get(call) == 'passed' for call in new)} work before,", end=" ")
    print(f"{[*new.values()].count('passed')} after, {len(broken)} only before")
    changed = [path for path in after if after[path] != again[path]]
    for line in [f"broken: {call}: {new[call]}" for call in broken] + [f"changed again: {path}" for path in changed]:
        print(line)
    raise SystemExit(bool(broken or changed or not new))


if __name__ == "__main__":
    main()
