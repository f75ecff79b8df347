"""Draws checked patches from the JSON of audits, for a reader who knows nothing else of them. Prints one on each line."""

import argparse
import json
import random
from pathlib import Path
from typing import Any

FIELDS = ("path", "line", "function", "rule", "message", "root_cause")


def is_beside(other: dict[str, Any], finding: dict[str, Any]) -> bool:
    """Whether the same `--fix` also patches `other`, in this file or in its twin for another backend."""
    return other is not finding and Path(other["path"]).stem == Path(finding["path"]).stem


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audits", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--seed", type=int, required=True)
    args = parser.parse_args()
    findings = [finding for audit in args.audits for finding in json.loads(audit.read_text())["findings"]]
    checked = {finding["fix"]["diff"]: finding for finding in findings if finding["fix"] and finding["fix"]["checked"]}
    for diff in random.Random(args.seed).sample(sorted(checked), args.count):
        finding = checked[diff]
        beside = [f"{it['path']}:{it['line']} {it['function']}" for it in checked.values() if is_beside(it, finding)]
        # These get their patch in the next pass of `audit --fix`.
        beside += [f"{it['path']}:{it['line']}" for it in finding["related"] if it["note"].endswith("the same gap")]
        print(json.dumps({**{field: finding[field] for field in FIELDS}, "diff": diff, "also_patched": beside}))


if __name__ == "__main__":
    main()
