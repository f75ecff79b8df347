"""An index of the paper's size: its build, disk, searches, and a scan that cites it.

Needs numpy. The real changes of the given indexes come first. Each synthetic one has the text of a
real one under a new commit, and a vector mixed from that one's, another's and noise.
"""

import base64
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from common import EXAMPLE_SCAN, export, parser, run

SCANS = 5


def points(real: list[dict[str, Any]], count: int) -> Iterator[dict[str, Any]]:
    random = np.random.default_rng(0)
    vectors = np.array([np.frombuffer(base64.b64decode(change["dense"]), "<f4") for change in real])
    yield from real[:count]
    for own, other in random.integers(len(real), size=(max(0, count - len(real)), 2)):
        vector = vectors[own] + 0.5 * vectors[other] + random.normal(0, 0.02, vectors.shape[1])
        dense = base64.b64encode((vector / np.linalg.norm(vector)).astype("<f4").tobytes()).decode()
        yield real[own] | {"commit": random.bytes(20).hex(), "dense": dense}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("indexes", nargs="+", type=Path)
    arguments.add_argument("--points", type=int, default=1_300_000)
    arguments.add_argument("--into", type=Path, required=True, help="a new folder for the index")
    args = arguments.parse_args()
    args.into.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.into.parent) as scratch:
        file, real = Path(scratch, "export"), []
        for index in args.indexes:
            header, *changes = export(args.program, index, file)
            real += [change for change in changes if "dense" in change]
        with file.open("w", encoding="utf-8") as lines:
            print(json.dumps(header | {"changes": args.points}), file=lines)
            lines.writelines(json.dumps(point) + "\n" for point in points(real, args.points))
        built = run(args.program, "index", "import", file, "--index", args.into)

    files = [path.stat() for path in args.into.rglob("*")]
    used, apparent = sum(file.st_blocks * 512 for file in files), sum(file.st_size for file in files)
    print(f"{built.json['changes']} points, {min(len(real), args.points)} real, {built.json['checker_fixes']} fixes")
    print(f"build: {built.seconds:.0f} s, {built.peak_mb} MB; disk: {used / 1e9:.2f} GB, {apparent / 1e9:.2f} apparent")
    print(json.dumps(run(args.program, "eval", "search", "--index", args.into).json))
    scans = [run(args.program, *EXAMPLE_SCAN, args.into) for _ in range(SCANS)]
    cited = [precedent["source"] for precedent in scans[0].json["findings"][0]["precedents"]]
    print(f"scan: {', '.join(f'{scan.seconds:.2f}' for scan in scans)} s, citing {cited}")


if __name__ == "__main__":
    main()
