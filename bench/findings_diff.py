"""Audits real trees with two builds, and prints how their findings differ and what each build cost.

    python3 bench/findings_diff.py OLD NEW pytorch-2.6.0:aten/src/ATen/native tensorflow-2.14.1:tensorflow/core/kernels

Findings are matched by fingerprint. The exit status is 1 if any differ.
"""

import argparse
import subprocess
from collections import Counter
from collections.abc import Iterator
from typing import Any

from common import Run, run

Finding = dict[str, Any]
COMPARED = ["confidence", "line", "violation", "property", "subjects", "message", "condition"]


def audit(program: str, tree: str) -> Run:
    repo, _, path = tree.partition(":")
    flags = ["--no-precedents", "--min-confidence", "low", "--fail-on", "never", "--allow-incomplete"]
    # A build without this flag never groups its findings.
    if "--ungrouped" in subprocess.check_output([program, "audit", "--help"], text=True):
        flags.append("--ungrouped")
    return run(program, "audit", "--repo", repo, path or ".", *flags)


def describe(finding: Finding) -> str:
    return "{confidence}[{rule}] {path}:{line} in {function}: {message}".format_map(finding)


def patch(finding: Finding) -> list[str]:
    lines = finding["fix"]["diff"].splitlines()[2:] if finding["fix"] else []
    return [" ".join(line.split()) for line in lines if line.startswith(("+", "-"))]


def differences(before: list[Finding], after: list[Finding]) -> Iterator[tuple[str, Finding, list[str]]]:
    """Each finding that was removed, added or changed, with the fields that changed."""
    old, new = ({finding["fingerprint"]: finding for finding in side} for side in (before, after))
    yield from (("removed", finding, []) for key, finding in old.items() if key not in new)
    yield from (("added", finding, []) for key, finding in new.items() if key not in old)
    for key in (key for key in old if key in new):
        fields = [(name, old[key][name], new[key][name]) for name in COMPARED]
        fields.append(("patch", patch(old[key]), patch(new[key])))
        if changed := [f"{name}: {was} -> {now}" for name, was, now in fields if was != now]:
            yield "changed", new[key], changed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("old", help="a release build")
    parser.add_argument("new", help="another release build")
    parser.add_argument("trees", nargs="+", metavar="REPO[:PATH]")
    arguments = parser.parse_args()
    any_differ = False
    for tree in arguments.trees:
        old, new = audit(arguments.old, tree), audit(arguments.new, tree)
        counts: Counter[tuple[str, str]] = Counter()
        print(f"# {tree}")
        for kind, finding, details in differences(old.json["findings"], new.json["findings"]):
            counts[finding["rule"], kind] += 1
            print(f"{kind} {describe(finding)}", *details, sep="\n    ")
        for (rule, kind), count in sorted(counts.items()):
            print(f"{count:5} {kind:8}{rule}")
        for name, result in ("old", old), ("new", new):
            print(f"{name}: {len(result.json['findings'])} findings, {result.seconds:.1f} s, {result.peak_mb} MB")
        print(f"new takes {new.seconds / old.seconds:.2f} of the old time\n")
        any_differ |= bool(counts)
    raise SystemExit(any_differ)


if __name__ == "__main__":
    main()
