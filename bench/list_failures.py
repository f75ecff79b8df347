"""Turns the JSON of `probe` into lines for `eval/probe-failures.jsonl`: one for each operator and cause."""

import argparse
import json
import sys

FIELDS = ("operator", "outcome", "cause", "argument", "condition", "test", "control")


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("library", help="its name and version, such as 'pytorch 2.6.0'")
    library, seen = arguments.parse_args().library, set()
    for failure in json.load(sys.stdin)["failures"]:
        if (key := (failure["operator"], failure["cause"])) not in seen:
            seen.add(key)
            print(json.dumps({"library": library} | {name: failure[name] for name in FIELDS}))


if __name__ == "__main__":
    main()
