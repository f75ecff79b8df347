"""Replays the commits that widen an integer to 64 bits, and counts those whose overflow `index-overflow` names.

A commit counts if its message speaks of an overflow, and it replaces a line of C++ by the same line with wider
integers. It is named if some function has fewer medium or high findings after it than before. Commits are split
by a hash of their id, and only the open half is listed.
"""

import collections
import hashlib
import json
import re
import subprocess

from common import parser

OVERFLOW = "overflow|large (tensor|input|index|shape)|illegal memory|2\\^31|INT_MAX|INT32_MAX"
SOURCES = ["*.cu", "*.cuh", "*.cpp", "*.h", ":!*test*", ":!*bench*"]
MAX_FILES = 12
WIDE = r"\b(?:u?int64_t|size_t|long)\b"
INTEGER = rf"(?:{WIDE}|\b(?:u?int32_t|unsigned|int|auto|const|static_cast)\b)"


def git(clone: str, *arguments: str) -> str:
    return subprocess.run(["git", "-C", clone, *arguments], capture_output=True, check=True).stdout.decode("latin-1")


def without_types(lines: str) -> str:
    return re.sub(rf"{INTEGER}|\W", "", re.sub(r"//.*", "", lines))


def widens(diff: str) -> bool:
    for hunk in diff.split("\n@@")[1:]:
        old, new = ("\n".join(line[1:] for line in hunk.splitlines()[1:] if line[:1] == sign) for sign in "-+")
        for after in new.split(";"):
            twins = [before for before in old.split(";") if without_types(before) == without_types(after) != ""]
            if twins and all(len(re.findall(WIDE, before)) < len(re.findall(WIDE, after)) for before in twins):
                return True
    return False


def findings(program: str, clone: str, revision: str, paths: list[str]) -> collections.Counter[str]:
    flags = ["--ungrouped", "--no-precedents", "--no-baseline", "--format", "json"]
    command = [program, "audit", "--repo", clone, "--rev", revision, *flags, *paths]
    report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    return collections.Counter(each["function"] for each in report["findings"] if each["rule"] == "index-overflow")


def main(program: str, clones: list[str]) -> None:
    named: dict[str, list[bool]] = {"open": [], "sealed": []}
    for clone in clones:
        for commit in git(clone, "log", "--no-merges", "-i", "-E", f"--grep={OVERFLOW}", "--format=%H").split():
            show = ["show", "--format=", "--diff-filter=M", commit]
            changed = git(clone, *show, "--name-only", "--", *SOURCES).splitlines()
            paths = [
                path for path in changed if len(changed) <= MAX_FILES and widens(git(clone, *show, "-U0", "--", path))
            ]
            if paths:
                before, after = (findings(program, clone, revision, paths) for revision in (f"{commit}^", commit))
                half = "open" if hashlib.sha256(commit.encode()).hexdigest() < "8" else "sealed"
                named[half].append(bool(before - after))
                if half == "open":
                    print("named " if before - after else "missed", clone, commit[:10], *paths)
    for half, outcomes in named.items():
        print(f"{half}: {sum(outcomes)} of {len(outcomes)} named")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("clones", nargs="+", help="clones of libraries with CUDA or SYCL kernels")
    chosen = options.parse_args()
    main(chosen.program, chosen.clones)
