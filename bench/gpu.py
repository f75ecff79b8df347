"""Changes embedded and stored a second on a GPU, beside sentence-transformers on the same GPU and the same changes.

Needs sentence-transformers and onnxruntime-gpu. Without a repository, it makes up one whose diffs have realistic
lengths. It also compares the top 10 results of an index built on the GPU with those of one built in fp32 on the CPU.
"""

import itertools
import json
import random
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import export, parser, run
from sentence_transformers import SentenceTransformer

FILES_IN_A_COMMIT = 10
# Lines of a diff, as the mean and deviation of their logarithm. About two in five diffs then pass 256 tokens.
LINES = (2.3, 1.2)
DISTINCT_LINES = 200_000
WORDS = [
    "input",
    "weight",
    "bias",
    "stride",
    "padding",
    "index",
    "offset",
    "shape",
    "batch",
    "channel",
    "scale",
    "axis",
    "rank",
    "size",
    "grad",
    "output",
]
STATEMENTS = [
    'TORCH_CHECK({0}_{1} > 0, "{0} needs a positive {1}");',
    "const auto {0}_{1} = {2}.size({n}) * {3};",
    "{0}[{1}] += {2}_{3}[{n}] / {1};",
    "launch_{0}_{1}({2}, {3}, {n});",
]
# sentence-transformers is timed on this many changes at most, and its rate is taken to hold for the rest.
COMPARED_CHANGES = 50_000
THEIR_BATCH = 256
COMPARED_COMMITS = 500
QUERIES = 50


def make_up(repo: Path, changes: int) -> None:
    draw = random.Random(0)
    lines = [
        draw.choice(STATEMENTS).format(*draw.sample(WORDS, 4), n=draw.randrange(64)) for _ in range(DISTINCT_LINES)
    ]
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", repo], check=True)
    with subprocess.Popen(["git", "-C", repo, "fast-import", "--quiet"], stdin=subprocess.PIPE, text=True) as git:
        assert git.stdin
        for number in range(changes // FILES_IN_A_COMMIT):
            subject = "Change the {} of {} for {} {}".format(*draw.sample(WORDS, 4))
            git.stdin.write(f"commit refs/heads/main\ncommitter bench <bench@example.invalid> {10**9 + number} +0000\n")
            git.stdin.write(f"data {len(subject)}\n{subject}\n")
            for name in draw.sample(WORDS, FILES_IN_A_COMMIT):
                # The diff removes the file's last version too.
                count = min(round(draw.lognormvariate(*LINES) / 2) + 1, 400)
                text = "\n".join(draw.choices(lines, k=count)) + "\n"
                git.stdin.write(f"M 644 inline ops/{name}.cpp\ndata {len(text)}\n{text}\n")


def top_results(program: str, repo: Path, folder: Path, device: str, queries: list[str]) -> set[tuple[int, str, str]]:
    index = ["--index", tempfile.mkdtemp(dir=folder)]
    chosen = ["--repo", repo, "-n", COMPARED_COMMITS, "--device", device, "--precision", "fp32"]
    run(program, "index", "build", *chosen, *index)
    with ThreadPoolExecutor() as pool:
        searches = pool.map(lambda query: run(program, "index", "search", "--top", 10, *index, f" {query}"), queries)
    return {(at, each["commit"], each["path"]) for at, done in enumerate(searches) for each in done.json["results"]}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("repo", nargs="?", type=Path)
    arguments.add_argument("--changes", type=int, default=1_300_000, help="how many to make up")
    arguments.add_argument("--device", default="cuda", help="cpu only tries the script")
    args = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        repo, index = args.repo or folder / "made-up", folder / "index"
        if not args.repo:
            make_up(repo, args.changes)
        build = run(args.program, "index", "build", "--repo", repo, "--index", index, "--device", args.device)
        built = build.json["build"]
        print(json.dumps(built | {"seconds": round(build.seconds), "own_mb": build.own_mb}), flush=True)
        changes = list(itertools.islice(export(args.program, index, folder / "export"), 1, COMPARED_CHANGES + 1))
        model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device=args.device)
        diffs = [change["diff"] for change in changes]
        model.encode(diffs[:THEIR_BATCH], batch_size=THEIR_BATCH)
        started = time.perf_counter()
        model.encode(diffs, batch_size=THEIR_BATCH)
        theirs, ours = len(diffs) / (time.perf_counter() - started), built["embedded"] / built["embedding_seconds"]
        queries = [change["subject"] for change in random.Random(0).choices(changes, k=QUERIES)]
        rates = {"ours_a_second": round(ours), "theirs_a_second": round(theirs), "ratio": round(ours / theirs, 2)}
        print(json.dumps(rates | {"with_reading_the_commits": round(built["embedded"] / build.seconds)}), flush=True)
        half, whole = (top_results(args.program, repo, folder, device, queries) for device in (args.device, "cpu"))
        print(json.dumps({"top_10_overlap": len(half & whole) / len(whole)}))


if __name__ == "__main__":
    main()
