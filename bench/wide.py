"""Scans a change of 300 files and one of 3,000, to show how time and memory grow.

A third of the files drop a check, a third gain an operator that has none, and a third move to another folder
with a bug that they already had.
"""

import subprocess
import tempfile
from pathlib import Path

from common import Run, parser, run

GUARD = '  TORCH_CHECK(parts > 0, "parts must be positive");\n'
FILES_IN_A_FOLDER = 100


def operator(name: str, guard: str) -> str:
    function = f"int64_t {name}(const at::Tensor& self, int64_t parts) {{\n{guard}  return self.numel() / parts;\n}}\n"
    return f'{function}TORCH_LIBRARY_FRAGMENT(demo, m) {{\n  m.def("{name}", {name});\n}}\n'


def commit(repo: Path, files: int, is_after: bool) -> None:
    subprocess.run(["git", "rm", "-rq", "--ignore-unmatch", "."], cwd=repo, check=True)
    for number in range(files):
        drops, gains, moves = (number % 3 == kind for kind in range(3))
        text = "".join(operator(f"op{number}_{other}", GUARD) for other in range(8))
        text += operator(f"op{number}", "" if moves or drops and is_after else GUARD)
        text += operator(f"new{number}", "") if gains and is_after else ""
        path = repo / f"{'moved' if moves and is_after else 'ops'}{number // FILES_IN_A_FOLDER}/op{number}.cpp"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    subprocess.run(["git", "add", "-A"], cwd=repo, check=True)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "gc.auto=0"]
    subprocess.run(["git", *identity, "commit", "-qm", "Change"], cwd=repo, check=True)


def scan(program: str, files: int) -> Run:
    with tempfile.TemporaryDirectory() as repo:
        subprocess.run(["git", "init", "-q", repo], check=True)
        for is_after in (False, True):
            commit(Path(repo), files, is_after)
        done = run(program, "scan", "HEAD", "--repo", repo, "--no-precedents", "--fail-on", "never")
    print(f"{files} files: {done.seconds:.2f} s, {done.peak_mb} MB, {len(done.json['findings'])} findings")
    if len(done.json["findings"]) != 2 * files // 3:
        raise SystemExit(f"{2 * files // 3} findings were planted")
    return done


def main() -> None:
    program = parser(__doc__).parse_args().program
    small, large = scan(program, 300), scan(program, 3000)
    time, memory = large.seconds / small.seconds, large.peak_mb / small.peak_mb
    print(f"10 times the files: {time:.1f} times the time, {memory:.1f} times the memory")


if __name__ == "__main__":
    main()
