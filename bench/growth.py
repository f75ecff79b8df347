"""Indexes a repository's newest commits and then all of it, to show how time and memory grow."""

import tempfile

from common import Run, parser, run


def build(program: str, repo: str, *selection: object) -> Run:
    with tempfile.TemporaryDirectory() as index:
        done = run(program, "index", "build", "--repo", repo, "--checker-only", "--index", index, *selection)
    status, work = done.json, done.json["build"]
    print(
        f"{work['commits_read']} commits, {status['changes']} changes, {status['checker_related']} checker-related: "
        f"mining {work['mining_seconds']:.0f} s, embedding {work['embedding_seconds']:.0f} s, "
        f"{done.own_mb} MB, {done.peak_mb} with mapped files"
    )
    return done


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("repo")
    arguments.add_argument("--commits", type=int, required=True, help="how many the small build reads")
    args = arguments.parse_args()
    small, large = build(args.program, args.repo, "-n", args.commits), build(args.program, args.repo)
    size, time = large.json["changes"] / small.json["changes"], large.seconds / small.seconds
    print(
        f"{size:.1f} times the changes: {time:.1f} times the time, {large.own_mb / small.own_mb:.2f} times the memory"
    )


if __name__ == "__main__":
    main()
