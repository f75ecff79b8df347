"""Runs tensor methods on a real PyTorch, and asks `judge` whether the dialect gives their results the same sizes.

It exits with 1 if the judge proves a size that PyTorch contradicts, or knows nothing about a method.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

SIZES = [2, 3, 4]
CALLS = [
    "mT()",
    "transpose(0, 2)",
    "movedim(0, 2)",
    "permute({2, 0, 1})",
    "unsqueeze(1)",
    "squeeze(0)",
    "flatten(1)",
    "unflatten(2, {2, 2})",
    "select(1, 2)",
    "narrow(2, 1, 2)",
    "view({6, 4})",
    "view({-1, 12})",
    "reshape({24})",
    "view_as(x)",
    "expand({5, 2, -1, 4})",
    "expand_as(x)",
]


def real_sizes(python: str) -> list[list[int]]:
    calls = ", ".join("x." + call.replace("{", "[").replace("}", "]").replace("mT()", "mT") for call in CALLS)
    script = f"import torch; x = torch.zeros({SIZES}); print([list(y.shape) + [y.numel()] for y in [{calls}]])"
    sizes: list[list[int]] = json.loads(subprocess.check_output([python, "-c", script]))
    return sizes


def proven(program: str, call: str, conditions: list[str]) -> list[bool]:
    known = " && ".join(["x.dim() == 3", "x.numel() == 24", *(f"x.size({i}) == {n}" for i, n in enumerate(SIZES))])
    source = f"void f(const at::Tensor& x) {{\n  TORCH_CHECK({known});\n  auto y = x.{call};\n  use(y);\n}}\n"
    claims = json.dumps([{"path": "op.cpp", "function": "f", "condition": condition} for condition in conditions])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "op.cpp").write_text(source)
        command = [program, "judge", "--claims", "-", "--repo", folder, "--format", "json"]
        output = subprocess.run(command, input=claims, capture_output=True, text=True, check=False).stdout
    return [verdict["verdict"] == "enforced" for verdict in json.loads(output)["verdicts"]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("python", help="an interpreter that has PyTorch")
    arguments = parser.parse_args()
    failures = 0
    for call, (*shape, count) in zip(CALLS, real_sizes(arguments.python), strict=True):
        facts = {"y.dim()": len(shape), "y.numel()": count} | {f"y.size({i})": n for i, n in enumerate(shape)}
        right = sum(proven(arguments.program, call, [f"{size} == {n}" for size, n in facts.items()]))
        wrong = sum(proven(arguments.program, call, [f"{size} != {n}" for size, n in facts.items()]))
        print(f"{call:24} {right} of {len(facts)} sizes known, {wrong} wrong")
        failures += wrong > 0 or right == 0
    return int(failures > 0)


if __name__ == "__main__":
    raise SystemExit(main())
