"""Kills a build at random moments while scans run, and compares its index with an unbroken one."""

import random
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import EXAMPLE_SCAN, export, parser, run

SCANS_AT_ONCE = 8


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("repo")
    arguments.add_argument("--commits", type=int, default=1500)
    arguments.add_argument("--kills", type=int, default=20)
    args = arguments.parse_args()
    # A shell's background job ignores Ctrl-C, and so would its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    build = ["index", "build", "--repo", args.repo, "-n", str(args.commits), "--checkpoint", "0", "--index"]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(SCANS_AT_ONCE) as pool:
        whole, broken, file = (Path(scratch, name) for name in ("whole", "broken", "export"))
        seconds, draw, landed = run(args.program, *build, whole).seconds, random.Random(0), 0
        for number in range(args.kills):
            with subprocess.Popen([args.program, *build, broken], stderr=subprocess.DEVNULL) as process:
                time.sleep(draw.uniform(0, 1.5 * seconds / args.kills))
                process.send_signal(signal.SIGINT if number % 4 == 3 else signal.SIGKILL)
            landed += process.returncode < 0
            status = run(args.program, "index", "status", "--index", broken).json
            print(f"kill {number + 1}: {status['changes']} changes, {status['embedded']} embedded")

        def can_read(_: int) -> bool:
            """A scan notes an index that it cannot read. It cites none of its changes unless one is relevant."""
            notes = run(args.program, *EXAMPLE_SCAN, broken).json["summary"]["notes"]
            return not notes and bool(run(args.program, "index", "search", "check", "--index", broken).json["results"])

        scans: list[bool] = []
        with subprocess.Popen([args.program, *build, broken], stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                scans += pool.map(can_read, range(SCANS_AT_ONCE))
        failed = scans.count(False)
        is_same = list(export(args.program, whole, file)) == list(export(args.program, broken, file))
    print(f"{landed} kills landed; same content: {is_same}; {failed} of {len(scans)} scans failed")
    raise SystemExit(0 if is_same and scans and not failed and landed == args.kills else 1)


if __name__ == "__main__":
    main()
