"""Scans changes of one size and of ten times that size, in files, hunks and findings, to show how the cost grows.

It exits with 1 if ten times the size takes more than 15 times as long.
"""

import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from common import Run, parser, run

GUARD = '  TORCH_CHECK(parts > 0, "parts must be positive");\n'
FILES_IN_A_FOLDER = 100
MOST_GROWTH = 15
RUNS = 3


@dataclass
class Change:
    """The text of each file, by its path."""

    before: dict[str, str]
    after: dict[str, str]
    findings: int
    is_patch: bool = False


def operator(name: str, guard: str) -> str:
    function = f"int64_t {name}(const at::Tensor& self, int64_t parts) {{\n{guard}  return self.numel() / parts;\n}}\n"
    return f'{function}TORCH_LIBRARY_FRAGMENT(demo, m) {{\n  m.def("{name}", {name});\n}}\n'


def files(count: int) -> Change:
    """A third drop a check, a third gain an operator that has none, and a third move with a bug that they had."""
    change = Change({}, {}, 2 * count // 3)
    for number in range(count):
        drops, gains, moves = (number % 3 == kind for kind in range(3))
        rest = "".join(operator(f"op{number}_{other}", GUARD) for other in range(8))
        path = f"{number // FILES_IN_A_FOLDER}/op{number}.cpp"
        change.before[f"ops{path}"] = rest + operator(f"op{number}", "" if moves else GUARD)
        text = rest + operator(f"op{number}", "" if moves or drops else GUARD)
        change.after[f"{'moved' if moves else 'ops'}{path}"] = text + (operator(f"new{number}", "") if gains else "")
    return change


def in_one_file(count: int, guard: str, findings: int) -> Change:
    before, after = ({"ops.cpp": "".join(operator(f"op{n}", each) for n in range(count))} for each in (GUARD, guard))
    return Change(before, after, findings)


def hunks(count: int) -> Change:
    """Each function of one file has its check reworded."""
    return in_one_file(count, GUARD.replace("> 0", ">= 1"), 0)


def hunks_of_a_patch(count: int) -> Change:
    change = hunks(count)
    change.is_patch = True
    return change


def findings(count: int) -> Change:
    """Each function of one file drops its check, and gets a patch."""
    return in_one_file(count, "", count)


def git(repo: str, *arguments: str) -> None:
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "gc.auto=0"]
    subprocess.run(["git", *identity, *arguments], cwd=repo, check=True)


def scan(program: str, change: Change) -> Run:
    """The quickest of a few runs."""
    with tempfile.TemporaryDirectory() as repo:
        git(repo, "init", "-q")
        for side in (change.before, change.after):
            git(repo, "rm", "-rq", "--ignore-unmatch", ".")
            for path, text in side.items():
                Path(repo, path).parent.mkdir(exist_ok=True)
                Path(repo, path).write_text(text)
            git(repo, "add", "-A")
            git(repo, "commit", "-qm", "Change")
        subject = ["HEAD"]
        if change.is_patch:
            subject = ["--diff", f"{repo}/change.patch"]
            git(repo, "diff", "--unified=1", f"--output={subject[1]}", "HEAD~")
        arguments = ["scan", *subject, "--repo", repo, "--no-precedents", "--fail-on", "never"]
        done = min((run(program, *arguments) for _ in range(RUNS)), key=lambda each: each.seconds)
    if len(done.json["findings"]) != change.findings:
        raise SystemExit(f"{change.findings} findings were planted, and {len(done.json['findings'])} were found")
    return done


CASES: dict[str, tuple[Callable[[int], Change], int]] = {
    "files": (files, 300),
    "hunks": (hunks, 300),
    "patch-hunks": (hunks_of_a_patch, 300),
    "findings": (findings, 50),
}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--case", action="append", choices=CASES, help="only this case; may be repeated")
    arguments = options.parse_args()
    growths = []
    for name in arguments.case or CASES:
        make, count = CASES[name]
        small, large = (scan(arguments.program, make(size)) for size in (count, 10 * count))
        growths.append(large.seconds / small.seconds)
        print(
            f"{count} to {10 * count} {name}: {small.seconds:.2f} to {large.seconds:.2f} s, {growths[-1]:.1f} times; "
            f"{small.peak_mb} to {large.peak_mb} MB"
        )
    if max(growths) > MOST_GROWTH:
        raise SystemExit(f"the time grew more than {MOST_GROWTH} times")


if __name__ == "__main__":
    main()
