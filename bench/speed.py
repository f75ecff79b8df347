"""Changes embedded and stored a second, beside the paper's set-up on the same changes.

Needs sentence-transformers and chromadb. Ours is timed from process start to exit, with mining.
The paper's is timed with its model loaded and its changes in memory.
"""

import subprocess
import tempfile
import time
from pathlib import Path

import chromadb
from common import export, parser, run
from sentence_transformers import SentenceTransformer

PAPER_BATCH = 50


def changed_lines(repo: str, commit: str, path: str) -> str:
    command = ["git", "-C", repo, "--literal-pathspecs", "show", "--format=", commit, "--", path]
    diff = subprocess.run(command, check=True, capture_output=True).stdout.decode(errors="replace")
    return "\n".join(line for line in diff.partition("\n@@")[2].split("\n") if line[:1] in ("+", "-"))


def paper_seconds(documents: list[str], folder: Path) -> float:
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    client = chromadb.PersistentClient(str(folder), chromadb.Settings(anonymized_telemetry=False))
    collection = client.create_collection("changes", embedding_function=None)
    started = time.perf_counter()
    for start in range(0, len(documents), PAPER_BATCH):
        batch = documents[start : start + PAPER_BATCH]
        ids = [str(start + offset) for offset in range(len(batch))]
        collection.add(ids=ids, documents=batch, embeddings=model.encode(batch, batch_size=PAPER_BATCH))
    return time.perf_counter() - started


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("repo")
    arguments.add_argument("--commits", type=int, default=1000)
    args = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        build = ["index", "build", "--repo", args.repo, "-n", args.commits, "--device", "cpu"]
        ours = run(args.program, *build, "--index", index).seconds
        _, *changes = export(args.program, index, Path(scratch, "export"))
        changes.sort(key=lambda change: (change["time"], change["path"]))
        documents = [changed_lines(args.repo, change["commit"], change["path"]) for change in changes]
        theirs = paper_seconds(documents, Path(scratch, "chroma"))
    count = len(changes)
    print(f"{count} changes: ours {count / ours:.1f}/s, the paper's {count / theirs:.1f}/s, {theirs / ours:.1f} times")


if __name__ == "__main__":
    main()
