"""Makes a library's own test calls for `working_calls.py`, and notes which of the watched lines they run."""

import functools
import importlib
import inspect
import json
import os
import re
import sys
import warnings
from pathlib import Path
from types import FrameType
from typing import Any

JAX_TESTS = ["lax_*test.py", "scipy_*test.py", "fft_test.py", "linalg_test.py"]
JAX_CASES = "3"


def watch(watched: dict[str, list[int]], reached: set[tuple[str, int]]) -> None:
    def on_line(frame: FrameType, _event: str, _argument: Any) -> Any:
        reached.add((frame.f_code.co_filename, frame.f_lineno))
        return on_line

    @functools.cache
    def holds_watched_line(path: str, code: Any) -> bool:
        return not {line for *_, line in code.co_lines()}.isdisjoint(watched[path])

    def on_call(frame: FrameType, _event: str, _argument: Any) -> Any:
        path = frame.f_code.co_filename
        return on_line if path in watched and holds_watched_line(path, frame.f_code) else None

    sys.settrace(on_call if watched else None)


class JaxTests:
    """A pytest plugin that runs the tests whose id or text names one of the functions."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.outcomes: dict[str, str] = {}

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        names, skipped = "|".join(self.request["names"]) or "(?!)", set(self.request["skipped"])
        in_id = re.compile(rf"(?:^test|_)(?:{names}|{names.replace('_', '')})(?![a-z])", re.IGNORECASE)
        in_text = re.compile(rf"\.(?:{names})\b")
        items[:] = [
            item
            for item in items
            if item.nodeid not in skipped
            and (in_id.search(item.name) or in_text.search(inspect.getsource(item.function)))
        ]

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" or not report.passed:
            self.outcomes[report.nodeid] = report.longreprtext[-300:] if report.failed else report.outcome

    def run(self) -> dict[str, str]:
        os.environ["JAX_NUM_GENERATED_CASES"] = JAX_CASES
        files = sorted(str(file) for name in JAX_TESTS for file in Path(self.request["source"], "tests").glob(name))
        # The repository's own conftest would put its unpatched package first on the search path.
        flags = ["-q", "--noconftest", "--assert=plain", "-p", "no:cacheprovider", "--tb=line"]
        status = importlib.import_module("pytest").main([*flags, *files], [self])
        if status not in (0, 1):
            raise SystemExit(f"pytest ended with {status}")
        return self.outcomes


def op_info_samples() -> dict[str, str]:
    torch, outcomes = importlib.import_module("torch"), {}
    databases = importlib.import_module("torch.testing._internal.common_methods_invocations")
    runs = [(info, device) for info in databases.op_db for device in ("cpu", "meta")]
    for info, device in runs + [(info, "cpu") for info in databases.python_ref_db]:
        torch.manual_seed(0)
        dtype = min(info.supported_dtypes("cpu"), key=lambda dtype: (dtype != torch.float32, str(dtype)), default=None)
        name = f"{info.full_name} on {device}"
        try:
            samples = list(info.sample_inputs(device, dtype, requires_grad=False)) if dtype else []
            outcomes[f"making the samples of {name}"] = "passed"
        except Exception as error:  # noqa: BLE001
            samples, outcomes[f"making the samples of {name}"] = [], repr(error)[:300]
        for number, sample in enumerate(samples):
            try:
                info(sample.input, *sample.args, **sample.kwargs)
                outcomes[f"sample {number} of {name}"] = "passed"
            except Exception as error:  # noqa: BLE001
                outcomes[f"sample {number} of {name}"] = repr(error)[:300]
    return outcomes


def main() -> None:
    warnings.simplefilter("ignore")
    request = json.loads(Path("request.json").read_text())
    reached: set[tuple[str, int]] = set()
    watch(request["watched"], reached)
    outcomes = JaxTests(request).run() if request["library"] == "jax" else op_info_samples()
    sys.settrace(None)
    Path("answer.json").write_text(json.dumps({"outcomes": outcomes, "reached": [*reached]}))


if __name__ == "__main__":
    main()
